"""Handshakes that are put together from a host's operations and a run's bytes.

A chip has no others. See docs/guides/device-handshake.md.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from math import ceil
from pathlib import Path
from typing import Any

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.axes import Settings
from pqtls.analysis.model.bench import BenchHost
from pqtls.analysis.model.link import Link
from pqtls.analysis.predict.device.exchange import moved_bytes, played
from pqtls.analysis.predict.device.operations import by_call, failures
from pqtls.analysis.predict.device.radio import frame_counts, frames, radio_of
from pqtls.analysis.predict.device.steps import Computing, computing
from pqtls.analysis.predict.device.table import (
    BYTES_FOLDER,
    LEFT_OUT,
    operations_of,
    run_command,
    what_a_bench_lacks,
    with_link,
    without_link,
)
from pqtls.analysis.predict.measured import Measured, measure
from pqtls.analysis.predict.table import is_bare
from pqtls.analysis.predict.tcp import CannotPredict
from pqtls.analysis.report.cells import Cell, measured
from pqtls.analysis.report.device.advice.handshakes import refuse_other_stack, variant_of
from pqtls.analysis.report.device.exchanges import LAB_CPU, LabCell, Replay, about_halves
from pqtls.analysis.report.device.names import KINDS, Names
from pqtls.analysis.report.device.rows import Row, doubts, state_of
from pqtls.analysis.report.links import describe
from pqtls.analysis.store.bench_results import ESTIMATE, Bench
from pqtls.analysis.tables.bench.precision import USUAL_DIGITS


def with_replays(
    lab: Sequence[LabCell], benches: Iterable[Bench], links: Sequence[Link]
) -> list[LabCell]:
    """Adds its script to each unshaped cell whose pair some chip has. The rest cost no time."""
    on_chips = {
        (call.kind, call.algorithm)
        for bench in benches
        for name, host in bench.manifest.hosts.items()
        if host.chip
        for call in operations_of(bench, name)
    }
    wanted: dict[Path, list[Cell]] = {}
    for each in lab:
        cell = each.cell
        if cell["transport"] != Settings.transport:  # The page's predictions start at a SYN.
            continue
        usable = links and measured(cell) and all((kind, cell[kind]) in on_chips for kind in KINDS)
        replaceable = cell["in_lab"] and cell["client_stack"] == Settings.client_stack
        if usable and replaceable and is_bare(each.manifest.scenario.links[cell["link"]]):
            wanted.setdefault(each.run.folder, []).append(cell)
    scripts: dict[tuple[Path, str], Measured] = {}
    for folder, cells in wanted.items():
        # A run may be passed on without its evidence. The page then says which run to make.
        with suppress(PqtlsError, OSError):
            scripts |= {(folder, name): own for name, own in measure(folder, cells).items()}
    return [
        each._replace(replay=Replay(script, links))
        if (script := scripts.get((each.run.folder, each.cell["cell_id"])))
        else each
        for each in lab
    ]


def _times_us(figures: Mapping[str, Any]) -> Row:
    names = (name for name in ("time", "computing", "waiting", "tail") if f"{name}_ms" in figures)
    return {f"{name}_us": round(1000 * figures[f"{name}_ms"], 1) for name in names}


class Client:
    """A host as the client of the runs' handshakes."""

    def __init__(
        self, operations: Sequence[Row], host: BenchHost, lab: Sequence[LabCell], names: Names
    ) -> None:
        self._calls, self._host, self._names = by_call(operations), host, names
        self._failed = failures(operations)
        timed = {(call.kind, call.algorithm) for call in self._calls}
        self._cells: dict[tuple[str, str], LabCell] = {}
        for each in sorted(lab, key=lambda each: (not each.replay, each.cell["response_bytes"])):
            if measured(each.cell) and all((kind, each.cell[kind]) in timed for kind in KINDS):
                self._cells.setdefault((variant_of(each.cell), each.cell["pair"]), each)

    def facts(self) -> Row:
        """What the page says around its tables."""
        radio = self._host.radio_uj_per_byte
        replays = [each.replay for each in self._cells.values() if each.replay]
        return {
            "on_chip": bool(self._host.chip),
            "asked_message_bytes": sorted(self._host.messages, reverse=True),
            "frames": [frame._asdict() for frame in frames()],
            "links": [
                {"name": link.name, "about": describe(link)}
                | {"radio": (own := radio_of(link, radio)) and own.basis}
                for link in (replays[0].links if replays else ())
            ],
            "left_out": LEFT_OUT,
            "lacks": what_a_bench_lacks(self._calls, self._names.catalogue, self._failed),
            "run_command": run_command(self._calls, self._names.catalogue, self._failed),
            "run_folder": BYTES_FOLDER,
        }

    def without_link(self) -> Iterator[Row]:
        """The time is that of computing alone."""
        radio = self._host.radio_uj_per_byte
        for each in self._cells.values():
            try:
                work = self._computing(each.cell)
            except CannotPredict as error:
                yield self._unpriced(each.cell, error)
                continue
            figures = without_link(work)
            figures["time_ms"] = figures["computing_ms"]
            figures["tail_ms"] = sum(work.times_ms(tail=True).values())
            figures["radio_uj"] = radio and radio * each.cell["total_bytes"]
            yield self._priced(work, figures)

    def on_links(self) -> Iterator[Row]:
        for each in self._cells.values():
            if not each.replay:
                continue
            moved = {"moved_bytes": moved_bytes(each.replay.measured.script)}
            for link in each.replay.links:
                try:
                    work = self._computing(each.cell)
                    figures = with_link(each.replay.measured, work, self._host, link)
                    yield self._priced(work, figures) | moved | {"link": link.name}
                except CannotPredict as error:
                    yield self._unpriced(each.cell, error) | moved | {"link": link.name}

    def of_runs(self) -> Iterator[Row]:
        """The runs' own Linux clients, with this host's radio, to stand beside it."""
        for each in self._cells.values():
            cell = each.cell
            if not each.replay or not cell[LAB_CPU]:
                continue
            for link in each.replay.links:
                radio = radio_of(link, self._host.radio_uj_per_byte)
                with suppress(CannotPredict):
                    figures = played(each.replay.measured.script, cell[LAB_CPU], link, radio)
                    yield _times_us(figures) | {
                        **about_halves(cell, self._names),
                        **{"handshake": variant_of(cell), "link": link.name},
                        "host": f"libssl, the client of the run “{cell['run_label']}”",
                        **{"on_chip": False, "flags": cell["flags"]},
                        "radio_estimate_uj": figures["radio_uj"],
                        "moved_bytes": moved_bytes(each.replay.measured.script),
                    }

    def _computing(self, cell: Cell) -> Computing:
        refuse_other_stack(cell, "client")
        return computing(cell, self._calls, self._host.chip, self._failed)

    def _about(self, cell: Cell) -> Row:
        # The median of a signature whose size varies may end in .5.
        sent, received = ceil(cell["client_bytes"]), ceil(cell["server_bytes"])
        return {
            **about_halves(cell, self._names),
            **{"label": cell["pair_name"], "handshake": variant_of(cell)},
            **{"side": "client", "outcome": "ok", "digits": USUAL_DIGITS},
            **{"sent_bytes": sent, "received_bytes": received, "size_bytes": sent + received},
            **frame_counts(sent, received),
        }

    def _unpriced(self, cell: Cell, error: CannotPredict) -> Row:
        figures = ("time_us", "energy_uj", "radio_estimate_uj")
        why = {"unpriced": self._names.within(str(error))}
        return self._about(cell) | state_of([]) | dict.fromkeys(figures) | why

    def _priced(self, work: Computing, figures: Mapping[str, Any]) -> Row:
        cell, state = dict(work.cell), state_of([dict(row) for _, row in work.steps])
        kept = ("flash_bytes", "least_flash_bytes", "misfit", "fit_doubt", "notes")
        return {
            **self._about(cell),
            **state,
            **_times_us(figures),
            **{name: figures.get(name) for name in kept},
            "ram_peak_at": (at := figures.get("ram_peak_at")) and self._names.within(at),
            "label": cell["pair_name"] + doubts(state, with_calls=False),
            **{"tail_basis": "summed", "tail_sure": work.sure_tail},
            **{"memory_bytes": figures.get("ram_bytes"), "mean_us": work.total("mean_us")},
            **{"energy_uj": figures["computing_uj"], "radio_estimate_uj": figures["radio_uj"]},
            "energy_basis": ESTIMATE,
            "energy_note": "The sum of the client's operations.",
        }
