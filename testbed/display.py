"""A run's results in the terminal."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import pandas as pd
from rich.text import Text

from pqtls.analysis.results import Run, merged_summary, run_warnings
from pqtls.testbed.console import output, print_table, warn
from pqtls.testbed.figures import TIMES, bar, bold, count_text, ms_text

Row = Mapping[Any, Any]

MESSAGES = (
    ("ClientHello", "client_hello_bytes", "client"),
    ("ServerHello", "server_hello_bytes", "server"),
    ("EncryptedExtensions", "encrypted_extensions_bytes", "server"),
    ("Certificate", "certificate_bytes", "server"),
    ("CertificateVerify", "certificate_verify_bytes", "server"),
    ("Finished", "server_finished_bytes", "server"),
    ("Finished", "client_finished_bytes", "client"),
)
MAX_ROWS = 120  # After a run. `pqtls report` prints them all.
MAX_NAMED = 4


def _share(value: float) -> str:
    return "–" if pd.isna(value) else f"{value:.1%}"


def _interval(row: Row, name: str) -> str:
    low, high = row[f"{name}_low"], row[f"{name}_high"]
    if pd.isna(low) or pd.isna(row[name]):
        return ""
    return f"from {ms_text(low)}" if pd.isna(high) else f"{ms_text(low)} to {ms_text(high)}"


def _show_cell(row: Row) -> None:
    link = "unshaped link" if row["link"] == "none" else f"link {row['link']}"
    lanes = f" in {row['lanes']:.0f} lanes" if row["lanes"] > 1 else ""
    plural = "s" * (row["n"] != 1)
    title = Text(f"{row['kem']} × {row['sig']}", style="bold")
    output.print(Text.assemble("\n", title, f" · {link} · {row['n']:,} handshake{plural}{lanes}\n"))

    sizes: list[Sequence[str | Text]] = []
    largest = max(row[column] for _, column, _ in MESSAGES)
    for name, column, end in MESSAGES:
        size = count_text(row[column])
        sides = (size, "") if end == "client" else ("", size)
        sizes.append((name, *sides, bar(row[column], largest, end)))
    totals = (count_text(row["client_bytes"]), count_text(row["server_bytes"]))
    sizes.append(bold("All, with record framing", *totals, ""))
    print_table(("Bytes (median)", ">Client", ">Server", ""), sizes)
    facts = [f"{count_text(row['wire_bytes'])} bytes on the wire, with TCP and IP"]
    if pd.notna(trips := row["round_trips"]):
        facts.append(f"{trips:g} round trip{'s' * (trips != 1)} for TLS")
    output.print(f"  {' · '.join(facts)}\n", style="dim")

    times: list[Sequence[str | Text]] = []
    for label, time in TIMES:
        p50, p95 = f"{time}_p50", f"{time}_p95"
        figures = (ms_text(row[p50]), _interval(row, p50), ms_text(row[p95]), _interval(row, p95))
        times.append(bold(label, *figures) if time == "connect_ms" else (label, *figures))
    print_table(("Time (ms)", ">Median", ">95 % interval", ">p95", ">95 % interval"), times)
    if row["failures"] or row["share_over_1s"] > 0:
        output.print(
            f"  {_share(row['share_over_1s'])} of connections took over a second · "
            f"{row['failures']:,} failed ({row['failure_rate']:.1%})"
        )


def _show_matrix(table: pd.DataFrame, several_runs: bool) -> None:
    names = {"kem": "KEM", "sig": "Signature"}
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
    if table["share_over_1s"].any():
        figures["Over\n1 s"] = lambda row: _share(row["share_over_1s"])
    if table["failures"].any():
        figures["Failed"] = lambda row: count_text(row["failures"])
    rows = [
        (*(row[name] for name in names), *(figure(row) for figure in figures.values()))
        for row in table.to_dict("records")
    ]
    link = "" if "link" in names or table["link"].iloc[0] == "none" else table["link"].iloc[0]
    output.print(f"\nLink {link}\n" if link else "", style="bold")
    print_table((*names.values(), *(f">{heading}" for heading in figures)), rows)


def _by_text(rows: Iterable[Row], column: str) -> Iterable[tuple[str, str]]:
    """Each distinct text, with the cells that have it."""
    cells = defaultdict(list)
    for row in rows:
        cells[row[column]].append(row["cell_id"])
    for text, ids in cells.items():
        more = f" and {len(ids) - MAX_NAMED:,} more" if len(ids) > MAX_NAMED else ""
        yield text, ", ".join(ids[:MAX_NAMED]) + more


def _show_setup(run: Run) -> None:
    versions, host = run.manifest["versions"], run.manifest["hosts"]["client"]
    upstream = {name: text.partition("-")[0].rpartition(":")[2] for name, text in versions.items()}
    software = " · ".join(
        f"{name} {upstream[name.lower()]}" for name in ("OpenSSL", "nginx", "liboqs", "tshark")
    )
    client, server = (run.manifest["providers"][end]["description"] for end in ("client", "server"))
    provider = client if client == server else f"client: {client} · server: {server}"
    backend = f" · link by {run.manifest['link_backend']}" if run.manifest["link_backend"] else ""
    machine = f"{host['cpu'] or host['architecture']}, {host['cpus']} cores{backend}"
    output.print(f"\n{software}\n{provider}\n{machine} · seed {run.manifest['seed']}", style="dim")


def show(runs: Sequence[Run], *, every_row: bool = False) -> bool:
    """Prints the results, and returns whether no cell failed."""
    summary = merged_summary(runs)
    good = summary[summary["outcome"] == "ok"]
    if len(summary) == len(good) == 1:
        _show_cell(good.to_dict("records")[0])
    elif len(good):
        _show_matrix(good if every_row else good.head(MAX_ROWS), not summary["cell_id"].is_unique)
        if len(good) > MAX_ROWS and not every_row:
            output.print(f"  … and {len(good) - MAX_ROWS:,} more, in summary.csv.")
    rows = summary.to_dict("records")
    for outcome, colour in (("unsupported", "yellow"), ("failed", "red")):
        for reason, cells in _by_text((row for row in rows if row["outcome"] == outcome), "reason"):
            output.print(Text.assemble("\n", (outcome, f"bold {colour}"), f" {cells}\n  {reason}"))
    if len(summary) != 1:
        counts = summary["outcome"].value_counts()
        outcomes = "".join(f" · {count:,} {outcome}" for outcome, count in counts.items())
        output.print(f"\n{len(summary):,} cells{outcomes}")
    _show_setup(runs[0])

    doubtful = [row for row in rows if row["warnings"]]
    for row in doubtful[:MAX_NAMED]:
        warn(f"{row['cell_id']}: {row['warnings']}")
    if len(doubtful) > MAX_NAMED:
        warn(f"{len(doubtful) - MAX_NAMED:,} more cells have one: see `warnings` in summary.csv.")
    for text in run_warnings(runs):
        warn(text)
    return not (summary["outcome"] == "failed").any()
