"""A real handshake with its segments lost, repeated, cut anew and reordered."""

import random
import re
from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pqtls.analysis.capture import COLUMNS, decode
from pqtls.analysis.capture.pcap import Capture
from pqtls.analysis.capture.tcp.connections import read_connections
from pqtls.analysis.errors import PqtlsError
from tests.support.decoding.captures import ACK, FIXTURES, RST, SYN, Segment, load, save, tshark_in

pytestmark = pytest.mark.untimed

SEGMENTS, SECRETS = load("plain")
SIZES = [name for name in COLUMNS if name.endswith("_bytes") and name != "wire_bytes"]
FACTS = [*SIZES, "group", "signature_scheme", "cipher_suite", "listed_groups"]


@pytest.fixture(scope="module")
def tshark(image):
    with tshark_in(image) as running:
        yield running


@pytest.fixture(scope="module")
def intact(tshark):
    return decode(FIXTURES / "plain.pcapng", tshark).iloc[0]


def turns(segments):
    """Each side's turn as one segment."""
    joined = []
    for segment in (each for each in segments if each.data):
        if joined and joined[-1].from_client == segment.from_client:
            joined[-1] = replace(joined[-1], data=joined[-1].data + segment.data)
        else:
            joined.append(segment)
    return joined


def mangled(rng):
    """Every byte comes at last, and no turn begins before the last one is whole."""
    segments, stale = SEGMENTS[:3], []
    for turn in turns(SEGMENTS):
        size = len(turn.data)
        cuts = sorted({0, size, *rng.choices(range(size), k=rng.randint(0, 15))})
        parts = [turn.part(*span) for span in pairwise(cuts)]
        for start in rng.choices(range(size), k=rng.randint(0, 6)):
            parts.append(turn.part(start, start + rng.randint(1, 3000)))
        parts += rng.sample(stale, min(len(stale), rng.randint(0, 2)))
        for _ in range(rng.choice([0, 1, 3, 30])):
            parts.append(parts.pop(rng.randrange(len(parts))))
        segments += parts
        stale += parts
    return [replace(each, time_ns=2_000_000 * at) for at, each in enumerate(segments)]


def test_sizes_survive_any_loss_repetition_and_reordering(tmp_path, tshark, intact):
    connections = [mangled(random.Random(seed)) for seed in range(300)]
    rows = decode(save(tmp_path / "c", connections, SECRETS), tshark)
    assert len(rows) == 300
    assert rows["complete"].all()
    assert rows[FACTS].drop_duplicates().to_dict("records") == [intact[FACTS].to_dict()]
    phases = rows.loc[:, "client_hello_ms":"response_ms"].assign(tcp_ms=rows["tcp_ms"])
    assert (phases >= 0).all(axis=None)
    assert list(phases.sum(axis=1)) == list(rows["first_byte_ms"])


def test_an_attempt_that_stops_anywhere_gives_only_true_values(tmp_path, tshark, intact):
    stopped = [SEGMENTS[:count] for count in range(1, len(SEGMENTS) + 1)]
    rows = decode(save(tmp_path / "c", stopped, SECRETS), tshark)
    assert len(rows) == len(SEGMENTS)
    for name in set(COLUMNS) - {"client_port", "server_port", "complete"}:
        assert set(rows[name].dropna()) <= {intact[name]}, name
        assert rows[name].notna().is_monotonic_increasing, name
    known = set(rows.iloc[0].dropna().index)
    assert known == {"client_port", "server_port", "start_s", "complete", "retransmissions"}
    finished = SEGMENTS.index([each for each in SEGMENTS if each.from_client and each.data][1])
    assert list(rows["complete"]) == [at >= finished for at in range(len(SEGMENTS))]


