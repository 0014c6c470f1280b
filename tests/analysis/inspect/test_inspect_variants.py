"""One handshake, captured in many ways. A figure is the same as before, or it is empty."""

import struct
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pqtls.analysis.capture import pcap
from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.inspect import inspect
from tests.support.decoding.captures import ACK, PSH, RST, SYN, Segment, load, save
from tests.support.inspect import fixtures
from tests.support.inspect.tools import DEFINED, PLAIN, figures

pytestmark = [pytest.mark.slow, pytest.mark.untimed]

bench, node, plain = fixtures.bench, fixtures.node, fixtures.plain

SEGMENTS, SECRETS = load("plain")
RAW = "editcap -C 14 -L -T rawip plain out"


def reframed(path, link_type, change):
    capture = pcap.Capture(PLAIN)
    blocks = [
        pcap.packet_block(change(bytes(capture.data[start + 14 : end])), time_ns)
        for time_ns, _, start, end in capture.frames()
    ]
    path.write_bytes(pcap.file_header(link_type, SECRETS) + b"".join(blocks))
    return path


def in_vxlan(ip):
    inner = b"\x08" + bytes(7) + bytes(12) + b"\x08\x00" + ip
    outer = struct.pack("!BxH4xBB2xII", 0x45, 28 + len(inner), 64, 17, 0x0A000001, 0x0A000002)
    return outer + struct.pack("!HHH2x", 50000, 4789, 8 + len(inner)) + inner


def assert_only(row, plain, *known):
    assert figures(row) == {name: plain[name] if name in known else "" for name in DEFINED}


@pytest.mark.parametrize(
    ("link_type", "change"),
    [
        pytest.param(1, lambda ip: bytes(12) + b"\x81\0\0\5\x08\0" + ip, id="vlan"),
        pytest.param(1, lambda ip: bytes(12) + b"\x88\xa8\0\5\x81\0\0\6\x08\0" + ip, id="qinq"),
        pytest.param(113, lambda ip: b"\0\0\0\1\0\6" + bytes(8) + b"\x08\0" + ip, id="cooked"),
        pytest.param(276, lambda ip: b"\x08\0" + bytes(6) + b"\0\1\0\6" + bytes(8) + ip, id="v2"),
        pytest.param(0, lambda ip: b"\2\0\0\0" + ip, id="null"),
        pytest.param(108, lambda ip: b"\0\0\0\2" + ip, id="loop"),
        pytest.param(9, lambda ip: b"\xff\x03\0\x21" + ip, id="ppp"),
        pytest.param(101, in_vxlan, id="vxlan"),
        pytest.param(101, lambda ip: ip[:2] + b"\0\0" + ip[4:], id="length-left-to-offload"),
    ],
)
def test_the_link_type_changes_nothing(link_type, change, bench, plain):
    assert bench.rows(reframed(bench.folder / "out", link_type, change)) == [plain]


@pytest.mark.parametrize("form", ["nsecpcap", "pcap", "snoop"])
def test_the_file_format_changes_no_size(form, bench, plain):
    (keylog := bench.folder / "keys").write_bytes(SECRETS)
    (row,) = bench.rows(bench.shell(f"editcap -F {form} plain out") / "out", keylog)
    for name in DEFINED:  # Some formats keep only microseconds.
        assert float(row[name]) == pytest.approx(float(plain[name]), abs=0.0011)


@pytest.mark.parametrize(
    "script",
    [
        RAW,
        "gzip -n <plain >out",
        "editcap -t 0.00002 plain copy; mergecap -w out plain copy",
        "mergecap -a -w out plain plain",
    ],
)
def test_packing_and_copies_of_packets_change_no_figure(script, bench, plain):
    assert figures(bench.row_of(script), (*DEFINED, "why")) == figures(plain, (*DEFINED, "why"))


