"""Runs against servers that are not the lab's. What they accept is set in own_server/servers.py."""

import csv
import json
import re
from dataclasses import replace
from functools import partial
from itertools import pairwise

import pytest

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import shipped_catalogue
from pqtls.analysis.store.link_numbers import by_link
from pqtls.analysis.store.manifest_file import read_manifest
from pqtls.analysis.store.run_folder import block_folders
from pqtls.analysis.tables.latency.own_server.attempts import tabulate_own_block
from pqtls.analysis.why import PART_COLUMNS, ladders
from pqtls.testbed.engine.toolbox import open_toolbox, pack
from pqtls.testbed.engine.tshark import tshark_on
from pqtls.testbed.topology.own_server.client import Route, routes_to
from pqtls.testbed.topology.own_server.placement import CAPTURING, HOST_NETWORK
from tests.support.own_server.servers import PORTS, message_bytes, run, survey_of
from tests.support.own_server.servers import servers as start_servers
from tests.support.product import manifest, measured, pqtls, rows, summary
from tests.support.toy.folders import toy

pytestmark = pytest.mark.slow

LIMIT_S = 2


@pytest.fixture(scope="module")
def servers(image, tmp_path_factory):
    with start_servers(image, tmp_path_factory.mktemp("keys")) as started:
        yield started


def with_outcome(folder, outcome):
    return {cell for cell, row in summary(folder).items() if row["outcome"] == outcome}


@pytest.fixture(scope="module")
def gnutls(servers, tmp_path_factory):
    """With every default."""
    out = tmp_path_factory.mktemp("gnutls")
    return out, run(servers, "gnutls", out)


