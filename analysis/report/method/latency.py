"""The sentences on a latency run."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import pandas as pd

from pqtls.analysis.model.manifest import CellNote, Manifest
from pqtls.analysis.model.plural import counted
from pqtls.analysis.report.method import setup
from pqtls.analysis.report.method.design import design
from pqtls.analysis.report.method.phrases import day, joined, period, some_of, span, tool
from pqtls.analysis.tables.results import Run, with_every_column
from pqtls.analysis.tables.statistics.intervals import MIN_STRETCHES

Rows = Sequence[Mapping[Any, Any]]

CELL = "configuration"  # A paper's readers do not know the word `cell`.
_LATE_FEATURES = {"mutual": "mutual authentication", "early-data": "early data"}


def shown_cells(manifest: Manifest, rows: Rows) -> list[CellNote]:
    """Those with results; or, if there are none, those that were planned."""
    good = {row["cell_id"] for row in rows if row["outcome"] == "ok"}
    return [cell for cell in manifest.cells if cell.cell_id in good] or manifest.cells


def gaps(manifest: Manifest, rows: Rows) -> Iterator[str]:
    """What the study planned, and has no result for."""
    planned = len(manifest.scenario.cells)
    if manifest.shards > 1:
        yield (
            f"These data are part {manifest.shard} of a study that was split, and cover "
            f"{some_of(len(manifest.cells), planned, CELL)}."
        )
    if not manifest.finished:
        yield (
            f"The measurement was stopped before its end, when it had reached {len(rows):,} of "
            f"{counted(len(manifest.cells), CELL)}."
        )
    outcomes = Counter(row["outcome"] for row in rows)
    fates = {"failed": "failed", "unsupported": "could not run for lack of support"}
    if lost := [f"{outcomes[name]:,} {words}" for name, words in fates.items() if outcomes[name]]:
        yield f"Of {counted(len(manifest.cells), f'planned {CELL}')}, {' and '.join(lost)}."


def _figures(manifest: Manifest, cells: Sequence[CellNote]) -> Iterator[str]:
    quic = {cell.over_quic for cell in cells}
    yield (
        "Sizes and times were read from a packet capture at the client, which also had to show "
        "the intended key exchange, signature scheme and cipher suite."
    )
    counts = {False: "TLS records", True: "QUIC CRYPTO streams"}
    yield (
        f"A side's handshake size is that of its {' or '.join(counts[x] for x in sorted(quic))} "
        "through its Finished message, without retransmissions."
    )
    starts = {False: "the first TCP SYN", True: "the client's key generation in QUIC"}
    yield (
        "The handshake time runs from the first ClientHello until the client sends its Finished, "
        f"and the time to connect from {' or '.join(starts[x] for x in sorted(quic))} to the same "
        "moment."
    )
    late = [cell.mode for cell in cells if cell.primary_time == "first_byte_ms"]
    if names := [words for name, words in _LATE_FEATURES.items() if any(name in m for m in late)]:
        yield (
            f"The cost of {joined(names)} comes after that moment, so we judge such handshakes by "
            "the time from the same start to the response's first byte."
        )
    if any(cell.primary_time == "last_byte_ms" for cell in cells):
        yield "With a response body, we give the time from that start to its last byte."


def _sample(manifest: Manifest, good: Rows) -> Iterator[str]:
    sizes, sampling = [row["n"] for row in good], manifest.scenario.sampling
    each = f" for each {CELL}" * (len(good) > 1)
    rounds = ", in interleaved rounds" * (manifest.format_version > 1 and len(good) > 1)
    yield (
        f"We made {span(sizes)} connection{'s' * (max(sizes) > 1)}{each}{rounds}, not counting "
        "warm-ups, and dropped no outlier."
    )
    if sampling.precision_percent and min(sizes) < sampling.n:
        yield (
            f"A {CELL} could stop early once its median was known to within "
            f"{sampling.precision_percent:g} %."
        )
    if any(row["lanes"] > 1 and row["n"] > 1 for row in good):
        yield "Connections that overlapped in time each had their own copy of the emulated link."
    if failures := sum(row["failures"] for row in good):
        yield (
            f"Of all {sum(sizes):,.0f} connections, {failures:,.0f} failed or timed out. One "
            "that timed out counts as slower than all others in the times that it never reached, "
            "and one that failed has no times."
        )
    if again := sum(row["disturbed"] for row in good if pd.notna(row["disturbed"])):
        yield (
            f"We set aside a further {counted(int(again), 'connection')}, because a host was "
            "paused or slowed, or the capture lost a packet."
        )


def _intervals(manifest: Manifest, good: Rows) -> Iterator[str]:
    notes = manifest.notes
    bounds = ((row, f"{notes[row['cell_id']].primary_time}_p50_low") for row in good)
    known = [row for row, column in bounds if pd.notna(row[column])]
    if not known:
        yield "The sample was too small or too brief for confidence intervals."
        return
    start = "Medians have 95 % confidence intervals"
    in_stretches = sum(row["stretches"] >= MIN_STRETCHES for row in known)
    widened = "from order statistics, widened to allow for a host twice as fast or as slow"
    if manifest.format_version == 1:
        yield (
            f"{start} from order statistics, which take the connections as independent, and so "
            "are too narrow if the host's speed drifted."
        )
    elif not in_stretches:
        yield f"{start} {widened}."
    else:
        yield (
            f"{start} whose independent unit is a stretch of several seconds, so that they allow "
            "for drift in the host's speed."
        )
        if brief := len(known) - in_stretches:
            yield f"For {counted(brief, CELL)} measured too briefly for that, they are {widened}."
    if absent := len(good) - len(known):
        yield f"The sample was too small or too brief for an interval in {counted(absent, CELL)}."


def latency_setup(run: Run) -> dict[str, list[str]]:
    """What `latency_sentences` says of each subject. Of a run with no result, it says nothing."""
    rows = run.summary[run.summary["outcome"] == "ok"][["cell_id", "outcome"]].to_dict("records")
    return setup.by_subject(run.manifest, shown_cells(run.manifest, rows)) if rows else {}


def latency_sentences(run: Run) -> Iterator[str]:
    manifest, rows = run.manifest, with_every_column(run.summary).to_dict("records")
    good, cells = [row for row in rows if row["outcome"] == "ok"], shown_cells(manifest, rows)
    made_with = f"{tool(manifest)} {period(manifest.started, manifest.finished)}"
    if cells:
        verb = "measured" if good else "set out to measure"
        yield f"We {verb} TLS 1.3 handshakes with {made_with}, using {setup.pairs(cells)}."
    if earlier := manifest.repeat_of:
        changed = ", with changes" * bool(earlier.flags)
        yield f"This repeats a study of {day(earlier.started)}{changed}."
    if len(good) > 1:
        yield f"With the links and settings, that makes {counted(len(good), CELL)} with results."
    yield from gaps(manifest, rows)
    if good:
        yield from chain.from_iterable(latency_setup(run).values())
        yield from design(manifest)
        yield from _figures(manifest, cells)
        yield from _sample(manifest, good)
        yield from _intervals(manifest, good)
        yield from setup.disturbances(run.folder, manifest)
