"""A cell's outcome and figures, from attempts whose right answer can be seen."""

import math
import shutil

import pandas as pd
import pytest

from pqtls.analysis.store.manifest_file import read_manifest
from pqtls.analysis.store.run_folder import block_folders
from pqtls.analysis.tables.latency import tables
from pqtls.analysis.tables.latency.attempts import COLUMNS
from pqtls.analysis.tables.latency.summary import summarize
from tests.conftest import ROOT
from tests.support.manifests import cell_note

NO_PARTS = {name: 0 for name in COLUMNS if name.startswith("why_")}


def ok(ms, warmup=0):
    return {"failure": "", "warmup": warmup, "connect_ms": ms, "server_flight_ms": ms}


def bad(failure, warmup=0, **known):
    return {"failure": failure, "warmup": warmup, "reason": f"a {failure}", **known}


def cell_of(attempts, lossy, timeout_s=None, **axes):
    note = cell_note(**{"cell_id": "a", "kem": "k", "sig": "s", "link": "l", "lossy": lossy} | axes)
    table = pd.DataFrame(attempts).assign(cell_id="a")
    table = table.reindex(columns=list(dict.fromkeys((*COLUMNS, *table))))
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


def test_a_time_out_is_slower_than_everything_in_the_times_that_it_never_reached():
    cell = cell_of([ok(900, warmup=1), ok(1), ok(2), ok(3), bad("timeout"), bad("timeout")], True)
    assert (cell["n"], cell["failures"], cell["failure_rate"]) == (5, 2, 0.4)
    assert (cell["connect_ms_p50"], cell["server_flight_ms_p50"]) == (3, 3)
    cell = cell_of([ok(1), bad("timeout"), bad("timeout")], True)
    assert math.isnan(cell["connect_ms_p50"])
    assert math.isnan(cell["server_flight_ms_p50"])


def test_a_time_out_during_the_response_keeps_the_times_that_it_reached():
    late = [bad("timeout", connect_ms=ms, server_flight_ms=ms, why_link_ms=ms) for ms in (1, 2, 3)]
    attempts = [ok(9) | {"last_byte_ms": 20, "why_link_ms": 9}, *late]
    cell = cell_of([NO_PARTS | each for each in attempts], True)
    assert (cell["connect_ms_p50"], cell["server_flight_ms_p50"]) == (2.5, 2.5)
    assert cell["why_link_ms"] == 2.5
    assert math.isnan(cell["last_byte_ms_p50"])


def test_a_cell_that_was_given_up_has_failed_even_on_a_lossy_link():
    cell = cell_of([ok(1), ok(2), bad("error", warmup=1, gave_up=1)], True)
    assert (cell["outcome"], cell["n"]) == ("failed", 2)
    assert cell["reason"] == "Given up after 2 attempts. a error"


def test_a_disturbed_attempt_counts_nowhere():
    cell = cell_of([ok(1), bad("disturbed", throttled=1), bad("disturbed"), ok(2)], False)
    assert (cell["outcome"], cell["n"], cell["failures"]) == ("ok", 2, 0)
    assert (cell["connect_ms_p50"], cell["disturbed"]) == (1.5, 2)
    assert cell["throttled"] != 1


@pytest.mark.parametrize(
    ("axes", "time", "median_ms"),
    [
        ({}, "connect_ms", 2),
        ({"mode": "mutual:ed25519"}, "first_byte_ms", 20),
        ({"mode": "mutual", "response_bytes": 1000}, "last_byte_ms", 200),
    ],
)
def test_the_parts_add_up_to_the_median_of_the_primary_time(axes, time, median_ms):
    attempts = [
        ok(ms) | {"first_byte_ms": 10 * ms, "last_byte_ms": 100 * ms, "why": f"attempt {ms}"}
        for ms in (3, 1, 2)
    ]
    cell = cell_of([a | NO_PARTS | {"why_link_ms": a[time]} for a in attempts], False, **axes)
    assert (cell["why_link_ms"], cell["why"]) == (median_ms, "attempt 2")
    assert cell["primary_time"] == time


