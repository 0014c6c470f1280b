"""Whole runs through real netem: in Docker, and between two hosts, in the virtual machine.

Each is made twice, as a user makes it. For the second, the kernel is kept from loading netem, so
that pqtls takes the emulator. The machine's clock counts instructions, so the figures depend
neither on the real CPU's speed nor on its other work.
"""

import contextlib

import pytest

from pqtls.testbed.topology.two_hosts.checks import hosts
from tests.support.hosts import wiring
from tests.support.hosts.runs import hosts_file, left_as_found
from tests.support.product import manifest, pqtls, summary
from tests.support.vm.machine import BOOT_S
from tests.support.vm.system import PATIENT
from tests.support.vm.two_hosts import virtual_hosts

pytestmark = [pytest.mark.slow, pytest.mark.untimed]

# This pair computes briefly, and equally long each time, so the link makes nearly all of a figure.
CELLS = ("--kem", "mlkem768", "--sig", "ed25519", "--mode", "full,hello-retry")
RUN = ("run", *CELLS, "--response", "20kB", "--link", "rtt=100ms", "--lanes", 1, "-n", 9)
ROUND_TRIPS = {"full": 1, "hello-retry": 2}  # RFC 8446, figures 1 and 2.
BACKENDS = ("netem", "emulator")


@pytest.fixture(scope="module")
def rig(image):
    with virtual_hosts(image) as rig:
        yield rig


def run_with_each_backend(rig, folder, environment, *options):
    for backend in BACKENDS:
        kernel = rig.without_netem() if backend == "emulator" else contextlib.nullcontext()
        with kernel, rig.steady_clock():
            pqtls(*RUN, *options, "--out", folder / backend, env=environment, command=PATIENT)
        assert manifest(folder / backend)["link_backend"] == backend


def assert_agreement(folder):
    netem, emulator = ({c["mode"]: c for c in summary(folder / name).values()} for name in BACKENDS)
    for mode, trips in ROUND_TRIPS.items():
        cells = netem[mode], emulator[mode]
        for cell in cells:
            assert (cell["outcome"], cell["n"], float(cell["round_trips"])) == ("ok", "9", trips)
        # TCP takes a round trip more. The response takes two, as it exceeds the initial window.
        for column, more in (("handshake_ms", 0), ("connect_ms", 1), ("last_byte_ms", 3)):
            netem_ms, emulator_ms = (float(cell[f"{column}_p50"]) for cell in cells)
            print(f"{mode} {column}: netem {netem_ms:.2f}, emulator {emulator_ms:.2f}")
            assert netem_ms == pytest.approx(emulator_ms, rel=0.03)
            assert 0 <= netem_ms - 100 * (trips + more) < 20


def test_netem_and_the_emulator_agree_in_docker(rig, tmp_path):
    with left_as_found(rig), rig.engine_of(rig.client) as environment:
        run_with_each_backend(rig, tmp_path, environment)
    assert_agreement(tmp_path)


def test_netem_and_the_emulator_agree_between_two_hosts_on_a_vlan_of_a_bond(rig, tmp_path):
    with (
        wiring.on_a_vlan_of_a_bond(rig.client),
        wiring.on_a_vlan_of_a_bond(rig.server),
        wiring.merging(rig.client),
        left_as_found(rig),
    ):
        run_with_each_backend(rig, tmp_path, rig.env, "--hosts", hosts_file(rig, tmp_path))
    assert manifest(tmp_path / "netem")["hosts"]["client"]["interface"] == "team.7"
    assert_agreement(tmp_path)


def test_netem_delays_quic_between_two_hosts(rig, tmp_path):
    cell = ("--kem", "x25519", "--sig", "mldsa44", "--transport", "quic", "--link", "rtt=100ms")
    where = ("--hosts", hosts_file(rig, tmp_path), "--lanes", 1, "--out", tmp_path / "run")
    with left_as_found(rig), rig.steady_clock():
        pqtls("run", *cell, *where, "-n", 3, env=rig.env, command=PATIENT)
    (row,) = summary(tmp_path / "run").values()
    assert (manifest(tmp_path / "run")["link_backend"], row["round_trips"]) == ("netem", "2")
    assert 200 <= float(row["handshake_ms_p50"]) < 300


def test_the_doctor_sees_a_blacklist_until_the_module_is_loaded(rig, monkeypatch):
    monkeypatch.setattr(hosts, "TIMEOUT_S", BOOT_S)  # The emulated CPU is slow.

    def links():
        return hosts.judge_modules(hosts.read_facts(rig.system))

    with rig.without_netem():
        assert "A blacklist keeps it from loading. Run `sudo modprobe -a sch_netem`" in links().text
        rig.system.run("modprobe", "-a", "sch_netem")
        assert links().text == "shaped by tc netem"
