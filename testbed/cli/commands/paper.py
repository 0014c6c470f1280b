"""The commands that make figures and tables for a paper."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.cli.commands.flags import Text, Texts, flag

Folders = Annotated[
    list[Path], Argument(metavar="DIR..", help="The folders of runs, or of a run's shards.")
]
Where = Annotated[
    Texts, flag("RULE", 'Keep only the rows that meet this, such as "link=4g". Repeatable.')
]


def plot(
    folders: Folders,
    out: Annotated[Path, flag("FILE", "The picture: .pdf, .svg or .png.")],
    where: Where = None,
    width: Annotated[
        str, flag("W", "single (85 mm), double (178 mm), or a length such as 120mm, 7in or 252pt.")
    ] = "single",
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
    if chart is None:
        raise PqtlsError("Give --chart NAME.")
    from pqtls.testbed.cli.plot_chart import plot_chart

    plot_chart(folders, chart, where or (), out, width_mm, baseline)
