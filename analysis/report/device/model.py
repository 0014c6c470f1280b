"""All that a report shows of each host that a bench measured."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from pqtls.analysis.model.published_names import published
from pqtls.analysis.report.device import advice, exchanges, facts, rankings, ratios, within
from pqtls.analysis.report.device.anomalies import search
from pqtls.analysis.report.device.anomalies.anomaly import TITLES, HostFigures
from pqtls.analysis.report.device.costs import at_chosen_messages, costs, picked
from pqtls.analysis.report.device.exchanges import LabCell
from pqtls.analysis.report.device.names import Names
from pqtls.analysis.report.device.overview import chip, energy, groups
from pqtls.analysis.report.device.published import beside_papers
from pqtls.analysis.report.device.rows import (
    Row,
    margin,
    message_text,
    records,
    sound,
    spans,
    state_of,
)
from pqtls.analysis.store.bench_results import Bench

# No chart of the overview reads these, and its tables are a third of a large bench's page.
_NOT_IN_OVERVIEW = {
    *("key_bytes", "sent_bytes", "size_bytes", "stack_bytes", "heap_bytes", "memory_bytes"),
    *("low_us", "high_us", "digits", "energy_with_idle_uj", "in_tls", "message_bytes"),
}


@dataclass(frozen=True)
class Device:
    label: str  # No other in the report has it.
    name: str  # In its own bench.
    run: str
    machine: str
    date: str
    doubts: list[str]
    facts: list[tuple[str, str]]
    estimates: str  # What they assume, if the bench made any.
    outside_tls: list[tuple[str, str]]
    published: Row | None
    in_rounds: bool  # If not, it is of format 1, and has the older intervals.
    is_chip: bool
    searched: str  # For anomalies: how many were found, in how many comparisons.
    variants: list[Row]  # The handshakes that the advice can be about.
    tables: dict[str, list[Row]]  # A panel names the one that it draws.


def _operation(row: Row, names: Names) -> Row:
    about = names.about(row["kind"], row["algorithm"])
    return row | about | state_of([row]) | margin(row) | spans(row)


class _Host(NamedTuple):
    run: str
    bench: Bench
    samples: pd.DataFrame  # Of its bench.
    figures: HostFigures


def _overview(points: Sequence[Row], at_every_message: Sequence[Row]) -> dict[str, list[Row]]:
    tables = {
        "tiles": list(groups.tiles(points)),
        "members": list(groups.members(points)),
        "energies": energy.ranked(at_every_message),
        "energy-times": energy.against_time(at_every_message),
        "powers": list(energy.powers(at_every_message)),
    }
    return {
        name: [{key: row[key] for key in row if key not in _NOT_IN_OVERVIEW} for row in rows]
        for name, rows in tables.items()
    }


def _device(own: _Host, others: Sequence[_Host], lab: Sequence[LabCell]) -> Device:
    run, bench, samples, figures = own
    host, names, pairing = figures.host, figures.names, figures.pairing
    name, samples = host.name, samples[samples["host"] == host.name]
    operations = records(bench.operations, name)
    alike = [each for each in lab if each.manifest.agrees_with(bench.catalogue, each.note)]
    handshakes = exchanges.handshakes(records(bench.handshakes, name), host, alike, names)
    suites = exchanges.suites(records(bench.suites, name), names)
    suites = [row | {"message": message_text(row["message_bytes"] or 0)} for row in suites]
    measured = [*operations, *handshakes, *suites]
    all_costs = costs(operations, names)
    points = rankings.points(picked(all_costs))
    larger = rankings.points(picked(at_chosen_messages(operations, names, host.messages)))
    anomalies = search.on_host(figures, samples, [other.figures for other in others])
    tables = {
        "operations": [_operation(row, names) for row in operations],
        **advice.tables(handshakes, operations, host, alike, names),
        "handshakes": handshakes,
        "suites": suites,
        "points": points,
        "rankings": rankings.rankings([*points, *larger], pairing),
        "memory": [] if host.chip else rankings.memory(points),
        **chip.room(operations, host.chip, names),
        "rejections": list(chip.rejections(operations, samples, names)),
        **_overview(points, [*points, *larger]),
        "anomalies": [vars(each) | {"title": TITLES[each.check]} for each in anomalies.found],
        "handshake-memory": rankings.memory(sound(handshakes)),
        "radar": rankings.radar(all_costs),
        "messages": list(within.by_message(operations, names)),
        "signing": list(within.signing(operations, samples, names)),
        "profiles": list(within.profiles(records(bench.profile, name), host.emulated, names)),
        "implementations": list(ratios.implementations(all_costs, pairing)),
        "primitives": list(exchanges.primitives(handshakes)),
        "hosts": [],
    }
    return Device(
        label=figures.label,
        name=name,
        run=run,
        machine=facts.machine(host),
        date=bench.manifest.started[:10],
        doubts=facts.doubts(host, measured),
        facts=facts.facts(host, bench.manifest, measured),
        estimates=facts.estimates(host),
        outside_tls=advice.outside_tls(operations, suites, names),
        published=beside_papers(bench, host, operations, suites, names),
        in_rounds=host.rounds is not None,
        is_chip=host.chip is not None,
        searched=search.outline(figures, anomalies),
        variants=advice.variants(lab),
        tables=tables,
    )


def devices(benches: dict[str, Bench], lab: Sequence[LabCell]) -> list[Device]:
    """`benches` are by the name of their run."""
    hosts = []
    for run, bench in benches.items():
        samples = bench.samples()
        for name, host in bench.manifest.hosts.items():
            label = f"{name}, in {run}" if len(benches) > 1 else name
            hosts.append(_Host(run, bench, samples, HostFigures(bench, host, label, published)))

    def references(own: _Host) -> list[_Host]:
        others = (each for each in hosts if each is not own)
        return sorted(others, key=lambda each: each.run != own.run)[: search.MAX_REFERENCES]

    found = {each.figures.label: _device(each, references(each), lab) for each in hosts}
    for own, device in zip(hosts, found.values(), strict=True):
        for other in (found[each.figures.label] for each in references(own)):
            points, theirs = device.tables["points"], other.tables["points"]
            device.tables["hosts"] += ratios.against_host(points, theirs, other.label)
    return list(found.values())
