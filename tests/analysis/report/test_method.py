"""The paragraph on the method says what is true of its run, and nothing else.

The runs' flags are in tests/analysis/store/test_stored_runs.py.
"""

import shutil
import subprocess
from dataclasses import replace

import pytest

from pqtls.analysis.model.link import Direction, Link
from pqtls.analysis.report.method import setup
from pqtls.analysis.report.method.bench import bench_sentences
from pqtls.analysis.report.method.capacity import capacity_sentences
from pqtls.analysis.report.method.paragraph import method_paragraph
from pqtls.analysis.store.bench_results import read_bench
from pqtls.analysis.store.capacity_results import read_capacity
from pqtls.analysis.tables.results import read_run
from tests.conftest import cannot_run
from tests.support.archives import RUNS
from tests.support.command import pqtls
from tests.support.dashboard.runs import around, cell, write_run

OLDER = "take the connections as independent"


@pytest.mark.parametrize(
    ("name", "true", "untrue"),
    [
        (
            "format-1",
            ["ML-KEM-768", "ML-DSA-87", "2 could not run", "We made 6 connections", OLDER],
            ["mlkem768", "Not every pair", "QUIC", "rounds", "provider", "benchmark"],
        ),
        ("format-1-loss", ["emulated a link (20 ms round trip, 10 % loss downstream)"], ["Other"]),
        ("format-1-response", ["20,000 bytes", "to its last byte"], ["first byte"]),
        ("format-1-own-chain", ["a chain of our own", "one host (AMD EPYC"], ["emulat", "shop"]),
        ("format-1-shard-1", ["part 1/2", "Falcon-512 came from pqtls's bundled"], ["Ed25519"]),
        ("format-1-two-hosts", ["two hosts", "on top of the real network path"], ["pi-"]),
        ("format-1-own-server", ["existing server, shop.test", "not recorded"], ["nginx", "CUBIC"]),
        (
            "format-2",
            ["early data", "first byte", "too brief for confidence", "we benchmarked"],
            ["95 %", "nergy", "ascon", "in memory, with pqtls"],
        ),
        (
            "format-1-bench",
            ["emulated an arm64 CPU", "Energy is an estimate", "1.2 W", "calls as independent"],
            ["capture"],
        ),
        ("format-2-chip", ["emulated Cortex-M0+ at 125 MHz", "No such chip"], ["Linux", "95 %"]),
        ("format-2-capacity", ["on 1 core", "at most 100 ms", "lower bound"], ["warm-ups"]),
        ("../predict/quic/limits", ["QUIC and HTTP/3", "ngtcp2 1.22.1", "CRYPTO"], ["TCP"]),
    ],
)
def test_it_fits_the_run(name, true, untrue):
    text = method_paragraph(read_run(RUNS / name))
    assert [each for each in true if each not in text] == []
    assert [each for each in untrue if each in text] == []


def test_it_says_what_went_with_what_in_a_study_of_groups(tmp_path):
    classical, hybrid = ("x25519", "ecdsap256"), ("X25519MLKEM768", "mldsa44")
    cells = [cell(*pair, around(9), link="none") for pair in (classical, hybrid)]
    for link in ("rtt=20ms", "rtt=40ms"):
        cells += [cell(*hybrid, around(90), link=link, mode=mode) for mode in ("full", "resumed")]
    assert (
        "Not every pair ran under every condition. We ran both pairs with no added delay or loss, "
        "in handshakes that were full. We ran X25519MLKEM768 × ML-DSA-44 on 2 links (20 ms round "
        "trip; 40 ms round trip), in handshakes that were full or resumed."
    ) in method_paragraph(read_run(write_run(tmp_path / "run", cells)))


def test_it_owns_up_to_a_stop_and_to_failures_and_names_each_kind_of_interval():
    run = read_run(RUNS / "format-2")
    bounds = dict.fromkeys(("connect_ms_p50_low", "first_byte_ms_p50_low"), (1, 1, 1, None, 1))
    summary = run.summary[:5].assign(
        outcome=["ok"] * 4 + ["failed"], stretches=[5, 4, 1, 1, 5], failures=1, **bounds
    )
    manifest = replace(run.manifest, finished=None, commit="17575e4-dirty")
    text = method_paragraph(replace(run, summary=summary, manifest=manifest))
    for words in (
        *("reached 5 of 6", "Of 6 planned configurations, 1 failed.", "16 connections, 4 failed"),
        "pqtls 0.1.0 (commit 17575e4, with changes)",
        *(
            "a stretch of several seconds",
            "For 1 configuration measured too briefly",
            "interval in 1 conf",
        ),
    ):
        assert words in text
    nothing = method_paragraph(replace(run, summary=run.summary.assign(outcome="failed")))
    assert nothing.startswith("We set out to measure") and "We made" not in nothing


