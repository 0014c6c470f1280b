"""A file and the flags that override it, as one scenario."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.scenario.cells import cross
from pqtls.testbed.scenario.request import Group, Request, read_count, read_lanes, read_seed
from pqtls.testbed.scenario.scenario import Sampling, Scenario
from pqtls.testbed.scenario.values.chains import read_chain_flags
from pqtls.testbed.scenario.values.links import read_specs
from pqtls.testbed.scenario.values.names import select_algorithms, unique
from pqtls.testbed.scenario.values.own_server import aim, usual_algorithms
from pqtls.testbed.scenario.values.settings import read_ciphers, read_modes, read_responses
from pqtls.testbed.scenario.values.shipped import locate
from pqtls.testbed.scenario.values.text import MAX_NAME_CHARACTERS, at

# An interval needs seconds of measuring, which the usual cap is too low for in a run of few cells.
PRECISION_HANDSHAKES = 30_000


def resolve(
    file: Path | None = None,
    *,
    kem: str | None = None,
    sig: str | None = None,
    links: Sequence[str] = (),
    modes: Sequence[str] = (),
    client_sig: str | None = None,
    chains: Sequence[str] = (),
    chain_key: str | None = None,
    chain_root: str | None = None,
    cipher: str | None = None,
    response: str | None = None,
    server: str | None = None,
    server_name: str | None = None,
    ca: str | None = None,
    n: str | None = None,
    lanes: str | None = None,
    seed: str | None = None,
) -> Scenario:
    """The flags are raw command-line text, and each replaces its key in the file."""
    request = Request()
    if file is not None:
        from pqtls.testbed.scenario.files.scenario_file import read_request

        request = read_request(locate(file))
    flags: dict[str, Any] = {"groups": _groups(request.groups, kem, sig)}
    if links:
        with at("--link"):
            flags["links"] = tuple(("--link", spec) for text in links for spec in read_specs(text))
    if chains or chain_key is not None or chain_root is not None:
        with at("--chain"):
            flags["chains"] = tuple(read_chain_flags(list(chains), chain_key, chain_root))
    if modes:  # The file's client signatures go with its mode `mutual`.
        with at("--mode"):
            flags["modes"] = read_modes(",".join(modes))
        flags["client_sigs"] = request.client_sigs if "mutual" in flags["modes"] else ()
    for field, flag, text, read in (
        ("client_sigs", "--client-sig", client_sig, partial(select_algorithms, "sig")),
        ("ciphers", "--cipher", cipher, read_ciphers),
        ("responses", "--response", response, read_responses),
        ("sampling", "-n", n, _plain_count),
        ("lanes", "--lanes", lanes, read_lanes),
        ("seed", "--seed", seed, read_seed),
    ):
        if text is not None:
            with at(flag):
                flags[field] = read(text)
    request = _with_fixed_leaves(replace(request, **flags), overrides=bool(chains) and sig is None)
    own = request.server.with_flags(server, server_name, ca)
    if own.address:
        kems, sigs = usual_algorithms("kem"), usual_algorithms("sig")
        groups = tuple(Group(g.kems or kems, g.sigs or sigs) for g in request.groups)
        request = replace(request, groups=groups)
    _check_complete(request.groups, file)
    cells = cross(request)
    pairs = {f"{cell.kem.name}-{cell.sig.name}" for cell in cells}
    several = own.address[0][:MAX_NAME_CHARACTERS] if own.address else "matrix"
    name = request.name or (pairs.pop() if len(pairs) == 1 else several)
    sampling, n_given = request.sampling, request.n_given or n is not None
    if sampling.precision_percent and not n_given:
        sampling = replace(sampling, n=max(sampling.n, PRECISION_HANDSHAKES // len(cells)))
    scenario = Scenario(name, cells, sampling, request.lanes, request.seed, request.timeout_s)
    return aim(scenario, own, n_given=n_given)


def _with_fixed_leaves(request: Request, *, overrides: bool) -> Request:
    """Where every chain fixes its leaf's algorithm, no signature is needed, and no other fits.

    `overrides`: the chains are a flag's, which replaces a file's signatures.
    """
    if not all(spec.sig for spec in request.chains):
        return request
    fixed = unique(spec.sig for spec in request.chains if spec.sig)
    if overrides:
        return replace(request, groups=tuple(Group(g.kems, fixed) for g in request.groups))
    for sig in (sig for group in request.groups for sig in group.sigs or ()):
        if sig not in fixed:
            raise PqtlsError(
                f"The signature is {sig.name}, but the chain's leaf is {fixed[0].name}. "
                "Leave the signature out: the chain gives it."
            )
    return replace(request, groups=tuple(Group(g.kems, g.sigs or fixed) for g in request.groups))


def _plain_count(text: str) -> Sampling:
    n = read_count(text)
    return Sampling(n=n, min_n=min(n, Sampling.min_n))


def _groups(groups: tuple[Group, ...], kem: str | None, sig: str | None) -> tuple[Group, ...]:
    with at("--kem"):
        kems = None if kem is None else select_algorithms("kem", kem)
    with at("--sig"):
        sigs = None if sig is None else select_algorithms("sig", sig)
    return tuple(dict.fromkeys(Group(kems or g.kems, sigs or g.sigs) for g in groups))


def _check_complete(groups: tuple[Group, ...], file: Path | None) -> None:
    for group in groups:
        if group.kems and group.sigs:
            continue
        noun, key, example = (
            ("signature", "sig", "falcon1024") if group.kems else ("KEM", "kem", "mlkem768")
        )
        if file is not None:
            raise PqtlsError(f"{file} names no {noun}. Add `{key}s: {example}`, or give --{key}.")
        raise PqtlsError(
            f"No {noun} was given. Give both --kem and --sig, or a scenario file. For example:\n"
            "  make scenario KEM=mlkem768 SIG=falcon1024\n"
            "  pqtls run --kem mlkem768 --sig falcon1024\n"
            "  pqtls run quick"
        )
