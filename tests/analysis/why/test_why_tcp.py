"""Nagle's algorithm, Fast Open, reordering, early timers and NATs, in captures made to show them.

The right values are those of the set-ups: a loss-free path of 40 ms, and an initial window of 10.
"""

import pytest

from pqtls.analysis.capture import pcap
from pqtls.analysis.capture.packets import SYN, Segment, read_whole
from pqtls.analysis.capture.tcp.diagnosis import examine
from pqtls.analysis.capture.tcp.normalize import normalize
from pqtls.analysis.inspect import inspect
from pqtls.analysis.model.algorithms import shipped_catalogue
from pqtls.analysis.tables.connections import explained, finding_of
from pqtls.analysis.why import Cause, Known
from tests.conftest import ROOT
from tests.support.decoding.captures import tshark_in

pytestmark = pytest.mark.untimed

CASES = ROOT / "tests" / "fixtures" / "cases"
MS = 1_000_000


@pytest.fixture(scope="module")
def tshark(image):
    """It is asked once for each stream, which most variants of a capture share."""
    answers = {}

    def remembering(arguments, capture, keylog):
        if (key := (*arguments, capture.read_bytes())) not in answers:
            answers[key] = found(arguments, capture, keylog)
        return answers[key]

    with tshark_in(image) as found:
        yield remembering


def case(name, tshark):
    (finding,) = inspect(CASES / f"{name}.pcap", tshark, CASES / f"{name}.keylog").findings
    return finding


def segments_of(name):
    return [Segment._make(raw) for raw in read_whole(pcap.Capture(CASES / f"{name}.pcap"))]


def variant(name, segments, tshark):
    key_log = (CASES / f"{name}.keylog").read_bytes()
    (seen,) = examine(CASES / name, normalize(segments)[0], key_log, tshark)
    return explained(finding_of(seen, shipped_catalogue()), seen, Known())


def later(segments, time_ms):
    return [each._replace(time_ns=each.time_ns + round(time_ms * MS)) for each in segments]


def without_timestamps(segments):
    """Twelve no-ops take their place, so that full segments stay full."""
    return [s._replace(options=s.options[:4] if s.flags & SYN else b"\1" * 12) for s in segments]


def waited_ms(finding, cause):
    return sum(w.end_ms - w.start_ms for w in finding.ladder.waits if w.cause is cause)


@pytest.mark.parametrize(
    ("name", "held"),
    [
        ("nagle-tail", "the server's last 801 bytes until an"),
        ("nagle-server", "the server's last 768 bytes until an"),
        ("nagle-client", "the client's last 98 bytes until a delayed"),
    ],
)
def test_nagles_algorithm_costs_a_round_trip_and_is_named_with_its_remedy(name, held, tshark):
    finding = case(name, tshark)
    assert finding.row["round_trips"] == 2
    assert finding.row["why"] == (
        f"Nagle's algorithm held {held} acknowledgement came (+1 round trip), "
        f"so set TCP_NODELAY on the {held[4:10]}"
    )
    assert waited_ms(finding, Cause.NAGLE) == pytest.approx(40, abs=3)
    assert waited_ms(finding, Cause.CLIENT_WINDOW) == waited_ms(finding, Cause.SERVER_WINDOW) == 0


def test_a_held_segment_is_not_the_servers_computing(tshark):
    assert case("nagle-server", tshark).row["why_server_ms"] == pytest.approx(3, abs=1)


def test_the_delay_of_the_acknowledgement_is_shown_apart(tshark):
    # Linux delays one by 40 ms at least.
    assert waited_ms(case("nagle-client", tshark), Cause.DELAYED_ACK) == pytest.approx(43, abs=3)


@pytest.mark.parametrize(("name", "time_ms"), [("nagle-off", 45.4), ("fast-open-fits", 44.0)])
def test_the_controls_take_one_round_trip_and_have_no_cause(name, time_ms, tshark):
    row = case(name, tshark).row
    assert (row["round_trips"], row["why"]) == (1, "")
    assert row["handshake_ms"] == pytest.approx(time_ms, abs=0.1)


@pytest.mark.parametrize("name", ["nagle-server", "nagle-client"])
def test_nagles_algorithm_is_found_without_timestamps(name, tshark):
    row = variant(name, without_timestamps(segments_of(name)), tshark).row
    assert row["why"].startswith("Nagle's algorithm held")


def test_where_a_small_window_would_look_the_same_the_words_say_so(tshark):
    row = variant("nagle-tail", without_timestamps(segments_of("nagle-tail")), tshark).row
    assert "unless its initial window is only 5" in row["why"]


@pytest.mark.parametrize("more_ms", [-20, 10, 200])
def test_a_server_that_computes_between_two_short_segments_is_not_held(more_ms, tshark):
    sent = segments_of("nagle-server")
    row = variant("nagle-server", sent[:9] + later(sent[9:], more_ms), tshark).row
    assert (row["round_trips"], row["why"]) == (1, "")
    assert row["why_server_ms"] == pytest.approx(45 + more_ms, abs=1)


