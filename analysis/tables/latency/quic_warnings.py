"""Where a cell's times over QUIC are not what a reader would take them for."""

from collections.abc import Iterator, Mapping
from math import inf
from typing import Any

from pqtls.analysis.model.link import UNSHAPED, Link
from pqtls.analysis.model.manifest import CellNote
from pqtls.analysis.model.plural import counted
from pqtls.analysis.model.quic import (
    AMPLIFICATION,
    DATAGRAM_BYTES,
    STREAM_BUFFER_BYTES,
    USUAL_WINDOW_BYTES,
    flights_for,
)

# A full datagram of nginx's has this much besides its data: a header, a frame's header and a tag.
FRAMING_BYTES = 53


def quic_warnings(cell: CellNote, link: Link, row: Mapping[str, Any]) -> Iterator[str]:
    """`row` has the cell's medians."""
    if (link.initcwnd, link.congestion) != (UNSHAPED.initcwnd, UNSHAPED.congestion):
        yield (
            "Not TCP: the link's initcwnd and congestion control mean nothing to QUIC, whose "
            "stacks have their own."
        )
    if link.shaped and cell.server_window_bytes and row["server_bytes"] > 0:
        usual, own = (
            _flights(row, each) for each in (USUAL_WINDOW_BYTES, cell.server_window_bytes)
        )
        if usual > own:
            yield (
                f"Flattered: the initial window of {cell.server_quic_stack} is "
                f"{cell.server_window_bytes:,} bytes. A server with the usual "
                f"{USUAL_WINDOW_BYTES:,} would need an estimated "
                f"{counted(usual - own, 'more round trip')}."
            )
        if (held := own - _flights(row, cell.server_window_bytes, inf)) > 0:
            yield (
                f"Held back: over QUIC, nginx keeps at most {STREAM_BUFFER_BYTES:,} bytes of a "
                f"response unacknowledged. That costs an estimated {counted(held, 'round trip')}."
            )


def _flights(
    row: Mapping[str, Any], window_bytes: int, buffer_bytes: float = STREAM_BUFFER_BYTES
) -> int:
    """The server's, through the response."""
    limit_bytes = inf if row["retry_bytes"] else AMPLIFICATION * row["first_flight_bytes"]
    growth = DATAGRAM_BYTES / (DATAGRAM_BYTES - FRAMING_BYTES)
    flights, window_bytes = flights_for(row["server_bytes"] * growth, window_bytes, limit_bytes)
    response_bytes = row["application_bytes"] * growth
    return flights + flights_for(response_bytes, window_bytes, inf, buffer_bytes * growth)[0]
