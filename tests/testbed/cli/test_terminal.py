"""At 80 columns no command's line wraps, and a large run gives its findings."""

import re
import shutil
import subprocess
import sys
from itertools import product
from types import SimpleNamespace

import pytest
from rich.cells import cell_len

from pqtls.analysis.compare.runs import Verdict
from pqtls.analysis.model.algorithms import shipped_catalogue
from pqtls.testbed.cli.main import app
from pqtls.testbed.cli.views.changes import print_changes
from pqtls.testbed.console import messages
from pqtls.testbed.progress import Progress
from tests.conftest import ROOT
from tests.support.command import WIDE, pqtls
from tests.support.dashboard.runs import around, both_transports, cell, deployed, mixed, write_run
from tests.support.product import COMMAND, summary
from tests.support.terminal import on_terminal, too_wide, unfolded

RUNS = ROOT / "tests/fixtures/runs"
LONGEST = "x25519_frodo640shake", "rsa3072_sphincsshake128fsimple"
LONG_LINK = "量子-" * 12 + "a_b & 50% \\input{x}"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """With invented runs, and copies of stored ones."""
    folder = tmp_path_factory.mktemp("terminal")
    for name in ("1-modes", "1-bench", "1-own-server", "2-capacity", "2-chip"):
        shutil.copytree(RUNS / f"format-{name}", folder / name)
    more = {"mode": "mutual+hello-retry", "chain": "intermediate", "response_bytes": 10**6}
    long = [cell(*LONGEST, around(12_345, 900), 123_456, **own) for own in ({}, more)]
    write_run(folder / "long", [*mixed(), *long], link_name=LONG_LINK)
    write_run(folder / "slower", [*mixed(slower=2), *long], link_name=LONG_LINK)
    write_run(folder / "settings", deployed())
    write_run(folder / "quic", both_transports())
    return folder


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """mlkem768 × mldsa44 is the smallest and the fastest, and 15 pairs fail, each in its way."""
    catalogue = shipped_catalogue()
    sigs = [name for name, row in catalogue["sig"].items() if row.status != "classical"][:40]
    cells = [cell("x25519", "ecdsap256", around(100), 1000)]
    for number, (kem, sig) in enumerate(product(("mlkem768", "mlkem1024"), sigs)):
        best = (kem, sig) == ("mlkem768", "mldsa44")
        fault = {"outcome": "failed", "failure": "proof", "reason": f"Fault {number}."}
        more = fault if number >= 65 else {}
        cells.append(cell(kem, sig, around(110 if best else 150), 9000 + 999 * (not best), **more))
    return write_run(tmp_path_factory.mktemp("large") / "run", cells)


def figures(text):
    return set(re.findall(r"(?<!\S)[-+~]?\d[\d,.]*[%×]?(?![^\s:])", text))


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("report long --deadline 2s --out t.md", 1),
        ("report long slower settings --out t.md", 1),
        ("report quic --out t.md", 0),
        ("report 1-own-server --out t.md", 0),
        ("report 1-bench", 0),
        ("report 2-chip", 0),
        ("report 2-capacity", 0),
        ("compare long slower --fail-on bytes,failures", 1),
        ("table quic --rows sig --columns transport,retry,padding --value connect_ms_p50", 0),
        ("compare 2-chip 2-chip", 0),
        ("compare 2-capacity 2-capacity", 0),
        ("check long --expect server_bytes<=8kB --expect connect_ms_p99<1s", 1),
        ("predict 1-modes --link geo --link 4g,loss=1%,initcwnd=2 --mtc", 0),
        ("predict 1-modes --link lte-m --device 2-chip", 0),
        ("budget 1-modes 2-chip --every 1s --cap 5MB --deadline 2s --energy 1kJ", 1),
        (f"run --dry-run --kem {LONGEST[0]},mceliece348864 --sig {LONGEST[1]} --link 4g", 0),
    ],
)
def test_at_80_columns_no_line_is_wider_and_no_figure_is_lost(folder, command, status):
    narrow, wide = (
        pqtls(*command.split(), status=status, cwd=folder, columns=width) for width in (80, WIDE)
    )
    assert too_wide(narrow.stdout + narrow.stderr) == []
    assert "…" not in narrow.stdout
    assert figures(wide.stdout) and figures(wide.stdout) <= figures(narrow.stdout)


def test_each_cells_names_and_sizes_are_those_of_the_summary(folder):
    shown = pqtls("report", "long", "--out", "t.md", status=1, cwd=folder, columns=80).stdout
    words = re.split(r"[\s:]+", shown)
    for row in summary(folder / "long").values():
        if row["outcome"] == "ok":
            assert {row["kem"], row["sig"], f"{int(row['server_bytes']):,}"} <= set(words)


