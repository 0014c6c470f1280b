"""The shapes that a chain can have. profiles.cnf has the extensions of each certificate."""

from dataclasses import dataclass, replace

HOST_NAME = "server"


@dataclass(frozen=True)
class Position:
    name: str
    section: str  # In profiles.cnf.
    subject: str
    logged: bool = False  # It has two certificate-transparency signatures' worth of padding.


@dataclass(frozen=True)
class Profile:
    about: str
    positions: tuple[Position, ...]  # From the root down. All but the root are sent.


_ROOT = Position("root", "root", "/CN=root")
_LEAF = Position("leaf", "leaf", f"/CN={HOST_NAME}")
_AUTHORITY = "/C=ZZ/O=pqtls test authority/CN=pqtls"

PROFILES = {
    "leaf": Profile("A root and a leaf. Only the leaf is sent.", (_ROOT, _LEAF)),
    "intermediate": Profile(
        "A root, an intermediate and a leaf. The last two are sent.",
        (_ROOT, Position("intermediate", "intermediate", "/CN=intermediate"), _LEAF),
    ),
    "web": Profile(
        "As that, with a public certificate's extensions and two transparency signatures.",
        (
            Position("root", "root", f"{_AUTHORITY} root"),
            Position("intermediate", "web_intermediate", f"{_AUTHORITY} issuer"),
            Position("leaf", "web_leaf", _LEAF.subject, logged=True),
        ),
    ),
}


def _for_a_client(profile: Profile) -> Profile:
    """A public leaf serves both ends. The plain one loses its host name."""
    *issuers, leaf = profile.positions
    section = "client" if leaf == _LEAF else leaf.section
    return Profile(profile.about, (*issuers, replace(leaf, section=section, subject="/CN=client")))


CLIENT_PROFILES = {name: _for_a_client(profile) for name, profile in PROFILES.items()}
