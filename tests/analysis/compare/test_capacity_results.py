"""What is asked of a stored capacity run: its answers, rules, a comparison and its page."""

import csv
import io
import json
import shutil
import subprocess

import pandas as pd
import pytest

from pqtls.analysis import load_capacity
from pqtls.analysis.report.capacity.answers import capacity_cells, cores_for, gain_for
from tests.conftest import ROOT
from tests.support import product
from tests.support.command import WIDE, pqtls
from tests.support.dashboard.browsing import chromium, go, opened, write_page

pytestmark = pytest.mark.untimed

STORED = ROOT / "tests/fixtures/runs/format-2-capacity"
RATES = ["handshakes_per_s", "handshakes_per_s_low", "handshakes_per_s_high"]
BASE, POST_QUANTUM = "x25519-rsa4096", "x25519-mldsa87"

browser = pytest.fixture(scope="module")(chromium)


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(STORED, tmp_path / "run")


def edit(run, name, change):
    path = run / "capacity" / f"{name}.csv"
    table = pd.read_csv(path, keep_default_na=False, na_values=[""])
    change(table)
    table.to_csv(path, index=False)


def test_the_answers_are_what_a_sum_by_hand_gives():
    found = load_capacity(STORED)
    rates = found.capacity.set_index("cell_id")["handshakes_per_s"]
    cells = {cell["cell_id"]: cell for cell in capacity_cells(found)}
    assert cores_for(cells[BASE], 5000).value == pytest.approx(5000 / rates[BASE])
    assert cells[POST_QUANTUM]["cores_ratio"] == pytest.approx(
        rates[BASE] / rates[POST_QUANTUM], rel=0.1
    )
    ratio = cells[BASE]["resumed_ratio"]
    assert ratio == pytest.approx(rates[f"{BASE}+resumed"] / rates[BASE], rel=0.25)
    # Of 100 handshakes, 40 take their whole time, and 60 that over the ratio.
    assert gain_for(cells[BASE], 0.6).value == pytest.approx(100 / (40 + 60 / ratio))


def test_the_terminal_gives_the_cores_for_a_mixed_load_and_bounds_those_of_a_lower_bound(run):
    def starve(table):
        own = table["cell_id"] == POST_QUANTUM
        table.loc[own, [*RATES, "limited_by"]] = 125, 120, 130, "client"

    edit(run, "capacity", starve)
    fleet = pqtls("report", run, columns=WIDE).stdout.partition("Cores for 10,000")[2]
    full, bounded, _, _ = (line.split() for line in fleet.splitlines() if "x25519" in line)
    needed = load_capacity(STORED).capacity.set_index("cell_id")["cores_needed"]
    half_resumed = (needed[BASE] + needed[f"{BASE}+resumed"]) / 2
    assert float(full[full.index("baseline") + 1].lstrip("~")) == pytest.approx(half_resumed, abs=1)
    assert " ".join(bounded[3:6]) == "(at most 80)"


def test_a_samples_bytes_are_those_that_plain_tshark_counts(image):
    sample = product.rows(STORED / "capacity/samples.csv")[0]
    command = ["docker", "run", "--rm", "-i", "--network=none", image, "tshark", "-r", "-"]
    command += ["-Y", f"tcp.dstport=={sample['client_port']}", "-T", "fields", "-e", "ip.len"]
    with (STORED / f"capacity/evidence/{int(sample['block']):06d}/capture.pcapng").open(
        "rb"
    ) as file:
        sizes = subprocess.run(command, stdin=file, capture_output=True, check=True).stdout
    assert int(sample["down_bytes"]) == sum(map(int, sizes.split()))


def test_a_cell_whose_sample_shows_another_group_fails_and_has_no_rate(image, run):
    path = run / "capacity/capacity.json"
    manifest = json.loads(path.read_text())
    manifest["cells"][0]["group"] = 0x17
    path.write_text(json.dumps(manifest))
    assert "The group on the wire is" in product.pqtls("report", run, "--rebuild", status=1).stdout
    first, *others = product.rows(run / "capacity/capacity.csv")
    assert (first["outcome"], first["handshakes_per_s"]) == ("failed", "")
    assert {row["outcome"] for row in others} == {"ok"}


