"""The bench's rounds, and the intervals and ranks that rest on them. No Docker."""

from collections import Counter
from itertools import count, pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pqtls.analysis import load_bench
from pqtls.analysis.report.device.rows import duration
from pqtls.analysis.report.model import build
from pqtls.analysis.store.bench_evidence import Record, Subject, by_subject, read_records
from pqtls.analysis.tables.bench.precision import digits_of, significant
from pqtls.analysis.tables.results import read_run
from pqtls.testbed.experiments.bench import scheduler
from pqtls.testbed.experiments.bench.plan import Task
from pqtls.testbed.experiments.bench.program import arguments
from pqtls.testbed.experiments.bench.rounds import spread, turns_in
from pqtls.testbed.experiments.bench.target import Job, Slowed
from tests.support.bench.invented import drifting, result, write_rounds
from tests.support.command import pqtls

KEMS = ("kyber512", "kyber768", "kyber1024")


@given(st.lists(st.integers(0, 60), max_size=30))
def test_every_task_gets_its_turns_evenly_apart_and_once_a_round(wanted):
    rounds = spread(list(enumerate(wanted)))
    assert all(due == sorted(set(due)) for due in rounds)
    for task, turns in enumerate(wanted):
        own = [number for number, due in enumerate(rounds) if task in due]
        assert len(own) == turns
        assert all(abs(b - a - len(rounds) / turns) < 1 for a, b in pairwise(own))


@given(st.floats(0.001, 30))
def test_a_budget_is_spent_whole_in_turns_of_at_most_a_twentieth_of_a_second(budget_s):
    job = Job(Task(Subject("aead", aead="aes256gcm"), budget_s, metered=False), turn=1)
    turn_ms = int(dict(word.split("=") for word in arguments(job))["budget_ms"])
    turns = turns_in(budget_s)
    assert turns * turn_ms == pytest.approx(1000 * budget_s, abs=turns / 2 + 1e-6)  # Whole ms.
    assert turn_ms <= 50


@pytest.fixture
def work(tmp_path, monkeypatch):
    """Runs three KEMs for ten turns each. `answer` and `slowed` get the job's number, from 0."""
    monkeypatch.setattr(scheduler, "SENSORS_EVERY_S", 0)

    def run(answer=lambda _: result([10]), slowed=lambda _: False):
        jobs, readings, path = count(), count(), tmp_path / "evidence.jsonl"

        def run_job(job):
            subject, budget_s = job.task.subject, job.task.budget_s
            return Record("local", subject, job.turn, budget_s, False, 0, answer(next(jobs)))

        def watch(work, _):
            work()
            return Slowed(slowed(next(readings)), under_voltage=False)

        note = SimpleNamespace(name="local")
        target = SimpleNamespace(note=note, meter_loop_s=None, run=run_job, watch=watch)
        tasks = [Task(Subject("kem", kem, implementation="liboqs"), 0.4, False) for kem in KEMS]
        scheduler.Scheduler(target, path).work(tasks)
        records = read_records(path)
        return records, [turn for turns in by_subject(records).values() for turn in turns]

    return run


def test_every_round_has_every_task(work):
    records, _ = work()
    assert [(r.round, r.subject.kem) for r in records] == [
        (n, k) for n in range(1, 11) for k in KEMS
    ]
    assert work()[0] == records


def test_a_paused_turn_is_taken_again_in_its_round_and_a_slow_one_is_not(work):
    special = {4: result([10], away_ms=5000), 9: result([900]), 12: result([10], wait_ms=5000)}
    records, kept = work(lambda job: special.get(job, result([10])))
    assert [number for number, record in enumerate(records) if record.paused] == [4]
    assert (records[5].subject, records[5].round) == (records[4].subject, records[4].round)
    assert len(kept) == len(records) - 1 == 30


def test_a_host_that_always_pauses_still_gets_its_figures(work):
    records, kept = work(lambda _: result([10], away_ms=100))
    assert (len(records), len(kept)) == (90, 30)


