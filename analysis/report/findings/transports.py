"""Which transport is faster, what padding saves, what a Retry costs, and what flatters QUIC."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from operator import itemgetter

from pqtls.analysis.model.plural import counted
from pqtls.analysis.model.quic import USUAL_WINDOW_BYTES
from pqtls.analysis.report.cells import Cell, grouped, measured, over_quic
from pqtls.analysis.report.compared import Comparisons
from pqtls.analysis.report.differences import more_bytes, time_difference
from pqtls.analysis.report.transports import spared_round_trips
from pqtls.analysis.report.wording import Finding, Words, named, size

MAX_PADDINGS = 3
# By a cell's `faster`: the topic, and how the sentence starts.
_VERDICTS = {
    "quic": ("QUIC wins", "{} is faster than TCP for "),
    "tcp": ("TCP wins", "TCP is faster than {} for "),
    "neither": ("No winner", "TCP and {} show no clear difference for "),
    "unsure": ("TCP or QUIC", "There is no interval to say whether TCP or {} is faster for "),
}

Twins = list[tuple[Cell, Cell]]  # A cell with a setting, and the same cell without it.


def _over_quic(
    choice: Cell, cells: Sequence[Cell], run_cells: Sequence[Cell]
) -> tuple[list[Cell], dict[int, Cell]]:
    """A view's own cells over QUIC, or else their twins, with `choice`'s pair first.

    Also, by key, the cells of either transport that have the same link and shared settings.
    """
    if not over_quic(choice) and choice.get("beside") is None:
        return [], {}
    alike = {
        cell["key"]: cell
        for cell in run_cells
        if all(cell[field] == choice[field] for field in ("link", "shared_settings"))
    }
    keys = (cell["key"] if over_quic(cell) else cell.get("beside") for cell in cells)
    quic = [alike[key] for key in keys if key is not None]
    return sorted(quic, key=lambda cell: cell["pair"] != choice["pair"]), alike


def about_transports(
    choice: Cell, cells: Sequence[Cell], run_cells: Sequence[Cell], compared: Comparisons
) -> Iterator[Finding]:
    quic, alike = _over_quic(choice, cells, run_cells)
    good = list(filter(measured, quic))
    yield from _winners(good, alike, compared)
    yield from _only_one(quic, alike)
    if words := flattered(good):
        yield Finding("Flattered", words)


def about_padding(
    choice: Cell, cells: Sequence[Cell], run_cells: Sequence[Cell], compared: Comparisons
) -> Iterator[Finding]:
    """And about a Retry, the other way round QUIC's amplification limit."""
    quic, alike = _over_quic(choice, cells, run_cells)
    good = list(filter(measured, quic))
    variants = [cell for cell in alike.values() if over_quic(cell) and measured(cell)]
    if words := padding_advice(good):
        yield Finding("Padding", words)
    yield from _padded(good, variants, compared)
    yield from _retried(good, variants, compared)


def _quic_name(cell: Cell) -> str:
    extras = ["padding"] * bool(cell["padded_to_bytes"]) + ["a Retry"] * (cell["retry"] == "on")
    return f"QUIC with {' and '.join(extras)}" if extras else "QUIC"


def _round_trips(count: float) -> str:
    return f"{count:g} round trip{'s' * (count != 1)}"


def _first(cells: Sequence[Cell]) -> str | int:
    """The subject of a sentence that follows a list of these cells."""
    return int(cells[0]["key"]) if len(cells) > 1 else "it"


def _winners(
    good: Sequence[Cell], by_key: dict[int, Cell], compared: Comparisons
) -> Iterator[Finding]:
    for faster, (topic, start) in _VERDICTS.items():
        if not (some := [cell for cell in good if cell.get("faster") == faster]):
            continue
        quic, tcp = some[0], by_key[some[0]["beside"]]
        words: Words = [start.format(_quic_name(quic)), *named(some), "."]
        change = time_difference(quic, tcp, quic["time"], compared)
        subject: Words = [" Connecting takes "]
        if faster != "neither":
            words += [" Over QUIC, ", _first(some), f" {change.text}."]
        elif len(some) > 1:
            subject = [" For ", quic["key"], ", connecting takes "]
        own, theirs = quic["all_round_trips"], tcp["all_round_trips"]
        if None not in (own, theirs):
            words += [*subject, f"{_round_trips(own)} over QUIC and {theirs:g} over TCP."]
        if quic["lead_lost"]:
            words += [f" QUIC loses its lead because {quic['lead_lost']}."]
        yield Finding(topic, words)


def _only_one(quic: Sequence[Cell], by_key: dict[int, Cell]) -> Iterator[Finding]:
    twins = [(cell, by_key[cell["beside"]]) for cell in quic if cell.get("beside") is not None]
    for name, own in (("TCP", twins), ("QUIC", [each[::-1] for each in twins])):
        if gaps := [gap for gap, other in own if gap["outcome"] != "ok" and measured(other)]:
            words: Words = [f"Only {name} has a result for ", *named(gaps), "."]
            yield Finding(f"Only {name}", [*words, f" {gaps[0]['reason']}"])


