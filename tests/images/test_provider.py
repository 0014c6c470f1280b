"""The bundled provider in the lab's image, through the stock `openssl` command."""

import csv
import re
import ssl

import pytest

from pqtls.analysis.model.algorithms import shipped_catalogue
from tests.support.provider.container import container

pytestmark = pytest.mark.untimed

FORMS = ["falcon512", "p256_mldsa44", "rsa3072_falcon512"]

# Serves one connection on loopback, with a new certificate of type $1 and the other arguments.
SERVE = """
cd "$(mktemp -d)"
openssl req -x509 -newkey "$1" -noenc -keyout root.key -out root.crt -subj /CN=root \
  -addext basicConstraints=critical,CA:TRUE </dev/null
openssl req -x509 -newkey "$1" -noenc -keyout leaf.key -out leaf.crt -subj /CN=server \
  -CA root.crt -CAkey root.key </dev/null
shift
touch log
timeout 120 openssl s_server -accept 127.0.0.1:0 -naccept 1 -www -cert leaf.crt -key leaf.key "$@" \
  >log 2>&1 </dev/null &
until grep -q ACCEPT log; do kill -0 $!; sleep 0.05; done
port=$(sed -n 's/^ACCEPT.*://p' log)
"""


@pytest.fixture(scope="module")
def lab(image):
    with container(image) as started:
        yield started


@pytest.fixture(scope="module")
def leaves(lab, reference):
    """Upstream's leaves as DER, by algorithm, with their roots in the container."""
    lab.copy_in(reference, "certificates")
    found = {
        path.name.removesuffix("-leaf.crt"): ssl.PEM_cert_to_DER_cert(path.read_text())
        for path in (reference / "certificates").glob("*-leaf.crt")
    }
    assert len(found) >= 22
    return found


def verify(lab, name, leaf):
    pem = ssl.DER_cert_to_PEM_cert(leaf).encode()
    root = f"certificates/{name}-root.crt"
    return lab.attempt("openssl", "verify", "-check_ss_sig", "-CAfile", root, stdin=pem)


def signature_parts(lab, name, leaf):
    """The positions in the certificate of its signature, or of each half of a hybrid one."""
    last = lab.run("openssl", "asn1parse", "-inform", "DER", stdin=leaf).splitlines()[-1]
    start = len(leaf) - int(re.search(rb" l= *(\d+)", last)[1]) + 1
    if not shipped_catalogue()["sig"][name].classical:
        return [range(start, len(leaf))]
    middle = start + 4 + int.from_bytes(leaf[start : start + 4])
    return [range(start + 4, middle), range(middle, len(leaf))]


def test_upstream_certificates_verify(lab, leaves):
    assert [name for name, leaf in leaves.items() if verify(lab, name, leaf).returncode] == []


