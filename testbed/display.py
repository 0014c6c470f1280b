"""A run's results in the terminal."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import pandas as pd
from rich.text import Text

from pqtls.analysis.axes import DEFAULTS, settings_label, size_name
from pqtls.analysis.bench.results import read_bench
from pqtls.analysis.report.cells import completed, flags_of, shows_at_first_byte
from pqtls.analysis.results import Run, merged_summary, run_warnings, whole_runs
from pqtls.testbed.bench.view import show_bench
from pqtls.testbed.console import output, print_table, warn
from pqtls.testbed.display_settings import show_settings
from pqtls.testbed.display_setup import show_setup
from pqtls.testbed.figures import TIMES, bar, bold, count_text, ms_text, share_text

Row = Mapping[Any, Any]

MESSAGES = (
    ("ClientHello", "client_hello_bytes", "client"),
    ("EarlyData (not in the total)", "early_data_bytes", "client"),
    ("HelloRetryRequest", "hello_retry_bytes", "server"),
    ("ServerHello", "server_hello_bytes", "server"),
    ("EncryptedExtensions", "encrypted_extensions_bytes", "server"),
    ("CertificateRequest", "certificate_request_bytes", "server"),
    ("Certificate", "certificate_bytes", "server"),
    ("CertificateVerify", "certificate_verify_bytes", "server"),
    ("Finished", "server_finished_bytes", "server"),
    ("Certificate", "client_certificate_bytes", "client"),
    ("CertificateVerify", "client_certificate_verify_bytes", "client"),
    ("Finished", "client_finished_bytes", "client"),
)
MAX_ROWS = 120  # After a run. `pqtls report` prints them all.
MAX_NAMED = 4


def _interval(row: Row, name: str) -> str:
    low, high = row[f"{name}_low"], row[f"{name}_high"]
    if pd.isna(low) or pd.isna(row[name]):
        return ""
    return f"from {ms_text(low)}" if pd.isna(high) else f"{ms_text(low)} to {ms_text(high)}"


def _message_name(name: str, column: str, row: Row) -> str:
    if column != "certificate_bytes":
        return name
    name = "CompressedCertificate" if row["mode"] == "compressed" else name
    return f"{name} ({row['certificates']:.0f} certificates)" if row["certificates"] > 1 else name


def _show_cell(row: Row, in_lab: bool) -> None:
    link = "unshaped link" if row["link"] == "none" else f"link {row['link']}"
    link = " · ".join(filter(None, (settings_label(row), link if in_lab else "your server")))
    lanes = f" in {row['lanes']:.0f} lanes" if row["lanes"] > 1 else ""
    plural = "s" * (row["n"] != 1)
    title = Text(f"{row['kem']} × {row['sig']}", style="bold")
    output.print(Text.assemble("\n", title, f" · {link} · {row['n']:,} handshake{plural}{lanes}\n"))

    if flags := flags_of(row):
        output.print(f"  Host was {flags}.\n", style="bold yellow")
    sizes: list[Sequence[str | Text]] = []
    sent = [message for message in MESSAGES if row.get(message[1], 0) > 0]
    largest = max((row[column] for _, column, _ in sent), default=1)
    for name, column, end in sent:
        size = count_text(row[column])
        sides = (size, "") if end == "client" else ("", size)
        sizes.append((_message_name(name, column, row), *sides, bar(row[column], largest, end)))
    totals = (count_text(row["client_bytes"]), count_text(row["server_bytes"]))
    sizes.append(bold("All, with record framing", *totals, ""))
    print_table(("Bytes (median)", ">Client", ">Server", ""), sizes)
    facts: list[str] = []
    if pd.notna(row["wire_bytes"]):
        facts.append(f"{count_text(row['wire_bytes'])} bytes on the wire, with TCP and IP")
    if pd.notna(trips := row["round_trips"]):
        facts.append(f"{trips:g} round trip{'s' * (trips != 1)} for TLS")
    output.print(f"  {' · '.join(facts)}\n", style="dim")

    times: list[Sequence[str | Text]] = []
    last = [(f"Last byte of {size_name(row['response_bytes'])}", "last_byte_ms")]
    for label, time in (*TIMES, *last * bool(row["response_bytes"])):
        p50, p95 = f"{time}_p50", f"{time}_p95"
        figures = (ms_text(row[p50]), _interval(row, p50), ms_text(row[p95]), _interval(row, p95))
        times.append(bold(label, *figures) if time == "connect_ms" else (label, *figures))
    print_table(("Time (ms)", ">Median", ">95 % interval", ">p95", ">95 % interval"), times)
    if row["failures"] or row["share_over_1s"] > 0:
        output.print(
            f"  {share_text(row['share_over_1s'])} of connections took over a second · "
            f"{row['failures']:,} failed ({row['failure_rate']:.1%})"
        )


def _show_matrix(table: pd.DataFrame, several_runs: bool) -> None:
    names = {"kem": "KEM", "sig": "Signature"}
    table = table.assign(
        settings=[settings_label(r) for r in table[[*DEFAULTS]].to_dict("records")]
    )
    if table["settings"].nunique() > 1:
        names["settings"] = "Settings"
    if table["link"].nunique() > 1:
        names["link"] = "Link"
    if several_runs:
        names["run"] = "Run"
    figures: dict[str, Callable[[Row], str]] = {
        "n": lambda row: count_text(row["n"]),
        "Client\nbytes": lambda row: count_text(row["client_bytes"]),
        "Server\nbytes": lambda row: count_text(row["server_bytes"]),
    }
    if table["round_trips"].notna().any():
        figures["Round\ntrips"] = lambda row: count_text(row["round_trips"])
    figures["Connect ms\nmedian"] = lambda row: ms_text(row["connect_ms_p50"])
    figures["95 % interval"] = lambda row: _interval(row, "connect_ms_p50")
    figures["p95"] = lambda row: ms_text(row["connect_ms_p95"])
    if any(map(shows_at_first_byte, table["mode"])):
        figures["First byte\nms"] = lambda row: ms_text(row["first_byte_ms_p50"])
    if table["share_over_1s"].any():
        figures["Over\n1 s"] = lambda row: share_text(row["share_over_1s"])
    if table["failures"].any():
        figures["Failed"] = lambda row: count_text(row["failures"])
    if any(map(flags_of, table.to_dict("records"))):
        figures["Host was"] = flags_of
    rows = [
        (*(row[name] or "plain" for name in names), *(figure(row) for figure in figures.values()))
        for row in table.to_dict("records")
    ]
    link, settings = ("" if name in names else table[name].iloc[0] for name in ("link", "settings"))
    title = " · ".join(filter(None, (f"Link {link}" * (link not in ("", "none")), settings)))
    output.print(f"\n{title}\n" if title else "", style="bold")
    print_table((*names.values(), *(f">{heading}" for heading in figures)), rows)


def by_text(rows: Iterable[Row], column: str, name: str = "cell_id") -> Iterable[tuple[str, str]]:
    """Each distinct text, with the cells that have it."""
    cells = defaultdict(list)
    for row in rows:
        cells[row[column]].append(row[name])
    for text, ids in cells.items():
        more = f" and {len(ids) - MAX_NAMED:,} more" if len(ids) > MAX_NAMED else ""
        yield text, ", ".join(ids[:MAX_NAMED]) + more


def show(
    runs: Sequence[Run], *, every_row: bool = False, cells: bool = True, benches: bool = True
) -> bool:
    """Prints the results, and returns whether nothing of what it printed has failed."""
    passed = []
    if cells and (with_cells := [run for run in runs if run.manifest["scenario"]["cells"]]):
        passed.append(_show_cells(with_cells, every_row))
    if benches:
        passed += map(show_bench, filter(None, (read_bench(run.folder) for run in runs)))
    for text in run_warnings(runs):
        warn(text)
    return all(passed)


def _show_cells(runs: Sequence[Run], every_row: bool) -> bool:
    summary = completed(merged_summary(runs))
    wholes = whole_runs(runs)
    good = summary[summary["outcome"] == "ok"]
    if len(summary) == len(good) == 1:
        _show_cell(good.to_dict("records")[0], "server" not in runs[0].manifest)
    elif len(good):
        _show_matrix(good if every_row else good.head(MAX_ROWS), len(wholes) > 1)
        if len(good) > MAX_ROWS and not every_row:
            output.print(f"  … and {len(good) - MAX_ROWS:,} more, in summary.csv.")
    for whole in wholes:
        own = summary[summary["run"].isin([str(run.folder) for run in whole])]
        if any((own[axis] != default).any() for axis, default in DEFAULTS.items()):
            about = f" in {whole[0].folder}" * (len(wholes) > 1)
            show_settings(own, about, None if every_row else MAX_ROWS)
    rows = summary.to_dict("records")
    for outcome, colour in (("unsupported", "yellow"), ("failed", "red")):
        for reason, cells in by_text((row for row in rows if row["outcome"] == outcome), "reason"):
            output.print(Text.assemble("\n", (outcome, f"bold {colour}"), f" {cells}\n  {reason}"))
    if len(summary) != 1:
        counts = summary["outcome"].value_counts()
        outcomes = "".join(f" · {count:,} {outcome}" for outcome, count in counts.items())
        output.print(f"\n{len(summary):,} cells{outcomes}")
    show_setup([whole[0] for whole in wholes])

    doubtful = [row for row in rows if row["warnings"]]
    for row in doubtful[:MAX_NAMED]:
        warn(f"{row['cell_id']}: {row['warnings']}")
    if len(doubtful) > MAX_NAMED:
        warn(f"{len(doubtful) - MAX_NAMED:,} more cells have one: see `warnings` in summary.csv.")
    return not (summary["outcome"] == "failed").any()
