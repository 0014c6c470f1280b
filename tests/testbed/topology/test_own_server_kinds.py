"""Own servers that pad their records, have an RSA-PSS key, want a certificate, or get a link."""

import base64
import json
import re
import shutil

import pytest

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.why import PART_COLUMNS
from pqtls.testbed.engine.toolbox import open_toolbox
from pqtls.testbed.scenario.resolver import resolve
from pqtls.testbed.topology.own_server.link_entry import find_entry
from pqtls.testbed.topology.own_server.placement import CAPTURING, HOST_NETWORK
from tests.conftest import cannot_run
from tests.support.bytes.plain_tshark import expected, given, of_run
from tests.support.own_server.servers import (
    message_bytes,
    on_this_machine,
    openjdk,
    run,
    survey_of,
)
from tests.support.own_server.servers import servers as start_servers
from tests.support.product import manifest, measured, pqtls, summary
from tests.testbed.stacks.test_own_chains import without_public_key

pytestmark = pytest.mark.slow

PAIR = ("--kem", "x25519", "--sig", "ecdsap256", "-n", "3")
HOST_SETTINGS = "ip -br address; ip route show table all; ip rule; ip neigh show proxy"


@pytest.fixture(scope="module")
def servers(image, tmp_path_factory):
    with start_servers(image, tmp_path_factory.mktemp("keys")) as started:
        yield started


@pytest.fixture(scope="module")
def outlet(image):
    with open_toolbox(image, options=(*HOST_NETWORK, *CAPTURING)) as opened:
        yield opened.node


def identity(servers, cert="device-chain.crt", key="device.key"):
    return {"client_cert": str(servers.files / cert), "client_key": str(servers.files / key)}


@pytest.fixture(scope="module")
def java(servers, tmp_path_factory):
    if not shutil.which("javac"):
        cannot_run("OpenJDK is not installed.")
    out = tmp_path_factory.mktemp("java")
    with openjdk(servers.files) as (port, counts):
        cells = ("--kem", "x25519,mlkem768", "--sig", "ecdsap256,ecdsap384", "-n", 3)
        done = run(servers, f"127.0.0.1:{port}", out, *cells)
        return out, done, counts()


def test_openjdk_has_the_bytes_of_its_sockets_own_counters(java):
    out, _, counts = java
    assert [row["outcome"] for row in measured(out)] == ["ok"] * 3
    for row in measured(out):
        seen = int(row["client_bytes"]), int(row["server_bytes"])
        assert seen == counts[int(row["client_port"])]
        assert float(row["connect_ms"]) < float(row["first_byte_ms"])


def test_the_offer_and_the_choice_are_recorded_for_a_rule(java):
    cell = summary(java[0])["x25519-ecdsap256"]
    assert cell["offered_groups"] == cell["offered_key_shares"] == cell["chosen_group"] == "x25519"
    assert cell["client_hello_segments"] == "1"


def test_what_openjdk_lacks_is_unsupported_though_its_alerts_are_unusual(java):
    cells = summary(java[0])
    assert sorted(row["outcome"] for row in cells.values()) == ["ok", *["unsupported"] * 3]
    assert "refuses this group" in cells["mlkem768-ecdsap256"]["reason"]
    assert "another curve: it is for ecdsap256" in cells["x25519-ecdsap384"]["reason"]


def test_the_final_http_status_is_in_both_tables_and_an_error_is_warned_of(java):
    out, done, _ = java
    rows = (*measured(out), summary(out)["x25519-ecdsap256"])
    assert {row["http_status"] for row in rows} == {"404"}
    assert re.search(r"(?m)^ +x25519:?\s+ecdsap256 .* 404$", done.stdout)
    assert "the time of an error page" in done.stderr


def test_a_server_that_pads_to_whole_blocks_is_accepted(servers, outlet, tmp_path):
    assert survey_of(servers, outlet, tmp_path, "padded").verdict == "accepted"


