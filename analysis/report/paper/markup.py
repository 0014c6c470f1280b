"""Any text as Markdown and as LaTeX, in which it stays text."""

import re
import unicodedata

_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",  # LaTeX's first encoding has a straight quote in no other font.
    # Braced, these are not taken for an argument of the line break before them.
    **{character: f"{{{character}}}" for character in "[]*"},
    **{"–": "--", "—": "---", "\u2018": "{`}", "\u2019": "{'}", "“": "{``}", "”": "{''}"},
    **{"\u00a0": "~", "\u202f": r"\,", "…": r"\dots{}", "−": "$-$", "°": r"$^\circ$"},
    **{"×": r"$\times$", "±": r"$\pm$", "µ": r"$\mu$", "·": r"$\cdot$", "→": r"$\to$"},
    **{"≤": r"$\leq$", "≥": r"$\geq$", "≈": r"$\approx$", "≠": r"$\neq$", "€": r"\texteuro{}"},
    **{"ß": r"\ss{}", "æ": r"\ae{}", "Æ": r"\AE{}", "œ": r"\oe{}", "Œ": r"\OE{}"},
    **{"ø": r"\o{}", "Ø": r"\O{}", "ł": r"\l{}", "Ł": r"\L{}", "\u0131": r"\i{}"},
    **{"§": r"\S{}", "£": r"\pounds{}", "²": "$^2$", "³": "$^3$"},
}
# By Unicode's combining mark.
_ACCENTS = {
    **{"\u0300": "`", "\u0301": "'", "\u0302": "^", "\u0303": "~", "\u0304": "=", "\u0306": "u"},
    **{"\u0307": ".", "\u0308": '"', "\u030a": "r", "\u030b": "H", "\u030c": "v", "\u0327": "c"},
}
_GREEK = {
    unicodedata.lookup(f"GREEK {case} LETTER {name.replace('lambda', 'lamda')}"): spell(name)
    for case, spell, names in (
        ("SMALL", str.lower, "alpha beta epsilon zeta eta iota kappa mu nu rho tau chi"),
        ("SMALL", str.lower, "gamma delta theta lambda xi pi sigma upsilon phi psi omega"),
        ("CAPITAL", str.title, "gamma delta theta lambda xi pi sigma upsilon phi psi omega"),
    )
    for name in names.split()
}
CODE_POINT = re.compile(r"\\texttt\{U\+([0-9A-F]+)\}")


def markdown_text(text: str) -> str:
    # Entities for HTML's own characters: not every Markdown honours a backslash before them.
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"[\\`*_\[\]|~$]", r"\\\g<0>", text)


def _latex_character(character: str) -> str:
    if character in _LATEX or " " <= character <= "~":
        return _LATEX.get(character, character)
    if character.isspace():
        return " "
    if character in _GREEK:
        return rf"$\{_GREEK[character]}$"
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        dotless = r"\i" if letter == "i" else letter
        return rf"\{_ACCENTS[marks[0]]}{{{dotless}}}"
    return rf"\texttt{{U+{ord(character):04X}}}"


def latex_text(text: str) -> str:
    """ASCII that needs no package. A character that pdflatex lacks becomes its `CODE_POINT`."""
    # TeX would join two of these into another character.
    parts = re.split(r"(?<=[-–—])(?=[-–—])|(?<=')(?=')|(?<=,)(?=,)", text)
    return "{}".join(
        "".join(map(_latex_character, unicodedata.normalize("NFC", part))) for part in parts
    )
