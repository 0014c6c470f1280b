"""The findings of one view, sorted by the part of the dashboard that they head."""

from collections.abc import Iterator, Sequence

from pqtls.analysis.model.published_names import published
from pqtls.analysis.report.answer.choice import DEPLOYED_HYBRID
from pqtls.analysis.report.cells import Cell, baseline, grouped, measured
from pqtls.analysis.report.compared import Comparisons
from pqtls.analysis.report.deadlines import deadline_findings
from pqtls.analysis.report.differences import more_bytes, time_difference
from pqtls.analysis.report.findings import remarks
from pqtls.analysis.report.findings.causes import main_causes, round_trips, tail
from pqtls.analysis.report.findings.levels import fastest_by_level, smallest_by_level
from pqtls.analysis.report.findings.mutual import about_mutual_tls
from pqtls.analysis.report.findings.settings import against_plain, at_the_last_byte, estimates
from pqtls.analysis.report.findings.transports import about_padding, about_transports
from pqtls.analysis.report.wording import Finding, Words, listed, size

# By `answer`, `size`, `time`, `why` or `environment`.
Findings = dict[str, list[Finding]]


def findings(
    advised: Cell | None, cells: Sequence[Cell], run_cells: Sequence[Cell], compared: Comparisons
) -> Findings:
    """`cells` differ in their pair alone. `run_cells` have their other settings too."""
    if advised is None:
        return {"answer": list(remarks.left_out(cells)), "size": list(estimates(cells))}
    good = list(filter(measured, cells))
    return {
        "answer": [*_accepted(good), *_hybrid(advised, good, compared), *remarks.left_out(cells)],
        "size": [
            *smallest_by_level(good),
            *_whole_connection(advised, good),
            *about_mutual_tls([advised], run_cells),
            *estimates(cells),
            *remarks.offers(good),
        ],
        "time": [
            *fastest_by_level(good, compared),
            *tail(good),
            *deadline_findings(cells),
            *at_the_last_byte(advised, good, compared),
            *about_transports(advised, cells, run_cells, compared),
            *against_plain(advised, run_cells, compared),
            *remarks.doubts_of_times(cells, run_cells),
        ],
        "why": [
            *main_causes(advised),
            round_trips(good),
            *about_padding(advised, cells, run_cells, compared),
        ],
        "environment": list(remarks.provider(good)),
    }


def on_other_links(own: Cell, advised: Sequence[Cell]) -> Iterator[Finding]:
    """`advised` has the advised cell of each of the run's views, `own` among them."""
    others = [c for c in advised if c["settings"] == own["settings"] and c is not own]
    if not others:
        return
    words: Words = []
    for (pair,), cells in grouped(others, "pair").items():
        links = listed([f"“{cell['link']}”" for cell in cells], 4)
        verb = " is also advised on " if pair == own["pair"] else " is advised on "
        words += [" " * bool(words), cells[0]["key"], verb, *links, "."]
    yield Finding("Other links", words)


def _accepted(good: Sequence[Cell]) -> Iterator[Finding]:
    if not good[0]["in_lab"]:
        names = ([*{published(cell[half]): 0 for cell in good}] for half in ("kem", "sig"))
        kems, sigs = (listed(each, 6) for each in names)
        words: Words = ["Of those tried, it exchanges keys by ", *kems]
        words += [", and signs by ", *sigs, "."]
        if all(cell["level"] in ("classical", "signature only") for cell in good):
            words += [" None of these key exchanges is post-quantum."]
        yield Finding("Your server", words)


def _hybrid(advised: Cell, good: Sequence[Cell], compared: Comparisons) -> Iterator[Finding]:
    base = baseline(good)
    for cell in good:
        step = base and (cell["kem"], cell["sig"]) == (DEPLOYED_HYBRID, base["sig"])
        if base and step and cell is not advised:
            words: Words = [cell["key"], " protects recorded traffic, and needs no new "]
            words += ["certificate. Against ", base["key"], ", it sends "]
            words += [more_bytes(cell["total_bytes"] - base["total_bytes"])]
            words += [f" and {time_difference(cell, base, cell['time'], compared).text}."]
            yield Finding("A first step", words)


def _whole_connection(advised: Cell, good: Sequence[Cell]) -> Iterator[Finding]:
    if not (own := advised["connection_bytes"]):
        return
    words: Words = ["Headers, tickets, the request, the response and the close come on top of a "]
    words += ["handshake's bytes. With them, a connection of ", advised["key"]]
    words += [f" takes {size(own)} on average"]
    if (base := baseline(good)) and base is not advised and (usual := base["connection_bytes"]):
        words += [f", or {own / usual:,.1f} times as many as one of ", base["key"]]
    yield Finding("Whole connection", [*words, "."])
