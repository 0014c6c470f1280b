"""An emulated microcontroller's results in the terminal."""

from collections.abc import Callable

import pandas as pd

from pqtls.analysis.model.bench import BenchHost
from pqtls.analysis.predict.device.operations import ENOUGH_FOR_A_TAIL, rows_of
from pqtls.analysis.predict.device.variation import varies
from pqtls.analysis.store.bench_results import Bench
from pqtls.analysis.tables.bench.precision import Row, figure_text
from pqtls.testbed.cli.views.bench.table import MESSAGE, Columns, print_rows, texts_of
from pqtls.testbed.cli.views.figures import count_text
from pqtls.testbed.console import output
from pqtls.testbed.scenario.values.targets import written


def _ms(column: str) -> Callable[[Row], str]:
    return lambda row: figure_text(row[column] / 1000)


def _count(column: str) -> Callable[[Row], str]:
    return lambda row: count_text(row[column])


def _fits(row: Row) -> str:
    over = {"RAM": row["ram_over_bytes"], "flash": row["flash_over_bytes"]}
    short = [f"{size:,.0f} B more {what}" for what, size in over.items() if size]
    return f"no: {', '.join(short)}" if short else "yes"


_COSTS: Columns = {
    ">Mean\nms": _ms("mean_us"),
    ">Median\ncycles": _count("cycles"),
    ">Energy\nmJ": _ms("energy_uj"),
    ">n": _count("n"),
    ">Stack\nbytes": _count("stack_bytes"),
    "+>Heap\nbytes": _count("heap_bytes"),
    "+>All RAM\nbytes": _count("ram_bytes"),
    "+>Flash\nbytes": _count("flash_bytes"),
    "+~Fits": _fits,
}
_TAIL: Columns = {
    ">n": _count("n"),
    **{f">{word}\nms": _ms(f"{word.lower()}_us") for word in ("Min", "Median", "Mean")},
    **{f">{word}\nms": _ms(f"{word.lower()}_us") for word in ("p95", "p99", "Max")},
    ">Rejections\nmean": lambda row: figure_text(row["rejections_mean"]),
    "+>most": _count("rejections_max"),
}


def _print(title: str, table: pd.DataFrame, names: Columns, figures: Columns) -> None:
    sizes = MESSAGE if table["message_bytes"].nunique() > 1 else {}
    print_rows(title, table, names | sizes, figures)


def show_chip(name: str, host: BenchHost, bench: Bench) -> None:
    assert host.chip
    table = bench.operations
    table = table[(table["host"] == name) & (table["outcome"] == "ok")]
    settings = written(host.chip)
    output.print(f"\n{name}: an EMULATED {host.cpu} at {settings['clock']}", style="bold")
    output.print(
        f"{settings['ram']} of RAM, {settings['flash']} of flash, a {settings['multiplier']}-cycle "
        f"multiplier, GCC {host.versions['gcc']} with {settings['flags']}",
        style="dim",
    )
    for kind, noun in (("kem", "KEM"), ("sig", "Signature")):
        names = texts_of(algorithm=noun, operation="Operation")
        _print(f"{noun}s, emulated", table[table["kind"] == kind], names, _COSTS)
    sampling = table[table["rejections_mean"].notna()]
    _print("Signing with rejections, emulated", sampling, texts_of(algorithm="Signature"), _TAIL)
    output.print(
        f"\nEnergy is an estimate: the time × {settings['power']}. All RAM is the stack, the heap, "
        "static data, and the operation's keys and output, but not its message.",
        style="dim",
    )
    few = rows_of(table[table["n"] < ENOUGH_FOR_A_TAIL])
    if unsure := [f"{row['algorithm']} {row['operation']}" for row in few if varies(row)]:
        output.print(
            f"These may vary widely from call to call, and have fewer than {ENOUGH_FOR_A_TAIL} "
            f"calls: {', '.join(dict.fromkeys(unsure))}. A longer --budget gives more."
        )
