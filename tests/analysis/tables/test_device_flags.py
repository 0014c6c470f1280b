"""From readings to flags, columns and warnings."""

import json
import math
import os
import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pqtls.analysis.compare.differences import device_differences
from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.store import devices
from pqtls.analysis.store.device_facts import device_facts
from pqtls.analysis.store.devices import Device, Identity, Reading, cell_columns, write_devices
from pqtls.analysis.tables.results import read_run, run_warnings
from tests.conftest import ROOT
from tests.support.device.trees import PI4_FEATURES, PI5_FEATURES, Firmware
from tests.support.product import pqtls, rows

pytestmark = pytest.mark.slow

STORED = ROOT / "tests/fixtures/runs/format-1"
PI4 = Identity("pi-b", False, "Raspberry Pi 4 Model B", "Cortex-A72", PI4_FEATURES, "6.12")


def pi(*flags, identity=PI4, **more):
    more = {"temperature_c": 50.0, "governor": "ondemand", "firmware_mhz": 1800} | more
    return Device(
        identity, tuple(Reading(i, firmware_flags=f, **more) for i, f in enumerate(flags))
    )


@pytest.mark.parametrize(
    ("before", "after", "under_voltage", "throttled"),
    [
        (0, 0, False, False),
        (0, 0x50000, True, True),
        (0, 0x20000, False, True),
        (0, 0x80008, False, True),
        (0x50005, 0x50000, True, True),
        (0x50000, 0x50000, None, None),
        (0x50000, 0x70000, None, True),
        (0xE0000, 0xE0000, False, None),
        (0x50000, 0, None, None),  # Someone has cleared them, at an unknown time.
        (None, 0x50000, None, None),
        (0, None, None, None),
        (None, None, None, None),
    ],
)
def test_the_firmwares_bits_mean_what_its_manual_says(before, after, under_voltage, throttled):
    device = pi(before, after)
    assert (device.under_voltage, device.throttled) == (under_voltage, throttled)


def test_other_cpus_tell_by_a_counter_or_a_cooling_device():
    def throttled(field, *values):
        return Device(PI4, tuple(Reading(**{field: value}) for value in values)).throttled

    assert (throttled("throttle_count", 37, 37), throttled("throttle_count", 37, 38)) == (0, 1)
    assert (throttled("cooling_state", 0, 0), throttled("cooling_state", 0, 2)) == (None, True)


@given(
    dips=st.lists(st.tuples(st.floats(-30, 12), st.floats(0.01, 3)), max_size=3),
    first_poll_s=st.floats(0, 2),
    has_vcgencmd=st.booleans(),
)
def test_the_verdict_on_a_simulated_pi_is_never_wrong(dips, first_poll_s, has_vcgencmd):
    """A block of 10 s from time 0. The kernel polls and clears its copy every 2 s."""

    def dipped(start_s, end_s):
        return any(at <= end_s and at + length >= start_s for at, length in dips)

    def reading(now_s):
        poll_s = now_s - (now_s - first_poll_s) % 2
        own = dipped(now_s, now_s) | dipped(-math.inf, now_s) << 16
        copy = dipped(poll_s, poll_s) | dipped(poll_s - 2, poll_s) << 16
        return Reading(now_s, firmware_flags=own if has_vcgencmd else None, kernel_flags=copy)

    times_s = (0, 1.5, 3, 4.5, 6, 7.5, 9, 10) if devices.needs_watching(reading(0)) else (0, 10)
    verdict = Device(PI4, tuple(map(reading, times_s))).under_voltage
    if dipped(0, 10):
        assert verdict is not False
    if not dipped(-2, 10):
        assert verdict is not True
    if dipped(2.5, 8):
        assert verdict is True
    if has_vcgencmd and not dipped(-math.inf, 0):
        assert verdict == dipped(0, 10)


@pytest.mark.parametrize(
    ("throttled", "flag", "share"),
    [([0, 0], 0, 0), ([0, 1, 0, None], 1, 0.25), ([0, None], None, None), ([None], None, None)],
)
def test_a_cell_is_clean_only_if_every_attempt_is(throttled, flag, share):
    column = np.array(throttled, dtype=float)
    row = cell_columns(dict.fromkeys(devices.COLUMNS, column))
    assert (None if np.isnan(row["throttled"]) else row["throttled"]) == flag
    assert row.get("flagged_share") == share


def stored_with(folder, client, server):
    shutil.copytree(STORED, folder)
    write_devices(folder / "evidence/000001", {"client": client, "server": server})
    return folder


def new_warnings(folder):
    old = run_warnings([read_run(STORED)])
    return [text for text in run_warnings([read_run(folder)]) if text not in old]


@pytest.mark.parametrize(
    ("server", "words"),
    [
        (pi(0, 0), None),
        (pi(0, 0x50000), "Under-voltage: the server (pi-b) was short of power during 1 of 1 block"),
        (pi(0, 0xE0008, temperature_c=84.2), "slowed its CPU during 1 of 1 block, at up to 84 °C"),
        (pi(0x50000, 0x50000), "Not proven clean: the server (pi-b)"),
        (pi(None, None, voltage_alarm=0), "usermod -aG video"),
        (pi(None, None, identity=replace(PI4, emulated=True)), "Emulated: the server (pi-b)"),
        (replace(pi(0, 0), too_hot=True), "Not cooled: the server (pi-b)"),
    ],
)
def test_each_state_gives_one_warning_that_names_its_host(tmp_path, server, words):
    client = pi(0, 0, identity=replace(PI4, name="pi-a"))
    found = new_warnings(stored_with(tmp_path / "run", client, server))
    assert [words in text for text in found] == ([True] if words else [])


