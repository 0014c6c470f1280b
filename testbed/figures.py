"""Sizes and times as the terminal shows them."""

import pandas as pd
from rich.text import Text

TIMES = (
    ("TCP connection", "tcp_ms"),
    ("TLS handshake", "handshake_ms"),
    ("Connect (SYN to Finished)", "connect_ms"),
    ("First byte", "first_byte_ms"),
)
BAR_WIDTH = 24


def count_text(value: float) -> str:
    return "–" if pd.isna(value) else f"{value:,.0f}"


def ms_text(value: float) -> str:
    return "–" if pd.isna(value) else f"{value:,.{3 if value < 10 else 2 if value < 100 else 1}f}"


def share_text(value: float) -> str:
    return "–" if pd.isna(value) else f"{value:.1%}"


def bold(*cells: str) -> list[Text]:
    return [Text(cell, style="bold") for cell in cells]


def bar(size: float, largest: float, end: str) -> Text:
    eighths = max(1, round(size / largest * BAR_WIDTH * 8))
    blocks = "█" * (eighths // 8) + " ▏▎▍▌▋▊▉"[eighths % 8].strip()
    return Text(blocks, style="cyan" if end == "client" else "magenta")
