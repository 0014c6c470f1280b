"""Two hosts on other networks than a plain cable: with a small MTU, and on a bridge."""

import contextlib
import subprocess
import sys

import pytest

from pqtls.analysis.store.manifest_file import read_manifest
from pqtls.testbed.engine.node import Node
from pqtls.testbed.engine.process import NetworkNode, Shell
from pqtls.testbed.topology.two_hosts.changes import end_half_closed
from tests.support.hosts import wiring
from tests.support.hosts.runs import hosts_file, left_as_found
from tests.support.product import manifest, measured, pqtls, summary, wait_for

pytestmark = [pytest.mark.slow, pytest.mark.untimed]

CELL = ("--kem", "mlkem768", "--sig", "mldsa65", "-n", 5)
LINKS = ("--link", "none", "--link", "rtt=40ms")
SERVER_BYTES = 10184  # Of that pair, by tests/fixtures/captures/client.csv.


def deploy_and_run(rig, folder):
    """What `deploy` printed, and the run's cells by their link."""
    hosts = ("--hosts", hosts_file(rig, folder))
    with left_as_found(rig):
        deployed = pqtls("deploy", *hosts, env=rig.env).stdout
        pqtls("run", *CELL, *LINKS, *hosts, "--out", folder / "out", env=rig.env)
    assert "Deployed." in deployed
    cells = {cell["link"]: cell for cell in summary(folder / "out").values()}
    for cell in cells.values():
        assert (cell["outcome"], cell["n"], cell["failures"]) == ("ok", "5", "0")
        assert float(cell["server_bytes"]) == SERVER_BYTES
    return deployed, cells


@pytest.mark.parametrize("narrow", [wiring.narrow_interfaces, wiring.narrow_hop])
def test_deploy_and_a_run_fit_themselves_to_an_mtu_of_1280(two_hosts, tmp_path, narrow):
    with narrow(two_hosts, 1280):
        deployed, cells = deploy_and_run(two_hosts, tmp_path)
    assert "The path carries packets of up to 1280 bytes" in deployed
    assert set(cells) == {"mtu=1280", "rtt=40ms,mtu=1280"}
    for (calibration,) in manifest(tmp_path / "out")["calibration"].values():
        assert calibration["up"]["mtu_bytes"] == calibration["down"]["mtu_bytes"] == 1280
    assert read_manifest(tmp_path / "out").unshaped_links == {"none", "mtu=1280"}
    for row in measured(tmp_path / "out"):
        # Each has 52 bytes of IP and TCP headers.
        assert int(row["server_segments"]) >= SERVER_BYTES / (1280 - 52)


def test_a_link_too_large_for_the_path_is_refused_with_the_size_that_fits(two_hosts, tmp_path):
    words = ("run", *CELL, "--link", "mtu=1400", "--hosts", hosts_file(two_hosts, tmp_path))
    with wiring.narrow_interfaces(two_hosts, 1280):
        said = pqtls(*words, env=two_hosts.env, cwd=tmp_path, status=2).stderr
    assert "carries only 1280. Ask for mtu=1280" in said


def test_deploy_and_a_run_work_on_a_bridge_whose_card_merges_packets(two_hosts, tmp_path):
    client, server = two_hosts.client, two_hosts.server
    with wiring.on_a_bridge(client), wiring.on_a_bridge(server), wiring.merging(client):
        _, cells = deploy_and_run(two_hosts, tmp_path)
    assert set(cells) == {"none", "rtt=40ms"}
    out = tmp_path / "out"
    assert {host["interface"] for host in manifest(out)["hosts"].values()} == {"br0"}

    # Had a merged packet come through, the reason would say where to look.
    recorded = (out / "run.json").read_text()
    (out / "run.json").write_text(recorded.replace('"mtu_bytes": 1500', '"mtu_bytes": 1400'))
    pqtls("report", out, "--rebuild", status=1)
    assert all("at the client's br0" in cell["reason"] for cell in summary(out).values())


CLOSE_ON_A_WORD = """
import socket, sys
with socket.create_server(("", 4433)) as server:
    print(flush=True)
    with server.accept()[0]:
        sys.stdin.readline()
"""


@pytest.mark.parametrize("may_kill", [True, False])
def test_half_closed_connections_are_gone_even_where_ss_cannot_kill(two_hosts, capfd, may_kill):
    """Without NET_ADMIN, `ss --kill` does as little as on a kernel that lacks the feature."""
    client, server, pipe = two_hosts.client, two_hosts.server, subprocess.PIPE
    lesser = () if may_kill else ("setpriv", "--bounding-set=-net_admin")
    place = NetworkNode(Node("server", (*server.prefix, *lesser)), server.measured_address)
    hold = f"exec 3<>/dev/tcp/{server.measured_address}/4433; echo; read"
    half_closed = ("ss", "--no-header", "--tcp", "state", "fin-wait-1", "sport", ":4433")
    with contextlib.ExitStack() as stack:
        ends = []
        for argv in (
            (*server.prefix, sys.executable, "-c", CLOSE_ON_A_WORD),
            (*client.prefix, "bash", "-c", hold),
        ):
            ends.append(stack.enter_context(subprocess.Popen(argv, stdin=pipe, stdout=pipe)))
            ends[-1].stdout.readline()
        shell = stack.enter_context(contextlib.closing(Shell(place)))
        # The server's FIN goes unanswered until this rule expires, 3 s after the wait has begun.
        rule = "INPUT -p tcp --sport 4433 -j DROP"
        client.run("iptables", "-I", *rule.split())
        lift = (*client.prefix, "sh", "-c", f"read _; sleep 3; iptables -D {rule}")
        lifter = stack.enter_context(subprocess.Popen(lift, stdin=pipe))
        ends[0].stdin.close()
        wait_for(lambda: server.run(*half_closed))
        lifter.stdin.close()
        end_half_closed(shell, f"dst {client.measured_address} and sport ge :4433")
        assert server.run(*half_closed) == ""
    assert may_kill or "Waiting for an earlier run's connections" in capfd.readouterr().err
