"""What differs between the set-ups of two runs, and so may itself change their times."""

from collections.abc import Iterator, Mapping
from typing import Any

from pqtls.analysis.run_folder import Manifest


def differences(old: Manifest, new: Manifest, across_links: bool) -> Iterator[str]:
    for what in ("hosts", "versions", "providers"):
        if found := list(dict.fromkeys(_changed(old[what], new[what]))):
            yield f"The {what} differ, which may itself change the times: {'; '.join(found)}."
    before, after = old["scenario"]["links"], new["scenario"]["links"]
    names = (
        [(*before, *after)] if across_links else [(name, name) for name in before if name in after]
    )
    for one, other in names:
        if found := list(
            dict.fromkeys(_changed(before[one] | {"name": 0}, after[other] | {"name": 0}))
        ):
            yield (
                f"The links differ: {one} is compared with {other}."
                if one != other
                else f"The links differ, though both are called {one}: {'; '.join(found)}."
            )
    if not across_links and before.keys() != after.keys():
        lone = "; ".join(sorted(before.keys() ^ after.keys()))
        yield f"The links differ. These are in one run only: {lone}."
    backends = old["link_backend"], new["link_backend"]
    if all(backends) and backends[0] != backends[1]:
        yield f"The links differ: shaped by {backends[0]}, then by {backends[1]}."


def _changed(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[str]:
    for key in {**old, **new}:
        before, after = old.get(key), new.get(key)
        if isinstance(before, dict) and isinstance(after, dict):
            yield from _changed(before, after)
        elif before != after:
            yield f"{key} was {before} and is {after}"