@pytest.fixture(scope="module")
def openssl(servers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("openssl")
    (folder / "trusted.pem").write_bytes((servers.files / "roots.pem").read_bytes())
    scenario = {
        "server": {"address": servers.address("openssl"), "name": "shop.test", "ca": "trusted.pem"},
        "kems": ["x25519", "X25519MLKEM768", "frodo640aes"],
        "sigs": ["ecdsap256", "mldsa65", "falcon512"],
        "n": 3,
    }
    (folder / "staging.yaml").write_text(json.dumps(scenario))
    pqtls("run", folder / "staging.yaml", "--out", folder / "out")
    return folder / "out"


def test_gnutls_accepts_just_what_it_was_given(gnutls):
    out, done = gnutls
    pairs = {f"{k}-{s}" for k in ("x25519", "secp384r1") for s in ("ecdsap256", "rsa3072")}
    assert with_outcome(out, "ok") == pairs
    assert not with_outcome(out, "failed")
    cells = summary(out)
    assert "refuses this group" in cells["X25519MLKEM768-ecdsap256"]["reason"]
    assert "refuses this signature" in cells["x25519-mldsa65"]["reason"]
    assert "3072 bits" in cells["x25519-rsa2048"]["reason"]
    assert "Groups accepted: x25519, secp384r1\n" in done.stdout
    assert "Signatures accepted: rsa3072, ecdsap256\n" in done.stdout


def test_a_signature_that_does_not_compile_is_in_no_offer(servers, compiler_image, tmp_path):
    """This server refuses each offer, so the survey comes to the last, which would name it."""
    broken = toy(tmp_path / "broken", "-DSIGNATURE", "-Dmix=1")
    cells = ("--algorithm", f"s={broken}", "--kem", "x25519", "--sig", "own_s,ecdsap256", "-n", 1)
    run(servers, "brainpool", out := tmp_path / "out", *cells, status=1)
    assert "refused every group and signature" in summary(out)["x25519-ecdsap256"]["reason"]
    assert "own_s does not compile" in summary(out)["x25519-own_s"]["reason"]


def test_the_costs_are_those_of_the_servers_own_chains(gnutls, servers):
    cells = summary(gnutls[0])
    chain, alone = cells["x25519-ecdsap256"], cells["secp384r1-rsa3072"]
    assert float(chain["certificate_bytes"]) == message_bytes(servers, "ecdsa", "middle")
    assert float(alone["certificate_bytes"]) == message_bytes(servers, "rsa")
    assert (float(chain["certificates"]), float(alone["certificates"])) == (2, 1)
    assert (float(alone["server_key_share_bytes"]), float(alone["signature_bytes"])) == (97, 384)
    for row in measured(gnutls[0]):
        assert 0 < float(row["tcp_ms"]) < float(row["connect_ms"]) < float(row["first_byte_ms"])
        parts_ms = sum(float(row[name]) for name in PART_COLUMNS)
        assert parts_ms == pytest.approx(float(row["connect_ms"]), abs=0.002)


def test_by_default_it_is_sequential_and_modest(gnutls):
    attempts = sorted(rows(gnutls[0] / "handshakes.csv"), key=lambda row: float(row["start_s"]))
    assert len(attempts) == 4 * 21
    for one, later in pairwise(attempts):
        assert float(one["start_s"]) + float(one["connect_ms"]) / 1e3 < float(later["start_s"])
    # A broad offer, 13 groups, 9 schemes, a suite, RSA-PSS and a request.
    assert sum(len(rows(path)) for path in gnutls[0].glob("evidence/survey/*/client.csv")) == 26


def test_nothing_is_claimed_of_the_server_but_its_address(gnutls, servers):
    out, address = gnutls[0], servers.address("gnutls")
    row = summary(out)["x25519-ecdsap256"]
    assert row["server"] == address
    assert row["server_sig_implementation"] == row["last_byte_ms_p50"] == ""
    described = manifest(out)
    assert set(described["hosts"]["server"].values()) == {address, None}
    assert "nginx" not in described["versions"]


def test_the_dashboard_has_the_server_and_the_ladders(gnutls, servers):
    assert f"your own, at {servers.address('gnutls')}" in (gnutls[0] / "report.html").read_text()
    assert set(ladders(gnutls[0])) == with_outcome(gnutls[0], "ok")


def test_a_key_in_the_ca_file_stays_out_of_the_results(gnutls):
    kept = (gnutls[0] / "evidence" / "trusted-roots.crt").read_text()
    assert kept.count("BEGIN") == kept.count("BEGIN CERTIFICATE") == 2


def plain_tshark(outlet, block, port):
    """All that it can decrypt, with the secrets inside the capture and those beside it."""
    files = {name: (block / name).read_bytes() for name in ("capture.pcapng", "keys.log")}
    options = f"-r capture.pcapng -o tls.keylog_file:keys.log -d tcp.port=={port},tls -V -x"
    script = f"cd $(mktemp -d) && tar -x --no-same-owner && tshark {options}"
    return outlet.node.run("sh", "-c", script, stdin=pack(files)).decode(errors="replace")


def test_the_response_is_timed_but_does_not_decrypt_from_the_folder(servers, outlet, tmp_path):
    run(servers, "cookie", tmp_path, "--kem", "x25519", "--sig", "ecdsap256", "-n", "2")
    for row in measured(tmp_path):
        # The server waits half a second before it answers, long after its tickets.
        assert float(row["first_byte_ms"]) > 500
        assert float(row["ticket_bytes"]) > 0
    blocks = [path.parent for path in tmp_path.rglob("capture.pcapng")]
    assert any("survey" in block.parts for block in blocks)
    for block in blocks:
        seen = plain_tshark(outlet, block, PORTS["cookie"])
        assert "Handshake Type: Finished" in seen
        assert "Set-Cookie" not in seen and "GET /" not in seen
    kept = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"hunter2" not in kept
    assert set(re.findall(rb"([A-Z_]+SECRET[_0-9]*) [0-9a-f]{64} ", kept)) == {
        b"CLIENT_HANDSHAKE_TRAFFIC_SECRET",
        b"SERVER_HANDSHAKE_TRAFFIC_SECRET",
    }


def test_openssl_makes_post_quantum_handshakes_from_a_scenario_file(openssl, servers):
    kems, sigs = ("X25519MLKEM768", "frodo640aes"), ("mldsa65", "falcon512")
    assert with_outcome(openssl, "ok") == {f"{kem}-{sig}" for kem in kems for sig in sigs}
    assert len(with_outcome(openssl, "unsupported")) == 5
    cells = summary(openssl)
    row = cells["X25519MLKEM768-mldsa65"]
    # FIPS 203's ciphertext with an X25519 key, FIPS 204's signature, and FrodoKEM's ciphertext.
    assert float(row["server_key_share_bytes"]) == 1088 + 32
    assert float(row["signature_bytes"]) == 3309
    assert float(cells["frodo640aes-falcon512"]["server_key_share_bytes"]) == 9720
    assert float(row["certificate_bytes"]) == message_bytes(servers, "mldsa")


def test_the_tables_are_made_again_from_the_evidence(openssl):
    tables = [openssl / name for name in ("handshakes.csv", "summary.csv")]
    before = [path.read_bytes() for path in tables]
    pqtls("report", openssl, "--rebuild")
    assert [path.read_bytes() for path in tables] == before


def test_a_wrong_ca_is_named_and_the_mended_run_takes_its_place(servers, tmp_path):
    pair = ("--kem", "x25519", "--sig", "ecdsap256", "-n", "2")
    done = run(servers, "no-http", tmp_path, *pair, ca="stranger.crt", status=1)
    assert "Wrong CA" in done.stdout
    assert summary(tmp_path)["x25519-ecdsap256"]["reason"].startswith("Wrong CA")

    done = run(servers, "no-http", tmp_path, *pair)
    assert "no response to `GET /`" in done.stderr
    attempts = [(row["outcome"], row["first_byte_ms"]) for row in measured(tmp_path)]
    assert attempts == [("ok", "")] * 2


def test_a_server_that_never_answers_costs_one_time_limit_for_all_cells(servers, tmp_path):
    (tmp_path / "short.yaml").write_text(f"timeout: {LIMIT_S}s\n")
    out = tmp_path / "out"
    done = run(servers, "silent", out, tmp_path / "short.yaml", status=1)
    assert f"never answered the ClientHello within {LIMIT_S} s" in done.stdout
    assert with_outcome(out, "failed") == set(summary(out))
    (attempt,) = [row for path in out.glob("evidence/**/client.csv") for row in rows(path)]
    assert attempt["timed_out"] == "1"
    # Short of the default of 10 s, with room for a busy host.
    assert LIMIT_S <= int(attempt["total_us"]) / 1e6 < 8


@pytest.fixture(scope="module")
def outlet(image):
    with open_toolbox(image, options=(*HOST_NETWORK, *CAPTURING)) as opened:
        yield opened


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"sig": "rsa2048"}, "on the wire is rsa3072, not rsa2048"),
        ({"kem": "x448", "group": 0x001E}, "on the wire is x25519, not x448"),
    ],
)
def test_an_attempt_that_the_wire_does_not_bear_out_has_no_figures(gnutls, outlet, change, words):
    cells, cell_id = read_manifest(gnutls[0]).notes, "x25519-rsa3072"
    cells[cell_id] = replace(cells[cell_id], **change)
    tshark, links = tshark_on(outlet.node), by_link(read_manifest(gnutls[0]))
    tables = [
        tabulate_own_block(each, links, cells, shipped_catalogue(), {}, tshark)[0]
        for each in block_folders(gnutls[0])
    ]
    attempts = [row for table in tables for row in csv.DictReader(table.splitlines())]
    own = [row for row in attempts if row["cell_id"] == cell_id]
    assert {(row["failure"], row["connect_ms"]) for row in own} == {("proof", "")}
    assert words in own[0]["reason"]