def test_a_size_that_varies_shows_its_range_where_there_is_room(tmp_path):
    varying = cell("mlkem768", "falcon512", around(9), 4000, each={1: {"server_bytes": 3593}})
    one, two = write_run(tmp_path / "1", [varying]), write_run(tmp_path / "2", [varying, *mixed()])
    shown = pqtls("report", one, "--out", tmp_path / "t.md", columns=80).stdout
    assert "The server's total varies: 3,593 to 3,600 bytes" in shown
    shown = pqtls("report", two, "--out", tmp_path / "t.md", status=1, columns=WIDE).stdout
    assert re.search(r"falcon512 .* 3,600 +3,593 to 3,600 ", shown)


def test_every_help_and_the_list_fit_a_real_terminal_and_cut_nothing_short():
    names = [each.name or each.callback.__name__ for each in app.registered_commands]
    helps = ["--help", *(f"{name} --help" for name in names if name != "openssl")]
    each_in_turn = (
        "import sys; from pqtls.testbed.cli.main import app\n"
        "for words in sys.argv[1:]: app(words.split(), 'pqtls', standalone_mode=False)"
    )
    shown = on_terminal(*helps, "list", command=(sys.executable, "-P", "-c", each_in_turn))
    assert shown.count("Usage: pqtls") == len(helps) and "…" not in shown
    assert "Usage: pqtls run [OPTIONS] [FILE] " in shown
    assert re.search(r"(?m)^  mlkem768 +3 +0x0201 +1184 +1088$", shown)  # FIPS 203, and IANA.
    made = subprocess.run(["make", "-s", "help"], cwd=ROOT, capture_output=True, text=True)
    assert "make scenario" in made.stdout and too_wide(made.stdout) == []


def test_a_large_run_gives_its_findings_and_says_where_every_row_is(large, tmp_path):
    command = ("report", "run", "--out", tmp_path / "t.md")
    shown = pqtls(*command, status=1, cwd=large.parent, columns=80).stdout
    assert "Use mlkem768 × mldsa44" in shown and "8,000 more bytes" in " ".join(shown.split())
    assert len(re.findall(r"(?m)^  (?:mlkem|x25519)\w* +\w+ +\d", shown)) <= 2 * 6
    assert "81 cells · 66 ok · 15 failed" in shown
    assert shown.count("Fault") == 12 and "failed 3 more, each with its own text" in shown
    assert "summary.csv" in shown and "\n  pqtls report run --all-rows\n" in shown

    every = pqtls(*command, "--all-rows", status=1, cwd=large.parent, columns=WIDE).stdout
    listed = re.findall(r"(?m)^  (\w+) +(\w+) +1\d\d", every)
    good = [(row["kem"], row["sig"]) for row in summary(large).values() if row["outcome"] == "ok"]
    assert listed == good and "--all-rows" not in every


def test_a_long_check_and_a_long_plan_are_cut_unless_all_rows_are_asked_for(large):
    check = ("check", large, "--expect", "server_bytes<1B")
    misses = 81 + 15  # A failed cell misses `outcome=ok` too.
    assert f"… and {misses - 20} more" in pqtls(*check, status=1).stdout
    assert len(pqtls(*check, "--all-rows", status=1).stdout.splitlines()) == 1 + misses
    plan = ("run", "--dry-run", "--kem", "x25519,mceliece348864", "--sig", "all", "-n", 1)
    few, every = pqtls(*plan).stdout, pqtls(*plan, "--all-rows", columns=WIDE).stdout
    count = every.count(" unsupported ")
    assert len(few.splitlines()) < 20 < count and every.count(" x25519 ") == count
    assert re.search(rf"none +plain +2 +{count} +{2 * count} +{count} ", few)


def test_many_links_get_one_links_sentences_and_the_advised_pair_of_each(tmp_path):
    links = [f"rtt={rtt}ms" for rtt in (10, 20, 30, 40)]
    cells = [each for link in links for each in mixed(link)[:2]]
    run = write_run(tmp_path / "run", cells)
    shown = pqtls("report", run, "--out", tmp_path / "t.md", columns=80).stdout
    assert shown.count("Findings · Link rtt=10ms") == shown.count("Use mlkem768 × mldsa65") == 1
    row = r"(?m)^  (\S+) +mlkem768 × mldsa65 +Connect +102\.00 +11,000$"
    assert re.findall(row, shown) == links


