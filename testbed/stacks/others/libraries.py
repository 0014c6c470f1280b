"""What each library can do. docs/guides/stacks.md has these rules for users.

images/ fixes rustls's version and Go's minor version. A test runs every algorithm listed here.
"""

from collections.abc import Callable
from dataclasses import dataclass

from pqtls.analysis.model.algorithms import Algorithm
from pqtls.analysis.model.cell import Cell
from pqtls.analysis.model.manifest import End

CIPHERS = ("aes256gcm", "aes128gcm", "chacha20")
_HYBRIDS = {
    "X25519MLKEM768": "x25519",
    "SecP256r1MLKEM768": "secp256r1",
    "SecP384r1MLKEM1024": "secp384r1",
}
_WEB_SIGS = (
    *("rsa2048", "rsa3072", "rsa4096", "ecdsap256", "ecdsap384"),
    *("mldsa44", "mldsa65", "mldsa87"),
)
_CHROMIUM_SHARES = ("X25519MLKEM768", "x25519")


@dataclass(frozen=True)
class Library:
    """Each text that it returns follows its title and version in a sentence."""

    title: str
    kems: tuple[str, ...]
    sigs: tuple[str, ...]
    features: tuple[str, ...]  # Those of a mode in which pqtls drives it.
    most_certificate_bytes: int  # Of a Certificate message that it takes, with its header.
    # Why, as a client, it would draw a HelloRetryRequest against the mode, or draw none.
    retry_obstacle: Callable[[Cell], str]
    without_cache: str = ""  # Why its server does not keep sessions in a cache.
    always_resumes: bool = False  # Its client cannot be kept from using a ticket.

    def obstacle(self, cell: Cell, end: End) -> str:
        """Why the cell is `unsupported` at this end, or nothing."""
        groups: list[Algorithm] = [] if cell.as_shipped else [cell.kem]
        sigs = [cell.sig, *filter(None, [cell.client_sig])]
        if end == "client":  # A server need not know a refused group, and no end its own issuers.
            groups += filter(None, [cell.refused_kem])
        sigs += cell.issuers if end == "client" else cell.client_issuers
        lacking = [row.name for row in groups if row.name not in self.kems]
        lacking += [row.name for row in sigs if row.name not in self.sigs]
        lacking += [cell.cipher] * (cell.cipher not in CIPHERS)
        if lacking:
            return f"has no {lacking[0]} for TLS 1.3."
        for feature, _ in cell.mode.features:
            if feature not in self.features:
                return f"is not set up for the mode {feature} in pqtls."
        if end == "server" and cell.sessions == "cache":
            return self.without_cache
        if end == "client" and cell.issued_tickets and self.always_resumes:
            return "resumes whenever it has a ticket, so its full handshakes cannot be issued any."
        return self.retry_obstacle(cell) if end == "client" and not cell.as_shipped else ""


def _half_is_sent_too(cell: Cell) -> str:
    if cell.refused_kem and _HYBRIDS.get(cell.refused_kem.name) == cell.kem.name:
        return f"sends a key share for {cell.kem.name} along with {cell.refused_kem.name}'s."
    return ""


def _in_gos_order(cell: Cell) -> str:
    if cell.refused_kem and GO.kems.index(cell.refused_kem.name) > GO.kems.index(cell.kem.name):
        return (
            f"always prefers {cell.kem.name} to {cell.refused_kem.name}, so its first key share "
            "is not refused."
        )
    return _half_is_sent_too(cell)


def _with_chromiums_shares(cell: Cell) -> str:
    if cell.mode.algorithm("hello-retry"):
        return "chooses its own key shares. Write the mode as plain hello-retry."
    if cell.refused_kem and cell.kem.name in _CHROMIUM_SHARES:
        return f"always sends a key share for {cell.kem.name}, so there is nothing to retry."
    if not cell.refused_kem and cell.kem.name not in _CHROMIUM_SHARES:
        return f"sends no key share for {cell.kem.name} at first. Use the mode hello-retry."
    return ""


GO = Library(
    "Go",
    # In the order of its preference, which no setting changes.
    (*_HYBRIDS, "mlkem1024", "secp384r1", "secp521r1", "x25519", "secp256r1"),
    (*_WEB_SIGS, "ecdsap521", "ed25519"),
    ("mutual", "resumed", "hello-retry"),
    4 + 262_144,
    _in_gos_order,
    without_cache="has no session cache of its own. Use --sessions tickets.",
)
RUSTLS = Library(
    "rustls",
    (*_HYBRIDS, "mlkem768", "mlkem1024", "x25519", "secp256r1", "secp384r1"),
    (*_WEB_SIGS, "ecdsap521", "ed25519"),
    ("mutual", "resumed", "hello-retry"),
    65_535,
    _half_is_sent_too,
    without_cache="is not set up in pqtls with its session cache, which gives each session out "
    "only once. Use --sessions tickets.",
)
CHROMIUM = Library(
    "Chromium",
    (*_CHROMIUM_SHARES, "secp256r1", "secp384r1"),
    _WEB_SIGS,
    ("resumed", "hello-retry"),
    4 + 102_400,
    _with_chromiums_shares,
    always_resumes=True,
)
# By the value of the axis, which also names the image and the package.
LIBRARIES = {"go": GO, "rustls": RUSTLS, "chromium": CHROMIUM}
