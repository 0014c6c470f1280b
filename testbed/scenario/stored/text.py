"""The text of a scenario file that has a stored run's cells and settings."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import yaml

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.axes import AXES, DEFAULTS
from pqtls.analysis.model.link import UNSHAPED, Link
from pqtls.analysis.model.manifest import Manifest
from pqtls.testbed.scenario.request import CHAINS
from pqtls.testbed.scenario.stored.groups import (
    Product,
    is_own_chain,
    own_algorithms,
    products_of,
)
from pqtls.testbed.scenario.values.links import inline_parts, named_links, parse_link
from pqtls.testbed.scenario.values.text import MAX_NAME_CHARACTERS
from pqtls.testbed.scenario.values.units import plain

_SIDES = ("kem", "sig")
_USUAL = {"link": UNSHAPED.name} | {name: AXES[name].label(v) for name, v in DEFAULTS.items()}


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        """Inside [ ], a bare `loss=1%` might belong to the link before it."""
        return self.represent_scalar("tag:yaml.org,2002:str", data, "'" if "=" in data else None)


_Dumper.add_representer(str, _Dumper.represent_str)


def scenario_text(manifest: Manifest) -> str:
    """Of a run or a capacity run that has cells. It holds no path, host or server's address."""
    scenario, products = manifest.scenario, products_of(manifest)
    data: dict[str, Any] = {"name": scenario.name}
    if own := own_algorithms(manifest, products):
        data["algorithms"] = [f"{name}={name}" for name in own]
    if scenario.server:  # Without an address it is refused, and so never measures the lab instead.
        data["server"] = {"ca": "ca.pem"}
    data |= _groups(products, manifest) | run_keys(manifest)
    notes = (textwrap.wrap(" ".join(note.split()), 98) for note in _notes(manifest, bool(own)))
    header = "".join(f"# {line}\n" for lines in notes for line in lines)
    return header + yaml.dump(
        data,
        Dumper=_Dumper,
        sort_keys=False,
        allow_unicode=True,
        default_flow_style=None,
        width=100,
    )


def run_keys(manifest: Manifest) -> dict[str, Any]:
    """Those that hold for the whole run, as a scenario file has them."""
    scenario, sampling = manifest.scenario, manifest.scenario.sampling

    def with_unit(value: float | None, unit: str) -> str | None:
        return None if value is None else f"{plain(value)}{unit}"

    goals = {
        "precision": with_unit(sampling.precision_percent, "%"),
        "budget": with_unit(sampling.budget_s, "s"),
    }
    keys = {
        "n": sampling.n,
        "min_n": sampling.min_n if any(goals.values()) else None,
        **goals,
        "lanes": scenario.lanes,
        "seed": manifest.seed,
        "timeout": with_unit(scenario.timeout_s, "s"),
        "deadline": with_unit(manifest.deadline_s, "s"),
        "expect": list(manifest.expect) or None,
    }
    return {key: value for key, value in keys.items() if value is not None}


def _notes(manifest: Manifest, has_own_algorithms: bool) -> Iterator[str]:
    scenario = manifest.scenario
    yield (
        "pqtls wrote this scenario from the run's manifest. To repeat the run, name its folder or "
        "archive in place of this file: that also keeps the certificates' sizes."
    )
    if manifest.shard:
        yield f"The run is the shard {manifest.shard} of it."
    if scenario.own_chains or scenario.own_client_chains or has_own_algorithms:
        yield "The paths stand for files that no run holds. Put your own in their place."
    if scenario.server:
        yield "The run measured a server outside the lab. Name one with --server."
    if manifest.two_hosts:
        yield "The run was between two hosts. Name yours with --hosts."
    if any(provider.sha256 for provider in manifest.providers.values()):
        yield "The run had a provider module of its own. Name it with --provider."
    for name, link in scenario.links.items():
        if name.partition(",")[0] in named_links():
            yield f"The link {name} was {','.join(inline_parts(link))}."


def _groups(products: list[Product], manifest: Manifest) -> dict[str, Any]:
    """What all groups share stands at the top level."""

    def keys(axes: Product) -> dict[str, Any]:
        return {
            AXES[name].key: [_entry(name, value, manifest) for value in values]
            for name, values in axes.items()
        }

    def same_in_all(name: str) -> bool:
        return len({each.get(name) for each in products}) == 1

    def is_usual(name: str, values: tuple[str, ...]) -> bool:
        return values == (_USUAL[name],)

    shared = {name: same_in_all(name) for name in AXES}
    pairs = defaultdict[tuple[tuple[str, tuple[str, ...]], ...], list[dict[str, Any]]](list)
    top: Product = {}
    for each in products:
        own = {n: values for n, values in each.items() if not (n in _SIDES or is_usual(n, values))}
        top = {name: values for name, values in own.items() if shared[name]}
        rest = tuple((name, values) for name, values in own.items() if not shared[name])
        pairs[rest].append(keys({name: each[name] for name in _SIDES}))
    groups = [
        (own[0] if len(own) == 1 else {"pairs": own}) | keys(dict(rest))
        for rest, own in pairs.items()
    ]
    return (groups[0] if len(groups) == 1 else {"groups": groups}) | keys(top)


def _entry(column: str, value: str, manifest: Manifest) -> Any:
    if column == "link":
        return _link(manifest.scenario.links[value])
    if column in CHAINS and is_own_chain(value):
        name = value.partition(":")[2]
        return {"name": name, "file": f"{CHAINS[column]}/{name.replace('/', '-')}.pem"}
    return value


def _link(link: Link) -> str | dict[str, str]:
    with suppress(PqtlsError):  # A name that the user chose is no list of settings.
        if parse_link(link.name) == link:
            return link.name
    # No file may give a shipped link's name to what that link once was.
    name = f"{link.name} as measured" if link.name in named_links() else link.name
    settings = (part.partition("=") for part in inline_parts(link))
    return {"name": name[:MAX_NAME_CHARACTERS]} | {key: value for key, _, value in settings}
