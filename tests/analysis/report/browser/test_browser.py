"""report.html in Chromium, with the network off."""

import re

import pytest

from tests.support.command import pqtls
from tests.support.dashboard.browsing import (
    CLASHES,
    go,
    opened,
    set_filters,
    settle,
    views,
    write_page,
)
from tests.support.dashboard.runs import (
    FORMULA,
    MARKUP,
    around,
    both_transports,
    cell,
    deployed,
    mixed,
    write_run,
)
from tests.support.product import measured, summary
from tests.support.product import pqtls as as_process

pytestmark = [pytest.mark.slow, pytest.mark.untimed]

DERIVED = "[data-column^=over_]"
FIELDS = "all => all.map((td) => [td.dataset.column, td.dataset.value, td.innerText])"


def column(page, name):
    return page.locator(f"#table td[data-column={name}]").all_inner_texts()


def unfold_table(page):
    page.click("#every-cell summary")
    page.wait_for_selector("#table tbody")


@pytest.fixture(scope="module")
def real(image, tmp_path_factory):
    folder = tmp_path_factory.mktemp("real")
    pairs = ("--kem", "x25519,mlkem768", "--sig", "ecdsap256,mldsa87")
    done = as_process("run", *pairs, "--link", "rtt=30ms", "-n", "21", "--out", folder)
    assert f"Report: {folder / 'report.html'}" in done.stdout
    return folder


def test_values_on_the_page_equal_the_summary(browser, real):
    with opened(browser, real / "report.html") as page:
        unfold_table(page)
        assert page.locator("#table tbody tr").count() == 4
        for cell_id, row in summary(real).items():
            fields = page.locator(f'tr[data-cell="{cell_id}"] td.figure:not({DERIVED})')
            assert fields.count() >= 9
            for name, value, text in fields.evaluate_all(FIELDS):
                # The spread stands only in place of an interval.
                written = "" if name.endswith("_p25") and row["connect_ms_p50_low"] else row[name]
                shown = text.split()[0].replace(",", "")
                if written:
                    assert float(value) == pytest.approx(float(written))
                    whole, _, decimals = shown.partition(".")
                    place = -len(decimals) or len(whole) - len(whole.rstrip("0"))
                    half_a_digit = 0.5001 * 10**place
                    assert float(shown) == pytest.approx(float(written), abs=half_a_digit)
                else:
                    assert shown == "–"
        go(page, "Size")
        for row in summary(real).values():
            size = float(row["client_bytes"]) + float(row["server_bytes"])
            for chart in ("size", "anatomy"):
                labels = page.locator(f"[data-chart={chart}] text").all_text_contents()
                assert f"{int(size + 0.5):,}" in labels


def test_a_filter_narrows_the_page_and_a_cell_opens_its_ladders(browser, real):
    with opened(browser, real / "report.html") as page:
        go(page, "Size")
        set_filters(page, level="3")
        assert column(page, "pair_name") == ["ML-KEM-768 × ML-DSA-87"]
        assert "X25519" not in page.locator("[data-chart=size]").text_content()
        page.locator("[data-chart=size] .mark-rect.role-mark path").first.click(force=True)
        settle(page)
        median, slowest = page.locator("dialog [data-chart=ladder]").all_text_contents()
        for words in ("SYN-ACK", "ClientHello", "CertificateVerify", "initial window of 10"):
            assert words in median
        attempts = [row for row in measured(real) if row["cell_id"].startswith("mlkem768-mldsa87")]
        attempts.sort(key=lambda row: float(row["connect_ms"]))
        assert f"(attempt {attempts[10]['attempt']})" in median
        assert f"(attempt {attempts[20]['attempt']})" in slowest
        assert page.evaluate(CLASHES) == []


def test_a_real_runs_ladders_are_exported(real, tmp_path):
    pqtls("report", real, "--export", tmp_path, "--format", "svg", "--cells", "mlkem768-mldsa87*")
    for which in ("median", "slowest"):
        assert "ClientHello" in (tmp_path / f"ladder-{which}_mlkem768_mldsa87.svg").read_text()


