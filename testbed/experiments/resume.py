"""Decides whether a run may carry on from the one that its folder already holds."""

from collections.abc import Sequence
from typing import Any

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.store.run_folder import Manifest
from pqtls.testbed.experiments.latency.manifest import describe_scenario
from pqtls.testbed.scenario.scenario import Scenario


class OtherRunError(PqtlsError):
    """The folder holds a run that this command cannot carry on."""


def refuse_to_resume(differences: Sequence[str]) -> None:
    if differences:
        raise OtherRunError(
            f"OUT holds a run that differs from this one in {'; '.join(differences)}. "
            "Their figures must not be mixed. Repeat that run's command, or choose another OUT."
        )


def _changed(old: Any, new: Any) -> str:
    """In a few words, how two JSON values differ."""
    if isinstance(old, dict) and isinstance(new, dict):
        key = next(key for key in (*old, *new) if old.get(key) != new.get(key))
        return f"{key}: {_changed(old.get(key), new.get(key))}"
    if isinstance(old, list) and isinstance(new, list):
        gone, added = sorted({*old} - {*new}), sorted({*new} - {*old})
        return f"it has {gone[0]}" if gone else f"it lacks {added[0]}"
    if isinstance(old, dict) or isinstance(new, dict):
        return "only one of them has it"
    return f"{'none' if old is None else old} there, {'none' if new is None else new} here"


def _differences(pairs: dict[str, tuple[Any, Any]]) -> list[str]:
    return [f"{what} ({_changed(old, new)})" for what, (old, new) in pairs.items() if old != new]


def scenario_differences(earlier: Manifest, scenario: Scenario, shard: str | None) -> list[str]:
    def essence(described: dict[str, Any]) -> dict[str, Any]:
        return described | {"name": None, "cells": sorted(described["cells"])}

    seed = earlier["seed"] if scenario.seed is None else scenario.seed
    return _differences(
        {
            "the scenario": (essence(earlier["scenario"]), essence(describe_scenario(scenario))),
            "the shard": (earlier["shard"], shard),
            "the seed": (earlier["seed"], seed),
        }
    )


def setup_differences(earlier: Manifest, setup: Manifest) -> list[str]:
    def by_end(key: str, field: str) -> tuple[Any, Any]:
        old, new = ({end: m[key][end].get(field) for end in m[key]} for m in (earlier, setup))
        return old, new

    return _differences(
        {
            "the image's sources": by_end("images", "sources"),
            "the image's package versions": (earlier["packages"], setup["packages"]),
            "the provider": by_end("providers", "sha256"),
            "the server's package versions": (
                earlier.get("server_packages", {}),
                setup.get("server_packages", {}),
            ),
            "the CPU": by_end("hosts", "cpu"),
            "the hosts": by_end("hosts", "name"),
            "the emulation": by_end("hosts", "emulated"),
            "the measured interface": by_end("hosts", "interface"),
            "the governor": by_end("hosts", "governor"),
            "the cores": by_end("hosts", "cores"),
        }
    )
