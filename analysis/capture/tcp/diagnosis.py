"""Of any capture: how far each handshake over TCP came, and what the capture cannot show."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import isnan
from pathlib import Path

from pqtls.analysis.capture.diagnosis import (
    Seen,
    alert_words,
    batches,
    labels_in,
    lacking_secrets,
    remarks_on_tls,
)
from pqtls.analysis.capture.messages import Details
from pqtls.analysis.capture.packets import RST, Tshark
from pqtls.analysis.capture.tcp.decoder import TcpTrace, trace_of
from pqtls.analysis.capture.tcp.dissect import dissect
from pqtls.analysis.capture.tcp.normalize import Normalized
from pqtls.analysis.capture.tcp.stalls import stall_of

TLS_1_3 = 0x0304
OLD_VERSIONS = {0x0300: "SSL 3.0", 0x0301: "TLS 1.0", 0x0302: "TLS 1.1", 0x0303: "TLS 1.2"}
DRAFTS = range(0x7F00, 0x8000)  # The last byte is the draft's number.
RECORD = re.compile(rb"[\x14-\x18](\x03|\Z)")
QUOTED_BYTES = 40
# A record with a Finished has at least a header, 36 bytes, a type and a tag of 8. A
# ChangeCipherSpec and an alert have fewer, even with Java's padding.
LEAST_FINISHED_BYTES = 50


@dataclass(frozen=True)
class TcpSeen(Seen):
    trace: TcpTrace
    tcp: Normalized


def examine(
    path: Path,
    connections: Sequence[Normalized],
    key_log: bytes,
    tshark: Tshark,
    source: str = "",
    whole: bool = True,
) -> Iterator[TcpSeen]:
    """`key_log` is in tshark's strict form, `source` names it, and `whole` is said of the file."""
    labels, source = labels_in(key_log, source)
    sizes = (sum([packet.ip_bytes for packet in tcp.connection.packets]) for tcp in connections)
    for batch in batches(connections, sizes):
        dissections = dissect(
            path, [tcp.connection for tcp in batch], key_log, tshark, details=True
        )
        for tcp, tls in zip(batch, dissections, strict=True):
            own = labels[tls.details.client_random]
            yield TcpSeen(trace_of(tcp.connection, tls), tls.details, own, source, whole, tcp)


def protocol_of(details: Details) -> str:
    if details.version is None:
        return "TLS"
    if details.version == TLS_1_3:
        return "TLS 1.3"
    if details.version in DRAFTS:
        return f"TLS 1.3 draft {details.version & 0xFF}"
    return OLD_VERSIONS.get(details.version, f"TLS 0x{details.version:04x}")


def verdict(seen: TcpSeen) -> tuple[str, str]:
    """The outcome, and for any but `ok` the reason."""
    trace, details = seen.trace, seen.details
    if (answer := seen.tcp.connection.first_bytes(False, QUOTED_BYTES)) and not RECORD.match(
        answer
    ):
        return "failed", (
            f"The server answered, and not in TLS: {_quoted(answer)}. Check the port, and whether "
            "the protocol needs STARTTLS."
        )
    if details.version in DRAFTS:
        return "unsupported", (
            f"This is {protocol_of(details)}; pqtls measures only the final version, RFC 8446."
        )
    if details.version not in (None, TLS_1_3):
        return "unsupported", f"This is {protocol_of(details)}; pqtls measures TLS 1.3 only."
    if trace.end_of(True, "Finished") and trace.end_of(False, "Finished"):
        return "ok", ""
    if sum(message.name == "Finished" for message in trace.messages) == 2:
        return "incomplete", (
            "The handshake finished, but its bytes cannot be counted: it has early data that "
            "cannot be decrypted, or padded records and a message of 64 KiB or more."
        )
    if trace.alert is not None:
        return "failed", f"The handshake is unfinished: it ends with {alert_words(trace)}."
    if (kept := seen.tcp.snapped_bytes) is not None:
        return "incomplete", (
            f"The snap length is too short: it kept as few as {kept:,} bytes of a segment's data. "
            "Capture again with `-s 0`."
        )
    if gap := _gap(trace):
        return "incomplete", gap
    hello = trace.end_of(False, "ServerHello")
    answered = hello is not None and _spoke_after(trace, hello)
    lacking = "" if hello is None else lacking_secrets(seen, answered)
    if answered and lacking:
        return "encrypted", lacking
    outcome, reason = _unfinished(seen)
    return outcome, f"{reason} {lacking}".rstrip()


