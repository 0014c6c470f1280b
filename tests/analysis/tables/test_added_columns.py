"""The link as numbers and the ranges of sizes, in stored runs that are older than those columns."""

import math
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pqtls.analysis import load, load_capacity
from pqtls.analysis.store.link_numbers import COLUMNS, numbers_of
from pqtls.analysis.tables.latency.size_ranges import SIZES, ranges
from pqtls.analysis.tables.results import read_run
from pqtls.testbed.scenario.values.links import parse_link
from tests.conftest import ROOT
from tests.support.product import rows

RUNS = ROOT / "tests/fixtures/runs"


def numbers(table):
    distinct = table[list(COLUMNS)].drop_duplicates().to_numpy().tolist()
    return {tuple(None if math.isnan(n) else n for n in row) for row in distinct}


@pytest.mark.parametrize(
    ("run", "expected"),
    [
        ("format-1-loss", {(20, 0.1, None, 0, None)}),
        ("format-1-rate", {(0, 0, None, 0, None), (20, 0, 1000, 0, 1000)}),
        ("format-1-own-server", {(None,) * 5}),
    ],
)
def test_an_old_run_has_its_links_as_numbers(run, expected):
    results = load(RUNS / run)
    assert numbers(results.summary) == numbers(results.handshakes) == expected


def test_a_capacity_run_has_its_link_as_numbers():
    assert numbers(load_capacity(RUNS / "format-2-capacity").capacity) == {(0, 0, None, 0, None)}


@given(st.integers(0, 4999), st.integers(1, 20_000))
def test_the_numbers_are_those_that_a_user_would_type(hundredths, tenths_ms):
    link = parse_link(f"rtt={tenths_ms / 10}ms,loss_up={hundredths / 100}%,rate_down=2mbit")
    expected = tenths_ms / 10, 0, 2000, float(f"0.{hundredths:04}"), None
    assert tuple(numbers_of(link).values()) == expected


def test_falcons_sizes_have_a_range_and_eddsas_are_exact():
    shards = [RUNS / f"format-1-shard-{number}" for number in (1, 2)]
    attempts = [row for shard in shards for row in rows(shard / "handshakes.csv")]
    varying = set()
    for cell in load(*shards).summary.to_dict("records"):
        own = [row for row in attempts if (row["cell_id"], row["warmup"]) == (cell["cell_id"], "0")]
        for size in SIZES:
            seen = [int(row[size]) for row in own]
            assert (cell[f"{size}_min"], cell[f"{size}_max"]) == (min(seen), max(seen))
        varying |= {cell["sig"]} if cell["server_bytes_min"] < cell["server_bytes_max"] else set()
    assert varying == {"falcon512"}


def test_an_old_run_without_its_attempts_has_no_ranges(tmp_path):
    copy = shutil.copytree(RUNS / "format-1-rate", tmp_path / "run")
    (copy / "handshakes.csv").unlink()
    assert read_run(copy).summary["server_bytes_max"].isna().all()


def test_a_size_that_few_attempts_have_gets_no_range():
    sizes = np.full((3, len(SIZES)), math.nan)
    sizes[0] = 7
    assert all(map(math.isnan, ranges(sizes).values()))
    assert all(map(math.isnan, ranges(sizes[:0]).values()))
