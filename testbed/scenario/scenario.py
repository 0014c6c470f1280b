"""A resolved scenario: the cells to measure, and how much of each."""

import hashlib
from dataclasses import dataclass, field

from pqtls.analysis.model.algorithms import Algorithm
from pqtls.analysis.model.cell import Cell, OwnChain
from pqtls.analysis.model.manifest import Sampling, ScenarioNote, ServerIdentity, endpoint

MAX_LANES = 64


@dataclass(frozen=True)
class OwnServer:
    """The user's own server: where it is, what it is called, and the roots to trust."""

    host: str  # A name or an IP address.
    port: int
    name: str  # What the client asks for, and what the certificate must be for.
    roots: bytes = field(repr=False)  # PEM.
    client: OwnChain | None = None  # For mutual TLS, with the algorithm of its key.
    client_sig: Algorithm | None = None

    @property
    def address(self) -> str:
        return endpoint(self.host, self.port)

    @property
    def identity(self) -> ServerIdentity:
        roots = hashlib.sha256(self.roots).hexdigest()
        client = hashlib.sha256(self.client.chain.sent).hexdigest() if self.client else ""
        return ServerIdentity(self.address, self.name, roots, client_cert_sha256=client)


@dataclass(frozen=True)
class Scenario:
    name: str
    cells: tuple[Cell, ...]
    sampling: Sampling = field(default_factory=Sampling)
    lanes: int | None = None  # None: chosen for each cell from its CPU cost.
    seed: int | None = None  # None: drawn for the run, and recorded.
    timeout_s: float | None = None  # For one attempt. None: chosen from the link.
    server: OwnServer | None = None  # None: the lab's.
    expect: tuple[str, ...] | None = None  # Rules. None: a resumed run keeps its own.
    deadline_s: float | None = None  # None: a resumed run keeps its own.

    @property
    def note(self) -> ScenarioNote:
        return ScenarioNote(
            name=self.name,
            cells=[cell.id for cell in self.cells],
            links={cell.link.name: cell.link for cell in self.cells},
            sampling=self.sampling,
            lanes=self.lanes,
            timeout_s=self.timeout_s,
            own_chains={cell.chain: cell.own.chain.fingerprint for cell in self.cells if cell.own},
            own_client_chains={
                cell.client_chain: cell.client_own.chain.fingerprint
                for cell in self.cells
                if cell.client_own
            },
            server=self.server.identity if self.server else None,
        )
