"""The pieces of Vega-Lite from which every chart is put together."""

from typing import Any

Spec = dict[str, Any]


def layer(mark: str, style: Spec, *transforms: Spec, **encoding: Any) -> Spec:
    return {"mark": {"type": mark, **style}, "transform": list(transforms), "encoding": encoding}


def number(field: str, **more: Any) -> Spec:
    return {"field": field, "type": "quantitative", **more}


def name(field: str, **more: Any) -> Spec:
    return {"field": field, "type": "nominal", **more}


def calculate(**fields: str) -> list[Spec]:
    return [{"calculate": formula, "as": field} for field, formula in fields.items()]


def where(condition: str) -> Spec:
    return {"filter": condition}


def expr(formula: str) -> Spec:
    return {"expr": formula}
