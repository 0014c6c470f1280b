"""The figures of each handshake, as a table. docs/method/decoding.md defines them."""

from pathlib import Path

import pandas as pd

from pqtls.analysis.capture.dissect import Tshark
from pqtls.analysis.capture.handshake import Handshake, read_handshakes
from pqtls.analysis.capture.round_trips import DEFAULT_INITIAL_WINDOW, count_round_trips
from pqtls.analysis.capture.tcp import SYN
from pqtls.analysis.capture.tls import EARLY_DATA

CLIENT, SERVER = True, False
BEFORE_SIGNATURE_BYTES = 8  # CertificateVerify's header, scheme and length: RFC 8446, 4.4.3.
MESSAGE_COLUMNS = {
    (CLIENT, "ClientHello"): "client_hello_bytes",
    (SERVER, "HelloRetryRequest"): "hello_retry_bytes",
    (SERVER, "ServerHello"): "server_hello_bytes",
    (SERVER, "EncryptedExtensions"): "encrypted_extensions_bytes",
    (SERVER, "CertificateRequest"): "certificate_request_bytes",
    (SERVER, "Certificate"): "certificate_bytes",
    (SERVER, "CompressedCertificate"): "certificate_bytes",
    (SERVER, "CertificateVerify"): "certificate_verify_bytes",
    (SERVER, "Finished"): "server_finished_bytes",
    (CLIENT, "Certificate"): "client_certificate_bytes",
    (CLIENT, "CompressedCertificate"): "client_certificate_bytes",
    (CLIENT, "CertificateVerify"): "client_certificate_verify_bytes",
    (CLIENT, "Finished"): "client_finished_bytes",
    (SERVER, "NewSessionTicket"): "ticket_bytes",
    (CLIENT, EARLY_DATA): "early_data_bytes",
    (CLIENT, "EndOfEarlyData"): "end_of_early_data_bytes",
}
_NO_MESSAGES = dict.fromkeys(MESSAGE_COLUMNS.values(), 0)
COLUMNS = (
    *("client_port", "server_port", "start_s", "complete"),
    *(
        "group",
        "signature_scheme",
        "client_signature_scheme",
        "cipher_suite",
        "listed_groups",
        "alert",
    ),
    *("client_bytes", "server_bytes", "wire_bytes"),
    *("tcp_ms", "handshake_ms", "connect_ms", "first_byte_ms", "last_byte_ms"),
    *("round_trips", "retransmissions"),
    *_NO_MESSAGES,
    *("client_key_share_bytes", "server_key_share_bytes", "signature_bytes"),
    *("application_bytes", "certificates", "server_segments"),
    *("client_hello_ms", "server_hello_ms", "server_flight_ms", "client_finish_ms", "response_ms"),
)


def decode(
    capture: Path,
    tshark: Tshark,
    keylog: Path | None = None,
    *,
    initial_window: int = DEFAULT_INITIAL_WINDOW,
) -> pd.DataFrame:
    """A row for each TCP connection, in the order of their SYNs, with the columns `COLUMNS`.

    `initial_window` is the two ends' initial congestion window in segments, for `round_trips`.
    """
    rows = [figures_of(each, initial_window) for each in read_handshakes(capture, tshark, keylog)]
    return pd.DataFrame(
        {name: pd.Series([row.get(name) for row in rows], dtype=_dtype(name)) for name in COLUMNS}
    )


def _dtype(column: str) -> str:
    if column == "complete":
        return "bool"
    return "float64" if column.endswith(("_ms", "_s")) else "Int64"


def figures_of(handshake: Handshake, initial_window: int) -> dict[str, float | None]:
    packets = handshake.packets
    client_bytes = handshake.end_of(CLIENT, "Finished")
    server_bytes = handshake.end_of(SERVER, "Finished")

    # Each moment is the index of a packet; the first SYN is 0.
    syn_ack = next((i for i, p in enumerate(packets) if p.flags & SYN and not p.from_client), None)
    hello = next((i for i, p in enumerate(packets) if p.new_bytes and p.from_client), None)
    server_hello = handshake.whole_at(SERVER, handshake.end_of(SERVER, "ServerHello"))
    server_finished = handshake.whole_at(SERVER, server_bytes)
    finished = handshake.whole_at(CLIENT, client_bytes)
    response = last_byte = handshake.moment("first_byte_ms")
    if response is not None and packets[response].in_order < (handshake.response_end or 0):
        last_byte = handshake.moment("last_byte_ms")

    def span_ms(first: int | None, last: int | None) -> float | None:
        if first is None or last is None:
            return None
        return (packets[last].time_ns - packets[first].time_ns) / 1e6

    sizes = _message_sizes(handshake)
    complete = "client_finished_bytes" in sizes and "server_finished_bytes" in sizes
    # The answer to early data may come before the client's Finished has left.
    until_response = packets if response is None else packets[: max(response, finished or 0) + 1]
    row: dict[str, float | None] = {
        "client_port": handshake.client_port,
        "server_port": handshake.server_port,
        "start_s": packets[0].time_ns / 10**9,
        "complete": complete,
        "group": handshake.group,
        "signature_scheme": handshake.signature_scheme,
        "client_signature_scheme": handshake.client_signature_scheme,
        "cipher_suite": handshake.cipher_suite,
        "listed_groups": handshake.listed_groups,
        "alert": handshake.alert,
        "client_bytes": client_bytes and client_bytes - sizes.get("early_data_bytes", 0),
        "server_bytes": server_bytes,
        "tcp_ms": span_ms(0, syn_ack),
        "handshake_ms": span_ms(hello, finished),
        "connect_ms": span_ms(0, finished),
        "first_byte_ms": span_ms(0, response),
        "last_byte_ms": span_ms(0, last_byte),
        "application_bytes": handshake.application_bytes,
        "retransmissions": sum([packet.retransmission for packet in until_response]),
        "client_hello_ms": span_ms(syn_ack, hello),
        "server_hello_ms": span_ms(hello, server_hello),
        "server_flight_ms": span_ms(server_hello, server_finished),
        "client_finish_ms": span_ms(server_finished, finished),
        "response_ms": span_ms(finished, response),
    }
    if client_bytes and server_bytes:  # All bytes are accounted for: no other message was sent.
        row |= _NO_MESSAGES
    row.update(sizes)
    if handshake.certificates or row.get("certificate_bytes") == 0:
        row["certificates"] = handshake.certificates
    if "client_hello_bytes" in sizes:
        row["client_key_share_bytes"] = handshake.client_key_share_bytes
    if "server_hello_bytes" in sizes:
        row["server_key_share_bytes"] = handshake.server_key_share_bytes
    if (verify_bytes := row.get("certificate_verify_bytes")) is not None:
        row["signature_bytes"] = max(verify_bytes - BEFORE_SIGNATURE_BYTES, 0)
    if server_bytes is not None:
        row["server_segments"] = sum(
            [p.new_bytes and not p.from_client and p.start < server_bytes for p in packets]
        )
    if finished is not None and server_bytes is not None:
        until_finished = packets[: finished + 1]
        row["wire_bytes"] = sum([packet.ip_bytes for packet in until_finished])
        row["round_trips"] = count_round_trips(
            until_finished, server_bytes, handshake.max_segment_bytes, initial_window
        )
    return row


def _message_sizes(handshake: Handshake) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for message in handshake.messages:
        if column := MESSAGE_COLUMNS.get((message.from_client, message.name)):
            sizes[column] = sizes.get(column, 0) + message.size_bytes
    return sizes
