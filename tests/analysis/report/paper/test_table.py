"""`pqtls table`, and the choice of rows that it shares with `pqtls plot`."""

import csv
import io
import math
import re
import shlex
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pqtls.analysis.report.paper.markup import latex_text
from pqtls.analysis.report.paper.table import entry
from tests.conftest import ROOT, cannot_run
from tests.support.command import pqtls
from tests.support.dashboard.paper import AWKWARD, tabled
from tests.support.dashboard.runs import FORMULA, MARKUP, around, cell, mixed, write_run

STORED = ROOT / "tests/fixtures/runs"
MEDIAN = ("--value", "connect_ms_p50")
LINKS = [f"rtt={rtt}ms{more}" for rtt in (100, 20) for more in ("", ",loss=1%,rate=2mbit")]


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    varies = {1: {"server_bytes": 4595}, 2: {"server_bytes": 4607}}
    cells = [
        cell(kem, sig, around(time_ms, 4), link=link, each=varies if sig == "falcon512" else None)
        for kem, sig, time_ms in (("mlkem768", "falcon512", 150.25), ("x25519", "ed25519", 100))
        for link in LINKS
    ]
    return write_run(tmp_path_factory.mktemp("grid") / "run", cells)


def csv_rows(folder, *arguments):
    pqtls("table", *arguments, "--out", folder / "t.csv")
    return list(csv.DictReader(io.StringIO((folder / "t.csv").read_text())))


def test_rows_and_columns_have_their_names_units_and_natural_order(grid):
    flags = "--rows pair --columns rtt_ms --value total_bytes --where loss=0"
    assert tabled(grid, *flags.split()) == [
        ["Pair", "20 ms RTT", "100 ms RTT"],
        ["X25519 × Ed25519", "5,000", "5,000"],
        ["ML-KEM-768 × Falcon-512", *["5,000 (4,995–5,007)"] * 2],
    ]
    rates = tabled(grid, "--rows", "rate_kbit,loss", "--columns", "sig,rtt_ms", *MEDIAN)
    assert [row[:2] for row in rates[1:]] == [["2 Mbit/s", "1 %"], ["unlimited", "0 %"]]


def test_costs_are_against_the_classical_pair_of_the_same_run_and_link(tmp_path):
    classical, hybrid = ("x25519", "ecdsap256"), ("X25519MLKEM768", "mldsa44")
    first = [cell(*classical, around(100), 1000), cell(*hybrid, around(150), 9000)]
    second = [cell(*classical, around(200), 1000), cell(*hybrid, around(250), 8000)]
    second.append(cell(*hybrid, around(70), link="rtt=20ms"))
    runs = [write_run(tmp_path / name, own) for name, own in (("a", first), ("b", second))]
    costs = ("over_classical", "extra_ms", "extra_bytes")
    flags = (*runs, "--rows", "run,rtt_ms", "--value", ",".join(costs), "--where", "sig=mldsa44")
    a, lone, b = csv_rows(tmp_path, *flags)
    assert [float(a[name]) for name in costs] == pytest.approx([1.5, 50, 8000], rel=1e-3)
    assert [float(b[name]) for name in costs] == pytest.approx([1.25, 50, 7000], rel=1e-3)
    assert float(a["over_classical_low"]) <= 1.5 <= float(a["over_classical_high"])
    assert "Against X25519 × ECDSA P-256, in the time to connect." in a["note"]
    assert [lone[name] for name in costs] == [""] * 3
    assert tabled(*flags)[2][2:] == ["no baseline"] * 3
    dear = tabled(*runs, "--rows", "run", "--value", "n", "--where", "over_classical>1.3")
    assert [row[0] for row in dear[1:]] == ["a"]


def test_a_median_between_two_sizes_is_whole_bytes():
    assert entry({"server_bytes": 5222.5}, "server_bytes", 0).value == "5,223"
    assert entry({"monthly_bytes": 1_440_000}, "monthly_bytes", 6).value == "1.44"
    assert entry({"round_trips": 1.5}, "round_trips", 0).value == "1.5"


@pytest.mark.parametrize(("across", "warned"), [("link", True), ("level", False)])
def test_a_table_that_outgrows_a_column_is_warned_of(grid, tmp_path, across, warned):
    flags = ("--rows", "sig", "--columns", across, *MEDIAN, "--out", tmp_path / "t.tex")
    one_link = ("--where", f"link={LINKS[0]}") * (not warned)
    assert ("mm wide" in pqtls("table", grid, *flags, *one_link).stderr) == warned


