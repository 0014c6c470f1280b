"""`pqtls bench`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import OWN, Algorithm, Catalogue
from pqtls.analysis.model.bench import Chip
from pqtls.analysis.model.manifest import Manifest
from pqtls.analysis.model.plural import counted
from pqtls.analysis.store.run_folder import BENCH
from pqtls.testbed.console import say
from pqtls.testbed.experiments.bench.microcontroller.plan import make_plan as make_chip_plan
from pqtls.testbed.experiments.bench.plan import Pairs, Plan, make_plan
from pqtls.testbed.experiments.bench.request import Request, read_request
from pqtls.testbed.experiments.folder import claim
from pqtls.testbed.experiments.repeat.original import Original, find_original
from pqtls.testbed.scenario.bench_flags import BenchFlags
from pqtls.testbed.scenario.files.hosts_file import read_any_hosts
from pqtls.testbed.scenario.resolver import warn_of_unused
from pqtls.testbed.scenario.values.hosts import Host
from pqtls.testbed.scenario.values.targets import read_targets, unscaled_powers
from pqtls.testbed.scenario.values.text import at

_NOUNS = {"handshake": "handshake", "suite": "suite"}


def _pairs_of(run: Manifest | None, known: Catalogue) -> Pairs:
    """Without those of another provider: the bench has the bundled one."""
    pairs, lacking = {}, set[str]()
    for cell in run.cells if run else ():
        rows = [known["kem"].get(cell.kem), known["sig"].get(cell.sig)]
        ran = zip((cell.kem, cell.sig), (cell.group, cell.signature_scheme), rows, strict=True)
        others = {
            name
            for name, number, row in ran
            if not row or (row.source != OWN and number not in (None, row.code_point))
        }
        if rows[0] and rows[1] and not others:
            pairs[cell.kem, cell.sig] = rows[0], rows[1]
        lacking |= others
    if lacking:
        lack = (
            f"The bench lacks the run's {', '.join(sorted(lacking))}. It has the bundled "
            "provider's algorithms, and those that --algorithm gives."
        )
        if not (pairs or known.own("kem") or known.own("sig")):
            raise PqtlsError(f"{lack} No pair is left, so give --algorithm, or --kem and --sig.")
        say(lack)
    return list(pairs.values())


def _algorithms_of(run: Manifest | None, known: Catalogue) -> list[Algorithm]:
    """With those of the run's issuers and client certificates, which a client needs too."""
    rows = [row for pair in _pairs_of(run, known) for row in pair]
    more = (known[row.kind].get(row.name) for row in run.algorithms) if run and rows else ()
    return list(dict.fromkeys((*rows, *filter(None, more))))


def _with_own_algorithms(request: Request) -> Request:
    """Where no KEM or no signature is named, the user's own are meant."""
    kems, sigs = request.catalogue.own("kem"), request.catalogue.own("sig")
    return replace(request, kems=request.kems or kems or None, sigs=request.sigs or sigs or None)


def _outline(plan: Plan) -> str:
    counts = Counter(
        "profile" if task.subject.profiled else _NOUNS.get(task.subject.kind, "implementation")
        for task in plan.tasks
        if not task.subject.message_bytes
    )
    parts = ", ".join(counted(count, noun) for noun, count in counts.items())
    budgets = " or ".join(f"{each:g}" for each in sorted({task.budget_s for task in plan.tasks}))
    sizes = sorted({task.subject.message_bytes for task in plan.tasks} - {0})
    more = " and ".join(f"{size:,}" for size in sizes)
    again = f" Messages of {more} bytes get that budget again." if sizes else ""
    return f"bench: {parts}, with a budget of {budgets} s each.{again}"


def _refuse_what_a_chip_lacks(flags: BenchFlags, hosts: str | None) -> None:
    given = {
        "hosts": (
            hosts,
            "A target is emulated on this machine. Measure the hosts by a second "
            "command, with the same --out.",
        ),
        "aead": (
            flags.aead,
            "A target measures KEMs and signatures, and no ciphers. Leave it out.",
        ),
        "meter": (flags.meter, "A target is emulated, so no meter can read it. Leave it out."),
        "power": (
            flags.power,
            "A target has its own power. Give it there, as in rp2040,power=50mW.",
        ),
    }
    for key, (value, why) in given.items():
        if value:
            raise PqtlsError(f"{flags.place(key)}: {why}")


