"""A scenario as it was asked for, before its axes are crossed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import Algorithm, Catalogue
from pqtls.analysis.model.axes import SETTINGS, Settings
from pqtls.analysis.model.cell import ChainSpec
from pqtls.analysis.model.manifest import End, Sampling
from pqtls.testbed.scenario.own_server import ServerRequest
from pqtls.testbed.scenario.scenario import MAX_LANES
from pqtls.testbed.scenario.values import units
from pqtls.testbed.scenario.values.links import LinkSpec
from pqtls.testbed.scenario.values.text import fold, is_none, shown

MAX_LINKS = 10_000
MAX_CELLS = 1_000_000
MAX_HANDSHAKES = 100_000_000
MAX_SEED = 2**63 - 1
# The settings whose values are chains, with the end that sends each; and those of a plain list.
CHAINS: dict[str, End] = {"chain": "server", "client_chain": "client"}
LISTED = {name: axis for name, axis in SETTINGS.items() if name not in CHAINS}

# Makes the catalogue, with the algorithms in these folders. They are named from that path.
CatalogueWith = Callable[[Sequence[str], Path], Catalogue]


@dataclass(frozen=True)
class Pairs:
    """KEMs crossed with signatures. None: not given."""

    kems: tuple[Algorithm, ...] | None = None
    sigs: tuple[Algorithm, ...] | None = None


@dataclass(frozen=True)
class Group:
    """Pairs, and the values of the other axes that they are crossed with."""

    pairs: tuple[Pairs, ...] = (Pairs(),)
    links: tuple[tuple[str, LinkSpec], ...] = (("--link", LinkSpec()),)  # With where each stands.
    sweep: dict[str, list[Any]] = field(default_factory=dict)
    chains: tuple[ChainSpec, ...] = (ChainSpec(),)
    client_chains: tuple[ChainSpec, ...] = ()  # For the modes that are mutual.
    settings: dict[str, tuple[Any, ...]] = field(default_factory=dict)  # Of `LISTED`, if given.
    client_sigs: tuple[Algorithm, ...] = ()  # For the mode `mutual`, where it names none.
    place: str = ""  # Its file and line, if it has values of its own.

    def values(self, name: str) -> list[Any]:
        return list(dict.fromkeys(self.settings.get(name) or [getattr(Settings(), name)]))

    def or_else(
        self, kems: tuple[Algorithm, ...] | None, sigs: tuple[Algorithm, ...] | None
    ) -> "Group":
        """With these algorithms wherever it names none."""
        filled = (Pairs(each.kems or kems, each.sigs or sigs) for each in self.pairs)
        return replace(self, pairs=tuple(filled))


@dataclass(frozen=True)
class Request:
    name: str | None = None
    groups: tuple[Group, ...] = (Group(),)
    excluded: tuple[Pairs, ...] = ()
    server: ServerRequest = field(default_factory=ServerRequest)
    n_given: bool = False
    sampling: Sampling = field(default_factory=Sampling)
    lanes: int | None = None
    seed: int | None = None
    timeout_s: float | None = None
    deadline_s: float | None = None
    expect: tuple[str, ...] | None = None


def check_limits(links: int, cells: int, n: int) -> None:
    for what, count, limit, remedy in (
        ("links", links, MAX_LINKS, "Sweep fewer values"),
        ("cells", cells, MAX_CELLS, "Choose fewer algorithms or links"),
        ("handshakes", cells * n, MAX_HANDSHAKES, "Lower n"),
    ):
        if count > limit:
            raise PqtlsError(
                f"The scenario has {count:,} {what}, and the limit is {limit:,}. "
                f"{remedy}, or split it into several runs."
            )


def _is_automatic(text: str) -> bool:
    return is_none(text) or fold(text) == "auto"


def read_count(text: str) -> int:
    return units.whole(text, 1, MAX_HANDSHAKES)


def read_lanes(text: str) -> int | None:
    return None if _is_automatic(text) else units.whole(text, 1, MAX_LANES)


def read_seed(text: str) -> int | None:
    return None if _is_automatic(text) else units.whole(text, 0, MAX_SEED)


def read_seconds(text: str) -> float | None:
    if _is_automatic(text):
        return None
    value_ms = units.duration_ms(text)
    if not 1 <= value_ms <= 24 * 3_600_000:
        raise PqtlsError(f"{shown(text)} is not a time from 1ms to 24h.")
    return value_ms / 1000


def read_expect(catalogue: Catalogue, texts: Sequence[str]) -> tuple[str, ...]:
    from pqtls.testbed.scenario.values.rules import read_rules  # It loads pandas.

    return tuple(map(str, read_rules(catalogue, texts)))


def read_precision(text: str) -> float | None:
    if is_none(text):
        return None
    value = units.percent(text.strip().removeprefix("±"))
    if not 0 < value < 100:
        raise PqtlsError(f"{shown(text)} is not between 0% and 100%. Try 2%.")
    return value
