"""Modes and other settings as users write them. The list of axes says what each one takes."""

import re
from functools import partial
from typing import Any

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import Catalogue, Kind
from pqtls.analysis.model.axes import SETTINGS, Axis, size_name
from pqtls.analysis.model.mode import FULL, Mode
from pqtls.testbed.scenario.values import units
from pqtls.testbed.scenario.values.names import find_algorithm
from pqtls.testbed.scenario.values.text import choose, fold, is_none, shown, split_list

_TAKES: dict[str, Kind] = {"mutual": "sig", "hello-retry": "kem"}


def read_setting(name: str, catalogue: Catalogue, text: str) -> tuple[Any, ...]:
    """A comma list of values for the axis with this column. Chains have a reader of their own."""
    axis = SETTINGS[name]
    if axis.size_range:
        sizes = units.split_numbers(text, sizes=True)
        return tuple(_size(item, *axis.size_range) for item in sizes)
    read = partial(_mode, catalogue) if name == "mode" else partial(_choice, axis)
    lists = (axis.choices if fold(item) == "all" else [item] for item in split_list(text))
    return tuple(read(item) for items in lists for item in items)


def _size(text: str, least_bytes: int, most_bytes: int) -> int:
    size_bytes = 0 if is_none(text) else units.size_bytes(text)
    if size_bytes > most_bytes:
        raise PqtlsError(f"{shown(text)} is over the limit of {size_name(most_bytes)}.")
    if size_bytes < least_bytes:
        raise PqtlsError(f"{shown(text)} is under the limit of {size_name(least_bytes)}.")
    return size_bytes


def _choice(axis: Axis, text: str) -> str:
    others = {fold(other): name for other, name in axis.other_names.items()}
    return others.get(fold(text)) or choose(axis.noun, text, axis.choices)


def _mode(catalogue: Catalogue, text: str) -> Mode:
    """Features that are joined by `+`, in any order."""
    features: dict[str, str] = {}
    # The plus of SPHINCS+ is part of a name.
    for part in re.split(r"(?<!sphincs)\+", text, flags=re.IGNORECASE):
        feature, algorithm = _feature(catalogue, part.strip())
        if features.setdefault(feature, algorithm) != algorithm:
            raise PqtlsError(
                f"{shown(text)} has {feature} twice. To measure both, put a comma between them."
            )
    mode = Mode.of(features)
    if FULL in features and mode.resumes:
        raise PqtlsError(
            f"TLS rules out {FULL}+{mode}: a handshake either makes a new session or resumes one. "
            f"To measure each by itself, write {FULL},{mode}."
        )
    return mode


def _feature(catalogue: Catalogue, text: str) -> tuple[str, str]:
    word, colon, rest = text.partition(":")
    feature = _choice(SETTINGS["mode"], word)
    if not colon:
        return feature, ""
    if feature not in _TAKES:
        raise PqtlsError(f"The mode {feature} takes no algorithm. Remove {shown(colon + rest)}.")
    algorithm = find_algorithm(catalogue, _TAKES[feature], rest)
    if algorithm.unsupported:
        raise PqtlsError(f"{algorithm.name} cannot run: {algorithm.unsupported}")
    return feature, algorithm.name
