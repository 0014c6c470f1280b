"""All that a report shows, for the page and for the exports alike."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any

import numpy as np

from pqtls.analysis.model.axes import AXES, DEFAULTS
from pqtls.analysis.model.link import UNSHAPED, Link
from pqtls.analysis.model.manifest import Manifest
from pqtls.analysis.report import environment, ladders, links
from pqtls.analysis.report.answer.answer import answer
from pqtls.analysis.report.answer.choice import baselines
from pqtls.analysis.report.capacity.model import CapacityRun, capacity_run
from pqtls.analysis.report.cells import (
    Cell,
    both_transports,
    cells_of,
    grouped,
    measured,
    over_quic,
    set_prominence,
    with_baselines,
)
from pqtls.analysis.report.compared import Comparisons, by_own_intervals, ratio_text
from pqtls.analysis.report.deadlines import add_deadline_texts
from pqtls.analysis.report.device.advice.classes import device_classes
from pqtls.analysis.report.device.advice.from_operations import with_replays
from pqtls.analysis.report.device.exchanges import LabCell
from pqtls.analysis.report.device.model import Device, devices
from pqtls.analysis.report.findings.pairs import Findings, findings, on_other_links
from pqtls.analysis.report.findings.remarks import caveats
from pqtls.analysis.report.findings.settings import add_setting_costs, described
from pqtls.analysis.report.published import beside_ours
from pqtls.analysis.report.sources import Sources, sources
from pqtls.analysis.report.times import add_texts, median
from pqtls.analysis.report.transports import add_transport_twins, spared_round_trips
from pqtls.analysis.report.wording import with_minus_signs
from pqtls.analysis.store.bench_results import read_bench
from pqtls.analysis.store.capacity_results import read_capacity
from pqtls.analysis.store.run_folder import BENCH
from pqtls.analysis.tables.results import Run, run_labels, run_warnings, stands_alone, whole_runs

MAX_POINTS = 100
# What keeps the page of a whole matrix small.
MAX_POINTS_A_RUN = 250_000
OWN_PATH = "the real path to your server"

# By column, the axes that the dashboard has menus for.
VIEW_AXES = {name: axis for name, axis in AXES.items() if name not in ("kem", "sig")}

_NOT_QUICS = {name: usual for name, usual in DEFAULTS.items() if not AXES[name].quic_only}

_DIFFERENCES = ("extra_time", "over_tcp", "over_classical_connect", "over_classical_last_byte")

ViewNumbers = dict[tuple[str, str], int]  # By the link's name and the settings' label.


@dataclass(frozen=True)
class View:
    """The cells of one run that differ in their pair alone, and so can be ranked."""

    run: int
    peers: int  # The first view of this run with the same link, response and transport.
    axes: dict[str, str]  # By column, the label of the link and of each setting.
    label: str  # Those that are not at their default.
    link: str  # In words.
    about: list[str]  # Sentences on the link and the settings.
    quic_settings: str  # Those on its padding and Retry alone.
    time: str  # The primary time of its cells.
    why_time: str  # The time that their parts add up to.
    # What a chart must say when it travels without the findings: of the run, and of its times.
    partial: str
    caveats: list[str]
    findings: Findings
    baselines: list[int]  # The keys of those that the page offers, the default first.

    @property
    def chart_options(self) -> tuple[str, str, str]:
        """The arguments of `all_charts`."""
        return self.time, self.why_time, self.axes["transport"]


@dataclass(frozen=True)
class Sweep:
    parameter: str
    held: str  # The other parameters, and the settings, in words.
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
    device_classes: list[dict[str, Any]]  # Empty without a bench.
    sources: Sources
    capacities: list[CapacityRun] = field(default_factory=list)
    comparisons: list[Comparisons] = field(default_factory=list)  # One for each of `runs`.


def build(runs: Sequence[Run], device_links: Sequence[Link] = ()) -> Report:
    """A chip's handshakes are predicted on `device_links`."""
    wholes, names = whole_runs(runs), run_labels(run.folder for run in runs)
    columns = list(dict.fromkeys(name for run in runs for name in run.summary.columns))
    warnings = run_warnings(runs)
    report = Report(_title(wholes), [], [], [], [], {}, warnings, columns, [], [], sources(runs))
    benches = {names[run.folder]: bench for run in runs if (bench := read_bench(run.folder))}
    wholes = [whole for whole in wholes if whole[0].manifest.cells or len(whole) > 1]
    lab = []
    for whole in wholes:
        first = len(report.cells)
        _add_run(report, whole, _label(whole, names[whole[0].folder]))
        report.runs[-1]["folders"] = [names[run.folder] for run in whole]
        noted = {note.cell_id: (run, note) for run in whole for note in run.manifest.cells}
        lab += [LabCell(*noted[cell["cell_id"]], cell) for cell in report.cells[first:]]
    _add_ratios(report)
    add_texts(report.cells)
    add_deadline_texts(report.cells)
    report.devices.extend(devices(benches, with_replays(lab, benches.values(), device_links)))
    if benches:
        report.device_classes.extend(device_classes([link.name for link in device_links]))
    loaded = ((read_capacity(run.folder), names[run.folder]) for run in runs)
    report.capacities.extend(capacity_run(c, name) for c, name in loaded if c and len(c.capacity))
    for cell in (c for run in report.capacities for view in run.views for c in view.cells):
        report.warnings.extend([f"{cell['cell_id']}: {cell['warnings']}"] * bool(cell["warnings"]))
    return report


