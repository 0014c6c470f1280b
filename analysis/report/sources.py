"""What a `pqtls plot` command needs in order to read a report's runs as the report did."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pqtls.analysis.store.archive.opening import archive_of
from pqtls.analysis.store.manifest_file import read_manifest
from pqtls.analysis.tables.results import Run, run_labels


@dataclass(frozen=True)
class Sources:
    folders: dict[str, str]  # As a command names each, by its label.
    deadline_s: float | None  # One that was given in place of the runs' own.


def _as_argument(folder: Path, label: str) -> str:
    """A page is passed on, so it holds no absolute path, and none through the user's home."""
    named = archive_of(folder) or folder
    private = named.is_absolute() or Path.home().name in named.parts[:-1]
    text = label if private else str(named)
    return f"./{text}" if text.startswith("-") else text


def sources(runs: Sequence[Run]) -> Sources:
    labels = run_labels(run.folder for run in runs)
    given = (
        run.manifest.deadline_s
        for run in runs
        if run.manifest.deadline_s
        if run.manifest.deadline_s != read_manifest(run.folder).deadline_s
    )
    folders = {label: _as_argument(folder, label) for folder, label in labels.items()}
    return Sources(folders, next(given, None))
