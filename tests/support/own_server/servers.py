"""GnuTLS's and OpenSSL's servers, and an nginx, in containers on a closed network."""

import hashlib
import io
import os
import secrets
import socket
import ssl
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from string import Template

from pqtls.testbed.engine.images.base import ensure_base
from pqtls.testbed.engine.images.build import proxy_options
from pqtls.testbed.engine.node import HOST, CommandError
from pqtls.testbed.engine.toolbox import open_toolbox, pack, unpack
from pqtls.testbed.engine.tshark import tshark_on
from pqtls.testbed.scenario.resolver import resolve
from pqtls.testbed.topology.own_server.client import OwnServerClient, routes_to
from pqtls.testbed.topology.own_server.survey import broad_offers, take_survey, verdict_on
from tests.support.product import docker, pqtls, wait_for

FOLDER = Path(__file__).parent
GROUPS = "NORMAL:-GROUP-ALL:+GROUP-X25519:+GROUP-SECP384R1:-CHACHA20-POLY1305"
GNUTLS = {
    "gnutls": f"--http --priority {GROUPS} --x509certfile rsa.crt --x509keyfile rsa.key "
    "--x509certfile ecdsa-chain.crt --x509keyfile ecdsa.key",
}
ECDSA = "-cert ecdsa.crt -key ecdsa.key -cert_chain middle.crt"
PADDED_BYTES = 512
NARROW_WINDOW = 4
OPENSSL = {
    "openssl": "-www -groups X25519MLKEM768:frodo640aes -cert mldsa.crt -key mldsa.key "
    "-dcert falcon.crt -dkey falcon.key",
    "no-http": f"-quiet {ECDSA}",
    "mutual": f"-www {ECDSA} -Verify 1 -CAfile root.crt",
    "strict": f"-www {ECDSA} -Verify 2 -verify_return_error -CAfile root.crt",
    "rsa-clients": f"-www {ECDSA} -Verify 2 -CAfile root.crt -client_sigalgs rsa_pss_rsae_sha256",
    "pss": "-www -cert pss.crt -key pss.key -verify 2 -verify_return_error -CAfile root.crt",
    "padded": f"-www {ECDSA} -record_padding {PADDED_BYTES}",
    # It has `NARROW_WINDOW`, and takes a client with or without a certificate.
    "narrow": f"-www {ECDSA} -dcert mldsa.crt -dkey mldsa.key -verify 2 -verify_return_error "
    "-CAfile root.crt",
    "tls-1.2": f"-www {ECDSA} -tls1_2",
    "brainpool": f"-www {ECDSA} -groups brainpoolP256r1tls13",
    "silent": f"-www {ECDSA}",  # Stopped once it listens: the kernel still takes connections.
}
NOT_TLS = ("full", "plain", "hangs-up", "slow-cookie")
IN_OUR_IMAGE = (*OPENSSL, *NOT_TLS, "cookie")
PORTS = {name: port for port, name in enumerate((*GNUTLS, *IN_OUR_IMAGE, "closed"), 4430)}


@dataclass(frozen=True)
class Servers:
    files: Path
    gnutls_ip: str
    openssl_ip: str

    def address(self, name):
        """A name of `PORTS`, or else an address already."""
        if name not in PORTS:
            return name
        return f"{self.gnutls_ip if name in GNUTLS else self.openssl_ip}:{PORTS[name]}"


def run(servers, name, out, *more, ca="roots.pem", status=0):
    target = ("--server", servers.address(name), "--server-name", "shop.test")
    return pqtls("run", *target, "--ca", servers.files / ca, "--out", out, *more, status=status)


def message_bytes(servers, *names):
    """RFC 8446, 4.4.2: 8 bytes of header, and 5 around each certificate."""
    texts = [(servers.files / f"{name}.crt").read_text() for name in names]
    return 8 + sum(5 + len(ssl.PEM_cert_to_DER_cert(text)) for text in texts)


def survey_of(servers, node, kept, name, server_name="shop.test", limit_s=10, **flags):
    """The survey's answer for one cell, which saves a whole run for each kind of trouble."""
    target = {"server": servers.address(name), "ca": str(servers.files / "root.crt")}
    flags = {"kem": "x25519", "sig": "ecdsap256"} | flags
    scenario = resolve(**target, server_name=server_name, **flags)
    cells, server = scenario.cells, scenario.server
    caller = OwnServerClient(node, server, *routes_to(node, server.host))
    ask = partial(caller.ask, cells[0], limit_s, kept, tshark_on(node))
    broad = broad_offers(cells, lambda each: each.status == "classical")
    return verdict_on(take_survey(cells, broad, ask), cells[0])


