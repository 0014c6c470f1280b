"""The user's own chain and key, with each fault named that shows without cryptography."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import Algorithm, Catalogue
from pqtls.analysis.model.cell import ChainSpec, OwnChain
from pqtls.analysis.model.manifest import End
from pqtls.analysis.model.user_files import read_at_most
from pqtls.certs import formats, paths, pem, pss, store, x509
from pqtls.certs.builder import Chain
from pqtls.testbed.scenario.values.text import free_name, shown

MAX_FILE_BYTES = 32 << 20  # Twice what a Certificate message holds.
MAX_CERTIFICATES = 100  # OpenSSL follows a path no further.
# The algorithm table has no OID for these: RFC 5480 and RFC 8410.
_CLASSICAL = {
    f"{x509.EC}:1.2.840.10045.3.1.7": "ecdsap256",
    f"{x509.EC}:1.3.132.0.34": "ecdsap384",
    f"{x509.EC}:1.3.132.0.35": "ecdsap521",
    "1.3.101.112": "ed25519",
    "1.3.101.113": "ed448",
} | {f"{x509.RSA}:{bits}": f"rsa{bits}" for bits in (2048, 3072, 4096)}
# OpenSSL matches a wildcard only before two or more plain labels. A client takes digits and dots
# alone for an address, and then looks only among the leaf's addresses.
_DNS_NAME = re.compile(
    r"(?![\d.]+$)([\w-]{1,63}(\.[\w-]{1,63})*|\*(\.(?!-)[a-zA-Z\d-]{1,63}(?<!-)){2,})", re.ASCII
)
# The reader words its remedies for the server's chain.
_FOR_THE_CLIENT = {
    "--chain-": "--client-chain-",
    "server's own": "client's own",
    "If clients do not need it, give their": "If the server does not need it, give its",
}


def reworded(error: PqtlsError, words: Mapping[str, str]) -> PqtlsError:
    text = str(error)
    for old, new in words.items():
        text = text.replace(old, new)
    return PqtlsError(text)


def _read(path: Path) -> list[pem.Block]:
    content = read_at_most(path, MAX_FILE_BYTES, "a chain or a key", "Check that it is the file.")
    try:
        blocks = formats.blocks(content)
    except ValueError:
        raise PqtlsError(f"{path} is cut off or damaged. Copy it again.") from None
    if any(block.label == formats.PKCS12 for block in blocks):
        raise PqtlsError(
            f"{path} is a PKCS#12 file (.pfx or .p12). Convert it: "
            "pqtls openssl pkcs12 -in FILE -noenc -out chain.pem"
        )
    return blocks


def _groups(path: Path, most: int | None = None) -> list[list[x509.Certificate]]:
    """The certificates of each PKCS#7 bundle in the file, and each other one by itself."""
    try:
        groups = list(filter(None, map(formats.certificates, _read(path))))
        if most and (count := sum(map(len, groups))) > most:
            raise PqtlsError(
                f"{path} holds {count:,} certificates, and a chain may have {most}. If it is a "
                "bundle of roots, give it as --chain-root."
            )
        found = [list(map(x509.parse, group)) for group in groups]
    except ValueError:
        raise PqtlsError(f"A certificate in {path} is damaged. Copy it again.") from None
    if not found:
        raise PqtlsError(
            f"{path} holds no certificate in PEM, DER or PKCS#7. Check that it is the file."
        )
    return found


def _certificates(path: Path) -> list[x509.Certificate]:
    """In the file's order. A bundle has none, so its certificates go from the leaf up."""
    groups = _groups(path, MAX_CERTIFICATES)
    leaves = paths.leaves(groups[0])
    if len(leaves) != 1:
        names = ", ".join(shown(each.common_name) for each in leaves[:3]) or "none"
        raise PqtlsError(
            f"The PKCS#7 bundle {path} must have one leaf, and has: {names}. Convert it with "
            "`pqtls openssl pkcs7 -print_certs`, and put the server's own certificate first."
        )
    above = paths.above(leaves[0], [each for group in groups for each in group])
    ranks = {each.der: rank for rank, each in enumerate(above)}
    ordered = (sorted(group, key=lambda each: ranks.get(each.der, len(ranks))) for group in groups)
    return [each for group in ordered for each in group]


