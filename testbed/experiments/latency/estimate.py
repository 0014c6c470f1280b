"""A model's guess at how long a scenario takes: for `--dry-run`, and to weigh the progress bar.

No result depends on it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from pqtls.analysis.model.algorithms import Cost, typical_cost
from pqtls.analysis.model.cell import Cell
from pqtls.testbed.experiments.latency.pacing import attempt_ms, pace_for
from pqtls.testbed.experiments.latency.schedule import FIRST_CHECK
from pqtls.testbed.experiments.latency.stragglers import mean_delay_s, plan_visits
from pqtls.testbed.scenario.scenario import Scenario
from pqtls.testbed.stacks.pairing import overlaps, stack_obstacle
from pqtls.testbed.stacks.turns import MAX_IN_FLIGHT, Pace

START_S = 5.0
CALIBRATION_S = 2.0
CELL_S = 0.02  # nginx's server block and the client's context.
DECODE_MS = 0.6
DECODE_MS_PER_KB = 0.015
RESPONSE_MS_PER_KB = 0.005
MORE_SIGNATURES = {"intermediate": 1, "web": 3}
# What a lost packet costs on average: 1 s for a SYN, some 200 ms at a flight's end, else little.
LOSS_MS = 300.0
# With a spread of a tenth of the median, about (25 / precision)^2 attempts reach a precision.
PRECISION_SCALE = 25.0


def cell_cost(cell: Cell) -> Cost:
    """A signature's typical cost covers a key and two signatures; each further one counts half."""
    kem, sig = typical_cost(cell.kem), typical_cost(cell.sig)
    cpu_ms, server_bytes = kem.cpu_ms, kem.server_bytes
    client_bytes = kem.client_bytes + sig.client_bytes
    if not cell.mode.resumes:
        cpu_ms += sig.cpu_ms
        server_bytes += sig.server_bytes * (2 + MORE_SIGNATURES.get(cell.chain_profile, 0)) // 2
        if cell.client_sig:
            own = typical_cost(cell.client_sig)
            more = MORE_SIGNATURES.get(cell.client_chain_profile, 0)
            cpu_ms += own.cpu_ms
            client_bytes += own.server_bytes * (2 + more) // 2
    cpu_ms += RESPONSE_MS_PER_KB * cell.response_bytes / 1e3
    return Cost(cpu_ms, client_bytes, server_bytes + cell.response_bytes)


@dataclass(frozen=True)
class _Guess:
    pace: Pace
    n: float
    seconds: float


def _guess(cell: Cell, scenario: Scenario) -> _Guess | None:
    if cell.kem.unsupported or cell.sig.unsupported or stack_obstacle(cell, {}):
        return None
    link, sampling, cost = cell.link, scenario.sampling, cell_cost(cell)
    lanes = scenario.lanes if overlaps(cell) and not scenario.server else 1
    pace = pace_for(link, cost if link.shaped else None, lanes, scenario.timeout_s)
    up, down = cost.client_bytes / link.up.mtu_bytes, cost.server_bytes / link.down.mtu_bytes
    extra_trips = 1 if cell.refused_kem else 0
    lost = ((up + 3) * link.up.loss_percent + (down + 3) * link.down.loss_percent) / 100
    usual_ms = attempt_ms(link, cost) + extra_trips * link.rtt_ms + lost * LOSS_MS
    mean_ms = usual_ms + (1e3 * mean_delay_s(link, pace.timeout_s) if link.lossy else 0)
    duration_ms = min(mean_ms, pace.patience_ms or math.inf)
    step_ms = max(pace.gap_ms, duration_ms / pace.lanes, mean_ms / MAX_IN_FLIGHT)

    n: float = sampling.n
    if sampling.precision_percent:
        n = min(n, max(FIRST_CHECK, (PRECISION_SCALE / sampling.precision_percent) ** 2))
    if sampling.budget_s:
        n = min(n, max(sampling.min_n, sampling.budget_s * 1e3 / step_ms))
    # Another cell's turn waits for the last attempt of a wave.
    alone = len(scenario.cells) == 1 or pace.lanes == 1
    tails_ms = duration_ms * (1 if alone else math.ceil(n / pace.lanes))
    decode_ms = DECODE_MS + DECODE_MS_PER_KB * (cost.client_bytes + cost.server_bytes) / 1e3
    pilot_ms = 2 * cost.cpu_ms if link.shaped else 0
    return _Guess(pace, n, CELL_S + (n * (step_ms + decode_ms) + tails_ms + pilot_ms) / 1e3)


def cell_s(cell: Cell, scenario: Scenario) -> float:
    """Less the waits for stragglers, which cells share."""
    guess = _guess(cell, scenario)
    return guess.seconds if guess else 0.0


def waiting_s(cells: Sequence[Cell], scenario: Scenario) -> float:
    """For stragglers, with nothing else to do."""
    lossy = {cell.id: _guess(cell, scenario) for cell in cells if cell.link.lossy}
    guesses = {cell_id: guess for cell_id, guess in lossy.items() if guess}
    paces = {cell.id: Pace(1, 0, 0) for cell in cells if not cell.link.lossy}
    paces |= {cell_id: guess.pace for cell_id, guess in guesses.items()}
    n = {cell_id: guess.n for cell_id, guess in guesses.items()}
    visits = plan_visits([cell for cell in cells if cell.id in paces], paces, n)
    return sum(each.count * each.wait_s for each in visits.values())


def run_s(cells: Sequence[Cell], scenario: Scenario) -> float:
    links = {cell.link for cell in cells if cell.link.shaped}
    calibration_s = sum(CALIBRATION_S + 3 * link.rtt_ms / 1e3 for link in links)
    measuring_s = sum(cell_s(cell, scenario) for cell in cells)
    return START_S + calibration_s + measuring_s + waiting_s(cells, scenario)
