"""GnuTLS's and OpenSSL's servers, and an nginx, in containers on a closed network."""

import hashlib
import io
import os
import secrets
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from string import Template

from pqtls.testbed.engine.images.base import ensure_base
from pqtls.testbed.engine.images.build import proxy_options
from pqtls.testbed.engine.node import HOST, CommandError
from pqtls.testbed.engine.toolbox import open_toolbox, pack, unpack
from tests.support.product import docker, wait_for

FOLDER = Path(__file__).parent
GROUPS = "NORMAL:-GROUP-ALL:+GROUP-X25519:+GROUP-SECP384R1:-CHACHA20-POLY1305"
GNUTLS = {
    "gnutls": f"--http --priority {GROUPS} --x509certfile rsa.crt --x509keyfile rsa.key "
    "--x509certfile ecdsa-chain.crt --x509keyfile ecdsa.key",
}
ECDSA = "-cert ecdsa.crt -key ecdsa.key -cert_chain middle.crt"
OPENSSL = {
    "openssl": "-www -groups X25519MLKEM768:frodo640aes -cert mldsa.crt -key mldsa.key "
    "-dcert falcon.crt -dkey falcon.key",
    "no-http": f"-quiet {ECDSA}",
    "mutual": f"-www {ECDSA} -Verify 1 -CAfile root.crt",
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
        return f"{self.gnutls_ip if name in GNUTLS else self.openssl_ip}:{PORTS[name]}"


def gnutls_image():
    tag = f"pqtls-gnutls:{hashlib.sha256((FOLDER / 'Dockerfile').read_bytes()).hexdigest()[:12]}"
    if not docker("images", "--quiet", tag):
        options = ("--network=host", f"--build-arg=BASE={ensure_base()}", f"--tag={tag}")
        docker("build", *options, *proxy_options(os.environ), str(FOLDER))
    return tag


def _serve(node, name, command):
    # Its input stays open and empty: `s_server` ends a connection at the end of its input.
    script = f"mkfifo {name}.in; {command} <>{name}.in >{name}.log 2>&1 & echo $! >{name}.pid"
    node.run("sh", "-ec", script)


def _listens(node, names):
    table = node.run("sh", "-c", "cat /proc/net/tcp*").decode()
    return all(f":{PORTS[name]:04X} " in table for name in names)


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
        for name, options in GNUTLS.items():
            _serve(gnutls, name, f"gnutls-serv --port {PORTS[name]} {options}")
        for name, options in OPENSSL.items():
            _serve(openssl, name, f"openssl s_server -accept {PORTS[name]} {options}")
        for name in NOT_TLS:
            _serve(openssl, name, f"perl misbehave.pl {name} {PORTS[name]}")
        _serve(openssl, "cookie", "nginx -e stderr -c /tmp/cookie.conf")
        wait_for(lambda: _listens(gnutls, GNUTLS) and _listens(openssl, IN_OUR_IMAGE), 60)
        openssl.run("sh", "-c", "kill -STOP $(cat silent.pid)")
        ips = [node.run("hostname", "-I").decode().split()[0] for node in (gnutls, openssl)]
        yield Servers(folder, *ips)


def _removed(network):
    with suppress(CommandError):
        return HOST.run("docker", "network", "rm", network)
    return False
