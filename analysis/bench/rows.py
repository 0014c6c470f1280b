"""The rows of one host's tables, from its records."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from pqtls.analysis.algorithms import algorithms
from pqtls.analysis.bench import energy
from pqtls.analysis.bench.evidence import IDLE, SUITE, Record, Subject, sides_of
from pqtls.analysis.bench.figures import Samples, figures, median
from pqtls.analysis.bench.implementations import code_of, implementations
from pqtls.analysis.bench.profile import part_of
from pqtls.analysis.bench.results import ESTIMATE, MEASURED

Row = dict[str, Any]
Side = Mapping[str, Any]

MIN_CORE_SHARE = 0.9
MAKERS = {"encaps": "ciphertext_bytes", "seal": "ciphertext_bytes", "sign": "signature_bytes"}
TAKERS = {"decaps": "encaps", "open": "seal", "verify": "sign"}


def _known(value: int) -> int | None:
    return None if value < 0 else value


def _memory(side: Side) -> Row:
    return {name: _known(side[name]) for name in ("stack_bytes", "heap_bytes")}


def _flag(values: Sequence[bool | None]) -> int | None:
    return 1 if any(values) else None if None in values else 0


def _about(subject: Subject) -> Row:
    row: Row = {"kind": subject.kind, "algorithm": subject.name}
    row |= {"implementation": subject.implementation, "in_tls": 1}
    if subject.kind != "aead" and (
        known := algorithms("kem" if subject.kem else "sig").get(subject.name)
    ):
        row["in_tls"] = int(subject.implementation == implementations(known)[0])
        row |= {"family": known.family, "nist_level": known.nist_level, "status": known.status}
    return row


class HostRows:
    """Each method takes the turns of one subject, and gives each row with its samples."""

    def __init__(self, name: str, setup: Mapping[str, Any], records: Sequence[Record]) -> None:
        self._name, self._setup, self._host = name, setup, setup["hosts"][name]
        self._channels = [energy.Channel(**each) for each in self._host["channels"]]
        self._baselines = []
        for record in records:
            if (record.host, record.subject.kind, record.error) == (name, IDLE, ""):
                with suppress(energy.UnresolvedError):
                    readings = record.result["steps"][0]["readings"]
                    power = energy.mean_power(self._channels, readings)
                    self._baselines.append((record.at_s, power))

    def operations(self, turns: Sequence[Record]) -> Iterator[tuple[Row, Samples | None]]:
        subject, result = turns[0].subject, turns[0].result
        common = self._common(turns) | _about(subject)
        if turns[0].error:
            yield common | {"operation": "profile" if subject.profiled else None}, None
            return
        common["code"] = code_of(subject.implementation, result, self._host["versions"])
        common |= {name: result[name] or None for name in ("public_key_bytes", "secret_key_bytes")}
        sides = sides_of(turns)
        samples = {key: Samples.of(each) for key, each in sides.items()}
        first_made = next(key for key in sides if key[0] in MAKERS)
        for (operation, size), each in sides.items():
            maker = TAKERS.get(operation, operation)
            made = (maker, size) if maker in MAKERS else first_made
            row: Row = common | {"operation": operation, "message_bytes": size or None}
            row |= {MAKERS[made[0]]: median(samples[made].made_bytes)} | _memory(each[0])
            row |= figures(samples[operation, size])
            yield row | self._energy(turns[0], each[:1], row["mean_us"]), samples[operation, size]

    def exchanges(self, turns: Sequence[Record]) -> Iterator[tuple[Row, Samples | None]]:
        subject = turns[0].subject
        common = self._common(turns) | {"kem": subject.kem, "sig": subject.sig}
        if subject.kind == SUITE:
            common |= {"protocol": "not TLS", "aead": subject.aead}
        if turns[0].error:
            yield common | {"side": "both"}, None
            return
        ((_, size), at_client), (_, at_server) = sides_of(turns).items()
        client, server = Samples.of(at_client), Samples.of(at_server)
        both = client + server
        for side, own, other, looped in (
            ("client", client, server, at_client[:1]),
            ("server", server, client, at_server[:1]),
            ("both", both, both, [at_client[0], at_server[0]]),
        ):
            sent, received = median(own.made_bytes) or 0, median(other.made_bytes) or 0
            row: Row = common | {"side": side, "message_bytes": size} | figures(own)
            row |= {"sent_bytes": sent, "received_bytes": received}
            row |= _memory(looped[0]) if side != "both" else {}
            # Between them, the two radios send every byte once and receive it once.
            if uj_per_byte := self._setup["radio_uj_per_byte"]:
                row["radio_estimate_uj"] = (sent + received) * uj_per_byte
            yield row | self._energy(turns[0], looped, row["mean_us"]), None if own is both else own

    def profile(self, record: Record) -> Iterator[Row]:
        for operation, counts in record.profile.items():
            total = sum(counts.values())
            row = {"host": self._name, "operation": operation} | _about(record.subject)
            for function, samples in counts.items():
                share = {"samples": samples, "share": samples / total}
                yield row | {"part": part_of(function), "function": function} | share

    def _common(self, turns: Sequence[Record]) -> Row:
        results = [turn.result for turn in turns if turn.result]
        shares = [result["cpu_ns"] / result["elapsed_ns"] for result in results]
        return {
            "host": self._name,
            "outcome": "failed" if turns[0].error else "ok",
            "reason": turns[0].error,
            "throttled": _flag([turn.throttled for turn in turns]),
            "under_voltage": _flag([turn.under_voltage for turn in turns]),
            "emulated": int(self._host["emulated"]),
            "disturbed": int(sum(shares) < MIN_CORE_SHARE * len(shares)) if shares else None,
        }

    def _energy(self, record: Record, sides: Sequence[Side], mean_us: float) -> Row:
        """Watts times microseconds are microjoules."""
        note = ""
        if sides[0]["loops"]:
            try:
                busy = energy.mean_power(self._channels, sides[0]["readings"])
                extra = energy.above_idle(busy, record.at_s, self._baselines)
            except energy.UnresolvedError as error:
                note = str(error)
            else:
                call_us = sum(side["looped_ns"] for side in sides) / sides[0]["loops"] / 1e3
                return {
                    "energy_uj": extra.total_w * call_us,
                    "dram_uj": None if extra.dram_w is None else extra.dram_w * call_us,
                    "energy_basis": MEASURED,
                    "energy_note": self._host["meter"],
                }
        if not (power_w := self._setup["power_w"]):
            return {"energy_note": note}
        note = f"Estimate: {power_w:g} W × mean_us. {note}".strip()
        return {"energy_uj": power_w * mean_us, "energy_basis": ESTIMATE, "energy_note": note}
