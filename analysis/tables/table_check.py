"""Refuses a run whose tables are not the ones that pqtls wrote: cut off, filtered or reshaped."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from pqtls.analysis.capture import ip_bytes
from pqtls.analysis.capture.figures import QUIC_COLUMNS
from pqtls.analysis.model.axes import AXES, SETTINGS
from pqtls.analysis.model.manifest import Manifest
from pqtls.analysis.store import devices, link_numbers
from pqtls.analysis.store.csv_text import damaged, read_csv, read_header
from pqtls.analysis.store.run_folder import HANDSHAKES, SUMMARY
from pqtls.analysis.store.younger_axes import with_every_axis
from pqtls.analysis.tables.latency import attempts, deadlines, offer, size_ranges, summary

_COLUMNS = {SUMMARY: summary.COLUMNS, HANDSHAKES: attempts.COLUMNS}
_READINGS = ("server_cpu_ms", "client_yardstick_ms", "server_yardstick_ms")
SINCE_FORMAT_2 = {
    SUMMARY: (
        *("primary_time", "stretches", "span_s", "disturbed", "early_data_refused"),
        *(f"{time}_p{percent}" for time in summary.TIMES for percent in (25, 75)),
        *(*(f"{name}_p50" for name in _READINGS), "why_cpu_wait_ms"),
    ),
    HANDSHAKES: (
        *("round", "gave_up", "early_data_refused", "client_wait_ms", "server_wait_ms"),
        *(*_READINGS, "why_cpu_wait_ms"),
    ),
}
_AXES_OF_FORMAT_1 = {"mode", "chain", "cipher", "response_bytes"}  # A run may lack any later one.
# The oldest fixture of format 1 lacks all of these. A table has either all of them or none.
_WITH_RESPONSES = re.compile(
    "cipher|response_bytes|last_byte_ms.*|server|.*early_data_bytes|application_bytes|certificates|"
    "compressed_.*|client_signature_scheme|"
    + "|".join((*devices.COLUMNS, *devices.SUMMARY_COLUMNS))
)
_OUTCOMES = {SUMMARY: ("ok", "failed", "unsupported"), HANDSHAKES: ("ok", "failed", "disturbed")}
_TEN_DIGITS = 10**9
_COUNTED = ("cell_id", "outcome", "warmup", "attempt", "start_s")


def checked_summary(folder: Path, manifest: Manifest) -> pd.DataFrame:
    """`summary.csv`, if it agrees with `run.json`, and `handshakes.csv` agrees with it.

    A run may be passed on without `handshakes.csv`. In an unfinished run the summary may lag.
    """
    path, cells = folder / SUMMARY, manifest.notes
    table = read_csv(path)
    _check_rows(path, table, manifest, ["cell_id"])
    table = with_every_axis(table, manifest)
    noted = [cells[cell_id].columns for cell_id in table["cell_id"]]
    for axis in AXES:  # A spreadsheet takes some names for dates or numbers.
        for note, name in zip(noted, table[axis], strict=True):
            if name != note[axis]:
                found = f"gives {note['cell_id']} the {axis} {name!r}"
                raise damaged(path, f"{found}, and run.json does not")
    if table["n"].isna().any():
        raise damaged(path, "has a row with no `n`")
    if manifest.finished and len(table) < len(cells):
        raise damaged(path, f"is cut off or filtered: it has {len(table)} of {len(cells)} cells")
    if (folder / HANDSHAKES).exists():
        _check_attempts(folder, manifest, table)
    return table


def _needed_columns(table: str, header: Sequence[str], manifest: Manifest) -> list[str]:
    optional = SETTINGS.keys() - _AXES_OF_FORMAT_1 | {*offer.COLUMNS, "http_status"}
    optional |= {*QUIC_COLUMNS, *summary.QUIC_STACKS, *ip_bytes.COLUMNS, *deadlines.COLUMNS}
    optional |= {*link_numbers.COLUMNS, *size_ranges.COLUMNS}
    if manifest.format_version == 1:
        optional.update(SINCE_FORMAT_2[table])
        if not any(map(_WITH_RESPONSES.fullmatch, header)):
            optional.update(filter(_WITH_RESPONSES.fullmatch, _COLUMNS[table]))
    return [name for name in _COLUMNS[table] if name not in optional]


def _check_rows(path: Path, table: pd.DataFrame, manifest: Manifest, key: list[str]) -> None:
    header, cells = read_header(path), list(manifest.notes)
    if absent := [
        name for name in _needed_columns(path.name, header, manifest) if name not in header
    ]:
        raise damaged(path, f"lacks the column `{absent[0]}`")
    for column, known in (("cell_id", cells), ("outcome", _OUTCOMES[path.name])):
        if len(strange := table[column][~table[column].isin(known)].fillna("")):
            row = f"row {strange.index[0] + 2}"
            raise damaged(path, f"has the unknown {column} {strange.iloc[0]!r} in {row}")
    if len(twice := table[table.duplicated(key)]):
        raise damaged(path, f"has a row twice (row {twice.index[0] + 2})")


def _check_attempts(folder: Path, manifest: Manifest, counted: pd.DataFrame) -> None:
    path = folder / HANDSHAKES
    table = read_csv(path, _COUNTED.__contains__)
    cells = manifest.notes
    _check_rows(path, table, manifest, ["cell_id", "attempt"])
    # A spreadsheet shows ten digits or so, and saves what it shows. Intervals need these times.
    starts_s = table["start_s"][table["start_s"] > _TEN_DIGITS]
    if len(starts_s) > 2 and (starts_s % 1 == 0).all():
        raise damaged(path, "has lost the decimals of `start_s`, as in a spreadsheet")
    measured = table["cell_id"][(table["warmup"] == 0) & (table["outcome"] != "disturbed")]
    counts, present = Counter(measured.tolist()), set(table["cell_id"].unique())
    for cell_id, n in zip(counted["cell_id"], counted["n"], strict=True):
        ran = cells[cell_id].to_measure
        if counts[cell_id] < n or (ran and cell_id not in present):
            found = f"it has {counts[cell_id]:,} of the {n:,.0f} attempts of {cell_id}"
            raise damaged(path, f"is cut off or filtered: {found}")
        if counts[cell_id] > n and manifest.finished:
            raise damaged(path, f"has more attempts of {cell_id} than {SUMMARY} counts")
