"""Go, rustls and Chromium in the real lab, with what plain tshark says of their captures."""

import subprocess
from collections import defaultdict
from dataclasses import replace
from itertools import product

import pytest

from pqtls.testbed.scenario.resolver import resolve
from pqtls.testbed.stacks import pairing
from pqtls.testbed.stacks.config import config_of
from pqtls.testbed.stacks.others.libraries import LIBRARIES
from pqtls.testbed.topology import lab_topology
from tests.support.dashboard.browsing import chromium, opened
from tests.support.in_process import run_here
from tests.support.marks import CERTIFICATE, PRE_SHARED_KEY_EXTENSION, RETRY_RANDOM, wire_of
from tests.support.product import manifest, measured, pqtls, rows, summary

pytestmark = [pytest.mark.slow, pytest.mark.untimed]

browser = pytest.fixture(chromium, scope="module", name="browser")

CLIENTS, SERVERS = ("openssl", "go", "rustls", "chromium"), ("nginx", "go", "rustls")
HYBRID, HYBRID_CODE_POINT = "X25519MLKEM768", "4588"
# Each other stack as a client of nginx, and as a server of OpenSSL's client.
AT_EACH_END = (("go,rustls,chromium", "nginx"), ("openssl", "go,rustls"))


def run(folder, *flags, clients="all", servers="all"):
    pqtls("run", *flags, "--client", clients, "--server-stack", servers, "--out", folder)
    return folder


def hellos(image, folder):
    """By the client's port: the group of the ServerHello, and the ClientHello's segments."""
    command = ["docker", "run", "--rm", "-i", "--network=none", image, "tshark", "-r", "-"]
    command += ["-d", "tcp.port==4433-4700,tls", "-Y", "tls.handshake.type <= 2", "-T", "fields"]
    fields = ("tcp.srcport", "tcp.dstport", "tcp.segment.count")
    fields += ("tls.handshake.extensions_key_share_group",)
    command += [word for name in fields for word in ("-e", name)]
    found = defaultdict(dict)
    for path in folder.glob("evidence/*/capture.pcapng"):
        said = subprocess.run(command, input=path.read_bytes(), capture_output=True, check=True)
        for line in said.stdout.decode().splitlines():
            source, target, segments, groups = line.split("\t")
            if int(source) > int(target):
                found[source] |= {"segments": segments or "1", "shares": groups.split(",")}
            else:
                found[target]["group"] = groups
    return found


@pytest.fixture(scope="module")
def twelve(stack_images, tmp_path_factory):
    flags = ("--kem", f"{HYBRID},default", "--sig", "ecdsap256", "--link", "rtt=30ms", "-n", 3)
    return run(tmp_path_factory.mktemp("twelve"), *flags)


def test_every_client_completes_the_hybrid_with_every_server(image, twelve):
    wire, attempts = hellos(image, twelve), measured(twelve)
    met = {(row["kem"], row["client_stack"], row["server_stack"]) for row in attempts}
    assert met == set(product((HYBRID, "default"), CLIENTS, SERVERS)) and len(attempts) == 72
    for row in attempts:
        seen = wire[row["client_port"]]
        assert (row["outcome"], row["round_trips"], row["chosen_group"]) == ("ok", "1", HYBRID)
        assert seen["group"] == HYBRID_CODE_POINT
        assert row["client_hello_segments"] == seen["segments"]
        assert float(row["connect_ms"]) > 60
        browser = row["client_stack"] == "chromium"  # Its first share is GREASE.
        assert len(row["offered_key_shares"].split()) == len(seen["shares"]) - browser
        assert seen["segments"] == "2" or not browser


def test_an_offer_that_is_left_alone_is_recorded(twelve):
    cells = {(c["kem"], c["client_stack"]): c for c in summary(twelve).values()}
    for client in CLIENTS:
        offered = cells["default", client]["offered_groups"].split()
        assert offered[0] == HYBRID and {"x25519", "secp256r1"} <= set(offered)
    assert cells[HYBRID, "go"]["offered_groups"] == HYBRID
    offered = cells["default", "go"]["offered_groups"].split()  # The rule for retries needs this.
    assert offered == [name for name in LIBRARIES["go"].kems if name in offered]
    assert {*cells[HYBRID, "chromium"]["offered_groups"].split()} == {*LIBRARIES["chromium"].kems}


