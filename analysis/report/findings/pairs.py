"""The findings of one view: which pair to choose, what it costs, and why."""

from collections.abc import Iterator, Sequence
from operator import itemgetter

from pqtls.analysis.model.plural import counted
from pqtls.analysis.report.cells import Cell, baseline, grouped, measured, mode_of, smallest
from pqtls.analysis.report.compared import Comparisons
from pqtls.analysis.report.deadlines import deadline_findings
from pqtls.analysis.report.findings.mutual import about_mutual_tls
from pqtls.analysis.report.findings.remarks import remarks
from pqtls.analysis.report.findings.settings import against_plain, at_the_last_byte, estimates
from pqtls.analysis.report.findings.transports import about_transports
from pqtls.analysis.report.times import (
    CAUSES,
    CONNECT,
    UNTIL,
    common_time,
    lacks_interval,
    median,
    part_text,
    rough,
    shown,
)
from pqtls.analysis.report.wording import Finding, Words, listed, named, size

# Smaller parts of a time are left to the chart.
WORTH_NAMING = 0.05

_UNSETTLED = {
    "unknown": "Nothing is known here of the security of one of its algorithms.",
    "superseded": "One of its algorithms is superseded by a standard.",
    "not-selected": "NIST did not select one of its algorithms.",
    "candidate": "One of its algorithms is only a candidate for a standard.",
    "selected": "NIST has selected one of its algorithms, but this version is no standard.",
}


def findings(
    cells: Sequence[Cell], run_cells: Sequence[Cell], compared: Comparisons, partial: str
) -> list[Finding]:
    """`cells` differ in their pair alone. `run_cells` have their other settings too.

    `partial` says what the run lacks, if it is not whole.
    """
    good = list(filter(measured, cells))
    found = [Finding("Partial run", [partial])] if partial else []
    if good:
        choice, lead = _choice(good, compared)
        found += [*_accepted(good), lead, *_cost(choice, good, compared, bool(partial))]
        found += [
            *_whole_connection(choice, good),
            *_why(choice),
            *at_the_last_byte(choice, good, compared),
        ]
        found += about_transports(choice, cells, run_cells, compared)
        found += [*against_plain(choice, run_cells), *about_mutual_tls([choice], run_cells)]
        found += _levels(good, compared)
        found += [_round_trips(good), *_tail(good)]
    return [*found, *estimates(cells), *remarks(cells, run_cells), *deadline_findings(cells)]


def _figures(cell: Cell) -> str:
    time = shown(cell, median(cell))
    if not time.value:
        return f"takes {size(cell['total_bytes'])}"
    span = f" ({time.interval})" if time.interval else ""
    about = "about " * (not time.interval)
    return (
        f"takes {size(cell['total_bytes'])} and {about}{time.value} ms{span} {UNTIL[cell['time']]}"
    )


def _excess(cell: Cell, base: Cell, compared: Comparisons) -> str:
    extra = cell["total_bytes"] - base["total_bytes"]
    factor = cell["total_bytes"] / base["total_bytes"]
    sizes = f"{size(abs(extra))} {'less' if extra < 0 else 'more'} ({factor:,.1f}×)"
    time = common_time((cell, base))
    return f"{sizes}; {UNTIL[time]}, {compared.extra_text(cell, base, time, both=True)}"


def _accepted(good: Sequence[Cell]) -> Iterator[Finding]:
    if not good[0]["in_lab"]:
        kems, sigs = (listed([*{cell[half]: 0 for cell in good}], 6) for half in ("kem", "sig"))
        words: Words = ["Of those tried, it exchanges keys by ", *kems]
        words += [", and signs by ", *sigs, "."]
        if all(cell["level"] in ("classical", "signature only") for cell in good):
            words += [" None of these key exchanges is post-quantum."]
        yield Finding("Your server", words)


def _choice(good: Sequence[Cell], compared: Comparisons) -> tuple[Cell, Finding]:
    if len(good) == 1:
        return good[0], Finding("Result", [good[0]["key"], f" {_figures(good[0])}."])
    fields = {
        "standardised post-quantum pair": [cell for cell in good if cell["standard"]],
        "post-quantum pair": [cell for cell in good if cell["quantum_halves"] == 2],
        "partly post-quantum pair": [cell for cell in good if cell["quantum_halves"] == 1],
        "pair": list(good),
    }
    kind, field = next(item for item in fields.items() if item[1])
    quick = compared.fastest(field)
    choice = (quick or smallest(field))[0]
    among = counted(len(field), kind)
    if len(field) == 1:
        reason = f"the only {kind} here"
    elif not quick:
        reason = f"the smallest of the {among}"
    elif len(quick) == 1:
        reason = f"the fastest of the {among}"
    elif len(quick) == len(field):
        reason = f"the smallest of the {among}, whose times show no clear difference"
    else:
        reason = f"the smallest of the {len(quick):,} that tie for fastest among the {among}"
    level = f", at NIST level {choice['level']}" if choice["level"].isdigit() else ""
    words: Words = [choice["key"], f" {_figures(choice)}{level}. It is {reason}."]
    words += _unranked(field, quick)
    if choice["status"] in _UNSETTLED:
        words += [f" {_UNSETTLED[choice['status']]}"]
    return choice, Finding("Best here", words)


def _unranked(cells: Sequence[Cell], quick: Sequence[Cell]) -> Words:
    """Says so if a cell that has no interval might be as fast as the `quick` ones."""
    times = [cell[median(cell)] for cell in quick]
    unranked = [cell[median(cell)] for cell in cells if lacks_interval(cell)]
    if rivals := sum(time <= max(times) for time in unranked if times):
        return [f" {counted(rivals, 'pair')} with no interval may be as fast."]
    return []


