"""`pqtls plot`: what its pictures show, read off their own axes."""

import base64
import io
import re
import struct
from itertools import combinations

import pytest
import vl_convert
from fontTools.ttLib import TTFont
from hypothesis import given
from hypothesis import strategies as st

from pqtls.analysis.report.paper import font
from pqtls.analysis.report.paper.plot import scales
from tests.conftest import ROOT
from tests.support.command import pqtls
from tests.support.dashboard.paper import AWKWARD, SVG, plotted
from tests.support.dashboard.runs import MARKUP, around, cell, mixed, write_run

STORED = ROOT / "tests/fixtures/runs"
LINES = ("--x", "rtt_ms", "--y", "connect_ms_p50", "--by", "sig")
PROOF = {"outcome": "failed", "failure": "proof", "reason": "No."}


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    """Two and three round trips. The second pair fails at 60 ms."""
    cells = [
        cell("mlkem768", sig, around(trips * rtt, 8), link=f"rtt={rtt}ms")
        | (PROOF if (trips, rtt) == (3, 60) else {})
        for sig, trips in (("mldsa44", 2), ("mldsa87", 3))
        for rtt in (20, 40, 60, 80)
    ]
    return write_run(tmp_path_factory.mktemp("sweep") / "run", cells)


@pytest.fixture(scope="module")
def lossy(tmp_path_factory):
    """Ten attempts count: 101 to 108 ms, and two time-outs."""
    late = {"outcome": "failed", "failure": "timeout", "connect_ms": None}
    each = {
        1: {"warmup": 1},
        2: {"outcome": "disturbed", "failure": "disturbed"},
        11: late,
        12: late,
    }
    times_ms = [900, 800, *range(101, 111)]
    cells = [cell("x25519", "ed25519", times_ms, link="rtt=50ms,loss=5%", each=each)]
    return write_run(tmp_path_factory.mktemp("lossy") / "run", cells)


def test_whiskers_that_would_hide_each_other_are_moved_apart(tmp_path):
    cells = [
        cell("mlkem768", sig, around(2 * rtt + more, spread), link=f"rtt={rtt}ms")
        for sig, more in (("mldsa44", 0), ("mldsa87", 10))
        for rtt, spread in ((20, 1), (100, 90))
    ]
    picture = plotted(tmp_path, write_run(tmp_path / "run", cells), *LINES)
    (near, left), (also_near, right) = ([x for x, _ in line] for line in picture.lines())
    assert round(near) == round(also_near) == 20
    assert 98 < left < 99.8 and 100.2 < right < 102
    assert "moved apart" in picture.text


@pytest.mark.parametrize(("wait_ms", "busy"), [(5, False), (15, True)])
def test_a_figure_of_times_says_that_the_host_was_busy(tmp_path, wait_ms, busy):
    parts = {"why_link_ms": 100 - wait_ms, "why_server_ms": 0, "why_cpu_wait_ms": wait_ms}
    run = write_run(tmp_path / "run", [cell("mlkem768", "mldsa44", around(100), **parts)])
    assert (
        "was busy" in plotted(tmp_path, run, "--x", "sig", "--y", "connect_ms_p50").text
    ) == busy
    assert "was busy" not in plotted(tmp_path, run, "--x", "sig", "--y", "total_bytes").text


def test_lines_go_through_the_medians_and_do_not_bridge_a_failed_cell(sweep, tmp_path):
    picture = plotted(tmp_path, sweep, *LINES)
    found = [[(round(x), round(y)) for x, y in line] for line in picture.lines()]
    assert found == [[(20, 40), (40, 80), (60, 120), (80, 160)], [(20, 60), (40, 120)], [(80, 240)]]
    for words in ("Round-trip time (ms)", "Time to connect, median (ms)", "95 % intervals"):
        assert words in picture.text
    assert "Failed: ML-DSA-87, 60 ms RTT." in picture.text
    assert "(failed): mlkem768-mldsa87@rtt=60ms. No." in picture.said
    first, second, _ = (line.node.get("stroke-dasharray") for line in picture.marks("line", "path"))
    shapes = {mark.node.get("d") for mark in picture.marks("symbol", "path")}
    assert first != second and len(shapes) == 3  # With the whiskers' caps.


