"""Which time a report compares, how sure it claims to be, and what it keeps to itself."""

import json
import math
import re
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pqtls.analysis.report.model import build
from pqtls.analysis.report.times import shown
from pqtls.analysis.tables.results import read_run
from pqtls.testbed.cli.report import report
from tests.conftest import ROOT
from tests.support.command import WIDE, pqtls
from tests.support.dashboard.reading import findings_of, picture
from tests.support.dashboard.runs import around, cell, mixed, write_run

STORED = ROOT / "tests/fixtures/runs"
# A host whose speed moves by a third and back, over 60 rounds.
SPEEDS = [1 + math.sin(number / 9) / 3 for number in range(60)]


@pytest.fixture
def printed(capsys, monkeypatch):
    """What `pqtls report` prints on a wide terminal, each line with single spaces."""
    monkeypatch.setenv("COLUMNS", str(WIDE))

    def lines(*folders, out=None):
        report(folders, out, rebuild=False)
        return [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]

    return lines


def stored(name, tmp_path):
    return shutil.copytree(STORED / name, tmp_path / name)


def drifting():
    """Each is 5 % slower than the one before in every round, give or take 0.5 %."""
    pairs = [("x25519", "ecdsap256", 1000), ("mlkem768", "mldsa87", 15000)]
    pairs.append(("mlkem768", "mldsa65", 11000))
    return [
        cell(
            kem,
            sig,
            [2 * 1.05**i * speed * (1 + i * (r % 3 - 1) / 400) for r, speed in enumerate(SPEEDS)],
            size,
            link="none",
        )
        for i, (kem, sig, size) in enumerate(pairs)
    ]


def test_pairing_finds_an_order_that_the_hosts_drift_hides_from_two_intervals(tmp_path, printed):
    folder = write_run(tmp_path / "run", drifting())
    summary = read_run(folder).summary
    assert summary["connect_ms_p50_low"].max() < summary["connect_ms_p50_high"].min()
    found = findings_of(folder)["none"]
    assert "mlkem768 × mldsa87 is the fastest" in found["Level 3"]
    assert re.search(r"0\.\d+ ms longer to connect \(95 % interval: 0\.\d+ to 0", found["Answer"])
    row = next(line for line in printed(folder) if "mldsa65" in line)
    ratio, low, high = map(float, re.search(r"([\d.]+)× \(([\d.]+) to ([\d.]+)\)", row).groups())
    assert 1.09 < low <= ratio == pytest.approx(1.05**2, abs=0.001) and ratio <= high < 1.12
    pqtls("report", folder, "--out", tmp_path / "table.md")
    assert f"{ratio}" in (tmp_path / "table.md").read_text()
    assert [each["beaten"] for each in build([read_run(folder)]).cells] == [0, 0, 0]


def test_a_larger_pair_that_is_surely_slower_is_behind_the_front(tmp_path):
    cells = drifting()
    cells[2]["size"] = 16000
    folder = write_run(tmp_path / "run", cells)
    assert [each["beaten"] for each in build([read_run(folder)]).cells] == [0, 0, 1]


def test_shards_share_no_rounds_though_their_numbers_are_the_same(tmp_path):
    halves = {"1/2": drifting()[:2], "2/2": drifting()[2:]}
    runs = [read_run(write_run(tmp_path / s[0], cells, shard=s)) for s, cells in halves.items()]
    _, near, far = (each.get("over_classical_text") for each in build(runs).cells)
    assert near.startswith("1.05") and far.startswith("no clear difference")


def test_a_run_without_its_attempts_falls_back_on_each_cells_own_interval(tmp_path):
    folder = write_run(tmp_path / "run", drifting())
    (folder / "handshakes.csv").unlink()
    assert "no clear difference in the time" in findings_of(folder)["none"]["Answer"]


def test_a_short_run_shows_the_spread_and_how_to_get_an_interval(tmp_path, printed):
    first = cell("mlkem768", "falcon1024", around(1.4, 0.2, n=101), link="none", round_s=0.002)
    folder = write_run(tmp_path / "run", [first])
    lines = printed(folder)
    assert "Time (ms) Median (not an interval) p95" in lines and "95 %" not in " ".join(lines)
    assert "Connect (SYN to Finished) 1.40 1.30 to 1.50 1.58" in lines
    advice = findings_of(folder)["none"]["No interval"]
    assert "1.30 to 1.50 ms" in advice
    n = int(re.search(r"-n (\d+) \(N=\1 with make\)", advice)[1])
    assert any(f"-n {n} (N={n} with make)" in line for line in lines)

    longer = write_run(tmp_path / "longer", [first | {"times_ms": around(1.4, 0.2, n=n)}])
    assert "No interval" not in findings_of(longer)["none"]


