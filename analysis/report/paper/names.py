"""The values that name a row, such as its KEM or its link: their labels and their order."""

import math
import re
from collections.abc import Iterable, Sequence
from functools import cache, partial
from typing import Any

from pqtls.analysis.model.algorithms import STATUSES, shipped_catalogue
from pqtls.analysis.model.axes import DEFAULTS, size_name
from pqtls.analysis.model.published_names import published, published_family
from pqtls.analysis.report.paper.quantities import Row, quantity, reading

Key = tuple[Any, ...]  # A row's values in some columns.

FIGURE = "_figure"  # In a plot's row, the field that names the column to draw.
MAX_LISTED = 12
RATES = ("rate_kbit", "rate_up_kbit")  # Empty where the link has no limit.
_ALGORITHMS = ("kem", "sig", "algorithm", "aead", "cipher", "chosen_group")
_WITH_ALGORITHMS = ("mode", "chain", "client_chain")  # As in `web:rsa2048`.
_STACKS = {"openssl": "OpenSSL", "go": "Go", "chromium": "Chromium"}
_WORDS: dict[str, dict[str, str]] = {
    **dict.fromkeys(("client_stack", "server_stack", "server"), _STACKS),
    "implementation": _STACKS | {"pqclean": "PQClean", "mbedtls": "Mbed TLS"},
    "certificate": {"measured": "measured chain"}
    | {f"mtc-{kind}": f"{kind} MTC" for kind in ("landmark", "standalone")},
    "transport": {"tcp": "TCP", "quic": "QUIC"},
    "kind": {"kem": "KEM", "sig": "signature", "aead": "AEAD"},
    "link": {"none": "unshaped", "lte-m": "LTE-M", "nb-iot": "NB-IoT", "wifi": "WiFi"}
    | {name: name.upper() for name in ("lan", "4g", "geo", "leo")},
    "level": {str(level): f"level {level}" for level in range(1, 6)},
}
# Within the name of a link that was given by its parameters.
_LINK_PARTS = (
    (r"rtt=([\d.]+)(m?s)", r"\1 \2 RTT"),
    (r"loss=([\d.]+)%", r"\1 % loss"),
    (r"rate=([\d.]+)kbit", r"\1 kbit/s"),
    (r"rate=([\d.]+)mbit", r"\1 Mbit/s"),
    (r"rate=([\d.]+)gbit", r"\1 Gbit/s"),
)
# Away from their column's heading, these values need a word.
_IN_WORDS = {
    **{"rtt_ms": "{} RTT", "loss": "{} loss", "rate_kbit": "{}", "mode": "{}"},
    **{"response_bytes": "{} response", "message_bytes": "{} message", "chain": "{} chain"},
    **{"client_stack": "{} client", "server_stack": "{} server"},
    **{"retry": "Retry {}", "sessions": "sessions: {}", "client_chain": "{} client chain"},
}
_ORDERS = {
    "level": ("classical", "KEM only", "signature only", "1", "2", "3", "4", "5"),
    "status": STATUSES[::-1],
    "outcome": ("ok", "failed", "unsupported"),
}


def typed(value: Any) -> str:
    """As a rule and a CSV file have it."""
    if value is None:
        return "none"
    if value == math.inf:
        return "unlimited"
    return value if isinstance(value, str) else f"{value:.15g}"


def _amount(column: str, value: float) -> str:
    own = quantity(column)
    if own.unit == "bytes" and value >= 1000 and value % 1 == 0:
        number, unit = re.findall(r"\d+|\D+", size_name(int(value)))
        return f"{int(number):,} {'bytes' if unit == 'B' else unit}"
    if own.unit == "kbit/s" and value >= 1000:
        return f"{value / 1000:,.12g} Mbit/s"
    return f"{value * own.factor:,.12g} {own.unit}".strip()


def _link(name: str) -> str:
    if not re.fullmatch(r"([\w-]+,)?\w+=[\w.%]+(,\w+=[\w.%]+)*", name):
        return _WORDS["link"].get(name, name)
    for pattern, words in _LINK_PARTS:
        name = re.sub(rf"(?<![^,]){pattern}(?![^,])", words, name)
    return ", ".join(_WORDS["link"].get(part, part) for part in name.split(","))


