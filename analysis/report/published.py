"""A paper's figures beside ours, for the scenarios that reproduce one."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pqtls.analysis.model.algorithms import TABLE, shipped_rows
from pqtls.analysis.model.axes import settings_label
from pqtls.analysis.model.link import Link
from pqtls.analysis.model.manifest import ScenarioNote
from pqtls.analysis.report.cells import Cell
from pqtls.analysis.report.links import rtt_ms
from pqtls.analysis.tables.statistics.rounding import rounded

FOLDER = TABLE.parent / "published"
FITZGIBBON = (
    "Fitzgibbon and Ottaviani, “Constrained Device Performance Benchmarking with the "
    "Implementation of Post-Quantum Cryptography”, Cryptography 8(2):21, 2024, {}. "
    "doi:10.3390/cryptography8020021"
)

# The round trip in ms, the loss in % both ways, and the rate in kbit/s up and down.
Conditions = tuple[float, tuple[float, ...], tuple[float | None, ...]]
Figures = Iterator[tuple[Conditions | None, str, str]]  # None: on any link. Our column; theirs.


@dataclass(frozen=True)
class Paper:
    file: str
    credit: str
    note: str
    figures: Callable[[Mapping[str, str]], Figures]


def _fitzgibbon(row: Mapping[str, str]) -> Figures:
    yield from ((None, column, row[column]) for column in ("server_bytes", "client_bytes"))


def _tum(row: Mapping[str, str]) -> Figures:
    yield (0, (0, 0), (None, None)), "handshake_ms_p50", row["unshaped_ms"]
    yield (0, (0, 0), (None, 1000)), "handshake_ms_p50", row["rate_1mbit_ms"]
    yield (1000, (0, 0), (None, None)), "handshake_ms_p50", row["rtt_1000ms_ms"]


def _paquin(row: Mapping[str, str]) -> Figures:
    link = float(row["rtt_ms"]), (float(row["loss_percent"]),) * 2, (None, None)
    yield from ((link, column, row[column]) for column in ("connect_ms_p50", "connect_ms_p95"))


def _montenegro(row: Mapping[str, str]) -> Figures:
    yield (float(row["rtt_ms"]), (0, 0), (None, None)), "connect_ms_p50", row["median_ms"]


# By the scenario's name. scenarios/published/README.md says more of each.
PAPERS = {
    "fitzgibbon-2024": Paper(
        "fitzgibbon-2024-handshake-bytes.csv",
        FITZGIBBON.format("Table 3"),
        "Their client sent other extensions, so only differences in client_bytes between KEMs "
        "carry over. HQC-192 then had a ciphertext 48 bytes longer.",
        _fitzgibbon,
    ),
    "tum-2023": Paper(
        "tum-2023-latency.csv",
        "Sosnowski et al., “The Performance of Post-Quantum TLS 1.3”, CoNEXT 2023. "
        "doi:10.1145/3624354.3630585",
        "Unshaped times depend on the CPU. The rate-limited link compares by time, and the "
        "1,000 ms link by round trips.",
        _tum,
    ),
    "paquin-2020": Paper(
        "paquin-2020-loss.csv",
        "Paquin, Stebila and Tamvada, “Benchmarking Post-Quantum Cryptography in TLS”, "
        "PQCrypto 2020.",
        "The paper took 5,000 handshakes a cell and retried failures. pqtls retries none.",
        _paquin,
    ),
    "montenegro-2025": Paper(
        "montenegro-quic-latency.csv",
        "Montenegro, Rios and Bonilla, Computer Networks 275:111957. "
        "doi:10.1016/j.comnet.2025.111957",
        "The medians are from the authors' data, with 500 handshakes a cell. Their QUIC was "
        "MsQuic, and ours is ngtcp2 against nginx.",
        _montenegro,
    ),
}


def _conditions(link: Link) -> Conditions:
    up, down = link.up, link.down
    return rtt_ms(link), (up.loss_percent, down.loss_percent), (up.rate_kbit, down.rate_kbit)


def _ratio(cell: Cell, column: str, published: float) -> str:
    """Ours over theirs, rounded by our interval."""
    ours = (cell.get(f"{column}{bound}") for bound in ("", "_low", "_high"))
    return rounded(*(None if value is None else value / published for value in ours))[0]


def _has_bursts(link: Link) -> bool:
    """The papers' losses are independent."""
    return any(way.burst_packets or way.burst_ms for way in link.ways.values())


def beside_ours(scenario: ScenarioNote, cells: Sequence[Cell]) -> dict[str, Any] | None:
    """Only for cells that were measured under the paper's conditions."""
    paper = PAPERS.get(scenario.name)
    if paper is None:
        return None
    theirs = shipped_rows(FOLDER / paper.file)
    rows = [
        {"key": cell["key"], "column": column, "published": float(value)}
        | {"ratio": _ratio(cell, column, float(value))}
        for cell in cells
        for row in theirs
        if cell["settings"] == settings_label(row)  # Of the settings, a paper may name a transport.
        if (cell["outcome"], cell["kem"], cell["sig"]) == ("ok", row["kem"], row["sig"])
        for conditions, column, value in paper.figures(row)
        if conditions in (None, _conditions(scenario.links[cell["link"]]))
        if conditions is None or not _has_bursts(scenario.links[cell["link"]])
    ]
    return {"credit": paper.credit, "note": paper.note, "rows": rows} if rows else None
