"""Links as `run.json` has them: in words, and as the steps of a sweep."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

Link = Mapping[str, Any]

WAYS = ("up", "down")
AXES = {"delay_ms": "Round trip (ms)", "loss_percent": "Loss (%)", "rate_kbit": "Rate (Mbit/s)"}


@dataclass(frozen=True)
class Sweep:
    """Links that differ in one parameter alone."""

    parameter: str
    held: str  # The other parameters, in words.
    steps: dict[str, float]  # By the link's name.


def rtt_ms(link: Link) -> float:
    return float(round(sum(link[way]["delay_ms"] for way in WAYS), 6))


def _each_way(link: Link, parameter: str, form: str, scale: float = 1) -> Iterator[str]:
    values = {way: link[way][parameter] for way in WAYS}
    texts = {way: form.format(value * scale) for way, value in values.items() if value}
    if values["up"] == values["down"]:
        yield from set(texts.values())
    else:
        yield from (f"{text} {way}" for way, text in texts.items())


def describe(link: Link, without: str | None = None) -> str:
    if without:
        link = {**link, **{way: {**link[way], without: 0} for way in WAYS}}
    parts = [f"{rtt_ms(link):g} ms round trip"] if rtt_ms(link) else []
    parts += _each_way(link, "jitter_ms", "±{:g} ms jitter")
    parts += _each_way(link, "loss_percent", "{:g} % loss")
    parts += _each_way(link, "burst_packets", "bursts of {:g} packets")
    parts += _each_way(link, "rate_kbit", "{:g} Mbit/s", 1e-3)
    parts = parts or ([] if without else ["unshaped"])
    parts += _each_way(link, "mtu_bytes", "MTU {:g}")
    return ", ".join((*parts, f"initial window {link['initcwnd']}", link["congestion"]))


def _step(link: Link, parameter: str) -> float | None:
    """Where the two ways differ, the worse one. An unlimited rate has no place on an axis."""
    if parameter == "delay_ms":
        return rtt_ms(link)
    values = [link[way][parameter] for way in WAYS if link[way][parameter] is not None]
    if parameter == "loss_percent":
        return float(max(values))
    return min(values) / 1e3 if values else None


def sweeps(links: Mapping[str, Link]) -> Iterator[Sweep]:
    for parameter in AXES:
        families: dict[str, dict[str, float]] = defaultdict(dict)
        for name, link in links.items():
            ways = {way: {**link[way], parameter: None} for way in WAYS}
            family, step = families[repr({**link, **ways, "name": ""})], _step(link, parameter)
            if step is not None and step not in family.values():
                family[name] = step
        for steps in families.values():
            if len(steps) > 1:
                yield Sweep(parameter, describe(links[next(iter(steps))], parameter), steps)
