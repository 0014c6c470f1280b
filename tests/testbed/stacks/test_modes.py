"""Each mode, cipher suite and response size in real runs, with its mark found on the wire."""

import statistics
from dataclasses import replace
from types import SimpleNamespace

import pytest

from pqtls.analysis.model.mode import Mode
from pqtls.analysis.why import PART_COLUMNS, Cause, ladders
from pqtls.analysis.why.tcp.words import words
from pqtls.testbed.scenario.resolver import resolve
from pqtls.testbed.stacks.config import config_of
from pqtls.testbed.topology import lab_topology
from tests.support.in_process import run_here
from tests.support.marks import (
    CERTIFICATE,
    CERTIFICATE_REQUEST,
    CERTIFICATE_VERIFY,
    COMPRESSED_CERTIFICATE,
    EARLY_DATA_EXTENSION,
    END_OF_EARLY_DATA,
    PRE_SHARED_KEY_EXTENSION,
    RETRY_RANDOM,
    wire_of,
)
from tests.support.product import measured, pqtls, summary

RTT_MS = 60
MODES = ("full", "mutual", "resumed", "early-data", "hello-retry", "compressed")
LARGE_CLIENT = "mutual:sphincssha2128fsimple"


def run(tmp_path_factory, *flags):
    folder = tmp_path_factory.mktemp("modes") / "run"
    pqtls("run", *flags, "--out", folder)
    return folder


@pytest.fixture(scope="module")
def folder(image, tmp_path_factory):
    return run(
        tmp_path_factory,
        *("--kem", "mlkem768", "--sig", "rsa2048", "--chain", "web", "--link", f"rtt={RTT_MS}ms"),
        *("--mode", f"all,{LARGE_CLIENT},hello-retry:frodo640aes", "--response", "none,100kB"),
        *("-n", 3),
    )


@pytest.fixture(scope="module")
def cells(folder):
    return {(c["mode"], int(c["response_bytes"])): c for c in summary(folder).values()}


@pytest.fixture(scope="module")
def wires(image, folder):
    """By mode, for every measured attempt."""
    wire, found = wire_of(image, folder), {}
    for row in measured(folder):
        found.setdefault(row["mode"], []).append(wire(row))
    assert {len(each) for each in found.values()} == {6}
    return found


@pytest.fixture(scope="module")
def others(image, tmp_path_factory):
    return run(
        tmp_path_factory,
        *("--kem", "mlkem768", "--sig", "mldsa44", "--cipher", "all", "-n", 2),
        *("--mode", "full,early-data,compressed,mutual:ov_is,hello-retry:mlkem768"),
    )


def fastest_ms(folder, mode, column):
    """A busy host only adds time."""
    return min(float(row[column]) for row in measured(folder) if row["mode"] == mode)


def test_every_mode_completes_and_names_its_server(cells):
    assert [cell["reason"] for cell in cells.values()] == [""] * 16
    assert {mode: cells[mode, 0]["server"] for mode in MODES} == dict.fromkeys(MODES, "nginx") | {
        "compressed": "openssl s_server"
    }
    assert cells["compressed", 0]["lanes"] == "1"
    assert cells["resumed", 100_000]["cell_id"] == "mlkem768-rsa2048+resumed+web+100kB@rtt=60ms"


def test_a_full_handshake_has_no_other_modes_mark(wires):
    for client, server in wires["full"]:
        assert (client.messages, server.messages) == ([1, 20], [2, 8, 11, 15, 20])


def test_mutual_has_a_certificate_request_and_the_clients_own_signature(wires, cells):
    for client, server in wires["mutual"] + wires[LARGE_CLIENT]:
        assert CERTIFICATE_REQUEST in server.messages
        assert client.messages == [1, CERTIFICATE, CERTIFICATE_VERIFY, 20]
    # RSA-2048, and SLH-DSA-128f of FIPS 205, each after 8 bytes of header, scheme and length.
    sizes = [cells[m, 0]["client_certificate_verify_bytes"] for m in ("mutual", LARGE_CLIENT)]
    assert sizes == [str(8 + 256), str(8 + 17088)]


def test_resumed_has_no_certificate_but_a_new_key_exchange(wires, cells):
    for client, server in wires["resumed"]:
        assert not {CERTIFICATE, CERTIFICATE_VERIFY} & set(server.messages)
        assert PRE_SHARED_KEY_EXTENSION in server.extensions
        assert EARLY_DATA_EXTENSION not in client.extensions
    cell = cells["resumed", 0]
    assert (cell["certificates"], cell["server_key_share_bytes"]) == ("0", "1088")


def test_early_data_is_accepted_and_kept_out_of_the_clients_bytes(wires, cells):
    for client, server in wires["early-data"]:
        assert CERTIFICATE not in server.messages
        assert EARLY_DATA_EXTENSION in server.extensions
        assert END_OF_EARLY_DATA in client.messages
    early, resumed = cells["early-data", 0], cells["resumed", 0]
    sealed = 5 + 1 + 16
    assert int(early["early_data_bytes"]) == len("GET / HTTP/1.1\r\nHost: server\r\n\r\n") + sealed
    # An empty extension, and a message that is all header.
    assert int(early["client_bytes"]) == int(resumed["client_bytes"]) + 4 + 4 + sealed