@pytest.fixture
def survey(servers, outlet, tmp_path):
    return partial(survey_of, servers, outlet.node, tmp_path)


@pytest.mark.parametrize(
    ("name", "flags", "verdict", "words"),
    [
        ("closed", {}, "failed", "The port is closed"),
        ("full", {"limit_s": 0.5}, "failed", "No answer to the TCP connection within 0.5 s"),
        ("plain", {}, "failed", "is not TLS"),
        ("hangs-up", {}, "failed", "hung up during the handshake"),
        ("tls-1.2", {}, "failed", "does not speak TLS 1.3"),
        ("mutual", {}, "failed", "demands a client certificate"),
        ("gnutls", {"server_name": "other.test"}, "failed", "not for 'other.test'"),
        ("gnutls", {"cipher": "chacha20"}, "refused", "refuses this cipher suite"),
    ],
)
def test_each_trouble_has_its_own_reason(survey, name, flags, verdict, words):
    answer = survey(name, **flags)
    assert (answer.verdict, words in answer.reason) == (verdict, True), answer


def test_names_and_routes_are_looked_up_where_the_client_runs(image):
    with open_toolbox(image) as cut_off:  # It has no network, so nothing leaves it.
        assert Route("127.0.0.1", "lo") in routes_to(cut_off.node, "localhost")
        with pytest.raises(PqtlsError, match=r"missing\.test does not resolve"):
            routes_to(cut_off.node, "missing.test")
        with pytest.raises(PqtlsError, match=r"no route to 192\.0\.2\.7"):
            routes_to(cut_off.node, "192.0.2.7")
