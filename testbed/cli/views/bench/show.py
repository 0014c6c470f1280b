"""The results of `pqtls bench` in the terminal."""

from collections.abc import Callable, Sequence

import pandas as pd
from rich.text import Text

from pqtls.analysis.model.algorithms import shipped_catalogue
from pqtls.analysis.model.bench import BenchHost
from pqtls.analysis.model.plural import counted
from pqtls.analysis.report.device.anomalies.anomaly import TITLES
from pqtls.analysis.report.device.anomalies.search import in_bench
from pqtls.analysis.report.device.names import Names
from pqtls.analysis.store.bench_evidence import SMALLEST_MESSAGE_BYTES
from pqtls.analysis.store.bench_results import ESTIMATE, MEASURED, Bench
from pqtls.analysis.tables.bench.precision import (
    Row,
    bounds_us,
    figure_text,
    interval_text,
    spread_text,
)
from pqtls.analysis.tables.bench.warnings import repeats
from pqtls.analysis.tables.statistics.rounding import UNKNOWN, rounded
from pqtls.analysis.tables.warnings import bundled_provider
from pqtls.testbed.cli.views.bench.chip import show_chip
from pqtls.testbed.cli.views.bench.published import show_published
from pqtls.testbed.cli.views.bench.table import DOUBTS, MESSAGE, Columns, print_rows, texts_of
from pqtls.testbed.cli.views.cells import MAX_ROWS, print_more
from pqtls.testbed.cli.views.figures import count_text, print_remarks
from pqtls.testbed.console import output

MAX_PARTS = 4
_KINDS = {
    "kem": ("KEM", ("keygen", "import", "encaps", "decaps"), "ciphertext_bytes"),
    "sig": ("Signature", ("keygen", "import", "sign", "verify"), "signature_bytes"),
}


def _median(row: Row) -> str:
    low, high = bounds_us(row)
    return figure_text(row["median_us"]) if low is None else rounded(row["median_us"], low, high)[0]


def _energy(table: pd.DataFrame, heading: str, column: str) -> tuple[str, Callable[[Row], str]]:
    """An estimate is marked in the heading if all are such, and otherwise in its row."""
    if (table["energy_basis"][table[column].notna()] == ESTIMATE).all():
        return f"{heading} µJ\n(estimate)", lambda row: figure_text(row[column], row)

    def text(row: Row) -> str:
        estimate = bool(row["energy_basis"] == ESTIMATE and pd.notna(row[column]))
        return figure_text(row[column], row) + " (estimate)" * estimate

    return f"{heading}\nµJ", text


def _costs(table: pd.DataFrame) -> Columns:
    """Those that any row has."""
    interval = "+>95 % interval\nµs" if table["stretches"].count() else "+>Older interval\nµs"
    table = table.assign(p25_us=table["p25_us"].where(table["median_us_low"].isna()))
    table = table.assign(power_w=table["power_w"].where(table["energy_basis"] == MEASURED))
    columns: dict[str, tuple[str, Callable[[Row], str]]] = {
        "median_us": (">Median\nµs", _median),
        "median_us_low": (interval, lambda row: interval_text(row) or UNKNOWN),
        "p25_us": ("+>Middle half\nof calls, µs", lambda row: spread_text(row) or UNKNOWN),
        "p99_us": (">p99\nµs", lambda row: figure_text(row["p99_us"], row)),
        "n": (">n", lambda row: count_text(row["n"])),
        "cycles": (">Cycles", lambda row: count_text(row["cycles"])),
        "stack_bytes": (">Stack\nbytes", lambda row: count_text(row["stack_bytes"])),
        "heap_bytes": ("+>Heap\nbytes", lambda row: count_text(row["heap_bytes"])),
        "sent_bytes": (">Sent\nbytes", lambda row: count_text(row["sent_bytes"])),
        "energy_uj": _energy(table, ">Computing", "energy_uj"),
        "energy_with_idle_uj": _energy(table, "+>With idle", "energy_with_idle_uj"),
        "power_w": (
            ">Power\nW",
            lambda row: figure_text(row["power_w"]) if row["energy_basis"] == MEASURED else UNKNOWN,
        ),
        "radio_estimate_uj": (
            ">Radio µJ\n(estimate)",
            lambda r: figure_text(r["radio_estimate_uj"]),
        ),
    }
    return dict(column for name, column in columns.items() if table.get(name, pd.Series()).count())


def _side_by_side(kind: str, title: str, table: pd.DataFrame) -> None:
    noun, operations, made = _KINDS[kind]
    names = ["algorithm", "code"]
    texts = [figure_text(row["median_us"], row) for row in table.to_dict("records")]
    times = table.assign(text=texts).pivot_table("text", names, "operation", "first", sort=False)
    facts = table.groupby(names, sort=False).agg(
        {"public_key_bytes": "first", made: "first", "stack_bytes": "max", "n": "min"}
        | dict.fromkeys(DOUBTS, "max")
    )
    columns: Columns = {}
    for name in (name for name in operations if name in times):
        columns[f">{name}\nµs"] = lambda row, name=name: row[name]  # type: ignore[misc]
    for name, heading in (
        *(("public_key_bytes", "Public key\nbytes"), (made, f"{made[:-6].title()}\nbytes")),
        *(("stack_bytes", "Stack\nbytes"), ("n", "Least\nn")),
    ):
        columns[f">{heading}"] = lambda row, name=name: count_text(row[name])  # type: ignore[misc]
    rows = facts.join(times.fillna(UNKNOWN)).reset_index()
    print_rows(f"{title}: medians", rows, texts_of(algorithm=noun, code="Code"), columns)


