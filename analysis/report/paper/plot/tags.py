"""Names beside the points of a scatter plot, where they cover nothing."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pqtls.analysis.report.paper import font
from pqtls.analysis.report.paper.plot.marks import Place
from pqtls.analysis.report.paper.plot.scales import TEXT_PX

MARK_PX = 4
# How far a name may be from its point. Beyond the first, a line leads to it.
_REACHES_PX = (7, 15, 24, 36, 50, 70)
_DEGREES = (0, 180, 90, 270, 45, 315, 135, 225, 20, 340, 160, 200, 70, 290, 110, 250)


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    def distance(self, other: "Box") -> float:
        across = max(self.left - other.right, other.left - self.right, 0)
        return math.hypot(across, max(self.top - other.bottom, other.top - self.bottom, 0))

    def holds(self, other: "Box") -> bool:
        return (
            min(
                other.left - self.left - 2,
                other.top - self.top,
                self.right - other.right,
                self.bottom - other.bottom - 1,
            )
            >= 0
        )


class Tag(NamedTuple):
    text: str
    box: Box
    leader: tuple[Place, Place] | None


def around(*places: Place, margin: float = 0) -> Box:
    xs, ys = zip(*places, strict=True)
    return Box(min(xs) - margin, min(ys) - margin, max(xs) + margin, max(ys) + margin)


def _candidates(point: Place, text: str) -> Iterator[tuple[Tag, list[Box]]]:
    """Each with the steps of its leading line."""
    width = font.width(text, TEXT_PX)
    for reach in _REACHES_PX:
        for angle in map(math.radians, _DEGREES):
            dx, dy = round(math.cos(angle), 6), round(math.sin(angle), 6)
            way = [(point[0] + dx * far, point[1] + dy * far) for far in range(MARK_PX, reach + 1)]
            left = way[-1][0] + width * ((dx > 0) - (dx < 0) - 1) / 2
            top = way[-1][1] + TEXT_PX * (max(-1, min(1, 1.5 * dy)) - 1) / 2
            leader = (way[0], way[-2]) if reach > _REACHES_PX[0] else None
            box = Box(left, top, left + width, top + TEXT_PX)
            yield Tag(text, box, leader), [around(step) for step in way[3::3] if leader]


def placed(named: Sequence[tuple[Place, str]], whiskers: Sequence[Box], panel: Box) -> list[Tag]:
    """Those names that find a place where they cannot be taken for another point's."""
    marks = [around(point, margin=MARK_PX) for point, _ in named]
    tags, leaders = list[Tag](), list[Box]()
    for own, (point, text) in zip(marks, named, strict=True):
        others = [mark for mark in marks if mark is not own]
        names = [tag.box for tag in tags]
        for tag, steps in _candidates(point, text):
            if (
                panel.holds(tag.box)
                and all(tag.box.distance(mark) > (2 if tag.leader else 6) for mark in others)
                and all(tag.box.distance(box) > 1.5 for box in (*whiskers, *leaders))
                and all(tag.box.distance(box) > 3 for box in names)
                and all(step.distance(box) for box in (*others, *names) for step in steps)
            ):
                tags.append(tag)
                leaders += steps
                break
    return tags
