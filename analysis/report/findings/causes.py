"""Where a view's time goes: its main causes, extra round trips, and the tail under loss."""

from collections.abc import Iterator, Sequence

from pqtls.analysis.model.plural import counted
from pqtls.analysis.model.published_names import published
from pqtls.analysis.report.cells import Cell, mode_of
from pqtls.analysis.report.times import CAUSES, CONNECT, UNTIL, part_text, rough
from pqtls.analysis.report.wording import Finding, Words, listed, named

# Smaller parts of a time are left to the chart.
WORTH_NAMING = 0.05


def main_causes(cell: Cell) -> Iterator[Finding]:
    total_ms = cell[f"{cell['why_time']}_p50"]
    if total_ms is None:
        return
    parts = [(cell.get(column) or 0, name) for column, name in CAUSES.items()]
    main = sorted((p for p in parts if abs(p[0]) >= WORTH_NAMING * total_ms), reverse=True)
    if main:
        shares = listed([f"{name} ({part_text(cell, time)} ms)" for time, name in main], len(main))
        words: Words = ["For ", cell["key"], f", the time {UNTIL[cell['why_time']]} is mostly "]
        yield Finding("Main causes", [*words, *shares, "."])


def round_trips(good: Sequence[Cell]) -> Finding:
    known = [cell for cell in good if cell["round_trips"] is not None]
    retries = ("hello-retry" in mode_of(good[0])) + (good[0]["retry"] == "on")
    least, beyond = 1 + retries, ("", " beyond the retry's", " beyond the two retries'")[retries]
    slow = [cell for cell in known if cell["round_trips"] > least]
    topic = "Round trips"
    if any(cell.get("beside") is not None for cell in good):
        topic += f" over {good[0]['transport'].upper()}"
    if not known:
        remedy = " A link with a delay, such as rtt=50ms, shows them." * good[0]["in_lab"]
        return Finding(
            topic, [f"On this link, the captures cannot show how many there are.{remedy}"]
        )
    if not slow:
        which = (
            "No pair" if len(known) == len(good) else "No pair whose round trips could be counted"
        )
        text = "The handshake needs no" if len(good) == 1 else f"{which} needs an"
        return Finding(topic, [f"{text} extra round trip{beyond}."])
    words: Words = [f"{len(slow):,} of {counted(len(known), 'pair')} "]
    words += [f"need{'s' * (len(slow) == 1)} at least one extra round trip{beyond}: "]
    spared = {
        cell[half] for cell in known if cell["round_trips"] <= least for half in ("kem", "sig")
    }
    always = [*{c[half]: 0 for half in ("sig", "kem") for c in slow if c[half] not in spared}]
    if len(slow) > 3 and always and spared:
        others = sum(cell["kem"] in spared and cell["sig"] in spared for cell in slow)
        words += ["all those with ", *listed(list(map(published, always)), 6)]
        words += [f", and {counted(others, 'other')}." if others else "."]
    else:
        words += [*named(slow), "."]
    if example := next((cell for cell in slow if cell.get("why")), None):
        words += [" For ", example["key"], ", "] if len(slow) > 1 else [" The cause is that "]
        words += [f"{example['why']}."]
    return Finding(topic, words)


def tail(good: Sequence[Cell]) -> Iterator[Finding]:
    if shares := [
        c["share_over_1s"] for c in good if c["lossy"] and c["share_over_1s"] is not None
    ]:
        span = " to ".join(dict.fromkeys(f"{rough(100 * s)} %" for s in (min(shares), max(shares))))
        text = "This link loses packets, so some connections take far longer than the median. "
        text += "Depending on the pair, " * (len(set(shares)) > 1)
        text += f"{span} of them took over a second {UNTIL[CONNECT]}."
        yield Finding("The tail", [text])
