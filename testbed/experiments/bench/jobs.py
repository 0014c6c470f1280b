"""The arguments of `pqtls-bench` for one turn of a task. images/bench/job.c reads them."""

from pqtls.analysis.model.algorithms import Algorithm, algorithms
from pqtls.analysis.store.bench_evidence import HANDSHAKE, Subject
from pqtls.analysis.tables.bench.implementations import AEADS, LIBOQS, PORTABLE, implementations
from pqtls.certs.profiles import HOST_NAME
from pqtls.testbed.experiments.bench.plan import Task
from pqtls.testbed.experiments.bench.rounds import turn_s, turns_in
from pqtls.testbed.sensors.energy import Meter

SIZE_SHARE = 9  # Each larger message gets this part of a turn again.
SLOW_SHARE = 4  # A signer that takes this part of a budget gets only the two extreme messages.
SAMPLES_PER_S = 20_000  # Of the budget. It bounds the evidence of the quickest operations.
MAX_SAMPLES = 90_000  # Of all turns.
MIN_PROFILE_MS = 250  # A thousand samples.
PROFILE_SHARE = 3  # A profile's three operations share its budget.

Options = dict[str, object]


def pem_files(sig: str) -> tuple[str, str]:
    """The root's, and that of the leaf with its key."""
    return f"{sig}-root.pem", f"{sig}-leaf.pem"


def _choice(row: Algorithm, implementation: str) -> Options:
    if (implementation or implementations(row)[0]) in (LIBOQS, PORTABLE):
        return {f"{row.kind}_liboqs": row.liboqs_name}
    options: Options = {f"{row.kind}_type": row.key_type, f"{row.kind}_option": row.key_option}
    # The name of an RSA or ECDSA scheme ends in its digest: RFC 8446, section 4.2.3.
    return options | {"digest": row.tls_name[-6:]} if row.family in ("rsa", "ecdsa") else options


def _subject(subject: Subject) -> Options:
    kem, sig = algorithms("kem").get(subject.kem), algorithms("sig").get(subject.sig)
    if subject.kind == HANDSHAKE and kem and sig:
        root, identity = pem_files(sig.name)
        names: Options = {"group": kem.tls_name, "sigalg": sig.tls_name, "host_name": HOST_NAME}
        return names | {"root": root, "identity": identity}
    options: Options = {"portable": int(subject.implementation == PORTABLE)}
    for row in filter(None, (kem, sig)):
        options |= _choice(row, subject.implementation)
    return options | {"aead": AEADS[subject.aead][0]} if subject.aead else options


def arguments(task: Task, turn: int, meter: Meter | None, *, sizes: bool = False) -> list[str]:
    """`sizes`: the larger messages are timed too."""
    budget_ms, turn_ms = task.budget_s * 1000, turn_s(task.budget_s) * 1000
    options: Options = {"kind": task.subject.kind, **_subject(task.subject)}
    if task.subject.profiled:
        options |= {"profile": 1, "loop_ms": max(MIN_PROFILE_MS, round(budget_ms / PROFILE_SHARE))}
    samples = min(MAX_SAMPLES, task.budget_s * SAMPLES_PER_S) / turns_in(task.budget_s)
    options |= {
        "again": int(turn > 0),
        "budget_ms": max(1, round(turn_ms)),
        "size_ms": max(1, round(turn_ms / SIZE_SHARE)) * sizes,
        "slow_ms": round(budget_ms / SLOW_SHARE),
        "max_samples": max(10, round(samples)),
    }
    if meter:
        options |= {"loop_ms": meter.loop_ms, "meter_every_ms": meter.every_ms}
    files = [f"meter={channel.path}" for channel in meter.channels] if meter else []
    return [*(f"{name}={value}" for name, value in options.items() if value != ""), *files]
