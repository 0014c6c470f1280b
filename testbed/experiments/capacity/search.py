"""Chooses a cell's next turn from those that it has had. See docs/method/capacity.md.

The search is a staircase: the rate goes up after a turn that passed, and down after one that
failed. It so stays where a turn is as likely to pass as to fail, and follows a host that drifts.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from pqtls.analysis.model.capacity import LEAST_STEP, CapacitySettings, Kind
from pqtls.analysis.model.cell import Cell
from pqtls.analysis.model.link import Link
from pqtls.analysis.tables.capacity.summary import LOADS, P99_ARRIVALS
from pqtls.analysis.tables.capacity.turns import (
    STAIRCASE,
    Row,
    counted_turns,
    jitter_ms,
    meets_nothing,
    of_kind,
    undisturbed,
)
from pqtls.testbed.experiments.latency.estimate import cell_cost
from pqtls.testbed.experiments.latency.pacing import attempt_ms, transmission_ms
from pqtls.testbed.stacks.generator import LoadOrder
from pqtls.testbed.stacks.turns import draw

# Steps are natural logarithms. One halves at each change of direction, and doubles from the fourth
# move the same way.
FIRST_STEP, MOST_STEP = 0.12, 0.7
SETTLED_AFTER, SETTLED_STEP = 2, 0.06  # Turns count after so many changes, with so small a step.
FEWEST_TURNS, COUNTED_SHARE = 8, 0.5  # That count, and their least share of the budget.
USUAL_TURNS = 2 * FEWEST_TURNS + 2  # With the curve and the approach.
START_SHARE, FLOOR_SHARE = 0.95, 1 / 32  # Of the rate that the idle turn's costs would allow.
CURVE_SHARES = (0.5, 0.9, 0.25, 0.75)
COST_SHARE = 0.85  # Of what the two ends could do.

SHORTEST_S, LONGEST_S = 0.5, 30.0
ENOUGH_ARRIVALS, ENOUGH_WITHIN_S = 300, 1.5
CONNECTIONS_A_TURN = 4  # End to end. All stages of a connection then load the server at once.
JITTERS_A_TURN = 25  # `kept_up` allows for jitter, and so misses an overload of one part in these.
PACKET_BYTES = 600  # Roughly what a connection's headers, request and response add each way.

BESIDE_S, BETWEEN_S = 2.5, 0.04  # What a cell takes before its search, and between two turns.

PATIENCE_US = 120_000_000
_IN_SERIES: dict[Kind, LoadOrder] = {
    "warm-up": LoadOrder(32, 1_000_000, PATIENCE_US, in_series=True, held=True),
    "memory": LoadOrder(480, 2_000_000, PATIENCE_US, in_series=True, held=True),
    "idle": LoadOrder(200, 200_000, PATIENCE_US, in_series=True),
}


def turn_s(rate: float, connection_ms: float, link: Link) -> float:
    least_ms = max(CONNECTIONS_A_TURN * connection_ms, JITTERS_A_TURN * jitter_ms(link))
    arrivals_s = max(P99_ARRIVALS / rate, min(ENOUGH_ARRIVALS / rate, ENOUGH_WITHIN_S))
    return max(SHORTEST_S, min(arrivals_s, LONGEST_S), least_ms / 1e3)


def cell_s(cell: Cell, settings: CapacitySettings) -> float:
    """A model's guess at how long a cell takes. No result depends on it."""
    cost, link = cell_cost(cell), cell.link
    connection_ms = attempt_ms(link, cost)
    if cost.cpu_ms > settings.limit_ms(link):
        return BESIDE_S + FEWEST_TURNS * connection_ms / 1e3
    rate = 1e3 / max(cost.cpu_ms / settings.cores, transmission_ms(link, cost))
    each_s = turn_s(rate, connection_ms, link)
    turns = max(settings.budget_s / each_s, USUAL_TURNS)
    costs_s = FEWEST_TURNS * SHORTEST_S * link.shaped
    return BESIDE_S + costs_s + turns * (each_s + BETWEEN_S + connection_ms / 1e3)


def _total_s(turns: Sequence[Row]) -> float:
    return float(sum(turn["span_s"] for turn in turns))


