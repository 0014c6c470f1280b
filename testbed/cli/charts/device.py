"""A chart of a bench's host. web/device/panels.js chooses the same rows."""

import math
from collections.abc import Mapping, Sequence

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.report.device.model import Device
from pqtls.analysis.report.device.panel import OPTIONAL_MENUS, Panel
from pqtls.analysis.report.device.rows import Row
from pqtls.analysis.report.drawings.drawing import Drawing, has_words
from pqtls.analysis.report.drawings.hosts import Assumed, of_device
from pqtls.analysis.report.model import Report
from pqtls.testbed.cli.charts.rules import nothing, several, take, wants_all
from pqtls.testbed.scenario.values.text import at, choose, fold, shown, split_list

FILTERS = ("level", "status", "kem_family", "sig_family", "outcome")


def _assumed(own: Mapping[str, str]) -> Assumed:
    def number(word: str) -> float:
        try:
            value = float(own[word])
        except ValueError:
            value = math.nan
        if not 0 <= value < math.inf:
            raise PqtlsError(f"--where {word} takes a number from 0 up, not {shown(own[word])}.")
        return value

    return Assumed(*(number(word) if word in own else None for word in Assumed._fields))


def _passes(row: Row, own: Mapping[str, str]) -> bool:
    """A filter passes a row that has no such field: a KEM has no signature's family."""
    values = {field: [row[field]] for field in FILTERS if field in row}
    values["algorithm"] = f"{row['ids']} × {row['name']}".split(" × ")
    return has_words(own.get("search", ""), row["ids"], row["name"]) and all(
        set(map(fold, values[word])) & set(map(fold, split_list(own[word])))
        for word in values.keys() & own.keys()
    )


def _hosts(report: Report, own: Mapping[str, str]) -> list[Device]:
    devices = report.devices
    for word, field in (("run", "run"), ("host", "name")):
        if word in own:
            value = _one_of(word, own[word], [getattr(each, field) for each in devices])
            devices = [each for each in devices if getattr(each, field) == value]
    return devices


def _one_of(word: str, text: str, values: Sequence[str]) -> str:
    with at("--where"):
        return text if text in values else choose(word, text, dict.fromkeys(values))


def _narrowed(
    panel: Panel, rows: list[Row], own: Mapping[str, str]
) -> tuple[dict[str, str], list[Row]]:
    """Each menu narrows the rows for the next. One that no rule sets is at its default."""
    chosen = {}
    for field, label in panel.menus.items():
        word, values = label.lower(), list(dict.fromkeys(row[field] for row in rows))
        value = _one_of(word, own[word], values) if word in own else panel.default(values)
        rows = [row for row in rows if row[field] == value]
        if len(values) > 1 or field not in OPTIONAL_MENUS:
            chosen[field] = value
    return chosen, rows


def of_host(report: Report, name: str, panel: Panel, texts: Sequence[str]) -> Drawing:
    menus = [label.lower() for label in panel.menus.values()]
    words = ("run", "host", *menus, *FILTERS, "algorithm", "search", "rows", *Assumed._fields)
    own, rest = take(texts, words)
    if rest:
        raise PqtlsError(
            f"The chart {name} takes no rule {shown(rest[0])}. Its rules are WORD=VALUE, with one "
            f"of these words: {', '.join(words)}."
        )
    assumed, found = _assumed(own), []
    for device in _hosts(report, own):
        rows = [assumed.with_estimates(r) for r in device.tables[panel.table] if _passes(r, own)]
        if rows := list(filter(panel.takes, rows)):
            found.append((device, rows))
    if len(found) > 1:
        hosts = [[{"run": device.run, "host": device.name}] for device, _ in found]
        raise several(name, hosts, ("run", "host"))
    for device, rows in found:
        chosen, rows = _narrowed(panel, rows, own)
        whole = wants_all(own)
        if drawn := of_device(device, panel, chosen, rows, whole=whole, assumed=assumed.sentence):
            return drawn
    raise nothing(name)
