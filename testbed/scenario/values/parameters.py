"""The parameters of a link: how each is read, and how it is written in a canonical name."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.console import warn
from pqtls.testbed.scenario.values import units
from pqtls.testbed.scenario.values.text import choose, fold, is_none, shown

WAYS = ("up", "down")
MAX_TIME_MS = 60_000

# Those of mainline Linux. Whether this kernel has one is found out when the link is set up.
CONGESTION_CONTROLS = (
    *("cubic", "reno", "bbr", "bic", "cdg", "dctcp", "highspeed", "htcp", "hybla"),
    *("illinois", "lp", "nv", "scalable", "vegas", "veno", "westwood", "yeah"),
)


def _time_ms(text: str) -> float:
    value = units.duration_ms(text)
    if value > MAX_TIME_MS:
        raise PqtlsError(f"{shown(text)} is over the limit of 60s. Check the unit.")
    return value


def _loss_percent(text: str) -> float:
    value = 0.0 if is_none(text) else units.percent(text)
    if value >= 100:
        raise PqtlsError(f"{shown(text)} lets no packet through. Give less than 100%.")
    return value


MANY_PACKETS = 30  # More than most handshakes have, so perhaps a time that lacks its unit.


class Milliseconds(float):
    """A burst's length as a time. A plain number counts packets."""


def _burst(text: str) -> float | None:
    if is_none(text):
        return None
    if re.search(r"([0-9.]|packets?)\Z", text.strip().lower()):
        if 1 <= (packets := float(units.amount(text, ("packet", "packets")))) <= 10_000:
            if packets >= MANY_PACKETS and "packet" not in text.lower():
                count = f"{packets:g}"
                warn(f"burst={count} counts packets. For outages in time, write burst={count}ms.")
            return packets
    else:
        with suppress(PqtlsError):  # Its remedy would name only times.
            if 1 <= (time_ms := units.duration_ms(text)) <= MAX_TIME_MS:
                return Milliseconds(time_ms)
    raise PqtlsError(
        f"{shown(text)} is not a mean burst length. Give 1 to 10000 packets, or a time from 1ms "
        "to 60s."
    )


def _write_burst(value: float | None) -> str:
    if value is None:
        return "none"
    return _write_ms(value) if isinstance(value, Milliseconds) else units.plain(value)


def _rate_kbit(text: str) -> float | None:
    if is_none(text) or fold(text) == "unlimited":
        return None
    value = units.rate_kbit(text)
    if not 0.1 <= value <= 10**8:
        raise PqtlsError(f"{shown(text)} is not from 100bit to 100gbit. For no limit: unlimited.")
    return value


def _write_ms(value: float) -> str:
    return f"{units.plain(value)}ms"


def _write_rate(kbit: float | None) -> str:
    if kbit is None:
        return "unlimited"
    exponent, unit = (6, "gbit") if kbit >= 10**6 else (3, "mbit") if kbit >= 1000 else (0, "kbit")
    return units.plain(Decimal(str(kbit)).scaleb(-exponent)) + unit


@dataclass(frozen=True)
class Parameter:
    field: str  # Of Direction, or of Link.
    read: Callable[[str], Any]
    write: Callable[[Any], str]
    help: str


PER_WAY = {
    "delay": Parameter(
        "delay_ms", _time_ms, _write_ms, "The delay in one direction, such as 25ms."
    ),
    "jitter": Parameter(
        "jitter_ms",
        _time_ms,
        _write_ms,
        "The delay varies uniformly by up to this much, such as 5ms.",
    ),
    "loss": Parameter(
        "loss_percent",
        _loss_percent,
        lambda v: f"{units.plain(v)}%",
        "The share of packets that are lost, such as 1%.",
    ),
    "burst": Parameter(
        "burst_packets",  # Or `burst_ms`, for a value in Milliseconds.
        _burst,
        _write_burst,
        "The mean length of a burst of losses: in packets, such as 3, or as a time, such as 50ms.",
    ),
    "rate": Parameter(
        "rate_kbit", _rate_kbit, _write_rate, "The rate limit in IP bits a second, such as 10mbit."
    ),
    "queue": Parameter(
        "queue_packets",
        lambda text: units.whole(text, 1, 100_000, ("packet", "packets")),
        str,
        "How many packets may wait for the rate limit.",
    ),
    "mtu": Parameter(
        "mtu_bytes",
        lambda text: units.whole(text, 576, 9000, ("b", "byte", "bytes")),
        str,
        "The largest IP packet, from 576 to 9000 bytes.",
    ),
}
TCP = {
    "initcwnd": Parameter(
        "initcwnd",
        lambda text: units.whole(text, 1, 1000, ("segment", "segments", "packet", "packets")),
        str,
        "TCP's initial window, in segments.",
    ),
    "congestion": Parameter(
        "congestion",
        lambda text: choose("congestion control", text, CONGESTION_CONTROLS),
        str,
        "TCP's congestion control: cubic, reno or bbr.",
    ),
}
RTT = Parameter("rtt_ms", _time_ms, _write_ms, "The whole round trip, such as 50ms.")
PARAMETERS = (
    {"rtt": RTT} | PER_WAY | TCP | {f"{key}_{way}": PER_WAY[key] for key in PER_WAY for way in WAYS}
)

# Words of other tools. They are answered, not accepted: `latency` may mean one way or both.
OTHER_WORDS = {
    "outage": "burst with a time, as in loss=2%,burst=200ms",
    "latency": "rtt for the round trip, or delay for each way",
    "rttup": "delay_up",
    "rttdown": "delay_down",
    "bandwidth": "rate",
    "bw": "rate",
    "speed": "rate",
    "limit": "queue",
    "cc": "congestion",
}


def parameter_key(text: str) -> str:
    if fold(text) in OTHER_WORDS:
        raise PqtlsError(f"Unknown link parameter {shown(text)}. Use {OTHER_WORDS[fold(text)]}.")
    return choose("link parameter", text, PARAMETERS)
