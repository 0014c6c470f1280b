from collections import Counter, defaultdict
from itertools import combinations, groupby
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pqtls.analysis.model.algorithms import Cost
from pqtls.analysis.model.manifest import Sampling
from pqtls.analysis.store.evidence import Record
from pqtls.testbed.experiments.latency.estimate import run_s
from pqtls.testbed.experiments.latency.pacing import pace_for
from pqtls.testbed.experiments.latency.schedule import (
    BLOCK_ATTEMPTS,
    Rounds,
    Tally,
    count_block,
    shard_of,
)
from pqtls.testbed.scenario.resolver import resolve
from pqtls.testbed.scenario.scenario import MAX_LANES
from pqtls.testbed.scenario.values.links import parse_link
from pqtls.testbed.stacks.turns import Headway, Pace, company_of, orders_for

LINKS = ["none", "rtt=50ms", "rtt=50ms,loss=5%"]
CELLS = resolve(kem="x25519,x448,mlkem512", sig="ed25519,mldsa44", link=LINKS).cells
UNSHAPED = [cell for cell in CELLS if not cell.link.shaped]


def pace(cell):
    cost = Cost({"ed25519": 1, "mldsa44": 5}[cell.sig.name], 1000, 1000)
    return pace_for(cell.link, cost if cell.link.shaped else None, None, None)


def play(cells, sampling, seed, attempt_s=lambda cell: 0.001, room=None, tallies=None):
    """The turns of a whole run, against a client that has `room` for so many in a block."""
    tallies = tallies or {cell.id: Tally() for cell in cells}
    rounds = Rounds(cells, tallies, sampling, seed, {cell.id: pace(cell) for cell in cells})
    while plan := rounds.next_plan():
        assert sum(turn.count for turn in plan) <= BLOCK_ATTEMPTS
        spent_s = Counter()
        for turn in plan[:room]:
            tally, count = tallies[turn.cell.id], 0
            limit_s = float("inf") if turn.limit_s is None else turn.limit_s
            while count < turn.needed or (count < turn.count and spent_s[turn.cell] < limit_s):
                count += 1
                spent_s[turn.cell] += attempt_s(turn.cell)
                tally.seconds += attempt_s(turn.cell)
            tally.measured, tally.round = tally.measured + count, turn.round
            yield turn, count


@settings(max_examples=30)
@given(st.sets(st.sampled_from(CELLS), min_size=1), st.integers(1, 600), st.integers(0, 99))
def test_every_cell_gets_exactly_its_count_in_short_turns(cells, n, seed):
    cells, counts, rounds = sorted(cells, key=lambda cell: cell.id), Counter(), defaultdict(list)
    for turn, count in play(cells, Sampling(n=n, min_n=1), seed):
        assert count <= max(2, turn.pace.lanes)
        assert turn.made == counts[turn.cell]
        counts[turn.cell] += count
        rounds[turn.cell].append(turn.round)
    assert counts == dict.fromkeys(cells, n)
    assert all(own == sorted(set(own)) and own[0] >= 1 for own in rounds.values())


def test_no_cell_runs_ahead_of_another_wherever_a_block_ends():
    def order(room):
        return [(turn.round, turn.cell) for turn, _ in play(UNSHAPED, Sampling(), 1, room=room)]

    assert order(None) == order(7)
    rounds = [[cell for _, cell in own] for _, own in groupby(order(None), lambda pair: pair[0])]
    assert [Counter(cells) for cells in rounds] == [Counter(UNSHAPED)] * 50


def test_the_seed_fixes_the_order_and_each_round_has_its_own():
    def order(seed):
        return [turn.cell.id for turn, _ in play(UNSHAPED, Sampling(), seed)]

    assert order(1) == order(1) != order(2)
    assert order(1)[:6] != order(1)[6:12]


def test_cells_with_few_turns_and_every_link_are_spread_over_the_whole_run():
    turns = [turn for turn, _ in play(CELLS, Sampling(n=300), 3)]
    third = len(turns) // 3
    for part in (turns[:third], turns[third:-third], turns[-third:]):
        assert {turn.cell for turn in part} == set(CELLS)
    legs = Counter(link.name for link, _ in groupby(turns, lambda turn: turn.cell.link))
    assert legs["rtt=50ms"] > 30
    assert 5 < legs["rtt=50ms,loss=5%"] <= 6 * 300 / 128 + 1


