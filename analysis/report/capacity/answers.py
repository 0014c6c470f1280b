"""A capacity run's cells, with the cores that each needs and what resumption gains."""

import json
from collections.abc import Sequence
from dataclasses import astuple
from typing import Any

from pqtls.analysis.model.axes import SETTINGS, settings_label
from pqtls.analysis.model.published_names import published_pair
from pqtls.analysis.report.cells import Cell, about_pair, baseline, grouped, mode_of
from pqtls.analysis.store.capacity_results import Capacity
from pqtls.analysis.tables.capacity.summary import no_finer
from pqtls.analysis.tables.capacity.turns import (
    counted_turns,
    cpu_turns,
    turns_by_cell,
    values,
)
from pqtls.analysis.tables.statistics.paired import Series, paired_ratio
from pqtls.analysis.tables.statistics.percentiles import Estimate
from pqtls.analysis.tables.statistics.rounding import DIGITS_WITHOUT_INTERVAL, UNKNOWN, rounded

LOWER_BOUND = (
    "≥ marks a lower bound: the client or the link gave out before the server did. The estimate "
    "divides the server's cores by its CPU time for a handshake."
)
MORE_CLIENT = "A machine with more cores, or --hosts, lets the client offer more."
LONGER = "A longer --budget gives every rate an interval."
SCALING = "These take the rate to grow in step with the cores, and leave no headroom."
ESTIMATED = "~ marks an estimate from CPU time, which takes no account of the limit on latency."
NO_BASELINE = (
    "To see the cost against a classical pair, add x25519 to --kem and ecdsap256 to --sig."
)
NO_TWINS = "To see what resumption gains, measure into a new folder with --resumed 50%."


def significant(value: float, digits: int) -> str:
    return f"{float(f'{value:.{digits}g}'):,.12g}"


def with_interval(found: Estimate, mark: str = "", unit: str = "") -> tuple[str, str]:
    """The figure, and its interval or nothing."""
    value, low, high = rounded(*astuple(found))
    if found.value and UNKNOWN in (low, high):
        value = significant(found.value, DIGITS_WITHOUT_INTERVAL)
    span = "" if UNKNOWN in (low, high) else f"{low} to {high}"
    return (UNKNOWN if value == UNKNOWN else f"{mark}{value}{unit}"), span


def figure_of(cell: Cell, name: str) -> Estimate:
    return Estimate(*(cell.get(name + end) for end in ("", "_low", "_high")))


def _set(cell: Cell, name: str, found: Estimate) -> None:
    cell.update(zip((name, f"{name}_low", f"{name}_high"), astuple(found), strict=True))


def _inverse(found: Estimate, factor: float) -> Estimate:
    return Estimate(*(factor / x if x else None for x in (found.value, found.high, found.low)))


def cores_for(cell: Cell, rate_per_s: float) -> Estimate:
    return _inverse(figure_of(cell, "per_core"), rate_per_s)


def most_cores_for(cell: Cell, rate_per_s: float) -> float:
    """At the rate that was reached within the limit."""
    return float(rate_per_s * cell["cores"] / cell["handshakes_per_s"])


def gain_for(cell: Cell, share: float) -> Estimate:
    """The rate of a mix over that of full handshakes. Each kind takes its own share of the time."""
    ratios = astuple(figure_of(cell, "resumed_ratio"))
    return Estimate(*(x and 1 / (1 - share + share / x) for x in ratios))


class _Ratios:
    def __init__(self, capacity: Capacity) -> None:
        self._turns = turns_by_cell(capacity.turns)

    def _series(self, cell: Cell, by_cpu: bool) -> Series:
        turns = self._turns[cell["cell_id"]]
        turns = cpu_turns(turns, cell["limited_by"]) if by_cpu else counted_turns(turns)
        rates = 1 / values(turns, "server_cpu_ms") if by_cpu else values(turns, "offered_per_s")
        return Series(rates, values(turns, "start_s"), values(turns, "start_s"))

    def add(self, cell: Cell, name: str, over: Cell, under: Cell) -> None:
        """One's rate over the other's, paired in time; by CPU time if either is a lower bound."""
        by_cpu = cell[f"{name}_estimated"] = over["bound"] or under["bound"]
        found = paired_ratio(self._series(over, by_cpu), self._series(under, by_cpu))
        _set(cell, name, found if by_cpu else no_finer(found))