def test_a_short_run_claims_no_order(tmp_path, printed):
    folder = write_run(tmp_path / "run", [each | {"round_s": 0.01} for each in mixed("none")])
    found = findings_of(folder)["none"]
    assert "fastest" not in " ".join(found.values()).lower()
    assert "too few handshakes to know the difference" in found["Answer"]
    lines = printed(folder)
    assert any(re.match(r"mlkem768 mldsa87 .* about 1\.53×", line) for line in lines)
    assert 'In a comparison, "about" means no interval.' in lines
    assert any("too short to give" in text for text in picture(folder, "median"))


def mutual():
    """The server checks the client's large certificate after the client's Finished."""
    return [
        cell("mlkem768", "mldsa65", around(700, 9), 11000, first_ms=230),
        cell("mlkem768", "mldsa65", around(700, 9), 20000, first_ms=420, mode="mutual"),
        cell("mlkem768", "falcon1024", around(720, 9), 25000, first_ms=300, mode="mutual"),
    ]


def test_mutual_tls_is_priced_and_ranked_at_the_first_byte(tmp_path, printed):
    folder = write_run(tmp_path / "run", mutual())
    found = findings_of(folder)
    own = found["rtt=50ms, mutual"]
    assert "falcon1024 is the fastest, and takes 1,020 ms to the first byte" in own["Level 3"]
    assert "190 ms longer to the first byte" in found["rtt=50ms"]["With mutual"]
    assert own["Main causes"] == (
        "For mlkem768 × mldsa65, the time to the first byte is mostly link waits (840 ms) and "
        "server CPU (280 ms)."
    )
    lines = printed(folder, out=tmp_path / "table.md")
    table = (tmp_path / "table.md").read_text()
    assert "First byte ms," in table and " 930 " in table  # The plain cell's, too.
    assert lines[3].startswith("First byte ") and any(" mldsa65 930 " in line for line in lines)
    for chart in ("median", "why"):
        shown_there = picture(folder, f"{chart}_rtt-50ms-mutual")
        assert "1,120" in shown_there
        assert any("Median time to the first byte" in text for text in shown_there)


def test_the_parts_include_waiting_for_a_cpu(tmp_path):
    parts = {
        "why_link_ms": 60,
        "why_server_ms": 9.999,
        "why_cpu_wait_ms": 30,
        "why_client_ms": 0.001,
    }
    folder = write_run(tmp_path / "run", [cell("x25519", "ed25519", around(100, 1), **parts)])
    assert "waiting for a CPU (30.0 ms)" in findings_of(folder)["rtt=50ms"]["Main causes"]
    labels = picture(folder, "cell-why_x25519_ed25519")
    assert {"Waiting for a CPU", "60.0", "30.0", "10.0", "<0.1"} <= set(labels)


def test_stored_parts_of_format_1_are_called_those_of_connecting(tmp_path):
    found = findings_of(stored("format-1-modes", tmp_path))["none, mutual"]
    assert "ms to the first byte" in found["Answer"]
    assert all("time to connect is mostly" in found[topic] for topic in ("Main causes", "Answer"))


def test_server_cpu_disturbed_attempts_and_refused_early_data_are_shown(tmp_path, printed):
    odd = {22: {"outcome": "disturbed", "failure": "disturbed"}, 3: {"early_data_refused": 1}}
    more = {"server_cpu_ms": 0.6234, "early_data_refused": 0, "each": odd, "mode": "early-data"}
    one = cell("x25519", "ed25519", [*around(9), 5000], **more)
    alone = write_run(tmp_path / "one", [one])
    text = " ".join(printed(alone))
    for words in ("0.62 ms of server CPU", "disturbed 1 attempt ", "data in 1 of 21 attempts"):
        assert words in text
    assert {"Disturbed", "Early data"} <= set(findings_of(alone)["rtt=50ms, early-data"])
    # What was measured again puts no time in doubt, and is in no chart.
    assert not any("doubt" in text for text in picture(alone, "distributions"))
    assert max(build([read_run(alone)]).cells[0]["sample"]) < 100

    printed(write_run(tmp_path / "two", [one, *mixed()[:1]]), out=tmp_path / "table.md")
    heading, _, row, *_ = (tmp_path / "table.md").read_text().splitlines()
    fields = dict(zip(heading[2:-2].split(" | "), row[2:-2].split(" | "), strict=True))
    assert (fields["Disturbed, measured again"], fields["Early data refused"]) == ("1", "1")
    assert fields["Server CPU ms"] == "0.62"


