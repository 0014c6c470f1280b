"""PROVIDER=: a prebuilt module in the slot. A copy of the bundled one stands in for upstream's."""

import hashlib
import subprocess

import pytest

from tests.support.product import docker, manifest, pqtls, summary

pytestmark = [pytest.mark.slow, pytest.mark.untimed]

PAIR = ("run", "--kem", "kyber768", "--sig", "falcon512", "-n", 3)
OWN_NAME = b"pqtls bundled provider"


def from_image(image, path):
    return docker("run", "--rm", "--network=none", image, "sh", "-c", f"cat {path}")


@pytest.fixture(scope="module")
def module(image):
    """Renamed inside too, so that results show which of the two really ran."""
    bundled = from_image(image, "/usr/local/lib/pqtls/bundled.so")
    assert OWN_NAME in bundled
    return bundled.replace(OWN_NAME, b"=1+1 other provider!!!")


def test_a_copy_under_another_name_runs_both_ends(module, tmp_path):
    (file := tmp_path / "my provider.so").write_bytes(module)
    pqtls(*PAIR, "--provider", file, "--out", tmp_path / "out")
    (cell,) = summary(tmp_path / "out").values()
    assert cell["outcome"] == "ok"
    for end in ("client", "server"):
        assert cell[f"{end}_kem_implementation"].startswith("'=1+1 other provider")
        recorded = manifest(tmp_path / "out")["providers"][end]
        assert recorded["sha256"] == hashlib.sha256(module).hexdigest()


def test_a_package_can_fill_the_servers_slot_alone(image, module, tmp_path):
    script = """mkdir -p p/DEBIAN p/usr/lib/ossl-modules; cat >p/usr/lib/ossl-modules/oqsprovider.so
    printf 'Package: p\\nVersion: 1\\nArchitecture: all\\nMaintainer: p\\nDescription: p\\n' \\
        >p/DEBIAN/control; dpkg-deb --build p p.deb >&2; cat p.deb"""
    command = ["docker", "run", "--rm", "-i", "--network=none", image, "sh", "-c", script]
    package = subprocess.run(command, input=module, capture_output=True, check=True).stdout
    (file := tmp_path / "p.deb").write_bytes(package)
    pqtls(*PAIR, "--server-provider", file, "--out", tmp_path / "out")
    (cell,) = summary(tmp_path / "out").values()
    assert "other provider" in cell["server_sig_implementation"]
    assert "bundled provider" in cell["client_sig_implementation"]


@pytest.mark.parametrize(
    ("share", "words"),
    [(0, "file too short"), (0.004, "the loader"), (0.5, "cut off"), (0.999, "cut off")],
)
def test_a_cut_off_module_is_refused(module, tmp_path, share, words):
    (file := tmp_path / "cut.so").write_bytes(module[: int(len(module) * share)])
    said = pqtls(*PAIR, "--provider", file, "--out", tmp_path / "out", status=2).stderr
    assert f"{file} does not load" in said
    assert words in said
    assert not (tmp_path / "out").exists()


def test_a_library_that_is_no_provider_is_refused_with_the_loaders_reason(image, tmp_path):
    (file := tmp_path / "z.so").write_bytes(from_image(image, "/usr/lib/*/libz.so.1"))
    assert "OSSL_provider_init" in pqtls("list", "--provider", file, status=2).stderr


def test_what_the_servers_provider_lacks_is_unsupported(image, tmp_path):
    (file := tmp_path / "legacy.so").write_bytes(
        from_image(image, "/usr/lib/*/ossl-modules/legacy.so")
    )
    arguments = ("--kem", "kyber768,mlkem768", "--sig", "mldsa44", "-n", 3)
    pqtls("run", *arguments, "--server-provider", file, "--out", tmp_path / "out")
    cells = summary(tmp_path / "out")
    assert cells["mlkem768-mldsa44"]["outcome"] == "ok"
    assert cells["kyber768-mldsa44"]["outcome"] == "unsupported"
    assert "server's provider" in cells["kyber768-mldsa44"]["reason"]
