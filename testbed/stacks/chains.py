"""The certificate chains of a run's cells, made or checked by the image's openssl."""

import re
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import TypeVar, cast

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import Algorithm
from pqtls.analysis.model.cell import Cell, OwnChain
from pqtls.analysis.model.manifest import End
from pqtls.certs.builder import Chain, KeyType, Openssl, build_chain
from pqtls.certs.profiles import CLIENT_PROFILES, PROFILES, Profile
from pqtls.certs.store import cached_chain
from pqtls.testbed.console import say
from pqtls.testbed.engine.cache import cache_dir
from pqtls.testbed.engine.node import CRASHES, CommandError, ContainerGoneError, Node
from pqtls.testbed.engine.toolbox import openssl_on
from pqtls.testbed.scenario.values.text import printable
from pqtls.testbed.stacks.algorithms.trial import TIMED_OUT
from pqtls.testbed.stacks.provider import Provider, Providers

LIMIT_S = 900  # For one key or one certificate.

# By the number of OpenSSL's error: x509_vfy.h.
_WEAK = "OpenSSL refuses that at its usual security level, which is 2. Issue it again."
_REMEDIES = {
    "26": "A {end}'s leaf needs the extended key usage {end}Auth, or none at all.",
    **dict.fromkeys(("66", "67", "68"), _WEAK),
}

T = TypeVar("T")
Builder = Callable[[Profile, Sequence[KeyType], Openssl], Chain]


class AlgorithmError(PqtlsError):
    """A signature that is not ours has passed its trial, but cannot make a certificate."""


@dataclass(frozen=True)
class Recipe:
    profile: Profile
    sigs: tuple[Algorithm, ...]  # One for each position.


@dataclass(frozen=True)
class Compression:
    """What libssl makes of a chain with zlib."""

    served: bool  # Whether a server would send it so.
    message_bytes: int


def _recipe(profile: Profile, named: Sequence[Algorithm], others: Algorithm) -> Recipe:
    return Recipe(profile, (*named, *[others] * (len(profile.positions) - len(named))))


def recipe_of(cell: Cell) -> Recipe:
    return _recipe(PROFILES[cell.chain_profile], cell.issuers, cell.sig)


def _client_recipe(cell: Cell) -> Recipe:
    assert cell.client_sig
    return _recipe(CLIENT_PROFILES[cell.client_chain_profile], cell.client_issuers, cell.client_sig)


def fresh_chain(
    recipe: Recipe, toolbox: Node, provider: Provider, build: Builder = build_chain
) -> Chain:
    """`provider` is that of the end which has to read the key."""
    openssl = partial(openssl_on, provider.for_keys(toolbox).behind("timeout", str(LIMIT_S)))
    key_types = [KeyType(sig.key_type, sig.key_option) for sig in recipe.sigs]
    try:
        return build(recipe.profile, key_types, openssl)
    except CommandError as error:
        names = " and ".join(dict.fromkeys(sig.name for sig in recipe.sigs))
        if any(map(provider.trial, recipe.sigs)) and not isinstance(error, ContainerGoneError):
            if error.status in CRASHES:
                fault = f"it crashed ({CRASHES[error.status]})"
            elif error.status == TIMED_OUT:
                fault = f"it had not finished after {LIMIT_S} s"
            else:
                fault = " ".join(error.stderr.split())[:300].rstrip(".")
            raise AlgorithmError(
                f"{names} passed its trial, but cannot make a certificate: {fault}."
            ) from error
        raise PqtlsError(
            f"Cannot make a {names} certificate with {provider.description}: "
            f"{error.stderr}\nLeave {names} out, or use another provider."
        ) from error


def stored_chain(
    recipe: Recipe,
    toolbox: Node,
    provider: Provider,
    build: Builder = build_chain,
    sizes: Sequence[int] = (),
) -> Chain:
    """`sizes` are those that `build` aims at, if it does."""
    keys = [(sig.key_type, sig.key_option, sig.oid, sig.sources_sha256) for sig in recipe.sigs]
    # Private keys need not carry over from one provider to another.
    key = (recipe.profile.positions, keys, provider.description, provider.sha256, *sizes)
    make = partial(fresh_chain, recipe, toolbox, provider, build)
    return cached_chain(cache_dir() / "certs", recipe.sigs[-1].name, repr(key), make)


