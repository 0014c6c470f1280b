"""From a file to its findings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from pqtls.analysis.capture import Tshark, pcap
from pqtls.analysis.capture.dissect import dissect
from pqtls.analysis.capture.handshake import handshake_of
from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.inspect import files, unwrap
from pqtls.analysis.inspect.details import Listener
from pqtls.analysis.inspect.diagnosis import Seen
from pqtls.analysis.inspect.findings import COLUMNS, Finding, printable, quic_finding, tls_finding
from pqtls.analysis.inspect.flows import Flow, flows_of
from pqtls.analysis.inspect.segments import Traffic, read_traffic
from pqtls.analysis.inspect.tidy import Stream, TidyCapture, tidy
from pqtls.analysis.store import csv_text

# What one run of tshark gets. It keeps all that it has decrypted until it ends.
BATCH_BYTES, BATCH_CONNECTIONS = 64 << 20, 4000
TEXT_COLUMNS = ("server_name", "note")


@dataclass(frozen=True)
class Inspection:
    findings: Sequence[Finding]  # In the order of their first packets; never none.
    warnings: Sequence[str]  # About the files as a whole.


def inspect(
    path: Path, tshark: Tshark, keylog: Path | None = None, *, at_client: bool = False
) -> Inspection:
    """`at_client`: the capture is known to be the client's, however slowly that answers."""
    secrets = files.read_key_log(keylog) if keylog else {}
    with files.plain_file(path) as (plain, whole):
        traffic, embedded = _read(path, plain, tshark)
    traffic.whole &= whole
    for random, by_label in files.parse_secrets(embedded).items():
        secrets[random] = secrets.get(random, {}) | by_label
    source = f"The key log {printable(str(keylog))}" if keylog else "The embedded key log"

    flows = [(flow, flow.hello()) for flow in flows_of(traffic.segments)]
    streams = [tidy(flow, hello) for flow, hello in flows if hello]
    if at_client:
        streams = [replace(stream, distance_ms=None) for stream in streams]
    findings = [quic_finding(*ends, time_ns) for ends, time_ns in traffic.quic.items()]
    matches = []
    key_log = files.key_log_of(secrets)
    with TemporaryDirectory(prefix="pqtls-") as scratch:
        for batch in _batches(streams):
            capture, listener = TidyCapture(path, batch, key_log), Listener(tshark, len(batch))
            connections = capture.connections()
            decoded = map(handshake_of, connections, dissect(capture, connections, listener, None))
            for stream, handshake, details in zip(batch, decoded, listener.details, strict=True):
                labels = secrets.get(details.client_random, {})
                matches += [bool(labels)] if details.client_random else []
                seen = Seen(
                    stream, handshake, details, labels, source * bool(secrets), traffic.whole
                )
                findings.append(tls_finding(seen, Path(scratch)))

    warnings = list(_warnings(traffic, [flow for flow, hello in flows if not hello]))
    if not findings:
        nothing = "no TLS handshake" if traffic.frames else "no packets"
        remedy = "Start the capture before the client connects, and check its interface and filter."
        raise PqtlsError(" ".join([f"The capture {path} holds {nothing}.", *warnings, remedy]))
    if secrets and matches and not any(matches):
        warnings.append(f"{source} matches no connection in the capture. Is it of another session?")
    findings.sort(key=lambda finding: finding.row["start_s"])
    for number, finding in enumerate(findings, 1):
        finding.row.update(connection=number, note=" ".join(finding.notes))
    return Inspection(findings, warnings)


def _read(path: Path, plain: Path, tshark: Tshark) -> tuple[Traffic, bytes]:
    """The traffic, and the embedded secrets."""
    capture = pcap.Capture(plain)
    if capture.is_known():
        traffic = read_traffic(capture)
        unwrap.unwrap_frames(capture, traffic, tshark)
        return traffic, b"\n".join(capture.secrets)
    if files.parse_secrets(bytes(capture.data[:4096])):
        raise PqtlsError(f"{path} is a key log, not a capture. Give it with --keylog.")
    traffic = Traffic()
    unknown = (
        f"{path} is not a capture that pqtls can read: it is neither pcap nor pcapng, and tshark "
        "finds no TCP in it. If it is a capture, convert it with `editcap -F pcapng`."
    )
    try:
        unwrap.unwrap_file(plain, traffic, tshark)
    except PqtlsError as error:
        raise PqtlsError(f"{unknown}\n{error}") from error
    traffic.frames = len(traffic.segments) + len(traffic.quic)
    if not traffic.frames:
        raise PqtlsError(unknown)
    return traffic, b""


def _batches(streams: Sequence[Stream]) -> Iterator[list[Stream]]:
    batch, size_bytes = [], 0
    for stream in streams:
        batch.append(stream)
        size_bytes += sum([segment.ip_bytes for segment in stream.segments])
        if size_bytes > BATCH_BYTES or len(batch) == BATCH_CONNECTIONS or stream is streams[-1]:
            yield batch
            batch, size_bytes = [], 0


def _warnings(traffic: Traffic, others: Sequence[Flow]) -> Iterator[str]:
    if not traffic.whole:
        yield f"The file is cut off or damaged after {traffic.frames:,} whole packets."
    if not others:
        return
    text = f"{len(others):,} TCP connection{'s' * (len(others) > 1)} without a ClientHello"
    late = sum(not flow.syn for flow in others)
    snapped = sum(any(s.data_bytes and not s.data for s in flow.segments) for flow in others)
    causes = [f"{late:,} began before the capture did"] * bool(late)
    causes += [f"the snap length kept no data of {snapped:,}: use `-s 0`"] * bool(snapped)
    yield f"Left out: {text}" + (f" ({'; '.join(causes)})." if causes else ".")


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
