"""A capture taken on the client, decoded into one row for each TCP connection."""

from pqtls.analysis.capture.dissect import Tshark
from pqtls.analysis.capture.handshake import Handshake, read_handshakes
from pqtls.analysis.capture.table import COLUMNS, decode
from pqtls.analysis.capture.tcp import Packet
from pqtls.analysis.capture.tls import Message

__all__ = ["COLUMNS", "Handshake", "Message", "Packet", "Tshark", "decode", "read_handshakes"]
