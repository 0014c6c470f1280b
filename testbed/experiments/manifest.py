"""Makes the manifest of a new folder, or checks that the one it has may be carried on."""

import subprocess
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import is_dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import OWN, Algorithm
from pqtls.analysis.model.manifest import FORMAT_VERSION, Environment, Manifest, now
from pqtls.analysis.store.manifest_file import read_manifest
from pqtls.analysis.store.run_folder import BENCH, block_folders
from pqtls.testbed.scenario.scenario import Scenario

CHECKOUT = Path(__file__).resolve().parents[2]

M = TypeVar("M", bound=Manifest)


class OtherRunError(PqtlsError):
    """The folder holds a run that this command cannot carry on."""


@cache
def own_commit() -> str | None:
    """Unknown for an installed package, which may well lie within another project's checkout."""
    if not (CHECKOUT / ".git").exists():
        return None
    describe = ("git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*")
    with suppress(OSError, subprocess.SubprocessError):
        done = subprocess.run(describe, cwd=CHECKOUT, capture_output=True, timeout=5, check=True)
        return done.stdout.decode().strip()
    return None


def new_manifest(
    folder: Path, scenario: Scenario, environment: Environment, seed: int, shard: str | None = None
) -> Manifest:
    """It keeps the algorithms of a bench in `folder`, whose tables are made from them."""
    return Manifest(
        **vars(environment),
        format_version=FORMAT_VERSION,
        tool="pqtls",
        started=now(),
        resumed=[],
        finished=None,
        seed=seed,
        shard=shard,
        link_backend=None,
        calibration={},
        warnings=[],
        scenario=scenario.note,
        cells=[],
        expect=list(scenario.expect or ()),
        deadline_s=scenario.deadline_s,
        commit=own_commit(),
        algorithms=read_manifest(folder).algorithms if (folder / BENCH).exists() else [],
    )


def empty_run(folder: Path, name: str, environment: Environment) -> Manifest:
    """A run with no cells, so that another experiment's folder opens wherever a run's does."""
    manifest = new_manifest(folder, Scenario(name, ()), environment, seed=0)
    return replace(manifest, finished=manifest.started)


def refuse_differences(pairs: Mapping[str, tuple[Any, Any]]) -> None:
    """Each pair has what the folder's run had, and what this command has."""
    if found := [
        f"{what} ({_changed(*pair)})" for what, pair in pairs.items() if pair[0] != pair[1]
    ]:
        raise OtherRunError(
            f"OUT holds a run that differs from this one in {'; '.join(found)}. "
            "Their figures must not be mixed. Repeat that run's command, or choose another OUT."
        )


def _changed(old: Any, new: Any) -> str:
    """In a few words, how two values differ."""
    old, new = (vars(each) if is_dataclass(each) else each for each in (old, new))
    if isinstance(old, dict) and isinstance(new, dict):
        key = next(key for key in (*old, *new) if old.get(key) != new.get(key))
        return f"{key}: {_changed(old.get(key), new.get(key))}"
    if isinstance(old, list | tuple) and isinstance(new, list | tuple):
        gone, added = sorted({*old} - {*new}), sorted({*new} - {*old})
        return f"it has {gone[0]}" if gone else f"it lacks {added[0]}"
    if isinstance(old, dict) or isinstance(new, dict):
        return "only one of them has it"
    return f"{'none' if old is None else old} there, {'none' if new is None else new} here"


def to_resume(earlier: M | None, folder: Path, scenario: Scenario, shard: str | None) -> M | None:
    """The folder's manifest, if the run carries on from it. That of another scenario is refused."""
    if earlier and earlier.server and scenario.server and not block_folders(folder):
        # The user has mended the server or the flags, so it is asked again. Another server's
        # refusals are a result, and stay.
        failed = any(survey.failure for survey in earlier.server.surveys.values())
        again = earlier.server.address == scenario.server.address or failed
        earlier = None if again else earlier
    if earlier:
        old, new = (
            replace(s, name="", cells=sorted(s.cells)) for s in (earlier.scenario, scenario.note)
        )
        seeds = earlier.seed, earlier.seed if scenario.seed is None else scenario.seed
        refuse_differences(
            {"the scenario": (old, new), "the shard": (earlier.shard, shard), "the seed": seeds}
        )
        if scenario.expect is not None:
            earlier = replace(earlier, expect=list(scenario.expect))
        earlier = replace(earlier, deadline_s=scenario.deadline_s or earlier.deadline_s)
    return earlier


def refuse_other_algorithms(
    earlier: Manifest, rows: Iterable[Algorithm], *, resuming: bool = False
) -> None:
    """In one folder, a name means one algorithm.

    A user's is told by its sources. Its code point matters only to a run that is resumed.
    """
    known, pairs = {(row.kind, row.name): row for row in earlier.algorithms}, {}
    for row in rows:
        if old := known.get((row.kind, row.name)):
            numbers = [each.code_point and hex(each.code_point) for each in (old, row)]
            hashes = old.sources_sha256[:12], row.sources_sha256[:12]
            pairs[f"the sources, flags or NIST level of {row.name}"] = hashes
            if all(numbers) and (resuming or row.source != OWN):
                pairs[f"the code point of {row.name}"] = str(numbers[0]), str(numbers[1])
    refuse_differences(pairs)


def refuse_other_environment(earlier: Environment, environment: Environment) -> None:
    def by_end(key: str, field: str) -> tuple[Any, Any]:
        old, new = (
            {end: getattr(value, field) for end, value in getattr(each, key).items()}
            for each in (earlier, environment)
        )
        return old, new

    refuse_differences(
        {
            "the image's sources": by_end("images", "sources"),
            "the image's package versions": (earlier.packages, environment.packages),
            "the provider": by_end("providers", "sha256"),
            "the server's package versions": (earlier.server_packages, environment.server_packages),
            "the CPU": by_end("hosts", "cpu"),
            "the hosts": by_end("hosts", "name"),
            "the emulation": by_end("hosts", "emulated"),
            "the measured interface": by_end("hosts", "interface"),
            "the governor": by_end("hosts", "governor"),
            "the cores": by_end("hosts", "cores"),
        }
    )