def with_cells(run, *changes):
    """Its first cells, each with other fields."""
    cells = [replace(c, **own) for c, own in zip(run.manifest.cells, changes, strict=False)]
    summary = run.summary[run.summary["cell_id"].isin([cell.cell_id for cell in cells])]
    return replace(run, manifest=replace(run.manifest, cells=cells), summary=summary)


def test_it_tells_the_stacks_and_the_ends_providers_apart():
    run = with_cells(
        read_run(RUNS / "format-2"),
        {"client_stack": "chromium", "client_kem_implementation": "Chromium 156.0.1"},
        {"client_stack": "go", "server": "rustls", "server_kem_implementation": "rustls 0.23.49"},
        {"server_sig_implementation": "OpenSSL OQS Provider 0.9.0"},
    )
    run.manifest.versions |= {"go": "1.27.5-1", "rustls": "0.23.49", "chromium": "156.0.1-1~deb13"}
    run.manifest.finished = "2027-01-02T00:00:00+00:00"
    text = method_paragraph(run)
    assert "between 29 December 2026 and 2 January 2027" in text
    assert (
        "The client used Chromium 156.0.1, Go 1.27.5 or OpenSSL 3.5.10, and the server nginx "
        "1.26.3 (with OpenSSL 3.5.10) or rustls 0.23.49. At the server, ECDSA P-256 came from "
        "OpenSSL OQS Provider 0.9.0. Client and server"
    ) in text


def test_many_links_are_given_as_ranges_that_keep_small_values():
    run = read_run(RUNS / "format-2")
    for n, rate_kbit in enumerate((0.3, 5.47, 1000, 20_000, None), start=1):
        up = Direction(5 * n, loss_percent=0.0001 * n, rate_kbit=rate_kbit)
        run.manifest.scenario.links[f"l{n}"] = Link(f"l{n}", up, replace(up, jitter_ms=n))
    assert (
        "we emulated 5 links, with round-trip times of 10 to 50 ms, jitter of up to 5 ms, a loss "
        "of 0.0001 to 0.0005 % in a direction and rates of 0.0003 to 20 Mbit/s or no limit. The MTU"
    ) in method_paragraph(with_cells(run, *({"link": f"l{n}"} for n in range(1, 6))))


def test_a_capacity_run_says_what_it_shares_and_whether_its_cores_were_busy():
    capacity = read_capacity(RUNS / "format-2-capacity")
    said = setup.by_subject(capacity.manifest, capacity.manifest.cells)
    said["settings"].append("The response's body had 20,000 bytes.")
    capacity.capacity["warnings"] = [
        "Late generator: it fell behind. Busy cores: 20 %.",
        *[None] * 3,
    ]
    text = " ".join(capacity_sentences(capacity, said))
    assert "It had the same software, hosts and links as above. A handshake was full or" in text
    assert "other work shared the hardware" in text and "nginx" not in text


def test_metered_energy_is_told_from_the_estimates():
    bench = read_bench(RUNS / "format-2")
    host = replace(bench.manifest.hosts["local"], meter="RAPL package", power_w=2)
    bench.manifest.hosts["local"] = host
    operations = bench.operations[:3].assign(energy_basis="measured", disturbed=1)
    handshakes = bench.handshakes[:2].assign(energy_basis="estimate")
    text = " ".join(
        bench_sentences(replace(bench, operations=operations, handshakes=handshakes), "")
    )
    for words in (
        "The code came from OpenSSL 3.5.10. Each",
        "other work took the core",
        "For 3 of the 5 figures, energy is the mean time multiplied by the power above idle, which "
        "a meter (RAPL package) showed",
        "Otherwise, energy is an estimate: the mean time multiplied by an assumed power of 2 W",
    ):
        assert words in text


def test_latex_sets_a_links_name_as_text(tmp_path):
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        cannot_run("It needs pdflatex and pdftotext.")
    run = shutil.copytree(RUNS / "format-1-rate", tmp_path / "run")
    for path in (run / "run.json", *run.glob("*.csv")):
        name = r"a_b & 50% \input{x}".replace("\\", "\\\\" if path.suffix == ".json" else "\\")
        path.write_text(path.read_text().replace("rtt=20ms,rate=1mbit", name))
    pqtls("archive", run, "--method", tmp_path / "paper/method.tex")
    assert not list(tmp_path.glob("*.zip"))
    source = r"\documentclass{article}\begin{document}\input{paper/method}\end{document}"
    subprocess.run(["pdflatex", "-halt-on-error", "-jobname=p", source], cwd=tmp_path, check=True)
    text = " ".join(
        subprocess.check_output(["pdftotext", tmp_path / "p.pdf", "-"], text=True).split()
    )
    assert r"b & 50% \input{x} (20 ms round trip, 1 Mbit/s)" in text