@dataclass(frozen=True)
class Search:
    cell: Cell
    settings: CapacitySettings
    generator_cpus: int
    seed: int
    turns: Sequence[Row]  # All of the cell's, in order.

    @property
    def done(self) -> bool:
        return self.share == 1

    @property
    def share(self) -> float:
        """How far it has come, from 0 to 1."""
        if any(turn["broken"] for turn in self.turns) or meets_nothing(self._kept):
            return 1.0
        counted = counted_turns(self._kept)
        spent_s = min(_total_s(self._loads), _total_s(counted) / COUNTED_SHARE)
        return float(min(spent_s / self.settings.budget_s, len(counted) / FEWEST_TURNS, 1))

    @property
    def effort(self) -> float:
        """About 1 at the end. Unlike `share`, it grows with every load, whatever came of it."""
        return min(_total_s(self._loads) / self.settings.budget_s, len(self._loads) / USUAL_TURNS)

    def next_turn(self) -> tuple[Kind, LoadOrder]:
        for kind, order in _IN_SERIES.items():
            if not of_kind(self._kept, kind):
                return kind, order
        rate, settled = self._rate()
        floor, link = self._floor(), self.cell.link
        counted, curves = len(counted_turns(self._kept)), len(of_kind(self._kept, "curve"))
        if curves < max(min(len(CURVE_SHARES), (counted + 1) // 2), counted // 5):
            share = CURVE_SHARES[curves % len(CURVE_SHARES)]
            return "curve", self._order(share * rate, turn_s(rate, self._connection_ms, link))
        if self.cell.link.shaped and len(costs := of_kind(self._kept, "cost")) < max(
            min(FEWEST_TURNS, counted + settled), counted // 3
        ):
            return "cost", self._cost_order(costs)
        kind = "floor" if rate <= floor else "search" if settled else "approach"
        rate = max(rate, floor)
        return kind, self._order(rate, turn_s(rate, self._connection_ms, link))

    @cached_property
    def _loads(self) -> list[Row]:
        return of_kind(self.turns, *LOADS)

    @cached_property
    def _kept(self) -> list[Row]:
        return undisturbed(self.turns)

    @property
    def _idle(self) -> Row:
        return of_kind(self._kept, "idle")[0]

    def _cpu_ms(self, turn: Row) -> float:
        """Of the end that has less of it to spare for a handshake. NaN if that is not known."""
        ends = (("server", self.settings.cores), ("client", self.generator_cpus))
        return float(max(turn.get(f"{end}_cpu_ms", math.nan) / cpus for end, cpus in ends))

    def _cost_order(self, earlier: Sequence[Row]) -> LoadOrder:
        """A core that mostly idles takes up to twice as long for the same work."""
        last = (earlier or [self._idle])[-1]
        rate = 1e3 * COST_SHARE / self._cpu_ms(last)
        if not (last["passed"] and math.isfinite(rate)):  # A real network may carry less.
            rate = last["offered_per_s"] / 2 if earlier else self._ceiling(self._idle)
        return self._order(rate, SHORTEST_S)

    def _ceiling(self, turn: Row) -> float:
        """The rate at this turn's costs, if server, generator or link never idled."""
        idle, link = self._idle, self.cell.link
        costs_ms = [self._cpu_ms(turn)]
        for way, size in (
            (link.up, idle["client_bytes"]),
            (link.down, idle["server_bytes"] + self.cell.response_bytes),
        ):
            costs_ms.append(8 * (size + PACKET_BYTES) / (way.rate_kbit or math.inf))
        known_ms = costs_ms if math.isfinite(sum(costs_ms)) else [self._connection_ms]
        return float(1e3 / max(known_ms))

    def _floor(self) -> float:
        """A real network's rate is in no ceiling, but it shows in a connection's time."""
        in_series = math.inf if self.cell.link.shaped else 1e3 / self._connection_ms
        return FLOOR_SHARE * min(self._ceiling(self._idle), in_series)

    @property
    def _connection_ms(self) -> float:
        known = (self._idle.get(name) for name in ("connection_ms", "latency_ms_p50"))
        limit_ms = self.settings.limit_ms(self.cell.link)
        return float(next((ms for ms in known if ms and not math.isnan(ms)), limit_ms))

    def _rate(self) -> tuple[float, bool]:
        """The staircase's next, and whether it has come near enough to count."""
        rate, step = START_SHARE * self._ceiling(self._idle), FIRST_STEP
        reversals, moves, last = 0, 0, None
        for turn in of_kind(self._kept, *STAIRCASE):
            if last is not None and turn["passed"] != last:
                reversals, moves, step = reversals + 1, 0, max(step / 2, LEAST_STEP)
            if (moves := moves + 1) >= 4:
                step = min(2 * step, MOST_STEP)
            last = turn["passed"]
            rate = turn["offered_per_s"] * math.exp(step if last else -step)
            if last and not reversals:  # Under load, a handshake costs less than in the idle turn.
                rate = max(rate, START_SHARE * self._ceiling(turn))
        return rate, step <= SETTLED_STEP and reversals >= SETTLED_AFTER

    def _order(self, rate: float, span_s: float) -> LoadOrder:
        count = max(3, math.ceil(rate * span_s))
        span_s = count / rate
        # Long enough for a mild overload to drain, so that the server's time covers whole work.
        patience_ms = (
            self.settings.limit_ms(self.cell.link) + 2 * self._connection_ms + 500 * span_s
        )
        seed = draw(self.seed, self.cell.id, len(self.turns))
        return LoadOrder(count, round(1e6 * span_s), round(1e3 * patience_ms), seed)
