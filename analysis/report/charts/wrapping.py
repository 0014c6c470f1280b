"""Text that breaks into lines where it is too long for its room, as Vega expressions."""

from pqtls.analysis.report.charts.vega import Spec, expr

LINE = 13
# A letter's width over the font's size. Published names are mostly capitals, which are wide.
LETTER = 0.58


def lines_of(text: str, room: str, font_px: int = 11) -> str:
    """An array of lines, each of at most `room` pixels. A pair breaks between its halves."""
    most = f"max(8, floor(({room}) / {LETTER * font_px:.2f}))"
    halves = f"(length({text}) > {most} ? replace({text}, ' × ', ' ×\\n') : {text})"
    line = f"regexp('(.{{1,' + {most} + '}})(?:\\\\s+|$)|(.{{' + {most} + '}})', 'g')"
    return f"split(trim(replace({halves}, {line}, '$1$2\\n')), '\\n')"


def axis_labels(room: str) -> Spec:
    """For names on the left. Vega centres only a label's first line on its row."""
    lines = lines_of("datum.value", room)
    return {
        "labelExpr": lines,
        "labelLineHeight": 12,
        "labelOffset": expr(f"6 - 6 * length({lines})"),
    }
