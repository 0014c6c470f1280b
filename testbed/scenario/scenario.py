"""A resolved scenario: the cells to measure, and how much of each."""

from dataclasses import dataclass
from functools import cached_property

from pqtls.analysis.model.algorithms import Algorithm, algorithms
from pqtls.analysis.model.axes import AES_256, FULL, LEAF, kind_of, settings_of
from pqtls.analysis.model.link import UNSHAPED, Link
from pqtls.certs.builder import Chain
from pqtls.testbed.scenario.values.target import OwnServer

MAX_LANES = 64


@dataclass(frozen=True)
class OwnChain:
    """The user's own certificates and key."""

    chain: Chain
    file: str  # These two are for messages.
    key_file: str
    rooted: bool  # Otherwise the client trusts the last certificate that is sent.


@dataclass(frozen=True)
class Cell:
    """One value of every axis."""

    kem: Algorithm
    sig: Algorithm
    link: Link = UNSHAPED
    mode: str = FULL  # In full, as the tables have it: `mutual:ed25519`.
    chain: str = LEAF  # Likewise: `web:rsa2048:mldsa44`, `own:shop`.
    cipher: str = AES_256
    response_bytes: int = 0
    own: OwnChain | None = None

    @cached_property
    def id(self) -> str:
        """Axes at their default are left out, so that a new axis changes no old id."""
        name = "+".join([f"{self.kem.name}-{self.sig.name}", *settings_of(vars(self))])
        return name if self.link == UNSHAPED else f"{name}@{self.link.name}"

    @property
    def sequential(self) -> bool:
        """OpenSSL's own server takes one connection at a time."""
        return self.mode == "compressed"

    @property
    def issuers(self) -> tuple[Algorithm, ...]:
        """Those that the chain's name gives, from the root down. The others are `sig`."""
        names = () if self.own else self.chain.split(":")[1:]
        return tuple(algorithms("sig")[name] for name in names)

    @property
    def client_sig(self) -> Algorithm | None:
        """The algorithm of the client's certificate, if it has one."""
        kind, _, name = self.mode.partition(":")
        if kind != "mutual":
            return None
        return algorithms("sig")[name] if name else self.sig

    @property
    def refused_kem(self) -> Algorithm | None:
        """That of the key share which draws a HelloRetryRequest."""
        if kind_of(self.mode) != "hello-retry":
            return None
        usual = "secp256r1" if self.kem.name == "x25519" else "x25519"
        return algorithms("kem")[self.mode.partition(":")[2] or usual]


@dataclass(frozen=True)
class Sampling:
    """A cell is done at `n` attempts, or from `min_n` on at its precision or its time budget."""

    n: int = 100
    min_n: int = 3
    precision_percent: float | None = None  # Half the 95 % interval of the primary time's median.
    budget_s: float | None = None


@dataclass(frozen=True)
class Scenario:
    name: str
    cells: tuple[Cell, ...]
    sampling: Sampling = Sampling()
    lanes: int | None = None  # None: chosen for each cell from its CPU cost.
    seed: int | None = None  # None: drawn for the run, and recorded.
    timeout_s: float | None = None  # For one attempt. None: chosen from the link.
    server: OwnServer | None = None  # None: the lab's.
