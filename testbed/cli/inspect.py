"""`pqtls inspect`."""

import sys
from pathlib import Path

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.inspect import inspect, to_csv
from pqtls.testbed.cli.views.inspect import show_many, show_one
from pqtls.testbed.console import say, warn
from pqtls.testbed.engine.tshark import any_tshark


def inspect_capture(capture: Path, keylog: Path | None, number: int | None, as_csv: bool) -> None:
    with any_tshark() as tshark:
        inspection = inspect(capture, tshark, keylog)
    findings = inspection.findings
    if number is not None:
        if number > len(findings):
            raise PqtlsError(f"There is no connection {number}: the last is {len(findings)}.")
        findings = [findings[number - 1]]
    if as_csv:
        sys.stdout.buffer.write(to_csv(findings).encode())
        sys.stdout.flush()
        if wanting := [finding for finding in findings if finding.row["outcome"] != "ok"]:
            warn(
                f"{len(wanting):,} of {len(findings):,} connections failed or lack figures; the "
                f"column `note` says why. The first: {wanting[0].notes[0]}"
            )
    elif len(findings) == 1:
        show_one(findings[0])
    else:
        show_many(findings)
        say("\nAdd --connection N for one connection's anatomy and ladder.")
    for text in inspection.warnings:
        warn(text)
