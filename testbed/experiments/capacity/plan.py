"""From the flags of `pqtls capacity` to its settings and cells."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.axes import Settings, size_name
from pqtls.analysis.model.capacity import CapacityManifest, CapacitySettings, Fleet
from pqtls.analysis.model.cell import Cell
from pqtls.testbed.experiments.repeat.original import Original
from pqtls.testbed.scenario.request import read_seconds
from pqtls.testbed.scenario.scenario import Scenario
from pqtls.testbed.scenario.values import units
from pqtls.testbed.scenario.values.text import at, shown

MOST_CORES = 256
MOST_RESPONSE_BYTES = 4_000_000  # A sampled connection must fit the capture's ring.
MOST_P99_S, MOST_RATE_PER_S = 60, 10**10


def read_settings(cores: str | None, p99: str | None, budget: str | None) -> CapacitySettings:
    with at("--cores"):
        count = 1 if cores is None else units.whole(cores, 1, MOST_CORES, ("core", "cores"))
    with at("--p99"):
        limit_ms = None if p99 is None else units.duration_ms(p99)
        if limit_ms is not None and not 1 <= limit_ms <= 1e3 * MOST_P99_S:
            raise PqtlsError(f"{shown(p99 or '')} is not a time from 1ms to {MOST_P99_S}s.")
    with at("--budget"):
        budget_s = None if budget is None else read_seconds(budget)
    return CapacitySettings(count, limit_ms, budget_s or CapacitySettings.budget_s)


def read_fleet(rate: str | None, resumed: str | None, usual: Fleet) -> Fleet:
    with at("--rate"):
        per_s = usual.rate_per_s if rate is None else units.whole(rate, 1, MOST_RATE_PER_S, ("/s",))
    with at("--resumed"):
        share = usual.resumed_share if resumed is None else units.percent(resumed) / 100
        if share > 1:
            raise PqtlsError(f"{shown(resumed or '')} is more than all. Write at most 100%.")
    return Fleet(float(per_s), share)


def for_load(scenario: Scenario, expect: Sequence[str] | None, *, resumed: bool) -> Scenario:
    """Without what a file says of a latency run. `resumed` adds each cell's resumed twin."""
    cells: dict[str, Cell] = {}
    for cell in scenario.cells:
        cells.setdefault(cell.id, cell)
        if resumed and "compressed" not in cell.mode:
            twin = replace(cell, mode=cell.mode.resumed)
            cells.setdefault(twin.id, twin)
    rules = None
    if expect:
        from pqtls.testbed.scenario.values.rules import OF_CAPACITY, read_rules  # It loads pandas.

        with at("--expect"):
            rules = tuple(map(str, read_rules(scenario.cells[0].catalogue, expect, OF_CAPACITY)))
    return Scenario(scenario.name, tuple(cells.values()), seed=scenario.seed, expect=rules)


def as_before(
    original: Original, scenario: Scenario, flags: Mapping[str, Any]
) -> tuple[Scenario, CapacitySettings, tuple[str, str]]:
    """A repeat's scenario, its settings, and its --rate and --resumed. A given flag wins."""
    stored = original.manifest
    assert isinstance(stored, CapacityManifest)
    settings, fleet = stored.capacity, stored.fleet
    texts: dict[str, Any] = {
        "cores": str(settings.cores),
        "p99": None if settings.p99_ms is None else f"{units.plain(settings.p99_ms)}ms",
        "budget": f"{units.plain(settings.budget_s)}s",
        "rate": units.plain(fleet.rate_per_s),
        "resumed": f"{units.plain(Decimal(str(fleet.resumed_share)) * 100)}%",
        "expect": stored.expect,
    }
    with at(f"{original.file}"):
        read_settings(texts["cores"], texts["p99"], texts["budget"])
        read_fleet(texts["rate"], texts["resumed"], fleet)
        for_load(scenario, texts["expect"], resumed=False)
    texts |= {name: flags[name] for name in texts if flags[name]}
    return (
        for_load(scenario, texts["expect"], resumed=False),
        read_settings(texts["cores"], texts["p99"], texts["budget"]),
        (texts["rate"], texts["resumed"]),
    )


def load_obstacle(cell: Cell, cores: int = 1) -> str:
    """Why a cell that `pqtls run` can measure is `unsupported` here, or nothing."""
    if cell.over_quic:
        return "The load generator speaks only TCP."
    if cell.client_stack != Settings.client_stack:
        return f"The load generator is built on libssl, and cannot stand for {cell.client_stack}."
    if "compressed" in cell.mode:
        return "The mode compressed cannot be loaded: its server takes one connection at a time."
    if cell.sessions == "cache" and cell.mode.resumes and cores > 1:
        return (
            "Each of nginx's workers has a session cache of its own in the lab, so on several "
            "cores most sessions would not resume. Use --cores 1, or --sessions tickets."
        )
    if cell.response_bytes > MOST_RESPONSE_BYTES:
        return f"Under load, a response has at most {size_name(MOST_RESPONSE_BYTES)}."
    return ""
