"""`openssl s_server`, which can compress its certificates. nginx never does."""

import re
from collections.abc import Mapping
from typing import Any

from pqtls.analysis.model.cell import Cell
from pqtls.analysis.model.manifest import PROOFS
from pqtls.testbed.stacks.chains import Chains
from pqtls.testbed.stacks.server import (
    COMMON_AXES,
    ServerConfig,
    ServerStack,
    client_certificate_limit,
)

NAME = "openssl s_server"


def _limits(cell: Cell, chains: Chains) -> dict[str, Any]:
    chain = chains.of_server(cell)
    if (packed := chains.compression(chain)).served:
        return client_certificate_limit(NAME, cell, chains)
    cause = (
        "OpenSSL compresses a chain only if its leaf is RSA, ECDSA or EdDSA"
        if cell.sig.status != "classical"
        else "OpenSSL does not compress a chain that gets no smaller"
    )
    return {
        "unsupported": f"{cause}. Estimate: zlib would take this Certificate message from "
        f"{chain.message_bytes:,} to {packed.message_bytes:,} bytes.",
        "compressed_estimate_bytes": packed.message_bytes,
    }


def _arguments(config: ServerConfig, address: str) -> str:
    """It serves the folder that it runs in, so the keys lie above that."""
    name = f"../{config.chain.fingerprint}"
    words = [address, "-groups", config.group, "-cert", f"{name}.crt", "-key", f"{name}.key"]
    if config.chain.intermediates:
        words += ["-cert_chain", f"{name}-intermediates.crt"]
    if config.suite:
        words += ["-ciphersuites", config.suite]
    if config.clients:
        depth = max(1, config.clients.certificates - 1)
        words += ["-Verify", str(depth), "-verify_return_error", "-verify_quiet"]
        # With no store of its own, it would complete its chain from the clients' roots.
        words += ["-CAfile", f"../{config.client_roots_file}", "-chainCApath", "."]
        words += ["-client_sigalgs", config.client_sigalg]
    return " ".join(words) + "\n"


def _read_log(logs: Mapping[str, str]) -> str:
    """It has a process, and so a log, for each port."""
    return "".join(
        f"({error}), server: {own[1]}\n"
        for name, text in logs.items()
        if (own := re.fullmatch(r"s_server-(.*)\.log", name))
        for error in re.findall(r".*(error:.*)", text)
    )


S_SERVER = ServerStack(
    name=NAME,
    axes=COMMON_AXES,
    features=frozenset({"mutual", "hello-retry", "compressed"}),
    overlaps=False,
    proofs=frozenset(PROOFS),
    tickets=0,
    limits=_limits,
    config_file="s_servers",
    config=_arguments,
    path=lambda config: f"/{config.settings.response_bytes}",
    read_log=_read_log,
)
