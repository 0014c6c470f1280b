"""Linux's slow start: the one model of it, for `round_trips`, "why" and `predict`.

Windows count segments. Each segment that is acknowledged frees its own place in the window and
widens it by one, so it makes room for two. `grown` is that rule for one acknowledgement, and the
other functions give what follows from it for a whole flight.
"""

from collections.abc import Iterator, Sequence

DEFAULT_INITIAL_WINDOW = 10  # RFC 6928


def grown(window: int, acked: int, most_in_flight: int) -> int:
    """It grows only while more than half of it is in use: tcp_is_cwnd_limited."""
    return window + acked if window < 2 * most_in_flight else window


def after_flight(window: int, segments: int) -> int:
    """About the window that a flight leaves for its sender's next one."""
    return max(window, segments + min(segments, window))


def with_windows(flights: Sequence[int], window: int) -> Iterator[tuple[int, int]]:
    """Each of one sender's flights, and the window that it meets."""
    for segments in flights:
        yield segments, window
        window = after_flight(window, segments)


def window_trips(segments: int, window: int) -> int:
    """The waits for acknowledgements that a flight needs when the window doubles each time."""
    return max((segments - 1) // window + 1, 1).bit_length() - 1


def released_by(number: int, acked: int, window: int) -> tuple[int | None, int]:
    """The index of the segment whose acknowledgement makes room for a flight's `number`th, if any.

    It also returns the flight's first window, which was larger than thought if the segment left
    with only `acked` of them acknowledged.
    """
    window = max(window, number - 2 * acked)
    return (number - window - 1) // 2 if number > window else None, window
