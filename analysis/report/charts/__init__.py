"""The charts, as Vega-Lite. The page and the exports draw the same definitions.

A definition holds no data, and so no text of a user's: whoever draws it adds the rows.
"""

from pqtls.analysis.report.charts import bars, heatmaps, ladder, plots, settings
from pqtls.analysis.report.charts.style import Chart


def all_charts() -> dict[str, Chart]:
    charts = heatmaps.charts() | bars.charts() | plots.charts() | settings.charts()
    return charts | {"ladder": ladder.chart()}
