"""`make generate`: writes the files that come from lists in the code."""

import json
import re
from collections.abc import Callable

from pqtls.analysis.model.axes import AXES
from pqtls.testbed.scenario.files.schema import json_schema
from tools.reference import ROOT, reference


def makefile() -> str:
    """As it is, but for its three lines on the axes."""
    axes = {axis.identifier.upper(): axis for axis in AXES.values()}
    lines = {
        "OPTIONS :=": " ".join(axes),
        "FLAGS =": " ".join(f"$(call flag,{name},--{axis.option}=)" for name, axis in axes.items()),
        "EXAMPLES :=": "  ".join(f"{name}={axis.example}" for name, axis in list(axes.items())[2:]),
    }
    text = (ROOT / "Makefile").read_text(encoding="utf-8")
    for start, value in lines.items():
        text = re.sub(f"(?m)^AXIS_{start}.*", f"AXIS_{start} {value}", text)
    return text


GENERATED: dict[str, Callable[[], str]] = {
    "Makefile": makefile,
    "scenarios/scenario.schema.json": lambda: json.dumps(json_schema(), indent=1) + "\n",
    "docs/reference.md": lambda: reference(makefile()),
}

if __name__ == "__main__":
    for name, make in GENERATED.items():
        (ROOT / name).write_text(make(), encoding="utf-8")
