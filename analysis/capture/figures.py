"""The figures of a trace, as a row of a table. docs/method/decoding.md defines them."""

from pqtls.analysis.capture.trace import EARLY_DATA, Trace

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
_CHOICES = (
    *("group", "signature_scheme", "client_signature_scheme", "cipher_suite"),
    *("listed_groups", "alert"),
)
QUIC_COLUMNS = (
    *("client_datagrams", "server_datagrams", "padding_bytes", "quic_overhead_bytes"),
    *("first_flight_bytes", "retry_bytes", "padding_to_save_bytes"),
)
COLUMNS = (
    *("client_port", "server_port", "start_s", "complete"),
    *_CHOICES,
    *("client_bytes", "server_bytes", "wire_bytes"),
    *("tcp_ms", "handshake_ms", "connect_ms", "first_byte_ms", "last_byte_ms"),
    *("round_trips", "retransmissions"),
    *_NO_MESSAGES,
    *("client_key_share_bytes", "server_key_share_bytes", "signature_bytes"),
    *("application_bytes", "certificates", "server_segments"),
    *("client_hello_ms", "server_hello_ms", "server_flight_ms", "client_finish_ms", "response_ms"),
    *QUIC_COLUMNS,
)


def figures_of(trace: Trace, initial_window: int) -> dict[str, float | None]:
    packets = trace.packets
    client_bytes = trace.end_of(CLIENT, "Finished")
    server_bytes = trace.end_of(SERVER, "Finished")
    connected, hello, _, server_hello, server_finished, finished, response, last = trace.milestones

    def span_ms(first: int | None, last: int | None) -> float | None:
        if first is None or last is None:
            return None
        return (packets[last].time_ns - packets[first].time_ns) / 1e6

    def since_start_ms(index: int | None) -> float | None:
        if index is None or trace.lead_ns is None:
            return None
        return (packets[index].time_ns - trace.start_ns) / 1e6

    sizes = _message_sizes(trace)
    complete = "client_finished_bytes" in sizes and "server_finished_bytes" in sizes
    # The answer to early data may come before the client's Finished has left.
    until_response = packets if response is None else packets[: max(response, finished or 0) + 1]
    row: dict[str, float | None] = {
        "client_port": trace.client_port,
        "server_port": trace.server_port,
        "start_s": trace.start_ns / 10**9,
        "complete": complete,
        **{name: getattr(trace, name) for name in _CHOICES},
        "client_bytes": client_bytes and client_bytes - sizes.get("early_data_bytes", 0),
        "server_bytes": server_bytes,
        "tcp_ms": span_ms(0, connected),
        "handshake_ms": span_ms(hello, finished),
        "connect_ms": since_start_ms(finished),
        "first_byte_ms": since_start_ms(response),
        "last_byte_ms": since_start_ms(last),
        "application_bytes": trace.application_bytes,
        "retransmissions": sum([packet.retransmission for packet in until_response]),
        "client_hello_ms": span_ms(connected, hello),
        "server_hello_ms": span_ms(hello, server_hello),
        "server_flight_ms": span_ms(server_hello, server_finished),
        "client_finish_ms": span_ms(server_finished, finished),
        "response_ms": span_ms(finished, response),
    }
    if client_bytes and server_bytes:  # All bytes are accounted for: no other message was sent.
        row |= _NO_MESSAGES
    row.update(sizes)
    if trace.certificates or row.get("certificate_bytes") == 0:
        row["certificates"] = trace.certificates
    if "client_hello_bytes" in sizes:
        row["client_key_share_bytes"] = trace.client_key_share_bytes
    if "server_hello_bytes" in sizes:
        row["server_key_share_bytes"] = trace.server_key_share_bytes
    if (verify_bytes := row.get("certificate_verify_bytes")) is not None:
        row["signature_bytes"] = max(verify_bytes - BEFORE_SIGNATURE_BYTES, 0)
    if server_bytes is not None:
        row["server_segments"] = trace.segments_until(SERVER, server_bytes)
    if finished is not None and server_bytes is not None:
        row["wire_bytes"] = sum([packet.ip_bytes for packet in packets[: finished + 1]])
        row["round_trips"] = trace.round_trips(initial_window)
    return row | trace.own_figures()


def _message_sizes(trace: Trace) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for message in trace.messages:
        if column := MESSAGE_COLUMNS.get((message.from_client, message.name)):
            sizes[column] = sizes.get(column, 0) + message.size_bytes
    return sizes
