"""Which files an archive has, and how large it may be."""

import re

CHECKSUMS = "SHA256SUMS"
README = "README.md"
SCENARIO = "scenario.yaml"
METHOD_TEXT = "method.md"
METHOD_LATEX = "method.tex"
PAGE = "report.html"
# These are made anew for each archive, and never taken from the run's folder.
GENERATED = (README, METHOD_TEXT, METHOD_LATEX, SCENARIO, PAGE, CHECKSUMS)

MAX_BYTES = 100 * 10**9  # Unpacked.
MAX_FILES = 1_000_000

_TABLES = r"(summary|handshakes)\.csv"
_CAPTURE = r"capture\.pcapng|keys\.log|client\.csv"
_BLOCK = rf"{_CAPTURE}|server\.(log|csv)|(block|devices)\.json"
_CERTIFICATES = r"certificates/[^/\\\n\r]+\.crt"
_OF_A_RUN = re.compile(
    "|".join(
        (
            rf"run\.json|{_TABLES}",
            rf"evidence/\d+/({_BLOCK}|handshakes\.csv|ladders\.tsv)",
            rf"evidence/({_CERTIFICATES}|trusted-roots\.crt|survey/\d+/({_CAPTURE}))",
            r"bench/(bench\.json|evidence\.jsonl|samples\.csv\.gz)",
            r"bench/(operations|handshakes|suites|profile|turns)\.csv",
            r"capacity/(capacity\.json|(capacity|load|turns|samples)\.csv)",
            rf"capacity/evidence/\d+/({_BLOCK}|turns\.json|(turns|samples)\.csv|arrivals\.csv\.gz)",
            rf"capacity/evidence/{_CERTIFICATES}",
        )
    )
)


def belongs_to_a_run(name: str) -> bool:
    """Whether an experiment writes a file of this name, which is relative to the run's folder."""
    return bool(_OF_A_RUN.fullmatch(name))
