"""Rules that stand for the page's controls, and the refusal of a choice that is not yet made."""

import shlex
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.report.paper.names import listed
from pqtls.testbed.scenario.values.text import shown

Row = Mapping[str, Any]


def take(texts: Sequence[str], words: Collection[str]) -> tuple[dict[str, str], list[str]]:
    """The values of the rules `WORD=VALUE`, and the other rules."""
    taken, rest = dict[str, str](), []
    for text in texts:
        word, sign, value = text.partition("=")
        if not (sign and word in words):
            rest.append(text)
        elif taken.setdefault(word, value) != value:
            raise PqtlsError(f"--where gives {word} twice. Give it once.")
    return taken, rest


def wants_all(own: Mapping[str, str]) -> bool:
    if own.get("rows", "all") != "all":
        raise PqtlsError(
            f"--where takes rows=all, not {shown('rows=' + own['rows'])}. To draw fewer, choose "
            "them by name."
        )
    return "rows" in own


def several(name: str, groups: Sequence[Sequence[Row]], axes: Sequence[str]) -> PqtlsError:
    """Each group has the rows that would make a picture of their own."""
    rows, open_axes = [row for group in groups for row in group], dict[str, list[Any]]()

    def kinds(*names: str) -> int:
        return len({tuple(row[name] for name in names) for row in rows})

    for axis in axes:
        differs = len({frozenset(row[axis] for row in group) for group in groups}) > 1
        # One axis may follow from another, as the sessions do from the mode.
        if differs and kinds(*open_axes, axis) > kinds(*open_axes):
            open_axes[axis] = list(dict.fromkeys(row[axis] for row in rows))
    told = ", and ".join(f"{axis} is {listed(values)}" for axis, values in open_axes.items())
    example = " ".join(f"--where {shlex.quote(f'{a}={groups[0][0][a]}')}" for a in open_axes)
    return PqtlsError(
        f"The chart {name} needs one value of {', '.join(open_axes)}, but here {told}. "
        f"Choose with, for example, {example}"
    )


def nothing(name: str) -> PqtlsError:
    return PqtlsError(
        f"None of the rows that --where leaves has the figures of the chart {name}. Leave a rule "
        "out, or choose another chart."
    )
