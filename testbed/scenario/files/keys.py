"""From the YAML tree to plain data: keys in their one spelling, and slips that YAML lets pass."""

import itertools
from collections.abc import Collection
from typing import Any

from pqtls.analysis.model.axes import SETTINGS
from pqtls.analysis.model.mode import MODES
from pqtls.certs.profiles import PROFILES
from pqtls.testbed.scenario.files import model
from pqtls.testbed.scenario.files.document import LineError, Node
from pqtls.testbed.scenario.values.parameters import OTHER_WORDS, PARAMETERS
from pqtls.testbed.scenario.values.text import fold, is_none, shown, unknown
from pqtls.testbed.scenario.values.units import comma_in_number, looks_cut

Place = tuple[str | int, ...]

_KEYS_UNDER: dict[str, Collection[str]] = {
    "": model.KEYS,
    "kems": model.SELECTOR_KEYS,
    "sigs": model.SELECTOR_KEYS,
    "client_sigs": model.SELECTOR_KEYS,
    "chains": model.CHAIN_KEYS,
    "server": model.SERVER_KEYS,
    "pairs": model.PAIR_KEYS,
    "exclude": model.PAIR_KEYS,
    "links": model.LINK_KEYS,
    "sweep": model.SWEEP_KEYS,
} | dict.fromkeys(PARAMETERS, model.RANGE_KEYS)
_SIZE_KEYS = [axis.key for axis in SETTINGS.values() if axis.size_range]
_EXAMPLES = {
    "": "kems: mlkem768",
    "pairs": "{kem: mlkem768, sig: falcon512}",
    "exclude": "{kem: mlkem768, sig: falcon512}",
    "sweep": "loss: [0%, 1%, 3%]",
}


def to_data(node: Node, lines: dict[Place, int], place: Place = (), under: str = "") -> Any:
    """Fills `lines` with the line of every place in the result."""
    lines.setdefault(place, node.line)
    if node.items is not None and under not in ("", "sweep"):
        _check_commas(node.items, under)
        if under not in _EXAMPLES or isinstance(place[-1], str):
            return [to_data(item, lines, (*place, i), under) for i, item in enumerate(node.items)]
    if node.entries is None:
        if not node.text.strip() and node.items is None and under not in ("", "description"):
            raise LineError(lines[place], f"`{under}` has no value. Give one, or remove it.")
        if under in _EXAMPLES:
            raise LineError(
                node.line,
                f"Keys with values belong here, such as `{_EXAMPLES[under]}`, "
                "with a space after each colon.",
            )
        return node.text
    if under in ("modes", "chains") and node.entries:
        word, value = node.entries[0]
        if fold(word.text) in map(fold, (*MODES, *PROFILES)) and value.text:
            joined = shown(f"{word.text}:{value.text}")
            raise LineError(word.line, f"Write {joined}, with no space after the colon.")
    if under not in _KEYS_UNDER:
        raise LineError(lines[place], f"`{under}` takes no keys of its own. Check the indentation.")
    _check_commas([part for entry in node.entries for part in entry], "")
    data = {}
    for word, value in node.entries:
        key = _key(word, under)
        if key in data:
            raise LineError(
                word.line,
                f"`{key}` is repeated: it also stands on line {lines[*place, key]}. "
                "Keep one; several values go in one list.",
            )
        lines[*place, key] = word.line
        data[key] = to_data(value, lines, (*place, key), key)
    return data


def _key(word: Node, under: str) -> str:
    known, wanted = _KEYS_UNDER[under], fold(word.text)
    for key in known:
        if wanted in map(fold, (key, *model.OTHER_SPELLINGS.get(key, ()))):
            return key
    if under == "" and wanted in map(fold, PARAMETERS):
        fix = "It belongs under `links:` or `sweep:`."
    elif under != "" and wanted in map(fold, model.KEYS):
        fix = "It belongs at the top level: remove its indentation."
    elif "rtt" in known and wanted in OTHER_WORDS:
        fix = f"Use {OTHER_WORDS[wanted]}."
    elif ":" in word.text:
        fix = "Put a space after the colon."
    else:
        raise LineError(word.line, str(unknown("key", word.text, known)))
    raise LineError(word.line, f"Unknown key {shown(word.text)}. {fix}")


def _check_commas(nodes: list[Node], under: str) -> None:
    """Inside brackets a comma ends a value, so YAML quietly cuts `0,5%` and `4g,loss=1%` in two."""
    for one, other in itertools.pairwise(nodes):
        if not (one.span and other.span):
            continue
        touching = one.span[1] + 1 == other.span[0]
        if touching and looks_cut(one.text, other.text, sizes=under in _SIZE_KEYS):
            raise LineError(one.line, str(comma_in_number(f"{one.text},{other.text}")))
        key, equals, _ = other.text.partition("=")
        separate = is_none(one.text) or fold(one.text).startswith(fold(key) + "=")
        if under == "links" and equals and not separate:
            raise LineError(
                one.line,
                f"Are {shown(one.text)} and {shown(other.text)} one link or two? Inside [ ], put "
                "each link in quotes; or give each a line that starts with `- `.",
            )
