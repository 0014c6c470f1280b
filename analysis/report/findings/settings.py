"""What a mode, a chain or a cipher suite costs, and what is left of a cost at the last byte."""

import re
from collections.abc import Iterator, Sequence

from pqtls.analysis.model.axes import SETTINGS, defaults_for, setting_labels, size_name
from pqtls.analysis.model.mode import FEATURES, Mode
from pqtls.analysis.report.cells import (
    LAST_BYTE,
    MEDIAN,
    Cell,
    baseline,
    grouped,
    measured,
    mode_of,
    with_baselines,
)
from pqtls.analysis.report.compared import Comparisons
from pqtls.analysis.report.differences import more_bytes, more_round_trips, time_difference
from pqtls.analysis.report.times import CONNECT, common_time, shown
from pqtls.analysis.report.wording import Finding, Words, listed, size

# The simplest ones. The table of settings has them all.
MAX_VARIANTS = 4


def _handshake_settings(cell: Cell) -> list[str]:
    """Each feature of its mode, and its other settings. The response is no part of a handshake."""
    usual = defaults_for(cell) | {"mode": cell["mode"], "response_bytes": cell["response_bytes"]}
    others = {axis: cell[axis] for axis in SETTINGS if cell[axis] != usual[axis]}
    return [*(str(Mode((each,))) for each in mode_of(cell).features), *setting_labels(others)]


def add_setting_costs(cells: Sequence[Cell], compared: Comparisons) -> None:
    """Of one run's cells."""
    _add_references(cells, compared)
    _add_transfers(cells, compared)


def _add_references(cells: Sequence[Cell], compared: Comparisons) -> None:
    """Sets each cell against the plainest one that has a part of its settings.

    The two have the same pair, link, response and transport. Both get the reference's key as
    `family`. One transport is set against the other in report/transports.py.
    """
    groups = grouped(cells, "kem", "sig", "link", "response_bytes", "transport")
    for group in (group for group in groups.values() if len(group) > 1):
        named = [(frozenset(_handshake_settings(cell)), cell) for cell in group]
        good = sorted((each for each in named if measured(each[1])), key=lambda e: len(e[0]))
        plainest = [each for each in good if not _plainer(*each, good)]
        for own, cell in named:
            if reference := _plainer(own, cell, plainest):
                cell["family"] = reference["family"] = reference["key"]
                if measured(cell):
                    cell |= _extras(cell, reference, compared)


def _plainer(
    own: frozenset[str], cell: Cell, others: Sequence[tuple[frozenset[str], Cell]]
) -> Cell | None:
    """The first with a part of the cell's settings. A resumed cell has tickets without a label."""
    whole = own | {cell["sessions"]}
    return next((other for theirs, other in others if theirs <= whole and theirs != own), None)


def _extras(cell: Cell, reference: Cell, compared: Comparisons) -> Cell:
    trips, time = (cell["round_trips"], reference["round_trips"]), common_time((cell, reference))
    on_wire = cell["wire_bytes"], reference["wire_bytes"]
    whole = cell["connection_bytes"], reference["connection_bytes"]
    unasked = (
        cell["server"] != reference["server"] and cell["server_stack"] == reference["server_stack"]
    )
    return {
        "extra_bytes": cell["total_bytes"] - reference["total_bytes"],
        # Padding and a Retry are no TLS bytes.
        "extra_wire_bytes": None if None in on_wire else on_wire[0] - on_wire[1],
        "extra_connection_bytes": None if None in whole else round(whole[0] - whole[1]),
        "extra_round_trips": None if None in trips else trips[0] - trips[1],
        "extra_until": time,
        "extra_time": compared.extra_text(cell, reference, time),
        # Then the difference in time is not the setting's alone.
        "other_server": cell["server"] if unasked else None,
    }


def _add_transfers(cells: Sequence[Cell], compared: Comparisons) -> None:
    timed = [c for c in cells if c["response_bytes"] and measured(c) and c[LAST_BYTE] and c[MEDIAN]]
    for cell in timed:
        # With early data, the response can be whole before the client's Finished leaves.
        cell["connect_share"] = round(min(cell[MEDIAN] / cell[LAST_BYTE], 1), 4)
    for cell, base in with_baselines(timed, timed):
        cell["over_classical_connect"] = compared.extra_text(cell, base, CONNECT)
        cell["over_classical_last_byte"] = compared.extra_text(cell, base, "last_byte_ms")


