"""Every attempt's ladder, kept beside its block's evidence, and each cell's two for the report."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.axes import PRIMARY_TIMES, Settings
from pqtls.analysis.model.mode import FULL, Mode
from pqtls.analysis.store.csv_text import read_csv
from pqtls.analysis.store.run_folder import HANDSHAKES, block_folders
from pqtls.analysis.store.samples import counted_times, numbers, texts
from pqtls.analysis.why.ladder import Json, Ladder

# A line for each attempt that the capture shows: client port, server port, `Ladder.to_json()`.
LADDERS = "ladders.tsv"
Which = Literal["median", "slowest"]
_NUMBERS = ("block", "warmup", "client_port", "server_port")
# The ladders beside a table without this column end at `connect_ms`, whatever the cell.
_NEWER = "why_cpu_wait_ms"
_READ = {"cell_id", "failure", "mode", "response_bytes", _NEWER, *_NUMBERS, *PRIMARY_TIMES}
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def ladder_line(client_port: int, server_port: int, ladder: Json) -> str:
    return f"{client_port}\t{server_port}\t{_encode(ladder)}\n"


def ladders(folder: Path) -> dict[str, dict[Which, Ladder]]:
    """By cell id. A cell with no timed attempt, or whose evidence was removed, is left out.

    They are chosen by the time that they cover, and an attempt that timed out before it is the
    slowest. Of an even number, the median is the faster middle one.
    """
    table = read_csv(folder / HANDSHAKES, _READ.__contains__)
    block, warmup, client_port, server_port = (
        table[name].to_numpy(dtype=float) for name in _NUMBERS
    )
    measured = (warmup == 0) & ~np.isnan(client_port)
    failure = texts(table, "failure")
    by_time = {time: counted_times(numbers(table, time), failure) for time in PRIMARY_TIMES}
    modes, sizes = texts(table, "mode"), numbers(table, "response_bytes")
    wanted = defaultdict[int, list[tuple[str, Which, int]]](list)
    for cell_id, positions in table.groupby("cell_id", sort=False).indices.items():
        rows: NDArray[Any] = np.asarray(positions)
        time = "connect_ms"
        if _NEWER in table:
            mode, size_bytes = modes[rows[0]] or FULL, np.nan_to_num(sizes[rows[0]])
            time = Settings(mode=Mode.named(mode), response_bytes=size_bytes).primary_time
        times_ms = by_time[time]
        rows = rows[measured[rows] & ~np.isnan(times_ms[rows])]
        if len(rows):
            rows = rows[times_ms[rows].argsort(kind="stable")]
            chosen: dict[Which, int] = {"median": rows[(len(rows) - 1) // 2], "slowest": rows[-1]}
            for which, row in chosen.items():
                wanted[int(block[row])].append((str(cell_id), which, row))

    found = defaultdict[str, dict[Which, Ladder]](dict)
    for path in block_folders(folder):
        if int(path.name) in wanted and (path / LADDERS).exists():
            lines = _lines(path / LADDERS)
            for cell_id, which, row in wanted[int(path.name)]:
                if line := lines.get(b"%d\t%d" % (client_port[row], server_port[row])):
                    found[cell_id][which] = _parse(line, path / LADDERS)
    return dict(found)


def _lines(path: Path) -> dict[bytes, bytes]:
    split = (line.rpartition(b"\t") for line in path.read_bytes().splitlines())
    return {ports: ladder for ports, _, ladder in split}


def _parse(line: bytes, path: Path) -> Ladder:
    try:
        return Ladder.from_json(json.loads(line))
    except (ValueError, TypeError, KeyError) as error:
        raise PqtlsError(
            f"{path} is damaged. `pqtls report --rebuild` makes it again from the capture."
        ) from error
