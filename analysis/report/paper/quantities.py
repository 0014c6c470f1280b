"""What a column holds, in words and with its unit; and a row's figure in it, with its interval."""

import re
from functools import cache
from typing import Any, Literal, NamedTuple

from pqtls.analysis.model.axes import AXES
from pqtls.analysis.report.times import CAUSES
from pqtls.analysis.report.wording import capital

Row = dict[str, Any]  # An empty value is None.

OF_THE_LINK = {
    "rtt_ms": "round-trip time",
    "loss": "packet loss",
    "rate_kbit": "link rate",
    "loss_up": "packet loss towards the server",
    "rate_up_kbit": "link rate towards the server",
    "jitter_ms": "jitter",
    "burst_packets": "burst of losses",
    "burst_ms": "outage",
    "queue_packets": "queue",
    "mtu_bytes": "MTU",
    "initcwnd": "initial window",
    "congestion": "congestion control",
}
# What was asked for, and not measured.
SETTINGS = {
    **OF_THE_LINK,
    **{column: axis.noun for column, axis in AXES.items()},
    **{"retry": "Retry", "sessions": "sessions", "message_bytes": "message size"},
    **{"cores": "cores", "p99_limit_ms": "limit on the p99", "deadline_ms": "deadline"},
    **{"load_share": "load", "every_s": "time between connections", "aead": "AEAD"},
    **{"resumed_share": "resumed connections", "cell_id": "cell"},
    **dict.fromkeys(("level", "nist_level"), "NIST level"),
    **{"kem_family": "KEM family", "sig_family": "signature family"},
}
# Against the classical pair on the same link, with the same settings.
COSTS = {
    "over_classical": "time over classical, ratio",
    "extra_ms": "extra time",
    "extra_bytes": "extra size",
}
_WORDS = {
    **SETTINGS,
    **COSTS,
    **{"tcp_ms": "TCP handshake time", "handshake_ms": "handshake time"},
    **{"connect_ms": "time to connect", "first_byte_ms": "time to first byte"},
    **{"last_byte_ms": "time to last byte", "idle_ms": "time without load"},
    **{"client_cpu_ms": "client CPU time", "server_cpu_ms": "server CPU time"},
    **{column: f"time in {cause}" for column, cause in CAUSES.items()},
    **{"why_unexplained_ms": "unexplained time", "why_cpu_wait_ms": "time waiting for a CPU"},
    **{"client_bytes": "sent by the client", "server_bytes": "sent by the server"},
    **{"total_bytes": "handshake size", "wire_bytes": "handshake on the wire"},
    **{"connection_bytes": "whole connection", "certificate_bytes": "Certificate message"},
    "connection_bytes_up": "client's part of the connection",
    "connection_bytes_down": "server's part of the connection",
    **{"compressed_estimate_bytes": "estimated compressed chain", "signature_bytes": "signature"},
    **{"all_round_trips": "round trips in all", "n": "sample size"},
    **{"failure_rate": "failed attempts", "share_over_1s": "connections over 1 s"},
    **dict.fromkeys(("share_over_deadline", "missed_share"), "connections over the deadline"),
    **{"handshakes_per_s": "capacity", "cpu_estimate_per_s": "estimated capacity"},
    **{"offered_per_s": "offered load", "radio_estimate_uj": "estimated radio energy"},
    **{"median_us": "time, median", "mean_us": "time, mean", "min_us": "time, least"},
    **{"max_us": "time, greatest", "stddev_us": "time, standard deviation"},
    **{f"p{percent}_us": f"time, {percent}th percentile" for percent in (25, 75, 95, 99)},
    **{"kem_us": "time in the KEM", "sig_us": "time in signatures"},
    **{"monthly_energy_j": "energy a month", "cv": "coefficient of variation"},
    # A phase begins where the one before it ends, so its name must not read as a total.
    **{"client_hello_ms": "ClientHello phase", "server_hello_ms": "ServerHello phase"},
    **{"server_flight_ms": "server's flight phase", "response_ms": "response phase"},
    **{"client_finish_ms": "client's Finished phase", "idle_w": "idle power"},
    **{"application_bytes": "response with its header", "flagged_share": "flagged attempts"},
    "server_memory_bytes": "server memory per waiting handshake",
    **{"up_bytes_per_s": "received by the server", "down_bytes_per_s": "sent by the server"},
    **{"turn_spread": "spread of the turns", "dram_uj": "DRAM's energy"},
    **{"static_bytes": "static RAM", "all_flash_bytes": "flash for all operations"},
    **{"monthly_bytes_up": "data sent a month", "monthly_bytes_down": "data received a month"},
    **{"monthly_missed": "missed deadlines a month", "post_quantum": "post-quantum"},
    **{"monthly_bytes": "data a month", "start_s": "time in the run"},
}
_SPELLINGS = {
    **{word: word.upper() for word in ("cpu", "ram", "dram", "quic", "tls", "http", "kem", "ble")},
    **{"client hello": "ClientHello", "server hello": "ServerHello", "sig": "signature"},
    **{"hello retry": "HelloRetryRequest", "certificate verify": "CertificateVerify"},
    **{"encrypted extensions": "EncryptedExtensions", "finished": "Finished"},
    **{"certificate request": "CertificateRequest", "initcwnd": "initial window"},
}
# By a word of the column's name. The first that matches counts.
_UNITS = {
    **{"bytes_per_s": "bytes/s", "per_s": "handshakes/s", "bytes(?!_over)": "bytes", "ms": "ms"},
    **{"us": "µs", "s": "s", "uj": "µJ", "j": "J", "w": "W", "c": "°C", "kbit": "kbit/s"},
    **{"share|rate|loss|spread": "%", "packets": "packets"},
}
# The unit that is a thousand times as large.
LARGER = {
    **{"µs": "ms", "ms": "s", "µJ": "mJ", "mJ": "J", "kbit/s": "Mbit/s"},
    **{"bytes": "kB", "kB": "MB", "bytes/s": "kB/s", "kB/s": "MB/s"},
}
_STATISTICS = {"low": "lower bound", "high": "upper bound", "min": "least", "max": "greatest"}
_EXACT = re.compile(
    "bytes$|bytes_(up|down|min|max)$|round_trips|segments|datagrams|certificates|frames"
)
# A failed cell's other figures are not to be trusted.
_ABOUT_FAILING = ("n", "failures", "failure_rate")
_GOOD = ("ok", "predicted", None)


