"""`pqtls run --server` over QUIC, against an nginx that is not the lab's."""

import pytest

from tests.support.audit import servers as started
from tests.support.bytes.plain_tshark import expected, given, of_run
from tests.support.product import manifest, measured, pqtls, summary

pytestmark = [pytest.mark.slow, pytest.mark.untimed]


@pytest.fixture(scope="module")
def run(image, tmp_path_factory):
    with started.servers(image, tmp_path_factory.mktemp("servers")) as servers:

        def measure(name, *flags, status=0):
            folder = tmp_path_factory.mktemp("run")
            server = ("--server", servers.address(name), "--server-name", started.NAME)
            trust = ("--ca", servers.files / "roots.pem", "--sig", "ecdsap256")
            pqtls("run", *server, *trust, *flags, "-n", 2, "--out", folder, status=status)
            return folder

        yield measure


def test_each_transport_has_its_own_survey(image, run):
    folder = run("quic-no-pq", "--kem", "secp256r1,X25519MLKEM768", "--transport", "tcp,quic")
    assert {(c["kem"], c["transport"]): c["outcome"] for c in summary(folder).values()} == {
        ("secp256r1", "tcp"): "ok",
        ("secp256r1", "quic"): "ok",
        ("X25519MLKEM768", "tcp"): "ok",
        ("X25519MLKEM768", "quic"): "unsupported",
    }
    sums = of_run(image, folder)
    for row in measured(folder):
        assert given(row) == expected(sums, row["block"], row)
        assert row["http_status"] == "404"
        assert float(row["first_byte_ms"]) > float(row["connect_ms"])
    assert "Groups refused over QUIC" in (folder / "report.html").read_text()
    assert not any(cell.get("server_quic_stack") for cell in manifest(folder)["cells"])
    assert "TRAFFIC_SECRET_0" not in (folder / "evidence/000001/keys.log").read_text()


def test_the_servers_own_retry_is_seen(run):
    (cell,) = summary(run("quic-retry", "--kem", "x25519", "--transport", "quic")).values()
    assert cell["outcome"] == "ok" and float(cell["retry_bytes"]) > 0


def test_a_server_without_quic_fails_only_those_cells(run):
    folder = run("nginx", "--kem", "x25519", "--transport", "tcp,quic", status=1)
    over_tcp, over_quic = summary(folder).values()
    assert (over_tcp["outcome"], over_quic["outcome"]) == ("ok", "failed")
    assert "UDP" in over_quic["reason"]
