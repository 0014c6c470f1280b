"""An anomaly, and the host's figures in which one is looked for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pqtls.analysis.model.algorithms import Algorithm
from pqtls.analysis.model.bench import BenchHost
from pqtls.analysis.report.device.costs import at_smallest_message
from pqtls.analysis.report.device.names import Names
from pqtls.analysis.report.device.ratios import Pairing
from pqtls.analysis.report.device.rows import Row, duration, margin, records, state_of
from pqtls.analysis.store.bench_results import Bench

LEVEL, CODE, TAIL, HOSTS = "level", "code", "tail", "hosts"
TITLES = {
    LEVEL: "A higher level is faster",
    CODE: "Optimised code is slower",
    TAIL: "A long tail",
    HOSTS: "An odd ratio between hosts",
}


@dataclass(frozen=True)
class Anomaly:
    check: str  # A key of `TITLES`.
    kind: str
    algorithm: str
    implementation: str
    operation: str
    against: str  # The algorithm, the implementation or the host that it is compared with.
    factor: float
    evidence: str  # In sentences.

    @property
    def key(self) -> tuple[str, ...]:
        """The same in every bench that finds it."""
        names = self.kind, self.algorithm, self.implementation, self.operation
        return self.check, *names, self.against


class Search(NamedTuple):
    found: list[Anomaly]
    compared: int  # How many comparisons could have shown one.


class HostFigures:
    """A host's operations at the usual message. A row has its `margin` and its flags."""

    def __init__(
        self, bench: Bench, host: BenchHost, label: str = "", shown: Callable[[str], str] = str
    ) -> None:
        self.host, self.label, self.names = host, label or host.name, Names(bench.catalogue, shown)
        self.pairing = Pairing(bench.turns, host.name)
        self.turns = bench.turns[bench.turns["host"] == host.name]
        self.rows = [
            row | margin(row) | state_of([row])
            for row in at_smallest_message(records(bench.operations, host.name))
        ]

    def algorithm(self, row: Row) -> Algorithm | None:
        return self.names.find(row["kind"], row["algorithm"])

    def name(self, row: Row) -> str:
        return self.names.in_full(row["kind"], row["algorithm"])


def classical_half(algorithm: Algorithm) -> str:
    """Empty unless it is a hybrid. Those that OpenSSL brings have it only in their name."""
    if algorithm.status != "hybrid":
        return ""
    return algorithm.classical or algorithm.name.partition("MLKEM")[0]


def median_text(row: Row) -> str:
    return duration(row["median_us"], row["digits"])


def anomaly(check: str, rows: Sequence[Row], against: str, factor: float, evidence: str) -> Anomaly:
    """Of the first row. The evidence ends with what was amiss in any of them."""
    if flags := state_of([row for row in rows if not row["modelled"]])["flags"]:
        evidence += f" The host was {flags}."
    if any(row["modelled"] for row in rows):
        evidence += " A chip's times are emulated."
    names = (rows[0][field] for field in ("kind", "algorithm", "implementation", "operation"))
    kind, algorithm, implementation, operation = names
    return Anomaly(check, kind, algorithm, implementation, operation, against, factor, evidence)
