"""Each kind of chain in a real run, and the faults of a user's own."""

import io
import json
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pqtls.analysis.errors import PqtlsError
from pqtls.certs import pem, x509
from pqtls.testbed.engine.toolbox import open_toolbox, openssl_on, unpack
from pqtls.testbed.scenario.resolver import resolve
from pqtls.testbed.stacks.chains import check_own_chain
from tests.support.marks import wire_of
from tests.support.product import manifest, measured, pqtls, summary

pytestmark = pytest.mark.untimed

# FIPS 204, FIPS 205 and the Falcon specification.
ML_DSA_KEY, ML_DSA_SIGNATURE, FALCON_KEY = 1312, 2420, 897
SPHINCS_128F_SIGNATURE, SPHINCS_256F_SIGNATURE = 17088, 49856
MIXED = "intermediate:sphincssha2128fsimple:mldsa44"
LARGEST = "sphincssha2256fsimple"
NAME = 'my "shop", =1'

# A public authority's work, by OpenSSL's own defaults and none of the product's profiles.
AUTHORITY = """set -e; cd "$(mktemp -d)"
issue() { name=$1; shift; openssl req -x509 -quiet -noenc -subj "/CN=$name" -out "$name.crt" "$@"; }
new() { issue "$@" -newkey ec -pkeyopt ec_paramgen_curve:P-256 -keyout "$1.key"; }
new issuer; mv issuer.crt namesake.crt
new root; new issuer -CA root.crt -CAkey root.key
leaf="-CA issuer.crt -CAkey issuer.key -addext basicConstraints=CA:FALSE"
new shop $leaf -addext 'subjectAltName=DNS:*.shop.example'
issue old -key shop.key $leaf -not_before 20200101000000Z -not_after 20210304050600Z
issue early -key shop.key $leaf -not_before 20600101000000Z -not_after 20610101000000Z
issue weak -newkey rsa:1024 -keyout weak.key $leaf
openssl pkey -in shop.key -aes256 -passout pass:word -out locked.key
cat shop.crt issuer.crt >chain.pem
tar -c .
"""


@pytest.fixture(scope="module")
def toolbox(image):
    with open_toolbox(image) as opened:
        yield opened.node


