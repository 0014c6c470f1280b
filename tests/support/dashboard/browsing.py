"""A page in Chromium, with the network off."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from pqtls.analysis.tables.results import read_run
from pqtls.testbed.cli.report import write_report
from tests.conftest import cannot_run

# Labels of a chart that leave its picture, and pairs of upright ones that cover each other.
CLASHES = """() => [...document.querySelectorAll("figure svg")].flatMap((svg) => {
  const frame = svg.getBoundingClientRect();
  const labels = [...svg.querySelectorAll("text")]
    .filter((node) => node.textContent && node.getAttribute("opacity") !== "0")
    .map((node) => ({ node, box: node.getBoundingClientRect() }));
  const shared = (a, b) => Math.min(
    Math.min(a.right, b.right) - Math.max(a.left, b.left),
    Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top));
  const cut = labels.filter(({ node, box }) => node.textContent.endsWith("…") ||
    box.left < frame.left - 2 || box.right > frame.right + 2 ||
    box.top < frame.top - 2 || box.bottom > frame.bottom + 2);
  const upright = labels.filter(({ node }) => !/rotate/.test(node.getAttribute("transform")));
  const covered = upright.filter((a) => upright.some((b) => a !== b && shared(a.box, b.box) > 2));
  return [...cut, ...covered].map(({ node }) => node.textContent);
})"""


def chromium():
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if not program:
        cannot_run("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, timeout=180_000)


def write_page(*folders):
    """As `pqtls report` does, less the seconds that the command takes to start."""
    path = folders[0].parent / "page.html"
    write_report([read_run(folder) for folder in folders], path)
    return path


def settle(page):
    page.wait_for_selector("body[aria-busy=false]")


@contextmanager
def opened(browser, path, width=1280):
    """Fails on any error, any request and any dialog of the browser's."""
    with browser.new_context(offline=True, viewport={"width": width, "height": 800}) as context:
        page, faults = context.new_page(), []
        page.set_default_timeout(120_000)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        own = (path.as_uri(), "blob:")
        page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
        page.goto(path.as_uri())
        settle(page)
        yield page
        settle(page)
        assert not faults
