"""A stored run as a request. Anybody may have written it, so it is read as typed text is."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import AS_SHIPPED, Algorithm, Catalogue, Kind
from pqtls.analysis.model.cell import Cell, ChainSpec
from pqtls.analysis.model.manifest import End, Manifest, Sampling
from pqtls.testbed.scenario import request
from pqtls.testbed.scenario.cells import cross
from pqtls.testbed.scenario.request import LISTED, Group, Pairs, Request
from pqtls.testbed.scenario.stored.groups import Product, is_own_chain
from pqtls.testbed.scenario.stored.text import run_keys
from pqtls.testbed.scenario.values.chains import read_profile
from pqtls.testbed.scenario.values.links import LinkSpec, checked_link
from pqtls.testbed.scenario.values.names import find_algorithm
from pqtls.testbed.scenario.values.settings import read_setting
from pqtls.testbed.scenario.values.text import at, free_name, shown

OwnChains = Mapping[End, Mapping[str, ChainSpec]]  # The user's, as given again, by their names.


def stored_request(
    manifest: Manifest, products: Sequence[Product], catalogue: Catalogue, own: OwnChains
) -> Request:
    keys = run_keys(manifest) | {"min_n": manifest.scenario.sampling.min_n}

    def read(key: str, reader: Callable[[str], Any]) -> Any:
        with at(key):
            return reader(str(keys[key])) if key in keys else None

    sampling = Sampling(
        read("n", request.read_count),
        read("min_n", request.read_count),
        read("precision", request.read_precision),
        read("budget", request.read_seconds),
    )
    if sampling.min_n > sampling.n and (sampling.precision_percent or sampling.budget_s):
        raise PqtlsError("`min_n` is above `n`.")
    return Request(
        name=free_name(manifest.scenario.name),
        groups=_groups(manifest, products, catalogue, own),
        n_given=True,
        sampling=sampling,
        lanes=read("lanes", request.read_lanes),
        seed=read("seed", request.read_seed),
        timeout_s=read("timeout", request.read_seconds),
        deadline_s=read("deadline", request.read_seconds),
    )


def _groups(
    manifest: Manifest, products: Sequence[Product], catalogue: Catalogue, own: OwnChains
) -> tuple[Group, ...]:
    @cache  # Groups that share this tuple share their links.
    def links(names: tuple[str, ...]) -> tuple[tuple[str, LinkSpec], ...]:
        return tuple(map(link, names))

    @cache
    def link(name: str) -> tuple[str, LinkSpec]:
        with at(place := f"The link {shown(name)}"):
            return place, LinkSpec(checked_link(name, manifest.scenario.links[name]), name=name)

    def algorithms(kind: Kind, names: Sequence[str]) -> tuple[Algorithm, ...]:
        return tuple(
            AS_SHIPPED
            if (kind, name) == ("kem", AS_SHIPPED.name)
            else find_algorithm(catalogue, kind, name)
            for name in names
        )

    def chain(end: End, name: str, sigs: Sequence[str]) -> ChainSpec:
        """Never by `read_chains`, which would open a file of that name."""
        if not is_own_chain(name):
            return read_profile(catalogue, name)
        if name not in own[end]:
            raise PqtlsError(f"It has no fingerprint of the chain {shown(name)}.")
        free_name(name.partition(":")[2])
        spec = own[end][name]
        if spec.sig and spec.sig.name not in sigs:
            raise PqtlsError(
                f"The chain {name} had a leaf for {shown(sigs[0])}, and the one that is given has "
                f"a leaf for {spec.sig.name}. Give the original's chain."
            )
        return spec

    def group(product: Product) -> Group:
        of_clients = (
            product["client_chain"] if product["client_chain"] != (Cell.client_chain,) else ()
        )
        modes = (read_setting("mode", catalogue, text)[0] for text in product["mode"])
        client_sigs = [mode.algorithm("mutual") for mode in modes]
        return Group(
            pairs=(Pairs(algorithms("kem", product["kem"]), algorithms("sig", product["sig"])),),
            links=links(product["link"]),
            sweep=unswept,
            chains=tuple(chain("server", name, product["sig"]) for name in product["chain"]),
            client_chains=tuple(chain("client", name, client_sigs) for name in of_clients),
            settings={
                name: tuple(
                    v for text in product[name] for v in read_setting(name, catalogue, text)
                )
                for name in LISTED
                if name in product
            },
        )

    unswept: dict[str, list[Any]] = {}
    return tuple(map(group, products))


def stored_cells(manifest: Manifest, asked: Request, catalogue: Catalogue) -> tuple[Cell, ...]:
    """Exactly the manifest's, in its order."""
    cells, ids = {cell.id: cell for cell in cross(asked, catalogue)}, manifest.scenario.cells
    if odd := cells.keys() ^ set(ids):
        raise PqtlsError(
            f"Its cells cannot be made again: see {shown(min(odd))}. Restore the file from a copy."
        )
    return tuple(cells[cell_id] for cell_id in dict.fromkeys(ids))
