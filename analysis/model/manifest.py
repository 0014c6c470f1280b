"""The manifest, `run.json`: all that a reader needs to know of a run or a bench.

These are plain dataclasses, because pydantic is slow to load. `store.manifest_file` validates them.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, ClassVar, Literal

from pqtls.analysis.model.algorithms import (
    BUNDLED,
    OWN,
    Algorithm,
    Catalogue,
    Kind,
    shipped_catalogue,
)
from pqtls.analysis.model.axes import Settings
from pqtls.analysis.model.link import UNSHAPED, Calibration, Link

# tests/fixtures/runs/ keeps real runs of each version.
# 1: the first format. Cells are measured in batches, and intervals take attempts as independent.
# 2: rounds, yardsticks, disturbed blocks, intervals by stretch of time, and the run's algorithms.
FORMAT_VERSION = 2

End = Literal["client", "server"]
ENDS: tuple[End, End] = ("client", "server")
Asked = Literal["kem", "sig", "cipher"]  # The axes that a survey asks a server about.
Verdict = Literal["accepted", "refused", "failed"]
# The proofs from the wire that need an end's help. Every run makes the others: the group, the
# signature scheme, the cipher suite, the byte counts and the clock.
Proof = Literal["mode", "chain", "response", "size"]
PROOFS: dict[Proof, str] = {
    "mode": "that the handshake has its mode's messages and no others",
    "chain": "that the certificates are the chain that was asked for",
    "response": "that every attempt got its response",
    "size": "that the response has as many bytes as the client counted",
}


def endpoint(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


@dataclass(frozen=True)
class HostNote:
    name: str
    cpu: str
    cpus: int
    memory_bytes: int
    architecture: str
    kernel: str
    os: str
    docker: str
    compose: str | None = None
    # The rest is known only of a host that was named in `--hosts`.
    emulated: bool | None = None
    governor: str | None = None
    cores: tuple[int, ...] = ()
    address: str | None = None
    interface: str | None = None
    gateway: str | None = None
    mtu_bytes: int | None = None

    @property
    def engine(self) -> str:
        """With its name, which `docker` holds only if it is not Docker."""
        return self.docker if self.docker.startswith("Podman") else f"Docker {self.docker}"


@dataclass(frozen=True)
class Image:
    """`id` is Docker's; `sources` is the hash of what it was built from, whatever its `arch`."""

    tag: str
    id: str
    sources: str
    arch: str = ""


@dataclass(frozen=True)
class ProviderNote:
    description: str
    sha256: str | None  # None: the bundled one.


@dataclass(kw_only=True)
class Environment:
    """Where a run took place. Of the user's own server, none of this is known."""

    versions: dict[str, str]
    images: dict[End, Image]
    providers: dict[End, ProviderNote]
    hosts: dict[End, HostNote]
    packages: dict[str, str]  # Of the client's image.
    server_packages: dict[str, str] = field(default_factory=dict)  # Those that differ from them.

    @property
    def one_machine(self) -> bool:
        return "server" in self.hosts and not self.two_hosts

    @property
    def two_hosts(self) -> bool:
        return len({host.name for host in self.hosts.values()}) > 1


@dataclass(frozen=True)
class Sampling:
    """A cell is done at `n` attempts, or from `min_n` on at its precision or its time budget."""

    n: int = 100
    min_n: int = 3
    precision_percent: float | None = None  # Half the 95 % interval of the primary time's median.
    budget_s: float | None = None


@dataclass(frozen=True)
class ServerIdentity:
    """Of the user's own server. A run that differs in any of these is another run."""

    address: str
    name: str
    ca_sha256: str
    client_cert_sha256: str = field(default="", kw_only=True)


@dataclass(frozen=True)
class ScenarioNote:
    """The whole scenario, every shard of it, with nothing left to a default or a file."""

    name: str
    cells: list[str]
    links: dict[str, Link]
    sampling: Sampling
    lanes: int | None
    timeout_s: float | None
    own_chains: dict[str, str] = field(default_factory=dict)  # Their fingerprints, by name.
    own_client_chains: dict[str, str] = field(default_factory=dict, kw_only=True)
    server: ServerIdentity | None = None


