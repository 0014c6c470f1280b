"""The page's views, its one set of filters, its address and its keyboard."""

import shutil
from urllib.parse import parse_qsl, urlsplit

import pandas as pd
import pytest

from tests.conftest import ROOT
from tests.support.dashboard.benches import write_bench
from tests.support.dashboard.browsing import (
    go,
    opened,
    set_filters,
    settle,
    views,
    write_page,
)
from tests.support.dashboard.runs import MARKUP, around, cell, mixed, write_run

pytestmark = [pytest.mark.slow, pytest.mark.untimed]

STORED = ROOT / "tests/fixtures/runs"
NEAR, FAR = "rtt=50ms", "rtt=100ms,loss=1%"
# As when the reader edits the address, until the page has heard of it.
FOLLOW = "hash => new Promise((done) => { onhashchange = () => done(); location.hash = hash; })"
CLASSICAL, RSA = "X25519 × ECDSA P-256", "X25519 × RSA-2048"


def address(page):
    return dict(parse_qsl(urlsplit(page.url).fragment))


def column(page, name):
    return page.locator(f"#table td[data-column={name}]").all_inner_texts()


def shown(page):
    """The view, and what each field of the filters has."""
    fields = page.locator("#filters [name]").evaluate_all(
        "all => all.map((f) => [f.name, f.value])"
    )
    return page.inner_text("#tabs [aria-current]"), {name: value for name, value in fields if value}


def focused(page):
    return page.evaluate("document.activeElement.name || document.activeElement.innerText")


def tab_to(page, selector):
    for _ in range(60):
        page.keyboard.press("Tab")
        if page.evaluate("selector => document.activeElement.matches(selector)", selector):
            return
    pytest.fail(f"Tab does not reach {selector}")


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    """Only the far link has mutual TLS, as in a study that is no full product."""
    cells = [
        *mixed(NEAR),
        *mixed(FAR, 2),
        *(cell("x25519", "rsa2048", around(101), 2000, link) for link in (NEAR, FAR)),
        cell("mlkem768", "mldsa65", around(300), 20_000, FAR, mode="mutual"),
    ]
    run = write_bench(tmp_path_factory.mktemp("everything") / "run", cells=cells)
    return write_page(run, STORED / "format-2-capacity")


def test_the_first_screen_is_the_answer_and_no_other_view_is_drawn(browser, everything):
    with opened(browser, everything, 1440) as page:
        assert " ".join(views(page)) == "Answer Size Time Why Devices Capacity Environment"
        menus = page.locator("#filters select").filter(visible=True)
        assert menus.evaluate_all("all => all.map((f) => f.name)") == ["link", "baseline", "mode"]
        assert page.locator("figure").count() == 1 and page.locator("table").count() == 0
        assert 1 <= page.locator("#answer .sentences p").count() <= 5
        box = page.locator("#answer").bounding_box()
        assert box["y"] + box["height"] < 900


def test_a_view_without_data_is_absent_and_the_first_with_data_opens(browser, tmp_path):
    run = write_run(tmp_path / "run", mixed()[:1], shard="1/2", emulated=True)
    with opened(browser, write_page(run), address="#view=capacity") as page:
        assert views(page) == ["Answer", "Size", "Time", "Why", "Environment"]
        assert shown(page)[0] == "Answer" and page.locator("#filters").is_hidden()
        for view in views(page):
            go(page, view)
            doubts = page.inner_text("#doubts")
            assert "Emulated" in doubts and "only shard 1 of 2" in doubts
    capacity = shutil.copytree(STORED / "format-2-capacity", tmp_path / "capacity")
    with opened(browser, write_page(capacity)) as page:
        assert views(page) == ["Capacity", "Environment"]
        # capacity.csv has 470 and 386 handshakes a second on one core.
        assert page.inner_text(".lead") == (
            "For 10,000 handshakes a second, the server needs 21 cores with X25519 × ML-DSA-87. "
            "The baseline, X25519 × RSA-4096, needs 26 cores."
        )
        set_filters(page, baseline="X25519 × ML-DSA-87")
        against = page.locator("#capacity-fleet td:nth-child(3)").all_inner_texts()
        assert against == ["1.2×", "baseline"] and "has no interval" in page.inner_text("main")