def flattered(cells: Sequence[Cell]) -> Words:
    """One warning for all the cells whose server's large initial window saves a round trip."""
    if not (some := list(filter(spared_round_trips, cells))):
        return []
    least, most = (pick(map(spared_round_trips, some)) for pick in (min, max))
    more = f"{least} to " * (least < most) + counted(most, "more round trip")
    stack, window_bytes = some[0]["server_quic_stack"], some[0]["server_window_bytes"]
    return [
        f"Over QUIC, the initial window of {stack} is {size(window_bytes)}. A server with the "
        f"usual {USUAL_WINDOW_BYTES:,} would need an estimated {more} for ",
        *named(some),
        ".",
    ]


def padding_advice(cells: Sequence[Cell]) -> Words:
    """For the cells whose server stopped at the amplification limit, unless the run has tried."""
    twin = itemgetter("kem", "sig", "link", "shared_settings")
    tried = {(twin(cell), cell["first_flight_bytes"]) for cell in cells}
    untried = (c for c in cells if (twin(c), c["padding_to_save_bytes"]) not in tried)
    helped = grouped((c for c in untried if c["padding_to_save_bytes"]), "padding_to_save_bytes")
    sizes = sorted(helped)
    words: Words = []
    if sizes:
        words += ["By an estimate from the captures, padding would save QUIC a round trip. Use "]
        for place, key in enumerate(sizes[:MAX_PADDINGS]):
            words += [f"{'; ' * bool(place)}--padding {key[0]:.0f} for ", *named(helped[key])]
        if rest := [cell for key in sizes[MAX_PADDINGS:] for cell in helped[key]]:
            words += [f"; and up to --padding {sizes[-1][0]:.0f} for ", *named(rest)]
        words += ["."]
    stopped = (cell for cell in cells if "amplification limit" in (cell["why"] or ""))
    beyond = [cell for cell in stopped if not cell["padding_to_save_bytes"]]
    if known := [cell for cell in beyond if cell["server_quic_stack"]]:
        start = " " * bool(words) + "No padding is enough to avoid QUIC's amplification limit for "
        words += [start, *named(known), "."]
    elif beyond:
        start = f"If the server has the usual initial window of {USUAL_WINDOW_BYTES:,} bytes, "
        start += "no padding would save the round trip of QUIC's amplification limit for "
        words += [" " * bool(words) + start, *named(beyond), ". Try --padding 12000 to find out."]
    return words


def _twins(
    good: Sequence[Cell], variants: Sequence[Cell], axis: str, off: object, held: str
) -> Twins:
    """Those that differ in `axis` alone, and of which one is among `good`."""
    families, found = grouped(variants, "pair", held), []
    for cell in good:
        family = families[cell["pair"], cell[held]]
        if plain := next((each for each in family if each[axis] == off), None):
            others = [each for each in family if each is not plain] if cell is plain else [cell]
            found += [(each, plain) for each in others]
    return found


def _by_extra_round_trips(twins: Twins) -> list[tuple[float | None, Twins]]:
    """The greatest change comes first."""
    groups: dict[float | None, Twins] = defaultdict(list)
    for cell, plain in twins:
        own, theirs = cell["round_trips"], plain["round_trips"]
        groups[None if None in (own, theirs) else own - theirs].append((cell, plain))
    return sorted(groups.items(), key=lambda item: -abs(item[0] or 0))


def _effect(subject: str, twins: Twins, compared: Comparisons, same: str) -> Words:
    """What a setting did to the round trips and the time. `same` says that it changed no count."""
    words: Words = []
    for trips, some in _by_extra_round_trips(twins):
        if trips:
            did = f"{'saved' if trips < 0 else 'cost'} {_round_trips(abs(trips))}"
        else:
            did = "was measured" if trips is None else same
        cells, (cell, plain) = [each for each, _ in some], some[0]
        words += [f"{' It' if words else subject} {did} for ", *named(cells), "."]
        words += [" With that, ", _first(cells)]
        if None not in (cell["wire_bytes"], plain["wire_bytes"]):
            extra = more_bytes(cell["wire_bytes"] - plain["wire_bytes"])
            words += [f" puts {extra} on the wire and"]
        words += [f" {time_difference(cell, plain, cell['time'], compared).text}."]
    return words


def _padded(
    good: Sequence[Cell], variants: Sequence[Cell], compared: Comparisons
) -> Iterator[Finding]:
    twins = _twins(good, variants, "padded_to_bytes", 0, held="retry")
    for padded_bytes in sorted({cell["padded_to_bytes"] for cell, _ in twins})[:MAX_PADDINGS]:
        some = [each for each in twins if each[0]["padded_to_bytes"] == padded_bytes]
        words = _effect(
            f"As measured, --padding {padded_bytes}", some, compared, "saved no round trip"
        )
        yield Finding(f"Padded to {padded_bytes:,}", words)


def _retried(
    good: Sequence[Cell], variants: Sequence[Cell], compared: Comparisons
) -> Iterator[Finding]:
    if twins := _twins(good, variants, "retry", "off", held="padded_to_bytes"):
        # It validates the address, so its round trip can stand in for that of the limit.
        same = "cost no more round trips, since it lifts the amplification limit,"
        yield Finding("Retry", _effect("As measured, a Retry", twins, compared, same))