def _show_operations(table: pd.DataFrame, messages: Sequence[int]) -> None:
    sizes = table["message_bytes"].fillna(SMALLEST_MESSAGE_BYTES)
    for kind, (noun, _, _) in _KINDS.items():
        for size in dict.fromkeys((SMALLEST_MESSAGE_BYTES, *sorted(messages))):
            own = table[(table["kind"] == kind) & (sizes == size)]
            title = f"{noun}s"
            if size != SMALLEST_MESSAGE_BYTES:
                title += f", for a message of {counted(size, 'byte')}"
            if len(own) > MAX_ROWS:
                _side_by_side(kind, title, own)
            else:
                print_rows(title, own, texts_of(operation="Operation"), _costs(own), by_code=True)
    own = table[(table["kind"] == "aead") & (table["operation"] == "seal")]
    print_rows("AEADs: sealing", own, MESSAGE, _costs(own), by_code=True)


def _show_profile(table: pd.DataFrame) -> None:
    names = ["algorithm", "implementation", "operation"]

    def largest(shares: "pd.Series[float]") -> str:
        top = shares.groupby(table["part"]).sum().nlargest(MAX_PARTS)
        return " · ".join(f"{part} {share:.0%}" for part, share in top.items() if share >= 0.005)

    parts = table.groupby(names, sort=False)["share"].agg(largest).reset_index()
    headings = {name: name.title() for name in names}
    print_rows(
        "Where the time goes",
        parts,
        texts_of(**headings),
        texts_of(share="~Largest parts"),
        MAX_ROWS,
    )


def _show_exchanges(handshakes: pd.DataFrame, suites: pd.DataFrame) -> None:
    sides = handshakes[handshakes["side"].isin(("client", "server"))]
    sides = sides if len(sides) <= MAX_ROWS else sides[sides["side"] == "client"]
    columns = _costs(sides)
    columns[">Primitives\nµs"] = lambda row: figure_text(row["kem_us"] + row["sig_us"], row)
    print_rows(
        "TLS 1.3 handshakes, in memory",
        sides,
        texts_of(kem="KEM", sig="Signature", side="Side"),
        columns,
        MAX_ROWS,
    )
    ran = (row for row in shipped_catalogue() if (handshakes[row.kind] == row.name).any())
    names = (row.name for row in ran if row.source == "provider")
    if text := bundled_provider(names, "The bench cannot load another."):
        output.print(f"\n{text}", style="dim")
    both = suites[suites["side"] == "both"]
    columns = texts_of(kem="KEM", sig="Signature", aead="AEAD")
    columns |= MESSAGE if both["message_bytes"].nunique() > 1 else {}
    print_rows("Suites (not TLS): both sides together", both, columns, _costs(both), MAX_ROWS)


def _show_host(name: str, host: BenchHost, bench: Bench) -> None:
    tables = (bench.operations, bench.handshakes, bench.suites)
    operations, handshakes, suites = (
        t[(t["host"] == name) & (t["outcome"] == "ok")] for t in tables
    )
    emulated = "EMULATED on " * host.emulated
    output.print(f"\n{name}: {emulated}{host.cpu or host.architecture}", style="bold")
    _show_operations(operations, host.messages)
    _show_profile(bench.profile[bench.profile["host"] == name])
    _show_exchanges(handshakes, suites)
    output.print()
    if repeated := repeats(host):
        output.print(f"Disturbed, and measured again: {repeated}.", style="dim")
    switches = {"Turbo": host.turbo, "SMT": host.smt}
    if states := [
        f"{what} was {('off', 'on')[on]}." for what, on in switches.items() if on is not None
    ]:
        output.print(" ".join(states), style="dim")
    if host.counters_note:
        output.print(f"No cycles: {host.counters_note}.", style="dim")
    if host.meter:
        output.print(f"Energy is measured by {host.meter}, above idle.", style="dim")
    else:
        power_w = host.power_w
        rest = f"Energy is an estimate, from {power_w:g} W." if power_w else "--power estimates it."
        output.print(f"Energy is not measured. {host.meter_note} {rest}", style="dim")


def _failures(bench: Bench) -> Sequence[Row]:
    """What failed, and why."""
    names = ("host", "algorithm", "implementation", "kem", "sig", "aead", "operation")
    known = Names(bench.catalogue)

    def what(row: Row) -> str:
        if "algorithm" in row:
            row = {**row, "algorithm": known.in_full(row["kind"], row["algorithm"])}
        return " ".join(row[name] for name in names if pd.notna(row.get(name)))

    return [
        {"what": what(row), "reason": row["reason"]}
        for table in (bench.operations, bench.handshakes, bench.suites)
        for row in table[table["outcome"] == "failed"].to_dict("records")
    ]


def _show_anomalies(bench: Bench) -> None:
    for name, (search, outline) in in_bench(bench).items():
        if outline:
            output.print(Text.assemble("\n", (f"Anomalies on {name}: ", "bold"), outline))
        for each in search.found[:MAX_ROWS]:
            output.print(
                Text.assemble("  ", (f"{TITLES[each.check]}. ", "yellow"), each.evidence), hang=4
            )
        print_more(len(search.found) - MAX_ROWS, "in the report")


def show_bench(bench: Bench) -> bool:
    """Prints the results, and returns whether no job failed."""
    for name, host in bench.manifest.hosts.items():
        (show_chip if host.chip else _show_host)(name, host, bench)
    show_published(bench)
    _show_anomalies(bench)
    print_remarks("failed", failed := _failures(bench), "reason", "in the CSV files", "what")
    return not failed
