"""`pqtls predict --device`: stored runs, with the invented chip of support/predict/chip.py."""

import csv
import io
import json
import shutil
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pqtls.analysis.model.algorithms import shipped_catalogue
from pqtls.analysis.predict.device.exchange import with_client
from pqtls.analysis.predict.device.operations import Call, by_call, tail_of
from pqtls.analysis.predict.device.radio import frame_counts
from pqtls.analysis.predict.device.steps import Place, client_steps
from pqtls.analysis.predict.device.table import device_predictions, what_a_bench_lacks
from pqtls.analysis.predict.replay import replay
from pqtls.analysis.predict.script import Script, Work, Write
from pqtls.analysis.predict.tcp import CannotPredict
from pqtls.analysis.store.bench_results import read_bench
from pqtls.analysis.tables.results import read_run
from pqtls.testbed.scenario.values.links import parse_link
from tests.conftest import ROOT
from tests.support.command import WIDE, pqtls
from tests.support.dashboard.runs import FORMULA
from tests.support.predict.chip import write_chip

SMALL = ROOT / "tests/fixtures/runs/format-1-modes"  # mlkem768 × ecdsap256, in every mode.
WEB = ROOT / "tests/fixtures/predict/modes"  # X25519MLKEM768 × mldsa65, with two certificates.
FAR = "rtt=1000ms,initcwnd=40"


@pytest.fixture(scope="module")
def chip(tmp_path_factory):
    return write_chip(tmp_path_factory.mktemp("device") / "chip")


def predicted(run, device, link):
    table = device_predictions(read_run(run), read_bench(device), [parse_link(link)])
    return table.set_index("mode")


def test_each_mode_takes_its_round_trips_and_its_operations(chip):
    table = predicted(SMALL, chip, FAR)
    kem, checks = 20 + 30, 2 * 400
    computing_ms = {"full": kem + checks, "mutual": kem + checks + 100, "resumed": kem}
    computing_ms |= {"early-data": kem, "hello-retry": 300 + kem + checks}
    computing_ms |= {"compressed": kem + checks}
    assert table["computing_ms"].to_dict() == computing_ms
    trips = dict.fromkeys(computing_ms, 3) | {"early-data": 2, "hello-retry": 4}
    # The servers of that run took up to 7 ms.
    waiting_ms = {mode: 1000 * count + 5 for mode, count in trips.items()}
    assert table["waiting_ms"].to_dict() == pytest.approx(waiting_ms, abs=5)
    assert table.loc["full", "connect_ms"] == pytest.approx(2000 + kem + checks, abs=4)
    assert set(table["emulated"]) == {1}


def test_the_chip_computes_while_the_rest_of_the_flight_arrives(chip):
    # The 22 kB after the ServerHello take 0.9 s, and the 3.4 kB after the chain take 0.14 s.
    table = predicted(WEB, chip, "rtt=600ms,rate=200kbit,initcwnd=40")
    bench = read_bench(chip)
    instant = replace(bench, operations=bench.operations.assign(median_us=1))
    link = parse_link("rtt=600ms,rate=200kbit,initcwnd=40")
    bare = device_predictions(read_run(WEB), instant, [link]).set_index("mode")
    assert table.loc["full", "computing_ms"] == 320 + 340 + 3 * 80
    more_ms = table.loc["full", "connect_ms"] - bare.loc["full", "connect_ms"]
    # Key generation and the last check, and at most the two checks of the chain; never decaps.
    assert 320 + 80 <= more_ms + 0.1 <= 320 + 3 * 80


def script_of(client_ms):
    """A mutual handshake whose own client took so long at each place."""
    last = (Write(4000, client_ms), Write(3000, client_ms))
    flights = ((Write(1000, client_ms),), (Write(6000, 1),), last)
    return Script(flights, (Work(1000, client_ms), Work(4000, client_ms)))


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.floats(0, 5000), st.fixed_dictionaries(dict.fromkeys(Place, st.floats(0, 5000))))
def test_nothing_is_left_of_the_runs_own_client(own_ms, times_ms):
    times_ms[Place.REFUSED_HELLO] = 0
    link = parse_link("rtt=100ms")
    found = replay(with_client(script_of(own_ms), times_ms, 2000), link, 10)
    assert found.connect_ms == pytest.approx(200 + 1 + sum(times_ms.values()))


@pytest.mark.parametrize(("signed_bytes", "pauses"), [(2000, [0, 7]), (3500, [7, 0])])
def test_the_client_signs_before_the_write_in_which_its_signature_begins(signed_bytes, pauses):
    times_ms = dict.fromkeys(Place, 0) | {Place.CLIENT_VERIFY: 7}
    last = with_client(script_of(1), times_ms, signed_bytes).flights[-1]
    assert [write.after_ms for write in last] == pauses