def test_hello_retry_has_a_retry_request_and_two_key_shares(wires, cells):
    for client, server in wires["hello-retry"]:
        assert server.randoms[0] == RETRY_RANDOM
        assert client.messages == [1, 1, 20]
    assert cells["hello-retry", 0]["client_key_share_bytes"] == str(32 + 1184)
    assert cells["hello-retry:frodo640aes", 0]["client_key_share_bytes"] == str(9616 + 1184)


def test_compressed_has_a_compressed_certificate_that_is_smaller(wires, cells):
    for _, server in wires["compressed"]:
        assert server.messages == [2, 8, COMPRESSED_CERTIFICATE, 15, 20]
    compressed, full = (int(cells[mode, 0]["certificate_bytes"]) for mode in ("compressed", "full"))
    assert 6 * 256 < compressed < full  # Two keys and four signatures, which cannot shrink.


@pytest.mark.parametrize(
    ("mode", "handshake", "first_byte"),
    [
        ("full", 1, 3),
        ("mutual", 1, 3),
        ("resumed", 1, 3),
        ("early-data", 1, 2),
        ("hello-retry", 2, 4),
        ("compressed", 1, 3),
    ],
)
def test_each_mode_takes_the_round_trips_of_rfc_8446(folder, cells, mode, handshake, first_byte):
    assert cells[mode, 0]["round_trips"] == cells[mode, 100_000]["round_trips"] == str(handshake)
    assert fastest_ms(folder, mode, "first_byte_ms") > first_byte * RTT_MS
    after_finished = max(fastest_ms(folder, mode, "response_ms"), 0) // RTT_MS
    assert 1 + handshake + after_finished == first_byte


def test_a_response_is_timed_to_its_last_byte(folder):
    for row in measured(folder):
        assert 0 < int(row["application_bytes"]) - int(row["response_bytes"]) < 300
        assert (row["last_byte_ms"] == row["first_byte_ms"]) == (row["response_bytes"] == "0")
    # 70 segments in windows of 10, 20 and 40 or a little more: two further round trips, or three.
    large = [row for row in measured(folder) if row["response_bytes"] != "0"]
    rest_ms = [float(row["last_byte_ms"]) - float(row["first_byte_ms"]) for row in large]
    assert statistics.median(rest_ms) > 1.5 * RTT_MS
    assert min(rest_ms) < 4 * RTT_MS


def test_the_parts_add_up_in_every_mode_and_the_link_gets_its_round_trips(folder):
    for row in measured(folder):
        parts = [float(row[column]) for column in PART_COLUMNS]
        time = "first_byte_ms" if row["mode"].startswith(("mutual", "early")) else "connect_ms"
        time = time if row["response_bytes"] == "0" else "last_byte_ms"
        assert sum(parts) == pytest.approx(float(row[time]), abs=1e-6)
    for mode in MODES:
        trips = 3 if mode in ("hello-retry", "mutual") else 2
        assert fastest_ms(folder, mode, "why_link_ms") == pytest.approx(trips * RTT_MS, rel=0.1)
        assert fastest_ms(folder, mode, "why_loss_ms") == 0


def test_the_words_name_a_retry_and_a_large_client_certificate(cells):
    plain = [mode for mode in MODES if mode != "hello-retry"]
    assert [cells[mode, 0]["why"] for mode in plain] == [""] * 5
    for mode in plain:
        assert cells[mode, 100_000]["why"].startswith("the response exceeds the server's window")
    assert cells["hello-retry", 0]["why"].startswith("a HelloRetryRequest asks")
    assert cells[LARGE_CLIENT, 0]["why"].startswith("the client's certificate makes 2")


def test_the_ladder_has_each_modes_messages(folder, cells):
    found = ladders(folder)

    def carried(mode):
        arrows = found[cells[mode, 0]["cell_id"]]["median"].arrows
        return {(arrow.from_client, name) for arrow in arrows for name in arrow.messages}

    assert {(False, "CertificateRequest"), (True, "CertificateVerify")} <= carried("mutual")
    assert carried("full") - carried("resumed") == {
        (False, "Certificate"),
        (False, "CertificateVerify"),
    }
    assert {(True, "EarlyData"), (True, "EndOfEarlyData")} <= carried("early-data")
    assert (False, "HelloRetryRequest") in carried("hello-retry")
    assert (False, "CompressedCertificate") in carried("compressed")
    waits = found[cells["mutual", 0]["cell_id"]]["median"].waits
    assert Cause.CLIENT_SIGN in [wait.cause for wait in waits]


