"""Long names in a chart break into lines, as Vega draws them."""

from xml.etree import ElementTree

from hypothesis import given, settings
from hypothesis import strategies as st

from pqtls.analysis.report.charts.bars import heading, rows
from pqtls.analysis.report.charts.chart import Chart, frame
from pqtls.analysis.report.drawings.drawing import Drawing
from pqtls.analysis.report.export.figures import Figure, pictures
from tests.support.dashboard.reading import SVG

WORDS = st.text("AK-7$1\\'(.*", min_size=1, max_size=60) | st.just("×")
NAMES = st.lists(WORDS, min_size=1, max_size=8).map(" ".join)


@settings(max_examples=10, deadline=None)
@given(st.lists(NAMES, min_size=1, max_size=12))
def test_a_heading_keeps_every_letter_and_no_line_is_wider_than_the_chart(names):
    spec = frame("room", {"step": 30}, heading("datum.label"), encoding=rows("key"))
    labelled = [{"key": key, "label": name} for key, name in enumerate(names)]
    figure = Figure("names", Drawing(Chart("Names", spec), labelled, [], 0).spec(300))
    tree = ElementTree.fromstring(dict(pictures(figure, ["svg"]))["svg"])
    (marks,) = (group for group in tree.iter(f"{SVG}g") if "role-mark" in group.get("class", ""))
    drawn = [list(text.itertext()) for text in marks]
    assert ["".join(lines).replace(" ", "") for lines in drawn] == [
        name.replace(" ", "") for name in names
    ]
    # Capitals of 12 pixels are about 7 wide.
    assert max(len(line) for lines in drawn for line in lines) <= 300 / 7
