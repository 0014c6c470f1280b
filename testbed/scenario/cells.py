"""Crossing the axes of a request into cells, within the limits."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import Any

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import Algorithm, Catalogue
from pqtls.analysis.model.axes import DEFAULTS, SETTINGS, usual_sessions
from pqtls.analysis.model.cell import Cell, ChainSpec
from pqtls.analysis.model.link import Link
from pqtls.analysis.model.mode import Mode
from pqtls.certs.builder import Chain
from pqtls.testbed.scenario.groups import takes_client_sig, without_idle_values
from pqtls.testbed.scenario.request import LISTED, Group, Pairs, Request, check_limits
from pqtls.testbed.scenario.values.text import at, shown

_Pair = tuple[Algorithm, Algorithm]


def cross(request: Request, catalogue: Catalogue) -> tuple[Cell, ...]:
    """Group by group. A cell that several groups have stands where it first occurs."""
    groups = without_idle_values(request.groups)
    # Groups that take their links from the top level share them, and they are built once.
    with_links = {_links_key(group): group for group in groups}
    _check_limits(groups, with_links.values(), request.sampling.n)
    pairs = _pairs(groups, request.excluded)
    _check_something_runs([pair for own in pairs for pair in own])
    _check_distinct(spec for group in groups for spec in group.chains)
    _check_distinct(spec for group in groups for spec in group.client_chains)
    named: dict[str, Link] = {}
    links = {key: _links(group, named) for key, group in with_links.items()}
    crossed = []
    for group, own in zip(groups, pairs, strict=True):
        with at(group.place):
            crossed.append(_cells(group, own, links[_links_key(group)], catalogue))
    if len(crossed) == 1:  # Its ids, which take time to make, are distinct anyway.
        return crossed[0]
    return tuple({cell.id: cell for cells in crossed for cell in cells}.values())


def _links_key(group: Group) -> tuple[int, int]:
    return id(group.links), id(group.sweep)


def _cells(
    group: Group, pairs: Sequence[_Pair], links: Sequence[Link], catalogue: Catalogue
) -> tuple[Cell, ...]:
    settings = {name: group.values(name) for name in LISTED if name != "mode"}
    sessions = settings.pop("sessions")
    clients = _with_client_chains(_modes(group), group.client_chains)
    kept = {mode: _sessions(mode, sessions, "sessions" in group.settings) for mode, _ in clients}
    # A chain that fixes its leaf's algorithm is crossed with the KEMs alone.
    handshakes = {
        (kem.name, (spec.sig or sig).name, place, spec.name): (kem, spec.sig or sig, client, spec)
        for (kem, sig), (place, client), spec in product(pairs, enumerate(clients), group.chains)
    }
    others = _combinations(settings)
    return tuple(
        Cell(
            *(kem, sig, link, spec.own, catalogue, shown_by_client.own),
            mode=mode,
            chain=spec.name,
            client_chain=shown_by_client.name,
            sessions=way,
            **more,
        )
        for link, (kem, sig, (mode, shown_by_client), spec), more in product(
            links, handshakes.values(), others
        )
        for way in kept[mode]
    )


def _sessions(mode: Mode, asked: Sequence[str], given: bool) -> list[str]:
    if not given:
        return [usual_sessions(mode)]
    if not (ways := [way for way in asked if way != "none" or not mode.resumes]):
        raise PqtlsError(
            f"The mode {mode} needs a session to resume, and `--sessions none` keeps none. Add "
            "tickets or cache, or leave --sessions out: then only resumed handshakes have tickets."
        )
    return ways


def _with_client_chains(
    modes: Sequence[Mode], chains: Sequence[ChainSpec]
) -> list[tuple[Mode, ChainSpec]]:
    """A chain that fixes its leaf's algorithm gives it to the mode, as in `mutual:ed25519`."""
    mutual = [mode for mode in modes if "mutual" in mode]
    if chains and not mutual:
        raise PqtlsError(
            "A client chain is for the mode `mutual`, which is not among the modes. "
            "Add --mode mutual, or leave the client chain out."
        )
    fixed = [spec.sig for spec in chains if spec.sig]
    for sig in fixed:
        if sig.unsupported:
            raise PqtlsError(f"{sig.name} cannot run: {sig.unsupported}")
    named = {mode.algorithm("mutual") for mode in mutual} - {"", *(sig.name for sig in fixed)}
    if named and fixed and len(fixed) == len(chains):
        raise PqtlsError(
            f"The client's signature is {min(named)}, but the leaf of its chain is "
            f"{fixed[0].name}. Leave the client signature out: the chain gives it."
        )
    crossed = (
        (_signing_with(spec.sig, mode) if spec.sig else mode, spec)
        for mode in modes
        for spec in (chains if chains and mode in mutual else [ChainSpec()])
    )
    return list({(mode, spec.name): (mode, spec) for mode, spec in crossed}.values())


def _signing_with(sig: Algorithm, mode: Mode) -> Mode:
    return Mode.of(dict(mode.features) | {"mutual": sig.name})


