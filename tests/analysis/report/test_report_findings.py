"""The findings, and the rest of the report's model, on runs whose figures the tests choose."""

import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pqtls.analysis.model.algorithms import shipped_catalogue
from pqtls.analysis.report.compared import Comparisons
from pqtls.analysis.report.model import build
from pqtls.analysis.tables.results import read_run
from tests.support.dashboard.reading import said_in
from tests.support.dashboard.runs import around, cell, mixed, write_run
from tests.support.product import manifest


@pytest.fixture
def report_of(tmp_path):
    def make(*runs, **options):
        folders = [write_run(tmp_path / f"run{i}", run, **options) for i, run in enumerate(runs)]
        return build([read_run(folder) for folder in folders])

    return make


def test_each_finding_heads_the_view_that_it_belongs_to(report_of):
    report = report_of(mixed())
    topics = {view: [each.topic for each in own] for view, own in report.views[0].findings.items()}
    assert topics["size"] == topics["time"] == ["Level 3"]
    assert (topics["why"], topics["answer"]) == (["Main causes", "Round trips"], ["Left out"])
    found = said_in(report)
    assert "link waits (76.50 ms) and server CPU (25.50 ms)" in found["Main causes"]
    assert found["Level 3"] == (
        "mlkem768 × falcon1024 is the smallest, at 7,000 bytes. "
        "mlkem768 × mldsa65 is the fastest, and takes 102.00 ms to connect."
    )
    assert "mlkem768 × mldsa87" in found["Round trips"]
    assert "11 segments exceed the initial window of 10" in found["Round trips"]
    assert "Failed: bikel3 × mldsa65. Unsupported: mceliece348864 × mldsa65." in found["Left out"]


def test_cells_that_take_turns_at_being_faster_are_not_ranked(report_of):
    cells = [
        cell("x25519", "ecdsap256", around(99.5, 5), 1000),
        cell("mlkem768", "mldsa87", around(100, 5), 15000),
        cell("mlkem768", "mldsa65", around(101, 5)[::-1], 11000),
    ]
    found = said_in(report_of(cells))
    assert "are the fastest, with no clear difference" in found["Level 3"]
    assert found["Answer"].startswith("Use mlkem768 × mldsa65")  # The smaller of the two.
    assert "no clear difference in the time to connect (" in found["Answer"]


def test_a_cell_with_no_interval_is_neither_fastest_nor_tied(report_of):
    cells = [
        cell("mlkem768", "mldsa65", around(100), 11000),
        cell("mlkem768", "mldsa87", around(1, n=3), 15000),
        cell("mlkem768", "falcon1024", around(900, n=3), 7000),
    ]
    found = said_in(report_of(cells))
    assert "mldsa87" not in found["Level 3"] and "900" not in found["Level 3"]
    assert "1 pair with no interval may be as fast" in found["Level 3"]
    assert "2 pairs" in found["No interval"]


@given(st.lists(st.tuples(st.integers(1, 20), st.integers(0, 5)), min_size=1, max_size=8))
def test_without_rounds_the_fastest_are_those_that_no_other_is_wholly_below(spans):
    cells = [
        {"key": key, "cell_id": str(key), "total_bytes": 1, "time": "connect_ms", "stretches": None}
        | {"connect_ms_p50": low, "connect_ms_p50_low": low, "connect_ms_p50_high": low + width}
        for key, (low, width) in enumerate(spans)
    ]
    unbeaten = [i for i, (low, _) in enumerate(spans) if not any(a + b < low for a, b in spans)]
    assert sorted(each["key"] for each in Comparisons().fastest(cells)) == unbeaten


def test_a_pair_has_the_level_of_its_weaker_half_and_none_with_a_classical_one(report_of):
    pairs = [("mlkem1024", "mldsa44"), ("X25519MLKEM768", "rsa2048"), ("x25519", "falcon512")]
    report = report_of([cell(*pair, around(9)) for pair in pairs])
    assert [each["level"] for each in report.cells] == ["2", "KEM only", "signature only"]


def test_a_run_is_described_by_the_algorithms_that_it_carries(tmp_path):
    """The shipped table lacks `newkem`, and gives ML-DSA-65 level 3."""
    cells = [cell(kem, "mldsa65", around(9)) for kem in ("newkem", "lostkem")]
    own, other = (write_run(tmp_path / name, cells) for name in ("own", "other"))
    shipped = shipped_catalogue()
    rows = [
        replace(shipped["kem"]["mlkem1024"], name="newkem", family="new", status="candidate"),
        replace(shipped["sig"]["mldsa65"], nist_level=4),
    ]
    (own / "run.json").write_text(json.dumps(manifest(own) | {"algorithms": list(map(vars, rows))}))
    report = build([read_run(own), read_run(other)])
    found = [(each["kem_family"], each["level"], each["status"]) for each in report.cells]
    assert found == [("new", "4", "candidate"), *[("unknown",) * 3] * 3]
    assert "(NIST level 4)" in said_in(report)["Answer"]