def in_rounds(span_s, times_ms=range(1, 102), **more):
    last = len(times_ms) - 1
    return [
        ok(ms)
        | {"round": 1 + i // 2, "start_s": 1.8e9 + span_s * (i * 37 % (last + 1)) / last}
        | more
        for i, ms in enumerate(times_ms)
    ]


def test_a_short_run_has_quartiles_and_no_interval():
    cell = cell_of(in_rounds(0.2), False, link="none")
    assert [cell[f"connect_ms_p{percent}"] for percent in (25, 50, 75)] == [26, 51, 76]
    assert cell.filter(regex="_(low|high)$").isna().all()
    assert (cell["stretches"], cell["span_s"]) == (1, 0.2)
    cell = cell_of(in_rounds(30), False, link="none")
    assert cell["connect_ms_p50_low"] <= 41 < 61 <= cell["connect_ms_p50_high"]
    assert cell["stretches"] == 5


@pytest.mark.parametrize(
    ("axes", "bounds"),
    [({}, [101, 104]), ({"link": "none"}, [])],
)
def test_only_a_link_that_the_lab_shapes_gives_a_short_run_an_interval(axes, bounds):
    attempts = in_rounds(3, [102] * 30, why_link_ms=100, why_client_ms=1.5, why_server_ms=0.5)
    cell = cell_of(attempts, False, **axes)
    assert list(cell[["connect_ms_p50_low", "connect_ms_p50_high"]].dropna()) == bounds


def test_format_1_keeps_its_older_intervals():
    cell = cell_of([ok(ms) | {"start_s": ms / 500} for ms in range(1, 101)], False, link="none")
    assert (cell["connect_ms_p50_low"], cell["connect_ms_p50_high"]) == (40, 61)
    assert pd.isna(cell["stretches"])


@pytest.mark.parametrize(
    ("slow", "warning"), [(lambda i: i >= 50, "Unstable"), (lambda i: i // 10 % 2, "Two-humped")]
)
def test_only_a_shape_that_the_host_does_not_explain_gets_a_warning(slow, warning):
    def warned(yardstick_follows):
        attempts = []
        for i in range(100):
            ms = (2 + i % 7 / 100) * (1.7 if slow(i) else 1)
            yardstick_ms = 0.08 if slow(i) and yardstick_follows else 0.05
            own = {"why_client_ms": ms, "client_yardstick_ms": yardstick_ms}
            attempts.append(ok(ms) | own | {"round": 1 + i // 2, "start_s": i / 4})
        return cell_of(attempts, False)["warnings"]

    assert warned(yardstick_follows=False).startswith(warning)
    assert warned(yardstick_follows=True) == ""


def test_readings_beside_an_attempt_do_not_time_out():
    timed_out = bad("timeout", server_cpu_ms=0.5, early_data_refused=0)
    cell = cell_of([ok(1) | {"server_cpu_ms": 0.7, "early_data_refused": 1}, timed_out], True)
    assert (cell["server_cpu_ms_p50"], cell["early_data_refused"]) == (0.6, 1)
    assert cell["warnings"].startswith("Early data refused: in 1 of 2 attempts")


def test_the_share_over_a_second_counts_only_what_is_known_to_be():
    attempts = [ok(10), ok(1200), bad("timeout"), bad("timeout", connect_ms=20)]
    assert cell_of(attempts, True)["share_over_1s"] == 0.5
    assert pd.isna(cell_of(attempts, True, timeout_s=0.9)["share_over_1s"])


def test_an_interrupt_while_rows_are_appended_repeats_none(tmp_path, monkeypatch):
    folder = shutil.copytree(ROOT / "tests/fixtures/runs/format-1", tmp_path / "run")
    for table in folder.rglob("handshakes.csv"):  # The rows are only copied, under today's header.
        table.write_text(",".join(COLUMNS) + "\n" + table.read_text().partition("\n")[2])
    whole, copy_rows = (folder / "handshakes.csv").read_text(), tables._copy_rows
    kept = tables.Tables(folder, read_manifest(folder), tshark=None)
    kept.add([])

    def interrupted(blocks, file):
        copy_rows(blocks, file)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(tables, "_copy_rows", interrupted)
        kept.add(block_folders(folder))
    kept.add(block_folders(folder))
    assert (folder / "handshakes.csv").read_text() == whole
