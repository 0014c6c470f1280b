"""A new chain with the sizes of an earlier one, of which only the certificates are left.

An ECDSA or a Falcon signature has a random length, and so has a compressed chain. Each certificate
is therefore issued again until its sizes are right. No private key need ever be passed on.
"""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from threading import Event

from pqtls.certs import pem, x509
from pqtls.certs.builder import PADDING_OID, Chain, KeyType, Openssl, Wish, build_chain
from pqtls.certs.profiles import Profile

MAX_FILE_BYTES = 1 << 20
PATIENCE_S = 180  # For one chain. Most take some tens of tries, and a rare length some hundreds.
# So many equal tries show that the size is fixed. ECDSA's likeliest has a chance of a half.
SAME_TRIES = 30
# The intermediate has a share in a compressed size, and may put the wanted one out of reach.
MEASURED_LEAVES = 20  # So many are measured under one intermediate.
MAX_CHANCE_SHARE = 0.1  # Two chains that differ by more were not made in one way.

Sizes = tuple[int, ...]
Measure = Callable[[Chain], int]  # A further size of a whole chain, or always 0.


class UnlikeError(Exception):
    """No chain of those sizes was found."""


class _OtherIssuersError(Exception):
    """The search begins again at the root."""


def _parsed(certificates: bytes) -> list[x509.Certificate]:
    return list(map(x509.parse, pem.certificates(certificates)))


def shape(chain: Chain) -> tuple[object, ...]:
    """The same for two chains of one profile and the same algorithms."""
    return tuple((each.subject, each.key_kind) for each in _parsed(chain.sent + chain.root))


def _sizes(certificates: bytes) -> Sizes:
    return tuple(len(part) for each in _parsed(certificates) for part in (each.der, each.signature))


def sizes(chain: Chain, measure: Measure) -> Sizes:
    """The root is never sent, so it does not count."""
    return (*_sizes(chain.sent), measure(chain))


def read_kept(leaf: Path) -> Chain | None:
    """`NAME-leaf.crt` has its issuers beside it. The chain has no key. None: it is damaged."""

    def read(position: str) -> bytes:
        file = leaf.with_name(leaf.name.replace("-leaf.crt", f"-{position}.crt"))
        return file.read_bytes() if file.is_file() and file.stat().st_size < MAX_FILE_BYTES else b""

    with suppress(OSError, ValueError):
        chain = Chain(read("root"), read("leaf"), b"", read("intermediate"))
        if len(_parsed(chain.root)) == len(_parsed(chain.leaf)) == 1 and shape(chain):
            return chain
    return None


def build_like(
    model: Chain,
    usual: Chain,
    measure: Measure,
    profile: Profile,
    key_types: Sequence[KeyType],
    openssl: Openssl,
    stopped: Event,
) -> Chain:
    """`usual` is any chain that this profile and these key types have given."""
    if abs(model.message_bytes - usual.message_bytes) > MAX_CHANCE_SHARE * usual.message_bytes:
        raise UnlikeError
    wanted, end_s = sizes(model, measure), time.monotonic() + PATIENCE_S
    missed: list[Sizes] = []

    def is_met(chain: Chain) -> bool:
        if not chain.leaf:
            got = _sizes(chain.intermediates)
            met = got == _sizes(model.intermediates)
        else:
            got = _sizes(chain.sent)
            got += (measure(chain),) if got == wanted[:-1] else ()
            met = got == wanted
        missed[:] = [] if met else [*missed, got]
        fixed = len(missed) >= SAME_TRIES and len(set(missed)) == 1
        if fixed or stopped.is_set() or time.monotonic() > end_s:
            raise UnlikeError
        if model.intermediates and sum(len(m) == len(wanted) for m in missed) >= MEASURED_LEAVES:
            missed.clear()
            raise _OtherIssuersError
        return met

    # The transparency signatures are only padding, so the model's own will do.
    padding = x509.extension_value(pem.certificates(model.leaf)[0], PADDING_OID)
    while True:
        with suppress(_OtherIssuersError):
            return build_chain(profile, key_types, openssl, Wish(padding, is_met))
