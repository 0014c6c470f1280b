"""Real runs: how cells take turns, what each turn records, and what is measured again."""

import json
import time
from collections import Counter
from dataclasses import replace
from itertools import groupby, pairwise

import pytest

from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.scenario.resolver import resolve
from pqtls.testbed.stacks.client_program import ClientProgram
from pqtls.testbed.topology import lab_topology
from tests.support import in_process
from tests.support.product import docker, measured, pqtls, rows, run_id_of, start, summary, wait_for

pytestmark = pytest.mark.slow


def run_file(folder, scenario, status=0):
    (file := folder.with_suffix(".yaml")).write_text(json.dumps(scenario))
    pqtls("run", file, "--out", folder, status=status)
    return folder


def run_here(folder, **flags):
    scenario = resolve(**flags)
    in_process.run_here(scenario, folder)
    return folder


def in_order(folder):
    return sorted(measured(folder), key=lambda row: float(row["start_s"]))


@pytest.fixture(scope="module")
def matrix(image, tmp_path_factory):
    scenario = {"kem": "x25519", "sigs": ["ed25519", "rsa3072"], "modes": ["full", "resumed"]}
    scenario |= {"links": ["none", "rtt=20ms"], "n": 24, "lanes": 1}
    return run_file(tmp_path_factory.mktemp("matrix") / "out", scenario)


def test_cells_and_links_take_turns_of_two_handshakes(matrix):
    rounds = [list(own) for _, own in groupby(in_order(matrix), lambda row: row["round"])]
    made = [Counter(row["cell_id"] for row in own) for own in rounds]
    assert made == [dict.fromkeys(summary(matrix), 2)] * 12


def test_only_a_cells_first_turn_and_the_first_after_a_change_of_link_warm_up(matrix):
    attempts = sorted(rows(matrix / "handshakes.csv"), key=lambda row: float(row["start_s"]))
    seen = set()
    for before, row in pairwise([{"link": "", "block": ""}, *attempts]):
        after_idling = (before["link"], before["block"]) != (row["link"], row["block"])
        cold = row["cell_id"] not in seen or (after_idling and row["link"] == "none")
        assert row["warmup"] == str(int(cold))
        seen.add(row["cell_id"])
    # Any other connection, such as one for a ticket, would have used up a port.
    ports = sorted(int(row["client_port"]) for row in attempts)
    assert ports[-1] - ports[0] + 1 == len(ports)


def test_each_turn_has_the_servers_cpu_time_and_both_yardsticks(matrix):
    turns = [list(own) for _, own in groupby(in_order(matrix), lambda r: r["cell_id"] + r["round"])]
    assert all(len({row["server_cpu_ms"] for row in turn}) == 1 for turn in turns)
    assert len({turn[0]["server_cpu_ms"] for turn in turns}) > len(turns) / 2
    for row in measured(matrix):
        assert min(float(row[f"{end}_yardstick_ms"]) for end in ("client", "server")) > 0
        for end in ("client", "server"):
            assert 0 <= float(row[f"{end}_wait_ms"]) <= float(row["connect_ms"]) + 0.001
    # The wire is the witness: the server cannot sign for longer than the client waits for it.
    cells = summary(matrix)
    signing, resuming = (cells[f"x25519-rsa3072{mode}"] for mode in ("", "+resumed"))
    signature_ms = float(signing["server_cpu_ms_p50"]) - float(resuming["server_cpu_ms_p50"])
    assert 0 < signature_ms < float(signing["first_byte_ms_p50"])


def test_more_cells_than_the_lab_holds_run_in_groups_that_start_it_once(
    image, tmp_path, monkeypatch
):
    monkeypatch.setattr(lab_topology, "MAX_SETUPS", 2)
    folder = run_here(tmp_path, kem="x25519,x448,mlkem512,mlkem768", sig="ed25519", n="6")
    assert [row["n"] for row in summary(folder).values()] == ["6"] * 4
    groups = [list(own) for _, own in groupby(in_order(folder), lambda row: row["block"])]
    assert [len({row["cell_id"] for row in own}) for own in groups] == [2, 2]
    assert [{row["round"] for row in own} for own in groups] == [set("123"), set("456")]


@pytest.fixture(scope="module")
def lossy(image, tmp_path_factory):
    """The same cell and seed twice; the second time among others, and so on other ports."""
    home = tmp_path_factory.mktemp("lossy")
    scenario = {"sig": "ed25519", "link": "rtt=20ms,loss=10%", "n": 60, "seed": 3, "timeout": "2s"}
    scenario["lanes"] = 4
    kems = {"alone": ["x25519"], "among": ["x448", "x25519"]}
    return [run_file(home / name, scenario | {"kems": own}) for name, own in kems.items()]


def test_the_same_seed_loses_the_same_packets(lossy):
    if json.loads((lossy[0] / "run.json").read_text())["link_backend"] != "emulator":
        pytest.skip("netem has one seed for each qdisc, and none for a connection")

    def lost_a_syn(folder):
        attempts = (row for row in measured(folder) if row["kem"] == "x25519")
        return [float(row["tcp_ms"] or "inf") > 900 for row in attempts]

    assert lost_a_syn(lossy[0]) == lost_a_syn(lossy[1])
    assert 3 <= sum(lost_a_syn(lossy[0])) <= 22  # 19 % of 60.


