"""The README of an archive, for somebody who finds it in a data repository and has no pqtls."""

from collections.abc import Collection
from dataclasses import dataclass

from pqtls.analysis.model.manifest import Manifest
from pqtls.analysis.report.method.phrases import day, tool
from pqtls.analysis.report.paper.markup import markdown_text
from pqtls.analysis.store.archive import layout
from pqtls.analysis.store.run_folder import BENCH, CAPACITY, EVIDENCE, HANDSHAKES, MANIFEST, SUMMARY

_OF_LATENCY = (SUMMARY, HANDSHAKES, f"{EVIDENCE}/")
_CONTENTS = {
    layout.PAGE: "The dashboard. It opens in a browser, and needs no network.",
    SUMMARY: "A row for each configuration, with its sizes and the percentiles of its times.",
    HANDSHAKES: "A row for each connection. Those with `warmup` 1 count in no statistic.",
    f"{EVIDENCE}/": "The packet captures and logs from which those two tables are made.",
    f"{CAPACITY}/": "The server's capacity in `capacity.csv`, and the tables behind it.",
    f"{BENCH}/": "Each operation's time and memory in `operations.csv`, with its own evidence.",
    MANIFEST: "What was measured, on which hosts and with which software.",
    layout.SCENARIO: "The study as a scenario file for `pqtls run`.",
    layout.CAPACITY_SCENARIO: "The cells as a scenario file for `pqtls capacity`.",
    layout.METHOD_TEXT: "The paragraph above.",
    layout.METHOD_LATEX: "The same for LaTeX.",
    layout.CHECKSUMS: "The checksum of every other file.",
}


@dataclass(frozen=True)
class Contents:
    manifest: Manifest
    names: Collection[str]  # Of the archive's files.
    method: str
    repeats: list[str]  # Commands.
    notes: list[str]  # What was left out.


def _commands(lines: list[str]) -> str:
    return "\n".join(("```sh", *lines, "```"))


def readme_text(contents: Contents) -> str:
    manifest = contents.manifest
    tops = {"".join(name.partition("/")[:2]) for name in (*contents.names, layout.CHECKSUMS)}
    tops -= set() if manifest.scenario.cells else set(_OF_LATENCY)  # They have no rows.
    rebuilds = any(map(layout.is_raw, contents.names))
    if not any(layout.is_raw(name) for name in contents.names if name.startswith(EVIDENCE)):
        tops -= {f"{EVIDENCE}/"}  # It has only certificates.
    rows = [f"| `{name}` | {text} |" for name, text in _CONTENTS.items() if name in tops]
    name, software = markdown_text(manifest.scenario.name), tool(manifest)
    checks = [f"sha256sum -c {layout.CHECKSUMS}", "pqtls report . --out ../report.html"]
    parts = [
        f"# Measurements of post-quantum TLS: {name}",
        f"Recorded on {day(manifest.started)} with {software}, a testbed for TLS 1.3.",
        "## Method",
        markdown_text(contents.method),
        "## Files",
        "\n".join(("| File | What it holds |", "|---|---|", *rows)),
        "The tables are CSV files in UTF-8. A column's name ends with its unit, `_p50` is a "
        "median, and `_low` and `_high` bound a 95 % interval. An unknown value is empty, never "
        "zero. The reference in pqtls's manual defines every column.",
        *contents.notes,
        "## Checking and reading",
        "In the unpacked folder, these commands verify the files and show the results. pqtls also "
        "takes the zip itself in place of the folder, and then verifies it.",
        _commands(checks),
        *["With `--rebuild`, it first makes the tables again from the evidence."] * rebuilds,
    ]
    if contents.repeats:
        parts += [
            "## Repeating",
            "This needs pqtls and Docker. The authors' keys are not here, so you must supply any "
            "chain of certificates, server or algorithm that was their own.",
            _commands(contents.repeats),
        ]
    parts += [
        "## Citing",
        "Cite the data by the authors and the identifier that their repository shows. Cite the "
        f"software as: The pqtls authors, {software}.",
    ]
    return "\n\n".join(parts) + "\n"
