"""The handshakes of a Linux host, with their prices.

The bench times the plain handshake: a new session, a leaf alone, and no client certificate. A run
may have another mode or chain. Its bytes are then the run's, and its time and energy are the plain
handshake's, plus or less the operations in which the two differ. See docs/guides/advice.md.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

from pqtls.analysis.model.axes import DEFAULTS
from pqtls.analysis.model.bench import BenchHost
from pqtls.analysis.model.published_names import published
from pqtls.analysis.predict.device.operations import Call, by_call, tail_of
from pqtls.analysis.predict.device.radio import frame_counts
from pqtls.analysis.predict.device.steps import client_sig_of, issuers_of
from pqtls.analysis.predict.tcp import CannotPredict
from pqtls.analysis.report.cells import Cell, measured, mode_of
from pqtls.analysis.report.device.costs import IMPORTING, summed, summed_time
from pqtls.analysis.report.device.exchanges import LabCell
from pqtls.analysis.report.device.rows import Row, doubts, margin, sound, state_of
from pqtls.analysis.store.bench_results import ESTIMATE

PLAIN = "plain"
OWN_SERVER = "your server's"
_PLAIN_BASIS = (
    "This is for the plain handshake, as the bench measured it: a new session, a leaf certificate "
    "alone, and no client certificate."
)
_DERIVED_BASIS = (
    "This is for the handshake “{name}”, with the bytes that the run measured. Its time and "
    "energy are those of the bench's plain handshake, adjusted by the operations in which the two "
    "differ. Its memory was not measured."
)
_UNKNOWN = (
    *("time_us", "median_us", "mean_us", "low_us", "high_us", "tail_us"),
    *("energy_uj", "energy_basis"),
)


def variant_of(cell: Cell) -> str:
    return str(cell["variant"]) if cell["in_lab"] else OWN_SERVER


def refuse_other_stack(cell: Cell, side: str) -> None:
    """Raises `CannotPredict`. Another library has its own speed, and may make more key shares."""
    if (stack := cell[f"{side}_stack"]) != DEFAULTS[f"{side}_stack"]:
        raise CannotPredict(f"the bench did not time {stack} as the {side}")


def _checks(verified: Sequence[str], read: Sequence[str]) -> Counter[Call]:
    calls = [Call("sig", sig, "verify") for sig in verified]
    return Counter(calls + [Call("sig", sig, "import") for sig in read])


def extra_calls(cell: Cell, side: str) -> Counter[Call]:
    """What this side calls more often than in the plain handshake, or (below 0) less often.

    Raises `CannotPredict`.
    """
    sig, mode, client_sig = cell["sig"], mode_of(cell), client_sig_of(cell)
    calls: Counter[Call] = Counter()
    if side == "server":
        calls[Call("sig", sig, "sign")] -= mode.resumes
        if client_sig:
            signers = [*issuers_of(cell, client=True), client_sig]
            calls.update(_checks(signers, signers[1:]))
    elif mode.resumes:
        calls.subtract(_checks([sig] * 2, [sig]))
    else:
        issuers = issuers_of(cell)
        calls = _checks(issuers, issuers[1:])  # The root's key is already read.
        calls[Call("sig", sig, "verify")] -= 1
        if client_sig:
            calls[Call("sig", client_sig, "sign")] += 1
    if side != "server" and "hello-retry" in mode:
        calls[Call("kem", mode.refused_kem(cell["kem"]), "keygen")] += 1
    return Counter({call: count for call, count in calls.items() if count})


def _tail(parts: Sequence[tuple[Row, int]]) -> Row:
    """What is added counts at its tail, and what is taken off at its median, so it errs high."""
    tails = [(tail_of(row, on_chip=False), count) for row, count in parts if count > 0]
    if not all(tail.time_us for tail, _ in tails):
        return {"tail_us": None}
    less_us = [row["median_us"] * count for row, count in parts if count < 0]
    return {
        "tail_us": round(sum((t.time_us or 0) * count for t, count in tails) + sum(less_us), 4),
        "tail_basis": tails[0][0].basis + ", adjusted" * (len(parts) > 1),
        "tail_sure": all(tail.sure for tail, _ in tails),
        # The plain handshake's tail may be that of the very operation that is taken off.
        "tail_is_a_bound": bool(less_us),
    }


def _frames(row: Row) -> Row:
    """In a row of both sides, each column is already the total."""
    sizes = (row["sent_bytes"], row["received_bytes"])
    return frame_counts(*sizes[: 1 if row["side"] == "both" else 2])


class _Prices:
    def __init__(self, operations: Sequence[Row]) -> None:
        self._rows = {call: {**row, **margin({**row})} for call, row in by_call(operations).items()}
        # liboqs reads a key within `verify`.
        self._free = {
            call._replace(operation="import")
            for call, row in self._rows.items()
            if row["implementation"] not in IMPORTING
        }

    def adjusted(self, plain: Row, calls: Counter[Call]) -> Row:
        """The figures of `plain` after `calls`. Raises `CannotPredict`."""
        counts = {call: count for call, count in calls.items() if call not in self._free}
        if lacking := [published(call.algorithm) for call in counts if call not in self._rows]:
            raise CannotPredict(f"the bench did not time the operations of {lacking[0]}")
        parts = [(plain, 1), *((self._rows[call], count) for call, count in counts.items())]
        found = summed_time(parts)
        # What is left of a slow signer's handshake without its signature is smaller than its error.
        if not found["time_us"] or found["low_us"] == 0:
            raise CannotPredict("it is too small a part of the plain handshake's to tell")
        found |= {"median_us": found["time_us"], "mean_us": summed(parts, "mean_us") or None}
        found |= _tail(parts)
        if not counts:
            return found
        energy_uj = summed(parts, "energy_uj") or None
        return {
            **found,
            **state_of([row for row, _ in parts]),
            **{"energy_uj": energy_uj, "energy_basis": energy_uj and ESTIMATE},
            "energy_note": "The plain handshake's, adjusted by the operations that differ.",
        }


def _priced(plain: Row, cell: Cell, prices: _Prices, uj_per_byte: float | None) -> Row:
    sizes = {"client": cell["client_bytes"], "server": cell["server_bytes"]}
    total, side = cell["total_bytes"], plain["side"]
    calls: Counter[Call] = Counter()
    try:
        for end in sizes if side == "both" else (side,):
            refuse_other_stack(cell, end)
            calls.update(extra_calls(cell, end))
        figures = prices.adjusted(plain, calls)
    except CannotPredict as error:
        figures = dict.fromkeys(_UNKNOWN) | {"unpriced": str(error)}
    sent, received = (total, total) if side == "both" else (sizes[side], total - sizes[side])
    row = {
        **plain,
        **figures,
        **{"sent_bytes": sent, "received_bytes": received, "size_bytes": total},
        **dict.fromkeys(("stack_bytes", "heap_bytes", "memory_bytes")),
        "radio_estimate_uj": uj_per_byte and uj_per_byte * (sent + received),
    }
    return row | _frames(row) | {"label": row["name"] + doubts(row)}


def variants(lab: Sequence[LabCell]) -> list[Row]:
    """In the order of the page's views, each with those views. The plain one is always there."""
    views: dict[str, set[int]] = {}
    for each in lab:
        views.setdefault(variant_of(each.cell), set()).add(each.cell["view"])
    views.setdefault(PLAIN, set())
    return [
        {
            **{"name": name, "views": sorted(own)},
            "basis": _PLAIN_BASIS if name == PLAIN else _DERIVED_BASIS.format(name=name),
        }
        for name, own in views.items()
    ]


def priced(
    handshakes: Sequence[Row],
    operations: Sequence[Row],
    host: BenchHost,
    lab: Sequence[LabCell],
) -> Iterator[Row]:
    """The bench's handshakes for each of `variants`, as far as a run measured their pairs too."""
    prices, cells = _Prices(operations), dict[tuple[str, str], Cell]()
    for cell in (each.cell for each in lab):
        if measured(cell):
            cells.setdefault((variant_of(cell), cell["pair"]), cell)
    for name in (variant["name"] for variant in variants(lab)):
        if name == PLAIN:
            for row in handshakes:
                yield row | _tail([(row, 1)]) | _frames(row) | {"handshake": name}
            continue
        for row in sound(handshakes):
            if found := cells.get((name, row["ids"])):
                yield _priced(row, found, prices, host.radio_uj_per_byte) | {"handshake": name}
