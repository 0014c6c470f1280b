"""Papers' figures beside a bench's. Each expected figure is from scenarios/published/."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import spearmanr

from pqtls.analysis.model.algorithms import shipped_catalogue
from pqtls.analysis.model.bench import Chip
from pqtls.analysis.report.device.names import Names
from pqtls.analysis.report.device.published import beside_papers
from pqtls.analysis.report.device.published.figures import published
from pqtls.analysis.report.device.published.tables import rank_correlation
from pqtls.analysis.store.bench_results import COLUMNS, read_bench
from pqtls.testbed.cli.views.bench.published import show_published
from tests.conftest import ROOT
from tests.support.dashboard.benches import host, write_bench

RP2040 = Chip("cortex-m0plus", 125_000_000, 270_336, 1 << 21, 0.0792, "-O3", 1)
NAMES = Names(shipped_catalogue())


def row(kind, algorithm, operation, mean_ms, implementation="liboqs", size=32, **more):
    """Its median is half its mean, so that the wrong statistic shows."""
    own = {"kind": kind, "algorithm": algorithm, "operation": operation, "outcome": "ok", "n": 50}
    own |= {"mean_us": 1000 * mean_ms, "median_us": 500 * mean_ms, "code": implementation}
    own |= {"message_bytes": size if operation in ("sign", "verify") else None}
    return dict.fromkeys(COLUMNS["operations"]) | own | {"implementation": implementation} | more


def kem(algorithm, times_ms, implementation, **more):
    each = zip(("keygen", "encaps", "decaps"), times_ms, strict=True)
    return [row("kem", algorithm, name, ms, implementation, **more) for name, ms in each]


def papers(operations, scenario=None, suites=(), **facts):
    usual = {"cpu": "A CPU", "emulated": "chip" in facts, "versions": {}}
    usual |= dict.fromkeys(("model", "chip", "meter", "turbo", "smt"))
    bench = SimpleNamespace(manifest=SimpleNamespace(scenarios=(scenario,)))
    found = beside_papers(bench, SimpleNamespace(**usual | facts), operations, suites, NAMES)
    return found["papers"] if found else []


def figures(paper, title="Time", field="ours"):
    (table,) = (table for table in paper["tables"] if table["title"] == title)
    return {(each["name"], each["work"]): each[field] for each in table["rows"]}


def romas(slower):
    """The paper's own figures, as a host would have them that takes `slower` times as long."""
    for each in published("roma-2021-energy.csv"):
        name = each["algorithm"]
        kind = "sig" if name.startswith(("dilithium", "falcon", "sphincs")) else "kem"
        yield row(kind, name, each["operation"], slower(name) * float(each["ms"]), size=3300)


def test_a_host_that_is_only_slower_has_the_papers_orders_and_ratios():
    (paper,) = papers(list(romas(lambda _: 3)), "roma-2021", turbo=True)
    assert not paper["alike"] and "is not the paper's Core i7-6700" in paper["hardware"]
    assert "This host had turbo on." in paper["note"] and "no energy meter" in paper["note"]
    (table,) = paper["tables"]
    assert [each["relative"] for each in table["rows"]] == pytest.approx([1] * 33)
    assert [(each["work"], each["count"], each["our_lowest"]) for each in table["orders"]] == [
        *(("KEM keygen", 5, "kyber512"), ("encaps", 5, "kyber512"), ("decaps", 5, "kyber512")),
        *(("signature keygen", 6, "dilithium2"), ("sign", 6, "falcon512")),
        ("verify", 6, "falcon512"),
    ]
    assert [each["correlation"] for each in table["orders"]] == pytest.approx([1] * 6)
    assert "median of 33 ratios, ours over theirs, is 3.00." in table["summary"]


def test_an_algorithm_that_has_changed_stands_out():
    (paper,) = papers(list(romas(lambda name: 10 if name == "hqc128" else 1)), "roma-2021")
    (table,) = paper["tables"]
    assert "to 10.0 (hqc128, " in table["summary"] and "30 are within" in table["summary"]
    # HQC and Frodo's SHAKE set change places: 1 - 6 × 2 / (5 × 24).
    assert table["orders"][0]["correlation"] == pytest.approx(0.9)


def test_roma_meets_portable_code_its_message_and_energy_with_idle_power():
    metered = {"energy_uj": 1000, "energy_with_idle_uj": 7000, "power_w": 2, "idle_w": 12}
    metered["energy_basis"] = "measured"
    ours = [
        row("sig", "dilithium2", "sign", 0.1, size=3300),
        row("sig", "dilithium2", "sign", 0.4, "liboqs-portable"),
        row("sig", "dilithium2", "sign", 0.5, "liboqs-portable", 3300, **metered),
        row("sig", "falcon512", "sign", 0.2),
    ]
    (paper,) = papers(ours, "roma-2021", meter="rapl")
    for title, expected in (("Time", 0.5), ("Energy", 7), ("Power", 14)):
        assert figures(paper, title) == {("dilithium2", "sign"): expected}
    assert figures(paper, "Energy", "published") == {("dilithium2", "sign"): 6.745}
    assert "lacks 32 of the paper's 33" in paper["tables"][0]["summary"]


def test_an_estimated_energy_does_not_pass_for_a_measured_one():
    guessed = {"energy_with_idle_uj": 7000, "power_w": 2, "idle_w": 12, "energy_basis": "estimate"}
    ours = [row("sig", "dilithium2", "sign", 0.5, size=3300, **guessed)]
    (paper,) = papers(ours, "roma-2021", meter="rapl")
    assert [table["title"] for table in paper["tables"]] == ["Time"]


