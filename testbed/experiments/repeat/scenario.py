"""The scenario of a repeat: the original's, with what the flags bring back or override."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.capacity import CapacityManifest
from pqtls.analysis.model.cell import ChainSpec
from pqtls.analysis.model.manifest import End, Manifest, ServerIdentity
from pqtls.testbed.experiments.repeat import needs
from pqtls.testbed.experiments.repeat.original import Original, say_what_is_repeated
from pqtls.testbed.scenario.own_server import ServerRequest, read_roots, with_own_server
from pqtls.testbed.scenario.request import CatalogueWith, read_expect
from pqtls.testbed.scenario.resolver import as_list, scenario_of, with_run_flags
from pqtls.testbed.scenario.scenario import Scenario
from pqtls.testbed.scenario.stored.groups import own_algorithms, products_of
from pqtls.testbed.scenario.stored.request import stored_cells, stored_request
from pqtls.testbed.scenario.values.address import read_address, read_name
from pqtls.testbed.scenario.values.chains import read_chain_flags
from pqtls.testbed.scenario.values.text import at, printable

# These change no cell. The repeat's manifest lists those that were given.
_OVERRIDES = (
    *("n", "seed", "lanes", "deadline", "timeout", "shard", "expect"),
    *("cores", "p99", "budget", "rate"),  # Of a capacity run.
)
_CHAINS: dict[End, str] = {"server": "chain", "client": "client_chain"}
_OF_A_CHAIN = ("", "_key", "_root")
_OF_A_SERVER = ("server", "server_name", "ca", "client_cert", "client_key")


def as_flag(parameter: str) -> str:
    return "-n" if parameter == "n" else f"--{parameter.replace('_', '-')}"


def repeated_scenario(
    original: Original, catalogue_with: CatalogueWith, flags: Mapping[str, Any]
) -> tuple[Scenario, Original]:
    """`flags` has all of the command's that concern the scenario, by their parameters' names.

    The original comes back with what these flags have changed.
    """
    manifest, place = original.manifest, f"{original.file}"
    with at(place):
        products = products_of(manifest)
    own = own_algorithms(manifest, products)
    given = [as_flag(name) for name, value in flags.items() if value not in (None, [], ())]
    taken = [as_flag(name) for name in _taken(manifest, bool(own)) if name in flags]
    needs.refuse_flags(original, given, taken)
    needs.ask_again(original, _needs(manifest, own), given)

    folders = needs.as_named_before(as_list(flags["algorithm"]), manifest, own)
    catalogue = catalogue_with(folders, Path())
    needs.check_sources(catalogue, manifest, own)
    chains, differences = dict[End, dict[str, ChainSpec]](), list[str]()
    for end, stored in _own_chains(manifest).items():
        name = _CHAINS[end]
        files, keys, roots = (as_list(flags[name + part]) for part in _OF_A_CHAIN)
        with at(as_flag(name)):
            specs = read_chain_flags(catalogue, files, keys, roots, end)
        chains[end] = needs.match_chains(as_flag(name), stored, specs)
        differences += needs.changed_chains(end, stored, chains[end])
    with at(place):
        request = stored_request(manifest, products, catalogue, chains)
    if isinstance(manifest, CapacityManifest):  # Its rules are of another table.
        request = with_run_flags(request, catalogue, seed=flags["seed"])
    else:
        with at(f"{place}: expect"):
            rules = read_expect(catalogue, manifest.expect) if manifest.expect else None
        typed = {name: flags[name] for name in _OVERRIDES if name in flags and name != "shard"}
        request = with_run_flags(replace(request, expect=rules), catalogue, **typed)
    with at(place):
        cells = stored_cells(manifest, request, catalogue)
    scenario = scenario_of(request, cells)
    if identity := manifest.scenario.server:
        scenario = with_own_server(scenario, _server(identity, flags, place), n_given=True)
        assert scenario.server
        differences += _changed_server(identity, scenario.server.identity)
    elif manifest.shard and flags.get("shard") not in (None, manifest.shard):
        differences.append(
            "The original is a shard, with only its own cells' certificates. Any other chain with "
            "ECDSA or Falcon, or a compressed one, may differ by some bytes."
        )
    say_what_is_repeated(original, finished=bool(manifest.finished))
    overrides = [flag for flag in map(as_flag, _OVERRIDES) if flag in given]
    return scenario, original.noting(overrides, differences)


def _own_chains(manifest: Manifest) -> dict[End, dict[str, str]]:
    return {"server": manifest.scenario.own_chains, "client": manifest.scenario.own_client_chains}


def _taken(manifest: Manifest, has_own_algorithms: bool) -> Iterator[str]:
    yield from (*_OVERRIDES, "provider", *["algorithm"] * has_own_algorithms)
    for end, stored in _own_chains(manifest).items():
        yield from (_CHAINS[end] + part for part in _OF_A_CHAIN if stored)
    if server := manifest.scenario.server:
        yield from _OF_A_SERVER[: None if server.client_cert_sha256 else 3]
    else:
        yield from ("hosts", "server_provider")


def _needs(manifest: Manifest, own: list[str]) -> needs.Needs:
    hosts = [host.name for host in manifest.hosts.values() if manifest.two_hosts]
    found = {**needs.hosts_needs(hosts, "local,local"), **needs.provider_needs(manifest)}
    found |= needs.algorithm_needs(own)
    for end, stored in _own_chains(manifest).items():
        found |= needs.chain_needs(as_flag(_CHAINS[end]), stored)
    if server := manifest.scenario.server:
        found["--server"] = (
            f"--server HOST:PORT, because it measured {printable(server.address)}. pqtls contacts "
            "only a server that you name."
        )
        if not _are_the_systems_roots(server.ca_sha256):
            found["--ca"] = (
                "--ca FILE, with the roots to trust, which were not this machine's. The original "
                "keeps a copy as evidence/trusted-roots.crt."
            )
        if server.client_cert_sha256:
            found["--client-cert"] = "--client-cert FILE and --client-key FILE, for mutual TLS."
    return found


def _are_the_systems_roots(sha256: str) -> bool:
    with suppress(PqtlsError):
        return hashlib.sha256(read_roots(None)).hexdigest() == sha256
    return False


def _server(stored: ServerIdentity, flags: Mapping[str, Any], place: str) -> ServerRequest:
    """It keeps the name in its certificate, unless that was only its host's."""
    asked = ServerRequest().with_flags(*(flags[name] for name in _OF_A_SERVER))
    if asked.name:
        return asked
    with at(place):
        name = read_name(stored.name)
        return asked if name == read_address(stored.address)[0] else replace(asked, name=name)


def _changed_server(old: ServerIdentity, new: ServerIdentity) -> Iterator[str]:
    for field, text in (
        ("address", "The server has another address."),
        ("name", "The server has another name, so the ClientHello's size may differ."),
        ("ca_sha256", "The roots to trust are others."),
        ("client_cert_sha256", "The client has other certificates, so its sizes may differ."),
    ):
        if getattr(old, field) != getattr(new, field):
            yield text
