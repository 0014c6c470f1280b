"""Intervals by stretch of time: their coverage on a recorded host, and when there are none."""

import math
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from pqtls.analysis.tables.statistics.intervals import MIN_SPAN_S, TimedSample, stretches
from pqtls.analysis.tables.statistics.percentiles import Estimate, percentile
from pqtls.analysis.tables.statistics.rounding import rounded
from pqtls.analysis.tables.warnings import n_for_interval
from tests.support.repeat.simulated import QUIET_TICKS, TRACE, noisy, ticks, turns

QUIET = TRACE["wall"].to_numpy()[:QUIET_TICKS]
RUNS = {"a cell of a matrix": turns(100, 30), "one cell alone": np.linspace(0, 25, 1000)}
TRIALS = 4000


def estimate(values, at_s, percent=50, computing=None):
    return TimedSample(values, at_s).estimate(percent, computing)


@cache
def truth(percent=50):
    return np.percentile(noisy(np.random.default_rng(0), np.tile(QUIET, 300)), percent)


def simulated(seed, at_s, trials=TRIALS, **how):
    draw = np.random.default_rng(seed)
    return [noisy(draw, QUIET[ticks(draw, at_s, len(QUIET), **how)]) for _ in range(trials)]


def coverage(intervals, true_value):
    return np.mean([found.low <= true_value <= (found.high or math.inf) for found in intervals])


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("run", RUNS)
def test_on_a_recorded_host_93_to_98_percent_of_intervals_hold_the_true_median(run, seed):
    samples = simulated(seed, RUNS[run])
    assert 0.93 <= coverage([estimate(each, RUNS[run]) for each in samples], truth()) <= 0.98


@pytest.mark.parametrize("run", RUNS)
def test_intervals_that_take_attempts_as_independent_fail_on_that_host(run):
    samples = simulated(1, RUNS[run], 300)
    assert coverage([percentile(np.sort(each), 50) for each in samples], truth()) < 0.6


@pytest.mark.parametrize("run", RUNS)
def test_runs_at_any_two_places_of_the_uncut_trace_seldom_disagree(run):
    found = [estimate(each, RUNS[run]) for each in simulated(1, RUNS[run], 300, piece_s=math.inf)]
    low, high = np.array([(each.low, each.high) for each in found]).T
    assert 2 * np.mean(low[:, None] > high) <= 0.05
    assert coverage(found, truth()) >= 0.85


def test_the_interval_of_p95_allows_for_spells_of_slow_attempts():
    at_s = RUNS["one cell alone"]
    samples = simulated(1, at_s, 300)
    assert coverage([estimate(each, at_s, 95) for each in samples], truth(95)) >= 0.75
    assert coverage([percentile(np.sort(each), 95) for each in samples], truth(95)) < 0.4


def test_the_median_has_the_prediction_interval_of_its_stretches():
    medians = np.array([1.0, 1.3, 1.1, 0.9, 1.2])
    found = estimate(np.repeat(medians, 40), np.linspace(0, 20, 200))
    deviation = np.sqrt((np.log(medians / 1.1) ** 2).sum() / 4)
    expected = stats.t(4, np.log(1.1), deviation * np.sqrt(1 + 1 / 5)).interval(0.95)
    assert (found.low, found.high) == pytest.approx(np.exp(expected))


def test_a_short_run_has_a_median_and_no_interval():
    values = np.linspace(1, 2, 101)
    assert estimate(values, np.linspace(0, 0.2, 101)) == Estimate(1.5)
    assert estimate(values, np.linspace(0, MIN_SPAN_S - 0.1, 101)) == Estimate(1.5)
    assert estimate(values, np.linspace(0, MIN_SPAN_S + 0.1, 101)).low < 1.5


def test_a_gap_is_no_stretch():
    def clumps(count, each_s, apart_s):
        return np.concatenate([np.linspace(0, each_s, 50) + i * apart_s for i in range(count)])

    assert stretches(clumps(2, 0.2, 3600)) == 2  # A short run, resumed an hour later.
    assert stretches(clumps(2, 15, 3600)) == 5
    assert stretches(clumps(3, 1, 30)) == 3  # A lossy link's rounds, among other links.
    assert stretches(clumps(8, 1, 30)) == 5
    assert (stretches([]), stretches([7.0])) == (0, 1)


def test_on_a_shaped_link_a_short_run_allows_for_a_host_twice_as_fast_or_slow():
    values, at_s = np.full(30, 102.0), np.linspace(0, 3, 30)
    assert estimate(values, at_s, computing=2) == Estimate(102, 101, 104)
    assert estimate(values, at_s, computing=50) == Estimate(102)


