"""A run's scenario file as a request. Every error names the file and the line."""

from pathlib import Path
from typing import Any

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import Catalogue, shipped_catalogue
from pqtls.analysis.model.axes import AXES
from pqtls.analysis.model.cell import ChainSpec
from pqtls.analysis.model.manifest import ENDS, End, Sampling
from pqtls.testbed.scenario.files.document import LineError, parse, read_text
from pqtls.testbed.scenario.files.keys import RUN, Place, to_data, validate
from pqtls.testbed.scenario.own_server import ServerRequest
from pqtls.testbed.scenario.request import CHAINS, LISTED, CatalogueWith, Group, Request
from pqtls.testbed.scenario.values.chains import read_chains
from pqtls.testbed.scenario.values.text import at, free_name

DEFAULT_CAP = 1000
# A median has no 95 % order-statistic interval below 6 attempts, and a shaky one just above.
DEFAULT_MIN_N_FOR_PRECISION = 10


def read_request(path: Path, catalogue_with: CatalogueWith) -> tuple[Request, Catalogue]:
    lines: dict[Place, int] = {}
    try:
        data = to_data(RUN, parse(read_text(path)), lines)
        # The other keys may name what is in these folders.
        first = {key: value for key, value in data.items() if key == "algorithms"}
        folders = validate(RUN, first, lines, shipped_catalogue()).get("algorithms", ())
        catalogue = catalogue_with(folders, path.parent)
        keys = validate(RUN, data, lines, catalogue)
        groups, sampling = _groups(keys, lines), _sampling(keys, lines)
    except LineError as error:
        raise PqtlsError(f"{path}, line {error.line}: {error}") from None
    with at(str(path)):
        name = keys.get("name") or free_name(path.stem)
    links = tuple(
        (f"{path}, line {lines.get(('links', index), lines['links',])}", spec)
        for index, specs in enumerate(keys.get("links", ()))
        for spec in specs
    )
    if not links and "sweep" in keys:
        links = ((f"{path}, line {lines['sweep',]}", Request.links[0][1]),)
    chains: dict[End, list[ChainSpec]] = {end: [] for end in ENDS}
    for key, end in ((AXES[column].key, end) for column, end in CHAINS.items()):
        for index, asked in enumerate(keys.get(key, ())):
            with at(f"{path}, line {lines.get((key, index), lines[key,])}: {key}"):
                chains[end] += read_chains(catalogue, asked, path.parent, end)
    request = Request(
        name=name,
        groups=groups,
        excluded=tuple(keys.get("exclude", ())),
        links=links or Request.links,
        sweep=keys.get("sweep", {}),
        settings={name: keys[axis.key] for name, axis in LISTED.items() if axis.key in keys},
        client_sigs=keys.get("client_sigs", ()),
        chains=tuple(chains["server"]) or Request.chains,
        client_chains=tuple(chains["client"]),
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


def _groups(keys: dict[str, Any], lines: dict[Place, int]) -> tuple[Group, ...]:
    crossed = Group(keys.get("kems"), keys.get("sigs"))
    if "pairs" not in keys:
        return (crossed,)
    if crossed == Group():
        return tuple(keys["pairs"])
    if not (crossed.kems and crossed.sigs):
        given, missing = ("kems", "sigs") if crossed.kems else ("sigs", "kems")
        raise LineError(
            lines[given,], f"`{given}` has no `{missing}` to cross with. Add them, or remove it."
        )
    return (crossed, *keys["pairs"])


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
