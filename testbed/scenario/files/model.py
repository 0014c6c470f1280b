"""The keys of a scenario file, as a pydantic model."""

from decimal import Decimal
from functools import partial
from itertools import chain
from typing import Any, Literal, get_args

from pydantic import TypeAdapter

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import STATUSES, Kind
from pqtls.analysis.model.axes import AXES, SETTINGS
from pqtls.analysis.model.link import UNSHAPED, Link
from pqtls.testbed.scenario import request
from pqtls.testbed.scenario.files.forms import (
    Form,
    WithCatalogue,
    either,
    one_or_more,
    scalar,
    section,
    then,
)
from pqtls.testbed.scenario.values.address import read_address, read_name
from pqtls.testbed.scenario.values.links import LinkSpec, own_name, read_spec, read_specs
from pqtls.testbed.scenario.values.names import matching, select_algorithms, unique
from pqtls.testbed.scenario.values.parameters import PARAMETERS
from pqtls.testbed.scenario.values.settings import read_setting
from pqtls.testbed.scenario.values.text import free_name

_WORDS = one_or_more(scalar(str), commas=True)
SELECTOR_KEYS = {
    "family": (_WORDS, "One or more families, such as mlkem or falcon."),
    "level": (_WORDS, "One or more NIST levels."),
    "status": (_WORDS, f"One or more of {', '.join(reversed(STATUSES))}."),
}
_SELECTOR = section("Selector", SELECTOR_KEYS)


def _algorithms(kind: Kind) -> Form:
    item = either(
        then(_SELECTOR, WithCatalogue(lambda known, criteria: matching(known, kind, criteria))),
        scalar(WithCatalogue(lambda known, text: select_algorithms(known, kind, text)), str),
    )
    return then(one_or_more(item), lambda found: unique(chain(*found)))


def _setting(name: str) -> Form:
    read = WithCatalogue(partial(read_setting, name))
    item = scalar(read) if SETTINGS[name].size_range else scalar(read, str)
    return then(one_or_more(item), lambda found: tuple(chain(*found)))


PAIR_KEYS = {f"{kind}s": (_algorithms(kind), AXES[kind].help) for kind in get_args(Kind)}
_PAIRS = section("Pairs", PAIR_KEYS)


def _whole_pair(keys: dict[str, Any]) -> request.Pairs:
    if keys.keys() != PAIR_KEYS.keys():
        raise PqtlsError("An entry needs both keys, as in `{kem: mlkem768, sig: falcon512}`.")
    return request.Pairs(**keys)


def _link(keys: dict[str, Any]) -> list[LinkSpec]:
    own = {key: value for key, value in keys.items() if key in PARAMETERS}
    return [LinkSpec(keys.get("base", UNSHAPED), own, keys.get("name"))]


def _base(text: str) -> Link:
    if "=" in text:
        raise PqtlsError("This takes the name of a link. Give each parameter a key of its own.")
    return read_spec(text).base


LINK_KEYS = {
    "name": (scalar(own_name), "What the results call this link."),
    "base": (scalar(_base), "A named link to start from."),
} | {key: (scalar(parameter.read), parameter.help) for key, parameter in PARAMETERS.items()}
_LINK = either(then(section("Link", LINK_KEYS), _link), scalar(read_specs, str | None))

RANGE_KEYS = {
    "from": (scalar(str), "The first value."),
    "to": (scalar(str), "The upper limit, which no value exceeds."),
    "step": (scalar(str), "The distance from one value to the next."),
}
_RANGE = section("Range", RANGE_KEYS)


def _swept(key: str) -> Form:
    parameter = PARAMETERS[key]

    def expand(keys: dict[str, str]) -> list[Any]:
        if keys.keys() != RANGE_KEYS.keys():
            raise PqtlsError("A range needs `from`, `to` and `step`.")
        ends = [parameter.read(keys["from"]), parameter.read(keys["to"])]
        if not all(isinstance(end, int | float) for end in ends):
            raise PqtlsError("A range needs numbers. Give a list of values instead.")
        # A step of the MTU may be smaller than any MTU.
        read_step = request.read_count if isinstance(ends[0], int) else parameter.read
        stride = read_step(keys["step"]) or 0
        if stride and len({type(value) for value in (*ends, stride)}) > 1:
            raise PqtlsError("A range cannot mix packets and times. Give all three in one of them.")
        # In decimal, so that steps of 0.1 % end on 0.3 % exactly.
        first, last, step = (Decimal(str(v)) for v in (*ends, stride))
        if step == 0 or last < first:
            raise PqtlsError("A range goes upwards. Give a `step` above 0, and `to` above `from`.")
        count = int((last - first) / step) + 1
        if count > request.MAX_LINKS:
            raise PqtlsError(
                f"The range has {count:,} values, and the limit is {request.MAX_LINKS:,}. "
                "Raise `step`."
            )
        return [type(ends[0])(first + index * step) for index in range(count)]

    return either(then(_RANGE, expand), one_or_more(scalar(parameter.read), commas=True))


SWEEP_KEYS = {key: (_swept(key), parameter.help) for key, parameter in PARAMETERS.items()}