def test_a_server_that_shows_tcp_nodelay_is_not_blamed_for_a_pause_of_one_round_trip(tshark):
    # Its two tickets leave together. The rest of its flight now echoes the client's last ACK.
    sent = segments_of("nagle-off")
    sent[17] = sent[17]._replace(options=sent[17].options[:8] + sent[16].options[4:8])
    paused = sent[:17] + later(sent[17:], 40.5)
    assert "Nagle" not in variant("nagle-off", paused, tshark).row["why"]
    assert "Nagle" in variant("nagle-off", paused[:21], tshark).row["why"]


@pytest.mark.parametrize("name", ["narrow-window", "slow-signature-50ms", "rate-limited", "lossy"])
def test_the_labs_captures_have_no_held_segment(name):
    capture = pcap.Capture(CASES.parent / "captures" / f"{name}.pcapng")
    connections, _ = normalize(map(Segment._make, read_whole(capture)))
    assert connections
    assert not any(packet.held for each in connections for packet in each.connection.packets)


def test_an_acknowledgement_from_a_nat_does_not_time_the_link(tshark):
    row = case("local-ack", tshark).row
    # The SYN is answered after 40.46 ms, and the hello after 41.02.
    assert row["why_link_ms"] == pytest.approx(2 * 40.46, abs=0.02)
    assert row["why_server_ms"] + row["why_transmission_ms"] == pytest.approx(0.6, abs=0.02)


def test_one_gap_between_two_segments_does_not_set_the_links_rate(tshark):
    sent = segments_of("local-ack")
    row = variant("local-ack", sent[:9] + later(sent[9:], 10), tshark).row
    assert row["why_link_ms"] == pytest.approx(2 * 40.46, abs=0.1)


def test_behind_a_nat_a_slow_server_is_still_slow(tshark):
    sent = segments_of("local-ack")
    row = variant("local-ack", sent[:7] + later(sent[7:], 100), tshark).row
    assert (row["why_link_ms"], row["why_server_ms"]) == pytest.approx((80.7, 100.6), abs=0.25)


def test_a_slow_syn_does_not_make_the_servers_own_acknowledgement_a_nats(tshark):
    sent = segments_of("nagle-off")
    row = variant("nagle-off", sent[:1] + later(sent[1:], 200), tshark).row
    assert row["why_server_ms"] == pytest.approx(case("nagle-off", tshark).row["why_server_ms"])


@pytest.mark.parametrize("change", [list, without_timestamps])
def test_reordering_is_no_loss_and_still_counts_as_a_retransmission(change, tshark):
    finding = variant("reordered", change(segments_of("reordered")), tshark)
    row, arrows = finding.row, finding.ladder.arrows
    assert row["why"] == "the link reordered 1 segment of the server's, and no data was sent twice"
    assert (row["retransmissions"], row["why_loss_ms"]) == (1, 0)
    assert [arrow.data_bytes for arrow in arrows if arrow.reordered] == [1448]
    assert not any(arrow.retransmission for arrow in arrows)


def test_a_flight_that_ends_with_an_overtaken_segment_waits_for_the_link(tshark):
    sent = segments_of("reordered")
    late = sent[:11] + sent[13:19:2] + [sent[18]] + later([sent[11]], 12) + later(sent[19:], 10)
    finding = variant("reordered", late, tshark)
    assert (finding.row["round_trips"], finding.row["why_loss_ms"]) == (1, 0)
    assert waited_ms(finding, Cause.REORDERED) == pytest.approx(82.858 + 12 - 85.114, abs=0.1)


def test_a_syn_that_was_repeated_too_early_is_no_loss(tshark):
    row = inspect(CASES / "early-syn-repeat.pcapng", tshark).findings[1].row
    assert (row["retransmissions"], row["round_trips"], row["why_loss_ms"]) == (2, 3, 0)
    assert "lost" not in row["why"]
    assert "the SYN's timer fired before the answer could come" in row["why"]


def test_without_timestamps_the_gap_after_a_needless_syn_is_no_round_trip(tshark):
    # The path now takes 1,040 ms, and the copies leave after 1,000.
    syn, syn_ack, *rest = without_timestamps(segments_of("nagle-off"))
    sent = [syn, *later([syn, syn_ack, *rest[:3]], 1000), *later([syn_ack, *rest[3:]], 2000)]
    finding = variant("nagle-off", sent, tshark)
    assert finding.ladder.rtt_ms == pytest.approx(1040, abs=1)
    assert finding.row["why_loss_ms"] == 0


