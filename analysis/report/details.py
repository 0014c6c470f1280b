"""What the report takes from single handshakes: each cell's sample, and its two ladders."""

import textwrap
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pqtls.analysis.csv_text import read_csv
from pqtls.analysis.report.wording import counted, ms, size
from pqtls.analysis.run_folder import HANDSHAKES
from pqtls.analysis.why import Arrow, Ladder, Wait, ladders

MAX_POINTS = 100
# What keeps the page of a whole matrix small.
MAX_POINTS_A_RUN = 250_000
LINE_CHARACTERS = 48
# A wait below this share of the handshake gets no rung.
MIN_WAIT = 0.005


class Rung(NamedTuple):
    time: str
    kind: str  # `client` or `server` for packets; for a wait, its part of "why".
    wait: bool
    again: bool
    text: str


def samples(folder: Path) -> dict[str, list[float]]:
    """`connect_ms` by cell id. A large sample is thinned to evenly spaced ranks, with both ends."""
    wanted = {"cell_id", "outcome", "warmup", "connect_ms"}
    table = read_csv(folder / HANDSHAKES, wanted.__contains__)
    table = table[(table["outcome"] == "ok") & (table["warmup"] == 0) & table["connect_ms"].notna()]
    times_ms = table["connect_ms"].to_numpy(dtype=float).round(3)
    groups = table.groupby("cell_id").indices
    limit = max(10, min(MAX_POINTS, MAX_POINTS_A_RUN // max(1, len(groups))))
    found = {}
    for cell_id, positions in groups.items():
        ordered = np.sort(times_ms[np.asarray(positions)])
        if len(ordered) > limit:
            ordered = ordered[np.linspace(0, len(ordered) - 1, limit).round().astype(int)]
        found[str(cell_id)] = ordered.tolist()
    return found


@cache
def _wrapped(text: str) -> str:
    return "\n".join(textwrap.wrap(text, LINE_CHARACTERS))


def _arrow(arrow: Arrow, least_ms: float) -> Rung:
    carries = ", ".join(arrow.messages) or "data"
    text = _wrapped(f"Sent again: {carries}" if arrow.retransmission else carries)
    if arrow.data_bytes:
        text += f"\n{counted(arrow.packets, 'segment')}, {size(arrow.data_bytes)}"
        if arrow.end_ms - arrow.start_ms > least_ms:
            text += f", until {ms(arrow.end_ms)}"
    elif arrow.packets > 1:
        text += f" × {arrow.packets}"
    end = "client" if arrow.from_client else "server"
    return Rung(ms(arrow.start_ms), end, False, arrow.retransmission, text)


def _wait(wait: Wait) -> Rung:
    text = f"{ms(wait.end_ms - wait.start_ms)}: {wait.cause.words}"
    if len(text) > LINE_CHARACTERS:
        text = _wrapped(text)
    return Rung("", wait.cause.part, True, False, text)


def rungs(ladder: Ladder) -> list[Rung]:
    """In order of time, a wait just above the packets that ended it. Not to scale."""
    least_ms = MIN_WAIT * (ladder.connect_ms or 0)
    waits = [wait for wait in ladder.waits if wait.end_ms - wait.start_ms >= least_ms]
    events = [(wait.end_ms, _wait(wait)) for wait in waits]
    events += [(arrow.start_ms, _arrow(arrow, least_ms)) for arrow in ladder.arrows]
    return [rung for _, rung in sorted(events, key=lambda event: event[0])]


def drawn_ladders(folder: Path) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    """By cell id: the median handshake, then the slowest."""
    for cell_id, both in ladders(folder).items():
        yield cell_id, [_drawn(which, ladder) for which, ladder in both.items()]


def _drawn(which: str, ladder: Ladder) -> dict[str, Any]:
    time = "did not finish" if ladder.connect_ms is None else ms(ladder.connect_ms)
    title = f"The {which} handshake: {time} (attempt {ladder.attempt})"
    return {"which": which, "title": title, "why": ladder.why, "rungs": rungs(ladder)}
