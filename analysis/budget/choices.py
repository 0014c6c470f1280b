"""The choices that runs offer. A choice is a cell's axes without the resumption."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import Catalogue
from pqtls.analysis.model.axes import Settings, setting_labels, settings_of
from pqtls.analysis.model.link import UNSHAPED, Link
from pqtls.analysis.model.mode import Mode
from pqtls.analysis.tables.results import Run, run_labels

Cell = dict[str, Any]  # A row of the summary, with what the report says of its pair.
Pick = Callable[[Sequence[Cell]], Cell | None]

_RESUMING = ("resumed", "early-data")


@dataclass(frozen=True)
class Part:
    """The full or the resumed connections of a choice."""

    kind: str
    share: float
    settings: Settings
    cell: Cell | None  # None: no run has measured it.
    run: Run | None


@dataclass(frozen=True)
class Choice:
    about: Cell  # Any of its cells, for the pair and the link.
    settings: Settings  # Its mode never has `resumed`, but has `early-data` if it resumes so.
    link: Link
    parts: tuple[Part, ...]

    @cached_property
    def labels(self) -> list[str]:
        return setting_labels(self.settings.setting_columns)

    @property
    def name(self) -> str:
        """As a cell's id, without the link."""
        return self._named(self.labels)

    @property
    def id(self) -> str:
        return self._on_link(self.name)

    def id_of(self, part: Part) -> str:
        """That of its cell, whether or not a run has it."""
        return self._on_link(self._named(setting_labels(part.settings.setting_columns)))

    def _named(self, labels: Sequence[str]) -> str:
        return "+".join([f"{self.about['kem']}-{self.about['sig']}", *labels])

    def _on_link(self, name: str) -> str:
        return name if self.link == UNSHAPED else f"{name}@{self.link.name}"

    @property
    def other_sigs(self) -> list[str]:
        """Those that its settings name for the client and for issuers."""
        chains = (self.settings.chain, self.settings.client_chain)
        issuers = [name for c in chains if not c.startswith("own:") for name in c.split(":")[1:]]
        return [name for name in (self.settings.mode.algorithm("mutual"), *issuers) if name]


def _without(settings: Settings, features: Sequence[str]) -> Settings:
    kept = {name: value for name, value in settings.mode.features if name not in features}
    return replace(settings, mode=Mode.of(kept))


def _check_alike(runs: Sequence[Run]) -> None:
    """Cells of two runs are joined by names, so each name must mean one thing."""
    meanings: dict[str, tuple[object, Run]] = {}
    for run in runs:
        scenario = run.manifest.scenario
        named: dict[str, object] = {"server": scenario.server}
        named |= {f"link {name}": link for name, link in scenario.links.items()}
        named |= {f"chain {name}": own for name, own in scenario.own_chains.items()}
        named |= {f"client chain {n}": own for n, own in scenario.own_client_chains.items()}
        for note in run.manifest.cells:
            named |= {f"{k} {n}": point for (k, n), point in run.manifest.identities(note).items()}
        for name, meaning in named.items():
            first, other = meanings.setdefault(name, (meaning, run))
            if first != meaning:
                raise PqtlsError(
                    f"The {name} is not the same in {other.folder} and in {run.folder}, so their "
                    "cells cannot share a budget. Give one of them at a time."
                )


def _weight(cell: Cell) -> tuple[bool, float]:
    return cell["outcome"] == "ok", cell["n"]


def choices_of(cells: Sequence[Cell], runs: Sequence[Run], resumed: float) -> list[Choice]:
    """Of a cell that several runs have, the largest sound sample counts, or else the last one."""
    _check_alike(runs)
    labels = run_labels(run.folder for run in runs)
    by_label = {labels[run.folder]: run for run in runs}
    links = {name: link for run in runs for name, link in run.manifest.scenario.links.items()}
    found: dict[tuple[str, str, str, Settings], Cell] = {}
    for cell in cells:
        key = cell["kem"], cell["sig"], cell["link"], settings_of(cell)
        found[key] = max(cell, found.get(key, cell), key=_weight)
    choices: dict[tuple[str, str, str, Settings], Choice] = {}
    for (kem, sig, link, measured), about in found.items():
        own = _without(measured, ("resumed",) if resumed else _RESUMING)
        parts = []
        for kind, share, settings in _parts(own, resumed):
            twin = found.get((kem, sig, link, settings))
            parts.append(Part(kind, share, settings, twin, by_label[twin["run"]] if twin else None))
        choices.setdefault((kem, sig, link, own), Choice(about, own, links[link], tuple(parts)))
    return _without_needless(_without_shadows(list(choices.values())), resumed)