def described(cell: Cell) -> Iterator[str]:
    """A sentence for each setting that is not at its default."""
    mode = mode_of(cell)
    if meanings := [re.split(r"[.:]", FEATURES[name])[0] for name, _ in mode.features]:
        yield f"Mode {mode}: {'; '.join(text[0].lower() + text[1:] for text in meanings)}."
    if "mutual" in mode and mode.resumes:
        yield "The client sent its certificate earlier, in the handshake that gave the ticket."
    for name, axis in SETTINGS.items():
        if name != "mode" and cell[name] != defaults_for(cell)[name]:
            label = axis.label(cell[name])
            yield axis.sentence(label) if axis.sentence else f"{axis.title} {label}."
    if ":" in cell["chain"] + cell["client_chain"] or mode.algorithm("mutual"):
        yield "Level, status and “classical” are of the KEM and the server's own signature alone."


def _extra_cost(cell: Cell, reference: Cell, compared: Comparisons) -> Words:
    """What follows the cell's name in a sentence."""
    words: Words = [f" sends {more_bytes(cell['extra_bytes'])}"]
    if trips := cell["extra_round_trips"]:
        words += [f" and needs {more_round_trips(trips)}"]
    words += [f". It {time_difference(cell, reference, cell['extra_until'], compared).text}."]
    if cell["other_server"]:
        words += [f" It was served by {cell['other_server']}, which also changes the time."]
    return words


def against_plain(
    choice: Cell, run_cells: Sequence[Cell], compared: Comparisons
) -> Iterator[Finding]:
    if choice.get("family") is None:
        return
    family = [cell for cell in run_cells if cell.get("family") == choice["family"]]
    reference = next(cell for cell in family if cell["key"] == choice["family"])
    # Padding and Retry alone have findings of their own.
    others = [
        cell
        for cell in family
        if cell.get("extra_bytes") is not None
        and cell["shared_settings"] != reference["shared_settings"]
    ]
    if reference is not choice:
        if choice in others:
            start = f"Against its own “{reference['variant_name']}” handshake, "
            cost = _extra_cost(choice, reference, compared)
            yield Finding("These settings", [start, choice["key"], *cost])
        return
    others.sort(key=lambda cell: len(_handshake_settings(cell)))
    for cell in others[:MAX_VARIANTS]:
        cost = _extra_cost(cell, reference, compared)
        yield Finding(f"With {cell['variant_name']}", [cell["key"], " then", *cost])
    gaps = [cell for cell in family if cell["outcome"] in ("failed", "unsupported")]
    gaps.sort(key=lambda cell: len(_handshake_settings(cell)))
    if names := [f"{' + '.join(_handshake_settings(c))} ({c['outcome']})" for c in gaps]:
        yield Finding("No result", [choice["key"], " has no result with ", *listed(names), "."])


def at_the_last_byte(
    choice: Cell, good: Sequence[Cell], compared: Comparisons
) -> Iterator[Finding]:
    if choice.get("connect_share") is None:
        return
    words: Words = [
        choice["key"],
        f" has all {size_name(choice['response_bytes'])} ",
        f"after {shown(choice, LAST_BYTE).value} ms, ",
        f"of which connecting is {100 * choice['connect_share']:.0f} %.",
    ]
    base = baseline([cell for cell in good if cell.get("connect_share") is not None])
    if base and base is not choice:
        times = CONNECT, choice["time"]
        early, late = (time_difference(choice, base, time, compared).text for time in times)
        words += [" Against ", base["key"], f", it {early}. It {late}."]
    yield Finding("Last byte", words)


def estimates(cells: Sequence[Cell]) -> Iterator[Finding]:
    if some := [cell for cell in cells if cell["compressed_estimate_bytes"]]:
        words: Words = ["OpenSSL cannot compress the chain of ", some[0]["key"]]
        words += [f". It would take about {size(some[0]['compressed_estimate_bytes'])}: "]
        words += ["an estimate, not a measurement."]
        if len(some) > 1:
            words += [f" The table has {len(some) - 1:,} more."]
        yield Finding("Estimate", words)
