"""Links in words, and as the steps of a sweep."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from pqtls.analysis.model.link import UNSHAPED, Link

SWEPT = {"delay_ms": "Round trip (ms)", "loss_percent": "Loss (%)", "rate_kbit": "Rate (Mbit/s)"}


def rtt_ms(link: Link) -> float:
    return round(link.rtt_ms, 6)


def _each_way(link: Link, parameter: str, form: str, scale: float = 1) -> Iterator[str]:
    values = {name: getattr(way, parameter) for name, way in link.ways.items()}
    texts = {way: form.format(value * scale) for way, value in values.items() if value}
    if values["up"] == values["down"]:
        yield from set(texts.values())
    else:
        yield from (f"{text} {way}" for way, text in texts.items())


def _without(link: Link, parameter: str) -> Link:
    zero: dict[str, Any] = {parameter: 0}
    return replace(link, name="", up=replace(link.up, **zero), down=replace(link.down, **zero))


def describe(link: Link, without: str | None = None, *, tcp: bool = True) -> str:
    """`tcp`: whether the link's TCP settings apply. They do not to QUIC or a user's own server."""
    if without:
        link = _without(link, without)
    parts = [f"{rtt_ms(link):g} ms round trip"] if rtt_ms(link) else []
    parts += _each_way(link, "jitter_ms", "±{:g} ms jitter")
    parts += _each_way(link, "loss_percent", "{:g} % loss")
    parts += _each_way(link, "burst_packets", "bursts of {:g} packets")
    parts += _each_way(link, "burst_ms", "outages of {:g} ms")
    parts += _each_way(link, "rate_kbit", "{:g} Mbit/s", 1e-3)
    parts = parts or ([] if without else ["unshaped"])
    parts += _each_way(link, "mtu_bytes", "MTU {:g}")
    return ", ".join(parts + [tcp_settings(link)] * tcp)


def heading(link: Link) -> str:
    """It goes before the description, so it has no name that only spells out the parameters."""
    kind = "Emulated link" if link.shaped else "Link"
    unnamed = link.name == UNSHAPED.name or re.fullmatch(r"\w+=\d\S*", link.name)
    return kind if unnamed else f"{kind} “{link.name}”"


def tcp_settings(link: Link) -> str:
    return f"initial window {link.initcwnd}, {link.congestion}"


def _step(link: Link, parameter: str) -> float | None:
    """Where the two ways differ, the worse one. An unlimited rate has no place on an axis."""
    if parameter == "delay_ms":
        return rtt_ms(link)
    values = [v for way in link.ways.values() if (v := getattr(way, parameter)) is not None]
    if parameter == "loss_percent":
        return float(max(values))
    return min(values) / 1e3 if values else None


def sweeps(links: Mapping[str, Link]) -> Iterator[tuple[str, dict[str, float]]]:
    """Links that differ in one parameter alone: that parameter, and each link's step."""
    for parameter in SWEPT:
        families: dict[Link, dict[str, float]] = defaultdict(dict)
        for name, link in links.items():
            family, step = families[_without(link, parameter)], _step(link, parameter)
            if step is not None and step not in family.values():
                family[name] = step
        for steps in families.values():
            if len(steps) > 1:
                yield parameter, steps