def test_each_format_has_the_width_that_was_asked_for_and_its_font(sweep, tmp_path):
    for kind in ("pdf", "png", "svg"):
        for name in "ab":
            pqtls("plot", sweep, *LINES, "--width", "3.5in", "--out", tmp_path / f"{name}.{kind}")
        assert (tmp_path / f"a.{kind}").read_bytes() == (tmp_path / f"b.{kind}").read_bytes()
    pdf, png, svg = ((tmp_path / f"a.{kind}").read_bytes() for kind in ("pdf", "png", "svg"))
    assert float(re.search(rb"/MediaBox \[0 0 ([\d.]+)", pdf)[1]) == pytest.approx(252, abs=0.01)
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf
    (pixels,), (per_metre,) = (
        struct.unpack_from(">I", png, png.index(tag) + 4) for tag in (b"IHDR", b"pHYs")
    )
    assert per_metre * 0.0254 >= 300 and pixels / per_metre == pytest.approx(0.0889, abs=1e-4)
    assert b'width="88.9mm"' in svg[:200] and not re.search(rb"href=|url\((?!data:|#)", svg)
    across = float(re.search(rb'viewBox="\S+ 0 (\S+)', svg)[1])
    sizes_pt = [float(size) * 252 / across for size in re.findall(rb'font-size="([\d.]+)px', svg)]
    assert min(sizes_pt) >= 7 and max(sizes_pt) <= 9
    glyphs = TTFont(io.BytesIO(base64.b64decode(re.search(rb"base64,([^)]+)", svg)[1])))
    assert set(map(ord, "Round-trip time ML-DSA-87 95 %")) <= glyphs.getBestCmap().keys()


def test_a_cell_without_a_figure_has_a_word_and_no_mark(tmp_path):
    run = write_run(tmp_path / "run", mixed(), emulated=True)
    picture = plotted(tmp_path, run, "--x", "pair", "--y", "connect_ms_p50", "--sort")
    assert picture.figures("x") == pytest.approx([100, 102, 104, 153], abs=0.2)
    names = [item.node.text for item in picture.labels]
    assert {"failed", "unsupported", "X25519 × ECDSA P-256"} <= set(names)
    assert "Emulated host" in picture.text
    assert "Its key is too large." in picture.said


def test_a_distribution_counts_time_outs_and_leaves_out_what_does_not_count(lossy, tmp_path):
    picture = plotted(tmp_path, lossy, "--x", "connect_ms", "--y", "share")
    (line,) = picture.lines()
    tops = {round(x): round(y) for x, y in line[:-1]}
    assert tops == {101 + step: 10 * (step + 1) for step in range(8)}
    assert line[-1][1] == pytest.approx(80, abs=0.2)
    assert "10 attempts. In all, 2 timed out" in picture.text


def test_a_curve_rises_by_a_whole_crowd_of_attempts_before_a_long_tail(tmp_path):
    times_ms = [*(40 + step / 100 for step in range(18)), 1040, 3040]
    run = write_run(tmp_path / "run", [cell("x25519", "ed25519", times_ms)])
    (line,) = plotted(tmp_path, run, "--x", "connect_ms", "--y", "share").lines()
    assert {round(x): round(y) for x, y in line[:-1]} == {40: 90, 1040: 95, 3040: 100}


def test_a_box_has_the_quartiles_of_all_attempts_that_count(lossy, tmp_path):
    picture = plotted(tmp_path, lossy, "--x", "sig", "--y", "connect_ms")
    (box,) = (each for each in picture.marks("rect", "path") if each.node.get("stroke"))
    top, height = map(
        float, re.match(r"M[^,]+,([\d.]+)h[^v]+v([\d.]+)", box.node.get("d")).groups()
    )
    # Ranks 3.25 and 7.75 of ten. Without the time-outs they would be 102.75 and 106.25 ms.
    ends = [picture.value("y", box.y + y) for y in (top + height, top)]
    assert ends == pytest.approx([103.25, 107.75], abs=0.03)


