"""The charts of a capacity run, and of a bench's host."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from pqtls.analysis.report.capacity.charts import RATE
from pqtls.analysis.report.capacity.model import CapacityRun, CapacityView
from pqtls.analysis.report.cells import Cell
from pqtls.analysis.report.charts.chart import Chart
from pqtls.analysis.report.device.facts import MODELLED
from pqtls.analysis.report.device.model import Device
from pqtls.analysis.report.device.panel import Panel
from pqtls.analysis.report.device.rows import Row
from pqtls.analysis.report.drawings.drawing import Drawing, drawing
from pqtls.analysis.report.model import Report
from pqtls.analysis.store.bench_results import ESTIMATE


def of_capacity(
    report: Report, run: CapacityRun, view: CapacityView, chart: Chart, cells: Sequence[Cell]
) -> Drawing | None:
    """Of these of the view's cells, or of the steps of their load."""
    ids = {cell["cell_id"] for cell in cells}
    pool = view.cells if RATE in chart.needs else view.steps
    about = (run.label * (len(report.capacities) > 1), run.about["machine"], " ".join(view.about))
    return drawing(chart, [row for row in pool if row["cell_id"] in ids], *about)


class Assumed(NamedTuple):
    """What a reader typed, for the energies that a bench lacks. See web/device/data.js."""

    power_w: float | None = None
    radio_uj_per_byte: float | None = None

    def with_estimates(self, row: Row) -> Row:
        power, radio = self
        if power is not None and row.get("energy_uj") is None and row.get("mean_us") is not None:
            row = row | {"energy_uj": power * row["mean_us"], "energy_basis": ESTIMATE}
        # On a link, a typed radio takes the place of the modem.
        moved = row.get("moved_bytes")
        if moved is None and row.get("radio_estimate_uj", 0) is None and row["size_bytes"]:
            moved = row["sent_bytes"] + row["received_bytes"]
        return row if radio is None or moved is None else row | {"radio_estimate_uj": radio * moved}

    @property
    def sentence(self) -> str:
        units = ("W of computation", "µJ for each byte")
        typed = [f"{n:.12g} {unit}" for n, unit in zip(self, units, strict=True) if n is not None]
        return f"The reader assumed {' and '.join(typed)}." if typed else ""


def of_device(
    device: Device,
    panel: Panel,
    chosen: Mapping[str, str],
    rows: Sequence[Row],
    *,
    whole: bool,
    assumed: str = "",
) -> Drawing | None:
    """`chosen` has each menu's value, by its field. web/device/panels.js does the same."""
    shown = {field: rows[0].get(f"{field}_name", value) for field, value in chosen.items()}
    menus = "; ".join(f"{panel.menus[field]}: {value}" for field, value in shown.items())
    note = panel.remark(rows, chip=device.is_chip, assumed=f"{device.estimates} {assumed}".strip())
    modelled = MODELLED * (device.is_chip or any(row.get("modelled") for row in rows))
    # That line says more than "in doubt" would.
    rows = [r | {"emulated": False} if r.get("modelled", device.is_chip) else r for r in rows]
    chart = replace(panel.chart, limit=None if whole else panel.chart.limit, noun=panel.noun)
    return drawing(chart, rows, f"Host {device.label}: {device.machine}", menus, note, modelled)