def test_unknown_round_trips_are_not_called_one(report_of):
    report = report_of([cell("mlkem768", "mldsa65", around(2), link="none", round_trips=None)])
    assert said_in(report)["Round trips"].startswith("On this link, the captures cannot show")


def test_a_sweep_joins_only_links_that_differ_in_one_parameter(report_of):
    links = ["rtt=50ms", "rtt=50ms,loss=2%", "rtt=80ms", "rtt=9ms,loss=1%,rate=1mbit"]
    report = report_of([cell("x25519", "ed25519", around(9), link=link) for link in links])
    assert {sweep.parameter: sweep.steps for sweep in report.sweeps} == {
        "delay_ms": {0: 50, 2: 80},
        "loss_percent": {0: 0, 1: 2},
    }


def test_runs_have_ratios_to_the_first_and_say_when_there_is_no_clear_difference(report_of):
    runs = [[cell("x25519", "ed25519", around(time, 2))] for time in (100, 150, 101)]
    report = report_of(*runs, [cell("x25519", "ed25519", around(9), link="rtt=4ms")])
    versus = [each["versus"] for each in report.cells]
    first, *others = ((c["connect_ms_p50_low"], c["connect_ms_p50_high"]) for c in report.cells)
    spans = [f"{low / first[1]:.2f} to {high / first[0]:.2f}" for low, high in others]
    ratios = [f"1.50× ({spans[0]})", f"no clear difference ({spans[1]}×)"]
    assert versus == ["reference", *ratios, None]


def test_shards_are_ranked_as_one_run(tmp_path):
    halves = {"1/2": mixed()[:2], "2/2": mixed()[2:]}
    folders = [write_run(tmp_path / s[0], cells, shard=s) for s, cells in halves.items()]
    report = build([read_run(folder) for folder in folders])
    assert (len(report.runs), len(report.views), len(report.cells)) == (1, 1, 6)


@pytest.mark.parametrize(
    ("name", "pair", "link", "author", "expected"),
    [
        ("tum-2023", ("x25519", "dilithium5"), "rate_down=1mbit", "Sosnowski", [106.53]),
        ("paquin-2020", ("secp256r1", "ecdsap256"), "rtt=31.2ms,loss=3%", "Paquin", [63.68, 1069]),
        ("fitzgibbon-2024", ("bikel3", "falcon1024"), "none", "Ottaviani", [7920, 3488]),
    ],
)
def test_published_figures_come_with_credit(report_of, name, pair, link, author, expected):
    paper = report_of([cell(*pair, around(9), link=link)], name=name).runs[0]["published"]
    assert author in paper["credit"]
    assert [row["published"] for row in paper["rows"]] == expected


@pytest.mark.parametrize(("transport", "expected"), [("tcp", 82.67), ("quic", 42.93)])
def test_a_published_figure_stands_beside_its_own_transport(report_of, transport, expected):
    cells = [cell("mlkem512", "ed25519", around(9), link="rtt=40ms", transport=transport)]
    cells.append(cells[0] | {"transport": "quic", "retry": "on"})
    paper = report_of(cells, name="montenegro-2025").runs[0]["published"]
    assert "Montenegro, Rios and Bonilla" in paper["credit"]
    assert [row["published"] for row in paper["rows"]] == [expected]


def test_no_published_figure_stands_beside_one_from_another_link(report_of):
    report = report_of([cell("x25519", "dilithium5", around(9))], name="tum-2023")
    assert report.runs[0]["published"] is None


def test_a_thinned_sample_keeps_its_fastest_and_slowest(report_of):
    sample = report_of([cell("x25519", "ed25519", range(1000, 0, -1))]).cells[0]["sample"]
    assert (len(sample), sample[0], sample[-1]) == (100, 1, 1000)


def test_the_findings_tell_the_handshakes_bytes_from_the_whole_connections(report_of):
    pairs = (("x25519", "ecdsap256", 2000), ("mlkem768", "mldsa65", 13_000))
    cells = [cell(kem, sig, around(100), connection_bytes=size) for kem, sig, size in pairs]
    assert said_in(report_of(cells))["Whole connection"].endswith(
        "takes 13,000 bytes on average, or 6.5 times as many as one of x25519 × ecdsap256."
    )
