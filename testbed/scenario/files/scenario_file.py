"""A run's scenario file as a request. Every error names the file and the line."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import Catalogue, shipped_catalogue
from pqtls.analysis.model.axes import AXES
from pqtls.analysis.model.cell import ChainSpec
from pqtls.analysis.model.manifest import Sampling
from pqtls.testbed.scenario.files.document import LineError, parse, read_text
from pqtls.testbed.scenario.files.keys import RUN, Place, to_data, validate
from pqtls.testbed.scenario.files.model import AXIS_KEYS, PAIR_KEYS
from pqtls.testbed.scenario.files.references import put_in_named
from pqtls.testbed.scenario.own_server import ServerRequest
from pqtls.testbed.scenario.request import CHAINS, LISTED, CatalogueWith, Group, Pairs, Request
from pqtls.testbed.scenario.values.chains import read_chains
from pqtls.testbed.scenario.values.links import LinkSpec
from pqtls.testbed.scenario.values.text import at, free_name

DEFAULT_CAP = 1000
# A median has no 95 % order-statistic interval below 6 attempts, and a shaky one just above.
DEFAULT_MIN_N_FOR_PRECISION = 10


def read_request(path: Path, catalogue_with: CatalogueWith) -> tuple[Request, Catalogue]:
    lines: dict[Place, int] = {}
    try:
        data = to_data(RUN, parse(read_text(path)), lines)
        put_in_named(data, path.parent)
        # The other keys may name what is in these folders.
        first = {key: value for key, value in data.items() if key == "algorithms"}
        folders = validate(RUN, first, lines, shipped_catalogue()).get("algorithms", ())
        catalogue = catalogue_with(folders, path.parent)
        keys = validate(RUN, data, lines, catalogue)
        sampling = _sampling(keys, lines)
        groups = _groups(keys, _Source(path, lines, catalogue))
    except LineError as error:
        raise PqtlsError(f"{path}, line {error.line}: {error}") from None
    with at(str(path)):
        name = keys.get("name") or free_name(path.stem)
    request = Request(
        name=name,
        groups=groups,
        excluded=tuple(keys.get("exclude", ())),
        server=ServerRequest.of_file(keys.get("server", {}), path),
        n_given="n" in keys,
        sampling=sampling,
        lanes=keys.get("lanes"),
        seed=keys.get("seed"),
        timeout_s=keys.get("timeout"),
        deadline_s=keys.get("deadline"),
        expect=keys.get("expect"),
    )
    return request, catalogue


@dataclass(frozen=True)
class _Source:
    path: Path
    lines: dict[Place, int]
    catalogue: Catalogue

    def entries(self, keys: dict[str, Any], place: Place, key: str) -> Iterator[tuple[Place, Any]]:
        """Of a list, each with its place. A single value has the place of its key."""
        for index, entry in enumerate(keys.get(key, ())):
            listed = (*place, key, index)
            yield listed if listed in self.lines else (*place, key), entry

    def line(self, place: Place) -> str:
        return f"{self.path}, line {self.lines[place]}"


def _with_axes(usual: Group, keys: dict[str, Any], place: Place, source: _Source) -> Group:
    """`usual`, with the values of the axes that stand at this place."""
    own: dict[str, Any] = {key: keys[key] for key in ("sweep", "client_sigs") if key in keys}
    if "links" in keys:
        entries = source.entries(keys, place, "links")
        own["links"] = tuple((source.line(spot), each) for spot, one in entries for each in one)
    elif keys.get("sweep") and usual.links is Group.links:
        own["links"] = ((source.line((*place, "sweep")), LinkSpec()),)
    for key, end in ((AXES[column].key, end) for column, end in CHAINS.items()):
        specs: list[ChainSpec] = []
        for where, asked in source.entries(keys, place, key):
            with at(f"{source.line(where)}: {key}"):
                specs += read_chains(source.catalogue, asked, source.path.parent, end)
        if specs:
            own[key] = tuple(specs)
    settings = {name: keys[axis.key] for name, axis in LISTED.items() if axis.key in keys}
    return replace(usual, settings=usual.settings | settings, **own)


def _groups(keys: dict[str, Any], source: _Source) -> tuple[Group, ...]:
    """All pairs that have no value of their own make one group, which comes first."""
    top = _with_axes(Group(), keys, (), source)
    crossed = Pairs(keys.get("kems"), keys.get("sigs"))
    if "pairs" not in keys:
        return (replace(top, pairs=(crossed,)),)
    plain = [crossed] if crossed.kems and crossed.sigs else []
    given = "kems" if crossed.kems else "sigs" if crossed.sigs else None
    if given and not plain and all({given, "pairs"} & own.keys() for own in keys["pairs"]):
        raise _uncrossed(given, source.lines[given,])
    groups = []
    for place, own in source.entries(keys, (), "pairs"):
        group = _with_axes(top, own, place, source)
        fixed = all(spec.sig for spec in group.chains)  # Such chains give the signature.
        pairs = _pairs(own, place, source, Pairs(crossed.kems, None if fixed else crossed.sigs))
        if own.keys() & AXIS_KEYS.keys() or not all(each.kems and each.sigs for each in pairs):
            groups.append(replace(group, pairs=pairs, place=source.line(place)))
        else:
            plain += pairs
    return (*[replace(top, pairs=tuple(plain))] * bool(plain), *groups)


def _pairs(keys: dict[str, Any], place: Place, source: _Source, usual: Pairs) -> tuple[Pairs, ...]:
    crossed = Pairs(keys.get("kems", usual.kems), keys.get("sigs", usual.sigs))
    if "pairs" not in keys:
        return (crossed,)
    given = [key for key in PAIR_KEYS if key in keys]
    if given and not (crossed.kems and crossed.sigs):
        raise _uncrossed(given[0], source.lines[*place, given[0]])
    return (*[crossed] * bool(given), *keys["pairs"])


def _uncrossed(given: str, line: int) -> LineError:
    missing = "sigs" if given == "kems" else "kems"
    return LineError(line, f"`{given}` has no `{missing}` to cross with. Add them, or remove it.")


def _sampling(keys: dict[str, Any], lines: dict[Place, int]) -> Sampling:
    precision, budget = keys.get("precision"), keys.get("budget")
    adaptive = precision is not None or budget is not None
    if "min_n" in keys and not adaptive:
        raise LineError(lines["min_n",], "`min_n` needs `precision` or `budget`. Use `n` alone.")
    n = keys.get("n", max(DEFAULT_CAP, keys.get("min_n", 0)) if adaptive else Sampling.n)
    usual_min_n = DEFAULT_MIN_N_FOR_PRECISION if budget is None and adaptive else Sampling.min_n
    min_n = keys.get("min_n", min(n, usual_min_n))
    if min_n > n:
        raise LineError(
            lines["min_n",], f"`min_n` is above the cap `n: {n}`. Lower it, or raise n."
        )
    return Sampling(n, min_n, precision, budget)
