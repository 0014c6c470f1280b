"""A scenario file's YAML tree as checked values under known keys, each with its line."""

import itertools
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter, ValidationError

from pqtls.analysis.model.algorithms import Catalogue
from pqtls.analysis.model.axes import SETTINGS
from pqtls.analysis.model.mode import MODES
from pqtls.certs.profiles import PROFILES
from pqtls.testbed.scenario.files import bench_model, model
from pqtls.testbed.scenario.files.document import LineError, YamlNode
from pqtls.testbed.scenario.values.parameters import OTHER_WORDS, PARAMETERS
from pqtls.testbed.scenario.values.text import fold, is_none, shown, unknown
from pqtls.testbed.scenario.values.units import comma_in_number, looks_cut

Place = tuple[str | int, ...]
_IN_GROUP = "a group's pairs"  # `pairs` under `pairs`, which takes fewer keys.


@dataclass(frozen=True)
class Layout:
    """The files of one command."""

    command: str
    adapter: TypeAdapter[dict[str, Any]]
    keys_under: Mapping[str, Collection[str]]  # Under "" stand those of the top level.
    other_spellings: Mapping[str, Collection[str]]

    def key(self, word: str, under: str = "") -> str | None:
        for key in self.keys_under[under]:
            if fold(word) in map(fold, (key, *self.other_spellings.get(key, ()))):
                return key
        return None


RUN = Layout(
    "run",
    model.SCENARIO,
    {
        "": model.KEYS,
        **dict.fromkeys(("kems", "sigs", "client_sigs"), model.SELECTOR_KEYS),
        **dict.fromkeys(("chains", "client_chains"), model.CHAIN_KEYS),
        "server": model.SERVER_KEYS,
        "pairs": model.GROUP_KEYS,
        **dict.fromkeys((_IN_GROUP, "exclude"), model.PAIR_KEYS),
        "links": model.LINK_KEYS,
        "sweep": model.SWEEP_KEYS,
        **dict.fromkeys(PARAMETERS, model.RANGE_KEYS),
    },
    model.OTHER_SPELLINGS,
)
BENCH = Layout(
    "bench",
    bench_model.BENCH,
    {"": bench_model.KEYS, **dict.fromkeys(("kem", "sig"), model.SELECTOR_KEYS)},
    bench_model.OTHER_SPELLINGS,
)

_SIZE_KEYS = ["message", *(axis.key for axis in SETTINGS.values() if axis.size_range)]
_EXAMPLES = {
    "": "kems: mlkem768",
    **dict.fromkeys(("pairs", _IN_GROUP, "exclude"), "{kem: mlkem768, sig: falcon512}"),
    "sweep": "loss: [0%, 1%, 3%]",
}


def to_data(
    layout: Layout, node: YamlNode, lines: dict[Place, int], place: Place = (), under: str = ""
) -> Any:
    """The YAML tree as plain data, in the keys' one spelling. `lines` gets each place's line."""
    lines.setdefault(place, node.line)
    if node.items is not None and under not in ("", "sweep"):
        _check_commas(node.items, under)
        if under not in _EXAMPLES or isinstance(place[-1], str):
            return [
                to_data(layout, item, lines, (*place, i), under)
                for i, item in enumerate(node.items)
            ]
    if node.entries is None:
        if not node.text.strip() and node.items is None and under not in ("", "description"):
            key = "pairs" if under == _IN_GROUP else under
            raise LineError(lines[place], f"`{key}` has no value. Give one, or remove it.")
        if under in _EXAMPLES and not (under == "sweep" and is_none(node.text)):
            raise LineError(
                node.line,
                f"Keys with values belong here, such as `{_EXAMPLES[under]}`, "
                "with a space after each colon.",
            )
        return node.text
    if under in ("modes", "chains", "client_chains") and node.entries:
        word, value = node.entries[0]
        if fold(word.text) in map(fold, (*MODES, *PROFILES)) and value.text:
            joined = shown(f"{word.text}:{value.text}")
            raise LineError(word.line, f"Write {joined}, with no space after the colon.")
    if under == "target":
        raise LineError(node.line, "Write a target on one line, as in rp2040,clock=48MHz.")
    if under not in layout.keys_under:
        raise LineError(lines[place], f"`{under}` takes no keys of its own. Check the indentation.")
    _check_commas([part for entry in node.entries for part in entry], "")
    data = {}
    for word, value in node.entries:
        key = _key(layout, word, under)
        if key in data:
            raise LineError(
                word.line,
                f"`{key}` is repeated: it also stands on line {lines[*place, key]}. "
                "Keep one; several values go in one list.",
            )
        lines[*place, key] = word.line
        inner = _IN_GROUP if key == under == "pairs" else key
        data[key] = to_data(layout, value, lines, (*place, key), inner)
    return data


def _key(layout: Layout, word: YamlNode, under: str) -> str:
    if key := layout.key(word.text, under):
        return key
    known, wanted = layout.keys_under[under], fold(word.text)
    other = BENCH if layout is RUN else RUN
    if under == "" and other.key(word.text):
        raise LineError(
            word.line,
            f"{shown(word.text)} is a key of `pqtls {other.command}`, not of `pqtls "
            f"{layout.command}`. Give the file to `pqtls {other.command}`, or remove the key.",
        )
    if "links" in known and wanted in map(fold, PARAMETERS):
        fix = "It belongs under `links:` or `sweep:`."
    elif under == "pairs" and layout.key(word.text):
        fix = "It holds for the whole run, and no group has its own. Move it to the top level."
    elif under == _IN_GROUP and layout.key(word.text, "pairs"):
        fix = "It belongs to the group: put it beside the group's `pairs`."
    elif under != "" and layout.key(word.text):
        fix = "It belongs at the top level: remove its indentation."
        if "pairs" in layout.keys_under and layout.key(word.text, "pairs"):
            fix = "It belongs at the top level, or to a group: indent it less."
    elif "rtt" in known and wanted in OTHER_WORDS:
        fix = f"Use {OTHER_WORDS[wanted]}."
    elif ":" in word.text:
        fix = "Put a space after the colon."
    else:
        raise LineError(word.line, str(unknown("key", word.text, known)))
    raise LineError(word.line, f"Unknown key {shown(word.text)}. {fix}")


def _check_commas(nodes: list[YamlNode], under: str) -> None:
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


def validate(
    layout: Layout, data: Any, lines: dict[Place, int], catalogue: Catalogue | None = None
) -> dict[str, Any]:
    try:
        return layout.adapter.validate_python(data, context=catalogue)
    except ValidationError as errors:
        found = []
        for error in errors.errors(include_url=False):
            # pydantic's path also has steps that are not in the file, as into a list of one.
            place: Place = ()
            for step in error["loc"]:
                place = (*place, step) if (*place, step) in lines else place
            key = [step for step in place if isinstance(step, str)][-1]
            found.append((lines[place], f"{key}: {error['msg'].removeprefix('Value error, ')}"))
        raise LineError(*min(found, key=lambda entry: entry[0])) from None
