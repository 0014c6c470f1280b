"""Debian 13's rootless Podman, and its Docker with BuildKit and the containerd store."""

import re

import pytest

from pqtls.analysis.why import PART_COLUMNS, ladders
from tests.support.engines.machine import machine
from tests.support.product import manifest, measured, summary
from tests.testbed.engine.test_image_build import DRIVER

pytestmark = [pytest.mark.slow, pytest.mark.untimed]

MAIN_JOB = ("pqtls", "run", "--kem", "mlkem768", "--sig", "falcon1024", "-n", "5")
# The second stage is an instruction of 30 lines, as long as the real ones that can fail.
TWO_STAGES = (
    "ARG BASE\nFROM ${BASE} AS first\nRUN echo made > /made\n"
    "FROM ${BASE} AS lab\nCOPY --from=first /made /made\nRUN %s" + " \\\n && true" * 30 + "\n"
)
SERVER = """
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out root.pem \\
    -subj /CN=localhost -addext subjectAltName=DNS:localhost
setsid -f openssl s_server -accept 127.0.0.1:8443 -cert root.pem -key key -www >served 2>&1
until grep -q ACCEPT served; do sleep 0.1; done
"""


@pytest.fixture(scope="module")
def accounts(image):
    with machine(image) as started:
        yield started


# Root goes first everywhere, and so leaves the bytecode that the user could not write.
@pytest.fixture(params=["docker", "podman"])
def account(accounts, request):
    return accounts[request.param]


def remains(account):
    said = account.run(account.engine, "ps", "--all").stdout
    return re.findall(r"pqtls-\S+", said + account.run(account.engine, "network", "ls").stdout)


def build(account, step, status=0):
    folder = f"sources-{account.engine}"
    write = 'mkdir -p "$0/images" && printf %s "$1" >"$0/images/Dockerfile"'
    account.run("sh", "-c", write, folder, TWO_STAGES % step)
    return account.run("python", "-c", DRIVER, "tiny", folder, "lab", status=status)


def test_the_doctor_names_what_will_be_used(accounts):
    docker, podman = (account.run("pqtls", "doctor").stdout for account in accounts.values())
    assert re.search(r"ok +Podman +5\.\S+ rootless", podman)
    assert "not needed with Podman" in podman
    assert "BuildKit, with the containerd image store" in docker


def test_the_main_job_crosses_a_shaped_link_and_leaves_nothing(account, image, tmp_path):
    """Not even the lab of a run that was killed before it."""
    account.run(account.engine, "network", "create", "--label=pqtls.run=dead", "pqtls-dead_lab")
    left = ("--label=pqtls.run=dead", "--name=pqtls-dead-client", "--network=pqtls-dead_lab")
    account.run(account.engine, "create", *left, image, "true")
    done = account.run(*MAIN_JOB, "--link", "rtt=50ms", "--out", account.engine)
    assert "a killed run had left" in done.stderr
    out = account.fetch(account.engine, tmp_path)
    (cell,) = summary(out).values()
    assert cell["outcome"] == "ok"
    # FIPS 203, table 3.
    assert (cell["client_key_share_bytes"], cell["server_key_share_bytes"]) == ("1184", "1088")
    assert min(float(row["tcp_ms"]) for row in measured(out)) >= 50
    version = manifest(out)["hosts"]["client"]["docker"]
    assert version.startswith("Podman 5." if account.engine == "podman" else "26.")
    assert remains(account) == []


def test_stages_build_on_each_other_and_a_failure_shows_its_cause(account):
    build(account, "true")
    made = account.run(account.engine, "run", "--rm", "--network=none", "tiny", "cat", "/made")
    assert made.stdout == "made\n"
    said = build(account, "echo No space | sed 's/$/ left on device/' && false", status=1).stderr
    assert "No space left on device" in said
    assert "disk is full" in said


def test_a_proxys_figures_are_left_empty_and_the_run_says_why(accounts, tmp_path):
    accounts["docker"].run("sh", "-ec", SERVER)
    target = ("--server", "localhost:8443", "--ca", "root.pem", "--kem", "x25519")
    outs = {}
    for name, account in accounts.items():
        account.run("pqtls", "run", *target, "--sig", "ecdsap256", "-n", 3, "--out", f"own-{name}")
        outs[name] = account.fetch(f"own-{name}", tmp_path)
    direct, proxied = (measured(outs[name])[0] for name in ("docker", "podman"))
    of_tcp = ("tcp_ms", "retransmissions", *PART_COLUMNS)
    assert all(direct[name] for name in of_tcp)
    assert not any(proxied[name] for name in (*of_tcp, "wire_bytes", "server_segments", "why"))
    assert proxied["client_bytes"] == direct["client_bytes"] != ""
    assert float(proxied["connect_ms"]) > 0
    assert ladders(outs["docker"]) and not ladders(outs["podman"])
    said = {name: " ".join(manifest(out)["warnings"]) for name, out in outs.items()}
    assert "Behind a proxy: rootless Podman" in said["podman"]
    assert "proxy" not in said["docker"]
