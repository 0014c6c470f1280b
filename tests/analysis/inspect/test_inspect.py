"""`inspect` on upstream's captures, on live sessions, and as a command."""

import os
import re
import shlex

import pytest

from pqtls.analysis.capture import decode
from pqtls.analysis.capture.code_points import identify
from pqtls.analysis.model.algorithms import shipped_catalogue
from pqtls.testbed.engine.toolbox import in_container
from pqtls.testbed.engine.tshark import tshark_on
from tests.conftest import ROOT
from tests.support.decoding.captures import FIXTURES
from tests.support.inspect import fixtures
from tests.support.inspect.tools import DEFINED, PLAIN, Bench, figures, parse
from tests.support.product import pqtls, rows
from tests.support.terminal import on_terminal

pytestmark = pytest.mark.untimed

bench, node = fixtures.bench, fixtures.node

CAUSES = {
    "mlkem768-mldsa87": "the server's 11 segments exceed the initial window of 10",
    "hello-retry": "a HelloRetryRequest asks for another key share",
    "one-segment-lost": "a lost segment of the server's was sent again",
}


def test_upstreams_captures_give_their_figures_names_and_causes(reference, bench):
    for expected in rows(reference / "captures" / "handshakes.csv"):
        capture = reference / "captures" / f"{expected['capture']}.pcap"
        (row,) = bench.rows(capture, capture.with_suffix(".keylog"))
        assert figures(row) == {name: expected.get(name, "") for name in DEFINED}, capture
        assert (row["kem"].lower(), row["sig"]) == (expected["kem"], expected["sig"])
        if cause := CAUSES.get(expected["capture"]):
            assert row["why"] == f"{cause} (+1 round trip)"


@pytest.mark.parametrize("name", ["lossy", "large-key-share", "three-flights", "rate-limited"])
def test_a_runs_capture_gives_the_runs_figures(name, bench):
    capture = FIXTURES / f"{name}.pcapng"
    of_the_run = decode(capture, tshark_on(bench.node)).to_dict("records")
    for row, expected in zip(bench.rows(capture), of_the_run, strict=True):
        for column in (*DEFINED, "server_segments", "certificate_bytes"):
            assert float(row[column]) == pytest.approx(expected[column], abs=0.001), column


@pytest.fixture(scope="module")
def live(node, tmp_path_factory):
    as_root = in_container(node.name, node.prefix[-1], "--user=0")  # To capture.
    own = Bench(as_root, tmp_path_factory.mktemp("live"))
    folder = own.shell("sh script", script=ROOT / "tests" / "support" / "inspect" / "sessions.sh")
    found = own.rows(folder / "all.pcapng", folder / "keys.log")
    return folder, {int(row["server_port"]): row for row in found}


@pytest.mark.parametrize(("port", "sig"), [(4001, "rsa3072"), (4004, "ed25519")])
def test_a_live_handshake_has_the_clients_own_byte_counts(live, port, sig):
    """In the second, both ends pad their records."""
    folder, by_port = live
    row = by_port[port]
    counts = f"read {row['server_bytes']} bytes and written {row['client_bytes']} bytes"
    assert counts in (folder / f"client-{port}.log").read_text(errors="replace")
    assert (row["kem"], row["sig"], row["outcome"]) == ("X25519MLKEM768", sig, "ok")
    assert float(row["first_byte_ms"]) > float(row["connect_ms"])


@pytest.mark.parametrize(
    ("port", "outcome", "words"),
    [
        (4002, "unsupported", "TLS 1.2"),
        (4003, "failed", "alert 40 (handshake_failure)"),
        (4005, "failed", "alert 48 (unknown_ca)"),
        (4007, "unsupported", "DTLS"),
    ],
)
def test_what_cannot_be_measured_is_named(live, port, outcome, words):
    row = live[1][port]
    assert row["outcome"] == outcome
    assert words in row["note"]
    assert row["wire_bytes"] == row["round_trips"] == ""
    assert row["client_bytes"] == row["handshake_ms"] == row["connect_ms"] == ""


@pytest.fixture
def local_tshark(node, tmp_path):
    """An environment whose PATH has a tshark, and in which pqtls itself finds no Docker."""

    def install(version=""):
        answer = f'[ "$1" = --version ] && echo "TShark {version}" && exit\n' * bool(version)
        command = shlex.join(["env", f"PATH={os.environ['PATH']}", *node.prefix, "tshark"])
        (tmp_path / "tshark").write_text(f'#!/bin/sh\n{answer}exec /usr/bin/{command} "$@"\n')
        (tmp_path / "tshark").chmod(0o755)
        return os.environ | {"PATH": str(tmp_path)}

    return install


