"""`pqtls bench`."""

from collections import Counter
from pathlib import Path

from pqtls.analysis.model.manifest import Manifest
from pqtls.analysis.model.plural import counted
from pqtls.analysis.store.run_folder import BENCH
from pqtls.testbed.console import say
from pqtls.testbed.experiments.bench.plan import Pairs, Plan, make_plan
from pqtls.testbed.experiments.bench.request import Request
from pqtls.testbed.experiments.folder import claim
from pqtls.testbed.scenario.files.hosts_file import read_any_hosts

_NOUNS = {"handshake": "handshake", "suite": "suite"}


def _pairs_of(run: Manifest | None) -> Pairs:
    if not run:
        return []
    names, known = dict.fromkeys((cell.kem, cell.sig) for cell in run.cells), run.catalogue
    kems, sigs = known["kem"], known["sig"]
    return [(kems[kem], sigs[sig]) for kem, sig in names if kem in kems and sig in sigs]


def _outline(plan: Plan) -> str:
    counts = Counter(
        "profile" if task.subject.profiled else _NOUNS.get(task.subject.kind, "implementation")
        for task in plan.tasks
    )
    parts = ", ".join(counted(count, noun) for noun, count in counts.items())
    budgets = " or ".join(f"{each:g}" for each in sorted({task.budget_s for task in plan.tasks}))
    return f"bench: {parts}, with a budget of {budgets} s each."


def bench(request: Request, out: Path | None, hosts: str | None) -> bool:
    """Returns whether nothing failed."""
    named, cool_for_s = read_any_hosts(hosts)
    with claim(out, BENCH) as (folder, earlier):
        plan = make_plan(request, _pairs_of(earlier))
        # pandas is slow to load, and bad input should be refused at once.
        from pqtls.testbed.cli.report import conclude
        from pqtls.testbed.experiments.bench.runner import run

        for line in (_outline(plan), *plan.notes):
            say(line)
        run(request, plan, named, cool_for_s, folder, earlier, out)
        return conclude(folder, bench=True)
