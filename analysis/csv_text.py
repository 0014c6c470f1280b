"""Tables as CSV, in which users' text stays text."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd

from pqtls.analysis.errors import PqtlsError

# A spreadsheet runs a cell that begins with one of these. The apostrophe that stops it is in the
# list too, so that reading can always take one off.
_GUARDED = ("=", "+", "-", "@", "\t", "\r", "'")
_FREE_TEXT = ("run", "link", "reason", "why", "warnings", "host", "energy_note")


def guarded(text: str) -> str:
    return f"'{text}" if text.startswith(_GUARDED) else text


def _free_text(table: pd.DataFrame) -> list[str]:
    return [name for name in table if name in _FREE_TEXT or str(name).endswith("_implementation")]  # type: ignore[misc]


def to_csv(table: pd.DataFrame) -> str:
    safe = table.assign(
        **{name: table[name].astype(object).fillna("").map(guarded) for name in _free_text(table)}
    )
    return safe.to_csv(index=False, float_format="%.15g", lineterminator="\n")


def read_csv(path: Path, wanted: Callable[[str], bool] | None = None) -> pd.DataFrame:
    """Only an empty field is missing: a link may be called `none` or `NA`."""
    try:
        table = pd.read_csv(
            path,
            usecols=wanted,
            dtype=dict.fromkeys((*_FREE_TEXT, "failure"), "str"),
            keep_default_na=False,
            na_values=[""],
        )
    except (OSError, ValueError) as error:
        raise PqtlsError(
            f"Cannot read {path}: {getattr(error, 'strerror', None) or error}. "
            "`pqtls report --rebuild` makes a run's tables again from its evidence."
        ) from error
    for name in _free_text(table):
        table[name] = table[name].astype(object).fillna("").astype(str).str.removeprefix("'")
    # With no rows, pandas keeps every column apart, and warns of that when one is added.
    return table.copy() if table.empty else table
