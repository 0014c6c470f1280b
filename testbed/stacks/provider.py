"""The providers of each end: which are loaded, what they offer, and whether that works."""

import hashlib
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from pqtls.analysis.model.algorithms import OWN, Algorithm, Kind
from pqtls.analysis.model.plural import counted
from pqtls.testbed.console import say
from pqtls.testbed.engine.cache import ask_once
from pqtls.testbed.engine.node import Node
from pqtls.testbed.stacks.algorithms.compiler import CompileError
from pqtls.testbed.stacks.algorithms.declared import OPENSSL, SLOT, Declared, Offer, read_declared
from pqtls.testbed.stacks.algorithms.module_file import BUNDLED, ProviderFile, open_module
from pqtls.testbed.stacks.algorithms.own import OwnAlgorithm, module_path
from pqtls.testbed.stacks.algorithms.trial import Trial, try_out

CONFIG = "/usr/local/etc/pqtls/openssl.cnf"
OWN_REPEAT_MS = 300  # New code gets more round trips in its trial.
# A call of a user's algorithm is stopped after this many times the slowest one of its trial.
PATIENCE, LEAST_LIMIT_S = 30, 2

Key = tuple[Kind, str]


@dataclass(frozen=True)
class Provider:
    """What one end has: OpenSSL's own algorithms, the module in the slot, and the user's."""

    node: Node  # Where it was loaded, and so where its modules can run.
    declared: Declared
    module: bytes | None = field(default=None, repr=False)  # None: the bundled one, in the image.
    own: Mapping[str, bytes] = field(default_factory=dict, repr=False)  # Modules, by their paths.
    trials: Mapping[Key, Trial] = field(default_factory=dict)

    @property
    def description(self) -> str:
        return self.declared.descriptions[SLOT]

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.module).hexdigest() if self.module else ""

    @cached_property
    def _by_name(self) -> dict[Key, Offer]:
        return {(each.kind, each.name.lower()): each for each in reversed(self.declared.offers)}

    def offer(self, row: Algorithm) -> Offer | None:
        found = self._by_name.get((row.kind, row.tls_name.lower()))
        if not found and row.kind == "sig" and row.status == "classical":
            # libssl has these built in; no provider announces them.
            return Offer(row.kind, row.tls_name, row.code_point or 0, row.key_type, "", OPENSSL)
        return found

    def implementation(self, row: Algorithm) -> str:
        """Empty if this end lacks it."""
        if not (offer := self.offer(row)):
            return ""
        wrapped = row.family == "slhdsa" and not self.module
        return self.declared.descriptions[OPENSSL if wrapped else offer.provider]

    def hidden_by(self, offer: Offer) -> Offer | None:
        """libssl would take this other algorithm for the offer's code point."""
        same = (o for o in self.declared.offers if o.code_point == offer.code_point)
        first = next((each for each in same if each.kind == offer.kind), offer)
        return None if first.key_type == offer.key_type else first

    def trial(self, row: Algorithm) -> Trial | None:
        return self.trials.get((row.kind, row.name))

    def install(self, node: Node, *, guarded: bool = True) -> Node:
        """The same node, with these providers for every command that it runs."""
        files, settings = dict(self.own), []
        if self.module:
            files[path := f"/tmp/provider-{self.sha256[:12]}.so"] = self.module
            settings.append(f"PQTLS_PROVIDER={path}")
        if self.own:
            config = _config(self.own).encode()
            files[path := f"/tmp/openssl-{hashlib.sha256(config).hexdigest()[:12]}.cnf"] = config
            settings.append(f"OPENSSL_CONF={path}")
            slowest_s = (
                max((each.slowest_step_ms for each in self.trials.values()), default=0) / 1e3
            )
            limit_s = max(LEAST_LIMIT_S, math.ceil(PATIENCE * slowest_s))
            settings += [f"PQTLS_LIMIT_S={limit_s}"] * guarded
        for path, content in files.items():
            # By a rename: another command may have the module mapped.
            node.run("sh", "-c", 'cat >"$0.$$" && mv "$0.$$" "$0"', path, stdin=content)
        return node.behind("env", *settings) if settings else node

    def for_keys(self, toolbox: Node) -> Node:
        """Where this end's keys are made. Its modules may not fit the toolbox's architecture."""
        return self.install(self.node if self.module or self.own else toolbox)

    def tried(self, rows: Collection[Algorithm], own: Sequence[OwnAlgorithm] = ()) -> "Provider":
        """With those of `own` that these rows need, and a trial of each row that is not ours."""
        provider = self
        if needed := [each for each in own if not {*each.rows}.isdisjoint(rows)]:
            arch = self.node.run("dpkg", "--print-architecture").decode().strip()
            for each in needed:
                provider = provider._with_own(each, arch)
        if not (provider.module or provider.own):
            return provider
        node = provider.install(self.node, guarded=False)
        if provider.own:
            provider = replace(provider, declared=read_declared(node.run("pqtls-offers")))
        untried = [row for row in rows if provider._is_foreign(row) and not provider.trial(row)]
        if len(untried) > 10:
            say(f"Trying {counted(len(untried), 'algorithm')} of {self.description}.")
        keys = ((row.kind, row.name) for row in untried)
        trials = dict(zip(keys, try_out(node, untried), strict=True))
        return replace(provider, trials={**provider.trials, **trials})

    def _is_foreign(self, row: Algorithm) -> bool:
        offer = self.offer(row)
        return bool(offer and (row.source == OWN or (self.module and offer.provider == SLOT)))

    def _with_own(self, own: OwnAlgorithm, arch: str) -> "Provider":
        """It is tried with no other beside it, and loaded with the others only if it works."""
        plain = own.rows[0]
        try:
            modules = {module_path(plain): own.module(arch)}
        except CompileError as error:
            trial = Trial(f"{own.name} {error}")
        else:
            alone = replace(self, own=modules).install(self.node, guarded=False)
            (trial,) = try_out(alone, [plain], OWN_REPEAT_MS)
        judged = own.rows if trial.failure else [plain]
        return replace(
            self,
            own=self.own if trial.failure else {**self.own, **modules},
            trials={**self.trials, **{(row.kind, row.name): trial for row in judged}},
        )


