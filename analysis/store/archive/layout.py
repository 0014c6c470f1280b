"""Which files an archive has, and how large it may be."""

import re
import stat
from pathlib import Path

CHECKSUMS = "SHA256SUMS"
README = "README.md"
SCENARIO = "scenario.yaml"
CAPACITY_SCENARIO = "capacity-scenario.yaml"
METHOD_TEXT = "method.md"
METHOD_LATEX = "method.tex"
PAGE = "report.html"
# These are made anew for each archive, and never taken from the run's folder.
GENERATED = (README, METHOD_TEXT, METHOD_LATEX, SCENARIO, CAPACITY_SCENARIO, PAGE, CHECKSUMS)

MAX_BYTES = 100 * 10**9  # Unpacked.
MAX_FILES = 1_000_000

_TABLES = r"(summary|handshakes)\.csv"
_CAPTURE = r"capture\.pcapng|keys\.log|client\.csv"
_BLOCK = rf"{_CAPTURE}|server\.(log|csv)|(block|devices)\.json"
_CERTIFICATES = r"certificates/[\w.+-]+-[0-9a-f]{12}-(root|intermediate|leaf)\.crt"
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
    ),
    re.ASCII,
)
_FOLDERS = re.compile(r"bench|capacity|(capacity/)?evidence(/\d+|/certificates|/survey(/\d+)?)?")


def belongs_to_a_run(name: str) -> bool:
    """Whether an experiment writes a file of this name, which is relative to the run's folder."""
    return bool(_OF_A_RUN.fullmatch(name))


def is_raw(name: str) -> bool:
    """Whether it is a capture, or another record of connections."""
    return name.startswith(("evidence/", "capacity/evidence/")) and "/certificates/" not in name


def files_of(folder: Path) -> tuple[list[str], list[str]]:
    """The names of a run's own files, and of all else in its folder. No link is followed."""
    own, others, waiting = [], [], [folder]
    while waiting:
        for path in waiting.pop().iterdir():
            name, mode = path.relative_to(folder).as_posix(), path.lstat().st_mode
            if stat.S_ISDIR(mode) and _FOLDERS.fullmatch(name):
                waiting.append(path)
            elif stat.S_ISREG(mode) and belongs_to_a_run(name):
                own.append(name)
            elif name not in GENERATED:
                others.append(name + "/" * stat.S_ISDIR(mode))
    return sorted(own), sorted(others)