def test_gaps_show_their_reasons_and_sort_last(browser, tmp_path):
    pqtls("report", write_run(tmp_path / "run", mixed()), status=1)
    with opened(browser, tmp_path / "run" / "report.html") as page:
        go(page, "Time")
        reasons = page.locator("#heatmaps .reasons").inner_text()
        assert "failed. No." in reasons and "unsupported. Its key is too large." in reasons
        times = ["100.00", "102.00", "104.00", "153.00"]
        for expected in (times, times[::-1]):
            page.get_by_role("button", name="Connect ms, median").click()
            assert column(page, "connect_ms_p50") == [*expected, "–", "–"]
        go(page, "Size")
        with page.expect_download() as saved:
            page.locator("[data-chart=size]").get_by_role("button", name="Save SVG").click()
        assert ">11,000<" in saved.value.path().read_text()
        for outcome, count in (("unsupported", 1), ("failed", 1), ("", 6)):
            set_filters(page, outcome=outcome)
            assert len(column(page, "pair_name")) == count
        set_filters(page, search="no such pair")
        assert page.inner_text("#filters output") == "0 of 6 cells"


def test_the_page_shows_the_primary_time_as_rounded_or_else_the_spread(browser, tmp_path):
    wide = cell("mlkem768", "mldsa65", around(66.25, 20), first_ms=400, mode="mutual")
    short = cell("x25519", "ed25519", around(1.4, 0.2), link="none", round_s=0.01)
    pqtls("report", write_run(tmp_path / "run", [wide, wide | {"sig": "mldsa87"}, short]))
    with opened(browser, tmp_path / "run" / "report.html") as page:
        go(page, "Why")
        assert column(page, "first_byte_ms_p50") == ["470", "470"]
        assert "Median time to the first byte" in page.locator("#why").text_content()
        charts = {"Why": ("why", "rect"), "Size": ("pareto", "symbol"), "Time": ("median", "rect")}
        for view, (chart, marks) in charts.items():
            go(page, view)
            mark = page.locator(f"[data-chart={chart}] .mark-{marks}.role-mark path").last
            mark.hover(force=True)
            tip = page.locator("#vg-tooltip-element").inner_text()
            assert re.search(r"\b(470|120)\b", tip) and not re.search(r"\d\.\d", tip)
        set_filters(page, link="none")
        assert column(page, "connect_ms_p25") == ["1.30 to 1.50"]
        headings = page.locator("#table thead").inner_text()
        assert "not an interval" in headings and "95 %" not in headings


def test_published_figures_stand_beside_ours(browser, tmp_path):
    cells = [cell("x25519", "rsa2048", around(56.44), link="rate_down=1mbit")]
    pqtls("report", write_run(tmp_path / "run", cells, name="tum-2023"))
    with opened(browser, tmp_path / "run" / "report.html") as page:
        go(page, "Environment")
        assert "Sosnowski" in page.locator("#published").inner_text()
        figures = page.locator("#published td.figure").all_inner_texts()
        assert figures[:3] == ["14.11", "28.22", "2.000×"]


@pytest.mark.parametrize("cells", [mixed()[4:5], mixed()[4:], [cell("x25519", "ed25519")]])
def test_a_run_without_a_figure_still_has_a_page(browser, tmp_path, cells):
    failed = "outcome" in cells[0]
    pqtls("report", write_run(tmp_path / "run", cells), status=int(failed))
    with opened(browser, tmp_path / "run" / "report.html") as page:
        text = ""
        for view in views(page):
            go(page, view)
            text += f" {page.inner_text('body')}"
        said = "BIKE-L3 × ML-DSA-65 failed: No." if failed else "No cell has been measured"
        assert said in " ".join(text.split())
        assert not {"Time", "Why"} & set(views(page))
        assert not {"NaN", "null", "undefined", "false"} & set(text.split())


