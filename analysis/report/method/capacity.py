"""The sentences on a capacity run."""

from collections.abc import Iterator, Mapping

import pandas as pd

from pqtls.analysis.model.plural import counted
from pqtls.analysis.report.method import setup
from pqtls.analysis.report.method.latency import CELL, gaps, shown_cells
from pqtls.analysis.report.method.phrases import joined, period, some_of, span, tool
from pqtls.analysis.store.capacity_results import Capacity


def capacity_sentences(capacity: Capacity, said: Mapping[str, list[str]]) -> Iterator[str]:
    """`said` has the sentences on the folder's latency run, by their subject."""
    manifest, rows = capacity.manifest, capacity.capacity.to_dict("records")
    good, cells = [row for row in rows if row["outcome"] == "ok"], shown_cells(manifest, rows)
    yield (
        f"We {'measured' if good else 'set out to measure'} a server's capacity for TLS 1.3 "
        f"handshakes on {counted(manifest.capacity.cores, 'core')} with "
        f"{tool(manifest)} {period(manifest.started, manifest.finished)}, using "
        f"{setup.pairs(cells)}."
    )
    yield from gaps(manifest, rows)
    if not good:
        return
    subjects = setup.by_subject(manifest, cells)
    if same := [name for name, own in subjects.items() if own == said.get(name)]:
        yield f"It had the same {joined(same)} as above."
    yield from (sentence for name, own in subjects.items() if name not in same for sentence in own)
    limits = span((row["p99_limit_ms"] for row in good), "ms")
    yield (
        "An open-loop generator offered connections with Poisson arrivals, "
        f"{span(row['n'] for row in good)} for each {CELL}. The capacity is the rate at which "
        f"the server just kept up with a 99th-percentile latency of at most {limits}."
    )
    yield manifest.shortcuts
    if bounded := sum(row["limited_by"] in ("client", "link") for row in good):
        yield (
            f"In {some_of(bounded, len(good), CELL)}, the generator or the link gave out first, "
            "so that rate is only a lower bound for the server."
        )
    known = sum(pd.notna(row["handshakes_per_s_low"]) for row in good)
    if known:
        which = "Rates" if known == len(good) else f"The rates of {some_of(known, len(good), CELL)}"
        yield f"{which} have 95 % confidence intervals whose independent unit is a stretch of time."
    else:
        yield "The load was too brief for confidence intervals."
    yield from setup.disturbances(capacity.folder, manifest, capacity.capacity["warnings"].dropna())