@dataclass(frozen=True)
class RepeatNote:
    """Of the original that a run or a bench repeats. It names no path."""

    name: str
    started: str
    sha256: str  # Of its manifest's file.
    commit: str | None
    flags: tuple[str, ...] = ()  # Those that replaced a value of the original's.
    differences: tuple[str, ...] = ()  # Sentences, on the environment and the user's own files.


@dataclass(frozen=True)
class Answer:
    verdict: Verdict
    reason: str = ""
    scheme: str = ""  # The one that an RSA-PSS key signs with, in place of the algorithm's own.


@dataclass(frozen=True)
class Survey:
    """What the user's own server accepts."""

    answers: dict[Asked, dict[str, Answer]] = field(default_factory=dict)
    failure: str = ""  # Why nothing could be asked.
    reached: bool = True  # TCP connected, or a datagram came.
    chose: tuple[str, ...] = ()  # From the broad offer.
    responds: bool = False  # To `GET /`.


@dataclass(frozen=True)
class OwnServerNote(ServerIdentity):
    port: int
    ip: str
    interface: str
    survey: Survey  # Over TCP. It is empty if no cell uses that.
    proxy: str = ""  # The engine, if it ended the client's TCP connections and made its own.
    quic_survey: Survey = field(default_factory=Survey)

    @property
    def surveys(self) -> dict[str, Survey]:
        """By transport, for those that were asked."""
        both = {"tcp": self.survey, "quic": self.quic_survey}
        return {transport: each for transport, each in both.items() if each != Survey()}


@dataclass(frozen=True)
class CellNote(Settings):
    """A cell's axes, and what the wire must show."""

    # An unknown key may be an axis, which must not be dropped.
    __pydantic_config__: ClassVar = {"extra": "forbid"}

    cell_id: str
    kem: str
    sig: str
    link: str
    unsupported: str
    lossy: bool
    initcwnd: int | None  # TCP's. Unknown for a server that is not the lab's.
    group: int | None
    signature_scheme: int | None
    client_kem_implementation: str
    server_kem_implementation: str
    client_sig_implementation: str
    server_sig_implementation: str
    server: str = "nginx"
    proofs_not_made: tuple[Proof, ...] = ()
    client_signature_scheme: int | None = None  # In mutual TLS.
    client_certificates: int | None = None  # How many the client sends in a full handshake.
    tickets: int | None = None  # How many a full handshake is issued, if `sessions` asks for any.
    compressed_estimate_bytes: int | None = None  # Of a chain that OpenSSL cannot compress.
    failure: str = ""  # Why it failed before any attempt of its own.
    # Over QUIC: each end's stack, and its initial congestion window.
    client_quic_stack: str = ""
    server_quic_stack: str = ""
    client_window_bytes: int | None = None
    server_window_bytes: int | None = None

    @property
    def columns(self) -> dict[str, Any]:
        """Its fields, as the tables have them."""
        return vars(self) | self.setting_columns

    @property
    def code_points(self) -> dict[tuple[Kind, str], int]:
        """Of the algorithms that its handshake names."""
        client_sig = self.mode.algorithm("mutual") if "mutual" in self.mode else None
        numbers: dict[tuple[Kind, str], int | None] = {
            ("kem", self.kem): self.group,
            ("sig", client_sig or self.sig): self.client_signature_scheme,
            ("sig", self.sig): self.signature_scheme,
        }
        return {key: number for key, number in numbers.items() if number}

    @property
    def algorithms(self) -> list[tuple[Kind, str]]:
        """Those too that only a certificate or a refused key share has."""
        kems = [self.kem, *[self.mode.refused_kem(self.kem)] * ("hello-retry" in self.mode)]
        sigs = [self.sig, self.mode.algorithm("mutual"), *self.chain.split(":")[1:]]
        sigs += self.client_chain.split(":")[1:]
        by_kind: dict[Kind, list[str]] = {"kem": kems, "sig": sigs}
        return [(kind, name) for kind, names in by_kind.items() for name in names if name]

    @property
    def to_measure(self) -> bool:
        return not (self.unsupported or self.failure)


