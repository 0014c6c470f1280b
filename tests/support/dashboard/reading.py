"""What a report says: its findings as sentences, and the texts of its charts."""

import io
import re
from xml.etree import ElementTree

from pqtls.analysis.report.answer.answer import plain_answer
from pqtls.analysis.report.export.figures import figures, pictures
from pqtls.analysis.report.model import build
from pqtls.analysis.tables.results import read_run

SVG = "{http://www.w3.org/2000/svg}"


def texts(path):
    tree = ElementTree.parse(path)
    assert not [node for node in tree.iter() if re.search("img|image|script", node.tag)]
    return [node.text for tag in ("text", "tspan") for node in tree.iter(SVG + tag) if node.text]


def picture(folder, name):
    """The texts of one exported chart. The others are not drawn."""
    found = next(each for each in figures(build([read_run(folder)])) if each.name == name)
    return texts(io.BytesIO(dict(pictures(found, ["svg"]))["svg"]))


def said_in(report, number=0):
    """A view's findings by topic, with ids for names, and its five sentences as `Answer`."""
    view, found = report.views[number], {}
    for topic, words in (each for part in view.findings.values() for each in part):
        text = "".join(w if isinstance(w, str) else report.cells[w]["pair"] for w in words)
        found[topic] = f"{found.get(topic, '')} {text}".lstrip()  # A level heads two views.
    cells = [cell for cell in report.cells if cell["view"] == number]
    sentences = plain_answer(cells, report.comparisons[view.run], partial=bool(view.partial))
    return found | {"Answer": " ".join(sentences)}


def findings_of(folder):
    report = build([read_run(folder)])
    return {view.label: said_in(report, number) for number, view in enumerate(report.views)}
