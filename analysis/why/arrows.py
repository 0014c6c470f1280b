"""A handshake's packets as a ladder's few arrows, in the form that `Ladder.to_json` describes."""

from collections.abc import Collection, Mapping, Sequence
from math import inf

from pqtls.analysis.capture.trace import (
    BURST_NS,
    CHANGE_CIPHER_SPEC,
    RECORD_HEADER_BYTES,
    UNENCRYPTED,
    Message,
    Packet,
    Trace,
)
from pqtls.analysis.why.ladder import (
    FROM_CLIENT,
    LABELS,
    LETTERS,
    REORDERED,
    RETRANSMISSION,
    Json,
)

MAX_ARROWS = 32
Place = tuple[int, int, str]  # A message's start, its end and its letter.


def arrows(
    packets: Sequence[Packet],
    trace: Trace,
    marks: Mapping[int, str],
    overtaken: Collection[int],
    rtt_ns: int,
    down_ns_per_byte: float,
) -> list[Json]:
    """Of the packets with no data, only `marks` are drawn. Long flights get coarser until few."""
    ns_per_byte = down_ns_per_byte * 1.25
    apart_ns = max(BURST_NS, rtt_ns // 50)
    rows = _group(packets, marks, overtaken, apart_ns, ns_per_byte)
    while len(rows) > MAX_ARROWS and apart_ns < packets[-1].time_ns - packets[0].time_ns:
        apart_ns *= 2
        rows = _group(packets, {}, overtaken, apart_ns, ns_per_byte)

    placed = _places(trace.messages)
    if trace.response_start:
        placed[False].append((trace.response_start, trace.response_end or 1 << 32, "A"))
    # Early data that was accepted was the request, and what follows the Finished is the farewell.
    client_bytes = trace.end_of(True, "Finished")
    if client_bytes and not trace.end_of(True, "EndOfEarlyData"):
        placed[True].append((client_bytes, client_bytes + 1, "G"))
    zero_ns, finished = trace.start_ns, trace.milestones.client_finished
    finished_ns = 0 if finished is None else trace.packets[finished].time_ns
    drawn = []
    for first_ns, last_ns, flags, count, data_bytes, letters, low, high in rows:
        side = placed[flags & FROM_CLIENT]
        if high - low == len(CHANGE_CIPHER_SPEC) and _follows_hello(side, low):
            letters += LETTERS["ChangeCipherSpec"]  # It is named only where it travels alone.
        elif data_bytes:
            # QUIC's early request lies behind the client's Finished, and leaves before it.
            early = flags & FROM_CLIENT and high > (client_bytes or inf) and last_ns < finished_ns
            letters += "".join([
                letter
                for start, end, letter in side
                if start < high and end > low and not (early and end == client_bytes)
            ])  # fmt: skip
        start_us = (first_ns - zero_ns + 500) // 1000
        span_us = (last_ns - zero_ns + 500) // 1000 - start_us
        drawn.append([start_us, span_us, flags, count, data_bytes, letters])
    return drawn


def _places(messages: Sequence[Message]) -> tuple[list[Place], ...]:
    """Where each message lies in its stream: the server's, then the client's."""
    # Messages may share a record, as all of rustls's do. Then those behind one show where it ends.
    latest, found = [1 << 32, 1 << 32], []
    for from_client, name, size_bytes, record_end in reversed(messages):
        if record_end is not None:
            end = min(record_end, latest[from_client])
            latest[from_client] = end - size_bytes
            found.append((from_client, name, size_bytes, end))
    placed: tuple[list[Place], ...] = [], []
    for from_client, name, size_bytes, end in reversed(found):
        side = placed[from_client]
        start = side[-1][1] if side else 0
        if name in UNENCRYPTED:  # A ChangeCipherSpec may come before it.
            start = max(start, end - size_bytes - RECORD_HEADER_BYTES)
        side.append((start, end, LETTERS.get(name, "?")))
    return placed


def _follows_hello(side: Sequence[Place], position: int) -> bool:
    return any(end == position and LABELS[letter] in UNENCRYPTED for _, end, letter in side)


def _group(
    packets: Sequence[Packet],
    marks: Mapping[int, str],
    overtaken: Collection[int],
    apart_ns: int,
    down_ns_per_byte: float,
) -> list[Json]:
    rows: list[Json] = []
    growing: dict[int, Json] = {}  # By flags.
    for index, packet in enumerate(packets):
        if packet.start == packet.end and not (packet.opening or index in marks):
            continue
        time_ns, own, start, end = packet.time_ns, packet.from_client, packet.start, packet.end
        flags = FROM_CLIENT * own
        if packet.retransmission:
            flags += REORDERED if index in overtaken else RETRANSMISSION
        if packet.opening:  # With Fast Open it has data.
            rows.append([time_ns, time_ns, flags, 1, end - start, "s" if own else "y", start, end])
        elif end > start:
            row, size_bytes = growing.get(flags), end - start - packet.gap_bytes
            sending_ns = 0 if own else packet.ip_bytes * down_ns_per_byte
            if row and time_ns - row[1] <= apart_ns + sending_ns:
                row[1] = time_ns
                row[3] += 1
                row[4] += size_bytes
                row[6] = start if start < row[6] else row[6]
                row[7] = end if end > row[7] else row[7]
            else:
                growing[flags] = [time_ns, time_ns, flags, 1, size_bytes, "", start, end]
                growing.pop(FROM_CLIENT * (not own), None)
                rows.append(growing[flags])
        else:
            rows.append([time_ns, time_ns, flags, 1, 0, marks[index], 0, 0])
    return rows
