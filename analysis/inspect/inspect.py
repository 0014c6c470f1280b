"""From a file to its findings."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from io import BytesIO
from ipaddress import ip_address
from pathlib import Path

import pandas as pd

from pqtls.analysis import capture
from pqtls.analysis.capture import ip_bytes
from pqtls.analysis.capture.diagnosis import refusal_of
from pqtls.analysis.capture.figures import QUIC_COLUMNS
from pqtls.analysis.capture.packets import (
    Endpoint,
    OtherHandshake,
    Traffic,
    Tshark,
    port_of,
    read_any,
)
from pqtls.analysis.capture.pcap import Capture
from pqtls.analysis.capture.quic import diagnosis as quic
from pqtls.analysis.capture.tcp.connections import Flow
from pqtls.analysis.capture.tcp.diagnosis import TcpSeen, examine, protocol_of
from pqtls.analysis.capture.tcp.hello import client_random
from pqtls.analysis.capture.tcp.normalize import normalize
from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.inspect import files
from pqtls.analysis.inspect.key_log import Secrets, no_secrets
from pqtls.analysis.model.algorithms import Catalogue, shipped_catalogue
from pqtls.analysis.model.manifest import endpoint
from pqtls.analysis.store import csv_text, devices
from pqtls.analysis.store.manifest_file import read_manifest
from pqtls.analysis.store.run_folder import EVIDENCE, MANIFEST
from pqtls.analysis.tables.connections import Finding, Row, explained, finding_of
from pqtls.analysis.tables.latency import attempts
from pqtls.analysis.why import PART_COLUMNS, certificates
from pqtls.analysis.why.known import Known

_FIRST = ("connection", "client", "server", "server_name", "protocol", "kem", "sig", "outcome")
_AS_IN_A_RUN = {*capture.COLUMNS, *certificates.COLUMNS, *PART_COLUMNS, "why", *devices.COLUMNS}
COLUMNS = (
    *_FIRST,
    *(name for name in attempts.COLUMNS if name in _AS_IN_A_RUN and name not in QUIC_COLUMNS),
    *("note", "transport", *QUIC_COLUMNS, *ip_bytes.COLUMNS),
)
TEXT_COLUMNS = ("server_name", "note")


@dataclass(frozen=True)
class Inspection:
    findings: Sequence[Finding]  # In the order of their first packets; never none.
    warnings: Sequence[str]  # About the files as a whole.


def inspect(path: Path, tshark: Tshark, keylog: Path | None = None) -> Inspection:
    with files.plain_file(path) as (plain, whole):
        traffic, embedded = _read(path, plain, tshark)
    whole &= traffic.whole
    connections, others = normalize(traffic.segments)
    over_quic = quic.connections_in(traffic.datagrams)

    randoms = {client_random(tcp.connection) for tcp in connections}
    if keylog or embedded:
        randoms |= quic.client_randoms(path, over_quic, tshark)
    secrets = Secrets(randoms)
    if keylog:
        secrets.read_file(keylog)
    blank = not secrets.seen_any
    for block in embedded:
        secrets.read(BytesIO(block), "The embedded key log")
    source = "The embedded key log" if secrets.seen_any else ""
    source = f"The key log {_printable(str(keylog))}" if keylog else source

    findings = [_other_finding(first) for first in traffic.unsupported.values()]
    given = secrets.for_tshark(), tshark, source, whole
    examined: list[TcpSeen | quic.QuicSeen] = [*examine(path, connections, *given)]
    examined += quic.examine(path, over_quic, *given)
    catalogue = _catalogue_for(path)
    findings += (_tls_finding(seen, catalogue) for seen in examined)

    warnings = (
        [] if whole else [f"The file is cut off or damaged after {traffic.frames:,} whole packets."]
    )
    warnings += [_left_out(others)] if others else []
    if not findings:
        nothing = "no TLS handshake" if traffic.frames else "no packets"
        remedy = "Start the capture before the client connects, and check its interface and filter."
        raise PqtlsError(" ".join([f"The capture {path} holds {nothing}.", *warnings, remedy]))
    if keylog and blank and any(finding.row["outcome"] == "encrypted" for finding in findings):
        raise no_secrets(keylog)
    # Before the ServerHello, a connection has no secrets to match.
    matches = [bool(seen.labels) for seen in examined if seen.details.version]
    if secrets.seen_any and matches and not any(matches):
        warnings.append(f"{source} matches no connection in the capture. Is it of another session?")
    findings.sort(key=lambda finding: finding.row["start_s"])
    for number, finding in enumerate(findings, 1):
        finding.row.update(connection=number, note=" ".join(finding.notes))
    return Inspection(findings, warnings)


def _read(path: Path, plain: Path, tshark: Tshark) -> tuple[Traffic, list[bytes]]:
    """The traffic, and the embedded secrets."""
    file = Capture(plain)
    if file.is_known:
        return read_any(file, tshark), file.secrets
    (secrets := Secrets(())).read(BytesIO(file.data[:4096]), str(path))
    if secrets.seen_any:
        raise PqtlsError(f"{path} is a key log, not a capture. Give it with --keylog.")
    unknown = (
        f"{path} is not a capture that pqtls can read: it is neither pcap nor pcapng, and tshark "
        "finds no TCP or QUIC in it. If it is a capture, convert it with `editcap -F pcapng`."
    )
    try:
        traffic = read_any(file, tshark)
    except PqtlsError as error:
        raise PqtlsError(f"{unknown}\n{error}") from error
    if not traffic.frames:
        raise PqtlsError(unknown)
    return traffic, []


def _catalogue_for(path: Path) -> Catalogue:
    """A run's own capture gets the names that its providers gave to the code points."""
    evidence = path.resolve().parent.parent
    if evidence.name == EVIDENCE and (evidence.parent / MANIFEST).exists():
        with suppress(PqtlsError):  # The capture is still good without them.
            return read_manifest(evidence.parent).catalogue
    return shipped_catalogue()