@dataclass(kw_only=True)
class Manifest(Environment):
    """A folder that holds only a bench or a capacity run has one too, with no cells."""

    file: ClassVar[str] = "run.json"

    format_version: int
    tool: Literal["pqtls"]
    started: str
    resumed: list[str]
    finished: str | None
    seed: int
    shard: str | None
    link_backend: str | None
    calibration: dict[str, list[Calibration]]  # By link. A resumed run adds to each.
    warnings: list[str]
    scenario: ScenarioNote
    cells: list[CellNote]
    algorithms: list[Algorithm] = field(default_factory=list)  # Those that the run has used.
    server: OwnServerNote | None = None
    # Rules about its cells. They change no figure, so they are no part of `scenario`.
    expect: list[str] = field(default_factory=list)
    deadline_s: float | None = None  # It changes no attempt, so it is no part of `scenario` either.
    # Of pqtls, if it ran in a checkout. `-dirty` follows if that was edited.
    commit: str | None = None
    repeat_of: RepeatNote | None = None

    @property
    def notes(self) -> dict[str, CellNote]:
        return {cell.cell_id: cell for cell in self.cells}

    @property
    def shards(self) -> int:
        """Into how many its scenario was split, or 0."""
        return int(self.shard.partition("/")[2]) if self.shard else 0

    @property
    def catalogue(self) -> Catalogue:
        """The run's own algorithms as it knew them, and the shipped ones besides."""
        ran = (cell for cell in self.cells if not cell.unsupported)
        used = {(kind, n): name for cell in ran for (kind, name), n in cell.code_points.items()}
        return Catalogue((*shipped_catalogue(), *self.algorithms), used)

    @property
    def unshaped_links(self) -> frozenset[str]:
        """The names of those on which no emulated delay sets the times."""
        links = self.scenario.links.items()
        return frozenset((UNSHAPED.name, *(name for name, link in links if not link.shaped)))

    def _rows(self, cell: CellNote) -> dict[tuple[Kind, str], Algorithm]:
        named = cell.algorithms
        rows = {key: row for key in named if (row := shipped_catalogue()[key[0]].get(key[1]))}
        return rows | {
            key: row for row in self.algorithms if (key := (row.kind, row.name)) in named
        }

    def identities(self, cell: CellNote) -> dict[tuple[Kind, str], int]:
        """What tells two algorithms of one name apart. A user's are told by their sources."""
        rows = self._rows(cell)
        named = {("kem", cell.kem), ("sig", cell.sig)}
        others = {key: row.code_point for key, row in rows.items() if key not in named}
        return {
            key: number
            for key, number in sorted((others | cell.code_points).items())
            if number and not (key in rows and rows[key].source == OWN)
        }

    def agrees_with(self, catalogue: Catalogue, cell: CellNote) -> bool:
        """Whether no name in the cell has another code point or other sources in `catalogue`."""
        numbers, rows = self.identities(cell), self._rows(cell)
        for kind, name in cell.algorithms:
            if not (other := catalogue[kind].get(name)):
                continue
            sources = rows[kind, name].sources_sha256 if (kind, name) in rows else ""
            number = numbers.get((kind, name), other.code_point)
            if (number, sources) != (other.code_point, other.sources_sha256):
                return False
        return True

    def in_bundled_provider(self, cell: CellNote) -> list[str]:
        """The cell's algorithms that ran in it, at either end."""
        if not any(each.description.startswith(BUNDLED) for each in self.providers.values()):
            return []
        return [row.name for row in self._rows(cell).values() if row.source == "provider"]

    def add_algorithms(self, rows: Iterable[Algorithm]) -> None:
        """A row stays as it is, unless it lacks the sizes that a trial has now found."""
        sized = (row for row in self.algorithms if row.public_key_bytes)
        known = {(row.kind, row.name): row for row in (*self.algorithms, *rows, *sized)}
        self.algorithms = [known[key] for key in sorted(known)]

    def amend(self, changes: Mapping[str, Mapping[str, Any]]) -> None:
        """Changes fields of cells, by the cells' ids."""
        self.cells = [replace(cell, **changes.get(cell.cell_id, {})) for cell in self.cells]