@pytest.mark.parametrize(("repeated", "words"), [(True, "SYN-ACK was lost"), (False, "probably")])
def test_the_second_before_a_repeated_syn_ack_is_loss_and_no_round_trip(repeated, words, tshark):
    syn, *rest = segments_of("nagle-off")
    sent = [syn, *later([syn] * repeated, 1020), *later(rest, 1000)]
    row = variant("nagle-off", sent, tshark).row
    assert (row["why_link_ms"], row["why_loss_ms"]) == pytest.approx((81, 1000), abs=1)
    assert (row["round_trips"], words in row["why"]) == (1, True)


@pytest.mark.parametrize("gap_ms", [5, 3000])
def test_the_gap_after_a_repeated_syn_ack_is_not_the_distance_to_the_client(gap_ms, tshark):
    syn, syn_ack, *rest = segments_of("nagle-off")
    sent = [syn, syn_ack, *later([syn_ack], 1000), *later(rest[:4], 1000 + gap_ms)]
    finding = variant("nagle-off", sent, tshark)
    assert "Captured at the server or on the way, away from the client" in " ".join(finding.notes)
    assert "tcp_ms" not in finding.row


def test_a_hello_that_outgrows_the_syn_costs_a_round_trip(tshark):
    finding = case("fast-open-split", tshark)
    assert finding.row["round_trips"] == 2
    assert finding.row["why"] == (
        "the ClientHello outgrew the Fast Open SYN, so its last 131 bytes had to wait "
        "(+1 round trip)"
    )
    assert finding.ladder.arrows[0].messages == ("SYN", "ClientHello")


def test_a_syns_data_that_the_server_ignores_costs_a_round_trip_and_is_no_loss(tshark):
    syn, syn_ack, tail, *rest = segments_of("fast-open-split")
    again = tail._replace(sequence=syn.first_byte, data=syn.data, data_bytes=syn.data_bytes)
    sent = [syn, syn_ack._replace(ack=syn.first_byte), again, tail, *rest]
    row = variant("fast-open-split", sent, tshark).row
    assert (row["round_trips"], row["why_loss_ms"]) == (2, 0)
    assert row["why"].endswith("was not taken, and followed the SYN-ACK (+1 round trip)")


# In these, the client is rustls 0.23, the path takes 30 ms, and the server's initial window is 10.
def test_a_lone_change_cipher_spec_starts_no_new_flight(tshark):
    """The server, in Go, sleeps for 100 ms after its ServerHello."""
    finding = case("rustls-slow-server", tshark)
    assert (finding.row["round_trips"], finding.row["why"]) == (1, "")
    assert finding.row["why_server_ms"] > 100
    assert finding.row["why_link_ms"] == pytest.approx(2 * 30, abs=2)
    sent = [arrow.messages for arrow in finding.ladder.arrows if arrow.from_client]
    assert sent == [("SYN",), ("ClientHello",), ("ChangeCipherSpec",), ("Finished",)]


def test_a_lone_change_cipher_spec_hides_no_round_trip(tshark):
    """32 segments go as 10, 20 and 2. The last two still echo the ChangeCipherSpec's timestamp."""
    finding = case("rustls-three-flights", tshark)
    assert finding.row["round_trips"] == 3
    assert finding.row["why"].endswith("exceed the initial window of 10 (+2 round trips)")
    waits = [w for w in finding.ladder.waits if w.cause is Cause.SERVER_WINDOW]
    assert [w.end_ms - w.start_ms for w in waits] == pytest.approx([30, 30], abs=1)


def test_messages_that_share_a_record_are_on_the_arrows_that_carry_them(tshark):
    """rustls puts all four into one run of records, and the certificate has 45,000 bytes."""
    arrows = case("rustls-three-flights", tshark).ladder.arrows
    assert [arrow.messages for arrow in arrows if not arrow.from_client][1:] == [
        ("ServerHello", "EncryptedExtensions", "Certificate"),
        ("Certificate",),
        ("Certificate", "CertificateVerify", "Finished"),
    ]


def test_a_finished_that_waits_behind_a_lone_change_cipher_spec_is_not_computing(tshark):
    """The client lacks TCP_NODELAY. The server sleeps for 10 ms after its ServerHello."""
    finding = case("rustls-nagle", tshark)
    assert finding.row["round_trips"] == 2
    assert finding.row["why"].endswith("so set TCP_NODELAY on the client")
    assert waited_ms(finding, Cause.NAGLE) == pytest.approx(30, abs=1)
    assert waited_ms(finding, Cause.DELAYED_ACK) == pytest.approx(43, abs=3)
    assert finding.row["why_client_ms"] < 3


def test_a_client_that_computes_on_after_that_acknowledgement_is_not_held(tshark):
    sent = segments_of("rustls-nagle")
    at = next(index for index, segment in enumerate(sent) if segment.data_bytes == 98)
    row = variant("rustls-nagle", sent[:at] + later(sent[at:], 5), tshark).row
    assert (row["round_trips"], row["why"]) == (1, "")
