"""`pqtls budget`."""

import shlex
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from pqtls.analysis.budget.choices import Choice, baselines, choices_of, named_baseline
from pqtls.analysis.budget.device import Device, devices_of
from pqtls.analysis.budget.plan import LONGEST_TICKET_S, Plan
from pqtls.analysis.budget.table import MISSING, YES, Budget, Row, as_table
from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.predict.device.radio import Radio
from pqtls.analysis.report.cells import baseline, cells_of, grouped
from pqtls.analysis.report.environment import doubts
from pqtls.analysis.store.archive.opening import is_archive
from pqtls.analysis.store.bench_results import read_bench
from pqtls.analysis.store.csv_text import to_csv
from pqtls.analysis.tables.results import (
    Run,
    catalogue_of,
    distinct,
    read_run,
    run_folder_of,
    run_warnings,
)
from pqtls.testbed.cli.views.budget.show import say_assumptions, show_budget, show_every_link
from pqtls.testbed.console import warn
from pqtls.testbed.scenario.request import read_seconds
from pqtls.testbed.scenario.values import budget as values
from pqtls.testbed.scenario.values import units
from pqtls.testbed.scenario.values.text import at, fold, is_none, nearest, shown

Value = TypeVar("Value")


def _read(flag: str, text: str | None, reader: Callable[[str], Value]) -> Value | None:
    with at(flag):
        return None if text is None else reader(text)


def _radio(text: str) -> Radio:
    if values.is_power(text):
        return Radio(power_w=units.watts(text), source="given with --radio")
    return Radio(units.microjoules_per_byte(text), source="given with --radio")


def read_plan(
    every: str,
    resumed: str | None,
    cap: str | None,
    deadline: str | None,
    max_missed: str | None,
    energy: str | None,
    radio: str | None,
    power: str | None,
) -> Plan:
    with at("--every"):
        every_s = values.interval_s(every)
    may_miss = _read("--max-missed", max_missed, lambda text: values.share(text, one_is_all=False))
    if may_miss == 0:
        raise PqtlsError(
            "--max-missed: No sample can show that no connection is ever late. Allow a small "
            "share, such as 0.1%."
        )
    plan = Plan(
        every_s,
        _read("--resumed", resumed, lambda text: values.share(text, one_is_all=True)) or 0.0,
        _read("--cap", cap, values.cap_bytes),
        _read("--energy", energy, values.energy_j),
        _read("--deadline", deadline, lambda text: 0.0 if is_none(text) else read_seconds(text)),
        may_miss,
        _read("--radio", radio, _radio),
        _read("--power", power, units.watts),
    )
    if plan.resumed and every_s > LONGEST_TICKET_S:
        raise PqtlsError(
            f"A ticket lasts at most 7 days in TLS 1.3, so no connection resumes after "
            f"{shown(every)}. Leave --resumed out."
        )
    return plan


def _with_deadline(plan: Plan, runs: Sequence[Run]) -> Plan:
    """The runs' own, unless one was given."""
    stored = sorted({run.manifest.deadline_s for run in runs if run.manifest.deadline_s})
    if plan.deadline_s is None and len(stored) > 1:
        raise PqtlsError(
            f"The runs have different deadlines, {stored[0]:g} s and {stored[-1]:g} s. "
            "Choose one with --deadline."
        )
    if plan.deadline_s is None:
        plan = replace(plan, deadline_s=next(iter(stored), None))
    if plan.allowed_share is not None and not plan.deadline_s:
        raise PqtlsError("--max-missed is the share that may miss a deadline. Add --deadline.")
    return plan


def _devices(folders: Sequence[Run], wanted: str | None) -> tuple[list[Device], list[Run]]:
    """And the folders that they are from."""

    def of(runs: Sequence[Run]) -> list[Device]:
        return list(devices_of([bench for run in runs if (bench := read_bench(run.folder))]))

    if wanted is not None and is_none(wanted):
        return [], [run for run in folders if run.manifest.scenario.cells]
    found = of(folders)
    if wanted is None:
        return found, list(folders)
    if named := [each for each in found if wanted in (each.name, each.host.name)]:
        return named, list(folders)
    if wanted and (Path(wanted).is_dir() or is_archive(Path(wanted))):
        own = [read_run(run_folder_of(Path(wanted)))]
        if found := of(own):
            return found, [*folders, *own]
        raise PqtlsError(
            f"--device: {wanted} has no bench of operations. Make one with "
            f"`pqtls bench --target rp2040 --out {shlex.quote(wanted)}`."
        )
    hosts = ", ".join(each.name for each in found)
    raise PqtlsError(
        f"--device: {shown(wanted)} is neither a folder nor a host of a bench. "
        + (f"The hosts are {hosts}." if hosts else "Give the folder that `pqtls bench` wrote.")
    )


