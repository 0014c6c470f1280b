"""What a client computes in a cell's handshake, and the time, memory and energy that it takes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from pqtls.analysis.model.bench import Chip
from pqtls.analysis.model.mode import Mode
from pqtls.analysis.predict.device.operations import Call, Failures, Row, tail_of
from pqtls.analysis.predict.tcp import CannotPredict
from pqtls.certs.profiles import PROFILES


class Place(Enum):
    """The message that a step makes, or waits for."""

    REFUSED_HELLO = auto()
    CLIENT_HELLO = auto()
    SERVER_HELLO = auto()
    CERTIFICATE = auto()
    CERTIFICATE_VERIFY = auto()
    CLIENT_VERIFY = auto()


# The columns of the summary with the size of the message that is in memory meanwhile.
_MESSAGES = {
    Place.REFUSED_HELLO: ("client_hello_bytes",),
    Place.CLIENT_HELLO: ("client_hello_bytes",),
    Place.SERVER_HELLO: ("server_hello_bytes",),
    Place.CERTIFICATE: ("certificate_bytes",),
    Place.CERTIFICATE_VERIFY: ("certificate_verify_bytes",),
    Place.CLIENT_VERIFY: ("client_certificate_bytes", "client_certificate_verify_bytes"),
}


class Step(NamedTuple):
    place: Place
    call: Call


def issuers_of(cell: Row, *, client: bool = False) -> list[str]:
    """The algorithms that signed the server's certificates, or the client's, from the root down.

    Raises `CannotPredict` for the user's own chain or server, whose issuers are not in the results.
    """
    profile, *named = cell["client_chain" if client else "chain"].split(":")
    if profile not in PROFILES or not cell.get("in_lab", True):
        whose = "its client's" if client else "its"
        raise CannotPredict(f"the issuers of {whose} chain are unknown")
    sent = len(PROFILES[profile].positions) - 1
    leaf_sig = (client and client_sig_of(cell)) or cell["sig"]
    return [*named, *[leaf_sig] * sent][:sent]


def client_sig_of(cell: Row) -> str | None:
    """A client that resumes showed its certificate in the handshake that gave it the ticket."""
    mode = Mode.named(cell["mode"])
    return (
        mode.algorithm("mutual") or cell["sig"] if "mutual" in mode and not mode.resumes else None
    )


def client_steps(cell: Row) -> Iterator[Step]:
    """In their order. Raises `CannotPredict`."""
    kem, sig, mode = cell["kem"], cell["sig"], Mode.named(cell["mode"])
    if "hello-retry" in mode:
        yield Step(Place.REFUSED_HELLO, Call("kem", mode.refused_kem(kem), "keygen"))
    yield Step(Place.CLIENT_HELLO, Call("kem", kem, "keygen"))
    yield Step(Place.SERVER_HELLO, Call("kem", kem, "decaps"))
    if mode.resumes:
        return
    issuers = issuers_of(cell)
    checks = [*((Place.CERTIFICATE, name) for name in issuers), (Place.CERTIFICATE_VERIFY, sig)]
    for number, (place, name) in enumerate(checks):
        if number:  # The root's key is already read.
            yield Step(place, Call("sig", name, "import"))
        yield Step(place, Call("sig", name, "verify"))
    if client_sig := client_sig_of(cell):
        yield Step(Place.CLIENT_VERIFY, Call("sig", client_sig, "sign"))


def misfit_text(ram_over_bytes: float, flash_over_bytes: float) -> str:
    over = {"RAM": ram_over_bytes, "flash": flash_over_bytes}
    parts = [f"{size:,.0f} bytes more {name}" for name, size in over.items() if size > 0]
    return f"it needs {' and '.join(parts)} than the chip has" if parts else ""


class Footprint(NamedTuple):
    ram_bytes: int
    ram_peak_at: str
    # Each algorithm was linked by itself, so the sum has the code that they share more than once.
    flash_bytes: int
    least_flash_bytes: int

    def misfit(self, chip: Chip) -> str:
        """What the chip surely lacks, as a clause; or nothing."""
        flash_over_bytes = self.least_flash_bytes - chip.flash_bytes
        return misfit_text(self.ram_bytes - chip.ram_bytes, flash_over_bytes)

    def doubt(self, chip: Chip) -> str:
        """Why it is unknown whether it fits, as a clause; or nothing."""
        if self.misfit(chip) or self.flash_bytes <= chip.flash_bytes:
            return ""
        return (
            f"it needs between {self.least_flash_bytes:,} and {self.flash_bytes:,} bytes of flash, "
            f"as its operations may share code, and the chip has {chip.flash_bytes:,}"
        )


@dataclass(frozen=True)
class Computing:
    """A cell's steps on one host. Make one with `computing`."""

    cell: Row
    steps: Sequence[tuple[Step, Row]]
    chip: Chip | None

    def total(self, column: str) -> float | None:
        values = [row[column] for _, row in self.steps]
        return None if None in values else float(sum(values))

    def times_ms(self, tail: bool = False) -> dict[Place, float]:
        """Each call at its median, or else each at its tail."""
        found = dict.fromkeys(Place, 0.0)
        for step, row in self.steps:
            slow_us = tail_of(row, bool(self.chip)).time_us if tail else None
            found[step.place] += (slow_us or row["median_us"]) / 1000
        return found

    @property
    def sure_tail(self) -> bool:
        return all(tail_of(row, bool(self.chip)).sure for _, row in self.steps)

    def footprint(self) -> Footprint | None:
        """Only a chip's rows have what it takes."""
        if not self.chip:
            return None
        algorithms: dict[tuple[str, str], dict[str, Row]] = defaultdict(dict)
        for (_, call), row in self.steps:
            algorithms[call.kind, call.algorithm][call.operation] = row
        groups = [list(rows.values()) for rows in algorithms.values()]
        static = sum(max(row["static_bytes"] for row in rows) for rows in groups)
        peak, call = max((self._held_bytes(step, row), step.call) for step, row in self.steps)
        flash = sum(
            min(rows[0]["all_flash_bytes"], sum(row["flash_bytes"] for row in rows))
            for rows in groups
        )
        least = max(row["flash_bytes"] for _, row in self.steps)
        at = f"{call.algorithm} {call.operation}"
        return Footprint(int(static + peak), at, int(flash), int(least))

    def _held_bytes(self, step: Step, row: Row) -> float:
        """The message holds the key share or the signature, and the key is kept beside it."""
        message = max(self.cell[column] or 0 for column in _MESSAGES[step.place])
        key = row["public_key_bytes" if step.call.operation == "verify" else "secret_key_bytes"]
        buffers = max(row["buffer_bytes"], message + (key or row["buffer_bytes"]))
        return float(row["stack_bytes"] + row["heap_bytes"] + buffers)


def computing(
    cell: Row, operations: Mapping[Call, Row], chip: Chip | None, failed: Failures = ()
) -> Computing:
    """Raises `CannotPredict`."""
    steps = []
    for step in client_steps(cell):
        if row := operations.get(step.call):
            steps.append((step, row))
        elif step.call.operation != "import":  # Most code reads a key within `verify`.
            kind, name, _ = step.call
            if (kind, name) in failed:
                raise CannotPredict(f"{name} failed in the bench")
            raise CannotPredict(f"the bench did not time {name}")
    return Computing(cell, steps, chip)
