"""`pqtls dashboard`: serves one page on loopback."""

import errno
import os
import sys
import threading
import webbrowser
from contextlib import suppress
from functools import lru_cache, partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.report.model import build
from pqtls.analysis.report.page import page
from pqtls.analysis.store.bench_results import BENCH_MANIFEST, read_bench
from pqtls.analysis.store.capacity_results import read_capacity
from pqtls.analysis.store.run_folder import BENCH, CAPACITY, MANIFEST, SUMMARY
from pqtls.analysis.tables.results import read_run, run_labels
from pqtls.testbed.cli.report import device_links, library_cache
from pqtls.testbed.console import output, say, warn

USUAL_PORT = 8765
ADDRESS = "127.0.0.1"
# A web site can point a name of its own at loopback, and would then be free to read the answer.
OWN_NAMES = (ADDRESS, "localhost")

Stamps = tuple[tuple[Path, float], ...]


def _stamps(root: Path) -> Stamps:
    """Every run under `root` that has a summary, and when its files last changed."""
    found = []
    for parent, folders, files in os.walk(root):
        if MANIFEST in files:
            folders.clear()  # Its evidence may be thousands of folders.
            with suppress(OSError):
                paths = [Path(parent, MANIFEST), Path(parent, SUMMARY)]
                paths += Path(parent, BENCH).glob(BENCH_MANIFEST)
                paths += Path(parent, CAPACITY).glob("capacity.*")
                found.append((Path(parent), max(path.stat().st_mtime for path in paths)))
    return tuple(sorted(found))


@lru_cache(maxsize=1)
def _page(root: Path, stamps: Stamps) -> str:
    runs, left_out = [], []
    for folder, *_ in stamps:
        try:
            read_bench(folder)  # A damaged one must not take the page of all the others.
            read_capacity(folder)
            runs.append(read_run(folder))
        except PqtlsError as error:
            text = f"A run is left out. {error}"
            warn(text)
            # The page may be saved and passed on.
            left_out.append(text.replace(str(folder), run_labels([folder])[folder]))
    if not runs:
        raise PqtlsError(
            f"There is no run under {root}. Make one with "
            "`make scenario FILE=scenarios/quick.yaml`, or name the folder that holds yours."
        )
    report = build(sorted(runs, key=lambda run: run.manifest.started, reverse=True), device_links())
    report.warnings.extend(left_out)
    return page(report, library_cache())


class _Handler(BaseHTTPRequestHandler):
    """No request names a file, so no key log can be reached."""

    def __init__(self, root: Path, *connection: Any) -> None:
        self._root = root
        super().__init__(*connection)

    def do_GET(self) -> None:
        if self.headers.get("Host", "").partition(":")[0].lower() not in OWN_NAMES:
            self._answer(HTTPStatus.FORBIDDEN, "plain", f"Use the address {ADDRESS}.")
        elif self.path.partition("?")[0] != "/":
            self._answer(HTTPStatus.NOT_FOUND, "plain", "The dashboard is at /.")
        else:
            try:
                self._answer(HTTPStatus.OK, "html", _page(self._root, _stamps(self._root)))
            except PqtlsError as error:
                self._answer(HTTPStatus.INTERNAL_SERVER_ERROR, "plain", str(error))

    def _answer(self, status: HTTPStatus, kind: str, text: str) -> None:
        body = text.encode(errors="replace")
        with suppress(ConnectionError):  # The reader has closed the tab.
            self.send_response(status)
            self.send_header("Content-Type", f"text/{kind}; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Cache-Control", "no-store")
            self.send_header("X-Content-Type-Options", "nosniff")
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


def _listen(root: Path, port: int | None) -> ThreadingHTTPServer:
    address = ADDRESS, USUAL_PORT if port is None else port
    try:
        return ThreadingHTTPServer(address, partial(_Handler, root))
    except OSError as error:
        if port is None and error.errno == errno.EADDRINUSE:
            return _listen(root, 0)  # Any free one.
        raise PqtlsError(
            f"Cannot listen on port {address[1]}: {error.strerror}. Choose another --port."
        ) from error


def dashboard(root: Path, port: int | None, browser: bool) -> None:
    _page(root, _stamps(root))  # With no run to show, the command ends here.
    with _listen(root, port) as server, suppress(KeyboardInterrupt):
        address = f"http://{ADDRESS}:{server.server_port}/"
        output.print(address)
        say(f"Serving the runs under {root}. Reload to see new ones; Ctrl-C stops.")
        # With no display, Python would start a text browser in this terminal.
        display = sys.platform == "darwin" or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()
        if browser and display:
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
        server.serve_forever()
