"""A handshake's ladder: what crossed the wire, and what was waited for. Times are the client's."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

PARTS = ("link", "transmission", "client", "server", "cpu_wait", "loss", "unexplained")
PART_COLUMNS = tuple(f"why_{part}_ms" for part in PARTS)


class Cause(IntEnum):
    """What a stretch of the critical path waited for. The numbers are stored: only add to them."""

    part: str  # One of `PARTS`.
    words: str

    def __new__(cls, number: int, part: str = "", words: str = "") -> "Cause":
        cause = int.__new__(cls, number)
        cause._value_, cause.part, cause.words = number, part, words
        return cause

    CONNECT = 0, "link", "TCP's round trip"
    ROUND_TRIP = 1, "link", "the round trip to the server's answer"
    SERVER_WINDOW = 2, "link", "the server's window is full"
    CLIENT_WINDOW = 3, "link", "the client's window is full"
    LINK_DELAY = 4, "link", "the link holds a packet back"
    DELAYED_ACK = 5, "link", "an acknowledgement is delayed"
    TRANSMISSION = 6, "transmission", "bytes are being sent"
    CLIENT_HELLO = 7, "client", "the client makes its key share"
    CLIENT_FINISH = 8, "client", "the client checks the server's answer"
    SERVER = 9, "server", "the server computes its answer"
    LOST_SYN = 10, "loss", "a lost SYN or SYN-ACK is sent again"
    LOST_BY_CLIENT = 11, "loss", "a lost segment of the client's is sent again"
    LOST_BY_SERVER = 12, "loss", "a lost segment of the server's is sent again"
    SHRUNK_WINDOW = 13, "loss", "a loss has shrunk the window"
    UNEXPLAINED = 14, "unexplained", "unexplained"
    CLIENT_SIGN = 15, "client", "the client checks the server's answer, and signs"
    CLIENT_CPU_WAIT = 16, "cpu_wait", "the client waits for a CPU"
    SERVER_CPU_WAIT = 17, "cpu_wait", "the server waits for a CPU"
    CLIENT_REQUEST = 18, "client", "the client writes its request"
    SERVER_RESPONSE = 19, "server", "the server makes its response"
    SERVER_VERIFY = 20, "server", "the server checks the client's certificate, and responds"
    RESPONSE_WINDOW = 21, "link", "the response fills the server's window"
    LOST_IN_BODY = 22, "loss", "the response waits for a lost packet"
    TIMER = 23, "loss", "a timer runs out, as it does after a loss"
    NAGLE = 24, "link", "Nagle's algorithm holds a short segment back"
    REORDERED = 25, "link", "a segment comes out of order"
    AMPLIFICATION = 26, "link", "the server is at its amplification limit"
    RETRY = 27, "link", "a Retry checks the client's address"
    SERVER_PACING = 28, "transmission", "the server paces its datagrams"
    CLIENT_PACING = 29, "transmission", "the client paces its datagrams"
    PROBE_TIMEOUT = 30, "loss", "a probe time-out runs out"
    RESENT_BY_CLIENT = 31, "loss", "a lost datagram of the client's is sent again"
    RESENT_BY_SERVER = 32, "loss", "a lost datagram of the server's is sent again"


# What an arrow may carry, by the letter that is stored. Another message is stored as `?`.
LABELS = {
    "s": "SYN",
    "y": "SYN-ACK",
    "a": "ACK",
    "r": "Retry",
    "p": "PING",
    "H": "ClientHello",
    "R": "HelloRetryRequest",
    "S": "ServerHello",
    "X": "ChangeCipherSpec",
    "E": "EncryptedExtensions",
    "Q": "CertificateRequest",
    "C": "Certificate",
    "Z": "CompressedCertificate",
    "V": "CertificateVerify",
    "F": "Finished",
    "T": "NewSessionTicket",
    "D": "EarlyData",
    "O": "EndOfEarlyData",
    "G": "request",
    "A": "response",
    "?": "other",
}
FROM_CLIENT, RETRANSMISSION, REORDERED = 1, 2, 4
Json = list[Any]
Span = tuple[Cause, int]  # A stretch of the critical path, in nanoseconds.


class CriticalPath(NamedTuple):
    rtt_ns: int
    down_ns_per_byte: float
    overtaken: Collection[int]
    marks: Mapping[int, str]  # The packets with no data that are drawn, each with its letter.
    spans: Sequence[Span] = ()  # Empty if the attempt did not reach its time.
    why: str = ""


class Arrow(NamedTuple):
    """Packets that went one way together: the client's as they left, the server's as they came."""

    start_ms: float  # The first packet, since the attempt's start.
    end_ms: float  # The last.
    from_client: bool
    retransmission: bool
    packets: int
    data_bytes: int  # TCP's payload, or the data in QUIC's frames.
    messages: tuple[str, ...]  # Values of `LABELS`: those of which it carries any part.
    reordered: bool = False  # Later packets overtook them. They are then no retransmission.


class Wait(NamedTuple):
    start_ms: float
    end_ms: float
    cause: Cause


@dataclass(frozen=True)
class Ladder:
    """From the attempt's start to the end of the time `until`. The waits cover it without overlap.

    An attempt that did not get there has arrows as far as it came, no waits and no `total_ms`.
    """

    attempt: int | None  # As in handshakes.csv.
    connect_ms: float | None
    rtt_ms: float | None
    why: str
    arrows: tuple[Arrow, ...]
    waits: tuple[Wait, ...]
    until: str = "connect_ms"  # A column's name.

    @property
    def total_ms(self) -> float | None:
        """The attempt's value of `until`."""
        return self.waits[-1].end_ms if self.waits else None

    def parts_ms(self) -> dict[str, float]:
        """By the names in `PARTS`. They add up to `total_ms`."""
        parts = dict.fromkeys(PARTS, 0.0)
        for wait in self.waits:
            parts[wait.cause.part] += wait.end_ms - wait.start_ms
        return parts

    def to_json(self) -> Json:
        """`[attempt, rtt_us, why, arrows, waits]`, in whole microseconds.

        An arrow is `[start_us, span_us, flags, packets, data_bytes, letters]`, with the flags
        `FROM_CLIENT`, `RETRANSMISSION` and `REORDERED`, and the letters of `LABELS`. `waits` is
        flat, `[cause, span_us, cause, span_us, ..]`, from time 0; its spans add up to `total_ms`.
        Where that is not `connect_ms`, `until` and `connect_us` follow.
        """
        arrows = [
            [
                _us(arrow.start_ms),
                _us(arrow.end_ms) - _us(arrow.start_ms),
                FROM_CLIENT * arrow.from_client
                + RETRANSMISSION * arrow.retransmission
                + REORDERED * arrow.reordered,
                arrow.packets,
                arrow.data_bytes,
                "".join([LETTERS[name] for name in arrow.messages]),
            ]
            for arrow in self.arrows
        ]
        waits = [n for w in self.waits for n in (int(w.cause), _us(w.end_ms) - _us(w.start_ms))]
        rtt_us = None if self.rtt_ms is None else _us(self.rtt_ms)
        connect_us = None if self.connect_ms is None else _us(self.connect_ms)
        later = [] if self.until == "connect_ms" else [self.until, connect_us]
        return [self.attempt, rtt_us, self.why, arrows, waits, *later]

    @classmethod
    def from_json(cls, data: Json) -> "Ladder":
        attempt, rtt_us, why, rows, flat, *later = data
        arrows = [
            Arrow(
                start_us / 1e3,
                (start_us + span_us) / 1e3,
                bool(flags & FROM_CLIENT),
                bool(flags & RETRANSMISSION),
                packets,
                data_bytes,
                tuple([LABELS[letter] for letter in letters]),
                bool(flags & REORDERED),
            )
            for start_us, span_us, flags, packets, data_bytes, letters in rows
        ]
        waits, now_us = [], 0
        for cause, span_us in zip(flat[::2], flat[1::2], strict=True):
            waits.append(Wait(now_us / 1e3, (now_us + span_us) / 1e3, Cause(cause)))
            now_us += span_us
        until, connect_us = later or ("connect_ms", now_us if waits else None)
        connect_ms = None if connect_us is None else connect_us / 1e3
        rtt_ms = None if rtt_us is None else rtt_us / 1e3
        return cls(attempt, connect_ms, rtt_ms, why, tuple(arrows), tuple(waits), until)


LETTERS = {name: letter for letter, name in LABELS.items()}


def _us(time_ms: float) -> int:
    return round(time_ms * 1e3)