def test_each_cipher_suite_is_on_the_wire(image, others):
    wire = wire_of(image, others)
    suites = {(row["cipher"], *wire(row)[1].suites) for row in measured(others)}
    # RFC 8446, B.4.
    expected = {"aes128gcm": 0x1301, "aes256gcm": 0x1302, "chacha20": 0x1303, "aes128ccm": 0x1304}
    assert suites == set(expected.items())
    assert [row["reason"] for row in measured(others)] == [""] * 4 * 2 * 2


def test_a_chain_that_openssl_cannot_compress_gets_an_estimate(others):
    cells = summary(others)
    cell, plain = cells["mlkem768-mldsa44+compressed"], cells["mlkem768-mldsa44"]
    assert (cell["outcome"], cell["certificate_bytes"]) == ("unsupported", "")
    assert "Estimate: zlib" in cell["reason"]
    assert f"from {int(plain['certificate_bytes']):,} to" in cell["reason"]
    # A key and a signature, FIPS 204, are nearly all of it.
    assert 0.98 * (1312 + 2420) < int(cell["compressed_estimate_bytes"]) < 4100


@pytest.mark.parametrize(
    ("mode", "said"), [("mutual:OV_Is", "at most 102,404"), ("hello-retry:mlkem768", "nothing to")]
)
def test_a_mode_that_cannot_be_had_is_unsupported(others, mode, said):
    cell = next(c for c in summary(others).values() if c["mode"].lower() == mode.lower())
    assert cell["outcome"] == "unsupported"
    assert said in cell["reason"]


# The cell's mode and chain, those that the two ends are then given, and what the cell must say.
SWAPS = [
    ("mutual", "leaf", "full", "lacks a CertificateRequest"),
    ("resumed", "leaf", "full", "shows a Certificate,"),
    ("early-data", "leaf", "resumed", "lacks early data"),
    ("hello-retry", "leaf", "full", "lacks a HelloRetryRequest"),
    ("compressed", "web", "full", "lacks a CompressedCertificate"),
    ("full", "leaf", "hello-retry", "shows a HelloRetryRequest"),
    ("mutual+resumed", "leaf", "resumed", "In the handshake that gave the ticket"),
    ("mutual:ed448+resumed", "leaf", "mutual+resumed", "ticket, the client signature scheme"),
    ("mutual+hello-retry", "leaf", "mutual", "lacks a HelloRetryRequest"),
    ("mutual+compressed", "web", "compressed", "lacks a CertificateRequest"),
    ("mutual:ed448", "leaf", "mutual", "client signature scheme on the wire is ed25519"),
]


@pytest.fixture(scope="module")
def swapped(image, tmp_path_factory):
    (plain,) = resolve(kem="mlkem768", sig="ed25519").cells
    given = {
        replace(plain, mode=Mode.named(mode), chain=chain): other for mode, chain, other, _ in SWAPS
    }
    wrong_chain, wrong_suite = (
        replace(plain, chain="intermediate"),
        replace(plain, cipher="chacha20"),
    )

    def ends(cell, chains):
        if cell in given:
            return config_of(replace(cell, mode=Mode.named(given[cell])), chains)
        expected = config_of(cell, chains).certificate_bytes
        return replace(config_of(plain, chains), certificate_bytes=expected)

    folder = tmp_path_factory.mktemp("swapped")
    scenario = resolve(kem="mlkem768", sig="ed25519", n="2")
    scenario = replace(scenario, cells=(*given, wrong_chain, wrong_suite))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lab_topology, "config_of", ends)
        run_here(scenario, folder)
    return list(summary(folder).values())


def test_a_handshake_that_is_not_the_cells_fails_it_and_gives_no_figure(swapped):
    reasons = [*(swap[-1] for swap in SWAPS), "but its chain has", "0x1302, not chacha20"]
    for cell, said in zip(swapped, reasons, strict=True):
        assert said in cell["reason"]
        assert (cell["outcome"], cell["connect_ms_p50"], cell["server_bytes"]) == ("failed", "", "")


def test_a_clients_certificate_meets_the_window_that_its_key_share_has_widened():
    hello = SimpleNamespace(name="ClientHello")
    handshake = SimpleNamespace(messages=[hello], packets=[], end_of=lambda *_: None)
    # No Fast Open, no hold by Nagle's algorithm, and no loss.
    walk = SimpleNamespace(
        packets=[SimpleNamespace(end=0, from_client=True, opening=True)],
        sent=([], []),
        hello_bytes=0,
        client_bytes=0,
        server_bytes=0,
        syn_data_refused=False,
        overtaken=(),
    )
    causes = {Cause.CLIENT_WINDOW, Cause.SERVER_WINDOW}
    # A real frodo1344aes x OV_Is_pkc handshake: 10 + 5, 10 + 20 + 40 + 41, and 25 + 23 segments.
    said = words(handshake, [15, 48], [111], 10, 6, causes, walk).split("; ")
    assert said[1:] == [
        "the server's 111 segments exceed the initial window of 10 (+3 round trips)",
        "the client's certificate makes 48 segments, which exceed a window that has grown to "
        "about 25 (+1 round trip)",
    ]
