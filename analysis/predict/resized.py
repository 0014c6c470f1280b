"""A script as OpenSSL's server would play it with a Certificate message of another size.

The bytes cannot just be added to a write: where the writes end decides the number of segments.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import accumulate
from typing import Any

from pqtls.analysis.capture.trace import RECORD_HEADER_BYTES
from pqtls.analysis.predict.script import Script, Write

BUFFER_BYTES = 4096  # Through which OpenSSL writes a flight.
RECORD_BYTES = 1 << 14
ENCRYPTED_FRAMING_BYTES = RECORD_HEADER_BYTES + 1 + 16  # With the content type and the tag.


def _records(message_bytes: float, framing_bytes: int = ENCRYPTED_FRAMING_BYTES) -> list[int]:
    size = int(message_bytes)
    return [min(RECORD_BYTES, size - at) + framing_bytes for at in range(0, size, RECORD_BYTES)]


def _buffered(records: Iterable[int]) -> Iterator[int]:
    """A record that does not fit fills the buffer. Its rest leaves at once, unless that fits."""
    held = 0
    for size in records:
        if held + size <= BUFFER_BYTES:
            held += size
            continue
        if held:
            yield BUFFER_BYTES
            size -= BUFFER_BYTES - held
        held = size if size < BUFFER_BYTES else 0
        if not held:
            yield size
    if held:
        yield held


def with_certificate(script: Script, attempt: Mapping[str, Any], message_bytes: int) -> Script:
    """Both ends compute for as long as they did in `attempt`, which the script is of."""
    *opening, answer, finish = script.flights
    hello = _records(attempt["server_hello_bytes"], RECORD_HEADER_BYTES)
    old, new = _records(attempt["certificate_bytes"]), _records(message_bytes)
    rest = _records(attempt["certificate_verify_bytes"])
    rest += _records(attempt["server_finished_bytes"])
    ends = list(accumulate(write.size_bytes for write in answer))
    old_end = ends[-1] - sum(rest)
    new_end = old_end + sum(new) - sum(old)
    between = old_end - sum(old) - sum(hello)  # The small messages before the Certificate.
    sizes = list(_buffered([*hello, between, *new, *rest]))
    # The server signs after the chain, so that time delays the first write that goes beyond it.
    later = zip(answer[1:], ends[1:], strict=True)
    signing_ms = sum(write.after_ms for write, end in later if end > old_end)
    after_ms = [sum(write.after_ms for write in answer) - signing_ms] + [0.0] * (len(sizes) - 1)
    after_ms[sum(end <= new_end for end in accumulate(sizes))] += signing_ms
    key_work, chain_work = script.early_work
    return replace(
        script,
        flights=(*opening, tuple(map(Write, sizes, after_ms)), finish),
        early_work=(key_work, chain_work._replace(at_bytes=new_end)),
    )
