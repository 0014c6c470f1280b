"""Algorithms, and the catalogue of them that a run carries along."""

import csv
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

Kind = Literal["kem", "sig"]

TABLE = Path(__file__).resolve().parents[2] / "scenarios" / "algorithms.csv"
COSTS_FILE = TABLE.with_name("typical-costs.csv")
# From the least settled to the most. docs/guides/algorithms.md says what each means.
STATUSES = (
    *("unknown", "superseded", "not-selected", "candidate", "selected"),
    *("hybrid", "standard", "classical"),
)
BUNDLED = "pqtls bundled provider"  # As images/provider/provider.c names itself.
OWN = "own"  # The family and the source of a user's algorithm.
LIBCRYPTO = "libcrypto"  # The source of what OpenSSL implements, but no TLS 1.3 peer can offer.
# What a hello has besides its key share, and a server's flight besides a key and two signatures.
HELLO_BYTES, FLIGHT_BYTES = 250, 700


@dataclass(frozen=True)
class Algorithm:
    """One row of the table. docs/guides/algorithms.md describes the columns."""

    kind: Kind
    name: str
    aliases: tuple[str, ...] = ()
    family: str = "unknown"
    nist_level: int | None = None
    status: str = "unknown"
    source: str = "provider"
    code_point: int | None = None
    oid: str = ""
    liboqs_name: str = ""
    classical: str = ""
    tls_name: str = ""
    key_type: str = ""
    key_option: str = ""
    public_key_bytes: int | None = None
    output_bytes: int | None = None
    unsupported: str = ""
    caveat: str = ""
    sources_sha256: str = ""  # Of a user's algorithm. The table has no such column.

    @property
    def plain_name(self) -> str:
        """Without a hybrid's classical half."""
        return self.name.removeprefix(f"{self.classical}_")


# In place of a KEM: each end offers or chooses as it ships, and the wire shows the outcome.
AS_SHIPPED = Algorithm("kem", "default", family="default", source="stack", tls_name="default")


def shipped_rows(path: Path) -> list[dict[str, str]]:
    """Of one of the CSV tables under `scenarios/`."""
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def _parse(row: dict[str, str]) -> Algorithm:
    return Algorithm(
        kind="kem" if row["kind"] == "kem" else "sig",
        name=row["name"],
        aliases=tuple(row["aliases"].split()),
        family=row["family"],
        nist_level=int(row["nist_level"]) if row["nist_level"] else None,
        status=row["status"],
        source=row["source"],
        code_point=int(row["code_point"], 16) if row["code_point"] else None,
        oid=row["oid"],
        liboqs_name=row["liboqs_name"],
        classical=row["classical"],
        tls_name=row["tls_name"] or row["name"],
        key_type=row["key_type"] or row["name"],
        key_option=row["key_option"],
        public_key_bytes=int(row["public_key_bytes"]) if row["public_key_bytes"] else None,
        output_bytes=int(row["output_bytes"]) if row["output_bytes"] else None,
        unsupported=row["unsupported"],
        caveat=row["caveat"],
    )


class Catalogue:
    """`catalogue["kem"]` has every KEM by name, in the table's order."""

    def __init__(
        self, rows: Iterable[Algorithm], used: Mapping[tuple[Kind, int], str] = {}
    ) -> None:
        self.used = used  # The name that each code point had on a run's wire.
        self._rows: dict[Kind, dict[str, Algorithm]] = {"kem": {}, "sig": {}}
        for row in rows:
            self._rows[row.kind][row.name] = row

    def __getitem__(self, kind: Kind) -> Mapping[str, Algorithm]:
        return self._rows[kind]

    def __iter__(self) -> Iterator[Algorithm]:
        return (row for rows in self._rows.values() for row in rows.values())

    def with_rows(self, rows: Iterable[Algorithm]) -> "Catalogue":
        """These take the place of those with their names. The others come last."""
        return Catalogue((*self, *rows))

    def own(self, kind: Kind) -> tuple[Algorithm, ...]:
        """The user's, without their hybrids."""
        return tuple(row for row in self[kind].values() if row.source == OWN and not row.classical)

    def status_of_half(self, row: Algorithm) -> str:
        """That of a hybrid's post-quantum half, which all of a family share; or else its own."""
        if row.status != "hybrid":
            return row.status
        halves = (each for each in self[row.kind].values() if each.family == row.family)
        return next((each.status for each in halves if each.status != "hybrid"), "unknown")

    def name_of(self, kind: Kind, code_point: int) -> str:
        """`a or b` where key sizes share a code point, and hexadecimal for an unknown one."""
        names = [row.name for row in self[kind].values() if row.code_point == code_point]
        return " or ".join(names) or f"0x{code_point:04x}"


@cache
def shipped_catalogue() -> Catalogue:
    """That of `scenarios/algorithms.csv`, which a command starts from."""
    return Catalogue(map(_parse, shipped_rows(TABLE)))


@dataclass(frozen=True)
class Cost:
    """One unshaped handshake with its request: all computing, at both ends."""

    cpu_ms: float
    client_bytes: int
    server_bytes: int  # With the response's body.


@cache
def _typical_costs() -> dict[tuple[str, str], Cost]:
    return {
        (row["kind"], row["name"]): Cost(
            float(row["cpu_ms"]), int(row["client_bytes"]), int(row["server_bytes"])
        )
        for row in shipped_rows(COSTS_FILE)
    }


def typical_cost(algorithm: Algorithm) -> Cost:
    """Its share of a handshake, as `make benchmark ONLY=costs` measured it; or a guess."""
    if known := _typical_costs().get((algorithm.kind, algorithm.name)):
        return known
    key_bytes, output_bytes = algorithm.public_key_bytes or 1000, algorithm.output_bytes or 1000
    if algorithm.kind == "kem":
        return Cost(1.0, HELLO_BYTES + key_bytes, output_bytes)
    return Cost(1.0, 0, FLIGHT_BYTES + key_bytes + 2 * output_bytes)
