"""What one connection of a cell costs: its bytes, its chance of being late, and its energy."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from pqtls.analysis.budget.choices import Cell
from pqtls.analysis.budget.device import Delay, Device
from pqtls.analysis.budget.estimates import mean_of, reach_of
from pqtls.analysis.budget.plan import Plan
from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.axes import PRIMARY_TIMES
from pqtls.analysis.model.link import Link
from pqtls.analysis.predict.device.radio import Radio, radio_of
from pqtls.analysis.predict.device.steps import Computing
from pqtls.analysis.predict.device.table import doubts_of
from pqtls.analysis.predict.measured import Measured, measure
from pqtls.analysis.predict.script import Script
from pqtls.analysis.predict.table import SLOW_START
from pqtls.analysis.predict.tcp import CannotPredict
from pqtls.analysis.store import samples
from pqtls.analysis.store.run_folder import HANDSHAKES
from pqtls.analysis.store.samples import Sample
from pqtls.analysis.tables.latency import deadlines
from pqtls.analysis.tables.latency.deadlines import Times, share_over
from pqtls.analysis.tables.results import Run, read_handshakes
from pqtls.analysis.tables.statistics.percentiles import Estimate
from pqtls.analysis.tables.statistics.shares import exact_interval

# A device's times that lie within this share of the deadline are judged as one.
RESOLUTION = 0.001
# A call that the bench did not meet is taken to pass its slowest by so many times their range.
UNSEEN_RANGES = 2
_NEEDED = (*deadlines.NEEDED, "connection_bytes", "client_cpu_ms")
NO_BYTES = "A capture is missing or has lost packets, so its bytes are unknown. Measure it again."
NO_OVERLAP = (
    "Its handshake could not be replayed, so all of the device's computing is added to its time, "
    "which errs high."
)
_FAILED = "They count with the bytes that they spent, but a second try is not added."
NO_CALLS = "The bench lacks its single calls, so the deadline is held against median computing."


@dataclass(frozen=True)
class Cost:
    size_bytes: Estimate
    missed: Estimate = field(default_factory=Estimate)
    computing_ms: float | None = None
    computing_uj: float | None = None
    radio_uj: float | None = None
    misfit: str = ""  # What the chip lacks, as a clause.
    may_not_fit: str = ""
    notes: tuple[str, ...] = ()


class Attempts:
    """Those of one run that count, for the cells that a budget needs."""

    def __init__(self, run: Run, cells: Sequence[Cell]) -> None:
        if not (run.folder / HANDSHAKES).exists():
            raise PqtlsError(
                f"{run.folder} has no {HANDSHAKES}, and a budget needs each attempt. Restore it, "
                "or let `pqtls report --rebuild` make it again from the evidence."
            )
        self.run, self._cells = run, cells
        self._table = samples.counting(read_handshakes(run, _NEEDED))
        self._rows = self._table.groupby("cell_id").indices
        self._until: dict[str, dict[str, Times]] = {}

    def column(self, cell: Cell, name: str) -> Sample:
        return samples.numbers(self._table, name)[self._rows[cell["cell_id"]]]

    def _times(self, table: pd.DataFrame, time: str | None = None) -> dict[str, Times]:
        cells, scenario = self.run.manifest.cells, self.run.manifest.scenario
        return deadlines.cell_times(table, cells, scenario.links, scenario.timeout_s, time)

    def until(self, cell: Cell, time: str) -> Times:
        if time not in self._until:
            self._until[time] = self._times(self._table, time)
        return self._until[time][cell["cell_id"]]

    @cached_property
    def whole(self) -> Mapping[str, Times]:
        """Until the response has come, or the attempt has timed out."""
        last_ms = np.fmax.reduce([samples.numbers(self._table, time) for time in PRIMARY_TIMES])
        last_ms[samples.texts(self._table, "failure") == "timeout"] = math.nan
        return self._times(self._table.assign(**dict.fromkeys(PRIMARY_TIMES, last_ms)))

    @cached_property
    def _measured(self) -> Mapping[str, Measured]:
        if not self.run.manifest.server:  # Whose initial window is unknown.
            with suppress(PqtlsError):  # A run may be passed on without its evidence.
                return measure(self.run.folder, self._cells)
        return {}

    def script(self, cell: Cell, link: Link) -> Script | None:
        found = self._measured.get(cell["cell_id"])
        return found.script if found and link.congestion in SLOW_START else None


def radio_for(plan: Plan, device: Device | None, link: Link) -> Radio | None:
    return plan.radio or radio_of(link, device.host.radio_uj_per_byte if device else None)


def missed_with(times: Times, deadline_ms: float, added_ms: Sample) -> Estimate:
    """The share that is late if any of `added_ms` may come with any attempt.

    The attempts are one sample and the bench's calls another, and the interval allows for both.
    """
    middle_ms, step_ms = float(np.median(added_ms)), RESOLUTION * deadline_ms
    steps, kinds = np.unique(np.round((added_ms - middle_ms) / step_ms), return_inverse=True)
    found = [share_over(times, deadline_ms - middle_ms - step * step_ms) for step in steps]
    shares, lows, highs = np.array([(e.value, e.low, e.high) for e in found], dtype=float)[kinds].T
    share, low, high = float(shares.mean()), float(lows.mean()), float(highs.mean())
    if math.isnan(low + high):
        return Estimate(None if math.isnan(share) else share)
    if math.isnan(share):
        return Estimate(None, low, high)
    reach = reach_of(shares) if len(steps) > 1 else 0.0
    # A short bench may have met none of the rare, much slower calls.
    beyond_ms = float(added_ms.max() + UNSEEN_RANGES * np.ptp(added_ms))
    if_unseen = float((times.most_ms > deadline_ms - beyond_ms).mean())
    unseen = exact_interval(0, len(added_ms))[1] * (if_unseen - share) * (len(steps) > 1)
    below, above = math.hypot(share - low, reach), math.hypot(high - share, max(reach, unseen))
    return Estimate(share, max(share - below, 0.0), min(share + above, 1.0))


def _mean(values: Sample) -> float | None:
    known = values[np.isfinite(values)]
    return float(known.mean()) if len(known) else None


def _radio_uj(radio: Radio | None, size_bytes: float | None, time_ms: float | None) -> float | None:
    if radio is None or (time_ms if radio.power_w else size_bytes) is None:
        return None
    return radio.energy_uj(size_bytes or 0, time_ms or 0)


def _at_power(plan: Plan, time_ms: float | None) -> float | None:
    return None if plan.power_w is None or time_ms is None else plan.power_w * time_ms * 1000


def cost_of(
    cell: Cell, attempts: Attempts, link: Link, time: str, plan: Plan, device: Device | None
) -> Cost:
    """The deadline is for `time`. Without a device, the run's own client is taken for it."""
    sizes = attempts.column(cell, "connection_bytes")
    # A real network may lose packets, whatever the link's settings.
    lossy = link.lossy or not attempts.run.manifest.one_machine
    size = Estimate() if np.isnan(sizes).any() else mean_of(sizes, lossy=lossy)
    notes = (NO_BYTES,) * (size.value is None)
    if failures := cell["failures"]:
        which = f"{failures:,.0f} of {cell['n']:,.0f} attempts in the mode {cell['mode']}"
        notes += (f"{which} timed out or failed. {_FAILED}",)
    radio = radio_for(plan, device, link)
    if device is None:
        times, whole = attempts.until(cell, time), attempts.whole[cell["cell_id"]]
        cpu_ms = _mean(attempts.column(cell, "client_cpu_ms"))
        missed = share_over(times, 1000 * plan.deadline_s) if plan.deadline_s else Estimate()
        radio_uj = _radio_uj(radio, size.value, _mean(whole.least_ms))
        return Cost(size, missed, cpu_ms, _at_power(plan, cpu_ms), radio_uj, notes=notes)
    try:
        work = device.work(cell, attempts.run)
    except CannotPredict as error:
        unknown = f"The device's computing is unknown, as {error}.{device.remedy(cell)}"
        return Cost(size, radio_uj=_radio_uj(radio, size.value, None), notes=(*notes, unknown))
    delay = device.delay(work, attempts.script(cell, link), link, time)
    notes += (NO_OVERLAP,) * (not delay.replayed) + (NO_CALLS,) * (not device.has_calls(work))
    return _on_device(Cost(size, notes=notes), attempts, time, work, delay, plan, radio)


def _on_device(
    known: Cost,
    attempts: Attempts,
    time: str,
    work: Computing,
    delay: Delay,
    plan: Plan,
    radio: Radio | None,
) -> Cost:
    cell = dict(work.cell)
    own_ms = np.nan_to_num(attempts.column(cell, "why_client_ms"))  # It is the run's client's.
    times, missed = attempts.until(cell, time), Estimate()
    if plan.deadline_s:
        without = times._replace(least_ms=times.least_ms - own_ms, most_ms=times.most_ms - own_ms)
        missed = missed_with(without, 1000 * plan.deadline_s, delay.added_ms)
    whole_ms = _mean(attempts.whole[cell["cell_id"]].least_ms - own_ms + delay.added_ms.mean())
    computing_ms = (mean_us := work.total("mean_us")) and mean_us / 1000
    footprint = work.footprint()
    return Cost(
        known.size_bytes,
        missed,
        computing_ms,
        _at_power(plan, computing_ms) if plan.power_w else work.total("energy_uj"),
        _radio_uj(radio, known.size_bytes.value, whole_ms),
        footprint.misfit(work.chip) if footprint and work.chip else "",
        footprint.doubt(work.chip) if footprint and work.chip else "",
        (*known.notes, *doubts_of(work)),
    )
