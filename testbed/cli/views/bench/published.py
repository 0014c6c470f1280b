"""How a bench compares with the papers, in the terminal. The dashboard has every figure."""

from pqtls.analysis.report.device.names import Names
from pqtls.analysis.report.device.published import beside_papers
from pqtls.analysis.report.device.rows import Row, records
from pqtls.analysis.store.bench_results import Bench
from pqtls.analysis.tables.bench.precision import significant
from pqtls.analysis.tables.statistics.rounding import UNKNOWN
from pqtls.testbed.console import output, print_table


def _show_orders(orders: list[Row]) -> None:
    headings = ("Order in", ">Compared", ">Rank\ncorrelation", ">Median\nratio")
    rows = [
        (
            *(order["work"], str(order["count"])),
            UNKNOWN if order["correlation"] is None else f"{order['correlation']:.2f}",
            significant(order["ratio"]) if order["ratio"] else UNKNOWN,
        )
        for order in orders
    ]
    print_table(headings, rows)


def show_published(bench: Bench) -> None:
    names = Names(bench.catalogue)
    for name, host in bench.manifest.hosts.items():
        operations, suites = records(bench.operations, name), records(bench.suites, name)
        found = beside_papers(bench, host, operations, suites, names)
        for paper in found["papers"] if found else ():
            output.print(f"\n{name} beside {paper['short']}", style="bold")
            output.print(paper["hardware"])
            for table in paper["tables"]:
                if not any(row["ratio"] for row in table["rows"]):
                    continue
                output.print(f"{table['title']}: {table['summary']}")
                if table["orders"]:
                    _show_orders(table["orders"])
            output.print("The report has each figure, and how the set-ups differ.", style="dim")