def test_the_next_wave_does_not_wait_for_a_straggler(lossy):
    attempts = in_order(lossy[1])
    slow = next(row for row in attempts if float(row["tcp_ms"] or "inf") > 900)
    meanwhile = [row for row in attempts if 0 < float(row["start_s"]) - float(slow["start_s"]) < 1]
    assert {row["kem"] for row in meanwhile} == {"x25519", "x448"}


def test_the_cells_time_limit_does_not_cut_the_fetch_of_its_ticket_short(image, tmp_path):
    scenario = {"kem": "x25519", "sig": "ecdsap256", "mode": "resumed", "n": 400, "seed": 1}
    scenario |= {"link": "rtt=10ms,loss=12%", "timeout": "100ms"}
    (cell,) = summary(run_file(tmp_path / "out", scenario)).values()
    assert (cell["outcome"], cell["n"]) == ("ok", "400")
    assert not any("ticket" in row["reason"] for row in measured(tmp_path / "out"))


def test_a_ticket_is_fetched_without_the_cells_large_response(image, tmp_path):
    flags = ("--kem", "x25519", "--sig", "ed25519", "--mode", "resumed", "--response", "2MB")
    pqtls("run", *flags, "-n", 1, "--out", tmp_path)
    assert [cell["outcome"] for cell in summary(tmp_path).values()] == ["ok"]
    # The warm-up's and the attempt's.
    assert 4e6 < (tmp_path / "evidence/000001/capture.pcapng").stat().st_size < 6e6


def test_refused_early_data_is_timed_and_marked(image, tmp_path):
    """OpenSSL refuses it from a hello that took over 10 s, as it then doubts the ticket's age."""
    flags = ("--kem", "frodo640aes", "--sig", "ed25519", "--mode", "early-data", "-n", 2)
    pqtls("run", *flags, "--link", "rtt=20ms,rate_up=7kbit", "--out", tmp_path)
    (cell,) = summary(tmp_path).values()
    assert (cell["outcome"], cell["early_data_refused"]) == ("ok", "2")
    for row in measured(tmp_path):
        assert (row["early_data_refused"], row["end_of_early_data_bytes"]) == ("1", "0")
        assert float(row["first_byte_ms"]) > float(row["connect_ms"]) > 9616 * 8 / 7


@pytest.mark.parametrize("service", ["client", "server", "link"])
def test_a_block_with_a_pause_is_measured_again(image, tmp_path, service):
    flags = ("--kem", "x25519", "--sig", "ed25519", "--link", "rtt=20ms", "--lanes", 1, "-n", 40)
    process = start("run", *flags, "--out", tmp_path)
    try:
        container = f"pqtls-{wait_for(lambda: run_id_of(process))}-{service}"
        wait_for((tmp_path / "evidence/.partial").exists)
        time.sleep(0.3)
        docker("pause", container)
        time.sleep(1.5)
        docker("unpause", container)
        said = process.communicate(timeout=120)[1]
    finally:
        process.kill()
    assert process.returncode == 0, said
    if service == "link" and "netem" in said:
        return  # The kernel goes on shaping.
    assert "paused for" in said
    (cell,) = summary(tmp_path).values()
    assert (cell["outcome"], cell["n"], cell["failures"]) == ("ok", "40", "0")
    first = [row for row in measured(tmp_path) if row["block"] == "1"]
    assert {(row["outcome"], row["connect_ms"]) for row in first} == {("disturbed", "")}
    assert max(float(row["first_byte_ms"] or 0) for row in measured(tmp_path)) < 1400


def dropping(monkeypatch, blocks):
    """The stand-in: the kernel cannot be made to drop one packet of a chosen block."""
    report, seen = ClientProgram.report, []

    def with_a_drop(self, folder):
        seen.append(folder)
        return replace(report(self, folder), dropped=int(len(seen) <= blocks))

    monkeypatch.setattr(ClientProgram, "report", with_a_drop)


def test_a_packet_that_the_capture_drops_fails_no_cell(image, tmp_path, monkeypatch):
    dropping(monkeypatch, 1)
    cells = summary(run_here(tmp_path, kem="x25519,x448", sig="ed25519", n="5")).values()
    assert [(c["outcome"], c["n"], c["disturbed"]) for c in cells] == [("ok", "5", "5")] * 2


def test_a_capture_that_always_drops_stops_the_run_with_no_figure(image, tmp_path, monkeypatch):
    dropping(monkeypatch, 1000)
    with pytest.raises(PqtlsError, match=r"dropped 1 of.*blocks in a row. Use fewer lanes"):
        run_here(tmp_path, kem="x25519", sig="ed25519", n="2")
    assert {row["outcome"] for row in measured(tmp_path)} == {"disturbed"}
    assert summary(tmp_path) == {}
    assert "unfinished" in pqtls("report", tmp_path).stderr
