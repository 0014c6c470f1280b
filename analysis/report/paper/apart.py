"""Whether the columns that a figure shows tell its rows apart. Nothing is ever averaged."""

import shlex
from collections import Counter
from collections.abc import Sequence

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.axes import AXES, defaults_for
from pqtls.analysis.report.paper.names import key_of, listed, typed, value_of, values_in
from pqtls.analysis.report.paper.quantities import OF_THE_LINK, Row, is_good
from pqtls.analysis.report.paper.sources import Source

_UP = {"loss_up": "loss", "rate_up_kbit": "rate_kbit"}
# The axes that a column stands for.
_COVERS = {
    **{"pair": ("kem", "sig"), "algorithm": ("kind",), "operation": ("kind",)},
    **{"code": ("implementation",), "link": tuple(OF_THE_LINK), "kem_family": ("kem",)},
    **{"sig_family": ("sig",), "server": ("server_stack",)},
    **dict.fromkeys(("cell_id", "choice", "measured_cell_id"), (*AXES, *OF_THE_LINK)),
    **{"load_share": ("offered_per_s",), "offered_per_s": ("load_share",)},
    **{down: (up,) for up, down in _UP.items()},
}


def _candidates(source: Source, shown: Sequence[str]) -> list[str]:
    """Beside one of a link's numbers, its others say more than its name does."""
    axes = list(source.axes)
    if "link" in axes and set(shown) & OF_THE_LINK.keys():
        axes[axes.index("link") : axes.index("link")] = OF_THE_LINK
    return [axis for axis in axes if axis not in shown]


def _count(rows: Sequence[Row], columns: Sequence[str]) -> int:
    return len({key_of(row, columns) for row in rows})


def _to_fix(source: Source, rows: Sequence[Row], shown: Sequence[str]) -> list[str]:
    """Axes that tell the rows apart, of which none can be spared."""
    axes = _candidates(source, shown)
    for axis in reversed(axes.copy()):
        others = [each for each in axes if each != axis]
        if _count(rows, [*shown, *others]) == _count(rows, [*shown, *axes]):
            axes = others
    return axes


def _rules(rows: Sequence[Row], axes: Sequence[str]) -> str:
    """Those that keep the most measured rows."""
    whole = [row for row in rows if is_good(row) and None not in key_of(row, axes)] or rows
    ((values, _),) = Counter(key_of(row, axes) for row in whole).most_common(1)
    rules = []
    for axis, value in zip(axes, values, strict=True):
        rule = f"{axis}={typed(value)}"
        if axis == "implementation" and any(row.get("in_tls") for row in rows):
            rule = "in_tls=1"
        elif axis == "message_bytes" and value and any(row[axis] is None for row in rows):
            rule += ",none"  # Or the operations that take no message would go.
        rules.append(f"--where {shlex.quote(rule)}")
    return " ".join(rules)


def check_apart(
    source: Source,
    rows: Sequence[Row],
    shown: Sequence[str],
    place: str,
    flag: str,
    has: Sequence[str],
) -> None:
    """`place` is what each row needs for itself. The remedy adds to `flag`, which `has` columns."""
    count = max(Counter(key_of(row, shown) for row in rows).values(), default=0)
    if count <= 1:
        return
    noun = "cells" if "cell_id" in source.columns else "rows"
    fault = f"{count:,} {noun} fall on one {place}, and pqtls averages nothing."
    axes = _to_fix(source, rows, shown)
    if _count(rows, [*shown, *axes]) < len(rows):
        raise PqtlsError(f"{fault} No axis of {source.file} tells them apart. Choose with --where.")
    differences = " and in ".join(f"{axis} ({listed(values_in(rows, axis), 4)})" for axis in axes)
    more = ",".join([*has, *axes]).replace("kem,sig", "pair")
    raise PqtlsError(
        f"{fault} They differ in {differences}. Fix {'those' if axes[1:] else 'that'}, as in "
        f"{_rules(rows, axes)}, or show {'them' if axes[1:] else 'it'} with {flag} {more}."
    )


def unshown(source: Source, rows: Sequence[Row], shown: Sequence[str]) -> list[str]:
    """Axes in which the rows differ although no reader can tell, as a scenario's groups may."""
    covered = {axis for column in shown for axis in _COVERS.get(column, ())}
    if all(row.get("sessions") == defaults_for(row)["sessions"] for row in rows):
        covered.add("sessions")
    if all(row.get("in_tls") for row in rows):
        covered.add("implementation")
    if set(shown) & OF_THE_LINK.keys():
        covered |= {"link", *(up for up, down in _UP.items() if _count(rows, [down]) > 1)}
    return [
        axis
        for axis in _candidates(source, shown)
        if axis not in (*covered, "run") and len({value_of(row, axis) for row in rows} - {None}) > 1
    ]