def test_rsa_pss_keys_are_measured_with_the_hash_that_they_are_bound_to(servers, tmp_path):
    """Both ends have one. The client's is in DER, and the roots are in a PKCS#7 bundle."""
    files = ("--client-cert", servers.files / "pss.crt", "--client-key", servers.files / "pss.der")
    cells = ("--kem", "x25519", "--sig", "rsa2048,rsa3072", "-n", 2, "--mode", "full,mutual")
    done = run(servers, "pss", tmp_path, *cells, *files, ca="roots.p7b")
    columns = ("mode", "signature_scheme", "signature_bytes", "client_signature_scheme")
    seen = {tuple(map(row.get, columns)) for row in measured(tmp_path)}
    scheme = str(0x080A)  # RFC 8446, 4.2.3: rsa_pss_pss_sha384.
    assert seen == {("full", scheme, "256", ""), ("mutual:rsa2048", scheme, "256", scheme)}
    cells = summary(tmp_path)
    assert cells["x25519-rsa2048"]["outcome"] == "ok"
    assert "another size: 2048 bits" in cells["x25519-rsa3072"]["reason"]
    assert "Signatures accepted: rsa2048 (rsa_pss_pss_sha384)" in done.stdout


@pytest.fixture(scope="module")
def mutual(servers, tmp_path_factory):
    """From a scenario file, with and without the certificate, and behind a link."""
    server = {"address": servers.address("narrow"), "name": "shop.test", "ca": "root.crt"}
    server |= {"client_cert": "device-chain.crt", "client_key": "device.key"}
    scenario = {"server": server, "modes": ["full", "mutual"], "links": ["none", "rtt=50ms"]}
    (servers.files / "mutual.yaml").write_text(json.dumps(scenario))
    out = tmp_path_factory.mktemp("mutual")
    cells = ("--kem", "x25519", "--sig", "ecdsap256,mldsa65", "-n", 3)
    done = pqtls("run", servers.files / "mutual.yaml", *cells, "--out", out)
    assert "adds to that of the real path" in done.stderr
    return out


def test_only_the_mutual_cells_send_the_chain_and_are_judged_by_the_first_byte(mutual, servers):
    cells = summary(mutual)
    assert [row["outcome"] for row in cells.values()] == ["ok"] * 8
    for row in measured(mutual):
        sent = row["client_certificate_bytes"], row["client_signature_scheme"]
        time = cells[row["cell_id"]]["primary_time"]
        if row["mode"] == "full":  # An empty Certificate message.
            assert (*sent, time) == ("8", "", "connect_ms")
        else:  # RFC 8446, 4.2.3: ed25519.
            chain = str(message_bytes(servers, "device", "middle"))
            assert (*sent, time) == (chain, str(0x0807), "first_byte_ms")
        parts_ms = sum(float(row[name]) for name in PART_COLUMNS)
        assert parts_ms == pytest.approx(float(row[time]), abs=0.005)
        assert row["http_status"] == "200"


def test_the_private_key_is_nowhere_in_the_results(mutual, servers):
    (text,) = (servers.files / "device.key").read_text().splitlines()[1:-1]
    secret = base64.b64decode(text)[-32:]  # RFC 8410, section 7.
    kept = b"".join(path.read_bytes() for path in mutual.rglob("*") if path.is_file())
    for form in (b"PRIVATE KEY", text.encode(), secret, secret.hex().encode()):
        assert form not in kept


def test_each_cell_meets_its_own_link(mutual):
    def quickest_ms(link):
        return min(float(row["tcp_ms"]) for row in measured(mutual) if row["link"] == link)

    assert quickest_ms("none") < 50 <= quickest_ms("rtt=50ms")


@pytest.mark.parametrize(
    ("name", "files", "words"),
    [
        (
            "strict",
            ("intruder.crt", "intruder.key"),
            "the client certificate (unknown_ca)",
        ),
        ("rsa-clients", (), "no client certificate with this kind of key"),
        ("no-http", (), "does not ask for a client certificate"),
    ],
)
def test_a_client_certificate_that_does_not_serve_has_its_reason(
    servers, outlet, tmp_path, name, files, words
):
    answer = survey_of(servers, outlet, tmp_path, name, **identity(servers, *files))
    assert (answer.verdict, words in answer.reason) == ("failed", True), answer


def test_another_certificates_key_is_bad_input(servers, tmp_path):
    files = ("--client-cert", servers.files / "device.crt")
    files += ("--client-key", servers.files / "intruder.key")
    done = run(servers, "strict", tmp_path, *PAIR, *files, status=2)
    assert "intruder.key does not match the first certificate" in done.stderr
    assert "Asking" not in done.stderr