def _unfinished(seen: TcpSeen) -> tuple[str, str]:
    trace, stall = seen.trace, stall_of(seen.trace.packets)
    if stall and stall.lasting:
        return "failed", f"The handshake is unfinished. {stall.words}"
    if not seen.file_whole:
        return "incomplete", "The file is cut off before the handshake finishes."
    missing = f" {stall.words}" if stall else ""
    if closing := seen.tcp.closing:
        who = "client" if closing.source == seen.tcp.hello.source else "server"
        how = "reset" if closing.flags & RST else "closed"
        return "failed", f"The handshake is unfinished: the {who} {how} the connection.{missing}"
    last = "ServerHello"
    if trace.end_of(False, "ServerHello"):  # The server's Finished may be there, but encrypted.
        awaited = trace.end_of(False, "EncryptedExtensions") and not trace.end_of(False, "Finished")
        last = "server's Finished" if awaited else "client's Finished"
    return "incomplete", (
        f"The capture ends before the {last}, with the handshake unfinished. Nothing shows that "
        f"either end gave up.{missing}"
    )


def _quoted(answer: bytes) -> str:
    line = answer.splitlines()[0].decode("latin-1")
    return f"“{line}”" if line and line.isascii() and line.isprintable() else answer[:8].hex(" ")


def _gap(trace: TcpTrace) -> str:
    """Bytes that were acknowledged did arrive, so it is the capture that lost them."""
    for from_client, name in ((True, "client"), (False, "server")):
        own = [packet for packet in trace.packets if packet.from_client == from_client]
        acked = [p.acked for p in trace.packets if p.from_client != from_client]
        # A FIN takes a number. One near 2**32 belongs to an earlier use of the ports.
        if any(own[-1].in_order + 1 < number < 1 << 31 for number in acked):
            return (
                f"The capture lacks packets of the {name}'s that did arrive. Capture both "
                "directions, with a larger buffer (`-B 65536`)."
            )
    return ""


def _spoke_after(trace: TcpTrace, server_hello_end: int) -> bool:
    """Whether the client sent enough for a Finished once it had the ServerHello."""
    sent = [p for p in trace.packets if p.from_client and p.acked >= server_hello_end]
    return (
        sum(packet.end - packet.start for packet in sent if packet.new_bytes)
        >= LEAST_FINISHED_BYTES
    )


def remarks(seen: TcpSeen, finished: bool) -> Iterator[str]:
    """What else a reader of the figures has to know."""
    tcp = seen.tcp
    if tcp.late:
        yield "The capture starts after the SYN or has no SYN-ACK: no figure counts from the SYN."
    elif tcp.upgraded:
        yield "Other data comes first (STARTTLS, or a proxy), so no figure counts from the SYN."
    if tcp.distance_ms is not None:
        distance = "away" if isnan(tcp.distance_ms) else f"a round trip of {tcp.distance_ms:.1f} ms"
        yield (
            f"Captured at the server or on the way, {distance} "
            "from the client. Times, round trips and wire bytes are the client's, and are missing."
        )
    if tcp.joined:
        counted = "are counted by the MSS" if tcp.segments_known else "cannot be counted"
        yield (
            f"An offload joined segments ({tcp.joined:,} oversize): segments and round trips "
            f"{counted}, and wire_bytes and connection_bytes have only the captured headers."
        )
    if tcp.copies:
        yield f"{tcp.copies:,} copies of packets, from several interfaces, are left out."
    yield from remarks_on_tls(seen, finished, snapped=tcp.snapped_bytes is not None)