def test_each_certificate_is_verified_with_its_issuers_algorithm():
    cell = {"kem": "k", "sig": "leaf", "mode": "mutual:own", "chain": "web:root:middle"}
    calls = [step.call[1:] for step in client_steps(cell) if step.call.operation != "import"]
    assert calls == [
        *(("k", "keygen"), ("k", "decaps"), ("root", "verify"), ("middle", "verify")),
        *(("leaf", "verify"), ("own", "sign")),
    ]
    with pytest.raises(CannotPredict, match="issuers"):
        list(client_steps(cell | {"chain": "own:shop"}))


def test_the_tail_is_that_of_signing_and_not_its_median(chip):
    table = predicted(WEB, chip, FAR)
    late_ms = table["tail_ms"] - table["time_ms"]
    assert (late_ms["full"], late_ms["mutual"]) == (0, pytest.approx(3 * 250, abs=0.01))


def test_peak_ram_is_the_stack_with_the_message_and_the_key(chip):
    table = predicted(WEB, chip, FAR)
    # The messages' sizes are in that run's summary.csv. Each algorithm has 100 static bytes.
    assert table["ram_bytes"][["resumed", "full", "mutual"]].to_dict() == {
        "resumed": 14_000 + 1216 + 2432 + 100,  # The ServerHello, and the KEM's secret key.
        "full": 58_000 + 18_352 + 1952 + 200,
        "mutual": 78_000 + 5509 + 4032 + 200,
    }
    assert table.loc["mutual", "ram_peak_at"] == "mldsa65 sign"
    assert list(table["flash_bytes"][["resumed", "full", "mutual"]]) == [15_000, 25_000, 30_000]


def test_a_handshake_can_overflow_a_chip_that_holds_each_operation(tmp_path):
    table = predicted(WEB, write_chip(tmp_path / "chip", ram_bytes=70_000), FAR)
    assert list(table["fits"][["resumed", "full"]]) == [1, 0]
    assert "8,504 bytes more RAM" in table.loc["full", "reason"]


def test_the_command_says_why_it_is_unknown_whether_the_code_fits(tmp_path):
    chip = write_chip(tmp_path / "chip", flash_bytes=20_000)
    fits = predicted(WEB, chip, FAR)["fits"]
    assert fits["resumed"] == 1 and fits.isna()["full"]
    said = " ".join(pqtls("predict", WEB, "--link", "geo", "--device", chip).stdout.split())
    assert " maybe " in said and "between 10,000 and 25,000 bytes of flash" in said


def test_the_radio_is_the_modems_power_or_the_users_figure_or_unknown(chip, tmp_path):
    for link, milliamperes in (("lte-m", 45), ("nb-iot,rtt=3s", 35)):
        row = predicted(SMALL, chip, link).loc["full"]
        assert row["radio_uj"] == pytest.approx(milliamperes * 3.7 * row["time_ms"])
        assert row["computing_uj"] == pytest.approx(100 * 850)  # 100 mW.
        assert row["energy_uj"] == pytest.approx(row["radio_uj"] + row["computing_uj"])
    assert predicted(SMALL, chip, "4g")[["radio_uj", "energy_uj"]].isna().all(axis=None)
    row = predicted(SMALL, write_chip(tmp_path / "chip", radio=2), "lte-m").loc["full"]
    assert row["radio_uj"] == 2 * (1414 + 1820 + 73 + 164)  # With the request and the response.


def test_each_direction_fills_its_own_frames():
    assert list(frame_counts(244, 245).values()) == [1 + 2, 2 + 2, 5 + 5]
    assert set(frame_counts(100, None).values()) == {None}


@pytest.mark.parametrize(
    ("figures", "on_chip", "tail"),
    [
        ({"n": 100, "p99_us": 11}, False, (11, "p99", True)),
        ({"n": 20}, False, (20, "slowest of 20", True)),
        ({"n": 19}, True, (20, "slowest of 19", False)),
        ({"n": 3, "min_us": 19.9}, False, (20, "slowest of 3", False)),
        ({"n": 3, "min_us": 19.9}, True, (20, "slowest of 3", True)),
    ],
)
def test_few_calls_give_a_sure_tail_only_on_a_chip_where_they_are_alike(figures, on_chip, tail):
    row = {"p99_us": None, "min_us": 5, "max_us": 20, "rejections_mean": None} | figures
    assert tail_of(row, on_chip) == tail


@pytest.mark.parametrize(
    ("about", "sure"),
    [
        ({"family": "falcon", "operation": "verify"}, True),
        ({"family": "falcon", "operation": "keygen"}, False),
        ({"family": "mldsa", "operation": "sign"}, False),  # With -flto, nothing counts its tries.
        ({"operation": "sign", "rejections_mean": 0.0}, False),
    ],
)
def test_one_lucky_call_is_no_sure_tail(about, sure):
    row = {"n": 1, "p99_us": None, "min_us": 20, "max_us": 20, "rejections_mean": None}
    assert tail_of(row | about, on_chip=True).sure == sure


def test_rsa_as_a_kem_does_not_stand_in_for_the_signature():
    row = {"algorithm": "rsa2048", "operation": "import", "outcome": "ok", "in_tls": 1}
    kinds = {"sig": 1, "kem": 2}
    found = by_call(
        row | {"kind": k, "median_us": t, "message_bytes": None} for k, t in kinds.items()
    )
    assert {kind: found[Call(kind, "rsa2048", "import")]["median_us"] for kind in kinds} == kinds


