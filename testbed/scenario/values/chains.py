"""A chain as it was asked for: a profile's name, or the user's own files."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import Catalogue
from pqtls.analysis.model.cell import ChainSpec
from pqtls.analysis.model.manifest import End
from pqtls.analysis.model.user_files import user_path
from pqtls.certs.profiles import PROFILES
from pqtls.testbed.scenario.values.names import find_algorithm
from pqtls.testbed.scenario.values.text import choose, fold, shown, split_list, unknown


def is_profile(text: str) -> bool:
    """Whether the text starts with a profile's name, and so names no file."""
    return fold(re.split("[:,]", text, maxsplit=1)[0]) in (*PROFILES, "all")


def read_profile(catalogue: Catalogue, text: str) -> ChainSpec:
    """`web`, or with algorithms from the root down: `web:rsa2048:mldsa44`."""
    word, *names = text.split(":")
    kind = choose("chain", word, PROFILES)
    positions = [position.name for position in PROFILES[kind].positions]
    if len(names) > len(positions):
        raise PqtlsError(
            f"{shown(text)} has {len(names)} algorithms, but the chain {kind} has only: "
            f"{', '.join(positions)}. Name at most one for each, in that order."
        )
    sigs = [find_algorithm(catalogue, "sig", name) for name in names]
    leaf = sigs.pop() if len(sigs) == len(positions) else None
    for sig in sigs:
        if sig.unsupported:
            raise PqtlsError(f"{sig.name} cannot run: {sig.unsupported}")
    return ChainSpec(":".join([kind, *(sig.name for sig in sigs)]), leaf)


def _own(catalogue: Catalogue, keys: Mapping[str, str], folder: Path, end: End) -> ChainSpec:
    from pqtls.testbed.scenario.values.own_chain import read_own_chain

    def path(key: str) -> Path | None:
        return folder / user_path(keys[key]) if key in keys else None

    if (file := path("file")) is None:
        raise PqtlsError("A chain of your own needs `file`: its certificates, the leaf first.")
    return read_own_chain(catalogue, file, path("key"), path("root"), keys.get("name"), end)


def _one(catalogue: Catalogue, text: str, folder: Path, end: End) -> list[ChainSpec]:
    if fold(text) == "all":
        return [ChainSpec(name) for name in PROFILES]
    if is_profile(text):
        return [read_profile(catalogue, text)]
    if "/" in text or "." in text or os.path.lexists(folder / text):
        return [_own(catalogue, {"file": text}, folder, end)]
    raise PqtlsError(
        f"{unknown('chain', text.partition(':')[0], PROFILES)} Algorithms follow it from the root "
        "down, as in web:rsa2048:mldsa44. Or give the path of a file."
    )


def read_chains(
    catalogue: Catalogue, asked: str | Mapping[str, str], folder: Path, end: End = "server"
) -> list[ChainSpec]:
    """A comma list, or the keys of one chain of the user's own. Paths count from `folder`."""
    if not isinstance(asked, str):
        return [_own(catalogue, asked, folder, end)]
    whole = asked.strip() and os.path.lexists(folder / asked)  # A path may hold a comma.
    items = [asked] if whole else split_list(asked)
    return [spec for item in items for spec in _one(catalogue, item, folder, end)]


def read_chain_flags(
    catalogue: Catalogue,
    texts: Sequence[str],
    keys: Sequence[str],
    roots: Sequence[str],
    end: End = "server",
) -> list[ChainSpec]:
    """The keys and the roots are in the order of the files among `texts`."""
    if not (keys or roots):
        return [spec for text in texts for spec in read_chains(catalogue, text, Path(), end)]
    items = [i for text in texts for i in ([text] if os.path.lexists(text) else split_list(text))]
    given = {name: list(paths) for name, paths in (("key", keys), ("root", roots)) if paths}
    if {len(paths) for paths in given.values()} != {sum(not is_profile(item) for item in items)}:
        flag = "--client-chain" if end == "client" else "--chain"
        raise PqtlsError(
            f"Each {flag}-key and {flag}-root belongs to exactly one {flag} FILE. For several "
            "files, give the flag once for each, in their order."
        )
    asked = [
        item if is_profile(item) else {"file": item} | {n: left.pop(0) for n, left in given.items()}
        for item in items
    ]
    return [spec for each in asked for spec in read_chains(catalogue, each, Path(), end)]