@pytest.mark.parametrize(("others_s", "busy"), [(1, False), (15, True)])
def test_other_work_on_a_server_of_its_own_is_noticed(tmp_path, others_s, busy):
    server = Device(PI4, (Reading(0, busy_s=100), Reading(10, busy_s=108 + others_s)))
    folder = stored_with(tmp_path / "run", pi(0, 0), server)
    run, block = (json.loads(path.read_text()) for path in _described(folder))
    run["hosts"]["server"] |= {"name": "pi-b", "cpus": 4}
    block["host"] |= {"seconds": 10, "server_cpu_s": 8}
    for path, data in zip(_described(folder), (run, block), strict=True):
        path.write_text(json.dumps(data))
    assert ["up to 1.5 of its 4 cores" in text for text in new_warnings(folder)] == [True] * busy


def _described(folder):
    return folder / "run.json", folder / "evidence/000001/block.json"


def test_a_comparison_names_what_differs_and_what_is_flagged(tmp_path):
    pi5 = replace(PI4, model="Raspberry Pi 5 Model B", features=PI5_FEATURES)
    old = stored_with(tmp_path / "old", pi(0, 0), pi(0, 0))
    steady = {"governor": "performance"}
    new = stored_with(tmp_path / "new", pi(0, 0, **steady), pi(0, 0x20002, identity=pi5, **steady))
    said = " ".join(device_differences(old, new))
    assert f"{new}: Throttled: the server" in said
    assert "the server's model was Raspberry Pi 4 Model B and is Raspberry Pi 5 Model B" in said
    assert "was asimd and is aes asimd pmull sha2" in said
    assert ": governor was ondemand and is performance;" in said
    assert not [text for text in device_differences(STORED, old) if "differ" in text]


def test_the_facts_say_never_only_of_what_is_proven(tmp_path):
    folder = stored_with(tmp_path / "run", pi(0, 0), pi(0x50000, 0x50000))
    board = "Raspberry Pi 4 Model B, Cortex-A72 (asimd); governor ondemand, 1,800 MHz, 50 °C"
    assert device_facts(folder) == [
        ("Device, client", f"{board}, never throttled, never under-volted"),
        ("Device, server", f"{board}, throttling unknown"),
    ]
    assert device_facts(STORED) == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (
            "{",
            "[",
        ),
        ("50.0", '"warm"'),
        ('"client"', '"other"'),
        ("at_s", "at"),
    ],
)
def test_damaged_readings_are_named(tmp_path, old, new):
    path = stored_with(tmp_path / "run", pi(0, 0), pi(0, 0)) / "evidence/000001/devices.json"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(PqtlsError, match=r"devices\.json is damaged"):
        new_warnings(tmp_path / "run")


def run_on_a_pi(tmp_path, *flags):
    """`flags` are the firmware's answers, two for each block."""
    firmware, folder = Firmware(tmp_path / "bin"), tmp_path / "run"
    firmware.flags(*flags)
    done = pqtls(
        *("run", "--kem", "x25519", "--sig", "ed25519", "-n", 3, "--out", folder),
        env=os.environ | {"PATH": firmware.path},
    )
    attempts = rows(folder / "handshakes.csv")
    blocks = {(row["block"], row["under_voltage"], row["outcome"]) for row in attempts}
    (cell,) = rows(folder / "summary.csv")
    return folder, done, sorted(blocks), cell


def test_a_block_in_which_the_voltage_dipped_is_measured_again(image, tmp_path):
    _, done, blocks, cell = run_on_a_pi(tmp_path, 0, 0x50000)
    assert blocks == [("1", "1", "disturbed"), ("2", "", "ok")]
    assert (cell["outcome"], cell["n"], cell["failures"]) == ("ok", "3", "0")
    assert (cell["disturbed"], cell["under_voltage"]) == ("3", "")
    assert "measured again" in done.stderr
    assert "Under-voltage" not in done.stderr


def test_a_host_that_is_always_short_of_power_is_itself_the_result(image, tmp_path):
    folder, done, blocks, cell = run_on_a_pi(tmp_path, 0x50005)
    assert blocks == [("1", "1", "disturbed"), ("2", "1", "disturbed"), ("3", "1", "ok")]
    assert (cell["n"], cell["under_voltage"], cell["flagged_share"]) == ("3", "1", "1")
    warning = "this host was short of power during 1 of 1 block"
    assert warning in done.stderr
    assert warning in (folder / "report.html").read_text()
    assert warning in pqtls("compare", folder, folder).stderr

    tables = [(folder / name).read_text() for name in ("handshakes.csv", "summary.csv")]
    pqtls("report", folder, "--rebuild")
    assert [(folder / name).read_text() for name in ("handshakes.csv", "summary.csv")] == tables
