"""A user's algorithm: its names, its private code points and OIDs, and its module."""

import re
import zlib
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import OWN, Algorithm, Catalogue, Kind
from pqtls.analysis.model.user_files import user_path
from pqtls.testbed.scenario.values.text import fold, shown
from pqtls.testbed.stacks.algorithms.compiler import Api, compile_module, read_api
from pqtls.testbed.stacks.algorithms.declared import MAX_NAME_CHARACTERS
from pqtls.testbed.stacks.algorithms.sources import Sources, read_sources

MAX_ALGORITHMS = 16
HALVES: dict[Kind, tuple[str, ...]] = {
    "kem": ("", "x25519", "x448", "p256", "p384", "p521"),
    "sig": ("", "p256", "p384", "p521", "rsa3072"),
}
# For private use (RFC 8446, 4.2.3 and 4.2.7), and in no version of oqs-provider.
CODE_POINTS: dict[Kind, range] = {"kem": range(0xFE90, 0xFF00), "sig": range(0xFE20, 0xFE80)}
OID_ARC = "1.3.6.1.4.1.32473.2"  # Under the enterprise number that RFC 5612 keeps for examples.
MAX_OWN_CHARACTERS = MAX_NAME_CHARACTERS - len(f"rsa3072_{OWN}_")
_TABLE_COLUMNS = ("kind", "name", "family", "source", "oid", "classical", "unsupported")


@dataclass(frozen=True, eq=False)
class OwnAlgorithm:
    sources: Sources
    api: Api
    rows: tuple[Algorithm, ...]  # It alone, and then its hybrids.

    @property
    def name(self) -> str:
        return self.rows[0].name

    def module(self, arch: str) -> bytes:
        """Raises `CompileError`."""
        lines = [(*_TABLE_COLUMNS, "code_point")] + [
            (*(getattr(row, column) for column in _TABLE_COLUMNS), f"0x{row.code_point:04x}")
            for row in self.rows
        ]
        table = "".join(",".join(line) + "\n" for line in lines)
        return compile_module(self.sources, self.api, table, self.name, arch)


def module_path(row: Algorithm) -> str:
    """Where the module of this algorithm, or of this hybrid, lies in a container."""
    return f"/tmp/{row.plain_name}-{row.sources_sha256[:12]}.so"


def name_and_folder(text: str, base: Path) -> tuple[str | None, Path]:
    """`DIR`, or `NAME=DIR`."""
    whole = base / user_path(text)
    name, equals, folder = (part.strip() for part in text.partition("="))
    if not (folder if equals and not whole.exists() else text).strip():
        raise PqtlsError("The algorithm's folder is empty text. Name a folder of C sources.")
    if not equals or "/" in name or whole.exists():
        return None, whole
    name = name.removeprefix(f"{OWN}_")
    if not re.fullmatch(rf"[A-Za-z0-9][A-Za-z0-9_]{{0,{MAX_OWN_CHARACTERS - 1}}}", name):
        raise PqtlsError(
            f"{shown(name)} cannot name an algorithm. Use up to {MAX_OWN_CHARACTERS} letters, "
            "digits and underscores."
        )
    return name, base / user_path(folder)


def _name(sources: Sources, api: Api) -> str:
    titles = (api.title, sources.folder.resolve().name, api.kind)
    words = (re.sub("[^a-z0-9]", "", title.lower()) for title in titles)
    return next(filter(None, words))[:MAX_OWN_CHARACTERS]


def _rows(name: str, kind: Kind, sources: Sources, taken: Collection[int]) -> list[Algorithm]:
    """The numbers come from the name, so that they change only if another has taken them."""
    halves, number = HALVES[kind], zlib.crc32(name.encode())
    starts = list(CODE_POINTS[kind][: 1 - len(halves) : len(halves)])
    starts = starts[number % len(starts) :] + starts[: number % len(starts)]
    free = (start for start in starts if all(start + i not in taken for i in range(len(halves))))
    if (first := next(free, None)) is None:
        raise PqtlsError(f"No private code point is left for {name}. Give fewer algorithms.")
    arc = 1 << 14 | number % (1 << 14)  # Always three bytes, so that no name adds to a size.
    return [
        Algorithm(
            kind=kind,
            name=(full := f"{half}_{name}".removeprefix("_")),
            family=OWN,
            nist_level=sources.nist_level,
            status="hybrid" if half else "unknown",
            source=OWN,
            code_point=first + index,
            oid=f"{OID_ARC}.{arc}.{index}" if kind == "sig" else "",
            classical=half,
            tls_name=full,
            key_type=full,
            sources_sha256=sources.sha256,
        )
        for index, half in enumerate(halves)
    ]


def read_own(texts: Sequence[str], base: Path, known: Catalogue) -> list[OwnAlgorithm]:
    """Each text names a folder, from `base`. Nothing is compiled yet."""
    if len(texts) > MAX_ALGORITHMS:
        raise PqtlsError(
            f"{len(texts)} algorithms are given, and the limit is {MAX_ALGORITHMS}. Split them "
            "into several runs."
        )
    asked = dict.fromkeys(name_and_folder(text, base) for text in texts)
    named: dict[str, tuple[str, Sources, Api]] = {}
    for given, sources in [(name, read_sources(folder)) for name, folder in asked]:
        api = read_api(sources)
        name = f"{OWN}_{given or _name(sources, api)}"
        if other := named.get(fold(name)):
            raise PqtlsError(
                f"{other[1].folder} and {sources.folder} would both be called {name}. Give "
                f"each a name, as in second={sources.folder}."
            )
        named[fold(name)] = name, sources, api
    found: dict[str, OwnAlgorithm] = {}
    for key, (name, sources, api) in sorted(named.items()):  # The flags' order changes no number.
        rows = (*known[api.kind].values(), *rows_of(found.values()))
        taken = {row.code_point or 0 for row in rows if row.kind == api.kind}
        found[key] = OwnAlgorithm(sources, api, tuple(_rows(name, api.kind, sources, taken)))
    return [found[key] for key in named]


def rows_of(algorithms: Iterable[OwnAlgorithm]) -> list[Algorithm]:
    return [row for each in algorithms for row in each.rows]
