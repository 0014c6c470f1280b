"""`pqtls report`."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.link import Link
from pqtls.analysis.model.plural import counted
from pqtls.analysis.report.export.figures import PICTURES, figures, pictures
from pqtls.analysis.report.export.tables import TABLES, table_text
from pqtls.analysis.report.model import build
from pqtls.analysis.report.page import is_page, page
from pqtls.analysis.store.archive.opening import archive_of
from pqtls.analysis.store.capacity_results import read_capacity_manifest
from pqtls.analysis.store.manifest_file import read_manifest
from pqtls.analysis.store.run_folder import BENCH, CAPACITY, MANIFEST, block_folders, replacing
from pqtls.analysis.tables.bench.tables import rebuild_bench
from pqtls.analysis.tables.capacity.tables import CapacityTables, check_blocks
from pqtls.analysis.tables.latency.evidence_check import check_evidence
from pqtls.analysis.tables.latency.tables import Tables
from pqtls.analysis.tables.results import (
    Run,
    distinct,
    merged_summary,
    read_run,
    stands_alone,
    with_deadline,
)
from pqtls.testbed.cli.views.run.show import show
from pqtls.testbed.console import print_path, say
from pqtls.testbed.engine.cache import cache_dir
from pqtls.testbed.engine.images.image import ensure_image
from pqtls.testbed.engine.toolbox import open_toolbox
from pqtls.testbed.engine.tshark import tshark_on
from pqtls.testbed.experiments.folder import locked
from pqtls.testbed.scenario.request import read_seconds
from pqtls.testbed.scenario.values.links import parse_link
from pqtls.testbed.scenario.values.text import at

PAGE = "report.html"
FORMATS = (*PICTURES, *TABLES)
_WITHOUT_CELLS = {BENCH: "A bench has no cells", CAPACITY: "A capacity run has no latency cells"}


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


def _rebuild(folders: Sequence[Path]) -> None:
    manifests = {folder: read_manifest(folder) for folder in folders}
    for folder, manifest in manifests.items():
        check_evidence(folder, manifest)
    loaded = {folder: own for folder in folders if (own := read_capacity_manifest(folder))}
    for folder in loaded:
        check_blocks(folder / CAPACITY, "Leave --rebuild out")
    for folder in folders:
        with locked(folder):
            rebuild_bench(folder)
    with_cells = [each for each in folders if manifests[each].scenario.cells]
    if not (with_cells or loaded):
        return
    with open_toolbox(ensure_image().tag) as toolbox:
        for folder in with_cells:
            say(f"Decoding the evidence in {folder}.")
            with locked(folder):
                tables = Tables(folder, manifests[folder], tshark_on(toolbox.node))
                tables.add(block_folders(folder), rebuild=True)
                tables.write_summary()
        for folder, own in loaded.items():
            say(f"Decoding the evidence in {folder / CAPACITY}.")
            with locked(folder):
                rates = CapacityTables(folder / CAPACITY, own, tshark_on(toolbox.node))
                rates.catch_up(rebuild=True)
                rates.write()


def library_cache() -> Path | None:
    try:
        return cache_dir()
    except PqtlsError:
        return None  # The page only takes longer.


def device_links() -> list[Link]:
    """The named links on which the page predicts a microcontroller's handshakes."""
    return [parse_link(name) for name in ("lte-m", "nb-iot", "slow-radio", "4g", "wifi", "geo")]


def _kind(out: Path) -> str:
    return out.suffix.lower().removeprefix(".")


def write_report(runs: Sequence[Run], out: Path) -> None:
    """The page, or the table, by the extension of `out`."""
    kind = _kind(out)
    text = (
        table_text(kind, runs)
        if kind in TABLES
        else page(build(runs, device_links()), library_cache())
    )
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with replacing(out) as file:
            file.write(text)
    except OSError as error:
        raise PqtlsError(
            f"Cannot write {out}: {error.strerror}. The results are unharmed; "
            "`pqtls report DIR --out FILE` writes the report elsewhere."
        ) from error


