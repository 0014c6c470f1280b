"""Whole capacity runs, as users make them."""

import json
import signal
import time
from functools import partial

import pytest

from pqtls.analysis import load_capacity
from tests.support.capacity.lab import opened_connections
from tests.support.product import docker, pqtls, remains_of, rows, run_id_of, start, wait_for

pytestmark = pytest.mark.slow

SHORT = ("capacity", "--budget", "1s", "--p99", "500ms")


def only_cell(folder):
    (row,) = load_capacity(folder).capacity.to_dict("records")
    assert row["outcome"] == "ok", row["reason"]
    return row


def opened_in(container):
    return opened_connections(partial(docker, "exec", container))


def loading(process, folder):
    """The generator's container, once the memory is weighed and the search has begun."""
    container = f"pqtls-{wait_for(lambda: run_id_of(process))}-client"
    wait_for(lambda: any(folder.glob("capacity/evidence/0*/turns.csv")))
    wait_for(lambda: docker("ps", "--quiet", f"--filter=name={container}"))
    before = opened_in(container)
    wait_for(lambda: opened_in(container) > before + 300)
    return container


def test_no_load_outlives_a_kill_and_the_same_command_resumes(image, tmp_path):
    command = (*SHORT, "--kem", "x25519", "--sig", "rsa4096", "--out", tmp_path)
    for number in (signal.SIGKILL, signal.SIGINT):
        with start(*command) as process:
            container = loading(process, tmp_path)
            process.send_signal(number)
            said = process.communicate()[1]
        if number == signal.SIGKILL:
            wait_for(lambda name=container: b"pqtls-load" not in docker("top", name), 5)
            before = opened_in(container)
            time.sleep(1)
            assert opened_in(container) == before
        else:
            assert "To resume, run:" in said and not remains_of(container.split("-")[1])
    weighed = (tmp_path / "capacity/evidence/000001/turns.json").read_bytes()
    refused = pqtls(*command, "--p99", "1s", status=2).stderr
    assert "--p99" in refused and "--cores" not in refused
    done = pqtls(*command, "--expect", "limited_by=server")
    assert "Resuming the run" in done.stderr and "Cores for 10,000 handshakes" in done.stdout
    assert (tmp_path / "capacity/evidence/000001/turns.json").read_bytes() == weighed
    row = only_cell(tmp_path)
    # libssl alone holds two buffers for the largest record, of 16 KiB, during a handshake.
    assert 2 * 16384 < row["server_memory_bytes"] < 200_000 and row["proved"] >= 8
    assert json.loads((tmp_path / "capacity/capacity.json").read_text())["finished"]


def test_a_generator_that_crashes_gets_a_second_try_and_then_fails_its_cell(image, tmp_path):
    with start(*SHORT, "--kem", "x25519", "--sig", "ecdsap256", "--out", tmp_path) as process:
        for _ in range(2):
            container = loading(process, tmp_path)
            docker("exec", container, "sh", "-c", "kill -SEGV $(pidof pqtls-load)")
        said = process.communicate()[1]
    assert process.returncode == 1 and "Its block is measured again" in said
    (row,) = rows(tmp_path / "capacity/capacity.csv")
    assert (row["outcome"], row["handshakes_per_s"]) == ("failed", "")
    assert "crashed" in row["reason"]


def test_a_starved_generator_gives_a_lower_bound(image, tmp_path):
    with start(*SHORT, "--kem", "x25519", "--sig", "ecdsap256", "--out", tmp_path) as process:
        container = f"pqtls-{wait_for(lambda: run_id_of(process))}-client"
        wait_for((tmp_path / "capacity/evidence/000001").exists)
        docker("update", "--cpu-period=10000", "--cpu-quota=3000", container)
        shown, said = process.communicate()
    assert process.returncode == 0, said
    assert only_cell(tmp_path)["limited_by"] == "client" and "≥ " in shown


def test_all_connections_share_the_links_rate(image, tmp_path):
    """In a latency run, each would have 5 Mbit/s to itself."""
    pqtls(
        *SHORT, "--kem", "x25519", "--sig", "ecdsap256", "--link", "rate=5mbit", "--out", tmp_path
    )
    row = only_cell(tmp_path)
    assert row["limited_by"] == "link" and 8 * row["down_bytes_per_s"] < 5e6 * 1.1
    assert row["cpu_estimate_per_s"] > row["handshakes_per_s"]


def test_other_servers_are_loaded_resumed_and_proved(stack_images, tmp_path):
    cells = ("--kem", "X25519MLKEM768", "--sig", "ecdsap256", "--mode", "mutual+resumed")
    pqtls(*SHORT, *cells, "--server-stack", "go,rustls", "--out", tmp_path)
    found = rows(tmp_path / "capacity/capacity.csv")
    assert [(row["server"], row["outcome"]) for row in found] == [("go", "ok"), ("rustls", "ok")]
    assert all(float(row["server_cpu_ms"]) > 0 and int(row["proved"]) >= 8 for row in found)
    made = (tmp_path / "capacity/samples.csv").read_text()
    pqtls("report", tmp_path, "--rebuild")
    assert (tmp_path / "capacity/samples.csv").read_text() == made
    assert {row["group"] for row in rows(tmp_path / "capacity/samples.csv")} == {str(0x11EC)}
