"""`make generate`: writes the files that come from lists in the code."""

import json
import re
import textwrap
from collections.abc import Callable
from typing import Any

from pqtls.analysis.model.axes import AXES
from pqtls.testbed.scenario.files.keys import BENCH, RUN, Layout
from tools.reference import ROOT, reference


def _simplify(node: Any) -> Any:
    """Drop what says nothing, and write a choice of plain types on one line."""
    if isinstance(node, list):
        return [_simplify(item) for item in node]
    if not isinstance(node, dict):
        return node
    node = {key: _simplify(value) for key, value in node.items() if key not in ("title", "default")}
    if "anyOf" in node and all(choice.keys() == {"type"} for choice in node["anyOf"]):
        node["type"] = [choice["type"] for choice in node.pop("anyOf")]
    return node


def json_schema(layout: Layout, title: str) -> str:
    """Of a scenario file, for editors."""
    schema = _simplify(layout.adapter.json_schema())
    sections = {"#": schema} | {f"#/$defs/{name}": part for name, part in schema["$defs"].items()}
    for pointer, section in sections.items():
        section["properties"] |= {
            spelling: {"$ref": f"{pointer}/properties/{key}"}
            for key in section["properties"]
            for spelling in layout.other_spellings.get(key, ())
        }
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return json.dumps({"$schema": dialect, "title": title, **schema}, indent=1) + "\n"


def makefile() -> str:
    """As it is, but for its three lines on the axes."""
    axes = {axis.identifier.upper(): axis for axis in AXES.values()}
    examples = "  ".join(f"{name}={axis.example}" for name, axis in list(axes.items())[2:])
    lines = {
        "OPTIONS :=": " ".join(axes),
        "FLAGS =": " ".join(f"$(call flag,{name},--{axis.option}=)" for name, axis in axes.items()),
        "EXAMPLES :=": " ".join(f"'    {line}'" for line in textwrap.wrap(examples, 76)),
    }
    text = (ROOT / "Makefile").read_text(encoding="utf-8")
    for start, value in lines.items():
        text = re.sub(f"(?m)^AXIS_{start}.*", f"AXIS_{start} {value}", text)
    return text


GENERATED: dict[str, Callable[[], str]] = {
    "Makefile": makefile,
    "scenarios/scenario.schema.json": lambda: json_schema(RUN, "pqtls scenario"),
    "scenarios/bench/bench.schema.json": lambda: json_schema(BENCH, "pqtls bench"),
    "docs/reference.md": lambda: reference(makefile()),
}

if __name__ == "__main__":
    for name, make in GENERATED.items():
        (ROOT / name).write_text(make(), encoding="utf-8")