def _config(modules: Iterable[str]) -> str:
    sections = (
        f"[providers]\nown{number} = own{number}\n[own{number}]\nmodule = {path}\nactivate = 1\n"
        for number, path in enumerate(modules)
    )
    return f".include {CONFIG}\n{''.join(sections)}"


def load_provider(node: Node, file: ProviderFile | None, image_id: str | None = None) -> Provider:
    """Given the id of the node's image, it asks the bundled provider only once."""
    if file is None or file is BUNDLED:
        return Provider(node, read_declared(ask_once(node, image_id, "pqtls-offers")))
    module, declared = open_module(node, file)
    return Provider(node, declared, module)


@dataclass(frozen=True)
class Providers:
    client: Provider
    server: Provider

    @classmethod
    def load(
        cls,
        toolbox: Node,
        both: ProviderFile | None,
        server: ProviderFile | None,
        image_id: str | None = None,
    ) -> Self:
        common = load_provider(toolbox, both, image_id)
        return cls(common, load_provider(toolbox, server) if server else common)

    def tried(self, rows: Collection[Algorithm], own: Sequence[OwnAlgorithm]) -> "Providers":
        client = self.client.tried(rows, own)
        return Providers(
            client, client if self.server is self.client else self.server.tried(rows, own)
        )

    def _trials(self, row: Algorithm) -> list[Trial]:
        return list(filter(None, (self.client.trial(row), self.server.trial(row))))

    def sized(self, row: Algorithm) -> Algorithm:
        return next((trial.sized(row) for trial in self._trials(row) if not trial.failure), row)

    def failure(self, row: Algorithm) -> str:
        return next((trial.failure for trial in self._trials(row) if trial.failure), "")

    def can_run(self, row: Algorithm) -> bool:
        return not (self.obstacle(row) or self.failure(row))

    def obstacle(self, row: Algorithm) -> str:
        """Why the algorithm is `unsupported`, or nothing. See docs/method/measuring.md."""
        if row.unsupported:
            return row.unsupported
        if row.source == OWN and self.failure(row):
            return ""
        client, server = self.client.offer(row), self.server.offer(row)
        if not client or not server:
            end, provider = ("server", self.server) if client else ("client", self.client)
            return f"The {end}'s provider, {provider.description}, has no {row.name} for TLS."
        if client.code_point != server.code_point:
            return (
                f"The two providers give {row.name} different code points: "
                f"0x{client.code_point:04x} on the client, 0x{server.code_point:04x} on the server."
            )
        if other := self.client.hidden_by(client) or self.server.hidden_by(server):
            return (
                f"{row.name} has the code point 0x{client.code_point:04x}, which libssl takes for "
                f"{other.name}."
            )
        return ""
