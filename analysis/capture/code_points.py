"""The name of a TLS code point, by this project's table and by every oqs-provider version's."""

from functools import lru_cache
from typing import NamedTuple

from pqtls.analysis.model.algorithms import TABLE, Algorithm, Catalogue, Kind, shipped_rows

VERSIONS_TABLE = TABLE.with_name("code-points.csv")
# Of RFC 8446, RFC 7919 and RFC 8734: those that servers choose and the lab does not run.
OTHERS: dict[Kind, dict[int, str]] = {
    "kem": {
        0x001F: "brainpoolP256r1tls13",
        0x0020: "brainpoolP384r1tls13",
        0x0021: "brainpoolP512r1tls13",
        0x0102: "ffdhe4096",
        0x0103: "ffdhe6144",
        0x0104: "ffdhe8192",
    },
    "sig": {
        0x0805: "rsa_pss_rsae_sha384",
        0x0806: "rsa_pss_rsae_sha512",
        0x0809: "rsa_pss_pss_sha256",
        0x080A: "rsa_pss_pss_sha384",
        0x080B: "rsa_pss_pss_sha512",
        0x081A: "ecdsa_brainpoolP256r1tls13_sha256",
        0x081B: "ecdsa_brainpoolP384r1tls13_sha384",
        0x081C: "ecdsa_brainpoolP512r1tls13_sha512",
    },
}
RSA_PSS_SHA256 = 0x0804
GREASE = range(0x0A0A, 0x10000, 0x1010)  # Clients offer these to keep servers tolerant: RFC 8701.
PRIVATE = 0xFE00  # From here on, anyone may use a number: RFC 8446, 4.2.3 and 4.2.7.
SHORTEST_SHARE = 0.8  # Of its greatest size. A Falcon signature usually has 87 %.
VERSIONS_SHARE = 0.7  # MAYO-1 changed most: its signature grew from 321 to 454 bytes.
_PARTS = {"kem": "key share", "sig": "signature"}
# The server's key share or signature, for the algorithms that share a code point. FrodoKEM's
# ciphertexts have 9,720 and 15,744 bytes, a P-256 point 65 and an X25519 key 32. FIPS 205 gives
# SLH-DSA's size; FIPS 204's 4,627 and Ed448's 114 get a few bytes of framing.
SIZES_BYTES = {
    "frodo640shake": range(9720, 9721),
    "frodo976aes": range(15744, 15745),
    "p256_frodo640aes": range(9785, 9786),
    "x25519_frodo640aes": range(9752, 9753),
    "slhdsasha2128f": range(17088, 17089),
    "mldsa87_ed448": range(4741, 4800),
}


class Naming(NamedTuple):
    name: str
    note: str = ""


@lru_cache(maxsize=4)
def _meanings(catalogue: Catalogue, kind: Kind) -> dict[int, dict[str, str]]:
    """By code point: each name, with the versions that use it so."""
    meanings = {code_point: {name: ""} for code_point, name in OTHERS[kind].items()}
    for algorithm in catalogue[kind].values():
        if algorithm.code_point is not None:
            meanings.setdefault(algorithm.code_point, {})[algorithm.name] = ""
    for row in shipped_rows(VERSIONS_TABLE):
        if row["kind"] == kind:
            names = meanings.setdefault(int(row["code_point"], 16), {})
            names[row["name"]] = row["oqs_provider_versions"].replace(" ", ", ")
    return meanings


def identify(catalogue: Catalogue, kind: Kind, code_point: int, size_bytes: int | None) -> Naming:
    """`size_bytes` is that of the server's key share, or of its signature."""
    number, part = f"0x{code_point:04x}", _PARTS[kind]
    if kind == "sig" and code_point == RSA_PSS_SHA256 and size_bytes:
        return Naming(f"rsa{size_bytes * 8}")  # A signature is as long as the modulus.
    if code_point in GREASE:
        return Naming("GREASE", f"The server chose {number}, a GREASE value that means nothing.")
    if name := catalogue.used.get((kind, code_point)):
        return Naming(name)
    naming = _by_the_tables(catalogue, kind, code_point, size_bytes)
    known = catalogue[kind].get(naming.name)
    if known and code_point >= PRIVATE and not _fits(known, code_point, size_bytes):
        return Naming(
            number,
            f"{number} is for private use. pqtls knows it as {known.name}, but the {part}'s "
            f"{size_bytes:,} bytes do not fit that.",
        )
    return naming


def _fits(row: Algorithm, code_point: int, size_bytes: int | None) -> bool:
    if not (size_bytes and row.output_bytes):
        return True
    if row.code_point != code_point:  # Another version of it.
        return VERSIONS_SHARE <= size_bytes / row.output_bytes <= 1 / VERSIONS_SHARE
    varies = row.kind == "sig" and (row.classical or row.family == "falcon")
    return row.output_bytes * (SHORTEST_SHARE if varies else 1) <= size_bytes <= row.output_bytes


def _by_the_tables(
    catalogue: Catalogue, kind: Kind, code_point: int, size_bytes: int | None
) -> Naming:
    number, part = f"0x{code_point:04x}", _PARTS[kind]
    names = _meanings(catalogue, kind).get(code_point)
    if not names:
        what = "group" if kind == "kem" else "signature scheme"
        return Naming(number, f"No table knows the {what} {number}.")
    if len(names) == 1:
        return Naming(next(iter(names)))
    # oqs-provider 0.12 calls the earlier FrodoKEM `efrodo`: another name, the same bytes.
    distinct = [n for n in names if (old := n.replace("efrodo", "frodo")) == n or old not in names]
    uses = "; ".join(
        f"{name} in {versions}" if versions else name for name, versions in names.items()
    )
    ambiguous = f"The code point {number} is ambiguous between oqs-provider versions ({uses})"
    if len(distinct) == 1:
        return Naming(distinct[0], f"{ambiguous}, but only in name.")
    fitting = [name for name in distinct if size_bytes in SIZES_BYTES.get(name, ())]
    if len(fitting) == 1:
        return Naming(
            fitting[0], f"{ambiguous}. The {part}'s {size_bytes:,} bytes fit {fitting[0]}."
        )
    return Naming(" or ".join(distinct), f"{ambiguous}, and the {part}'s size does not decide.")