def _or_why_not(make: Callable[[T], Chain], asked: T) -> Chain | str:
    try:
        return make(asked)
    except AlgorithmError as error:
        return str(error)


@cache
def _say_sizes_are_sought() -> None:
    say("Issuing certificates until they have the sizes that were measured before.")


class Chains:
    """From the cache where it has them."""

    def __init__(
        self, cells: Sequence[Cell], toolbox: Node, providers: Providers, kept: Sequence[Path] = ()
    ) -> None:
        """`kept` are the leaves of earlier chains. Ours get the sizes of those of their kind."""
        self._toolbox, self._stopped = toolbox, threading.Event()
        self.misfits: list[str] = []  # A warning for each that could not.
        self._models = self._read_models(kept) if kept else {}
        compressed = [cell for cell in cells if "compressed" in cell.mode]
        self._compressed = {
            *(recipe_of(cell) for cell in compressed if not cell.own),
            *(
                _client_recipe(cell)
                for cell in compressed
                if cell.client_sig and not cell.client_own
            ),
        }
        self._client, self._server = providers.client, providers.server
        self._compressions: dict[Chain, Compression] = {}
        # A matrix has thousands of cells and few chains.
        served = {(cell.sig.name, cell.chain): cell for cell in cells}
        clients = {(sig.name, c.client_chain): c for c in cells if (sig := c.client_sig)}
        with ThreadPoolExecutor(4) as pool:
            try:
                for_servers = pool.map(partial(_or_why_not, self._for_server), served.values())
                for_clients = pool.map(partial(_or_why_not, self._for_client), clients.values())
                self._clients = dict(zip(clients, for_clients, strict=True))
                self._servers = dict(zip(served, for_servers, strict=True))
            finally:
                self._stopped.set()  # Or Ctrl-C would wait for a search to end.
                pool.shutdown(cancel_futures=True)

    def failure(self, cell: Cell) -> str:
        """Why the cell lacks a chain, or nothing."""
        made = [self._servers[cell.sig.name, cell.chain]]
        made += [self._clients[cell.client_sig.name, cell.client_chain]] if cell.client_sig else []
        return next((each for each in made if isinstance(each, str)), "")

    def of_server(self, cell: Cell) -> Chain:
        return cast(Chain, self._servers[cell.sig.name, cell.chain])

    def of_client(self, cell: Cell) -> Chain | None:
        sig = cell.client_sig
        return cast(Chain, self._clients[sig.name, cell.client_chain]) if sig else None

    def all(self) -> list[tuple[str, Chain]]:
        """Each with its leaf's algorithm."""
        made = [*self._servers.items(), *self._clients.items()]
        return [(sig, chain) for (sig, _), chain in made if isinstance(chain, Chain)]

    def compression(self, chain: Chain) -> Compression:
        if chain not in self._compressions:
            node = self._server.for_keys(self._toolbox)
            # Through a pipe of its own: the engine's belongs to root.
            said = node.run("sh", "-c", "cat | pqtls-compress /dev/stdin", stdin=chain.sent)
            served, size = said.split()
            self._compressions[chain] = Compression(served == b"1", int(size))
        return self._compressions[chain]

    def _read_models(self, leaves: Sequence[Path]) -> dict[object, Chain]:
        """The first of each shape."""
        from pqtls.certs import likeness  # Slow to load, and a new run needs none of it.

        models: dict[object, Chain] = {}
        in_run: dict[object, Chain] = {}
        for leaf in leaves:
            if chain := likeness.read_kept(leaf):
                models.setdefault(shape := likeness.shape(chain), chain)
                first = in_run.setdefault((leaf.parent, shape), chain)
                if first.message_bytes != chain.message_bytes:
                    self.misfits.append(
                        f"The run has kept two chains like that of {printable(leaf.name)}. Their "
                        f"Certificate messages have {first.message_bytes:,} and "
                        f"{chain.message_bytes:,} bytes, and only the first size is matched."
                    )
            else:
                self.misfits.append(
                    f"The kept chain of {printable(leaf.name)} is damaged, so its sizes cannot be "
                    "matched. Restore it from a copy."
                )
        return models

    def _for_server(self, cell: Cell) -> Chain:
        if cell.own:
            return self._checked(cell.own, self._server, "server")
        return self._made(recipe_of(cell), self._server)

    def _for_client(self, cell: Cell) -> Chain:
        if cell.client_own:
            return self._checked(cell.client_own, self._client, "client")
        return self._made(_client_recipe(cell), self._client)

    def _made(self, recipe: Recipe, provider: Provider) -> Chain:
        usual = stored_chain(recipe, self._toolbox, provider)
        if not self._models:
            return usual
        from pqtls.certs import likeness

        def measure(chain: Chain) -> int:
            return self.compression(chain).message_bytes if recipe in self._compressed else 0

        model = self._models.get(likeness.shape(usual), usual)
        if (sizes := likeness.sizes(model, measure)) == likeness.sizes(usual, measure):
            return usual

        def build(profile: Profile, key_types: Sequence[KeyType], openssl: Openssl) -> Chain:
            _say_sizes_are_sought()
            return likeness.build_like(
                model, usual, measure, profile, key_types, openssl, self._stopped
            )

        try:
            return stored_chain(recipe, self._toolbox, provider, build, sizes)
        except likeness.UnlikeError:
            old, new = (
                f"{each.message_bytes:,} bytes"
                + f" ({measure(each):,} compressed)" * (recipe in self._compressed)
                for each in (model, usual)
            )
            self.misfits.append(
                f"A chain for {recipe.sigs[-1].name} could not be given the sizes that it had "
                f"before. Its Certificate message had {old}, and has {new}."
            )
            return usual

    def _checked(self, own: OwnChain, provider: Provider, end: End) -> Chain:
        node = provider.for_keys(self._toolbox).behind("timeout", str(LIMIT_S))
        return check_own_chain(own, partial(openssl_on, node), end)


