"""A run's two tables, kept up with its evidence."""

import os
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import IO

import pandas as pd

from pqtls.analysis.capture import Tshark
from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.manifest import Manifest
from pqtls.analysis.store import evidence
from pqtls.analysis.store.csv_text import read_csv, to_csv
from pqtls.analysis.store.link_numbers import by_link, with_link_numbers
from pqtls.analysis.store.run_folder import HANDSHAKES, SUMMARY, replacing
from pqtls.analysis.tables.latency.attempts import COLUMNS, tabulate_block
from pqtls.analysis.tables.latency.own_server.attempts import tabulate_own_block
from pqtls.analysis.tables.latency.summary import COLUMNS as SUMMARY_COLUMNS
from pqtls.analysis.tables.latency.summary import NEEDED, summarize
from pqtls.analysis.tables.workers import Workers
from pqtls.analysis.why.known import known_links
from pqtls.analysis.why.store import LADDERS

DECODERS = min(4, os.cpu_count() or 1)
# A smaller capture is mostly tshark's start to decode, for which a thread is enough.
WORKER_BYTES = 4_000_000


class Tables:
    """Takes a run's blocks in order, from the first.

    Each block keeps its own rows beside its evidence, so that a resumed run decodes none twice.
    `tshark` must pickle, because large blocks are decoded in several processes.
    """

    def __init__(self, folder: Path, manifest: Manifest, tshark: Tshark) -> None:
        """A run may go on adding to `manifest`, but not to its cells."""
        self._folder = folder
        self._manifest = manifest
        self._cells, self._catalogue = manifest.notes, manifest.catalogue
        self._tshark = tshark
        self._workers = Workers(DECODERS)
        self._blocks: list[Path] = []
        self._whole = False  # Whether handshakes.csv is known to hold exactly those blocks.
        self._attempts: Counter[str] = Counter()

    def load_workers(self) -> None:
        """Spares the first large blocks their wait for the decoding processes."""
        self._workers.load(tabulate_block.__module__)

    def add(self, blocks: Sequence[Path], *, rebuild: bool = False) -> None:
        """Decodes these blocks, several at once, and extends handshakes.csv.

        It may be interrupted anywhere, and called again with the same blocks.
        """
        blocks = [block for block in blocks if block not in self._blocks[-len(blocks) :]]
        attempts = self._attempts.copy()
        with ThreadPoolExecutor(DECODERS) as pool:
            try:
                jobs = []
                for block in blocks:
                    own = _attempts_in(block)
                    if rebuild or not (block / HANDSHAKES).exists():
                        before = {cell_id: attempts[cell_id] for cell_id in own}
                        jobs.append(pool.submit(self._tabulate, block, before))
                    attempts += own
                for job in jobs:
                    job.result()
            finally:
                pool.shutdown(cancel_futures=True)
        whole, self._whole = self._whole, False
        self._blocks, self._attempts = [*self._blocks, *blocks], attempts
        if whole:
            with (self._folder / HANDSHAKES).open("a", encoding="utf-8", newline="") as file:
                _copy_rows(blocks, file)
        else:
            self._write_handshakes()
        self._whole = True

    def write_summary(self) -> pd.DataFrame:
        handshakes = read_csv(self._folder / HANDSHAKES, NEEDED.__contains__)
        scenario, deadline_s = self._manifest.scenario, self._manifest.deadline_s
        summary = summarize(
            self._cells.values(), handshakes, scenario.timeout_s, scenario.links, deadline_s
        )
        summary = with_link_numbers(summary, self._manifest)
        with replacing(self._folder / SUMMARY) as file:
            file.write(to_csv(summary))
        return summary

    def _write_handshakes(self) -> None:
        with replacing(self._folder / HANDSHAKES) as file:
            file.write(",".join(COLUMNS) + "\n")
            _copy_rows(self._blocks, file)

    def _tabulate(self, block: Path, before: Mapping[str, int]) -> None:
        facts = by_link(self._manifest), self._cells, self._catalogue, before, self._tshark
        if self._manifest.server:
            job = partial(tabulate_own_block, block, *facts, bool(self._manifest.server.proxy))
        else:
            interface = self._manifest.hosts["client"].interface
            job = partial(tabulate_block, block, known_links(self._manifest), interface, *facts)
        table, ladders = self._workers.run(job) if _is_large(block) else job()
        # The rows come last, because a block that has them counts as decoded.
        for name, text in ((LADDERS, ladders), (HANDSHAKES, table)):
            with replacing(block / name) as file:
                file.write(text)


def write_empty_tables(folder: Path) -> None:
    """Those of a run with no cells."""
    for name, columns in ((HANDSHAKES, COLUMNS), (SUMMARY, SUMMARY_COLUMNS)):
        with replacing(folder / name) as file:
            file.write(",".join(columns) + "\n")


def _is_large(block: Path) -> bool:
    capture = block / evidence.CAPTURE
    return capture.exists() and capture.stat().st_size >= WORKER_BYTES


def _attempts_in(folder: Path) -> Counter[str]:
    batches = evidence.read_block(folder).batches
    return Counter(batches[record.batch].cell_id for record in evidence.read_records(folder))


def _copy_rows(blocks: Sequence[Path], file: IO[str]) -> None:
    for block in blocks:
        with (block / HANDSHAKES).open(encoding="utf-8", newline="") as rows:
            if rows.readline().rstrip("\n").split(",") != list(COLUMNS):
                raise PqtlsError(
                    f"{block / HANDSHAKES} has other columns than this pqtls writes. "
                    "Run `pqtls report --rebuild` on the run's folder first."
                )
            shutil.copyfileobj(rows, file)