def _write_exports(runs: Sequence[Run], export: Export) -> None:
    ids = list(merged_summary(runs)["cell_id"])
    drawn = set(PICTURES) & set(export.formats)
    if not ids and (other := next(filter(None, (stands_alone(r.folder) for r in runs)), None)):
        if export.patterns or not drawn:
            raise PqtlsError(
                f"{_WITHOUT_CELLS[other]}, and its tables are already in its folder {other}/. For "
                f"its charts, leave out --cells, and choose a format from {', '.join(PICTURES)}."
            )
    elif not any(map(export.takes, ids)):
        example = f" One is {ids[0]}." if ids else ""
        raise PqtlsError(f"No cell matches. --cells takes an id, with * for any text.{example}")
    export.folder.mkdir(parents=True, exist_ok=True)
    count = 0
    for kind in set(TABLES) & set(export.formats) if ids else ():
        text = table_text(kind, runs, export.takes)
        (export.folder / f"table.{kind}").write_text(text, encoding="utf-8")
        count += 1
    if drawn:
        say("Drawing the charts.")
        report = build(runs, device_links())
        chosen = [cell for cell in report.cells if export.takes(cell["cell_id"])]
        for figure in figures(report, chosen if export.patterns else None):
            for kind, content in pictures(figure, export.formats):
                (export.folder / f"{figure.name}.{kind}").write_bytes(content)
                count += 1
    say(f"Wrote {counted(count, 'file')} to {export.folder}.")


def conclude(folder: Path, experiment: str = "", *, every_row: bool = False) -> bool:
    """Shows what an experiment has just measured, and writes its page. True if nothing failed.

    `experiment` is its folder within the run's.
    """
    runs = [read_run(folder)]
    try:
        write_report(runs, folder / PAGE)
    finally:  # The figures are worth showing even if the page does not fit on the disk.
        passed = show(runs, every_row=every_row, only=experiment)
        print_path("Results", folder / experiment)
    print_path("Report", folder / PAGE)
    return passed


def _page_of(folder: Path) -> Path:
    """A run's own page. That of `study.zip` is `study.html`, beside it."""
    if not (archive := archive_of(folder)):
        return folder / PAGE
    out = archive.with_suffix(".html")
    if out.exists() and not is_page(out):
        raise PqtlsError(
            f"The report of {archive} goes to {out}, but that is another program's file. Give "
            "another name with --out."
        )
    return out


def _default_out(folders: Sequence[Path]) -> Path:
    if len(folders) == 1:
        return _page_of(folders[0])
    out = Path(PAGE)
    if Path(MANIFEST).exists() or (out.exists() and not is_page(out)):
        raise PqtlsError(
            f"A report of several runs goes to ./{PAGE}, but here that name is a run's own or "
            "another program's. Give another with --out."
        )
    return out


def _check(out: Path, folders: Sequence[Path]) -> None:
    if _kind(out) not in ("html", *TABLES) or out.is_dir():
        raise PqtlsError(
            f"--out takes a file's name that ends in .html, .csv, .md or .tex, not {out}. "
            "For charts, give --export DIR."
        )
    if _kind(out) in TABLES and all(others := list(map(stands_alone, folders))):
        raise PqtlsError(
            f"{_WITHOUT_CELLS[others[0]]} for {out}. Its tables are already CSV files, in "
            f"{folders[0] / others[0]}."
        )
    in_a_run = any((each / MANIFEST).exists() for each in out.resolve().parents)
    if _kind(out) == "csv" and out.exists() and in_a_run:
        raise PqtlsError(f"{out} is in a run's folder and is not replaced. Give another name.")


def report(
    folders: Sequence[Path],
    out: Path | None,
    rebuild: bool,
    export: Export | None = None,
    deadline: str | None = None,
    every_row: bool = False,
) -> bool:
    """Returns whether no cell failed."""
    folders = distinct(folders)
    with at("--deadline"):
        deadline_s = read_seconds(deadline) if deadline else None
    if out:
        _check(out, folders)
    elif not export:
        out = _default_out(folders)
    if rebuild:
        _rebuild(folders)
        for archive in filter(None, map(archive_of, folders)):
            say(f"The tables were made again for this report alone. {archive} stays as it is.")
    stored = [read_run(folder) for folder in folders]
    runs = [with_deadline(run, deadline_s) for run in stored] if deadline_s else stored
    try:
        if rebuild:  # Or a run's own page would go on showing the old tables.
            for run in stored:
                if out != run.folder / PAGE and not archive_of(run.folder):
                    write_report([run], run.folder / PAGE)
        if out:
            write_report(runs, out)
    finally:  # The figures are worth showing even if the folder cannot be written to.
        passed = show(runs, every_row=every_row)
    if out:
        say(f"Wrote {out}.")
    if export:
        _write_exports(runs, export)
    return passed
