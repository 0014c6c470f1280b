"""A real lab whose two ends are set up wrongly, in another way for each cell."""

from dataclasses import replace

import pytest

from pqtls.testbed.engine.node import CommandError
from pqtls.testbed.scenario.resolver import resolve
from pqtls.testbed.stacks.client_program import ClientProgram
from pqtls.testbed.stacks.config import config_of
from pqtls.testbed.topology import lab_topology
from tests.support.in_process import run_here
from tests.support.product import measured, pqtls, rows, summary

pytestmark = pytest.mark.untimed

KEMS = "mlkem512,mlkem768,mlkem1024,kyber512,kyber768,kyber1024,x448,x25519"


@pytest.fixture(scope="module")
def cells(image, tmp_path_factory):
    other = tmp_path_factory.mktemp("other")
    pqtls("certs", "--sig", "falcon512", "--out", other)
    stranger = (other / "root.crt").read_bytes()

    def spoiled(cell, chain):
        client, server = {
            "mlkem512": ({"roots": stranger}, {}),
            "mlkem768": ({"host_name": "elsewhere"}, {}),
            "mlkem1024": ({}, {"group": "bikel1"}),
            "kyber512": ({"group": "hqc128"}, {"group": "hqc128"}),
            "kyber768": ({}, {"group": "nosuchgroup"}),
            "kyber1024": ({"sigalg": "mldsa44"}, {}),
        }.get(cell.kem.name, ({}, {}))
        ends = config_of(cell, chain)
        return replace(
            ends, client=replace(ends.client, **client), server=replace(ends.server, **server)
        )

    doomed, start, run = [], ClientProgram.start, ClientProgram.run

    def starting(self, setups, *more):
        doomed[:] = [i for i, (config, _) in enumerate(setups) if config.group == "x448"]
        start(self, setups, *more)

    def crashing(self, interface, orders, *more):
        """The one stand-in here: no real algorithm is known to crash the client."""
        for number, order in enumerate(orders):
            if order.setup in doomed:
                run(self, interface, orders[: number + 1], *more)
                raise CommandError("Segmentation fault", 139, "")
        return run(self, interface, orders, *more)

    folder = tmp_path_factory.mktemp("spoiled")
    scenario = resolve(kem=KEMS, sig="falcon512", n="60")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lab_topology, "config_of", spoiled)
        patch.setattr(ClientProgram, "start", starting)
        patch.setattr(ClientProgram, "run", crashing)
        run_here(scenario, folder)
    return folder, {cell["kem"]: cell for cell in summary(folder).values()}


@pytest.mark.parametrize(
    ("kem", "words"),
    [
        ("mlkem512", ["Wrong root", "nginx: tlsv1 alert"]),
        ("mlkem768", ["Wrong host name", "'elsewhere'", "nginx: ssl"]),
        ("mlkem1024", ["share no group", "only mlkem1024", "only bikel1", "no suitable key share"]),
        ("kyber512", ["group on the wire is hqc128, not kyber512"]),
        ("kyber768", ["nginx does not start", "nosuchgroup"]),
        ("kyber1024", ["no certificate for", "nginx: no s"]),
        ("x448", ["client crashed", "SIGSEGV"]),
    ],
)
def test_each_fault_fails_its_cell_with_its_reason(cells, kem, words):
    cell = cells[1][kem]
    assert (cell["outcome"], cell["connect_ms_p50"], cell["server_bytes"]) == ("failed", "", "")
    for word in words:
        assert word in cell["reason"]


def test_the_run_goes_on_and_a_broken_cell_is_not_tried_for_ever(cells):
    folder, by_kem = cells
    assert (by_kem["x25519"]["outcome"], by_kem["x25519"]["n"]) == ("ok", "60")
    attempts = [row for row in rows(folder / "handshakes.csv") if row["kem"] == "mlkem512"]
    assert [row["outcome"] for row in attempts] == ["failed"] * 3
    assert "7 failed" in pqtls("report", folder, status=1).stdout


def test_an_attempt_ends_at_its_time_limit(image, tmp_path):
    (file := tmp_path / "s.yaml").write_text(
        "kem: x25519\nsig: ed25519\nlink: rtt=400ms\ntimeout: 0.6s\n"
    )
    done = pqtls("run", file, "--out", tmp_path / "out", status=1)
    assert "Timed out" in done.stdout
    assert "0.6 s" in done.stdout
    attempts = measured(tmp_path / "out")
    assert attempts
    assert {(row["failure"], row["connect_ms"]) for row in attempts} == {("timeout", "")}