def _key(path: Path, named: bool) -> bytes:
    keys = [block for block in _read(path) if "PRIVATE KEY" in block.label]
    if len({key.der for key in keys}) != 1:
        remedy = "Give it as --chain-key, or as `key:`"
        if named:
            remedy = "Name the leaf's key alone" if keys else "Name the leaf's key, in PEM or DER"
        raise PqtlsError(f"{path} holds {len(keys) or 'no'} private keys. {remedy}.")
    label, headers, der = keys[0]
    if "ENCRYPTED" in label or "Proc-Type" in headers:
        raise PqtlsError(
            f"The key {path} has a passphrase. Write a copy without: "
            "pqtls openssl pkey -in KEY -out plain.key"
        )
    return pem.encode(label, der)


def _called(chain: Sequence[x509.Certificate], certificate: x509.Certificate) -> str:
    number, name = chain.index(certificate) + 1, certificate.common_name
    return f"certificate {number} ({shown(name)})" if name else f"certificate {number}"


def _check_order(path: Path, chain: Sequence[x509.Certificate]) -> None:
    """Only the leaf has a fixed place: RFC 8446, section 4.4.2."""
    leaves = paths.leaves(chain)
    below = [each for each in leaves if chain[0] in paths.above(each, chain)]
    if below and chain[0] not in leaves:
        raise PqtlsError(
            f"{path} is in the wrong order: {_called(chain, chain[0])} is an issuer, and "
            f"{_called(chain, below[0])} is the leaf. Put the leaf first."
        )


def _check_dates(
    path: Path, chain: Sequence[x509.Certificate], used: Sequence[x509.Certificate] | None = None
) -> None:
    """Of those in `used`, or else of all."""
    now = datetime.now(UTC)
    for certificate in chain if used is None else used:
        if now > certificate.not_after:
            fault = f"expired on {certificate.not_after:%Y-%m-%d %H:%M} UTC. Renew it"
        elif now < certificate.not_before:
            fault = f"is not valid until {certificate.not_before:%Y-%m-%d %H:%M} UTC"
            fault += ". Check this machine's clock"
        else:
            continue
        raise PqtlsError(f"In {path}, {_called(chain, certificate)} {fault}.")


def _namesake(lower: x509.Certificate, others: Sequence[x509.Certificate]) -> str:
    """A sentence, or nothing."""
    found = any(each.subject == lower.issuer for each in others)
    return " One has its issuer's name, but the identifier of another key." * found


def _top(path: Path, chain: Sequence[x509.Certificate]) -> x509.Certificate:
    """What the client trusts when no root is given."""
    line, above = paths.line(chain[0], chain, datetime.now(UTC)), paths.above(chain[0], chain)
    # Without a root, nothing tells a stray from the sign of a missing issuer.
    if not line[-1].issued_by(line[-1]) and (strays := [c for c in chain if c not in above]):
        raise PqtlsError(
            f"{path} is not one chain: {_called(chain, line[-1])} was not issued by "
            f"{_called(chain, strays[0])}.{_namesake(line[-1], strays)} Add its issuer, or give "
            "the root as --chain-root."
        )
    _check_dates(path, chain, line[:1])
    try:
        _check_dates(path, chain, line)
    except PqtlsError as error:  # An expired cross-signed root does not stop newer clients.
        raise PqtlsError(
            f"{error} If clients do not need it, give their root as --chain-root."
        ) from None
    return line[-1]


def _roots(path: Path, file: Path, chain: Sequence[x509.Certificate]) -> list[x509.Certificate]:
    """Those at which a path from the leaf ends. The file may be a whole bundle of roots."""
    offered, now = [each for group in _groups(path) for each in group], datetime.now(UTC)
    _check_dates(file, chain, chain[:1])
    current = paths.above(chain[0], [each for each in chain if each.valid_at(now)])
    if found := [each for each in paths.anchors(current, offered) if each.valid_at(now)]:
        return found
    # No path is valid today. If there is one at all, a date on it is the fault.
    line, above = paths.line(chain[0], chain, now), paths.above(chain[0], chain)
    _check_dates(path, offered, paths.anchors(current, offered))
    if paths.anchors(above, offered):
        _check_dates(file, chain, [*line, *above])
    raise PqtlsError(
        f"No certificate in {path} issued {_called(chain, line[-1])} of {file}."
        f"{_namesake(line[-1], offered)} Name the right root, or add the missing intermediate to "
        "the chain."
    )


