"""Which kind of figure the columns of --x and --y ask for."""

from collections.abc import Mapping, Sequence

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.report.paper.plot.distributions import draw_attempts, draw_boxes, draw_shares
from pqtls.analysis.report.paper.plot.named import draw_dots
from pqtls.analysis.report.paper.plot.plan import Drawn, Plan, Style
from pqtls.analysis.report.paper.plot.points import draw_points
from pqtls.analysis.report.paper.quantities import SETTINGS, Row, quantity
from pqtls.analysis.report.paper.samples import SHARE
from pqtls.analysis.report.paper.sources import Source


def _check(source: Source, names: Sequence[str], figures: Sequence[str]) -> None:
    if len({quantity(name).unit for name in figures}) > 1:
        raise PqtlsError(
            f"{' and '.join(figures)} have different units, and an axis has one. Draw each alone."
        )
    if single := [name for name in names if name in source.sampled and name not in source.rows[0]]:
        raise PqtlsError(
            f"{single[0]} differs from attempt to attempt, so it cannot name a series, a panel or "
            "a box. Give an axis, such as pair or link."
        )


def draw(
    source: Source, rows: Sequence[Row], columns: Mapping[str, Sequence[str]], style: Style
) -> tuple[Drawn, Sequence[str]]:
    """`columns` is by flag. Also returns the columns that hold the figures."""
    x, y = columns["--x"], columns["--y"]

    def are_figures(names: Sequence[str]) -> bool:
        if source.sampled:
            return all(name in source.sampled and name != SHARE for name in names)
        return all(source.is_number(name) and name not in SETTINGS for name in names)

    numbers = not source.sampled and all(map(source.is_number, y)) and not are_figures(x)
    turned = not (are_figures(y) or numbers)
    along, figures = (y, x) if turned else (x, y)
    if SHARE in (*x, *along) and (list(y) != [SHARE] or not are_figures(x)):
        example = "connect_ms" if "connect_ms" in source.sampled else "time_us"
        raise PqtlsError(
            "share is the cumulative share of single attempts, so it goes with one of their "
            f"columns, as in --x {example} --y share."
        )
    if not (are_figures(figures) or (not source.sampled and all(map(source.is_number, figures)))):
        raise PqtlsError(
            "One of --x and --y must hold figures, such as connect_ms_p50. For figures by two "
            "names, give one to --by, or use `pqtls table`."
        )
    names = [*columns["--by"], *columns["--facet"], *(() if are_figures(along) else along)]
    _check(source, [name for name in names if [name] != y], figures)
    plan = Plan(source, rows, along, figures, columns["--by"], columns["--facet"], style, turned)
    if list(y) == [SHARE]:
        return draw_shares(plan), figures
    if are_figures(along) and (along[1:] or (source.sampled and figures[1:])):
        raise PqtlsError("Against other figures, --x takes one column. Draw each alone.")
    if source.sampled:
        return (draw_attempts if are_figures(along) else draw_boxes)(plan), figures
    against_numbers = len(along) == 1 and source.is_number(along[0]) and not turned
    return (draw_points if against_numbers else draw_dots)(plan), figures
