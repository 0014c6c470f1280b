"""`pqtls check`, and the same verdict at the end of `pqtls run`."""

from collections.abc import Sequence
from pathlib import Path

from pqtls.analysis.compare.expectations import Judgement, Miss, judge
from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.capacity import BOTTLENECKS, CapacityManifest
from pqtls.analysis.model.plural import counted
from pqtls.analysis.report.environment import doubts
from pqtls.analysis.store.run_folder import CAPACITY
from pqtls.analysis.tables import warnings
from pqtls.analysis.tables.results import (
    Run,
    catalogue_of,
    distinct,
    read_capacity_run,
    read_run,
    whole_runs,
)
from pqtls.analysis.tables.rules import Rule, unit_of
from pqtls.testbed.cli.views.cells import FEW_ROWS, MAX_ROWS, print_more
from pqtls.testbed.cli.views.changes import say_reasons
from pqtls.testbed.cli.views.figures import MAX_NAMED, by_text
from pqtls.testbed.console import messages, output, print_table, say, warn
from pqtls.testbed.scenario.values.rules import (
    EXAMPLE,
    OF_CAPACITY,
    OF_LATENCY,
    Tables,
    read_rules,
    split_rules,
)
from pqtls.testbed.scenario.values.text import at
from pqtls.testbed.scenario.values.units import plain


def check(folders: Sequence[Path], expect: Sequence[str], every_row: bool = False) -> bool:
    """Returns whether every run is whole, and meets the rules: those given, or else its own."""
    loaded = any((folder / CAPACITY).is_dir() for folder in distinct(folders))
    with at("--expect"):  # First, because the rest of a rule without quotes looks like a folder.
        split_rules(expect, {**OF_LATENCY, **OF_CAPACITY} if loaded else OF_LATENCY)
    wholes = whole_runs([read_run(folder) for folder in distinct(folders)])
    judged = [each for shards in wholes for each in _with_rules(shards, expect)]
    passed = []
    for shards, own in judged:
        if len(judged) > 1:
            output.print(f"{shards[0].folder}:", style="bold")
        found = judge(shards, own, shards[0].manifest.scenario.cells)
        _show(found, own, every_row)
        _say_causes(found, shards)
        if any(unit_of(r.column) == "ms" or "_per_s" in r.column for r in own):
            for text in (text for run in shards for text in doubts(run)):
                warn(text)
        passed.append(found.passed)
    return all(passed)


def check_measured(folder: Path, *, capacity: bool = False) -> bool:
    """Of a run that has just ended. A shard answers only for its own cells."""
    run = (capacity and read_capacity_run(folder)) or read_run(folder)
    rules = _stored_rules([run])
    found = judge([run], rules, list(run.manifest.notes))
    output.print()
    _show(found, rules)
    if run.manifest.shards > 1:
        say(f"That is shard {run.manifest.shard} alone. `pqtls check` judges all shards together.")
    return found.passed


def _tables(shards: Sequence[Run]) -> Tables:
    return OF_CAPACITY if isinstance(shards[0].manifest, CapacityManifest) else OF_LATENCY


def _stored_rules(shards: Sequence[Run]) -> tuple[Rule, ...]:
    texts = [text for run in shards for text in run.manifest.expect]
    with at(f"The rules of {shards[0].folder}"):
        return read_rules(catalogue_of(shards), texts, _tables(shards))


def _with_rules(
    shards: Sequence[Run], expect: Sequence[str]
) -> list[tuple[Sequence[Run], Sequence[Rule]]]:
    """A folder's latency run and its capacity run, each with the rules on its own columns."""
    folder = shards[0].folder
    parts = [shards] if shards[0].manifest.scenario.cells else []
    parts += [[own] for run in shards if (own := read_capacity_run(run.folder))]
    if not parts:
        raise PqtlsError(
            f"{folder} holds only a bench, and rules are about the cells of a run. To judge a "
            "bench, give it to `pqtls compare` with an earlier one."
        )
    tables = {name: columns for part in parts for name, columns in _tables(part).items()}
    with at("--expect"):
        given = read_rules(catalogue_of(run for part in parts for run in part), expect, tables)

    def rules_of(part: Sequence[Run]) -> Sequence[Rule]:
        (columns,) = _tables(part).values()
        return [rule for rule in given if rule.column in columns] if expect else _stored_rules(part)

    if found := [(part, rules) for part in parts if (rules := rules_of(part))]:
        return found
    none = "No rule was given" if expect else f"{folder} was run with no rules"
    example = EXAMPLE if shards[0].manifest.scenario.cells else '"handshakes_per_s>=1000"'
    raise PqtlsError(f"{none}, so there is nothing to check. Add one, as in --expect {example}.")


def _value_text(miss: Miss) -> str:
    if miss.value is None:
        return f"empty ({miss.why_empty})" if miss.why_empty else "empty"
    return miss.value if isinstance(miss.value, str) else plain(miss.value)


def _show(found: Judgement, rules: Sequence[Rule], every_row: bool = False) -> None:
    listed = ", ".join(map(str, rules))
    if found.misses:
        rows = [(miss.cell_id, str(miss.rule), _value_text(miss)) for miss in found.misses]
        shown = rows if every_row or len(rows) <= MAX_ROWS else rows[:FEW_ROWS]
        print_table(("Cell", "~Missed rule", "+~Value"), shown, for_grep=True)
        print_more(len(rows) - len(shown), "which `pqtls check` lists with --all-rows")
        missed = len({miss.cell_id for miss in found.misses})
        text = f"Not met by {missed:,} of {counted(found.judged, 'cell')}: {listed}."
    elif found.passed:
        text = f"Met by {'all ' * (found.judged > 1)}{counted(found.judged, 'cell')}: {listed}."
    else:
        text = f"Not met, because the run is not whole: {listed}."
    messages.print(text, style="bold green" if found.passed else "bold red")


def _say_causes(found: Judgement, shards: Sequence[Run]) -> None:
    missed = {miss.cell_id for miss in found.misses}
    rows = (row for run in shards for row in run.summary.to_dict("records"))
    stopped = (row for row in rows if row["cell_id"] in missed and row["outcome"] != "ok")
    say_reasons(((row["cell_id"], row["reason"]) for row in stopped), next(iter(_tables(shards))))
    for run in shards:
        rated = run.summary.to_dict("records") if _tables([run]) is OF_CAPACITY else []
        bounds = (r for r in rated if r["cell_id"] in missed and r["limited_by"] in BOTTLENECKS[1:])
        for limit, ids in by_text(bounds, "limited_by"):
            say(f"{ids}: The {limit} gave out first, so the rate is only a lower bound.")
    if absent := found.unmeasured:
        more = f" and {len(absent) - MAX_NAMED:,} more" * (len(absent) > MAX_NAMED)
        say(f"Never measured: {', '.join(absent[:MAX_NAMED])}{more}.")
        if len(shards) < (total := shards[0].manifest.shards):
            say(f"The run has {total} shards. Give `pqtls check` the folders of all of them.")
    for folder in found.unfinished:
        say(warnings.unfinished(folder.parent if _tables(shards) is OF_CAPACITY else folder))
