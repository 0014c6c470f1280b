"""A capacity run's results in the terminal."""

from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd
from rich.text import Text

from pqtls.analysis.model.capacity import Fleet
from pqtls.analysis.model.plural import counted
from pqtls.analysis.report.capacity.answers import (
    LOWER_BOUND,
    SCALING,
    against_baseline,
    capacity_cells,
    cores_for,
    gain_for,
    hints,
    ratio_text,
    with_interval,
)
from pqtls.analysis.report.capacity.model import limit_words, placement_words
from pqtls.analysis.report.cells import Cell
from pqtls.analysis.report.columns import Columns
from pqtls.analysis.store.capacity_results import Capacity
from pqtls.analysis.tables.capacity.summary import LOAD_SHARES
from pqtls.analysis.tables.warnings import bundled_provider
from pqtls.testbed.cli.views.figures import by_text, print_columns, print_stopped, setup_lines
from pqtls.testbed.console import output, warn

BYTES_A_MBIT = 125_000


def _two_digits(value: Any, unit: float = 1) -> str:
    return "" if pd.isna(value) else f"{float(f'{value / unit:.2g}'):,.10g}"


def _table(title: str, cells: Sequence[Cell], figures: Columns, *notes: str) -> None:
    """The axes in which the cells do not differ go into the title."""
    names: Columns = {"KEM": lambda cell: cell["kem"], "Signature": lambda cell: cell["sig"]}
    if len({cell["settings"] for cell in cells}) > 1:
        names["Settings"] = lambda cell: cell["settings"] or "plain"
    elif settings := cells[0]["settings"]:
        title += f" · {settings}"
    if len({cell["link"] for cell in cells}) > 1:
        names["Link"] = lambda cell: cell["link"]
    elif cells[0]["link"] != "none":
        title += f" · link {cells[0]['link']}"
    output.print(f"\n{title}\n", style="bold")
    print_columns(names | figures, cells)
    for text in filter(None, notes):
        output.print(Text(f"  {text}".replace(". ", ".\n  "), style="dim"))


def _show_rates(cells: Sequence[Cell]) -> None:
    bounds = any(cell["bound"] for cell in cells)
    figures: Columns = {
        ">Handshakes\na second": lambda cell: cell["rate_text"],
        ">95 %\ninterval": lambda cell: cell["rate_span"],
        "Limited\nby": lambda cell: cell["limited_by"],
    }
    if bounds:
        figures[">Estimate\nby CPU"] = lambda cell: cell["estimate_text"]
    figures |= {
        ">CPU\nms": lambda cell: cell["cpu_text"],
        ">Memory\nkB": lambda cell: _two_digits(cell["server_memory_bytes"], 1e3),
        ">Sent\nMbit/s": lambda cell: _two_digits(cell["down_bytes_per_s"], BYTES_A_MBIT),
    }
    title = f"The server's capacity on {counted(cells[0]['cores'], 'core')} · {limit_words(cells)}"
    short = any(cell["handshakes_per_s"] and not cell["rate_span"] for cell in cells)
    notes = (LOWER_BOUND * bounds, "A longer --budget gives every rate an interval." * short)
    _table(title, cells, figures, "CPU time and memory are the server's, for a handshake.", *notes)


def _show_latency(cells: Sequence[Cell], load: pd.DataFrame) -> None:
    steps = {(row["cell_id"], row["load_share"]): row for row in load.to_dict("records")}

    def at(share: float) -> Callable[[Cell], str]:
        def text(cell: Cell) -> str:
            step = steps.get((cell["cell_id"], share), {})
            median, tail = (_two_digits(step.get(f"latency_ms_p{p}")) for p in (50, 99))
            return f"{median} / {tail}" if tail and share else median

        return text

    figures = {">Idle": at(0)} | {f">{100 * x:g} %": at(x) for x in LOAD_SHARES if x <= 1}
    _table("Latency in ms, median / p99, at a share of that rate", cells, figures)


def _show_fleet(cells: Sequence[Cell], fleet: Fleet, notes: Sequence[str]) -> None:
    def cores(cell: Cell) -> tuple[str, str]:
        return with_interval(cores_for(cell, fleet.rate_per_s), "~" * cell["bound"])

    figures: Columns = {">Cores": lambda c: cores(c)[0], ">95 %\ninterval": lambda c: cores(c)[1]}
    if any(cell.get("baseline") for cell in cells):
        figures[">Cores against\nthe baseline"] = against_baseline
    if any(cell.get("resumed_ratio") for cell in cells):
        figures[f">Rate with\n{100 * fleet.resumed_share:g} % resumed"] = lambda cell: ratio_text(
            cell, gain_for(cell, fleet.resumed_share), "resumed_ratio"
        )
    title = f"Cores for {fleet.rate_per_s:,.0f} handshakes a second"
    scaling = SCALING if any(cell["bound"] for cell in cells) else SCALING.partition(" ~")[0]
    _table(title, cells, figures, scaling, *notes)


def show_capacity(capacity: Capacity) -> bool:
    """Returns whether no cell has failed."""
    manifest, cells = capacity.manifest, capacity_cells(capacity)
    if measured := [cell for cell in cells if cell["handshakes_per_s"] is not None]:
        _show_rates(measured)
        _show_latency(measured, capacity.load)
    if rated := [cell for cell in cells if cell["per_core"]]:
        _show_fleet(rated, manifest.fleet, list(hints(cells)))
    notes = (manifest.notes[cell["cell_id"]] for cell in measured)
    if text := bundled_provider(n for note in notes for n in manifest.in_bundled_provider(note)):
        output.print(f"\n{text}")
    print_stopped(cells)
    proved = counted(sum(cell["proved"] or 0 for cell in cells), "handshake")
    said = (
        f"{manifest.shortcuts} Of that sample, {proved} were proved from the wire.",
        placement_words(manifest),
    )
    output.print("", *filter(None, said), *setup_lines(manifest), sep="\n", style="dim")
    for text, ids in by_text((cell for cell in cells if cell["warnings"]), "warnings"):
        warn(f"{ids}: {text}")
    return all(cell["outcome"] != "failed" for cell in cells)
