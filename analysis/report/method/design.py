"""What was measured with what, in a study that is no full product of its axes."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

from pqtls.analysis.model.axes import AXES, SETTINGS, defaults_for
from pqtls.analysis.model.link import Link
from pqtls.analysis.model.manifest import CellNote, Manifest
from pqtls.analysis.model.published_names import published_pair
from pqtls.analysis.report.method.phrases import joined
from pqtls.analysis.report.method.setup import either, mode_words, named_links

MAX_PARTS = 6
MAX_NAMED = 4
UNEVEN = "Not every pair ran under every condition"

Key = TypeVar("Key", bound=Hashable)
Item = TypeVar("Item")


def _gathered(items: Iterable[tuple[Key, Item]]) -> dict[Key, list[Item]]:
    found = defaultdict(list)
    for key, item in items:
        found[key].append(item)
    return found


def _handshake(cell: CellNote, varying: Sequence[str]) -> str:
    """Such as `resumed (transport quic)`. A default that follows from the mode is left out."""
    row = cell.setting_columns
    implied = defaults_for(row)["sessions"]
    axes = [name for name in varying if (name, row[name]) != ("sessions", implied)]
    others = [f"{AXES[name].noun} {AXES[name].label(row[name])}" for name in axes if name != "mode"]
    return mode_words(cell.mode) + f" ({', '.join(others)})" * bool(others)


def _pairs(own: Sequence[str], every: int) -> str:
    if len(own) == every:
        return {1: "the pair", 2: "both pairs"}.get(every, f"all {every:,} pairs")
    return joined(own) if len(own) <= MAX_NAMED else f"{len(own):,} of the pairs"


def _links(links: Sequence[Link]) -> str:
    if len(links) > MAX_NAMED:
        return f"on {len(links):,} of the links"
    shaped = [link for link in links if link.shaped]
    places = [f"on {named_links(shaped)}"] if shaped else []
    return " and ".join([*places, *["with no added delay or loss"] * (len(shaped) < len(links))])


def design(manifest: Manifest) -> Iterator[str]:
    """A shard is no product either, but only because it is a part."""
    cells = manifest.cells
    columns = [cell.columns for cell in cells]
    varying = [name for name in SETTINGS if len({row[name] for row in columns}) > 1]
    pairs = [published_pair(cell.kem, cell.sig) for cell in cells]
    kinds = [_handshake(cell, varying) for cell in cells]
    axes = (pairs, kinds, [cell.link for cell in cells])
    if manifest.shards > 1 or len(cells) == math.prod(len(set(axis)) for axis in axes):
        return
    # Kinds of handshake that have the same pairs go together, and then links that have the same.
    by_view = _gathered(((c.link, k), p) for c, k, p in zip(cells, kinds, pairs, strict=True))
    by_link = _gathered(((link, tuple(own)), kind) for (link, kind), own in by_view.items())
    parts = _gathered(((own, tuple(kind)), link) for (link, own), kind in by_link.items())
    if len(parts) > MAX_PARTS:
        yield f"{UNEVEN}; the study's scenario lists the combinations."
        return
    yield f"{UNEVEN}."
    earlier: tuple[str, ...] = ()
    for (own, handshakes), names in parts.items():
        who = "the same pairs" if own == earlier and len(own) > 1 else _pairs(own, len(set(pairs)))
        where = _links([manifest.scenario.links[name] for name in names])
        many = len(handshakes) > MAX_PARTS
        listed = f"of {len(handshakes):,} kinds" if many else either(handshakes)
        how = f", in handshakes that were {listed}" * bool(varying)
        yield f"We ran {who} {where}{how}."
        earlier = own
