"""A paper's figures, each with the rows of ours that stand for the same work."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from pqtls.analysis.model.algorithms import shipped_rows
from pqtls.analysis.report.cells import about_pair, grouped
from pqtls.analysis.report.device.costs import at_message
from pqtls.analysis.report.device.names import Names
from pqtls.analysis.report.device.rows import Row, sound, state_of
from pqtls.analysis.report.published import FOLDER
from pqtls.analysis.store.bench_evidence import SMALLEST_MESSAGE_BYTES, SUITE, SUITE_MESSAGE_BYTES
from pqtls.analysis.tables.bench.implementations import AEADS

Theirs = dict[str, str]  # A row of a paper's file.
Read = Callable[[Row], float | None]  # Our figure, in the paper's unit.


@dataclass(frozen=True)
class Figure:
    about: Row  # Its `name`, and what the page's filters read.
    work: str  # Algorithms are ranked within one kind of work.
    published: str  # With the paper's digits.
    ours: float | None


@dataclass(frozen=True)
class Table:
    title: str
    quantity: str  # For the headings: "mean, ms".
    figures: Iterable[Figure]
    note: str = ""
    ranked: bool = True  # Whether the algorithms' order in it means anything.
    with_ratios: bool = True


@dataclass(frozen=True)
class Paper:
    short: str
    credit: str
    note: str
    hardware: str  # A sentence on both sides' hardware.
    alike: bool  # Then the figures themselves compare. If not, only their orders and ratios do.
    tables: Sequence[Table]
    emulated: bool = False  # Then our few calls are enough, since they have no noise.


def published(file: str) -> list[Theirs]:
    return shipped_rows(FOLDER / file)


def column(name: str, per_unit: float = 1) -> Read:
    return lambda row: None if row[name] is None else row[name] / per_unit


MEAN_MS, MEDIAN_MS = column("mean_us", 1000), column("median_us", 1000)


def _figure(about: Row, work: str, theirs: str, rows: Sequence[Row], read: Read) -> Figure:
    """Of the sum of these rows."""
    values = [read(row) for row in rows]
    if not rows or None in values:
        return Figure(about, work, theirs, None)
    state = state_of([row | {"emulated": 0} for row in rows])  # It is said once, of the host.
    more = {"n": min(row["n"] for row in rows), "flags": state["flags"]}
    return Figure(about | more, work, theirs, sum(filter(None, values)))


class Measured:
    """One host's rows."""

    def __init__(self, operations: Sequence[Row], suites: Sequence[Row], names: Names) -> None:
        self._operations = grouped(
            sound(operations), "kind", "algorithm", "implementation", "operation"
        )
        self._suites = grouped(sound(suites), "kem", "sig", "aead", "side")
        self._names = names

    def operations(
        self,
        kind: str,
        algorithm: str,
        operations: Sequence[str],
        implementations: Sequence[str],
        size_bytes: int = SMALLEST_MESSAGE_BYTES,
    ) -> list[Row]:
        """A row for each operation, of the first implementation that has them all; or none."""
        for implementation in implementations:
            keys = ((kind, algorithm, implementation, operation) for operation in operations)
            rows = at_message(
                [row for key in keys for row in self._operations.get(key, ())], size_bytes
            )
            if len(rows) == len(operations):
                return rows
        return []

    def figure(self, work: str, theirs: str, rows: Sequence[Row], read: Read) -> Figure:
        """`rows` are from `operations`."""
        if not rows:
            return Figure({}, work, theirs, None)
        first = rows[0]
        about = self._names.about(first["kind"], first["algorithm"]) | {"code": first["code"]}
        return _figure(about, work, theirs, rows, read)

    def suite(self, theirs: Theirs, statistic: str, read: Read) -> Figure:
        kem, sig = theirs["kem"], theirs["sig"]
        aead = next(name for name in AEADS if name.startswith(theirs["aead"]))
        both = self._suites.get((kem, sig, aead, "both"), ())
        rows = at_message(both, SUITE_MESSAGE_BYTES)
        codes = (row[key] for row in rows for key in ("kem_implementation", "sig_implementation"))
        about = about_pair(self._names.catalogue, kem, sig)
        about |= {"kind": SUITE} | self._names.together(kem, sig, aead)
        about["code"] = " and ".join(dict.fromkeys(filter(None, codes)))
        return _figure(about, SUITE, theirs[statistic], rows, read)
