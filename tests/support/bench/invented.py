"""Evidence of a bench on an invented host, whose speed the test decides."""

import json

import numpy as np

from pqtls.analysis.store.bench_evidence import Record, Subject, append_record
from pqtls.analysis.tables.bench.tables import rebuild_bench
from tests.support.dashboard.benches import write_bench

MS = 10**6


def result(call_us, speed=1.0, away_ms=0, wait_ms=0, names=("keygen", "encaps", "decaps")):
    """As `pqtls-bench` prints it. Each operation has the calls `call_us`, times `speed`."""
    ns = [round(1000 * us * speed) for us in call_us]
    side = {"stack_bytes": 1, "heap_bytes": 1, "ns": ns, "made_bytes": [32] * len(ns)}
    side |= {"cycles": [-1] * len(ns), "instructions": [-1] * len(ns)}
    step = {"message_bytes": 0, "loops": 0, "readings": []}
    elapsed_ns = (10 + away_ms + wait_ms) * MS
    return {
        "timing": {"cpu_ns": 10 * MS, "wait_ns": wait_ms * MS, "elapsed_ns": elapsed_ns},
        "loops": {"cpu_ns": 1, "wait_ns": 0, "elapsed_ns": 1},
        **dict.fromkeys(("yardstick_before_ns", "yardstick_after_ns"), (round(5e4 * speed),)),
        **{"counters_error": "", "extensions": {"ARM_NEON": {"asked": 9, "granted": True}}},
        **{"public_key_bytes": 32, "secret_key_bytes": 32},
        "steps": [step | {"sides": [side | {"name": name}]} for name in names],
    }


def drifting(seed, rounds=30, level=1.0):
    """The host's slowness in each round: it wanders by about a fifth, over several seconds."""
    steps = np.random.default_rng(seed).normal(0, 0.15, rounds + 2)
    return level * np.exp(np.convolve(steps, np.ones(3), "valid") / np.sqrt(3))


def write_rounds(folder, times_us, speeds, seed=0, failed=(), **more):
    """`times_us` has the true time of each KEM, or KEM and implementation. A round takes 1 s."""
    write_bench(folder, {})
    setup = json.loads((folder / "bench/bench.json").read_text())
    setup["hosts"]["local"]["versions"] = {"liboqs": "0.13.0", "openssl": "3.5.1"}
    (folder / "bench/bench.json").write_text(json.dumps(setup))
    random = np.random.default_rng(seed)
    for turn, speed in enumerate(speeds):
        for name, time_us in times_us.items():
            kem, _, implementation = name.partition(" ")
            calls_us = time_us * random.normal(1, 0.01) * random.normal(1, 0.01, 20)
            found = {"result": result(calls_us, speed, **more)}
            if name in failed:
                found = {"error": "It crashed (SIGILL)."}
            subject = Subject("kem", kem, implementation=implementation or "liboqs")
            record = Record("local", subject, turn, 1, False, 1.7e9 + turn, round=turn + 1, **found)
            append_record(folder / "bench/evidence.jsonl", record)
    rebuild_bench(folder)
    return folder
