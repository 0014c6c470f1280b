"""Data that never gets through, as a capture shows it at the sender or at the receiver."""

from collections.abc import Sequence
from typing import NamedTuple

from pqtls.analysis.capture.tcp.connections import HALF_SEQUENCE, TcpPacket

# Chance loses a segment twice often enough.
LEAST_SENDINGS = 3
# A sender's timer runs out within a second (RFC 6298), so by then a repeat was lost as well.
LASTING_NS = 2 * 10**9
# Every IPv4 path carries a segment of this size (RFC 9293, 3.7.1).
ALWAYS_FITS_BYTES = 536
REMEDY = "Lower the MTU or clamp the MSS, and let ICMP's “packet too big” through."


class Stall(NamedTuple):
    lasting: bool  # Else it may be a loss whose repair the capture was too short for.
    words: str


def stall_of(packets: Sequence[TcpPacket]) -> Stall | None:
    for from_client, name in ((True, "client"), (False, "server")):
        sent = [p for p in packets if p.from_client == from_client and p.end > p.start]
        answers = [packet for packet in packets if packet.from_client != from_client]
        if sent and (
            stall := _unanswered(name, sent, answers) or _hole(name, sent, packets[-1].time_ns)
        ):
            return stall
    return None


def _unanswered(name: str, sent: Sequence[TcpPacket], answers: Sequence[TcpPacket]) -> Stall | None:
    """At the sender, one segment is repeated in vain."""
    acked = max([p.acked for p in answers if p.acked < HALF_SEQUENCE], default=0)
    stuck = [packet for packet in sent if packet.start <= acked < packet.end]
    if len(stuck) < LEAST_SENDINGS:
        return None
    size_bytes = min([packet.end - packet.start for packet in stuck])
    words = (
        f"The {name} sent a segment of {size_bytes:,} bytes {len(stuck)} times, and it was never "
        "acknowledged"
    )
    sacked = {packet.sacked for packet in answers}
    arrived = [p for p in sent if p.end <= acked or p.end in sacked]
    if size_bytes <= max([ALWAYS_FITS_BYTES, *(p.end - p.start for p in arrived)]):
        return Stall(True, f"{words}: the other end is gone, or something on the way drops it.")
    if behind := [p.end - p.start for p in arrived if p.start > acked]:
        return Stall(
            True, f"{words}, while one of {max(behind):,} bytes was: an MTU black hole. {REMEDY}"
        )
    return Stall(True, f"{words}: an MTU black hole, or something on the way drops it.")


def _hole(name: str, sent: Sequence[TcpPacket], last_ns: int) -> Stall | None:
    """At the receiver, bytes stay missing before some that came."""
    whole = sent[-1].in_order
    if not (behind := [packet for packet in sent if packet.start > whole]):
        return None
    missing_bytes = min([packet.start for packet in behind]) - whole
    largest_bytes = max([packet.end - packet.start for packet in sent])
    words = f"{missing_bytes:,} bytes of the {name}'s never arrive, though later ones do"
    if missing_bytes <= max(ALWAYS_FITS_BYTES, largest_bytes) or not all(p.push for p in sent):
        return Stall(False, f"{words}.")
    words += f", and no segment that arrives has over {largest_bytes:,} bytes"
    if last_ns - behind[0].time_ns < LASTING_NS:
        return Stall(False, f"{words}. If that lasts, it is an MTU black hole.")
    return Stall(True, f"{words}: an MTU black hole. {REMEDY}")
