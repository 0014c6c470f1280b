"""Modes, chains, cipher suites and response sizes, as users write them."""

import re
from dataclasses import dataclass

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import Algorithm, Kind
from pqtls.analysis.model.axes import CIPHERS, LEAF, MODES
from pqtls.certs.profiles import PROFILES
from pqtls.testbed.scenario.scenario import OwnChain
from pqtls.testbed.scenario.values import units
from pqtls.testbed.scenario.values.names import find_algorithm
from pqtls.testbed.scenario.values.text import choose, fold, is_none, shown, split_list, unknown

MAX_RESPONSE_BYTES = 16 << 20  # A block's capture is held in memory.

_TAKES: dict[str, Kind] = {"mutual": "sig", "hello-retry": "kem"}
_OTHER_MODES = {"mtls": "mutual", "0rtt": "early-data", "hrr": "hello-retry"}
_OTHER_MODES |= {"resume": "resumed", "resumption": "resumed"}
_OTHER_CIPHERS = {fold(suite): name for name, (suite, _) in CIPHERS.items()}
_OTHER_CIPHERS |= {"aes128": "aes128gcm", "aes256": "aes256gcm", "chacha20poly1305": "chacha20"}


@dataclass(frozen=True)
class ChainSpec:
    name: str = LEAF
    sig: Algorithm | None = None  # The leaf's, where the chain fixes it.
    own: OwnChain | None = None


def _mode(text: str) -> str:
    word, colon, rest = text.partition(":")
    kind = _OTHER_MODES.get(fold(word)) or choose("mode", word, MODES)
    if not colon:
        return kind
    if kind not in _TAKES:
        raise PqtlsError(f"The mode {kind} takes no algorithm. Remove {shown(colon + rest)}.")
    algorithm = find_algorithm(_TAKES[kind], rest)
    if algorithm.unsupported:
        raise PqtlsError(f"{algorithm.name} cannot run: {algorithm.unsupported}")
    return f"{kind}:{algorithm.name}"


def read_modes(text: str) -> tuple[str, ...]:
    items = split_list(text)
    return tuple(m for item in items for m in (MODES if fold(item) == "all" else [_mode(item)]))


def is_profile(text: str) -> bool:
    """Whether the text starts with a profile's name, and so names no file."""
    return fold(re.split("[:,]", text, maxsplit=1)[0]) in (*PROFILES, "all")


def read_profile(text: str) -> ChainSpec:
    """`web`, or with algorithms from the root down: `web:rsa2048:mldsa44`."""
    word, *names = text.split(":")
    kind = choose("chain", word, PROFILES)
    positions = [position.name for position in PROFILES[kind].positions]
    if len(names) > len(positions):
        raise PqtlsError(
            f"{shown(text)} has {len(names)} algorithms, but the chain {kind} has only: "
            f"{', '.join(positions)}. Name at most one for each, in that order."
        )
    sigs = [find_algorithm("sig", name) for name in names]
    leaf = sigs.pop() if len(sigs) == len(positions) else None
    for sig in sigs:
        # OpenSSL's SLH-DSA signs certificates, though not handshakes.
        if sig.unsupported and not sig.key_type.startswith("SLH-DSA"):
            raise PqtlsError(f"{sig.name} cannot run: {sig.unsupported}")
    return ChainSpec(":".join([kind, *(sig.name for sig in sigs)]), leaf)


def read_ciphers(text: str) -> tuple[str, ...]:
    found: list[str] = []
    for item in split_list(text):
        if fold(item) == "all":
            found += CIPHERS
        elif (name := _OTHER_CIPHERS.get(fold(item), fold(item))) in CIPHERS:
            found.append(name)
        else:
            raise unknown("cipher suite", item, CIPHERS)
    return tuple(found)


def read_response(text: str) -> int:
    size_bytes = 0 if is_none(text) else units.size_bytes(text)
    if size_bytes > MAX_RESPONSE_BYTES:
        raise PqtlsError(f"{shown(text)} is over the limit of {MAX_RESPONSE_BYTES >> 20}MiB.")
    return size_bytes


def read_responses(text: str) -> tuple[int, ...]:
    return tuple(map(read_response, units.split_numbers(text, sizes=True)))
