"""The lab's server: stock nginx, with a port for each site."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from pqtls.certs.builder import Chain
from pqtls.testbed.archive import pack
from pqtls.testbed.node import CommandError, Node

FIRST_PORT = 4433
# Each takes nginx some milliseconds to load, and one of its 1,000 connections.
MAX_SITES = 256


@dataclass(frozen=True)
class Site:
    """One group only: a server that allows more lists them all in EncryptedExtensions."""

    group: str
    chain: Chain


class Nginx:
    def __init__(self, node: Node, first_port: int = FIRST_PORT) -> None:
        self.ports: dict[Site, int] = {}
        self.refused: dict[Site, str] = {}  # Sites that nginx does not start with, and its words.
        self._node = node
        self._first_port = first_port
        self._sent: set[str] = set()
        self._ticks = 0

    def serve(self, sites: Collection[Site]) -> None:
        """Restarts nginx unless it serves all of these already."""
        if all(site in self.ports for site in sites):
            return
        self.ports = {site: self._first_port + i for i, site in enumerate(dict.fromkeys(sites))}
        try:
            self._start(list(self.ports))
        except CommandError:
            self._start([])  # If this fails too, no site is to blame.
            self._find_refused(list(self.ports))
            self._start(list(self.ports))

    def report(self) -> tuple[float, str]:
        """The worker's CPU seconds and nginx's log, both since the last report."""
        first, _, log = (
            self._node.run("pqtls-serve", "report").decode(errors="replace").partition("\n")
        )
        before, self._ticks = self._ticks, int(first)
        return max(0, self._ticks - before) / 100, log

    def _start(self, sites: Sequence[Site]) -> None:
        files: dict[str, bytes] = {}
        blocks = []
        for site in sites:
            if site in self.refused:
                continue
            name = site.chain.fingerprint
            if name not in self._sent:
                files |= {f"{name}.crt": site.chain.leaf, f"{name}.key": site.chain.key}
            blocks.append(
                f"server {{ listen {self.ports[site]} ssl; ssl_ecdh_curve {site.group};\n"
                f"  ssl_certificate {name}.crt; ssl_certificate_key {name}.key; return 200; }}\n"
            )
        files["sites.conf"] = "".join(blocks).encode()
        self._ticks = 0
        self._node.run("pqtls-serve", "start", stdin=pack(files))
        self._sent |= {site.chain.fingerprint for site in sites if site not in self.refused}

    def _find_refused(self, sites: Sequence[Site]) -> None:
        """One bad site stops nginx from starting. Halving finds it, so that the others can run."""
        try:
            self._start(sites)
        except CommandError as error:
            if len(sites) == 1:
                self.refused[sites[0]] = error.stderr
            else:
                self._find_refused(sites[: len(sites) // 2])
                self._find_refused(sites[len(sites) // 2 :])
