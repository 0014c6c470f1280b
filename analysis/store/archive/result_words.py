"""Finds the names that are also words of the results, such as a host `falcon` beside that family.

To replace such a name would change a column, a key or a figure.
"""

import csv
import gzip
import json
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from pqtls.analysis.model.algorithms import OWN
from pqtls.analysis.store.archive.private_names import name_pattern
from pqtls.analysis.store.evidence import reading

# The keys and columns that hold the user's own names, or sentences.
_NO_WORDS = {
    *("name", "cell_id", "cells", "link", "host", "address", "scenarios", "expect", "flags"),
    *("warnings", "reason", "error", "differences", "energy_note", "notes", "disturbed"),
}
_BY_NAME = ("links", "calibration", "hosts", "own_chains", "own_client_chains")


def strings_of(data: Any, key: str = "") -> Iterator[tuple[str | None, str]]:
    """Each of JSON's strings with its key. A key itself comes with None, unless it is a name."""
    if isinstance(data, dict):
        for own, value in data.items():
            yield ("name" if key in _BY_NAME else None), own
            yield from strings_of(value, own)
    elif isinstance(data, list):
        for each in data:
            yield from strings_of(each, key)
    elif isinstance(data, str):
        yield key, data


def _strings(path: Path) -> Iterator[tuple[str | None, str]]:
    opener = gzip.open if path.suffix == ".gz" else open
    with opener(path, "rt", encoding="utf-8", errors="replace", newline="") as file:
        if path.suffix == ".json":
            yield from strings_of(json.load(file))
        elif path.suffix == ".jsonl":
            yield from (each for line in file for each in strings_of(json.loads(line)))
        elif path.suffix == ".tsv":
            yield from ((None, line) for line in file)
        elif ".csv" in path.suffixes:
            header = next(rows := csv.reader(file), [])
            yield from ((None, column) for column in header)
            yield from (each for row in rows for each in zip(header, row, strict=False))


def words_among(chosen: Collection[str], folder: Path, names: Sequence[str]) -> set[str]:
    """Those of `chosen` that the run's files `names` also have where no such name belongs."""
    patterns = {x: re.compile(name_pattern([x])) for x in chosen if not x.startswith(f"{OWN}:")}
    found = set[str]()
    for path in (folder / name for name in names if patterns):
        with reading(path):
            for key, text in _strings(path):
                if key not in _NO_WORDS and not text.startswith(f"{OWN}:"):
                    found.update(x for x in patterns if x in text and patterns[x].search(text))
    return found
