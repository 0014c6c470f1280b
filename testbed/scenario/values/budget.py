"""The values of `pqtls budget`, as people write them."""

import re
import unicodedata
from decimal import Decimal

from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.scenario.values import units
from pqtls.testbed.scenario.values.text import shown

MAX_CHARACTERS = 80
LONGEST_S = 366 * 86_400
# No one reconnects every few metres or milliseconds, so `m` has one reading here.
_SECONDS = {
    unit: factor
    for factor, names in {
        1: "s sec secs second seconds",
        60: "m min mins minute minutes",
        3600: "h hr hrs hour hours hourly",
        86_400: "d day days daily",
        604_800: "w week weeks weekly",
    }.items()
    for unit in names.split()
}
_JOULES = {"mJ": "0.001", "j": "1", "kj": "1000", "mWh": "3.6", "wh": "3600", "kwh": "3600000"}
_A_MONTH = re.compile(r"\s*(/|per |a )\s*(month|mo|30 ?d(ays)?)$", re.IGNORECASE)


def _clean(text: str) -> str:
    if len(text) > MAX_CHARACTERS:
        raise PqtlsError(f"{shown(text)} is too long. Write at most {MAX_CHARACTERS} characters.")
    return unicodedata.normalize("NFKC", text).strip()


def _unit(text: str) -> str:
    return re.sub(r"^[^A-Za-z%]*([eE][+-]?[0-9]+)?\s*", "", text)


def interval_s(text: str) -> float:
    """Such as `15min`, `15m`, `1h30m` or `daily`."""
    clean = _clean(text)
    parts = re.split(r"(?<=[A-Za-z])(?<![0-9][eE])\s*(?=[0-9])", clean)
    total = Decimal(0)
    for part in parts:
        unit = _unit(part)
        if not unit:
            value = units.plain(units.amount(part))
            raise PqtlsError(f"{shown(text)} lacks a unit. Write {value}min or {value}s.")
        if unit.lower() not in _SECONDS or unit == "M":  # That may be months.
            raise PqtlsError(f"{shown(text)} is not an interval. Use s, min, h, d or w: 15min.")
        count = 1 if part == unit else units.amount(part, (unit.lower(),))
        total += count * _SECONDS[unit.lower()]
    if not 1 <= total <= LONGEST_S:
        raise PqtlsError(f"{shown(text)} is not an interval from 1s to 366d.")
    return float(total)


def share(text: str, *, one_is_all: bool) -> float:
    """From 0 to 1, of `90%` or `0.9`. Where a bare 1 may as well mean 1 %, it is refused."""
    clean = _clean(text)
    if _unit(clean):
        value = units.percent(clean) / 100
        if value > 1:
            raise PqtlsError(f"{shown(text)} is more than all. Write at most 100%.")
        return round(value, 12)
    number = units.amount(clean)
    if number > 100:
        raise PqtlsError(f"{shown(text)} is not a share. Write one such as 90% or 0.9.")
    if number > 1 or (number == 1 and not one_is_all):
        written = units.plain(number)
        raise PqtlsError(
            f"{shown(text)} has no unit. Write {written}% or {units.plain(number / 100)}."
        )
    return float(number)


def cap_bytes(text: str) -> int:
    clean = _A_MONTH.sub("", _clean(text))
    if _unit(clean).lower() == "gib":
        size = int(units.amount(clean, ("gib",)) * (1 << 30))
    else:
        size = units.size_bytes(clean)
    if not size:
        raise PqtlsError("No connection fits a cap of 0. Write one such as 5MB, or leave it out.")
    if size < 1000 and not _unit(clean):
        raise PqtlsError(f"{shown(text)} has no unit. Write {size}MB or {size}kB.")
    return size


def energy_j(text: str) -> float:
    """Only a small m is taken for milli."""
    clean = _A_MONTH.sub("", _clean(text))
    unit = _unit(clean)
    factor = _JOULES.get(unit) or _JOULES.get(unit.lower())
    if unit.lower() in ("mah", "ah"):
        raise PqtlsError(
            f"{shown(text)} is a charge. Multiply it by the battery's voltage: 100mAh at 3.6 V is "
            "360mWh."
        )
    if not factor or not (value := units.amount(clean, (unit.lower(),))):
        raise PqtlsError(f"{shown(text)} is not an energy. Write one such as 900J or 250mWh.")
    return float(value * Decimal(factor))


def is_power(text: str) -> bool:
    return bool(re.search(r"(w|watts?)$", _clean(text), re.IGNORECASE))