def test_a_narrow_terminal_gets_every_figure_in_lines_that_fit(grid):
    flags = (grid, "--rows", "pair", "--columns", "link", *MEDIAN)
    shown = re.sub(r"\x1b\[[\d;]*m", "", pqtls("table", *flags, columns=80).stdout)
    assert max(map(len, shown.splitlines())) <= 80
    assert all(text in shown for row in tabled(*flags)[1:] for text in row)


def test_a_csv_has_ids_and_the_summary_s_figures_as_rounded(grid, tmp_path):
    rows = csv_rows(tmp_path, grid, "--rows", "kem", "--columns", "link", *MEDIAN)
    assert [row["kem"] for row in rows] == ["x25519", "mlkem768"]
    with (grid / "summary.csv").open() as file:
        for true in csv.DictReader(file):
            (row,) = (row for row in rows if row["kem"] == true["kem"])
            names = [f"connect_ms_p50{end}" for end in ("", "_low", "_high")]
            reach = float(true[names[2]]) - float(true[names[1]])
            for name in names:
                text = row[f"{name}[{true['link']}]"]
                assert abs(float(text) - float(true[name])) < reach / 10 and len(text) <= 5


def test_a_cell_without_a_figure_says_why_and_is_never_zero(tmp_path):
    run = write_run(tmp_path / "run", mixed())
    flags = (run, "--rows", "kem,sig", "--value", "connect_ms_p99,failure_rate,server_bytes")
    by_kem = {row[0]: row[2:] for row in tabled(*flags)}
    assert by_kem["X25519"] == ["too few", "0", "600"]
    assert by_kem["BIKE-L3"] == ["failed", "100", "failed"]
    assert by_kem["Classic McEliece 348864"] == ["unsupported"] * 3
    rows = {row["kem"]: row for row in csv_rows(tmp_path, *flags)}
    assert [rows["bikel3"][n] for n in ("server_bytes", "failure_rate", "outcome")] == [
        "",
        "1.00",
        "failed",
    ]
    assert rows["mceliece348864"]["failure_rate"] == ""


@pytest.mark.parametrize(
    ("run", "flags", "axes"),
    [
        (None, "--rows kem --columns rtt_ms", ["loss"]),
        (None, "--rows level", ["link"]),
        ("format-1-modes", "--rows link", ["mode"]),
        (
            "format-1-bench",
            "--rows algorithm,operation",
            ["message_bytes", "implementation", "host"],
        ),
    ],
)
def test_rows_that_share_an_entry_are_refused_and_both_remedies_work(grid, run, flags, axes):
    command = ["table", STORED / run if run else grid, *flags.split(), "--value", "n"]
    said = pqtls(*command, status=2).stderr
    assert all(f"in {axis} (" in said for axis in axes)
    for remedy in re.search(r"as in (.*), or show \w+ with (.*)\.", said).groups():
        pqtls(*command, *shlex.split(remedy))


def test_two_runs_are_not_merged_but_shards_are():
    shards = sorted(STORED.glob("format-1-shard-*"))
    planned = sum(len((run / "summary.csv").read_text().splitlines()) - 1 for run in shards)
    assert len(tabled(*shards, "--rows", "cell_id", *MEDIAN)) == 1 + planned
    assert "2/2" in pqtls("table", shards[0], "--rows", "cell_id", *MEDIAN).stderr
    twins = (STORED / "format-1-modes", STORED / "format-2", "--rows", "cell_id", *MEDIAN)
    assert "differ in run (format-1-modes, format-2)" in pqtls("table", *twins, status=2).stderr


def test_a_difference_that_the_table_hides_is_named(tmp_path):
    run = write_run(tmp_path / "run", [mixed()[0], mixed("rtt=80ms")[1]])
    said = pqtls("table", run, "--rows", "pair", *MEDIAN).stderr
    assert "also differ in link (rtt=50ms, rtt=80ms)" in said


