"""The rules for whole flights, against a sender that follows `grown` one segment at a time."""

from hypothesis import given
from hypothesis import strategies as st

from pqtls.analysis.capture.tcp.slow_start import after_flight, grown, released_by, window_trips


def played(segments, window):
    """For each segment, the one whose acknowledgement let it leave; and the last window."""
    releases = [None] * min(segments, window)
    most_in_flight = len(releases)
    for acked in range(segments):
        window = grown(window, 1, most_in_flight)
        releases += [acked] * (min(acked + 1 + window, segments) - len(releases))
        most_in_flight = max(most_in_flight, len(releases) - acked - 1)
    return releases, window


def test_ten_segments_are_followed_by_twenty_and_then_forty():
    # RFC 5681, 3.1: the window doubles with each round trip.
    assert [window_trips(n, 10) for n in (1, 10, 11, 30, 31, 70, 71)] == [0, 0, 1, 1, 2, 2, 3]


@given(st.integers(1, 300), st.integers(1, 40))
def test_the_rules_for_a_flight_follow_from_that_for_one_acknowledgement(segments, window):
    releases, last_window = played(segments, window)
    numbers = range(1, segments + 1)
    assert [released_by(n, n - 1, window) for n in numbers] == [(r, window) for r in releases]
    trips, release = 0, releases[-1]
    while release is not None:
        trips, release = trips + 1, releases[release]
    assert window_trips(segments, window) == trips
    assert abs(after_flight(window, segments) - last_window) <= 1


def test_a_segment_that_left_with_none_acknowledged_proves_a_larger_window():
    assert released_by(14, 0, 10) == (None, 14)
