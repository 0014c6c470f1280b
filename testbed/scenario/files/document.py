"""YAML as a tree of text that remembers its lines.

No scalar is given a type here, so `010`, `no` and `1:30` reach their own parsers as written.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from pqtls.analysis.model.user_files import read_at_most, to_text
from pqtls.testbed.scenario.values.text import shown

MAX_FILE_BYTES = 256 * 1024
MAX_VALUES = 50_000  # With every alias expanded.
MAX_DEPTH = 20


@dataclass(frozen=True)
class YamlNode:
    """Text, a list (`items`) or a mapping (`entries`)."""

    line: int
    text: str = ""
    items: "list[YamlNode] | None" = None
    entries: "list[tuple[YamlNode, YamlNode]] | None" = None
    size: int = 1
    depth: int = 1
    span: tuple[int, int] | None = None  # Of an unquoted scalar inside [ ] or { }.


class LineError(Exception):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


def read_text(path: Path) -> str:
    remedy = "Check that it is the right file; selectors and `sweep` replace long lists."
    text = to_text(read_at_most(path, MAX_FILE_BYTES, "a scenario file", remedy))
    return re.sub(r"\r+\n?", "\n", text)


def parse(text: str) -> YamlNode:
    # Text copied from a web page has no-break spaces, which YAML takes for letters.
    text = re.sub(r"[\u00a0\u2000-\u200a\u202f\u3000]", " ", text)
    # YAML forbids a tab even where it cannot be seen, at the end of a line.
    text = re.sub(r"(?<![ \t])[ \t]+$", "", text, flags=re.MULTILINE)
    try:
        events = yaml.parse(text, yaml.SafeLoader)
        roots = [
            _node(next(events), events, {}, 1, False)
            for event in events
            if isinstance(event, yaml.DocumentStartEvent)
        ]
    except yaml.MarkedYAMLError as error:
        raise _explain(error, text) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        remedy = "Remove it, or check that this is a text file."
        raise LineError(line, f"The line holds a control character. {remedy}") from None
    roots = [root for root in roots if root.text or root.depth > 1]
    if len(roots) > 1:
        raise LineError(roots[1].line, "A second document starts here. Give it a file of its own.")
    if not roots:
        raise LineError(1, "The file is empty. It needs at least `kems:` and `sigs:`.")
    return roots[0]


def _explain(error: Any, text: str) -> LineError:
    mark = error.problem_mark
    line = mark.line + 1
    if text.startswith("\t", mark.index):
        return LineError(line, "YAML allows no tab here. Replace the tab with spaces.")
    if text.startswith("```", mark.index):
        return LineError(line, "This is a Markdown code fence. Remove the lines with ```.")
    start = error.context_mark.line + 1 if error.context_mark else line
    context = f" {error.context} from line {start}" if start != line else ""
    return LineError(
        line,
        f"This is not valid YAML: {error.problem}{context}. Check the indentation and the "
        "brackets, put a space after each colon, and quote text that holds `: `.",
    )


def _node(
    event: Any, events: Iterator[Any], anchors: dict[str, YamlNode], level: int, in_flow: bool
) -> YamlNode:
    line, span = event.start_mark.line + 1, (event.start_mark.index, event.end_mark.index)
    if isinstance(event, yaml.AliasEvent):
        if event.anchor not in anchors:
            raise LineError(line, f"No complete &{event.anchor} stands before this. Define it.")
        return anchors[event.anchor]
    if event.tag and not re.fullmatch(r"tag:yaml.org,2002:(str|int|float|seq|map)", event.tag):
        raise LineError(line, f"The tag {shown(event.tag)} has no meaning here. Remove it.")
    if isinstance(event, yaml.ScalarEvent):
        # Long text counts for more, or aliases could multiply it past any limit.
        size = 1 + len(event.value) // 20
        node = YamlNode(
            line, event.value, size=size, span=None if event.style or not in_flow else span
        )
    else:
        _check_depth(level, line)
        children, size = [], 1
        while not isinstance(inner := next(events), yaml.CollectionEndEvent):
            children.append(_node(inner, events, anchors, level + 1, bool(event.flow_style)))
            size += children[-1].size
            if size > MAX_VALUES:
                raise LineError(
                    inner.start_mark.line + 1,
                    f"With its aliases expanded, the file is over the limit of {MAX_VALUES:,} "
                    "values. Use selectors and `sweep` in place of long lists.",
                )
        depth = 1 + max((child.depth for child in children), default=0)
        _check_depth(depth, line)
        if isinstance(event, yaml.MappingStartEvent):
            node = YamlNode(line, entries=_entries(children), size=size, depth=depth)
        else:
            node = YamlNode(line, items=children, size=size, depth=depth)
    if event.anchor:
        anchors[event.anchor] = node
    return node


def _check_depth(depth: int, line: int) -> None:
    if depth > MAX_DEPTH:
        raise LineError(line, f"Nesting is over the limit of {MAX_DEPTH} levels. Flatten it.")


def _entries(children: Sequence[YamlNode]) -> list[tuple[YamlNode, YamlNode]]:
    """A mapping's keys and values, with those that `<<` merges in."""
    own: list[tuple[YamlNode, YamlNode]] = []
    merged: list[tuple[YamlNode, YamlNode]] = []
    for key, value in zip(children[::2], children[1::2], strict=True):
        if not key.text:
            raise LineError(key.line, "A key must be a word. Check the brackets and the colons.")
        if key.text != "<<":
            own.append((key, value))
        elif value.entries is not None:
            merged += value.entries
        else:
            raise LineError(key.line, "`<<` takes one mapping, such as `<<: *name`.")
    taken = {key.text for key, _ in own}
    return [entry for entry in merged if entry[0].text not in taken] + own
