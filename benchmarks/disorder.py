"""`inspect` on a real handshake that is cut into many segments, which then come in disorder.

Four times the segments should take four times as long. Quadratic work would make that sixteen.
"""

import time
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from benchmarks.support.timed_run import verdict
from pqtls.analysis.capture import Tshark, pcap
from pqtls.analysis.capture.packets import Segment, read_whole
from pqtls.analysis.inspect import inspect
from pqtls.testbed.engine.tshark import any_tshark

# Its server sends over 64,000 bytes, so each of 32,000 segments gets some.
SOURCE = Path(__file__).resolve().parent.parent / "tests/fixtures/captures/three-flights.pcapng"
FEW, MANY = 4_000, 16_000
RAW_IP = 101
ROUNDS, MOST_RATIO = 3, 6

Order = Callable[[list[Segment]], list[Segment]]
# How the server's segments come, the time between them, and how often each packet is captured.
SHAPES: dict[str, tuple[Order, int, int]] = {
    "holes that are filled later": (lambda sent: sent[1::2] + sent[::2], 1_000, 1),
    "the same, on two interfaces": (lambda sent: sent[1::2] + sent[::2], 1_000, 2),
    "the last segment first": (lambda sent: sent[::-1], 1_000, 1),
    "in order, with pauses": (lambda sent: sent, 300_000, 1),
    "in order, each after a time-out": (lambda sent: sent, 3 * 10**9, 1),
}


def _cut(flight: Sequence[Segment], count: int) -> list[Segment]:
    first, data = flight[0], memoryview(b"".join([segment.data for segment in flight]))
    edges = [len(data) * number // count for number in range(count + 1)]
    return [
        first._replace(sequence=first.sequence + start, data=data[start:end])
        for start, end in pairwise(edges)
    ]


def _rearranged(
    segments: Sequence[Segment], holes: int, order: Order, gap_ns: int
) -> list[Segment]:
    """The client acknowledges only at the end, and every other IP id of the server's is missing."""
    client = segments[0].source
    answers = [s for s in segments if s.data and s.source != client]
    flight = [s for s in answers if s.ack == answers[0].ack]
    before, after = (
        segments[: segments.index(flight[0])],
        segments[segments.index(flight[-1]) + 1 :],
    )
    start_ns, took_ns = flight[0].time_ns, 2 * holes * gap_ns
    return [
        *before,
        *(
            piece._replace(time_ns=start_ns + number * gap_ns, ip_id=piece.ip_id + 2 * number)
            for number, piece in enumerate(order(_cut(flight, 2 * holes)))
        ),
        *(s._replace(time_ns=s.time_ns + took_ns) for s in after),
    ]


def _block(segment: Segment) -> bytes:
    tcp = b"".join([
        segment.source[-2:], segment.target[-2:], (segment.sequence % 2**32).to_bytes(4),
        segment.ack.to_bytes(4), bytes([20 + len(segment.options) << 2, segment.flags]), bytes(6),
        segment.options, segment.data,
    ])  # fmt: skip
    ip = b"".join([
        b"\x45\0", (20 + len(tcp)).to_bytes(2), (segment.ip_id % 2**16).to_bytes(2),
        b"\0\0\x40\x06\0\0", segment.source[:-2], segment.target[:-2],
    ])  # fmt: skip
    return pcap.packet_block(ip + tcp, segment.time_ns)


def _write(path: Path, segments: Iterable[Segment], copies: int, secrets: bytes) -> Path:
    blocks = [_block(segment) * copies for segment in segments]
    path.write_bytes(pcap.file_header(RAW_IP, secrets) + b"".join(blocks))
    return path


def _seconds(path: Path, tshark: Tshark) -> float:
    """pqtls's own CPU time. tshark gets the same bytes, in order, whatever the segments were."""
    start = time.process_time()
    (finding,) = inspect(path, tshark).findings
    assert finding.row["outcome"] == "ok" and "why" in finding.row, finding.notes
    return time.process_time() - start


def main() -> bool:
    source = pcap.Capture(SOURCE)
    segments = [Segment._make(raw) for raw in read_whole(source)]
    secrets, results = b"\n".join(source.secrets), []
    with any_tshark() as tshark, TemporaryDirectory(prefix="pqtls-") as folder:
        inspect(SOURCE, tshark)  # The first call starts the container.
        print(f"  The time for {2 * MANY:,} segments / the time for {2 * FEW:,}:")
        for name, (order, gap_ns, copies) in SHAPES.items():
            paths = [
                _write(
                    Path(folder, str(n)), _rearranged(segments, n, order, gap_ns), copies, secrets
                )
                for n in (FEW, MANY)
            ]
            # They take turns, so that both meet the same changes in the host's speed.
            rounds = [[_seconds(path, tshark) for path in paths] for _ in range(ROUNDS)]
            few, many = (fmean(times) for times in zip(*rounds, strict=True))
            figure = f"{many:.2f} s / {few:.2f} s = {many / few:.1f}"
            results.append(verdict(name, figure, many / few <= MOST_RATIO, f"at most {MOST_RATIO}"))
    return all(results)