def test_a_segment_that_never_comes_leaves_the_handshake_incomplete(tmp_path, tshark, intact):
    flight = [each for each in SEGMENTS if each.data and not each.from_client][:11]
    end = SEGMENTS.index(flight[-1]) + 1
    connections = [[each for each in SEGMENTS[:end] if each is not lost] for lost in flight]
    rows = decode(save(tmp_path / "c", connections, SECRETS), tshark)
    assert sum(len(each.data) for each in flight) == intact["server_bytes"]
    assert len(rows) == 11
    assert rows[["server_bytes", "server_finished_bytes", "round_trips"]].isna().all(axis=None)


def test_a_lost_finished_shows_only_in_the_time_to_the_first_byte(tmp_path, tshark, intact):
    hello, finished, request = [each for each in SEGMENTS if each.from_client and each.data][:3]
    at = SEGMENTS.index(request) + 1
    again = replace(finished, data=finished.data + request.data)
    late = [replace(each, time_ns=each.time_ns + 300_000_000) for each in [again, *SEGMENTS[at:]]]
    row = decode(save(tmp_path / "c", [SEGMENTS[:at] + late], SECRETS), tshark).iloc[0]
    same = [*FACTS, "wire_bytes", "handshake_ms", "connect_ms", "round_trips"]
    assert row[same].equals(intact[same])
    assert row["first_byte_ms"] == pytest.approx(intact["first_byte_ms"] + 300)
    assert row["retransmissions"] == 1
    assert len(hello.data) + len(finished.data) == row["client_bytes"]


def test_unanswered_refused_and_reused_ports_each_give_a_row(tmp_path, tshark, intact):
    syn = SEGMENTS[0]
    early = replace(syn, time_ns=syn.time_ns - 10**9)
    unanswered = [replace(each, sequence=1) for each in (early, syn, syn)]
    refused = [replace(syn, sequence=2), Segment(syn.time_ns + 1000, False, RST | ACK, 0, 3)]
    one_port = [*unanswered, *refused, early, *SEGMENTS]
    rows = decode(save(tmp_path / "c", [one_port], SECRETS), tshark)
    assert list(rows["complete"]) == [False, False, True]
    assert list(rows["retransmissions"]) == [2, 0, 1]
    assert list(rows["tcp_ms"].isna()) == [True, True, False]
    assert rows["tcp_ms"][2] == pytest.approx(intact["tcp_ms"] + 1000)
    assert rows["wire_bytes"][2] == intact["wire_bytes"] + 60


@given(
    first=st.sampled_from([0, 2**31 - 50, 2**32 - 50, 2**32 - 1]),
    spans=st.lists(st.tuples(st.integers(0, 99), st.integers(1, 40)), max_size=25),
)
def test_a_stream_is_its_bytes_up_to_the_first_hole(tmp_path_factory, first, spans):
    stream = Segment(0, True, ACK, first + 1, data=bytes(range(140)))
    segments = [stream.part(start, start + size) for start, size in spans]
    path = save(tmp_path_factory.getbasetemp() / "c", [[Segment(0, True, SYN, first), *segments]])
    (connection,) = read_connections(Capture(path))

    have = set()
    for segment, packet in zip(segments, connection.packets[1:], strict=True):
        assert packet.new_bytes == bool(set(segment.data) - have)
        assert packet.retransmission == any(byte >= segment.data[0] for byte in have)
        have |= set(segment.data)
    whole = b"".join(piece for _, piece in connection.pieces)
    assert whole == bytes(range(min(set(range(141)) - have)))


@given(st.lists(st.tuples(st.integers(0, 4000), st.integers(0, 255)), min_size=1, max_size=20))
def test_a_corrupt_file_gives_a_table_or_an_error_in_words(tmp_path_factory, changes):
    path = save(tmp_path_factory.getbasetemp() / "c", [SEGMENTS])
    data = bytearray(path.read_bytes())
    for at, value in changes:
        data[at] = value
    path.write_bytes(data)

    def silent_tshark(arguments, capture, _keylog):
        return ["\t" * (arguments.count("-e") - 1) for _ in Capture(capture).frames()]

    try:
        table = decode(path, silent_tshark)
    except PqtlsError as error:
        assert re.search("damaged|neither pcap|link type|snap length", str(error))
    else:
        assert not table["complete"].any()
