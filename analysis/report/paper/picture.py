"""A chart as a PDF, SVG or PNG file of an exact physical width."""

import html
import re
from collections.abc import Callable
from typing import NamedTuple

from pqtls.analysis.report.charts.chart import VEGA_LITE
from pqtls.analysis.report.charts.vega import Spec
from pqtls.analysis.report.paper import font

KINDS = ("pdf", "svg", "png")
PT_PER_MM = 72 / 25.4
# Vega rounds to whole pixels. At this size, text of 10.5 to 13.5 pixels has 7 to 9 points.
PX_PER_PT = 1.5
PNG_DPI = 600
_TRIES = 4
_ROOT = re.compile(r'<svg [^>]*?width="([\d.]+)" height="([\d.]+)"[^>]*>')


class Picture(NamedTuple):
    content: bytes
    scale: float  # Below 1 if the chart was too wide, and its text is smaller by as much.
    lacking: str  # Characters that the font does not have.


class _Drawn(NamedTuple):
    width_px: float
    height_px: float
    body: str  # All that follows the opening <svg>.


def width_px(width_mm: float) -> float:
    return width_mm * PT_PER_MM * PX_PER_PT


def _drawn(spec: Spec) -> _Drawn:
    import vl_convert  # Large, and a table has no use for it.

    # The host may have Helvetica, and a figure must not depend on the host.
    spec = spec | {"config": spec.get("config", {}) | {"font": font.FAMILY}}
    svg = vl_convert.vegalite_to_svg(spec, vl_version=VEGA_LITE, allowed_base_urls=[])
    root = _ROOT.match(svg)
    assert root
    # Vega numbers its clips and gradients on from those of the chart before.
    ids: dict[str, str] = {}
    body = re.sub(
        r'( id="|="url\(#)([\w-]+)',
        lambda found: found[1] + ids.setdefault(found[2], f"id{len(ids)}"),
        svg[root.end() :],
    )
    return _Drawn(float(root[1]), float(root[2]), body)


def _fitted(spec_for: Callable[[float], Spec], target_px: float) -> _Drawn:
    """Labels overhang a chart by an amount that only drawing it shows."""
    room, tries = float(int(target_px)), list[_Drawn]()
    while len(tries) < _TRIES:
        tries.append(_drawn(spec_for(room)))
        spare = int(target_px) - tries[-1].width_px
        if 0 <= spare <= 2 or (room := room + spare) < target_px / 2:
            break
    return min(tries, key=lambda each: (each.width_px > target_px, abs(each.width_px - target_px)))


def picture(spec_for: Callable[[float], Spec], width_mm: float, kind: str) -> Picture:
    """`spec_for` gives the chart, with its data, for a width in pixels. `kind` is of `KINDS`."""
    import vl_convert

    drawn = _fitted(spec_for, width_px(width_mm))
    across = max(drawn.width_px, width_px(width_mm))
    left, height_mm = (drawn.width_px - across) / 2, width_mm * drawn.height_px / across
    text = html.unescape("".join(re.findall(r">([^<]+)</(?:text|tspan)>", drawn.body)))

    def svg(per_mm: float, unit: str = "", head: str = "") -> str:
        size = f'width="{width_mm * per_mm:.7g}{unit}" height="{height_mm * per_mm:.7g}{unit}"'
        area = f'viewBox="{left:.7g} 0 {across:.7g} {drawn.height_px:g}"'
        paper = f'<rect x="{left:.7g}" width="100%" height="100%" fill="white"/>'
        return f'<svg xmlns="http://www.w3.org/2000/svg" {size} {area}>{head}{paper}{drawn.body}'

    if kind == "svg":
        # An editor that ignores embedded fonts takes one of the others, which are as wide.
        family = f"text{{font-family:Arimo,{font.FAMILY},Arial,Helvetica,sans-serif}}"
        content = svg(1, "mm", f"<style>{font.font_face(text)}{family}</style>").encode()
    elif kind == "pdf":
        content = vl_convert.svg_to_pdf(svg(PT_PER_MM))
    else:
        content = vl_convert.svg_to_png(svg(PT_PER_MM), ppi=PNG_DPI)
    return Picture(content, width_px(width_mm) / across, font.lacking(text))
