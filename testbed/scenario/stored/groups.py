"""A manifest's cells as the fewest groups that come easily. Every value is text, and unchecked."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import AS_SHIPPED, OWN
from pqtls.analysis.model.axes import AXES, DEFAULTS, SETTINGS, defaults_for
from pqtls.analysis.model.link import UNSHAPED
from pqtls.analysis.model.manifest import Manifest
from pqtls.analysis.model.mode import FEATURES, FULL
from pqtls.testbed.scenario.request import check_limits
from pqtls.testbed.scenario.values.text import shown

# By column. Every combination of its values is a cell. `sessions` may be absent.
Product = dict[str, tuple[str, ...]]

_USUAL = {name: SETTINGS[name].label(value) for name, value in DEFAULTS.items()}
_Values = tuple[tuple[str, ...], ...]  # Those of a product, in the order of the axes.
# `client-chain-` must be tried before `client-`.
_PREFIXES = sorted(
    ((f"{axis.option}-", name) for name, axis in SETTINGS.items() if not axis.bare), reverse=True
)


def products_of(manifest: Manifest) -> list[Product]:
    """Of the whole scenario, also in a shard. No two have a cell in common."""
    scenario = manifest.scenario
    check_limits(len(scenario.links), len(scenario.cells), 1)
    cells = list(_cells(manifest))
    # Left out, `sessions` follows the mode, and so lets full and resumed cells share a group.
    as_the_mode = all(cell["sessions"] == defaults_for(cell)["sessions"] for cell in cells)
    columns = [name for name in AXES if not (name == "sessions" and as_the_mode)]
    products: list[_Values] = [tuple((cell[name],) for name in columns) for cell in cells]
    for name in sorted(columns, key="link".__ne__):
        place, joined = columns.index(name), defaultdict[_Values, list[str]](list)
        for each in products:
            joined[(*each[:place], *each[place + 1 :])] += each[place]
        products = [(*rest[:place], tuple(own), *rest[place:]) for rest, own in joined.items()]
    return [dict(zip(columns, each, strict=True)) for each in products]


def _cells(manifest: Manifest) -> Iterator[dict[str, str]]:
    notes, from_id = manifest.notes, _id_reader(manifest)
    for cell_id in dict.fromkeys(manifest.scenario.cells):
        if note := notes.get(cell_id):
            cell = {name: axis.label(getattr(note, name)) for name, axis in AXES.items()}
        else:
            cell = from_id(cell_id)
        if cell["link"] not in manifest.scenario.links:
            raise PqtlsError(f"`scenario.links` lacks the link of {shown(cell_id)}.")
        yield cell


def _id_reader(manifest: Manifest) -> Callable[[str], dict[str, str]]:
    """A shard has only the ids of the other shards' cells."""
    scenario, kems = manifest.scenario, {*manifest.catalogue["kem"], AS_SHIPPED.name}
    # The name of a user's chain may hold a + or an @.
    own = [*scenario.own_chains, *map(SETTINGS["client_chain"].in_id, scenario.own_client_chains)]
    choices = [*map(re.escape, sorted(own, key=len, reverse=True)), "[^+@]+"]
    label = re.compile(rf"(?:{'|'.join(choices)})(?=[+@]|\Z)")

    def read(cell_id: str) -> dict[str, str]:
        labels, end = list[str](), -1
        while (not labels or cell_id[end : end + 1] == "+") and (
            found := label.match(cell_id, end + 1)
        ):
            labels.append(found[0])
            end = found.end()
        if not labels:
            raise PqtlsError(f"{shown(cell_id)} is no cell's id.")
        cell = _USUAL | _pair(labels[0], kems) | {"link": cell_id[end + 1 :] or UNSHAPED.name}
        features = [each for each in labels[1:] if each.partition(":")[0] in FEATURES]
        others = dict(_setting(each) for each in labels[1:] if each not in features)
        cell["mode"] = "+".join(features) or FULL
        return cell | {"sessions": defaults_for(cell)["sessions"]} | others

    return read


def _pair(text: str, kems: Collection[str]) -> dict[str, str]:
    """A provider's names may have hyphens of their own."""
    starts = (text[: hyphen.start()] for hyphen in re.finditer("-", text[:100]))
    kem = next((start for start in starts if start in kems), text.partition("-")[0])
    return {"kem": kem, "sig": text[len(kem) + 1 :]}


def _setting(label: str) -> tuple[str, str]:
    for prefix, name in _PREFIXES:
        if label.startswith(prefix):
            return name, label.removeprefix(prefix)
    for name, axis in SETTINGS.items():
        if axis.bare and (label[0].isdigit() if axis.size_range else label in axis.choices):
            return name, label
    return "chain", label


def is_own_chain(name: str) -> bool:
    return name.startswith("own:")


def own_algorithms(manifest: Manifest, products: Sequence[Product]) -> list[str]:
    """The user's that the cells need, with a hybrid's classical half left out: `own_toy`."""
    names = {name for each in products for name in (*each["kem"], *each["sig"])}
    for each in products:
        features = (feature for mode in each["mode"] for feature in mode.split("+"))
        chains = (c for c in (*each["chain"], *each["client_chain"]) if not is_own_chain(c))
        names.update(name for text in (*features, *chains) for name in text.split(":")[1:])
    return own_among(manifest, names)


def own_among(manifest: Manifest, names: Collection[str]) -> list[str]:
    """A shard has no rows for the algorithms of the other shards, so the name must tell."""
    others = {row.name for row in manifest.algorithms if row.source != OWN}
    pattern = re.compile(rf"(?:[a-z0-9]+_)??({OWN}_\w+)", re.ASCII)
    found = (pattern.fullmatch(str(name)) for name in names if name not in others)
    return sorted({each[1] for each in found if each})
