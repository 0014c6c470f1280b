"""All that a report shows, for the page and for the exports alike."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pqtls.analysis.bench.results import read_bench
from pqtls.analysis.report import details, environment, links, settings
from pqtls.analysis.report.cells import MEDIAN, Cell, cells_of_summary, set_prominence, told_apart
from pqtls.analysis.report.device.exchanges import LabCell
from pqtls.analysis.report.device.model import Device, devices
from pqtls.analysis.report.findings import findings
from pqtls.analysis.report.published import beside_ours
from pqtls.analysis.report.wording import Finding
from pqtls.analysis.results import Run, merged_summary, run_warnings, whole_runs
from pqtls.analysis.run_folder import HANDSHAKES, Manifest

OWN_PATH = "the real path to your server"

ViewNumbers = dict[tuple[str, str], int]  # By the link's name and the settings' label.


@dataclass(frozen=True)
class View:
    """The cells of one run that differ in their pair alone, and so can be ranked."""

    run: int
    peers: int  # The first view of this run with the same link and response.
    axes: dict[str, str]  # The link's name, and each setting.
    label: str  # Those that are not at their default.
    link: str  # In words.
    about: list[str]  # Sentences on the link and the settings.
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
    devices: list[Device]  # The hosts of every bench.


def build(runs: Sequence[Run]) -> Report:
    wholes = whole_runs(runs)
    names = list(dict.fromkeys(run.manifest["scenario"]["name"] for run in runs))
    title = names[0] if len(names) == 1 else f"{len(wholes)} runs"
    columns = list(dict.fromkeys(name for run in runs for name in run.summary.columns))
    report = Report(title, [], [], [], [], {}, run_warnings(runs), columns, [])
    benches = {
        name: bench
        for run, name in zip(runs, _folder_names(runs), strict=True)
        if (bench := read_bench(run.folder))
    }
    wholes = [whole for whole in wholes if whole[0].manifest["cells"] or len(whole) > 1]
    lab = []
    for whole, label in zip(wholes, _labels(wholes), strict=True):
        first, client = len(report.cells), whole[0].manifest["hosts"]["client"]
        _add_run(report, whole, label)
        # A bench uses the bundled provider. Only another one has a checksum.
        if not whole[0].manifest["providers"]["client"].get("sha256"):
            lab += [LabCell(client, cell) for cell in report.cells[first:]]
    _add_ratios(report)
    report.devices.extend(devices(benches, lab))
    return report


def _folder_names(runs: Sequence[Run]) -> list[str]:
    names = [run.folder.resolve().name for run in runs]
    return names if len(set(names)) == len(names) else [str(run.folder) for run in runs]


def _labels(wholes: Sequence[Sequence[Run]]) -> list[str]:
    labels = []
    for label, whole in zip(_folder_names([whole[0] for whole in wholes]), wholes, strict=True):
        if len(whole) > 1:
            label += f" and {len(whole) - 1} more shard{'s' * (len(whole) > 2)}"
        ends = environment.ends(whole[0].manifest)
        labels.append(f"{label} ({ends})" if ends else label)
    return labels


def _add_run(report: Report, shards: Sequence[Run], label: str) -> None:
    manifest = shards[0].manifest
    lossy = {note["cell_id"]: note["lossy"] for run in shards for note in run.manifest["cells"]}
    cells = cells_of_summary(merged_summary(shards))
    for key, cell in enumerate(cells, len(report.cells)):
        cell |= {"key": key, "run_label": label, "in_lab": "server" not in manifest}
        cell["lossy"] = lossy.get(cell["cell_id"], False)
    report.cells.extend(cells)
    settings.add_references(cells)
    _add_details(report, shards, cells)
    _add_sweeps(report, manifest, _add_views(report, manifest, cells))
    report.runs.append(
        {
            "label": label,
            "machine": environment.machine(manifest),
            "date": manifest["started"][:10],
            "doubts": list(
                dict.fromkeys(text for run in shards for text in environment.doubts(run))
            ),
            "facts": [environment.facts(run) for run in shards],
            "calibrations": [row for run in shards for row in environment.calibrations(run)],
            "published": beside_ours(manifest["scenario"], cells),
        }
    )


def _add_views(report: Report, manifest: Manifest, cells: Sequence[Cell]) -> ViewNumbers:
    groups: dict[tuple[str, str], list[Cell]] = defaultdict(list)
    for cell in cells:
        groups[cell["link"], cell["settings"]].append(cell)
    numbers = {axes: number for number, axes in enumerate(groups, len(report.views))}
    peers: dict[tuple[str, str], int] = {}
    for (name, label), group in groups.items():
        first, number = group[0], numbers[name, label]
        for cell in group:
            cell["view"] = number
        settings.add_transfers(group)
        found = findings(group, cells)
        set_prominence(group, [[w for w in each.words if isinstance(w, int)] for each in found])
        link, about = _path(manifest, name)
        view = View(
            run=len(report.runs),
            peers=peers.setdefault((name, first["response"]), number),
            axes={axis: first[axis] for axis in ("link", "mode", "chain", "cipher", "response")},
            label=", ".join(filter(None, (name, label))),
            link=link,
            about=[about, *settings.described(first)],
            findings=found,
        )
        report.views.append(view)
    return numbers


def _path(manifest: Manifest, name: str) -> tuple[str, str]:
    """A link in words, and as a sentence."""
    if "server" in manifest:
        return OWN_PATH, f"Over {OWN_PATH}, {manifest['server']['address']}."
    link = links.describe(manifest["scenario"]["links"][name])
    real = ", on top of the real path between the hosts" * environment.two_hosts(manifest)
    return link, f"Link {name}: {link}{real}."


def _add_sweeps(report: Report, manifest: Manifest, numbers: ViewNumbers) -> None:
    for sweep in links.sweeps(manifest["scenario"]["links"]):
        for label in dict.fromkeys(label for _, label in numbers):
            views = {(name, label): step for name, step in sweep.steps.items()}
            steps = {numbers[axes]: step for axes, step in views.items() if axes in numbers}
            if len(steps) > 1:
                held = "; ".join(filter(None, (sweep.held, label)))
                report.sweeps.append(Sweep(sweep.parameter, held, steps))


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
