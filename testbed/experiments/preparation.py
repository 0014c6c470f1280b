"""What the experiments on cells do before they measure: the topology, the manifest, the links."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import Algorithm
from pqtls.analysis.model.cell import Cell
from pqtls.analysis.model.manifest import Environment, Manifest, now
from pqtls.analysis.store.run_folder import kept_lab_leaves
from pqtls.testbed.console import say, warn
from pqtls.testbed.engine.containers import Containers
from pqtls.testbed.experiments.manifest import (
    new_manifest,
    refuse_differences,
    refuse_other_algorithms,
    refuse_other_environment,
)
from pqtls.testbed.experiments.notes import note_cell
from pqtls.testbed.experiments.repeat import differences
from pqtls.testbed.experiments.repeat.original import Original
from pqtls.testbed.link.network import Network
from pqtls.testbed.scenario.scenario import Scenario
from pqtls.testbed.scenario.values.hosts import Hosts
from pqtls.testbed.stacks.algorithms.supplies import Supplies
from pqtls.testbed.stacks.others.modules import with_versions
from pqtls.testbed.stacks.provider import Providers
from pqtls.testbed.topology.interface import Topology, note_warning
from pqtls.testbed.topology.one_machine import OneMachine
from pqtls.testbed.topology.own_server.topology import OwnServerTopology
from pqtls.testbed.topology.two_hosts.prepare import HostPair
from pqtls.testbed.topology.two_hosts.topology import TwoHosts

Obstacle = Callable[[Cell], str]  # Why an experiment has no support for a cell, or nothing.


@dataclass(frozen=True)
class Job:
    scenario: Scenario
    cells: tuple[Cell, ...]  # The scenario's, or one shard of them.
    shard: str | None = None
    supplies: Supplies = field(default_factory=Supplies)
    hosts: Hosts | None = None
    pair: HostPair | None = None  # Those hosts, made ready. None: the client is this machine.
    original: Original | None = None  # What this job repeats.


def topology_for(job: Job, folder: Path, containers: Containers) -> Topology:
    if job.scenario.server:
        return OwnServerTopology(containers, folder, job.scenario)
    if job.pair:
        shaped = any(cell.link.shaped for cell in job.cells)
        return TwoHosts(containers, folder, job.pair, shaped=shaped)
    return OneMachine(containers, folder, job.hosts)


def prepare(
    job: Job,
    topology: Topology,
    folder: Path,
    earlier: Manifest | None,
    obstacle: Obstacle = lambda _: "",
) -> tuple[Job, Manifest, Environment]:
    """Loads the providers and makes the chains. It writes nothing yet."""
    loaded = topology.providers(job.supplies.provider, job.supplies.server_provider)
    job, providers = _tried(job, loaded)
    # Of the whole scenario, so that its shards record the same software.
    environment = with_versions(topology.describe(providers), job.scenario.cells)
    manifest = _manifest(job, folder, earlier, environment, providers, obstacle)
    # Made anew, a chain could differ by some bytes from the one that has been measured.
    kept = kept_lab_leaves(folder, earlier) if earlier else []
    if original := job.original:
        kept += kept_lab_leaves(original.file.parent, original.manifest)
        # What differed before a resumed repeat stopped holds for the attempts made until then.
        found = [*manifest.repeat_of.differences] if manifest.repeat_of else []
        found += differences.of_environment(original, environment)
        manifest.repeat_of = differences.with_differences(original.note, found)
        differences.say_differences(manifest.repeat_of.differences)
        if job.scenario.server:
            say("pqtls cannot tell whether the server, or the path to it, has changed.")
    topology.prepare(to_measure(job, manifest), providers, manifest, kept)
    return job, manifest, environment


def _algorithms(job: Job) -> list[Algorithm]:
    return list({(row.kind, row.name): row for c in job.cells for row in c.algorithms}.values())


def _tried(job: Job, providers: Providers) -> tuple[Job, Providers]:
    """Tries the algorithms that are not ours, and gives the cells the sizes that this shows."""
    if job.supplies.is_empty or not job.cells:
        return job, providers
    rows = _algorithms(job)
    providers = providers.tried(rows, job.supplies.own)
    catalogue = job.cells[0].catalogue.with_rows(map(providers.sized, rows))
    return replace(job, cells=tuple(cell.within(catalogue) for cell in job.cells)), providers


def _manifest(
    job: Job,
    folder: Path,
    earlier: Manifest | None,
    environment: Environment,
    providers: Providers,
    obstacle: Obstacle,
) -> Manifest:
    if earlier:
        refuse_other_environment(earlier, environment)
        refuse_other_algorithms(earlier, _algorithms(job), resuming=True)
        if earlier.finished:
            say("This run was finished before.")
        else:
            say(f"Resuming the run of {earlier.started}.")
        return replace(earlier, resumed=[*earlier.resumed, now()])
    seed = secrets.randbelow(10**9) if job.scenario.seed is None else job.scenario.seed
    manifest = new_manifest(folder, job.scenario, environment, seed, job.shard)
    manifest.cells = [note_cell(cell, providers, manifest.versions) for cell in job.cells]
    manifest.amend({cell.id: {"unsupported": why} for cell in job.cells if (why := obstacle(cell))})
    failures = list(dict.fromkeys(note.failure for note in manifest.cells if note.failure))
    if not job.shard and not any(note.to_measure for note in manifest.cells):
        unsupported = f"{manifest.cells[0].unsupported} `pqtls list` shows what can run."
        raise PqtlsError("\n".join(failures) or unsupported)
    for failure in failures:
        warn(f"{failure} The cells without it are measured.")
    refuse_other_algorithms(manifest, _algorithms(job))
    manifest.add_algorithms(_algorithms(job))
    return manifest


def to_measure(job: Job, manifest: Manifest) -> list[Cell]:
    notes = manifest.notes
    return [cell for cell in job.cells if notes[cell.id].to_measure]


def calibrate(job: Job, network: Network, cells: Sequence[Cell], manifest: Manifest) -> None:
    """Stops at a link that is not the one asked for."""
    backend = manifest.link_backend = manifest.link_backend or network.backend
    refuse_differences({"the link backend": (backend, network.backend or backend)})
    if job.original:
        differences.note_backend(job.original.manifest, manifest)
    for link in dict.fromkeys(cell.link for cell in cells):
        network.apply(link, manifest.seed)
        got = network.calibrate(link)
        manifest.calibration.setdefault(link.name, []).append(got)
        if link.shaped:
            real = f", of which {got.bare_rtt_ms:.2f} is the real path's" * network.real
            say(f"Link {link.name}: {got.backend}, measured round trip {got.rtt_ms:.2f} ms{real}.")
        for note in got.notes:
            note_warning(manifest, f"Link {link.name}: {note}")
