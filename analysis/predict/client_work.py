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


def _answering_ms(script: Script, attempt: Row) -> float:
    """The client's CPU time after its first hello, less what went into its other writes."""
    _, *later_ms = (write.after_ms for flight in script.flights[::2] for write in flight)
    others_ms = sum(later_ms) - script.flights[-1][0].after_ms
    return max(float(attempt["cpu_after_hello_ms"]) - others_ms, 0)


def with_early_work(script: Script, attempt: Row) -> Script:
    """From the cell's own figures alone, so that no other cell of the run changes them.

    Decapsulating is taken to last as long as making the key and encapsulating did together, which
    the capture does show: most KEMs decrypt, and then encrypt again. The rest is shared evenly
    among the signatures: one in each certificate, and CertificateVerify.
    """
    *flights, (first, *later) = script.flights
    total_ms = _answering_ms(script, attempt)
    checks_ms = max(total_ms - attempt["until_server_hello_ms"], 0)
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
