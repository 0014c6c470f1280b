"""Users' ordinary files: `openssl verify` says which are sound, and the wire what was sent."""

import io
import json
import ssl
from functools import partial

import pytest
from asn1crypto import core, parser
from hypothesis import given
from hypothesis import strategies as st

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import shipped_catalogue
from pqtls.certs import formats, keys, pem
from pqtls.testbed.engine.node import CommandError
from pqtls.testbed.engine.toolbox import open_toolbox, openssl_on, pack, unpack
from pqtls.testbed.scenario.values.own_chain import read_own_chain
from pqtls.testbed.stacks.chains import check_own_chain
from tests.conftest import ROOT
from tests.support.product import manifest, measured, pqtls, summary
from tests.support.provider.container import bundled

pytestmark = pytest.mark.untimed

FALCON_KEY_BYTES = 897  # The Falcon specification.
NAMELESS = ("device", "sensor", "mac", "numeric", "short-wildcard", "unnamed")
# By name: the parts of the chain's file, the root's, the key, and what is sent if not those parts.
MEASURED = {
    **{name: (f"{name} issuer", "new", "shop.key") for name in (*NAMELESS, "common", "address")},
    "cross, new root": ("shop issuer cross", "new", "shop.key"),
    "cross, old root": ("shop issuer cross", "old", "shop.key"),
    "cross, no root": ("shop issuer cross", "", "shop.key"),
    "expired cross": ("shop issuer expired-cross", "new", "shop.key"),
    "weak cross": ("shop issuer sha1-cross", "new", "shop.key"),
    "repeated leaf": ("shop shop issuer", "new", "shop.key"),
    "letter case": ("shop issuer", "shouting", "shop.key"),
    "disorder and a stray": ("shop cross stray issuer", "old", "shop.key"),
    "secret Falcon": ("falcon512 issuer", "new", "falcon512.secret"),
    "secret hybrid": ("p256_falcon512 issuer", "new", "p256_falcon512.secret"),
    "DER": ("shop.der issuer.der", "new.der", "shop.pk8", "shop issuer"),
    "PEM bundle": ("whole.p7b", "", "shop.sec1", "shop issuer new"),
    "DER bundle": ("rsa issuers.p7c", "roots.p7c", "rsa.pkcs1", "rsa issuer cross"),
}


@pytest.fixture(scope="module")
def toolbox(image):
    with open_toolbox(image) as opened:
        yield opened.node


def without_public_key(der, public_bytes, *, wrapped=True):
    version, algorithm, content = map(core.load(der).__getitem__, range(3))
    secret = parser.parse(content.native)[4][:-public_bytes]
    inner = core.OctetString(secret).dump() if wrapped else secret
    return parser.emit(0, 1, 16, version.dump() + algorithm.dump() + core.OctetString(inner).dump())


@pytest.fixture(scope="module")
def files(toolbox):
    script = (ROOT / "tests/support/chains/authority.sh").read_text()
    made = {
        name: file.read() for name, file in unpack(io.BytesIO(toolbox.run("bash", "-c", script)))
    }
    for name in ("falcon512", "p256_falcon512", "other-falcon"):
        made[f"{name}.secret"] = without_public_key(made[f"{name}.pk8"], FALCON_KEY_BYTES)
    made["falcon512.bare"] = without_public_key(made["falcon512.pk8"], 897, wrapped=False)
    return made


def joined(files, names):
    return b"".join(files[name if "." in name else f"{name}.crt"] for name in names.split())


def ders(files, names):
    return [ssl.PEM_cert_to_DER_cert(files[f"{name}.crt"].decode()) for name in names.split()]


def write(files, folder, chain, root, key):
    folder.mkdir(exist_ok=True)
    given = {
        name: parts for name, parts in (("file", chain), ("key", key), ("root", root)) if parts
    }
    for name, parts in given.items():
        (folder / name).write_bytes(joined(files, parts))
    return {name: folder / name for name in given}


@pytest.fixture
def read(files, tmp_path):
    def own(chain, root="", key="shop.key"):
        paths = write(files, tmp_path, chain, root, key)
        return read_own_chain(
            shipped_catalogue(), *map(paths.get, ("file", "key", "root")), None
        ).own

    return own


