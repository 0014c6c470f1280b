"""`pqtls budget` on invented runs, whose figures can be worked out by hand."""

import csv
import io
import shutil

import numpy as np
import pytest

from pqtls.analysis.budget.costs import missed_with
from pqtls.analysis.tables.latency.deadlines import Times
from tests.conftest import ROOT
from tests.support.command import pqtls
from tests.support.dashboard.runs import FORMULA, around, cell, write_run
from tests.support.predict.chip import write_chip

STORED = ROOT / "tests/fixtures/runs"
METER = ("--every", "15min", "--resumed", "90%")
CLASSICAL, QUANTUM = ("x25519", "ecdsap256"), ("mlkem768", "mldsa65")


def one(pair, size, times_ms=None, **more):
    """A quarter of its bytes go up. Its first byte comes 50 ms after `times_ms`."""
    sizes = {"connection_bytes": size, "connection_bytes_up": size / 4}
    sizes |= {"connection_bytes_down": 3 * size / 4, "client_cpu_ms": 2}
    return cell(*pair, times_ms or around(100, n=100), last_ms=50, **sizes | more)


def twins(pair, full, resumed, times_ms=None, mode="", sessions="tickets", **more):
    return [
        one(pair, full, times_ms, mode=mode or "full", sessions=sessions, **more),
        one(
            pair, resumed, mode="+".join(filter(None, (mode, "resumed"))), sessions=sessions, **more
        ),
    ]


def rows(*arguments, status=0):
    text = pqtls("budget", *arguments, "--csv", status=status).stdout
    return {row["choice"].partition("@")[0]: row for row in csv.DictReader(io.StringIO(text))}


def words(*arguments, status=0):
    done = pqtls("budget", *arguments, status=status, columns=80)
    assert all(len(line) <= 80 for line in (done.stdout + done.stderr).splitlines())
    return " ".join((done.stdout + done.stderr).split())


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    cells = [*twins(CLASSICAL, 5000, 2000), *twins(QUANTUM, 30_000, 10_000)]
    cells += twins(CLASSICAL, 4000, 1000, sessions="cache")
    cells += twins(QUANTUM, 20_000, 4000, sessions="cache")
    return write_run(tmp_path_factory.mktemp("budget") / "fleet", cells)


@pytest.fixture(scope="module")
def chip(tmp_path_factory):
    return write_chip(tmp_path_factory.mktemp("budget") / "chip")


def test_a_month_mixes_the_two_cells_and_has_the_baseline_of_its_settings(fleet):
    found = rows(fleet, *METER, "--cap", "5MB")
    months = {name: int(row["monthly_bytes"]) for name, row in found.items()}
    assert months == {
        "x25519-ecdsap256+tickets": 288 * 5000 + 2592 * 2000,
        "mlkem768-mldsa65+tickets": 288 * 30_000 + 2592 * 10_000,
        "x25519-ecdsap256+cache": 288 * 4000 + 2592 * 1000,
        "mlkem768-mldsa65+cache": 288 * 20_000 + 2592 * 4000,
    }
    assert [row["fits"] for row in found.values()] == ["no", "no", "yes", "no"]
    row = found["mlkem768-mldsa65+cache"]
    assert row["baseline"] == "x25519-ecdsap256+cache@rtt=50ms"
    assert float(row["bytes_over_baseline"]) == pytest.approx(5600 / 1300)
    assert int(row["monthly_bytes_up"]) == 2880 * 1400
    assert row["monthly_energy_j"] == row["missed_share"] == row["host"] == ""


def test_the_interval_that_it_names_is_the_shortest_that_fits(fleet):
    text = words(fleet, *METER, "--cap", "1MB", status=1)
    # 2,592,000 s × 1,300 bytes / 1 MB is 56.16 minutes.
    assert "No choice fits. The nearest choice is x25519 × ecdsap256 (cache)." in text
    assert "--every 57min" in text
    assert "wholly post-quantum choice is mlkem768 × mldsa65 (cache)" in text
    assert "--every 4h2min" in text
    for every, status in (("57min", 0), ("56min", 1)):
        rows(fleet, "--every", every, "--resumed", "0.9", "--cap", "1MB", status=status)


def test_no_interval_cures_a_missed_deadline(tmp_path):
    run = write_run(tmp_path / "run", twins(CLASSICAL, 5000, 2000, around(3000, n=100)))
    limits = (*METER, "--cap", "1MB", "--deadline", "2s")
    (row,) = rows(run, *limits, status=1).values()
    assert (row["missed_share"], row["monthly_missed"], row["fits_every_s"]) == ("0.1", "288", "")
    text = words(run, *limits, status=1)
    assert "never a missed deadline" in text
    assert "--every" not in text
    assert "1 of 1 choice fits" in words(run, *METER, "--deadline", "2s", "--max-missed", "20%")