def test_passing_throttling_is_measured_again_from_the_first_turn_on(work):
    records, kept = work(slowed=lambda job: job < 2 or 10 <= job < 15)
    assert len(records) == 37
    assert not any(turn.throttled for turn in kept)
    assert Counter(turn.turn for turn in kept) == dict.fromkeys(range(10), 3)


@pytest.mark.parametrize(("first", "jobs"), [(0, 30), (21, 39)])
def test_throttling_that_lasts_is_the_result(work, first, jobs):
    records, kept = work(slowed=lambda job: job >= first)
    assert (len(records), sum(turn.throttled for turn in kept)) == (jobs, 30 - first)


def test_a_slow_algorithm_takes_fewer_turns_over_the_whole_bench(work):
    records, _ = work(lambda job: result([100_000 if job == 1 else 10]))
    own = [record.round for record in records if record.subject.kem == KEMS[1]]
    assert len(own) == 4  # Each later turn takes 0.4 s with its warm-up, of three budgets.
    assert own[-1] > 7


def test_intervals_hold_the_true_median_on_a_host_that_drifts(tmp_path):
    held, widths = [], []
    for seed in range(20):
        folder = write_rounds(tmp_path / str(seed), {"kyber512": 100}, drifting(seed), seed)
        row = load_bench(folder).operations.iloc[0]
        held.append(row["median_us_low"] <= 100 <= row["median_us_high"])
        widths.append(row["median_us_high"] / row["median_us_low"])
    assert sum(held) >= 17
    # A vast interval would always hold it. Half again to either side is three times the drift.
    assert np.median(widths) < 1.5**2


def test_ranks_and_ratios_are_paired_by_round(tmp_path):
    times = {"kyber768": 100, "bikel3": 100, "hqc192": 106, "kyber768 liboqs-portable": 250}
    folder = write_rounds(tmp_path / "run", times, drifting(1))
    tables = build([read_run(folder)]).devices[0].tables
    wanted = ("level 3", "keygen + encaps + decaps", "the default")
    ranked = {
        r["algorithm"]: r
        for r in tables["rankings"]
        if (r["among"], r["measure"], r["pick"]) == wanted
    }
    assert ranked["hqc192"]["low_us"] < ranked["kyber768"]["high_us"]
    ranks = {name: row["label"][:2] for name, row in ranked.items()}
    assert ranks == {"kyber768": "1.", "bikel3": "1.", "hqc192": "3."}
    portable = next(r for r in tables["implementations"] if r["implementation"] != "liboqs")
    assert 2.45 < portable["ratio_low"] < portable["ratio_high"] < 2.55


def test_a_short_bench_shows_the_spread_and_says_how_to_get_an_interval(tmp_path):
    folder = write_rounds(tmp_path / "run", {"kyber512": 100}, [1, 1.2, 1.4, 1.6])
    assert load_bench(folder).operations["median_us_low"].isna().all()
    done = pqtls("report", folder)
    assert "Middle half" in done.stdout and "95 % interval" not in done.stdout
    assert "No interval: 3 of 3 rows" in done.stderr and "--budget 20s" in done.stderr


@pytest.mark.parametrize(
    ("figures", "text"),
    [
        ((66.25, 45.88, 357.5), "66 µs"),
        ((1234, 1230, 1240), "1.23 ms"),
        ((997, 700, 1400), "1.0 ms"),
    ],
)
def test_a_time_has_no_more_digits_than_its_interval_supports(figures, text):
    assert duration(figures[0], digits_of(*figures)) == text


@given(st.floats(1e-3, 1e7), st.integers(2, 3))
def test_rounding_keeps_the_digits_that_it_is_asked_for(value, digits):
    expected = np.format_float_positional(value, digits, unique=False, fractional=False)
    assert float(significant(value, digits).replace(",", "")) == float(expected)
