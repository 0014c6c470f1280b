"""Those checks of the user's own chain that take cryptography. The loader has made the others."""

import re

from pqtls.analysis.errors import PqtlsError
from pqtls.certs.builder import Openssl
from pqtls.testbed.engine.node import CommandError
from pqtls.testbed.scenario.scenario import OwnChain


def _public_key(openssl: Openssl, command: tuple[str, ...], pem: bytes, what: str) -> bytes:
    try:
        return openssl([*command, "-in", "in", "-out", "out"], {"in": pem})["out"]
    except CommandError as error:
        raise PqtlsError(
            f"OpenSSL cannot read {what}. It is damaged, or was written by a provider with another "
            "format: give that one as PROVIDER."
        ) from error


def check_own_chain(own: OwnChain, openssl: Openssl) -> None:
    chain = own.chain
    of_leaf = _public_key(
        openssl, ("x509", "-pubkey", "-noout"), chain.leaf, f"the first certificate of {own.file}"
    )
    if of_leaf != _public_key(openssl, ("pkey", "-pubout"), chain.key, f"the key {own.key_file}"):
        raise PqtlsError(
            f"The key {own.key_file} does not match the first certificate of {own.file}. "
            "Give the key that this certificate was issued for."
        )
    # As the client verifies it, at the security level of Debian's libssl.
    arguments = ["verify", "-trusted", "root", "-partial_chain", "-untrusted", "sent"]
    arguments += ["-purpose", "sslserver", "-auth_level", "2", "leaf"]
    try:
        openssl(arguments, {"root": chain.root, "sent": chain.sent, "leaf": chain.leaf})
    except CommandError as error:
        found = re.search(r"at (\d+) depth lookup: (.*)", error.stderr)
        said = f"certificate {int(found[1]) + 1}: {found[2]}" if found else error.stderr
        raise PqtlsError(
            f"The chain {own.file} does not verify ({said}). "
            "Check that each certificate, and the root, is the one that signed the one before."
        ) from error
