"""A row for each choice on each device: its month, against its baseline and the user's limits."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from pqtls.analysis.budget.choices import Choice, Part, classical_sigs
from pqtls.analysis.budget.costs import Attempts, Cost, cost_of, radio_for
from pqtls.analysis.budget.device import Device
from pqtls.analysis.budget.estimates import mixed
from pqtls.analysis.budget.plan import MONTH_S, Plan
from pqtls.analysis.model.algorithms import Catalogue
from pqtls.analysis.model.axes import DEFAULTS, latest_time
from pqtls.analysis.store.bench_results import ESTIMATE
from pqtls.analysis.store.csv_text import guarded
from pqtls.analysis.tables.results import Run
from pqtls.analysis.tables.statistics.percentiles import Estimate

Row = dict[str, Any]  # An empty figure is None.

YES, NO, UNSETTLED, UNKNOWN = "yes", "no", "unsettled", "unknown"
MISSING = "missing"
POST_QUANTUM = ("no", "partly", "wholly")
LIMITS = ("within_cap", "within_energy", "within_deadline", "within_chip")
_ENDS = ("", "_low", "_high")
_KINDS = ("full", "resumed")
COLUMNS = (
    *("choice", "host", "emulated", "kem", "sig", "link", *DEFAULTS, "post_quantum"),
    *("outcome", "reason", "fits", "fits_every_s", *LIMITS),
    *("every_s", "resumed_share", "monthly_connections"),
    *("cap_bytes", "max_energy_j", "deadline_ms", "max_missed_share"),
    *(f"monthly_bytes{end}" for end in _ENDS),
    *("monthly_bytes_up", "monthly_bytes_down", "cap_every_s"),
    *(f"missed_share{end}" for end in _ENDS),
    *(f"monthly_missed{end}" for end in _ENDS),
    *("monthly_energy_j", "monthly_computing_j", "monthly_radio_j", "energy_every_s"),
    *("energy_basis", "computing_basis", "radio_basis"),
    *("baseline", "bytes_over_baseline", "energy_over_baseline", "extra_monthly_missed"),
    *(
        f"{kind}_{name}"
        for kind in _KINDS
        for name in ("cell_id", "n", "bytes", "time", "missed_share", "computing_ms")
    ),
    "warnings",
)
_TEXTS = ("choice", "baseline", "full_cell_id", "resumed_cell_id", "computing_basis", "radio_basis")


def flags_for(parts: Iterable[Part]) -> str:
    """Those of `pqtls run` that give these cells, in a run that is otherwise the same."""
    settings = [part.settings for part in parts]
    modes = ",".join(dict.fromkeys(str(each.mode) for each in settings))
    sessions = ",".join(dict.fromkeys(each.sessions for each in settings))
    named = any(each.mode.algorithm("mutual") for each in settings)
    return f"--mode {modes} --sessions {sessions}" + ", no --client-sig," * named


def _described(parts: Iterable[Part]) -> str:
    names = {"full": "full handshake that is issued its tickets", "resumed": "resumed handshake"}
    return " and no ".join(dict.fromkeys(names[part.kind] for part in parts))


def _unplanned(choice: Choice, planned: Collection[str]) -> list[Part]:
    return [part for part in choice.parts if not part.cell and choice.id_of(part) not in planned]


def _obstacle(choice: Choice, planned: Collection[str]) -> tuple[str, str] | None:
    """The outcome and the reason of a choice that has no figures."""
    for part in choice.parts:
        if part.cell and part.cell["outcome"] != "ok":
            verb = "failed" if part.cell["outcome"] == "failed" else "is unsupported"
            return part.cell["outcome"], f"Its {part.kind} cell {verb}. {part.cell['reason']}"
    if not (absent := [part for part in choice.parts if not (part.cell and part.cell["n"])]):
        return None
    if unplanned := _unplanned(choice, planned):
        flags = flags_for(unplanned).removesuffix(",")
        return MISSING, f"It has no {_described(unplanned)}. Run it with {flags}."
    return MISSING, (
        f"Its {absent[0].kind} cell is planned, but not measured. Finish the run, or give the "
        "folders of all its shards."
    )


def _post_quantum(choice: Choice, catalogue: Catalogue) -> str | None:
    """Its client's and its issuers' signatures count. An unknown issuer may be classical."""
    if (halves := choice.about["quantum_halves"]) is None:
        return None
    others, classical = len(choice.other_sigs), classical_sigs(choice, catalogue)
    chains = choice.settings.chain, choice.settings.client_chain
    known = choice.about["in_lab"] and not any(chain.startswith("own:") for chain in chains)
    return POST_QUANTUM[(halves + others > classical) + (halves == 2 and known and not classical)]


def _within(found: Estimate, limit: float) -> str:
    if found.low is None or found.high is None:
        return UNKNOWN if found.value is None else UNSETTLED
    return YES if found.high <= limit else NO if found.low > limit else UNSETTLED


def _scaled(name: str, found: Estimate, factor: float = 1) -> Row:
    ends = (found.value, found.low, found.high)
    return {
        f"{name}{end}": None if value is None else value * factor
        for end, value in zip(_ENDS, ends, strict=True)
    }


def _sum(parts: Iterable[tuple[float, float | None]], factor: float) -> float | None:
    total = mixed([(share, Estimate(value)) for share, value in parts]).value
    return None if total is None else total * factor


def _least_interval_s(each: float | None, monthly: float) -> int | None:
    """At which connections that cost so much each keep to a month's limit."""
    return None if each is None else max(1, math.ceil(round(MONTH_S * each / monthly, 6)))


