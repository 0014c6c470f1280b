"""From a capture to its figures: pcap.py -> packets.py -> a decoder -> trace.py -> figures.py."""

from pathlib import Path

import pandas as pd

from pqtls.analysis.capture.figures import COLUMNS, figures_of
from pqtls.analysis.capture.packets import Traffic, Tshark
from pqtls.analysis.capture.pcap import Capture
from pqtls.analysis.capture.quic.connections import sort_datagrams
from pqtls.analysis.capture.quic.decoder import QuicTrace, quic_traces
from pqtls.analysis.capture.tcp.connections import read_connections
from pqtls.analysis.capture.tcp.decoder import TcpTrace, tcp_traces
from pqtls.analysis.capture.tcp.slow_start import DEFAULT_INITIAL_WINDOW
from pqtls.analysis.capture.trace import Trace

__all__ = ["COLUMNS", "Trace", "Tshark", "decode", "read_handshakes"]


def read_handshakes(
    capture: Path, tshark: Tshark, keylog: Path | None = None, *, no_delay: bool = False
) -> list[TcpTrace | QuicTrace]:
    """Every connection whose first packet is in the capture, in the order of those packets.

    `no_delay` says that both ends are known to set TCP_NODELAY, as the lab's do.
    """
    file, rest = Capture(capture), Traffic()
    over_tcp = tcp_traces(file, read_connections(file, rest), tshark, keylog, no_delay)
    connections, secrets = sort_datagrams(rest.datagrams), b"\n".join(file.secrets)
    traces: list[TcpTrace | QuicTrace] = [*over_tcp]
    traces += quic_traces(capture, connections, secrets, tshark, keylog)
    return sorted(traces, key=lambda trace: trace.start_ns) if connections else traces


def decode(
    capture: Path,
    tshark: Tshark,
    keylog: Path | None = None,
    *,
    initial_window: int = DEFAULT_INITIAL_WINDOW,
) -> pd.DataFrame:
    """A row for each connection, in the order of their first packets, with the columns `COLUMNS`.

    `initial_window` is the two ends' initial congestion window in segments, for `round_trips`.
    """
    rows = [figures_of(each, initial_window) for each in read_handshakes(capture, tshark, keylog)]
    return pd.DataFrame(
        {name: pd.Series([row.get(name) for row in rows], dtype=_dtype(name)) for name in COLUMNS}
    )


def _dtype(column: str) -> str:
    if column == "complete":
        return "bool"
    return "float64" if column.endswith(("_ms", "_s")) else "Int64"
