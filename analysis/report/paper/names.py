"""The values that name a row, such as its KEM or its link: their labels and their order."""

import math
import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from pqtls.analysis.model.algorithms import STATUSES, shipped_catalogue
from pqtls.analysis.model.published_names import published

Row = dict[str, Any]  # An empty value is None.
Key = tuple[Any, ...]  # A row's values in some columns.

RATES = ("rate_kbit", "rate_up_kbit")  # Empty where the link has no limit.
_ALGORITHMS = ("kem", "sig", "algorithm", "aead", "cipher", "chosen_group")
_WITH_ALGORITHMS = ("mode", "chain", "client_chain")  # As in `web:rsa2048`.
_FAMILIES = {
    **{"mlkem": "ML-KEM", "mldsa": "ML-DSA", "slhdsa": "SLH-DSA", "sphincs": "SPHINCS+"},
    **{"frodo": "FrodoKEM", "mceliece": "Classic McEliece", "ntruprime": "NTRU Prime"},
    **{"eddsa": "EdDSA", "falcon": "Falcon", "kyber": "Kyber", "dilithium": "Dilithium"},
    **{name: name.upper() for name in ("ecdh", "ecdsa", "rsa", "bike", "hqc", "mayo", "cross")},
    **{name: name.upper() for name in ("uov", "ffdhe")},
}
_STACKS = {"openssl": "OpenSSL", "go": "Go", "chromium": "Chromium"}
_WORDS: dict[str, dict[str, str]] = {
    **dict.fromkeys(("kem_family", "sig_family", "family"), _FAMILIES),
    **dict.fromkeys(("client_stack", "server_stack", "server"), _STACKS),
    "implementation": _STACKS | {"pqclean": "PQClean", "mbedtls": "Mbed TLS"},
    "transport": {"tcp": "TCP", "quic": "QUIC"},
    "kind": {"kem": "KEM", "sig": "signature", "aead": "AEAD"},
    "link": {"none": "unshaped", "lte-m": "LTE-M", "nb-iot": "NB-IoT", "wifi": "Wi-Fi"}
    | {name: name.upper() for name in ("lan", "4g", "geo", "leo")},
    "level": {str(level): f"level {level}" for level in range(1, 6)},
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
    return value if isinstance(value, str) else f"{value:.15g}"


def label(column: str, value: Any) -> str:
    """As a reader wants it."""
    if not isinstance(value, str):
        return typed(value)
    if column == "pair":
        return " × ".join(map(published, value.split(" × ")))
    if column in _ALGORITHMS:
        return published(value)
    if column in _WITH_ALGORITHMS and not value.startswith("own:"):
        return re.sub(r"(?<=:)\w+", lambda found: published(found[0]), value)
    return _WORDS.get(column, {}).get(value, value)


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
        return (math.inf if column in RATES else -math.inf,)
    if not isinstance(value, str):
        return (value,)
    if column == "pair":
        kem, _, sig = value.partition(" × ")
        return (*_rank("kem", kem), *_rank("sig", sig))
    if column in ("kem", "sig", "algorithm", "chosen_group") or column.endswith("family"):
        return (_places(column).get(value, math.inf),)
    order = _ORDERS.get(column, ())
    return (order.index(value) if value in order else math.inf,)


def key_of(row: Row, columns: Sequence[str]) -> Key:
    return tuple(map(row.get, columns))


def ordered(rows: Iterable[Row], columns: Sequence[str]) -> list[Key]:
    """The keys that occur, in their natural order."""
    keys = list(dict.fromkeys(key_of(row, columns) for row in rows))
    places = []
    for at, column in enumerate(columns):
        values = sorted(dict.fromkeys(key[at] for key in keys), key=lambda v: _rank(column, v))
        places.append({value: place for place, value in enumerate(values)})
    return sorted(keys, key=lambda key: [own[v] for own, v in zip(places, key, strict=True)])
