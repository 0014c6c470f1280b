"""SLH-DSA in TLS, against FIPS 205 and an OpenSSL that has no provider of ours."""

import subprocess

import pytest

from tests.support.product import measured, pqtls, summary

pytestmark = pytest.mark.untimed


def test_its_signature_is_on_the_wire_and_stock_openssl_verifies_its_chain(image, tmp_path):
    pair = ("--kem", "MLKEM512X25519", "--sig", "slhdsashake128f", "--chain", "intermediate")
    done = pqtls("run", *pair, "-n", 1, "--out", tmp_path)
    (row,), (cell,) = measured(tmp_path), summary(tmp_path).values()
    # FIPS 205, table 2; draft-reddy-tls-slhdsa; and IANA's registry of groups.
    seen = [int(row[column]) for column in ("signature_bytes", "signature_scheme", "group")]
    assert seen == [17_088, 0x0918, 0x11EA]
    assert cell["server_sig_implementation"].startswith("OpenSSL 3.")
    assert "MLKEM512X25519 ran in pqtls's bundled provider" in done.stdout

    kept = tmp_path / "evidence/certificates"
    names = [next(kept.glob(f"*-{name}.crt")).name for name in ("root", "intermediate", "leaf")]
    archive = subprocess.run(["tar", "-cC", kept, *names], capture_output=True, check=True).stdout
    script = 'tar -x && openssl verify -no-CApath -CAfile "$0" -untrusted "$1" "$2"'
    command = ["docker", "run", "--rm", "-i", "--network=none", "--env=OPENSSL_CONF=/dev/null"]
    said = subprocess.run(
        [*command, image, "sh", "-c", script, *names], input=archive, stdout=subprocess.PIPE
    )
    assert said.stdout.decode() == f"{names[2]}: OK\n"