def test_the_answer_on_capacity_names_what_it_leaves_out(browser, tmp_path):
    run = shutil.copytree(STORED / "format-2-capacity", tmp_path / "run")
    path = run / "capacity/capacity.csv"
    table = pd.read_csv(path, keep_default_na=False, dtype=str)
    slow = table["cell_id"] == "x25519-mldsa87"
    table.loc[slow, ["handshakes_per_s", "warnings"]] = "0", "No rate meets the limit."
    table.to_csv(path, index=False)
    with opened(browser, write_page(run)) as page:
        said = "26 cores with X25519 × RSA-4096. 1 other pair reached no rate. Read the warnings"
        assert said in page.inner_text(".lead")


def test_one_set_of_filters_rules_every_view(browser, everything):
    with opened(browser, everything) as page:
        set_filters(page, sig_family="ML-DSA")
        assert "Falcon" not in page.inner_text("#answer")
        for view in ("Size", "Time", "Why"):
            go(page, view)
            names = column(page, "pair_name")
            assert len(names) == 4 and all("ML-DSA" in name for name in names)
        for titles, gone in ((["Devices"], "Falcon"), (["Speed"], "Falcon"), (["Capacity"], "RSA")):
            go(page, *titles)
            parts = page.locator("main :is(tbody, figure svg)").filter(visible=True)
            text = " ".join(parts.all_text_contents())
            assert "ML-DSA" in text and gone not in text
        page.get_by_role("button", name="Clear filters").click()
        assert "RSA-4096" in page.inner_text("#capacity-rates tbody")


def test_the_search_takes_ids_and_published_names(browser, everything):
    with opened(browser, everything, address="#view=size") as page:
        for words in ("falcon1024 mlkem", "ml-kem-768 FALCON-1024"):
            set_filters(page, search=words)
            assert column(page, "pair_name") == ["ML-KEM-768 × Falcon-1024"]
            assert focused(page) == "search"
        go(page, "Capacity")
        assert "No cell of this view passes the filters." in page.inner_text("#doubts")
        go(page, "Devices", "Every figure")
        for words in ("mldsa65", "ML-DSA-65"):
            set_filters(page, search=words)
            assert set(page.locator("td[data-column=name]").all_inner_texts()) == {"ML-DSA-65"}


def test_the_address_keeps_every_choice_through_reloading_and_history(browser, everything):
    with opened(browser, everything) as page:
        first = shown(page)
        go(page, "Size")
        set_filters(page, link=FAR, baseline=RSA, kem_family="ML-KEM", search="dsa-65")
        page.click("#table a.cell")
        chosen = {"link": FAR, "mode": "full", "baseline": "x25519,rsa2048"}
        chosen |= {"kem_family": "mlkem", "search": "dsa-65"}
        assert address(page) == chosen | {"view": "size", "cell": f"mlkem768-mldsa65@{FAR}"}

        page.reload()
        settle(page)
        assert shown(page) == ("Size", chosen)
        assert page.inner_text("dialog[open] h2") == "ML-KEM-768 × ML-DSA-65"
        assert column(page, "total_bytes") == ["11,000"]
        assert column(page, "over_baseline_bytes") == ["+9,000"]

        page.go_back()
        page.locator("dialog").wait_for(state="hidden")
        page.go_back()
        page.wait_for_selector("#table tbody tr:nth-child(3)")
        page.evaluate("history.go(-4)")
        page.wait_for_selector("#answer")
        assert shown(page) == first
        page.go_forward()
        page.wait_for_selector("#anatomy")


def test_a_choice_leads_to_the_nearest_cells_that_a_study_has(browser, everything):
    with opened(browser, everything, address="#view=time") as page:
        set_filters(page, mode="mutual")
        assert shown(page)[1]["link"] == FAR and column(page, "connect_ms_p50") == ["300.00"]
        set_filters(page, link=NEAR)
        assert shown(page)[1]["mode"] == "full" and "102.00" in column(page, "connect_ms_p50")
        go(page, "Capacity")
        said = f"no figures for the link “{NEAR}”, and shows the link “none”"
        assert said in page.inner_text("#doubts")
        go(page, "Time")
        assert shown(page)[1]["link"] == NEAR and not page.inner_text("#doubts")
        page.evaluate(FOLLOW, "view=capacity&mode=resumed")
        assert "sessions" not in shown(page)[1]  # They follow from the mode.
        assert shown(page)[1]["mode"] == "resumed" and not page.inner_text("#doubts")