@pytest.fixture(scope="module")
def run(files, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ordinary")
    chains = [
        {"name": name} | write(files, folder / str(number), *case[:3])
        for number, (name, case) in enumerate(MEASURED.items())
    ]
    (folder / "study.yaml").write_text(json.dumps({"kem": "x25519", "chains": chains}, default=str))
    pqtls("run", folder / "study.yaml", "-n", 2, "--out", folder / "run")
    return folder / "run"


@pytest.fixture(scope="module")
def wire(toolbox, run):
    """By chain, what plain tshark finds in each attempt: the server name and the certificates."""
    command = ["tshark", "-r", "-", "-d", "tcp.port==4433-4700,tls", "-Y", "tls.handshake"]
    command += ["-T", "fields", "-e", "tcp.srcport", "-e", "tcp.dstport"]
    command += ["-e", "tls.handshake.extensions_server_name", "-e", "tls.handshake.certificate"]
    names, sent, found = {}, {}, {}
    for capture in run.glob("evidence/*/capture.pcapng"):
        for line in toolbox.run(*command, stdin=capture.read_bytes()).decode().splitlines():
            source, target, name, certificates = line.split("\t")
            names.setdefault((int(capture.parent.name), source), name)
            if certificates:
                sent[int(capture.parent.name), target] = certificates.split(",")
    for row in measured(run):
        attempt = int(row["block"]), row["client_port"]
        seen = names[attempt], list(map(bytes.fromhex, sent[attempt]))
        found.setdefault(row["chain"].removeprefix("own:"), []).append(seen)
    return found


def test_every_ordinary_chain_is_measured(run):
    outcomes = {cell["chain"]: cell["outcome"] for cell in summary(run).values()}
    assert outcomes == {f"own:{name}": "ok" for name in MEASURED}
    assert sum("without its root" in text for text in manifest(run)["warnings"]) == 1
    assert not any(b"PRIVATE KEY" in p.read_bytes() for p in run.rglob("*") if p.is_file())


@pytest.mark.parametrize("name", MEASURED)
def test_the_same_certificates_go_in_the_same_order(files, wire, name):
    chain, _, _, *sent = MEASURED[name]
    assert [each for _, each in wire[name]] == [ders(files, sent[0] if sent else chain)] * 2


def test_a_server_name_is_sent_only_if_the_leaf_has_one(wire):
    expected = dict.fromkeys((*NAMELESS, "address"), "")
    expected |= {"common": "device-17", "repeated leaf": "shop.example"}
    assert {name: wire[name][0][0] for name in expected} == expected


@pytest.mark.parametrize(
    ("chain", "root", "fault"),
    [
        ("shop issuer cross", "old new", ""),
        ("shop issuer new cross", "new", ""),
        ("shop issuer expired-cross cross", "old", ""),
        ("shop expired-issuer issuer shop", "expired-new namesake new", ""),
        ("shop issuer shouting", "printable shouting", ""),
        ("shop issuer", "printable", ""),
        ("shop issuer", "new.trusted", ""),
        ("later next", "new", ""),
        ("alone alone", "alone", ""),
        ("shop issuer", "old", "issued certificate 2 ('Issuer') of"),
        ("shop issuer", "namesake", "another key. Name the right root"),
        ("shop cross", "old", "add the missing intermediate"),
        ("later", "new", "add the missing intermediate"),
        ("shop issuer expired-cross", "old", "certificate 3 ('New Root') expired on 2021-03-04"),
        ("shop expired-issuer", "new", "certificate 2 ('Issuer') expired"),
        ("shop issuer", "stray expired-new", "root, certificate 2 ('New Root') expired"),
        ("shop forged", "new", "the leaf: certificate signature failure"),
    ],
)
def test_a_chain_is_accepted_if_openssl_verify_accepts_it(files, toolbox, read, chain, root, fault):
    openssl = partial(openssl_on, toolbox)
    verify = partial(
        openssl,
        ["verify", "-CAfile", "root", "-untrusted", "chain", "chain"],
        {"root": joined(files, root), "chain": joined(files, chain)},
    )
    if not fault:
        verify()
        assert check_own_chain(read(chain, root), openssl).sent == joined(files, chain)
        return
    with pytest.raises(CommandError, match="verification failed"):
        verify()
    with pytest.raises(PqtlsError) as error:
        check_own_chain(read(chain, root), openssl)
    assert fault in str(error.value)


@pytest.mark.parametrize(
    ("chain", "trusted", "rooted"),
    [
        ("shop issuer shop", "issuer", False),
        ("shop cross issuer", "cross", False),
        ("shop shouting issuer stray", "shouting", True),
        ("later next", "next", False),
    ],
)
def test_without_a_root_the_top_of_the_chain_is_trusted(files, read, chain, trusted, rooted):
    own = read(chain)
    assert (own.chain.root, own.rooted) == (joined(files, trusted), rooted)


@pytest.mark.parametrize(
    ("chain", "sent"),
    [
        ("whole.p7c", "shop issuer new"),
        ("windows.p7b", "shop issuer new"),
        ("shop issuers.p7b", "shop issuer cross"),
        ("shop issuer.der cross", "shop issuer cross"),
        ("shop.der issuer new.der", "shop issuer new"),
    ],
)
def test_bundles_and_joined_forms_lose_no_certificate(files, read, chain, sent):
    assert read(chain).chain.sent == joined(files, sent)


@pytest.mark.parametrize(
    ("leaf", "key"),
    [
        ("rsa", "rsa.pk8"),
        ("ed25519", "ed25519.pk8"),
        ("mldsa", "mldsa.pk8"),
        ("shop", "compressed.key"),
        ("falcon512", "falcon512.bare"),
    ],
)
def test_each_form_of_a_key_is_the_same_key(files, toolbox, read, leaf, key):
    chain = check_own_chain(read(f"{leaf} issuer", key=key), partial(openssl_on, toolbox))
    public = ("openssl", "pkey", "-pubout", *("-ec_conv_form", "uncompressed") * (leaf == "shop"))
    assert toolbox.run(*public, stdin=chain.key) == toolbox.run(*public, stdin=files[f"{leaf}.key"])


@pytest.mark.parametrize(
    ("chain", "root", "key", "words"),
    [
        ("falcon512 issuer", "", "other-falcon.secret", "does not match the first certificate"),
        ("falcon512 issuer", "", "other-falcon.pk8", "does not match the first certificate"),
        ("shop issuer expired-cross", "", "shop.key", "give their root as --chain-root"),
        ("shop", "", "locked.pk8", "has a passphrase"),
        ("shop", "", "public.der", "holds no private keys"),
        ("pss issuer", "new", "pss.key", "measure that with --server"),
        ("shop.p12", "", "", "is a PKCS#12 file"),
        ("two.p7b", "", "shop.key", "must have one leaf, and has: 'shop', ''"),
        ("shop " * 101, "", "shop.key", "holds 101 certificates"),
        ("client issuer", "new", "shop.key", "needs the extended key usage serverAuth"),
        ("sha1", "old", "shop.key", "usual security level"),
    ],
)
def test_what_is_really_wrong_is_named(toolbox, read, chain, root, key, words):
    with pytest.raises(PqtlsError) as error:
        check_own_chain(read(chain, root, key), partial(openssl_on, toolbox))
    assert words in str(error.value)


def test_the_leaf_completes_a_secret_key_of_every_family_and_kind_of_hybrid(toolbox):
    smallest_last = sorted(bundled("sig"), key=lambda row: -row.public_key_bytes)
    rows = list({row.classical or row.family: row for row in smallest_last}.values())
    script = """set -e; openssl genpkey -algorithm ed25519 -out signer
    for name; do
        openssl genpkey -quiet -algorithm "$name" -outform DER -out "$name.key"
        openssl pkey -in "$name.key" -pubout -out public
        openssl x509 -new -subj /CN=a -key signer -force_pubkey public -out "$name.crt"
    done"""
    names = [row.key_type for row in rows]
    made = toolbox.run("pqtls-scratch", "sh", "-c", script, "-", *names, stdin=pack({}))
    made = {name: file.read() for name, file in unpack(io.BytesIO(made))}
    plain = {
        row.liboqs_name: row for row in shipped_catalogue()["sig"].values() if not row.classical
    }
    for row, name in zip(rows, names, strict=True):
        whole = made[f"{name}.key"]
        secret = without_public_key(whole, plain[row.liboqs_name].public_key_bytes)
        forms = keys.forms_of(pem.encode("PRIVATE KEY", secret), made[f"{name}.crt"])
        assert pem.encode("PRIVATE KEY", whole) in forms, name


@pytest.mark.parametrize("indefinite", [False, True], ids=["DER", "BER"])
def test_a_bundle_keeps_a_certificate_of_any_length(files, indefinite):
    """The library takes a length that ends in 0x80 for an indefinite one."""

    def wrapped(tag, *parts):
        content = b"".join(parts)
        if indefinite:
            return bytes([tag, 0x80]) + content + b"\0\0"
        return parser.emit(tag >> 6, 1, tag & 31, content)

    signed_data = core.ObjectIdentifier("1.2.840.113549.1.7.2").dump()
    opening = bytes.fromhex("020101 3100 300b06092a864886f70d010701")
    for more in range(256):
        longer = parser.emit(0, 1, 16, parser.parse(files["new.der"])[4] + bytes(more))
        content = wrapped(0x30, opening, wrapped(0xA0, longer), wrapped(0x31))
        (block,) = formats.blocks(wrapped(0x30, signed_data, wrapped(0xA0, content)))
        assert formats.certificates(block) == [longer]


@given(st.data())
def test_a_cut_off_der_file_is_never_taken_for_a_shorter_one(files, data):
    first, second = files["shop.der"], files[data.draw(st.sampled_from(["new.der", "whole.p7c"]))]
    with pytest.raises(ValueError, match=r"data|first byte"):
        formats.blocks(first + second[: data.draw(st.integers(1, len(second) - 1))])


@given(st.data())
def test_a_damaged_bundle_is_read_or_refused(files, data):
    der = bytearray(files["whole.p7c"])
    for at in data.draw(st.lists(st.integers(0, 60), min_size=1, max_size=3)):
        der[at] = data.draw(st.integers(0, 255))
    try:
        found = [
            each for block in formats.blocks(bytes(der)) for each in formats.certificates(block)
        ]
    except ValueError:
        return
    assert all(each[4:] in der for each in found)
