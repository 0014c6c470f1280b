"""The lab's server: stock nginx, with a port for each site.

nginx never compresses a certificate, so a site that asks for that gets `openssl s_server`.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from pqtls.analysis.store.evidence import SERVER_COLUMNS, SERVER_LOG, SERVER_RECORD, read_served
from pqtls.certs.builder import Chain
from pqtls.testbed.engine.archive import pack
from pqtls.testbed.engine.node import CommandError, Node
from pqtls.testbed.engine.resident import Resident

FIRST_PORT = 4433
# Each takes nginx some milliseconds to load, and a port. Between two hosts, users have opened this
# many in their firewalls; on one machine the client's limit is the only one.
MAX_SITES = 256
MEMORY_BYTES = 256 << 20  # For the sites that are served at once.
MAX_CLIENT_CERTIFICATE_BYTES = 4 + 102_400  # A header, and the limit of libssl, which nginx keeps.


@dataclass(frozen=True)
class ServerConfig:
    """One group only: a server that allows more lists them all in EncryptedExtensions."""

    group: str
    chain: Chain
    suite: str = ""  # The only cipher suite to accept; otherwise OpenSSL's three.
    clients: Chain | None = None  # In mutual TLS. Only its root goes to the server.
    client_sigalg: str = ""
    tickets: bool = False
    early_data: bool = False
    compressed: bool = False
    body_bytes: int = 0

    @property
    def path(self) -> str:
        """What to ask for, if not `/`. A response with a body is a file, named for its size."""
        return f"/{self.body_bytes}" if self.body_bytes or self.compressed else ""

    @property
    def memory_bytes(self) -> int:
        """Roughly: nginx's context, and its own copies of the chain and the key."""
        return 90_000 + 2 * (len(self.chain.sent) + len(self.chain.key))


def _files(site: ServerConfig) -> dict[str, bytes]:
    name = site.chain.fingerprint
    files = {f"{name}.crt": site.chain.sent, f"{name}.key": site.chain.key}
    if site.compressed and site.chain.intermediates:
        files[f"{name}-intermediates.crt"] = site.chain.intermediates
    if site.clients:
        files[f"{site.clients.fingerprint}-root.crt"] = site.clients.root
    return files


def _server_block(site: ServerConfig, address: str) -> str:
    name = site.chain.fingerprint
    lines = [f"listen {address} ssl", f"ssl_ecdh_curve {site.group}"]
    lines += [f"ssl_certificate {name}.crt", f"ssl_certificate_key {name}.key"]
    # `ssl_session_tickets off` alone still sends TLS 1.3 tickets.
    lines.append(f"ssl_conf_command NumTickets {int(site.tickets)}")
    if site.tickets:
        lines.append("ssl_session_tickets on")
    if site.early_data:
        lines.append("ssl_early_data on")
    if site.suite:
        lines.append(f"ssl_conf_command Ciphersuites {site.suite}")
    if site.clients:
        lines.append("ssl_verify_client on")
        lines.append(f"ssl_client_certificate {site.clients.fingerprint}-root.crt")
        # Or the CertificateRequest would list every scheme that the provider has.
        lines.append(f"ssl_conf_command ClientSignatureAlgorithms {site.client_sigalg}")
    lines.append("root responses" if site.path else "return 200")
    return f"server {{ {'; '.join(lines)}; }}\n"


def _s_server_line(site: ServerConfig, address: str) -> str:
    """The address, and the arguments. It serves the folder that it runs in, so keys lie above."""
    name = f"../{site.chain.fingerprint}"
    words = [address, "-groups", site.group, "-cert", f"{name}.crt", "-key", f"{name}.key"]
    if site.chain.intermediates:
        words += ["-cert_chain", f"{name}-intermediates.crt"]
    if site.suite:
        words += ["-ciphersuites", site.suite]
    return " ".join(words) + "\n"


class Nginx:
    def __init__(self, node: Node, address: str, first_port: int = FIRST_PORT) -> None:
        self.ports: dict[ServerConfig, int] = {}
        self.refused: dict[
            ServerConfig, str
        ] = {}  # Sites that nginx does not start with, and its words.
        self._node = node
        self._address = address
        self._first_port = first_port
        self._sent: set[str] = set()
        self._reporter: Resident | None = None

    def place(self, sites: Collection[ServerConfig]) -> None:
        """Gives these sites their ports, for the next start."""
        self.ports = {site: self._first_port + i for i, site in enumerate(dict.fromkeys(sites))}

    def start(self) -> None:
        """It must then be closed."""
        try:
            self._start(list(self.ports))
        except CommandError as error:
            if "Address already in use" in error.stderr:  # The host's fault, and no site's.
                raise
            self._start([])  # If this fails too, no site is to blame.
            self._find_refused(list(self.ports))
            self._start(list(self.ports))

    def report(self, folder: Path) -> tuple[float, str]:
        """Leaves the evidence since the last report in `folder`.

        Returns the servers' CPU seconds in it, and what `pqtls-pulse` printed.
        """
        assert self._reporter
        files = self._reporter.ask_for_files(b"\n")
        texts = {name: content.decode(errors="replace") for name, content in files.items()}
        texts[SERVER_RECORD] = f"{','.join(SERVER_COLUMNS)}\n{texts[SERVER_RECORD]}"
        for name in (SERVER_LOG, SERVER_RECORD):
            (folder / name).write_text(texts[name], encoding="utf-8")
        return sum(each.cpu_ns for each in read_served(folder).values()) / 1e9, texts["pauses.txt"]

    def close(self) -> None:
        """nginx itself ends with its container."""
        reporter, self._reporter = self._reporter, None
        if reporter:
            reporter.close()

    def _start(self, sites: Sequence[ServerConfig]) -> None:
        served = {s: f"{self._address}:{self.ports[s]}" for s in sites if s not in self.refused}
        pems = {name: pem for site in served for name, pem in _files(site).items()}
        texts = {
            "sites.conf": [
                _server_block(*each) for each in served.items() if not each[0].compressed
            ],
            "s_servers": [_s_server_line(*each) for each in served.items() if each[0].compressed],
            "sizes": list({f"{site.body_bytes}\n" for site in served if site.path}),
        }
        files = {name: pem for name, pem in pems.items() if name not in self._sent}
        files |= {name: "".join(lines).encode() for name, lines in texts.items()}
        archive = pack(files)
        self.close()
        self._reporter = Resident("nginx", self._node, "pqtls-serve", "stay", str(len(archive)))
        self._reporter.ask(archive)
        self._sent |= pems.keys()

    def _find_refused(self, sites: Sequence[ServerConfig]) -> None:
        """One bad site stops nginx from starting. Halving finds it, so that the others can run."""
        try:
            self._start(sites)
        except CommandError as error:
            if len(sites) == 1:
                self.refused[sites[0]] = error.stderr
            else:
                self._find_refused(sites[: len(sites) // 2])
                self._find_refused(sites[len(sites) // 2 :])
