"""The report of the full matrix: the time to write it, its size, and how soon it is usable."""

import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.matrix import FOLDER
from benchmarks.support.timed_run import COMMAND, verdict
from pqtls.analysis.errors import PqtlsError

# Usable: the findings and the table stand, the filters answer, and the first heatmap is drawn. The
# page itself notes the moment, because Playwright's polling sees it only once the page is idle.
WATCH = """new MutationObserver((_, observer) => {
  if (!document.querySelector("[data-chart=size] :is(canvas, svg)")) return;
  observer.disconnect();
  requestAnimationFrame(() => setTimeout(() => { window.usableMs = performance.now(); }));
}).observe(document, { subtree: true, childList: true });"""


def _write_s(page: Path) -> float:
    start = time.monotonic()
    command = [COMMAND, "report", str(FOLDER), "--out", str(page)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if not page.exists():
        raise PqtlsError(done.stderr.strip())
    return time.monotonic() - start


def _usable_s(path: Path, chromium: str) -> float:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(offline=True)
        page.add_init_script(WATCH)
        start = time.monotonic()
        page.goto(path.as_uri())
        page.wait_for_selector("body[aria-busy=false]")
        drawn_s = time.monotonic() - start
        usable_s = float(page.evaluate("usableMs")) / 1e3
        shown = page.inner_text("#filters output")
        start = time.monotonic()
        page.locator("#table a.cell").first.click()
        page.wait_for_selector("[data-chart=ladder] svg")
        ladder_s = time.monotonic() - start
    print(f"  {shown}; every chart drawn in {drawn_s:.1f} s; the first ladder in {ladder_s:.1f} s")
    return usable_s


def main() -> bool:
    if not FOLDER.exists():
        raise PqtlsError(f"{FOLDER} is missing. `make benchmark ONLY=matrix` measures it.")
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if not chromium:
        raise PqtlsError("Chromium is missing. Install it from your distribution.")
    with tempfile.TemporaryDirectory() as scratch:
        page = Path(scratch, "report.html")
        figures = [
            ("time to write / 30 s", _write_s(page), 30),
            ("size / 15 MB", page.stat().st_size / 1e6, 15),
            ("time until usable / 3 s", _usable_s(page, chromium), 3),
        ]
    verdicts = [
        verdict(what, f"{value:.1f} / {limit} = {value / limit:.2f}", value < limit, "under 1")
        for what, value, limit in figures
    ]
    return all(verdicts)
