"""Sound servers and faulty proxies for `pqtls audit`, in a container on a closed network."""

import secrets
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from pqtls.analysis.model.axes import Settings
from pqtls.testbed.engine.images.image import ensure_image
from pqtls.testbed.engine.node import Node
from pqtls.testbed.engine.toolbox import in_container, open_toolbox, pack
from pqtls.testbed.stacks.others.modules import files_at
from tests.support.product import docker, wait_for

FOLDER = Path(__file__).parent
NAME = "shop.test"
# Each has a chain of certificates.sh, and these directives. Stock nginx has the hybrid.
NGINX = {
    "nginx": ("shop", ""),
    "no-pq": ("shop", "ssl_ecdh_curve X25519:prime256v1;"),
    "prefers-classical": (
        "shop",
        "ssl_ecdh_curve X25519:X25519MLKEM768; ssl_prefer_server_ciphers on;",
    ),
    # It takes the client's first group, and has a session cache in place of tickets.
    "client-order": (
        "shop",
        "ssl_ecdh_curve X25519:SecP256r1MLKEM768:X25519MLKEM768; ssl_session_tickets off; "
        "ssl_session_cache shared:sessions:1m;",
    ),
    "pq-only": ("mldsa", "ssl_ecdh_curve MLKEM1024; ssl_conf_command NumTickets 0;"),
    "mldsa": ("mldsa", ""),
    "signed-by-mldsa": ("mixed", ""),
    "two-chains": (
        "shop",
        "ssl_certificate /tmp/mldsa-chain.crt; ssl_certificate_key /tmp/mldsa.key; "
        "ssl_prefer_server_ciphers on; "
        "ssl_conf_command SignatureAlgorithms mldsa44:ecdsa_secp256r1_sha256;",
    ),
    "forgetful": ("shop", "ssl_session_tickets off;"),  # It still sends tickets.
    "mutual": ("shop", "ssl_conf_command VerifyMode Require;"),
    "tls-1.2": ("shop", "ssl_protocols TLSv1.2;"),
    "default": ("default", ""),
    "twin": ("twin", ""),
}
# Each has a fault of proxy.pl, stands before `nginx`, and misroutes to the server named here.
PROXIES = {
    **{fault: (fault, "nginx") for fault in ("sound", "silent", "reset-large", "reset-hybrid")},
    **{fault: (fault, "nginx") for fault in ("silent-split", "one-record", "impatient")},
    **{fault: (fault, "nginx") for fault in ("black-hole", "black-hole-back")},
    "default-on-split": ("misroute", "default"),
    "twin-on-split": ("misroute", "twin"),
}
# Each has a QUIC listener with this chain and these directives. Its TCP side is like `nginx`.
QUIC = {
    "quic": ("shop", ""),
    "quic-retry": ("shop", "quic_retry on;"),
    "quic-no-pq": ("shop", "ssl_ecdh_curve prime256v1;"),
    "quic-prefers-classical": NGINX["prefers-classical"],
    "quic-twin": ("twin", ""),
    "quic-default": ("default", ""),
    "quic-long-chain": ("long", ""),
    # These have no TCP side.
    "only-quic": ("shop", ""),
    "only-quic-mldsa": ("mldsa", ""),
}
# Each has a fault of udp_proxy.pl, and stands before `quic`. Its TCP side is like `nginx`.
UDP_PROXIES = {f"udp-{fault}": fault for fault in ("sound", "silent", "first-initial")}
_NAMES = (*NGINX, *PROXIES, *QUIC, *UDP_PROXIES, "not-tls", "closed")
PORTS = {name: port for port, name in enumerate(_NAMES, 4430)}


@dataclass(frozen=True)
class Servers:
    node: Node
    ip: str
    network: str
    # Has roots.pem, and shop-chain.crt and shop.key for a further server of that name.
    files: Path

    def address(self, name):
        return f"{self.ip}:{PORTS[name]}"

    def hellos(self, proxy):
        """The bytes, records and segments of each hello that this proxy has had."""
        lines = self.node.run("cat", f"{proxy}.log").decode().splitlines()
        return [tuple(map(int, line.split())) for line in lines]

    def datagrams(self, proxy):
        """For each client of this UDP proxy, who sent each datagram, and its bytes."""
        clients = {}
        for line in self.node.run("cat", f"{proxy}.log").decode().splitlines():
            port, sender, size = line.split()
            clients.setdefault(port, []).append((sender, int(size)))
        return list(clients.values())


