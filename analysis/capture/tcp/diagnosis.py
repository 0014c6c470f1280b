"""Of any capture: how far each handshake came, and what keeps the capture from showing more."""

import re
import ssl
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from math import isnan
from pathlib import Path

from pqtls.analysis.capture.packets import RST, Tshark
from pqtls.analysis.capture.tcp.decoder import TcpTrace, trace_of
from pqtls.analysis.capture.tcp.dissect import dissect
from pqtls.analysis.capture.tcp.normalize import Normalized
from pqtls.analysis.capture.tcp.tls import Details

# What one run of tshark gets. It keeps all that it has decrypted until it ends.
BATCH_BYTES, BATCH_CONNECTIONS = 64 << 20, 4000
TLS_1_3 = 0x0304
OLD_VERSIONS = {0x0300: "SSL 3.0", 0x0301: "TLS 1.0", 0x0302: "TLS 1.1", 0x0303: "TLS 1.2"}
HANDSHAKE_SECRETS = ("CLIENT_HANDSHAKE_TRAFFIC_SECRET", "SERVER_HANDSHAKE_TRAFFIC_SECRET")
RESPONSE_SECRET = "SERVER_TRAFFIC_SECRET_0"
HIDDEN = (
    "so all after the ServerHello stays encrypted: the signature, the byte totals, the time to "
    "Finished and the round trips are missing."
)


@dataclass(frozen=True)
class Seen:
    """All that is known of one connection."""

    tcp: Normalized
    trace: TcpTrace
    details: Details
    labels: Collection[str]  # Of the secrets that belong to it.
    secrets_from: str  # Names where secrets were looked for; empty if there are none at all.
    file_whole: bool


def examine(
    path: Path,
    connections: Sequence[Normalized],
    key_log: bytes,
    tshark: Tshark,
    source: str = "The embedded key log",
    whole: bool = True,
) -> Iterator[Seen]:
    """`key_log` is in tshark's strict form, `source` names it, and `whole` is said of the file."""
    labels = defaultdict(set)
    for label, random in re.findall(r"^(\w+) (\w+) \w+$", key_log.decode("latin-1"), re.MULTILINE):
        labels[random].add(label)
    source = source if labels else ""
    for batch in _batches(connections):
        dissections = dissect(
            path, [tcp.connection for tcp in batch], key_log, tshark, details=True
        )
        for tcp, tls in zip(batch, dissections, strict=True):
            own = labels[tls.details.client_random]
            yield Seen(tcp, trace_of(tcp.connection, tls), tls.details, own, source, whole)


def _batches(connections: Sequence[Normalized]) -> Iterator[list[Normalized]]:
    batch, size_bytes = [], 0
    for tcp in connections:
        batch.append(tcp)
        size_bytes += sum([packet.ip_bytes for packet in tcp.connection.packets])
        if size_bytes > BATCH_BYTES or len(batch) == BATCH_CONNECTIONS or tcp is connections[-1]:
            yield batch
            batch, size_bytes = [], 0


def protocol_of(details: Details) -> str:
    if details.version is None:
        return "TLS"
    if details.version == TLS_1_3:
        return "TLS 1.3"
    return OLD_VERSIONS.get(details.version, f"TLS 0x{details.version:04x}")


def verdict(seen: Seen) -> tuple[str, str]:
    """The outcome, and for any but `ok` the reason."""
    trace, details = seen.trace, seen.details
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
        return "failed", f"The handshake is unfinished: it ends with {_alert(trace.alert)}."
    if (kept := seen.tcp.snapped_bytes) is not None:
        return "incomplete", (
            f"The snap length is too short: it kept as few as {kept:,} bytes of a segment's data. "
            "Capture again with `-s 0`."
        )
    if gap := _gap(trace):
        return "incomplete", gap
    hello = trace.end_of(False, "ServerHello")
    answered = hello is not None and _spoke_after(trace, hello)
    if hello is not None and (lacking := _lacking(seen, answered)):
        return "encrypted", lacking
    if not seen.file_whole:
        return "incomplete", "The file is cut off before the handshake finishes."
    if closing := seen.tcp.closing:
        who = "client" if closing.source == seen.tcp.hello.source else "server"
        how = "reset" if closing.flags & RST else "closed"
        return "failed", f"The handshake is unfinished: the {who} {how} the connection."
    last = "server's Finished" if hello else "ServerHello"
    last = "client's Finished" if trace.end_of(False, "Finished") else last
    return "incomplete", f"The handshake is unfinished: the capture ends before the {last}."


def _alert(number: int) -> str:
    try:
        name = ssl.AlertDescription(number).name  # type: ignore[attr-defined,unused-ignore]
    except ValueError:
        return f"alert {number}"
    return f"alert {number} ({name.removeprefix('ALERT_DESCRIPTION_').lower()})"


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
    """Whether the client sent more than a ChangeCipherSpec once it had the ServerHello."""
    sent = [p for p in trace.packets if p.from_client and p.acked >= server_hello_end]
    return sum(packet.end - packet.start for packet in sent if packet.new_bytes) > 6


def _lacking(seen: Seen, answered: bool) -> str:
    stops = "" if answered else " The client sends no Finished: the handshake is unfinished."
    if not seen.secrets_from:
        return f"There are no secrets, {HIDDEN} Give the client's key log with --keylog.{stops}"
    if not seen.labels:
        return f"{seen.secrets_from} does not match this connection, {HIDDEN}{stops}"
    # A client logs its own handshake secret only once it has checked the server's flight.
    needed = HANDSHAKE_SECRETS if answered else HANDSHAKE_SECRETS[1:]
    if absent := [label for label in needed if label not in seen.labels]:
        return f"{seen.secrets_from} lacks this connection's {' and '.join(absent)}."
    if answered:
        return (
            f"{seen.secrets_from} has this connection, but its secrets do not decrypt both "
            "Finished messages: a secret or the capture is damaged."
        )
    return ""


def remarks(seen: Seen, finished: bool) -> Iterator[str]:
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
            f"{counted}, and wire_bytes has only the headers that were captured."
        )
    if tcp.copies:
        yield f"{tcp.copies:,} copies of packets, from several interfaces, are left out."
    if seen.details.resumed:
        yield "The session is resumed, so there is no certificate and no signature."
    if finished and seen.trace.alert is not None:
        yield f"After the handshake comes {_alert(seen.trace.alert)}."
    if finished and seen.trace.response_start is None:
        if RESPONSE_SECRET not in seen.labels:
            yield f"Without {RESPONSE_SECRET}, the response cannot be found."
        elif tcp.snapped_bytes is not None:
            yield "The snap length cut packets after the handshake, so no response is found."
