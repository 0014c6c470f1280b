"""The decoder against real captures, with the image's tshark."""

import ssl
import tarfile
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO

import pandas as pd
import pytest

from pqtls.analysis.capture import COLUMNS, decode, read_handshakes
from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.engine.tshark import tshark_on
from tests.support.decoding.captures import ACK, FIXTURES, SYN, Segment, container, load, save

pytestmark = pytest.mark.untimed

PHASES = ["client_hello_ms", "server_hello_ms", "server_flight_ms", "client_finish_ms"]
COUNTERS = pd.read_csv(FIXTURES / "client.csv")


@pytest.fixture(scope="module")
def node(image):
    with container(image) as running:
        yield running


@pytest.fixture(scope="module")
def tshark(node):
    return tshark_on(node)


@pytest.fixture(scope="module")
def reference_rows(reference, tshark):
    paths = sorted((reference / "captures").glob("*.pcap"))
    with ThreadPoolExecutor(3) as threads:  # Calls at once must not share a key log.
        tables = threads.map(lambda path: decode(path, tshark, path.with_suffix(".keylog")), paths)
        return pd.concat(tables).set_axis([path.stem for path in paths])


def test_reference_captures_give_their_bytes_times_and_round_trips(reference, reference_rows):
    expected = pd.read_csv(reference / "captures" / "handshakes.csv", index_col="capture")
    expected = expected.drop(columns=["server", "kem", "sig"]).astype(float).sort_index()
    found = reference_rows[expected.columns].astype(float).sort_index()
    pd.testing.assert_frame_equal(found, expected, check_exact=True, check_names=False)
    assert reference_rows["complete"].all()
    assert reference_rows["first_byte_ms"].isna().all()  # Some hold tickets; none a response.
    assert reference_rows["alert"].isna().all()  # All end with close_notify.


def test_reference_captures_give_the_message_sizes_that_the_client_saw(reference, reference_rows):
    columns = {
        "client ClientHello": "client_hello_bytes",
        "server HelloRetryRequest": "hello_retry_bytes",
        "server ServerHello": "server_hello_bytes",
        "server EncryptedExtensions": "encrypted_extensions_bytes",
        "server CertificateRequest": "certificate_request_bytes",
        "server Certificate": "certificate_bytes",
        "server CertificateVerify": "certificate_verify_bytes",
        "server Finished": "server_finished_bytes",
        "client Certificate": "client_certificate_bytes",
        "client CertificateVerify": "client_certificate_verify_bytes",
        "client Finished": "client_finished_bytes",
        "server NewSessionTicket": "ticket_bytes",
    }
    messages = pd.read_csv(reference / "captures" / "messages.csv")
    retry = messages.query("capture == 'hello-retry' and message == 'ServerHello'").index[0]
    messages.loc[retry, "message"] = "HelloRetryRequest"
    messages["column"] = [columns[key] for key in messages["sender"] + " " + messages["message"]]
    expected = messages.pivot_table("bytes", "capture", "column", aggfunc="sum", fill_value=0)
    assert reference_rows[list(columns.values())].to_dict() == expected.to_dict()


def test_algorithms_are_those_that_the_server_chose(reference_rows):
    found = reference_rows[["group", "signature_scheme", "cipher_suite", "listed_groups"]]
    # IANA's numbers. The first client offers x25519 at first; the second signs with Falcon.
    assert list(found.loc["hello-retry"]) == [0x0201, 0x0904, 0x1302, 0]
    assert list(found.loc["mutual-tls"]) == [0x11EC, 0x0905, 0x1302, 0]
    # 48 bytes: the header, the list's length, an empty server_name and 6 + 2 * 16 for groups.
    assert found.loc["mlkem768-mldsa87", "listed_groups"] == 16
    assert pd.isna(found.loc["resumed", "signature_scheme"])
    assert reference_rows.loc["mlkem768-mldsa87", "server_segments"] == 11


def test_a_resumed_handshake_offers_a_ticket_that_an_earlier_one_was_given(tshark):
    given, offered = set(), 0
    for capture in sorted((FIXTURES.parent / "runs/format-1-modes").glob("evidence/*/*.pcapng")):
        for trace in read_handshakes(capture, tshark):
            resumed = trace.end_of(False, "CertificateVerify") is None
            assert (trace.offered_ticket in given) == resumed
            given.update(trace.tickets)
            offered += resumed
    assert offered


@pytest.mark.parametrize("name", ["plain", "lossy"])
def test_bytes_equal_the_socket_counters_and_phases_add_up(name, tshark):
    rows = decode(FIXTURES / f"{name}.pcapng", tshark).set_index("client_port")
    counters = COUNTERS[COUNTERS["capture"] == name].set_index("client_port")
    assert rows["client_bytes"].to_dict() == counters["sent_bytes"].to_dict()
    assert rows["server_bytes"].to_dict() == counters["received_bytes"].to_dict()
    phases = rows[["tcp_ms", *PHASES, "response_ms"]]
    assert (phases >= 0).all(axis=None)
    assert list(phases.sum(axis=1)) == pytest.approx(list(rows["first_byte_ms"]), abs=1e-9)
    assert list(rows[PHASES[1:]].sum(axis=1)) == pytest.approx(list(rows["handshake_ms"]))


