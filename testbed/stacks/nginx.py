"""The lab's usual server: stock nginx. images/etc/nginx.conf has what all its ports share."""

import re
from functools import partial

from pqtls.analysis.model.algorithms import AS_SHIPPED
from pqtls.analysis.model.manifest import PROOFS
from pqtls.testbed.stacks.others.modules import BROWSER
from pqtls.testbed.stacks.server import (
    COMMON_AXES,
    ServerConfig,
    ServerStack,
    client_certificate_limit,
)
from pqtls.testbed.stacks.turns import PORTS

# One UDP socket carries all of a port's connections. The kernel cuts these sizes to what it allows.
_OVER_QUIC = "quic rcvbuf=4m sndbuf=4m"
# It says these of sound QUIC connections too, and they would pass as the reason for a failure.
_ROUTINE = re.compile(r"^.* quic (unknown transport param|no \w+ keys, ignoring).*\n", re.MULTILINE)
# A cache's size. Every resumption adds a session, and the oldest goes first. The client's must last
# until it fetches the next: for a block, in which it uses no port twice, or for a turn under load.
RESUMED_SESSIONS, LOADED_SESSIONS = 2 * PORTS, 250_000
# Where nothing resumes, each session holds a client's chain of its own, so few are kept.
UNUSED_SESSIONS = 16


def _path(config: ServerConfig) -> str:
    return f"/{config.settings.response_bytes}" if config.settings.response_bytes else ""


def _sessions(config: ServerConfig) -> list[str]:
    settings, lines = config.settings, []
    if not settings.issued_tickets:  # `ssl_session_tickets off` alone still sends TLS 1.3 tickets.
        lines.append(f"ssl_conf_command NumTickets {int(settings.mode.resumes)}")
    if settings.sessions == "tickets":
        lines.append("ssl_session_tickets on")
    if settings.sessions == "cache":
        # Not the `shared` cache, which silently drops a session of over 4,096 bytes, such as one
        # with a client's ML-DSA certificate.
        lines.append(f"ssl_session_cache builtin:{_cache_size(config)}")
    return lines


def _cache_size(config: ServerConfig) -> int:
    if not config.settings.mode.resumes:
        return UNUSED_SESSIONS
    return LOADED_SESSIONS if config.loaded_cores else RESUMED_SESSIONS


def _server_block(config: ServerConfig, address: str) -> str:
    name, mode = config.chain.fingerprint, config.settings.mode
    lines = [f"listen {address} {_OVER_QUIC if config.settings.over_quic else 'ssl'}"]
    if config.loaded_cores:  # The kernel cuts the backlog to what it allows.
        lines[0] += " backlog=65535" + " reuseport" * (config.loaded_cores > 1)
    if config.settings.retry == "on":
        lines.append("quic_retry on")
    if config.group != AS_SHIPPED.tls_name:
        lines.append(f"ssl_ecdh_curve {config.group}")
    lines += [f"ssl_certificate {name}.crt", f"ssl_certificate_key {name}.key"]
    lines += _sessions(config)
    if "early-data" in mode:
        lines.append("ssl_early_data on")
    if config.suite:
        lines.append(f"ssl_conf_command Ciphersuites {config.suite}")
    if config.sigalg:
        lines.append(f"ssl_conf_command SignatureAlgorithms {config.sigalg}")
    if config.settings.client_stack == BROWSER:  # It would use one connection for all attempts.
        lines.append("keepalive_timeout 0")
    if config.clients:
        lines.append("ssl_verify_client on")
        lines.append(f"ssl_client_certificate {config.client_roots_file}")
        if (issuers := config.clients.certificates - 1) > 1:  # By default it allows one.
            lines.append(f"ssl_verify_depth {issuers}")
        # Or the CertificateRequest would list every scheme that the provider has.
        lines.append(f"ssl_conf_command ClientSignatureAlgorithms {config.client_sigalg}")
    lines.append("root responses" if _path(config) else "return 200")
    return f"server {{ {'; '.join(lines)}; }}\n"


NGINX = ServerStack(
    name="nginx",
    axes=COMMON_AXES | {"transport", "retry", "sessions"},
    features=frozenset({"mutual", "resumed", "early-data", "hello-retry"}),
    overlaps=True,
    proofs=frozenset(PROOFS),
    tickets=2,
    limits=partial(client_certificate_limit, "nginx"),
    config_file="sites.conf",
    config=_server_block,
    path=_path,
    read_log=lambda logs: _ROUTINE.sub("", logs["error.log"]),
)
