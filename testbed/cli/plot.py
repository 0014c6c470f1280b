"""`pqtls plot` with --x and --y."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.plural import counted
from pqtls.analysis.report.paper.picture import width_px
from pqtls.analysis.report.paper.plot.kinds import draw
from pqtls.analysis.report.paper.plot.layout import laid_out
from pqtls.analysis.report.paper.plot.plan import Style
from pqtls.testbed.cli.paper_file import read_length_mm, write_picture
from pqtls.testbed.cli.paper_rows import choose_rows, say_missing, warn_of
from pqtls.testbed.console import say, warn
from pqtls.testbed.scenario.values.text import at, choose

PAGE_MM = 240  # The height of a page's text, on A4 or letter.
MIN_HEIGHT_MM = 15


class Looks(NamedTuple):
    width_mm: float
    style: Style
    notes: bool


def read_looks(
    width_mm: float,
    height: str | None,
    log: str | None,
    *,
    sort: bool,
    own_scales: bool,
    notes: bool,
) -> Looks:
    with at("--height"):
        height_px = width_px(read_length_mm(height, MIN_HEIGHT_MM)) if height else None
    with at("--log"):
        axes = log and choose("axis", log.replace(",", ""), ("x", "y", "xy", "none"))
    return Looks(width_mm, Style(width_px(width_mm), height_px, axes, sort, own_scales), notes)


def plot(
    paths: Sequence[Path],
    flags: Mapping[str, Sequence[str]],
    where: Sequence[str],
    from_: str | None,
    out: Path,
    looks: Looks,
) -> None:
    """`flags` has the texts of --x, --y, --by and --facet."""
    source, rows, columns, _ = chosen = choose_rows(paths, flags, where, from_, sampled=None)
    (figure, missing, shown), figures = draw(source, rows, columns, looks.style)
    say_missing(source, missing)
    if not figure.panels:
        raise PqtlsError(f"No row has a figure for {' or '.join(figures)}, so nothing is drawn.")
    warn_of(chosen, shown, [*columns["--x"], *columns["--y"]])
    if figure.notes and not looks.notes:
        say(f"For the caption: {' '.join(figure.notes)}")
        figure.notes = []
    laid = laid_out(figure, looks.style.width_px, looks.style.height_px)
    if laid.untagged:
        warn(f"There is no room for the name of {counted(laid.untagged, 'point')}. Try --width.")
    if (height_mm := laid.height_px / width_px(1)) > PAGE_MM:
        warn(f"The figure is {height_mm:.0f} mm high, which is more than a page. Try --where.")
    write_picture(lambda _: laid.spec, out, looks.width_mm)