def test_a_certificate_makes_the_cells_mutual_and_is_part_of_the_runs_identity(servers):
    def scenario(**flags):
        target = {"server": "shop.test", "ca": str(servers.files / "root.crt")}
        return resolve(**target, kem="x25519", sig="ecdsap256", **flags)

    device, alone = scenario(**identity(servers)), scenario(**identity(servers, "device.crt"))
    assert [cell.id for cell in device.cells] == ["x25519-ecdsap256+mutual:ed25519"]
    assert device.note != alone.note
    with pytest.raises(PqtlsError, match="has a key for ed25519"):
        scenario(**identity(servers), mode="mutual:mldsa44")
    with pytest.raises(PqtlsError, match="--client-key"):
        scenario(client_cert=str(servers.files / "device.crt"))


def test_a_client_chain_needs_no_root_and_no_remedy_names_a_flag_of_the_lab(servers, tmp_path):
    def client(*names):
        texts = [(servers.files / name).read_text() for name in ("device.key", *names)]
        (tmp_path / "client.pem").write_text("".join(texts))
        flags = {"ca": str(servers.files / "root.crt"), "client_cert": str(tmp_path / "client.pem")}
        return resolve(server="shop.test", **flags).server.client.chain

    sent = client("device.crt", "stranger.crt")
    assert sent.message_bytes == message_bytes(servers, "device", "stranger")
    with pytest.raises(PqtlsError, match="bundle of roots, give it as --ca"):
        client(*["root.crt"] * 101)


def test_connection_bytes_are_the_sum_that_plain_tshark_gives(image, mutual):
    sums, attempts = of_run(image, mutual), measured(mutual)
    assert attempts
    for row in attempts:
        assert given(row) == expected(sums, row["block"], row)


def test_behind_a_link_the_servers_own_window_decides_the_round_trips(mutual):
    """ML-DSA-65's flight has over 4 segments and under 12, which is slow start's next reach."""

    def far(rows):
        return [row for row in rows if (row["link"], row["mode"]) == ("rtt=50ms", "full")]

    trips = {row["sig"]: float(row["round_trips"]) for row in far(summary(mutual).values())}
    assert trips == {"ecdsap256": 1, "mldsa65": 2}
    for row in far(measured(mutual)):
        assert float(row["handshake_ms"]) >= 50 * trips[row["sig"]]
        # No offload has joined segments: 1,448 bytes fill one.
        assert int(row["server_segments"]) >= int(row["server_bytes"]) / 1448
        assert int(row["wire_bytes"]) > int(row["client_bytes"]) + int(row["server_bytes"])
    assert manifest(mutual)["link_backend"] == "emulator"
    assert "on top of the real path to your server" in (mutual / "report.html").read_text()


def test_a_server_on_this_machine_gets_a_lossy_link_and_the_host_keeps_its_settings(
    servers, outlet, image, tmp_path
):
    """The client has a Falcon key that holds only its secret part."""

    def settings():  # Other tests' containers and networks come and go.
        lines = outlet.run("sh", "-c", HOST_SETTINGS).decode().splitlines()
        return [line for line in lines if not any(n in line for n in ("veth", "br-", "docker0"))]

    before = settings()
    cells = ("--kem", "x25519", "--sig", "mldsa65", "-n", 8, "--seed", 1)
    secret = servers.files / "falcon.secret"
    secret.write_bytes(without_public_key((servers.files / "falcon.der").read_bytes(), 897))
    cells += ("--client-cert", servers.files / "falcon.crt", "--client-key", secret)
    with on_this_machine(image, servers.files, "0.0.0.0") as port:
        link = ("--link", "rtt=30ms,loss_down=10%")
        done = run(servers, f"localhost:{port}", tmp_path, *cells, *link)
    assert settings() == before
    assert "HTTP status 200" in done.stdout
    assert [row["outcome"] for row in measured(tmp_path)] == ["ok"] * 8
    assert min(float(row["tcp_ms"]) for row in measured(tmp_path)) >= 30
    assert sum(int(row["retransmissions"]) for row in measured(tmp_path)) > 0


def test_a_server_on_loopback_alone_can_have_no_link(servers, outlet, image):
    with (
        on_this_machine(image, servers.files, "127.0.0.1") as port,
        pytest.raises(PqtlsError, match=r"listens on 127\.0\.0\.1\. Behind a link"),
    ):
        find_entry(outlet, "127.0.0.1", port)
