"""The report of the full matrix: the time to write it, its size, and how soon it is usable.

`python -m benchmarks.report FOLDER` measures the report of another run.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from benchmarks.matrix import FOLDER
from benchmarks.support.timed_run import COMMAND, verdict
from pqtls.analysis.errors import PqtlsError

# Usable: the answer's sentences stand, the filters respond, and the answer's chart is drawn. The
# page itself notes the moment, because Playwright's polling sees it only once the page is idle.
WATCH = """new MutationObserver((_, observer) => {
  if (!document.querySelector("#answer figure :is(canvas, svg)")) return;
  observer.disconnect();
  requestAnimationFrame(() => setTimeout(() => { window.usableMs = performance.now(); }));
}).observe(document, { subtree: true, childList: true });"""


def _write_s(folder: Path, page: Path) -> float:
    start = time.monotonic()
    command = [COMMAND, "report", str(folder), "--out", str(page)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if not page.exists():
        raise PqtlsError(done.stderr.strip())
    return time.monotonic() - start


def _drawn_s(page: Page, link: str) -> float:
    """From a click until every chart that it asks for is drawn."""
    start = time.monotonic()
    page.locator(link).first.click()
    page.wait_for_selector("body[aria-busy=false]")
    return time.monotonic() - start


def _usable_s(path: Path, chromium: str) -> float:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(offline=True, viewport={"width": 1440, "height": 900})
        page.add_init_script(WATCH)
        page.goto(path.as_uri())
        usable_s = float(page.wait_for_function("window.usableMs").json_value()) / 1e3
        print(f"  {page.inner_text('#outline')}")
        for view in ("size", "time", "why"):
            print(f"  the view {view} is drawn in {_drawn_s(page, f'#to-{view}'):.1f} s")
        print(f"  the first ladders are drawn in {_drawn_s(page, '#table a.cell'):.1f} s")
    return usable_s


def main(folder: Path = FOLDER) -> bool:
    if not folder.exists():
        raise PqtlsError(f"{folder} is missing. `make benchmark ONLY=matrix` measures it.")
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if not chromium:
        raise PqtlsError("Chromium is missing. Install it from your distribution.")
    with tempfile.TemporaryDirectory() as scratch:
        page = Path(scratch, "report.html")
        figures = [
            ("time to write / 30 s", _write_s(folder, page), 30),
            ("size / 15 MB", page.stat().st_size / 1e6, 15),
            ("time until usable / 3 s", _usable_s(page, chromium), 3),
        ]
    verdicts = [
        verdict(what, f"{value:.1f} / {limit} = {value / limit:.2f}", value < limit, "under 1")
        for what, value, limit in figures
    ]
    return all(verdicts)


if __name__ == "__main__":
    sys.exit(not main(*map(Path, sys.argv[1:])))