def _algorithm(catalogue: Catalogue, path: Path, leaf: x509.Certificate) -> Algorithm:
    for row in catalogue["sig"].values():
        if row.oid == leaf.key_kind or row.name == _CLASSICAL.get(leaf.key_kind):
            return row
    kind = leaf.key_kind.replace(f"{x509.RSA}:", "RSA-")
    raise PqtlsError(
        f"The leaf in {path} has a kind of key that pqtls cannot run in TLS ({kind}). "
        "`pqtls list` shows those that it can."
    )


def _host_name(leaf: x509.Certificate) -> str:
    """The first that a client can ask for and match. Empty if it has none."""
    for name in leaf.host_names or (leaf.common_name,):
        if name in leaf.addresses:
            return name
        if _DNS_NAME.fullmatch(name) and len(asked := name.replace("*", "www")) <= 253:
            return asked
    return ""


def _encoded(certificates: Sequence[x509.Certificate]) -> bytes:
    return b"".join(pem.encode(pem.CERTIFICATE, each.der) for each in certificates)


def read_client_chain(catalogue: Catalogue, file: Path, key: Path | None) -> ChainSpec:
    """For a server of the user's own. It has no root: whom to trust is that server's affair."""
    if file.is_dir():
        key = key or file / store.KEY
        file = file / (store.SENT if (file / store.SENT).exists() else store.LEAF)
    chain = _certificates(file)
    _check_order(file, chain)
    _check_dates(file, chain, chain[:1])
    if found := pss.pss_key(chain[0]):
        bits, scheme = found
        sig = _algorithm(catalogue, file, replace(chain[0], key_kind=f"{x509.RSA}:{bits}"))
        sig = replace(sig, tls_name=scheme, code_point=pss.PSS_SCHEMES[scheme])
    else:
        sig = _algorithm(catalogue, file, chain[0])
    whole = Chain(b"", _encoded(chain[:1]), _key(key or file, bool(key)), _encoded(chain[1:]), "")
    return ChainSpec(sig=sig, own=OwnChain(whole, str(file), str(key or file), rooted=False))


def read_own_chain(
    catalogue: Catalogue,
    file: Path,
    key: Path | None,
    root: Path | None,
    name: str | None,
    end: End = "server",
) -> ChainSpec:
    """`file` may be a folder that `pqtls certs` wrote, and may hold the key too."""
    try:
        return _read_own_chain(catalogue, file, key, root, name, end)
    except PqtlsError as error:
        raise reworded(error, _FOR_THE_CLIENT if end == "client" else {}) from None


def _read_own_chain(
    catalogue: Catalogue,
    file: Path,
    key: Path | None,
    root: Path | None,
    name: str | None,
    end: End,
) -> ChainSpec:
    if file.is_dir():
        name, folder = name or file.resolve().name, file
        file = folder / (store.SENT if (folder / store.SENT).exists() else store.LEAF)
        key, root = key or folder / store.KEY, root or folder / store.ROOT
    chain = _certificates(file)
    _check_order(file, chain)
    trusted = _roots(root, file, chain) if root else [_top(file, chain)]
    if chain[0].key_kind == pss.RSA_PSS:
        remedy = {
            "server": "serve. Serve the chain yourself, and measure that with --server",
            "client": "use. Measure your own server with --server, and give it as --client-cert",
        }
        raise PqtlsError(
            f"The leaf in {file} has a key of the type RSA-PSS, which the lab does not "
            f"{remedy[end]}."
        )
    if end == "client" and chain[0] in trusted and not chain[0].issued_by(chain[0]):
        raise PqtlsError(
            f"{file} comes without the issuer of its leaf, so nginx cannot verify it. "
            "Give the issuer as --chain-root."
        )
    sig = _algorithm(catalogue, file, chain[0])
    # Written anew, so that a key in the same file never reaches the results.
    whole = Chain(
        root=_encoded(trusted),
        leaf=_encoded(chain[:1]),
        key=_key(key or file, bool(key)),
        intermediates=_encoded(chain[1:]),
        host_name=_host_name(chain[0]),
    )
    rooted = bool(root) or trusted[0].issued_by(trusted[0])
    own = OwnChain(whole, str(file), str(key or file), rooted)
    return ChainSpec(f"own:{free_name(name or file.stem)}", sig, own)