def _label(shards: Sequence[Run], name: str) -> str:
    if len(shards) > 1:
        name += f" and {len(shards) - 1} more shard{'s' * (len(shards) > 2)}"
    about = filter(
        None, (environment.path_label(shards[0].manifest), environment.part_of_run(shards))
    )
    return f"{name} ({'; '.join(about)})".removesuffix(" ()")


def _title(wholes: Sequence[Sequence[Run]]) -> str:
    """A folder that holds only a bench is no run."""
    runs = [whole for whole in wholes if stands_alone(whole[0].folder) != BENCH]
    benches = len(wholes) - len(runs)
    of_benches = "a bench" if benches == 1 else f"{benches} benches"
    if benches and not runs:
        return wholes[0][0].manifest.scenario.name if benches == 1 else of_benches
    names = {whole[0].manifest.scenario.name for whole in runs}
    title = names.pop() if len(names) == 1 else f"{len(runs)} runs"
    if parts := list(filter(None, map(environment.part_of_run, runs))):
        title += f" ({parts[0] if len(runs) == 1 else f'{len(parts)} not whole'})"
    return f"{title} and {of_benches}" if benches else title


def _add_run(report: Report, shards: Sequence[Run], label: str) -> None:
    manifest = shards[0].manifest
    notes = {note.cell_id: note for run in shards for note in run.manifest.cells}
    cells, compared = cells_of(shards, len(report.cells)), Comparisons(shards)
    for cell in cells:
        del cell["run"]  # That of its shard.
        note = notes[cell["cell_id"]]
        cell["run_label"] = label
        cell["code_points"] = " ".join(f"0x{n:04x}" for n in manifest.identities(note).values())
        if over_quic(cell):
            cell["spared_round_trips"] = spared_round_trips(cell)
    report.cells.extend(cells)
    report.comparisons.append(compared)
    add_transport_twins(cells, compared)
    add_setting_costs(cells, compared)
    for cell in cells:
        cell |= {name: with_minus_signs(cell[name]) for name in _DIFFERENCES if cell.get(name)}
    for cell, base in with_baselines(cells, cells):
        ratio = compared.ratio(cell, base, cell["time"])
        cell["over_classical"] = ratio.value and round(ratio.value, 4)
        cell["over_classical_text"] = ratio_text(ratio)
    _add_samples(cells, compared)
    drawn = dict(ladders.drawn_ladders(shards))
    report.ladders.update({c["key"]: drawn[c["cell_id"]] for c in cells if c["cell_id"] in drawn})
    _add_sweeps(report, manifest, _add_views(report, shards, cells, compared))
    about = {"label": label, "published": beside_ours(manifest.scenario, cells)}
    report.runs.append(about | environment.about_run(shards))


