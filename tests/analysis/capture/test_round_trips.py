"""Round trips of real handshakes over the emulated link, listed in the fixtures' client.csv."""

from dataclasses import replace

import pandas as pd
import pytest

from pqtls.analysis.capture import decode
from tests.support.decoding.captures import FIXTURES, load, save, tshark_in

pytestmark = pytest.mark.untimed


@pytest.fixture(scope="module")
def tshark(image):
    with tshark_in(image) as running:
        yield running


def row_of(name, tshark, **options):
    return decode(FIXTURES / f"{name}.pcapng", tshark, **options).iloc[0]


@pytest.mark.parametrize(
    ("name", "rtt_ms", "window"),
    [
        ("plain", 50, 10),
        ("slow-signature-600ms", 600, 10),
        ("three-flights", 1000, 10),
        ("large-key-share", 300, 10),
        ("narrow-window", 300, 2),
        ("narrow-window", 300, 10),  # The waits show what the caller did not know.
        ("plain", 50, 2),  # So does a first burst of ten segments.
    ],
)
def test_where_the_link_takes_all_the_time_the_clock_agrees(name, rtt_ms, window, tshark):
    row = row_of(name, tshark, initial_window=window)
    assert row["handshake_ms"] % rtt_ms < rtt_ms / 10
    assert row["round_trips"] == row["handshake_ms"] // rtt_ms


def test_signing_neither_adds_a_round_trip_nor_hides_one(tshark):
    row = row_of("slow-signature-50ms", tshark)
    assert row["server_flight_ms"] > 3 * 50
    assert row["round_trips"] == row_of("slow-signature-600ms", tshark)["round_trips"] == 2


def test_a_flight_within_the_window_takes_one_round_trip_however_slow_the_signature(tshark):
    row = row_of("slow-signature-wide-window", tshark, initial_window=20)
    assert row["server_flight_ms"] > 3 * 50
    assert row["round_trips"] == 1


def test_transmission_adds_none(tshark):
    row = row_of("rate-limited", tshark)
    assert row["handshake_ms"] > 15 * 20
    assert row["round_trips"] == 2  # SPHINCS+-128f takes 2006 ms at 1000 ms: Sosnowski et al., 2023


def test_recovery_by_acknowledgement_adds_one_and_by_timer_none(tshark):
    stories = {
        10278: 3,  # Two holes, filled one after the other.
        10289: 2,  # The timer fills one hole, and the acknowledgement of that fills the other.
        10295: 2,  # The timer repeats the ClientHello; then three holes are filled at once.
        10306: 4,  # A lost SYN-ACK leaves a window of one: 1 + 2 + 4 + 1 segments.
        10310: 1,  # The last segment is lost, and the probe timer repeats it.
        10314: 2,  # One hole, filled after the wait for reordering.
    }
    rows = decode(FIXTURES / "lossy.pcapng", tshark).set_index("client_port")
    assert rows["round_trips"].to_dict() == stories


def test_a_needless_copy_adds_none(tmp_path, tshark):
    segments, secrets = load("slow-signature-wide-window")
    flight = [each for each in segments if each.data and not each.from_client]
    signature = next(each for each in flight if each.time_ns > flight[0].time_ns + 150_000_000)
    at = segments.index(signature)
    # It echoes the latest acknowledgement and comes a round trip after it, as a repair would.
    time_ns = segments[at - 1].time_ns + 50_000_000
    segments.insert(at, replace(flight[0], time_ns=time_ns, options=signature.options))
    row = decode(save(tmp_path / "c", [segments], secrets), tshark, initial_window=20).iloc[0]
    assert (row["round_trips"], row["retransmissions"]) == (1, 1)


def test_the_count_is_empty_where_the_capture_cannot_tell(tmp_path, tshark):
    segments, secrets = load("plain")
    no_timestamps = [replace(each, options=each.options[:4]) for each in segments[:2]]
    no_timestamps += [replace(each, options=b"") for each in segments[2:]]
    no_delay = [replace(each, time_ns=each.time_ns // 1000) for each in segments]
    first, second = [each for each in segments if each.data and not each.from_client][:2]
    joined = replace(first, data=first.data + second.data)
    offloaded = [joined if each is first else each for each in segments if each is not second]
    rows = decode(save(tmp_path / "c", [no_timestamps, no_delay, offloaded], secrets), tshark)
    assert rows["complete"].all()
    assert pd.isna(rows["round_trips"]).all()
