"""The rows of the heatmap and of the averages. The charts add them up, so that filters count."""

from collections.abc import Iterator, Sequence

from pqtls.analysis.report.cells import grouped
from pqtls.analysis.report.device.costs import MEASURES
from pqtls.analysis.report.device.rankings import group_name
from pqtls.analysis.report.device.rows import Row

GROUPINGS = {"level": "NIST level", "family": "family"}


def tiles(points: Sequence[Row]) -> Iterator[Row]:
    """Of `rankings.points`: each single operation, with the algorithms in order of their sum."""
    singles = (point for point in points if point["measure"] in MEASURES[point["kind"]][1:])
    for group in grouped(singles, "kind", "algorithm", "pick").values():
        whole_us = sum(point["time_us"] for point in group)
        for point in group:
            column = MEASURES[point["kind"]].index(point["measure"])
            yield point | {"order": whole_us, "column": column}


def members(points: Sequence[Row]) -> Iterator[Row]:
    """Each algorithm in its level and in its family. A hybrid would count its half again."""
    for field, title in GROUPINGS.items():
        for point in (each for each in points if each["status"] != "hybrid"):
            group = group_name(field, point[field]) if field == "level" else point["family_name"]
            yield point | {"by": title, "group": group}