@pytest.mark.parametrize("span_s", [3, 40])
def test_losses_are_not_taken_for_drift(span_s):
    draw, at_s = np.random.default_rng(1), np.linspace(0, span_s, 40)
    samples = 100 + draw.random((300, 40)) + 1000 * (draw.random((300, 40)) < 0.15)
    found = [estimate(each, at_s, computing=2) for each in samples]
    assert coverage(found, 100 + 0.5 / 0.85) >= 0.95
    assert np.mean([each.high - each.low < 5 for each in found]) >= 0.95


attempts = st.lists(
    st.tuples(st.floats(0.01, 1e5) | st.sampled_from([math.inf, math.nan]), st.floats(0, 60)),
    max_size=120,
)


@settings(derandomize=True)
@given(attempts, st.sampled_from([50, 95]), st.none() | st.floats(0, 10))
def test_an_interval_holds_its_value_and_is_never_narrower_than_chance(pairs, percent, computing):
    values, at_s = np.reshape(pairs, (-1, 2)).T
    found = estimate(values, at_s, percent, computing)
    chance = percentile(np.sort(values[~np.isnan(values)]), percent)
    assert found.value == chance.value
    assert found.low is None or 0 <= found.low <= chance.low <= found.value
    assert found.high is None or found.high >= chance.high >= found.value


@pytest.mark.parametrize("seed", range(5))
def test_the_order_of_rows_the_epoch_and_the_unit_change_nothing(seed):
    draw = np.random.default_rng(seed)
    values, at_s, order = draw.lognormal(size=90), draw.uniform(0, 30, 90), draw.permutation(90)
    found, moved = estimate(values, at_s), estimate(1e3 * values[order], at_s[order] + 1.8e9)
    assert (moved.low, moved.high) == pytest.approx((1e3 * found.low, 1e3 * found.high))


def test_an_attempt_that_the_capture_never_saw_still_counts():
    values, at_s = np.linspace(1, 2, 101), np.linspace(0, 30, 101)
    gaps = np.where(np.arange(101) % 7 == 0, math.nan, at_s)
    assert estimate(values, gaps).value == 1.5
    assert estimate(values, gaps).high == pytest.approx(estimate(values, at_s).high, rel=0.05)


def test_a_steady_host_gets_a_narrow_interval_and_a_drifting_one_does_not():
    steady, at_s = np.random.default_rng(1).normal(2, 0.02, 2000), np.linspace(0, 20, 2000)
    assert 1.99 < estimate(steady, at_s).low < 2
    assert estimate(steady * np.linspace(1, 1.05, 2000), at_s).low < 2


@settings(derandomize=True)
@given(st.integers(2, 5000), st.floats(0.001, 0.5))
def test_the_suggested_n_gives_an_interval_even_on_a_host_twice_as_fast(n, attempt_s):
    more = n_for_interval(n, n * attempt_s)
    assert estimate(np.ones(more), np.arange(more) * attempt_s / 2).low == 1


@pytest.mark.parametrize(
    ("figures", "texts"),
    [
        ((66.25, 45.88, 357.5), ("66", "46", "358")),
        ((1.5342, 1.4351, 1.6333), ("1.53", "1.44", "1.63")),
        ((102.345, 101.3, 104.6), ("102.3", "101.3", "104.6")),
        ((102.345, 102.344, 1102.3), ("100", "100", "1,100")),
        ((50.1234, 50.1201, 50.1298), ("50.123", "50.120", "50.130")),
        ((-0.0004, -0.31, 0.42), ("0.0", "-0.3", "0.4")),
        ((1.5342, None, math.nan), ("1.53", "–", "–")),
        ((1078.4, 310.2, math.inf), ("1,100", "300", "–")),
        ((None, None, None), ("–", "–", "–")),
    ],
)
def test_a_figure_has_the_digits_that_its_interval_supports(figures, texts):
    assert rounded(*figures) == texts


@settings(derandomize=True)
@given(st.floats(-1e6, 1e6), st.floats(1e-3, 1e4), st.floats(1e-3, 1e4))
def test_rounding_keeps_the_order_and_moves_a_figure_by_little(value, below, above):
    figures = (value, value - below, value + above)
    shown = [float(text.replace(",", "")) for text in rounded(*figures)]
    assert shown[1] <= shown[0] <= shown[2]
    assert shown == pytest.approx(figures, abs=max((below + above) / 11, abs(value) * 1e-5))
