"""What `pqtls audit` prints."""

import csv
import sys
from collections import Counter

from rich.text import Text

from pqtls.analysis.model.plural import counted
from pqtls.testbed.console import output, say
from pqtls.testbed.experiments.audit.checklist import COLUMNS
from pqtls.testbed.experiments.audit.runner import Audit

COLOURS = {"pass": "green", "warn": "yellow", "fail": "bold red"}
MARGIN = 24


def show_lines(audit: Audit) -> None:
    for check, result in audit.results.items():
        verdict = (result.verdict, COLOURS[result.verdict])
        name = f"  {check}".ljust(MARGIN - len("pass"))
        output.print(Text.assemble(verdict, name, result.detail), hang=MARGIN)


def show_csv(audit: Audit) -> None:
    """Every detail begins with words of ours, so a spreadsheet runs none as a formula."""
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(COLUMNS)
    writer.writerows((check, each.verdict, each.detail) for check, each in audit.results.items())


def show_totals(audit: Audit) -> None:
    totals: Counter[str] = Counter(result.verdict for result in audit.results.values())
    counts = ", ".join(f"{totals[verdict]} {verdict}" for verdict in COLOURS)
    over_quic = counted(audit.quic_connections, "QUIC connection")
    say(f"{audit.address}: {counts}, from {audit.tcp_connections} TCP and {over_quic}.")
