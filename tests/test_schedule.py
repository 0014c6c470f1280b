from collections import Counter
from itertools import combinations
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pqtls.analysis.evidence import Record
from pqtls.testbed.loading import parse_link, resolve
from pqtls.testbed.pacing import Cost, Pace, pace_for
from pqtls.testbed.scenario import MAX_LANES, Sampling
from pqtls.testbed.schedule import BLOCK_ATTEMPTS, Tally, count_block, next_plan, shard_of

CELLS = resolve(kem="x25519,x448,mlkem512", sig="ed25519,mldsa44", links=["none", "rtt=5ms"]).cells


def play(cells, sampling, seed, attempt_s=lambda cell: 0.001):
    """The plans of a whole run, against a client that takes `attempt_s` for each attempt."""
    tallies = {cell.id: Tally() for cell in cells}
    while plan := next_plan(cells, tallies, sampling, seed, lambda _: Pace(1, 0, 1)):
        made = []
        for batch in plan:
            each_s, tally = attempt_s(batch.cell), tallies[batch.cell.id]
            count = min(batch.count, max(batch.min_count, int(batch.limit_s / each_s)))
            tally.measured += count
            tally.batches += 1
            tally.seconds += (count + batch.warmups) * each_s
            made.append((batch.cell, count))
        yield made


@settings(max_examples=40)
@given(st.sets(st.sampled_from(CELLS), min_size=1), st.integers(1, 4000), st.integers(0, 99))
def test_every_cell_gets_exactly_its_count_in_turns(cells, n, seed):
    cells = sorted(cells, key=lambda cell: cell.id)
    counts, turns = Counter(), Counter()
    for plan in play(cells, Sampling(n=n), seed):
        assert len({cell.link for cell, _ in plan}) == 1
        assert sum(count for _, count in plan) <= BLOCK_ATTEMPTS
        for cell, count in plan:
            counts[cell] += count
            turns[cell] += 1
            assert turns[cell] - min(turns[other] for other in cells) <= 1
    assert counts == dict.fromkeys(cells, n)


def test_the_seed_fixes_the_order_and_each_turn_has_its_own():
    def order(seed):
        cells = [cell for cell in CELLS if not cell.link.shaped]
        return [cell.id for plan in play(cells, Sampling(), seed) for cell, _ in plan]

    assert order(1) == order(1) != order(2)
    assert order(1)[:6] != order(1)[6:12]


def test_a_budget_is_kept_but_never_below_the_least_count():
    counts = Counter()
    sampling = Sampling(n=10_000, min_n=3, budget_s=2)
    for plan in play(CELLS, sampling, 0, lambda cell: 5 if cell.sig.name == "mldsa44" else 0.01):
        for cell, count in plan:
            counts[cell] += count
    for cell, count in counts.items():
        assert count == (3 if cell.sig.name == "mldsa44" else pytest.approx(200, abs=10))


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


def test_the_time_limit_allows_for_a_slow_link():
    pace = pace_for(parse_link("rate=20kbit"), Cost(5, 1400, 2_900_000), None, None)
    assert pace.timeout_s > 2_900_000 * 8 / 20_000


@pytest.mark.parametrize("lossy", [False, True])
def test_time_outs_across_batches_end_a_cell_unless_its_link_loses_packets(lossy):
    tally, block = Tally(lossy), SimpleNamespace(batches=[SimpleNamespace(cell_id="a")])
    timed_out = Record(
        0, 0, False, 1, 0, None, 30 * 10**6, None, None, None, True, False, "tcp", ""
    )
    for _ in range(3):
        assert not tally.gave_up
        count_block({"a": tally}, block, [timed_out])
    assert tally.gave_up != lossy
