"""Fits a scenario's links to a path whose packets are smaller than Ethernet's, such as a VPN."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.cell import Cell
from pqtls.analysis.model.link import Direction, Link
from pqtls.testbed.scenario.values.links import LinkSpec, read_spec
from pqtls.testbed.topology.findings import Finding

DEFAULT_BYTES = Direction().mtu_bytes
SMALLEST_BYTES = 576  # Of a link.


def judge_mtu(path_bytes: int, tried: bool = True) -> Finding:
    carrier = "path carries" if tried else "interfaces carry"
    text = f"The {carrier} packets of up to {path_bytes} bytes"
    if path_bytes < SMALLEST_BYTES:
        remedy = "Raise its MTU, or give another network's `address` in the hosts file"
        return Finding("problem", "MTU", f"{text}, and a run needs {SMALLEST_BYTES}. {remedy}.")
    if path_bytes < DEFAULT_BYTES:
        return Finding("ok", "MTU", f"{text}, so links get mtu={path_bytes}.")
    doubt = "" if tried else " at the interfaces; the path could not be tried"
    return Finding("ok", "MTU", f"{path_bytes} bytes{doubt}")


def fit_link(link: Link, path_bytes: int) -> Link:
    """The default MTU gives way to the path's. The link's name then says so, as it is another."""
    changes = {}
    for side, way in link.ways.items():
        if way.mtu_bytes > path_bytes:
            if way.mtu_bytes != DEFAULT_BYTES:
                raise PqtlsError(
                    f"The link {link.name} has an MTU of {way.mtu_bytes} bytes, but the path "
                    f"between the hosts carries only {path_bytes}. Ask for mtu={path_bytes} or "
                    "less, or leave mtu out."
                )
            changes[f"mtu_{side}"] = path_bytes
    if not changes:
        return link
    with suppress(PqtlsError):  # A name that the user chose is no list of settings.
        if (written := read_spec(link.name)).build() == link:
            return written.build(changes)
    return LinkSpec(link, name=link.name).build(changes)


def fit_cells(cells: Iterable[Cell], path_bytes: int) -> tuple[Cell, ...]:
    """Two cells that differed only in the MTU may become one."""
    fitted = (replace(cell, link=fit_link(cell.link, path_bytes)) for cell in cells)
    return tuple({cell.id: cell for cell in fitted}.values())
