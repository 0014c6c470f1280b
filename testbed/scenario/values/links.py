"""Links as text: a name, inline settings, or a name with overrides."""

import re
from functools import cache
from typing import Any

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.link import UNSHAPED, Link
from pqtls.testbed.scenario.values.linkspec import LinkSpec
from pqtls.testbed.scenario.values.parameters import PARAMETERS, parameter_key
from pqtls.testbed.scenario.values.shipped import LINKS_FILE
from pqtls.testbed.scenario.values.text import (
    at,
    choose,
    fold,
    free_name,
    is_none,
    shown,
    split_list,
)
from pqtls.testbed.scenario.values.units import comma_in_number


@cache
def _named() -> dict[str, tuple[Link, str]]:
    import yaml

    entries = yaml.load(LINKS_FILE.read_bytes(), yaml.BaseLoader)
    return {
        name: (LinkSpec(settings=read_spec(entry["link"]).settings, name=name).build(), entry["is"])
        for name, entry in entries.items()
    }


def named_links() -> dict[str, tuple[Link, str]]:
    """The links of `scenarios/links.yaml`, each with a one-line description."""
    return dict(_named())


def _find(text: str) -> Link:
    if is_none(text):
        return UNSHAPED
    try:
        return _named()[choose("link", text, [UNSHAPED.name, *_named()])][0]
    except PqtlsError as error:
        raise PqtlsError(f"{error} Or write one out: rtt=50ms,loss=1%,rate=10mbit") from None


def own_name(text: str) -> str:
    """A name that the user gives a link. `name: 4g` is likely a slip for `base: 4g`."""
    name = free_name(text)
    if fold(name) in map(fold, [UNSHAPED.name, *_named()]):
        raise PqtlsError(
            f"{shown(name)} is the name of a shipped link. Choose another name; "
            f"to start from that link in a file, write `base: {name}`."
        )
    return name


def read_spec(text: str) -> LinkSpec:
    if comma := re.search(r"=\s*([0-9]++,[0-9]++(?![gG]\s*(,|$))[^,]*)", text):
        raise comma_in_number(comma[1])
    bases: list[Link] = []
    settings: dict[str, Any] = {}
    for part in split_list(text):
        word, equals, value = part.partition("=")
        if not equals:
            bases.append(_find(part))
            continue
        key = "name" if fold(word) == "name" else parameter_key(word.strip())
        if key in settings:
            raise PqtlsError(f"{key} is given twice. Keep one.")
        if key != "name" and "=" in value:
            raise PqtlsError(f"{shown(part)} holds two settings. Put a comma between them.")
        with at(key):
            settings[key] = (own_name if key == "name" else PARAMETERS[key].read)(value.strip())
    if len(bases) > 1:
        raise PqtlsError(
            f"One link cannot start from both {bases[0].name} and {bases[1].name}. "
            "Give each its own --link, or its own line in a file."
        )
    name = settings.pop("name", None)
    return LinkSpec(bases[0] if bases else UNSHAPED, settings, name)


def read_specs(text: str) -> list[LinkSpec]:
    """One link, or a comma list that holds nothing but names."""
    return [read_spec(part) for part in ([text] if "=" in text else split_list(text))]


def parse_link(text: str) -> Link:
    """`4g`, `rtt=50ms,loss=1%`, `4g,loss=1%` or `none`."""
    return read_spec(text).build()
