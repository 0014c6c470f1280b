"""What a reader must know before trusting a view's figures: findings, and charts' notes."""

from collections.abc import Iterable, Iterator, Sequence

from pqtls.analysis.model.algorithms import AS_SHIPPED
from pqtls.analysis.model.plural import counted
from pqtls.analysis.model.published_names import published
from pqtls.analysis.report.cells import Cell, measured, waited_for_a_cpu
from pqtls.analysis.report.times import UNTIL, interval, lacks_interval, median, shown
from pqtls.analysis.report.transports import spared_round_trips
from pqtls.analysis.report.wording import Finding, Words, named
from pqtls.analysis.tables.warnings import bundled_provider, n_for_interval

OLDER_KIND = (
    "The intervals are the older kind, which take attempts as independent and may be too narrow."
)


def doubts_of_times(cells: Sequence[Cell], run_cells: Sequence[Cell]) -> Iterator[Finding]:
    """Of cells that differ in their pair alone, among all those of their run."""
    good = list(filter(measured, cells))
    yield from _intervals(good, run_cells)
    if some := [cell for cell in good if cell["throttled"] or cell["under_voltage"]]:
        words: Words = ["A host was slowed by heat or weak power during ", *named(some)]
        yield Finding("Flagged", [*words, ", so these times and their ranks may be wrong."])
    if text := disturbed(cells):
        yield Finding("Disturbed", [text])
    if text := refused_early_data(good):
        yield Finding("Early data", [text])


def provider(good: Sequence[Cell]) -> Iterator[Finding]:
    if text := bundled_provider(published(name) for cell in good for name in cell["in_bundled"]):
        yield Finding("Provider", [text])


def offers(good: Sequence[Cell]) -> Iterator[Finding]:
    """Where a pair's name does not say what its client offered."""
    shipped = [cell for cell in good if cell["kem"] == AS_SHIPPED.name]
    browsed = [cell for cell in good if cell["client_stack"] == "chromium"]
    if not (some := shipped or browsed) or not some[0]["offered_key_shares"]:
        return
    shares = " and ".join(map(published, some[0]["offered_key_shares"].split()))
    if browsed:
        text = (
            f"Chromium sends key shares for {shares}, whatever the KEM. Every pair pays for them, "
            "a classical one too, so two pairs differ only by what the server chooses."
        )
    else:
        text = f"With the KEM default, the client sends key shares for {shares}."
        if len(shipped) < len(good):
            text += (
                " With a named KEM it offers only that one, so part of any difference between "
                "the two comes from the wider offer."
            )
    if chosen := list(dict.fromkeys(published(cell["chosen_group"]) for cell in shipped)):
        text += f" Left to its defaults, the server chose {' or '.join(chosen)}."
    yield Finding("The offer", [text])


def _intervals(good: Sequence[Cell], run_cells: Sequence[Cell]) -> Iterator[Finding]:
    if few := list(filter(lacks_interval, good)):
        if len(good) > 1:
            which = "any pair" if len(few) == len(good) else counted(len(few), "pair")
            text = f"The run was too short to give {which} an interval, or a rank by time."
        else:
            text = "The run was too short for an interval, so another run's time may differ."
            if spread := shown(few[0], median(few[0])).spread:
                text += f" The middle half of its attempts took {spread} ms."
        remedy = how_to_get_intervals(filter(lacks_interval, filter(measured, run_cells)))
        yield Finding("No interval", [f"{text} {remedy}"])
    if any(map(_has_older_intervals, good)):
        yield Finding(
            "Older intervals", [f"{OLDER_KIND} A difference that looks clear may not repeat."]
        )


def disturbed(cells: Sequence[Cell]) -> str:
    count = int(sum(cell["disturbed"] or 0 for cell in cells))
    if not count:
        return ""
    return (
        f"The host disturbed {counted(count, 'attempt')} (a pause, throttling, or a packet that "
        "the capture missed). Such attempts are measured again, and count in no figure."
    )


def refused_early_data(cells: Sequence[Cell]) -> str:
    count = int(sum(cell["early_data_refused"] or 0 for cell in cells))
    if not count:
        return ""
    offers = sum(cell["n"] for cell in cells if cell["early_data_refused"] is not None)
    return (
        f"The server refused early data in {count:,} of {counted(offers, 'attempt')}. Those sent "
        "their request after the handshake, and count in the times."
    )


def left_out(cells: Sequence[Cell]) -> Iterator[Finding]:
    words: Words = []
    for outcome, verb in (("failed", "Failed"), ("unsupported", "Unsupported")):
        if some := [cell for cell in cells if cell["outcome"] == outcome]:
            words += [f"{verb}: ", *named(some), ". "]
    if some := [c for c in cells if measured(c) and c[median(c)] is None and c["failures"]]:
        words += [f"Too many attempts timed out for a median time {UNTIL[some[0]['time']]}: "]
        words += [*named(some), "."]
    if words:
        yield Finding("Left out", words)


def caveats(cells: Sequence[Cell]) -> list[str]:
    """For a chart or a table of these cells that travels by itself."""
    found = []
    if any(map(lacks_interval, cells)):
        which = "some times" if any(interval(c, median(c)) for c in cells) else "its times"
        found.append(
            f"The run was too short to give {which} a confidence interval, so another run may "
            "give other figures and another order."
        )
    if any(map(_has_older_intervals, cells)):
        found.append(OLDER_KIND)
    if some := list(filter(waited_for_a_cpu, cells)):
        found.append(
            f"The host was busy: waiting for a CPU took a tenth or more of the time in "
            f"{counted(len(some), 'cell')}. Measure again on a quiet host."
        )
    if some := list(filter(spared_round_trips, cells)):
        found.append(
            f"The large initial window of {some[0]['server_quic_stack']} flatters "
            f"{counted(len(some), 'cell')} over QUIC, by an estimated round trip or more."
        )
    return found


def _has_older_intervals(cell: Cell) -> bool:
    return cell["stretches"] is None and interval(cell, median(cell)) is not None


def how_to_get_intervals(cells: Iterable[Cell]) -> str:
    """For all the cells of a run that lack one, since they share its time."""
    in_rounds = [cell for cell in cells if cell["stretches"] is not None]
    counts = [n_for_interval(cell["n"], cell["span_s"] or 0) for cell in in_rounds]
    if not counts:
        return "It has format 1: measure it again, and the new run says which -n gives an interval."
    # With more turns, every cell spans the whole run, as the longest one does now.
    n = min(counts)
    return f"For an interval, run again with -n {n} (N={n} with make), into a new folder."
