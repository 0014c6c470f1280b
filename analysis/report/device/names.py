"""What the catalogue says of a name, and which names a small chart shows first."""

import re
from collections import Counter
from collections.abc import Callable, Iterable

from pqtls.analysis.model.algorithms import Algorithm, Catalogue, Kind
from pqtls.analysis.model.published_names import published_family
from pqtls.analysis.report.device.rows import Row

KINDS: tuple[Kind, ...] = ("kem", "sig")
# What a reader looks for first: the standards, and what they replace.
USUAL = (
    *("mlkem768", "x25519", "X25519MLKEM768"),
    *("mldsa65", "ecdsap256", "falcon512", "slhdsasha2128f", "rsa2048"),
)
LEVELS = (3, 1, 2, 5, None)
STATUSES = (
    *("unknown", "standard", "selected", "candidate", "not-selected"),
    *("classical", "superseded", "hybrid"),
)
LAST = 1000


def _places(algorithms: Iterable[Algorithm]) -> dict[str, int]:
    """The usual ones, one of each other family, one of each family at each level, the rest."""
    rows = sorted(
        algorithms,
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


class Names:
    def __init__(self, catalogue: Catalogue, shown: Callable[[str], str] = str) -> None:
        """`shown` makes an id into what the reader sees. The terminal keeps the ids."""
        self.catalogue, self.shown = catalogue, shown
        self._rows = {(str(row.kind), row.name): row for row in catalogue}
        self._places = {str(kind): _places(catalogue[kind].values()) for kind in KINDS}

    def find(self, kind: str, name: str) -> Algorithm | None:
        """None for an AEAD, and for a name of another version's."""
        return self._rows.get((kind, name))

    def in_full(self, kind: str, name: str) -> str:
        """RSA is both a KEM and a signature, under one name."""
        shared = kind in KINDS and all(self.find(each, name) for each in KINDS)
        return self.shown(name) + f" ({'KEM' if kind == 'kem' else 'signature'})" * shared

    def within(self, text: str) -> str:
        """For a sentence that was made for the terminal."""
        return re.sub(r"\w+", lambda word: self.shown(word[0]), text)

    def together(self, *ids: str) -> Row:
        """The name of one algorithm, a pair or a suite. A search also looks among its `ids`."""
        return {"name": " × ".join(map(self.shown, ids)), "ids": " × ".join(ids)}

    def prominence(self, kind: str, name: str) -> int:
        return self._places[kind].get(name, LAST) if kind in KINDS else 0

    def about(self, kind: str, name: str) -> Row:
        """What the page's filters and `rows_for` read. Only the name's filter takes an AEAD."""
        place = self.prominence(kind, name)
        row = {"kind": kind, "algorithm": name, "prominence": place} | self.together(name)
        if kind not in KINDS:
            return row
        if (found := self.find(kind, name)) is None:
            fields = ("level", "status", "family", "family_name", f"{kind}_family")
            return row | dict.fromkeys(fields, "unknown")
        level = str(found.nist_level or ("classical" if found.status == "classical" else "unknown"))
        families = dict.fromkeys(("family", f"{kind}_family"), found.family)
        families["family_name"] = published_family(found.family)
        return row | families | {"level": level, "status": found.status}
