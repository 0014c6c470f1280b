"""All that a report shows, for the page and for the exports alike."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pqtls.analysis.report import details, environment, links
from pqtls.analysis.report.cells import MEDIAN, Cell, cells_of_summary, set_prominence, told_apart
from pqtls.analysis.report.findings import Finding, findings
from pqtls.analysis.report.published import beside_ours
from pqtls.analysis.results import Run, merged_summary, run_warnings, whole_runs
from pqtls.analysis.run_folder import HANDSHAKES

DEFAULT_AXES = {"mode": "full", "chain": "leaf"}


@dataclass(frozen=True)
class View:
    """The cells of one run that differ in their pair alone, and so can be ranked."""

    run: int
    label: str
    link: str
    findings: list[Finding]


@dataclass(frozen=True)
class Sweep:
    parameter: str
    held: str
    steps: dict[int, float]  # By the view's number.


@dataclass(frozen=True)
class Report:
    title: str
    runs: list[dict[str, Any]]  # Shards count as one.
    views: list[View]
    sweeps: list[Sweep]
    cells: list[Cell]  # A cell's `key` is its place here, and `view` that of its view.
    ladders: dict[int, list[dict[str, Any]]]  # By the cell's key.
    warnings: list[str]
    summary_columns: list[str]


def build(runs: Sequence[Run]) -> Report:
    wholes = whole_runs(runs)
    names = list(dict.fromkeys(run.manifest["scenario"]["name"] for run in runs))
    title = names[0] if len(names) == 1 else f"{len(wholes)} runs"
    columns = list(dict.fromkeys(name for run in runs for name in run.summary.columns))
    report = Report(title, [], [], [], [], {}, run_warnings(runs), columns)
    for whole, label in zip(wholes, _labels(wholes), strict=True):
        _add_run(report, whole, label)
    _add_ratios(report)
    return report


def _labels(wholes: Sequence[Sequence[Run]]) -> list[str]:
    folders = [whole[0].folder.resolve() for whole in wholes]
    unique = len({folder.name for folder in folders}) == len(folders)
    labels = []
    for folder, whole in zip(folders, wholes, strict=True):
        label = folder.name if unique else str(whole[0].folder)
        if len(whole) > 1:
            label += f" and {len(whole) - 1} more shard{'s' * (len(whole) > 2)}"
        hosts = dict.fromkeys(host["name"] for host in whole[0].manifest["hosts"].values())
        labels.append(label if list(hosts) == ["local"] else f"{label} ({' to '.join(hosts)})")
    return labels


def _add_run(report: Report, shards: Sequence[Run], label: str) -> None:
    scenario, host = shards[0].manifest["scenario"], shards[0].manifest["hosts"]["client"]
    lossy = {note["cell_id"]: note["lossy"] for run in shards for note in run.manifest["cells"]}
    cells = cells_of_summary(merged_summary(shards))
    groups: dict[tuple[str, ...], list[Cell]] = defaultdict(list)
    for key, cell in enumerate(cells, len(report.cells)):
        cell |= {"key": key, "run_label": label, "lossy": lossy.get(cell["cell_id"], False)}
        others = [cell[axis] for axis, default in DEFAULT_AXES.items() if cell[axis] != default]
        groups[cell["link"], *others].append(cell)
    report.cells.extend(cells)
    _add_details(report, shards, cells)

    view_of = {axes: number for number, axes in enumerate(groups, len(report.views))}
    for axes, group in groups.items():
        found = findings(group)
        set_prominence(group, [[w for w in each.words if isinstance(w, int)] for each in found])
        link = links.describe(scenario["links"][axes[0]])
        report.views.append(View(len(report.runs), ", ".join(axes), link, found))
        for cell in group:
            cell["view"] = view_of[axes]
    for sweep in links.sweeps(scenario["links"]):
        for rest in dict.fromkeys(axes[1:] for axes in groups):
            views = {(name, *rest): step for name, step in sweep.steps.items()}
            steps = {view_of[axes]: step for axes, step in views.items() if axes in view_of}
            if len(steps) > 1:
                report.sweeps.append(Sweep(sweep.parameter, sweep.held, steps))
    report.runs.append(
        {
            "label": label,
            "machine": f"{host['cpu'] or host['architecture']}, {host['cpus']} cores",
            "date": shards[0].manifest["started"][:10],
            "facts": [environment.facts(run) for run in shards],
            "calibrations": [row for run in shards for row in environment.calibrations(run)],
            "published": beside_ours(scenario, cells),
        }
    )


def _add_details(report: Report, shards: Sequence[Run], cells: Sequence[Cell]) -> None:
    samples: dict[str, list[float]] = {}
    ladders: dict[str, list[dict[str, Any]]] = {}
    for run in shards:
        if (run.folder / HANDSHAKES).exists():  # A run may be passed on without its large files.
            samples |= details.samples(run.folder)
            ladders.update(details.drawn_ladders(run.folder))
    for cell in cells:
        del cell["run"]  # A path of this machine, in a page that is made to be passed on.
        cell["sample"] = samples.get(cell["cell_id"])
        if cell["cell_id"] in ladders:
            report.ladders[cell["key"]] = ladders[cell["cell_id"]]


def _add_ratios(report: Report) -> None:
    """Each cell that several runs measured on the same link, against the first of them."""
    twins = defaultdict(list)
    for cell in report.cells:
        cell |= {"twin": None, "versus": None}
        if cell["outcome"] == "ok" and cell[MEDIAN]:
            twins[cell["cell_id"], report.views[cell["view"]].link].append(cell)
    for first, *others in twins.values():
        if others:
            first |= {"twin": first["key"], "versus": "reference"}
        for cell in others:
            doubt = "" if told_apart(cell, first) else ", not told apart"
            cell |= {"twin": first["key"], "versus": f"{cell[MEDIAN] / first[MEDIAN]:.2f}×{doubt}"}
