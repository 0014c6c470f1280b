"""What a cell's client and server can do together, and how each is named."""

from collections.abc import Iterator, Mapping
from typing import Any

from pqtls.analysis.model.cell import Cell
from pqtls.analysis.model.manifest import ENDS, PROOFS, End, Proof
from pqtls.certs.builder import Chain
from pqtls.testbed.stacks.chains import Chains
from pqtls.testbed.stacks.others.libraries import CIPHERS, LIBRARIES, Library
from pqtls.testbed.stacks.others.modules import BROWSER, stack_at
from pqtls.testbed.stacks.quic import quic_obstacle
from pqtls.testbed.stacks.servers import server_for


def titled(stack: str, versions: Mapping[str, str]) -> str:
    """Such as `Go 1.27.5`; without Debian's revision, and without a version that is unknown."""
    title = LIBRARIES[stack].title if stack in LIBRARIES else "OpenSSL"
    version = versions.get(stack if stack in LIBRARIES else "openssl", "")
    return f"{title} {version.partition('-')[0]}".strip()


def _libraries(cell: Cell) -> Iterator[tuple[End, str, Library]]:
    for end in ENDS:
        if (stack := stack_at(cell, end)) in LIBRARIES:
            yield end, stack, LIBRARIES[stack]


def _shipped_obstacle(cell: Cell, versions: Mapping[str, str]) -> str:
    for feature in ("hello-retry", "compressed"):
        if feature in cell.mode:
            return f"The mode {feature} changes the client's offer, which `default` leaves alone."
    if cell.client_stack in LIBRARIES:
        return ""
    signers = list(filter(None, (cell.sig, cell.client_sig)))
    lacking = [row.name for row in (*signers, *cell.issuers) if row.source != "openssl"]
    # It verifies a certificate that SLH-DSA has signed, but has no such scheme for a handshake.
    lacking += [row.name for row in signers if row.family == "slhdsa"]
    lacking += [cell.cipher] * (cell.cipher not in CIPHERS)
    return f"{titled('openssl', versions)}, as it ships, offers no {lacking[0]}." if lacking else ""


def stack_obstacle(cell: Cell, versions: Mapping[str, str]) -> str:
    """Why these stacks make the cell `unsupported`, or nothing."""
    if cell.over_quic:
        for end, stack, _ in _libraries(cell):
            return f"The {end}, {titled(stack, versions)}, is not set up for QUIC in pqtls."
        if reason := quic_obstacle(cell):
            return reason
    if cell.as_shipped and (reason := _shipped_obstacle(cell, versions)):
        return reason
    for end, stack, library in _libraries(cell):
        if reason := library.obstacle(cell, end):
            return f"The {end}, {titled(stack, versions)}, {reason}"
    return ""


def _has_host_name(chain: Chain) -> bool:
    """Only OpenSSL falls back on the common name."""
    from pqtls.certs import pem, x509  # Slow to load.

    return bool(chain.host_name and x509.parse(pem.certificates(chain.leaf)[0]).host_names)


def _withheld_from_go(shown: Chain, cell: Cell, end: End) -> bool:
    """`end` is the one that would be shown the chain."""
    peer = stack_at(cell, "server" if end == "client" else "client")
    if stack_at(cell, end) != "go" or peer in LIBRARIES:
        return False
    from pqtls.testbed.stacks.others.ml_dsa import signed_with_ml_dsa  # Slow to load.

    return signed_with_ml_dsa(shown.leaf)


def chain_limits(cell: Cell, chains: Chains, versions: Mapping[str, str]) -> dict[str, Any]:
    """The same, once the chains are known, as fields of the cell's `CellNote`."""
    for end, stack, library in _libraries(cell):
        shown = chains.of_server(cell) if end == "client" else chains.of_client(cell)
        if not shown:
            continue
        if end == "client" and not _has_host_name(shown):
            reason = "needs the server's name in a subjectAltName, and this leaf has none there."
        elif shown.message_bytes > library.most_certificate_bytes:
            reason = (
                f"takes a Certificate message of at most {library.most_certificate_bytes:,} bytes. "
                f"This one has {shown.message_bytes:,}."
            )
        elif _withheld_from_go(shown, cell, end):
            reason = (
                "leaves ML-DSA out of its signature_algorithms_cert, so OpenSSL does not show it a "
                "certificate that ML-DSA has signed."
            )
            flag = "--chain" if end == "client" else "--client-chain"
            reason += f" A classical issuer works: {flag} leaf:ecdsap256."
        else:
            continue
        return {"unsupported": f"The {end}, {titled(stack, versions)}, {reason}"}
    return server_for(cell).limits(cell, chains)


def overlaps(cell: Cell) -> bool:
    """Whether two of its handshakes can be under way at once."""
    # The browser has one socket on loan, and rustls gets each ticket from the handshake before.
    spends_tickets = cell.client_stack == "rustls" and cell.mode.resumes
    return server_for(cell).overlaps and cell.client_stack != BROWSER and not spends_tickets


def proofs_not_made(cell: Cell) -> tuple[Proof, ...]:
    made = server_for(cell).proofs - ({"size"} if cell.client_stack == BROWSER else set())
    return tuple(name for name in PROOFS if name not in made)
