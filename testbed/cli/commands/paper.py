"""The commands that make figures and tables for a paper."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.cli.commands.flags import Text, Texts, flag

Folders = Annotated[
    list[Path],
    Argument(metavar="DIR", help="Runs, shards or archives; or files that --csv wrote."),
]
Where = Annotated[
    Texts, flag("RULE", 'Keep only the rows that meet this, such as "link=4g,geo". Repeatable.')
]
From = Annotated[
    Text,
    Option(
        "--from",
        metavar="TABLE",
        help="If several have the columns: summary, handshakes, capacity, load, operations, "
        "samples, bench-handshakes or suites.",
    ),
]
Sort = Annotated[bool, Option("--sort", help="Order the names by their figure.")]


def plot(
    folders: Folders,
    out: Annotated[Path, flag("FILE", "The picture: .pdf, .svg or .png.")],
    x: Annotated[
        Texts, Option("--x", metavar="COLUMN", help="Such as rtt_ms, sig or connect_ms.")
    ] = None,
    y: Annotated[
        Texts,
        Option(
            "--y", metavar="COLUMN", help="Such as connect_ms_p50; or share, for a distribution."
        ),
    ] = None,
    by: Annotated[Texts, flag("COLUMN", "A line or a mark for each of its values.")] = None,
    facet: Annotated[Texts, flag("COLUMN", "A panel for each of its values.")] = None,
    where: Where = None,
    from_: From = None,
    width: Annotated[
        str, flag("W", "single (85 mm), double (178 mm), or a length such as 120mm, 7in or 252pt.")
    ] = "single",
    height: Annotated[Text, flag("H", "The height of each panel, such as 40mm.")] = None,
    log: Annotated[
        Text, flag("AXES", "x, y, xy or none. By default, an axis that spans a factor of 100.")
    ] = None,
    sort: Sort = False,
    own_scales: Annotated[
        bool, Option("--own-scales", help="Give each panel a scale of its own.")
    ] = False,
    notes: Annotated[
        bool, Option(help="Whether the notes stand in the picture, or are printed for a caption.")
    ] = True,
    chart: Annotated[
        Text, flag("NAME", "Draw one of the dashboard's charts, in place of --x and --y.")
    ] = None,
    baseline: Annotated[
        Text, flag("PAIR", "With --chart, the pair that the others are compared with.")
    ] = None,
) -> None:
    """Draw a figure for a paper, from any columns of any runs."""
    from pqtls.analysis.report.paper.picture import KINDS
    from pqtls.testbed.cli.paper_file import checked_kind, read_width_mm

    checked_kind(out, KINDS, folders)
    width_mm = read_width_mm(width)
    columns = {"--x": x or [], "--y": y or [], "--by": by or [], "--facet": facet or []}
    if chart is not None:
        from pqtls.testbed.cli.plot_chart import plot_chart

        others = {"--from": from_, "--height": height, "--log": log, "--sort": sort}
        others["--own-scales"] = own_scales
        if given := [name for name, value in (*columns.items(), *others.items()) if value]:
            raise PqtlsError(f"--chart draws a chart as the dashboard has it. Drop {given[0]}.")
        return plot_chart(folders, chart, where or (), out, width_mm, baseline, notes=notes)
    if not (x and y):
        raise PqtlsError(
            "Say what to draw with both --x and --y, as in --x sig --y connect_ms_p50, or in "
            "--x connect_ms --y share for a distribution. Or name a chart with --chart."
        )
    if baseline is not None:
        raise PqtlsError(
            "--baseline is for the dashboard's charts, so use --chart. For the cost over the "
            "classical pair, give --y over_classical, extra_ms or extra_bytes."
        )
    from pqtls.testbed.cli.plot import plot, read_looks

    looks = read_looks(width_mm, height, log, sort=sort, own_scales=own_scales, notes=notes)
    return plot(folders, columns, where or (), from_, out, looks)


def table(
    folders: Folders,
    rows: Annotated[list[str], flag("COLUMN", "A row for each of its values, such as kem,sig.")],
    value: Annotated[list[str], flag("COLUMN", "The figures, such as total_bytes,connect_ms_p50.")],
    columns: Annotated[Texts, flag("COLUMN", "A column for each of its values.")] = None,
    where: Where = None,
    from_: From = None,
    sort: Sort = False,
    out: Annotated[
        Path | None, flag("FILE", "The table: .tex, .md or .csv. By default, Markdown is printed.")
    ] = None,
) -> None:
    """Make a table for a paper, from any columns of any runs."""
    from pqtls.testbed.cli.table import table

    flags = {"--rows": rows, "--columns": columns or [], "--value": value}
    table(folders, flags, where or (), from_, out, sort=sort)
