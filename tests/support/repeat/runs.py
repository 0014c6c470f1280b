"""Run folders for `compare`, from invented attempts or from a simulated host."""

import json

import numpy as np
import pandas as pd

from pqtls.analysis.store.csv_text import to_csv
from pqtls.analysis.store.run_folder import FIRST_COLUMNS, SETTING_COLUMNS
from pqtls.analysis.tables.latency.attempts import COLUMNS
from pqtls.analysis.tables.latency.summary import summarize
from tests.support.manifests import cell_note, filled
from tests.support.repeat.simulated import TRACE, noisy, ticks


def note(kem, link="none", **more):
    return cell_note(**{"cell_id": f"{kem}-s@{link}", "kem": kem, "sig": "s", "link": link} | more)


def write_run(folder, cells, **changes):
    """`cells` has a note and a table of attempts for each. `changes` go into run.json."""
    notes = [each for each, _ in cells]
    usual = {"warmup": 0, "failure": "", "client_bytes": 100, "server_bytes": 1000}
    tables = [
        rows.assign(
            **{name: each.columns[name] for name in (*FIRST_COLUMNS, *SETTING_COLUMNS)},
            **{name: value for name, value in usual.items() if name not in rows},
        )
        for each, rows in cells
    ]
    attempts = pd.concat(tables, ignore_index=True)
    attempts["outcome"] = np.where(attempts["failure"] == "", "ok", "failed")
    attempts["attempt"] = attempts.groupby("cell_id").cumcount() + 1
    attempts = attempts.reindex(columns=list(dict.fromkeys((*COLUMNS, *attempts))))
    links = {each.link: {"up": {"delay_ms": float(each.link != "none")}} for each in notes}
    scenario = {"cells": [each.cell_id for each in notes], "links": links}
    scenario |= changes.pop("scenario", {})
    manifest = {"scenario": scenario, "cells": [each.columns for each in notes]} | changes
    folder.mkdir()
    (folder / "run.json").write_text(json.dumps(filled(manifest)))
    (folder / "handshakes.csv").write_text(to_csv(attempts))
    (folder / "summary.csv").write_text(to_csv(summarize(notes, attempts)))
    return folder


def simulated_run(
    folder, seed, work_ms, *, host=1, power=1.3, waits=0, rtt_ms=0, n=100, span_s=30, **changes
):
    """`work_ms` has each KEM's computing, at the client and at the server, at the usual speed.

    The host's speed and its yardstick follow the trace. Computing is `host` times as slow, which
    is the yardstick's slowing to this `power`. The share `waits` of the attempts waits for a CPU
    for about as long as it computes.
    """
    draw, count = np.random.default_rng(seed), len(work_ms)
    turn = np.arange(n // 2 * count).repeat(2)
    at_s = np.linspace(0, span_s, len(turn))
    trace = TRACE.iloc[ticks(draw, at_s, len(TRACE))].reset_index(drop=True)
    trace = trace.assign(
        cpu=host * trace["cpu"], yardstick=(host * trace["yardstick"]) ** (1 / power)
    )
    cells = []
    for index, (kem, work) in enumerate(work_ms.items()):
        own = turn % count == index
        client_ms, server_ms = (noisy(draw, ms * trace["cpu"][own]) for ms in work)
        wait_ms = (draw.random(n) < waits) * draw.exponential(sum(work), n)
        parts = {"link": 2 * rtt_ms, "client": client_ms, "server": server_ms, "cpu_wait": wait_ms}
        rows = pd.DataFrame({f"why_{part}_ms": ms for part, ms in parts.items()})
        rows["connect_ms"] = rows.sum(axis=1)
        rows["round"], rows["start_s"] = 1 + turn[own] // count, at_s[own]
        for end in ("client", "server"):
            rows[f"{end}_yardstick_ms"] = noisy(draw, 0.05 * trace["yardstick"][own])
        cells.append((note(kem, f"rtt={rtt_ms}ms" if rtt_ms else "none"), rows))
    return write_run(folder, cells, **changes)
