"""A page in Chromium, with the network off."""

import shutil
from contextlib import contextmanager
from pathlib import Path

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import sync_playwright

from pqtls.analysis.tables.results import read_run
from pqtls.testbed.cli.report import write_report
from tests.conftest import cannot_run

# A script that lists the labels that are cut off or cover each other.
CLASHES = Path(__file__).with_name("labels.js").read_text(encoding="utf-8")
# Chromium starts renderers for these in each window, which doubles the cost of opening a page.
UNUSED = "WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI,SpareRendererForSitePerProcess"


def chromium():
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if not program:
        cannot_run("Chromium is not installed")
    with sync_playwright() as playwright:
        args = [f"--disable-features={UNUSED}"]
        yield playwright.chromium.launch(executable_path=program, args=args, timeout=180_000)


def write_page(*folders):
    """As `pqtls report` does, less the seconds that the command takes to start."""
    path = folders[0].parent / "page.html"
    write_report([read_run(folder) for folder in folders], path)
    return path


def settle(page):
    page.wait_for_selector("body[aria-busy=false]")


def views(page):
    return page.locator("#tabs a").all_inner_texts()


def parts(page):
    """Those of the view of devices."""
    return page.locator("#device-head nav a").all_inner_texts()


def go(page, *titles):
    """To a view, or to a part of the view of devices, by the navigation."""
    for title in titles:
        page.locator("nav").get_by_role("link", name=title, exact=True).click()
        settle(page)


def set_filters(page, **values):
    """A menu's option goes by its value or by its text."""
    for name, value in values.items():
        field = page.locator(f"#filters [name={name}]")
        if field.is_hidden():
            page.click("#unfold")
        if name == "search":
            field.fill(value)
            typed = "(new URLSearchParams(location.hash.slice(1)).get('search') ?? '')"
            page.wait_for_function(f"text => {typed} === text", arg=value)
        else:
            field.select_option(value)
        settle(page)


def serious_faults(page):
    """Those that axe-core finds, each with the elements that have it."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(Axe().axe_script)
    # Axe.run would load the script each time, and send back every check that passed.
    script = "axe.run({resultTypes: ['violations'], preload: false}).then((all) => all.violations)"
    return [
        f"{fault['id']}: {[node['html'][:120] for node in fault['nodes'][:3]]}"
        for fault in page.evaluate(script)
        if fault["impact"] in ("serious", "critical")
    ]


@contextmanager
def opened(browser, path, width=1280, address="", **options):
    """Fails on any error, any request and any dialog of the browser's."""
    viewport = {"width": width, "height": 900}
    with browser.new_context(offline=True, viewport=viewport, **options) as context:
        page, faults = context.new_page(), []
        page.set_default_timeout(120_000)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        own = (path.as_uri(), "blob:")
        page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
        page.goto(path.as_uri() + address)
        settle(page)
        yield page
        settle(page)
        assert not faults
