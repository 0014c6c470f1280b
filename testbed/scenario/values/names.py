"""Algorithms by name, and by family, NIST level or status."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import AS_SHIPPED, OWN, Algorithm, Catalogue, Kind
from pqtls.analysis.model.axes import AXES
from pqtls.analysis.model.published_names import published
from pqtls.testbed.scenario.values.text import choose, fold, nearest, shown, split_list

SELECTORS = {"family": "family", "level": "nist_level", "status": "status"}


@cache
def _by_spelling(catalogue: Catalogue, kind: Kind) -> dict[str, Algorithm]:
    rows = catalogue[kind].values()
    aliases = {fold(alias): row for row in rows for alias in row.aliases}
    printed = {fold(published(row.name)): row for row in rows}
    return printed | aliases | {fold(row.name): row for row in rows}


def find_algorithm(catalogue: Catalogue, kind: Kind, text: str) -> Algorithm:
    """The one algorithm with this name or alias, even if it cannot run."""
    spellings, wanted = _by_spelling(catalogue, kind), fold(text)
    if wanted in spellings:
        return spellings[wanted]
    other: Kind = "sig" if kind == "kem" else "kem"
    if row := _by_spelling(catalogue, other).get(wanted):
        raise PqtlsError(
            f"{row.name} is a {AXES[other].noun}, not a {AXES[kind].noun}. "
            f"Give it as {other.upper()}=, --{other} or under `{other}s:`."
        )
    flag = " with your --algorithm" * any(row.source == OWN for row in catalogue[kind].values())
    raise PqtlsError(
        f"Unknown {AXES[kind].noun} {shown(text)}.{_guess(catalogue, kind, text)} "
        f"`pqtls list`{flag} shows every name."
    )


def _guess(catalogue: Catalogue, kind: Kind, text: str) -> str:
    spellings = _by_spelling(catalogue, kind)
    words = text.split()
    if len(words) > 1 and all(fold(word) in spellings for word in words):
        return " Put commas between names."
    rows = catalogue[kind].values()
    if family := [row for row in rows if fold(row.family) == fold(text)]:
        examples = ", ".join(row.name for row in family[:3])
        return f" Name one, such as {examples}, or take them all with family={family[0].family}."
    names = dict.fromkeys(spellings[near].name for near in nearest(text, spellings, 6))
    return f" Did you mean {' or '.join(list(names)[:3])}?" if names else ""


def unique(rows: Iterable[Algorithm]) -> tuple[Algorithm, ...]:
    return tuple({row.name: row for row in rows}.values())


def matching(
    catalogue: Catalogue, kind: Kind, criteria: Mapping[str, Sequence[str]], tls_only: bool = True
) -> tuple[Algorithm, ...]:
    """The rows that have one of the values of every criterion."""
    table = rows = list(catalogue[kind].values())
    for selector, values in criteria.items():
        column = SELECTORS[selector]
        known = sorted({str(getattr(row, column)) for row in table if getattr(row, column)})
        known += ["candidate"] * (selector == "status" and "candidate" not in known)
        wanted = {choose(f"{AXES[kind].noun} {selector}", value, known) for value in values}
        if "candidate" in wanted:  # It stays one until there is a standard, whatever NIST decides.
            wanted |= {"selected", "not-selected"}
        rows = [row for row in rows if str(getattr(row, column)) in wanted]
    if not rows:
        asked = " and ".join(f"{key} {' or '.join(values)}" for key, values in criteria.items())
        raise PqtlsError(f"No {AXES[kind].noun} has {asked}. `pqtls list` shows what there is.")
    # A selection with nothing that can run keeps its rows, so that the user learns the reason.
    return tuple([row for row in rows if not (tls_only and row.unsupported)] or rows)


def _select_one(
    catalogue: Catalogue, kind: Kind, item: str, tls_only: bool
) -> tuple[Algorithm, ...]:
    if fold(item) == "all":
        return matching(catalogue, kind, {}, tls_only)
    if tls_only and (kind, fold(item)) == (AS_SHIPPED.kind, AS_SHIPPED.name):
        return (AS_SHIPPED,)
    if not re.search("[=:]", item):
        return (find_algorithm(catalogue, kind, item),)
    criteria: dict[str, list[str]] = {}
    for part in re.split(r"\+(?=[\w -]+[=:])", item):
        key, _, value = part.replace(":", "=").partition("=")
        selector = choose("selector", fold(key).removeprefix("nist"), SELECTORS)
        criteria.setdefault(selector, []).append(value.strip())
    return matching(catalogue, kind, criteria, tls_only)


def select_algorithms(
    catalogue: Catalogue, kind: Kind, text: str, *, tls_only: bool = True
) -> tuple[Algorithm, ...]:
    """A comma list of names, `all`, and selectors such as `level=1+status=standard`."""
    items = dict.fromkeys(split_list(text))
    return unique(row for item in items for row in _select_one(catalogue, kind, item, tls_only))
