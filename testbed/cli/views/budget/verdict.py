"""Which choices fit a budget, and what would make the nearest ones fit."""

import math
from collections.abc import Callable, Iterator, Sequence

from pqtls.analysis.budget.plan import LONGEST_TICKET_S, Plan
from pqtls.analysis.budget.table import LIMITS, NO, UNKNOWN, UNSETTLED, Row
from pqtls.analysis.budget.verdict import verdict_of
from pqtls.analysis.model.plural import counted
from pqtls.analysis.tables.bench.precision import significant
from pqtls.analysis.tables.statistics.percentiles import CONFIDENCE
from pqtls.testbed.cli.views.budget.texts import interval_text, name_of, percent, size_text
from pqtls.testbed.cli.views.cells import print_more
from pqtls.testbed.console import output
from pqtls.testbed.scenario.values.budget import LONGEST_S

MAX_LISTED = 8
_KIND = {"wholly": "wholly post-quantum", "partly": "partly post-quantum", "no": "classical"}


def list_choices(rows: Sequence[Row], text: Callable[[Row], str]) -> None:
    for row in rows[:MAX_LISTED]:
        output.print(f"  {text(row)}", hang=4)
    print_more(len(rows) - MAX_LISTED, "which --csv gives")


def _attempts_for(max_missed: float) -> int:
    """With which a cell that is never late is shown to keep to this share."""
    if max_missed == 1:
        return 1
    return math.ceil(math.log((1 - CONFIDENCE) / 2) / math.log1p(-max_missed))


def _shortfall(row: Row, plan: Plan) -> Iterator[str]:
    """Sentences about a choice that is not shown to fit."""
    if row["within_cap"] in (NO, UNSETTLED):
        word = "over" if row["within_cap"] == NO else "which this sample cannot tell from"
        yield f"It takes {size_text(row['monthly_bytes'])} a month, {word} the cap."
    if row["within_energy"] == NO:
        known_j = row["monthly_energy_j"] or row["monthly_computing_j"] or row["monthly_radio_j"]
        least = "at least " * (not row["monthly_energy_j"])
        yield f"It takes {least}{significant(known_j)} J a month, over the limit."
    if row["within_chip"] == NO:
        yield f"{row['reason']} No interval cures that."
    if row["within_deadline"] == NO:
        share = row["missed_share"] or row["missed_share_low"]
        least = "at least " * (not row["missed_share"])
        yield (
            f"It misses the deadline in {least}{percent(share)} % of its connections. A longer "
            "interval cures a cap, but never a missed deadline."
        )
    elif row["within_deadline"] == UNSETTLED:
        yield f"This sample cannot tell whether at most {100 * plan.max_missed:g} % are late."
    if (row["fits_every_s"] or 0) > LONGEST_S:
        yield "It would not fit even with one connection a year."
    elif (row["fits_every_s"] or 0) > plan.every_s:
        also = " the monthly limits" * (row["within_deadline"] == UNSETTLED)
        every = interval_text(row["fits_every_s"], rounded_up=True)
        yield f"It would fit{also} with --every {every}."
        if plan.resumed and row["fits_every_s"] > LONGEST_TICKET_S:
            yield "No ticket lasts that long, so ask again without --resumed."


def show_verdict(rows: Sequence[Row], plan: Plan, common: Sequence[str]) -> None:
    fitting, unsettled, nearest = verdict_of(rows)
    output.print()
    if fitting:
        count = f"{len(fitting):,} of {counted(len(rows), 'choice')} fit{'s' * (len(fitting) == 1)}"
        output.print(
            count + ", the most post-quantum first" * (len(fitting) > 1) + ":", style="bold green"
        )
        list_choices(fitting, lambda row: ", ".join(_about_fitting(row, common)))
    else:
        sure = all(row["fits"] == NO or row["outcome"] == "unsupported" for row in rows)
        output.print("No choice fits." if sure else "No choice is shown to fit.", style="bold red")
    for number, row in enumerate(nearest):
        kind = f"{_KIND[row['post_quantum']]} " if fitting or number else ""
        output.print()
        output.print(
            " ".join(
                [f"The nearest {kind}choice is {name_of(row, common)}.", *_shortfall(row, plan)]
            )
        )
    if unsettled:
        output.print()
        output.print(
            f"The sample cannot settle {counted(len(unsettled), 'choice')}:", style="bold yellow"
        )
        list_choices(
            unsettled, lambda row: f"{name_of(row, common)}: {_limits_that(row, UNSETTLED)}"
        )
        output.print(" ".join(_to_settle(unsettled, plan)))
    if unknown := [row for row in rows if row["fits"] == UNKNOWN]:
        output.print()
        output.print(
            f"A figure is unknown for {counted(len(unknown), 'choice')}:", style="bold yellow"
        )
        list_choices(unknown, lambda row: f"{name_of(row, common)}: {_limits_that(row, UNKNOWN)}")


def _about_fitting(row: Row, common: Sequence[str]) -> Iterator[str]:
    yield name_of(row, common)
    if row["post_quantum"]:
        yield _KIND[row["post_quantum"]]
    if row["monthly_bytes"]:
        yield size_text(row["monthly_bytes"])


def _limits_that(row: Row, verdict: str) -> str:
    return " and ".join(
        f"the {name.removeprefix('within_')}" for name in LIMITS if row[name] == verdict
    )


def _to_settle(rows: Sequence[Row], plan: Plan) -> Iterator[str]:
    yield "Run again with a larger -n."
    late = [row for row in rows if row["within_deadline"] == UNSETTLED]
    least = _attempts_for(plan.max_missed)
    if any(min(filter(None, (row["full_n"], row["resumed_n"]))) < least for row in late):
        yield f"Even with no miss, {100 * plan.max_missed:g} % takes up to -n {least}."
    if any(row["missed_share"] for row in late):
        yield "The nearer a share lies to the limit, the more attempts it takes."
    if any(row["missed_share"] is None for row in late):
        yield "Some attempts timed out before the deadline, so raise --timeout too."
