"""What `pqtls compare --fail-on` says. It goes to standard error, so that --csv stays a table."""

from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

from pqtls.analysis.compare.conditions import Condition, Finding
from pqtls.testbed.cli.views.cells import FEW_ROWS, MAX_ROWS
from pqtls.testbed.cli.views.figures import by_text
from pqtls.testbed.console import messages, warn


def _counts(findings: Sequence[Finding]) -> str:
    counts = Counter(each.condition for each in findings if each.fails)
    return ", ".join(f"{count:,} on {condition}" for condition, count in counts.items())


def show_findings(
    findings: Sequence[Finding], asked: Collection[Condition], unfinished: Path | None
) -> bool:
    """Returns whether none fails. `unfinished` is the new folder, if it is so."""
    if not asked:
        return True
    for text, names in by_text((f._asdict() for f in findings if not f.fails), "text", "subject"):
        warn(f"{names}: {text}")
    lines = [f"Fails on {f.condition}: {f.subject}: {f.text}" for f in findings if f.fails]
    if len(lines) > MAX_ROWS:
        more = f"Fails in {len(lines) - FEW_ROWS:,} more cases. In all: {_counts(findings)}."
        lines[FEW_ROWS:] = [more]
    if unfinished:
        lines.append(f"Fails, because {unfinished} is unfinished: what it lacks cannot be judged.")
    for line in lines:
        messages.print(line, style="red")
    if not lines:
        messages.print(f"Nothing fails on {', '.join(asked)}.", style="green")
    return not lines