def _combinations(settings: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    """QUIC's own settings are crossed with QUIC alone."""
    over_tcp = {name: DEFAULTS[name] for name, axis in SETTINGS.items() if axis.quic_only}
    for name, usual in over_tcp.items():
        if "quic" not in settings["transport"] and set(settings[name]) != {usual}:
            raise PqtlsError(
                f"The {SETTINGS[name].noun} is for QUIC, which is not among the transports. "
                f"Add --transport quic, or leave --{SETTINGS[name].option} out."
            )
    crossed = (dict(zip(settings, values, strict=True)) for values in product(*settings.values()))
    kept = (each if each["transport"] == "quic" else each | over_tcp for each in crossed)
    return list({tuple(each.values()): each for each in kept}.values())


def _modes(group: Group) -> list[Mode]:
    modes = group.values("mode")
    if group.client_sigs and not any(map(takes_client_sig, modes)):
        raise PqtlsError(
            "A client signature is for the mode `mutual`, which is not among the modes. "
            "Add it, or leave the client signature out."
        )
    for sig in group.client_sigs:
        if sig.unsupported:
            raise PqtlsError(f"{sig.name} cannot run: {sig.unsupported}")

    def with_client_sigs(mode: Mode) -> list[Mode]:
        sigs = group.client_sigs if takes_client_sig(mode) else ()
        return [_signing_with(sig, mode) for sig in sigs] or [mode]

    return list(dict.fromkeys(each for mode in modes for each in with_client_sigs(mode)))


def _check_distinct(chains: Iterable[ChainSpec]) -> None:
    seen: dict[str, Chain] = {}
    for spec in chains:
        if spec.own and seen.setdefault(spec.name, spec.own.chain) != spec.own.chain:
            raise PqtlsError(
                f"Two different chains are named {shown(spec.name)}. Rename one's file, or give "
                "it a `name:` in a scenario file."
            )


def _link_count(group: Group) -> int:
    return len(group.links) * math.prod(map(len, group.sweep.values()))


def _check_limits(groups: Sequence[Group], with_links: Iterable[Group], n: int) -> None:
    """Counted by multiplying, so that a huge request costs nothing to refuse."""
    links, cells = sum(map(_link_count, with_links)), 0
    for group in groups:
        with at(group.place):
            modes = _modes(group)
        # Each mutual mode is crossed with the client's chains.
        ways = sum(len(set(group.client_chains)) or 1 if "mutual" in mode else 1 for mode in modes)
        pairs = sum(len(each.kems or ()) * len(each.sigs or ()) for each in group.pairs)
        others = math.prod(len(group.values(name)) for name in LISTED if name != "mode")
        cells += pairs * _link_count(group) * len(set(group.chains)) * ways * others
    check_limits(links, cells, n)


def _pairs(groups: Sequence[Group], excluded: Sequence[Pairs]) -> list[list[_Pair]]:
    """Of each group, without those that are excluded."""
    crossed = [
        {
            (kem.name, sig.name): (kem, sig)
            for each in group.pairs
            for kem, sig in product(each.kems or (), each.sigs or ())
        }
        for group in groups
    ]
    all_kems, all_sigs = map(set, zip(*(names for own in crossed for names in own), strict=True))
    barred: dict[str, set[str]] = {kem: set() for kem in all_kems}
    for each in excluded:
        sigs = {sig.name for sig in each.sigs or ()} or all_sigs
        for kem in {kem.name for kem in each.kems or ()} or all_kems:
            barred.setdefault(kem, set()).update(sigs)
    left = [[pair for (kem, sig), pair in own.items() if sig not in barred[kem]] for own in crossed]
    if not any(left):
        raise PqtlsError("`exclude` removes every pair. Exclude less, or choose other algorithms.")
    return left


def _check_something_runs(pairs: Sequence[_Pair]) -> None:
    if all(kem.unsupported or sig.unsupported for kem, sig in pairs):
        reasons = {row.name: row.unsupported for pair in pairs for row in pair if row.unsupported}
        lines = [f"{name} cannot run: {why.rstrip('.')}." for name, why in reasons.items()]
        raise PqtlsError("\n".join([*lines[:5], "`pqtls list` shows what can."]))


def _links(group: Group, named: dict[str, Link]) -> list[Link]:
    """`named` has the links of all groups so far, since a name means one link in a whole run."""
    links: dict[str, Link] = {}
    for place, spec in group.links:
        with at(place):
            for key in spec.settings:
                if key in group.sweep or key.partition("_")[0] in group.sweep:
                    remedy = ", or give this group `sweep: none`" * bool(group.place)
                    raise PqtlsError(
                        f"The link sets {key}, and so does `sweep`. Leave one out{remedy}."
                    )
            for values in product(*group.sweep.values()):
                link = spec.build(dict(zip(group.sweep, values, strict=True)))
                if named.setdefault(link.name, link) != link:
                    raise PqtlsError(
                        f"Two different links are named {shown(link.name)}. Rename one."
                    )
                links[link.name] = link
    return list(links.values())
