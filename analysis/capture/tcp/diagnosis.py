"""Of any capture: how far each handshake came, and what keeps the capture from showing more."""

import re
import ssl
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import isnan
from pathlib import Path

from pqtls.analysis.capture.messages import Details
from pqtls.analysis.capture.packets import RST, Tshark
from pqtls.analysis.capture.tcp.decoder import TcpTrace, trace_of
from pqtls.analysis.capture.tcp.dissect import dissect
from pqtls.analysis.capture.tcp.normalize import Normalized
from pqtls.analysis.capture.tcp.stalls import stall_of

# What one run of tshark gets. It keeps all that it has decrypted until it ends.
BATCH_BYTES, BATCH_CONNECTIONS = 64 << 20, 4000
TLS_1_3 = 0x0304
OLD_VERSIONS = {0x0300: "SSL 3.0", 0x0301: "TLS 1.0", 0x0302: "TLS 1.1", 0x0303: "TLS 1.2"}
DRAFTS = range(0x7F00, 0x8000)  # The last byte is the draft's number.
RECORD = re.compile(rb"[\x14-\x18](\x03|\Z)")
QUOTED_BYTES = 40
# A record with a Finished has at least a header, 36 bytes, a type and a tag of 8. A
# ChangeCipherSpec and an alert have fewer, even with Java's padding.
LEAST_FINISHED_BYTES = 50
USER_CANCELED = 90  # Java sends it before every close_notify.
# With which a server rejects a certificate, or the signature made with it: RFC 8446, 6.2.
OF_CERTIFICATES = (40, 42, 43, 44, 45, 46, 48, 49, 51, 116)
# Those that Python's `ssl` lacks.
ALERTS = {
    86: "inappropriate_fallback",
    109: "missing_extension",
    116: "certificate_required",
    120: "no_application_protocol",
    121: "ech_required",
}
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
    source: str = "",
    whole: bool = True,
) -> Iterator[Seen]:
    """`key_log` is in tshark's strict form, `source` names it, and `whole` is said of the file."""
    labels = defaultdict(set)
    for label, random in re.findall(r"^(\w+) (\w+) \w+$", key_log.decode("latin-1"), re.MULTILINE):
        labels[random].add(label)
    source = source or ("The embedded key log" if labels else "")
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
    if details.version in DRAFTS:
        return f"TLS 1.3 draft {details.version & 0xFF}"
    return OLD_VERSIONS.get(details.version, f"TLS 0x{details.version:04x}")


def verdict(seen: Seen) -> tuple[str, str]:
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
        return "failed", f"The handshake is unfinished: it ends with {_alert(trace)}."
    if (kept := seen.tcp.snapped_bytes) is not None:
        return "incomplete", (
            f"The snap length is too short: it kept as few as {kept:,} bytes of a segment's data. "
            "Capture again with `-s 0`."
        )
    if gap := _gap(trace):
        return "incomplete", gap
    hello = trace.end_of(False, "ServerHello")
    answered = hello is not None and _spoke_after(trace, hello)
    lacking = "" if hello is None else _lacking(seen, answered)
    if answered and lacking:
        return "encrypted", lacking
    outcome, reason = _unfinished(seen)
    return outcome, f"{reason} {lacking}".rstrip()


def _unfinished(seen: Seen) -> tuple[str, str]:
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


def refusal_of(trace: TcpTrace) -> str:
    """Of a finished handshake. The server judges a client's certificate only after that."""
    alerted = trace.alert in OF_CERTIFICATES and not trace.alert_from_client
    if not (alerted and trace.response_start is None and trace.end_of(False, "CertificateRequest")):
        return ""
    why = "does not accept its certificate"
    if trace.client_signature_scheme is None:
        why = "demands a client certificate, and the client sent none"
    return f"The server refused the client: it {why}. The connection ends with {_alert(trace)}."


def compressing(trace: TcpTrace) -> tuple[str, ...]:
    """The ends that sent a CompressedCertificate."""
    sent = [message for message in trace.messages if message.name == "CompressedCertificate"]
    return tuple("client" if message.from_client else "server" for message in sent)


def _quoted(answer: bytes) -> str:
    line = answer.splitlines()[0].decode("latin-1")
    return f"“{line}”" if line and line.isascii() and line.isprintable() else answer[:8].hex(" ")


def _alert(trace: TcpTrace) -> str:
    number = trace.alert or 0
    name = ALERTS.get(number)
    with suppress(ValueError):
        known = ssl.AlertDescription(number)  # type: ignore[attr-defined,unused-ignore]
        name = known.name.removeprefix("ALERT_DESCRIPTION_").lower()
    who = "client" if trace.alert_from_client else "server"
    return f"the {who}'s alert {number}" + (f" ({name})" if name else "")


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


def _lacking(seen: Seen, answered: bool) -> str:
    if not seen.secrets_from:
        return f"There are no secrets, {HIDDEN} Give the client's key log with --keylog."
    if not seen.labels:
        return f"{seen.secrets_from} does not match this connection, {HIDDEN}"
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
    for end in compressing(seen.trace):
        yield f"The {end}'s certificates are compressed, and their size is that on the wire."
    if finished and seen.trace.alert not in (None, USER_CANCELED) and not refusal_of(seen.trace):
        yield f"After the handshake comes {_alert(seen.trace)}."
    if finished and seen.trace.response_start is None:
        if RESPONSE_SECRET not in seen.labels:
            yield f"Without {RESPONSE_SECRET}, the response cannot be found."
        elif tcp.snapped_bytes is not None:
            yield "The snap length cut packets after the handshake, so no response is found."
