"""Captures of real programs and real faults, each with a value that is known from elsewhere."""

import struct
from dataclasses import replace

import pytest

from pqtls.analysis.capture import decode, pcap
from pqtls.analysis.capture.tcp.tls import FIELDS, Dissection
from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.cli.views.inspect import show_one
from pqtls.testbed.console import output
from pqtls.testbed.engine.tshark import tshark_on
from tests.support.decoding.captures import ETHERNET, FIXTURES, load, save
from tests.support.inspect import fixtures
from tests.support.product import rows

pytestmark = pytest.mark.untimed

bench, node = fixtures.bench, fixtures.node

CASES = FIXTURES.parent / "cases"
MODES = FIXTURES.parent / "runs/format-1-modes/evidence/000001"
SEGMENTS, _ = load("plain")
HELLO = b"".join(s.data for s in SEGMENTS if s.from_client and s.ack == SEGMENTS[2].ack)


def findings_of(bench, name):
    (capture,), keylog = CASES.glob(f"{name}.pcap*"), CASES / f"{name}.keylog"
    inspection = bench.inspect(capture, keylog if keylog.exists() else None)
    assert not inspection.warnings
    return inspection.findings


def test_a_server_that_pads_its_records_has_the_bytes_of_the_clients_socket(bench):
    (finding,) = findings_of(bench, "padded-server")
    row = finding.row
    assert (row["outcome"], row["server_bytes"], row["wire_bytes"]) == ("ok", 1232, 3708)
    assert "application_bytes" not in row  # It would count the padding.
    assert not finding.notes  # Java's user_canceled is only its way of closing.
    sent = [arrow.messages for arrow in finding.ladder.arrows if not arrow.from_client]
    assert sent[-1] == ("Finished",)


def test_the_handshakes_two_secrets_are_enough_for_padded_records(node, tmp_path):
    lines = (CASES / "padded-server.keylog").read_text().splitlines(keepends=True)
    (keylog := tmp_path / "keys").write_text("".join(s for s in lines if "_HANDSHAKE_" in s))
    row = decode(CASES / "padded-server.pcap", tshark_on(node), keylog).iloc[0]
    assert (row["complete"], row["server_bytes"], row["wire_bytes"]) == (True, 1232, 3708)


def test_padding_is_not_counted_into_a_certificate_that_tshark_cannot_read(bench):
    """`openssl s_server -record_padding 512`, with a certificate of over 70,000 bytes."""
    (finding,) = findings_of(bench, "padded-oversize")
    assert finding.row["outcome"] == "incomplete"
    assert "padded records and a message of 64 KiB or more" in finding.notes[0]
    assert not {"certificate_bytes", "application_bytes", "server_bytes"} & finding.row.keys()


# The client of the first two is OpenJDK 17.0.15, and `openssl s_server` wrote their key logs. Their
# figures are the kernel's: `bytes_sent` and `bytes_received` in `ss -ti`, after the handshake.
@pytest.mark.parametrize(
    ("name", "client_bytes", "server_bytes"),
    [
        ("java-client", 488, 799),
        ("java-mutual", 1054, 1123),
        ("tiny-first-segment", 1628, 7793),
        ("proxy-v1-joined", 1631, 12688),
    ],
)
def test_a_handshake_has_its_bytes(name, client_bytes, server_bytes, bench):
    (row,) = [finding.row for finding in findings_of(bench, name)]
    assert row["outcome"] == "ok"
    assert (row["client_bytes"], row["server_bytes"]) == (client_bytes, server_bytes)


def test_chromiums_grease_is_counted_and_is_no_algorithm(bench):
    """Chromium 156, with ECH GREASE and an offer of ALPS. The sizes are those of its segments."""
    findings = findings_of(bench, "chromium")
    assert [finding.row["client_bytes"] for finding in findings] == [2013 + 64, 1917 + 64]
    for row in (finding.row for finding in findings):
        assert (row["kem"], row["sig"], row["server_bytes"]) == ("X25519MLKEM768", "rsa2048", 2409)
        assert row["client_key_share_bytes"] == 1 + 1216 + 32
        assert "0x" not in row["note"]


@pytest.mark.parametrize(
    ("name", "outcome", "words"),
    [
        ("reset", "failed", "the server reset the connection"),
        (
            "mtu-black-hole",
            "failed",
            "6 times, and it was never acknowledged, while one of 100 bytes was: an MTU black hole",
        ),
        ("ends-early", "incomplete", "unfinished. Nothing shows that either end gave up"),
        ("not-tls-reply", "failed", "The server answered, and not in TLS: “220 mail.test ready”"),
        ("cert-required", "failed", "refused the client: it demands a client certificate"),
    ],
)
def test_what_ended_a_connection_is_named(name, outcome, words, bench):
    (finding,) = findings_of(bench, name)
    assert finding.row["outcome"] == outcome
    assert words in finding.notes[0]


