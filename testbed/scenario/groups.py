"""What the flags, and the other groups, do to a group's values."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.axes import SETTINGS
from pqtls.analysis.model.mode import Mode
from pqtls.testbed.scenario.request import Group, Pairs
from pqtls.testbed.scenario.values.names import unique
from pqtls.testbed.scenario.values.text import at


def takes_client_sig(mode: Mode) -> bool:
    return "mutual" in mode and not mode.algorithm("mutual")


def _has_mutual(group: Group) -> bool:
    return any("mutual" in mode for mode in group.values("mode"))


def _takes_client_sigs(group: Group) -> bool:
    return any(map(takes_client_sig, group.values("mode")))


def _has_quic(group: Group) -> bool:
    return "quic" in group.values("transport")


# The values that mean something only beside another, each with the test for that other.
_NEEDS: dict[str, Callable[[Group], bool]] = {
    "client_sigs": _takes_client_sigs,
    "client_chains": _has_mutual,
} | {name: _has_quic for name, axis in SETTINGS.items() if axis.quic_only}


def overridden(group: Group, pairs: Pairs, flags: Mapping[str, Any]) -> Group:
    """A flag replaces its key, whether the group has its own value or the top level's.

    `flags` are fields of a group. Its `settings` hold only those that were given.
    """
    sides = (Pairs(pairs.kems or each.kems, pairs.sigs or each.sigs) for each in group.pairs)
    group = replace(
        group, pairs=tuple(dict.fromkeys(sides)), settings=group.settings | flags["settings"]
    )
    dropped: dict[str, Any] = {}
    if "mode" in flags["settings"]:  # The file's client goes with its mode `mutual`.
        dropped = {key: () for key in ("client_sigs", "client_chains") if not _NEEDS[key](group)}
    if (asked := flags.get("client_chains")) and all(spec.sig for spec in asked):
        dropped["client_sigs"] = ()  # The flag's chains replace the file's signatures.
    group = replace(group, **{**dropped, **flags, "settings": group.settings})
    with at(group.place):
        return _with_fixed_leaves(group, overrides="chains" in flags and not pairs.sigs)


def _with_fixed_leaves(group: Group, *, overrides: bool) -> Group:
    """Where every chain fixes its leaf's algorithm, no signature is needed, and no other fits.

    `overrides`: the chains are a flag's, which replaces a file's signatures.
    """
    if not all(spec.sig for spec in group.chains):
        return group
    fixed = unique(spec.sig for spec in group.chains if spec.sig)
    if overrides:
        return replace(group, pairs=tuple(Pairs(each.kems, fixed) for each in group.pairs))
    for sig in (sig for each in group.pairs for sig in each.sigs or ()):
        if sig not in fixed:
            raise PqtlsError(
                f"The signature is {sig.name}, but the chain's leaf is {fixed[0].name}. "
                "Leave the signature out: the chain gives it."
            )
    return group.or_else(None, fixed)


def without_idle_values(groups: Sequence[Group]) -> list[Group]:
    """A client chain at the top level, say, is for those groups that are mutual.

    A value that no group can use stays, so that it is refused.
    """

    def value(group: Group, key: str) -> Any:
        return group.settings.get(key) if key in SETTINGS else getattr(group, key)

    def without(group: Group, key: str) -> Group:
        if key in SETTINGS:
            return replace(group, settings={k: v for k, v in group.settings.items() if k != key})
        empty: dict[str, Any] = {key: ()}
        return replace(group, **empty)

    for key, can_use in _NEEDS.items():
        used = {value(group, key) for group in groups if can_use(group)}
        groups = [
            without(group, key) if not can_use(group) and value(group, key) in used else group
            for group in groups
        ]
    return list(groups)
