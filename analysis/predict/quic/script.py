"""A QUIC handshake's messages and computing, from the medians of an unshaped cell.

Its datagrams are no guide: with next to no round trip, both ends' timers repeat whole flights.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import Any, NamedTuple

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.quic import DATAGRAM_BYTES, STREAM_BUFFER_BYTES, USUAL_WINDOW_BYTES
from pqtls.analysis.predict.script import Work
from pqtls.analysis.store.csv_text import read_csv
from pqtls.analysis.store.run_folder import HANDSHAKES
from pqtls.analysis.tables.results import Run
from pqtls.analysis.why.known import known_links

Row = Mapping[Any, Any]
Messages = tuple[tuple[str, int], ...]  # Names and sizes, in their order.

# The share that a HelloRetryRequest turns down is X25519's. With P-256's, the hellos are short.
FIRST_SHARE_BYTES = 32
# What a datagram holds of a hello, as captured. ngtcp2 cuts it at random, so these are means.
HELLO_BYTES, HELLO_BYTES_WITH_TOKEN = 1100, 1025

_SERVER_FLIGHT = {
    "EncryptedExtensions": "encrypted_extensions_bytes",
    "CertificateRequest": "certificate_request_bytes",
    "Certificate": "certificate_bytes",
    "CertificateVerify": "certificate_verify_bytes",
    "Finished": "server_finished_bytes",
}
_CLIENT_FLIGHT = {
    "Certificate": "client_certificate_bytes",
    "CertificateVerify": "client_certificate_verify_bytes",
    "Finished": "client_finished_bytes",
}
_FIGURES = (
    *(*_SERVER_FLIGHT.values(), *_CLIENT_FLIGHT.values(), "certificates", "round_trips"),
    *("client_hello_bytes", "hello_retry_bytes", "server_hello_bytes", "client_key_share_bytes"),
    *("first_flight_bytes", "ticket_bytes", "application_bytes"),
    *("client_hello_ms", "server_hello_ms", "server_flight_ms", "client_finish_ms", "response_ms"),
    *("client_cpu_ms", "first_byte_ms", "last_byte_ms"),
)


@dataclass(frozen=True, kw_only=True)
class QuicScript:
    hellos: tuple[int, ...]  # The size of each ClientHello.
    answers: Messages  # The server's message in answer to each.
    server_flight: Messages  # These two go in Handshake packets.
    client_flight: Messages
    first_datagrams: int  # Over which the first hello is spread, with any padding.
    retry: bool
    ticket_bytes: int
    response_bytes: int
    server_window_bytes: int

    key_ms: float  # Before the first datagram.
    answer_ms: float  # The server's, once it has the last hello.
    decapsulation_ms: float
    chain_ms: float
    finish_ms: float  # The client's, once it has the server's Finished.
    response_ms: float  # The server's, once it has the client's.
    sending_ms_per_byte: float  # Of the response.

    @property
    def least_round_trips(self) -> int:
        return len(self.hellos) + self.retry

    @property
    def checks(self) -> list[Work]:
        """The client's work on `server_flight`."""
        found, end = [], 0
        for name, size_bytes in self.server_flight:
            end += size_bytes
            found += [Work(end, self.chain_ms)] * (name == "Certificate")
        return [*found, Work(end, self.finish_ms)]

    def with_certificate(self, message_bytes: int) -> "QuicScript":
        flight = dict(self.server_flight) | {"Certificate": message_bytes}
        return replace(self, server_flight=tuple(flight.items()))

    def with_padding(self, padded_bytes: int) -> "QuicScript":
        return replace(self, first_datagrams=padded_bytes // DATAGRAM_BYTES)


class MeasuredQuic(NamedTuple):
    script: QuicScript
    waited: bool  # As in `Measured`.
    attempt: Row  # The cell's medians, and a block that has it.


def measure_quic(run: Run, cells: Sequence[Row]) -> dict[str, MeasuredQuic]:
    """By id, for these rows of the summary."""
    if not cells:  # A run from before QUIC lacks its columns.
        return {}
    path = run.folder / HANDSHAKES
    table = read_csv(path, {*_FIGURES, "cell_id", "outcome", "warmup", "block"}.__contains__)
    try:
        timed = table[(table["warmup"].astype(float) == 0) & (table["outcome"] == "ok")]
        groups = timed[[*_FIGURES, "block"]].astype(float).groupby(timed["cell_id"])
    except (KeyError, ValueError) as error:
        raise PqtlsError(
            f"{path} is damaged ({error}). `pqtls report --rebuild` makes it again from the "
            "evidence."
        ) from error
    medians = groups.median().assign(block=groups["block"].min()).fillna(0)
    sizes = [name for name in _FIGURES if name.endswith("_bytes")]
    usual = medians.round(dict.fromkeys(sizes, 0)).to_dict("index")
    links, found = known_links(run.manifest), {}
    for cell in cells:
        if row := usual.get(cell["cell_id"]):
            script = script_of(cell, row, path_ms := links[cell["link"]].path_ms)
            waited = path_ms > 0 and row["round_trips"] > script.least_round_trips
            found[cell["cell_id"]] = MeasuredQuic(script, waited, row)
    return found


def script_of(cell: Row, usual: Row, path_ms: float = 0.0) -> QuicScript:
    """`usual` has the medians of handshakes.csv, and `path_ms` is the real path's round trip."""
    hellos = _hellos(usual)
    retry = cell["retry"] == "on"
    # nginx sends nothing before it has signed. After a HelloRetryRequest this also holds the
    # client's second key, which delays the flight just as much.
    answer_ms = max(usual["server_hello_ms"] - (len(hellos) + retry) * path_ms, 0)
    response_bytes = int(usual["application_bytes"])
    sending_ms = usual["last_byte_ms"] - usual["first_byte_ms"]
    sending_ms -= response_bytes // STREAM_BUFFER_BYTES * path_ms
    decapsulation_ms, chain_ms, finish_ms = _client_work(usual, answer_ms)
    answers = {"HelloRetryRequest": "hello_retry_bytes", "ServerHello": "server_hello_bytes"}
    first_datagrams = ceil(usual["first_flight_bytes"] / DATAGRAM_BYTES)
    if retry:  # A quick Retry may have cut the measured first flight short.
        padded = ceil(cell["padded_to_bytes"] / DATAGRAM_BYTES)
        first_datagrams = max(first_datagrams, padded, ceil(hellos[0] / HELLO_BYTES))
    window_bytes = cell["server_window_bytes"]
    return QuicScript(
        hellos=hellos,
        answers=_messages(answers, usual),
        server_flight=_messages(_SERVER_FLIGHT, usual),
        client_flight=_messages(_CLIENT_FLIGHT, usual),
        first_datagrams=first_datagrams,
        retry=retry,
        ticket_bytes=int(usual["ticket_bytes"]),
        response_bytes=response_bytes,
        server_window_bytes=int(window_bytes) if window_bytes > 0 else USUAL_WINDOW_BYTES,
        key_ms=usual["client_hello_ms"],
        answer_ms=answer_ms,
        decapsulation_ms=decapsulation_ms,
        chain_ms=chain_ms,
        finish_ms=finish_ms,
        response_ms=max(usual["response_ms"] - path_ms, 0),
        sending_ms_per_byte=max(sending_ms, 0) / max(response_bytes, 1),
    )


def _messages(columns: Mapping[str, str], usual: Row) -> Messages:
    return tuple((name, int(usual[column])) for name, column in columns.items() if usual[column])


def _hellos(usual: Row) -> tuple[int, ...]:
    """The table sums the two hellos of a HelloRetryRequest, which differ in their key shares."""
    both_bytes = int(usual["client_hello_bytes"])
    if not usual["hello_retry_bytes"]:
        return (both_bytes,)
    first_bytes = (both_bytes - int(usual["client_key_share_bytes"])) // 2 + FIRST_SHARE_BYTES
    return first_bytes, both_bytes - first_bytes


def _client_work(usual: Row, answer_ms: float) -> tuple[float, float, float]:
    """Decapsulating, checking the chain and the rest, divided as `with_early_work` does."""
    total_ms = max(usual["client_cpu_ms"] - usual["client_hello_ms"], 0)
    total_ms = min(total_ms, usual["server_flight_ms"] + usual["client_finish_ms"])
    checks_ms = max(total_ms - usual["client_hello_ms"] - answer_ms, 0)
    signs = usual["client_certificate_bytes"] > 0
    certificates = 0 if signs or not usual["certificate_bytes"] else usual["certificates"] or 1
    # What the client took after the server's Finished is the most that its last step can be.
    finish_ms = min(max(checks_ms, total_ms / 2) / (1 + certificates), usual["client_finish_ms"])
    chain_ms = min(finish_ms * certificates, total_ms - finish_ms)
    return total_ms - chain_ms - finish_ms, chain_ms, finish_ms