def test_copies_are_told_from_retransmissions(bench):
    lossy = PLAIN.with_name("lossy.pcapng")
    doubled = bench.shell("editcap -t 0.00002 lossy copy; mergecap -w out lossy copy", lossy=lossy)
    found = bench.rows(doubled / "out")
    assert [*map(figures, found)] == [*map(figures, bench.rows(lossy))]
    assert all(int(row["retransmissions"]) and "copies" in row["note"] for row in found)


def test_a_reset_that_acknowledges_nothing_is_no_gap_in_the_capture(bench):
    # Its field for the acknowledgement is 0, which lies ahead of these sequence numbers.
    hello = next(s for s in SEGMENTS if s.data)
    opening = [Segment(0, True, SYN, -5000), Segment(10**7, False, SYN | ACK, 0, -4999)]
    opening.append(Segment(10**7, True, ACK | PSH, -4999, 1, hello.data))
    reset = Segment(2 * 10**7, False, RST, 1)
    (row,) = bench.rows(save(bench.folder / "out", [[*opening, reset]]))
    assert row["outcome"] == "failed"
    assert "the server reset the connection" in row["note"]


def test_reused_ports_make_separate_connections(bench, plain):
    script = "editcap -t 5 plain b; editcap -t 9 plain c; mergecap -a -w out c plain b"
    assert [*map(figures, bench.rows(bench.shell(script) / "out"))] == [figures(plain)] * 3


def test_other_traffic_is_left_out_and_counted(bench, plain):
    script = """echo '0 47 45 54 20 2f 0d 0a' >text
        text2pcap -T 1000,80 text tcp; text2pcap -u 1000,53 text udp; text2pcap -l 147 text user
        mergecap -w out plain tcp udp user"""
    inspection = bench.inspect(bench.shell(script) / "out")
    assert [finding.row["server_bytes"] for finding in inspection.findings] == [13460]
    assert "1 TCP connection without a ClientHello" in inspection.warnings[0]


def test_offloaded_segments_are_counted_as_they_crossed_the_link(bench, plain):
    joined = []
    for segment in SEGMENTS:
        last = next((s for s in reversed(joined) if s.from_client == segment.from_client), None)
        follows = last and last.data and segment.data and last.options == segment.options
        if follows and not last.flags & PSH:
            whole = replace(last, flags=segment.flags, data=last.data + segment.data)
            joined[joined.index(last)] = whole
        else:
            joined.append(segment)
    assert max(len(segment.data) for segment in joined) >= 2 * 1448
    (row,) = bench.rows(save(bench.folder / "out", [joined], SECRETS))
    same = ("client_bytes", "server_bytes", "connect_ms", "round_trips", "server_segments", "why")
    assert figures(row, same) == figures(plain, same)
    assert "offload" in row["note"]


@pytest.mark.parametrize("packets", ["1", "2", "1-3"])
def test_without_the_syn_only_the_handshake_is_measured(packets, bench, plain):
    row = bench.row_of(f"editcap plain out {packets}")
    assert_only(row, plain, "client_bytes", "server_bytes", "handshake_ms")
    assert "starts after the SYN" in row["note"]


@pytest.mark.parametrize("one_way_s", [0.025, 0.01])
def test_away_from_the_client_there_are_no_times(one_way_s, bench, plain):
    up = f"tcp.dstport == {plain['server_port']}"
    row = bench.row_of(
        f"""tshark -r plain -Y '{up}' -w up; tshark -r plain -Y '!({up})' -w down
        editcap -t {one_way_s} up later; editcap -t -{one_way_s} down sooner
        mergecap -w both later sooner; editcap --inject-secrets tls,keys both out""",
        keys=written(bench, SECRETS),
    )
    assert_only(row, plain, "client_bytes", "server_bytes", "retransmissions")
    assert "at the server" in row["note"]
    assert row["why_link_ms"] == ""


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("editcap -s 96 plain out", "snap length"),
        ("editcap -s 1000 plain out", "snap length"),
        ("editcap -r plain out 1-8", "unfinished"),
        ("head -c 9000 plain >out", "cut off"),
        ("gzip -n <plain | head -c 9000 >out", "cut off"),
    ],
)
def test_a_partial_capture_is_named_and_gives_no_totals(script, words, bench, plain):
    out = bench.shell(script) / "out"
    (row,) = bench.rows(out, written(bench, SECRETS))
    assert_only(row, plain, "tcp_ms")
    assert row["outcome"] == "incomplete"
    assert words in row["note"]


