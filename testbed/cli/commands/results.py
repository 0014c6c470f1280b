"""The commands that read results and captures."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from pqtls.testbed.cli.commands.flags import (
    AllRows,
    Deadline,
    Rules,
    Text,
    Texts,
    flag,
)

RESULTS = Path("results")


def report(
    folders: Annotated[
        list[Path],
        Argument(metavar="DIR", help="The folders or archives of runs, or of a run's shards."),
    ],
    out: Annotated[
        Path | None,
        flag(
            "FILE",
            "Where to write the page (.html) or the table (.csv, .md, .tex). The default is "
            "DIR/report.html, NAME.html beside NAME.zip, or ./report.html for several runs.",
        ),
    ] = None,
    export: Annotated[
        Path | None, flag("DIR", "Write every chart, and the table, to this folder.")
    ] = None,
    formats: Annotated[
        Texts,
        Option(
            "--format",
            metavar="A,B",
            help="Export only these formats: svg, pdf, png, csv, md, tex.",
        ),
    ] = None,
    cells: Annotated[
        Texts, flag("ID", "Export only these cells, such as 'mlkem768-*'. Repeatable.")
    ] = None,
    rebuild: Annotated[
        bool, Option("--rebuild", help="First make the tables again from the evidence.")
    ] = False,
    deadline: Deadline = None,
    all_rows: AllRows = False,
) -> None:
    """Show the results of runs, taken together, and write their dashboard."""
    from pqtls.testbed.cli.report import read_export, report

    exported = read_export(export, formats or (), cells or ())
    if not report(folders, out, rebuild, exported, deadline, all_rows):
        raise typer.Exit(1)


def dashboard(
    folder: Annotated[
        Path, Argument(metavar="DIR", help="The folder of all runs, or one archive.")
    ] = RESULTS,
    port: Annotated[
        int | None,
        Option(
            metavar="N", min=0, max=65535, help="By default 8765, or a free port if that is taken."
        ),
    ] = None,
    browser: Annotated[
        bool, Option(help="Whether to open it in a browser. By default, it does.")
    ] = True,
) -> None:
    """Serve the dashboard of all runs, on loopback only."""
    from pqtls.testbed.cli.dashboard import dashboard

    dashboard(folder, port, browser)


def check(
    folders: Annotated[
        list[Path],
        Argument(metavar="DIR", help="A run's folder or archive, or those of all its shards."),
    ],
    expect: Rules = None,
    all_rows: AllRows = False,
) -> None:
    """Hold a stored run against rules; by default, its own. A miss gives exit status 1."""
    from pqtls.testbed.cli.check import check

    if not check(folders, expect or (), all_rows):
        raise typer.Exit(1)


def compare(
    old: Annotated[Path, Argument(metavar="OLD", help="The earlier run's folder or archive.")],
    new: Annotated[Path, Argument(metavar="NEW", help="The later run's folder or archive.")],
    threshold_percent: Annotated[
        float, flag("P", "A change counts only if it exceeds this percentage.")
    ] = 5.0,
    threshold_ms: Annotated[
        float, flag("MS", "In a run, it must also exceed this many milliseconds.")
    ] = 0.5,
    metric: Annotated[
        Text, flag("TIME", "The time to compare, if not each cell's primary time.")
    ] = None,
    fail_on: Annotated[
        Texts,
        flag("A,B", "Also exit with 1 on any of: bytes, round-trips, unsupported, failures."),
    ] = None,
    csv: Annotated[bool, Option("--csv", help="Print every row as CSV.")] = False,
) -> None:
    """Show what changed between two runs, benches or capacity runs.

    A regression gives exit status 1.
    """
    from pqtls.testbed.cli.compare import compare

    if not compare(old, new, threshold_percent, threshold_ms, csv, metric, fail_on or ()):
        raise typer.Exit(1)


def archive(
    folder: Annotated[Path, Argument(metavar="DIR", help="A run's folder.")],
    out: Annotated[
        Path | None, flag("FILE", "Where to write the zip. The default is DIR.zip.")
    ] = None,
    method: Annotated[
        Path | None,
        flag(
            "FILE",
            "Write the paragraph on the method to this file (.tex, .md, .txt). Without --out, "
            "no zip is made.",
        ),
    ] = None,
    evidence: Annotated[
        bool, Option(help="Whether to include the captures and logs. By default, it does.")
    ] = True,
) -> None:
    """Pack a run into one file for a data repository, without keys, user names or paths."""
    from pqtls.testbed.cli.archive import archive

    archive(folder, out, method, evidence)


def inspect(
    capture: Annotated[
        Path, Argument(metavar="CAPTURE", help="A pcap or pcapng file, gzipped or not.")
    ],
    keylog: Annotated[
        Path | None, flag("FILE", "The TLS secrets, in the format of SSLKEYLOGFILE.")
    ] = None,
    connection: Annotated[
        int | None, Option(metavar="N", min=1, help="Show only this connection, in full.")
    ] = None,
    csv: Annotated[bool, Option("--csv", help="Print each connection as CSV.")] = False,
) -> None:
    """Analyse the TLS handshakes in a capture made elsewhere."""
    from pqtls.testbed.cli.inspect import inspect_capture

    inspect_capture(capture, keylog, connection, csv)


def predict(
    folder: Annotated[
        Path, Argument(metavar="DIR", help="The folder or archive of an unshaped run.")
    ],
    link: Annotated[list[str], flag("L", "A named link, or rtt=50ms,rate=10mbit. Repeatable.")],
    csv: Annotated[bool, Option("--csv", help="Print every row as CSV.")] = False,
    device: Annotated[
        Path | None,
        flag("BENCH", "A bench's folder: give time, RAM and energy with its hosts as the client."),
    ] = None,
    radio: Annotated[
        Text, flag("E", "With --device, the radio's energy for each byte, such as 0.8uJ/B.")
    ] = None,
    mtc: Annotated[
        bool, Option("--mtc", help="Also estimate each cell with Merkle Tree Certificates.")
    ] = False,
    cosigners: Annotated[
        Texts, flag("N:SIG", "A standalone one's cosigners, if not 3:mldsa44. It implies --mtc.")
    ] = None,
) -> None:
    """Predict each cell's round trips and loss-free time on other links."""
    from pqtls.testbed.cli.predict import predict

    predict(folder, link, csv, device, radio, mtc, cosigners or ())


