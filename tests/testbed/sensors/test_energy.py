"""The meters, on file trees in the kernel's formats. None of this has met real hardware."""

import json
import os
import shutil
import statistics

import pytest

from tests.support.bench.meters import chip, powered, put, zone
from tests.support.product import pqtls, rows

pytestmark = pytest.mark.slow

QUICK = ("bench", "--kem", "x25519", "--budget", "10ms", "--only", "operations")


def bench(tmp_path, *arguments, status=0):
    environment = os.environ | {"PQTLS_SYSFS": str(tmp_path / 'sys, "odd"')}
    return pqtls(*arguments, "--out", tmp_path / "out", env=environment, status=status)


@pytest.fixture
def root(bench_image, tmp_path):
    return tmp_path / 'sys, "odd"'


def table(tmp_path, name="operations"):
    return rows(tmp_path / "out/bench" / f"{name}.csv")


def host(tmp_path):
    return json.loads((tmp_path / "out/bench/bench.json").read_text())["hosts"]["local"]


def watts_found(tmp_path, column):
    """Of the KEM's operations: a call's energy over its mean time."""
    return statistics.median(float(r[column]) / float(r["mean_us"]) for r in table(tmp_path)[:4])


def test_rapl_counts_package_and_dram_above_idle_through_a_wrap_in_every_loop(root, tmp_path):
    # Idle and busy watts, and a range that a loop of 0.2 s overruns.
    domains = {
        ("intel-rapl:0", "package-0"): (1, 31, 5_000_000),
        ("intel-rapl:0/intel-rapl:0:0", "core"): (0.5, 25, 4_000_000),
        ("intel-rapl:0/intel-rapl:0:1", "dram"): (0.5, 10.5, 1_700_000),
        ("intel-rapl:1", "psys"): (9, 90, 15_000_000),
    }
    files = {zone(root, *names, spec[2]): spec for names, spec in domains.items()}
    total_uj = dict.fromkeys(files, 0.0)

    def update(seconds, busy):
        for file, spec in files.items():
            total_uj[file] += seconds * spec[busy] * 1e6
            put(file, int(total_uj[file]) % spec[2])

    with powered(root, update):
        more = ("operations,handshakes", "--sig", "ed25519", "--message", "5kB")
        shown = bench(tmp_path, *QUICK[:-1], *more)
    assert "Energy is measured by RAPL package and DRAM" in shown.stdout
    assert watts_found(tmp_path, "energy_uj") == pytest.approx(40, rel=0.15)
    assert watts_found(tmp_path, "dram_uj") == pytest.approx(10, rel=0.15)
    client, server, both = table(tmp_path, "handshakes")
    assert {row["energy_basis"] for row in (*table(tmp_path)[:8], client, server, both)} == {
        "measured"
    }
    sides_uj = float(client["energy_uj"]) + float(server["energy_uj"])
    assert sides_uj == pytest.approx(float(both["energy_uj"]), rel=1e-4)
    chosen = [row for row in table(tmp_path) if row["message_bytes"] == "5000"]
    assert [row["energy_basis"] for row in chosen] == ["measured"] * 8  # With the three ciphers.
    assert statistics.median(float(r["power_w"]) for r in chosen) == pytest.approx(40, rel=0.15)


def test_an_ina_sensor_is_used_until_it_vanishes(root, tmp_path):
    chip(root, 0, "cpu_thermal", temp1_input=45000)
    sensor = chip(root, 1, "ina219", power1_input=2_700_000, shunt_resistor=100000)
    evidence = tmp_path / "out/bench/evidence.jsonl"

    def update(_, busy):
        if evidence.exists() and b'"kind":"kem"' in evidence.read_bytes():
            shutil.rmtree(sensor, ignore_errors=True)
        else:
            put(sensor / "power1_input", 3_900_000 if busy else 2_700_000)

    with powered(root, update):
        shown = bench(tmp_path, *QUICK, "--sig", "ed25519", "--aead", "ascon")
    before, after = table(tmp_path)[:4], table(tmp_path)[-8:]
    assert {(row["energy_basis"], row["energy_note"]) for row in before} == {
        ("measured", "INA219 at hwmon1")
    }
    assert {(row["energy_uj"], row["energy_basis"], row["outcome"]) for row in after} == {
        ("", "", "ok")
    }
    assert "has vanished (ENOENT)" in after[0]["energy_note"]
    assert "Warning: Energy: the meter of this host gave no figure" in shown.stderr
    assert watts_found(tmp_path, "energy_uj") == pytest.approx(1.2, rel=0.1)
    assert watts_found(tmp_path, "energy_with_idle_uj") == pytest.approx(3.9, rel=0.05)
    for column, watts in (("power_w", 1.2), ("idle_w", 2.7)):
        assert statistics.median(float(r[column]) for r in before) == pytest.approx(watts, rel=0.1)
    assert {(r["power_w"], r["idle_w"], r["energy_with_idle_uj"]) for r in after} == {("", "", "")}


