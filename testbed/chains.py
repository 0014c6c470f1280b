"""Certificate chains for signature algorithms, made by the image's openssl."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from pqtls.analysis.algorithms import Algorithm
from pqtls.analysis.errors import PqtlsError
from pqtls.certs.builder import Chain, KeyType, build_chain
from pqtls.certs.store import cached_chain
from pqtls.testbed.node import CommandError, Node
from pqtls.testbed.paths import cache_dir
from pqtls.testbed.provider import Provider
from pqtls.testbed.toolbox import openssl_on


def fresh_chain(sig: Algorithm, toolbox: Node, provider: Provider) -> Chain:
    """`provider` is the server's, which has to read the key."""
    openssl = partial(openssl_on, provider.install(toolbox))
    try:
        return build_chain(KeyType(sig.key_type, sig.key_option), openssl)
    except CommandError as error:
        raise PqtlsError(
            f"Cannot make a {sig.name} certificate with {provider.description}: "
            f"{error.stderr}\nLeave {sig.name} out, or use another provider."
        ) from error


def chains_for(sigs: Iterable[Algorithm], toolbox: Node, provider: Provider) -> dict[str, Chain]:
    """By name, from the cache where it has them."""
    cache = cache_dir() / "certs"

    def chain(sig: Algorithm) -> tuple[str, Chain]:
        # Private keys need not carry over from one provider to another.
        recipe = (sig.key_type, sig.key_option, sig.oid, provider.description, provider.sha256)
        build = partial(fresh_chain, sig, toolbox, provider)
        return sig.name, cached_chain(cache, sig.name, repr(recipe), build)

    with ThreadPoolExecutor(4) as pool:
        try:
            return dict(pool.map(chain, dict.fromkeys(sigs)))
        finally:
            pool.shutdown(cancel_futures=True)