@pytest.mark.parametrize("name", [MARKUP, FORMULA, "{{library}}<!--<script>"])
def test_names_stay_text(browser, tmp_path, name):
    folders = [write_run(tmp_path / run, mixed(), name, name, name) for run in "ab"]
    pqtls("report", *folders, "--out", tmp_path / "both.html", status=1)
    with opened(browser, tmp_path / "both.html") as page:
        assert page.title() == f"{name} · pqtls"
        assert name in page.inner_text("h1") and name in page.inner_text("#link-note")
        go(page, "Environment")
        assert name in page.inner_text("#environment")
        go(page, "Time")
        page.locator("[data-chart=runs] .mark-rect.role-mark path").first.hover(force=True)
        assert name in page.locator("#vg-tooltip-element").inner_text()
        page.locator("#table a.cell").first.click()
        page.reload()  # The address has the names too.
        settle(page)
        for place in ("#filters", "[data-chart=runs]", "dialog[open]"):
            assert name in page.locator(place).text_content()
        assert page.locator("img").count() == 0


def test_modes_and_chains_have_menus_and_stand_against_the_plain_handshake(browser, tmp_path):
    cells = [each | {"chain": f"own:{MARKUP}"} if "chain" in each else each for each in deployed()]
    pqtls("report", write_run(tmp_path / "run", cells, emulated=True))
    with opened(browser, tmp_path / "run" / "report.html") as page:
        assert "Emulated" in page.inner_text("#doubts")
        go(page, "Time")
        costs = page.locator("#settings table").inner_text()
        assert all(text in costs for text in ("+9,000", "+52.0 ms", "(an estimate)", MARKUP))
        assert "+10.0 ms (+10.0 to +10.0)" in page.locator("#transfer table").inner_text()
        for mode, times in (("mutual", ["162.00"]), ("compressed", ["–"])):
            set_filters(page, mode=mode)
            assert column(page, "connect_ms_p50") == times
        assert page.locator("img").count() == 0


def test_the_transports_stand_side_by_side_and_share_the_table(browser, tmp_path):
    path = write_page(write_run(tmp_path / "run", both_transports()))
    with opened(browser, path, address="#view=time") as page:
        small, medium, large = page.locator("#transports tbody tr").all_inner_texts()
        assert re.search(r"(?s)100\.0+ ms.*2 round trips.*50\.0+ ms.*1 round trip.*QUIC is", small)
        assert "QUIC loses its lead because the server stopped" in medium
        assert "Flattered" in large and "Flattered" not in medium
        assert column(page, "transport") == ["tcp", "quic"] * 3
        bars = page.locator("[data-chart=transports] .mark-rect.role-mark path").all()
        assert len(bars) == 6 and len({round(bar.bounding_box()["x"]) for bar in bars}) == 1
        go(page, "Why")
        assert column(page, "all_round_trips") == ["2", "1", "2", "2", "3", "2"]
        go(page, "Time")
        set_filters(page, padded_to_bytes="2400B")
        assert "QUIC is faster" in page.inner_text("#transports tbody")
        for view in ("Answer", "Size", "Time", "Why"):
            go(page, view)
            assert not re.search("SYN|segment|framing|cubic", page.inner_text("main"))


def test_the_page_has_connection_bytes_and_the_share_over_a_deadline(browser, tmp_path):
    whole = {"connection_bytes": 2569, "connection_bytes_up": 1000, "connection_bytes_down": 1569}
    slow = cell("mlkem768", "mldsa44", ([100] * 3 + [3000]) * 5, **whole)
    write_run(tmp_path / "run", [cell("x25519", "ecdsap256", [100] * 20, **whole), slow])
    pqtls("report", tmp_path / "run", "--deadline", "2s", "--out", tmp_path / "page.html")
    with opened(browser, tmp_path / "page.html") as page:
        unfold_table(page)
        assert column(page, "connection_bytes") == ["2,569", "2,569"]
        assert column(page, "share_over_deadline") == ["0%", "25%"]
        assert column(page, "share_over_deadline_high") == ["0 to 17%", "8.7 to 49%"]  # Exact.
        go(page, "Time")
        assert "n is too small to tell" in page.inner_text("#findings")
        page.click("#table tbody tr:last-child a.cell")
        tiles = " ".join(page.inner_text("#cell .tiles").split())
        assert "2,569 mean; 1,000 up, 1,569 down" in tiles
        assert "Missed deadline of 2 s 25% 95 % interval: 8.7 to 49%" in tiles