def _add_views(
    report: Report, shards: Sequence[Run], cells: Sequence[Cell], compared: Comparisons
) -> ViewNumbers:
    manifest, partial = shards[0].manifest, environment.what_is_missing(shards)
    groups = grouped(cells, "link", "settings")
    numbers = {axes: number for number, axes in enumerate(groups, len(report.views))}
    peers: dict[tuple[str, int, str], int] = {}
    mixed = both_transports(cells)
    answers = {axes: answer(group, compared) for axes, group in groups.items()}
    chosen = [
        each.advised for axes, each in answers.items() if each.advised and len(groups[axes]) > 1
    ]
    for (name, label), group in groups.items():
        first, number = group[0], numbers[name, label]
        for cell in group:
            cell["view"] = number
        _mark_beaten(group, compared)
        advised, _, rows = answers[name, label]
        found = findings(advised, group, cells, compared)
        said_of = (each.words for part in found.values() for each in part)
        named = [[word for word in words if isinstance(word, int)] for words in said_of]
        set_prominence(group, [[row["key"]] for row in rows] + named)
        if advised and len(group) > 1:
            found["answer"] += on_other_links(advised, chosen)
        link, about = _path(manifest, name, over_quic(first))
        said = [about, *described(first), *["Over TCP."] * (mixed and not over_quic(first))]
        view = View(
            run=len(report.runs),
            peers=peers.setdefault((name, first["response_bytes"], first["transport"]), number),
            axes={column: menu_label(column, first[column]) for column in VIEW_AXES},
            label=", ".join(filter(None, (name, label))),
            link=link,
            about=said,
            quic_settings=" ".join(described(first | _NOT_QUICS)),
            time=first["time"],
            why_time=next(filter(measured, group), first)["why_time"],
            partial=partial,
            caveats=caveats(group),
            findings=found,
            baselines=[cell["key"] for cell in baselines(group, map(len, groups.values()))],
        )
        report.views.append(view)
    return numbers


def menu_label(column: str, value: Any) -> str:
    """Empty for an empty response."""
    if value == DEFAULTS.get(column) == 0:
        return "" if column == "response_bytes" else "none"
    return AXES[column].label(value)


def _path(manifest: Manifest, name: str, quic: bool) -> tuple[str, str]:
    """A link in words, and as a sentence."""
    if manifest.server and name == UNSHAPED.name:
        return OWN_PATH, f"Over {OWN_PATH}, {manifest.server.address}."
    own = manifest.scenario.links[name]
    link, heading = links.describe(own, tcp=not (quic or manifest.server)), links.heading(own)
    if manifest.server:
        return link, f"{heading}: {link}, on top of {OWN_PATH}, {manifest.server.address}."
    real = ", on top of the real path between the hosts" * manifest.two_hosts
    return link, f"{heading}: {link}{real}."


def _add_sweeps(report: Report, manifest: Manifest, numbers: ViewNumbers) -> None:
    for parameter, by_link in links.sweeps(manifest.scenario.links):
        link = manifest.scenario.links[next(iter(by_link))]
        for label in dict.fromkeys(label for _, label in numbers):
            views = {(name, label): step for name, step in by_link.items()}
            steps = {numbers[axes]: step for axes, step in views.items() if axes in numbers}
            if len(steps) > 1:
                tcp = report.views[next(iter(steps))].axes["transport"] == "tcp"
                held = filter(None, (links.describe(link, parameter, tcp=tcp), label))
                report.sweeps.append(Sweep(parameter, "; ".join(held), steps))


def _add_samples(cells: Sequence[Cell], compared: Comparisons) -> None:
    """Each attempt that reached the cell's primary time, for one run's cells.

    A large sample is thinned to evenly spaced ranks, with both ends.
    """
    limit = max(10, min(MAX_POINTS, MAX_POINTS_A_RUN // max(1, len(cells))))
    for cell in cells:
        series = compared.series(cell, cell["time"])
        values = np.empty(0) if series is None else series.values
        ordered = np.sort(values[np.isfinite(values)]).round(3)
        if len(ordered) > limit:
            ordered = ordered[np.linspace(0, len(ordered) - 1, limit).round().astype(int)]
        cell["sample"] = ordered.tolist() or None


def _mark_beaten(cells: Sequence[Cell], compared: Comparisons) -> None:
    """Whether the fastest pair that is as small and as post-quantum is surely faster, in a view."""
    column = median(cells[0])
    timed = [cell for cell in cells if measured(cell) and cell[column] is not None]
    leaders: dict[int | None, Cell] = {}
    for cell in sorted(timed, key=itemgetter("total_bytes", column)):
        leader = leaders.setdefault(cell["quantum_halves"], cell)
        if cell[column] < leader[column]:
            leader = leaders[cell["quantum_halves"]] = cell
        cell["beaten"] = int(leader is not cell and compared.surely_slower(cell, leader))


def _add_ratios(report: Report) -> None:
    """Each cell that several runs measured on the same link, against the first of them."""
    twins = defaultdict(list)
    for cell in report.cells:
        cell |= {"twin": None, "versus": None}
        if cell["outcome"] == "ok" and cell[median(cell)]:
            link = report.views[cell["view"]].link
            twins[cell["cell_id"], cell["code_points"], link].append(cell)
    for first, *others in twins.values():
        if others:
            first |= {"twin": first["key"], "versus": "reference"}
        for cell in others:
            ratio = by_own_intervals(cell, first, cell["time"], np.divide)
            cell |= {"twin": first["key"], "versus": ratio_text(ratio)}
