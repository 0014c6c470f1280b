"""Modes of several features in one real run, with each feature's mark found by plain tshark."""

import pytest

from tests.support.marks import (
    CERTIFICATE,
    CERTIFICATE_REQUEST,
    CERTIFICATE_VERIFY,
    COMPRESSED_CERTIFICATE,
    END_OF_EARLY_DATA,
    PRE_SHARED_KEY_EXTENSION,
    RETRY_RANDOM,
    connections_of,
    wire_of,
)
from tests.support.product import manifest, measured, pqtls, summary

pytestmark = pytest.mark.untimed

# Every set of two or more features that TLS allows.
MODES = [
    *("mutual+resumed", "mutual+early-data", "mutual+hello-retry", "mutual+compressed"),
    *("resumed+hello-retry", "hello-retry+compressed"),
    *("mutual+resumed+hello-retry", "mutual+hello-retry+compressed"),
]
TOO_LARGE = "mutual:OV_Is_pkc+resumed"


@pytest.fixture(scope="module")
def folder(image, tmp_path_factory):
    out = tmp_path_factory.mktemp("combined")
    backwards = ",".join("+".join(reversed(mode.split("+"))) for mode in (*MODES, TOO_LARGE))
    pqtls(
        "run",
        "--kem",
        "mlkem768",
        "--sig",
        "rsa2048",
        "--chain",
        "web",
        "--mode",
        backwards,
        "-n",
        3,
        "--out",
        out,
    )
    return out


@pytest.fixture(scope="module")
def wire(image, folder):
    return wire_of(image, folder)


@pytest.mark.parametrize("mode", MODES)
def test_each_feature_is_on_the_wire_and_no_other(folder, wire, mode):
    features = set(mode.split("+"))
    resumes = bool(features & {"resumed", "early-data"})
    certificate = COMPRESSED_CERTIFICATE if "compressed" in features else CERTIFICATE
    attempts = [row for row in measured(folder) if row["mode"] == mode]
    assert [(row["outcome"], row["reason"]) for row in attempts] == [("ok", "")] * 3
    for client, server in map(wire, attempts):
        assert (server.randoms[0] == RETRY_RANDOM) == ("hello-retry" in features)
        assert (PRE_SHARED_KEY_EXTENSION in server.extensions) == resumes
        assert (END_OF_EARLY_DATA in client.messages) == ("early-data" in features)
        assert (certificate in server.messages) != resumes
        asked = "mutual" in features and not resumes
        assert (CERTIFICATE_REQUEST in server.messages) == asked
        assert (client.messages[-3:] == [certificate, CERTIFICATE_VERIFY, 20]) == asked


@pytest.mark.parametrize("mode", [m for m in MODES if "mutual+resumed" in m or "early" in m])
def test_the_clients_certificate_is_in_the_handshake_that_gave_the_ticket(
    image, folder, wire, mode
):
    for row in (row for row in measured(folder) if row["mode"] == mode):
        offered = wire(row)[0].offered_tickets[-1]
        (client,) = [
            c for c, s in connections_of(image, folder, row["block"]) if offered in s.tickets
        ]
        assert client.messages[-3:] == [CERTIFICATE, CERTIFICATE_VERIFY, 20]


def test_a_certificate_too_large_for_a_ticket_is_unsupported(folder):
    (cell,) = (cell for cell in summary(folder).values() if cell["mode"] == TOO_LARGE)
    assert cell["outcome"] == "unsupported" and "session ticket" in cell["reason"]


def test_the_run_keeps_its_algorithms_and_has_made_every_proof(folder):
    names = {row["name"] for row in manifest(folder)["algorithms"]}
    assert names == {"mlkem768", "x25519", "rsa2048", "OV_Is_pkc"}
    assert [cell["proofs_not_made"] for cell in manifest(folder)["cells"]] == [[]] * 9


def test_large_post_quantum_client_certificates_combine_as_far_as_a_hello_holds(image, tmp_path):
    """SLH-DSA-256f's certificate has 50 kB. With FrodoKEM-976's 15.6 kB that is over 65,535."""
    modes = "mutual:sphincssha2256fsimple+resumed,mutual:mldsa44+compressed"
    kems = ("--kem", "frodo640aes,frodo976aes")
    pqtls(
        "run",
        *kems,
        "--sig",
        "rsa2048",
        "--chain",
        "web",
        "--mode",
        modes,
        "-n",
        1,
        "--out",
        tmp_path,
    )
    cells = list(summary(tmp_path).values())
    assert [cell["outcome"] for cell in cells] == ["ok", "ok", "unsupported", "ok"]
    assert int(cells[0]["client_hello_bytes"]) > 9616 + 49856
