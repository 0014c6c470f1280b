"""Links as text (a name, inline settings, or a name with overrides), checked and named."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.link import UNSHAPED, Direction, Link
from pqtls.testbed.scenario.values.parameters import (
    PARAMETERS,
    PER_WAY,
    RTT,
    TCP,
    WAYS,
    Milliseconds,
    parameter_key,
)
from pqtls.testbed.scenario.values.shipped import LINKS_FILE
from pqtls.testbed.scenario.values.text import (
    MAX_BUILT_NAME_CHARACTERS,
    at,
    choose,
    fold,
    free_name,
    is_none,
    shown,
    split_list,
)
from pqtls.testbed.scenario.values.units import comma_in_number, plain

LinkSettings = Mapping[str, Any]  # Values that have been read, by key of PARAMETERS.

# A parameter that means nothing without another, and an example of that other.
_NEEDS = {"burst": ("loss", "1%"), "queue": ("rate", "10mbit")}


@dataclass(frozen=True)
class LinkSpec:
    """A link as it was written. It is checked only when built, since a sweep may complete it."""

    base: Link = UNSHAPED
    settings: LinkSettings = field(default_factory=dict)
    name: str | None = None

    def build(self, swept: LinkSettings | None = None) -> Link:
        written = _apply(self.base, self.settings)
        link = _checked(_apply(written, swept or {}))
        if self.name is not None:
            parts = [self.name, *(_differences(_tidy(written), link) if swept else [])]
        else:
            parts = [] if self.base == UNSHAPED else [self.base.name]
            parts += _differences(self.base, link)
        return replace(link, name=",".join(parts) or UNSHAPED.name)


@cache
def named_links() -> Mapping[str, tuple[Link, str]]:
    """The links of `scenarios/links.yaml`, each with a one-line description."""
    import yaml

    entries = yaml.load(LINKS_FILE.read_bytes(), yaml.BaseLoader)
    return {
        name: (LinkSpec(settings=read_spec(entry["link"]).settings, name=name).build(), entry["is"])
        for name, entry in entries.items()
    }


def _find(text: str) -> Link:
    if is_none(text):
        return UNSHAPED
    try:
        return named_links()[choose("link", text, [UNSHAPED.name, *named_links()])][0]
    except PqtlsError as error:
        if re.fullmatch(r"[0-9.]+ ?m?s", text.strip()):
            raise PqtlsError(f"{error} For that round trip, write rtt={text.strip()}") from None
        raise PqtlsError(f"{error} Or write one out: rtt=50ms,loss=1%,rate=10mbit") from None


def own_name(text: str) -> str:
    """A name that the user gives a link. `name: 4g` is likely a slip for `base: 4g`."""
    name = free_name(text)
    if fold(name) in map(fold, [UNSHAPED.name, *named_links()]):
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


def inline_parts(link: Link) -> list[str]:
    """Its parameters that are not at their default, such as `rtt=50ms`."""
    return _differences(UNSHAPED, link)


def checked_link(name: str, link: Link) -> Link:
    """A link from a run's files, which must be one that could have been typed."""
    free_name(name, MAX_BUILT_NAME_CHARACTERS)
    # A bare number of packets may draw a warning, which its author has had.
    parts = (re.sub(r"^(burst\w*=[0-9.]+)$", r"\1packets", each) for each in inline_parts(link))
    again = replace(parse_link(",".join(parts) or UNSHAPED.name), name=name)
    if again != link or (name == UNSHAPED.name and link != UNSHAPED):
        raise PqtlsError("Its name and its parameters contradict one another.")
    return again


def _get(way: Direction, key: str) -> Any:
    if key == "burst" and way.burst_ms is not None:
        return Milliseconds(way.burst_ms)
    return getattr(way, PER_WAY[key].field)


def _text(way: Direction, key: str) -> str:
    """Unlike their values, these tell a burst of 3 packets from one of 3 ms."""
    return PER_WAY[key].write(_get(way, key))


def _with(way: Direction, key: str, value: Any) -> Direction:
    if isinstance(value, Milliseconds):
        return replace(way, burst_packets=None, burst_ms=float(value))
    if key == "burst":
        way = replace(way, burst_ms=None)
    return replace(way, **{PER_WAY[key].field: value})


