"""The meter's month from a real run, against plain tshark, and a chip in its client's place."""

import csv
import io
import subprocess
from collections import Counter

import pytest

from pqtls.analysis.budget.costs import Attempts
from pqtls.analysis.budget.device import devices_of
from pqtls.analysis.report.cells import cells_of
from pqtls.analysis.store.bench_results import read_bench
from pqtls.analysis.tables.results import read_run
from tests.support import product
from tests.support.command import pqtls
from tests.support.predict.chip import write_chip

pytestmark = pytest.mark.untimed

LINK = "rtt=20ms,rate=1mbit"


def table(*arguments):
    return list(csv.DictReader(io.StringIO(pqtls(*arguments, "--csv").stdout)))


@pytest.fixture(scope="module")
def run(image, tmp_path_factory):
    folder = tmp_path_factory.mktemp("budget") / "meter"
    pair = ("--kem", "X25519MLKEM768", "--sig", "mldsa65", "--sessions", "cache")
    product.pqtls("run", "meter", *pair, "--link", LINK, "--link", "none", "-n", 5, "--out", folder)
    return folder


def test_the_monthly_bytes_are_a_sum_of_the_capture(image, run):
    command = ["docker", "run", "--rm", "-i", "--network=none", image, "tshark", "-r", "-"]
    command += [
        "-T",
        "fields",
        "-e",
        "tcp.srcport",
        "-e",
        "tcp.dstport",
        "-e",
        "ip.len",
        "-Y",
        "tcp",
    ]
    by_port = Counter()
    for path in run.glob("evidence/0*/capture.pcapng"):
        done = subprocess.run(command, input=path.read_bytes(), capture_output=True, check=True)
        for *ports, size in map(str.split, done.stdout.decode().splitlines()):
            by_port[int(path.parent.name), frozenset(ports)] += int(size)
    months = Counter()
    for row in (row for row in product.measured(run) if row["outcome"] != "disturbed"):
        size = by_port[int(row["block"]), frozenset((row["client_port"], row["server_port"]))]
        months[row["link"]] += size / 5 * (2592 if "resumed" in row["mode"] else 288)
    found = table("budget", run, "--every", "15min", "--resumed", "90%", "--max-missed", "100%")
    assert {row["link"]: int(row["monthly_bytes"]) for row in found} == {
        link: round(size) for link, size in months.items()
    }


def test_a_chip_computes_while_the_certificates_travel(run, tmp_path):
    measured, (chip,) = read_run(run), devices_of([read_bench(write_chip(tmp_path / "chip"))])
    cells = [cell for cell in cells_of([measured]) if cell["mode"] == "mutual"]
    attempts, link = Attempts(measured, cells), measured.manifest.scenario.links[LINK]
    delays = [
        chip.delay(chip.work(c, measured), attempts.script(c, link), link, "first_byte_ms")
        for c in cells
    ]
    shaped_ms, unshaped_ms = (delay.added_ms.min() for delay in delays)
    # The shaped capture gives what the unshaped one does, from which `predict` starts.
    assert shaped_ms == pytest.approx(unshaped_ms, abs=15)
    # It decapsulates while the server's 14,000 bytes arrive, and signs behind 8,192 of its own.
    computing_ms, sending_ms = 320 + 340 + 3 * 80 + 250, 8 * (14_000 + 8192) / 1000
    assert shaped_ms == pytest.approx(computing_ms - sending_ms, abs=40)