def test_openssl_as_it_ships_sends_the_hello_of_s_client(image, twelve):
    script = """openssl s_server -nocert -accept 4433 -quiet </dev/zero &
        until (: </dev/tcp/127.0.0.1/4433) 2>&-; do sleep 0.1; done
        openssl s_client -connect 127.0.0.1:4433 -servername server -msg"""
    command = ["docker", "run", "--rm", "--network=none", "-e", "OPENSSL_CONF=/dev/null", image]
    said = subprocess.run([*command, "bash", "-c", script], capture_output=True, text=True).stdout
    line = next(line for line in said.splitlines() if line.endswith("ClientHello"))
    size_bytes = int(line.partition("[length ")[2][:4], 16)
    cell = summary(twelve)["default-ecdsap256@rtt=30ms"]
    assert int(cell["client_hello_bytes"]) == size_bytes


def test_versions_and_proofs_are_in_the_manifest(twelve):
    noted = manifest(twelve)
    assert noted["versions"]["go"].startswith("1.27") and noted["versions"]["rustls"] == "0.23.49"
    assert int(noted["versions"]["chromium"].split(".")[0]) >= 150
    for cell in noted["cells"]:
        assert cell["proofs_not_made"] == ["size"] * (cell["client_stack"] == "chromium")
    for cell in summary(twelve).values():
        assert float(cell["server_cpu_ms_p50"]) > 0 and cell["server"] == cell["server_stack"]
        assert bool(cell["client_cpu_ms_p50"]) == (cell["client_stack"] != "chromium")


def test_the_dashboard_has_a_table_of_clients_against_servers(browser, twelve):
    cells = [cell for cell in summary(twelve).values() if cell["kem"] == HYBRID]
    with opened(browser, twelve / "report.html", address="#view=time") as page:
        table = page.locator("#stacks table").first
        assert table.locator("th").all_inner_texts()[1:] == [f"{s} server" for s in SERVERS]
        for cell in cells:
            row = table.locator("tbody tr").nth(CLIENTS.index(cell["client_stack"]))
            entry = row.locator("td").nth(1 + SERVERS.index(cell["server_stack"]))
            total = float(cell["client_bytes"]) + float(cell["server_bytes"])
            assert f"{total:,.0f} bytes, 1 round trip" in entry.inner_text()
        assert "hello in 2 segments" in row.inner_text()


@pytest.mark.parametrize(("clients", "servers"), AT_EACH_END)
def test_every_algorithm_that_a_library_declares_completes(
    stack_images, tmp_path, clients, servers
):
    kems, sigs = (
        sorted({name for each in LIBRARIES.values() for name in getattr(each, kind)})
        for kind in ("kems", "sigs")
    )
    (file := tmp_path / "all.yaml").write_text(
        f"pairs:\n- {{kems: {[*kems, 'x448']}, sigs: ecdsap256}}\n"
        f"- {{kems: x25519, sigs: {[*sigs, 'falcon512']}}}\n"
        "chains: leaf:ecdsap256\nn: 1\n"
    )
    for cell in summary(run(tmp_path / "run", file, clients=clients, servers=servers)).values():
        stack = cell["server_stack"] if clients == "openssl" else cell["client_stack"]
        library = LIBRARIES[stack]
        has = cell["kem"] in library.kems and cell["sig"] in library.sigs
        needs_retry = stack == "chromium" and cell["kem"].startswith("secp")
        assert cell["outcome"] == ("ok" if has and not needs_retry else "unsupported"), cell
        version = manifest(tmp_path / "run")["versions"][stack].partition("-")[0]
        assert cell["outcome"] == "ok" or f"{library.title} {version}" in cell["reason"]


@pytest.fixture(scope="module")
def modes(stack_images, tmp_path_factory):
    named = "mutual,resumed,hello-retry,mutual+resumed,resumed+hello-retry,early-data"
    flags = ("--kem", "secp256r1,x25519", "--sig", "rsa2048", "--mode", named, "-n", 3)
    more = ("--cipher", "chacha20", "--response", "100kB", "--chain", "web")
    return run(tmp_path_factory.mktemp("modes"), *flags, *more)


def test_modes_and_settings_are_on_the_wire(image, modes):
    wire = wire_of(image, modes)
    for row in measured(modes):
        (client, server), mode = wire(row), row["mode"]
        resumes = "resumed" in mode or mode == "early-data"
        assert (PRE_SHARED_KEY_EXTENSION in server.extensions) == resumes
        assert (RETRY_RANDOM in server.randoms) == ("hello-retry" in mode)
        assert (CERTIFICATE in client.messages) == (mode == "mutual")
        assert set(server.suites) == {0x1303}
        assert 100_000 < int(row["application_bytes"]) < 100_400


