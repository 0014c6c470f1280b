"""A file and the flags that override it, as one scenario."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, get_args

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import Algorithm, Catalogue, Kind, shipped_catalogue
from pqtls.analysis.model.axes import AXES
from pqtls.analysis.model.manifest import Sampling
from pqtls.testbed.console import warn
from pqtls.testbed.scenario.cells import cross, takes_client_sig
from pqtls.testbed.scenario.own_server import NO_LOAD, usual_algorithms, with_own_server
from pqtls.testbed.scenario.request import (
    LISTED,
    CatalogueWith,
    Group,
    Request,
    read_count,
    read_expect,
    read_lanes,
    read_seconds,
    read_seed,
)
from pqtls.testbed.scenario.scenario import Scenario
from pqtls.testbed.scenario.values.chains import read_chain_flags
from pqtls.testbed.scenario.values.links import read_specs
from pqtls.testbed.scenario.values.names import select_algorithms, unique
from pqtls.testbed.scenario.values.settings import read_setting
from pqtls.testbed.scenario.values.shipped import locate
from pqtls.testbed.scenario.values.text import MAX_NAME_CHARACTERS, at

# An interval needs seconds of measuring, which the usual cap is too low for in a run of few cells.
PRECISION_HANDSHAKES = 30_000

Texts = str | Sequence[str] | None  # What a flag was given, perhaps several times.


def _shipped(folders: Sequence[str], _: Path) -> Catalogue:
    assert not folders, "the caller cannot compile"
    return shipped_catalogue()


def resolve(
    file: Path | None = None,
    command: Literal["run", "capacity"] = "run",
    /,
    *,
    catalogue_with: CatalogueWith = _shipped,
    algorithm: Texts = None,
    client_sig: Texts = None,
    chain_key: str | None = None,
    chain_root: str | None = None,
    client_chain_key: str | None = None,
    client_chain_root: str | None = None,
    server: str | None = None,
    server_name: str | None = None,
    ca: str | None = None,
    client_cert: str | None = None,
    client_key: str | None = None,
    n: str | None = None,
    lanes: str | None = None,
    seed: str | None = None,
    deadline: str | None = None,
    timeout: str | None = None,
    expect: Texts = None,
    **axes: Texts,
) -> Scenario:
    """The flags are raw command-line text, and each replaces its key in the file."""
    request = Request()
    if file is not None:
        from pqtls.testbed.scenario.files.scenario_file import read_request

        def with_flags(folders: Sequence[str], base: Path) -> Catalogue:
            return catalogue_with(*((_listed(algorithm), Path()) if algorithm else (folders, base)))

        request, catalogue = read_request(locate(file), with_flags)
    else:
        catalogue = catalogue_with(_listed(algorithm), Path())
    given = {name: _listed(axes.pop(axis.identifier, None)) for name, axis in AXES.items()}
    assert not axes, f"no such flag: {axes}"

    def read(flag: str, texts: Texts, reader: Callable[[str], Any]) -> Any:
        with at(flag):
            return reader(", ".join(_listed(texts))) if _listed(texts) else None

    kems = read("--kem", given["kem"], partial(select_algorithms, catalogue, "kem"))
    sigs = read("--sig", given["sig"], partial(select_algorithms, catalogue, "sig"))
    groups = (Group(kems or group.kems, sigs or group.sigs) for group in request.groups)
    flags: dict[str, Any] = {"groups": tuple(dict.fromkeys(groups))}
    if links := given["link"]:
        with at("--link"):
            flags["links"] = tuple(("--link", spec) for text in links for spec in read_specs(text))
    if (chains := given["chain"]) or chain_key is not None or chain_root is not None:
        with at("--chain"):
            flags["chains"] = tuple(read_chain_flags(catalogue, chains, chain_key, chain_root))
    in_lab = server is None and not request.server.address
    if in_lab and given["client_chain"] and client_cert is None and client_chain_key is None:
        client_chain_key, client_key = client_key, None  # There it can mean nothing else.
    if given["client_chain"] or (client_chain_key, client_chain_root) != (None, None):
        files = client_chain_key, client_chain_root
        with at("--client-chain"):
            specs = read_chain_flags(catalogue, given["client_chain"], *files, end="client")
        flags["client_chains"] = tuple(specs)
    flags["settings"] = request.settings | {
        name: read(f"--{axis.option}", given[name], partial(read_setting, name, catalogue))
        for name, axis in LISTED.items()
        if given[name]
    }
    if given["mode"] and not any(map(takes_client_sig, flags["settings"]["mode"])):
        flags["client_sigs"] = ()  # The file's go with its mode `mutual`.
    if given["mode"] and not any("mutual" in mode for mode in flags["settings"]["mode"]):
        flags.setdefault("client_chains", ())
    if (asked := flags.get("client_chains")) and all(spec.sig for spec in asked):
        flags["client_sigs"] = ()  # The flag's chains replace the file's signatures.
    for field, flag, text, reader in (
        ("client_sigs", "--client-sig", client_sig, partial(select_algorithms, catalogue, "sig")),
        ("sampling", "-n", n, _plain_count),
        ("lanes", "--lanes", lanes, read_lanes),
        ("seed", "--seed", seed, read_seed),
        ("deadline_s", "--deadline", deadline, read_seconds),
        ("timeout_s", "--timeout", timeout, read_seconds),
    ):
        if _listed(text):
            flags[field] = read(flag, text, reader)
    if expect:
        with at("--expect"):
            flags["expect"] = read_expect(catalogue, _listed(expect))
    request = _with_fixed_leaves(replace(request, **flags), overrides=bool(chains) and not sigs)
    request = _with_own_algorithms(request, catalogue)
    own = request.server.with_flags(server, server_name, ca, client_cert, client_key)
    if own.address and command == "capacity":
        raise PqtlsError(NO_LOAD)
    if own.address:
        kems, sigs = usual_algorithms(catalogue, "kem"), usual_algorithms(catalogue, "sig")
        usual = tuple(Group(group.kems or kems, group.sigs or sigs) for group in request.groups)
        request = replace(request, groups=usual)
    _check_complete(request.groups, file, command)
    own.check_has_address()
    cells = cross(request, catalogue)
    warn_of_unused(catalogue, (row for cell in cells for row in cell.algorithms), "cell")
    pairs = {f"{cell.kem.name}-{cell.sig.name}" for cell in cells}
    several = own.address[0][:MAX_NAME_CHARACTERS] if own.address else "matrix"
    name = request.name or (pairs.pop() if len(pairs) == 1 else several)
    sampling, n_given = request.sampling, request.n_given or n is not None
    if sampling.precision_percent and not n_given:
        sampling = replace(sampling, n=max(sampling.n, PRECISION_HANDSHAKES // len(cells)))
    scenario = Scenario(name, cells, sampling, request.lanes, request.seed, request.timeout_s)
    _check_deadline(request)
    scenario = replace(scenario, expect=request.expect, deadline_s=request.deadline_s)
    return with_own_server(scenario, own, n_given=n_given)


def _check_deadline(request: Request) -> None:
    if request.deadline_s and request.timeout_s and request.timeout_s < request.deadline_s:
        raise PqtlsError(
            f"The timeout, {request.timeout_s:g} s, is shorter than the deadline, "
            f"{request.deadline_s:g} s, so an attempt that times out may still have met it. "
            "Raise the timeout, or leave it out."
        )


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


def _with_own_algorithms(request: Request, catalogue: Catalogue) -> Request:
    """Where no KEM or no signature is named, the user's own are meant."""
    kems, sigs = (catalogue.own(kind) or None for kind in get_args(Kind))
    return replace(
        request, groups=tuple(Group(g.kems or kems, g.sigs or sigs) for g in request.groups)
    )


def warn_of_unused(catalogue: Catalogue, rows: Iterable[Algorithm], noun: str) -> None:
    """Or a shipped algorithm of the same name could pass for the user's."""
    if own := [*catalogue.own("kem"), *catalogue.own("sig")]:
        used = {row.plain_name for row in rows}
        for row in own:
            if row.name not in used:
                warn(f"No {noun} uses {row.name}. To measure it, add it to --{row.kind}.")


def _plain_count(text: str) -> Sampling:
    n = read_count(text)
    return Sampling(n=n, min_n=min(n, Sampling.min_n))


def _listed(texts: Texts) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts or ())


def _check_complete(groups: tuple[Group, ...], file: Path | None, command: str) -> None:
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
            f"  make {'scenario' if command == 'run' else command} KEM=mlkem768 SIG=falcon1024\n"
            f"  pqtls {command} --kem mlkem768 --sig falcon1024\n"
            f"  pqtls {command} quick"
        )
