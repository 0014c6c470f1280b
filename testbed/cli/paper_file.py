"""The one file that `pqtls plot` or `pqtls table` writes."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.report.charts.vega import Spec
from pqtls.analysis.report.paper.picture import KINDS, picture
from pqtls.analysis.store import run_folder
from pqtls.testbed.console import say, warn
from pqtls.testbed.scenario.values.text import at, shown

NAMED_WIDTHS_MM = {"single": 85.0, "double": 178.0}
MIN_WIDTH_MM, MAX_MM = 50, 500
# A point is TeX's, as `\the\columnwidth` prints it.
_MM_PER_UNIT = {"mm": 1, "cm": 10, "in": 25.4, "pt": 25.4 / 72.27}
_OF_A_RUN = (
    *(run_folder.SUMMARY, run_folder.HANDSHAKES),
    *(run_folder.EVIDENCE, run_folder.BENCH, run_folder.CAPACITY),
)


def read_length_mm(text: str, least_mm: float) -> float:
    if not (found := re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) ?(mm|cm|in|pt)", text.lower().strip())):
        raise PqtlsError(f"{shown(text)} is no length. Write one such as 120mm, 7in or 252pt.")
    length_mm = float(found[1]) * _MM_PER_UNIT[found[2]]
    if not least_mm <= length_mm <= MAX_MM:
        raise PqtlsError(f"It must be from {least_mm} to {MAX_MM} mm, not {shown(text)}.")
    return length_mm


def read_width_mm(text: str) -> float:
    with at("--width"):
        return NAMED_WIDTHS_MM.get(text.lower()) or read_length_mm(text, MIN_WIDTH_MM)


def checked_kind(out: Path, kinds: Sequence[str], sources: Sequence[Path] = ()) -> str:
    """The extension of a file that may be written."""
    kind, place = out.suffix.lower().removeprefix("."), out.resolve()
    if kind not in kinds or out.is_dir():
        endings = f"{', '.join(f'.{each}' for each in kinds[:-1])} or .{kinds[-1]}"
        raise PqtlsError(f"--out takes a file's name that ends in {endings}, not {out}.")
    runs = (each for each in place.parents if (each / run_folder.MANIFEST).exists())
    if any(place.relative_to(run).parts[0].lower() in _OF_A_RUN for run in runs):
        raise PqtlsError(f"{out} is among a run's own files. Give --out another name.")
    if place in (source.resolve() for source in sources):
        raise PqtlsError(f"{out} is what this command reads. Give --out another name.")
    return kind


def write(out: Path, content: bytes) -> None:
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with run_folder.replacing(out) as file:
            file.buffer.write(content)
    except OSError as error:
        raise PqtlsError(f"Cannot write {out}: {error.strerror}. Give another --out.") from error
    say(f"Wrote {out}.")


def write_picture(spec_for: Callable[[float], Spec], out: Path, width_mm: float) -> None:
    """`spec_for` gives the chart for a width in pixels."""
    drawn = picture(spec_for, width_mm, checked_kind(out, KINDS))
    if drawn.scale < 0.99:
        warn(
            f"The chart needs {width_mm / drawn.scale:.0f} mm, so it and its text were shrunk to "
            f"{100 * drawn.scale:.0f} %. Give a larger --width, or show less with --where."
        )
    if drawn.lacking:
        warn(f"The figure's font lacks {drawn.lacking}. Check how the picture shows that text.")
    write(out, drawn.content)
