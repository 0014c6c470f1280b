"""From settings to a checked link, and from a link to its canonical name."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.link import UNSHAPED, Direction, Link
from pqtls.testbed.scenario.values.parameters import PER_WAY, RTT, TCP, WAYS
from pqtls.testbed.scenario.values.units import plain

Settings = Mapping[str, Any]  # Values that have been read, by key of PARAMETERS.

# A parameter that means nothing without another, and an example of that other.
_NEEDS = {"burst": ("loss", "1%"), "queue": ("rate", "10mbit")}


@dataclass(frozen=True)
class LinkSpec:
    """A link as it was written. It is checked only when built, since a sweep may complete it."""

    base: Link = UNSHAPED
    settings: Settings = field(default_factory=dict)
    name: str | None = None

    def build(self, swept: Settings | None = None) -> Link:
        written = _apply(self.base, self.settings)
        link = _checked(_apply(written, swept or {}))
        if self.name is not None:
            parts = [self.name, *(_differences(_tidy(written), link) if swept else [])]
        else:
            parts = [] if self.base == UNSHAPED else [self.base.name]
            parts += _differences(self.base, link)
        return replace(link, name=",".join(parts) or UNSHAPED.name)


def _get(way: Direction, key: str) -> Any:
    return getattr(way, PER_WAY[key].field)


def _without(way: Direction, key: str) -> Direction:
    return replace(way, **{PER_WAY[key].field: _get(Direction(), key)})


def _lacks(way: Direction, key: str) -> bool:
    return way != _without(way, key) and not _get(way, _NEEDS[key][0])


def _split_rtt(settings: Settings) -> dict[str, float]:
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


def _apply(link: Link, settings: Settings) -> Link:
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
        way = replace(getattr(link, side), **{PER_WAY[k].field: v for k, v in given.items()})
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
        if _get(up, key) == _get(down, key) and _lacks(up, key) != _lacks(down, key):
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
    for key, parameter in PER_WAY.items():
        values = {side: _get(getattr(link, side), key) for side in WAYS}
        changed = [side for side in WAYS if values[side] != _get(getattr(base, side), key)]
        if not changed or values["up"] != values["down"]:
            parts += [f"{key}_{side}={parameter.write(values[side])}" for side in changed]
        elif key == "delay":
            parts.append(f"rtt={RTT.write(link.rtt_ms)}")
        else:
            parts.append(f"{key}={parameter.write(values['up'])}")
    return parts + [f"{k}={getattr(link, k)}" for k in TCP if getattr(link, k) != getattr(base, k)]
