"""The figures' font: how wide a text is in it, and its glyphs for an SVG file.

vl-convert carries Liberation Sans, and embeds it in PDF, but does not hand it out. Arimo is the
same design with the same widths.
"""

import base64
from functools import cache
from importlib.resources import files
from io import BytesIO

from fontTools import subset
from fontTools.ttLib import TTFont

FAMILY = "Liberation Sans"
_FILE = files("fontpkg_arimo") / "files" / "Arimo[wght].ttf"


def _font() -> TTFont:
    return TTFont(BytesIO(_FILE.read_bytes()), recalcTimestamp=False)


@cache
def _widths_em() -> dict[str, float]:
    font = _font()
    em, metrics = font["head"].unitsPerEm, font["hmtx"]
    return {chr(code): metrics[glyph][0] / em for code, glyph in font.getBestCmap().items()}


def lacking(text: str) -> str:
    """The characters that the font has no glyph for."""
    return "".join(dict.fromkeys(each for each in text if each not in _widths_em()))


def width(text: str, size: float) -> float:
    return size * sum(_widths_em().get(character, 1) for character in text)


def font_face(text: str) -> str:
    """CSS that holds the glyphs of `text`."""
    font, file, cutter = _font(), BytesIO(), subset.Subsetter()
    cutter.populate(text=text)
    cutter.subset(font)
    font.flavor = "woff"
    font.save(file)
    source = f"url(data:font/woff;base64,{base64.b64encode(file.getvalue()).decode()})"
    return f"@font-face{{font-family:Arimo;font-weight:400 700;src:{source}}}"