class Quantity(NamedTuple):
    words: str
    statistic: str  # Such as `median`, or empty.
    unit: str

    @property
    def factor(self) -> int:
        """From the column's values to the unit."""
        return 100 if self.unit == "%" else 1

    @property
    def name(self) -> str:
        return ", ".join(filter(None, (self.words, self.statistic)))

    @property
    def title(self) -> str:
        return capital(self.name) + f" ({self.unit})" * bool(self.unit)


class Reading(NamedTuple):
    """In the column's own unit. An interval lacks an end that the sample cannot give."""

    value: float
    low: float | None = None
    high: float | None = None
    span: Literal["", "interval", "range", "no interval"] = ""

    @property
    def has_ends(self) -> bool:
        return self.span in ("interval", "range")


@cache
def quantity(column: str) -> Quantity:
    found = re.fullmatch(r"(predicted_)?(.*?)(?:_p(\d+))?(?:_(low|high|min|max))?", column)
    assert found
    predicted, stem, percent, end = found.groups()
    pattern = next((each for each in _UNITS if re.search(f"(^|_)({each})(_|$)", stem)), "")
    if not (words := _WORDS.get(stem)):
        words = re.sub(f"_({pattern})(?=_|$)", "", stem).replace("_", " ")
        words = re.sub(rf"\b({'|'.join(_SPELLINGS)})\b", lambda word: _SPELLINGS[word[0]], words)
    words, _, statistic = words.partition(", ") if stem.endswith("_us") else (words, "", "")
    if percent or stem.startswith("connection_bytes"):
        statistic = {None: "mean", "50": "median"}.get(percent, f"{percent}th percentile")
    statistic = ", ".join(
        filter(None, (statistic * (not predicted or bool(percent)), _STATISTICS.get(end)))
    )
    unit = "segments" if stem == "initcwnd" else _UNITS.get(pattern, "")
    return Quantity("predicted " * bool(predicted) + words, statistic, unit)


def of_attempts(column: str) -> Quantity:
    """A single attempt's figure is no statistic."""
    return quantity(column)._replace(statistic="")


def is_exact(column: str) -> bool:
    """Whether the host's speed has no part in it."""
    return bool(_EXACT.search(column)) or column in (*SETTINGS, "n")


def is_good(row: Row) -> bool:
    return row.get("outcome") in _GOOD


def reading(row: Row, column: str) -> Reading | None:
    """None if there is no figure to show."""
    tried = column in _ABOUT_FAILING and row.get("n")
    if (value := row.get(column)) is None or not (is_good(row) or tried or column in SETTINGS):
        return None
    low, high = row.get(f"{column}_low"), row.get(f"{column}_high")
    if low is not None or high is not None:
        return Reading(value, low, high, "interval")
    if f"{column}_low" in row:
        return Reading(value, span="no interval")
    least, most = row.get(f"{column}_min"), row.get(f"{column}_max")
    return Reading(value) if least == most else Reading(value, least, most, "range")
