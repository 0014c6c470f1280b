"""A cell: one value of every axis, with its algorithms and its link looked up."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from pqtls.analysis.model.algorithms import AS_SHIPPED, Algorithm, Catalogue, shipped_catalogue
from pqtls.analysis.model.axes import Settings, setting_labels
from pqtls.analysis.model.link import UNSHAPED, Link
from pqtls.certs.builder import Chain


@dataclass(frozen=True)
class OwnChain:
    """The user's own certificates and key."""

    chain: Chain
    file: str  # These two are for messages.
    key_file: str
    rooted: bool  # Otherwise the peer trusts the top certificate that is sent.


@dataclass(frozen=True)
class ChainSpec:
    """A chain as it was asked for."""

    name: str = Settings.chain
    sig: Algorithm | None = None  # The leaf's, where the chain fixes it.
    own: OwnChain | None = None


@dataclass(frozen=True)
class Cell(Settings):
    kem: Algorithm
    sig: Algorithm
    link: Link = UNSHAPED
    own: OwnChain | None = None
    # Has the algorithms that the mode and the chain name.
    catalogue: Catalogue = field(default_factory=shipped_catalogue, compare=False, repr=False)
    client_own: OwnChain | None = None

    @cached_property
    def setup(self) -> str:
        """Names all of the cell but its link. Cells with one setup can share client and server."""
        return "+".join([f"{self.kem.name}-{self.sig.name}", *setting_labels(self.setting_columns)])

    @cached_property
    def id(self) -> str:
        """Axes at their default are left out, so that a new axis changes no old id."""
        return self.setup if self.link == UNSHAPED else f"{self.setup}@{self.link.name}"

    def within(self, catalogue: Catalogue) -> "Cell":
        """The same cell, with what this catalogue says of its algorithms."""
        kem, sig = catalogue["kem"][self.kem.name], catalogue["sig"][self.sig.name]
        return replace(self, kem=kem, sig=sig, catalogue=catalogue)

    @property
    def as_shipped(self) -> bool:
        """Whether the client's offer is left as it ships."""
        return self.kem == AS_SHIPPED

    @property
    def chain_profile(self) -> str:
        """`web` of `web:rsa2048`."""
        return self.chain.partition(":")[0]

    @property
    def issuers(self) -> tuple[Algorithm, ...]:
        """Those that the chain's name gives, from the root down. The others are `sig`."""
        names = () if self.own else self.chain.split(":")[1:]
        return tuple(self.catalogue["sig"][name] for name in names)

    @property
    def client_sig(self) -> Algorithm | None:
        """The algorithm of the client's certificate, if it has one."""
        if "mutual" not in self.mode:
            return None
        name = self.mode.algorithm("mutual")
        return self.catalogue["sig"][name] if name else self.sig

    @property
    def client_chain_profile(self) -> str:
        return self.client_chain.partition(":")[0]

    @property
    def client_issuers(self) -> tuple[Algorithm, ...]:
        """As `issuers`. The others are `client_sig`."""
        names = () if self.client_own else self.client_chain.split(":")[1:]
        return tuple(self.catalogue["sig"][name] for name in names)

    @property
    def refused_kem(self) -> Algorithm | None:
        """That of the key share which draws a HelloRetryRequest."""
        retried = "hello-retry" in self.mode
        return self.catalogue["kem"][self.mode.refused_kem(self.kem.name)] if retried else None

    @property
    def tls_algorithms(self) -> list[Algorithm]:
        """Those that its handshake names. An issuer only signs certificates."""
        return list(filter(None, (self.kem, self.sig, self.client_sig, self.refused_kem)))

    @property
    def algorithms(self) -> list[Algorithm]:
        return [*self.tls_algorithms, *self.issuers, *self.client_issuers]
