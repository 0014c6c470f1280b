"""A cell's outcome and figures, from attempts whose right answer can be seen."""

import math
import shutil

import pandas as pd
import pytest
from conftest import ROOT

from pqtls.analysis import tables
from pqtls.analysis.attempts import COLUMNS
from pqtls.analysis.run_folder import CellNote, block_folders, cells_of, read_manifest
from pqtls.analysis.summary import summarize


def ok(ms, warmup=0):
    return {"failure": "", "warmup": warmup, "connect_ms": ms, "server_flight_ms": ms}


def bad(failure, warmup=0, **known):
    return {"failure": failure, "warmup": warmup, "reason": f"a {failure}", **known}


def cell_of(attempts, lossy, timeout_s=None):
    note = CellNote("a", "k", "s", "l", "full", "leaf", "", lossy, 10, 1, 1, "", "", "", "")
    table = pd.DataFrame(attempts, columns=COLUMNS).assign(cell_id="a")
    return summarize([note], table, timeout_s).iloc[0]


@pytest.mark.parametrize(
    ("attempts", "lossy", "reason"),
    [
        ([ok(1), bad("timeout")], True, ""),
        ([ok(1), bad("timeout")], False, "a timeout"),
        ([bad("error", warmup=1), ok(1)], False, "a error"),
        ([ok(1), bad("timeout"), bad("proof")], True, "a proof"),
        ([ok(1, warmup=1), bad("timeout")], True, "a timeout"),
    ],
)
def test_a_cell_fails_by_the_documented_rules(attempts, lossy, reason):
    cell = cell_of(attempts, lossy)
    assert (cell["outcome"], cell["reason"]) == ("failed" if reason else "ok", reason)


def test_a_time_out_is_slower_than_everything_in_every_time():
    cell = cell_of([ok(900, warmup=1), ok(1), ok(2), ok(3), bad("timeout"), bad("timeout")], True)
    assert (cell["n"], cell["failures"], cell["failure_rate"]) == (5, 2, 0.4)
    assert (cell["connect_ms_p50"], cell["server_flight_ms_p50"]) == (3, 3)
    cell = cell_of([ok(1), bad("timeout"), bad("timeout")], True)
    assert math.isnan(cell["connect_ms_p50"])
    assert math.isnan(cell["server_flight_ms_p50"])


def test_the_share_over_a_second_counts_only_what_is_known_to_be():
    attempts = [ok(10), ok(1200), bad("timeout"), bad("timeout", connect_ms=20)]
    assert cell_of(attempts, True)["share_over_1s"] == 0.5
    assert pd.isna(cell_of(attempts, True, timeout_s=0.9)["share_over_1s"])


def test_an_interrupt_while_rows_are_appended_repeats_none(tmp_path, monkeypatch):
    folder = shutil.copytree(ROOT / "tests/fixtures/runs/format-1", tmp_path / "run")
    for table in folder.rglob("handshakes.csv"):  # The rows are only copied, under today's header.
        table.write_text(",".join(COLUMNS) + "\n" + table.read_text().partition("\n")[2])
    whole, copy_rows = (folder / "handshakes.csv").read_text(), tables._copy_rows
    kept = tables.Tables(folder, cells_of(read_manifest(folder)), tshark=None)
    kept.add([])

    def interrupted(blocks, file):
        copy_rows(blocks, file)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(tables, "_copy_rows", interrupted)
        kept.add(block_folders(folder))
    kept.add(block_folders(folder))
    assert (folder / "handshakes.csv").read_text() == whole