def test_an_alert_is_named_whichever_side_sends_it(tshark):
    rows = decode(FIXTURES / "refused.pcapng", tshark)
    assert list(rows["alert"]) == [40, 48]  # handshake_failure; unknown_ca
    assert not rows["complete"].any()
    assert rows["connect_ms"].isna().all()
    assert list(rows["certificate_bytes"].notna()) == [False, True]


def test_without_secrets_only_the_hellos_are_known(tmp_path, tshark):
    row = decode(save(tmp_path / "c", [load("plain")[0]]), tshark).iloc[0]
    assert (row["group"], row["server_hello_bytes"], row["complete"]) == (0x0201, 1178, False)
    assert row[["server_bytes", "certificate_bytes", "first_byte_ms", "listed_groups"]].isna().all()


# With the last two fillings, the certificate's later records begin like CertificateVerify or
# Finished. The first size is just within what tshark reads by itself.
@pytest.mark.parametrize(
    ("filling", "size_bytes"),
    [("ababab", 65_100), ("ababab", 65_400), ("0f0001", 2_900_000), ("140000", 200_000)],
)
def test_a_huge_certificate_is_decoded_whole(filling, size_bytes, tmp_path, node, tshark):
    script = """cd "$(mktemp -d)"; cat >extra.cnf
        openssl req -x509 -newkey ed25519 -noenc -subj /CN=server -keyout key -out crt \\
            -config extra.cnf -extensions extra
        tar -c key crt"""
    extra = f"[extra]\n1.2.3.4=DER:{filling * (size_bytes // 3)}\n".encode()
    with tarfile.open(fileobj=BytesIO(node.run("sh", "-ec", script, stdin=extra))) as tar:
        key, certificate = (tar.extractfile(name).read().decode() for name in ("key", "crt"))
    (tmp_path / "pem").write_text(key + certificate)
    server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.load_cert_chain(tmp_path / "pem")
    server.keylog_filename = tmp_path / "keys"
    hello = first_flight(ssl.create_default_context(), b"", server_hostname="server")
    flight = first_flight(server, hello, server_side=True)

    whole = Segment(3, False, ACK, 1, 1 + len(hello), flight)
    segments = [Segment(0, True, SYN, 0), Segment(1, False, SYN | ACK, 0, 1)]
    segments.append(Segment(2, True, ACK, 1, 1, hello))
    segments += [whole.part(at, at + 1448) for at in range(0, len(flight), 1448)]
    rows = decode(save(tmp_path / "c", [segments, segments[:-2]]), tshark, tmp_path / "keys")
    row, unfinished = rows.iloc[0], rows.iloc[1]
    assert unfinished["certificate_bytes":"ticket_bytes"].isna().all()
    assert row["server_bytes"] == len(flight)
    # RFC 8446, 4.4.2: the header, the context, two lengths and no extensions.
    assert row["certificate_bytes"] == len(ssl.PEM_cert_to_DER_cert(certificate)) + 13
    assert row["signature_scheme"] == 0x0807


def first_flight(context, received, **role):
    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
    incoming.write(received)
    with pytest.raises(ssl.SSLWantReadError):
        context.wrap_bio(incoming, outgoing, **role).do_handshake()
    return outgoing.read()


def test_an_empty_capture_has_the_same_columns_and_types(tmp_path, tshark):
    empty = decode(save(tmp_path / "c", []), tshark)
    assert empty.empty
    assert tuple(empty.columns) == COLUMNS
    assert empty.dtypes.equals(decode(FIXTURES / "plain.pcapng", tshark).dtypes)


def test_a_failing_tshark_is_an_error_with_its_words(tmp_path, tshark):
    (tmp_path / "c").write_bytes(b"not a capture" * 500_000)  # More than the pipes hold.
    with pytest.raises(PqtlsError, match=r"tshark failed.*status 3.*tshark: "):
        tshark(["-n"], tmp_path / "c", None)
    with pytest.raises(PqtlsError, match=r"Cannot read .*absent"):
        decode(FIXTURES / "plain.pcapng", tshark, tmp_path / "absent")


def test_output_that_stops_early_is_an_error(tshark):
    with pytest.raises(PqtlsError, match="tshark answered for"):
        decode(FIXTURES / "plain.pcapng", lambda *call: tshark(*call)[:-1])


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda data: b"", "empty"),
        (lambda data: b"text" + data, "neither pcap nor pcapng"),
        (lambda data: data[:-10], "cut off"),
    ],
)
def test_a_damaged_file_is_named_as_such(edit, words, tmp_path):
    (tmp_path / "c").write_bytes(edit((FIXTURES / "plain.pcapng").read_bytes()))
    with pytest.raises(PqtlsError, match=words):
        decode(tmp_path / "c", None)


@pytest.mark.parametrize("file_format", ["nsecpcap", "pcapng"])
def test_other_file_formats_decode_alike_and_a_snap_length_is_refused(file_format, tmp_path, node):
    original = FIXTURES / "plain.pcapng"
    (tmp_path / "keys").write_bytes(load("plain")[1])

    def converted(*options):
        command = "editcap", "-F", file_format, "--discard-all-secrets", *options, "-", "-"
        (tmp_path / "c").write_bytes(node.run(*command, stdin=original.read_bytes()))
        return decode(tmp_path / "c", tshark_on(node), tmp_path / "keys")

    pd.testing.assert_frame_equal(converted(), decode(original, tshark_on(node)), check_exact=True)
    with pytest.raises(PqtlsError, match="snap length"):
        converted("-s", "200")
