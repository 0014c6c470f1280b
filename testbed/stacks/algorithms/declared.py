"""What providers declare for TLS, and the catalogue's rows for it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import cast

from pqtls.analysis.model.algorithms import TABLE, Algorithm, Catalogue, Kind, shipped_rows
from pqtls.testbed.console import warn
from pqtls.testbed.scenario.values.text import fold, shown

OPENSSL, SLOT = "default", "slot"  # Their ids in images/etc/openssl.cnf.
# What is known of algorithms that only other providers have.
OTHERS_TABLE = TABLE.with_name("other-algorithms.csv")
# A name goes into nginx's configuration, OpenSSL's lists, ids and file names. libssl reads a
# signature's name into 40 bytes.
MAX_NAME_CHARACTERS = 39
_USABLE = re.compile(rf"[A-Za-z0-9][-.\w]{{0,{MAX_NAME_CHARACTERS - 1}}}", re.ASCII)
_CLASSICAL = re.compile(r"b?p(256|384|512|521)|x25519|x448|ed25519|ed448|(rsa|pss)\d{4}")


@dataclass(frozen=True)
class Offer:
    kind: Kind
    name: str
    code_point: int
    key_type: str
    oid: str
    provider: str  # Its id.


@dataclass(frozen=True)
class Declared:
    descriptions: dict[str, str]  # Of each provider, by its id.
    offers: tuple[Offer, ...]  # In libssl's order: of two with one name or number, the first wins.


def read_declared(listing: bytes) -> Declared:
    """From what `pqtls-offers` prints. A module may print lines of its own between those."""
    descriptions, offers, provider = {}, [], ""
    for line in listing.decode(errors="replace").split("\n"):
        match line.split("\t"):
            case ["provider", provider, name, version, build]:
                words = f"{name or 'a provider with no name'} {version} ({build})"
                words = " ".join(words.removesuffix(" ()").split())
                descriptions[provider] = f"OpenSSL {version}" if provider == OPENSSL else words
            case ["kem" | "sig" as kind, name, number, key_type, oid] if number.isdecimal():
                offers.append(Offer(kind, name, int(number), key_type, oid, provider))
    return Declared(descriptions, tuple(offers))


def with_declared(catalogue: Catalogue, modules: Iterable[Declared]) -> Catalogue:
    """With a row for all that these modules declare. Where two differ, the first one counts."""
    facts = {(row.kind, fold(row.name)): row for row in (*_others(), *catalogue)}
    rows: dict[tuple[Kind, str], Algorithm] = {}
    for declared in modules:
        taken = {(o.kind, fold(o.name)): o for o in declared.offers if o.provider == OPENSSL}
        for offer in (each for each in declared.offers if each.provider == SLOT):
            key = offer.kind, fold(offer.name)
            if (first := taken.setdefault(key, offer)) is not offer:
                if first.code_point != offer.code_point:
                    owner = "OpenSSL's" if first.provider == OPENSSL else "its"
                    warn(
                        f"The provider's {shown(offer.name)} (0x{offer.code_point:04x}) is left "
                        f"out, as that name means {owner} {shown(first.name)} "
                        f"(0x{first.code_point:04x}). Rename it in the provider."
                    )
            elif _USABLE.fullmatch(offer.name):
                rows.setdefault(key, _row(offer, facts))
            else:
                warn(
                    f"The provider's {shown(offer.name)} is left out. A name may have up to "
                    f"{MAX_NAME_CHARACTERS} letters, digits, dots, hyphens and underscores."
                )
    return catalogue.with_rows(rows.values())


def _others() -> Iterator[Algorithm]:
    for row in shipped_rows(OTHERS_TABLE):
        kind, level = cast(Kind, row["kind"]), int(row["nist_level"])
        yield Algorithm(kind, row["name"], (), row["family"], level, row["status"])


def _row(offer: Offer, facts: dict[tuple[Kind, str], Algorithm]) -> Algorithm:
    known = facts.get((offer.kind, fold(offer.name))) or _by_its_halves(offer, facts)
    if known.code_point not in (None, offer.code_point):
        caveat = (
            "The provider gives this name another code point than the bundled one does, so it may "
            "be another version of the algorithm."
        )
        known = replace(known, liboqs_name="", caveat=caveat)
    return replace(
        known,
        source="provider",
        code_point=offer.code_point,
        oid=offer.oid,
        tls_name=offer.name,
        key_type=offer.key_type,
        public_key_bytes=None,
        output_bytes=None,
        unsupported="",
    )


def _by_its_halves(offer: Offer, facts: dict[tuple[Kind, str], Algorithm]) -> Algorithm:
    """oqs-provider names a hybrid `p256_hqc1`, and a composite signature `mldsa44_p256`."""
    for classical, rest in (offer.name.partition("_")[::2], offer.name.rpartition("_")[::-2]):
        half = facts.get((offer.kind, fold(rest)))
        if _CLASSICAL.fullmatch(classical) and half and half.nist_level:
            hybrid = Algorithm(offer.kind, offer.name, (), half.family, half.nist_level, "hybrid")
            return replace(hybrid, classical=classical)
    return Algorithm(offer.kind, offer.name)