def _tls_finding(seen: TcpSeen | quic.QuicSeen, catalogue: Catalogue) -> Finding:
    finding = explained(finding_of(seen, catalogue), seen, Known())
    if isinstance(seen, TcpSeen):
        client, server = seen.tcp.hello.source, seen.tcp.hello.target
        finding.row.update(protocol=protocol_of(seen.details), transport="tcp")
    else:
        client, server = seen.connection.client, seen.connection.server
        finding.row.update(protocol="QUIC", transport="quic")
    name = _printable(seen.details.server_name)
    finding.row.update(client=_address(client), server=_address(server), server_name=name)
    if finding.row["outcome"] == "ok" and (refusal := refusal_of(seen.trace)):
        finding.row["outcome"] = "failed"
        return replace(finding, notes=(refusal, *finding.notes))
    return finding


def _other_finding(first: OtherHandshake) -> Finding:
    row: Row = {"protocol": first.protocol, "start_s": first.time_ns / 10**9}
    for name, end in (("client", first.client), ("server", first.server)):
        if isinstance(end, str):
            row[name] = end
        else:
            row |= {name: _address(end), f"{name}_port": port_of(end)}
    note = f"This is {first.protocol}; pqtls measures TLS 1.3 over TCP and QUIC 1 and 2."
    return Finding(row | {"outcome": "unsupported"}, (note,))


def _printable(text: str) -> str:
    """Text from the wire, with nothing in it that a terminal would act on."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def _address(end: Endpoint) -> str:
    return endpoint(str(ip_address(end[:-2])), port_of(end))


def _left_out(others: Sequence[Flow]) -> str:
    text = f"{len(others):,} TCP connection{'s' * (len(others) > 1)} without a ClientHello"
    late = sum(flow.syn_sequence is None for flow in others)
    snapped = sum(any(s.data_bytes and not s.data for s in flow.segments) for flow in others)
    causes = [f"{late:,} began before the capture did"] * bool(late)
    causes += [f"the snap length kept no data of {snapped:,}: use `-s 0`"] * bool(snapped)
    return f"Left out: {text}" + (f" ({'; '.join(causes)})." if causes else ".")


def to_csv(findings: Sequence[Finding]) -> str:
    columns: dict[str, object] = {}
    for name in COLUMNS:
        values = [finding.row.get(name) for finding in findings]
        if name.endswith(("_ms", "_s")):
            # Half a microsecond goes up, as in a run's table.
            times = pd.Series(values, dtype="float64")
            columns[name] = (times + 1e-7).round(3 if name.endswith("_ms") else 5)
        elif name in TEXT_COLUMNS:
            columns[name] = pd.Series([csv_text.guarded(text or "") for text in values])
        else:
            columns[name] = pd.Series(values, dtype="object")
    return csv_text.to_csv(pd.DataFrame(columns))
