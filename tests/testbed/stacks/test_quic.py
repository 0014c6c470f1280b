"""Real handshakes over QUIC, held against RFC 9000's rules and against plain tshark."""

from functools import cache

import pytest

from tests.support.marks import CERTIFICATE, CERTIFICATE_REQUEST
from tests.support.product import manifest, measured, pqtls, summary
from tests.support.quic.plain_tshark import ends_of, sent_in

pytestmark = pytest.mark.untimed

RTT_MS = 200  # Long enough that a busy host sets off no probe.
LINK = f"rtt={RTT_MS}ms"
SCENARIO = f"""
kems: [x25519, X25519MLKEM768]
sigs: [ed25519, mldsa44]
transports: [tcp, quic]
paddings: [0B, 2400B]
retries: [off, on]
links: [{LINK}]
n: 3
"""
STOPPED = "the server stopped at 3,600 bytes, three times the client's 1,200"


def run(folder, *arguments):
    pqtls("run", *arguments, "--out", folder / "run")
    return folder / "run"


@pytest.fixture(scope="module")
def limits(image, tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    (folder / "limits.yaml").write_text(SCENARIO)
    return run(folder, folder / "limits.yaml")


@pytest.fixture(scope="module")
def modes(image, tmp_path_factory):
    modes = "mutual,resumed,hello-retry,mutual+resumed,early-data,compressed"
    cells = ("--kem", "mlkem768", "--sig", "ecdsap256", "--mode", modes, "--chain", "web")
    settings = ("--cipher", "chacha20,aes128ccm", "--response", "100kB", "--transport", "quic")
    return run(tmp_path_factory.mktemp("modes"), *cells, *settings, "-n", 2)


@pytest.fixture(scope="module")
def wire(image):
    @cache
    def block(folder, number):
        return sent_in(image, folder / f"evidence/{number:06d}/capture.pcapng")

    return lambda folder, row: ends_of(block(folder, int(row["block"])), row)


def over_quic(folder):
    return [row for row in measured(folder) if row["transport"] == "quic"]


def test_quics_own_settings_leave_tcp_its_one_cell_and_its_id(limits):
    pair = [name for name in summary(limits) if name.startswith("x25519-mldsa44")]
    endings = ("", "+quic", "+quic+retry-on", "+quic+padding-2400B", "+quic+padding-2400B+retry-on")
    assert sorted(pair) == sorted(f"x25519-mldsa44{ending}@{LINK}" for ending in endings)


@pytest.mark.parametrize(
    ("cell", "round_trips", "waits"),
    [
        ("X25519MLKEM768-ed25519", 1, 2),  # TCP's own comes first.
        ("X25519MLKEM768-ed25519+quic", 1, 1),
        ("X25519MLKEM768-ed25519+quic+retry-on", 2, 2),
        ("x25519-mldsa44+quic", 2, 2),
        ("x25519-mldsa44+quic+padding-2400B", 1, 1),
        ("x25519-mldsa44+quic+retry-on", 2, 2),  # A Retry lifts the limit.
    ],
)
def test_the_round_trips_are_those_of_rfc_9000(limits, cell, round_trips, waits):
    attempts = [row for row in measured(limits) if row["cell_id"] == f"{cell}@{LINK}"]
    assert float(summary(limits)[f"{cell}@{LINK}"]["round_trips"]) == round_trips
    assert min(float(row["connect_ms"]) for row in attempts) // RTT_MS == waits


def test_why_names_the_amplification_limit_and_the_padding_that_avoids_it(limits):
    cells = summary(limits)
    stopped, padded = (cells[f"x25519-mldsa44+quic{e}@{LINK}"] for e in ("", "+padding-2400B"))
    assert stopped["why"].startswith(f"{STOPPED}, which is QUIC's amplification limit")
    assert float(stopped["padding_to_save_bytes"]) == float(padded["first_flight_bytes"]) == 2400
    assert padded["why"] == padded["padding_to_save_bytes"] == ""
    assert "No padding is enough" not in (limits / "report.html").read_text()


def test_the_bytes_and_datagrams_are_those_of_plain_tshark(limits, wire):
    for row in over_quic(limits):
        client, server = wire(limits, row)
        assert (row["outcome"], server.retries > 0) == ("ok", row["retry"] == "on")
        if server.retries < 2:  # With one for each datagram, plain tshark takes the wrong keys.
            assert int(row["group"]) == server.groups[-1]
            assert int(row["client_bytes"]) == client.crypto_bytes
            assert int(row["server_bytes"]) == server.crypto_bytes
        payload_bytes = count = 0
        for end, sent in (("client", client), ("server", server)):
            payload_bytes += sum(own := sent.datagrams[: int(row[f"{end}_datagrams"])])
            count += len(own)
        assert int(row["wire_bytes"]) == payload_bytes + 28 * count  # IPv4's header, and UDP's.
        if row["retry"] == "off" and row["retransmissions"] == "0":
            parts = ("client_bytes", "server_bytes", "padding_bytes", "quic_overhead_bytes")
            assert sum(int(row[name]) for name in parts) == payload_bytes


def test_the_parts_add_up_and_the_key_share_is_in_the_time(limits):
    for row in over_quic(limits):
        parts = [float(row[name] or 0) for name in row if name.startswith("why_")]
        assert sum(parts) == pytest.approx(float(row["connect_ms"]), abs=0.01)
        lead_ms = float(row["connect_ms"]) - float(row["handshake_ms"])
        assert 0 < lead_ms == pytest.approx(float(row["client_hello_ms"]), abs=0.002)
        assert row["tcp_ms"] == ""


def test_each_ends_stack_and_window_are_recorded(limits):
    for cell in manifest(limits)["cells"]:
        stacks = [(cell.get(f"{end}_quic_stack") or "")[:5] for end in ("client", "server")]
        assert stacks == (["ngtcp", "nginx"] if "+quic" in cell["cell_id"] else ["", ""])
    assert summary(limits)[f"x25519-mldsa44+quic@{LINK}"]["server_window_bytes"] == "131054"


def test_the_tables_are_made_again_from_the_evidence(limits):
    before = [(limits / name).read_text() for name in ("summary.csv", "handshakes.csv")]
    pqtls("report", limits, "--rebuild")
    assert [(limits / name).read_text() for name in ("summary.csv", "handshakes.csv")] == before


def test_each_mode_is_on_the_wire_and_fetches_its_response(modes, wire):
    rows = over_quic(modes)
    assert {row["mode"] for row in rows} == {"mutual", "resumed", "hello-retry", "mutual+resumed"}
    for row in rows:
        client, server = wire(modes, row)
        assert (row["outcome"], row["cipher_suite"]) == ("ok", str(0x1303))
        assert (CERTIFICATE in server.messages) == ("resumed" not in row["mode"])
        assert (CERTIFICATE_REQUEST in server.messages) == (row["mode"] == "mutual")
        assert client.messages.count(1) == 1 + (row["mode"] == "hello-retry")
        assert 100_000 < int(row["application_bytes"]) < 101_000


def test_what_the_stacks_lack_is_unsupported_with_its_reason(modes):
    reasons = {(c["mode"], c["cipher"]): c["reason"] for c in summary(modes).values()}
    assert "no 0-RTT" in reasons["early-data", "chacha20"]
    assert "compresses" in reasons["compressed", "chacha20"]
    assert "cannot decrypt" in reasons["mutual", "aes128ccm"]


@pytest.mark.slow
def test_large_flights_recover_from_lost_datagrams(image, tmp_path):
    """Their certificates have 17, 66 and 190 kB. tshark reads no message of 64 KiB or more."""
    cells = ("--kem", "mlkem768", "--sig", "sphincssha2128fsimple,OV_Is_pkc,OV_III_pkc")
    link = ("--link", "rtt=20ms,loss=3%", "--transport", "quic", "--seed", 1)
    folder = run(tmp_path, *cells, *link, "-n", 25)
    for cell in summary(folder).values():
        rows = [row for row in measured(folder) if row["cell_id"] == cell["cell_id"]]
        assert (cell["outcome"], cell["failures"]) == ("ok", "0")
        assert len({row["certificate_bytes"] for row in rows}) == 1
        assert any("lost datagram of the server's" in row["why"] for row in rows)
    assert "Flattered: the initial window of nginx" in cell["warnings"]
