"""How far a handshake came, and what keeps the capture from showing more."""

import ssl
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from pqtls.analysis.capture import Handshake
from pqtls.analysis.capture.tcp import FIN, RST
from pqtls.analysis.inspect.details import TLS_1_3, Details
from pqtls.analysis.inspect.tidy import Stream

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

    stream: Stream
    handshake: Handshake
    details: Details
    labels: Collection[str]  # Of the secrets that belong to it.
    secrets_from: str  # Names where secrets were looked for; empty if there are none at all.
    file_whole: bool


def protocol_of(details: Details) -> str:
    if details.version is None:
        return "TLS"
    if details.version == TLS_1_3:
        return "TLS 1.3"
    return OLD_VERSIONS.get(details.version, f"TLS 0x{details.version:04x}")


def verdict(seen: Seen) -> tuple[str, str]:
    """The outcome, and for any but `ok` the reason."""
    handshake, details = seen.handshake, seen.details
    if details.version not in (None, TLS_1_3):
        return "unsupported", f"This is {protocol_of(details)}; pqtls measures TLS 1.3 only."
    if handshake.end_of(True, "Finished") and handshake.end_of(False, "Finished"):
        return "ok", ""
    if sum(message.name == "Finished" for message in handshake.messages) == 2:
        return "incomplete", (
            "The handshake finished, but its records are padded or hold early data that cannot "
            "be decrypted, so where it ends is not known."
        )
    if handshake.alert is not None:
        return "failed", f"The handshake is unfinished: it ends with {_alert(handshake.alert)}."
    if (kept := seen.stream.snapped_bytes) is not None:
        return "incomplete", (
            f"The snap length is too short: it kept as few as {kept:,} bytes of a segment's data. "
            "Capture again with `-s 0`."
        )
    if gap := _gap(handshake):
        return "incomplete", gap
    hello = handshake.end_of(False, "ServerHello")
    answered = hello is not None and _spoke_after(handshake, hello)
    if hello is not None and (lacking := _lacking(seen, answered)):
        return "encrypted", lacking
    if not seen.file_whole:
        return "incomplete", "The file is cut off before the handshake finishes."
    for packet in handshake.packets:
        if packet.flags & (FIN | RST):
            who = "client" if packet.from_client else "server"
            how = "reset" if packet.flags & RST else "closed"
            return "failed", f"The handshake is unfinished: the {who} {how} the connection."
    last = "server's Finished" if hello else "ServerHello"
    last = "client's Finished" if handshake.end_of(False, "Finished") else last
    return "incomplete", f"The handshake is unfinished: the capture ends before the {last}."


def _alert(number: int) -> str:
    try:
        name = ssl.AlertDescription(number).name  # type: ignore[attr-defined,unused-ignore]
    except ValueError:
        return f"alert {number}"
    return f"alert {number} ({name.removeprefix('ALERT_DESCRIPTION_').lower()})"


def _gap(handshake: Handshake) -> str:
    """Bytes that were acknowledged did arrive, so it is the capture that lost them."""
    for from_client, name in ((True, "client"), (False, "server")):
        own = [packet for packet in handshake.packets if packet.from_client == from_client]
        acked = [p.acked for p in handshake.packets if p.from_client != from_client]
        # A FIN takes a number. One near 2**32 belongs to an earlier use of the ports.
        if any(own[-1].in_order + 1 < number < 1 << 31 for number in acked):
            return (
                f"The capture lacks packets of the {name}'s that did arrive. Capture both "
                "directions, with a larger buffer (`-B 65536`)."
            )
    return ""


def _spoke_after(handshake: Handshake, server_hello_end: int) -> bool:
    """Whether the client sent more than a ChangeCipherSpec once it had the ServerHello."""
    sent = [p for p in handshake.packets if p.from_client and p.acked >= server_hello_end]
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
    stream = seen.stream
    if stream.late:
        yield "The capture starts after the SYN or has no SYN-ACK: no figure counts from the SYN."
    elif stream.upgraded:
        yield "Other data comes first (STARTTLS, or a proxy), so no figure counts from the SYN."
    if stream.distance_ms is not None:
        yield (
            f"Captured at the server or on the way, a round trip of {stream.distance_ms:.1f} ms "
            "from the client. Times, round trips and wire bytes are the client's, and are missing."
        )
    if stream.joined:
        counted = "are counted by the MSS" if stream.segments_known else "cannot be counted"
        yield (
            f"An offload joined segments ({stream.joined:,} oversize): segments and round trips "
            f"{counted}, and wire_bytes has only the headers that were captured."
        )
    if stream.copies:
        yield f"{stream.copies:,} copies of packets, from several interfaces, are left out."
    if seen.details.resumed:
        yield "The session is resumed, so there is no certificate and no signature."
    if finished and seen.handshake.alert is not None:
        yield f"After the handshake comes {_alert(seen.handshake.alert)}."
    if finished and seen.handshake.response_start is None:
        if RESPONSE_SECRET not in seen.labels:
            yield f"Without {RESPONSE_SECRET}, the response cannot be found."
        elif stream.snapped_bytes is not None:
            yield "The snap length cut packets after the handshake, so no response is found."
