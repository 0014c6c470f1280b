"""What `pqtls predict` prints for a link."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

import pandas as pd

from pqtls.analysis.model.link import Link
from pqtls.analysis.predict.table import AS_MEASURED, PREDICTED
from pqtls.analysis.report.links import describe
from pqtls.analysis.tables.statistics.rounding import rounded
from pqtls.testbed.cli.views.cells import MAX_ROWS, Row
from pqtls.testbed.cli.views.device import print_notes, print_predicted
from pqtls.testbed.cli.views.figures import count_text
from pqtls.testbed.console import output

# What the model is meant to keep to, and so the digits worth showing: docs/guides/predict.md.
ERROR_SHARE = 0.05


def estimate_text(value: float) -> str:
    return rounded(value, value * (1 - ERROR_SHARE), value * (1 + ERROR_SHARE))[0]


# These are shown only where they are some cell's primary time.
LATER = {
    "first_byte_ms": "Mutual TLS and early data are judged by the first byte.",
    "last_byte_ms": "A cell with a response is judged by the last byte.",
}
OF_QUIC = "Over QUIC, the segments are datagrams, and connecting has no round trip of TCP's."
NOT_OF_QUIC = "The link's initial window and congestion control are TCP's alone."
FIGURES: dict[str, tuple[str, Callable[[float], str]]] = {
    ">Round\ntrips": ("predicted_round_trips", count_text),
    ">Connect\nms": ("predicted_connect_ms", estimate_text),
    ">First\nbyte ms": ("predicted_first_byte_ms", estimate_text),
    ">Last\nbyte ms": ("predicted_last_byte_ms", estimate_text),
    ">Handshake\nms": ("predicted_handshake_ms", estimate_text),
    ">Server\nsegments": ("predicted_server_segments", count_text),
    ">Connection\nbytes": ("predicted_connection_bytes", estimate_text),
    ">initcwnd to\nsave one": ("initcwnd_to_save_one", count_text),
    "+>to save\nall": ("initcwnd_to_save_all", count_text),
    "+>Connect ms\nthen": ("predicted_connect_ms_at_that_initcwnd", estimate_text),
    ">Padding to\nsave one": ("padding_to_save_bytes", count_text),
    "+>Connect ms\nwith it": ("predicted_connect_ms_at_that_padding", estimate_text),
}


def _figure(column: str, text: Callable[[float], str], row: Row) -> str:
    return text(row[column])


def _certificate(row: Row) -> str:
    return (
        "as measured" if row["certificate"] == AS_MEASURED else f"{row['certificate']} (estimate)"
    )


def _time(row: Row) -> float:
    return float(row[f"predicted_{row['primary_time']}"])


def _print_round_trips(rows: Sequence[Row]) -> None:
    """Of the cells as they were measured."""
    real = (row for row in rows if row["certificate"] == AS_MEASURED)
    counts = Counter(count_text(row["predicted_round_trips"]) for row in real)
    parts = (f"{counts[each]:,} with {each}" for each in sorted(counts, key=lambda t: (len(t), t)))
    output.print(f"Cells by their round trips: {', '.join(parts)}.")


def show_link(table: pd.DataFrame, link: Link, *, with_estimates: bool) -> None:
    output.print(f"\nPredicted for link {link.name}", style="bold")
    over_quic = table["transport"] == "quic"
    output.print(describe(link, tcp=not over_quic.all()), style="dim")
    rows = table.to_dict("records")
    good = [row for row in rows if row["outcome"] == PREDICTED]
    primary = {row["primary_time"] for row in good}
    table = table.assign(**{f"predicted_{time}": None for time in LATER if time not in primary})
    figures = {
        heading: partial(_figure, column, text)
        for heading, (column, text) in FIGURES.items()
        if table[column].notna().any()
    }
    if with_estimates:
        figures = {">Its\nbytes": partial(_figure, "certificate_bytes", count_text), **figures}
    if len(good) > MAX_ROWS:
        _print_round_trips(good)
    print_predicted(good, figures, _time, {"Certificate": _certificate} if with_estimates else {})
    for time, text in LATER.items():
        if time in primary:
            output.print(f"  {text}", style="dim")
    if good and over_quic.any():
        output.print(f"  {OF_QUIC if over_quic.all() else f'{OF_QUIC} {NOT_OF_QUIC}'}", style="dim")
    for label, column in (("not predicted", "reason"), ("note", "warnings")):
        once = {(row["measured_cell_id"], row[column]): row for row in rows}
        print_notes(label, once.values(), column)