def test_a_sample_that_cannot_tell_says_so(tmp_path):
    few = one(CLASSICAL, 1000, around(100, n=10), link="rtt=50ms,loss=5%")
    run = write_run(tmp_path / "run", [few])
    limits = ("--every", "15min", "--cap", "3MB", "--deadline", "2s")
    (row,) = rows(run, *limits, status=1).values()
    # None of the ten met a loss, and 1,000 bytes each would fit.
    assert (row["within_cap"], row["within_deadline"]) == ("unsettled", "unsettled")
    assert float(row["missed_share_high"]) == pytest.approx(1 - 0.025**0.1, abs=1e-6)
    text = words(run, *limits, status=1)
    assert "No choice is shown to fit" in text
    assert "larger -n. Even with no miss, 5 % takes up to -n 72." in text


def test_a_chip_signs_and_verifies_the_chain_in_the_deadline_and_the_energy(tmp_path, chip):
    both = twins(CLASSICAL, 5000, 2000, mode="mutual", chain="intermediate", why_client_ms=30)
    run = write_run(tmp_path / "run", both)
    (row,) = rows(run, chip, *METER, "--radio", "2uJ/B").values()
    kem_ms, sig_ms = 300 + 310, 3 * 400 + 100
    assert float(row["full_computing_ms"]) == kem_ms + sig_ms
    assert float(row["resumed_computing_ms"]) == kem_ms
    computing_j, radio_j = 0.1 * (2880 * kem_ms + 288 * sig_ms) / 1000, 2e-6 * 2880 * 2300
    assert float(row["monthly_energy_j"]) == pytest.approx(computing_j + radio_j)
    assert row["energy_basis"] == "estimate"
    # The run took 150 ms, of which 30 were its own client's.
    for deadline, share in (("2025ms", "0.1"), ("2035ms", "0")):
        arguments = (run, "--device", chip, *METER, "--deadline", deadline, "--max-missed", "100%")
        assert [row["missed_share"] for row in rows(*arguments).values()] == [share]
    (row,) = rows(run, chip, *METER, "--radio", "1W", "--power", "0.2W").values()
    assert float(row["monthly_computing_j"]) == pytest.approx(2 * computing_j)
    assert float(row["monthly_radio_j"]) == pytest.approx(10 * computing_j + 2880 * 0.12)


def test_the_slow_signatures_of_a_bench_miss_the_deadline(tmp_path, chip):
    run = write_run(tmp_path / "run", [one(QUANTUM, 20_000, mode="mutual")])
    # 360 ms go to all else. The slower half of the signatures rises from 250 ms to 1,000 at p99.
    (row,) = rows(run, chip, "--every", "1h", "--deadline", "985ms", status=1).values()
    assert float(row["missed_share"]) == pytest.approx(0.255, abs=0.006)
    assert float(row["missed_share_low"]) < 0.2 < 0.31 < float(row["missed_share_high"])


def test_what_is_unknown_is_empty_and_names_its_flag(fleet, tmp_path):
    text = words(fleet, *METER, "--energy", "1kJ", status=1)
    assert all(part in text for part in ("--power", "--radio", "A figure is unknown for 4 choices"))
    small = write_chip(tmp_path / "small", ram_bytes=30_000)
    run = write_run(tmp_path / "run", [one(QUANTUM, 100), one(("x25519", "ed25519"), 100)])
    large, untimed = rows(run, small, "--every", "1d", "--deadline", "9s", status=1).values()
    assert (large["fits"], large["within_chip"], large["within_deadline"]) == ("no", "no", "yes")
    assert (untimed["fits"], untimed["missed_share"]) == ("unknown", "")
    assert untimed["monthly_bytes"] == "3000"
    assert "--sig ed25519" in untimed["warnings"]


def test_a_full_handshake_without_tickets_is_never_mixed_in(tmp_path):
    cells = [one(CLASSICAL, 3000, mode="mutual"), one(CLASSICAL, 2000, mode="mutual+resumed")]
    run = write_run(tmp_path / "run", cells)
    assert "--mode mutual --sessions tickets" in words(run, *METER, status=2)
    assert list(rows(run, "--every", "1h")) == ["x25519-ecdsap256+mutual"]
    rest = write_run(tmp_path / "rest", [one(CLASSICAL, 5000, mode="mutual", sessions="tickets")])
    (row,) = rows(run, rest, *METER).values()
    assert int(row["monthly_bytes"]) == 2880 * 2300


