"""The figures' font: how wide a text is in it, and its glyphs for an SVG file.

vl-convert carries Liberation Sans, and embeds it in PDF, but does not hand it out. Arimo is the
same design with the same widths.
"""

import base64
import re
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


def wrapped(text: str, size: float, room: float) -> list[str]:
    """Lines no wider than `room`. A pair breaks at its ×, and a title before its unit."""
    text = "".join(each if each.isprintable() else " " for each in text)
    if width(text, size) <= room:
        return [text]
    halves = re.split(r"(?<= ×) | (?=\([^(]*\)$)", text)
    if len(halves) == 2 and max(width(half, size) for half in halves) <= room:
        return halves
    lines = [""]
    for word in re.split(r" (?!%|×|ms\b)", text):
        if width(joined := f"{lines[-1]} {word}".strip(), size) <= room:
            lines[-1] = joined
            continue
        lines.append("")
        for part in [word] if width(word, size) <= room else re.findall(r"[^-]*-|[^-]+", word):
            for piece in [part] if width(part, size) <= room else part:
                lines += [""] * (width(lines[-1] + piece, size) > room)
                lines[-1] += piece
    return [line for line in lines if line]
