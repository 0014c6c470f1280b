"""The findings that set a cell against its other modes and chains, and against its response."""

from collections.abc import Iterator, Sequence

from pqtls.analysis.model.axes import size_name
from pqtls.analysis.report.cells import LAST_BYTE, Cell, baseline
from pqtls.analysis.report.compared import Comparisons
from pqtls.analysis.report.settings import handshake_settings
from pqtls.analysis.report.times import CONNECT, UNTIL, shown
from pqtls.analysis.report.wording import Finding, Words, size

# The simplest ones. The table of settings has them all.
MAX_VARIANTS = 4


def _extras(cell: Cell) -> str:
    parts = [f"{cell['extra_bytes']:+,.0f} bytes"]
    if trips := cell["extra_round_trips"]:
        parts.append(f"{trips:+g} round trip{'s' * (abs(trips) != 1)}")
    other = f" (served by {cell['other_server']})" if cell["other_server"] else ""
    return f"{' and '.join(parts)}; {UNTIL[cell['extra_until']]}, {cell['extra_time']}{other}"


def against_plain(choice: Cell, run_cells: Sequence[Cell]) -> Iterator[Finding]:
    if choice.get("family") is None:
        return
    family = [cell for cell in run_cells if cell.get("family") == choice["family"]]
    reference = next(cell for cell in family if cell["key"] == choice["family"])
    if reference is not choice:
        words: Words = [f"Against the same pair ({reference['variant']}): {_extras(choice)}."]
        yield Finding("These settings", words)
        return
    others = [cell for cell in family if cell.get("extra_bytes") is not None]
    others.sort(key=lambda cell: len(handshake_settings(cell)))
    for cell in others[:MAX_VARIANTS]:
        yield Finding(f"With {cell['variant']}", [f"For that pair: {_extras(cell)}."])


def at_the_last_byte(
    choice: Cell, good: Sequence[Cell], compared: Comparisons
) -> Iterator[Finding]:
    if choice.get("connect_share") is None:
        return
    words: Words = [
        f"It has all {size_name(choice['response_bytes'])} ",
        f"after {shown(choice, LAST_BYTE).value} ms, ",
        f"of which connecting is {100 * choice['connect_share']:.0f} %.",
    ]
    base = baseline([cell for cell in good if cell.get("connect_share") is not None])
    if base and base is not choice:
        early, late = (compared.excess_text(choice, base, t) for t in (CONNECT, choice["time"]))
        words += [" Against ", base["key"], f", at connect: {early}; at the last byte: {late}."]
    yield Finding("Last byte", words)


def estimates(cells: Sequence[Cell]) -> Iterator[Finding]:
    if some := [cell for cell in cells if cell["compressed_estimate_bytes"]]:
        words: Words = ["OpenSSL cannot compress the chain of ", some[0]["key"]]
        words += [f". It would take about {size(some[0]['compressed_estimate_bytes'])}: "]
        words += ["an estimate, not a measurement."]
        if len(some) > 1:
            words += [f" The table has {len(some) - 1:,} more."]
        yield Finding("Estimate", words)
