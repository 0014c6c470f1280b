"""The paragraph on the method says what is true of its run, and nothing else.

The runs' flags are in tests/analysis/store/test_stored_runs.py.
"""

import shutil
import subprocess
from dataclasses import replace

import pytest

from pqtls.analysis.report.method.paragraph import method_paragraph
from pqtls.analysis.tables.results import read_run
from tests.conftest import cannot_run
from tests.support.archives import RUNS
from tests.support.command import pqtls

OLDER = "take the connections as independent"


@pytest.mark.parametrize(
    ("name", "true", "untrue"),
    [
        (
            "format-1",
            ["ML-KEM-768", "ML-DSA-87", "2 could not run", "We made 6 connections", OLDER],
            ["mlkem768", "QUIC", "rounds", "provider", "benchmark"],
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
            ["95 %", "nergy"],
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
        *("a stretch of several seconds", "For 1 configuration with too few", "interval in 1 conf"),
    ):
        assert words in text
    nothing = method_paragraph(replace(run, summary=run.summary.assign(outcome="failed")))
    assert nothing.startswith("We set out to measure") and "We made" not in nothing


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
