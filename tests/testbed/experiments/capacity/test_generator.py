"""The load generator against the real nginx, one turn at a time."""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import kstest

from pqtls.analysis.model.capacity import Placement
from pqtls.analysis.store.capacity_evidence import Fate
from pqtls.analysis.store.evidence import CAPTURE, read_records
from pqtls.testbed.engine.node import HOST, CommandError, Node
from pqtls.testbed.engine.process import NetworkNode, Shell
from pqtls.testbed.engine.toolbox import pack
from pqtls.testbed.scenario.resolver import resolve
from tests.conftest import ROOT
from tests.support.capacity.lab import opened_connections, parts_for, under_load
from tests.support.link.containers import containers
from tests.support.product import wait_for

MODES = "full,mutual,resumed,early-data,hello-retry"
CELLS = resolve(kem="X25519MLKEM768", sig="ecdsap256", mode=MODES).cells
PLAIN = CELLS[0]
# The worker is the nginx whose parent is one too. Both times lie within its stop.
STOP = """for process in /proc/[0-9]*; do
    [ "$(cut -d ' ' -f 2,4 "$process/stat")" = "(nginx) $(cat /tmp/pqtls-server/nginx.pid)" ] &&
        worker=${process#/proc/}
done 2>/dev/null
sleep 0.4
kill -STOP "$worker"; sleep 0.01; date +%s.%N; sleep 0.2; date +%s.%N; kill -CONT "$worker"
"""
RELAY = """sh -c 'echo $$ >/tmp/input.pid; exec cat' | "$@" """
BUILD = """tar -x -C /tmp && cd /tmp/images &&
make SANITIZE=1 CFLAGS='-O1 -static-libasan -static-libubsan' BUILD=/tmp/bin \\
    /tmp/bin/pqtls-load /tmp/bin/pqtls-usage >&2 && tar -c -C /tmp bin"""


@pytest.fixture(scope="module")
def nodes(image):
    with containers(image) as nodes:
        yield nodes


@pytest.fixture(scope="module")
def parts(image, nodes):
    return parts_for(image, nodes, CELLS)


def test_a_stopped_server_shows_in_every_handshake_that_was_due_meanwhile(parts, nodes):
    with (
        under_load(parts, nodes, [PLAIN]) as offer,
        closing(Shell(NetworkNode(parts.server, ""))) as shell,
        ThreadPoolExecutor(1) as pool,
    ):
        offer(PLAIN, 100, 0.1)
        stopped = pool.submit(shell.run, "sh", "-c", STOP)
        turn = offer(PLAIN, 200, 2)
    from_ms, until_ms = (1e3 * (float(at) - turn.note.start_s) for at in stopped.result().split())
    due_ms, late_ms, connect_ms, _, fate = turn.arrivals
    meanwhile = (from_ms < due_ms) & (due_ms < until_ms)
    assert meanwhile.sum() > 20 and (fate == Fate.ANSWERED).all()
    assert (due_ms + connect_ms > until_ms)[meanwhile].all()
    # They were begun during the stop, and so did not wait for one another.
    assert np.mean((due_ms + late_ms < until_ms)[meanwhile]) > 0.5


def test_a_long_turn_ends_when_the_generators_input_closes(parts, nodes):
    """As it does when pqtls is killed. The whole turn would open 1,200 connections."""

    def hang_up():
        wait_for(lambda: opened_connections(parts.client.run) > before + 5)
        parts.client.run("sh", "-c", "kill $(cat /tmp/input.pid)")

    before = opened_connections(parts.client.run)
    relayed = parts.client.behind("sh", "-c", RELAY, "")
    with (
        pytest.raises(CommandError, match="The load generator"),
        ThreadPoolExecutor(1) as pool,
        under_load(replace(parts, client=relayed), nodes, [PLAIN]) as offer,
    ):
        pool.submit(hang_up)
        offer(PLAIN, 20, 60)
    assert before + 5 < opened_connections(parts.client.run) < before + 600


def test_arrivals_are_a_poisson_process_that_its_seed_fixes(parts, nodes):
    with under_load(parts, nodes, [PLAIN]) as offer:
        first, again, other = (offer(PLAIN, 600, 0.5, seed).arrivals.due_ms for seed in (5, 5, 6))
    assert first.tolist() == again.tolist() != other.tolist() and len(first) == 300
    assert kstest(np.diff(first), "expon", (0, 500 / 300)).pvalue > 0.01 and first[-1] <= 500


