"""A cell's figures as text, in labels and tooltips."""

from pqtls.analysis.report.charts.vega import Spec, calculate, name

PAIR = name("pair_name", title="pair")


def text_of(column: str) -> str:
    """A percentile as `times.add_texts` has rounded it."""
    return f"datum.{column}_text"


def time_tips(column: str, title: str = "ms") -> list[Spec]:
    return [name(f"{column}_text", title=title), name("tip_span", title="95 % interval")]


def with_span(column: str) -> list[Spec]:
    """What `time_tips` needs."""
    return calculate(tip_span=f"datum.{column}_span || 'none'")


def as_count(value: str) -> str:
    return f"format({value}, ',.0f')"
