"""Microcontrollers as text: a name from `scenarios/targets.csv`, and what differs from it."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import product
from typing import Any, NamedTuple

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import TABLE, shipped_rows
from pqtls.analysis.model.bench import Chip
from pqtls.testbed.scenario.values import units
from pqtls.testbed.scenario.values.hosts import LOCAL
from pqtls.testbed.scenario.values.text import (
    MAX_BUILT_NAME_CHARACTERS,
    at,
    choose,
    fold,
    free_name,
    shown,
    split_list,
)

M0PLUS, M4 = "cortex-m0plus", "cortex-m4"
CORES = {M0PLUS: "Cortex-M0+", M4: "Cortex-M4"}
MAX_TARGETS = 16
MAX_MEMORY_BYTES = 16 << 20  # The emulator's flash, and its stack.
_FLAG = re.compile(r"(-[OfmDUg]|--param=)[\w=+.:-]*", re.ASCII)
_OF_THE_CORE = re.compile(r"-m(cpu|arch|arm|fpu|float-abi|big-endian)\b")


def _core(text: str) -> str:
    # `choose` ignores a plus, and a Cortex-M0 has other timings.
    word = text.replace("+", "plus")
    return choose("core", word if fold(word).startswith("cortex") else f"cortex-{word}", CORES)


def _clock_hz(text: str) -> int:
    if not 1000 <= (hertz := units.hertz(text)) <= 10**9:
        raise PqtlsError(f"{shown(text)} is not from 1kHz to 1GHz. Check the unit.")
    return hertz


def _memory_bytes(text: str) -> int:
    if re.fullmatch(r"[0-9.]+\s*(KB|K|MB|M)", text):  # Datasheets mean KiB by these.
        number, prefix = text.rstrip("KMB").strip(), "M" if "M" in text else "K"
        in_bytes = f"{number}kB" if prefix == "K" else f"{units.size_bytes(f'{number}MB')}B"
        raise PqtlsError(
            f"{shown(text)} has two readings. Write {number}{prefix}iB, as a datasheet means it, "
            f"or {in_bytes}."
        )
    if not 1024 <= (size := units.size_bytes(text)) <= MAX_MEMORY_BYTES:
        raise PqtlsError(f"{shown(text)} is not from 1KiB to 16MiB. Write a size such as 64KiB.")
    return size


def _flags(text: str) -> str:
    for word in (words := text.strip("\"'").split()):
        if _OF_THE_CORE.match(word):
            raise PqtlsError(f"{shown(word)} follows from the core. Remove it, and set core=.")
        if not _FLAG.fullmatch(word):
            raise PqtlsError(
                f"{shown(word)} is no option for GCC's code generation. Give options that start "
                "with -O, -f, -m or -D, with spaces between them."
            )
    if not any(word.startswith("-O") for word in words):
        raise PqtlsError("These replace -O3, so they need a level. Add one, such as -Os.")
    return " ".join(words)


def _multiplier_cycles(text: str) -> int:
    if not (cycles := re.fullmatch(r"(1|32)[\s-]*(cycles?)?", text.lower())):
        raise PqtlsError(f"{shown(text)} is neither 1 nor 32, the cycles of Arm's two multipliers.")
    return int(cycles[1])


def _write_memory(size: int) -> str:
    unit, name = next(u for u in ((1 << 20, "MiB"), (1024, "KiB"), (1, "B")) if size % u[0] == 0)
    return f"{size // unit}{name}"


class Setting(NamedTuple):
    field: str  # Of Chip.
    read: Callable[[str], Any]
    write: Callable[[Any], str]


SETTINGS = {
    "core": Setting("core", _core, str),
    "clock": Setting("clock_hz", _clock_hz, lambda hz: f"{units.plain(Decimal(hz) / 10**6)}MHz"),
    "ram": Setting("ram_bytes", _memory_bytes, _write_memory),
    "flash": Setting("flash_bytes", _memory_bytes, _write_memory),
    "power": Setting("power_w", units.watts, lambda w: f"{units.plain(Decimal(str(w)) * 1000)}mW"),
    "flags": Setting("flags", _flags, str),
    "multiplier": Setting("multiplier_cycles", _multiplier_cycles, str),
}


def shipped_targets() -> dict[str, Chip]:
    return {
        row["name"]: Chip(**{each.field: each.read(row[key]) for key, each in SETTINGS.items()})
        for row in shipped_rows(TABLE.with_name("targets.csv"))
    }


def written(chip: Chip) -> dict[str, str]:
    return {key: each.write(getattr(chip, each.field)) for key, each in SETTINGS.items()}


def _own_name(text: str) -> str:
    name = free_name(text)
    if "@" in name or fold(name) in map(fold, (LOCAL, *shipped_targets())):
        raise PqtlsError(f"{shown(name)} would be taken for another host. Choose another name.")
    return name


def _target(base: str, settings: Sequence[str]) -> tuple[str, Chip]:
    if "m0" in fold(base):
        raise PqtlsError(
            f"{shown(base)} is a core. For any chip with a Cortex-M0+, start from rp2040 and "
            "change what differs, as in 'rp2040,clock=48MHz,ram=64KiB'."
        )
    base = choose("target", base, shipped := shipped_targets())
    given: dict[str, Any] = {}
    for part in settings:
        word, _, value = (each.strip() for each in part.partition("="))
        key = choose("setting of a target", word, (*SETTINGS, "name"))
        if key in given:
            raise PqtlsError(f"{key} is given twice. Keep one.")
        if key not in ("name", "flags") and "=" in value:
            raise PqtlsError(f"{shown(part)} holds two settings. Put a comma between them.")
        with at(key):
            given[key] = _own_name(value) if key == "name" else SETTINGS[key].read(value)
    name = given.pop("name", None)
    chip = replace(shipped[base], **{SETTINGS[key].field: value for key, value in given.items()})
    if chip.core == M4 and chip.multiplier_cycles != 1:
        raise PqtlsError("Every Cortex-M4 multiplies in one cycle. Leave out multiplier=32.")
    usual = written(shipped[base])
    changes = (f"{key}={text}" for key, text in written(chip).items() if text != usual[key])
    return name or ",".join((base, *changes)), chip


def read_targets(texts: Sequence[str]) -> dict[str, Chip]:
    """By name. In a text, each setting belongs to the last name before it."""
    groups: list[list[str]] = []
    for text in texts:
        if comma := re.search(r"=\s*([0-9]++,[0-9][^,]*)", text):
            raise units.comma_in_number(comma[1])
        for place, part in enumerate(split_list(text)):
            if part.startswith("-"):
                raise PqtlsError(
                    f"{shown(part)} stands alone. Write flags= once, with spaces between its "
                    "options: 'rp2040,flags=-O2 -funroll-loops'."
                )
            if "=" not in part:
                groups.append([part])
            elif len(words := part.partition("=")[0].split()) > 1:
                raise PqtlsError(f"Put a comma between {shown(words[0])} and {shown(words[1])}.")
            elif place:
                groups[-1].append(part)
            else:
                raise PqtlsError(f"Name a target to start from, as in {shown(f'rp2040,{part}')}.")
    if len(groups) > MAX_TARGETS:
        raise PqtlsError(f"{len(groups)} targets are given. Give at most {MAX_TARGETS} at once.")
    found: dict[str, Chip] = {}
    for name, chip in (_target(base, settings) for base, *settings in groups):
        if found.setdefault(name, chip) != chip:
            raise PqtlsError(f"Two targets are named {shown(name)}. Give each a name of its own.")
    return found


def checked_chip(name: str, chip: Chip) -> Chip:
    """A chip from a bench's files, which must be one that could have been typed."""
    with at(f"The target {shown(name)}"):
        free_name(name, MAX_BUILT_NAME_CHARACTERS)
        settings = [f"{key}={text}" for key, text in written(chip).items()]
        return _target(next(iter(shipped_targets())), settings)[1]


def unscaled_powers(chips: Mapping[str, Chip]) -> Iterator[str]:
    for (name, chip), usual in product(chips.items(), shipped_targets().values()):
        if chip.power_w == usual.power_w and chip.clock_hz != usual.clock_hz:
            was = written(usual)
            yield (
                f"{name} has another clock, but keeps the {was['power']} of a chip at "
                f"{was['clock']}. For its own energy, set power= too."
            )