def test_an_attempt_that_timed_out_later_keeps_the_time_that_it_reached(tmp_path):
    late = {"outcome": "failed", "failure": "timeout", "first_byte_ms": None, "last_byte_ms": None}
    never = late | {"connect_ms": None}
    each = dict.fromkeys(range(1, 16), late) | {21: never}
    lossy = cell("x25519", "ed25519", range(1, 22), link="rtt=20ms,loss=5%", each=each)
    folder = write_run(tmp_path / "run", [lossy, lossy | {"response_bytes": 1000}])
    plain, response = build([read_run(folder)]).cells
    assert plain["sample"] == list(range(1, 21))
    assert response["sample"] == list(range(316, 321))
    found = findings_of(folder)["rtt=20ms,loss=5%, 1kB"]
    assert "timed out for a median time to the last byte" in found["Left out"]
    assert "No interval" not in found


def test_no_figure_has_more_digits_than_its_interval_supports(tmp_path, printed):
    folder = stored("format-1", tmp_path)
    assert "66.25" in (folder / "summary.csv").read_text()
    outputs = [" ".join(printed(folder)), " ".join(picture(folder, "median"))]
    outputs += [" ".join(picture(folder, "why")), repr(findings_of(folder))]
    for name in ("table.md", "table.tex"):
        printed(folder, out=tmp_path / name)
        outputs.append((tmp_path / name).read_text())
    for text in outputs:
        assert not re.search(r"\b(66|45|357|8[01])\.\d", text)
        assert re.search(r"\b81\b", text)
    assert all("46 to 358" in text for text in (outputs[0], *outputs[-2:]))
    printed(folder, out=tmp_path / "table.csv")
    assert "66.25" in (tmp_path / "table.csv").read_text()


@given(st.floats(0.01, 1e5), st.floats(1e-4, 0.5), st.floats(1e-4, 0.5), st.booleans())
def test_a_shown_time_is_the_time_and_ends_within_its_uncertainty(value, below, above, sure):
    low, high = value * (1 - below), value * (1 + above)
    names = ("connect_ms_p50_low", "connect_ms_p50_high", "connect_ms_p25", "connect_ms_p75")
    bounds = dict(zip(names[:2] if sure else names[2:], (low, high), strict=True))
    found = shown({"connect_ms_p50": value} | bounds, "connect_ms_p50")
    assert (bool(found.interval), bool(found.spread)) == (sure, not sure)
    assert float(found.value.replace(",", "")) == pytest.approx(value, rel=0.051)
    if decimals := len(found.value.partition(".")[2]):
        assert 10**-decimals > (high - low) / 100


def test_runs_of_format_1_say_that_their_intervals_are_the_older_kind(tmp_path, printed):
    folder = stored("format-1", tmp_path)
    for name in ("table.md", "table.tex"):
        printed(folder, out=tmp_path / name)
        assert "older kind" in (tmp_path / name).read_text()
    assert "older kind" in repr(findings_of(folder))
    assert any("older kind" in text for text in picture(folder, "pareto"))


def test_one_shard_of_two_does_not_read_as_a_whole_run(tmp_path, printed):
    one, two = (stored(f"format-1-shard-{number}", tmp_path) for number in (1, 2))
    words = "only shard 1 of 2"
    assert any(f"({words}), with 2 of the scenario's 4 cells" in line for line in printed(one))
    assert words in re.search("<h1>(.*)</h1>", (one / "report.html").read_text())[1]
    assert words in build([read_run(one)]).views[0].partial
    assert any(words in text for text in picture(one, "size"))
    printed(one, out=tmp_path / "table.md")
    assert words in (tmp_path / "table.md").read_text()

    both = " ".join(printed(one, two, out=tmp_path / "both.html"))
    assert "not whole" not in both + (tmp_path / "both.html").read_text()


def test_nothing_written_holds_a_folders_path_or_an_ssh_user(tmp_path):
    home = tmp_path / "home-of-ottoline"
    folders = [write_run(home / parent / "run", mixed()[:1]) for parent in "ab"]
    manifest = json.loads((folders[0] / "run.json").read_text())
    manifest["hosts"]["server"] = manifest["hosts"]["server"] | {"name": "ottoline@pi-b"}
    (folders[0] / "run.json").write_text(
        json.dumps(manifest | {"finished": None, "format_version": 1})
    )
    out = tmp_path / "out"
    options = ("--out", out / "page.html", "--export", out, "--format", "svg,csv,md,tex")
    pqtls("report", *folders, *options)
    assert {".html", ".svg", ".csv", ".md", ".tex"} == {path.suffix for path in out.iterdir()}
    for path in out.iterdir():
        assert "ottoline" not in path.name + path.read_text()
    assert "pi-b" in (out / "page.html").read_text()
    assert "(unfinished)" in (out / "table.md").read_text()
