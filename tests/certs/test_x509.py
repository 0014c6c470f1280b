"""The reader of certificates, against what the lab's OpenSSL says of the same files."""

import re
import ssl
from datetime import UTC, datetime

import pytest

from pqtls.certs import pem, x509
from pqtls.testbed.engine.toolbox import open_toolbox
from tests.conftest import ROOT

pytestmark = pytest.mark.untimed

STORED = sorted(ROOT.glob("tests/fixtures/runs/*/evidence/certificates/*.crt"))
PEM = STORED[0].read_bytes()
DER = ssl.PEM_cert_to_DER_cert(PEM.decode())
NEW = ("openssl", "req", "-x509", "-quiet", "-noenc", "-utf8", "-keyout", "/dev/null")


@pytest.fixture(scope="module")
def toolbox(image):
    with open_toolbox(image) as opened:
        yield opened.node


def read_as_openssl_does(toolbox, content):
    flags = ("-dates", "-dateopt", "iso_8601", "-subject", "-nameopt", "utf8,sep_multiline")
    said = toolbox.run("openssl", "x509", "-noout", *flags, stdin=content).decode()
    outline = toolbox.run("openssl", "asn1parse", stdin=content).decode(errors="replace")
    got = x509.parse(*pem.certificates(content))
    assert got.common_name == re.search(r"CN=(.*)", said)[1]
    dates = re.findall(r"not\w+=(.*)", said)
    assert [got.not_before, got.not_after] == list(map(datetime.fromisoformat, dates))
    # A bit string's first byte counts its unused bits.
    sizes = [int(size) - 1 for size in re.findall(r"l= *(\d+) prim: BIT STRING", outline)]
    assert [len(got.key), len(got.signature)] == sizes[-2:]
    return got


def test_stored_runs_certificates(toolbox):
    for path in STORED:
        read_as_openssl_does(toolbox, path.read_bytes())


def test_oqs_providers_certificates(toolbox, reference):
    leaves = sorted(reference.glob("certificates/*-leaf.crt"))
    kinds = {read_as_openssl_does(toolbox, path.read_bytes()).key_kind for path in leaves}
    assert len(kinds) == len(leaves) > 20


@pytest.mark.parametrize(
    ("key", "kind"),
    [
        ("rsa:2048", "1.2.840.113549.1.1.1:2048"),
        ("ec -pkeyopt ec_paramgen_curve:P-384", "1.2.840.10045.2.1:1.3.132.0.34"),  # RFC 5480
        ("ec -pkeyopt ec_paramgen_curve:P-256 -pkeyopt ec_param_enc:explicit", "1.2.840.10045.2.1"),
        ("ed25519", "1.3.101.112"),  # RFC 8410
        ("mldsa65", "2.16.840.1.101.3.4.3.18"),  # NIST's register of objects
        ("falcon512", "1.3.9999.3.11"),  # oqs-provider 0.9.0
    ],
)
def test_each_kind_of_key_with_a_serial_number_of_zero_as_old_roots_have(toolbox, key, kind):
    content = toolbox.run(*NEW, "-subj", "/CN=a", "-set_serial", "0", "-newkey", *key.split())
    got = read_as_openssl_does(toolbox, content)
    assert (got.key_kind, got.issuer, got.host_names) == (kind, got.subject, ())


def test_host_names_stay_as_a_client_sends_them(toolbox):
    names = "subjectAltName=IP:192.0.2.7,email:a@b.example,DNS:xn--zrich-kva.example,IP:2001:db8::7"
    flags = ("-subj", "/O=Shop/CN=Zürich", "-addext", names, "-not_after", "99991231235959Z")
    got = read_as_openssl_does(toolbox, toolbox.run(*NEW, *flags, "-newkey", "ed25519"))
    assert got.host_names == ("192.0.2.7", "xn--zrich-kva.example", "2001:db8::7")
    assert got.not_after == datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC)


@pytest.mark.parametrize(
    "saved",
    [
        PEM.replace(b"\n", b" ") * 2,
        PEM.replace(b"\n", b"\r\n\r\n") * 2,
        PEM.replace(b"\n", b"\n> ") * 2,
        PEM.strip() * 2,
        PEM.decode().encode("utf-16") + PEM,
        PEM + PEM.decode().encode("utf-16"),  # What `>>` does in Windows PowerShell.
    ],
    ids=["one line", "blank lines", "quoted", "no last line end", "appended to UTF-16", "appended"],
)
def test_pasted_and_joined_pem_is_read_whole(saved):
    assert pem.certificates(saved) == [DER, DER]


@pytest.mark.parametrize("cut", [PEM[:200], PEM + PEM[:200], PEM[:-26] + PEM])
def test_pem_without_its_end_is_refused(cut):
    with pytest.raises(ValueError, match="END"):
        pem.blocks(cut)