@pytest.mark.parametrize(("shunt_ohms", "basis"), [(0.1, ""), (0.02, "measured")])
def test_an_ina226_that_clips_gives_no_measured_figure(root, tmp_path, shunt_ohms, basis):
    """A Pi 4 at 5 V draws 0.54 A when idle and 1.2 A when busy. The chip reads up to 81.92 mV."""
    sensor = chip(root, 1, "ina226", power1_input=2_700_000, in0_input=0)

    def update(_, busy):
        shunt_mv = min(81.92, (1200 if busy else 540) * shunt_ohms)
        put(sensor / "in0_input", round(shunt_mv))
        put(sensor / "power1_input", round(5000 * shunt_mv / shunt_ohms))

    with powered(root, update):
        bench(tmp_path, *QUICK)
    assert {row["energy_basis"] for row in table(tmp_path)} == {basis}
    if basis:
        assert watts_found(tmp_path, "energy_uj") == pytest.approx(3.3, rel=0.1)
    else:
        assert {row["energy_uj"] for row in table(tmp_path)} == {""}
        assert "its shunt had 82 mV" in table(tmp_path)[0]["energy_note"]


def test_a_rapl_domain_that_vanishes_gives_no_figure(root, tmp_path):
    counter = zone(root, "intel-rapl:0", "package-0")

    def update(_, busy):
        if busy:
            counter.unlink(missing_ok=True)

    with powered(root, update):
        bench(tmp_path, *QUICK, "--power", "3W")
    assert len(table(tmp_path)) == 4
    for row in table(tmp_path):
        assert row["energy_basis"] == "estimate"
        assert "package-0 has vanished" in row["energy_note"]


@pytest.mark.parametrize(
    ("meter", "words"), [("rapl", "package-0 cannot be read"), ("hwmon3", "no power1_input")]
)
def test_a_meter_that_cannot_be_read_leaves_the_column_empty(root, tmp_path, meter, words):
    if meter == "rapl":
        zone(root, "intel-rapl:0", "package-0").chmod(0)
    else:
        (chip(root, 3, "ina226", power1_input=1) / "power1_input").chmod(0)
    assert words in bench(tmp_path, *QUICK, "--meter", meter, status=2).stderr
    assert words in bench(tmp_path, *QUICK).stdout
    assert host(tmp_path)["meter"] is None
    assert {(row["energy_uj"], row["energy_basis"]) for row in table(tmp_path)} == {("", "")}


def test_of_several_meters_none_is_guessed(root, tmp_path):
    for number in (1, 2):
        chip(root, number, "ina226", power1_input=1_000_000)
    assert "Choose one with --meter: hwmon1, hwmon2" in bench(tmp_path, *QUICK).stdout
    assert "Choose from hwmon1, hwmon2" in bench(tmp_path, *QUICK, "--meter=rapl", status=2).stderr


def test_a_power_figure_gives_an_estimate_that_says_so(root, tmp_path):
    pair = ("--kem", "x25519", "--sig", "ed25519", "--aead", "ascon", "--budget", "10ms")
    bench(tmp_path, "bench", *pair)
    assert {row["energy_uj"] for row in table(tmp_path)} == {""}
    times = [row["mean_us"] for row in table(tmp_path)]

    shown = bench(tmp_path, "bench", *pair, "--power", "79.2 mW", "--radio", "100nJ/bit")
    assert [row["mean_us"] for row in table(tmp_path)] == times
    exchanges = [*table(tmp_path, "handshakes"), *table(tmp_path, "suites")]
    for row in (*table(tmp_path), *exchanges):
        assert float(row["energy_uj"]) == pytest.approx(0.0792 * float(row["mean_us"]), abs=1e-3)
        assert (row["energy_basis"], row["energy_note"][:8]) == ("estimate", "Estimate")
        assert (row["power_w"], row["idle_w"], row["energy_with_idle_uj"]) == ("0.0792", "", "")
    for row in exchanges:
        bits = 8 * (int(row["sent_bytes"]) + int(row["received_bytes"]))
        assert float(row["radio_estimate_uj"]) == pytest.approx(bits / 10)
    # Each heading of an energy has the mark beneath it.
    assert shown.stdout.count("Computing µJ") >= 4
    assert shown.stdout.count("µJ") == shown.stdout.count("(estimate)")