def test_a_packet_that_the_capture_dropped_is_no_loss(bench):
    third = [n for n, s in enumerate(SEGMENTS, 1) if s.data and not s.from_client][2]
    row = bench.row_of(f"editcap plain out {third}")
    assert row["server_bytes"] == row["wire_bytes"] == row["retransmissions"] == ""
    assert "lacks packets of the server's" in row["note"]


@pytest.mark.parametrize(
    ("script", "words"),
    [
        (": >out", "empty file"),
        ("echo hello >out", "not a capture"),
        ("cp keys out", "is a key log"),
        ("editcap -r plain out 999", "no packets"),
        ("editcap -s 66 plain out", "snap length kept no data"),
        ("editcap plain out 1-7", "began before the capture"),
    ],
)
def test_a_file_without_a_handshake_is_an_error_with_its_cause(script, words, bench):
    with pytest.raises(PqtlsError, match=words):
        bench.inspect(bench.shell(script, keys=written(bench, SECRETS)) / "out")


def written(bench, content):
    (path := bench.folder / "secrets").write_bytes(content)
    return path


def lines_without(word):
    return b"\n".join(line for line in SECRETS.splitlines() if word not in line)


@pytest.mark.parametrize(
    ("keylog", "words"),
    [
        (None, "There are no secrets"),
        (b"CLIENT_RANDOM " + b"0" * 64 + b" " + b"0" * 96, "does not match"),
        (lines_without(b"_HANDSHAKE_"), "lacks this connection's CLIENT_HANDSHAKE"),
        (b"\n".join(line[:-8] + b"0" * 8 for line in SECRETS.splitlines()), "do not decrypt"),
    ],
    ids=["none", "another session's", "partial", "damaged"],
)
def test_without_its_secrets_the_hellos_remain(keylog, words, bench, plain):
    out = bench.shell("editcap --discard-all-secrets plain out") / "out"
    (row,) = bench.rows(out, keylog and written(bench, keylog))
    assert_only(row, plain, "tcp_ms", "retransmissions")
    assert (row["outcome"], row["kem"], row["sig"]) == ("encrypted", "mlkem768", "")
    assert row["server_key_share_bytes"] == "1088"  # FIPS 203
    assert words in row["note"]


def test_without_the_application_secrets_only_the_response_is_missing(bench, plain):
    out = bench.shell("editcap --discard-all-secrets plain out") / "out"
    (row,) = bench.rows(out, written(bench, lines_without(b"SECRET_0")))
    assert_only(row, plain, *(name for name in DEFINED if name != "first_byte_ms"))
    assert "response cannot be found" in row["note"]


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.integers(0, 40), st.integers(-20, 70), st.integers(0, 255))))
def test_damaged_headers_never_raise_anything_but_an_error_for_users(tmp_path, damage):
    content, starts = bytearray(PLAIN.read_bytes()), [f[2] for f in pcap.Capture(PLAIN).frames()]
    for frame, offset, value in damage:
        content[min(starts[frame % len(starts)] + offset, len(content) - 1)] = value
    (tmp_path / "damaged").write_bytes(content)

    def silent_tshark(arguments, capture, _keylog):
        """Finds nothing in any frame, which is quick."""
        row = "\t" * (arguments.count("-e") - 1)
        return [] if "-Y" in arguments else [row for _ in pcap.Capture(capture).frames()]

    try:
        findings = inspect(tmp_path / "damaged", silent_tshark).findings
    except PqtlsError:
        return
    assert all("connect_ms" not in finding.row for finding in findings)
