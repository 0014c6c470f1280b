"""The user's own server: where it is, what it is called, and the roots to trust."""

import hashlib
from dataclasses import dataclass, field

from pqtls.analysis.store.own_server import endpoint


@dataclass(frozen=True)
class OwnServer:
    host: str  # A name or an IP address.
    port: int
    name: str  # What the client asks for, and what the certificate must be for.
    roots: bytes = field(repr=False)  # PEM.

    @property
    def address(self) -> str:
        return endpoint(self.host, self.port)

    def describe(self) -> dict[str, str]:
        """For `run.json`. A run that differs in any of these is another run."""
        digest = hashlib.sha256(self.roots).hexdigest()
        return {"address": self.address, "name": self.name, "ca_sha256": digest}
