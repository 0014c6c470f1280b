"""A bench's folder while it is measured into: its manifests, its evidence and its tables."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields, replace
from functools import partial
from pathlib import Path

from pqtls.analysis.model.algorithms import Algorithm
from pqtls.analysis.model.bench import BenchHost, BenchManifest
from pqtls.analysis.model.manifest import FORMAT_VERSION, Environment, HostNote, Manifest, now
from pqtls.analysis.store.bench_evidence import mend_last_line
from pqtls.analysis.store.bench_results import EVIDENCE, read_bench_manifest, write_bench_manifest
from pqtls.analysis.store.manifest_file import write_manifest
from pqtls.analysis.store.run_folder import BENCH
from pqtls.analysis.tables.bench.tables import whole_evidence, write_tables
from pqtls.analysis.tables.latency.tables import write_empty_tables
from pqtls.testbed.experiments.bench.request import Request
from pqtls.testbed.experiments.folder import saying_how_to_resume, tables_kept
from pqtls.testbed.experiments.manifest import (
    empty_run,
    refuse_differences,
    refuse_other_algorithms,
)
from pqtls.testbed.experiments.repeat import differences


def as_in_a_run(host: BenchHost) -> HostNote:
    return HostNote(**{field.name: getattr(host, field.name) for field in fields(HostNote)})


def _refuse_a_changed_host(old: BenchHost, new: BenchHost) -> None:
    """A host's figures go into one table only while what they depend on stays the same."""
    meters = [{channel.path: channel for channel in each.channels} for each in (old, new)]
    pairs: dict[str, tuple[object, object]] = {
        f"the CPU of {new.name}": (old.cpu, new.cpu),
        f"the chip {new.name}": (old.chip, new.chip),
        f"the image's sources on {new.name}": (old.image.sources, new.image.sources),
        f"the meter of {new.name}": (meters[0], meters[1]),
        f"the governor of {new.name}": (old.governor, new.governor),
        f"the cores of {new.name}": (old.cores, new.cores),
    }
    if new.chip:
        pairs[f"the libraries of {new.name}"] = old.versions, new.versions
    for what, was, now_is in (("turbo", old.turbo, new.turbo), ("SMT", old.smt, new.smt)):
        if was is not None and now_is is not None:
            pairs[f"{what} on {new.name}"] = "on" if was else "off", "on" if now_is else "off"
    refuse_differences(pairs)


class BenchFolder:
    """`earlier_run` is the run that it is added to, if any. `out` is as the command named it."""

    def __init__(self, folder: Path, earlier_run: Manifest | None, out: Path | None) -> None:
        self._folder, self._earlier_run, self._out = folder, earlier_run, out
        if earlier := read_bench_manifest(folder):
            whole_evidence(folder, earlier)
        self._is_new = not earlier
        self._bench = earlier or BenchManifest(now(), None, {}, [])

    def take_hosts(self, notes: Sequence[BenchHost], request: Request) -> None:
        """Writes nothing yet."""
        hosts = dict(self._bench.hosts)
        for new in notes:
            _refuse_a_changed_host(old := hosts.get(new.name, new), new)
            # One host's power says nothing of another's, so each keeps the last that it was given.
            hosts[new.name] = replace(
                new,
                power_w=request.power_w or old.power_w,
                radio_uj_per_byte=request.radio_uj_per_byte or old.radio_uj_per_byte,
                messages=tuple(sorted({*old.messages, *request.messages})),
            )
        names, repeat_of = [*self._bench.scenarios, request.scenario], self._bench.repeat_of
        if (original := request.original) and original.bench:
            if not self._is_new:
                original.refuse_another_run(repeat_of)
            found = list(dict.fromkeys(differences.of_bench_hosts(original, notes)))
            differences.say_differences(found)
            repeat_of = differences.with_differences(repeat_of or original.note, found)
            names += original.bench.scenarios
        scenarios = tuple(dict.fromkeys(filter(None, names)))
        self._bench = BenchManifest(
            self._bench.started, None, hosts, [], scenarios=scenarios, repeat_of=repeat_of
        )

    @contextmanager
    def measuring(self, environment: Environment, rows: Sequence[Algorithm]) -> Iterator[Path]:
        """Gives the evidence's file. However the work ends, the tables are made from it."""
        folder, evidence = self._folder, self._folder / BENCH / EVIDENCE
        manifest = self._earlier_run or empty_run(folder, BENCH, environment)
        refuse_other_algorithms(manifest, rows)
        manifest.add_algorithms(rows)
        if manifest.format_version == FORMAT_VERSION:  # An older one stays as its release wrote it.
            write_manifest(folder, manifest)
        if not self._earlier_run:
            write_empty_tables(folder)
        if self._is_new:  # Before the tables, or a kill could leave them without it.
            evidence.parent.mkdir(exist_ok=True)
            write_bench_manifest(folder, self._bench)
        mend_last_line(evidence)
        tables = partial(write_tables, folder, self._bench, manifest.catalogue)
        tables()
        with saying_how_to_resume(folder, self._out), tables_kept(tables):
            yield evidence
        write_tables(folder, replace(self._bench, finished=now()), manifest.catalogue)