def test_no_connection_keeps_its_port_once_it_has_ended(parts, nodes):
    with under_load(parts, nodes, [PLAIN]) as offer:
        assert (offer(PLAIN, 500, 0.4).arrivals.fate == Fate.ANSWERED).all()
        time.sleep(0.1)
        for node in (parts.client, parts.server):
            assert not node.run("ss", "--no-header", "--tcp", "state", "connected").strip()


def test_what_outlasts_its_turn_is_given_up_and_the_next_turn_is_clean(parts, nodes):
    with under_load(parts, nodes, [PLAIN]) as offer:
        flooded = offer(PLAIN, 100_000, 0.05, patience_s=0.05).arrivals
        after = offer(PLAIN, 100, 0.2).arrivals
    assert {Fate.GIVEN_UP} <= set(flooded.fate) <= {Fate.ANSWERED, Fate.GIVEN_UP}
    assert (after.fate == Fate.ANSWERED).all()


def test_only_the_sample_is_captured_and_its_key_shares_come_from_a_pool(
    image, parts, nodes, tmp_path
):
    with under_load(parts, nodes, [PLAIN], folder=tmp_path) as offer:
        for _ in range(20):
            offer(PLAIN, 500, 0.01)
    fields = ("-e", "tls.handshake.extensions_key_share_key_exchange", "-e", "tls.handshake.type")
    command = ["docker", "run", "--rm", "-i", "--network=none", image, "tshark", "-r", "-"]
    command += ["-d", "tcp.port==4433,tls", "-Y", "tls.handshake.type<=2", "-T", "fields", *fields]
    with (tmp_path / CAPTURE).open("rb") as capture:
        said = subprocess.run(command, stdin=capture, capture_output=True, check=True, text=True)
    hellos = [line.split("\t") for line in said.stdout.splitlines() if not line.startswith("\t")]
    clients, servers = ([key for key, kind in hellos if kind[0] == end] for end in "12")
    assert (len(clients), len(set(clients))) == (21, 16)
    assert len(set(servers)) == 21  # The server does all its work each time.


def test_a_chain_that_does_not_verify_gets_no_load(image, parts, nodes, tmp_path):
    (stranger,) = resolve(kem="x25519", sig="ed25519").cells
    roots = parts_for(image, nodes, [stranger]).configs[stranger.setup].client.roots
    config = parts.configs[PLAIN.setup]
    wrong = {PLAIN.setup: replace(config, client=replace(config.client, roots=roots))}
    with under_load(replace(parts, configs=wrong), nodes, [PLAIN], folder=tmp_path) as offer:
        note = offer(PLAIN, 100, 0.1).note
    assert (note.broken, note.n) == (True, 0)
    assert [(each.stage, each.gave_up) for each in read_records(tmp_path)] == [("verify", True)]


def test_every_mode_on_two_threads_and_two_workers_trips_no_sanitizer(checks_image, parts, nodes):
    paths = [
        path
        for name in ("load", "client", "meter", "modules", "quic")
        for path in (ROOT / "images" / name).iterdir()
    ]
    sources = pack(
        {str(p.relative_to(ROOT)): p.read_bytes() for p in (*paths, ROOT / "images/Makefile")}
    )
    builder = ("docker", "run", "-i", "--rm", "--network=none", checks_image)
    programs = HOST.run(*builder, "sh", "-c", BUILD, stdin=sources)
    ends = {}
    for name, place in (("client", nodes.client), ("server", nodes.server)):
        place.node.run("tar", "-x", "--no-same-owner", "-C", "/tmp", stdin=programs)
        settings = (
            "PATH=/tmp/bin:/usr/local/bin:/usr/sbin:/usr/bin",
            "ASAN_OPTIONS=log_path=/tmp/report",
        )
        ends[name] = Node(name, (*getattr(parts, name).prefix, "env", *settings))
    with under_load(replace(parts, **ends), nodes, CELLS, Placement((0, 1), (0, 1))) as offer:
        for cell in CELLS:
            turn = offer(cell, 200, 0.2)
            assert turn.note.threads == 2 and (turn.arrivals.fate == Fate.ANSWERED).all()
        assert Fate.GIVEN_UP in offer(PLAIN, 100_000, 0.02, patience_s=0.01).arrivals.fate
        assert offer(PLAIN, 10, 1, held=True).note.n == 10
    time.sleep(1)  # LeakSanitizer looks as the generator exits.
    for place in (nodes.client, nodes.server):
        assert place.node.run("sh", "-c", "cat /tmp/report* 2>/dev/null || true") == b""
