"""`pqtls plot --chart`, as a user types it. test_browser_commands.py has the page's commands."""

import re
from pathlib import Path

import pytest

from pqtls.analysis.report.sources import sources
from pqtls.analysis.tables.results import read_run, with_deadline
from tests.support.command import pqtls
from tests.support.dashboard.reading import texts
from tests.support.dashboard.runs import around, cell, mixed, write_run

STORED = Path(__file__).parents[2] / "fixtures" / "runs"
LONGEST = ("x25519_frodo640shake", "rsa3072_sphincsshake128fsimple")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    whole = {"connection_bytes": 63_456, "ticket_bytes": 512}
    cells = [each for ms in (50, 80, 120) for each in mixed(f"rtt={ms}ms", ms / 50)[:2]]
    cells.append(cell(*LONGEST, around(400), 60_000, **whole))
    return write_run(tmp_path_factory.mktemp("charts") / "run", cells)


def plot(folder, out, name, *rules, status=0):
    where = (word for rule in rules for word in ("--where", rule))
    done = pqtls("plot", folder, "--chart", name, *where, "--out", out / "x.svg", status=status)
    assert (out / "x.svg").exists() != bool(status) and "shrunk" not in done.stderr
    return " ".join(done.stderr.split()) if status else texts(out / "x.svg")


def test_a_wrong_name_lists_the_charts_that_these_results_have(run, tmp_path):
    said = plot(run, tmp_path, "anatomie", status=2)
    assert "Did you mean anatomy?" in said and "delay_ms-median" in said
    assert not re.search("loss_percent|transports|capacity|ranking", said)


@pytest.mark.parametrize(
    ("name", "rules", "words"),
    [
        ("size", [], "link is rtt=50ms, rtt=80ms, rtt=120ms"),
        ("size", ["rtt_ms>60"], "--where link=rtt=80ms"),
        ("cell-why", ["link=rtt=80ms"], "one value of kem,"),
        ("size", ["link=rtt=80ms", "search=falcon"], "None of the rows"),
        ("size", ["rows=3"], "takes rows=all"),
    ],
)
def test_a_choice_that_is_open_or_empty_is_refused(run, tmp_path, name, rules, words):
    assert words in plot(run, tmp_path, name, *rules, status=2)


@pytest.mark.parametrize(
    ("rule", "words"),
    [("code=quick", "Choose from: the default"), ("power_w=nan", "a number"), ("n>3", "operation")],
)
def test_a_bad_rule_for_a_device_is_refused(tmp_path, rule, words):
    assert words in plot(STORED / "format-2-chip", tmp_path, "ranking-kem", rule, status=2)


def test_a_rule_on_a_number_shortens_a_sweep(run, tmp_path):
    plot(run, tmp_path, "delay_ms-median", "rtt_ms<100", "kem=mlkem768")
    steps = re.findall(r"Round trip \(ms\): (\d+);", (tmp_path / "x.svg").read_text())
    assert set(steps) == {"50", "80"}


def test_a_long_name_wraps_in_a_column_and_the_whole_connection_is_named(run, tmp_path):
    shown = plot(run, tmp_path, "anatomy", "link=rtt=50ms")
    halves = {"X25519 + FrodoKEM-640-SHAKE ×", "RSA-3072 + SPHINCS+-SHAKE-128f-simple"}
    assert halves | {"60,000", "63,456 in all"} <= set(shown)
    shown = plot(run, tmp_path, "cell-anatomy", "search=frodo")
    assert {"Not counted: session tickets", "512", "63,456"} <= set(shown)


def test_the_spread_of_times_has_a_line_for_the_deadline(run, tmp_path):
    shown = plot(run, tmp_path, "distributions", "link=rtt=50ms", "deadline=0.25s")
    assert "The dashed line is the deadline of 250 ms" in shown
    assert (tmp_path / "x.svg").read_text().count('stroke-dasharray="3,2"') == 3
    assert "deadline" not in " ".join(plot(run, tmp_path, "distributions", "link=rtt=50ms"))


def test_the_chart_of_settings_counts_what_it_leaves_out(tmp_path):
    sigs, modes = ("ed25519", "mldsa44", "mldsa65"), ("full", "hello-retry")
    cells = [cell("x448", sig, around(9), mode=mode) for sig in sigs for mode in modes]
    folder = write_run(tmp_path / "run", cells)
    assert "2 of 3 reference handshakes" in plot(folder, tmp_path, "settings")
    assert "X448 × ML-DSA-65 · plain" in plot(folder, tmp_path, "settings", "rows=all")


def test_a_chart_of_times_comes_with_the_warnings_about_them(tmp_path):
    folder = write_run(tmp_path / "run", mixed()[:2], emulated=True)
    for name, warned in (("median", True), ("size", False)):
        said = pqtls("plot", folder, "--chart", name, "--out", tmp_path / "x.svg").stderr
        assert ("Warning: Emulated" in said) == warned


def test_a_chart_s_title_can_move_to_the_caption(run, tmp_path):
    flags = ("--chart", "why", "--where", "rtt_ms=80", "--no-notes", "--out", tmp_path / "x.svg")
    assert "caption: Why it took that long. Emulated link: 80" in pqtls("plot", run, *flags).stderr
    shown = " ".join(texts(tmp_path / "x.svg"))
    assert "ECDSA P-256" in shown and "Why it" not in shown and "rtt=80ms" not in shown


def test_a_chips_limit_is_in_the_unit_in_which_it_was_given(tmp_path):
    shown = plot(STORED / "format-2-chip", tmp_path, "ram-kem")  # rp2040,ram=48KiB
    assert "RAM, of the chip's 48 KiB" in shown and not any("kB" in text for text in shown)


def test_a_command_names_no_folder_through_the_home(run, monkeypatch):
    monkeypatch.chdir(run.parents[1])
    relative = Path(run.parent.name, "run")
    assert sources([read_run(relative)]).folders == {"run": str(relative)}
    assert sources([read_run(run)]).folders == {"run": "run"}
    monkeypatch.setenv("HOME", str(run.parent))
    assert sources([read_run(relative)]).folders == {"run": "run"}
    assert sources([with_deadline(read_run(run), 2)]).deadline_s == 2