_TEXT = scalar(str, str)
CHAIN_KEYS = {
    "file": (
        _TEXT,
        "Certificates in PEM, DER or PKCS#7, with the leaf first, or a folder from `pqtls certs`.",
    ),
    "key": (_TEXT, "The leaf's private key, with no passphrase, unless it is in that file."),
    "root": (_TEXT, "The root to trust, or a bundle with it. The default is the chain's top."),
    "name": (
        scalar(free_name),
        "The results call the chain own:NAME. The default name is the file's stem.",
    ),
}
_CHAINS = one_or_more(either(section("Chain", CHAIN_KEYS), _TEXT))
SERVER_KEYS = {
    "address": (scalar(read_address, str), "HOST or HOST:PORT. The default port is 443."),
    "name": (scalar(read_name, str), "The name in its certificate. The default is HOST."),
    "ca": (_TEXT, "The roots to trust, as a path from this file. The default is the system's."),
    "client_cert": (_TEXT, "A client certificate and its intermediates, for mutual TLS."),
    "client_key": (_TEXT, "That certificate's private key, unless its file holds that too."),
}
_SERVER = either(
    section("Server", SERVER_KEYS), scalar(lambda text: {"address": read_address(text)}, str)
)
_DESCRIPTION = scalar(str), "A note for readers of the file."
_RULES = scalar(WithCatalogue(lambda known, text: request.read_expect(known, [text])), str)

# What the pairs are crossed with. The top level's are the defaults of every group.
AXIS_KEYS = {
    "links": (
        one_or_more(_LINK),
        "The links, as names, inline links or mappings. The default is none, which is unshaped.",
    ),
    "sweep": (
        either(section("Sweep", SWEEP_KEYS), scalar(lambda _: {}, Literal["none"] | None)),
        "Values of link parameters, applied to every link; or none.",
    ),
    **{axis.key: (_setting(name), axis.help) for name, axis in request.LISTED.items()},
    "client_sigs": (
        _algorithms("sig"),
        "The client's signature algorithms in mutual TLS. The default is the server's.",
    ),
    **{AXES[name].key: (_CHAINS, AXES[name].help) for name in request.CHAINS},
}
GROUP_KEYS = {
    "description": _DESCRIPTION,
    **PAIR_KEYS,
    "pairs": (
        one_or_more(then(_PAIRS, _whole_pair)),
        "The group's pairs, if they are not every KEM with every signature.",
    ),
    **AXIS_KEYS,
}
KEYS = {
    "name": (
        scalar(free_name),
        "The run's name, of up to 200 characters. The default is the file's stem.",
    ),
    "description": _DESCRIPTION,
    "algorithms": (
        one_or_more(_TEXT),
        "Folders with C sources of your own algorithms, as DIR or NAME=DIR, from this file.",
    ),
    **PAIR_KEYS,
    "pairs": (
        one_or_more(section("Group", GROUP_KEYS)),
        "Groups of pairs. Each is crossed on its own, and may have its own value of any axis.",
    ),
    "exclude": (
        one_or_more(then(_PAIRS, lambda keys: request.Pairs(**keys)), or_none=True),
        "Pairs to leave out of every group. A side that is not given means every algorithm.",
    ),
    **AXIS_KEYS,
    "server": (_SERVER, "Your own server, to measure instead of the lab's."),
    "n": (
        scalar(request.read_count),
        "The number of attempts for each cell, 100 by default. With precision or budget, the most.",
    ),
    "min_n": (
        scalar(request.read_count),
        "The fewest attempts that a cell gets with precision or budget.",
    ),
    "precision": (
        scalar(request.read_precision),
        "End a cell when half the 95 % interval of its median is this share of it, such as 2%.",
    ),
    "budget": (scalar(request.read_seconds), "End a cell after this much time, such as 5s."),
    "lanes": (
        scalar(request.read_lanes),
        "How many handshakes may overlap, from 1 to 64. The default, auto, goes by their CPU cost.",
    ),
    "seed": (
        scalar(request.read_seed),
        "Fixes the order of turns and the packet losses. By default, one is drawn and recorded.",
    ),
    "timeout": (
        scalar(request.read_seconds),
        "The time limit of one attempt, such as 30s. The default depends on the link.",
    ),
    "deadline": (
        scalar(request.read_seconds),
        "Give the share of connections that take longer than this, such as 2s.",
    ),
    "expect": (
        then(one_or_more(_RULES, or_none=True), lambda found: tuple(chain(*found))),
        "Rules that every cell must meet, such as `server_bytes<=8kB`. A miss gives exit status 1.",
    ),
}
SCENARIO: TypeAdapter[dict[str, Any]] = TypeAdapter(section("Scenario", KEYS))

OTHER_SPELLINGS = {
    **{
        axis.key: tuple(word for word in (axis.identifier, *axis.other_keys) if word != axis.key)
        for axis in AXES.values()
    },
    "algorithms": ("algorithm",),
    "pairs": ("pair", "groups", "group"),
    "exclude": ("excludes",),
    "sweep": ("sweeps",),
    "client_sigs": ("client_sig", "client_signature", "client_signatures"),
    "file": ("cert", "certificate"),
    "ca": ("ca_file",),
    "lanes": ("lane",),
    "expect": ("expects", "expectations"),
    "family": ("families",),
    "level": ("levels", "nist_level", "nist_levels"),
    "status": ("statuses",),
}
