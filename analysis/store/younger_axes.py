"""The columns of axes that are younger than a run."""

import pandas as pd

from pqtls.analysis.model.axes import DEFAULTS
from pqtls.analysis.model.manifest import Manifest


def with_every_axis(table: pd.DataFrame, manifest: Manifest) -> pd.DataFrame:
    """Each cell's note says what it had, as a default may depend on the cell's other axes."""
    noted = {cell.cell_id: cell.columns for cell in manifest.cells}
    younger = {
        axis: table["cell_id"].map({cell_id: own[axis] for cell_id, own in noted.items()})
        for axis in DEFAULTS
        if axis not in table
    }
    return table.assign(**younger)
