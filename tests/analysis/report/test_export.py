"""Charts and tables as files."""

import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from pqtls.analysis.report.export.tables import table_text
from pqtls.analysis.tables.results import read_run
from tests.support.command import pqtls
from tests.support.dashboard.reading import SVG, picture, texts
from tests.support.dashboard.runs import FORMULA, MARKUP, around, cell, mixed, write_run
from tests.support.product import rows


def labels(path):
    """What Vega tells a screen reader of each mark."""
    return [node.get("aria-label", "") for node in ElementTree.parse(path).iter(f"{SVG}path")]


def markdown_cells(text):
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(text)
    fields = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for field in fields for child in field} == {"text"}
    return ["".join(child.content for child in field) for field in fields]


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    home = tmp_path_factory.mktemp("export")
    write_run(home / "a", mixed() + mixed("rtt=80ms", 1.6)[:1])
    write_run(home / "b", mixed(slower=1.5)[:1])
    pqtls("report", "a", "b", "--export", "out", "--format", "svg,md", status=1, cwd=home)
    return home / "out"


def test_every_chart_is_exported(exported):
    assert {path.stem.partition("_")[0] for path in exported.iterdir()} == {
        *("size", "round-trips", "median", "p95", "anatomy", "why", "pareto", "distributions"),
        *("answer", "sweep", "runs", "cell-anatomy", "cell-why", "table"),
    }
    shown = texts(exported / "runs_a_rtt-50ms.svg")
    assert "150.00" in shown and any(text.startswith("b: 1.500") for text in shown)


def test_a_heatmap_has_the_figures_and_names_what_has_none(exported):
    shown = texts(exported / "size_a_rtt-50ms.svg")
    assert {"1,000", "11,000", "7,000", "15,000", "failed", "unsupported"} <= set(shown)
    assert not {"0", "9,000"} & set(shown)


def test_the_parts_of_the_anatomy_add_up_to_the_handshake(exported):
    shown = texts(exported / "cell-anatomy_mlkem768_mldsa65_a_rtt-50ms.svg")
    parts = [int(text.replace(",", "")) for text in shown if re.fullmatch("[0-9,]+", text)]
    assert parts == [32, 268, 33, 89, 65, 70, 10065, 71, 307] and sum(parts) == 11000


def test_the_pareto_front_is_of_post_quantum_pairs_that_none_beats_in_both(exported):
    front = [text for text in texts(exported / "pareto_a_rtt-50ms.svg") if " × " in text]
    assert front == ["ML-KEM-768 × Falcon-1024", "ML-KEM-768 × ML-DSA-65"]


def test_a_percentile_that_the_sample_cannot_give_stays_empty(tmp_path):
    cells = [cell("x25519", "ed25519", around(7, n=9)), cell("x448", "ed25519", around(8))]
    folder = write_run(tmp_path / "run", cells)
    pqtls("report", folder, "--export", tmp_path, "--format", "svg,md")
    assert "no figure" in texts(tmp_path / "p95.svg")
    assert sum("figure: p95" in label for label in labels(tmp_path / "distributions.svg")) == 1
    heading, _, *body = (
        row.split(" | ") for row in (tmp_path / "table.md").read_text().split("\n")
    )
    assert [row[heading.index("p95")] for row in body[:2]] == ["–", "8.09"]


def test_the_median_of_a_response_also_has_the_file_name_of_the_first_release(tmp_path):
    folder = write_run(tmp_path / "run", [cell("x25519", "ed25519", around(7), response_bytes=9)])
    assert {"Median time to the last byte", "307.00"} <= set(picture(folder, "last-byte"))


@pytest.mark.parametrize(
    ("name", "formats"), [(MARKUP, []), (FORMULA, ["--format=svg,csv,md,tex"])]
)
def test_names_stay_text_in_every_export(tmp_path, name, formats):
    for folder in (FORMULA, "b"):
        write_run(tmp_path / folder, mixed()[:2], name=name, host=name, link_name=name)
    pqtls("report", FORMULA, "b", "--export", "out", "--cells", "X25519-*", *formats, cwd=tmp_path)
    out = tmp_path / "out"
    assert all(re.fullmatch(r"\w[\w-]*\.\w+", path.name) for path in out.iterdir())
    charts = list(out.glob("*.svg"))
    assert {"size", "runs", "cell-why"} <= {svg.stem.partition("_")[0] for svg in charts}
    for svg in charts:
        assert any(name in text for text in texts(svg))
        if not formats:  # These two are made from the SVG.
            assert svg.with_suffix(".pdf").read_bytes().startswith(b"%PDF-")
            assert svg.with_suffix(".png").read_bytes().startswith(b"\x89PNG")
    first, _ = rows(out / "table.csv")
    assert (first["link"], first["run"]) == (name.replace(FORMULA, "'=1+1"), "'=1+1")
    assert name in markdown_cells((out / "table.md").read_text())
    as_latex = name.replace("<", r"\textless{}").replace(">", r"\textgreater{}")
    assert f"& {as_latex} &" in (out / "table.tex").read_text()


@pytest.fixture(scope="module")
def one_row(tmp_path_factory):
    return read_run(write_run(tmp_path_factory.mktemp("row") / "run", mixed()[:1]))


@given(st.text("a1\\`*_[]()!|~$&<>#%{}^=;", min_size=1))
def test_any_name_stays_one_field_of_markdown_and_latex(one_row, name):
    runs = [replace(one_row, summary=one_row.summary.assign(link=name))]
    assert markdown_cells(table_text("md", runs))[12] == name
    field = table_text("tex", runs).splitlines()[5].split(" & ")[2]
    bare = re.sub(r"\\text[a-z]+\{\}|\\[&%$#_{}]|\{[][*]\}", "x", field)
    assert len(bare) == len(name) and not set(bare) & set("\\&%$#_{}~^<>|")