def test_a_resumed_run_and_a_later_group_go_on_with_new_rounds():
    tallies = {cell.id: Tally() for cell in UNSHAPED}
    first = [turn.round for turn, _ in play(UNSHAPED[:3], Sampling(), 1, tallies=tallies)]
    later = [turn.round for turn, _ in play(UNSHAPED[3:], Sampling(), 1, tallies=tallies)]
    assert (min(first), max(first), min(later)) == (1, 50, 51)


def test_a_budget_is_kept_but_never_below_the_least_count():
    counts = Counter()
    sampling = Sampling(n=10_000, min_n=3, budget_s=2)
    for turn, count in play(CELLS, sampling, 0, lambda c: 5 if c.sig.name == "mldsa44" else 0.01):
        counts[turn.cell] += count
    for cell, count in counts.items():
        assert count == (3 if cell.sig.name == "mldsa44" else pytest.approx(200, abs=1))


def test_a_cell_warms_up_once_and_each_attempt_has_a_seed_of_its_own():
    turns = [turn for turn, _ in play(CELLS, Sampling(), 0)]
    orders = orders_for(turns, lambda _: 0, dict.fromkeys((c.id for c in CELLS), 0), (), seed=5)
    assert Counter(o.turn.cell for o in orders if o.warmups) == Counter(CELLS)
    seeds = {order.seed + i for order in orders for i in range(order.turn.count)}
    assert len(seeds) == 100 * len(CELLS)


def test_only_handshakes_on_a_lossy_link_leave_stragglers_behind_and_dear_ones_later():
    def patience_ms(link, cpu_ms, lanes=None):
        return pace_for(parse_link(link), Cost(cpu_ms, 1400, 6000), lanes, None).patience_ms

    assert 3 * 600 < patience_ms("rtt=600ms,loss=1%", 2) < 6 * 600
    assert patience_ms("rtt=50ms,loss=1%", 200) >= 20 * 200
    assert patience_ms("rtt=600ms", 2) == patience_ms("rtt=600ms,loss=1%", 2, lanes=1) == 0


@given(st.floats(0.1, 5000), st.floats(0.1, 5000))
def test_a_straggler_never_computes_for_longer_than_the_gap_of_a_cell_that_follows_it(one, other):
    link = parse_link("rtt=50ms,loss=1%")
    first, second = (
        company_of(link, pace_for(link, Cost(cpu_ms, 1400, 6000), None, None))
        for cpu_ms in (one, other)
    )
    assert first.may_follow(second) or second.may_follow(first)
    if second.may_follow(first):
        assert one <= max(20, 4 * other) * (1 + 1e-9)


def test_links_whose_stragglers_take_minutes_are_left_once_and_take_turns_with_each_other():
    links = ["none", "rtt=40ms,loss=5%,burst=5", "rtt=80ms,loss=5%,burst=5"]
    cells = resolve(kem="x25519", sig="ed25519,mldsa44", link=links).cells
    turns = [turn for turn, _ in play(cells, Sampling(n=500), 3)]
    assert [lossy for lossy, _ in groupby(t.cell.link.lossy for t in turns)].count(True) == 1
    assert [link for link, _ in groupby(t.cell.link.name for t in turns)].count(links[1]) > 5


def test_blocks_that_wait_for_their_stragglers_are_not_planned_again():
    cell, tallies = UNSHAPED[0], {UNSHAPED[0].id: Tally(measured=10)}
    rounds = Rounds([cell], tallies, Sampling(n=20), 0, {cell.id: pace(cell)})
    ahead = [{cell.id: Headway(4, 0.1, gave_up=False)}] * 2
    assert [(turn.made, turn.count) for turn in rounds.next_plan(ahead)] == [(18, 2)]
    assert rounds.next_plan([{cell.id: Headway(0, 0.1, gave_up=True)}]) == []
    assert tallies[cell.id] == Tally(measured=10)