def _bytes(costs: Sequence[tuple[Part, Cost]], plan: Plan) -> Row:
    size = mixed([(part.share, cost.size_bytes) for part, cost in costs])
    row = _scaled("monthly_bytes", size, plan.connections)
    for way in ("up", "down"):
        means = [(p.share, p.cell[f"connection_bytes_{way}"]) for p, _ in costs if p.cell]
        row[f"monthly_bytes_{way}"] = _sum(means, plan.connections)
    if plan.cap_bytes:
        row["within_cap"] = _within(size, plan.cap_bytes / plan.connections)
        row["cap_every_s"] = _least_interval_s(size.high, plan.cap_bytes)
    return row


def _missed(costs: Sequence[tuple[Part, Cost]], plan: Plan) -> Row:
    if not plan.deadline_s:
        return {}
    share = mixed([(part.share, cost.missed) for part, cost in costs])
    share = replace(share, high=share.high and min(share.high, 1.0))
    row = _scaled("missed_share", share) | _scaled("monthly_missed", share, plan.connections)
    return row | {"within_deadline": _within(share, plan.max_missed)}


def _energy(costs: Sequence[tuple[Part, Cost]], plan: Plan) -> Row:
    factor = plan.connections / 1e6
    computing = _sum([(part.share, cost.computing_uj) for part, cost in costs], factor)
    radio = _sum([(part.share, cost.radio_uj) for part, cost in costs], factor)
    total = None if computing is None or radio is None else computing + radio
    row: Row = {"monthly_computing_j": computing, "monthly_radio_j": radio}
    row |= {"monthly_energy_j": total, "energy_basis": ESTIMATE if computing or radio else None}
    if limit := plan.max_energy_j:
        known = (computing or 0) + (radio or 0)
        row["within_energy"] = NO if known > limit else UNKNOWN if total is None else YES
        row["energy_every_s"] = _least_interval_s(total and total / plan.connections, limit)
    return row


def _chip(costs: Sequence[tuple[Part, Cost]], device: Device | None) -> Row:
    if not (device and device.host.chip):
        return {}
    if misfit := next((cost.misfit for _, cost in costs if cost.misfit), ""):
        return {"within_chip": NO, "reason": f"It is too large: {misfit}."}
    if doubt := next((cost.may_not_fit for _, cost in costs if cost.may_not_fit), ""):
        return {"within_chip": UNKNOWN, "reason": f"It may be too large: {doubt}."}
    known = all(cost.computing_ms is not None for _, cost in costs)
    return {"within_chip": YES if known else UNKNOWN}


def _verdict(row: Row, plan: Plan) -> Row:
    if not plan.has_limits:
        return {}
    verdicts = {row[limit] for limit in LIMITS}
    fits = next((word for word in (NO, UNKNOWN, UNSETTLED) if word in verdicts), YES)
    intervals = [row["cap_every_s"]] * bool(plan.cap_bytes)
    intervals += [row["energy_every_s"]] * bool(plan.max_energy_j)
    # No interval cures a connection that is late, or that is too large for the chip.
    curable = not {row["within_deadline"], row["within_chip"]} & {NO, UNKNOWN}
    every_s = max(intervals) if curable and intervals and None not in intervals else None
    return {"fits": fits, "fits_every_s": every_s}


def computing_basis(plan: Plan, device: Device | None) -> str | None:
    if plan.power_w:
        whose = "the bench's mean times" if device else "the CPU time of the run's client"
        return f"{1000 * plan.power_w:.4g} mW (given with --power) for {whose}"
    if not device:
        return None
    if device.host.meter:
        return f"the bench's readings of {device.host.meter}, above idle"
    power_w = device.host.chip.power_w if device.host.chip else device.host.power_w
    return f"{1000 * power_w:.4g} mW for the bench's mean times" if power_w else None


