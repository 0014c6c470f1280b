"""A run's results in the terminal."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from rich.text import Text

from pqtls.analysis.model.algorithms import AS_SHIPPED
from pqtls.analysis.model.axes import size_name
from pqtls.analysis.model.plural import counted
from pqtls.analysis.report import deadlines
from pqtls.analysis.report.cells import Cell, cells_of, mode_of, over_quic
from pqtls.analysis.report.columns import (
    COUNTS,
    SPREAD,
    WHOLE,
    by_whole_run,
    columns_of,
    filled,
    over_classical,
    round_trips,
    time_columns,
)
from pqtls.analysis.report.compared import Comparisons
from pqtls.analysis.report.environment import (
    what_is_missing,
)
from pqtls.analysis.report.findings.remarks import (
    disturbed,
    how_to_get_intervals,
    refused_early_data,
)
from pqtls.analysis.report.findings.settings import add_setting_costs
from pqtls.analysis.report.findings.transports import flattered, padding_advice
from pqtls.analysis.report.times import (
    CONNECT,
    SERVER_CPU,
    UNTIL,
    common_time,
    lacks_interval,
    median,
    rough,
    shown,
)
from pqtls.analysis.report.transports import add_transport_twins, other_warnings
from pqtls.analysis.report.wording import Words
from pqtls.analysis.store.bench_results import read_bench
from pqtls.analysis.store.capacity_results import read_capacity
from pqtls.analysis.store.run_folder import BENCH, CAPACITY
from pqtls.analysis.tables.results import Run, run_labels, run_warnings, whole_runs
from pqtls.analysis.tables.warnings import bundled_provider
from pqtls.testbed.cli.views.bench import show_bench
from pqtls.testbed.cli.views.capacity import show_capacity
from pqtls.testbed.cli.views.figures import (
    ANATOMY,
    MAX_NAMED,
    bold,
    by_text,
    count_text,
    print_columns,
    print_sizes,
    print_stopped,
    setup_lines,
    share_text,
    times_of,
    whole_connection,
)
from pqtls.testbed.cli.views.settings import show_settings, show_transports
from pqtls.testbed.console import output, print_table, warn

MESSAGES = [entry for entry in ANATOMY if not entry[0].startswith(" ")]
MAX_ROWS = 120  # After a run. `pqtls report` prints them all.


def _message_name(name: str, column: str, row: Cell) -> str:
    if column.endswith("certificate_bytes") and "compressed" in mode_of(row):
        name = "CompressedCertificate"
    count = row["certificates"] or 1 if column == "certificate_bytes" else 1
    return f"{name} ({count:.0f} certificates)" if count > 1 else name


def _show_cell(row: Cell, in_lab: bool) -> None:
    link = "unshaped link" if row["link"] == "none" else f"link {row['link']}"
    own = "your server" + f", behind {link}" * (row["link"] != "none")
    link = " · ".join(filter(None, (row["settings"], link if in_lab else own)))
    lanes = f" in {row['lanes']:.0f} lanes" if (row["lanes"] or 1) > 1 else ""
    title = Text(f"{row['kem']} × {row['sig']}", style="bold")
    output.print(
        Text.assemble("\n", title, f" · {link} · {counted(row['n'], 'handshake')}{lanes}\n")
    )

    if flags := row["flags"]:
        output.print(f"  Host was {flags}.\n", style="bold yellow")
    sizes = [
        (_message_name(name, column, row), row[column], end)
        for name, column, end in MESSAGES
        if row[column]
    ]
    print_sizes("Bytes (median)", sizes, row)
    facts: list[str] = []
    below, counted_for = ("UDP", "in all") if over_quic(row) else ("TCP", "for TLS")
    if row["wire_bytes"] is not None:
        facts.append(f"{count_text(row['wire_bytes'])} bytes on the wire, with {below} and IP")
    if (trips := row["round_trips"]) is not None:
        facts.append(f"{trips:g} round trip{'s' * (trips != 1)} {counted_for}")
    if row["http_status"]:
        facts.append(f"HTTP status {row['http_status']:.0f}")
    output.print(
        f"  {' · '.join(facts)}",
        *_datagrams(row),
        *whole_connection(row, "on average"),
        "",
        sep="\n",
        style="dim",
    )
    if over_quic(row) and (why := row["why"]):
        output.print(f"  {why[0].upper()}{why[1:]}.\n")
    if row["kem"] == AS_SHIPPED.name:
        output.print(f"  Groups offered: {row['offered_groups']}")
        output.print(f"  Key shares sent: {row['offered_key_shares']}")
        output.print(f"  Group chosen: {row['chosen_group']}\n")

    _show_times(row)


def _datagrams(row: Cell) -> Iterator[str]:
    if row["client_datagrams"] is not None:
        up, down, first, padding, overhead = (
            count_text(row[column])
            for column in (
                *("client_datagrams", "server_datagrams", "first_flight_bytes"),
                *("padding_bytes", "quic_overhead_bytes"),
            )
        )
        yield f"  Datagrams: {up} from the client, {down} from the server"
        yield f"  In them: {padding} bytes of padding, and {overhead} of QUIC's overhead"
        yield f"  The client's first flight: {first} bytes"


def _show_times(cell: Cell) -> None:
    last = [(f"Last byte of {size_name(cell['response_bytes'])}", "last_byte_ms")]
    times = {time: label for label, time in (*times_of(cell), *last * bool(cell["response_bytes"]))}
    medians, tails = ([shown(cell, f"{time}_p{p}") for time in times] for p in (50, 95))
    columns = [
        (">Median", [each.value or "–" for each in medians]),
        (">95 % interval", [each.interval for each in medians]),
        (f">{SPREAD}", [each.spread for each in medians]),
        (">p95", [each.value or "–" for each in tails]),
        (">95 % interval", [each.interval for each in tails]),
    ]
    headings, figures = zip(*(column for column in columns if any(column[1])), strict=True)
    rows = [
        bold(label, *texts) if time == cell["time"] else (label, *texts)
        for (time, label), *texts in zip(times.items(), *figures, strict=True)
    ]
    print_table(("Time (ms)", *headings), rows)
    if cell["time"] != CONNECT:
        output.print(f"  Compare this cell by its time {UNTIL[cell['time']]}.", style="dim")
    if cell[SERVER_CPU] is not None:
        output.print(f"  {rough(cell[SERVER_CPU])} ms of server CPU a connection", style="dim")
    if cell["failures"] or cell["share_over_1s"]:
        output.print(
            f"  {share_text(cell['share_over_1s'])} of connections took over a second to connect · "
            f"{cell['failures']:,} failed ({share_text(cell['failure_rate'])})"
        )
    if cell["deadline_ms"]:
        output.print(f"  {deadlines.sentence(cell)}")


def _show_matrix(cells: Sequence[Cell], every: Sequence[Cell], runs: Sequence[Run]) -> None:
    names = {"kem": "KEM", "sig": "Signature"}
    axes = {"settings_name": "Settings", "link": "Link"}
    names |= {name: text for name, text in axes.items() if len({c[name] for c in cells}) > 1}
    if len(whole_runs(runs)) > 1:
        names["run"] = "Run"
    if any(cell["kem"] == AS_SHIPPED.name for cell in cells):
        names["chosen_group"] = "Chosen"
    sizes = {"n": "n", "client_bytes": "Client\nbytes", "server_bytes": "Server\nbytes"}
    sizes |= filled(WHOLE, cells)
    figures = columns_of(sizes | filled(round_trips(cells), cells), count_text)
    time = common_time(cells)
    figures |= time_columns(cells, time) | over_classical(cells, every, runs, time)
    over_1s = columns_of(filled({"share_over_1s": "Over\n1 s"}, cells), share_text)
    figures |= deadlines.deadline_columns(cells) or over_1s
    figures |= columns_of(filled(COUNTS, cells), count_text)
    figures |= columns_of(filled({"flags": "Host was"}, cells), lambda flags: flags or " ")
    settings, link = ("" if name in names else cells[0][name] for name in axes)
    title = " · ".join(filter(None, (f"Link {link}" * (link not in ("", "none")), settings)))
    output.print(f"\n{title}\n" if title else "", style="bold")
    right = {f">{heading}": text for heading, text in figures.items()}
    print_columns(columns_of(names, lambda name: name or "plain") | right, cells)


def _with_ids(words: Words, cells: Sequence[Cell]) -> str:
    ids = {cell["key"]: cell["cell_id"] for cell in cells}
    return "".join(word if isinstance(word, str) else ids[word] for word in words)


def _show_remarks(cells: Sequence[Cell]) -> None:
    texts = [_with_ids(padding_advice(cells), cells), disturbed(cells), refused_early_data(cells)]
    if any(cell["failures"] for cell in cells):
        texts.append(
            "On a lossy link an attempt can time out or fail, and its cell is still ok. The column "
            "reason of handshakes.csv says why each one did."
        )
    if few := list(filter(lacks_interval, cells)):
        if len(cells) == 1:
            text = "This run was too short for an interval: another run's times may differ."
        else:
            which = "any cell" if len(few) == len(cells) else counted(len(few), "cell")
            text = f"This run was too short to give {which} an interval, so their order is unsure."
        if any(shown(cell, median(cell)).spread for cell in few):
            text += "\n  The middle half is only the spread of its attempts, between the quartiles."
        texts.append(f"{text}\n  {how_to_get_intervals(few)}")
    for text in filter(None, (*texts, *deadlines.doubts(cells))):
        output.print(f"\n  {text}")


def show(runs: Sequence[Run], *, every_row: bool = False, only: str | None = None) -> bool:
    """Prints the results, and returns whether nothing of what it printed has failed.

    `only` names one experiment by its folder within a run's, which for latency is "".
    """
    passed = []
    if not only and (with_cells := [run for run in runs if run.manifest.scenario.cells]):
        passed.append(_show_cells(with_cells, every_row))
    if only in (None, CAPACITY):
        loaded = filter(None, (read_capacity(run.folder) for run in runs))
        passed += (show_capacity(each, named=len(runs) > 1) for each in loaded)
    if only in (None, BENCH):
        passed += map(show_bench, filter(None, (read_bench(run.folder) for run in runs)))
    for text in run_warnings(runs):
        warn(text)
    return all(passed)


def _show_cells(runs: Sequence[Run], every_row: bool) -> bool:
    cells, wholes = cells_of(runs), whole_runs(runs)
    labels = run_labels(run.folder for run in runs)
    good = [cell for cell in cells if cell["outcome"] == "ok"]
    if len(cells) == len(good) == 1:
        _show_cell(good[0], not runs[0].manifest.server)
    elif good:
        _show_matrix(good if every_row else good[:MAX_ROWS], cells, runs)
        if len(good) > MAX_ROWS and not every_row:
            output.print(f"  … and {len(good) - MAX_ROWS:,} more, in summary.csv.")
    for whole, own in by_whole_run(runs, cells):
        if any(cell["settings"] for cell in own):
            about = f" in {labels[whole[0].folder]}" * (len(wholes) > 1)
            compared, max_rows = Comparisons(whole), None if every_row else MAX_ROWS
            add_transport_twins(own, compared)
            show_transports(own, about, max_rows)
            add_setting_costs(own, compared)
            show_settings(own, about, max_rows)
    _show_remarks(good)
    if text := bundled_provider(name for cell in good for name in cell["in_bundled"]):
        output.print(f"\n{text}")
    print_stopped(cells)
    counts = Counter(cell["outcome"] for cell in cells)
    if len(cells) != 1:
        outcomes = "".join(f" · {count:,} {outcome}" for outcome, count in counts.most_common())
        output.print(f"\n{len(cells):,} cells{outcomes}")
    for whole in wholes:
        if missing := what_is_missing(whole):
            name = f"{labels[whole[0].folder]}: " * (len(wholes) > 1)
            output.print(f"\n{name}{missing}", style="bold yellow")
    for first, *_ in wholes:
        folder = [f"{first.folder}:"] * (len(wholes) > 1)
        output.print("", *folder, *setup_lines(first.manifest), sep="\n", style="dim")

    _warn_of_cells(cells)
    return not counts["failed"]


def _warn_of_cells(cells: Sequence[Cell]) -> None:
    """Each text once. One on a flattering window is never among those that are left out."""
    if words := flattered(cells):
        warn(f"Flattered: {_with_ids(words, cells)}")
    doubts = [{"cell_id": c["cell_id"], "text": text} for c in cells if (text := other_warnings(c))]
    told = dict(islice(by_text(doubts, "text"), MAX_NAMED))
    for text, ids in told.items():
        warn(f"{ids}: {text}")
    if more := sum(doubt["text"] not in told for doubt in doubts):
        warn(f"{more:,} more cells have one: see `warnings` in summary.csv.")
