"""Serves one page on loopback. No request names a file, so no key log can be reached."""

from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from pqtls.analysis.errors import PqtlsError

ADDRESS = "127.0.0.1"
# A web site can point a name of its own at loopback, and would then be free to read the answer.
OWN_NAMES = (ADDRESS, "localhost")


def page_server(port: int, page: Callable[[], str]) -> ThreadingHTTPServer:
    """Port 0 takes any free one."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            if self.headers.get("Host", "").partition(":")[0].lower() not in OWN_NAMES:
                self._answer(HTTPStatus.FORBIDDEN, "plain", f"Use the address {ADDRESS}.")
            elif self.path.partition("?")[0] != "/":
                self._answer(HTTPStatus.NOT_FOUND, "plain", "The dashboard is at /.")
            else:
                try:
                    self._answer(HTTPStatus.OK, "html", page())
                except PqtlsError as error:
                    self._answer(HTTPStatus.INTERNAL_SERVER_ERROR, "plain", str(error))

        def _answer(self, status: HTTPStatus, kind: str, text: str) -> None:
            body = text.encode(errors="replace")
            try:
                self.send_response(status)
                self.send_header("Content-Type", f"text/{kind}; charset=utf-8")
                self.send_header("Content-Length", str(len(body)))
                self.send_header("Cache-Control", "no-store")
                self.send_header("X-Content-Type-Options", "nosniff")
                self.end_headers()
                self.wfile.write(body)
            except ConnectionError:
                pass  # The reader has closed the tab.

        def log_message(self, format: str, *args: object) -> None:
            pass

    return ThreadingHTTPServer((ADDRESS, port), Handler)
