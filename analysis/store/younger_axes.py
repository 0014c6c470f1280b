"""The columns of axes that are younger than a run."""

import pandas as pd

from pqtls.analysis.model.axes import DEFAULTS
from pqtls.analysis.model.manifest import Manifest


def with_every_axis(table: pd.DataFrame, manifest: Manifest) -> pd.DataFrame:
    """Each cell's note says what it had, as a default may depend on the cell's other axes."""
    if not (younger := [axis for axis in DEFAULTS if axis not in table]):
        return table
    noted = {cell.cell_id: cell.setting_columns for cell in manifest.cells}
    ids = table["cell_id"]
    return table.assign(
        **{axis: ids.map({key: own[axis] for key, own in noted.items()}) for axis in younger}
    )
