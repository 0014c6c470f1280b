"""The client's CPU time, divided among the messages that set it going.

The capture shows only how long the client took after the server's Finished. On a long link its
decapsulation and its check of the chain are done while it waits for the rest, and cost nothing.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pqtls.analysis.predict.script import Script, Work, Write

RECORD_HEADER_BYTES = 5
# Two records of 22 bytes' framing follow the certificates: CertificateVerify and Finished.
FRAMING_AFTER_CHAIN_BYTES = 44

Row = Mapping[str, Any]


def answering_ms(script: Script, attempt: Row) -> float:
    """The client's CPU time after its first hello, less what went into its other writes."""
    _, *later_ms = (write.after_ms for flight in script.flights[::2] for write in flight)
    others_ms = sum(later_ms) - script.flights[-1][0].after_ms
    return max(float(attempt["cpu_after_hello_ms"]) - others_ms, 0)


def with_early_work(script: Script, attempt: Row, least_answering_ms: float) -> Script:
    """`least_answering_ms` is that of the cell with the quickest KEM, all else being equal.

    What this cell takes beyond it is decapsulation. The rest is shared evenly among the
    signatures: one in each certificate, and CertificateVerify.
    """
    *flights, (first, *later) = script.flights
    total_ms = answering_ms(script, attempt)
    checks_ms = min(least_answering_ms, total_ms)
    # A client that signs may do so before its first write, and that work cannot start early.
    shares = 1 if attempt["client_certificate_bytes"] else 1 + _certificates(attempt)
    last_ms = min(checks_ms / shares, first.after_ms)
    after_chain = attempt["certificate_verify_bytes"] + attempt["server_finished_bytes"]
    chain_end = sum(w.size_bytes for w in flights[-1]) - after_chain - FRAMING_AFTER_CHAIN_BYTES
    hello_end = attempt["server_hello_bytes"] + RECORD_HEADER_BYTES
    work = Work(int(hello_end), total_ms - checks_ms), Work(int(chain_end), checks_ms - last_ms)
    finish = (Write(first.size_bytes, last_ms), *later)
    return replace(script, flights=(*flights, finish), early_work=work)


def _certificates(attempt: Row) -> int:
    if not attempt["certificate_bytes"]:
        return 0
    return int(attempt.get("certificates") or 1)
