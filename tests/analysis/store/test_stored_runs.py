"""Runs stored by every released format version must open, whole, in this one.

Release 17575e4 made the folders `format-1-NAME`, with `--seed 1` and these flags. `format-1` and
`format-1-bench` are older, and have fewer columns.

modes       --kem mlkem768 --sig ecdsap256 -n 3, and every --mode
rate        --kem mlkem768 --sig mldsa44 -n 6 --link none --link rtt=20ms,rate=1mbit
response    --kem x25519 --sig ed25519 -n 2 --link none --link rtt=20ms --response 20kB
loss        --kem x25519 --sig mldsa44 -n 12 --link rtt=20ms,loss_down=10%
own-chain   --kem x25519 -n 3, and a --chain from `pqtls certs --sig ecdsap256 --chain web`
shard-1, 2  --kem x25519,mlkem512 --sig ed25519,falcon512 -n 3 --shard I/2
own-server  --kem x25519,mlkem768 --sig ecdsap256 -n 3, against gnutls of own_server/servers.py
two-hosts   --kem mlkem768 --sig ecdsap256 -n 3 --link none --link rtt=20ms, on hosts/rig.py

`format-2-chip` is `pqtls bench --target rp2040,ram=48KiB --kem mlkem768 --sig mldsa87 --budget 2s`.
`format-2-capacity` is `pqtls capacity --kem x25519 --sig rsa4096,mldsa87 --resumed 50%`, with
`--budget 6s`.
"""

import csv
import re
import shutil

import pytest
from typer.testing import CliRunner

from pqtls.analysis import load
from pqtls.analysis.model.manifest import FORMAT_VERSION
from pqtls.analysis.tables.latency import attempts
from pqtls.analysis.tables.latency.summary import COLUMNS as SUMMARY_COLUMNS
from pqtls.testbed.cli.main import app
from tests.conftest import ROOT
from tests.support.product import manifest, pqtls, rows, summary

pytestmark = pytest.mark.untimed

RUNS = ROOT / "tests/fixtures/runs"
STORED = sorted(RUNS.iterdir())
WITH_CELLS = [folder for folder in STORED if manifest(folder)["cells"]]


def each(folders):
    return pytest.mark.parametrize("stored", folders, ids=lambda folder: folder.name)


@pytest.fixture
def command(monkeypatch, tmp_path):
    """In this process, which saves a second of imports each time, and with no Docker."""
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/no.sock")

    def run(*arguments):
        done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.stdout

    return run


def test_every_format_version_has_a_stored_run():
    versions = {manifest(folder)["format_version"] for folder in STORED}
    assert versions == set(range(1, FORMAT_VERSION + 1))


@each(STORED)
def test_a_stored_run_opens_without_docker(command, stored, tmp_path):
    copy = shutil.copytree(stored, tmp_path / "run")
    shown, cells = command("report", copy), summary(stored)
    page = (copy / "report.html").read_text()
    assert all(row["sig"] in shown and cell_id in page for cell_id, row in cells.items())
    assert cells or "mldsa87" in shown
    for name, table in load(copy)._asdict().items():
        expected = rows(stored / f"{name}.csv")
        assert list(table["cell_id"]) == [row["cell_id"] for row in expected]
        assert list(table["server_bytes"].fillna(0)) == [
            float(row["server_bytes"] or 0) for row in expected
        ]


@each(WITH_CELLS)
def test_a_stored_run_compares_equal_to_itself(command, stored):
    cells = list(csv.DictReader(command("compare", stored, stored, "--csv").splitlines()))
    assert len(cells) == len(summary(stored))
    assert all(cell["old_ms"] == cell["new_ms"] for cell in cells)


@each([RUNS / f"format-1-{name}" for name in ("modes", "rate", "response", "own-chain", "shard-1")])
def test_a_stored_run_predicts_each_unshaped_cell(command, stored):
    shown = command("predict", stored, "--link", "rtt=100ms", "--csv")
    predicted = [float(row["predicted_connect_ms"]) for row in csv.DictReader(shown.splitlines())]
    assert len(predicted) == sum(row["link"] == "none" for row in summary(stored).values())
    assert min(predicted) > 200  # TCP's round trip and TLS's.


def test_stored_shards_come_back_in_their_scenarios_order():
    shards = [RUNS / f"format-1-shard-{number}" for number in (2, 1)]
    assert list(load(*shards).summary["cell_id"]) == manifest(shards[0])["scenario"]["cells"]


def corrected(stored, row):
    """The columns of a row in which format 1 was wrong, as a pattern."""
    patterns = []
    # The parts added up to connect_ms, and not to the time in which the cell's cost lies.
    if row.get("mode") in ("mutual", "early-data") or row.get("response_bytes", "0") != "0":
        patterns.append("why.*")
    # A repeat of a lost segment that had left no hole was not counted.
    if "loss" in row.get("link", ""):
        patterns.append("retransmissions")
    return "|".join(patterns) if manifest(stored)["format_version"] == 1 else ""


@pytest.fixture(scope="module")
def rebuilt(image, tmp_path_factory):
    copies = shutil.copytree(RUNS, tmp_path_factory.mktemp("rebuilt") / "runs")
    pqtls("report", *copies.iterdir(), "--rebuild", cwd=copies.parent)
    return copies


@each(STORED)
def test_a_stored_runs_evidence_gives_its_stored_figures_again(rebuilt, stored):
    tables = (stored / "handshakes.csv", stored / "summary.csv", *stored.glob("*/*.csv"))
    for table in (path.relative_to(stored) for path in tables):
        for old, new in zip(rows(stored / table), rows(rebuilt / stored.name / table), strict=True):
            kept = [name for name in old if not re.fullmatch(corrected(stored, old), name)]
            assert {name: new[name] for name in kept} == {name: old[name] for name in kept}


def test_the_manual_describes_every_column():
    described = set(re.findall(r"`(\w+)`", (ROOT / "docs/reference.md").read_text()))
    columns = {re.sub(r"_p\d\d(_low|_high)?$", "", name) for name in SUMMARY_COLUMNS}
    assert (columns | set(attempts.COLUMNS)) - described == set()
