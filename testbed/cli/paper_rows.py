"""From the folders, the columns and the rules that a user names to the rows of a figure."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import shipped_catalogue
from pqtls.analysis.report.environment import doubts, part_of_run
from pqtls.analysis.report.paper.apart import unshown
from pqtls.analysis.report.paper.costs import add_costs
from pqtls.analysis.report.paper.names import label, listed, typed, value_of, values_in
from pqtls.analysis.report.paper.quantities import COSTS, Row, is_exact, is_good
from pqtls.analysis.report.paper.sources import TABLES, Source, source_of_files, sources_of
from pqtls.analysis.store import link_numbers
from pqtls.analysis.tables.results import (
    Run,
    about_the_set,
    catalogue_of,
    distinct,
    read_capacity_run,
    read_run,
    whole_runs,
)
from pqtls.analysis.tables.warnings import host_warnings
from pqtls.testbed.cli.where import parts_of, selected
from pqtls.testbed.console import say, warn
from pqtls.testbed.scenario.values.rules import read_column
from pqtls.testbed.scenario.values.text import at, choose, split_list

MAX_NAMED, MAX_REASONS = 4, 8
_OTHER_NAMES = {
    **{"signature": "sig", "rtt": "rtt_ms", "rate": "rate_kbit", "client": "client_stack"},
    **{"response": "response_bytes", "padding": "padded_to_bytes", "mtu": "mtu_bytes"},
}
_ROWS_OF = {"handshakes": "summary.csv", "samples": "operations.csv"}
_WITH_DETAILS = (["operations", "samples"], ["capacity", "load"])
_WHY = {
    "too few": "the sample is too small for {}",
    "timed out": "{} falls on an attempt that timed out",
    "unanswered": "{} falls on a connection that got no response",
    "no baseline": "{} needs another, classical pair with the same link and settings",
    "empty": "{} is empty",
}


class Chosen(NamedTuple):
    source: Source
    rows: list[Row]
    columns: dict[str, list[str]]  # By flag.
    runs: Sequence[Run]


def _open(paths: Sequence[Path]) -> tuple[list[Source], list[Run]]:
    if files := [path for path in paths if path.suffix.lower() == ".csv" and not path.is_dir()]:
        if len(files) < len(paths):
            raise PqtlsError("Name the folders of runs, or CSV files, but not both.")
        if lost := next((path for path in files if not path.exists()), None):
            raise PqtlsError(f"There is no file {lost}. `pqtls budget --csv` prints one.")
        files = list({path.resolve(): path for path in files}.values())
        source = source_of_files(files, shipped_catalogue())
        return [source] * bool(source.rows), []
    runs = [read_run(folder) for folder in distinct(paths)]
    sources = sources_of(runs)
    for text in about_the_set(runs):
        warn(text)
    for whole in whole_runs(runs):
        if not all(run.manifest.finished for run in whole) and (part := part_of_run(whole)):
            warn(f"{whole[0].folder} is not whole ({part}), so its figures may still change.")
    return sources, runs


def _column(text: str, sources: Sequence[Source]) -> str:
    known = [column for source in sources for column in source.columns]
    name = re.sub("[ -]", "_", text.lower())
    if name not in known and _OTHER_NAMES.get(name) in known:
        return _OTHER_NAMES[name]
    return read_column(text, {source.file: source.columns for source in sources})


def _takes(source: Source, where: Sequence[str]) -> bool:
    try:
        parts_of(where, source.rows, source.file)
    except PqtlsError:
        return False
    return True


def _source(sources: Sequence[Source], named: Sequence[str], where: Sequence[str]) -> Source:
    """The one that has the columns. Single attempts are only for what the others lack."""
    able = [source for source in sources if set(named) <= set(source.columns)]
    if not able:
        homes = {n: next(s.file for s in sources if n in s.columns) for n in named}
        raise PqtlsError(
            f"No one table has {', '.join(homes)}: "
            f"{', '.join(f'{name} is in {file}' for name, file in homes.items())}. "
            "Name columns of one table."
        )
    able = [source for source in able if _takes(source, where)] or able[:1]
    able = [s for s in able if not s.sampled or set(s.sampled) & set(named)] or able
    names = [source.name for source in able]
    if not names[1:] or names[0] == "summary" or names in _WITH_DETAILS:
        return able[0]
    raise PqtlsError(
        f"{' and '.join(source.file for source in able)} each have these columns. Add "
        f"{' or '.join(f'--from {source.name}' for source in able)}."
    )


def choose_rows(
    paths: Sequence[Path],
    flags: Mapping[str, Sequence[str]],
    where: Sequence[str],
    table: str | None,
    sampled: bool | None,
) -> Chosen:
    """`flags` has the texts that name columns. `sampled`: single attempts always, or never."""
    with at("--from"):
        table = table and choose("table", table, TABLES)
    every, runs = _open(paths)
    if not every:
        raise PqtlsError(f"{paths[0]} has no figures yet. Let it measure, or name another run.")
    sources = [s for s in every if sampled in (None, bool(s.sampled)) and table in (None, s.name)]
    if not sources:
        able = [source.name for source in every if sampled in (None, bool(source.sampled))]
        if not able:
            raise PqtlsError(f"{paths[0]} has no single attempts, which a distribution needs.")
        raise PqtlsError(f"--from {table} has nothing for this. Choose from {', '.join(able)}.")
    columns: dict[str, list[str]] = {}
    for flag, texts in flags.items():
        with at(flag):
            names = (_column(name, sources) for text in texts for name in split_list(text))
            columns[flag] = list(dict.fromkeys(names))
    named = [name for names in columns.values() for name in names]
    if twice := next((name for name in named if named.count(name) > 1), None):
        both = " and ".join(flag for flag, names in columns.items() if twice in names)
        raise PqtlsError(f"{both} both name {twice}. Give each column to one of them.")
    if runs and any(name in text.lower() for name in COSTS for text in (*named, *where)):
        add_costs(runs, next((each.rows for each in every if each.name == "summary"), ()))
    source = _source(sources, named, where)
    if source.sampled and not _takes(source, where):
        say("--where chooses whole rows. Warm-ups and disturbed attempts are left out already.")
    rows = selected(source.rows, where, catalogue_of(runs), _ROWS_OF.get(source.name, source.file))
    return Chosen(source, rows, columns, runs)


def name_of(row: Row, source: Source) -> str:
    """For a message."""
    own = row.get("cell_id") or row.get("choice")
    parts = [own] if own else [row.get(axis) for axis in source.axes if axis not in ("kind", "run")]
    if row.get("load_share") is not None:
        parts.append(f"at {label('load_share', row['load_share'])}")
    if any(other["run"] != row["run"] for other in (source.rows[0], source.rows[-1])):
        parts.append(f"in {row['run']}")
    return " ".join(typed(part) for part in parts if part is not None)


def say_missing(source: Source, missing: Iterable[tuple[Row, str, str]]) -> None:
    """Each has its row, its column, and the word of `why_missing`."""
    names: dict[str, dict[str, None]] = defaultdict(dict)
    for row, column, word in missing:
        why = _WHY[word].format(column) if word in _WHY else word
        reason = "" if is_good(row) or not row.get("reason") else f" {row['reason']}"
        names[f"({why}): \0.{reason}"][name_of(row, source)] = None
    for text, own in list(names.items())[:MAX_REASONS]:
        say("No figure " + text.replace("\0", listed(list(own), MAX_NAMED), 1))
    if rest := sum(map(len, list(names.values())[MAX_REASONS:])):
        say(f"No figure for {rest:,} more. `pqtls table` with --value outcome,reason lists them.")


def warn_of(chosen: Chosen, shown: Sequence[str], figures: Sequence[str]) -> None:
    """Of what a reader of the `figures` cannot see."""
    source, good = chosen.source, list(filter(is_good, chosen.rows))
    if axes := unshown(source, good, shown):
        parts = (f"{axis} ({listed(values_in(good, axis), MAX_NAMED)})" for axis in axes)
        warn(
            f"The figures also differ in {' and in '.join(parts)}, which no reader can see. "
            "Show that too, fix it with --where, or say so in the caption."
        )
    if "round_trips" in figures and len(values_in(good, "transport")) > 1:
        warn("round_trips leaves out TCP's own. Beside QUIC, all_round_trips compares fairly.")
    added = [name for name in shown if name in link_numbers.COLUMNS]
    if added and any(row.get("_real_path") and value_of(row, added[0]) is not None for row in good):
        warn(f"{added[0]} is only what the link added to a real network. Say so in the caption.")
    if any(not is_exact(name) and source.is_number(name) for name in figures):
        runs = chosen.runs if "cell_id" in source.columns else ()
        cells = [row | {"load_share": None} for row in good]  # A step has its cell's warnings.
        name = partial(name_of, source=source)
        warn_of_times(cells, name, runs, of_capacity=source.name in ("capacity", "load"))


def warn_of_times(
    rows: Sequence[Row], name: Callable[[Row], str], runs: Sequence[Run], *, of_capacity: bool
) -> None:
    """Repeats what the runs said against the times of these rows."""
    if doubted := {name(row): row["warnings"] for row in rows if row.get("warnings")}:
        first, *others = doubted
        more = f" The column `warnings` also doubts {listed(others, MAX_NAMED)}."
        warn(f"{first}: {doubted[first]}{more * bool(others)}")
    if of_capacity:
        runs = [own for run in runs if (own := read_capacity_run(run.folder))]
    links = {row.get("link") for row in rows}
    for run in (run for run in runs if of_capacity or run.manifest.cells):
        elsewhere = tuple(f"Link {link}: " for link in run.manifest.scenario.links.keys() - links)
        noted = (text for text in run.manifest.warnings if not text.startswith(elsewhere))
        for text in (*doubts(run), *host_warnings(run.folder, run.manifest), *noted):
            warn(text)
