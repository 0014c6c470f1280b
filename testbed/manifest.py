"""Makes `run.json`: all that a reader needs to know of a run."""

import re
from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from pqtls.analysis.algorithms import Algorithm
from pqtls.analysis.run_folder import FORMAT_VERSION, CellNote, Manifest
from pqtls.testbed.console import warn
from pqtls.testbed.engine import Engine
from pqtls.testbed.image import Image
from pqtls.testbed.node import Node
from pqtls.testbed.provider import Provider, Providers
from pqtls.testbed.scenario import Cell, Scenario

_DESCRIBE = """dpkg-query --show --showformat='${Package}\\t${Version}\\n'
printf 'liboqs\\t%s\\n\\n' "$(cat /usr/local/share/doc/liboqs/VERSION)"
cat /proc/cpuinfo
"""
_MAIN_PACKAGES = ("openssl", "nginx", "liboqs", "tshark", "iproute2")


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


def describe_setup(engine: Engine, image: Image, toolbox: Node, providers: Providers) -> Manifest:
    listing, _, cpuinfo = toolbox.run("sh", "-c", _DESCRIBE).decode().partition("\n\n")
    packages = dict(line.split("\t") for line in listing.splitlines())
    model = re.search(r"^(?:model name|Model)\s*: (.*)$", cpuinfo, re.MULTILINE)
    host = {
        "name": "local",
        "cpu": model[1] if model else "",
        "cpus": engine.cpus,
        "memory_bytes": engine.memory_bytes,
        "architecture": engine.architecture,
        "kernel": engine.kernel,
        "os": engine.os,
        "docker": engine.version,
        "compose": engine.compose_version,
    }
    ends = {"client": providers.client, "server": providers.server}
    return {
        "versions": {"pqtls": version("pqtls"), **{n: packages[n] for n in _MAIN_PACKAGES}},
        "images": dict.fromkeys(ends, asdict(image)),
        "providers": {
            end: {"description": provider.description, "sha256": provider.sha256 or None}
            for end, provider in ends.items()
        },
        "hosts": dict.fromkeys(ends, host),
        "packages": packages,
    }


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
