"""Ratios and differences between the cells of one run."""

import math

import numpy as np
import pandas as pd
import pytest

from pqtls.analysis.tables.statistics.paired import (
    Series,
    paired_difference,
    paired_ratio,
    series_of,
)
from pqtls.analysis.tables.statistics.percentiles import Estimate
from tests.support.repeat.simulated import TRACE, noisy, ticks, turns

AT_S = turns(100, 30)
ROUNDS = np.repeat(np.arange(1.0, 51), 2)


def two_cells(draw, ratio):
    """On the recorded host, its busy minutes included. The second takes its turns 50 ms later."""
    speeds = TRACE["cpu"].to_numpy()[ticks(draw, np.r_[AT_S, AT_S + 0.05], len(TRACE))]
    a, b = noisy(draw, speeds).reshape(2, -1)
    return Series(ratio * a, ROUNDS, AT_S), Series(b, ROUNDS, AT_S + 0.05)


@pytest.mark.parametrize("seed", [1, 2])
def test_paired_ratios_hold_the_truth_and_are_far_sharper_than_the_cells_own_intervals(seed):
    draw = np.random.default_rng(seed)
    pairs = [two_cells(draw, 1.2) for _ in range(600)]
    found = [paired_ratio(a, b) for a, b in pairs]
    assert 0.93 <= np.mean([each.low <= 1.2 <= each.high for each in found]) < 1
    half_width = np.median([(each.high - each.low) / 2.4 for each in found])
    assert half_width < 0.04
    assert half_width < np.median([(b.median.high - b.median.low) / 2 for _, b in pairs]) / 4


def test_a_skewed_cell_is_ranked_by_its_median():
    """As in ML-DSA's signing, which repeats 5.1 times on average (FIPS 204, table 1)."""
    draw, rounds, at_s = np.random.default_rng(1), np.arange(1000) // 2 + 1.0, turns(1000, 30)

    def signing_ms(n):
        return (1 + 0.15 * draw.geometric(1 / 5.1, n)) * draw.lognormal(0, 0.02, n)

    found, steady_ms = [], 1.02 * np.median(signing_ms(10**6))
    for _ in range(100):
        a, b = signing_ms(1000), steady_ms * draw.lognormal(0, 0.02, 1000)
        found.append(paired_ratio(Series(a, rounds, at_s), Series(b, rounds, at_s)))
    assert np.median([each.value for each in found]) == pytest.approx(1 / 1.02, abs=0.015)
    assert not any(each.low > 1 for each in found)


def test_equal_cells_are_seldom_said_to_differ():
    draw = np.random.default_rng(1)
    found = [paired_difference(*two_cells(draw, 1)) for _ in range(600)]
    assert np.mean([each.low <= 0 <= each.high for each in found]) >= 0.95


@pytest.mark.parametrize("seed", range(5))
def test_swapping_the_cells_turns_a_difference_round(seed):
    a, b = two_cells(np.random.default_rng(seed), 1.05)
    one, other = paired_difference(a, b), paired_difference(b, a)
    assert (one.value, one.low, one.high) == pytest.approx((-other.value, -other.high, -other.low))


def test_a_cell_with_fewer_turns_is_paired_with_the_nearest_rounds():
    speed = 1 + ROUNDS / 50
    some = ROUNDS % 5 == 0
    a = Series(3 * speed[some], ROUNDS[some], AT_S[some])
    b = Series(speed[ROUNDS % 2 == 1], ROUNDS[ROUNDS % 2 == 1], AT_S[ROUNDS % 2 == 1])
    found = paired_ratio(a, b)
    assert 2.95 < found.low <= 3 <= found.high < 3.1


def test_cells_that_share_no_time_are_compared_by_their_own_intervals():
    a, b = two_cells(np.random.default_rng(1), 2)
    later = Series(b.values, b.rounds + 50, b.at_s + 30)
    x, y = a.median, b.median
    found = paired_difference(a, later)
    expected = (x.value - y.value, x.low - y.high, x.high - y.low)
    assert (found.value, found.low, found.high) == pytest.approx(expected)


def test_format_1_keeps_its_order_statistics():
    unknown = np.full(100, math.nan)
    a, b = (Series(np.arange(1.0, 101) + more, unknown, AT_S / 100) for more in (100, 0))
    # The median of 100 lies between the 40th and the 61st value.
    assert paired_ratio(a, b) == Estimate(150.5 / 50.5, 140 / 61, 161 / 40)


def test_a_short_run_has_no_interval_unless_a_link_sets_its_times():
    def short(ms, computing_ms):
        return Series(np.full(100, ms), ROUNDS, AT_S / 30, computing_ms)

    assert paired_ratio(short(3.0, None), short(2.0, None)) == Estimate(1.5)
    assert paired_difference(short(152.0, 2), short(102.0, 2)) == Estimate(50, 47, 53)


def test_a_median_that_is_a_time_out_gives_no_ratio():
    a = Series(np.where(ROUNDS % 4 == 0, 2, math.inf), ROUNDS, AT_S)
    b = Series(np.ones(100), ROUNDS, AT_S)
    assert paired_ratio(a, b) == paired_ratio(b, a) == paired_ratio(a, a) == Estimate()


def test_a_series_holds_the_attempts_that_count_in_its_time():
    rows = [
        (1, "", 9, 9),
        (0, "", 1, 2),
        (0, "timeout", 3, None),
        (0, "disturbed", None, None),
        (0, "error", 4, None),
    ]
    table = pd.DataFrame(rows, columns=["warmup", "failure", "connect_ms", "last_byte_ms"])
    table["cell_id"] = "a"
    assert list(series_of(table, "connect_ms")["a"].values) == [1, 3]
    assert list(series_of(table, "last_byte_ms")["a"].values) == [2, math.inf]


def test_a_link_that_only_sets_the_mtu_leaves_all_of_a_time_free_to_drift():
    table = pd.DataFrame({"cell_id": "a", "link": "mtu=1280", "connect_ms": [60.0, 61.0]})
    table = table.assign(warmup=0, failure="", why_client_ms=1.0)
    assert series_of(table, "connect_ms")["a"].computing_ms == 1
    assert series_of(table, "connect_ms", {"mtu=1280"})["a"].computing_ms is None