def _twin_key(cell: Cell, mode: object) -> tuple[Any, ...]:
    return (
        *(cell[axis] for axis in ("kem", "sig", "link", *SETTINGS) if axis != "mode"),
        str(mode),
    )


def _add_ratios(cells: Sequence[Cell], capacity: Capacity) -> None:
    rated, ratios = [cell for cell in cells if cell["per_core"]], _Ratios(capacity)
    for view in grouped(rated, "link", "settings").values():
        if base := baseline(view):
            for cell in view:
                cell["baseline"] = base["pair"]
                if cell is not base:
                    ratios.add(cell, "cores_ratio", base, cell)
    twins = {_twin_key(cell, cell["mode"]): cell for cell in rated}
    for cell in rated:
        mode = mode_of(cell)
        # A full handshake may be issued no ticket, but its resumed twin has had one.
        issued = cell | {"sessions": "tickets"} if cell.get("sessions") == "none" else cell
        if not mode.resumes and (twin := twins.get(_twin_key(issued, mode.resumed))):
            ratios.add(cell, "resumed_ratio", twin, cell)


def capacity_cells(capacity: Capacity) -> list[Cell]:
    """The rows of capacity.csv. What has no rate has no `per_core`."""
    cells: list[Cell] = json.loads(capacity.capacity.to_json(orient="records"))
    catalogue = capacity.manifest.catalogue
    for cell in cells:
        cell |= about_pair(catalogue, cell["kem"], cell["sig"])
        cell |= {"pair": f"{cell['kem']} × {cell['sig']}", "settings": settings_label(cell)}
        cell["pair_name"] = published_pair(cell["kem"], cell["sig"])
        cell["total_bytes"] = cell["client_bytes"] and cell["client_bytes"] + cell["server_bytes"]
        rate, cpu_ms = figure_of(cell, "handshakes_per_s"), figure_of(cell, "server_cpu_ms")
        cell["bound"] = bool(rate.value and cell["limited_by"] != "server")
        per_core = Estimate(*(x and x / cell["cores"] for x in astuple(rate)))
        _set(cell, "per_core", _inverse(cpu_ms, 1e3) if cell["bound"] else per_core)
        cell["rate_text"], cell["rate_span"] = with_interval(rate, "≥ " * cell["bound"])
        cell["estimate_text"] = with_interval(_inverse(cpu_ms, 1e3 * cell["cores"]))[0]
        cell["cpu_text"] = with_interval(cpu_ms)[0]
    _add_ratios(cells, capacity)
    return cells


def ratio_text(cell: Cell, found: Estimate, name: str) -> str:
    """Such as `1.45× (1.38 to 1.52)`. `name` is the ratio that it rests on."""
    value, span = with_interval(found, "~" * bool(cell.get(f"{name}_estimated")), "×")
    return f"{value} ({span})" if span else value


def against_baseline(cell: Cell) -> str:
    if cell.get("baseline") == cell["pair"]:
        return "baseline"
    return ratio_text(cell, figure_of(cell, "cores_ratio"), "cores_ratio")


def notes_on_rates(cells: Sequence[Cell]) -> list[str]:
    limits = {cell["limited_by"] for cell in cells if cell["bound"]}
    short = any(cell["handshakes_per_s"] and not cell["rate_span"] for cell in cells)
    notes = (LOWER_BOUND * bool(limits), MORE_CLIENT * ("client" in limits), LONGER * short)
    return list(filter(None, notes))


def notes_on_cores(cells: Sequence[Cell], run: Sequence[Cell]) -> list[str]:
    """With how to get the answers that the whole `run` cannot give."""
    marks = ("bound", "cores_ratio_estimated", "resumed_ratio_estimated")
    notes = (
        SCALING,
        ESTIMATED * any(cell.get(mark) for cell in cells for mark in marks),
        NO_BASELINE * (not any(cell["quantum_halves"] == 0 for cell in run)),
        NO_TWINS * (not any(mode_of(cell).resumes for cell in run)),
    )
    return list(filter(None, notes))