def budget(
    folders: Annotated[
        list[Path],
        Argument(metavar="DIR", help="The folders or archives of runs, and of a device's bench."),
    ],
    every: Annotated[str, flag("TIME", "How often the device connects, such as 15min or 1d.")],
    resumed: Annotated[
        Text, flag("SHARE", "The share of connections that resume, such as 90%; none by default.")
    ] = None,
    cap: Annotated[Text, flag("BYTES", "The most bytes in 30 days, such as 5MB.")] = None,
    deadline: Annotated[
        Text, flag("TIME", "The time that a connection may take. The default is the run's own.")
    ] = None,
    max_missed: Annotated[
        Text, flag("SHARE", "The share of connections that may miss it; 5% by default.")
    ] = None,
    energy: Annotated[
        Text, flag("E", "The most energy in 30 days, such as 900J or 250mWh.")
    ] = None,
    device: Annotated[
        Text, flag("BENCH", "A bench's folder, one host of the benches, or none.")
    ] = None,
    radio: Annotated[
        Text, flag("E", "The radio's energy for each byte, such as 0.8uJ/B, or its power: 170mW.")
    ] = None,
    power: Annotated[
        Text, flag("W", "The device's power while it computes, if not the bench's: 80mW.")
    ] = None,
    baseline: Annotated[
        Text, flag("CHOICE", "The choice to compare all with, if not each one's classical twin.")
    ] = None,
    csv: Annotated[bool, Option("--csv", help="Print every figure as CSV.")] = False,
) -> None:
    """Give each choice's bytes, energy and missed deadlines a month, and say what fits.

    The exit status is 1 if no choice is shown to fit the limits, or if a cell failed.
    """
    from pqtls.testbed.cli.budget import budget, read_plan

    plan = read_plan(every, resumed, cap, deadline, max_missed, energy, radio, power)
    if not budget(folders, plan, device, baseline, csv):
        raise typer.Exit(1)
