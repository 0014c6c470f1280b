"""A capacity run's results in the terminal."""

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

import pandas as pd

from pqtls.analysis.model.capacity import Fleet
from pqtls.analysis.model.plural import counted
from pqtls.analysis.report.capacity.answers import (
    against_baseline,
    capacity_cells,
    cores_for,
    gain_for,
    most_cores_for,
    notes_on_cores,
    notes_on_rates,
    ratio_text,
    significant,
    with_interval,
)
from pqtls.analysis.report.capacity.model import limit_words, placement_words
from pqtls.analysis.report.cells import Cell
from pqtls.analysis.report.columns import Columns
from pqtls.analysis.store.capacity_results import Capacity
from pqtls.analysis.tables.capacity.summary import LOAD_SHARES
from pqtls.analysis.tables.warnings import bundled_provider
from pqtls.testbed.cli.views.cells import BY_LINK, SETTINGS, print_cells
from pqtls.testbed.cli.views.figures import by_text, print_stopped, setup_lines
from pqtls.testbed.console import output, warn

BYTES_A_MBIT = 125_000


def _two_digits(value: Any, unit: float = 1) -> str:
    return "" if pd.isna(value) else significant(value / unit, 2)


def _table(title: str, cells: Sequence[Cell], figures: Columns, *notes: str) -> None:
    print_cells([title], cells, {**BY_LINK, SETTINGS: itemgetter("settings")}, figures)
    for text in filter(None, notes):
        output.print(f"  {text}", style="dim")


def _show_rates(cells: Sequence[Cell]) -> None:
    bounds = any(cell["bound"] for cell in cells)
    figures: Columns = {
        ">Handshakes\na second": lambda cell: cell["rate_text"],
        "+>95 %\ninterval": lambda cell: cell["rate_span"],
        "Limited\nby": lambda cell: cell["limited_by"],
    }
    if bounds:
        figures[">Estimate\nby CPU"] = lambda cell: cell["estimate_text"]
    figures |= {
        ">CPU\nms": lambda cell: cell["cpu_text"],
        "+>Memory\nkB": lambda cell: _two_digits(cell["server_memory_bytes"], 1e3),
        "+>Sent\nMbit/s": lambda cell: _two_digits(cell["down_bytes_per_s"], BYTES_A_MBIT),
    }
    servers = " and ".join(dict.fromkeys(cell["server"] for cell in cells))
    title = f"Capacity of {servers} on {counted(cells[0]['cores'], 'core')} · {limit_words(cells)}"
    notes = ("CPU time and memory are the server's, for a handshake.", *notes_on_rates(cells))
    _table(title, cells, figures, *notes)


def _show_latency(cells: Sequence[Cell], load: pd.DataFrame) -> None:
    steps = {(row["cell_id"], row["load_share"]): row for row in load.to_dict("records")}

    def at(share: float) -> Callable[[Cell], str]:
        def text(cell: Cell) -> str:
            step = steps.get((cell["cell_id"], share), {})
            median, tail = (_two_digits(step.get(f"latency_ms_p{p}")) for p in (50, 99))
            return f"{median} / {tail or '–'}" if median and share else median

        return text

    figures = {">Idle": at(0)} | {f">{100 * x:g} %": at(x) for x in LOAD_SHARES if x <= 1}
    _table("Latency in ms, median / p99, at a share of that rate", cells, figures)


def _show_fleet(cells: Sequence[Cell], fleet: Fleet, notes: Sequence[str]) -> None:
    rate, share = fleet.rate_per_s, fleet.resumed_share

    def cores(cell: Cell) -> str:
        value, span = with_interval(cores_for(cell, rate), "~" * cell["bound"])
        if cell["bound"]:
            span = f"at most {significant(most_cores_for(cell, rate), 2)}"
        return f"{value} ({span})" if span else value

    def mixed(cell: Cell) -> str:
        gain, mark = gain_for(cell, share).value, "~" * bool(cell.get("resumed_ratio_estimated"))
        return mark + significant(rate / cell["per_core"] / gain, 2) if gain else ""

    figures: Columns = {">Cores": cores}
    if any(cell.get("baseline") for cell in cells):
        figures[">Cores against\nthe baseline"] = against_baseline
    if any(cell.get("resumed_ratio") for cell in cells):
        figures[f">Cores with\n{100 * share:g} % resumed"] = mixed
        figures["+>Its gain\nin rate"] = lambda c: ratio_text(
            c, gain_for(c, share), "resumed_ratio"
        )
    title = f"Cores for {rate:,.0f} handshakes a second, with 95 % intervals"
    _table(title, cells, figures, *notes)


def show_capacity(capacity: Capacity, *, named: bool = False) -> bool:
    """Returns whether no cell has failed."""
    if named:
        output.print(f"\n{capacity.folder}:", style="bold")
    manifest, cells = capacity.manifest, capacity_cells(capacity)
    if measured := [cell for cell in cells if cell["handshakes_per_s"] is not None]:
        _show_rates(measured)
    if above_zero := [cell for cell in cells if cell["handshakes_per_s"]]:
        _show_latency(above_zero, capacity.load)
    if rated := [cell for cell in cells if cell["per_core"]]:
        _show_fleet(rated, manifest.fleet, notes_on_cores(rated, cells))
    notes = (manifest.notes[cell["cell_id"]] for cell in measured)
    if text := bundled_provider(n for note in notes for n in manifest.in_bundled_provider(note)):
        output.print(f"\n{text}")
    print_stopped(cells, "capacity.csv")
    proved = counted(sum(cell["proved"] or 0 for cell in cells), "handshake")
    said = (
        f"{manifest.shortcuts} Of that sample, {proved} were proved from the wire.",
        placement_words(manifest),
    )
    output.print("", *filter(None, said), *setup_lines(manifest), sep="\n", style="dim")
    for text, ids in by_text((cell for cell in cells if cell["warnings"]), "warnings"):
        warn(f"{ids}: {text}")
    return all(cell["outcome"] != "failed" for cell in cells)
