"""Refuses a run whose tables are not the ones that pqtls wrote: cut off, filtered or reshaped."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from pqtls.analysis.store.csv_text import damaged, read_csv, read_header
from pqtls.analysis.store.run_folder import AXES, HANDSHAKES, SETTINGS, SUMMARY, Manifest


def _percentiles(*times: str) -> list[str]:
    return [f"{t}_p{p}{end}" for t in times for p in (50, 95, 99) for end in ("", "_low", "_high")]


_TIMES = ("tcp_ms", "handshake_ms", "connect_ms", "first_byte_ms")
_PHASES = ("client_hello", "server_hello", "server_flight", "client_finish", "response")
_SIZES = (
    *("client", "server", "wire", "client_hello", "hello_retry", "server_hello"),
    *("encrypted_extensions", "certificate_request", "certificate", "certificate_verify"),
    *("server_finished", "client_certificate", "client_certificate_verify", "client_finished"),
    *("ticket", "client_key_share", "server_key_share", "signature", "certificate_key"),
    "certificate_signature",
)
_PARTS = ("link", "transmission", "client", "server", "loss", "unexplained")
_IN_BOTH = (
    *(*AXES, "outcome", "reason", "lanes", "round_trips", "retransmissions", "server_segments"),
    *(f"{name}_bytes" for name in _SIZES),
    *(*(f"why_{name}_ms" for name in _PARTS), "why"),
)
# The columns of the oldest runs, which every later one has too.
_ALWAYS = {
    SUMMARY: (
        *(*_IN_BOTH, "n", "failures", "failure_rate", "share_over_1s", "warnings"),
        *_percentiles(*_TIMES),
        *(f"{name}_ms_p50" for name in (*_PHASES, "client_cpu")),
        *(f"{e}_{kind}_implementation" for e in ("client", "server") for kind in ("kem", "sig")),
    ),
    HANDSHAKES: (
        *(*_IN_BOTH, *_TIMES, "block", "attempt", "warmup", "failure"),
        *(f"{name}_ms" for name in (*_PHASES, "client_cpu")),
        *("client_port", "server_port", "start_s"),
    ),
}
# What the last runs of format 1 have besides, and what format 2 adds to that.
_LATER = (
    *(*SETTINGS, "early_data_bytes", "end_of_early_data_bytes", "application_bytes"),
    *("certificates", "throttled", "under_voltage", "emulated"),
)
_WITH_SETTINGS = {
    SUMMARY: (*_LATER, *_percentiles("last_byte_ms"), "compressed_estimate_bytes", "flagged_share"),
    HANDSHAKES: (*_LATER, "last_byte_ms"),
}
_READINGS = ("server_cpu_ms", "client_yardstick_ms", "server_yardstick_ms")
_FORMAT_2 = {
    SUMMARY: (
        *("primary_time", "stretches", "span_s", "disturbed", "early_data_refused"),
        *(f"{time}_p{percent}" for time in (*_TIMES, "last_byte_ms") for percent in (25, 75)),
        *(*(f"{name}_p50" for name in _READINGS), "why_cpu_wait_ms"),
    ),
    HANDSHAKES: (
        *("round", "gave_up", "early_data_refused", "client_wait_ms", "server_wait_ms"),
        *(*_READINGS, "why_cpu_wait_ms"),
    ),
}
_OUTCOMES = {SUMMARY: ("ok", "failed", "unsupported"), HANDSHAKES: ("ok", "failed", "disturbed")}
_TEN_DIGITS = 10**9
_COUNTED = ("cell_id", "outcome", "warmup", "attempt", "start_s")


def checked_summary(folder: Path, manifest: Manifest) -> pd.DataFrame:
    """`summary.csv`, if it agrees with `run.json`, and `handshakes.csv` agrees with it.

    A run may be passed on without `handshakes.csv`. In an unfinished run the summary may lag.
    """
    path, cells = folder / SUMMARY, {cell["cell_id"]: cell for cell in manifest["cells"]}
    summary = read_csv(path)
    _check_rows(path, summary, manifest, ["cell_id"])
    for axis in AXES[1:]:  # A spreadsheet takes some names for dates or numbers.
        for cell_id, name in zip(summary["cell_id"], summary[axis], strict=True):
            if name != cells[cell_id][axis]:
                raise damaged(path, f"gives {cell_id} the {axis} {name!r}, and run.json does not")
    if summary["n"].isna().any():
        raise damaged(path, "has a row with no `n`")
    if manifest["finished"] and len(summary) < len(cells):
        raise damaged(path, f"is cut off or filtered: it has {len(summary)} of {len(cells)} cells")
    if (folder / HANDSHAKES).exists():
        _check_attempts(folder, manifest, summary)
    return summary


def _columns_of(table: str, manifest: Manifest) -> Iterator[str]:
    yield from _ALWAYS[table]
    if any("cipher" in cell for cell in manifest["cells"]):
        yield from _WITH_SETTINGS[table]
    if manifest["format_version"] > 1:
        yield from _FORMAT_2[table]


def _check_rows(path: Path, table: pd.DataFrame, manifest: Manifest, key: list[str]) -> None:
    header, cells = read_header(path), [cell["cell_id"] for cell in manifest["cells"]]
    if absent := [name for name in _columns_of(path.name, manifest) if name not in header]:
        raise damaged(path, f"lacks the column `{absent[0]}`")
    for column, known in (("cell_id", cells), ("outcome", _OUTCOMES[path.name])):
        if len(strange := table[column][~table[column].isin(known)].fillna("")):
            row = f"row {strange.index[0] + 2}"
            raise damaged(path, f"has the unknown {column} {strange.iloc[0]!r} in {row}")
    if len(twice := table[table.duplicated(key)]):
        raise damaged(path, f"has a row twice (row {twice.index[0] + 2})")


def _check_attempts(folder: Path, manifest: Manifest, summary: pd.DataFrame) -> None:
    path = folder / HANDSHAKES
    table = read_csv(path, _COUNTED.__contains__)
    cells = {cell["cell_id"]: cell for cell in manifest["cells"]}
    _check_rows(path, table, manifest, ["cell_id", "attempt"])
    # A spreadsheet shows ten digits or so, and saves what it shows. Intervals need these times.
    starts_s = table["start_s"][table["start_s"] > _TEN_DIGITS]
    if len(starts_s) > 2 and (starts_s % 1 == 0).all():
        raise damaged(path, "has lost the decimals of `start_s`, as in a spreadsheet")
    measured = table["cell_id"][(table["warmup"] == 0) & (table["outcome"] != "disturbed")]
    counts, present = Counter(measured.tolist()), set(table["cell_id"].unique())
    for cell_id, n in zip(summary["cell_id"], summary["n"], strict=True):
        ran = not (cells[cell_id]["unsupported"] or cells[cell_id].get("failure"))
        if counts[cell_id] < n or (ran and cell_id not in present):
            found = f"it has {counts[cell_id]:,} of the {n:,.0f} attempts of {cell_id}"
            raise damaged(path, f"is cut off or filtered: {found}")
        if counts[cell_id] > n and manifest["finished"]:
            raise damaged(path, f"has more attempts of {cell_id} than {SUMMARY} counts")
