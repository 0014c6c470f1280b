"""The provider built with ASan and UBSan, driven by the programs in tests/support/provider/."""

import pytest

from pqtls.analysis.model.algorithms import TABLE
from tests.conftest import ROOT
from tests.support.provider.container import bundled, container

pytestmark = [pytest.mark.slow, pytest.mark.untimed]

# OpenSSL's own hybrids, as rows for the provider: code point, liboqs name, classical half.
TWINS = {
    "X25519MLKEM768": ("0x11ec", "ML-KEM-768", "x25519"),
    "SecP256r1MLKEM768": ("0x11eb", "ML-KEM-768", "p256"),
    "SecP384r1MLKEM1024": ("0x11ed", "ML-KEM-1024", "p384"),
}
LOADED_AS = {"pqtls": "slot", "default": "default"}
MAKE = ("make", "-s", "-j2", "-C", "images")
FAMILIES = sorted({(a.kind, a.family) for kind in ("kem", "sig") for a in bundled(kind)})


def kem_row(name, code_point, liboqs_name, classical=""):
    return f"kem,{name},,test,3,hybrid,provider,{code_point},,{liboqs_name},{classical},,,,,,,\n"


@pytest.fixture(scope="module")
def checks(checks_image):
    """A container in which OpenSSL loads a provider that has the table's rows and the twins."""
    environment = {
        "OPENSSL_CONF": "/tmp/images/etc/openssl.cnf",
        "PQTLS_PROVIDER": "/tmp/build/bundled.so",
        "ASAN_OPTIONS": "detect_leaks=1",
    }
    with container(checks_image, *(f"--env={k}={v}" for k, v in environment.items())) as started:
        started.copy_in(
            ROOT, "images/Makefile", "images/etc", "images/provider", "tests/support/provider"
        )
        table = TABLE.read_text() + "".join(kem_row(name, *row) for name, row in TWINS.items())
        started.script("cat >twins.csv", stdin=table.encode())
        makefiles = ("-f", "Makefile", "-f", "../tests/support/provider/harness.mk")
        settings = ("SANITIZE=1", "ALGORITHMS=/tmp/twins.csv", "BUILD=/tmp/build")
        started.run(*MAKE, *makefiles, *settings, "harness")
        yield started


@pytest.mark.parametrize(("kind", "family"), FAMILIES)
def test_damaged_keys_ciphertexts_and_signatures_give_errors_and_no_crash(checks, kind, family):
    members = [a for a in bundled(kind) if a.family == family]
    if family == "uov":  # Keys of megabytes are slow under ASan; the largest stands for the rest.
        members = [a for a in members if a.nist_level == 1 or a.name == "OV_V"]
    tried = {}
    for form in {"hybrid" if a.classical else "plain" for a in members}:
        names = [a.name for a in members if bool(a.classical) == (form == "hybrid")]
        lines = checks.run("build/malformed", kind, form, *names).decode().splitlines()
        tried |= {name: int(count) for name, count in map(str.split, lines)}
    assert tried.keys() == {a.name for a in members}
    assert min(tried.values()) >= 40


@pytest.mark.parametrize("group", TWINS)
@pytest.mark.parametrize(("client", "server"), [("pqtls", "default"), ("default", "pqtls")])
def test_the_hybrid_mechanism_talks_to_the_hybrids_of_openssl(checks, group, client, server):
    lines = checks.run("build/handshake", client, server, "1", group, "ed25519").decode()
    assert set(lines.splitlines()) == {f"{TWINS[group][0]} {LOADED_AS[client]} {LOADED_AS[server]}"}


@pytest.mark.parametrize(
    ("group", "code_point", "signature"),
    [
        ("kyber768", "0x023c", "falcon512"),
        ("p256_bikel1", "0xfe11", "rsa3072_mldsa44"),
        ("x448_mlkem768", "0x2fb7", "p521_mayo5"),
    ],
)
def test_many_threads_share_a_context_and_a_key(checks, group, code_point, signature):
    lines = checks.run("build/handshake", "pqtls", "pqtls", "16", group, signature).decode()
    assert lines.splitlines() == [f"{code_point} slot slot"] * 48


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        (kem_row("new", "0xfe10", "Kyber512"), "0xfe10 is used twice"),
        (kem_row("new", "65000", "Kyber512"), 'code_point "65000" is not valid'),
        (kem_row("new", "0xfe99", "Kyber512", "rsa3072"), 'classical "rsa3072" is not valid'),
        (kem_row("a,b", "0xfe99", "Kyber512"), "cannot hold a comma"),
    ],
)
def test_a_bad_row_stops_the_build_with_its_line(checks, row, problem):
    table = TABLE.read_text() + row
    checks.script("cat >bad.csv", stdin=table.encode())
    target = "/tmp/bad/algorithm_table.h"
    result = checks.attempt(*MAKE, "ALGORITHMS=/tmp/bad.csv", "BUILD=/tmp/bad", target)
    assert result.returncode != 0
    assert f"bad.csv:{len(table.splitlines())}: " in result.stderr.decode()
    assert problem in result.stderr.decode()


def test_a_row_that_liboqs_lacks_stops_the_provider_from_loading(checks):
    header, *rows = TABLE.read_text().splitlines(keepends=True)
    falcon = next(row for row in rows if row.startswith("sig,falcon512,"))
    table = header + falcon + kem_row("new", "0xfe99", "Kyber513")
    checks.script("cat >typo.csv", stdin=table.encode())
    module = "/tmp/typo/bundled.so"
    checks.run(*MAKE, "ALGORITHMS=/tmp/typo.csv", "BUILD=/tmp/typo", module)
    # OpenSSL gives the reason only for a module named on its command line.
    result = checks.attempt("env", "OPENSSL_CONF=/dev/null", "openssl", "list", "-provider", module)
    assert result.returncode != 0
    assert b"this liboqs has no Kyber513" in result.stderr