def test_a_rebuild_that_would_lose_a_block_changes_nothing(run):
    shutil.rmtree(sorted((run / "capacity/evidence").glob("0*"))[-1])
    assert "is missing" in pqtls("report", run, "--rebuild", status=2).stderr
    assert load_capacity(run).capacity.equals(load_capacity(STORED).capacity)


@pytest.mark.parametrize("name", ["capacity", "turns"])
def test_a_table_that_has_lost_rows_is_refused(run, name):
    path = run / "capacity" / f"{name}.csv"
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-1]))
    assert f"{name}.csv" in pqtls("report", run, status=2).stderr


def test_rules_are_held_against_the_rates():
    pqtls("check", STORED, "--expect", "handshakes_per_s>=100,outcome=ok,server_memory_bytes<1MB")
    missed = pqtls("check", STORED, "--expect", "handshakes_per_s>=1000000", status=1)
    assert BASE in missed.stdout and "Not met by 4 of 4 cells" in missed.stderr
    assert (
        "capacity.csv has no"
        in pqtls("check", STORED, "--expect", "round_trips<2", status=2).stderr
    )


def test_in_a_folder_with_both_experiments_each_rule_goes_to_its_table(tmp_path):
    both = shutil.copytree(ROOT / "tests/fixtures/runs/format-2", tmp_path / "both")
    shutil.copytree(STORED / "capacity", both / "capacity")
    pqtls("check", both, "--expect", "handshakes_per_s>1,connect_ms_p50>0")
    pqtls("check", both, "--expect", "handshakes_per_s<1,connect_ms_p50>0", status=1)
    said = pqtls("compare", both, both).stderr
    assert "Median " in said and "Handshakes a second, with a threshold" in said


def slowed(run, factor, yardstick):
    def turns(table):
        table["offered_per_s"] /= factor
        table["server_cpu_ms"] *= factor
        table["server_yardstick_ms"] *= yardstick

    def cells(table):
        table[[*RATES, "cpu_estimate_per_s"]] = table[[*RATES, "cpu_estimate_per_s"]] / factor

    edit(run, "turns", turns)
    edit(run, "capacity", cells)


@pytest.mark.parametrize(
    ("factor", "yardstick", "verdict"),
    [(1, 1, "unchanged"), (2, 1, "regression"), (0.5, 1, "improvement"), (2, 2, "unchanged")],
)
def test_compare_calls_a_regression_only_what_the_host_does_not_explain(
    run, factor, yardstick, verdict
):
    slowed(run, factor, yardstick)
    done = pqtls("compare", STORED, run, "--csv", status=int(verdict == "regression"))
    for row in csv.DictReader(io.StringIO(done.stdout)):
        assert row["verdict"] == verdict
        assert float(row["change_percent"]) == pytest.approx(100 / factor - 100, abs=0.01)


def test_a_lower_bound_is_compared_by_cpu_time(run):
    def starve(table):
        table[RATES], table["limited_by"] = table[RATES] / 3, "client"

    edit(run, "capacity", starve)
    rows = list(csv.DictReader(io.StringIO(pqtls("compare", STORED, run, "--csv").stdout)))
    assert {(row["metric"], row["verdict"]) for row in rows} == {
        ("cpu_estimate_per_s", "unchanged")
    }


def test_a_slower_server_behind_a_full_link_is_a_regression(run, tmp_path):
    def by_link(table):
        table["limited_by"] = "link"

    def dearer(table):
        table["server_cpu_ms"] *= 3

    def lower(table):
        table["cpu_estimate_per_s"] /= 3

    edit(run, "capacity", by_link)
    new = shutil.copytree(run, tmp_path / "new")
    edit(new, "turns", dearer)
    edit(new, "capacity", lower)
    assert "4 regression" in pqtls("compare", run, new, status=1).stderr


@pytest.mark.parametrize("yardstick", [1, 3])
def test_a_rate_that_the_link_has_come_to_limit_is_a_regression_on_any_host(run, yardstick):
    def turns(table):
        table["offered_per_s"] /= 3
        table[["server_cpu_ms", "server_yardstick_ms"]] *= yardstick

    def cells(table):
        table[RATES], table["limited_by"] = table[RATES] / 3, "link"
        table["cpu_estimate_per_s"] /= yardstick
        table["server_busy_share"] *= yardstick / 3
        table["link_busy_share"] = 1.1

    edit(run, "turns", turns)
    edit(run, "capacity", cells)
    done = pqtls("compare", STORED, run, "--csv", status=1)
    found = {(row["metric"], row["verdict"]) for row in csv.DictReader(io.StringIO(done.stdout))}
    assert found == {("handshakes_per_s", "regression")}