def test_one_flipped_bit_in_either_half_fails_an_upstream_certificate(lab, leaves):
    for name, leaf in leaves.items():
        for part in signature_parts(lab, name, leaf):
            damaged = bytearray(leaf)
            damaged[part[len(part) // 3]] ^= 0x10
            result = verify(lab, name, bytes(damaged))
            assert result.returncode != 0, name
            assert b"certificate signature failure" in result.stderr, name


def test_upstream_public_keys_are_encoded_again_to_the_same_bytes(lab, leaves):
    script = "openssl x509 -inform DER -noout -pubkey | openssl pkey -pubin -outform DER"
    for name, leaf in leaves.items():
        key = lab.script(script, stdin=leaf)
        assert len(key) > 32
        assert key in leaf, name


@pytest.mark.parametrize(
    "capture", ["bikel3-sphincssha2128fsimple", "frodo640aes-p256_falcon512", "loopback-ipv6"]
)
def test_upstream_client_hello_gets_a_server_hello_of_upstream_size(lab, reference, capture):
    folder = reference / "captures"
    with (folder / "handshakes.csv").open() as cells, (folder / "messages.csv").open() as messages:
        cell = next(row for row in csv.DictReader(cells) if row["capture"] == capture)
        rows = [row for row in csv.DictReader(messages) if row["capture"] == capture]
    sizes = {row["message"]: int(row["bytes"]) for row in rows}
    assert shipped_catalogue()["kem"][cell["kem"]].source == "provider"
    pcap = (folder / f"{capture}.pcap").read_bytes()
    stream = lab.run("tshark", "-r", "-", "-q", "-z", "follow,tcp,raw,0", stdin=pcap).decode()
    sent = bytes.fromhex("".join(re.findall("^[0-9a-f]+$", stream, re.MULTILINE)))
    replay = SERVE + 'exec 3<>"/dev/tcp/127.0.0.1/$port"; cat >&3; head -c 9 <&3'
    hello = sent[: 5 + sizes["ClientHello"]]
    answer = lab.script(replay, cell["sig"], "-groups", cell["kem"], stdin=hello)
    assert (answer[0], answer[5]) == (22, 2)  # a handshake record, a ServerHello
    assert 4 + int.from_bytes(answer[6:9]) == sizes["ServerHello"]


@pytest.mark.parametrize(
    ("kind", "option"), [("kem", "-tls-groups"), ("sig", "-tls-signature-algorithms")]
)
def test_libssl_knows_every_supported_row_by_its_tls_name(lab, kind, option):
    listed = lab.run("openssl", "list", option).decode().strip().split(":")
    wanted = {a.tls_name for a in shipped_catalogue()[kind].values() if not a.unsupported}
    assert wanted - set(listed) == set()


def test_default_client_and_server_agree_on_a_signature_at_the_end_of_their_list(lab):
    name = "p256_OV_Ip_pkc_skc"
    connect = 'openssl s_client -connect "127.0.0.1:$port" -CAfile root.crt -brief 2>&1'
    said = lab.script(SERVE + connect, name).decode()
    assert f"Signature type: {name}\n" in said
    assert "Verification: OK" in said
    assert "X25519MLKEM768" in said


def test_a_copy_under_another_name_loads_and_says_what_it_is(lab):
    script = """
    cp "$PQTLS_PROVIDER" other.so
    export PQTLS_PROVIDER=$PWD/other.so
    openssl list -providers -verbose
    openssl genpkey -algorithm mayo1
    """
    said = lab.script(script).decode()
    liboqs = lab.run("cat", "/usr/local/share/doc/liboqs/VERSION").decode().strip()
    assert "name: pqtls bundled provider\n" in said
    assert f"build info: liboqs {liboqs}\n" in said
    assert "BEGIN PRIVATE KEY" in said


@pytest.mark.parametrize("name", FORMS)
def test_a_stored_key_signs_for_its_public_key_and_no_other_message(lab, name):
    script = """
    cd "$(mktemp -d)"
    openssl genpkey -algorithm "$1" | openssl pkey -outform DER -out key
    openssl pkey -in key -pubout -out public
    openssl pkey -in key -check -noout
    openssl pkey -pubin -in public -text -noout | sed -n 1p
    echo yes >signed; echo no >forged
    openssl pkeyutl -sign -inkey key -in signed -out signature
    openssl pkeyutl -verify -pubin -inkey public -sigfile signature -in signed
    ! openssl pkeyutl -verify -pubin -inkey public -sigfile signature -in forged
    """
    assert lab.script(script, name).decode().splitlines() == [
        "Key is valid",
        f"{name} Public-Key:",
        "Signature Verified Successfully",
        "Signature Verification Failure",
    ]


def test_a_key_with_a_passphrase_is_written_encrypted(lab):
    key = lab.run("openssl", "genpkey", "-algorithm", "mayo1", "-aes256", "-pass", "pass:right")
    assert key.startswith(b"-----BEGIN ENCRYPTED PRIVATE KEY-----")
    assert lab.attempt("openssl", "pkey", "-passin", "pass:wrong", stdin=key).returncode != 0
    assert b"BEGIN PRIVATE KEY" in lab.run("openssl", "pkey", "-passin", "pass:right", stdin=key)


def test_a_private_key_with_another_public_key_fails_its_check(lab):
    key = bytearray(lab.run("openssl", "genpkey", "-algorithm", "dilithium2", "-outform", "DER"))
    key[-1] ^= 1
    result = lab.attempt("openssl", "pkey", "-inform", "DER", "-check", stdin=bytes(key))
    assert result.returncode != 0
    assert b"does not match the private key" in result.stderr


def test_a_certificate_is_not_issued_with_the_wrong_ca_key(lab):
    script = """
    cd "$(mktemp -d)"
    openssl req -x509 -newkey falcon512 -noenc -keyout root.key -out root.crt -subj /CN=root
    openssl genpkey -algorithm falcon512 -out other.key
    ! openssl req -x509 -key other.key -subj /CN=server -CA root.crt -CAkey other.key 2>&1
    """
    assert b"key values mismatch" in lab.script(script)
