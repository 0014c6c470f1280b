"""`pqtls report`."""

from collections.abc import Sequence
from pathlib import Path

from pqtls.analysis.csv_text import to_csv
from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.results import merged_summary, read_run
from pqtls.analysis.run_folder import (
    MANIFEST,
    block_folders,
    cells_of,
    read_manifest,
    replacing,
)
from pqtls.analysis.tables import Tables
from pqtls.testbed.console import say
from pqtls.testbed.display import show
from pqtls.testbed.image import ensure_image
from pqtls.testbed.out_folder import locked
from pqtls.testbed.toolbox import open_toolbox
from pqtls.testbed.tshark import tshark_on


def _rebuild(folders: Sequence[Path]) -> None:
    cells = [cells_of(read_manifest(folder)) for folder in folders]
    with open_toolbox(ensure_image().tag) as toolbox:
        for folder, notes in zip(folders, cells, strict=True):
            say(f"Decoding the evidence in {folder}.")
            with locked(folder):
                tables = Tables(folder, notes, tshark_on(toolbox.node))
                tables.add(block_folders(folder), rebuild=True)
                tables.write_summary()


def report(folders: Sequence[Path], out: Path | None, rebuild: bool) -> bool:
    """Returns whether no cell failed."""
    if out and out.suffix.lower() != ".csv":
        raise PqtlsError(f"--out writes the summary as CSV: give a name such as {out.stem}.csv.")
    if out and out.exists() and any((each / MANIFEST).exists() for each in out.resolve().parents):
        raise PqtlsError(f"{out} is in a run's folder and is not replaced. Give another name.")
    folders = list({folder.resolve(): folder for folder in folders}.values())
    if rebuild:
        _rebuild(folders)
    runs = [read_run(folder) for folder in folders]
    if out:
        out.parent.mkdir(parents=True, exist_ok=True)
        with replacing(out) as file:
            file.write(to_csv(merged_summary(runs)))
    passed = show(runs, every_row=not out)
    if out:
        say(f"Wrote {out}.")
    return passed
