"""Rows of the summary, with what the report adds to them: level, status, size and rank."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any, get_args

from pqtls.analysis.model.algorithms import AS_SHIPPED, STATUSES, Algorithm, Catalogue, Kind
from pqtls.analysis.model.axes import DEFAULTS, SETTINGS, settings_label, settings_of
from pqtls.analysis.model.mode import Mode
from pqtls.analysis.model.published_names import published, published_pair
from pqtls.analysis.tables.results import (
    Run,
    catalogue_of,
    merged_summary,
    run_labels,
    with_every_column,
)

Cell = dict[str, Any]  # An empty figure is None.

MEDIAN, FIRST_BYTE, LAST_BYTE = "connect_ms_p50", "first_byte_ms_p50", "last_byte_ms_p50"
FLAGS = {"emulated": "emulated", "throttled": "throttled", "under_voltage": "under-volted"}
# A bench also knows when another program took its core. A run's `disturbed` is no such flag: it
# counts attempts that were measured again.
PICTURE_FLAGS = FLAGS | {"disturbed": "disturbed"}
_OVER_TCP = {n: DEFAULTS[n] for n, axis in SETTINGS.items() if axis.quic_only or n == "transport"}
_STANDARD = ("standard", "standard_kem", "standard_sig")
# By whether the KEM and the signature are post-quantum.
_NO_LEVEL = {
    (True, False): "KEM only",
    (False, True): "signature only",
    (False, False): "classical",
}


def is_standard(row: Algorithm) -> bool:
    """The hybrids that OpenSSL itself brings are the IETF's, of ML-KEM."""
    return row.status == "standard" or (row.status == "hybrid" and row.source == "openssl")


def about_pair(catalogue: Catalogue, kem_name: str, sig_name: str) -> Cell:
    kem, sig = catalogue["kem"].get(kem_name), catalogue["sig"].get(sig_name)
    if kem is None or sig is None:  # A run of format 1 does not carry its algorithms.
        unknown = dict.fromkeys(("level", "status", "kem_family", "sig_family"), "unknown")
        return unknown | {"quantum_halves": None} | dict.fromkeys(_STANDARD, False)
    halves = (kem.status != "classical", sig.status != "classical")
    # An algorithm with no level need not be post-quantum at all.
    rated = all(row.nist_level or row.status == "classical" for row in (kem, sig))
    level = _NO_LEVEL.get(halves) or str(min(kem.nist_level or 0, sig.nist_level or 0))
    statuses = (kem.status, sig.status, *map(catalogue.status_of_half, (kem, sig)))
    return {
        "level": level if rated else "unknown",
        "status": min(statuses, key=STATUSES.index),  # That of its least settled part.
        "kem_family": kem.family,
        "sig_family": sig.family,
        "quantum_halves": sum(halves) if rated else None,
        "standard": is_standard(kem) and is_standard(sig),
        "standard_kem": is_standard(kem),
        "standard_sig": is_standard(sig),
    }


@cache
def _about_settings(*values: Any) -> Cell:
    """`variant` names the handshake alone, and `settings` the response too.

    `shared_settings` are those that twins over TCP and QUIC have in common.
    """
    row = dict(zip(SETTINGS, values, strict=True))
    return {
        "time": settings_of(row).primary_time,
        "settings": settings_label(row),
        "variant": settings_label(row | {"response_bytes": 0}) or "plain",
        "shared_settings": settings_label(row | _OVER_TCP),
    }


def over_quic(cell: Cell) -> bool:
    return bool(cell["transport"] == "quic")


def both_transports(cells: Iterable[Cell]) -> bool:
    return len({cell["transport"] for cell in cells}) > 1


def _names(cell: Cell, beside_quic: bool) -> Cell:
    """`settings` and `variant` for a reader. TCP is the default, so those two never name it."""
    if over_quic(cell) or not beside_quic:
        return {"settings_name": cell["settings"], "variant_name": cell["variant"]}
    return {
        f"{field}_name": f"{cell[field]}, tcp" if cell[field] not in ("", "plain") else "tcp"
        for field in ("settings", "variant")
    }


def mode_of(cell: Cell) -> Mode:
    return Mode.named(cell["mode"])


def _flags(cell: Cell) -> str:
    """What was amiss with the hosts while the cell was measured."""
    text = ", ".join(word for column, word in FLAGS.items() if cell[column] == 1)
    slowed = 1 in (cell["throttled"], cell["under_voltage"])
    if slowed and 0 < (cell["flagged_share"] or 0) < 1:
        text += f" in {100 * cell['flagged_share']:.3g} % of attempts"
    return text