def label(column: str, value: Any) -> str:
    """As a reader wants it, under its column's heading."""
    if value in (None, math.inf):
        return typed(value)
    if not isinstance(value, str):
        return _amount(column, value)
    if column == FIGURE:
        return quantity(value).name
    if column == "link":
        return _link(value)
    if column == "pair":
        return " × ".join(map(published, value.split(" × ")))
    if column.endswith("family"):
        return published_family(value)
    if column in _ALGORITHMS:
        return published(value)
    if column in _WITH_ALGORITHMS and not value.startswith("own:"):
        return re.sub(r"(?<=:)\w+", lambda found: published(found[0]), value)
    return _WORDS.get(column, {}).get(value, value)


def described(columns: Sequence[str], key: Key) -> str:
    """As a reader wants it where no heading names its columns."""

    def one(column: str, value: Any) -> str:
        words, text = quantity(column).words, label(column, value)
        if value is None:
            return f"no {words}"
        usual = "{}" if isinstance(value, str) else f"{words} {{}}"
        return _IN_WORDS.get(column, usual).format(text)

    known = [each for each in zip(columns, key, strict=True) if each[1] is not None]
    if [column for column, _ in known[:2]] == ["kem", "sig"]:
        known[:2] = [("pair", f"{known[0][1]} × {known[1][1]}")]
    return ", ".join(one(*each) for each in known or zip(columns, key, strict=True))


@cache
def _places(column: str) -> dict[str, int]:
    """Classical algorithms come first, as the baselines that the others are read against."""
    kinds = [kind for kind in ("kem", "sig") if column.startswith(kind)] or ["kem", "sig"]
    rows = [row for row in shipped_catalogue() if row.kind in kinds]
    rows.sort(key=lambda row: (row.kind, row.status != "classical"))
    names = (row.family if column.endswith("family") else row.name for row in rows)
    return {name: place for place, name in enumerate(dict.fromkeys(names))}


def _rank(column: str, value: Any) -> tuple[float, ...]:
    """Values of one rank stay in the order of the rows, which is that of the scenario."""
    if value is None:
        return (-math.inf,)
    if not isinstance(value, str):
        return (value,)
    if column == "pair":
        kem, _, sig = value.partition(" × ")
        return (*_rank("kem", kem), *_rank("sig", sig))
    if column in ("kem", "sig", "algorithm", "chosen_group") or column.endswith("family"):
        return (_places(column).get(value, math.inf),)
    if column in DEFAULTS:
        return (value != DEFAULTS[column],)
    order = _ORDERS.get(column, ())
    return (order.index(value) if value in order else math.inf,)


def value_of(row: Row, column: str) -> Any:
    """Of the path to the user's own server nothing is known, not even that it has no limit."""
    unlimited = column in RATES and row.get(column) is None and row.get("rtt_ms") is not None
    return math.inf if unlimited else row.get(column)


def key_of(row: Row, columns: Sequence[str]) -> Key:
    return tuple(value_of(row, column) for column in columns)


def ordered(rows: Iterable[Row], columns: Sequence[str]) -> list[Key]:
    """The keys that occur, in their natural order."""
    keys = list(dict.fromkeys(key_of(row, columns) for row in rows))
    places = []
    for at, column in enumerate(columns):
        values = sorted(dict.fromkeys(key[at] for key in keys), key=partial(_rank, column))
        places.append({value: place for place, value in enumerate(values)})
    return sorted(keys, key=lambda key: [own[v] for own, v in zip(places, key, strict=True)])


def values_in(rows: Iterable[Row], column: str) -> list[Any]:
    return [value for (value,) in ordered(rows, [column])]


def listed(values: Sequence[Any], limit: int = MAX_LISTED) -> str:
    """For a message."""
    texts = [typed(value) for value in values[:limit]]
    more = f" and {len(values) - limit:,} more" * (len(values) > limit)
    return ("; " if any("," in text for text in texts) else ", ").join(texts) + more


def by_figure(rows: Sequence[Row], columns: Sequence[str], figure: str) -> list[Key]:
    """The keys that occur, from the one with the least figure up. Those with none come last."""
    least: dict[Key, float] = {}
    for row in rows:
        if (found := reading(row, figure)) and not isinstance(found.value, str):
            key = key_of(row, columns)
            least[key] = min(found.value, least.get(key, math.inf))
    return sorted(ordered(rows, columns), key=lambda key: least.get(key, math.inf))