def test_a_local_tshark_gives_what_the_images_does(local_tshark):
    local = pqtls("inspect", PLAIN, "--csv", env=local_tshark())
    assert local.stdout == pqtls("inspect", PLAIN, "--csv").stdout
    assert parse(local.stdout)[0]["server_bytes"] == "13460"  # The socket's count, in client.csv.


def test_an_old_tshark_is_not_used(local_tshark):
    done = pqtls("inspect", PLAIN, env=local_tshark("3.6.2"), status=2)
    assert "needs tshark 4 or later, or Docker. This machine has tshark 3.6" in done.stderr


def test_a_server_name_stays_text(live, local_tshark):
    files = ("inspect", live[0] / "all.pcapng", "--keylog", live[0] / "keys.log")
    views = ((), ("--connection", "1"), ("--csv",))
    table, one, csv = (pqtls(*files, *view, env=local_tshark()) for view in views)
    for done in (table, one, csv):
        assert all(line.isprintable() for line in (done.stdout + done.stderr).split("\n"))
        assert "=1+1" in done.stdout
    assert parse(csv.stdout)[0]["server_name"].startswith("'=1+1")
    assert "--connection N" in table.stderr
    assert "6 connections" in table.stdout
    for words in ("X25519MLKEM768 × rsa3072", "key share", "Why it took that long", "SYN-ACK"):
        assert words in one.stdout


def test_a_connection_that_is_not_there_is_an_error(local_tshark):
    done = pqtls("inspect", PLAIN, "--connection", "2", env=local_tshark(), status=2)
    assert "the last is 1" in done.stderr


def test_every_code_point_of_every_version_is_named(reference):
    for row in rows(reference / "code-points.csv"):
        assert row["name"] in " ".join(
            identify(shipped_catalogue(), row["kind"], int(row["code_point"], 16), None)
        )


@pytest.mark.parametrize(
    ("kind", "code_point", "size_bytes", "name"),
    [
        ("kem", 0xFE01, 9720, "frodo640shake"),
        ("kem", 0xFE01, 9720 + 65, "p256_frodo640aes"),
        ("kem", 0xFE02, 15744, "frodo976aes"),
        ("kem", 0xFE02, 9720 + 32, "x25519_frodo640aes"),
        ("kem", 0xFE02, 1, "x25519_frodo640aes or frodo976aes"),
        ("sig", 0x0912, 17088, "slhdsasha2128f"),
    ],
)
def test_a_size_decides_an_ambiguous_code_point(kind, code_point, size_bytes, name):
    naming = identify(shipped_catalogue(), kind, code_point, size_bytes)
    assert naming.name == name
    assert "ambiguous" in naming.note


def test_an_unknown_code_point_is_given_as_a_number():
    assert identify(shipped_catalogue(), "kem", 0xABCD, 32) == (
        "0xabcd",
        "No table knows the group 0xabcd.",
    )


@pytest.mark.parametrize("kind", ["kem", "sig"])
def test_grease_is_not_an_unknown_algorithm(kind):
    names = {
        identify(shipped_catalogue(), kind, int(f"{n:x}a{n:x}a", 16), 1).name for n in range(16)
    }
    assert names == {"GREASE"}


def test_one_connections_times_are_shown_with_three_digits_and_the_csv_keeps_all(image):
    capture = FIXTURES / "slow-way-up.pcapng"
    shown = pqtls("inspect", capture).stdout.partition("TCP connection")[2]
    assert "2,187" in shown
    fractions = re.findall(r"[\d,]+\.\d+", shown)
    assert fractions
    assert all(len(re.sub(r"\D", "", text).lstrip("0")) <= 3 for text in fractions)
    assert ",2187.423," in pqtls("inspect", capture, "--csv").stdout


@pytest.mark.parametrize(
    ("code_point", "size_bytes", "name"),
    [(0xFEEE, 321, "mayo1"), (0xFEF2, 4 + 70 + 321, "p256_mayo1"), (0xFEEE, 64, "0xfeee")],
)
def test_an_earlier_version_with_a_smaller_signature_keeps_its_name(code_point, size_bytes, name):
    """liboqs 0.12.0's datasheet gives MAYO-1's size, for oqs-provider 0.8.0."""
    assert identify(shipped_catalogue(), "sig", code_point, size_bytes).name == name


@pytest.mark.parametrize(
    ("flags", "words"),
    [((), "6 connections · 6 ok"), (("--connection", 1), r"│◀─+ [\d,]+ bytes in \d+ ─+│")],
)
def test_the_list_and_the_ladder_fit_a_terminal(image, flags, words):
    shown = on_terminal("inspect", "lossy.pcapng", *flags, cwd=FIXTURES)
    assert re.search(words, shown)