def _cost(
    choice: Cell, good: Sequence[Cell], compared: Comparisons, partial: bool
) -> Iterator[Finding]:
    base = baseline(good)
    if base is None and partial:
        yield Finding("Its cost", ["This part of the run has no classical pair on this link."])
    elif base is None:
        remedy = "Add x25519 and ecdsap256 to the run to see the cost against today's TLS."
        yield Finding("Its cost", [f"No classical pair was measured on this link. {remedy}"])
    elif base is not choice:
        words: Words = ["Against classical ", base["key"], f": {_excess(choice, base, compared)}."]
        for cell in good:
            if (cell["kem"], cell["sig"]) == ("X25519MLKEM768", base["sig"]) and cell is not choice:
                words += [" The hybrid key exchange alone, ", cell["key"]]
                words += [f": {_excess(cell, base, compared)}."]
        yield Finding("Its cost", words)


def _whole_connection(choice: Cell, good: Sequence[Cell]) -> Iterator[Finding]:
    if not (own := choice["connection_bytes"]):
        return
    words: Words = ["Those are the handshake's TLS bytes. With headers, any tickets, the request, "]
    words += [f"the response and the close, a connection takes {size(own)} on average"]
    if (base := baseline(good)) and base is not choice and (usual := base["connection_bytes"]):
        words += [f", or {own / usual:,.1f}× those of ", base["key"]]
    yield Finding("All bytes", [*words, "."])


def _why(cell: Cell) -> Iterator[Finding]:
    total_ms = cell[f"{cell['why_time']}_p50"]
    if total_ms is None:
        return
    parts = [(cell.get(column) or 0, name) for column, name in CAUSES.items()]
    main = sorted((p for p in parts if abs(p[0]) >= WORTH_NAMING * total_ms), reverse=True)
    if main:
        shares = listed([f"{name} ({part_text(cell, time)} ms)" for time, name in main], len(main))
        yield Finding("Why", [f"Its time {UNTIL[cell['why_time']]} is mostly ", *shares, "."])


def _levels(good: Sequence[Cell], compared: Comparisons) -> Iterator[Finding]:
    rated = [cell for cell in good if cell["level"].isdigit()]
    if len(rated) > 1:
        for (level,), cells in sorted(grouped(rated, "level").items()):
            yield Finding(f"Level {level}", _leaders(cells, compared))


def _leaders(cells: Sequence[Cell], compared: Comparisons) -> Words:
    if len(cells) == 1:
        return ["Only ", cells[0]["key"], f", which {_figures(cells[0])}."]
    small, quick = smallest(cells), compared.fastest(cells)
    words: Words = ["Smallest: ", *named(small), f" ({size(small[0]['total_bytes'])})."]
    column, until = median(cells[0]), UNTIL[cells[0]["time"]]
    times = [shown(cell, column).value for cell in sorted(quick, key=itemgetter(column))]
    same = len(small) == 1 and small[0] in quick
    if len(quick) == 1:
        words += [" It is also the fastest"] if same else [" Fastest: ", *named(quick)]
        words += [f" ({times[0]} ms {until})."]
    elif quick:
        words += [" It ties for fastest with "] if same else [" Tied for fastest: "]
        words += named([cell for cell in quick if not (same and cell is small[0])])
        span = " to ".join(dict.fromkeys((times[0], times[-1])))
        words += [f" (no clear difference; their medians are {span} ms {until})."]
    return words + _unranked(cells, quick)


def _round_trips(good: Sequence[Cell]) -> Finding:
    known = [cell for cell in good if cell["round_trips"] is not None]
    retries = ("hello-retry" in mode_of(good[0])) + (good[0]["retry"] == "on")
    least, beyond = 1 + retries, ("", " beyond the retry's", " beyond the two retries'")[retries]
    slow = [cell for cell in known if cell["round_trips"] > least]
    topic = "Round trips"
    if any(cell.get("beside") is not None for cell in good):
        topic += f" over {good[0]['transport'].upper()}"
    if not known:
        remedy = " A link with a delay, such as rtt=50ms, shows them." * good[0]["in_lab"]
        return Finding(topic, [f"The captures cannot tell.{remedy}"])
    if not slow:
        which = "No pair" if len(known) == len(good) else "No pair whose capture can tell"
        text = "It pays no" if len(good) == 1 else f"{which} pays an"
        return Finding(topic, [f"{text} extra round trip{beyond}."])
    words: Words = [f"{len(slow):,} of {counted(len(known), 'pair')} "]
    words += [f"pay{'s' * (len(slow) == 1)} at least one extra round trip{beyond}: "]
    spared = {
        cell[half] for cell in known if cell["round_trips"] <= least for half in ("kem", "sig")
    }
    always = [*{c[half]: 0 for half in ("sig", "kem") for c in slow if c[half] not in spared}]
    if len(slow) > 3 and always and spared:
        others = sum(cell["kem"] in spared and cell["sig"] in spared for cell in slow)
        words += ["all those with ", *listed(always, 6)]
        words += [f", and {counted(others, 'other')}." if others else "."]
    else:
        words += [*named(slow), "."]
    if example := next((cell for cell in slow if cell.get("why")), None):
        words += [" For ", example["key"], ", "] if len(slow) > 1 else [" There, "]
        words += [f"{example['why']}."]
    return Finding(topic, words)


def _tail(good: Sequence[Cell]) -> Iterator[Finding]:
    if shares := [
        c["share_over_1s"] for c in good if c["lossy"] and c["share_over_1s"] is not None
    ]:
        span = " to ".join(dict.fromkeys(f"{rough(100 * s)} %" for s in (min(shares), max(shares))))
        text = f"Packets get lost, so read p95 too: {span} of connections took over a second"
        yield Finding("The tail", [f"{text} {UNTIL[CONNECT]}."])