def test_each_table_sets_its_cells_against_the_chosen_baseline(browser, everything):
    chosen = "#view=time&baseline=x25519,rsa2048&search=mldsa87"
    with opened(browser, everything, address=chosen) as page:
        assert column(page, "over_baseline") == ["about 1.5×"]  # 153 ms against 101.
        go(page, "Size")
        assert column(page, "over_baseline_bytes") == ["+13,000"]
        go(page, "Why")
        assert column(page, "over_baseline_trips") == ["+1"]


def test_a_bad_or_stale_address_falls_back_and_says_so(browser, everything):
    with opened(browser, everything) as page:
        first, answer = shown(page), page.inner_text("#answer .sentences")
        names = "view run link mode baseline level kem_family cell cell-run host part handshake"
        for value in ("", "gone", "__proto__", "%E0%A4%A", MARKUP):
            stale = "&".join(f"{name}={value}" for name in (*names.split(), "constructor"))
            page.evaluate(FOLLOW, stale)
            if value == MARKUP:
                page.reload()
            settle(page)
            assert shown(page) == first and page.inner_text("#answer .sentences") == answer
            assert page.locator("dialog[open], img").count() == 0
        assert f"no figures for the link “{MARKUP}”" in page.inner_text("#doubts")
        assert f"so the baseline is {CLASSICAL}" in page.inner_text("#doubts")
        page.locator("#doubts button").first.click()
        page.click("#doubts button")
        assert not page.inner_text("#doubts") and address(page)["link"] == NEAR
        page.evaluate(FOLLOW, "mode=mutual+resumed")
        assert "the mode “mutual+resumed”" in page.inner_text("#doubts")
        go(page, "Devices")
        assert page.inner_text("#device-head [aria-current]") == "Advice"


def test_the_keyboard_reaches_views_filters_wide_tables_and_ladders(browser, tmp_path):
    run = shutil.copytree(STORED / "format-1-modes", tmp_path / "run")
    with opened(browser, write_page(run), 390) as page:
        press = page.keyboard.press
        press("Tab")
        assert focused(page) == "Skip to the content"
        press("Enter")
        press("Tab")
        assert page.evaluate("!!document.activeElement.closest('main')") and not address(page)

        page.reload()
        tab_to(page, "#to-time")
        press("Enter")
        assert (shown(page)[0], focused(page)) == ("Time", "Time")
        tab_to(page, "#unfold")
        press("Enter")
        press("Shift+Tab")
        while focused(page) != "mode":
            assert page.evaluate("!!document.activeElement.closest('#filters')")
            press("Shift+Tab")
        press("ArrowDown")
        assert (address(page)["mode"], focused(page)) == ("mutual", "mode")
        settle(page)

        tab_to(page, "#table .scroll")
        press("ArrowRight")
        page.wait_for_function("document.querySelector('#table .scroll').scrollLeft > 0")
        tab_to(page, "#table a.cell")
        press("Enter")
        assert focused(page) == "Close"
        settle(page)
        assert "CertificateRequest" in page.locator("[data-chart=ladder]").first.text_content()
        press("Escape")
        page.wait_for_function("!location.hash.includes('cell=')")
        assert page.evaluate("document.activeElement.matches('#table a.cell')")


def test_the_page_is_dark_on_request_and_light_on_paper(browser, everything):
    def brightness(page, selector, colour):
        text = page.locator(selector).evaluate(f"node => getComputedStyle(node).{colour}")
        return sum(map(int, text.removeprefix("rgb(").rstrip(")").split(","))) / 3

    with opened(browser, everything, 700, "#view=size&level=3", color_scheme="dark") as page:
        assert (
            brightness(page, "body", "backgroundColor") < 50 < 200 < brightness(page, "h1", "color")
        )
        page.emulate_media(media="print")
        assert brightness(page, "h1", "color") < 50
        assert page.locator("#tabs, #filters").filter(visible=True).count() == 0
        said = f"Size · Link: {NEAR} · Baseline: {CLASSICAL} · Mode: full · NIST level: 3"
        assert page.inner_text("#printed-filters") == said
        table = page.locator("#table table").bounding_box()
        assert table["x"] + table["width"] <= 700
