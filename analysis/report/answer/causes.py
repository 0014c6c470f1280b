"""Which bytes and which waits make up a pair's cost, or its difference from a baseline's."""

import math
import re
from collections.abc import Mapping

from pqtls.analysis.report.cells import Cell, mode_of
from pqtls.analysis.report.differences import more_round_trips
from pqtls.analysis.report.times import UNTIL

KEYS, CERTIFICATES = "key exchange", "certificates and signatures"
BYTE_PARTS = {
    KEYS: ("client_key_share_bytes", "server_key_share_bytes"),
    CERTIFICATES: (
        *("certificate_bytes", "certificate_verify_bytes"),
        *("client_certificate_bytes", "client_certificate_verify_bytes"),
    ),
}
LINK, SENDING, COMPUTING = "round trips", "transmission", "computing"
TIME_PARTS = {
    LINK: ("why_link_ms",),
    SENDING: ("why_transmission_ms",),
    COMPUTING: ("why_client_ms", "why_server_ms"),
    "waiting for a CPU": ("why_cpu_wait_ms",),
    "loss recovery": ("why_loss_ms",),
    "unexplained": ("why_unexplained_ms",),
}
# A cause with this share is named alone, and one with that is taken for the whole.
MOST, ALL = 0.6, 0.97
# Waits for the link may differ by this share, if that is under half a round trip.
JITTER = 0.1

# As why/wording.py marks a cause. One that is hidden behind other waits costs no time.
_ROUND_TRIP = re.compile(r"(?:^|; )([^;]*?) \(\+\d+ round trips?\)")
_IN_A_SENTENCE = {
    LINK: "waiting for round trips",
    SENDING: "transmitting the bytes",
    "waiting for a CPU": "waiting for a CPU on a busy host",
    "loss recovery": "recovering from lost packets",
}


def _sums(cell: Cell, parts: Mapping[str, tuple[str, ...]]) -> dict[str, float]:
    return {name: sum(cell[column] or 0 for column in columns) for name, columns in parts.items()}


def _byte_parts(cell: Cell) -> dict[str, float]:
    """Empty if the run does not know them, as one of a server that kept its secrets."""
    if cell["client_key_share_bytes"] is None:
        return {}
    parts = _sums(cell, BYTE_PARTS)
    # In a resumed handshake, the ticket is what can make the rest large.
    rest = "the session ticket and other fields" if mode_of(cell).resumes else "other fields"
    return parts | {rest: cell["total_bytes"] - sum(parts.values())}


def _main(own: Mapping[str, float], theirs: Mapping[str, float], sign: int) -> dict[str, float]:
    """The one or two parts that add most in the direction of `sign`, with their shares."""
    gains = {name: sign * (own[name] - theirs.get(name, 0)) for name in own}
    if sum(gains.values()) <= 0:
        return {}
    whole = sum(gain for gain in gains.values() if gain > 0)
    first, second = sorted(gains, key=gains.__getitem__, reverse=True)[:2]
    names = [first] if gains[first] >= MOST * whole else [first, second]
    return {name: gains[name] / whole for name in names}


def _how_much(shares: Mapping[str, float]) -> str:
    if len(shares) > 1:
        return "partly"
    return "almost all" if max(shares.values()) >= ALL else "mostly"


def which_bytes(cell: Cell, base: Cell | None = None) -> str:
    """Such as `mostly key exchange`. Empty if the parts are unknown or the sizes are the same."""
    own, theirs = _byte_parts(cell), _byte_parts(base) if base else {}
    sign = -1 if base and cell["total_bytes"] < base["total_bytes"] else 1
    if (base and not theirs) or not (shares := _main(own, theirs, sign)):
        return ""
    return f"{_how_much(shares)} {' and partly '.join(shares)}"


def _extra_round_trips(cell: Cell, base: Cell) -> int:
    own, theirs = cell["round_trips"], base["round_trips"]
    return 0 if None in (own, theirs) else round(own - theirs)


def _because(cell: Cell, base: Cell) -> str:
    """The first cause of a round trip that the baseline does not share, as it would a retry."""
    own, theirs = (_ROUND_TRIP.findall(each["why"] or "") for each in (cell, base))
    return next((f", because {cause}" for cause in own if cause not in theirs), "")


def why_time(cell: Cell) -> str:
    """A clause on the cell's own time."""
    if not (shares := _main(_sums(cell, TIME_PARTS), {}, 1)):
        return ""
    until = "" if cell["why_time"] == cell["time"] else f" {UNTIL[cell['why_time']]}"
    causes = " and partly ".join(_IN_A_SENTENCE.get(name, name) for name in shares)
    return f"its time{until} is {_how_much(shares)} {causes}"


def _same_round_trips(cell: Cell, base: Cell) -> bool:
    """Their count ends with the handshake, so the waits must agree too."""
    own, theirs = cell["round_trips"], base["round_trips"]
    if None in (own, theirs, cell["why_link_ms"], base["why_link_ms"]) or own != theirs:
        return False
    slack_ms = min(JITTER * base["why_link_ms"], (cell["rtt_ms"] or math.inf) / 2)
    return bool(abs(cell["why_link_ms"] - base["why_link_ms"]) < slack_ms)


def why_time_differs(cell: Cell, base: Cell, sign: int) -> str:
    """A clause. `sign` is 1 if the cell is surely slower, -1 if surely faster, and else 0."""
    trips = _extra_round_trips(cell, base)
    because = _because(cell, base) if trips > 0 else ""
    own, theirs = _sums(cell, TIME_PARTS), _sums(base, TIME_PARTS)
    split = cell["why_time"] == cell["time"] and any(own.values()) and any(theirs.values())
    no_extra = split and _same_round_trips(cell, base)
    if not (shares := _main(own, theirs, sign) if split else {}):
        if trips:
            return f"it needs {more_round_trips(trips)}{because}"
        if no_extra and [*_main(own, {}, 1)] == [*_main(theirs, {}, 1)] == [LINK]:
            return "both spend most of their time waiting for the same number of round trips"
        return why_time(cell)
    names = _IN_A_SENTENCE | ({LINK: more_round_trips(trips)} if trips * sign > 0 else {})
    if because and sign > 0:
        names[LINK] += because + "," * (list(shares)[-1] != LINK)
    causes = [names.get(name, name) for name in shares]
    subject = "the extra time" if sign > 0 else "the saved time"
    clause = f"{subject} is {_how_much(shares)} {' and partly '.join(causes)}"
    if LINK in shares:
        return clause
    if trips:
        return f"{clause}; it {'also ' * (trips * sign > 0)}needs {more_round_trips(trips)}"
    return clause + "; it needs no extra round trip" * (no_extra and sign > 0)
