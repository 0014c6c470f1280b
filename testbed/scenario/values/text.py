"""Matching users' words, and saying where a wrong one stands."""

import difflib
import re
import unicodedata
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from pqtls.analysis.errors import PqtlsError

MAX_NAME_CHARACTERS = 200
MAX_BUILT_NAME_CHARACTERS = 1000  # Of a link or a chip, with the settings that follow its name.

_DIRECTION_CONTROLS = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}


def fold(text: str) -> str:
    """What is left of a name without its case, spaces, hyphens and underscores."""
    # Names pasted from papers bring typographic dashes, and the plus of SPHINCS+.
    return re.sub(r"[\s_+\-\u2010-\u2015\u2212]", "", unicodedata.normalize("NFKC", text).lower())


def is_none(text: str) -> bool:
    return fold(text) in ("none", "null", "~")


def shown(text: str) -> str:
    """Text for a message: quoted, short, and with no control character left to act."""
    return repr(text if len(text) <= 80 else text[:77] + "...")


def printable(text: str) -> str:
    """Text from a run's files, for a message. It is quoted only if it is odd."""
    return text if text.isprintable() and len(text) <= MAX_NAME_CHARACTERS else shown(text)


def nearest(text: str, known: Collection[str], count: int = 3) -> list[str]:
    by_fold = {fold(name): name for name in known}
    return [by_fold[f] for f in difflib.get_close_matches(fold(text)[:80], by_fold, count)]


def unknown(what: str, text: str, known: Collection[str]) -> PqtlsError:
    guess = "".join(f" Did you mean {name}?" for name in nearest(text, known, 1))
    return PqtlsError(f"Unknown {what} {shown(text)}.{guess} Choose from: {', '.join(known)}.")


def choose(what: str, text: str, known: Collection[str]) -> str:
    for name in known:
        if fold(name) == fold(text):
            return name
    raise unknown(what, text, known)


def split_list(text: str) -> list[str]:
    items = [item.strip() for item in text.split(",") if item.strip()]
    if not items:
        raise PqtlsError("The value is empty. Give one, or leave it out.")
    return items


def free_name(text: str, most: int = MAX_NAME_CHARACTERS) -> str:
    """The name of a scenario or a link: any text that fits on one line."""
    name = text.strip()
    if not 0 < len(name) <= most:
        raise PqtlsError(f"A name needs 1 to {most} characters, not {len(name)}.")
    for character in name:
        if (
            unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp")
            or unicodedata.bidirectional(character) in _DIRECTION_CONTROLS
        ):
            raise PqtlsError(f"The name {shown(name)} holds a control character. Remove it.")
    return name


@contextmanager
def at(place: str) -> Iterator[None]:
    """Put a flag, or a file and line, in front of any error raised inside."""
    try:
        yield
    except PqtlsError as error:
        raise PqtlsError(f"{place}: {error}" if place else str(error)) from None
