"""`pqtls bench`."""

from collections import Counter
from pathlib import Path

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import algorithms
from pqtls.analysis.store.run_folder import BENCH, Manifest, cells_of
from pqtls.testbed.console import output, say
from pqtls.testbed.experiments.bench.plan import Pairs, Plan, make_plan
from pqtls.testbed.experiments.bench.request import Request
from pqtls.testbed.experiments.out_folder import claim, how_to_resume
from pqtls.testbed.scenario.files.hosts_file import read_any_hosts
from pqtls.testbed.topology.two_hosts.ssh import DroppedOutError

_NOUNS = {"handshake": "handshake", "suite": "suite"}


def _pairs_of(run: Manifest | None) -> Pairs:
    names = dict.fromkeys((cell.kem, cell.sig) for cell in cells_of(run).values()) if run else ()
    kems, sigs = algorithms("kem"), algorithms("sig")
    return [(kems[kem], sigs[sig]) for kem, sig in names if kem in kems and sig in sigs]


def _outline(plan: Plan) -> str:
    counts = Counter(
        "profile" if task.subject.profiled else _NOUNS.get(task.subject.kind, "implementation")
        for task in plan.tasks
    )
    parts = ", ".join(f"{count:,} {noun}{'s' * (count != 1)}" for noun, count in counts.items())
    budgets = " or ".join(f"{each:g}" for each in sorted({task.budget_s for task in plan.tasks}))
    return f"bench: {parts}, with a budget of {budgets} s each."


def bench(request: Request, out: Path | None, hosts: str | None) -> bool:
    """Returns whether nothing failed."""
    named, cool_for_s = read_any_hosts(hosts)
    with claim(out, BENCH) as (folder, earlier):
        plan = make_plan(request, _pairs_of(earlier))
        # pandas is slow to load, and bad input should be refused at once.
        from pqtls.analysis.tables.results import read_run
        from pqtls.testbed.cli.report import PAGE, write_report
        from pqtls.testbed.cli.views.run import show
        from pqtls.testbed.experiments.bench.runner import run

        for line in (_outline(plan), *plan.notes):
            say(line)
        resume = how_to_resume(folder, out)
        try:
            run(request, plan, named, cool_for_s, folder, has_run=earlier is not None)
        except DroppedOutError as error:
            raise PqtlsError(f"{error}\n{resume}") from error
        except OSError as error:
            cause = f"Cannot write {error.filename or folder}: {error.strerror}."
            raise PqtlsError(f"{cause}\n{resume}") from error
        except KeyboardInterrupt:
            if (folder / BENCH).exists():
                say(resume)
            raise
        runs = [read_run(folder)]
        try:
            write_report(runs, folder / PAGE)
        finally:  # The figures are worth showing even if the page does not fit on the disk.
            passed = show(runs, cells=False)
            output.print(f"Results: {folder / BENCH}", style="bold")
        output.print(f"Report: {folder / PAGE}", style="bold")
        return passed
