"""An estimate for a Merkle Tree Certificate, against a real certificate padded to its size."""

import csv
import io

import pytest
from asn1crypto import pem

from pqtls.testbed.engine.toolbox import open_toolbox, openssl_on
from tests.support.command import pqtls as here
from tests.support.product import pqtls, summary

pytestmark = [pytest.mark.slow, pytest.mark.untimed]

LINK = "rtt=100ms"
CELL = ("--kem", "X25519MLKEM768", "-n", 3)


def padded(node, message_bytes):
    """A self-signed ML-DSA-44 certificate and its key, whose Certificate message is that long."""

    def made(padding_bytes):
        command = (
            "req -x509 -newkey ML-DSA-44 -noenc -keyout key -out crt -subj /CN=server -set_serial 1"
            " -config /dev/null -addext subjectAltName=DNS:server"
            f" -addext 1.3.6.1.4.1.32473.2=DER:{'00' * padding_bytes}"
        )
        files = openssl_on(node, command.split(), {})
        return files["crt"] + files["key"], 13 + len(pem.unarmor(files["crt"])[2])

    return made(300 + message_bytes - made(300)[1])[0]


def test_a_real_certificate_of_the_estimated_size_has_the_predicted_flight(image, tmp_path):
    pqtls("run", *CELL, "--sig", "mldsa44", "--chain", "web", "--out", tmp_path / "web")
    estimates, chains = [], []
    with open_toolbox(image) as toolbox:
        for count in (3, 4, 7):
            flags = ("--link", LINK, "--cosigners", count, "--csv")
            rows = csv.DictReader(io.StringIO(here("predict", tmp_path / "web", *flags).stdout))
            estimates.append(list(rows)[-1])
            chains.append(tmp_path / f"as-{count}.pem")
            chains[-1].write_bytes(padded(toolbox.node, int(estimates[-1]["certificate_bytes"])))
    flags = [f"--chain={chain}" for chain in chains]
    pqtls("run", *CELL, *flags, "--link", LINK, "--out", tmp_path / "real")
    real = list(summary(tmp_path / "real").values())
    for estimate, row in zip(estimates, real, strict=True):
        assert estimate["certificate_bytes"] == row["certificate_bytes"]
        assert estimate["predicted_round_trips"] == row["round_trips"]
    assert [row["round_trips"] for row in real] == ["1", "2", "2"]
    # TCP joins the writes that wait for the window, so only a flight that fits has a fixed count.
    assert estimates[0]["predicted_server_segments"] == real[0]["server_segments"]