@pytest.fixture(scope="module")
def own(toolbox, tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    for name, content in unpack(io.BytesIO(toolbox.run("sh", "-c", AUTHORITY))):
        (folder / name).write_bytes(content.read())
    pqtls("certs", "--sig", "falcon512", "--chain", "web:mldsa44", "--out", folder / "made")
    return folder


@pytest.fixture(scope="module")
def folder(own):
    chains = ["leaf", "intermediate", "web", "leaf:slhdsasha2128f", f"{MIXED}:falcon512", "made/"]
    chains += [{"file": "chain.pem", "key": "shop.key", "root": "root.crt", "name": NAME}]
    chains += [{"file": "chain.pem", "key": "shop.key"}]
    (own / "study.yaml").write_text(
        json.dumps({"kem": "x25519", "sig": "mldsa44", "chains": chains})
    )
    pqtls("run", own / "study.yaml", "-n", 2, "--out", own / "run")
    return own / "run"


@pytest.fixture(scope="module")
def cells(folder):
    return {cell["chain"]: cell for cell in summary(folder).values()}


@pytest.fixture(scope="module")
def sizes(image, folder):
    """Of each certificate that plain tshark finds, by chain."""
    wire = wire_of(image, folder)
    return {row["chain"]: wire(row)[1].certificate_sizes for row in measured(folder)}


def test_each_chain_has_its_number_of_certificates_on_the_wire(cells, sizes):
    expected = {"leaf": 1, "intermediate": 2, "web": 2, "leaf:slhdsasha2128f": 1, MIXED: 2}
    expected |= {"own:made": 2, f"own:{NAME}": 2, "own:chain": 2}
    assert {chain: len(each) for chain, each in sizes.items()} == expected
    assert {chain: int(cell["certificates"]) for chain, cell in cells.items()} == expected
    assert {cell["outcome"] for cell in cells.values()} == {"ok"}


@pytest.mark.parametrize(
    ("chain", "least"),
    [
        ("leaf", [ML_DSA_KEY + ML_DSA_SIGNATURE]),
        ("intermediate", [ML_DSA_KEY + ML_DSA_SIGNATURE] * 2),
        ("web", [ML_DSA_KEY + 3 * ML_DSA_SIGNATURE + 300, ML_DSA_KEY + ML_DSA_SIGNATURE + 300]),
        ("leaf:slhdsasha2128f", [ML_DSA_KEY + SPHINCS_128F_SIGNATURE]),
        (MIXED, [FALCON_KEY + ML_DSA_SIGNATURE, ML_DSA_KEY + SPHINCS_128F_SIGNATURE]),
    ],
)
def test_each_certificate_holds_its_own_key_and_its_issuers_signature(sizes, chain, least):
    for size, floor in zip(sizes[chain], least, strict=True):
        assert floor < size < floor + 450


def test_the_signature_is_the_leafs(cells):
    found = [cells[chain]["sig"] for chain in (MIXED, "own:made", "own:chain")]
    assert found == ["falcon512", "falcon512", "ecdsap256"]


def test_a_sphincs_web_chain_of_over_100_kb_completes(image, tmp_path):
    flags = ("--kem", "mlkem768", "--sig", LARGEST, "--chain", "web", "-n", 2)
    pqtls("run", *flags, "--out", tmp_path)
    (cell,) = summary(tmp_path).values()
    assert (cell["outcome"], cell["failures"]) == ("ok", "0")
    assert 0 < int(cell["certificate_bytes"]) - 4 * SPHINCS_256F_SIGNATURE < 2000
    assert cell["signature_bytes"] == str(SPHINCS_256F_SIGNATURE)


def test_no_private_key_reaches_the_results_and_a_missing_root_is_said(folder):
    assert not any(b"PRIVATE KEY" in p.read_bytes() for p in folder.rglob("*") if p.is_file())
    said = [text for text in manifest(folder)["warnings"] if "without its root" in text]
    assert len(said) == 1


def test_a_written_web_chain_verifies_and_labels_its_padding(own):
    arguments = ("-CAfile", "root.crt", "-untrusted", "intermediate.crt", "-x509_strict")
    arguments += ("-purpose", "sslserver", "-verify_hostname", "server", "leaf.crt")
    assert pqtls("openssl", "verify", *arguments, cwd=own / "made").stdout == "leaf.crt: OK\n"
    leaf, _ = pem.certificates((own / "made/chain.crt").read_bytes())
    assert leaf.count(b"pqtls padding") == 2


def load(own, tmp_path, names, key="shop.key", root=None, change=bytes):
    path = tmp_path / "mine.pem"
    path.write_bytes(change(b"".join((own / name).read_bytes() for name in names.split())))
    key, root = (name and str(own / name) for name in (key, root))
    (cell,) = resolve(kem="x25519", chain=[str(path)], chain_key=key, chain_root=root).cells
    return cell.own


@pytest.mark.parametrize(
    ("names", "key", "root", "words"),
    [
        ("issuer.crt shop.crt", "shop.key", None, "wrong order: certificate 1 ('issuer') is an"),
        ("root.crt issuer.crt shop.crt", "shop.key", None, "3 ('shop') is the leaf"),
        ("shop.crt root.crt", "shop.key", None, "not one chain"),
        ("old.crt issuer.crt", "shop.key", None, "1 ('old') expired on 2021-03-04 05:06 UTC"),
        ("early.crt", "shop.key", None, "not valid until 2060-01-01"),
        ("shop.crt", "shop.key", "root.crt", "add the missing intermediate"),
        ("weak.crt", "weak.key", None, "(RSA-1024)"),
        ("shop.key", "shop.key", None, "holds no certificate"),
        ("chain.pem", None, None, "no private keys. Give it as --chain-key"),
        ("chain.pem shop.key root.key", None, None, "2 private keys"),
        ("chain.pem", "locked.key", None, "has a passphrase"),
        ("chain.pem", "absent.key", None, "No such file"),
        ("chain.pem", "root.key", None, "does not match the first certificate"),
        ("shop.crt namesake.crt", "shop.key", None, "but the identifier of another key"),
    ],
)
def test_a_fault_in_ones_own_chain_is_named(own, toolbox, tmp_path, names, key, root, words):
    with pytest.raises(PqtlsError) as error:
        check_own_chain(load(own, tmp_path, names, key, root), partial(openssl_on, toolbox))
    assert words in str(error.value)


def test_a_wrong_key_stops_the_run_before_it_writes_anything(own, tmp_path):
    flags = ("--kem", "x25519", "--chain", own / "chain.pem", "--chain-key", own / "root.key")
    assert "does not match" in pqtls("run", *flags, status=2, cwd=tmp_path).stderr
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: text.decode().encode("utf-16"),
        lambda text: text.replace(b"-----BEGIN", b"Bag Attributes\n  subject=x-y\n-----BEGIN"),
        lambda text: text.replace(b"-----\n-----", b"-" * 10).replace(b"\n", b"\n    "),
    ],
)
def test_how_a_pem_file_was_saved_does_not_matter(own, tmp_path, change):
    plain = load(own, tmp_path, "chain.pem").chain
    assert load(own, tmp_path, "shop.key chain.pem", None, change=change).chain == plain
    assert plain.host_name == "www.shop.example"


def test_a_file_that_is_cut_off_is_not_taken_for_a_shorter_chain(own, tmp_path):
    with pytest.raises(PqtlsError, match="cut off"):
        load(own, tmp_path, "chain.pem", change=lambda text: text[:-100])


@given(st.data())
def test_a_damaged_certificate_is_read_or_refused(own, data):
    der = bytearray(pem.certificates((own / "shop.crt").read_bytes())[0])
    for at in data.draw(st.lists(st.integers(0, 350), min_size=1, max_size=3)):
        der[at] = data.draw(st.integers(0, 255))
    try:
        parsed = x509.parse(bytes(der))
    except ValueError:
        return
    assert parsed.key in der
    assert parsed.signature in der


@given(st.lists(st.binary(min_size=1, max_size=200), max_size=3))
def test_pem_gives_back_what_was_encoded(ders):
    assert pem.certificates(b"text\n".join(pem.encode("CERTIFICATE", der) for der in ders)) == ders
