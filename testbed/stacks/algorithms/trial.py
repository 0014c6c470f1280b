"""Tries algorithms before a run relies on them, each in a process of its own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pqtls.analysis.model.algorithms import Algorithm
from pqtls.testbed.engine.node import CRASHES, Node

LIMIT_S = 60  # For one round trip.
REPEAT_MS = 20  # After the first round trip, others follow for this long.
TIMED_OUT = 124  # timeout(1)
# A hello's extensions hold 65,535 bytes (RFC 8446, 4.1.2), of which the others need under 235.
MAX_KEY_SHARE_BYTES = 65_300
MAX_SIGNATURE_BYTES = 65_535  # RFC 8446, 4.4.3.


@dataclass(frozen=True)
class Trial:
    failure: str = ""
    public_key_bytes: int | None = None
    output_bytes: int | None = None
    slowest_step_ms: int = 0

    def sized(self, row: Algorithm) -> Algorithm:
        """With the sizes that were seen, and `unsupported` if TLS cannot carry them."""
        row = replace(row, public_key_bytes=self.public_key_bytes, output_bytes=self.output_bytes)
        return replace(row, unsupported=row.unsupported or _too_large(row))


def _too_large(row: Algorithm) -> str:
    share = "a TLS key share", MAX_KEY_SHARE_BYTES
    parts = (
        [("public key", row.public_key_bytes, *share), ("ciphertext", row.output_bytes, *share)]
        if row.kind == "kem"
        else [("signature", row.output_bytes, "a CertificateVerify", MAX_SIGNATURE_BYTES)]
    )
    for part, size, place, limit in parts:
        if size and size > limit:
            return (
                f"The {part} of {row.name} has {size:,} bytes, and {place} has room for {limit:,}."
            )
    return ""


def try_out(node: Node, rows: Sequence[Algorithm], repeat_ms: int = REPEAT_MS) -> list[Trial]:
    """`node` has their providers installed."""
    names = [word for row in rows for word in (row.kind, row.tls_name)]
    said = node.run("pqtls-try", str(LIMIT_S), str(repeat_ms), *names) if rows else b""
    return [_read(*each) for each in zip(rows, said.decode().splitlines(), strict=True)]


def _read(row: Algorithm, line: str) -> Trial:
    status_text, printed, *report = line.split("\t")
    status, printed = int(status_text), " ".join(printed.split())
    said = dict(each.partition(" ")[::2] for each in report)
    where = f"in {said['step']}" if "step" in said else "as it was loaded"
    if status == TIMED_OUT:
        fault = f"it had not finished after {LIMIT_S} s, and was stopped {where}"
    elif status in CRASHES:
        fault = f"it crashed ({CRASHES[status]}) {where}"
        fault += {132: ". This CPU lacks an instruction that it was compiled for"}.get(status, "")
    elif "wrong" in said:
        fault = said["wrong"]
    elif "failed" in said:
        fault = f"it returned an error {where}"
    elif status or "sizes" not in said:
        fault = f"it ended its process with status {status} {where}"
    elif printed:
        fault = "it prints, which would be timed with it. Remove that output"
    else:
        public_key_bytes, output_bytes, slowest_step_ms = map(int, said["sizes"].split())
        return Trial("", public_key_bytes or None, output_bytes, slowest_step_ms)
    words = f" It printed: {printed}" if printed else ""
    return Trial(f"{row.name} is refused: {fault}.{words}")
