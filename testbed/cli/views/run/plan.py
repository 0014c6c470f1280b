"""The cells that `pqtls run --dry-run` would measure."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from operator import itemgetter

from pqtls.analysis.model.axes import settings_label
from pqtls.analysis.model.cell import Cell
from pqtls.testbed.cli.views.cells import (
    BY_LINK,
    FEW_ROWS,
    MAX_ROWS,
    PLAIN,
    SETTINGS,
    Columns,
    Row,
    print_cells,
    print_more,
)
from pqtls.testbed.console import output, print_table
from pqtls.testbed.experiments.latency.estimate import cell_s
from pqtls.testbed.scenario.scenario import Scenario
from pqtls.testbed.stacks.pairing import stack_obstacle

WHERE = "which --all-rows lists"


def _row(cell: Cell, scenario: Scenario) -> Row:
    reason = cell.kem.unsupported or cell.sig.unsupported or stack_obstacle(cell, {})
    return {
        **{"kem": cell.kem.name, "sig": cell.sig.name, "link": cell.link.name},
        "settings": settings_label(cell.setting_columns),
        "reason": reason,
        "time_s": 0 if reason else cell_s(cell, scenario),
    }


def _time(row: Row) -> str:
    return "unsupported" if row["reason"] else f"{row['time_s']:,.1f}"


def _print_totals(rows: Sequence[Row]) -> None:
    """A row for each link and settings."""
    groups = defaultdict(list)
    for row in rows:
        groups[row["link"], row["settings"] or PLAIN].append(row)
    lines = [
        (
            *names,
            *(f"{len({row[half] for row in own}):,}" for half in ("kem", "sig")),
            *(f"{len(own):,}", f"{sum(bool(row['reason']) for row in own):,}"),
            f"{sum(row['time_s'] for row in own):,.0f}",
        )
        for names, own in groups.items()
    ]
    shown = lines if len(lines) <= MAX_ROWS else lines[:FEW_ROWS]
    figures = (">KEMs", ">Signatures", ">Cells", ">Unsupported", ">Estimated s")
    output.print()
    print_table(("Link", SETTINGS, *figures), shown, names=2)
    print_more(len(lines) - len(shown), "for other links and settings")
    output.print("  --all-rows lists every cell.")


def show_plan(scenario: Scenario, cells: Sequence[Cell], *, every_row: bool) -> None:
    whole = every_row or len(cells) <= MAX_ROWS
    if scenario.server:  # Neither the path nor what it accepts is known yet.
        shown = cells if whole else cells[:FEW_ROWS]
        print_table(("Cell",), [(cell.id,) for cell in shown])
        print_more(len(cells) - len(shown), WHERE)
        return
    rows = [_row(cell, scenario) for cell in cells]
    if whole:
        axes: Columns = {**BY_LINK, SETTINGS: itemgetter("settings")}
        figures = {">Estimated s": _time, "+~": lambda row: row["reason"] or " "}
        print_cells([], rows, axes, figures)
        return
    _print_totals(rows)
    reasons = Counter(row["reason"] for row in rows if row["reason"])
    if reasons:
        output.print()
        common = [(f"{count:,}", reason) for reason, count in reasons.most_common(FEW_ROWS)]
        print_table((">Cells", "~Why they are unsupported"), common)
        print_more(len(reasons) - len(common), WHERE)
