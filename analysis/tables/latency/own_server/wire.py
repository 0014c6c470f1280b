"""A block's connections, read as a capture made elsewhere is: with nothing taken for known."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pqtls.analysis.capture import Tshark
from pqtls.analysis.capture.pcap import Capture
from pqtls.analysis.inspect import Finding, inspect
from pqtls.analysis.inspect.findings import explained
from pqtls.analysis.inspect.flows import flows_of
from pqtls.analysis.inspect.segments import read_traffic
from pqtls.analysis.inspect.tidy import tidy
from pqtls.analysis.store import evidence
from pqtls.analysis.store.cpu_costs import costs_of
from pqtls.analysis.why import Known

Wire = Mapping[str, Any]  # A finding's row: what is unknown is left out.

UNSEEN = Finding({}, ())
# Where the server's response ends is its own affair, and the client does not wait for it.
_NEVER_KNOWN = ("last_byte_ms", "application_bytes")
# The headers of the segments that an offload joined were never captured.
_LOST_TO_OFFLOADS = ("wire_bytes",)


def read_wire(folder: Path, tshark: Tshark) -> list[tuple[evidence.Record, Finding]]:
    """Each attempt, with `UNSEEN` if it never came to a ClientHello."""
    path = folder / evidence.CAPTURE
    flows = flows_of(read_traffic(Capture(path)).segments)
    streams = [tidy(flow, hello) for flow in flows if (hello := flow.hello())]
    joined = {stream.client[1] for stream in streams if stream.joined}
    found = {}
    for finding in inspect(path, tshark, at_client=True).findings if streams else ():
        port = finding.row["client_port"]
        unknown = _NEVER_KNOWN + (_LOST_TO_OFFLOADS if port in joined else ())
        row = {name: value for name, value in finding.row.items() if name not in unknown}
        found[port] = replace(finding, row=row)
    return [
        (record, _completed(found.get(record.client_port, UNSEEN), record))
        for record in evidence.read_records(folder)
    ]


def _completed(finding: Finding, record: evidence.Record) -> Finding:
    """Adds what follows the handshake, which the evidence's secrets do not decrypt.

    The client says where the response begins, and the capture when that byte came. In format 1
    the capture showed it all.
    """
    if finding is UNSEEN or record.turn is None:
        return finding
    cpu_ms = None if record.cpu_us is None else record.cpu_us / 1e3
    known = Known(client_cpu_ms=cpu_ms, client_wait_ms=client_wait_ms(record, finding))
    finding = explained(finding, known, record.response_from)
    row = dict(finding.row)
    if "ticket_bytes" in row:
        row["ticket_bytes"] = record.ticket_bytes
    if record.alert is not None:
        row.setdefault("alert", record.alert)
    return replace(finding, row=row)


def client_wait_ms(record: evidence.Record, finding: Finding) -> float | None:
    """Every such handshake is a full one with no set response, so `connect_ms` is its time."""
    return costs_of(record, None, "connect_ms", finding.row.get("connect_ms")).client_wait_ms
