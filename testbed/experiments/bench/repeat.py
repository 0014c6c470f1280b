"""A stored bench as the plans that measure it again. Its evidence says what each job was."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, replace
from typing import NamedTuple

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import Algorithm, Catalogue
from pqtls.analysis.model.bench import BenchHost, BenchManifest, Chip
from pqtls.analysis.store.bench_evidence import HANDSHAKE, SUITE, Subject, by_subject, read_records
from pqtls.analysis.store.bench_results import EVIDENCE, read_bench_manifest
from pqtls.analysis.tables.bench.implementations import AEADS, implementations
from pqtls.testbed.experiments.bench.microcontroller.firmware import implementation_of
from pqtls.testbed.experiments.bench.plan import Plan, Task
from pqtls.testbed.experiments.bench.request import (
    Request,
    read_budget_s,
    read_message_bytes,
    read_request,
)
from pqtls.testbed.experiments.repeat import needs
from pqtls.testbed.experiments.repeat.original import Original, say_what_is_repeated
from pqtls.testbed.scenario.bench_flags import BenchFlags
from pqtls.testbed.scenario.stored.groups import own_among
from pqtls.testbed.scenario.values import units
from pqtls.testbed.scenario.values.hosts import LOCAL
from pqtls.testbed.scenario.values.names import find_algorithm
from pqtls.testbed.scenario.values.targets import checked_chip
from pqtls.testbed.scenario.values.text import at, free_name, shown

_OF_LINUX = ("--meter", "--power", "--hosts")
_NO_FLAGS = ("scenario", "places")  # Among the fields of `BenchFlags`.


class Part(NamedTuple):
    """What one command would have measured: on these chips, or on Linux hosts if it has none."""

    request: Request
    plan: Plan
    chips: Mapping[str, Chip]


class _Job(NamedTuple):
    subject: Subject
    budget_s: float
    metered: bool


def repeated_bench(original: Original, flags: BenchFlags, hosts: str | None) -> list[Part]:
    stored = read_bench_manifest(original.file.parents[1])
    assert stored
    jobs = _jobs(original, stored)
    linux = [host for name, host in stored.hosts.items() if name in jobs and not host.chip]
    subjects = [job.subject for own in jobs.values() for job in own]
    own = own_among(original.manifest, {name for s in subjects for name in (s.kem, s.sig)})
    values = {each.name: getattr(flags, each.name) for each in fields(flags)} | {"hosts": hosts}
    given = [f"--{k}" for k, v in values.items() if v not in (None, (), []) and k not in _NO_FLAGS]
    taken = ["--budget", "--radio", *_OF_LINUX * bool(linux), *["--algorithm"] * bool(own)]
    needs.refuse_flags(original, given, taken)
    elsewhere = [host.name for host in linux] * any(host.name != LOCAL for host in linux)
    needs.ask_again(
        original, {**needs.hosts_needs(elsewhere, LOCAL), **needs.algorithm_needs(own)}, given
    )
    folders = needs.as_named_before(flags.algorithm, original.manifest, own)
    request = read_request(replace(flags, algorithm=folders))
    needs.check_sources(request.catalogue, original.manifest, own)
    original = replace(original, note=replace(original.note, started=stored.started), bench=stored)
    overrides = (flag for flag in given if flag not in ("--hosts", "--algorithm"))
    request = replace(request, original=original.noting(overrides))
    with at(f"{original.file.parent}"):
        for name in stored.scenarios:
            free_name(name)
        parts = list(_parts(request, jobs, linux, stored))
    say_what_is_repeated(original, finished=True)
    return parts


def _jobs(original: Original, stored: BenchManifest) -> dict[str, list[_Job]]:
    """By host. A bench that was stopped in its first round has only those that it had begun."""
    path, jobs = original.file.with_name(EVIDENCE), defaultdict[str, list[_Job]](list)
    try:
        for (host, subject), turns in by_subject(read_records(path)).items():
            budget_s = max(float(turn.budget_s) for turn in turns)
            if host in stored.hosts:
                jobs[host].append(_Job(subject, budget_s, bool(turns[0].metered)))
    except (TypeError, ValueError) as error:
        raise PqtlsError(f"{path} is damaged ({error}). Restore it from a copy.") from None
    if not jobs:
        raise PqtlsError(
            f"{path} is missing or empty, and only that file says what the bench measured. "
            "Restore it from a copy."
        )
    return jobs


def _parts(
    request: Request,
    jobs: Mapping[str, Sequence[_Job]],
    linux: Sequence[BenchHost],
    stored: BenchManifest,
) -> Iterator[Part]:
    if linux:
        # One command gives every host the same jobs.
        ordered = sorted((job for host in linux for job in jobs[host.name]), key=lambda j: j[1:])
        longest = {job.subject: job for job in ordered}
        first = dict.fromkeys(job.subject for host in linux for job in jobs[host.name])
        yield _part(request, [longest[subject] for subject in first], linux, stored)
    alike = defaultdict[frozenset[_Job], list[BenchHost]](list)
    for name, host in stored.hosts.items():
        if host.chip and name in jobs:
            alike[frozenset(jobs[name])].append(host)
    for hosts in alike.values():
        yield _part(request, jobs[hosts[0].name], hosts, stored)


def _part(
    request: Request, jobs: Sequence[_Job], hosts: Sequence[BenchHost], stored: BenchManifest
) -> Part:
    chips = {host.name: checked_chip(host.name, host.chip) for host in hosts if host.chip}
    tasks = []
    for subject, budget_s, metered in jobs:
        rows = _algorithms(request.catalogue, subject, on_chip=bool(chips))
        budget_s = request.budget_s or read_budget_s(f"{units.plain(budget_s)}s")
        asked = request.meter not in ("auto", "none") and not (chips or subject.profiled)
        tasks.append(Task(subject, budget_s, metered or asked, rows))
    # A figure for estimates is carried over if it was that of all these hosts.
    power_w, *other_powers = {None if chips else host.power_w for host in hosts}
    radio, *other_radios = {host.radio_uj_per_byte for host in hosts}
    if chips:
        request = replace(request, power_w=None)
    elif power_w and not (other_powers or request.power_w):
        request = replace(request, power_w=units.watts(f"{units.plain(power_w)}W"))
    if radio and not (other_radios or request.radio_uj_per_byte):
        per_byte = units.microjoules_per_byte(f"{units.plain(radio)}uJ/B")
        request = replace(request, radio_uj_per_byte=per_byte)
    sizes = (read_message_bytes(str(size)) for host in hosts for size in host.messages)
    notes = ["It is unfinished. The repeat has the jobs that it had begun."] * (not stored.finished)
    if other_powers and not request.power_w:
        notes.append("Its hosts had different powers, so the repeat has none without --power.")
    request = replace(request, messages=tuple(sorted(set(sizes))))
    return Part(request, Plan(tuple(tasks), tuple(notes)), chips)


def _algorithms(catalogue: Catalogue, subject: Subject, *, on_chip: bool) -> tuple[Algorithm, ...]:
    """Its KEM and its signature. It refuses a subject that no flags could have given."""
    kem = find_algorithm(catalogue, "kem", str(subject.kem)) if subject.kem else None
    sig = find_algorithm(catalogue, "sig", str(subject.sig)) if subject.sig else None
    rows = tuple(filter(None, (kem, sig)))
    names = kem.name if kem else "", sig.name if sig else ""
    possible: list[Subject] = []
    if len(rows) == 1 and on_chip:
        code = implementation_of(rows[0])
        possible = [Subject(rows[0].kind, *names, "", code)] if code else []
    elif len(rows) == 1:
        ways = ((code, timed) for code in implementations(rows[0]) for timed in (True, False))
        possible = [Subject(rows[0].kind, *names, "", *way) for way in ways]
    elif rows and not on_chip:
        possible = [Subject(HANDSHAKE, *names), *(Subject(SUITE, *names, aead) for aead in AEADS)]
    elif not on_chip:
        possible = [Subject("aead", "", "", aead, code) for aead, (_, code) in AEADS.items()]
    size = subject.message_bytes
    if subject.usual not in possible or (size != 0 and size != read_message_bytes(str(size))):
        job = " ".join(str(part) for part in vars(subject).values() if part)
        raise PqtlsError(f"This pqtls cannot measure its job {shown(job)}.")
    return rows
