"""Tables as CSV, in which users' text stays text, and damage is refused."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from pqtls.analysis.errors import PqtlsError

# A spreadsheet runs a cell that begins with one of these. The apostrophe that stops it is in the
# list too, so that reading can always take one off.
_GUARDED = ("=", "+", "-", "@", "\t", "\r", "'")
_FREE_TEXT = ("run", "link", "reason", "why", "warnings", "host", "energy_note")
# The columns of numbers: those with a unit in their name, and the counts and flags.
_NUMERIC = re.compile(
    r"_(ms|us|s|uj|c|bytes|port)(_p\d+)?(_low|_high|_min|_max)?$"
    r"|(^|_)(share|rate|spread)(_|$)"
    r"|^(n|failures|block|attempt|warmup|round|lanes|round_trips|retransmissions|certificates"
    r"|\w+_segments|stretches|cv|cycles|instructions|samples|throttled|under_voltage|emulated"
    r"|disturbed|gave_up|early_data_refused|turns|repeated_turns|in_tls|nist_level|http_status"
    r"|connection_bytes_(up|down)|cores|cores_needed|proved|over_limit|kept_up|passed|broken"
    r"|loss|loss_up)$"
)
_SAVE_AS = "A spreadsheet must save it as CSV UTF-8, with commas between fields and decimal points"
_CHUNK_BYTES = 1 << 20


def is_numeric(column: str) -> bool:
    return bool(_NUMERIC.search(column))


def guarded(text: str) -> str:
    return f"'{text}" if text.startswith(_GUARDED) else text


def _free_text(table: pd.DataFrame) -> list[str]:
    return [name for name in table if name in _FREE_TEXT or str(name).endswith("_implementation")]  # type: ignore[misc]


def to_csv(table: pd.DataFrame) -> str:
    safe = table.assign(
        **{name: table[name].astype(object).fillna("").map(guarded) for name in _free_text(table)}
    )
    return safe.to_csv(index=False, float_format="%.15g", lineterminator="\n")


def damaged(path: Path, fault: str) -> PqtlsError:
    """`fault` follows the file's name in a sentence."""
    return PqtlsError(
        f"{path} {fault}. Restore the file as pqtls wrote it, or let `pqtls report --rebuild` make "
        "the tables again from the evidence."
    )


def _open(path: Path) -> io.BufferedIOBase:
    return gzip.open(path) if path.suffix == ".gz" else path.open("rb")


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise damaged(path, f"is not UTF-8 text. {_SAVE_AS}") from error
    except (OSError, ValueError, EOFError, zlib.error, csv.Error) as error:
        cause = getattr(error, "strerror", None) or str(error).strip().rstrip(".")
        raise damaged(path, f"cannot be read: {cause}") from error


def _rows(path: Path) -> Iterator[list[str]]:
    with io.TextIOWrapper(_open(path), "utf-8-sig", newline="") as file:  # type: ignore[type-var]
        yield from csv.reader(file)


def read_header(path: Path) -> list[str]:
    with _reading(path):
        header = next(_rows(path), None)
    if header is None:
        raise damaged(path, "is empty")
    if not header or not all(re.fullmatch(r"\w+", name) for name in header):
        raise damaged(path, f"does not begin with its columns' names between commas. {_SAVE_AS}")
    if len(set(header)) < len(header):
        raise damaged(path, "has a column twice")
    return header


def _count_separators(path: Path) -> int:
    """The commas outside quotes. Raises if the last line lacks its end."""
    commas, quoted, last = 0, False, b""
    with _open(path) as file:
        while chunk := file.read(_CHUNK_BYTES):
            parts = chunk.split(b'"')
            commas += b"".join(parts[quoted::2]).count(b",")
            quoted, last = quoted == (len(parts) % 2 == 1), chunk[-1:]
    if quoted or last not in b"\r\n":
        raise damaged(path, "is cut off: its last line has no end")
    return commas


def _check_widths(path: Path, width: int) -> None:
    for number, row in enumerate(_rows(path), 1):
        if row and len(row) != width:
            fault = f"has {len(row)} fields in row {number}, and {width} columns"
            raise damaged(path, f"{fault}. {_SAVE_AS}")


def _check_numbers(path: Path, table: pd.DataFrame) -> None:
    for name in filter(_NUMERIC.search, table.select_dtypes(exclude="number").columns):
        texts = table[name].dropna().astype(str)
        if len(wrong := texts[pd.to_numeric(texts, errors="coerce").isna()]):
            place = f"`{name}` of row {wrong.index[0] + 2}"
            raise damaged(path, f"has {wrong.iloc[0]!r} for a number, in {place}. {_SAVE_AS}")


def read_csv(path: Path, wanted: Callable[[str], bool] | None = None) -> pd.DataFrame:
    """Only an empty field is missing: a link may be called `none` or `NA`.

    A byte-order mark, Windows' line ends and quotes change nothing. Another separator or decimal
    mark is refused: `1,250` can be either of two numbers.
    """
    width = len(read_header(path))
    with _reading(path):
        separators = _count_separators(path)
        table = pd.read_csv(
            path,
            usecols=wanted or (lambda _: True),
            index_col=False,
            dtype=dict.fromkeys((*_FREE_TEXT, "failure", "cell_id", "outcome"), "str"),
            keep_default_na=False,
            na_values=[""],
            low_memory=False,  # Or a column that is empty in one chunk gets two types.
        )
        # pandas fills a short row and cuts a long one. Counting is far quicker than a second parse.
        if separators != (width - 1) * (len(table) + 1):
            _check_widths(path, width)
    _check_numbers(path, table)
    if wanted is None and len(blank := table.index[table.isna().all(axis=1)]):
        raise damaged(path, f"has an empty row (row {blank[0] + 2})")
    for name in _free_text(table):
        table[name] = table[name].astype(object).fillna("").astype(str).str.removeprefix("'")
    # pandas keeps every column apart until it is copied, and warns of that when one is added.
    return table.copy()
