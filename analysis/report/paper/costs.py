"""What each cell costs over its classical baseline, as the dashboard works it out."""

from collections.abc import Sequence

from pqtls.analysis.report.cells import Cell, cells_of, with_baselines
from pqtls.analysis.report.compared import Comparisons
from pqtls.analysis.report.paper.quantities import Row
from pqtls.analysis.tables.results import Run, run_labels, whole_runs


def _costs(cell: Cell, base: Cell, compared: Comparisons) -> Row:
    row = {"extra_bytes": cell["total_bytes"] - base["total_bytes"]}
    for name, compare in (("over_classical", compared.ratio), ("extra_ms", compared.difference)):
        found = compare(cell, base, cell["time"])
        row |= {name: found.value, f"{name}_low": found.low, f"{name}_high": found.high}
    return row


def add_costs(runs: Sequence[Run], rows: Sequence[Row]) -> None:
    """To the rows of the runs' summaries. It reads every attempt, so it is done on demand."""
    labels = run_labels(run.folder for run in runs)
    for whole in (whole for whole in whole_runs(runs) if any(len(run.summary) for run in whole)):
        names = {labels[run.folder] for run in whole}
        own = {row["cell_id"]: row for row in rows if row["run"] in names}
        cells, compared = cells_of(whole), Comparisons(whole)
        for cell, base in with_baselines(cells, cells):
            about = {"_baseline": base["pair_name"], "_time": cell["time"]}
            own[cell["cell_id"]] |= about | _costs(cell, base, compared)
            own[base["cell_id"]] |= about | {"over_classical": 1, "extra_ms": 0, "extra_bytes": 0}
