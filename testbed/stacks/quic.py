"""The lab's two QUIC stacks: ngtcp2 in the client, and nginx's own."""

import re
from collections.abc import Mapping
from typing import Any

from pqtls.analysis.model import quic
from pqtls.analysis.model.cell import Cell


def quic_obstacle(cell: Cell) -> str:
    """Why a cell of OpenSSL's client and nginx is `unsupported` over QUIC, or nothing."""
    if "early-data" in cell.mode:
        return "nginx has no 0-RTT over QUIC when it is built with OpenSSL, before version 1.29.1."
    if "compressed" in cell.mode:
        return "Only `openssl s_server` compresses its certificates, and it has no QUIC."
    if cell.cipher == "aes128ccm":
        return "tshark cannot decrypt QUIC with aes128ccm, so nothing would prove the figures."
    return quic.mtu_obstacle(cell.link)


def quic_stacks(versions: Mapping[str, str]) -> dict[str, Any]:
    """As fields of a `CellNote`. `versions` lacks nginx if the server is the user's."""
    named = {name: f"{name} {version.partition('-')[0]}" for name, version in versions.items()}
    fields = {"client_quic_stack": named["ngtcp2"], "client_window_bytes": quic.CLIENT_WINDOW_BYTES}
    if "nginx" not in versions:
        return fields
    old = tuple(map(int, re.findall(r"\d+", named["nginx"]))) < quic.NGINX_WITH_USUAL_WINDOW
    window_bytes = quic.OLD_NGINX_WINDOW_BYTES if old else quic.USUAL_WINDOW_BYTES
    return fields | {"server_quic_stack": named["nginx"], "server_window_bytes": window_bytes}
