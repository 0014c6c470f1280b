"""The user's own PEM chain and key, with each fault named that shows without cryptography."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import Algorithm, Catalogue
from pqtls.analysis.model.cell import ChainSpec, OwnChain
from pqtls.analysis.model.user_files import read_at_most
from pqtls.certs import pem, store, x509
from pqtls.certs.builder import Chain
from pqtls.testbed.scenario.values.text import free_name, shown

MAX_FILE_BYTES = 32 << 20  # Twice what a Certificate message holds.
# The algorithm table has no OID for these: RFC 5480 and RFC 8410.
_CLASSICAL = {
    f"{x509.EC}:1.2.840.10045.3.1.7": "ecdsap256",
    f"{x509.EC}:1.3.132.0.34": "ecdsap384",
    f"{x509.EC}:1.3.132.0.35": "ecdsap521",
    "1.3.101.112": "ed25519",
    "1.3.101.113": "ed448",
} | {f"{x509.RSA}:{bits}": f"rsa{bits}" for bits in (2048, 3072, 4096)}


def _read(path: Path) -> list[pem.Block]:
    content = read_at_most(path, MAX_FILE_BYTES, "a chain or a key", "Check that it is the file.")
    with suppress(ValueError):
        return pem.blocks(content)
    raise PqtlsError(f"{path} is cut off or damaged. Copy it again.")


def _certificates(path: Path) -> list[x509.Certificate]:
    try:
        found = [x509.parse(block.der) for block in _read(path) if block.label == pem.CERTIFICATE]
    except ValueError:
        raise PqtlsError(f"A certificate in {path} is damaged. Copy it again.") from None
    if not found:
        raise PqtlsError(
            f"{path} holds no PEM certificate. `pqtls openssl x509 -inform DER` converts one from "
            "DER, and `pqtls openssl pkcs12 -noenc` from a .pfx or .p12 file."
        )
    return found


def _key(path: Path, named: bool) -> bytes:
    keys = [block for block in _read(path) if "PRIVATE KEY" in block.label]
    if len(keys) != 1:
        remedy = "Name the leaf's key alone" if named else "Give it as --chain-key, or as `key:`"
        raise PqtlsError(f"{path} holds {len(keys) or 'no'} PEM private keys. {remedy}.")
    ((label, headers, der),) = keys
    if "ENCRYPTED" in label or "Proc-Type" in headers:
        raise PqtlsError(
            f"The key {path} has a passphrase. Write a copy without: "
            "pqtls openssl pkey -in KEY -out plain.key"
        )
    return pem.encode(label, der)


def _called(number: int, certificate: x509.Certificate) -> str:
    name = certificate.common_name
    return f"certificate {number} ({shown(name)})" if name else f"certificate {number}"


def _check_order(path: Path, chain: Sequence[x509.Certificate]) -> None:
    subjects = {certificate.subject for certificate in chain}
    for number, (lower, upper) in enumerate(pairwise(chain), 1):
        if lower.issuer == upper.subject:
            continue
        fault = f"{_called(number, lower)} was not issued by {_called(number + 1, upper)}"
        # In a whole chain, only the top one has no issuer among the others.
        if sum(each.issuer not in subjects - {each.subject} for each in chain) <= 1:
            raise PqtlsError(
                f"{path} is in the wrong order: {fault}. Put the leaf first, and after each "
                "certificate its issuer."
            )
        raise PqtlsError(f"{path} is not one chain: {fault}. Add its issuer, or remove a stray.")


def _check_dates(path: Path, chain: Sequence[x509.Certificate]) -> None:
    now = datetime.now(UTC)
    for number, certificate in enumerate(chain, 1):
        if now > certificate.not_after:
            fault = f"expired on {certificate.not_after:%Y-%m-%d %H:%M} UTC. Renew it"
        elif now < certificate.not_before:
            fault = f"is not valid until {certificate.not_before:%Y-%m-%d %H:%M} UTC"
            fault += ". Check this machine's clock"
        else:
            continue
        raise PqtlsError(f"In {path}, {_called(number, certificate)} {fault}.")


def _root(path: Path, top: x509.Certificate) -> bytes:
    """The file may be a whole bundle of roots."""
    found = [each for each in _certificates(path) if each.subject == top.issuer]
    if not found:
        raise PqtlsError(
            f"No certificate in {path} issued the chain's last one, {shown(top.common_name)}. "
            "Name the right root, or add the missing intermediate to the chain."
        )
    _check_dates(path, [max(found, key=lambda each: each.not_after)])
    return b"".join(pem.encode(pem.CERTIFICATE, each.der) for each in found)


def _algorithm(catalogue: Catalogue, path: Path, leaf: x509.Certificate) -> Algorithm:
    for row in catalogue["sig"].values():
        if row.oid == leaf.key_kind or row.name == _CLASSICAL.get(leaf.key_kind):
            return row
    kind = leaf.key_kind.replace(f"{x509.RSA}:", "RSA-")
    raise PqtlsError(
        f"The leaf in {path} has a kind of key that pqtls cannot run in TLS ({kind}). "
        "`pqtls list` shows those that it can."
    )


def _host_name(path: Path, leaf: x509.Certificate) -> str:
    for name in leaf.host_names or (leaf.common_name,):
        if re.fullmatch(r"(\*\.)?[\w:][\w.:-]{0,250}", name, re.ASCII):
            return name.replace("*", "www")
    raise PqtlsError(
        f"The first certificate in {path}, {shown(leaf.common_name)}, names no host. "
        "Put the server's own certificate first."
    )


def read_own_chain(
    catalogue: Catalogue, file: Path, key: Path | None, root: Path | None, name: str | None
) -> ChainSpec:
    """`file` may be a folder that `pqtls certs` wrote, and may hold the key too."""
    if file.is_dir():
        name, folder = name or file.resolve().name, file
        file = folder / (store.SENT if (folder / store.SENT).exists() else store.LEAF)
        key, root = key or folder / store.KEY, root or folder / store.ROOT
    chain = _certificates(file)
    _check_order(file, chain)
    _check_dates(file, chain)
    sig, host_name = _algorithm(catalogue, file, chain[0]), _host_name(file, chain[0])
    # Written anew, so that a key in the same file never reaches the results.
    pems = [pem.encode(pem.CERTIFICATE, each.der) for each in chain]
    trusted = _root(root, chain[-1]) if root else pems[-1]
    whole = Chain(trusted, pems[0], _key(key or file, bool(key)), b"".join(pems[1:]), host_name)
    rooted = bool(root) or chain[-1].subject == chain[-1].issuer
    own = OwnChain(whole, str(file), str(key or file), rooted)
    return ChainSpec(f"own:{free_name(name or file.stem)}", sig, own)
