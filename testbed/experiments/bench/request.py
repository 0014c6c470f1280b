"""What the user asks of `pqtls bench`, read from its flags."""

from collections.abc import Sequence
from dataclasses import dataclass

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import Algorithm, Catalogue, Kind
from pqtls.analysis.tables.bench.implementations import AEADS
from pqtls.testbed.experiments.repeat.original import Original
from pqtls.testbed.scenario.bench_flags import BenchFlags
from pqtls.testbed.scenario.values.names import select_algorithms
from pqtls.testbed.scenario.values.text import at, choose, fold, shown, split_list
from pqtls.testbed.scenario.values.units import (
    duration_ms,
    microjoules_per_byte,
    size_bytes,
    split_numbers,
    watts,
)
from pqtls.testbed.stacks.algorithms.own import OwnAlgorithm
from pqtls.testbed.stacks.algorithms.supplies import Supplies

PARTS = ("operations", "profile", "handshakes", "suites")
AEAD_ALIASES = {"chacha20": "chacha20poly1305", "ascon": "asconaead128"}
BUDGETS_S = (0.001, 600)
MAX_MESSAGE_BYTES = 1 << 20  # As in images/bench/job.h.


@dataclass(frozen=True)
class Request:
    """None: the flag was not given."""

    catalogue: Catalogue
    kems: tuple[Algorithm, ...] | None = None
    sigs: tuple[Algorithm, ...] | None = None
    aeads: tuple[str, ...] | None = None
    parts: tuple[str, ...] | None = None
    budget_s: float | None = None
    meter: str = "auto"
    power_w: float | None = None
    radio_uj_per_byte: float | None = None
    own: tuple[OwnAlgorithm, ...] = ()
    scenario: str = ""
    messages: tuple[int, ...] = ()  # In bytes.
    original: Original | None = None  # What this bench repeats.

    @property
    def names_nothing(self) -> bool:
        return self.kems is None and self.sigs is None and self.aeads is None


def _algorithms(catalogue: Catalogue, kind: Kind, texts: Sequence[str]) -> tuple[Algorithm, ...]:
    return select_algorithms(catalogue, kind, ",".join(texts), tls_only=False)


def _aeads(texts: Sequence[str]) -> tuple[str, ...]:
    items = [AEAD_ALIASES.get(fold(item), item) for item in split_list(",".join(texts))]
    names = [choose("AEAD", item, AEADS) for item in items if fold(item) != "all"]
    return tuple(dict.fromkeys(names) if len(names) == len(items) else AEADS)


def read_budget_s(text: str) -> float:
    seconds = duration_ms(text) / 1000
    if not BUDGETS_S[0] <= seconds <= BUDGETS_S[1]:
        raise PqtlsError(f"{shown(text)} is not from 1ms to 10min. Write a time such as 2s.")
    return seconds


def read_message_bytes(text: str) -> int:
    """Not 0: the tables keep that for operations that take no message."""
    if not 1 <= (size := size_bytes(text)) <= MAX_MESSAGE_BYTES:
        raise PqtlsError(f"{shown(text)} is not from 1B to 1MiB. Write a size such as 64kB.")
    return size


def _messages(texts: Sequence[str]) -> tuple[int, ...]:
    items = (item for text in texts for item in split_numbers(text, sizes=True))
    return tuple(sorted(set(map(read_message_bytes, items))))


def read_request(flags: BenchFlags) -> Request:
    supplies = Supplies()
    catalogue = supplies.catalogue(flags.algorithm)
    with at(flags.place("kem")):
        kems = _algorithms(catalogue, "kem", flags.kem) if flags.kem else None
    with at(flags.place("sig")):
        sigs = _algorithms(catalogue, "sig", flags.sig) if flags.sig else None
    with at(flags.place("aead")):
        aeads = _aeads(flags.aead) if flags.aead else None
    with at(flags.place("only")):
        words = split_list(",".join(flags.only)) if flags.only else ()
        parts = tuple(choose("part", word, PARTS) for word in words) or None
    with at(flags.place("message")):
        messages = _messages(flags.message)
    with at(flags.place("budget")):
        budget_s = None if flags.budget is None else read_budget_s(flags.budget)
    with at(flags.place("meter")):
        meter = ("auto" if flags.meter is None else flags.meter).strip().lower()
        if not (meter.startswith("hwmon") and meter[5:].isdecimal()):
            meter = choose("meter", meter, ("auto", "none", "rapl", "hwmon0")).strip()
    with at(flags.place("power")):
        power_w = None if flags.power is None else watts(flags.power)
    with at(flags.place("radio")):
        uj_per_byte = None if flags.radio is None else microjoules_per_byte(flags.radio)
    energy, own = (meter, power_w, uj_per_byte), tuple(supplies.own)
    return Request(
        catalogue, kems, sigs, aeads, parts, budget_s, *energy, own, flags.scenario, messages
    )