def waited_for_a_cpu(cell: Cell) -> bool:
    """For a tenth or more of its time. Format 1 has no primary time, and records no waits."""
    total_ms = cell.get(f"{cell['primary_time']}_p50")
    return bool(total_ms and (cell["why_cpu_wait_ms"] or 0) >= total_ms / 10)


def cells_of(runs: Sequence[Run], first_key: int = 0) -> list[Cell]:
    """The rows of their merged summary, numbered by `key`."""
    summary, catalogue = with_every_column(merged_summary(runs)), catalogue_of(runs)
    cells: list[Cell] = json.loads(summary.to_json(orient="records"))
    places = {k: {name: place for place, name in enumerate(catalogue[k])} for k in get_args(Kind)}
    labels = run_labels(run.folder for run in runs)
    noted = {
        (labels[run.folder], note.cell_id): (run.manifest.in_bundled_provider(note), note.lossy)
        for run in runs
        for note in run.manifest.cells
    }
    in_lab = {labels[run.folder]: not run.manifest.server for run in runs}
    mixed = both_transports(cells)
    for key, cell in enumerate(cells, first_key):
        cell["in_bundled"], cell["lossy"] = noted[cell["run"], cell["cell_id"]]
        cell["in_lab"] = in_lab[cell["run"]]
        sizes = (cell["client_bytes"], cell["server_bytes"])
        chosen = cell["kem"] == AS_SHIPPED.name and cell["chosen_group"]
        cell |= about_pair(catalogue, chosen or cell["kem"], cell["sig"])
        cell |= _about_settings(*(cell[axis] for axis in SETTINGS))
        cell |= _names(cell, mixed)
        # `round_trips` leaves out TCP's own, which QUIC does not need.
        trips = cell["round_trips"]
        cell["all_round_trips"] = None if trips is None else trips + (not over_quic(cell))
        cell |= {"key": key, "pair": f"{cell['kem']} × {cell['sig']}", "flags": _flags(cell)}
        cell |= {f"{half}_name": published(cell[half]) for half in get_args(Kind)}
        cell["pair_name"] = published_pair(cell["kem"], cell["sig"])
        # A stored table of format 1 has the parts of connect_ms, whatever its primary time.
        cell["why_time"] = cell["primary_time"] or "connect_ms"
        # A median of sizes can end in a half, which is rounded up, as the charts do.
        cell["total_bytes"] = None if None in sizes else int(sum(sizes) + 0.5)
        cell |= {f"{k}_order": own.get(cell[k], len(own)) for k, own in places.items()}
    return cells


def grouped(cells: Iterable[Cell], *fields: str) -> dict[tuple[Any, ...], list[Cell]]:
    groups = defaultdict(list)
    for cell in cells:
        groups[tuple(cell[field] for field in fields)].append(cell)
    return groups


def smallest(cells: Sequence[Cell]) -> list[Cell]:
    least = min(map(by_size, cells))
    return [cell for cell in cells if by_size(cell) == least]


def by_size(cell: Cell) -> float:
    return float(cell["total_bytes"] or math.inf)


def baseline(cells: Sequence[Cell]) -> Cell | None:
    """x25519 × ecdsap256, or the classical pair that is nearest to it."""
    return min(
        (cell for cell in cells if cell["quantum_halves"] == 0),
        key=lambda cell: (cell["kem"] != "x25519", cell["sig"] != "ecdsap256", by_size(cell)),
        default=None,
    )


def with_baselines(cells: Iterable[Cell], among: Iterable[Cell]) -> Iterator[tuple[Cell, Cell]]:
    """Each measured cell that has a baseline `among` its run's cells, and is not itself that."""
    views = grouped(filter(measured, among), "link", "settings")
    bases = {axes: baseline(view) for axes, view in views.items()}
    for cell in filter(measured, cells):
        if (base := bases.get((cell["link"], cell["settings"]))) and base is not cell:
            yield cell, base


def measured(cell: Cell) -> bool:
    return bool(cell["outcome"] == "ok" and cell["total_bytes"])


def set_prominence(cells: Sequence[Cell], named: Sequence[Sequence[int]]) -> None:
    """`named` has the keys in each finding.

    A chart with room for few cells takes the first of each finding, then their others,
    then some from every range of size.
    """
    keys = [key for each in named for key in each[:1]] + [key for each in named for key in each]
    places = {key: place for place, key in enumerate(dict.fromkeys(keys))}
    for number, cell in enumerate(sorted(cells, key=by_size)):
        spread = number * (math.sqrt(5) - 1) / 2 % 1  # Any first few of these are evenly spaced.
        cell["prominence"] = places.get(cell["key"], len(places) + round(spread, 6))