def test_the_estimate_allows_for_attempts_that_run_into_their_time_limit():
    def estimate_s(link, **flags):
        scenario = resolve(kem="x25519,mlkem768", sig="ed25519", link=link, **flags)
        return run_s(scenario.cells, scenario)

    # Each repeat is lost four times in five, so one of 200 attempts all but surely takes 120 s.
    assert 120 < estimate_s("rtt=40ms,loss=5%,burst=5") < 160
    assert 10 < estimate_s("rtt=40ms,loss=5%,burst=5", timeout="5s") < 25
    assert estimate_s("rtt=40ms,loss=5%") < 20


@given(st.integers(1, 20))
def test_shards_hold_every_cell_once_in_even_parts(count):
    shards = [shard_of(CELLS, index, count) for index in range(1, count + 1)]
    assert Counter(cell for shard in shards for cell in shard) == Counter(CELLS)
    assert max(map(len, shards)) - min(map(len, shards)) <= 1


@given(st.integers(2, 2000), st.floats(0.1, 1000))
def test_overlapping_attempts_never_compute_at_once(rtt_ms, cpu_ms):
    pace = pace_for(parse_link(f"rtt={rtt_ms}ms"), Cost(cpu_ms, 1400, 6000), None, None)
    assert 1 <= pace.lanes <= MAX_LANES
    if pace.lanes > 1:
        assert pace.gap_ms >= 4 * cpu_ms
    if pace.lanes > 1 and pace.gap_ms <= 1.5 * rtt_ms and rtt_ms >= 4 * cpu_ms:
        bursts = [
            (i * pace.gap_ms + k * rtt_ms / 2, i) for i in range(pace.lanes) for k in range(3)
        ]
        assert all(abs(a - b) >= cpu_ms for (a, i), (b, j) in combinations(bursts, 2) if i != j)


def test_a_slow_signature_runs_alone_on_a_short_link():
    assert pace_for(parse_link("rtt=50ms"), Cost(200, 1400, 17000), None, None).lanes == 1


def test_a_wave_of_large_responses_fits_in_memory():
    assert pace_for(parse_link("rtt=50ms,rate=1mbit"), Cost(40, 1400, 2**24), None, None).lanes < 5


def test_the_time_limit_allows_for_a_slow_link():
    pace = pace_for(parse_link("rate=20kbit"), Cost(5, 1400, 2_900_000), None, None)
    assert pace.timeout_s > 2_900_000 * 8 / 20_000


def counted(tally, *spans_us, disturbed="", stage="", second=0):
    block = SimpleNamespace(batches=[SimpleNamespace(cell_id="a")], disturbed=disturbed)
    block.started = f"2026-01-01T00:00:{second:02}+00:00"
    unknown = (None, None, None)
    records = [
        Record(0, 0, False, 1, start, None, end - start, *unknown, bool(stage), False, stage, "")
        for start, end in spans_us
    ]
    count_block({"a": tally}, block, records)
    return tally


def test_overlapping_attempts_spend_the_budget_once():
    tally = counted(Tally(), (0, 10**6), (10**5, 5 * 10**5), (2 * 10**6, 3 * 10**6))
    assert (tally.measured, tally.seconds) == (3, pytest.approx(2, abs=1e-5))


def test_overlapping_blocks_spend_the_budget_once_too():
    tally = counted(Tally(lossy=True), (0, 60 * 10**6))
    assert counted(tally, (0, 50 * 10**6), second=20).seconds == pytest.approx(70, abs=1.01)


def test_a_disturbed_block_counts_for_nothing():
    assert counted(Tally(), (0, 1), disturbed="Paused.", stage="tcp") == Tally()


@pytest.mark.parametrize("lossy", [False, True])
def test_time_outs_are_carried_into_the_next_block_unless_the_link_loses_packets(lossy):
    tally = counted(Tally(lossy), (0, 1), (1, 2), stage="tcp")
    rounds = Rounds(CELLS[:1], {CELLS[0].id: tally}, Sampling(), 0, {CELLS[0].id: Pace(1, 0, 1)})
    assert rounds.next_plan()[0].failures == (0 if lossy else 2)