def test_a_link_that_is_blamed_beside_a_nearly_full_server_makes_no_slow_host_a_regression(run):
    def blame(table):
        table["limited_by"], table["server_busy_share"] = "link", 0.88

    slowed(run, 2, 2)
    edit(run, "capacity", blame)
    assert "4 unchanged" in pqtls("compare", STORED, run).stderr


def test_a_fall_behind_a_full_link_is_shown_even_if_it_is_not_certain(run):
    def at_once(table):
        table["start_s"] = table["start_s"].min() + table.index / 1000

    def fill(table):
        table[RATES] *= 0.7
        table["limited_by"], table["link_busy_share"] = "link", 1.1

    edit(run, "turns", at_once)
    edit(run, "capacity", fill)
    rows = csv.DictReader(io.StringIO(pqtls("compare", STORED, run, "--csv").stdout))
    assert {round(float(row["change_percent"])) for row in rows} == {-30}


@pytest.mark.parametrize(
    ("factor", "busy", "verdict"),
    [(1.8, 0.4, "uncertain"), (1.8, 1, "regression"), (3, 0.4, "regression")],
)
def test_cpu_time_from_a_core_that_idled_is_not_taken_for_a_slower_server(
    run, factor, busy, verdict
):
    def starve(table):
        table["limited_by"] = "client"

    def idle(table):
        table["server_busy_share"] *= busy

    slowed(run, factor, 1)
    edit(run, "capacity", starve)
    edit(run, "turns", idle)
    done = pqtls("compare", STORED, run, status=int(verdict == "regression"))
    assert f"4 {verdict}" in done.stderr


def test_a_fall_to_no_rate_at_all_is_a_regression(run):
    def stall(table):
        table[RATES], table["limited_by"], table["cpu_estimate_per_s"] = 0, "link", None

    edit(run, "capacity", stall)
    assert "4 regression" in pqtls("compare", STORED, run, status=1).stderr


@pytest.mark.parametrize(("factor", "verdict"), [(1.3, "too few attempts"), (4, "regression")])
def test_a_run_too_short_for_intervals_shows_only_a_gross_change(run, factor, verdict):
    def at_once(table):
        table["start_s"] = table["start_s"].min() + table.index / 1000

    slowed(run, factor, 1)
    edit(run, "turns", at_once)
    assert f"4 {verdict}" in pqtls("compare", STORED, run, status=int(factor > 2)).stderr


def test_the_folder_that_a_run_prints_can_be_passed_on():
    pqtls("check", STORED / "capacity", "--expect", "cores_needed<1000")
    assert "4 unchanged" in pqtls("compare", STORED / "capacity", STORED).stderr


def test_a_capacity_run_is_not_compared_with_a_latency_run():
    said = pqtls("compare", STORED, ROOT / "tests/fixtures/runs/format-2", status=2).stderr
    assert "has no capacity run" in said


def test_the_page_answers_for_the_readers_own_load(browser, run):
    rate = load_capacity(run).capacity.set_index("cell_id")["handshakes_per_s"][BASE]
    with opened(browser, write_page(run)) as page:
        assert page.locator("main figure svg").count() == 3
        page.fill("[name=rate_per_s]", str(20.1 * rate))
        page.fill("[name=resumed_share]", "0")
        _, cores, against, mixed, gain = (
            page.locator("#capacity-fleet tbody tr").first.locator("td").all_inner_texts()
        )
        assert (cores.split()[0], against, gain.split("×")[0].lstrip("~")) == (
            "20",
            "baseline",
            "1.00",
        )
        assert mixed.lstrip("~") == "20"
        assert "The baseline, X25519 × RSA-4096, needs 20 cores." in page.inner_text(".lead")
        go(page, "Environment")
        assert "reuses key shares" in page.inner_text("#capacity-facts")


def test_the_charts_are_exported(run, tmp_path):
    pqtls("report", run, "--export", tmp_path / "out", "--format", "svg")
    assert "RSA-4096" in (tmp_path / "out/load-p99_plain.svg").read_text()
    assert len(list((tmp_path / "out").iterdir())) == 6