def gnutls_image():
    tag = f"pqtls-gnutls:{hashlib.sha256((FOLDER / 'Dockerfile').read_bytes()).hexdigest()[:12]}"
    if not docker("images", "--quiet", tag):
        options = ("--network=host", f"--build-arg=BASE={ensure_base()}", f"--tag={tag}")
        docker("build", *options, *proxy_options(os.environ), str(FOLDER))
    return tag


def _serve(node, commands):
    # Its input stays open and empty: `s_server` ends a connection at the end of its input.
    script = "\n".join(
        f"mkfifo {name}.in; {command} <>{name}.in >{name}.log 2>&1 & echo $! >{name}.pid"
        for name, command in commands.items()
    )
    node.run("sh", "-ec", script)


def _listens(node, names):
    table = node.run("sh", "-c", "cat /proc/net/tcp*").decode()
    return all(f":{PORTS[name]:04X} " in table for name in names)


def _narrow(image, node, port):
    """Gives one port of this container a small initial window."""
    lines = f"route add default dev eth0 initcwnd {NARROW_WINDOW} table 7\n"
    lines += f"rule add sport {port} lookup 7\n"
    options = (f"--network=container:{node.prefix[-1]}", "--user=root", "--cap-add=NET_ADMIN")
    HOST.run("docker", "run", "--rm", "-i", *options, image, "ip", "-b", "-", stdin=lines.encode())


@contextmanager
def on_this_machine(image, files, address):
    """OpenSSL's server with the ML-DSA certificate, in the host's own network. Gives its port.

    It wants a client certificate, and takes any.
    """
    with socket.create_server((address, 0)) as spare:
        port = spare.getsockname()[1]
    with open_toolbox(image, options=("--network=host",)) as box:
        pems = {name: (files / name).read_bytes() for name in ("mldsa.crt", "mldsa.key")}
        box.node.run("tar", "-x", "--no-overwrite-dir", stdin=pack(pems))
        options = f"-accept {address}:{port} -www -cert mldsa.crt -key mldsa.key -Verify 1"
        _serve(box.node, {"local": f"openssl s_server {options}"})
        wait_for(lambda: box.node.run("ss", "-Htln", f"sport = :{port}"), 60)
        yield port


@contextmanager
def openjdk(files):
    """CountingServer.java on loopback. Gives its port, and a function that stops it for counts."""
    command = ["java", FOLDER / "CountingServer.java", "ecdsa-chain.crt", "ecdsa.key"]
    with subprocess.Popen(command, cwd=files, stdout=subprocess.PIPE, text=True) as process:

        def counts():
            process.terminate()
            numbers = (map(int, line.split()) for line in process.stdout)
            return {port: (received, sent) for port, received, sent in numbers}

        try:
            yield int(process.stdout.readline()), counts
        finally:
            process.kill()


@contextmanager
def servers(image, folder):
    network = f"own-server-test-{secrets.token_hex(4)}"
    with ExitStack() as stack:
        docker("network", "create", "--internal", network)
        stack.callback(wait_for, lambda: _removed(network))
        gnutls, openssl = (
            stack.enter_context(open_toolbox(tag, options=(f"--network={network}",))).node
            for tag in (gnutls_image(), image)
        )
        script = (FOLDER / "certificates.sh").read_bytes()
        made = openssl.run("pqtls-scratch", "sh", "script", stdin=pack({"script": script}))
        for name, content in unpack(io.BytesIO(made)):
            (folder / name).write_bytes(content.read())
        files = {
            path.name: path.read_bytes() for path in (*folder.iterdir(), FOLDER / "misbehave.pl")
        }
        nginx = Template((FOLDER / "cookie.conf").read_text())
        ports = {"front": PORTS["cookie"], "back": PORTS["slow-cookie"]}
        files["cookie.conf"] = nginx.substitute(ports).encode()
        for node in (gnutls, openssl):
            node.run("tar", "-x", "--no-overwrite-dir", stdin=pack(files))
        _serve(gnutls, {n: f"gnutls-serv --port {PORTS[n]} {more}" for n, more in GNUTLS.items()})
        commands = {n: f"openssl s_server -accept {PORTS[n]} {more}" for n, more in OPENSSL.items()}
        commands |= {name: f"perl misbehave.pl {name} {PORTS[name]}" for name in NOT_TLS}
        _serve(openssl, commands | {"cookie": "nginx -e stderr -c /tmp/cookie.conf"})
        wait_for(lambda: _listens(gnutls, GNUTLS) and _listens(openssl, IN_OUR_IMAGE), 60)
        openssl.run("sh", "-c", "kill -STOP $(cat silent.pid)")
        _narrow(image, openssl, PORTS["narrow"])
        ips = [node.run("hostname", "-I").decode().split()[0] for node in (gnutls, openssl)]
        yield Servers(folder, *ips)


def _removed(network):
    with suppress(CommandError):
        return HOST.run("docker", "network", "rm", network)
    return False