def _named_baselines(text: str, choices: Sequence[Choice]) -> Mapping[str, Choice]:
    """`text` names a choice, by its id or by its pair and enough of its settings."""
    pair, *labels = map(fold, text.partition("@")[0].replace("×", "-").split("+"))
    exact = [c for c in choices if text in (c.id, c.name)]
    alike = [
        choice
        for choice in choices
        if fold(choice.name.partition("+")[0]) == pair and {*labels} <= {*map(fold, choice.labels)}
    ]
    names = list(dict.fromkeys(choice.name for choice in exact or alike))
    if len(names) == 1:
        return named_baseline(choices, (exact or alike)[0])
    if names:
        raise PqtlsError(f"{shown(text)} is several choices. Write one of: {', '.join(names)}.")
    near = nearest(text, [choice.name for choice in choices], 1) or [choices[0].name]
    raise PqtlsError(f"{shown(text)} is no choice of these runs. Write one such as {near[0]}.")


def _refuse_if_empty(found: Budget, choices: Sequence[Choice]) -> None:
    """If no choice has its cells, the input is at fault."""
    if len(found.obstacles) == len(choices):
        reasons = [reason for outcome, reason in found.obstacles.values() if outcome == MISSING]
        if reasons:
            raise PqtlsError(f"The choices lack cells. {found.remedy or reasons[0]}")


def budget(
    folders: Sequence[Path], plan: Plan, device: str | None, base: str | None, as_csv: bool
) -> bool:
    """Returns whether no cell failed, and some choice fits on every link and device."""
    given = [read_run(folder) for folder in distinct(folders)]
    runs = [run for run in given if run.manifest.scenario.cells]
    if not (runs and (cells := cells_of(runs))):
        raise PqtlsError(
            f"{folders[0]} has no measured handshakes, which give a budget its bytes. Add the "
            "folder of a run on the device's link, such as `pqtls run meter --out results/meter`."
        )
    if plan.resumed and any(run.manifest.server for run in runs):
        raise PqtlsError(
            "Only full handshakes are made with your own server. Leave --resumed out, or run its "
            "chain in the lab with --chain, --mode full,resumed and --sessions tickets."
        )
    plan, catalogue = _with_deadline(plan, runs), catalogue_of(runs)
    devices, sources = _devices(given, device)
    choices = choices_of(cells, runs, plan.resumed)
    found = Budget(choices, runs, catalogue, plan)
    _refuse_if_empty(found, choices)
    sound = [choice for choice in choices if choice.id not in found.obstacles]
    with at("--baseline"):
        bases = _named_baselines(base, choices) if base else baselines(sound, catalogue, baseline)
    links = {choice.link.name: choice.link for choice in choices}
    rows: list[Row] = []
    for each in (*devices,) or (None,):
        rows += (own := list(found.rows(each, bases)))
        if not as_csv:
            for (link,), on_link in grouped(own, "link").items():
                show_budget(on_link, links[link], each, plan)
            show_every_link(own, plan)
    warnings = _warnings(runs, sources, len(cells) - len({cell["cell_id"] for cell in cells}))
    if as_csv:
        sys.stdout.write(to_csv(as_table(rows, warnings)))
    say_assumptions(plan, bool(devices))
    if found.remedy:
        warn(f"Some choices lack cells. {found.remedy}")
    for text in warnings:
        warn(text)
    groups = grouped(rows, "host", "link").values()
    met = not plan.has_limits or all(any(row["fits"] == YES for row in own) for own in groups)
    return met and all(row["outcome"] != "failed" for row in rows)


def _warnings(runs: Sequence[Run], sources: Sequence[Run], repeated: int) -> list[str]:
    found = ["Some cells are in several runs. Of each, only the largest sound sample counts."]
    found *= bool(repeated)
    found += [*(text for run in runs for text in doubts(run)), *run_warnings(runs)]
    benches = (run for run in sources if not run.manifest.scenario.cells)
    return list(dict.fromkeys([*found, *(text for run in benches for text in run_warnings([run]))]))
