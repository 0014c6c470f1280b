"""QUIC from other stacks: aioquic as it was captured, and Chromium and OpenSSL's client live."""

import pytest

from pqtls.testbed.engine.toolbox import in_container
from tests.conftest import ROOT
from tests.support.decoding.captures import container
from tests.support.inspect import fixtures
from tests.support.inspect.tools import Bench, figures
from tests.support.quic.plain_tshark import ends_of, sent_in

pytestmark = pytest.mark.untimed

bench, node = fixtures.bench, fixtures.node

# aioquic's own client and server, with an answer of 3,000 bytes. The connections are plain, of
# version 2, with a Retry, and with 0-RTT. In the first three, the client changes the server's id.
CAPTURE, KEYLOG = (ROOT / f"tests/fixtures/cases/aioquic.{kind}" for kind in ("pcap", "keylog"))
BYTES = ("outcome", "kem", "sig", "client_bytes", "server_bytes", "application_bytes")


@pytest.fixture(scope="module")
def aioquic(node):
    return Bench(node, None).rows(CAPTURE, KEYLOG)


def assert_as_plain_tshark(found, row):
    client, server = ends_of(found, row)
    assert (row["outcome"], row["transport"]) == ("ok", "quic")
    assert int(row["group"]) == server.groups[-1]
    assert int(row["client_bytes"]) == client.crypto_bytes
    assert int(row["server_bytes"]) == server.crypto_bytes
    assert (row["retry_bytes"] != "0") == (server.retries > 0)


def test_aioquic_has_the_groups_and_crypto_bytes_of_plain_tshark(aioquic, image):
    found = sent_in(image, CAPTURE, KEYLOG)
    assert [row["server_port"] for row in aioquic] == ["4201", "4202", "4203", "4201"]
    for row in aioquic:
        assert_as_plain_tshark(found, row)


def test_the_response_is_found_behind_a_new_connection_id(aioquic):
    assert [row["application_bytes"] for row in aioquic] == ["3000"] * 4


def test_a_retry_and_early_data_are_told_apart_from_a_plain_handshake(aioquic):
    assert ["a Retry checks" in row["why"] for row in aioquic] == [False, False, True, False]
    assert [row["early_data_bytes"] != "0" for row in aioquic] == [False, False, False, True]


def test_no_time_is_given_that_starts_before_the_first_packet(aioquic):
    for row in aioquic:
        assert row["tcp_ms"] == row["connect_ms"] == row["first_byte_ms"] == ""
        assert float(row["handshake_ms"]) > 0


def test_without_secrets_the_initial_packets_still_show_the_hellos(aioquic, bench):
    shown = ("kem", "server_name", "client_hello_bytes", "server_hello_bytes", "retry_bytes")
    for row, whole in zip(bench.rows(CAPTURE), aioquic, strict=True):
        assert (row["outcome"], row["sig"], row["server_bytes"]) == ("encrypted", "", "")
        assert figures(row, shown) == figures(whole, shown)


def inspected(bench, script):
    return bench.rows(bench.shell(script, capture=CAPTURE) / "out", KEYLOG)


def test_a_hellos_second_datagram_may_come_first(aioquic, bench):
    script = """editcap -r capture first 1; editcap -r -t -0.005 capture second 2
        editcap capture rest 1-2; mergecap -a -w out second first rest"""
    assert figures(inspected(bench, script)[0], BYTES) == figures(aioquic[0], BYTES)


def test_datagrams_that_were_captured_twice_count_once(aioquic, bench):
    names = (*BYTES, "wire_bytes", "client_datagrams", "server_datagrams", "retransmissions")
    twice = inspected(bench, "editcap -t 0.00001 capture late; mergecap -w out capture late")
    assert [figures(row, names) for row in twice] == [figures(row, names) for row in aioquic]


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("editcap -s 200 capture out", "snap length is too short"),
        ("editcap capture out 2", "lacks a part of the ClientHello"),
        ("editcap -r capture out 1-2", "ends with the handshake unfinished"),
    ],
)
def test_a_capture_that_lacks_something_says_what(bench, script, words):
    row = inspected(bench, script)[0]
    assert (row["outcome"], row["server_bytes"]) == ("incomplete", "")
    assert words in row["note"]


@pytest.fixture(scope="module")
def frames(node):
    """The numbers of each connection's frames."""
    ports = ("tshark", "-r", "-", "-T", "fields", "-e", "udp.stream")
    streams = node.run(*ports, stdin=CAPTURE.read_bytes()).decode().split()
    return [[n for n, own in enumerate(streams, 1) if own == each] for each in sorted(set(streams))]


@pytest.mark.parametrize(("connection", "datagram"), [(0, 6), (3, 9), (2, 4)])
def test_a_datagram_that_the_capture_missed_is_no_failure(bench, frames, connection, datagram):
    """The first two hold the client's Finished, and the last is of the hello after a Retry."""
    row = inspected(bench, f"editcap capture out {frames[connection][datagram]}")[connection]
    assert (row["outcome"], row["handshake_ms"]) == ("incomplete", "")
    assert "The capture lacks" in row["note"]


def test_a_capture_that_starts_after_a_retry_has_no_times(bench, frames, aioquic):
    (row,) = inspected(bench, f"editcap -r capture out {frames[2][4]}-{frames[2][-1]}")
    assert figures(row, BYTES) == figures(aioquic[2], BYTES)
    assert (
        row["handshake_ms"] == row["wire_bytes"] == row["retry_bytes"] == row["why_link_ms"] == ""
    )
    assert "a Retry that the capture lacks" in row["note"]


def test_an_early_request_is_drawn_without_the_finished(bench):
    first = bench.inspect(CAPTURE, KEYLOG).findings[3].ladder.arrows[0]
    assert "ClientHello" in first.messages and "Finished" not in first.messages


@pytest.fixture(scope="module")
def live(stack_images, tmp_path_factory):
    with container(stack_images["chromium"]) as node:
        as_root = in_container(node.name, node.prefix[-1], "--user=0")  # To capture.
        own = Bench(as_root, tmp_path_factory.mktemp("live"))
        folder = own.shell("sh script", script=ROOT / "tests/support/quic/sessions.sh")
        files = folder / "all.pcapng", folder / "keys.log"
        return files, {int(row["server_port"]): row for row in own.rows(*files)}


def test_chromium_and_openssl_have_the_groups_and_crypto_bytes_of_plain_tshark(live, image):
    files, by_port = live
    found = sent_in(image, *files)
    for port, kem in ((4101, "X25519MLKEM768"), (4102, "secp256r1"), (4103, "x25519")):
        assert by_port[port]["kem"] == kem
        assert_as_plain_tshark(found, by_port[port])
    assert by_port[4102]["hello_retry_bytes"] != "0"


def test_of_two_retries_the_one_that_chromium_followed_is_taken(live):
    """Each datagram of its hello gets one. Plain tshark takes the last, and decrypts nothing."""
    retried, plain = live[1][4105], live[1][4101]
    assert retried["outcome"] == "ok" and retried["retry_bytes"] != "0"
    assert retried["certificate_bytes"] == plain["certificate_bytes"]


def test_a_refusal_names_its_alert(live):
    row = live[1][4104]
    assert (row["outcome"], row["alert"]) == ("failed", "40")
