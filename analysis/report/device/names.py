"""What the table of algorithms says of a name, and which names a small chart shows first."""

from collections import Counter
from functools import cache

from pqtls.analysis.model.algorithms import Algorithm, Kind, algorithms
from pqtls.analysis.report.device.rows import Row

KINDS: tuple[Kind, ...] = ("kem", "sig")
# What a reader looks for first: the standards, and what they replace.
USUAL = (
    *("mlkem768", "x25519", "X25519MLKEM768"),
    *("mldsa65", "ecdsap256", "falcon512", "slhdsasha2128f", "rsa2048"),
)
LEVELS = (3, 1, 2, 5, None)
STATUSES = ("standard", "candidate", "classical", "superseded", "hybrid")
LAST = 1000


def find(kind: str, name: str) -> Algorithm | None:
    """None for an AEAD, and for a name of another version's."""
    return next((algorithms(each).get(name) for each in KINDS if each == kind), None)


@cache
def _places(kind: Kind) -> dict[str, int]:
    """The usual ones, one of each other family, one of each family at each level, the rest."""
    rows = sorted(
        algorithms(kind).values(),
        key=lambda row: (
            USUAL.index(row.name) if row.name in USUAL else len(USUAL),
            STATUSES.index(row.status),
            LEVELS.index(row.nist_level) if row.nist_level in LEVELS else len(LEVELS),
        ),
    )
    seen, turns = Counter[object](), {}
    for row in rows:
        turn = seen[row.family] and 1 + seen[row.family, row.nist_level]
        turns[row.name] = 0 if row.name in USUAL else turn + LAST * bool(row.classical)
        seen.update((row.family, (row.family, row.nist_level)))
    return {name: place for place, name in enumerate(sorted(turns, key=turns.__getitem__))}


def prominence(kind: str, name: str) -> int:
    return next((_places(each).get(name, LAST) for each in KINDS if each == kind), 0)


def about(kind: str, name: str) -> Row:
    """What the page's filters and `rows_for` read. No filter but the name's applies to an AEAD."""
    row = {"kind": kind, "algorithm": name, "name": name, "prominence": prominence(kind, name)}
    if kind not in KINDS:
        return row
    if (found := find(kind, name)) is None:
        return row | dict.fromkeys(("level", "status", "family", f"{kind}_family"), "unknown")
    level = str(found.nist_level or "classical")
    families = dict.fromkeys(("family", f"{kind}_family"), found.family)
    return row | families | {"level": level, "status": found.status}
