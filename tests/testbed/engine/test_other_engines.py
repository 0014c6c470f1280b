"""Debian 13's rootless Podman, and its Docker with BuildKit and the containerd store."""

import re
import sys

import pytest

from pqtls.analysis.why import PART_COLUMNS, ladders
from tests.support.product import manifest, measured, summary
from tests.support.vm.desktop import desktop
from tests.testbed.engine.test_image_build import DRIVER

pytestmark = [pytest.mark.slow, pytest.mark.untimed]

MAIN_JOB = ("run", "--kem", "mlkem768", "--sig", "falcon1024", "-n", "5")
# The second stage is an instruction of 30 lines, as long as the real ones that can fail.
TWO_STAGES = (
    "ARG BASE\nFROM ${BASE} AS first\nRUN echo made > /made\n"
    "FROM ${BASE} AS lab\nCOPY --from=first /made /made\nRUN %s" + " \\\n && true" * 30 + "\n"
)
SERVER = """
cd /tmp
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out root.pem \\
    -subj /CN=localhost -addext subjectAltName=DNS:localhost
setsid -f openssl s_server -accept 127.0.0.1:8443 -cert root.pem -key key -www \\
    </dev/null >served 2>&1
until grep -q ACCEPT served; do sleep 0.1; done
cat root.pem
"""


@pytest.fixture(scope="module")
def accounts(image, tmp_path_factory):
    with desktop(image, tmp_path_factory.mktemp("desktop")) as started:
        yield started


@pytest.fixture
def podman(accounts):
    return accounts["podman"]


def remains(account):
    return re.findall(r"pqtls-\S+", account.ask("ps", "--all") + account.ask("network", "ls"))


def build(account, sources, step, status=0):
    (sources / "images").mkdir(exist_ok=True)
    (sources / "images" / "Dockerfile").write_text(TWO_STAGES % step)
    driver = (sys.executable, "-P", "-c", DRIVER)
    return account.pqtls("tiny", sources, "lab", command=driver, status=status)


def test_the_doctor_names_what_will_be_used(accounts):
    docker, podman = (account.pqtls("doctor").stdout for account in accounts.values())
    assert re.search(r"ok +Podman +5\.\S+ rootless", podman)
    assert "not needed with Podman" in podman
    assert "BuildKit, with the containerd image store" in docker


def test_the_main_job_crosses_a_shaped_link_and_leaves_nothing(podman, image, tmp_path):
    """Not even the lab of a run that was killed before it."""
    podman.ask("network", "create", "--label=pqtls.run=dead", "pqtls-dead_lab")
    left = ("--label=pqtls.run=dead", "--name=pqtls-dead-client", "--network=pqtls-dead_lab")
    podman.ask("create", *left, image, "true")
    done = podman.pqtls(*MAIN_JOB, "--link", "rtt=50ms", "--out", out := tmp_path / "run")
    assert "a killed run had left" in done.stderr
    (cell,) = summary(out).values()
    assert cell["outcome"] == "ok"
    # FIPS 203, table 3.
    assert (cell["client_key_share_bytes"], cell["server_key_share_bytes"]) == ("1184", "1088")
    assert min(float(row["tcp_ms"]) for row in measured(out)) >= 50
    assert manifest(out)["link_backend"] == "netem"
    assert manifest(out)["hosts"]["client"]["docker"].startswith("Podman 5.")
    assert remains(podman) == []


@pytest.mark.parametrize("engine", ["docker", "podman"])
def test_stages_build_on_each_other_and_a_failure_shows_its_cause(accounts, engine, tmp_path):
    account = accounts[engine]
    build(account, tmp_path, "true")
    assert account.ask("run", "--rm", "--network=none", "tiny", "cat", "/made") == "made\n"
    failing = "echo No space | sed 's/$/ left on device/' && false"
    said = build(account, tmp_path, failing, status=1).stderr
    assert "No space left on device" in said
    assert "disk is full" in said


def test_a_proxys_figures_are_left_empty_and_the_run_says_why(podman, tmp_path):
    (root := tmp_path / "root.pem").write_bytes(podman.node.run("sh", "-ec", SERVER))
    target = ("--server", "localhost:8443", "--ca", root, "--kem", "x25519", "--sig", "ecdsap256")
    podman.pqtls("run", *target, "-n", 1, "--out", out := tmp_path / "run")
    (row,) = measured(out)
    of_tcp = ("tcp_ms", "retransmissions", "wire_bytes", "server_segments", "why", *PART_COLUMNS)
    assert [name for name in of_tcp if row[name]] == []
    assert row["client_key_share_bytes"] == "32"  # RFC 8446, 4.2.8.2.
    assert float(row["connect_ms"]) > 0
    assert not ladders(out)
    assert "Behind a proxy: rootless Podman" in " ".join(manifest(out)["warnings"])
