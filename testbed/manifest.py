"""Makes `run.json`: all that a reader needs to know of a run."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

from pqtls.analysis.algorithms import Algorithm
from pqtls.analysis.run_folder import FORMAT_VERSION, CellNote, Manifest
from pqtls.testbed.console import warn
from pqtls.testbed.provider import Provider, Providers
from pqtls.testbed.scenario import Cell, Scenario


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def describe_scenario(scenario: Scenario) -> dict[str, Any]:
    """The whole scenario, every shard of it, with nothing left to a default or a file."""
    links = {cell.link.name: cell.link for cell in scenario.cells}
    return {
        "name": scenario.name,
        "cells": [cell.id for cell in scenario.cells],
        "links": {name: asdict(link) for name, link in links.items()},
        "sampling": asdict(scenario.sampling),
        "lanes": scenario.lanes,
        "timeout_s": scenario.timeout_s,
    }


def note_cell(cell: Cell, providers: Providers) -> CellNote:
    def offered(provider: Provider, algorithm: Algorithm) -> tuple[int | None, str]:
        offer = None if algorithm.unsupported else provider.offer(algorithm)
        return (offer.code_point, offer.implementation) if offer else (None, "")

    group, client_kem = offered(providers.client, cell.kem)
    signature_scheme, client_sig = offered(providers.client, cell.sig)
    return CellNote(
        cell_id=cell.id,
        kem=cell.kem.name,
        sig=cell.sig.name,
        link=cell.link.name,
        mode=cell.mode,
        chain=cell.chain,
        cipher=cell.cipher,
        response_bytes=cell.response_bytes,
        unsupported=providers.obstacle(cell.kem) or providers.obstacle(cell.sig),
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
