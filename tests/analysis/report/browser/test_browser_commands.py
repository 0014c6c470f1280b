"""Each chart on the page: the command that it shows, and the files that it saves."""

import shutil
from pathlib import Path

import pytest

from tests.support.command import pqtls
from tests.support.dashboard.benches import add_chip, write_bench
from tests.support.dashboard.browsing import go, opened, set_filters, settle, write_page
from tests.support.dashboard.commands import check_command, command_of
from tests.support.dashboard.reading import texts
from tests.support.dashboard.runs import around, both_transports, cell, deployed, mixed, write_run

pytestmark = [pytest.mark.slow, pytest.mark.untimed]

STORED = Path(__file__).parents[3] / "fixtures" / "runs"
ODD_LINK = "a_b & 50% \\input{x} it's $HOME"
ODD_FOLDER = "-my run"


def chart(page, name):
    return page.locator(f"[data-chart={name}]").first


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("commands")
    swept = mixed()[:4] + mixed("rtt=80ms", 1.6)[:4] + deployed()[:4] + both_transports()[:3]
    swept.append(cell("x25519", "ed25519", around(161), 1100, "rtt=80ms"))
    write_run(home / "runs" / "a", [each | {"emulated": 1} for each in swept], emulated=True)
    write_run(home / "runs" / "b", mixed(slower=2)[:2])
    pqtls("report", "runs/a", "runs/b", "--out", "page.html", cwd=home)
    return home


def test_a_command_draws_the_rows_of_the_readers_link_settings_and_filters(browser, home):
    with opened(browser, home / "page.html", 390, "#link=rtt=80ms&baseline=x25519,ed25519") as page:
        assert check_command(chart(page, "answer"), home) == (
            "pqtls plot runs/a --chart answer --where link=rtt=80ms --baseline x25519-ed25519 "
            "--out answer.pdf"
        )
        go(page, "Time")
        set_filters(page, level="3", search="ML-DSA mldsa87")
        assert check_command(chart(page, "delay_ms-median"), home) == (
            "pqtls plot runs/a --chart delay_ms-median --where level=3 "
            "--where 'search=ML-DSA mldsa87' --out delay_ms-median.pdf"
        )
        for address, names in {
            "link=rtt=50ms": ("median", "runs"),
            "response_bytes=100kB&mode=mutual": ("settings", "transfer"),
            "transport=quic&retry=on": ("transports",),
        }.items():
            page.evaluate("address => location.hash = address", f"view=time&{address}")
            page.wait_for_selector(f"[data-chart={names[-1]}]")
            settle(page)
            for name in names:
                check_command(chart(page, name), home)


def test_names_stay_text_in_a_command_and_it_can_be_copied(browser, tmp_path):
    write_run(tmp_path / ODD_FOLDER, [*mixed()[:2], *mixed("rtt=80ms")[:2]])
    for file in (tmp_path / ODD_FOLDER).iterdir():
        quoted = ODD_LINK.replace("\\", "\\\\") if file.suffix == ".json" else ODD_LINK
        file.write_text(file.read_text().replace("rtt=50ms", quoted))
    pqtls("report", f"./{ODD_FOLDER}", "--out", "page.html", cwd=tmp_path)
    rights = ["clipboard-read", "clipboard-write"]
    with opened(browser, tmp_path / "page.html", address="#view=size", permissions=rights) as page:
        command = check_command(chart(page, "anatomy"), tmp_path)
        assert "'./-my run'" in command and "\\input{x}" in command
        chart(page, "anatomy").get_by_role("button", name="Copy").click()
        page.wait_for_selector("text=Copied.")
        assert page.evaluate("navigator.clipboard.readText()") == command


def test_ladders_and_capacity_have_commands_without_the_path_to_their_runs(browser, tmp_path):
    names = ("format-1-loss", "format-2-capacity")
    path = write_page(*(shutil.copytree(STORED / name, tmp_path / name) for name in names))
    assert str(tmp_path) not in path.read_text()
    with opened(browser, path, address="#view=capacity&mode=resumed&sessions=tickets") as page:
        assert check_command(chart(page, "load-p99"), tmp_path) == (
            "pqtls plot format-2-capacity --chart load-p99 --where mode=resumed --out load-p99.pdf"
        )
        go(page, "Time")
        page.locator("#table a.cell").last.click()
        settle(page)
        slowest = page.locator("dialog [data-chart=ladder]").last
        assert "--chart ladder-slowest" in check_command(slowest, tmp_path)


def test_a_devices_command_has_its_host_its_menus_and_what_was_typed(browser, tmp_path):
    path = write_page(add_chip(write_bench(tmp_path / "bench")))
    with opened(browser, path, address="#view=devices&part=energy&status=standard") as page:
        page.fill("[name=power_w]", "2.5")
        page.wait_for_selector("[data-chart=energy-ranking-sig]")
        chart(page, "energy-ranking-sig").locator("[name=measure]").select_option("verify")
        settle(page)
        assert check_command(chart(page, "energy-ranking-sig"), tmp_path) == (
            "pqtls plot bench --chart energy-ranking-sig --where host=local --where "
            "operation=verify --where status=standard --where power_w=2.5 "
            "--out energy-ranking-sig.pdf"
        )


def test_a_chart_follows_the_dark_and_is_saved_on_white_with_its_caveats(browser, home):
    def brightness(page):
        fill = chart(page, "why").locator(".role-mark text").first.get_attribute("fill")
        return sum(bytes.fromhex(fill[1:])) / 3

    with opened(browser, home / "page.html", address="#view=why") as page:
        assert brightness(page) < 64
        before = command_of(chart(page, "why"))
        page.emulate_media(color_scheme="dark")
        page.wait_for_selector("[data-chart=why] .dark svg")
        settle(page)
        assert brightness(page) > 192 and command_of(chart(page, "why")) == before
        files = {}
        for kind in ("SVG", "PNG"):
            with page.expect_download() as saved:
                chart(page, "why").get_by_role("button", name=f"Save {kind}").click()
            assert saved.value.suggested_filename == f"why.{kind.lower()}"
            files[kind] = saved.value.path()
        assert files["PNG"].read_bytes().startswith(b"\x89PNG")
        svg, said = files["SVG"].read_text(), " ".join(texts(files["SVG"]))
        assert 'fill="white"' in svg and "#e6eaf0" not in svg
        for words in ("Why it took that long", "50 ms round trip", "Host was emulated"):
            assert words in said