def _without(way: Direction, key: str) -> Direction:
    return _with(way, key, _get(Direction(), key))


def _lacks(way: Direction, key: str) -> bool:
    return way != _without(way, key) and not _get(way, _NEEDS[key][0])


def _split_rtt(settings: LinkSettings) -> dict[str, float]:
    """Halve the round trip, or give one way what the other leaves."""
    rtt = settings["rtt"]
    up, down = (settings.get(f"delay_{way}", settings.get("delay")) for way in WAYS)
    if up is None:
        up = rtt / 2 if down is None else round(rtt - down, 9)
    if down is None:
        down = up if up == rtt / 2 else round(rtt - up, 9)
    if min(up, down) < 0 or not math.isclose(up + down, rtt, abs_tol=1e-6):
        raise PqtlsError(f"The delays do not add up to rtt={RTT.write(rtt)}. Leave one out.")
    return {"delay_up": up, "delay_down": down}


def _apply(link: Link, settings: LinkSettings) -> Link:
    if "rtt" in settings:
        settings = {**settings, **_split_rtt(settings)}
    changes = {key: settings[key] for key in TCP if key in settings}
    for side in WAYS:
        given = {
            key: settings[spelling]
            for key in PER_WAY
            for spelling in (key, f"{key}_{side}")  # The narrower comes last, and wins.
            if spelling in settings
        }
        way = getattr(link, side)
        for key, value in given.items():
            way = _with(way, key, value)
        for key, (needed, _) in _NEEDS.items():
            # Turning loss off turns an inherited burst off, so that a sweep can start at 0 %.
            if needed in given and key not in given and _lacks(way, key):
                way = _without(way, key)
        changes[side] = way
    return replace(link, **changes)


def _tidy(link: Link) -> Link:
    """`burst=3,loss_down=1%` means bursts in the direction that has loss."""
    up, down = link.up, link.down
    for key in _NEEDS:
        if _text(up, key) == _text(down, key) and _lacks(up, key) != _lacks(down, key):
            up, down = (_without(way, key) if _lacks(way, key) else way for way in (up, down))
    return replace(link, up=up, down=down)


def _checked(link: Link) -> Link:
    link = _tidy(link)
    for side, way in zip(WAYS, (link.up, link.down), strict=True):
        suffix = "" if link.up == link.down else f"_{side}"
        if way.jitter_ms > way.delay_ms:
            raise PqtlsError(
                f"jitter{suffix}={RTT.write(way.jitter_ms)} is above the one-way delay of "
                f"{RTT.write(way.delay_ms)}. Lower the jitter, or raise rtt."
            )
        for key, (needed, example) in _NEEDS.items():
            if _lacks(way, key):
                raise PqtlsError(
                    f"{key}{suffix} does nothing without a {needed}. "
                    f"Add one, such as {needed}{suffix}={example}, or leave {key} out."
                )
        # At least one packet passes between two bursts, which bounds the loss they can make.
        shortest = way.loss_percent / (100 - way.loss_percent)
        if way.burst_packets is not None and way.burst_packets < shortest:
            raise PqtlsError(
                f"Bursts of {plain(way.burst_packets)} packets cannot lose "
                f"{plain(way.loss_percent)}%. Give burst{suffix}={math.ceil(shortest)} or more."
            )
    return link


def _differences(base: Link, link: Link) -> list[str]:
    """The inline settings that turn `base` into `link`, in one fixed order and spelling."""
    parts = []
    for key in PER_WAY:
        values = {side: _text(getattr(link, side), key) for side in WAYS}
        changed = [side for side in WAYS if values[side] != _text(getattr(base, side), key)]
        if not changed or values["up"] != values["down"]:
            parts += [f"{key}_{side}={values[side]}" for side in changed]
        elif key == "delay":
            parts.append(f"rtt={RTT.write(link.rtt_ms)}")
        else:
            parts.append(f"{key}={values['up']}")
    return parts + [f"{k}={getattr(link, k)}" for k in TCP if getattr(link, k) != getattr(base, k)]