def _nginx_conf():
    beside_udp = (name for name in (*QUIC, *UDP_PROXIES) if not name.startswith("only-"))
    over_tcp = NGINX | dict.fromkeys(beside_udp, NGINX["nginx"])
    sites = "".join(
        f"server {{ listen {PORTS[name]} {kind}; ssl_certificate /tmp/{chain}-chain.crt; "
        f"ssl_certificate_key /tmp/{chain}.key; {directives} }}\n"
        for kind, table in (("ssl", over_tcp), ("quic", QUIC))
        for name, (chain, directives) in table.items()
    )
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    folders = "".join(f"{kind}_temp_path /tmp; " for kind in kinds)
    plain = f"server {{ listen {PORTS['not-tls']}; }}"
    return f"pid /tmp/nginx.pid; events {{}} http {{ access_log off; {folders} {sites} {plain} }}"


def _listening(node):
    tcp, udp = (node.run("cat", f"/proc/net/{kind}").decode() for kind in ("tcp", "udp"))
    wanted = ((tcp, (*NGINX, *PROXIES)), (udp, (*QUIC, *UDP_PROXIES)))
    return all(f":{PORTS[name]:04X} " in table for table, names in wanted for name in names)


@contextmanager
def servers(image, folder):
    network = f"audit-test-{secrets.token_hex(4)}"
    with ExitStack() as stack:
        docker("network", "create", "--internal", network)
        stack.callback(docker, "network", "rm", network)
        # Newer kernels demand NET_ADMIN for the black hole's socket filter. Only root gets it.
        options = (f"--network={network}", "--user=root", "--cap-add=NET_ADMIN")
        root = stack.enter_context(open_toolbox(image, options=options)).node
        node = in_container("servers", root.prefix[-1], "--user=nobody")
        scripts = ("certificates.sh", "proxy.pl", "udp_proxy.pl")
        files = {name: (FOLDER / name).read_bytes() for name in scripts}
        files["nginx.conf"] = _nginx_conf().encode()
        node.run("tar", "-x", "--no-overwrite-dir", stdin=pack(files))
        node.run("sh", "-ec", "sh certificates.sh; chmod a+r *.pl")
        node.run("nginx", "-e", "nginx.log", "-p", "/tmp", "-c", "nginx.conf")
        script = []
        for name, (fault, other) in PROXIES.items():
            ports = f"{PORTS[name]} {PORTS['nginx']} {PORTS[other]}"
            script.append(f"perl proxy.pl {fault} {ports} >{name}.log 2>&1 &")
        for name, fault in UDP_PROXIES.items():
            ports = f"{PORTS[name]} {PORTS['quic']}"
            script.append(f"perl udp_proxy.pl {fault} {ports} >{name}.log 2>&1 &")
        root.run("sh", "-c", "\n".join(script))
        wait_for(lambda: _listening(node), 60)
        for name in ("roots.pem", "shop.key", "shop-chain.crt", "mldsa-chain.crt"):
            (folder / name).write_bytes(node.run("cat", name))
        yield Servers(node, node.run("hostname", "-I").decode().split()[0], network, folder)


def serve_with_module(started, stack, port):
    """Go's or rustls's TLS with every choice left as it ships. Returns its address."""
    image = ensure_image()
    (module,) = files_at("server", [Settings(server_stack=stack)], {"server": image}).values()
    files = {f"{stack}.so": module, "site": f"0.0.0.0 {port} 0 0 0 1 shop.pem -\n".encode()}
    started.node.run("tar", "-x", "--no-overwrite-dir", stdin=pack(files))
    script = f"""cat shop-chain.crt shop.key >shop.pem
        pqtls-server ./{stack}.so /dev/null <site >{stack}.log 2>&1 &
        until grep -sq ACCEPT {stack}.log; do kill -0 $!; sleep 0.05; done"""
    started.node.run("sh", "-ec", script)
    return f"{started.ip}:{port}"
