"""What differs between the set-ups of two runs, and so may itself change their times."""

from collections.abc import Iterator
from dataclasses import is_dataclass, replace
from pathlib import Path
from typing import Any

from pqtls.analysis.model.manifest import ENDS, Manifest
from pqtls.analysis.store.device_facts import crypto_features, governors
from pqtls.analysis.store.devices import run_devices
from pqtls.analysis.store.manifest_file import read_manifest
from pqtls.analysis.tables.warnings import host_warnings, shared_names


def differences(old: Manifest, new: Manifest, across_links: bool) -> Iterator[str]:
    for what in ("hosts", "versions", "providers"):
        if found := list(dict.fromkeys(_changed(getattr(old, what), getattr(new, what)))):
            yield f"The {what} differ, which may itself change the times: {'; '.join(found)}."
    yield from shared_names((old, new))
    if _server(old) != _server(new):
        yield f"The servers differ: {_server(old)} is compared with {_server(new)}."
    before, after = old.scenario.links, new.scenario.links
    names = (
        [(*before, *after)] if across_links else [(name, name) for name in before if name in after]
    )
    for one, other in names:
        if found := list(dict.fromkeys(_changed(before[one], replace(after[other], name=one)))):
            yield (
                f"The links differ: {one} is compared with {other}."
                if one != other
                else f"The links differ, though both are called {one}: {'; '.join(found)}."
            )
    if not across_links and before.keys() != after.keys():
        lone = "; ".join(sorted(before.keys() ^ after.keys()))
        yield f"The links differ. These are in one run only: {lone}."
    backends = old.link_backend, new.link_backend
    if all(backends) and backends[0] != backends[1]:
        yield f"The links differ: shaped by {backends[0]}, then by {backends[1]}."


def _server(manifest: Manifest) -> str:
    own = manifest.server
    return f"{own.name} at {own.address}" if own else "the lab's"


def device_differences(old: Path, new: Path) -> Iterator[str]:
    """Each run's busy, flagged or emulated hosts, and what differs between their devices."""
    for folder in (old, new):
        yield from (f"{folder}: {text}" for text in host_warnings(folder, read_manifest(folder)))
    before, after = _traits(old), _traits(new)
    ends: dict[str, list[str]] = {}
    for key, was in before.items():
        # What one run does not know is not known to differ.
        if was and (now := after.get(key)) and now != was:
            ends.setdefault(f"{key[1]} was {was} and is {now}", []).append(key[0])
    if found := [f"the {at[0]}'s {text}" if len(at) == 1 else text for text, at in ends.items()]:
        yield f"The devices differ, which may itself change the times: {'; '.join(found)}."


def _traits(run: Path) -> dict[tuple[str, str], str | None]:
    """Those that `hosts` in run.json lacks."""
    hosts, traits = run_devices(run), dict[tuple[str, str], str | None]()
    for end in ENDS:
        if blocks := hosts.get(end) or hosts.get("host"):
            traits[end, "model"] = blocks[-1].identity.model
            traits[end, "set of CPU features"] = crypto_features(blocks[-1].identity)
            traits[end, "governor"] = governors(blocks)
    return traits


def _changed(old: Any, new: Any, key: str = "") -> Iterator[str]:
    """Looks into mappings and dataclasses. What one run lacks whole is not known to differ."""
    before, after = (vars(each) if is_dataclass(each) else each for each in (old, new))
    if isinstance(before, dict) and isinstance(after, dict):
        for inner in {**before, **after}:
            yield from _changed(before.get(inner), after.get(inner), inner)
    elif before != after and not (is_dataclass(old) or is_dataclass(new)):
        was, now = ("none" if each is None else each for each in (before, after))
        yield f"{key} was {was} and is {now}"
