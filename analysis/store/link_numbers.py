"""The link as numbers: the columns that spare a reader from parsing its name."""

from collections.abc import Mapping

import pandas as pd

from pqtls.analysis.model.link import Link
from pqtls.analysis.model.manifest import Manifest

COLUMNS = ("rtt_ms", "loss", "rate_kbit", "loss_up", "rate_up_kbit")
_DECIMALS = 12  # Or 0.7 % would be 0.006999999999999999, and `loss=0.007` would match nothing.

Numbers = Mapping[str, float | None]


def numbers_of(link: Link) -> Numbers:
    """As it was asked for. A rate is empty if it has no limit."""
    losses = [round(way.loss_percent / 100, _DECIMALS) for way in (link.down, link.up)]
    rtt_ms = round(link.rtt_ms, _DECIMALS)
    values = rtt_ms, losses[0], link.down.rate_kbit, losses[1], link.up.rate_kbit
    return dict(zip(COLUMNS, values, strict=True))


def by_link(manifest: Manifest) -> dict[str, Numbers]:
    """The bare path to the user's own server is not ours, so nothing is known of it."""
    return {
        name: numbers_of(link) if link.shaped or not manifest.server else dict.fromkeys(COLUMNS)
        for name, link in manifest.scenario.links.items()
    }


def with_link_numbers(table: pd.DataFrame, manifest: Manifest) -> pd.DataFrame:
    """They come from the manifest, so an older table gets them too. It needs `cell_id`."""
    links = by_link(manifest)
    rows = {cell.cell_id: links[cell.link] for cell in manifest.cells}
    known = pd.DataFrame(list(rows.values()), index=list(rows), columns=list(COLUMNS), dtype=float)
    own = known.reindex(table["cell_id"]).set_axis(table.index)
    return table.assign(**{name: own[name] for name in COLUMNS})
