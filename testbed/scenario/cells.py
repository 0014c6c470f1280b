"""Crossing the axes of a request into cells, within the limits."""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import Algorithm, Catalogue
from pqtls.analysis.model.axes import DEFAULTS, SETTINGS, usual_sessions
from pqtls.analysis.model.cell import Cell, ChainSpec
from pqtls.analysis.model.link import Link
from pqtls.analysis.model.mode import Mode
from pqtls.certs.builder import Chain
from pqtls.testbed.scenario.request import LISTED, MAX_CELLS, MAX_HANDSHAKES, MAX_LINKS, Request
from pqtls.testbed.scenario.values.text import at, shown


def cross(request: Request, catalogue: Catalogue) -> tuple[Cell, ...]:
    settings = {name: request.values(name) for name in LISTED if name != "mode"}
    modes, sessions = _modes(request), settings.pop("sessions")
    # Each mutual mode is crossed with the client's chains.
    ways = sum(len(set(request.client_chains)) or 1 if "mutual" in mode else 1 for mode in modes)
    _check_limits(request, [request.chains, range(ways), sessions, *settings.values()])
    pairs = _pairs(request)
    _check_something_runs(pairs)
    clients = _with_client_chains(modes, _distinct(request.client_chains))
    kept = {mode: _sessions(mode, sessions, "sessions" in request.settings) for mode, _ in clients}
    # A chain that fixes its leaf's algorithm is crossed with the KEMs alone.
    handshakes = {
        (kem.name, (spec.sig or sig).name, place, spec.name): (kem, spec.sig or sig, client, spec)
        for (kem, sig), (place, client), spec in product(
            pairs, enumerate(clients), _distinct(request.chains)
        )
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
            _links(request), handshakes.values(), others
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


def takes_client_sig(mode: Mode) -> bool:
    return "mutual" in mode and not mode.algorithm("mutual")


def _modes(request: Request) -> list[Mode]:
    modes = request.values("mode")
    if request.client_sigs and not any(map(takes_client_sig, modes)):
        raise PqtlsError(
            "A client signature is for the mode `mutual`, which is not among the modes. "
            "Add it, or leave the client signature out."
        )
    for sig in request.client_sigs:
        if sig.unsupported:
            raise PqtlsError(f"{sig.name} cannot run: {sig.unsupported}")

    def with_client_sigs(mode: Mode) -> list[Mode]:
        sigs = request.client_sigs if takes_client_sig(mode) else ()
        return [_signing_with(sig, mode) for sig in sigs] or [mode]

    return list(dict.fromkeys(each for mode in modes for each in with_client_sigs(mode)))


def _distinct(chains: Sequence[ChainSpec]) -> Sequence[ChainSpec]:
    seen: dict[str, Chain] = {}
    for spec in chains:
        if spec.own and seen.setdefault(spec.name, spec.own.chain) != spec.own.chain:
            raise PqtlsError(
                f"Two different chains are named {shown(spec.name)}. Rename one's file, or give "
                "it a `name:` in a scenario file."
            )
    return chains


def _check_limits(request: Request, axes: Sequence[Sequence[object]]) -> None:
    """Counted by multiplying, so that a huge request costs nothing to refuse."""
    links = len(request.links) * math.prod(map(len, request.sweep.values()))
    pairs = sum(len(group.kems or ()) * len(group.sigs or ()) for group in request.groups)
    cells = pairs * links * math.prod(len(set(axis)) for axis in axes)
    for what, count, limit, remedy in (
        ("links", links, MAX_LINKS, "Sweep fewer values"),
        ("cells", cells, MAX_CELLS, "Choose fewer algorithms or links"),
        ("handshakes", cells * request.sampling.n, MAX_HANDSHAKES, "Lower n"),
    ):
        if count > limit:
            raise PqtlsError(
                f"The scenario has {count:,} {what}, and the limit is {limit:,}. "
                f"{remedy}, or split it into several runs."
            )


def _pairs(request: Request) -> list[tuple[Algorithm, Algorithm]]:
    pairs = {
        (kem.name, sig.name): (kem, sig)
        for group in request.groups
        for kem, sig in product(group.kems or (), group.sigs or ())
    }
    all_kems, all_sigs = map(set, zip(*pairs, strict=True))
    barred: dict[str, set[str]] = {kem: set() for kem in all_kems}
    for group in request.excluded:
        sigs = {sig.name for sig in group.sigs or ()} or all_sigs
        for kem in {kem.name for kem in group.kems or ()} or all_kems:
            barred.setdefault(kem, set()).update(sigs)
    left = [pair for (kem, sig), pair in pairs.items() if sig not in barred[kem]]
    if not left:
        raise PqtlsError("`exclude` removes every pair. Exclude less, or choose other algorithms.")
    return left


def _check_something_runs(pairs: list[tuple[Algorithm, Algorithm]]) -> None:
    if all(kem.unsupported or sig.unsupported for kem, sig in pairs):
        reasons = {row.name: row.unsupported for pair in pairs for row in pair if row.unsupported}
        lines = [f"{name} cannot run: {why.rstrip('.')}." for name, why in reasons.items()]
        raise PqtlsError("\n".join([*lines[:5], "`pqtls list` shows what can."]))


def _links(request: Request) -> list[Link]:
    links: dict[str, Link] = {}
    for place, spec in request.links:
        with at(place):
            for key in spec.settings:
                if key in request.sweep or key.partition("_")[0] in request.sweep:
                    raise PqtlsError(f"The link sets {key}, and so does `sweep`. Leave one out.")
            for values in product(*request.sweep.values()):
                link = spec.build(dict(zip(request.sweep, values, strict=True)))
                if links.setdefault(link.name, link) != link:
                    raise PqtlsError(
                        f"Two different links are named {shown(link.name)}. Rename one."
                    )
    return list(links.values())
