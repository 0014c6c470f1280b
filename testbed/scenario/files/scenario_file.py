"""A scenario file as a request. Every error names the file and the line."""

import itertools
from collections.abc import Collection
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import Catalogue, shipped_catalogue
from pqtls.analysis.model.axes import SETTINGS
from pqtls.analysis.model.manifest import Sampling
from pqtls.analysis.model.mode import MODES
from pqtls.certs.profiles import PROFILES
from pqtls.testbed.scenario.files import model
from pqtls.testbed.scenario.files.document import LineError, YamlNode, parse, read_text
from pqtls.testbed.scenario.files.model import SCENARIO
from pqtls.testbed.scenario.own_server import ServerRequest
from pqtls.testbed.scenario.request import LISTED, CatalogueWith, Group, Request
from pqtls.testbed.scenario.values.chains import read_chains
from pqtls.testbed.scenario.values.parameters import OTHER_WORDS, PARAMETERS
from pqtls.testbed.scenario.values.text import at, fold, free_name, is_none, shown, unknown
from pqtls.testbed.scenario.values.units import comma_in_number, looks_cut

DEFAULT_CAP = 1000
# A median has no 95 % order-statistic interval below 6 attempts, and a shaky one just above.
DEFAULT_MIN_N_FOR_PRECISION = 10
Place = tuple[str | int, ...]

_KEYS_UNDER: dict[str, Collection[str]] = {
    "": model.KEYS,
    "kems": model.SELECTOR_KEYS,
    "sigs": model.SELECTOR_KEYS,
    "client_sigs": model.SELECTOR_KEYS,
    "chains": model.CHAIN_KEYS,
    "server": model.SERVER_KEYS,
    "pairs": model.PAIR_KEYS,
    "exclude": model.PAIR_KEYS,
    "links": model.LINK_KEYS,
    "sweep": model.SWEEP_KEYS,
} | dict.fromkeys(PARAMETERS, model.RANGE_KEYS)
_SIZE_KEYS = [axis.key for axis in SETTINGS.values() if axis.size_range]
_EXAMPLES = {
    "": "kems: mlkem768",
    "pairs": "{kem: mlkem768, sig: falcon512}",
    "exclude": "{kem: mlkem768, sig: falcon512}",
    "sweep": "loss: [0%, 1%, 3%]",
}


def to_data(node: YamlNode, lines: dict[Place, int], place: Place = (), under: str = "") -> Any:
    """The YAML tree as plain data, in the keys' one spelling. `lines` gets each place's line."""
    lines.setdefault(place, node.line)
    if node.items is not None and under not in ("", "sweep"):
        _check_commas(node.items, under)
        if under not in _EXAMPLES or isinstance(place[-1], str):
            return [to_data(item, lines, (*place, i), under) for i, item in enumerate(node.items)]
    if node.entries is None:
        if not node.text.strip() and node.items is None and under not in ("", "description"):
            raise LineError(lines[place], f"`{under}` has no value. Give one, or remove it.")
        if under in _EXAMPLES:
            raise LineError(
                node.line,
                f"Keys with values belong here, such as `{_EXAMPLES[under]}`, "
                "with a space after each colon.",
            )
        return node.text
    if under in ("modes", "chains") and node.entries:
        word, value = node.entries[0]
        if fold(word.text) in map(fold, (*MODES, *PROFILES)) and value.text:
            joined = shown(f"{word.text}:{value.text}")
            raise LineError(word.line, f"Write {joined}, with no space after the colon.")
    if under not in _KEYS_UNDER:
        raise LineError(lines[place], f"`{under}` takes no keys of its own. Check the indentation.")
    _check_commas([part for entry in node.entries for part in entry], "")
    data = {}
    for word, value in node.entries:
        key = _key(word, under)
        if key in data:
            raise LineError(
                word.line,
                f"`{key}` is repeated: it also stands on line {lines[*place, key]}. "
                "Keep one; several values go in one list.",
            )
        lines[*place, key] = word.line
        data[key] = to_data(value, lines, (*place, key), key)
    return data