def test_a_server_whose_wish_for_a_certificate_is_optional_has_not_refused(bench):
    """`openssl s_server -verify 1` sends its alert because the client leaves without a farewell."""
    (finding,) = findings_of(bench, "cert-optional")
    assert finding.row["outcome"] == "ok"
    assert "After the handshake comes the server's alert 50 (decode_error)." in finding.notes


def test_a_key_log_without_secrets_is_an_error_only_if_they_are_needed(bench):
    (empty := bench.folder / "empty").touch()
    assert bench.rows(CASES / "reset.pcap", empty) == bench.rows(CASES / "reset.pcap")
    with pytest.raises(PqtlsError, match="holds no TLS secrets"):
        bench.inspect(CASES / "java-client.pcap", CASES / "reset.keylog")


def test_a_retry_for_a_cookie_is_not_one_for_a_key_share(bench):
    (finding,) = findings_of(bench, "cookie-retry")
    assert "asks for a cookie, so another key share would save nothing" in finding.row["why"]


def test_secrets_that_are_filled_up_with_zeros_find_the_response(bench):
    (finding,) = findings_of(bench, "padded-secret")
    assert round(finding.row["first_byte_ms"], 3) == 139.092


def test_a_compressed_certificate_is_marked(bench):
    modes = {int(row["client_port"]): row["mode"] for row in rows(MODES / "handshakes.csv")}
    assert "compressed" in modes.values()
    for finding in bench.inspect(MODES / "capture.pcapng").findings:
        with output.capture() as shown:
            show_one(finding)
        compressed = modes.get(finding.row["client_port"]) == "compressed"
        assert ("\n  CompressedCertificate " in shown.get()) == compressed
        assert ("compressed" in finding.row["note"]) == compressed


def test_early_data_that_cannot_be_decrypted_is_not_taken_for_padding(bench):
    content = (MODES / "capture.pcapng").read_bytes()
    (out := bench.folder / "out").write_bytes(content.replace(b"CLIENT_EARLY", b"#LIENT_EARLY"))
    known = {row["client_port"]: row for row in rows(MODES / "handshakes.csv")}
    found = [row for row in bench.rows(out) if row["client_port"] in known]
    assert {row["outcome"] for row in found} == {"ok", "incomplete"}
    for row in found:
        assert row["client_bytes"] in ("", known[row["client_port"]]["client_bytes"])


def test_the_clients_encrypted_extensions_of_alps_leave_the_servers_groups():
    found = Dissection()
    for from_client, listed in ((False, "6"), (True, "")):
        said = {"tls.handshake.type": "8", "tls.handshake.length": "20"}
        said["tls.handshake.extensions_supported_groups_length"] = listed
        found.add(from_client, [said.get(name, "") for name in FIELDS])
    assert found.contents.listed_groups == 3


def test_a_draft_of_tls_1_3_is_named(bench):
    # Until draft 21, a ServerHello had the version, the random, the suite and the extensions.
    hello = b"\x7f\x14" + bytes(range(32)) + b"\x13\x01\0\0"
    record = b"\x16\x03\x01\0\x2a\x02\0\0\x26" + hello
    first = next(n for n, s in enumerate(SEGMENTS) if s.data and not s.from_client)
    segments = [*SEGMENTS[:first], replace(SEGMENTS[first], data=record)]
    (row,) = bench.rows(save(bench.folder / "out", [segments]))
    assert (row["protocol"], row["outcome"]) == ("TLS 1.3 draft 20", "unsupported")
    assert "draft 20" in row["note"]


def eap(code, method, data):
    return struct.pack("!BBHBB", code, 1, 6 + len(data), method, 0) + data


def over_lan(packet):
    addresses = bytes.fromhex("0180c2000003 020000000001")
    return addresses + struct.pack("!HBBH", 0x888E, 1, 0, len(packet)) + packet


def over_radius(packet, port):
    attribute = bytes([79, 2 + len(packet)]) + packet
    radius = struct.pack("!BBH16x", 1, 1, 20 + len(attribute)) + attribute
    ip = struct.pack("!BxH4xBB2xII", 0x45, 28 + len(radius), 64, 17, 0xC0000201, 0xC0000202)
    udp = struct.pack("!HHH2x", port, 1812, 8 + len(radius))
    return bytes(12) + b"\x08\x00" + ip + udp + radius


def test_tls_in_eap_is_named(bench):
    frames = [
        over_lan(eap(2, 1, b"identity")),
        over_lan(eap(1, 25, b"")),  # An offer that the client does not take.
        over_lan(eap(2, 13, HELLO[:1000])),
        over_radius(eap(2, 25, HELLO[:200]), 50000),
        over_radius(eap(2, 25, b""), 50001),
    ]
    blocks = [pcap.packet_block(frame, n * 1000) for n, frame in enumerate(frames)]
    (out := bench.folder / "out").write_bytes(pcap.file_header(ETHERNET, b"") + b"".join(blocks))
    assert [(row["protocol"], row["client"], row["outcome"]) for row in bench.rows(out)] == [
        ("EAP-TLS", "02:00:00:00:00:01", "unsupported"),
        ("PEAP", "192.0.2.1:50000", "unsupported"),
    ]
