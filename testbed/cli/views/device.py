"""What `pqtls predict --device` prints, and the parts that a plain prediction shares."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from operator import itemgetter

import pandas as pd

from pqtls.analysis.model.axes import settings_label
from pqtls.analysis.model.bench import BenchHost
from pqtls.analysis.model.link import Link
from pqtls.analysis.predict.device.radio import radio_of
from pqtls.analysis.predict.table import PREDICTED
from pqtls.analysis.report.links import describe
from pqtls.analysis.tables.bench.precision import significant
from pqtls.testbed.cli.views.cells import (
    FEW_ROWS,
    MAX_ROWS,
    SETTINGS,
    Columns,
    Row,
    print_cells,
    print_more,
)
from pqtls.testbed.cli.views.figures import print_remarks
from pqtls.testbed.console import output

# Each column, and how many of its unit make the heading's.
_FIGURES = {
    ">Time\nms": ("time_ms", 1),
    "+>Computing\nms": ("computing_ms", 1),
    "+>Waiting\nms": ("waiting_ms", 1),
    "+>Tail\nms": ("tail_ms", 1),
    ">Energy\nmJ": ("energy_uj", 1000),
    "+>Computing\nmJ": ("computing_uj", 1000),
    "+>Radio\nmJ": ("radio_uj", 1000),
    ">RAM\nkB": ("ram_bytes", 1000),
    "+>Flash\nkB": ("flash_bytes", 1000),
}


def about_host(host: BenchHost) -> str:
    if chip := host.chip:
        sizes = f"{chip.ram_bytes / 1024:g} KiB of RAM, {1000 * chip.power_w:g} mW"
        return f"EMULATED {host.cpu} at {chip.clock_hz / 1e6:g} MHz, {sizes}"
    if host.emulated:
        return "EMULATED Linux host, whose times say nothing of real hardware"
    return host.model or host.cpu or "unknown CPU"


def _figure(column: str, unit: int, row: Row) -> str:
    return "–" if pd.isna(row[column]) else significant(row[column] / unit)


def _fit(row: Row) -> str:
    return "maybe" if pd.isna(row["fits"]) else "yes" if row["fits"] else "no"


def print_predicted(
    rows: Sequence[Row],
    figures: Columns,
    time: Callable[[Row], float],
    names: Columns | None = None,
) -> None:
    """Of many rows, it prints those with the least `time`."""
    shown = rows if len(rows) <= MAX_ROWS else sorted(rows, key=time)[:FEW_ROWS]
    title = [f"The fastest {len(shown)} of {len(rows):,}"] * (len(shown) < len(rows))
    print_cells(title, shown, {SETTINGS: settings_label}, figures, names)
    print_more(len(rows) - len(shown), "which --csv gives")


def print_notes(label: str, rows: Iterable[Row], column: str) -> None:
    print_remarks(label, rows, column, "in --csv", "measured_cell_id")


def show_device(table: pd.DataFrame, host: BenchHost, link: Link) -> None:
    """`table` has the rows of this host on this link."""
    output.print(f"\nPredicted for {host.name} as the client, on link {link.name}", style="bold")
    output.print(f"{about_host(host)}\n{describe(link)}", style="dim")
    rows = table.to_dict("records")
    good = [row for row in rows if row["outcome"] == PREDICTED]
    figures = {
        heading: partial(_figure, column, unit)
        for heading, (column, unit) in _FIGURES.items()
        if table[column].notna().any()
    }
    print_predicted(
        good, {"Fits": _fit, **figures} if host.chip else figures, itemgetter("time_ms")
    )
    if good:
        radio = radio_of(link, host.radio_uj_per_byte)
        unknown = "unknown on this link. Give --radio, such as --radio 0.8uJ/B"
        output.print(f"\n  The radio's energy is {radio.basis if radio else unknown}.", style="dim")
    print_notes("not predicted", (row for row in rows if row["outcome"] != PREDICTED), "reason")
    print_notes("too large", good, "reason")
    print_notes("note", good, "warnings")
