"""Anomalies that are planted in a bench's evidence, and what must not be taken for one."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pqtls.analysis.report.device.anomalies.search import in_bench
from pqtls.analysis.report.device.anomalies.surely import Ratio, at_least
from pqtls.analysis.report.model import build
from pqtls.analysis.store.bench_evidence import Record, Subject, append_record, read_records
from pqtls.analysis.store.bench_results import read_bench
from pqtls.analysis.tables.bench.tables import rebuild_bench
from pqtls.analysis.tables.results import read_run
from tests.support.bench.invented import drifting, result
from tests.support.command import pqtls
from tests.support.dashboard.benches import OPERATIONS, add_chip, host, on_chip, write_bench

CALLS = 40  # In a turn.
CLEAN = {
    **{"kem mlkem512": 20, "kem mlkem768": 30, "kem mlkem1024": 45},
    **{"kem mlkem768 liboqs-portable": 90, "sig mldsa44": 60, "sig mldsa65": 100},
}


def write_evidence(folder, jobs_us, change=None, hosts=("local",), rounds=12, seed=0):
    """`change` gets a turn's calls and their names, and alters them in place. A round takes 1 s.

    The host drifts, and ML-DSA signs in a geometric number of tries.
    """
    versions = {"liboqs": "0.13.0", "openssl": "3.5.1"}
    write_bench(folder, {}, {name: host(versions=versions) for name in hosts})
    random = np.random.default_rng(seed)
    for place, name in enumerate(hosts):
        for turn, speed in enumerate(drifting(seed + place, rounds, 4**place)):
            for job, time_us in jobs_us.items():
                kind, algorithm, implementation, *_ = *job.split(), "liboqs"
                found = result([1] * CALLS, speed, names=OPERATIONS[kind])
                found["extensions"]["ARM_NEON"]["granted"] = implementation == "liboqs"
                for side in (step["sides"][0] for step in found["steps"]):
                    calls_us = time_us * speed * random.normal(1, 0.02, CALLS)
                    if (algorithm[:5], side["name"]) == ("mldsa", "sign"):
                        calls_us *= random.geometric(1 / 4.25, CALLS) / 3
                    if change:
                        change(calls_us, f"{name} {job} {side['name']}", turn, random)
                    side["ns"] = (1000 * calls_us).round().tolist()
                subject = Subject(kind, **{kind: algorithm}, implementation=implementation)
                record = Record(name, subject, turn, 1, False, 1.7e9 + turn, found, round=turn + 1)
                append_record(folder / "bench/evidence.jsonl", record)
    return folder


def scaled(factors, every=1):
    def change(calls_us, name, *_):
        calls_us[every - 1 :: every] *= factors.get(name, 1)

    return change


def named(folder):
    found = in_bench(read_bench(folder)).values()
    assert all(search.compared for search, _ in found)
    return {" ".join(each.key).strip() for search, _ in found for each in search.found}


def found_in(folder, *arguments, **more):
    rebuild_bench(write_evidence(folder, *arguments, **more))
    return named(folder)


def test_each_kind_is_found_in_the_evidence_and_shown_with_its_figures(tmp_path):
    slower = scaled({"a kem mlkem768 liboqs-portable keygen": 1 / 6, "b kem mlkem1024 decaps": 5})
    faster = scaled({f"{name} sig mldsa65 verify": 0.3 for name in "ab"})
    tail = scaled({"b kem mlkem512 encaps": 25}, every=20)

    def change(*turn):
        for each in (slower, faster, tail):
            each(*turn)

    run = write_evidence(tmp_path / "run", CLEAN, change, hosts=("a", "b"))
    shown = " ".join(pqtls("report", run, "--rebuild").stdout.split())
    assert named(run) == {
        "code kem mlkem768 liboqs keygen liboqs-portable",
        "level sig mldsa65 liboqs verify mldsa44",
        "tail kem mlkem512 liboqs encaps",
        *("hosts kem mlkem1024 liboqs decaps a", "hosts kem mlkem1024 liboqs decaps b"),
    }
    for words in (
        *("Anomalies on a: 3 found", "Anomalies on b: 3 found"),
        *("The optimised code takes 2.0× as long", "The lower level takes 2.0× as long"),
        *("24 of its 480 calls (5.0 %) took over 3× that", "The two ratios are 5.0× apart"),
    ):
        assert words in shown
    pages = [device.tables["anomalies"] for device in build([read_run(run)]).devices]
    assert [[row["check"] for row in rows] for rows in pages] == [
        *(["level", "code", "hosts"], ["level", "tail", "hosts"])
    ]
    # The page has the terminal's sentences, with published names.
    for said in (row["evidence"] for rows in pages for row in rows):
        assert "mlkem" not in said and "mldsa" not in said
        assert said.replace("ML-KEM-", "mlkem").replace("ML-DSA-", "mldsa") in shown
    for device in build([read_run(run)]).devices:
        assert f"Anomalies on {device.label}: {device.searched}" in shown


@pytest.mark.parametrize("seed", range(3))
def test_a_host_that_drifts_and_preempts_gives_no_anomaly(tmp_path, seed):
    def preempted(calls_us, _, __, random):
        """Another program takes the core for 4 ms, once in every 2 ms that a call runs."""
        calls_us += 4000 * random.poisson(calls_us / 2000)

    jobs_us = CLEAN | {"kem kyber512": 300, "kem kyber768": 300, "kem hqc128": 600}
    assert found_in(tmp_path / "run", jobs_us, preempted, seed=seed) == set()


def test_a_spell_of_the_hosts_in_one_algorithms_turns_is_no_tail(tmp_path):
    def spell(calls_us, name, turn, _):
        calls_us[::3] *= 30 if "mlkem512" in name and turn in (4, 5) else 1

    assert found_in(tmp_path / "run", CLEAN, spell) == set()


def test_a_few_microseconds_of_cold_caches_are_no_tail(tmp_path):
    plant = scaled({"local kem kyber512 encaps": 12}, every=10)
    assert found_in(tmp_path / "run", CLEAN | {"kem kyber512": 1, "kem bikel1": 1}, plant) == set()


def test_signing_may_retry_but_not_without_limit(tmp_path):
    plant = scaled({"local sig mldsa65 sign": 100}, every=10)
    assert found_in(tmp_path / "run", CLEAN, plant) == {"tail sig mldsa65 liboqs sign"}


def test_only_like_is_compared_with_like(tmp_path):
    """In each pair the higher level is the faster."""
    pairs = (
        ("sig sphincssha2192ssimple", "sig sphincssha2256ssimple"),  # By design.
        ("kem frodo640shake", "kem frodo976aes"),
        ("kem p384_bikel3 provider", "kem p521_bikel5 provider"),
        ("kem SecP256r1MLKEM768 openssl", "kem SecP384r1MLKEM1024 openssl"),
        ("kem kyber512 liboqs-portable", "kem kyber768"),
        ("sig CROSSrsdp128small", "sig CROSSrsdp192fast"),
        ("sig OV_Ip_pkc", "sig OV_III"),
        ("sig mldsa65", "sig mldsa87"),  # Only its signing is so by design.
    )
    jobs_us = {job: us for pair in pairs for job, us in zip(pair, (200, 100), strict=True)}
    assert found_in(tmp_path / "run", jobs_us) == {
        f"level sig mldsa87 liboqs {operation} mldsa65" for operation in ("keygen", "verify")
    }


@pytest.mark.parametrize(("factor", "count"), [(1.8, 0), (4, 3)])
def test_without_intervals_only_a_gap_that_no_drift_makes_counts(tmp_path, factor, count):
    jobs_us = {"kem mlkem512": 20 * factor, "kem mlkem768": 20}
    assert len(found_in(tmp_path / "run", jobs_us, rounds=2)) == count


def test_a_single_turn_shows_no_anomaly(tmp_path):
    jobs_us = {"kem mlkem512": 80, "kem mlkem768": 20}
    tail = scaled({"local kem mlkem768 encaps": 25}, every=4)
    run = write_evidence(tmp_path / "run", jobs_us, tail, rounds=1)
    rebuild_bench(run)
    (search, _), *_ = in_bench(read_bench(run)).values()
    assert not search.found and not search.compared


def test_a_gap_that_the_yardstick_shows_too_is_the_hosts(tmp_path):
    run = write_evidence(tmp_path / "run", {"kem mlkem512": 80, "kem mlkem768": 20}, rounds=2)
    evidence = run / "bench/evidence.jsonl"
    records = read_records(evidence)
    evidence.unlink()
    for record in records:
        for name in ("yardstick_before_ns", "yardstick_after_ns"):
            record.result[name][0] *= 4 if record.subject.kem == "mlkem512" else 1
        append_record(evidence, record)
    rebuild_bench(run)
    assert named(run) == set()


def test_rsa_as_a_kem_is_told_from_the_signature(tmp_path):
    jobs_us = {"kem rsa2048 openssl": 900, "sig rsa2048 openssl": 20, "kem mlkem512": 20}
    run = tmp_path / "run"
    plant = scaled({"local sig rsa2048 openssl keygen": 200}, every=10)
    assert found_in(run, jobs_us, plant) == {"tail sig rsa2048 openssl keygen"}
    (search, _), *_ = in_bench(read_bench(run)).values()
    assert search.found[0].evidence.startswith("rsa2048 (signature)'s keygen")


def test_one_call_shows_a_chips_anomaly_unless_the_operation_varies(tmp_path):
    run = add_chip(
        write_bench(tmp_path / "run", {}),
        on_chip("sig", "falcon512", (9000, 1200, 30)),
        on_chip("sig", "falcon1024", (4000, 2600, 15)),
    )
    search, outline = in_bench(read_bench(run))["rp2040"]
    assert [each.operation for each in search.found] == ["verify"]
    assert search.found[0].evidence.endswith("A chip's times are emulated.")
    assert outline == (
        "1 found in 2 comparisons. Left out for too few calls or turns: 2 of 6 operations."
    )


def test_many_suspects_widen_the_interval_as_students_table_says():
    # With 4 degrees of freedom, t is 2.776 at 2.5 % and 4.604 at 0.5 %.
    found = Ratio(value=2, low=2 * math.exp(-0.2776), gross=0, stretches=5)
    assert found.least(1) == pytest.approx(found.low)
    assert found.least(5) == pytest.approx(2 * math.exp(-0.4604), rel=1e-3)


@given(st.floats(1, 1e6))
def test_a_lower_bound_is_never_rounded_up(factor):
    shown = float(at_least(factor).split()[-1].rstrip("×").replace(",", ""))
    assert 0.9 * factor < shown <= factor * (1 + 1e-12)


@pytest.mark.parametrize(
    ("hosts", "who"), [(("local",), "this host"), (("local", "pi"), "the host local")]
)
def test_a_warning_names_the_local_host_if_there_are_others(tmp_path, hosts, who):
    run = write_evidence(tmp_path / "run", {"kem mlkem512": 20}, hosts=hosts, rounds=2)
    rebuild_bench(run)
    assert any(f"rows of {who} have" in text for text in read_bench(run).manifest.warnings)
