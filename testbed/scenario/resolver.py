"""A file and the flags that override it, as one scenario."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import Algorithm, Catalogue, shipped_catalogue
from pqtls.analysis.model.axes import AXES
from pqtls.analysis.model.cell import Cell
from pqtls.analysis.model.manifest import Sampling
from pqtls.testbed.console import warn
from pqtls.testbed.scenario.cells import cross
from pqtls.testbed.scenario.groups import overridden
from pqtls.testbed.scenario.own_server import NO_LOAD, usual_algorithms, with_own_server
from pqtls.testbed.scenario.request import (
    LISTED,
    CatalogueWith,
    Group,
    Pairs,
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
from pqtls.testbed.scenario.values.names import select_algorithms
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
    chain_key: Texts = None,
    chain_root: Texts = None,
    client_chain_key: Texts = None,
    client_chain_root: Texts = None,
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
            return catalogue_with(*((as_list(algorithm), Path()) if algorithm else (folders, base)))

        request, catalogue = read_request(locate(file), with_flags)
    else:
        catalogue = catalogue_with(as_list(algorithm), Path())
    given = {name: as_list(axes.pop(axis.identifier, None)) for name, axis in AXES.items()}
    assert not axes, f"no such flag: {axes}"
    kems = _read("--kem", given["kem"], partial(select_algorithms, catalogue, "kem"))
    sigs = _read("--sig", given["sig"], partial(select_algorithms, catalogue, "sig"))
    axes_given: dict[str, Any] = {}
    if links := given["link"]:
        with at("--link"):
            axes_given["links"] = tuple(
                ("--link", spec) for text in links for spec in read_specs(text)
            )
    files = given["chain"], as_list(chain_key), as_list(chain_root)
    if any(files):
        with at("--chain"):
            axes_given["chains"] = tuple(read_chain_flags(catalogue, *files))
    in_lab = server is None and not request.server.address
    if in_lab and given["client_chain"] and client_cert is None and not as_list(client_chain_key):
        client_chain_key, client_key = client_key, None  # There it can mean nothing else.
    files = given["client_chain"], as_list(client_chain_key), as_list(client_chain_root)
    if any(files):
        with at("--client-chain"):
            axes_given["client_chains"] = tuple(read_chain_flags(catalogue, *files, end="client"))
    axes_given["settings"] = {
        name: _read(f"--{axis.option}", given[name], partial(read_setting, name, catalogue))
        for name, axis in LISTED.items()
        if given[name]
    }
    if as_list(client_sig):
        select = partial(select_algorithms, catalogue, "sig")
        axes_given["client_sigs"] = _read("--client-sig", client_sig, select)
    request = with_run_flags(request, catalogue, n, seed, lanes, deadline, timeout, expect)
    # Where no KEM or no signature is named, the user's own are meant.
    mine = catalogue.own("kem") or None, catalogue.own("sig") or None
    groups = [overridden(g, Pairs(kems, sigs), axes_given).or_else(*mine) for g in request.groups]
    own = request.server.with_flags(server, server_name, ca, client_cert, client_key)
    if own.address and command == "capacity":
        raise PqtlsError(NO_LOAD)
    if own.address:
        kems, sigs = usual_algorithms(catalogue, "kem"), usual_algorithms(catalogue, "sig")
        groups = [group.or_else(kems, sigs) for group in groups]
    request = replace(request, groups=tuple(groups))
    _check_complete(request.groups, file, command)
    own.check_has_address()
    cells = cross(request, catalogue)
    warn_of_unused(catalogue, (row for cell in cells for row in cell.algorithms), "cell")
    if not request.name:
        pairs = {f"{cell.kem.name}-{cell.sig.name}" for cell in cells}
        several = own.address[0][:MAX_NAME_CHARACTERS] if own.address else "matrix"
        request = replace(request, name=pairs.pop() if len(pairs) == 1 else several)
    return with_own_server(scenario_of(request, cells), own, n_given=request.n_given)


def _read(flag: str, texts: Texts, reader: Callable[[str], Any]) -> Any:
    with at(flag):
        return reader(", ".join(as_list(texts))) if as_list(texts) else None


def with_run_flags(
    request: Request,
    catalogue: Catalogue,
    n: str | None = None,
    seed: str | None = None,
    lanes: str | None = None,
    deadline: str | None = None,
    timeout: str | None = None,
    expect: Texts = None,
) -> Request:
    """With those of these flags that were given. They hold for the whole run."""
    flags: dict[str, Any] = {"n_given": request.n_given or n is not None}
    for field, flag, text, reader in (
        ("sampling", "-n", n, _plain_count),
        ("lanes", "--lanes", lanes, read_lanes),
        ("seed", "--seed", seed, read_seed),
        ("deadline_s", "--deadline", deadline, read_seconds),
        ("timeout_s", "--timeout", timeout, read_seconds),
    ):
        if text is not None:
            flags[field] = _read(flag, text, reader)
    if expect:
        with at("--expect"):
            flags["expect"] = read_expect(catalogue, as_list(expect))
    return replace(request, **flags)


def scenario_of(request: Request, cells: tuple[Cell, ...]) -> Scenario:
    assert request.name
    _check_deadline(request)
    sampling = request.sampling
    if sampling.precision_percent and not request.n_given:
        sampling = replace(sampling, n=max(sampling.n, PRECISION_HANDSHAKES // len(cells)))
    scenario = Scenario(
        request.name, cells, sampling, request.lanes, request.seed, request.timeout_s
    )
    return replace(scenario, expect=request.expect, deadline_s=request.deadline_s)


def _check_deadline(request: Request) -> None:
    if request.deadline_s and request.timeout_s and request.timeout_s < request.deadline_s:
        raise PqtlsError(
            f"The timeout, {request.timeout_s:g} s, is shorter than the deadline, "
            f"{request.deadline_s:g} s, so an attempt that times out may still have met it. "
            "Raise the timeout, or leave it out."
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


def as_list(texts: Texts) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts or ())


def _check_complete(groups: tuple[Group, ...], file: Path | None, command: str) -> None:
    for group, pairs in ((each, pairs) for each in groups for pairs in each.pairs):
        if pairs.kems and pairs.sigs:
            continue
        noun, key, example = (
            ("signature", "sig", "falcon1024") if pairs.kems else ("KEM", "kem", "mlkem768")
        )
        if file is not None:
            who = f"{group.place}: The group" if group.place else file
            raise PqtlsError(f"{who} names no {noun}. Add `{key}s: {example}`, or give --{key}.")
        raise PqtlsError(
            f"No {noun} was given. Give both --kem and --sig, or a scenario file. For example:\n"
            f"  make {'scenario' if command == 'run' else command} KEM=mlkem768 SIG=falcon1024\n"
            f"  pqtls {command} --kem mlkem768 --sig falcon1024\n"
            f"  pqtls {command} quick"
        )
