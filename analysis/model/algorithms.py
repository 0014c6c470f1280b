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


@dataclass(frozen=True)
class Algorithm:
    """One row of the table. docs/guides/algorithms.md describes the columns."""

    kind: Kind
    name: str
    aliases: tuple[str, ...]
    family: str
    nist_level: int | None
    status: str
    source: str
    code_point: int | None
    oid: str
    liboqs_name: str
    classical: str
    tls_name: str
    key_type: str
    key_option: str
    unsupported: str
    caveat: str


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
        unsupported=row["unsupported"],
        caveat=row["caveat"],
    )


class Catalogue:
    """`catalogue["kem"]` has every KEM by name, in the table's order."""

    def __init__(self, rows: Iterable[Algorithm]) -> None:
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
    return _typical_costs().get((algorithm.kind, algorithm.name), Cost(1.0, 500, 3000))
