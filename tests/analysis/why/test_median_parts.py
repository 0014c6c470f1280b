"""A cell's parts. They are scaled to its median, so that they add up to it proves nothing."""

import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pqtls.analysis.tables.latency.summary import parts_at_median
from pqtls.analysis.why import PART_COLUMNS
from pqtls.analysis.why.explain import ladder_of
from tests.support.predict.record import FIXTURE, RUNS, attempts
from tests.support.why.synthetic import connect_ms, simulate


def test_a_cells_parts_are_those_that_were_put_into_its_attempts():
    draw = random.Random(1)
    # Each end's work varies by a twentieth, and one attempt in five has a stalled server.
    works_ms = [[ms * draw.uniform(0.95, 1.05) for ms in (4, 30, 6)] for _ in range(101)]
    for work_ms in works_ms[::5]:
        work_ms[1] += 400
    traces = [simulate(50, *work_ms) for work_ms in works_ms]
    times_ms = np.array([connect_ms(trace) for trace in traces])
    parts_ms = np.array([list(ladder_of(trace).parts_ms().values()) for trace in traces])
    assert parts_ms.sum(axis=1) == pytest.approx(times_ms, abs=0.001)

    middle, found = parts_at_median(times_ms, parts_ms, 0)
    assert times_ms[middle] == np.median(times_ms)
    assert found[0] == pytest.approx(100, abs=0.1)  # Every attempt has this, so it shows the scale.
    assert found[1:] == pytest.approx([0, 10, 30, 0, 0, 0], rel=0.02)


@given(st.lists(st.floats(10, 2000), min_size=1, max_size=41), st.integers(0, 20))
def test_scaling_moves_a_part_by_no_more_than_a_twentieth(others_ms, timeouts):
    timeouts += (len(others_ms) + timeouts + 1) % 2  # So that the median is an attempt's time.
    parts_ms = np.array([[100, other_ms] for other_ms in others_ms])
    found = parts_at_median(parts_ms.sum(axis=1), parts_ms, timeouts)
    if timeouts > len(others_ms):
        assert found is None
    else:
        assert 100 / 1.0501 <= found[1][0] <= 100 / 0.9499


@pytest.mark.parametrize("name", RUNS)
def test_real_attempts_need_little_scaling(name):
    for _, rows in attempts(FIXTURE / name).groupby("cell_id"):
        parts_ms = rows[list(PART_COLUMNS)].to_numpy()
        # A part of its own that is the same in every attempt, and too small to matter otherwise.
        marked_ms = np.column_stack([parts_ms * 1000, np.ones(len(rows))])
        times_ms = rows[primary_time_of(rows)].to_numpy() * 1000
        assert parts_at_median(times_ms, marked_ms, 0)[1][-1] == pytest.approx(1, abs=0.03)


def primary_time_of(rows):
    """As docs/method/why.md defines it."""
    if rows["response_bytes"].any():
        return "last_byte_ms"
    return "first_byte_ms" if rows["mode"].isin(["mutual", "early-data"]).all() else "connect_ms"


def test_slow_attempts_next_to_the_median_do_not_leak_into_its_parts():
    parts_ms = np.array([[100.0, 0, 1, 1, 0, 0]] * 11 + [[100.0, 0, 1, 1, 1000, 0]] * 10)
    assert parts_at_median(parts_ms.sum(axis=1), parts_ms, 0)[1] == [100, 0, 1, 1, 0, 0]
