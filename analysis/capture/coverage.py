"""Which bytes of a stream have come, at a cost that does not grow with the number of its holes."""

from collections.abc import Iterator
from dataclasses import dataclass, field

PAGE_BYTES = 4096


@dataclass(slots=True)
class Coverage:
    _pages: dict[int, int] = field(default_factory=dict)  # A bit for each byte.

    def add(self, start: int, end: int) -> None:
        for page, bits in _bits(start, end):
            self._pages[page] = self._pages.get(page, 0) | bits

    def lacks(self, start: int, end: int) -> bool:
        return start < end and any(
            bits & ~self._pages.get(page, 0) for page, bits in _bits(start, end)
        )


def _bits(start: int, end: int) -> Iterator[tuple[int, int]]:
    for page in range(start // PAGE_BYTES, (end - 1) // PAGE_BYTES + 1):
        base = page * PAGE_BYTES
        yield page, (1 << min(end - base, PAGE_BYTES)) - (1 << max(start - base, 0))
