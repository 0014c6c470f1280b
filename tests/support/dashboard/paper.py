"""Reads back what `pqtls plot` and `pqtls table` wrote, as a reader would."""

import re
from typing import NamedTuple
from xml.etree import ElementTree

from markdown_it import MarkdownIt

from tests.support.command import pqtls

SVG = "{http://www.w3.org/2000/svg}"
AWKWARD = r"a_b & 50% \input{x}"


class Item(NamedTuple):
    x: float
    y: float
    node: ElementTree.Element


def _walk(node, x=0.0, y=0.0, role=""):
    if found := re.match(r"translate\(([^,]+),([^)]+)\)", node.get("transform", "")):
        x, y = x + float(found[1]), y + float(found[2])
    role = node.get("class", "").split()[0] if "mark-" in node.get("class", "") else role
    yield role, Item(x, y, node)
    for child in node:
        yield from _walk(child, x, y, role)


class Picture:
    """An SVG file of one panel. Its figures are read off its own axes' labels."""

    def __init__(self, path, said=""):
        self.root, self.said = ElementTree.parse(path).getroot(), said
        self._items = list(_walk(self.root))
        self.labels = self.marks("text", "text")
        self.text = " ".join(item.node.text for item in self.labels)

    def marks(self, role, tag):
        own = (item for name, item in self._items if name == f"mark-{role}")
        return [item for item in own if item.node.tag == SVG + tag]

    def value(self, axis, pixel):
        anchor, base = ("middle", 0) if axis == "x" else ("end", 3.5)
        (a, low), *_, (b, high) = (
            (getattr(item, axis) - base, float(item.node.text.replace(",", "")))
            for item in self.labels
            if item.node.get("text-anchor") == anchor and re.fullmatch(r"[\d,.]+", item.node.text)
        )
        return low + (pixel - a) / (b - a) * (high - low)

    def figures(self, axis):
        """Of the marks within the panel, without the caps of whiskers and the legend's keys."""
        top = min(
            item.y for _, item in self._items if "role-axis-grid" in item.node.get("class", "")
        )
        marks = self.marks("symbol", "path")
        own = (
            m for m in marks if m.y >= top and not re.fullmatch(r"M[^L]*L[^L]*", m.node.get("d"))
        )
        return [self.value(axis, getattr(mark, axis)) for mark in own]

    def lines(self):
        """Each as its corners."""
        return [
            [
                (self.value("x", line.x + float(x)), self.value("y", line.y + float(y)))
                for x, y in re.findall(r"([-\d.]+),([-\d.]+)", line.node.get("d"))
            ]
            for line in self.marks("line", "path")
        ]


def plotted(out, *arguments):
    said = pqtls("plot", *arguments, "--out", out / "figure.svg").stderr
    return Picture(out / "figure.svg", said)


def markdown_rows(text):
    """As a Markdown reader shows them. Nothing in them may be markup."""
    rows = []
    for token in MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(text):
        if token.type == "table_close":
            break
        rows += [[]] * (token.type == "tr_open")
        if token.type == "inline":
            assert {child.type for child in token.children} <= {"text"}
            rows[-1].append("".join(child.content for child in token.children))
    return rows


def tabled(*arguments):
    return markdown_rows(pqtls("table", *arguments).stdout)
