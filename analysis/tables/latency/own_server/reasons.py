"""Why an attempt on the user's own server failed. Its log is out of reach, so the wire must say."""

from pqtls.analysis.store.evidence import Record
from pqtls.analysis.tables.latency.own_server.wire import Wire

# RFC 8446, 4.1.1: a server that shares no parameters with the client sends one of these two.
REFUSALS = {40: "handshake_failure", 71: "insufficient_security"}
UNEXPECTED_MESSAGE, PROTOCOL_VERSION, INTERNAL_ERROR, UNRECOGNIZED_NAME = 10, 70, 80, 112
USER_CANCELED = 90  # Java sends it before every close_notify.
NO_APPLICATION_PROTOCOL = 120
UNREACHED = ("tcp", "udp")  # The stages at which nothing has come from the server.
_OF_CERTIFICATES = {  # RFC 8446, 6.2.
    42: "bad_certificate",
    43: "unsupported_certificate",
    44: "certificate_revoked",
    45: "certificate_expired",
    46: "certificate_unknown",
    48: "unknown_ca",
    49: "access_denied",
}

_WRONG_CA = (
    "Wrong CA: the server's chain does not lead to a trusted root. Name its root with --ca, "
    "and check that the server sends its intermediates."
)
_OF_VERIFYING = {
    "mismatch": "Wrong server name: the certificate is not for '{name}'. Give --server-name.",
    "has expired": "A certificate of the server's chain has expired. Renew it.",
    "not yet valid": "A certificate of the server's chain is not valid yet. Check both clocks.",
    **dict.fromkeys(("unable to get", "self-signed", "unable to verify the first"), _WRONG_CA),
    # Two roots of one name differ only in their key, so the signature is what fails.
    "signature failure": _WRONG_CA,
}
_NOT_TLS = (
    "wrong version number",
    "packet length too long",
    "record layer failure",
    "http request",
)
_HUNG_UP = ("unexpected eof", "closed the connection", "reset by peer", "Broken pipe")


def servers_alert(record: Record, wire: Wire) -> int:
    """The one that it sent in place of its own Finished, or 0."""
    received = record.stage == "handshake" and "alert" in record.error
    return int(wire.get("alert", 0)) if received else 0


def refusal(record: Record, wire: Wire) -> str:
    """The alert's name, if it is one of `REFUSALS`."""
    return REFUSALS.get(servers_alert(record, wire), "")


def _timed_out(record: Record, wire: Wire, limit_s: float) -> str:
    if record.stage == "tcp":
        return (
            f"No answer to the TCP connection within {limit_s:g} s. Check the address, and any "
            "firewall on the way."
        )
    if record.stage == "udp":
        return (
            f"No answer over QUIC within {limit_s:g} s. Check that the server speaks HTTP/3 on "
            "this UDP port, and any firewall on the way."
        )
    if record.stage == "http":
        return f"The handshake completed, but no response came within {limit_s:g} s."
    if "server_hello_bytes" in wire:
        return f"The server began its handshake, but did not finish it within {limit_s:g} s."
    return (
        f"The server took the connection, but never answered the ClientHello within {limit_s:g} s. "
        "Check that the port speaks TLS, and that nothing on the way drops large hellos."
    )


def _cause(record: Record, wire: Wire, name: str) -> str:
    alert, error = wire.get("alert"), record.error
    if record.stage == "setup":
        return "The client could not make this offer."
    if record.stage == "tcp" and "refused" in error:
        return "The port is closed. Check the port, and that the server is running."
    if record.stage == "udp" and "refused" in error:
        return "The UDP port is closed. Check that the server speaks HTTP/3 on this port."
    if record.stage in UNREACHED:
        return "The server cannot be reached. Check the address, and this machine's routes."
    if record.stage == "verify":
        causes = (text for words, text in _OF_VERIFYING.items() if words in error)
        return next(causes, "The client rejected the server's certificate.").format(name=name)
    if alert == PROTOCOL_VERSION and not any(words in error for words in _NOT_TLS):
        return "The server does not speak TLS 1.3, the only version that pqtls measures."
    if alert == NO_APPLICATION_PROTOCOL:
        return "The server speaks QUIC, but not HTTP/3, the only protocol that pqtls asks it for."
    if alert == UNRECOGNIZED_NAME:
        return f"The server does not know the name '{name}'. Give --server-name."
    if alert == INTERNAL_ERROR:
        return f"The server gave up. Some do so if they have no certificate for '{name}'."
    if refused := refusal(record, wire):
        return f"The server refused the handshake ({refused})."
    if "server_hello_bytes" not in wire and any(words in error for words in _NOT_TLS):
        return "What the server answered is not TLS. Check the port; STARTTLS is not supported."
    if record.stage == "http":
        return "The handshake completed, but the server gave no response."
    if any(words in error for words in _HUNG_UP):
        return "The server, or something on the way, hung up during the handshake, with no alert."
    return "The TLS handshake failed."


def _certificate_not_sent(wire: Wire) -> str:
    """Of a finished handshake in which the client had a certificate."""
    if not wire.get("certificate_request_bytes"):
        return (
            "The server does not ask for a client certificate in its handshake. Check the port "
            "and --server-name, or leave --client-cert out."
        )
    if not wire.get("client_certificate_verify_bytes"):
        return (
            "The server takes no client certificate with this kind of key, so the client sent "
            "none. Give --client-cert one whose signature scheme the server allows."
        )
    return ""


def trouble(record: Record, wire: Wire, name: str, limit_s: float, *, mutual: bool = False) -> str:
    """Nothing, if the client completed the attempt and no alert took it back."""
    if mutual and wire.get("outcome") == "ok" and (reason := _certificate_not_sent(wire)):
        return reason
    # The client is done at its Finished. The server's verdict on that comes later, if at all.
    unanswered = wire.get("outcome") == "ok" and "first_byte_ms" not in wire
    if unanswered and wire.get("alert", USER_CANCELED) != USER_CANCELED:
        if mutual:
            alert = _OF_CERTIFICATES.get(wire["alert"], f"alert {wire['alert']}")
            return (
                f"The server rejected the client certificate ({alert}). Check that it trusts the "
                "issuer, and that --client-cert has the intermediates."
            )
        if wire.get("certificate_request_bytes"):
            return "The server demands a client certificate. Give --client-cert and --client-key."
        return f"The server ended the connection with alert {wire['alert']} after the handshake."
    if not record.stage:
        return ""
    if record.timed_out:
        return _timed_out(record, wire, limit_s)
    return f"{_cause(record, wire, name)} Client: {record.error}."
