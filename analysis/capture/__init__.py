"""From a capture to its figures: pcap.py -> packets.py -> a decoder -> trace.py -> figures.py."""

from pathlib import Path

import pandas as pd

from pqtls.analysis.capture.figures import COLUMNS, figures_of
from pqtls.analysis.capture.packets import Tshark
from pqtls.analysis.capture.tcp.decoder import read_handshakes
from pqtls.analysis.capture.tcp.slow_start import DEFAULT_INITIAL_WINDOW
from pqtls.analysis.capture.trace import Trace

__all__ = ["COLUMNS", "Trace", "Tshark", "decode", "read_handshakes"]


def decode(
    capture: Path,
    tshark: Tshark,
    keylog: Path | None = None,
    *,
    initial_window: int = DEFAULT_INITIAL_WINDOW,
) -> pd.DataFrame:
    """A row for each TCP connection, in the order of their SYNs, with the columns `COLUMNS`.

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