@pytest.mark.parametrize(
    "flags",
    [
        "--x pair --y connect_ms_p50,connect_ms_p95 --facet link --width 60mm",
        "--x total_bytes --y connect_ms_p50 --by link,kem --log xy",
        "--x link --y connect_ms --by kem --facet sig --own-scales --width double",
    ],
)
def test_no_text_overlaps_or_leaves_the_picture_and_names_stay_text(tmp_path, flags):
    name = f"{AWKWARD} {MARKUP} {'W' * 30}"
    picture = plotted(
        tmp_path, write_run(tmp_path / "run", mixed(), link_name=name), *flags.split()
    )
    assert name.replace(" ", "") in picture.text.replace(" ", "") and "shrunk" not in picture.said
    assert not list(picture.root.iter(f"{SVG}script"))
    boxes = []
    for x, y, node in picture.labels:
        size = float(node.get("font-size").removesuffix("px"))
        width = font.width(node.text, size)
        start = width * {"start": 0, "middle": -0.5, "end": -1}[node.get("text-anchor")]
        upright = (x + start, y - 0.75 * size, x + start + width, y + 0.2 * size)
        turned = (x - 0.75 * size, y + start, x + 0.2 * size, y + start + width)
        boxes.append(turned if "rotate" in node.get("transform") else upright)
    *_, right, bottom = map(float, picture.root.get("viewBox").split())
    assert all(min(box) >= 0 and box[2] <= right and box[3] <= bottom for box in boxes)
    for a, b in combinations(boxes, 2):
        assert a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1]


@pytest.mark.parametrize(
    ("run", "flags", "words"),
    [
        ("format-2-chip", "--x algorithm --y energy_uj --by operation", ["Emulated", "estimated"]),
        ("format-2-chip", "--x time_us --y share --by algorithm,operation", ["share of calls"]),
        (
            "format-2-capacity",
            "--x mode --y handshakes_per_s --by sig",
            ["lower bound", "(resumed)"],
        ),
        (
            "format-2-capacity",
            "--x offered_per_s --y latency_ms_p50 --by cell_id",
            ["Offered load", "median of its turns"],
        ),
        ("format-1-two-hosts", "--x attempt --y connect_ms --by pair,link", ["Attempt", "ML-KEM"]),
    ],
)
def test_other_tables_are_chosen_by_their_columns_and_keep_their_caveats(
    tmp_path, run, flags, words
):
    text = plotted(tmp_path, STORED / run, *flags.split()).text
    assert all(each in text for each in words)


def test_a_name_s_marks_stand_around_it_on_an_axis_that_keeps_their_ratio(tmp_path):
    times_ms = {("x448", "ed448"): 60, ("x448", "mldsa44"): 120, ("mlkem768", "mldsa65"): 90}
    run = write_run(tmp_path / "run", [cell(*pair, around(ms)) for pair, ms in times_ms.items()])
    picture = plotted(tmp_path, run, "--x", "kem", "--y", "connect_ms_p50", "--by", "sig")
    at = {item.node.text: item.x for item in picture.labels}
    caps = (m for m in picture.marks("symbol", "path") if m.node.get("d").count("L") == 1)
    left, right, alone = sorted({cap.x for cap in caps})
    assert [(left + right) / 2, alone] == pytest.approx([at["X448"], at["ML-KEM-768"]], abs=0.6)
    assert "0" in at


def test_a_series_that_another_hides_is_named(tmp_path):
    run = write_run(tmp_path / "run", mixed()[1:4])
    text = plotted(tmp_path, run, "--x", "rtt_ms", "--y", "round_trips", "--by", "sig").text
    assert "These coincide: ML-DSA-65; Falcon-1024." in text