@pytest.mark.parametrize(
    ("rule", "count"),
    [
        *(("kem=ML-KEM-768", 4), ("pair=ML-KEM-768 x Falcon-512", 4), ("sig_family!=falcon", 4)),
        *(("level>=1", 4), ("level=classical,1", 8), ("rtt_ms=20,100", 8), ("rtt_ms<0.05s", 4)),
        *(("loss=1%, status=classical", 2), ("rate_kbit=unlimited", 4), ("rate_kbit>3mbit", 4)),
        *((f"link={LINKS[1]}", 2), (f"link={LINKS[0]},{LINKS[1]}", 4), ("initcwnd<=10", 8)),
    ],
)
def test_rules_take_units_lists_and_published_names(grid, rule, count):
    assert len(tabled(grid, "--rows", "cell_id", "--value", "n", "--where", rule)) == 1 + count


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--where rtt_ms=50", "Here rtt_ms is 20, 100."),
        ("--where kem=x25519 --where sig=falcon512", "With kem=x25519, sig is ed25519."),
        ("--where kem=mlkem786", "Did you mean mlkem768"),
        ("--value connect_ms", "Did you mean connect_ms_p50"),
        ("--out t.pdf", "ends in .tex, .md or .csv"),
        ("--out run/summary.csv", "among a run's own files"),
        ("--out run/../run/bench/operations.csv", "among a run's own files"),
    ],
)
def test_bad_input_is_refused_with_what_there_is(grid, flags, words):
    before = (grid / "summary.csv").read_bytes()
    command = f"table run --rows cell_id --value n {flags}".split()
    assert words in pqtls(*command, status=2, cwd=grid.parent).stderr
    assert (grid / "summary.csv").read_bytes() == before


@pytest.mark.parametrize("run", sorted(STORED.glob("format-1*")), ids=lambda run: run.name)
def test_every_stored_run_of_format_1_gives_its_own_figures(run, tmp_path):
    file, names, value = run / "summary.csv", "cell_id", "server_bytes"
    if run.name == "format-1-bench":
        file, names, value = run / "bench/handshakes.csv", "side,kem,sig,host", "sent_bytes"
    more = ["--from", "bench-handshakes"] * (value == "sent_bytes")
    found = csv_rows(tmp_path, run, "--rows", names, "--value", value, *more)
    true = list(csv.DictReader(io.StringIO(file.read_text())))
    assert sorted(float(row[value] or -1) for row in found) == sorted(
        math.ceil(float(row[value])) if row["outcome"] == "ok" else -1 for row in true
    )


def test_columns_of_two_tables_need_a_choice():
    said = pqtls(
        "table", STORED / "format-1-bench", "--rows", "side", "--value", "mean_us", status=2
    )
    assert "--from bench-handshakes or --from suites" in said.stderr


def test_a_chip_s_figures_say_what_is_modelled_and_what_is_estimated():
    flags = ["--rows", "algorithm,operation", "--value", "median_us,energy_uj,ram_bytes"]
    text = pqtls("table", STORED / "format-2-chip", *flags).stdout
    assert re.search(r"median \(ms\) \(a\) \| Energy \(mJ\) \(a,c\) \| RAM \(bytes\) \|", text)
    assert re.search(
        r"ML-KEM-768 \| keygen +\| +15.76 \[15.76–15.99\] \| +1.25 \| +14,296 \|", text
    )
    assert "(a) Emulated chip" in text and "(c) Energy is estimated" in text


def test_a_prediction_s_file_is_a_table_too(tmp_path):
    file = tmp_path / "predicted.csv"
    file.write_text(pqtls("predict", STORED / "format-2", "--link", LINKS[1], "--csv").stdout)
    flags = ["table", file, "--rows", "pair,mode", "--value", "predicted_connect_ms"]
    text = pqtls(*flags).stdout
    assert "Predicted time to connect (ms)" in text and "Predicted, not measured." in text
    assert "ignores the link's loss" in text
    assert "what this command reads" in pqtls(*flags, "--out", file, status=2).stderr


@pytest.mark.parametrize("text", ["name,time_ms\na,inf\n", "name,time_ms,n_low\na,1,few\n"])
def test_a_file_with_no_number_in_place_of_one_is_refused(tmp_path, text):
    (file := tmp_path / "own.csv").write_text(text)
    said = pqtls("table", file, "--rows", "name", "--value", "time_ms", status=2).stderr
    assert "other than a finite number" in said


def test_a_range_that_is_unknown_stays_empty_beside_a_known_one(tmp_path):
    bare = shutil.copytree(STORED / "format-1-shard-1", tmp_path / "bare")
    (bare / "handshakes.csv").unlink()
    flags = ("--rows", "run,cell_id", "--value", "server_bytes")
    rows = csv_rows(tmp_path, bare, STORED / "format-1-rate", *flags)
    assert {(row["run"], bool(row["server_bytes_max"])) for row in rows} == {
        ("bare", False),
        ("format-1-rate", True),
    }


def test_a_link_s_numbers_do_not_pass_for_those_of_a_real_network(grid):
    flags = ("--rows", "cell_id,rtt_ms", "--value", "n")
    assert "added to a real network" in pqtls("table", STORED / "format-1-two-hosts", *flags).stderr
    assert "real network" not in pqtls("table", grid, *flags).stderr