def test_each_mode_is_measured_where_both_ends_have_it(modes):
    done = defaultdict(set)
    for cell in summary(modes).values():
        if cell["outcome"] == "ok":
            done[cell["mode"]].add((cell["client_stack"], cell["server_stack"]))
    for mode in ("resumed", "hello-retry", "resumed+hello-retry"):
        assert done[mode] == set(product(CLIENTS, SERVERS))
    assert done["mutual"] == done["mutual+resumed"] == set(product(CLIENTS[:3], SERVERS))
    assert done["early-data"] == {("openssl", "nginx")}


def test_shards_record_the_same_software_whichever_stacks_they_got(stack_images, tmp_path):
    for index in "12":
        flags = ("--kem", "x25519", "--sig", "ecdsap256", "-n", 1, "--shard", f"{index}/2")
        run(tmp_path / index, *flags, clients="openssl,go", servers="nginx")
    one, other = (manifest(tmp_path / index)["versions"] for index in "12")
    assert one == other and "go" in one


def test_an_offer_that_is_left_alone_resumes_and_authenticates(stack_images, tmp_path):
    flags = ("--kem", "default", "--sig", "ecdsap256", "--mode", "mutual,resumed,mutual+resumed")
    for cell in summary(run(tmp_path / "run", *flags, "-n", 1)).values():
        lacks = cell["client_stack"] == "chromium" and "mutual" in cell["mode"]
        assert cell["outcome"] == ("unsupported" if lacks else "ok"), cell


def test_attempts_that_time_out_on_a_lossy_link_spoil_no_others(stack_images, tmp_path):
    # A lost SYN-ACK costs a second, and so always the attempt. The seed fixes which are lost, and
    # each client meets some. What any later loss costs depends on timing.
    (file := tmp_path / "lossy.yaml").write_text(
        f"kems: {HYBRID}\nsigs: ecdsap256\nlinks: rtt=4ms,loss_down=15%\nmodes: resumed\n"
        "timeout: 190ms\nn: 25\nseed: 1\n"
    )
    run(tmp_path / "run", file, clients="go,rustls,chromium", servers="go")
    attempts = rows(tmp_path / "run/handshakes.csv")
    for client in CLIENTS[1:]:
        failures = {row["failure"] for row in attempts if row["client_stack"] == client}
        assert failures - {"disturbed"} == {"", "timeout"}


def test_each_client_verifies_and_go_is_shown_no_ml_dsa_issuer(stack_images, tmp_path, monkeypatch):
    pqtls("certs", "--sig", "ecdsap256", "--out", tmp_path / "other")

    def spoiled(cell, chains):
        ends = config_of(cell, chains)
        wrong = {"ecdsap256": {"roots": (tmp_path / "other/root.crt").read_bytes()}}
        wrong["rsa2048"] = {"host_name": "elsewhere"}
        return replace(ends, client=replace(ends.client, **wrong.get(cell.sig.name, {})))

    monkeypatch.setattr(lab_topology, "config_of", spoiled)
    monkeypatch.setattr(pairing, "_withheld_from_go", lambda *_: False)
    flags = {"kem": "x25519", "sig": "ecdsap256,rsa2048,mldsa44", "n": "1"}
    (folder := tmp_path / "run").mkdir()
    run_here(resolve(**flags, client="go,rustls,chromium"), folder)
    said = {(c["client_stack"], c["sig"]): c["reason"] for c in summary(folder).values()}
    for key, words in {
        ("go", "ecdsap256"): "unknown authority",
        ("go", "rsa2048"): "not elsewhere",
        ("go", "mldsa44"): "nginx: no suitable signature algorithm",  # The rule still holds.
        ("rustls", "ecdsap256"): "invalid peer certificate",
        ("rustls", "rsa2048"): "not valid for name",
        ("chromium", "ecdsap256"): "ERR_CERT_AUTHORITY_INVALID",
        ("chromium", "rsa2048"): "ERR_CERT_COMMON_NAME_INVALID",
    }.items():
        assert words in said[key]
    assert said["rustls", "mldsa44"] == said["chromium", "mldsa44"] == ""


def test_the_libraries_send_a_clients_chain_and_take_tickets(image, stack_images, tmp_path):
    flags = ("--kem", "x25519", "--sig", "ecdsap256", "--mode", "mutual", "-n", 2)
    flags += ("--client-chain", "intermediate", "--sessions", "tickets")
    attempts = measured(run(tmp_path, *flags, clients="go,rustls"))
    assert len(attempts) == 12
    for row in attempts:
        client, server = wire_of(image, tmp_path)(row)
        assert len(client.certificate_sizes) == 2 and not client.offered_tickets
        assert len(server.tickets) == (1 if row["server_stack"] == "go" else 2)
