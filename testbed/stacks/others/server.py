"""`pqtls-server`, which serves HTTPS with Go's or rustls's TLS. images/server/ is its source."""

from collections.abc import Mapping

from pqtls.analysis.model.axes import CIPHERS
from pqtls.analysis.model.manifest import PROOFS
from pqtls.testbed.stacks.others.libraries import LIBRARIES
from pqtls.testbed.stacks.server import COMMON_AXES, ServerConfig, ServerStack

TICKETS = {"go": 1, "rustls": 2}  # After a full handshake, as each library ships.


def _site(config: ServerConfig, address: str) -> str:
    settings = config.settings
    numbers = config.group_number, CIPHERS[settings.cipher][1], config.scheme_number
    roots = config.client_roots_file if config.clients else "-"
    tickets = TICKETS[settings.server_stack] if settings.issued_tickets else settings.mode.resumes
    words = (*address.split(":"), *numbers, int(tickets), config.identity_file, roots)
    return " ".join(map(str, words)) + "\n"


def module_server(stack: str) -> ServerStack:
    def read_log(logs: Mapping[str, str]) -> str:
        return logs.get(f"module-{stack}.log", "").replace("ACCEPT\n", "")

    return ServerStack(
        name=stack,
        axes=COMMON_AXES | {"sessions"},
        features=frozenset(LIBRARIES[stack].features),
        overlaps=True,
        proofs=frozenset(PROOFS),
        tickets=TICKETS[stack],
        limits=lambda *_: {},
        config_file=f"{stack}.sites",
        config=_site,
        path=lambda config: f"/{config.settings.response_bytes}",
        read_log=read_log,
    )