def test_bytes_over_quic_are_marked_as_those_of_its_frames(tmp_path):
    cells = [cell("x25519", "ed25519", around(100), transport=each) for each in ("tcp", "quic")]
    flags = (write_run(tmp_path / "run", cells), "--rows", "transport", "--value", "total_bytes")
    assert tabled(*flags)[1:] == [["TCP", "5,000"], ["QUIC", "5,000 (a)"]]
    assert "(a) Over QUIC" in pqtls("table", *flags).stdout


@pytest.mark.parametrize("name", [AWKWARD, MARKUP, FORMULA, "a|b, c<=d"])
def test_a_link_s_name_stays_text(tmp_path, name):
    run = write_run(tmp_path / "run", mixed()[:1], link_name=name)
    flags = (run, "--rows", "link", *MEDIAN, "--where", f"link={name}")
    assert (
        tabled(*flags)[1][0]
        == name
        == tabled(run, "--rows", "kem", "--columns", "link", *MEDIAN)[0][1]
    )
    assert csv_rows(tmp_path, *flags)[0]["link"] == name.replace(FORMULA, "'=1+1")


@pytest.mark.slow
def test_latex_compiles_with_booktabs_alone_whatever_the_names(tmp_path):
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        cannot_run("It needs pdflatex and pdftotext.")
    names = [AWKWARD, '[1] *x --- "q" ^~#|<>', "Zürich ±5 µs × Δλ ≥ łą 中"]
    runs = [write_run(tmp_path / str(n), mixed(), link_name=name) for n, name in enumerate(names)]
    values = ("--value", "connect_ms_p50,total_bytes")
    done = pqtls("table", *runs, "--rows", "link,pair", *values, "--out", tmp_path / "a.tex")
    assert "pdflatex has no ą 中" in done.stderr
    pqtls(
        "table", *runs, "--rows", "pair", "--columns", "link", *MEDIAN, "--out", tmp_path / "b.tex"
    )
    body = r"\begin{document}\noindent\tiny\input{a}\par\noindent\input{b}\end{document}"
    (tmp_path / "paper.tex").write_text(r"\documentclass{article}\usepackage{booktabs}" + body)
    subprocess.run(["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, check=True, input=b"")
    text = subprocess.check_output(
        ["pdftotext", "-layout", "paper.pdf", "-"], cwd=tmp_path, text=True
    )
    assert r"b & 50% \input{x}" in text and '[1] *x --- "q"' in text and "U+4E2D" in text


@given(st.text())
def test_any_text_is_ascii_in_latex_with_balanced_braces_and_no_command_of_its_own(text):
    written = latex_text(text + r"\input")
    bare = re.sub(r"\\[&%$#_{}]", "", written)
    assert written.isascii() and written.isprintable() and r"\input" not in written
    assert bare.count("{") == bare.count("}") and bare.count("$") % 2 == 0
    assert not set(bare) & set("&%#_")


@given(st.floats(1e-2, 1e7), st.floats(1e-4, 0.5), st.floats(1e-4, 0.5))
def test_a_figure_has_the_digits_that_its_interval_supports(value, below, above):
    ends = {"median_us_low": value * (1 - below), "median_us_high": value * (1 + above)}
    found = entry({"median_us": value, **ends}, "median_us", 0)
    shown, low, high = (float(text.replace(",", "")) for text in found[:3])
    reach = value * (below + above)
    assert low <= shown <= high and abs(shown - value) <= reach / 10
    assert 10 ** -len(found.value.partition(".")[2]) >= min(1, reach / 100)


def test_a_modelled_time_has_four_digits_however_narrow_its_interval():
    row = {"median_us": 129_829, "median_us_low": 129_826, "median_us_high": 129_830}
    assert entry(row, "median_us", 3).value == "129.829"
    assert entry(row | {"_chip": True}, "median_us", 3).value == "129.8"


@pytest.mark.parametrize(("failures", "word"), [(155, "unanswered"), (0, "too few")])
def test_a_step_of_the_load_says_why_it_has_no_percentile(failures, word):
    step = {"offered_per_s": 520, "n": 600, "failures": failures}
    assert entry(step, "latency_ms_p99", 0).words == word


@pytest.mark.parametrize(("share", "text"), [(0.9997, "99.97"), (1e-5, "0.00100"), (0, "0")])
def test_almost_all_is_not_rounded_to_all(share, text):
    assert entry({"failure_rate": share}, "failure_rate", 0).value == text