def _without_shadows(choices: Sequence[Choice]) -> list[Choice]:
    """A plain resumed cell that completes a compressed choice asks for no plain one."""

    def cells(choice: Choice) -> set[str]:
        return {part.cell["cell_id"] for part in choice.parts if part.cell}

    def is_whole(choice: Choice) -> bool:
        return all(part.cell for part in choice.parts)

    compressed = (c for c in choices if "compressed" in c.settings.mode and is_whole(c))
    used = {cell_id for choice in compressed for cell_id in cells(choice)}
    return [c for c in choices if is_whole(c) or not (cells(c) and cells(c) <= used)]


def _parts(own: Settings, resumed: float) -> Iterator[tuple[str, float, Settings]]:
    if resumed and own.sessions == "none":  # A device resumes only what it was issued.
        own = replace(own, sessions="tickets")
    if resumed < 1:
        yield "full", 1 - resumed, _without(own, _RESUMING)
    if resumed:
        # A resumed handshake has no certificate to compress.
        plain = _without(own, ("compressed",))
        yield "resumed", resumed, replace(plain, mode=plain.mode.resumed)


def _without_needless(choices: Sequence[Choice], resumed: float) -> list[Choice]:
    """A cell that the plan has no use for makes no choice, unless only it tells what to run."""

    def needless(choice: Choice) -> bool:
        if resumed:
            return choice.settings.sessions == "none"
        return choice.parts[0].cell is None

    def family(choice: Choice) -> tuple[object, ...]:
        plain = replace(_without(choice.settings, _RESUMING), sessions="none")
        return choice.about["kem"], choice.about["sig"], choice.link.name, plain

    served = {family(choice) for choice in choices if not needless(choice)}
    return [
        replace(choice, settings=replace(choice.settings, sessions="tickets"))
        if needless(choice) and resumed
        else choice
        for choice in choices
        if not needless(choice) or family(choice) not in served
    ]


def classical_sigs(choice: Choice, catalogue: Catalogue) -> int:
    """How many of `other_sigs` are classical."""
    rows = (catalogue["sig"].get(name) for name in choice.other_sigs)
    return sum(bool(row and row.status == "classical") for row in rows)


def baselines(choices: Sequence[Choice], catalogue: Catalogue, pick: Pick) -> dict[str, Choice]:
    """By id. `pick` is the report's rule, among the choices with the same link and settings.

    Where the settings name a post-quantum signature, the baseline's name another or none.
    """

    def shape(choice: Choice) -> tuple[str, ...]:
        labels = (
            label if "own:" in label else re.sub(r":[^+]*", "", label) for label in choice.labels
        )
        return choice.link.name, *labels

    alike: dict[tuple[str, ...], list[Choice]] = {}
    for choice in choices:
        if classical_sigs(choice, catalogue) == len(choice.other_sigs):
            alike.setdefault(shape(choice), []).append(choice)
    found = {}
    for choice in choices:
        near = alike.get(shape(choice), [])
        same = [other for other in near if other.settings == choice.settings]
        cell = pick([other.about for other in same]) or pick([other.about for other in near])
        if cell:
            found[choice.id] = next(other for other in near if other.about is cell)
    return found


def named_baseline(choices: Sequence[Choice], named: Choice) -> Mapping[str, Choice]:
    """By id: that choice on each link that has it."""
    on_link = {choice.link.name: choice for choice in choices if choice.name == named.name}
    return {choice.id: base for choice in choices if (base := on_link.get(choice.link.name))}