def _succeeds(openssl: Openssl, command: str, **files: bytes) -> bool:
    try:
        openssl(command.split(), files)
    except ContainerGoneError:
        raise
    except CommandError:
        return False
    return True


def _unreadable(what: str) -> PqtlsError:
    return PqtlsError(
        f"OpenSSL cannot read {what}. It is damaged, or was written by a provider with another "
        "format: give that one as PROVIDER."
    )


def usable_key(own: OwnChain, openssl: Openssl) -> bytes:
    """The leaf's key as this OpenSSL reads it, with the leaf's public key added if it needs one."""
    from pqtls.certs.keys import forms_of  # Slow to load, and most runs need none of it.

    leaf, succeeds = own.chain.leaf, partial(_succeeds, openssl)
    forms = list(forms_of(own.chain.key, leaf))
    # The first command compares the public keys. That proves nothing of the secret one, so the
    # second signs with it, and verifies.
    request = "req -new -config /dev/null -subj /CN=test -key key -noout"
    commands = f"{request} -CA leaf -CAkey key", f"{request} -verify"
    for key in forms:
        if all(succeeds(command, key=key, leaf=leaf) for command in commands):
            return key
    if not succeeds("x509 -pubkey -noout -in leaf", leaf=leaf):
        raise _unreadable(f"the first certificate of {own.file}")
    if not any(succeeds("pkey -noout -in key", key=key) for key in forms):
        raise _unreadable(f"the key {own.key_file}")
    raise PqtlsError(
        f"The key {own.key_file} does not match the first certificate of {own.file}. "
        "Give the key that this certificate was issued for."
    )


def check_own_chain(own: OwnChain, openssl: Openssl, end: End = "server") -> Chain:
    """The checks that take cryptography. The scenario's reader has made the others.

    Returns the chain for that end to load.
    """
    chain = replace(own.chain, key=usable_key(own, openssl))
    # As its peer verifies it, at the security level of Debian's libssl.
    arguments = ["verify", "-trusted", "root", "-partial_chain", "-untrusted", "sent"]
    arguments += ["-purpose", f"ssl{end}", "-auth_level", "2", "leaf"]
    try:
        openssl(arguments, {"root": chain.root, "sent": chain.sent, "leaf": chain.leaf})
    except CommandError as error:
        said = error.stderr
        remedy = "Check that each certificate, and the root, is the one that signed the one before."
        if found := re.search(r"error (\d+) at (\d+) depth lookup: (.*)", said):
            # The depth counts along the path to the root, which need not be the file's order.
            place = ("the leaf", "the leaf's issuer", f"{found[2]} issuers above the leaf")
            said = f"{place[min(int(found[2]), 2)]}: {found[3]}"
            remedy = _REMEDIES.get(found[1], remedy).format(end=end)
        raise PqtlsError(f"The chain {own.file} does not verify ({said}). {remedy}") from error
    return chain
