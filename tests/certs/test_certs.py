import pytest

from pqtls.certs.builder import Chain
from pqtls.certs.store import cached_chain
from tests.support.product import pqtls

pytestmark = pytest.mark.untimed


@pytest.fixture(scope="module")
def folder(image, tmp_path_factory):
    out = tmp_path_factory.mktemp("certs") / 'a "chain", here'
    pqtls("certs", "--sig", "Falcon-512", "--out", out)
    return out


def test_a_chain_verifies_on_a_machine_whose_clock_is_far_behind(folder):
    arguments = ("-CAfile", "root.crt", "-verify_hostname", "server", "-purpose", "sslserver")
    done = pqtls("openssl", "verify", *arguments, "-attime", 10**9, "leaf.crt", cwd=folder)
    assert done.stdout == "leaf.crt: OK\n"


def test_the_key_is_the_leafs_and_private(folder):
    of_key = pqtls("openssl", "pkey", "-in", "leaf.key", "-pubout", cwd=folder).stdout
    of_leaf = pqtls("openssl", "x509", "-pubkey", "-noout", input=(folder / "leaf.crt").read_text())
    assert of_key == of_leaf.stdout
    assert (folder / "leaf.key").stat().st_mode & 0o777 == 0o600


def test_a_chain_is_never_written_over_another(folder):
    before = (folder / "leaf.key").read_bytes()
    assert "exists" in pqtls("certs", "--sig", "mldsa44", "--out", folder, status=2).stderr
    assert (folder / "leaf.key").read_bytes() == before


def test_openssl_writes_in_this_folder_and_passes_on_its_status(image, tmp_path):
    pqtls("openssl", "genpkey", "-algorithm", "mayo1", "-out", "k.pem", cwd=tmp_path)
    assert (tmp_path / "k.pem").stat().st_uid == tmp_path.stat().st_uid
    assert "absent" in pqtls("openssl", "x509", "-in", "absent", cwd=tmp_path, status=1).stderr


def test_the_cache_builds_once_and_again_when_damaged_or_asked_otherwise(tmp_path):
    built = []

    def build():
        built.append(pem := f"{len(built)}-----\n".encode())
        return Chain(pem, pem, pem)

    first = cached_chain(tmp_path, "a", "recipe", build)
    assert cached_chain(tmp_path, "a", "recipe", build) == first
    next(tmp_path.glob("*/leaf.key")).write_bytes(b"")
    assert cached_chain(tmp_path, "a", "recipe", build) != first
    cached_chain(tmp_path, "a", "another recipe", build)
    assert len(built) == 3
