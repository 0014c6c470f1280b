"""The one table of algorithms, `scenarios/algorithms.csv`."""

import csv
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

Kind = Literal["kem", "sig"]

TABLE = Path(__file__).resolve().parents[2] / "scenarios" / "algorithms.csv"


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


@cache
def algorithms(kind: Kind) -> dict[str, Algorithm]:
    """Every KEM or every signature, by name, in the table's order."""
    with TABLE.open(newline="", encoding="utf-8") as file:
        return {row["name"]: _parse(row) for row in csv.DictReader(file) if row["kind"] == kind}


def name_of(kind: Kind, code_point: int) -> str:
    """What a TLS code point is called: `a or b` where sizes share one, hexadecimal if unknown."""
    names = [a.name for a in algorithms(kind).values() if a.code_point == code_point]
    return " or ".join(names) or f"0x{code_point:04x}"