def test_commey_meets_the_same_work():
    ours = [
        *kem("secp384r1", (1, 3, 2), "openssl"),
        *kem("mlkem768", (9, 9, 9), "openssl"),
        *kem("mlkem768", (0.02, 0.02, 0.02), "liboqs"),
        row("kem", "rsa2048", "keygen", 60, "openssl"),
        row("sig", "rsa2048", "keygen", 70, "openssl"),
        *(
            row("sig", "mldsa44", "sign", ms, size=n)
            for ms, n in ((5, 1000), (6, 1024), (7, 2**20))
        ),
    ]
    (paper,) = papers(ours, "commey-2025")
    found = figures(paper)
    assert found["secp384r1", "encaps"] == 2 and found["mlkem768", "encaps"] == 0.02
    assert found["rsa2048", "keygen"] == 60
    assert [item for item in found.items() if item[0][0] == "mldsa44"] == [
        *((("mldsa44", "sign, 1K"), 6), (("mldsa44", "sign, 1M"), 7))
    ]
    # Its 0.01 ms is anything from 0.005 to 0.015.
    assert figures(paper, field="ratio")["mlkem768", "encaps"] is None


def test_a_suite_meets_both_sides_by_mean_and_by_median():
    suite = {"kem": "mceliece348864", "sig": "mldsa44", "aead": "asconaead128"}
    suite |= {
        "message_bytes": 1000,
        "kem_implementation": "liboqs",
        "sig_implementation": "openssl",
    }
    sides = [
        row("", "", "", ms, side=side, **suite) for side, ms in (("client", 90), ("both", 100))
    ]
    (paper,) = papers([], "pi4-suites", sides)
    name = "mceliece348864 × mldsa44 × asconaead128", "suite"
    assert figures(paper, "Mean time of a suite", "ratio") == {name: 100 / 373.72}
    assert figures(paper, "Median time of a suite", "ratio") == {name: 50 / 288.72}


def test_a_chip_with_chhetris_core_gets_the_paper_without_its_scenario():
    tail = {"p95_us": 400_000, "cv": 0.7, "stack_bytes": 51_200, "all_flash_bytes": 20_480}
    ours = [
        *kem("secp256r1", (80, 310, 230), "mbedtls", emulated=1),
        *kem("rsa2048", (1, 140, 3400), "mbedtls")[1:],
        row("sig", "mldsa44", "sign", 160, "pqclean", **tail),
    ]
    (paper,) = papers(ours, chip=RP2040, cpu="Cortex-M0+")
    assert paper["alike"] and "emulated" in paper["hardware"]
    assert figures(paper, field="ratio") == pytest.approx(
        {
            ("mldsa44", "sign"): 160 / 158.9,
            ("secp256r1", "exchange"): 620 / 617,
            ("rsa2048", "encrypt"): 140 / 139.7,
            ("rsa2048", "decrypt"): 3400 / 3393,
        }
    )
    assert figures(paper, "The tail of signing") == {("mldsa44", "sign, p95"): 400}
    assert figures(paper, "Stack") == {("mldsa44", "sign"): 50}
    assert figures(paper, "Code", "ratio") == {("mldsa44", "all"): None}


def test_a_chip_that_is_set_up_otherwise_says_how():
    chip = replace(RP2040, clock_hz=48_000_000, flags="-Os", multiplier_cycles=32)
    (paper,) = papers(kem("mlkem512", (30, 30, 40), "pqclean"), chip=chip, cpu="Cortex-M0+")
    assert not paper["alike"]
    for words in ("48 MHz, not 125 MHz", "-Os, not -O3", "32 cycles, not 1 cycle"):
        assert words in paper["hardware"]


def test_pqm4_is_compared_in_cycles_at_any_clock():
    ours = [*kem("mlkem512", (10, 10, 20), "pqclean"), *kem("mlkem768", (1, 1, 1), "pqclean")[1:]]
    (paper,) = papers(ours, chip=replace(RP2040, clock_hz=64_000_000), cpu="Cortex-M4")
    assert paper["alike"]
    assert figures(paper, "Cycles") == {("mlkem512", "keygen + encaps + decaps"): 2560}


def test_no_paper_stands_beside_an_unrelated_or_emulated_host():
    ours = list(romas(lambda _: 1))
    assert papers(ours) == papers(ours, "roma-2021", emulated=True) == []


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=2, max_size=12))
def test_the_rank_correlation_is_spearmans_with_ties(points):
    one, other = zip(*points, strict=True)
    if len(set(one)) > 1 and len(set(other)) > 1:
        assert rank_correlation(one, other) == pytest.approx(spearmanr(one, other)[0], abs=1e-9)
    else:
        assert rank_correlation(one, other) is None


def test_the_terminal_sums_up_each_paper(tmp_path, capsys):
    pi = host(8, model="Raspberry Pi 4 Model B Rev 1.5")
    show_published(read_bench(write_bench(tmp_path / "run", hosts={"pi": pi, "local": host()})))
    text = capsys.readouterr().out
    assert "pi beside Fitzgibbon" in text and "is like the papers' Raspberry Pi 4" in text
    assert "The host was disturbed in 3 figures." in text and "local beside" not in text


def test_the_terminal_leaves_out_a_table_without_ratios(capsys):
    show_published(read_bench(ROOT / "tests/fixtures/runs/format-2-chip"))
    text = capsys.readouterr().out
    assert "Stack: " in text and "Code: " not in text