def _figures(
    choice: Choice, attempts: Mapping[str, Attempts], time: str, plan: Plan, device: Device | None
) -> Row:
    costs, row = [], dict[str, Any]()
    for part in choice.parts:
        assert part.cell
        cost = cost_of(part.cell, attempts[part.cell["run"]], choice.link, time, plan, device)
        costs.append((part, cost))
        own = {"cell_id": part.cell["cell_id"], "n": part.cell["n"]}
        own |= {"bytes": cost.size_bytes.value, "time": time}
        own |= {"missed_share": cost.missed.value, "computing_ms": cost.computing_ms}
        row |= {f"{part.kind}_{name}": value for name, value in own.items()}
    row |= _bytes(costs, plan) | _missed(costs, plan) | _energy(costs, plan) | _chip(costs, device)
    radio = radio_for(plan, device, choice.link)
    row["radio_basis"] = radio and radio.basis_for("IP")
    row["computing_basis"] = computing_basis(plan, device)
    row["notes"] = list(dict.fromkeys(note for _, cost in costs for note in cost.notes))
    return row


def _against(row: Row, base: Row) -> Row:
    def ratio(column: str) -> float | None:
        return row[column] / base[column] if row[column] and base[column] else None

    missed = row["monthly_missed"], base["monthly_missed"]
    return {
        "baseline": base["choice"],
        "bytes_over_baseline": ratio("monthly_bytes"),
        "energy_over_baseline": ratio("monthly_energy_j"),
        "extra_monthly_missed": None if None in missed else missed[0] - missed[1],
    }


class Budget:
    """The rows have `COLUMNS`, and also `name`, `labels`, `standard` and `notes`."""

    def __init__(
        self, choices: Sequence[Choice], runs: Sequence[Run], catalogue: Catalogue, plan: Plan
    ) -> None:
        self._choices, self._catalogue, self._plan = choices, catalogue, plan
        planned = {cell_id for run in runs for cell_id in run.manifest.scenario.cells}
        self.obstacles = {c.id: found for c in choices if (found := _obstacle(c, planned))}
        missing = (c for c in choices if self.obstacles.get(c.id, ("",))[0] == MISSING)
        self._lacking = [part for choice in missing for part in _unplanned(choice, planned)]
        used: dict[str, tuple[Run, list[Row]]] = {}
        # On one link, every choice is held to the deadline at the same point of its connection.
        self._times: dict[str, str] = {}
        for link, part in (
            (c.link.name, p) for c in choices if c.id not in self.obstacles for p in c.parts
        ):
            own = part.settings.primary_time
            self._times[link] = latest_time((own, self._times.get(link, own)))
            if part.cell and part.run:
                used.setdefault(part.cell["run"], (part.run, []))[1].append(part.cell)
        self._attempts = {label: Attempts(run, cells) for label, (run, cells) in used.items()}

    @property
    def remedy(self) -> str:
        """How to measure all the cells that the choices lack, if they lack any."""
        if not self._lacking:
            return ""
        return (
            f"They have no {_described(self._lacking)}. Repeat the run's command with "
            f"{flags_for(self._lacking)} and a new --out, and give `pqtls budget` both folders."
        )

    def rows(self, device: Device | None, baselines: Mapping[str, Choice]) -> Iterator[Row]:
        rows = {choice.id: self._row(choice, device) for choice in self._choices}
        for name, row in rows.items():
            base = rows[baselines[name].id] if name in baselines else None
            yield row | _against(row, base) if base and row["outcome"] == "ok" else row

    def _row(self, choice: Choice, device: Device | None) -> Row:
        plan, about = self._plan, choice.about
        row: Row = dict.fromkeys(COLUMNS) | choice.settings.setting_columns
        row |= {column: about[column] for column in ("kem", "sig", "link", "standard")}
        row |= {"choice": choice.id, "name": choice.name, "labels": choice.labels, "notes": []}
        row |= {"post_quantum": _post_quantum(choice, self._catalogue), "outcome": "ok"}
        row |= {"every_s": plan.every_s, "resumed_share": plan.resumed}
        row |= {"monthly_connections": plan.connections, "cap_bytes": plan.cap_bytes}
        row["max_energy_j"] = plan.max_energy_j
        if plan.deadline_s:
            row |= {"deadline_ms": 1000 * plan.deadline_s, "max_missed_share": plan.max_missed}
        if device:
            row |= {"host": device.name, "emulated": int(device.host.emulated)}
        if obstacle := self.obstacles.get(choice.id):
            return row | dict(zip(("outcome", "reason"), obstacle, strict=True))
        row |= _figures(choice, self._attempts, self._times[choice.link.name], plan, device)
        return row | _verdict(row, plan)


def as_table(rows: Sequence[Row], doubts: Sequence[str]) -> pd.DataFrame:
    """A file is passed on without the terminal's words, so each row carries `doubts`."""
    table = pd.DataFrame(rows, columns=list(COLUMNS))
    table["warnings"] = [" ".join([*doubts, *row["notes"]]) for row in rows]
    for name in _TEXTS:
        table[name] = table[name].astype(object).fillna("").map(guarded)
    sizes = [name for name in COLUMNS if name.startswith("monthly_bytes")]
    table[sizes] = table[sizes].astype(float).round()
    return table.round(6)
