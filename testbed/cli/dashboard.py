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
from pqtls.analysis.store.archive.opening import SUFFIX, close_all_but, is_archive, opened
from pqtls.analysis.store.archive.unpack import holds_a_run
from pqtls.analysis.store.bench_results import BENCH_MANIFEST, read_bench
from pqtls.analysis.store.capacity_results import read_capacity
from pqtls.analysis.store.run_folder import BENCH, CAPACITY, MANIFEST, SUMMARY
from pqtls.analysis.tables.results import Run, read_run, run_labels
from pqtls.testbed.cli.report import device_links, library_cache
from pqtls.testbed.console import output, say, warn

USUAL_PORT = 8765
ADDRESS = "127.0.0.1"
# A web site can point a name of its own at loopback, and would then be free to read the answer.
OWN_NAMES = (ADDRESS, "localhost")

Stamps = tuple[tuple[Path, float], ...]


def _stamps(root: Path) -> Stamps:
    """Every run under `root` with a summary, and every archive, with when it last changed."""
    if is_archive(root):
        return ((root, root.stat().st_mtime),)
    found = []
    for parent, folders, files in os.walk(root):
        if MANIFEST in files:
            folders.clear()  # Its evidence may be thousands of folders.
            with suppress(OSError):
                paths = [Path(parent, MANIFEST), Path(parent, SUMMARY)]
                paths += Path(parent, BENCH).glob(BENCH_MANIFEST)
                paths += Path(parent, CAPACITY).glob("capacity.*")
                found.append((Path(parent), max(path.stat().st_mtime for path in paths)))
            continue
        for path in (Path(parent, name) for name in files if name.endswith(SUFFIX)):
            # `pqtls archive` puts it beside its run, which is then not unpacked for nothing.
            if not (path.with_suffix("") / MANIFEST).exists() and holds_a_run(path):
                with suppress(OSError):
                    found.append((path, path.stat().st_mtime))
    return tuple(sorted(found))


def _is_same(one: Run, other: Run) -> bool:
    a, b = one.manifest, other.manifest
    return (a.started, a.finished, a.seed, a.shard) == (b.started, b.finished, b.seed, b.shard)


@lru_cache(maxsize=1)
def _page(root: Path, stamps: Stamps) -> str:
    runs, left_out = list[Run](), []
    close_all_but({path for path, _ in stamps})
    for path in sorted((path for path, _ in stamps), key=is_archive):
        try:
            folder = opened(path)
            read_bench(folder)  # A damaged one must not take the page of all the others.
            read_capacity(folder)
            run = read_run(folder)
            # A run and its archive are shown once.
            if not (is_archive(path) and any(_is_same(run, other) for other in runs)):
                runs.append(run)
        except PqtlsError as error:
            if path == root and is_archive(root):
                raise
            text = f"A run is left out. {error}"
            warn(text)
            # The page may be saved and passed on.
            left_out.append(text.replace(str(path), run_labels([path])[path]))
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
