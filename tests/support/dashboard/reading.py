"""What a report says: its findings as sentences, and the texts of its charts."""

import io
import re
from xml.etree import ElementTree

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


def findings_of(folder):
    report = build([read_run(folder)])
    return {
        view.label: {
            topic: "".join(w if isinstance(w, str) else report.cells[w]["pair"] for w in words)
            for topic, words in view.findings
        }
        for view in report.views
    }
