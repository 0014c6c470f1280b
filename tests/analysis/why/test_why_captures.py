"""The causes of round trips in real captures, from the capture alone."""

import pytest

from pqtls.analysis.capture import decode, read_handshakes
from pqtls.analysis.why.certificates import certificate_sizes
from pqtls.analysis.why.explain import ladder_of
from pqtls.analysis.why.known import Known
from pqtls.analysis.why.tcp.critical_path import critical_path
from tests.conftest import ROOT
from tests.support.decoding.captures import FIXTURES, tshark_in
from tests.support.why.links import link_of

pytestmark = pytest.mark.untimed


@pytest.fixture(scope="module")
def tshark(image):
    with tshark_in(image) as found:
        yield found


def upstream(reference, tshark, name):
    capture = reference / "captures" / f"{name}.pcap"
    (handshake,) = read_handshakes(capture, tshark, capture.with_suffix(".keylog"))
    return ladder_of(handshake)


def own(tshark, name):
    capture = ROOT / "tests" / "fixtures" / "captures" / f"{name}.pcapng"
    return [ladder_of(handshake) for handshake in read_handshakes(capture, tshark)]


@pytest.mark.parametrize(
    ("name", "cause", "link_ms", "loss_ms"),
    [
        ("mlkem768-mldsa87", "the server's 11 segments exceed the initial window of 10", 150, 0),
        ("hello-retry", "a HelloRetryRequest asks for another key share", 150, 0),
        ("one-segment-lost", "a lost segment of the server's was sent again", 100, 50),
        ("mlkem768-falcon1024", "", 100, 0),
        ("mutual-tls", "", 100, 0),
        ("resumed", "", 100, 0),
    ],
)
def test_the_true_cause_is_named_and_no_other(reference, tshark, name, cause, link_ms, loss_ms):
    ladder = upstream(reference, tshark, name)
    assert ladder.why == (cause and f"{cause} (+1 round trip)")
    parts = ladder.parts_ms()
    assert (parts["link"], parts["loss"]) == pytest.approx((link_ms, loss_ms), abs=1)


def test_a_ladder_shows_the_hole_being_filled(reference, tshark):
    (again,) = (
        a for a in upstream(reference, tshark, "one-segment-lost").arrows if a.retransmission
    )
    assert (again.from_client, again.packets, again.messages) == (False, 1, ("Certificate",))


def test_a_ladder_shows_both_hellos_around_a_retry(reference, tshark):
    arrows = upstream(reference, tshark, "hello-retry").arrows
    expected = ["SYN", "SYN-ACK", "ClientHello", "HelloRetryRequest", "ClientHello"]
    assert [arrow.messages for arrow in arrows[:5]] == [(name,) for name in expected]


@pytest.mark.parametrize(
    ("name", "words", "link_ms"),
    [
        ("large-key-share", "the client's key share makes 15 segments, which exceed", 4 * 300),
        ("narrow-window", "exceed the initial window of 2 (+2 round trips)", 4 * 300),
        ("three-flights", "exceed the initial window of 10 (+2 round trips)", 4 * 1000),
        ("slow-signature-600ms", "an assumed initial window of 10 (+1 round trip)", 3 * 600),
        ("slow-signature-50ms", "(+1 round trip, hidden behind other waits)", 2 * 50),
        ("rate-limited", "(+1 round trip, hidden behind other waits)", 2 * 20),
    ],
)
def test_only_round_trips_on_the_critical_path_are_link_waits(tshark, name, words, link_ms):
    (ladder,) = own(tshark, name)
    assert words in ladder.why
    assert ladder.parts_ms()["link"] == pytest.approx(link_ms, abs=15)


def test_on_a_lossy_link_the_round_trips_beyond_two_are_loss(tshark):
    found = own(tshark, "lossy")
    assert len(found) == 6
    for ladder in found:
        assert "lost" in ladder.why
        assert "window of" not in ladder.why
        assert ladder.parts_ms()["link"] == pytest.approx(2 * 100, abs=15)


def test_acknowledgements_that_queue_on_a_slow_way_up_are_not_the_servers_computing(tshark):
    # frodo640aes x mldsa87. Its server needs about 4 ms, and the hello 1.6 s to cross the link.
    (handshake,) = read_handshakes(FIXTURES / "slow-way-up.pcapng", tshark)
    parts = ladder_of(handshake, Known(link_of(50, up_kbit=50))).parts_ms()
    assert parts["server"] < 5
    assert parts["link"] + parts["transmission"] > 0.99 * sum(parts.values())


def test_a_lost_last_segment_is_counted_and_named(tshark):
    # On rtt=20ms,loss_down=10%: the server's only segment, and then its second of two.
    table = decode(FIXTURES / "lost-last-segment.pcapng", tshark)
    assert list(table["retransmissions"]) == [1, 1]
    for ladder in own(tshark, "lost-last-segment"):
        assert ladder.why == "a lost segment of the server's was sent again"
        assert sum(arrow.packets for arrow in ladder.arrows if arrow.retransmission) == 1
        assert ladder.parts_ms()["loss"] > 200  # Linux's least time-out.


@pytest.mark.parametrize("name", ["plain", "lossy", "three-flights", "slow-way-up"])
def test_the_path_covers_a_real_handshakes_time_exactly_once(tshark, name):
    times_ms = decode(FIXTURES / f"{name}.pcapng", tshark)["connect_ms"]
    traces = read_handshakes(FIXTURES / f"{name}.pcapng", tshark)
    paths = [critical_path(trace, trace.packets, None, Known()) for trace in traces]
    assert len(paths) > 0
    assert [sum(ns for _, ns in path.spans) / 1e6 for path in paths] == list(times_ms)


def test_a_refused_handshake_has_arrows_and_no_time(tshark):
    ladder = own(tshark, "refused")[0]
    assert (ladder.connect_ms, ladder.waits, ladder.arrows[0].messages) == (None, (), ("SYN",))


@pytest.mark.parametrize(
    ("sig", "key_bytes", "signature_bytes"),
    [("mldsa87", 2592, 4627), ("sphincssha2128fsimple", 32, 17088)],  # FIPS 204 and 205
)
def test_a_certificates_key_and_signature_are_measured(reference, sig, key_bytes, signature_bytes):
    sizes = certificate_sizes(reference / "certificates" / f"{sig}-leaf.crt")
    assert list(sizes.values()) == [key_bytes, signature_bytes]


@pytest.mark.parametrize("body", ["", "MAA=", "MAMCAQE=", "not base 64"])
def test_a_damaged_certificate_has_no_sizes(tmp_path, body):
    path = tmp_path / "leaf.crt"
    path.write_text(f"-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----\n")
    assert certificate_sizes(path) == {}


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("mlkem768-mldsa87", [1184, 1088, 4627]),  # FIPS 203 and 204
        ("hello-retry", [32 + 1184, 1088, 2420]),  # X25519 is offered first.
        ("resumed", [800, 768, 0]),
    ],
)
def test_key_shares_and_the_signature_are_told_from_their_messages(reference, tshark, name, sizes):
    capture = reference / "captures" / f"{name}.pcap"
    row = decode(capture, tshark, capture.with_suffix(".keylog")).iloc[0]
    assert (
        list(row[["client_key_share_bytes", "server_key_share_bytes", "signature_bytes"]]) == sizes
    )