def test_an_algorithm_that_the_bench_lacks_is_named(chip):
    table = predicted(ROOT / "tests/fixtures/predict/pairs", chip, FAR)
    table = table.set_index("measured_cell_id")
    assert table.loc["x25519-falcon512", "outcome"] == "predicted"
    assert "did not time mldsa87" in table.loc["x25519-mldsa87", "reason"]
    assert table.loc["x25519-mldsa87", ["time_ms", "ram_bytes"]].isna().all()


def test_the_command_marks_the_chip_and_says_what_is_left_out(chip, tmp_path):
    done = pqtls("predict", SMALL, "--link", "lte-m", "--device", chip)
    assert "EMULATED Cortex-M0+" in done.stdout and "166.5 mW" in done.stdout
    assert "TLS library's own code" in done.stderr
    named = write_chip(tmp_path / "chip", name=FORMULA)
    done = pqtls("predict", SMALL, "--link", "4g", "--device", named, "--radio", "1uJ/B", "--csv")
    rows = {row["mode"]: row for row in csv.DictReader(io.StringIO(done.stdout))}
    assert (float(rows["full"]["radio_uj"]), rows["full"]["emulated"]) == (3471, "1")
    assert not rows["full"]["host"].startswith("=")


def test_a_chip_in_the_runs_folder_is_offered_and_changes_no_table(chip, tmp_path):
    run = shutil.copytree(SMALL, tmp_path / "run")
    shutil.copytree(chip / "bench", run / "bench")
    plain, beside = (pqtls("predict", each, "--link", "geo", "--csv") for each in (SMALL, run))
    assert plain.stdout == beside.stdout
    assert "--device" in beside.stderr and "--device" not in plain.stderr


def test_without_a_run_the_error_has_the_command_that_makes_one(chip):
    said = pqtls("predict", chip, "--link", "nb-iot", status=2).stderr
    words = said[said.index("pqtls run") :].split()
    assert set(words[3].split(",")) == {"x25519", "mlkem512", "mlkem768", "X25519MLKEM768"}
    assert set(words[5].split(",")) == {"ecdsap256", "mldsa65", "falcon512"}
    assert f"pqtls predict results/bytes --link nb-iot --device {chip}" in said


@pytest.mark.parametrize(
    ("flags", "remedy"),
    [(("--device", SMALL), "pqtls bench --target"), (("--radio", "1uJ"), "Add --device")],
)
def test_bad_input_names_its_remedy(flags, remedy):
    assert remedy in pqtls("predict", SMALL, "--link", "geo", *flags, status=2).stderr


def test_a_bench_of_signatures_alone_is_told_to_add_a_kem():
    signatures = {Call("sig", "mldsa44", "verify"), Call("kem", "rsa2048", "decaps")}
    assert what_a_bench_lacks(signatures, shipped_catalogue()).endswith("with --kem mlkem768.")
    whole = {*signatures, Call("kem", "hqc128", "decaps")}
    assert not what_a_bench_lacks(whole, shipped_catalogue())


def test_an_algorithm_that_failed_is_called_so_and_is_not_suggested_again(tmp_path):
    failed = ("x25519", "mlkem512", "mlkem768", "X25519MLKEM768")
    chip = write_chip(tmp_path / "chip", failed=failed)
    assert "mlkem768 failed in the bench" in predicted(SMALL, chip, FAR).loc["full", "reason"]
    said = " ".join(pqtls("predict", SMALL, "--link", "geo", "--device", chip).stderr.split())
    assert "mlkem768, x25519 failed" in said and said.count("--kem ANOTHER") == 2


def test_the_column_fits_says_yes_as_well_as_no(tmp_path):
    chip = write_chip(tmp_path / "chip", ram_bytes=70_000)
    shown = pqtls("predict", WEB, "--link", "geo", "--device", chip, columns=WIDE).stdout
    heading, *lines = shown[shown.rindex("\n", 0, shown.index(" Fits ")) + 1 :].splitlines()
    place = heading.index("Fits")
    assert {line[place:].split()[0] for line in lines[: lines.index("")]} == {"yes", "no"}


def test_an_unfinished_bench_is_told_to_resume_and_not_to_add_algorithms(tmp_path):
    chip = write_chip(tmp_path / "chip")
    setup, table = chip / "bench/bench.json", chip / "bench/operations.csv"
    setup.write_text(json.dumps(json.loads(setup.read_text()) | {"finished": None}))
    lines = table.read_text().splitlines(keepends=True)
    table.write_text("".join(line for line in lines if ",kem," not in line))
    said = pqtls("predict", SMALL, "--link", "geo", "--device", chip).stderr
    assert "Warning: chip is unfinished" in said and "--kem" not in said
    said = pqtls("predict", chip, "--link", "geo", status=2).stderr
    assert "The bench is unfinished" in said and "--kem" not in said
