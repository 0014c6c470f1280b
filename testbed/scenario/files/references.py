"""A link or a chain that a file has given a `name` can be used by that name anywhere in it."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.axes import AXES
from pqtls.testbed.scenario.request import CHAINS
from pqtls.testbed.scenario.values.chains import is_profile
from pqtls.testbed.scenario.values.links import read_specs


def put_in_named(data: dict[str, Any], folder: Path) -> None:
    """In place, before validation. A text that has a meaning of its own keeps that."""

    def is_chain(text: str) -> bool:
        return is_profile(text) or os.path.lexists(folder / text)

    sections = [data, *_listed(data.get("pairs", []))]
    _put_in("links", sections, _link_name, _is_link)
    for column in CHAINS:
        _put_in(AXES[column].key, sections, _name, is_chain)


def _put_in(
    key: str,
    sections: list[dict[str, Any]],
    name_of: Callable[[Any], Any],
    has_meaning: Callable[[str], bool],
) -> None:
    sections = [section for section in sections if key in section]
    entries = (entry for section in sections for entry in _listed(section[key]))
    named = {name: entry for entry in entries if isinstance(name := name_of(entry), str)}

    def meant(entry: Any) -> Any:
        refers = isinstance(entry, str) and entry in named and not has_meaning(entry)
        return named[entry] if refers else entry

    for section in sections:
        given = section[key]
        section[key] = [*map(meant, given)] if isinstance(given, list) else meant(given)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _name(entry: Any) -> Any:
    return entry.get("name") if isinstance(entry, dict) else None


def _link_name(entry: Any) -> Any:
    """Also that of an inline link, as in `name=fibre,rtt=10ms`."""
    if not isinstance(entry, str):
        return _name(entry)
    parts = (part.partition("=") for part in entry.split(","))
    return next((value.strip() for key, _, value in parts if key.strip() == "name"), None)


def _is_link(text: str) -> bool:
    try:
        return bool(read_specs(text))
    except PqtlsError:
        return False
