"""Every warning about a run's figures, each with its remedy."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from pqtls.analysis.algorithms import algorithms
from pqtls.analysis.evidence import Block, HostState
from pqtls.analysis.run_folder import CellNote
from pqtls.analysis.stats import Sample, drift, two_humps

# CPU time is counted in hundredths of a second, so a shorter block proves nothing.
MIN_BLOCK_S = 0.1

ANOTHER_RUN = (
    "Another pqtls run is using this Docker host, so the timings of both will suffer. "
    "Bytes are not affected. For times that you will publish, run one at a time."
)


def sample_warnings(connect_ms: Sample) -> Iterator[str]:
    """For a cell on a loss-free link; the sample is in the order of its attempts."""
    if halves := drift(connect_ms):
        yield (
            f"Unstable: the median connect_ms went from {halves[0]:.4g} to {halves[1]:.4g} "
            "during the run. Quieten the host, fix its CPU frequency, and run again."
        )
    elif humps := two_humps(np.sort(connect_ms)):
        yield (
            f"Two-humped: connect_ms gathers near {humps[0]:.4g} and near {humps[1]:.4g}, so the "
            "median hides one of them. Plot handshakes.csv, or quieten the host and run again."
        )


def other_cores(host: HostState) -> float:
    """How many cores' worth of work was not the client's or nginx's."""
    return max(0.0, host.busy_s - host.client_cpu_s - host.server_cpu_s) / host.seconds


def busy_host(blocks: Sequence[Block]) -> Iterator[str]:
    hosts = [block.host for block in blocks if block.host.seconds >= MIN_BLOCK_S]
    if busy := [cores for host in hosts if (cores := other_cores(host)) > max(0.6, host.cpus / 4)]:
        yield (
            f"Busy host: other work used up to {max(busy):.1f} of its {hosts[0].cpus} cores during "
            f"{len(busy)} of {len(blocks)} blocks, so times may be too long. Stop it and run again."
        )


def caveats(cells: Iterable[CellNote]) -> list[str]:
    """What the algorithm table says that users of these algorithms should know."""
    ran = [cell for cell in cells if not cell.unsupported]
    rows = [algorithms("kem").get(cell.kem) for cell in ran]
    rows += [algorithms("sig").get(cell.sig) for cell in ran]
    names: dict[str, list[str]] = {}
    for row in dict.fromkeys(rows):
        if row and row.caveat:
            names.setdefault(row.caveat, []).append(row.name)
    return [f"{', '.join(some)}: {caveat}" for caveat, some in names.items()]


def forced_lanes(lanes: int) -> str:
    return (
        f"{lanes} lanes are more than the CPU cost of some cells allows on their link. Their "
        "handshakes may queue for a CPU and look slower. Leave the lanes out to have them chosen."
    )


def unfinished(folder: Path) -> str:
    return f"{folder} is unfinished. Its command, with this folder as OUT, resumes it."


def missing_shards(shards: Sequence[str]) -> str:
    more = f" and {len(shards) - 8} more" if len(shards) > 8 else ""
    return f"Cells are missing: name the folder of shard {', '.join(shards[:8])}{more} too."


def mixed_runs(what: str) -> str:
    return f"These runs differ in their {what}. Compare times only within a run."
