"""How a server of the user's own is named. Nothing here opens a connection."""

import ssl
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.manifest import endpoint
from pqtls.testbed.scenario.own_server import read_roots
from pqtls.testbed.scenario.resolver import resolve
from pqtls.testbed.scenario.values.address import read_address
from tests.conftest import ROOT
from tests.support.product import pqtls

PEM = min(ROOT.glob("tests/fixtures/runs/*/evidence/certificates/*-root.crt")).read_text()


@pytest.fixture
def ca(tmp_path):
    (tmp_path / "root.pem").write_text(PEM)
    return str(tmp_path / "root.pem")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("example.com", ("example.com", 443)),
        (" HTTPS://Shop.Example.com.:8443/ ", ("shop.example.com", 8443)),
        ("192.0.2.7:1", ("192.0.2.7", 1)),
        ("[2001:DB8:0::7]:65535", ("2001:db8::7", 65535)),
        ("2001:db8::7", ("2001:db8::7", 443)),
        ("[::ffff:192.0.2.7]", ("192.0.2.7", 443)),
    ],
)
def test_an_address_is_read_as_people_write_it(text, expected):
    assert read_address(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        *("", ":443", "shop.test:", "shop.test:0", "shop.test:65536", "shop.test:https"),
        *("http://shop.test", "shop.test/path", "user@shop.test", "-shop.test", "a b.test"),
        *("shop.test\tx", "shop..test", "bücher.test", "192.0.2", "0xc0000207", "192.0.2.0/24"),
        *("0.0.0.0", "[ff02::1]", "[fe80::1%eth0]:443", "[shop.test]"),
    ],
)
def test_what_is_not_one_servers_address_is_refused(text):
    with pytest.raises(PqtlsError):
        read_address(text)


@given(st.text() | st.text("ab1.:[]-/%\t\n ", max_size=12) | st.ip_addresses().map(str))
def test_any_text_is_refused_or_reads_back_the_same(text):
    found = None
    with suppress(PqtlsError):
        found = read_address(text)
    if found:
        assert read_address(endpoint(*found)) == found
        # It goes into a plan's line, a request's header and a command's arguments.
        assert set(found[0]) <= set("abcdefghijklmnopqrstuvwxyz0123456789.:_-")
        assert not found[0].startswith("-")


@pytest.mark.parametrize(
    "content",
    [
        PEM.encode(),
        ssl.PEM_cert_to_DER_cert(PEM),
        PEM.replace("CERTIFICATE", "TRUSTED CERTIFICATE").encode(),
        b"\xef\xbb\xbf" + PEM.replace("\n", "\r\n").encode(),
        f"Root\n-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n{PEM}".encode(),
    ],
    ids=["pem", "der", "trusted", "windows", "with a key"],
)
def test_only_the_certificates_of_a_ca_file_are_taken(content, tmp_path):
    (tmp_path / "ca").write_bytes(content)
    assert read_roots(tmp_path / "ca") == PEM.encode()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (None, "Cannot read"),
        ("", "no certificate"),
        ("hello", "no certificate"),
        (PEM[:200], "damaged"),
        (PEM[:28] + PEM[93:], "damaged"),
    ],
    ids=["missing", "empty", "text", "cut off", "a line lost"],
)
def test_a_bad_ca_file_is_named(text, words, tmp_path):
    if text is not None:
        (tmp_path / "ca").write_text(text)
    with pytest.raises(PqtlsError, match=words):
        read_roots(tmp_path / "ca")


def test_flags_replace_the_files_keys_one_by_one(ca, tmp_path):
    (tmp_path / "s.yaml").write_text("server: {address: a.test, name: b.test, ca: root.pem}\n")
    server = resolve(tmp_path / "s.yaml", server="c.test:8443").server
    assert (server.address, server.name, server.roots) == ("c.test:8443", "b.test", PEM.encode())


@pytest.mark.parametrize(
    ("keys", "n"), [("", 20), ("n: 500", 500), ("precision: 1%", 100), ("budget: 1h", 100)]
)
def test_the_count_is_modest_unless_one_is_given(keys, n, ca, tmp_path):
    (tmp_path / "s.yaml").write_text(f"server: shop.test\n{keys}\n")
    assert resolve(tmp_path / "s.yaml", ca=ca).sampling.n == n


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({"link": ["rtt=50ms,initcwnd=20"]}, "keeps its own"),
        ({"mode": ["mutual"]}, "needs a certificate that your server trusts"),
        ({"mode": ["mutual+resumed"]}, "A mode cannot"),
        ({"client_key": "device.key"}, "needs its certificate"),
        ({"client_cert": "missing.pem"}, "The client certificate: Cannot read"),
        ({"mode": ["resumed"]}, "A mode cannot"),
        ({"chain": ["web"]}, "A chain cannot"),
        ({"response": "1kB"}, "A response size cannot"),
        ({"server": None}, "no address is given"),
        ({"server_name": "a b"}, "--server-name: "),
    ],
)
def test_what_only_the_lab_can_do_is_refused(flags, words, ca):
    with pytest.raises(PqtlsError, match=words):
        resolve(kem="x25519", sig="ed25519", **{"server": "shop.test", "ca": ca} | flags)


def test_a_dry_run_names_the_server_and_refuses_hosts(ca):
    command = ("run", "--dry-run", "--server", "shop.test", "--ca", ca)
    assert "1 at a time, where shop.test:443 accepts it" in pqtls(*command).stdout
    assert "--hosts sets up" in pqtls(*command, "--hosts", "local,local", status=2).stderr
