"""A chart of a host: the table that it draws, and the menus that choose its rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from pqtls.analysis.report.charts.chart import Chart
from pqtls.analysis.report.device.rows import Row
from pqtls.analysis.store.bench_results import ESTIMATE

# The page shows these menus only if they offer a choice.
OPTIONAL_MENUS = ("message",)


@dataclass(frozen=True)
class Panel:
    chart: Chart
    section: str  # Its `data-panels` in web/device/view.html.
    table: str
    kind: str | None = None  # Only the rows of this kind...
    any_of: tuple[str, ...] = ()  # ...that have one of these figures.
    menus: dict[str, str] = field(default_factory=dict)  # A field of the rows, and its label.
    each: str | None = None  # The menu of which an export draws every value.
    also_each: tuple[str, ...] = ()  # More such menus. A file's name leaves out their first value.
    note: str = ""  # What a picture must not travel without.
    chip_note: str | None = None  # In its place, for a microcontroller.
    estimate_note: str = ""  # After it, if the energy of a row is an estimate.
    whole: bool = False  # An export has every row, as it has no button that shows the rest.
    noun: str = "algorithm"  # What the chart's unit is.
    can_grow: bool = True  # Lines and polygons cannot: only a few colours tell them apart.
    defaults: tuple[str, ...] = ("level 3", "client")  # Else a menu starts at its first value.

    def takes(self, row: Row) -> bool:
        """web/device/panels.js does the same."""
        has_figure = not self.any_of or any(row[name] for name in self.any_of)
        return has_figure and self.kind in (None, row.get("kind"))

    def default(self, values: Sequence[str]) -> str:
        """Of a menu that offers these values."""
        return next((value for value in self.defaults if value in values), values[0])

    def remark(self, rows: Sequence[Row], *, chip: bool, assumed: str) -> str:
        """`assumed` says what the host's estimates rest on. web/device/panels.js does the same."""
        note = self.chip_note if chip and self.chip_note is not None else self.note
        estimated = any(row.get("energy_basis") == ESTIMATE for row in rows)
        more = self.estimate_note * estimated
        return " ".join(
            filter(None, (note, more, assumed * (self.section == "energy" or bool(more))))
        )
