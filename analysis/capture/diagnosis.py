"""What can be said of a handshake in any capture, whatever its transport: secrets and alerts."""

import re
import ssl
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from pqtls.analysis.capture.messages import Details
from pqtls.analysis.capture.trace import Trace

# What one run of tshark gets. It keeps all that it has decrypted until it ends.
BATCH_BYTES, BATCH_CONNECTIONS = 64 << 20, 4000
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

Connection = TypeVar("Connection")


@dataclass(frozen=True)
class Seen:
    """All that is known of one connection."""

    trace: Trace
    details: Details
    labels: Collection[str]  # Of the secrets that belong to it.
    secrets_from: str  # Names where secrets were looked for; empty if there are none at all.
    file_whole: bool


def labels_in(key_log: bytes, source: str) -> tuple[defaultdict[str, set[str]], str]:
    """By the ClientHello's random; and the name of where they come from."""
    labels = defaultdict(set)
    for label, random in re.findall(r"^(\w+) (\w+) \w+$", key_log.decode("latin-1"), re.MULTILINE):
        labels[random].add(label)
    return labels, source or ("The embedded key log" if labels else "")


def batches(connections: Sequence[Connection], sizes: Iterable[int]) -> Iterator[list[Connection]]:
    batch, total_bytes = [], 0
    for each, size_bytes in zip(connections, sizes, strict=True):
        batch.append(each)
        total_bytes += size_bytes
        if total_bytes > BATCH_BYTES or len(batch) == BATCH_CONNECTIONS or each is connections[-1]:
            yield batch
            batch, total_bytes = [], 0


def refusal_of(trace: Trace) -> str:
    """Of a finished handshake. The server judges a client's certificate only after that."""
    alerted = trace.alert in OF_CERTIFICATES and not trace.alert_from_client
    if not (alerted and trace.response_start is None and trace.end_of(False, "CertificateRequest")):
        return ""
    why = "does not accept its certificate"
    if trace.client_signature_scheme is None:
        why = "demands a client certificate, and the client sent none"
    return (
        f"The server refused the client: it {why}. The connection ends with {alert_words(trace)}."
    )


def compressing(trace: Trace) -> tuple[str, ...]:
    """The ends that sent a CompressedCertificate."""
    sent = [message for message in trace.messages if message.name == "CompressedCertificate"]
    return tuple("client" if message.from_client else "server" for message in sent)


def alert_words(trace: Trace) -> str:
    number = trace.alert or 0
    name = ALERTS.get(number)
    with suppress(ValueError):
        known = ssl.AlertDescription(number)  # type: ignore[attr-defined,unused-ignore]
        name = known.name.removeprefix("ALERT_DESCRIPTION_").lower()
    who = "client" if trace.alert_from_client else "server"
    return f"the {who}'s alert {number}" + (f" ({name})" if name else "")


def lacking_secrets(seen: Seen, answered: bool) -> str:
    """`answered` says that the client has gone on after the server's flight."""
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


def remarks_on_tls(seen: Seen, finished: bool, *, snapped: bool) -> Iterator[str]:
    if seen.details.resumed:
        yield "The session is resumed, so there is no certificate and no signature."
    for end in compressing(seen.trace):
        yield f"The {end}'s certificates are compressed, and their size is that on the wire."
    if finished and seen.trace.alert not in (None, USER_CANCELED) and not refusal_of(seen.trace):
        yield f"After the handshake comes {alert_words(seen.trace)}."
    if finished and seen.trace.response_start is None:
        if RESPONSE_SECRET not in seen.labels:
            yield f"Without {RESPONSE_SECRET}, the response cannot be found."
        elif snapped:
            yield "The snap length cut packets after the handshake, so no response is found."
