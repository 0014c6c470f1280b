"""What users type for a budget, and the intervals of its estimates."""

from contextlib import suppress
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pqtls.analysis.budget.estimates import mean_of, mixed
from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.cli.views.budget.texts import interval_text
from pqtls.testbed.scenario.values.budget import cap_bytes, energy_j, interval_s, share

resumed, missed = (partial(share, one_is_all=flag) for flag in (True, False))


@pytest.mark.parametrize(
    ("read", "expected", "texts"),
    [
        (interval_s, 900, ["15min", "15m", "15 minutes", "900s", "0.25h", "9e2s", " 15\u00a0Min"]),
        (interval_s, 5400, ["1h30m", "1h 30min", "1.5hr"]),
        (interval_s, 86_400, ["1d", "daily", "day", "24h"]),
        (cap_bytes, 5_000_000, ["5MB", "5 mb", "5M", "5000000", "5MB/month", "5 MB a month"]),
        (cap_bytes, 5 << 20, ["5 MiB"]),
        (cap_bytes, 1 << 30, ["1GiB"]),
        (resumed, 0.9, ["90%", "90 %", "0.9", ".9"]),
        (resumed, 1, ["1", "100%"]),
        (energy_j, 900, ["900J", "0.9 kJ", "250mWh", "0.25Wh/month"]),
    ],
)
def test_values_as_people_write_them(read, expected, texts):
    assert {read(text) for text in texts} == {expected}


@pytest.mark.parametrize(
    ("read", "texts"),
    [
        (interval_s, ["", "15", "0s", "-1h", "1M", "500ms", "2y", "1,5h", "1h30", "nan", "9" * 99]),
        (cap_bytes, ["", "5", "0MB", "5Mb", "5mbit", "5,000kB", "-5MB", "5MB/day"]),
        (resumed, ["", "90", "101%", "-1%", "0,9", "most", "1e9"]),
        (missed, ["1"]),
        (energy_j, ["", "900", "0J", "100mAh", "1MJ", "1W"]),
    ],
)
def test_what_has_no_reading_or_two_is_refused(read, texts):
    for text in texts:
        with pytest.raises(PqtlsError):
            read(text)


@given(st.text("0123456789.,eE+- %/hmsdwMkiBJWG", max_size=12) | st.text(max_size=8))
def test_any_text_is_a_value_in_range_or_a_clear_error(text):
    for read in (interval_s, cap_bytes, energy_j):
        with suppress(PqtlsError):
            assert 0 < read(text) < float("inf")
    with suppress(PqtlsError):
        assert 0 <= resumed(text) <= 1


@given(st.integers(1, 365 * 86_400))
def test_a_printed_interval_can_be_typed_back_and_is_never_too_short(seconds):
    assert interval_s(interval_text(seconds)) == seconds
    assert seconds <= interval_s(interval_text(seconds, rounded_up=True)) < 1.5 * seconds


def test_without_loss_the_interval_is_students():
    values = np.random.default_rng(1).normal(5000, 40, 30)
    found = mean_of(values, lossy=False)
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert (found.low, found.high) == pytest.approx(tuple(expected))


@pytest.mark.parametrize(("n", "chance"), [(10, 0.05), (50, 0.02), (200, 0.3)])
def test_under_loss_the_interval_of_a_mix_holds_the_true_mean(n, chance):
    """A loss costs a segment of 1,500 bytes. A small sample often has none."""
    random, parts = np.random.default_rng(1), ((0.1, 6000), (0.9, 2000))
    true, held = 2400 + 1500 * chance, 0
    for _ in range(400):
        sizes = [(share, size + 1500.0 * random.poisson(chance, n)) for share, size in parts]
        found = mixed([(share, mean_of(own, lossy=True)) for share, own in sizes])
        held += found.low <= true <= found.high
    assert held >= 0.94 * 400