def test_notes_can_move_to_the_caption(sweep, tmp_path):
    picture = plotted(tmp_path, sweep, *LINES, "--no-notes")
    assert "Whiskers" not in picture.text and "For the caption: Whiskers show" in picture.said


def test_all_runs_of_format_1_are_drawn_together(tmp_path):
    runs = sorted(STORED.glob("format-1*"))
    for x in ("server_bytes", "connect_ms"):
        text = plotted(tmp_path, *runs, "--x", x, "--y", "cell_id", "--facet", "run").text
        assert all(run.name in text for run in runs if run.name != "format-1-bench")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--x rtt_ms --y connect_ms_p50", "differ in sig (mldsa44, mldsa87)"),
        ("--x connect_ms --y share --by sig", "--by sig,link"),
        ("--x total_bytes --y connect_ms_p50 --by sig", "differ in link"),
        ("--x sig --y link", "must hold figures"),
        ("--x connect_ms_p50 --y share", "--x connect_ms --y share"),
        ("--x link --y connect_ms --by warmup", "no column 'warmup'"),
        ("--x link --y connect_ms --by attempt", "differs from attempt to attempt"),
        ("--x link --y connect_ms_p50,server_bytes --by sig", "different units"),
        ("--x link --y connect_ms_p99 --by sig", "No row has a figure"),
        ("--x loss --y connect_ms_p50 --by sig --facet link --log x", "no place for 0"),
        ("--x sig --y conect_ms_p50", "Did you mean connect_ms_p50"),
        ("--x sig --y n --by sig", "both name sig"),
        ("--x sig --y n --width 85", "no length"),
        ("--x sig --y n --width 9in --height 2mm", "from 15 to 500 mm"),
        ("--x sig --y n --from capacity", "Choose from summary, handshakes"),
        ("--x sig --chart size", "Drop --x"),
        ("--x sig --y n --baseline x25519-ed25519", "use --chart"),
        ("--x sig", "Say what to draw"),
    ],
)
def test_what_cannot_be_drawn_is_refused_with_its_remedy(sweep, tmp_path, flags, words):
    done = pqtls("plot", sweep, *flags.split(), "--out", tmp_path / "a.pdf", status=2)
    assert words in done.stderr and not list(tmp_path.iterdir())


@given(st.floats(1e-3, 1e8), st.floats(1.001, 1e6), st.integers(90, 700), st.booleans())
def test_an_axis_holds_its_values_and_its_labels_say_where_they_stand(low, factor, length, log):
    scale = scales.of_numbers([low, low * factor], log=log)
    assert 0 < scale.share(low) < scale.share(low * factor) < 1
    values = scales.ticks(scale, length, across=False)
    assert len(values) > 1 and all(-1e-9 <= scale.share(value) <= 1 + 1e-9 for value in values)
    assert [
        float(scales.tick_label(v).replace(",", "").replace("−", "-")) for v in values
    ] == values


def test_a_text_is_measured_as_wide_as_it_is_drawn():
    text = "X25519MLKEM768 × ML-DSA-44 (µs), 95 %"
    mark = {"type": "text", "text": text, "font": font.FAMILY, "fontSize": 100, "align": "left"}
    spec = {"data": {"values": [{}]}, "mark": mark | {"x": 0}, "padding": 0, "width": 1}
    drawn = re.search(r'width="([\d.]+)"', vl_convert.vegalite_to_svg(spec))[1]
    assert font.width(text, 100) == pytest.approx(float(drawn), rel=0.005)


@given(st.text("aW -×%(ms)", max_size=60), st.integers(20, 200))
def test_wrapping_loses_no_character_and_keeps_to_its_width(text, room):
    lines = font.wrapped(text, 11, room)
    assert "".join(lines).replace(" ", "") == text.replace(" ", "")
    assert all(font.width(line, 11) <= room for line in lines)
