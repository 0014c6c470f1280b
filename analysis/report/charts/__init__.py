"""The charts, as Vega-Lite. The page and the exports draw the same definitions.

A definition holds no data, and so no text of a user's: whoever draws it adds the rows.
"""

from pqtls.analysis.report.charts import bars, heatmaps, ladder, plots, transports
from pqtls.analysis.report.charts.chart import Chart


def all_charts(time: str, why_time: str, transport: str) -> dict[str, Chart]:
    """For cells with this primary time and transport, whose parts add up to `why_time`."""
    charts = heatmaps.charts(time) | bars.charts(time, why_time, transport) | plots.charts(time)
    return charts | {"transports": transports.chart(time), "ladder": ladder.chart()}
