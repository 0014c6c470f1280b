"""Real runs on lossy links, whose slow attempts outlive their turn, their link and their block."""

from collections import defaultdict
from dataclasses import replace
from statistics import median_low

import pytest

from pqtls.analysis.store.evidence import read_block, read_records, read_served
from pqtls.analysis.store.run_folder import block_folders
from pqtls.testbed.engine.toolbox import open_toolbox
from pqtls.testbed.scenario.resolver import resolve
from pqtls.testbed.stacks.client_program import ClientProgram
from pqtls.testbed.topology import lab
from tests.support.in_process import run_here
from tests.support.product import measured, rows, summary

pytestmark = [pytest.mark.slow, pytest.mark.untimed]

RTTS_MS = {"rtt=20ms,loss=10%": 20, "rtt=120ms,loss=10%": 120}
N = 48
FIELDS = ("tcp.srcport", "tcp.dstport", "tcp.flags.fin", "tcp.nxtseq", "tcp.ack")


def run_in_short_blocks(folder, **flags):
    scenario = resolve(kem="x25519", sig="ed25519", lanes="8", seed="3", **flags)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lab, "BLOCK_S", 0.8)
        run_here(scenario, folder)
    return folder


@pytest.fixture(scope="module")
def run(image, tmp_path_factory):
    flags = {"link": list(RTTS_MS), "mode": "full,mutual+resumed", "n": str(N), "timeout": "6s"}
    return run_in_short_blocks(tmp_path_factory.mktemp("stragglers"), **flags)


def span_s(row):
    start_s = float(row["start_s"] or "nan")
    return start_s, start_s + float(row["first_byte_ms"] or "nan") / 1e3


def test_every_attempt_counts_once_and_is_proved(run):
    assert [(cell["outcome"], cell["n"]) for cell in summary(run).values()] == [("ok", str(N))] * 4
    assert {row["failure"] for row in measured(run)} <= {"", "timeout"}


@pytest.mark.parametrize("other", ["block", "link"])
def test_others_go_on_while_a_straggler_is_in_flight(run, other):
    attempts = measured(run)
    assert any(
        span_s(slow)[0] < span_s(row)[0] < span_s(row)[1] < span_s(slow)[1]
        for slow in attempts
        for row in attempts
        if row[other] != slow[other]
    )


def test_a_straggler_keeps_its_own_link(run):
    """A repeated SYN leaves after a whole second, and is answered one round trip later."""
    late = [row for row in measured(run) if float(row["tcp_ms"] or 0) > 1000]
    assert {row["link"] for row in late} == RTTS_MS.keys()
    for link, rtt_ms in RTTS_MS.items():
        trips_ms = [float(row["server_hello_ms"] or "inf") for row in late if row["link"] == link]
        assert rtt_ms <= min(trips_ms) and median_low(trips_ms) < rtt_ms + 100


def test_each_block_holds_its_own_connections_to_the_end_of_their_close(run, image):
    with open_toolbox(image) as toolbox:
        for block in block_folders(run):
            command = ("tshark", "-r", "-", "-T", "fields", *(f"-e{name}" for name in FIELDS))
            text = toolbox.node.run(*command, stdin=(block / "capture.pcapng").read_bytes())
            fins, acks = defaultdict(set), defaultdict(set)
            for source, target, fin, end, ack in map(str.split, text.decode().splitlines()):
                acks[int(target), int(source)].add(ack)
                if fin == "True":
                    fins[int(source), int(target)].add(end)
            batches, served = read_block(block).batches, read_served(block)
            for record in (each for each in read_records(block) if each.total_us < 5e6):
                ports = record.client_port, batches[record.batch].server_port
                assert all(fins[way] & acks[way] for way in (ports, ports[::-1])), ports
                assert record.client_port in served


def test_a_disturbed_block_takes_those_that_overlap_it_along(image, tmp_path, monkeypatch):
    """The stand-in: the kernel cannot be made to drop one packet of a chosen block."""
    report = ClientProgram.report

    def with_a_drop(self, folder):
        first = folder.is_relative_to(tmp_path) and not block_folders(tmp_path)
        return replace(report(self, folder), dropped=int(first))

    monkeypatch.setattr(ClientProgram, "report", with_a_drop)
    run_in_short_blocks(tmp_path, link="rtt=60ms,loss=20%", n=str(N), timeout="2s")
    causes = [read_block(block).disturbed for block in block_folders(tmp_path)]
    assert causes[0].startswith("The capture dropped") and "overlapped" in causes[1]
    (cell,) = summary(tmp_path).values()
    disturbed = [row for row in rows(tmp_path / "handshakes.csv") if row["outcome"] == "disturbed"]
    assert (cell["outcome"], cell["n"]) == ("ok", str(N))
    assert int(cell["disturbed"]) == sum(row["warmup"] == "0" for row in disturbed)


def test_where_nothing_is_lost_a_close_costs_the_same_whatever_follows_it(image, tmp_path_factory):
    """With early data the client sends the last packet, which a change of link must not drop."""
    links = ["rtt=60ms,rate=500kbit", "rtt=60ms,rate=500kbit,loss=0.001%"]
    flags = {"kem": "x25519", "sig": "ed25519", "link": links, "lanes": "1", "n": "4", "seed": "1"}
    tcp, quic = map(tmp_path_factory.mktemp, ("tcp", "quic"))
    run_here(resolve(**flags, mode="early-data"), tcp)
    with open_toolbox(image) as toolbox:
        for block in block_folders(tcp):
            command = ("tshark", "-r", "-", "-Y", "tcp.flags.fin == 1", "-T", "fields")
            capture = (block / "capture.pcapng").read_bytes()
            fins = toolbox.node.run(*command, "-etcp.srcport", "-etcp.dstport", stdin=capture)
            assert len(set(fins.splitlines())) == len(fins.splitlines()) >= 16
    run_here(resolve(**flags, transport="quic"), quic)
    least = defaultdict(list)
    for row in measured(quic):
        least[row["link"]].append(int(row["connection_bytes_up"]))
    assert len({min(sizes) for sizes in least.values()}) == 1
