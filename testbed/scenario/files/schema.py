"""The JSON Schema for editors. `make generate` writes it to scenarios/scenario.schema.json."""

from typing import Any

from pqtls.testbed.scenario.files.model import OTHER_SPELLINGS, SCENARIO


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


def json_schema() -> dict[str, Any]:
    schema = _simplify(SCENARIO.json_schema())
    sections = {"#": schema} | {f"#/$defs/{name}": part for name, part in schema["$defs"].items()}
    for pointer, section in sections.items():
        section["properties"] |= {
            spelling: {"$ref": f"{pointer}/properties/{key}"}
            for key in section["properties"]
            for spelling in OTHER_SPELLINGS.get(key, ())
        }
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return {"$schema": dialect, "title": "pqtls scenario", **schema}