def test_early_data_and_quic_are_choices_of_their_own(tmp_path, chip):
    cells = [*twins(CLASSICAL, 5000, 2000), one(CLASSICAL, 1000, mode="early-data")]
    cells += twins(CLASSICAL, 8000, 6000, transport="quic")
    found = rows(write_run(tmp_path / "run", cells), chip, *METER, "--deadline", "5s")
    assert [int(row["monthly_bytes"]) / 2880 for row in found.values()] == [2300, 1400, 6200]
    assert {row["fits"] for row in found.values()} == {"yes"}


def test_the_choices_on_a_link_are_timed_to_the_same_point(tmp_path):
    cells = [*twins(CLASSICAL, 5000, 2000), one(CLASSICAL, 1000, mode="early-data")]
    found = rows(write_run(tmp_path / "run", cells), *METER, "--deadline", "130ms", status=1)
    assert {(row["resumed_time"], row["missed_share"]) for row in found.values()} == {
        ("first_byte_ms", "1")
    }


def test_a_short_bench_does_not_rule_out_a_slower_call():
    times = Times(*[np.full(2000, 1000.0)] * 2, np.linspace(0, 60, 2000), 1.0)
    few, many = (missed_with(times, 2000, np.linspace(200, 900, n)) for n in (30, 3000))
    assert few.value == many.value == 0
    assert few.high >= 1 - 0.025 ** (1 / 30) > 0.01 > many.high
    assert missed_with(times, 2000, np.linspace(200, 210, 5)).high < 0.01


def test_a_choice_that_may_be_in_time_is_nearer_than_one_far_over_the_cap(tmp_path):
    cells = [one(CLASSICAL, 1000, [100] * 47 + [3000] * 6 + [100] * 47), one(QUANTUM, 900_000)]
    limits = ("--every", "15min", "--cap", "5MB", "--deadline", "2s")
    run = write_run(tmp_path / "run", cells)
    assert "The nearest choice is x25519 × ecdsap256" in words(run, *limits, status=1)
    text = words(run, "--every", "1h", "--cap", "1kB", status=1)
    assert "not fit even with one connection a year" in text


def test_the_csv_carries_the_warnings_of_its_run():
    (row, *_) = rows(STORED / "format-1", "--every", "1h").values()
    assert "may be slightly too low" in row["warnings"]


def test_stopped_cells_are_named_and_a_failed_one_gives_status_1(tmp_path):
    cells = [one(CLASSICAL, 1000), cell("mceliece348864", "mldsa65", unsupported="Too large.")]
    limits = ("--every", "1h", "--cap", "5MB")
    assert "unsupported. Too large." in words(write_run(tmp_path / "a", cells), *limits)
    cells.append(one(QUANTUM, 1, [1], outcome="failed", failure="proof", reason="No."))
    found = rows(write_run(tmp_path / "b", cells), *limits, status=1)
    assert [(row["outcome"], row["monthly_bytes"]) for row in found.values()] == [
        *(("ok", "720000"), ("unsupported", ""), ("failed", "")),
    ]


def test_each_link_is_judged_by_itself(tmp_path):
    cells = [one(CLASSICAL, 1000), one(CLASSICAL, 1000, around(3000, n=100), link="nb-iot")]
    text = words(write_run(tmp_path / "run", cells), "--every", "1h", "--deadline", "2s", status=1)
    assert "1 of 1 choice fits" in text
    assert "No one choice is shown to fit on all 2 links." in text


def test_a_links_name_means_one_thing_and_stays_text(tmp_path):
    a = write_run(tmp_path / "a", [one(CLASSICAL, 1000)], link_name=FORMULA)
    b = write_run(tmp_path / "b", [one(QUANTUM, 1000, link="4g")], link_name=FORMULA)
    assert [row["link"] for row in rows(a, "--every", "1h").values()] == [f"'{FORMULA}"]
    assert "is not the same in" in words(a, b, "--every", "1h", status=2)


def test_a_classical_client_makes_a_choice_only_partly_post_quantum(tmp_path):
    cells = [one(CLASSICAL, 1000, mode="mutual"), one(CLASSICAL, 9000, mode="mutual:mldsa65")]
    cells += [one(QUANTUM, 9000, mode="mutual:ecdsap256"), one(QUANTUM, 20_000, mode="mutual")]
    found = rows(write_run(tmp_path / "run", cells), "--every", "1h").values()
    assert [row["post_quantum"] for row in found] == ["no", "partly", "partly", "wholly"]
    assert {row["baseline"] for row in found} == {"x25519-ecdsap256+mutual@rtt=50ms"}