def _on_chips(flags: BenchFlags, out: Path | None, hosts: str | None) -> bool:
    with at(flags.place("target")):
        chips = read_targets(flags.target)
    _refuse_what_a_chip_lacks(flags, hosts)
    request = read_request(flags)
    if request.parts not in (None, ("operations",)):
        raise PqtlsError(
            f"{flags.place('only')}: A target measures only operations. For its handshake, use "
            "`pqtls predict RUN --device BENCH`."
        )
    with claim(out, BENCH) as (folder, earlier):
        of_run = _algorithms_of(earlier, request.catalogue) if request.names_nothing else ()
        plan = make_chip_plan(request if of_run else _with_own_algorithms(request), of_run)
        used = [task.algorithms[0] for task in plan.tasks]
        warn_of_unused(request.catalogue, used, "job")
        _measure_chips(request, plan, chips, folder, earlier, out)
        return _conclude(folder)


def _measure_chips(
    request: Request,
    plan: Plan,
    chips: Mapping[str, Chip],
    folder: Path,
    earlier: Manifest | None,
    out: Path | None,
) -> None:
    from pqtls.testbed.experiments.bench.microcontroller.runner import run

    used = {task.algorithms[0] for task in plan.tasks}
    say(
        f"bench: {counted(len(used), 'algorithm')} on {' and '.join(chips)}, with up to "
        f"{plan.tasks[0].budget_s:g} s of the chip's time for each operation."
    )
    for line in (*plan.notes, *unscaled_powers(chips)):
        say(line)
    run(request, plan, chips, folder, earlier, out)


def _measure_hosts(
    request: Request,
    plan: Plan,
    hosts: tuple[Sequence[Host], float],
    folder: Path,
    earlier: Manifest | None,
    out: Path | None,
) -> None:
    from pqtls.testbed.experiments.bench.runner import run

    for line in (_outline(plan), *plan.notes):
        say(line)
    run(request, plan, *hosts, folder, earlier, out)


def _conclude(folder: Path) -> bool:
    # pandas is slow to load, and bad input should be refused at once.
    from pqtls.testbed.cli.report import conclude

    return conclude(folder, BENCH)


def _repeat(original: Original, flags: BenchFlags, out: Path | None, hosts: str | None) -> bool:
    from pqtls.testbed.experiments.bench.repeat import repeated_bench

    parts, named = repeated_bench(original, flags, hosts), read_any_hosts(hosts)
    with claim(out, BENCH) as (folder, earlier):
        for request, plan, chips in parts:
            if chips:
                _measure_chips(request, plan, chips, folder, earlier, out)
            else:
                _measure_hosts(request, plan, named, folder, earlier, out)
        passed = _conclude(folder)
        original.say_how_to_compare(folder)
        return passed


def bench(file: str | None, flags: BenchFlags, out: Path | None, hosts: str | None) -> bool:
    """Returns whether nothing failed."""
    if file is not None:
        if original := find_original(Path(file), BENCH, out):
            return _repeat(original, flags, out, hosts)
        from pqtls.testbed.scenario.files.bench_file import with_file

        flags = with_file(flags, file)
    if flags.target:
        return _on_chips(flags, out, hosts)
    request = read_request(flags)
    named = read_any_hosts(hosts)
    with claim(out, BENCH) as (folder, earlier):
        pairs = _pairs_of(earlier, request.catalogue) if request.names_nothing else ()
        plan = make_plan(request if pairs else _with_own_algorithms(request), pairs)
        used = (row for task in plan.tasks for row in task.algorithms)
        warn_of_unused(request.catalogue, used, "job")
        _measure_hosts(request, plan, named, folder, earlier, out)
        return _conclude(folder)
