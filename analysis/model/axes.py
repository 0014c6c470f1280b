"""The axes of a cell besides its algorithms and its link: their names, defaults and labels."""

from collections.abc import Iterable, Mapping
from typing import Any

# A mode's or a chain's full name may go on after a colon: `mutual:ed25519`, `web:rsa2048`.
MODES = {
    "full": "A new session.",
    "mutual": "The client has a certificate too. mutual:SIG gives it a signature of its own.",
    "resumed": "A session ticket in place of the certificate, with a new key exchange.",
    "early-data": "Resumed, with the request in the client's first flight.",
    "hello-retry": "The server refuses the first key share: x25519, or KEM in hello-retry:KEM.",
    "compressed": "The certificates are compressed with zlib, by OpenSSL's own server.",
}
RESUMING = ("resumed", "early-data")
# The names and code points of RFC 8446, B.4.
CIPHERS = {
    "aes256gcm": ("TLS_AES_256_GCM_SHA384", 0x1302),
    "aes128gcm": ("TLS_AES_128_GCM_SHA256", 0x1301),
    "chacha20": ("TLS_CHACHA20_POLY1305_SHA256", 0x1303),
    "aes128ccm": ("TLS_AES_128_CCM_SHA256", 0x1304),
}
FULL, LEAF, AES_256 = "full", "leaf", "aes256gcm"
DEFAULTS = {"mode": FULL, "chain": LEAF, "cipher": AES_256, "response_bytes": 0}
PRIMARY_TIMES = ("connect_ms", "first_byte_ms", "last_byte_ms")  # In the order of their events.


def kind_of(name: str) -> str:
    """`mutual` of `mutual:ed25519`, and `web` of `web:rsa2048`."""
    return name.partition(":")[0]


def primary_time(mode: str, response_bytes: float) -> str:
    """The time that a cell is judged by: the first one that holds all of its cost."""
    if response_bytes:
        return "last_byte_ms"
    # The server checks a client's certificate, or answers early data, after the client's Finished.
    return "first_byte_ms" if kind_of(mode) in ("mutual", "early-data") else "connect_ms"


def latest_time(times: Iterable[str]) -> str:
    """The one time on which cells with these primary times can be compared."""
    return max(times, key=PRIMARY_TIMES.index, default=PRIMARY_TIMES[0])


def size_name(size_bytes: int) -> str:
    """Exact, in the largest unit that divides it."""
    for unit, factor in (("MB", 10**6), ("MiB", 1 << 20), ("kB", 1000), ("KiB", 1 << 10)):
        if size_bytes and size_bytes % factor == 0:
            return f"{size_bytes // factor}{unit}"
    return f"{size_bytes}B"


def settings_of(cell: Mapping[Any, Any]) -> list[str]:
    """The names of those axes that are not at their default, from a row of either table.

    A column that an older run lacks, or that is empty, is at its default.
    """
    names = []
    for axis, default in DEFAULTS.items():
        value = cell.get(axis)
        if str(value) not in ("None", "nan", "<NA>", "") and value != default:
            names.append(size_name(int(value or 0)) if axis == "response_bytes" else str(value))
    return names


def settings_label(cell: Mapping[Any, Any]) -> str:
    """Such as `mutual:ed25519, web, 100kB`. Empty for the laboratory case."""
    return ", ".join(settings_of(cell))
