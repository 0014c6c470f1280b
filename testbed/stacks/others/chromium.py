"""The files from which images/bin/pqtls-browser starts Chromium."""

import base64
import json
from collections.abc import Sequence

from pqtls.certs import pem
from pqtls.testbed.stacks.client import ClientConfig


def browser_files(setups: Sequence[tuple[ClientConfig, int]], address: str) -> dict[str, bytes]:
    """It trusts the cells' roots, and can look up no name but theirs."""
    roots = {der for config, _ in setups for der in pem.certificates(config.roots)}
    policy = {"CACertificates": [base64.b64encode(der).decode() for der in sorted(roots)]}
    names = sorted({config.host_name for config, _ in setups})
    texts = {
        "policies/managed/pqtls.json": json.dumps(policy),
        "hosts": ", ".join([*(f"MAP {name} {address}" for name in names), "MAP * ~NOTFOUND"]),
        "ports": ",".join(str(port) for _, port in setups),  # It shuns those of other protocols.
    }
    return {f"browser/{name}": text.encode() for name, text in texts.items()}
