"""All that a report shows of a capacity run, for the page and for the exports alike."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pqtls.analysis.model.capacity import CapacityManifest, Fleet
from pqtls.analysis.model.plural import counted
from pqtls.analysis.report import environment, links
from pqtls.analysis.report.capacity.answers import (
    against_baseline,
    capacity_cells,
    notes_on_cores,
    notes_on_rates,
)
from pqtls.analysis.report.cells import Cell, grouped
from pqtls.analysis.report.times import UNTIL
from pqtls.analysis.store.capacity_results import Capacity
from pqtls.analysis.tables.results import as_run


@dataclass(frozen=True)
class CapacityView:
    """The cells that differ in their pair alone."""

    label: str
    about: list[str]  # Sentences on the server, the limit, the link and the settings.
    cells: list[Cell]
    steps: list[Cell]  # Rows of load.csv, with what a chart needs of their cells.
    rate_notes: list[str]
    core_notes: list[str]


@dataclass(frozen=True)
class CapacityRun:
    label: str
    about: dict[str, Any]  # As of a latency run.
    fleet: Fleet
    views: list[CapacityView]


def limit_words(cells: Sequence[Cell]) -> str:
    """Such as `p99 within 100 ms`."""
    limits = {cell["p99_limit_ms"] for cell in cells}
    return f"p99 within {f'{limits.pop():,g} ms' if len(limits) == 1 else 'the limit of each link'}"


def placement_words(manifest: CapacityManifest) -> str:
    server, generator = (", ".join(map(str, own)) for own in vars(manifest.cpus).values())
    return f"The server ran on CPU {server}, and the generator on CPU {generator}." * bool(server)


def _view(
    cells: Sequence[Cell], run: Sequence[Cell], steps: Sequence[Cell], manifest: CapacityManifest
) -> CapacityView:
    first = cells[0]
    # A chart with room for few takes the baseline, and then those with the highest rates.
    ranked = sorted(cells, key=lambda c: (c.get("baseline") != c["pair"], -(c["per_core"] or 0)))
    for place, cell in enumerate(ranked):
        cell |= {"prominence": place, "against_baseline": against_baseline(cell)}
    own = {cell["cell_id"]: cell for cell in cells}
    shared = ("pair", "pair_name", "outcome", "prominence", "p99_limit_ms", "emulated")
    points = [
        step | {name: own[step["cell_id"]][name] for name in shared}
        for step in steps
        if step["cell_id"] in own
    ]
    link = manifest.scenario.links[first["link"]]
    cores = counted(first["cores"], "core")
    about = [
        f"The server is {first['server']} on {cores}, with the {limit_words(cells)}.",
        f"Latency is the time {UNTIL[first['primary_time']]}, from when a connection was due.",
        f"{links.heading(link)}: {links.describe(link)}, shared by all connections." * link.shaped,
        f"Settings: {first['settings']}." * bool(first["settings"]),
    ]
    label = ", ".join(filter(None, (first["link"] * link.shaped, first["settings"])))
    notes = notes_on_rates(cells), notes_on_cores(cells, run)
    return CapacityView(label or "plain", list(filter(None, about)), ranked, points, *notes)


def capacity_run(capacity: Capacity, label: str) -> CapacityRun:
    manifest, cells = capacity.manifest, capacity_cells(capacity)
    for cell in cells:
        cell["emulated"] = any(host.emulated for host in manifest.hosts.values())
    steps = json.loads(capacity.load.to_json(orient="records"))
    views = [
        _view(own, cells, steps, manifest) for own in grouped(cells, "link", "settings").values()
    ]
    about = environment.about_run([as_run(capacity)])
    about["load"] = f"{placement_words(manifest)} {manifest.shortcuts}".strip()
    return CapacityRun(label, about, manifest.fleet, views)
