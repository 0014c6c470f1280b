"""Gets tshark past a Certificate message of 64 KiB or more.

tshark 4.4 takes such a message for noise (is_encrypted_handshake_message in packet-tls.c), and then
tries the start of each further record as a new message. About one in 3,000 looks like one, and
swallows the rest of the handshake. The records cannot be left out, as their count is part of the
nonce. But every TLS 1.3 cipher is a stream cipher, so one flipped bit turns a record's encrypted
content type from handshake (22) into application data (23), which tshark passes over.
"""

from pqtls.analysis.capture.replay import Turn
from pqtls.analysis.capture.tls import FULL_RECORD_BYTES, RECORD_HEADER_BYTES

ARGUMENTS = ("-o", "tls.ignore_ssl_mac_failed:TRUE")
TSHARK_LIMIT_BYTES = 1 << 16


def hide_message(
    turns: list[Turn], from_client: bool, start: int, sealing_bytes: int
) -> tuple[list[Turn], range] | None:
    """Relabel the full records from `start` on, and the shorter one that ends their message.

    Returns the new turns and where those records lie, or None if tshark can read that much.
    """
    stream = bytearray().join(data for sender, data in turns if sender == from_client)
    end, length = start, FULL_RECORD_BYTES + sealing_bytes
    while length == FULL_RECORD_BYTES + sealing_bytes:
        body = end + RECORD_HEADER_BYTES
        length = int.from_bytes(stream[body - 2 : body])
        if length < sealing_bytes or body + length > len(stream):
            break
        end = body + length
        stream[end - sealing_bytes] ^= 1
    if end - start < TSHARK_LIMIT_BYTES:
        return None
    changed, at = [], 0
    for sender, data in turns:
        if sender == from_client:
            data, at = bytes(stream[at : at + len(data)]), at + len(data)
        changed.append((sender, data))
    return changed, range(start, end)
