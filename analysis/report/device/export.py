"""The panels that the page would show of a host, for `pqtls report --export`."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pqtls.analysis.report.device.model import Device
from pqtls.analysis.report.device.panels import Panel, all_panels
from pqtls.analysis.report.device.rows import Row, grouped


class Drawing(NamedTuple):
    name: str
    panel: Panel
    chosen: dict[str, str]  # By the menu's field.
    rows: list[Row]


def _choices(
    panel: Panel, rows: list[Row], fields: Sequence[str]
) -> Iterator[tuple[dict[str, str], list[Row]]]:
    """Each menu at its default, as in web/device/panels.js, but for those that are drawn whole."""
    if not fields:
        yield {}, rows
        return
    field, *rest = fields
    groups = {value: group for (value,), group in grouped(rows, field).items()}
    default = next((value for value in panel.defaults if value in groups), next(iter(groups)))
    for value in groups if field == panel.each else [default]:
        for chosen, some in _choices(panel, groups[value], rest):
            yield {field: value, **chosen}, some


def drawings(device: Device) -> Iterator[Drawing]:
    for name, panel in all_panels().items():
        if rows := [row for row in device.tables[panel.table] if panel.takes(row)]:
            for chosen, some in _choices(panel, rows, list(panel.menus)):
                yield Drawing(name, panel, chosen, some)
