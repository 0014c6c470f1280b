"""`capacity.csv` and `load.csv`: each cell's rate, and its latency against load, from its turns."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from pqtls.analysis.model.capacity import BOTTLENECKS, LEAST_STEP, Bottleneck, CapacityManifest
from pqtls.analysis.model.link import Link
from pqtls.analysis.model.manifest import CellNote
from pqtls.analysis.store.capacity_results import IMPLEMENTATIONS
from pqtls.analysis.store.link_numbers import numbers_of
from pqtls.analysis.store.run_folder import FIRST_COLUMNS, SETTING_COLUMNS
from pqtls.analysis.tables.capacity.turns import (
    STAIRCASE,
    Row,
    counted_turns,
    cpu_turns,
    meets_nothing,
    of_kind,
    undisturbed,
    values,
)
from pqtls.analysis.tables.statistics.intervals import TimedSample, finite
from pqtls.analysis.tables.statistics.percentiles import Estimate

LOADS = (*STAIRCASE, "curve")
LOAD_SHARES = (0.25, 0.5, 0.75, 0.9, 1.0, 1.15)  # The steps of `load.csv`.
P99_ARRIVALS = 100
LATE_SHARE = 0.25  # With more of the waiting due to the generator, the rate is not the server's.
SATURATED_SHARE = 0.95  # Unless the server is this busy: a faster generator would then gain little.
FULL_SHARE = 0.9  # Below this, a real network that gave out first would look the same.
# About the p99 of an M/M/1 queue's time, in units of its service time over its idle share.
TAIL_FACTOR = math.log(100)
OTHER_WORK_SHARE = 0.1


def _median(rows: Sequence[Row], column: str) -> float:
    known = [x for x in values(rows, column).tolist() if not math.isnan(x)]
    return float(np.median(known)) if known else math.nan


def _estimate(turns: Sequence[Row], column: str) -> Estimate:
    return TimedSample(values(turns, column), values(turns, "start_s")).estimate()


def _columns(name: str, found: Estimate) -> dict[str, Any]:
    return {name: found.value, f"{name}_low": found.low, f"{name}_high": found.high}


def no_finer(found: Estimate) -> Estimate:
    """The interval of a rate, or of a ratio of rates, reaches a step of the search either way."""
    if not (found.value and found.low and found.high):
        return found
    step = found.value * LEAST_STEP
    low, high = min(found.low, found.value - step), max(found.high, found.value + step)
    return Estimate(found.value, low, high)


def _link_share(link: Link, up_bytes_per_s: float, down_bytes_per_s: float) -> float:
    ways = ((link.up, up_bytes_per_s), (link.down, down_bytes_per_s))
    return max((8e-3 * x / way.rate_kbit for way, x in ways if way.rate_kbit), default=math.nan)


def _late_share(turns: Sequence[Row]) -> float:
    return _median([turn for turn in turns if not turn["passed"]], "late_share")


def _bottleneck(row: Row, turns: Sequence[Row], has_path: bool) -> Bottleneck:
    """What gave out in the turns that failed. `has_path`: there is a link or a real network."""
    busy = row["server_busy_share"]
    saturated = busy - _median(turns, "server_other_share") >= SATURATED_SHARE
    if _late_share(turns) >= LATE_SHARE and not saturated:
        return "client"
    if row["link_busy_share"] > busy:
        return "link"
    # A path's delay, its loss and a real network's rate show only in that nothing else is full.
    queue_ms = TAIL_FACTOR * _median(turns, "server_cpu_ms") / max(1 - busy, 1e-3)
    explained = busy >= FULL_SHARE or row["idle_ms"] + queue_ms >= row["p99_limit_ms"]
    return "link" if has_path and not explained else "server"


def _slowest_part(idle: Sequence[Row]) -> Bottleneck:
    """Of a connection that has the lab to itself."""
    server_ms, client_ms = (_median(idle, f"{end}_cpu_ms") for end in ("server", "client"))
    parts_ms = (server_ms, client_ms, _median(idle, "latency_ms_p50") - server_ms - client_ms)
    return "link" if math.isnan(sum(parts_ms)) else BOTTLENECKS[int(np.argmax(parts_ms))]


def _warnings(row: Row, turns: Sequence[Row]) -> Iterator[str]:
    if row["handshakes_per_s"] == 0:
        yield (
            f"No rate meets the limit of {row['p99_limit_ms']:,g} ms: the lightest load misses it "
            "too. Raise --p99."
        )
    elif (n := _median(turns, "n")) < P99_ARRIVALS:
        yield (
            f"Few arrivals: a turn had only {n:.0f}, and passed if none missed the limit. The "
            "true p99 may be longer, and the rate lower."
        )
    if (
        row["handshakes_per_s"]
        and row["limited_by"] == "server"
        and _late_share(turns) >= LATE_SHARE
    ):
        yield (
            "Late generator: it fell behind as the server's cores filled, so the latencies near "
            "this rate include its own queue. Give it more cores for those."
        )
    if (other := _median(turns, "server_other_share")) > OTHER_WORK_SHARE:
        yield (
            f"Busy cores: other work took {5 * round(20 * other)} % of the server's cores, so its "
            "rate is too low. Stop that work, or use dedicated cores, and run again."
        )


def _figures(
    row: dict[str, Any], turns: Sequence[Row], proved: Sequence[Row], link: Link, has_path: bool
) -> None:
    idle, none = of_kind(turns, "idle"), meets_nothing(turns)
    counted = (of_kind(turns, "floor") or idle) if none else counted_turns(turns)
    row |= {name: _median(proved, name) for name in ("client_bytes", "server_bytes")}
    row["server_memory_bytes"] = _median(of_kind(turns, "memory"), "server_memory_bytes")
    row["idle_ms"] = _median(idle, "latency_ms_p50")
    if not counted:
        return
    if none:
        lowest = finite(_median(counted, "offered_per_s"))
        row |= {"handshakes_per_s": 0, "handshakes_per_s_low": 0, "handshakes_per_s_high": lowest}
    else:
        row |= _columns("handshakes_per_s", no_finer(_estimate(counted, "offered_per_s")))
        row["stretches"] = TimedSample(*(values(counted, n) for n in ("n", "start_s"))).stretches
    for name in ("client_cpu_ms", "server_busy_share", "client_busy_share", "server_yardstick_ms"):
        row[name] = _median(counted, name)
    for way in ("up", "down"):
        row[f"{way}_bytes_per_s"] = row["handshakes_per_s"] * _median(proved, f"{way}_bytes")
    row["link_busy_share"] = _link_share(link, row["up_bytes_per_s"], row["down_bytes_per_s"])
    row["limited_by"] = _slowest_part(idle) if none else _bottleneck(row, counted, has_path)
    row |= _columns(
        "server_cpu_ms", _estimate(cpu_turns(turns, row["limited_by"]), "server_cpu_ms")
    )
    row["cpu_estimate_per_s"] = row["server_cpu_ms"] and 1e3 * row["cores"] / row["server_cpu_ms"]
    row |= {"turns": len(counted), "warnings": " ".join(_warnings(row, counted))}


def _failure(turns: Sequence[Row], samples: Sequence[Row], finished: bool) -> str:
    if reason := next((each["reason"] for each in samples if each["outcome"] == "failed"), ""):
        return str(reason)
    if any(turn["broken"] for turn in turns):
        return "The server refused every connection of a turn. Its log is in the evidence."
    if finished and not samples:
        return "No captured handshake completed, so none is proved."
    return ""


def cell_row(
    cell: CellNote, manifest: CapacityManifest, turns: Sequence[Row], samples: Sequence[Row]
) -> dict[str, Any]:
    """Only a cell with a handshake that is proved from the wire gets figures."""
    noted, link = cell.columns, manifest.scenario.links[cell.link]
    row = {name: noted[name] for name in (*FIRST_COLUMNS, *SETTING_COLUMNS, *IMPLEMENTATIONS)}
    row |= numbers_of(link)
    row |= {"cores": manifest.capacity.cores, "p99_limit_ms": manifest.limit_ms(cell.link)}
    row |= {"primary_time": cell.primary_time, "n": sum(turn["n"] for turn in turns)}
    if cell.unsupported:
        return row | {"outcome": "unsupported", "reason": cell.unsupported}
    if reason := cell.failure or _failure(turns, samples, bool(manifest.finished)):
        return row | {"outcome": "failed", "reason": reason}
    kept = undisturbed(turns)
    row |= {"outcome": "ok", "proved": len(samples), "disturbed": len(turns) - len(kept)}
    if samples:
        _figures(row, kept, samples, link, link.shaped or manifest.two_hosts)
    if rate := row.get("handshakes_per_s"):
        usable = rate if row["limited_by"] == "server" else row["cpu_estimate_per_s"]
        row["cores_needed"] = usable and manifest.fleet.rate_per_s * row["cores"] / usable
    return {name: float(f"{x:.6g}") if isinstance(x, float) else x for name, x in row.items()}


def _typical_latency_ms(turns: Sequence[Row], percent: int) -> float | None:
    """A percentile that a turn lacks, though it had the arrivals for it, fell on a failure."""
    enough = [turn for turn in turns if percent == 50 or turn["n"] >= P99_ARRIVALS]
    times_ms = np.nan_to_num(values(enough, f"latency_ms_p{percent}"), nan=np.inf)
    return finite(round(float(np.median(times_ms)), 3)) if enough else None


def load_rows(row: Row, turns: Sequence[Row]) -> Iterator[dict[str, Any]]:
    """Each turn counts for the step that is nearest to its share of the cell's rate."""
    loads = of_kind(undisturbed(turns), *LOADS)
    steps: dict[float, list[Row]] = {share: [] for share in (0, *LOAD_SHARES)}
    steps[0] += of_kind(turns, "idle")
    rate = row["handshakes_per_s"] or max(values(loads, "offered_per_s"), default=1)
    for turn in loads:
        steps[min(LOAD_SHARES, key=lambda x: abs(x - turn["offered_per_s"] / rate))].append(turn)
    for share, own in steps.items():
        if own:
            yield {
                "cell_id": row["cell_id"],
                "load_share": share if row["handshakes_per_s"] else None,
                "offered_per_s": share and round(_median(own, "offered_per_s"), 3),
                "turns": len(own),
                **{name: sum(turn[name] for turn in own) for name in ("n", "failures")},
                **{f"latency_ms_p{p}": _typical_latency_ms(own, p) for p in (50, 99)},
            }
