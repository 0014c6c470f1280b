"""The chain's measured size, and estimates of its round trips today and with ML-DSA."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import pairwise

from pqtls.analysis.model.algorithms import Algorithm, shipped_catalogue
from pqtls.analysis.model.link import Direction, Link
from pqtls.analysis.model.plural import counted
from pqtls.analysis.predict.replay import replay, smallest_window
from pqtls.analysis.predict.script import Script, Write
from pqtls.certs import x509
from pqtls.testbed.experiments.audit.check import Result, blocked_by, group_name
from pqtls.testbed.experiments.audit.connection import ML_DSA, Reply

# Linux's defaults on Ethernet. With no rate limit, the delay does not change the count.
PATH = Link("audit", Direction(delay_ms=25), Direction(delay_ms=25))
OPENSSL_BUFFER_BYTES = 4096
# ChangeCipherSpec, and the record of a Finished with SHA-384.
CLIENT_FINISH_BYTES = 80
# The records of CertificateVerify, less its signature, and of Finished.
AFTER_CHAIN_BYTES = 30 + 74
# Two round trips take twice the shortest one. The rest is a margin for a still shorter one.
SURELY_ONE_ROUND_TRIP = 1.8
UNREADABLE = Result(
    "warn",
    "Not checked: pqtls cannot read a certificate of the chain.",
    "Measure a chain like it with `pqtls run --chain`.",
)


def _scripts(server_bytes: int, signature_bytes: int) -> list[Script]:
    """Each write ends a segment, and the server's writes are unknown. So here are two ways.

    It may write all at once. Or, like OpenSSL, it may write when its buffer is full, then the rest
    of the chain, then the rest.
    """
    chain_end = server_bytes - signature_bytes - AFTER_CHAIN_BYTES
    inside = {end for end in (OPENSSL_BUFFER_BYTES, chain_end) if 0 < end < server_bytes}
    ways = ([0, server_bytes], [0, *sorted(inside), server_bytes])
    client = (Write(CLIENT_FINISH_BYTES, 0),)  # No hello is large enough to wait for its window.
    return [
        Script((client, tuple(Write(end - start, 0) for start, end in pairwise(ends)), client))
        for ends in ways
    ]


def round_trips(server_bytes: int, signature_bytes: int) -> list[int]:
    """The model's one count, or its two. A HelloRetryRequest is not counted."""
    scripts = _scripts(server_bytes, signature_bytes)
    return sorted({replay(script, PATH, PATH.initcwnd).round_trips for script in scripts})


def _window_for_one(server_bytes: int, signature_bytes: int) -> int:
    return smallest_window(_scripts(server_bytes, signature_bytes)[-1], PATH, 1)[0]


def _in_words(trips: Iterable[int]) -> str:
    *fewer, most = trips
    return "".join(f"{each} or " for each in fewer) + counted(most, "round trip")


def chain_growth_bytes(chain: Sequence[bytes], sig: Algorithm) -> int:
    """If every certificate had a key and a signature of `sig`. Raises ValueError."""
    assert sig.public_key_bytes and sig.output_bytes
    new_bytes = sig.public_key_bytes + sig.output_bytes
    return sum(new_bytes - len(each.key) - len(each.signature) for each in map(x509.parse, chain))


def needs_mldsa(reply: Reply) -> bool:
    """Whether the leaf has such a key or such a signature. No other signature has these sizes."""
    sizes = {shipped_catalogue()["sig"][name].output_bytes for name in ML_DSA}
    with suppress(IndexError, ValueError):
        return not sizes.isdisjoint(
            (reply.signature_bytes, len(x509.parse(reply.chain[0]).signature))
        )
    return False


def chain_today(reply: Reply, proxy: str) -> Result:
    said = (
        f"Measured: {counted(len(reply.chain), 'certificate')} in {reply.certificate_bytes:,} "
        f"bytes. With {group_name(reply.group)}, the server sends {reply.server_bytes:,} bytes"
    )
    if reply.version != "TLSv1.3":
        return Result("warn", f"{said}. Round trips were not checked.", "Mend tls13 first.")
    retry = " after the retry" * reply.retried
    if not proxy and reply.answer_us < SURELY_ONE_ROUND_TRIP * reply.rtt_us:
        return Result(
            "pass",
            f"{said}, in 1 round trip{retry}: they took {reply.answer_us / 1000:.1f} ms on a path "
            f"of {reply.rtt_us / 1000:.1f} ms.",
        )
    trips = round_trips(reply.server_bytes, reply.signature_bytes)
    said += f". Estimate: {_in_words(trips)}{retry}, with an initial window of {PATH.initcwnd}."
    if trips == [1]:
        return Result("pass", said)
    window = _window_for_one(reply.server_bytes, reply.signature_bytes)
    return Result(
        "warn", said, f"Send fewer or smaller certificates, or give the server initcwnd {window}."
    )


def chain_with_mldsa(reply: Reply) -> Result:
    """The verdict is that of the smallest, ML-DSA-44."""
    if reply.version != "TLSv1.3":
        return blocked_by("tls13", "ML-DSA needs TLS 1.3")
    parts, windows = [], {}
    for name in ML_DSA:
        sig = shipped_catalogue()["sig"][name]
        assert sig.output_bytes
        try:
            growth_bytes = chain_growth_bytes(reply.chain, sig)
        except ValueError:
            return UNREADABLE
        server_bytes = reply.server_bytes + growth_bytes + sig.output_bytes - reply.signature_bytes
        trips = round_trips(server_bytes, sig.output_bytes)
        parts.append(
            f"{name} makes a chain of {(reply.certificate_bytes + growth_bytes) / 1000:.1f} kB, "
            f"and {server_bytes / 1000:.1f} kB in all, in {_in_words(trips)}"
        )
        if trips != [1]:
            windows[name] = _window_for_one(server_bytes, sig.output_bytes)
    said = f"Estimate, with an initial window of {PATH.initcwnd}: {'; '.join(parts)}."
    if ML_DSA[0] not in windows:
        return Result("pass", said)
    needed = ", ".join(f"{window} for {name}" for name, window in windows.items())
    return Result(
        "warn", said, f"Before you move to ML-DSA, shorten the chain, or raise initcwnd: {needed}."
    )