def _key(word: YamlNode, under: str) -> str:
    known, wanted = _KEYS_UNDER[under], fold(word.text)
    for key in known:
        if wanted in map(fold, (key, *model.OTHER_SPELLINGS.get(key, ()))):
            return key
    if under == "" and wanted in map(fold, PARAMETERS):
        fix = "It belongs under `links:` or `sweep:`."
    elif under != "" and wanted in map(fold, model.KEYS):
        fix = "It belongs at the top level: remove its indentation."
    elif "rtt" in known and wanted in OTHER_WORDS:
        fix = f"Use {OTHER_WORDS[wanted]}."
    elif ":" in word.text:
        fix = "Put a space after the colon."
    else:
        raise LineError(word.line, str(unknown("key", word.text, known)))
    raise LineError(word.line, f"Unknown key {shown(word.text)}. {fix}")


def _check_commas(nodes: list[YamlNode], under: str) -> None:
    """Inside brackets a comma ends a value, so YAML quietly cuts `0,5%` and `4g,loss=1%` in two."""
    for one, other in itertools.pairwise(nodes):
        if not (one.span and other.span):
            continue
        touching = one.span[1] + 1 == other.span[0]
        if touching and looks_cut(one.text, other.text, sizes=under in _SIZE_KEYS):
            raise LineError(one.line, str(comma_in_number(f"{one.text},{other.text}")))
        key, equals, _ = other.text.partition("=")
        separate = is_none(one.text) or fold(one.text).startswith(fold(key) + "=")
        if under == "links" and equals and not separate:
            raise LineError(
                one.line,
                f"Are {shown(one.text)} and {shown(other.text)} one link or two? Inside [ ], put "
                "each link in quotes; or give each a line that starts with `- `.",
            )


def read_request(path: Path, catalogue_with: CatalogueWith) -> tuple[Request, Catalogue]:
    lines: dict[Place, int] = {}
    try:
        data = to_data(parse(read_text(path)), lines)
        # The other keys may name what is in these folders.
        first = {key: value for key, value in data.items() if key == "algorithms"}
        folders = _validate(first, lines, shipped_catalogue()).get("algorithms", ())
        catalogue = catalogue_with(folders, path.parent)
        keys = _validate(data, lines, catalogue)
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
    chains = []
    for index, asked in enumerate(keys.get("chains", ())):
        with at(f"{path}, line {lines.get(('chains', index), lines['chains',])}: chains"):
            chains += read_chains(catalogue, asked, path.parent)
    request = Request(
        name=name,
        groups=groups,
        excluded=tuple(keys.get("exclude", ())),
        links=links or Request.links,
        sweep=keys.get("sweep", {}),
        settings={name: keys[axis.key] for name, axis in LISTED.items() if axis.key in keys},
        client_sigs=keys.get("client_sigs", ()),
        chains=tuple(chains) or Request.chains,
        server=ServerRequest.of_file(keys.get("server", {}), path),
        n_given="n" in keys,
        sampling=sampling,
        lanes=keys.get("lanes"),
        seed=keys.get("seed"),
        timeout_s=keys.get("timeout"),
    )
    return request, catalogue


def _validate(data: Any, lines: dict[Place, int], catalogue: Catalogue) -> dict[str, Any]:
    try:
        return SCENARIO.validate_python(data, context=catalogue)
    except ValidationError as errors:
        found = []
        for error in errors.errors(include_url=False):
            # pydantic's path also has steps that are not in the file, as into a list of one.
            place: Place = ()
            for step in error["loc"]:
                place = (*place, step) if (*place, step) in lines else place
            key = [step for step in place if isinstance(step, str)][-1]
            found.append((lines[place], f"{key}: {error['msg'].removeprefix('Value error, ')}"))
        raise LineError(*min(found, key=lambda entry: entry[0])) from None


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
