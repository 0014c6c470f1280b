"""`pqtls report --export`."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.report.export import PICTURES, figures, pictures
from pqtls.analysis.report.model import build
from pqtls.analysis.report.table_text import TABLES
from pqtls.analysis.store.bench_results import read_setup
from pqtls.analysis.tables.results import Run, merged_summary
from pqtls.testbed.console import say

FORMATS = (*PICTURES, *TABLES)


@dataclass(frozen=True)
class Export:
    folder: Path
    formats: tuple[str, ...]
    patterns: tuple[str, ...]  # Of cell ids. None: every cell.

    def takes(self, cell_id: str) -> bool:
        return not self.patterns or any(
            cell_id == pattern or fnmatchcase(cell_id.lower(), pattern.lower())
            for pattern in self.patterns
        )


def read_export(folder: Path | None, formats: Sequence[str], cells: Sequence[str]) -> Export | None:
    if folder is None:
        if formats or cells:
            raise PqtlsError("--format and --cells choose what --export writes. Add --export DIR.")
        return None
    names = [name.strip(" .").lower() for text in formats for name in text.split(",")]
    for name in names:
        if name not in FORMATS:
            raise PqtlsError(f"There is no format {name!r}. Choose from {', '.join(FORMATS)}.")
    if folder.exists() and not folder.is_dir():
        raise PqtlsError(f"{folder} is a file. --export takes a folder; --out writes one file.")
    return Export(folder, tuple(names) or FORMATS, tuple(cells))


def write_exports(runs: Sequence[Run], export: Export) -> None:
    summary = merged_summary(runs)
    table = summary[[export.takes(cell_id) for cell_id in summary["cell_id"]]]
    drawn = set(PICTURES) & set(export.formats)
    if summary.empty and any(read_setup(run.folder) for run in runs):
        if export.patterns or not drawn:
            raise PqtlsError(
                "A bench has no cells, and its tables are already in its folder bench/. For its "
                f"charts, leave out --cells, and choose a format from {', '.join(PICTURES)}."
            )
    elif table.empty:
        example = f" One is {summary['cell_id'].iloc[0]}." if len(summary) else ""
        raise PqtlsError(f"No cell matches. --cells takes an id, with * for any text.{example}")
    export.folder.mkdir(parents=True, exist_ok=True)
    count = 0
    for kind in () if table.empty else TABLES.keys() & export.formats:
        (export.folder / f"table.{kind}").write_text(TABLES[kind](table, runs), encoding="utf-8")
        count += 1
    if drawn:
        say("Drawing the charts.")
        report = build(runs)
        chosen = [cell for cell in report.cells if export.takes(cell["cell_id"])]
        for figure in figures(report, chosen if export.patterns else None):
            for kind, content in pictures(figure, export.formats):
                (export.folder / f"{figure.name}.{kind}").write_bytes(content)
                count += 1
    say(f"Wrote {count:,} file{'s' * (count != 1)} to {export.folder}.")
