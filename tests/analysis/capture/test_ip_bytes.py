"""The sum of a connection's IP bytes: on made-up packets, in stored runs, and in `inspect`."""

import shutil
import struct
from pathlib import Path

import pytest
from hypothesis import given as for_any
from hypothesis import strategies as st

from pqtls.analysis import load
from pqtls.analysis.capture import pcap
from pqtls.analysis.capture.ip_bytes import bytes_by_ports
from pqtls.analysis.capture.packets import RawDatagram
from pqtls.analysis.capture.quic.diagnosis import connections_in
from pqtls.analysis.tables.results import read_run, run_warnings
from tests.support.bytes.plain_tshark import BYTES, expected, given, ip_bytes_in
from tests.support.command import pqtls

pytestmark = pytest.mark.untimed

RUNS = Path(__file__).parents[2] / "fixtures/runs"
SYN, ACK, RST, FIN = 2, 16, 4, 1


def packet(ports, up, size, flags, *, udp=False, ipv6=False, fragment=0):
    """An Ethernet frame, padded as a short one is, and its IP length."""
    ends = [bytes([n]) * (16 if ipv6 else 4) for n in ((1, 2) if up else (2, 1))]
    body = struct.pack("!HH", *(ports if up else ports[::-1]))
    body += bytes(4) + bytes([0xC0 if flags == SYN else 0x40]) if udp else bytes(8) + b"\x50"
    body += bytes([flags]) + bytes(6 + size)
    protocol = 17 if udp else 6
    if ipv6:
        header = struct.pack("!IHBB", 6 << 28, len(body), protocol, 64)
    else:
        header = struct.pack("!BxH2xHBB2x", 0x45, 20 + len(body), fragment, 64, protocol)
    ip = header + b"".join(ends) + body
    return (bytes(12) + (b"\x86\xdd" if ipv6 else b"\x08\x00") + ip).ljust(60, b"\0"), len(ip)


def summed(folder, frames, opened, more=0):
    path = folder / "capture"
    path.write_bytes(pcap.file_header(1, b"") + b"".join(map(pcap.packet_block, frames)))
    return bytes_by_ports(pcap.Capture(path), set(opened), len(frames) + more)


# The last has the same port at both ends.
PORTS = ((5000, 443), (443, 5001), (443, 443))
PACKETS = st.tuples(
    st.sampled_from(PORTS), st.booleans(), st.integers(0, 1400), st.sampled_from((ACK, RST, FIN))
)


@for_any(
    st.lists(PACKETS, max_size=5), st.lists(PACKETS, max_size=30), st.booleans(), st.booleans()
)
def test_all_from_the_first_packet_on_counts_whatever_it_is(
    tmp_path_factory, left_over, later, udp, ipv6
):
    own = [*((ports, True, 0, SYN) for ports in PORTS), *later, (PORTS[0], True, 0, SYN)]
    made = [packet(*each, udp=udp, ipv6=ipv6) for each in (*left_over, *own)]
    wanted = {ports: [0, 0] for ports in PORTS}
    for (ports, up, *_), (_, size) in zip(own, made[len(left_over) :], strict=True):
        wanted[ports][not up] += size
    found = summed(tmp_path_factory.getbasetemp(), [frame for frame, _ in made], PORTS)
    assert {ports: list(sizes) for ports, sizes in found.items()} == wanted


def test_a_sum_that_lacks_packets_is_not_given(tmp_path):
    frames = [packet(ports, True, 0, SYN)[0] for ports in PORTS[:2]]
    assert summed(tmp_path, frames, PORTS, more=1) == {}
    frames.append(packet(PORTS[0], False, 1400, ACK, fragment=0x2000)[0])
    assert summed(tmp_path, frames, PORTS) == {PORTS[1]: (40, 0)}


@pytest.mark.parametrize("interfaces", [1, 2])
def test_a_quic_close_that_is_sent_twice_counts_twice_and_another_interfaces_copy_does_not(
    interfaces,
):
    initial = b"\xc0\x00\x00\x00\x01\x01a\x01b\x00\x02xy"  # RFC 9000, 17.2.2.
    sent = [(initial, 1228), (b"\x40aclose", 70), (b"\x40aclose", 70)]
    datagrams = [
        RawDatagram(time, b"client", b"server", size, len(data), data)
        for time, (data, size) in enumerate(sent)
    ]
    (connection,) = connections_in(datagrams * interfaces)
    assert connection.ip_bytes == (1228 + 2 * 70, 0)


def test_stored_runs_get_what_plain_tshark_gives(image):
    names = ("format-1-loss", "format-1-own-server", "format-2")
    captures = {
        f"{name}-{int(path.parent.name)}": path
        for name in names
        for path in (RUNS / name).glob("evidence/0*/capture.pcapng")
    }
    sums = ip_bytes_in(image, captures)
    for name in names:
        cells, attempts = load(RUNS / name)
        for row in attempts.to_dict("records"):
            assert given(row) == expected(sums, f"{name}-{row['block']}", row)
        means = attempts[attempts["warmup"] == 0].groupby("cell_id")[list(BYTES)].mean()
        found = cells.set_index("cell_id").loc[means.index, list(BYTES)]
        assert found.to_numpy() == pytest.approx(means.to_numpy(), abs=0.006)


def test_a_sum_without_the_headers_that_an_offload_merged_comes_with_a_warning():
    for name, merged in (("format-1-own-server", True), ("format-1", False)):
        texts = run_warnings([read_run(RUNS / name)])
        assert any("connection_bytes lacks their headers" in text for text in texts) == merged


@pytest.mark.parametrize("lost", ["evidence", "handshakes.csv", "capture"])
def test_an_old_run_without_its_evidence_still_opens_and_meets_no_rule_on_them(tmp_path, lost):
    folder = shutil.copytree(RUNS / "format-1-loss", tmp_path / "run")
    rule = ("--expect", "connection_bytes<=9kB")
    pqtls("check", folder, *rule)
    if lost == "capture":
        capture = folder / "evidence/000001/capture.pcapng"
        capture.write_bytes(capture.read_bytes()[:-10])
    else:
        (folder / lost).rename(tmp_path / lost)
    assert read_run(folder).summary[list(BYTES)].isna().all(axis=None)
    assert "empty (no capture shows" in pqtls("check", folder, *rule, status=1).stdout