def test_a_time_that_is_not_the_connects_is_named(tmp_path):
    links = [f"rtt={rtt}ms" for rtt in (10, 20)]
    pairs = (("x25519", "ecdsap256"), ("mlkem768", "mldsa65"))
    cells = [
        cell(*pair, around(100), 9000, link=link, mode=mode)
        for pair, link, mode in product(pairs, links, ("full", "mutual"))
    ]
    run = write_run(tmp_path / "run", cells)
    shown = pqtls("report", run, "--out", tmp_path / "t.md", columns=WIDE).stdout
    times = re.findall(r"(?m)^  rtt=10ms +(\w+) +mlkem768 × mldsa65 +(\D+?) +\d", shown)
    assert times == [("plain", "Connect"), ("mutual", "First byte")]
    assert "All rows give the time to the first byte" in shown
    assert "\nFindings · Link rtt=10ms · plain\n" in shown
    assert re.search(r"First byte +Connect.*\n.* p95 ms +ms", shown)


def test_a_large_run_takes_its_baseline_and_its_remarks_from_all_cells(tmp_path, monkeypatch):
    monkeypatch.setattr("pqtls.testbed.cli.views.run.show.MAX_ROWS", 2)
    monkeypatch.setattr("pqtls.testbed.cli.views.run.show.few_of", lambda good, _: good[:2])
    times = {("mlkem768", "mldsa65"): 130, ("x448", "ed448"): 120, ("x25519", "ecdsap256"): 100}
    cells = [cell(*pair, around(ms), 9000, response_bytes=1000) for pair, ms in times.items()]
    cells.append(cell("mlkem512", "mldsa44", around(100), 9000, mode="mutual"))
    run = write_run(tmp_path / "run", cells)
    shown = pqtls("report", run, "--out", tmp_path / "t.md", columns=WIDE).stdout
    assert re.search(r"(?m)^  mlkem768 +mldsa65 .*% +\+30[.0]* ms", shown)
    assert "The client sent a bare leaf" in shown


def test_the_few_rows_of_a_large_run_name_even_the_unshaped_link(tmp_path, monkeypatch):
    monkeypatch.setattr("pqtls.testbed.cli.views.run.show.MAX_ROWS", 2)
    cells = [each for link in ("none", "lan", "4g", "geo") for each in mixed(link)[:2]]
    run = write_run(tmp_path / "run", cells)
    shown = pqtls("report", run, "--out", tmp_path / "t.md").stdout
    assert "\nMedians · Link none · " in shown and "\nFindings · Link none\n" in shown


def test_of_many_changes_the_gravest_are_printed_and_the_others_counted(capsys):
    verdicts = [Verdict.ONLY_OLD, Verdict.IMPROVEMENT] * 70 + [Verdict.NOW_FAILS]
    changes = [SimpleNamespace(verdict=verdict, name=str(n)) for n, verdict in enumerate(verdicts)]
    print_changes(changes, ["Cell"], [], lambda change: [change.name])
    shown, said = capsys.readouterr()
    assert [line.split()[0] for line in shown.splitlines()[1:]] == [
        "140",
        *map(str, range(1, 39, 2)),
    ]
    assert said == "The table leaves out 51 improvement, 70 only in old; --csv has every row.\n"


def test_a_pipe_gets_each_message_and_each_verdict_on_one_line(folder, monkeypatch):
    done = pqtls("compare", "long", "slower", status=1, cwd=folder)
    assert re.search(rf"(?m)^  mlkem768-mldsa87@{re.escape(LONG_LINK)} +regression ", done.stdout)
    monkeypatch.setenv("COLUMNS", "80")
    done = pqtls("report", "1-modes", "--out", "t.md", cwd=folder)
    assert too_wide(done.stdout) == []
    assert re.search(r"(?m)^Warning: This run has format 1.* allow for that\.$", done.stderr)


def test_progress_gives_up_its_bar_before_its_words(capsys, monkeypatch):
    for name, value in {"COLUMNS": "80", "TTY_COMPATIBLE": "1", "TERM": "xterm"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(messages, "is_interactive", True)
    texts = ["99% · 1,234,567 handshakes · about 20 h 57 min left", " · ".join(LONGEST * 2)]
    with Progress(1, 0) as progress:
        for text in texts:
            progress.draw("Measuring", 0.5, text)
    shown = capsys.readouterr().err
    assert too_wide(shown) == [] and texts[0] in shown and shown.count(LONGEST[1]) >= 2


def test_a_real_terminal_gives_the_width_to_tables_and_errors(folder):
    script = '"$0" report quic --out t.md; "$0" run --dry-run --mode early-data+hello-retry'
    shown = on_terminal(COMMAND, command=("sh", "-c", script), status=2, columns=72, cwd=folder)
    assert max(map(cell_len, shown.splitlines())) > 68
    text = unfolded(shown)
    assert all(words in text for words in ("QUIC against TCP", "Warning: Flattered", "Error: "))
