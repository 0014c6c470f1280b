"""Every view, with every kind of data, on a phone and on a desktop."""

from pprint import pformat

import pytest

from tests.conftest import ROOT
from tests.support.dashboard.benches import host, write_bench
from tests.support.dashboard.browsing import (
    CLASHES,
    go,
    opened,
    parts,
    serious_faults,
    settle,
    views,
    write_page,
)
from tests.support.dashboard.runs import around, both_transports, cell, deployed, mixed, write_run
from tests.support.predict.chip import write_chip

pytestmark = [pytest.mark.slow, pytest.mark.untimed]

STORED = ROOT / "tests/fixtures/runs"
LONGEST = ("x25519_frodo640shake", "rsa3072_sphincsshake128fsimple")
# Colours do not depend on the width, so two of the four combinations see both themes.
SCREENS = pytest.mark.parametrize(("width", "theme"), [(1440, "light"), (390, "dark")])


class Tour:
    """Gathers the faults of all that it is shown, so that one failure names them all."""

    def __init__(self, page):
        self.page, self.faults, self.charts = page, {}, set()

    def look(self):
        if found := self.page.evaluate(CLASHES) + serious_faults(self.page):
            self.faults[self.page.url.partition("#")[2]] = found
        drawn = self.page.locator("figure:has(svg)")
        self.charts |= set(drawn.evaluate_all("all => all.map((node) => node.dataset.chart)"))

    def visit(self, *titles):
        for title in titles:
            go(self.page, title)
            self.look()


@pytest.fixture(scope="module")
def handshakes(tmp_path_factory):
    """Two runs of a sweep with the longest names, then one of each kind of setting."""
    root = tmp_path_factory.mktemp("handshakes")
    sweep = [
        each
        for slower, link in enumerate(("rtt=50ms", "rtt=100ms", "rtt=50ms,loss=1%"), 1)
        for each in (*mixed(link, slower), cell(*LONGEST, around(1500, 400), 60000, link))
    ]
    stacks = [
        cell("x25519", "ecdsap256", around(100), client_stack=client, server_stack=server)
        for client in ("openssl", "go")
        for server in ("nginx", "go", "rustls")
    ]
    paper = [cell("x25519", "rsa2048", around(56.44), link="rate_down=1mbit")]
    return write_page(
        write_run(root / "a run with a name that is longer than a phone is wide", sweep),
        write_run(root / "again", sweep),
        write_run(root / "settings", deployed(), emulated=True),
        write_run(root / "quic", both_transports()),
        write_run(root / "stacks", stacks),
        write_run(root / "paper", paper, name="tum-2023"),
    )


@SCREENS
def test_the_views_of_handshakes(browser, handshakes, width, theme):
    with opened(browser, handshakes, width, color_scheme=theme) as page:
        tour = Tour(page)
        page.click("#unfold")
        page.click("#every-cell summary")
        page.wait_for_selector("#table tbody")
        page.get_by_role("button", name="Command").click()
        tour.visit(*views(page))
        runs = page.locator("[name=run] option").all_inner_texts()
        for run, titles in zip(
            runs[2:], (["Answer", "Time"], ["Time"], ["Time"], ["Environment"]), strict=True
        ):
            page.select_option("[name=run]", run)
            tour.visit(*titles)
        assert not tour.faults, pformat(tour.faults, width=200)
        assert tour.charts >= {
            *("anatomy", "size", "pareto", "median", "distributions", "runs", "why", "round-trips"),
            *("settings", "transfer", "transports", "delay_ms-median", "loss_percent-p95"),
        }


@pytest.fixture(scope="module")
def machines(tmp_path_factory):
    """A Pi with a meter, a chip, a server's capacity, and a run that has ladders."""
    pi = host(8, watts=2, radio=0.5, model="Raspberry Pi 5 Model B Rev 1.0")
    root = tmp_path_factory.mktemp("machines")
    bench, chip = write_bench(root / "bench", None, {"pi": pi}), write_chip(root / "chip")
    return write_page(bench, chip, STORED / "format-1-modes", STORED / "format-2-capacity")


@SCREENS
def test_the_views_of_devices_and_capacity_and_a_cell(browser, machines, width, theme):
    with opened(browser, machines, width, "#view=devices", color_scheme=theme) as page:
        tour = Tour(page)
        tour.visit(*parts(page))
        page.select_option("[name=host]", index=1)
        tour.visit("Advice", "Causes", "Memory", "Capacity", "Environment")
        go(page, "Why")
        page.locator("#table a.cell").first.click()
        settle(page)
        tour.look()
        assert not tour.faults, pformat(tour.faults, width=200)
        assert tour.charts >= {
            *("ranking-kem", "radar-sig", "signing", "energy", "hosts-kem", "suites", "ram-kem"),
            *("link-time", "capacity", "load-p99", "cell-anatomy", "cell-why", "ladder"),
        }


def test_the_checks_find_what_they_look_for(browser):
    page = browser.new_page(viewport={"width": 390, "height": 400})
    page.set_content("""
        <p>over</p><p style="margin-top: -34px">under</p>
        <section style="width: 30px; overflow: hidden">clipped</section>
        <select style="width: 40px"><option>a long choice</select>
        <p style="color: #ddd; width: 500px">pale</p>
        <figure><svg width="200" height="100">
          <text transform="translate(10, 90) rotate(-45)">slanted</text>
          <text transform="translate(18, 90) rotate(-45)">too near</text>
          <text transform="translate(48, 90) rotate(-45)">far enough</text>
          <text x="180" y="20">outside</text>
        </svg></figure>""")
    assert set(page.evaluate(CLASHES)) == {
        *("page: “under” covers “over”", "page: “too near” covers “slanted”"),
        *("page: “clipped” is cut off", "page: “outside” is cut off"),
        *("menu: “a long choice” is cut off", "the page scrolls sideways"),
    }
    assert any(fault.startswith("color-contrast") for fault in serious_faults(page))
    page.close()
