"""The verdict on one turn of load, against queues that are simulated arrival by arrival."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pqtls.analysis.model.axes import Settings
from pqtls.analysis.model.link import UNSHAPED
from pqtls.analysis.model.mode import Mode
from pqtls.analysis.store.capacity_evidence import LoadTurn, TurnNote, read_turns, write_turns
from pqtls.analysis.tables.capacity.turns import ideal_waits_ms, kept_up, turn_row, undisturbed
from tests.support.capacity.simulated import arrivals_ms, queue_ms


@given(st.lists(st.floats(0, 1000), min_size=1, max_size=50), st.floats(0.01, 100))
def test_the_ideal_waits_are_those_of_a_queue(moments_ms, gap_ms):
    due_ms = np.sort(moments_ms)
    assert ideal_waits_ms(due_ms, gap_ms) == pytest.approx(
        queue_ms(due_ms, gap_ms) - gap_ms, abs=1e-6
    )


@pytest.mark.parametrize(
    ("load", "least", "most"), [(0.5, 100, 100), (0.95, 95, 100), (1.05, 0, 5)]
)
def test_a_short_turn_tells_a_small_overload_from_chance(load, least, most):
    """At 105 %, 300 arrivals in half a second wait 25 ms: far from any usual limit."""
    kept = 0
    for seed in range(100):
        due_ms = arrivals_ms(300, 500, seed)
        kept += kept_up(due_ms, 40 + queue_ms(due_ms, load * 500 / 300), 500)
    assert least <= kept <= most


def test_lost_packets_are_not_taken_for_a_queue():
    due_ms = arrivals_ms(300, 500, 1)
    lost_ms = 1000 * (np.random.default_rng(1).random(300) < 0.5)
    assert kept_up(due_ms, queue_ms(due_ms, 1.0) + lost_ms, 500)


def turn(rows):
    note = TurnNote("c", "search", 0, 1, len(rows), False, 1, 0.1, 0.5, 0.5, 0, 0, 0, 0.05, 1, 1)
    return LoadTurn(note, "".join(",".join(map(str, row)) + "\n" for row in rows).encode())


def judged(odd, count, settings=Settings()):  # noqa: B008
    """200 arrivals of 1 ms to connect and 2 to answer, but for the first `count`."""
    rows = [(5000 * i, *(odd if i < count else (0, 1000, 2000, 0))) for i in range(200)]
    return turn_row(turn(rows), settings, UNSHAPED, 100, 1)


@pytest.mark.parametrize(
    "odd",
    [(0, 100_001, 100_002, 0), (0, -1, -1, 1), (-1, -1, -1, 2), (0, 1000, -1, 3), (0, 1000, -1, 1)],
)
def test_one_in_a_hundred_may_miss_the_limit_and_a_failure_misses_it(odd):
    assert (judged(odd, 2)["passed"], judged(odd, 3)["passed"]) == (1, 0)
    assert judged(odd, 3)["over_limit"] == 3


def test_mutual_tls_is_judged_by_the_response_which_waits_for_the_servers_check():
    slow_answer = (0, 1000, 200_000, 0)
    assert judged(slow_answer, 9)["passed"] == 1
    assert judged(slow_answer, 9, Settings(mode=Mode.named("mutual")))["passed"] == 0


def test_cpu_time_is_unknown_where_unfinished_work_is_in_it():
    assert judged((0, -1, -1, 1), 0)["server_cpu_ms"] == 2.5
    assert "server_cpu_ms" not in judged((0, -1, -1, 1), 20)


def test_turns_come_back_from_their_block_as_they_were(tmp_path):
    turns = [turn([(1, 2, 3, 4, 0)]), turn([]), turn([(5, -1, -1, -1, 1), (6, 7, 8, 9, 0)])]
    write_turns(tmp_path, turns)
    assert read_turns(tmp_path) == turns
    assert turns[2].arrivals.done_ms.tolist() == [np.inf, 0.009]


@given(st.lists(st.tuples(st.sampled_from([0, 0.3]), st.booleans()), max_size=80))
def test_a_turn_is_set_aside_for_stolen_time_alone_and_never_all_of_them(turns):
    rows = [
        {"stolen_share": s, "passed": p, "broken": 0, "at": at} for at, (s, p) in enumerate(turns)
    ]
    kept = [row["at"] for row in undisturbed(rows)]
    assert {row["at"] for row in rows if not row["stolen_share"]} <= set(kept)
    assert len(kept) >= (len(rows) - 11) / 2
    assert kept == [row["at"] for row in undisturbed([row | {"passed": False} for row in rows])]
