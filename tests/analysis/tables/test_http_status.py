"""A cell's HTTP status, from those of its attempts."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pqtls.analysis.tables.latency.own_server.http_status import summarize_statuses


@pytest.mark.parametrize(
    ("statuses", "expected", "words"),
    [
        ([math.nan], None, ""),
        ([301, math.nan, 301], 301, ""),
        ([400, 400], 400, "error page"),
        ([200, 429, 200], 429, "(200 in 2, 429 in 1)"),
    ],
)
def test_an_error_or_a_mixture_is_warned_of(statuses, expected, words):
    status, warnings = summarize_statuses(np.array(statuses, dtype=float))
    assert (status, [words in text for text in warnings]) == (expected, [True] * bool(words))


@given(st.lists(st.integers(100, 999), min_size=1))
def test_no_attempt_has_a_higher_status_than_its_cell(statuses):
    assert summarize_statuses(np.array([math.nan, *statuses]))[0] == max(statuses)
