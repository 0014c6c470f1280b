"""What a mode, a chain or a cipher suite costs, and what is left of a cost at the last byte."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from pqtls.analysis.axes import CIPHERS, DEFAULTS, MODES, kind_of, settings_of, size_name
from pqtls.analysis.report.cells import (
    FIRST_BYTE,
    LAST_BYTE,
    MEDIAN,
    Cell,
    baseline,
    interval,
    told_apart,
)
from pqtls.analysis.report.wording import ms

NOT_TOLD_APART, TOO_FEW = "not told apart", "too few to tell"


def handshake_settings(cell: Cell) -> list[str]:
    """The response is no part of the handshake."""
    return settings_of({axis: cell[axis] for axis in DEFAULTS if axis != "response_bytes"})


def add_references(cells: Sequence[Cell]) -> None:
    """Sets each of one run's cells against the plainest one that has a part of its settings.

    The two have the same pair, link and response. Both get the reference's key as `family`.
    """
    groups = defaultdict(list)
    for cell in cells:
        groups[cell["kem"], cell["sig"], cell["link"], cell["response_bytes"]].append(cell)
    for group in (group for group in groups.values() if len(group) > 1):
        named = [(frozenset(handshake_settings(cell)), cell) for cell in group]
        good = sorted((each for each in named if _measured(each[1])), key=lambda e: len(e[0]))
        for own, cell in named:
            if reference := next((other for theirs, other in good if theirs < own), None):
                cell["family"] = reference["family"] = reference["key"]
                if _measured(cell):
                    cell |= _extras(cell, reference)


def _measured(cell: Cell) -> bool:
    return bool(cell["outcome"] == "ok" and cell["total_bytes"])


def _extras(cell: Cell, reference: Cell) -> Cell:
    trips = cell["round_trips"], reference["round_trips"]
    return {
        "extra_bytes": cell["total_bytes"] - reference["total_bytes"],
        "extra_round_trips": None if None in trips else trips[0] - trips[1],
        "extra_connect": extra_time(cell, reference, MEDIAN),
        "extra_first_byte": extra_time(cell, reference, FIRST_BYTE),
        # Then the difference in time is not the setting's alone.
        "other_server": cell["server"] if cell["server"] != reference["server"] else None,
    }


def extra_time(cell: Cell, reference: Cell, column: str) -> str:
    """A figure only where the two intervals do not overlap."""
    if not (interval(cell, column) and interval(reference, column)):
        return TOO_FEW
    if not told_apart(cell, reference, column):
        return NOT_TOLD_APART
    later_ms = cell[column] - reference[column]
    return f"{'-' if later_ms < 0 else '+'}{ms(abs(later_ms))}"


def add_transfers(cells: Sequence[Cell]) -> None:
    """For cells that differ in their pair alone, if they fetch a response."""
    timed = [
        cell
        for cell in cells
        if cell["response_bytes"] and _measured(cell) and cell[LAST_BYTE] and cell[MEDIAN]
    ]
    base = baseline(timed)
    for cell in timed:
        # With early data, the response can be whole before the client's Finished leaves.
        cell["connect_share"] = round(min(cell[MEDIAN] / cell[LAST_BYTE], 1), 4)
        if base and cell is not base:
            cell["over_classical_connect"] = _excess(cell, base, MEDIAN)
            cell["over_classical_last_byte"] = _excess(cell, base, LAST_BYTE)


def _excess(cell: Cell, base: Cell, column: str) -> str:
    text = extra_time(cell, base, column)
    if text in (TOO_FEW, NOT_TOLD_APART):
        return text
    return f"{text} ({100 * (cell[column] / base[column] - 1):+,.1f} %)"


def described(cell: Cell) -> Iterator[str]:
    """A sentence for each setting that is not at its default."""
    if cell["mode"] != DEFAULTS["mode"]:
        meaning = MODES.get(kind_of(cell["mode"]), "").partition(". ")[0].partition(":")[0]
        words = f": {meaning[0].lower()}{meaning[1:].rstrip('.')}" if meaning else ""
        yield f"Mode {cell['mode']}{words}."
    if cell["chain"] != DEFAULTS["chain"]:
        yield f"Chain {cell['chain']}."
    if cell["cipher"] != DEFAULTS["cipher"]:
        yield f"Cipher suite {CIPHERS.get(cell['cipher'], [cell['cipher']])[0]}."
    if cell["response_bytes"]:
        yield f"A response of {size_name(cell['response_bytes'])}."
    if ":" in cell["chain"] or cell["mode"].startswith("mutual:"):
        yield "Level, status and “classical” are of the KEM and the server's own signature alone."
