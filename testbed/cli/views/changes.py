"""The table of `pqtls compare`, for runs, benches and capacity runs alike."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Protocol, TypeVar

from rich.text import Text

from pqtls.analysis.compare.runs import Verdict
from pqtls.testbed.cli.views.cells import FEW_ROWS, MAX_ROWS
from pqtls.testbed.cli.views.figures import MAX_TEXTS, by_text
from pqtls.testbed.console import print_table, say

# From the gravest down.
STYLES = {
    **dict.fromkeys((Verdict.NOW_FAILS, Verdict.REGRESSION), "red"),
    Verdict.NOW_UNSUPPORTED: "",
    **dict.fromkeys((Verdict.IMPROVEMENT, Verdict.NOW_OK), "green"),
}
_QUIET = (Verdict.UNCHANGED, Verdict.NEVER_OK)


class Judged(Protocol):
    @property
    def verdict(self) -> Verdict: ...


Change = TypeVar("Change", bound=Judged)


def _gravity(change: Judged) -> int:
    return [*STYLES, change.verdict].index(change.verdict)


def print_changes(
    changes: Sequence[Change],
    names: Sequence[str],
    figures: Sequence[str],
    line: Callable[[Change], Sequence[str]],
) -> None:
    """`line` gives the texts under those headings. Of many changes, it prints the gravest."""
    shown = changes
    if len(changes) > MAX_ROWS:
        shown = [each for each in changes if each.verdict not in _QUIET]
    if len(shown) > MAX_ROWS:
        clear = sorted((each for each in shown if each.verdict in STYLES), key=_gravity)
        shown = clear if len(clear) <= MAX_ROWS else clear[:FEW_ROWS]
    rows: list[list[str | Text]] = []
    for each in shown:
        texts, verdict = line(each), Text(each.verdict, STYLES.get(each.verdict, ""))
        rows.append([*texts[: len(names)], verdict, *texts[len(names) :]])
    if rows:
        print_table([*names, "Verdict", *figures], rows, names=len(names), for_grep=True)
    if left := Counter(e.verdict for e in changes) - Counter(e.verdict for e in shown):
        tally = ", ".join(f"{left[verdict]:,} {verdict}" for verdict in Verdict if left[verdict])
        say(f"The table leaves out {tally}; --csv has every row.")


def say_reasons(reasons: Iterable[tuple[str, str]], where: str = "--csv") -> None:
    """Each has the name of what does not work, and why. Of many, some are left to `where`."""
    texts = list(by_text(({"name": name, "why": why} for name, why in reasons), "why", "name"))
    for why, names in texts[:MAX_TEXTS]:
        say(f"{names}: {why}")
    if len(texts) > MAX_TEXTS:
        say(f"{len(texts) - MAX_TEXTS:,} more reasons are left out; {where} has them all.")
