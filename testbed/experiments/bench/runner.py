"""Runs a plan on each host in turn: plan -> jobs -> evidence -> tables."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import algorithms
from pqtls.analysis.model.manifest import now
from pqtls.analysis.store.bench_evidence import HANDSHAKE, mend_last_line, read_records
from pqtls.analysis.store.bench_results import EVIDENCE, SETUP, read_setup
from pqtls.analysis.store.manifest_file import write_manifest
from pqtls.analysis.store.run_folder import BENCH
from pqtls.analysis.tables.bench.tables import write_setup, write_tables
from pqtls.analysis.tables.bench.wholeness import whole_evidence
from pqtls.analysis.tables.latency.tables import write_empty_tables
from pqtls.analysis.tables.warnings import ANOTHER_RUN
from pqtls.certs.profiles import PROFILES
from pqtls.testbed.console import say, warn
from pqtls.testbed.engine.containers import clear_leftovers
from pqtls.testbed.engine.images.image import ensure_image
from pqtls.testbed.engine.node import Node
from pqtls.testbed.engine.toolbox import open_toolbox
from pqtls.testbed.experiments.bench.hosts import Place, other_hosts, this_machine
from pqtls.testbed.experiments.bench.jobs import pem_files
from pqtls.testbed.experiments.bench.plan import Plan
from pqtls.testbed.experiments.bench.request import Request
from pqtls.testbed.experiments.bench.turns import HostTurns
from pqtls.testbed.experiments.bench.worker import Worker
from pqtls.testbed.experiments.folder import tables_kept
from pqtls.testbed.experiments.manifest import new_manifest
from pqtls.testbed.scenario.scenario import Scenario
from pqtls.testbed.scenario.values.hosts import LOCAL, Host
from pqtls.testbed.sensors.monitor import Monitor
from pqtls.testbed.stacks.chains import Recipe, stored_chain
from pqtls.testbed.stacks.provider import Provider, Providers, load_provider
from pqtls.testbed.topology.description import describe_environment
from pqtls.testbed.topology.two_hosts.ssh import DroppedOutError

# A host's figures go into one table only while these stay the same.
_SAME = {
    "cpu": "CPU",
    "image": "image",
    "channels": "meter",
    "governor": "governor",
    "cores": "cores",
}


def run(
    request: Request,
    plan: Plan,
    hosts: Sequence[Host],
    cool_for_s: float,
    folder: Path,
    has_run: bool,
) -> None:
    """`has_run`: the folder has a run of its own, whose `run.json` stays."""
    if earlier := read_setup(folder):
        whole_evidence(folder, earlier)
    here = not any(host.ssh for host in hosts)
    image = ensure_image("bench" if here else "lab")
    with open_toolbox(image.tag) as toolbox:
        provider = load_provider(toolbox.node, None)
        pems = _certificates(plan, toolbox.node, provider)
        if here and clear_leftovers()[1]:
            warn(ANOTHER_RUN)
        with (
            this_machine(hosts[0], cool_for_s, image, toolbox, request.meter)
            if here
            else other_hosts(hosts, cool_for_s, request.meter)
        ) as places:
            setup = _setup(folder, request, places)
            if not has_run:
                _begin_run(folder, places, provider)
            with _tables_kept(folder, setup):
                for place in places:
                    _measure(place, plan, pems, folder / BENCH / EVIDENCE)
    write_tables(folder, setup | {"finished": now()})


def _certificates(plan: Plan, toolbox: Node, provider: Provider) -> dict[str, bytes]:
    """The lab's own leaf chains, so that the bytes are a run's."""
    names = {task.subject.sig for task in plan.tasks if task.subject.kind == HANDSHAKE}

    def files(name: str) -> dict[str, bytes]:
        recipe = Recipe(PROFILES["leaf"], (algorithms("sig")[name],) * 2)
        chain = stored_chain(recipe, toolbox, provider)
        return dict(zip(pem_files(name), (chain.root, chain.sent + chain.key), strict=True))

    with ThreadPoolExecutor(2) as pool:
        return {name: pem for each in pool.map(files, names) for name, pem in each.items()}


def _setup(folder: Path, request: Request, places: Sequence[Place]) -> dict[str, Any]:
    earlier = read_setup(folder) or {"started": now(), "hosts": {}}
    hosts = dict(earlier["hosts"])
    for place in places:
        before = earlier["hosts"].get(place.name, place.facts)
        if changed := [
            word
            for key, word in _SAME.items()
            if _essence(before, key) != _essence(place.facts, key)
        ]:
            raise PqtlsError(
                f"{folder} has figures of {place.name} with another {' and '.join(changed)}, and "
                "the two would not compare. Choose a new folder; nothing has been changed."
            )
        # One host's power says nothing of another's, so each keeps the last that it was given.
        given = {"power_w": request.power_w, "radio_uj_per_byte": request.radio_uj_per_byte}
        hosts[place.name] = place.facts | {key: given[key] or before.get(key) for key in given}
    return {"started": earlier["started"], "finished": None, "hosts": hosts}


def _essence(facts: Mapping[str, Any], key: str) -> object:
    """An image that is built again from the same sources has another id."""
    return facts[key]["sources"] if key == "image" else facts[key]


def _begin_run(folder: Path, places: Sequence[Place], provider: Provider) -> None:
    """A run with no cells, so that the folder opens wherever a run's does."""
    ends, providers = (places[0], places[-1]), Providers(provider, provider)
    hosts, images = [place.host for place in ends], [place.image for place in ends]
    environment = describe_environment(hosts, images, providers, places[0].packages)
    manifest = new_manifest(Scenario(BENCH, ()), environment, seed=0)
    write_manifest(folder, replace(manifest, finished=manifest.started))
    write_empty_tables(folder)


@contextmanager
def _tables_kept(folder: Path, setup: Mapping[str, Any]) -> Iterator[None]:
    """What was measured stays readable however the work ends."""
    (folder / BENCH).mkdir(exist_ok=True)
    if not (folder / BENCH / SETUP).exists():  # Or a kill could leave tables without it.
        write_setup(folder, {**setup, "warnings": []})
    mend_last_line(folder / BENCH / EVIDENCE)
    write_tables(folder, setup)
    with tables_kept(partial(write_tables, folder, setup)):
        yield


def _measure(place: Place, plan: Plan, pems: Mapping[str, bytes], evidence: Path) -> None:
    records = read_records(evidence)
    try:
        with closing(Worker(place.node)) as worker, Monitor(place.board, None) as monitor:
            worker.put(pems)
            if begun := HostTurns(place, worker, monitor, evidence, records).work(plan.tasks):
                say(f"{begun:,} of {len(plan.tasks):,} jobs on {place.name} were in the folder.")
    except PqtlsError as error:
        if not place.answers():
            raise DroppedOutError(f"The host {place.name} dropped out.") from error
        if not place.runs():
            where = "this machine" if place.name == LOCAL else place.name
            raise DroppedOutError(f"The bench's container on {where} was killed.") from error
        raise
