"""Segments in any order: which bytes are new, and which segments were only overtaken."""

from hypothesis import given
from hypothesis import strategies as st

from pqtls.analysis.capture.coverage import PAGE_BYTES, Coverage
from pqtls.analysis.capture.tcp.repeats import overtaken
from tests.support.why.synthetic import ACK, MSS, SYN, packet

edges = st.builds(lambda page, at: page * PAGE_BYTES + at, st.integers(1, 4), st.integers(-3, 3))


@given(st.lists(st.tuples(edges, edges).map(sorted)))
def test_a_range_is_lacking_just_if_one_of_its_bytes_never_came(ranges):
    coverage, came = Coverage(), set()
    for start, end in ranges:
        assert coverage.lacks(start, end) == (not came.issuperset(range(start, end)))
        coverage.add(start, end)
        came.update(range(start, end))


@given(
    st.lists(st.tuples(st.floats(0, 15), st.booleans()), min_size=1, max_size=12),
    st.sampled_from([0.01, 1]),
)
def test_a_delayed_segment_is_overtaken_and_a_repeated_one_is_not(fates, apart_ms):
    """The path takes 40 ms. Each segment is delayed on it, or is lost and sent again at 120 ms."""
    sent = []
    for number, (delay_ms, lost) in enumerate(fates):
        left_ms, echo_ms = (120, 100) if lost else (60 + number * apart_ms, 40)
        time_ms = left_ms + 20 + (number if lost else delay_ms)
        sent.append((packet(time_ms, False, ACK, number * MSS, MSS, 300, left_ms, echo_ms), lost))
    packets = [packet(0, True, SYN, 0, 0, 0), packet(40, False, SYN | ACK, 0, 0, 0)]
    expected, furthest = set(), 0
    for each, lost in sorted(sent, key=lambda pair: pair[0].time_ns):
        each.retransmission, furthest = each.start < furthest, max(furthest, each.end)
        expected |= {len(packets)} if each.retransmission and not lost else set()
        packets.append(each)
    assert overtaken(packets) == expected
