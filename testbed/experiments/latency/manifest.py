"""Makes `run.json`: all that a reader needs to know of a run."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

from pqtls.analysis.model.algorithms import Algorithm
from pqtls.analysis.store.run_folder import FORMAT_VERSION, NGINX, S_SERVER, CellNote, Manifest
from pqtls.testbed.console import warn
from pqtls.testbed.scenario.scenario import Cell, Scenario
from pqtls.testbed.stacks.provider import Provider, Providers


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def describe_scenario(scenario: Scenario) -> dict[str, Any]:
    """The whole scenario, every shard of it, with nothing left to a default or a file."""
    links = {cell.link.name: cell.link for cell in scenario.cells}
    own = {cell.chain: cell.own.chain.fingerprint for cell in scenario.cells if cell.own}
    return {
        "name": scenario.name,
        "cells": [cell.id for cell in scenario.cells],
        "links": {name: asdict(link) for name, link in links.items()},
        "sampling": asdict(scenario.sampling),
        "lanes": scenario.lanes,
        "timeout_s": scenario.timeout_s,
        **({"own_chains": own} if own else {}),
        **({"server": scenario.server.describe()} if scenario.server else {}),
    }


def obstacle_of(cell: Cell, providers: Providers) -> str:
    if cell.refused_kem == cell.kem:
        return f"The client's first key share is {cell.kem.name} too, so there is nothing to retry."
    # An issuer signs only certificates, which OpenSSL's SLH-DSA can do.
    issuers = [each for each in cell.issuers if not each.unsupported]
    for algorithm in (cell.kem, cell.sig, cell.client_sig, cell.refused_kem, *issuers):
        if algorithm and (reason := providers.obstacle(algorithm)):
            return reason
    return ""


def note_cell(cell: Cell, providers: Providers) -> CellNote:
    def offered(provider: Provider, algorithm: Algorithm) -> tuple[int | None, str]:
        offer = None if algorithm.unsupported else provider.offer(algorithm)
        return (offer.code_point, offer.implementation) if offer else (None, "")

    group, client_kem = offered(providers.client, cell.kem)
    signature_scheme, client_sig = offered(providers.client, cell.sig)
    client_scheme = offered(providers.client, cell.client_sig)[0] if cell.client_sig else None
    return CellNote(
        cell_id=cell.id,
        kem=cell.kem.name,
        sig=cell.sig.name,
        link=cell.link.name,
        mode=cell.mode,
        chain=cell.chain,
        cipher=cell.cipher,
        response_bytes=cell.response_bytes,
        server=S_SERVER if cell.mode == "compressed" else NGINX,
        client_signature_scheme=client_scheme,
        unsupported=obstacle_of(cell, providers),
        lossy=cell.link.lossy,
        initcwnd=cell.link.initcwnd,
        group=group,
        signature_scheme=signature_scheme,
        client_kem_implementation=client_kem,
        server_kem_implementation=offered(providers.server, cell.kem)[1],
        client_sig_implementation=client_sig,
        server_sig_implementation=offered(providers.server, cell.sig)[1],
    )


def new_manifest(
    scenario: Scenario, shard: str | None, seed: int, setup: Manifest, cells: Sequence[CellNote]
) -> Manifest:
    return {
        "format_version": FORMAT_VERSION,
        "tool": "pqtls",
        "started": now(),
        "resumed": [],
        "finished": None,
        "seed": seed,
        "shard": shard,
        "link_backend": None,
        "calibration": {},
        "warnings": [],
        "scenario": describe_scenario(scenario),
        **setup,
        "cells": [asdict(cell) for cell in cells],
    }


def note_warning(manifest: Manifest, text: str) -> None:
    """Says it now, and keeps it with the results."""
    warn(text)
    if text not in manifest["warnings"]:
        manifest["warnings"].append(text)