def test_an_own_chain_has_unknown_issuers(tmp_path, chip):
    run = write_run(tmp_path / "run", [one(QUANTUM, 9000, chain="own:shop")])
    limits = ("--every", "1h", "--deadline", "2s")
    (row,) = rows(run, chip, *limits, status=1).values()
    assert (row["post_quantum"], row["fits"]) == ("partly", "unknown")
    assert "--chain intermediate" in row["warnings"]
    assert [row["fits"] for row in rows(run, chip, *limits, "--device", "none").values()] == ["yes"]


def test_the_chain_of_an_own_server_is_not_taken_for_a_leaf(chip):
    row = rows(STORED / "format-1-own-server", chip, "--every", "1h")["x25519-ecdsap256"]
    assert row["monthly_bytes"]
    assert row["full_computing_ms"] == ""


def test_the_user_may_name_the_baseline(fleet):
    found = rows(fleet, *METER, "--baseline", "x25519-ecdsap256+tickets")
    assert float(found["x25519-ecdsap256+cache"]["bytes_over_baseline"]) == round(1300 / 2300, 6)
    assert "several choices" in words(fleet, *METER, "--baseline", "x25519-ecdsap256", status=2)


def test_the_longest_names_fit_80_columns(tmp_path):
    pair, more = ("SecP384r1MLKEM1024", "sphincsshake256fsimple"), {"mode": "mutual:mldsa87"}
    more |= {"chain": "web:rsa2048:mldsa44", "client_chain": "intermediate", "cipher": "chacha20"}
    cells = [*twins(pair, 16_000_000, 16_000_000, **more), *twins(CLASSICAL, 5000, 2000)]
    limits = ("--every", "1s", "--resumed", "50%", "--cap", "1kB", "--deadline", "1ms")
    limits += ("--energy", "1mJ", "--radio", "1uJ/B", "--power", "1W")
    assert "41,500" in words(write_run(tmp_path / "run", cells), *limits, status=1)


def test_shards_of_format_1_have_their_bytes_from_the_evidence(tmp_path):
    shards = [STORED / f"format-1-shard-{number}" for number in (1, 2)]
    found = rows(*shards, "--every", "30d")
    summaries = (
        csv.DictReader((shard / "summary.csv").read_text().splitlines()) for shard in shards
    )
    wire = {row["cell_id"]: float(row["wire_bytes"]) for own in summaries for row in own}
    assert found.keys() == wire.keys()
    # The request, the response and the close come after `wire_bytes`.
    assert all(300 < float(found[name]["monthly_bytes"]) - wire[name] < 900 for name in wire)
    bare = shutil.copytree(shards[0], tmp_path / "bare", ignore=shutil.ignore_patterns("evidence"))
    limits = ("--every", "1h", "--cap", "5MB")
    assert {row["fits"] for row in rows(bare, *limits, status=1).values()} == {"unknown"}
    assert "its bytes are unknown" in words(bare, *limits, status=1)


@pytest.mark.parametrize(
    ("folder", "flags", "expected"),
    [
        ("format-2-chip", "--every 1h", "has no measured handshakes"),
        ("format-2-capacity", "--every 1h", "has no measured handshakes"),
        ("format-1-own-server", "--every 1h --resumed 1", "your own server"),
        ("format-1", "--every 1h --resumed 90%", "--mode full,resumed --sessions tickets"),
        ("format-1", "--every 8d --resumed 90%", "at most 7 days"),
        ("format-1", "--every 1h --max-missed 1%", "Add --deadline"),
        ("format-1", "--every 1h --deadline 2s --max-missed 0", "Allow a small share"),
        ("format-2", "--every 1h --device pi", "The hosts are local"),
        ("format-1", "--every 1h --baseline rsa", "no choice of these runs"),
        ("format-1", "--every 15", "--every: '15' lacks a unit"),
    ],
)
def test_bad_input_names_its_remedy(folder, flags, expected):
    assert expected in words(STORED / folder, *flags.split(), status=2)


def test_a_chips_deadline_turns_at_the_time_that_predict_gives(chip):
    run, flags = STORED / "format-2", ("--device", chip, "--csv")
    predicted = csv.DictReader(io.StringIO(pqtls("predict", run, "--link", "none", *flags).stdout))
    (time_ms,) = (float(row["time_ms"]) for row in predicted if row["mode"] == "mutual")
    for factor, share in ((0.99, "1"), (1.01, "0")):
        limits = ("--every", "1h", "--deadline", f"{factor * time_ms}ms")
        found = csv.DictReader(io.StringIO(pqtls("budget", run, *limits, *flags, status=1).stdout))
        own = (row for row in found if row["choice"] == "mlkem768-ecdsap256+mutual")
        assert [row["missed_share"] for row in own] == [share]
