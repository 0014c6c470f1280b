"""What a mode, a chain or a cipher suite costs, and what is left of a cost at the last byte."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from pqtls.analysis.model.axes import (
    DEFAULTS,
    SETTINGS,
    setting_labels,
)
from pqtls.analysis.model.mode import FEATURES, Mode
from pqtls.analysis.report.cells import LAST_BYTE, MEDIAN, Cell, baseline, measured, mode_of
from pqtls.analysis.report.compared import Comparisons
from pqtls.analysis.report.times import CONNECT, common_time


def handshake_settings(cell: Cell) -> list[str]:
    """Each feature of its mode, and its other settings. The response is no part of a handshake."""
    others = {axis: cell[axis] for axis in SETTINGS if axis not in ("mode", "response_bytes")}
    return [*(str(Mode((each,))) for each in mode_of(cell).features), *setting_labels(others)]


def add_references(cells: Sequence[Cell], compared: Comparisons) -> None:
    """Sets each of one run's cells against the plainest one that has a part of its settings.

    The two have the same pair, link and response. Both get the reference's key as `family`.
    """
    groups = defaultdict(list)
    for cell in cells:
        groups[cell["kem"], cell["sig"], cell["link"], cell["response_bytes"]].append(cell)
    for group in (group for group in groups.values() if len(group) > 1):
        named = [(frozenset(handshake_settings(cell)), cell) for cell in group]
        good = sorted((each for each in named if measured(each[1])), key=lambda e: len(e[0]))
        for own, cell in named:
            if reference := next((other for theirs, other in good if theirs < own), None):
                cell["family"] = reference["family"] = reference["key"]
                if measured(cell):
                    cell |= _extras(cell, reference, compared)


def _extras(cell: Cell, reference: Cell, compared: Comparisons) -> Cell:
    trips, time = (cell["round_trips"], reference["round_trips"]), common_time((cell, reference))
    return {
        "extra_bytes": cell["total_bytes"] - reference["total_bytes"],
        "extra_round_trips": None if None in trips else trips[0] - trips[1],
        "extra_until": time,
        "extra_time": compared.extra_text(cell, reference, time),
        # Then the difference in time is not the setting's alone.
        "other_server": cell["server"] if cell["server"] != reference["server"] else None,
    }


def add_transfers(cells: Sequence[Cell], compared: Comparisons) -> None:
    """For cells that differ in their pair alone, if they fetch a response."""
    timed = [
        cell
        for cell in cells
        if cell["response_bytes"] and measured(cell) and cell[LAST_BYTE] and cell[MEDIAN]
    ]
    base = baseline(timed)
    for cell in timed:
        # With early data, the response can be whole before the client's Finished leaves.
        cell["connect_share"] = round(min(cell[MEDIAN] / cell[LAST_BYTE], 1), 4)
        if base and cell is not base:
            cell["over_classical_connect"] = compared.extra_text(cell, base, CONNECT)
            cell["over_classical_last_byte"] = compared.extra_text(cell, base, "last_byte_ms")


def described(cell: Cell) -> Iterator[str]:
    """A sentence for each setting that is not at its default."""
    mode = mode_of(cell)
    if meanings := [re.split(r"[.:]", FEATURES[name])[0] for name, _ in mode.features]:
        yield f"Mode {mode}: {'; '.join(text[0].lower() + text[1:] for text in meanings)}."
    for name, axis in SETTINGS.items():
        if name != "mode" and cell[name] != DEFAULTS[name]:
            label = axis.label(cell[name])
            yield axis.sentence(label) if axis.sentence else f"{axis.title} {label}."
    if ":" in cell["chain"] or mode.algorithm("mutual"):
        yield "Level, status and “classical” are of the KEM and the server's own signature alone."
