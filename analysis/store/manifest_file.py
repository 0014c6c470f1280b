"""Writes `run.json`, and reads it in any format version."""

import json
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import is_dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.link import Direction, Link
from pqtls.analysis.model.manifest import (
    ENDS,
    FORMAT_VERSION,
    PROOFS,
    CellNote,
    Manifest,
    Sampling,
    Survey,
)
from pqtls.analysis.store.run_folder import public_names, replacing

if TYPE_CHECKING:
    from pydantic import TypeAdapter, ValidationError

_BY_END = ("hosts", "images", "providers")
_SHARD = re.compile(r"[1-9][0-9]{0,5}/[1-9][0-9]{0,5}")

T = TypeVar("T")
M = TypeVar("M", bound=Manifest)


@cache
def adapter(kind: type) -> "TypeAdapter[Any]":
    from pydantic import TypeAdapter  # It would hold up the start of a run's containers.

    return TypeAdapter(kind)


def to_data(manifest: object) -> Any:
    return adapter(cast(type, type(manifest))).dump_python(manifest, mode="json")


def from_data(kind: type[T], data: object) -> T:
    """The reverse of `to_data`. Its ValueError names the first fault."""
    from pydantic import ValidationError

    try:
        # Only from JSON does strict pydantic make a dataclass of a dict.
        manifest: T = adapter(cast(type, kind)).validate_json(json.dumps(data), strict=True)
    except ValidationError as error:
        raise ValueError(first_fault(error)) from error
    return manifest


def write_json(path: Path, data: object) -> None:
    with replacing(path) as file:
        file.write(json.dumps(data, indent=1) + "\n")


def write_manifest(folder: Path, manifest: Manifest) -> None:
    data = to_data(manifest)
    if own := manifest.scenario.server:  # What is not known of it is written as null.
        for key in _BY_END:
            data[key]["server"] = dict.fromkeys(data[key]["client"])
        data["hosts"]["server"]["name"] = own.address
    else:
        del data["server"], data["scenario"]["server"]
    order = sorted(data, key=lambda key: isinstance(data[key], dict | list))  # Short ones first.
    write_json(folder / manifest.file, {key: data[key] for key in order})


def read_manifest(folder: Path) -> Manifest:
    return read_manifest_as(Manifest, folder)


def read_manifest_as(kind: type[M], folder: Path) -> M:
    path = folder / kind.file
    data = _read_json(path)
    # What keeps a migration from working is named by the validation.
    with suppress(LookupError, TypeError, AttributeError):
        leave_out_private_names(data)
    with suppress(LookupError, TypeError, AttributeError):
        _leave_out_own_server(data)
    try:
        manifest = from_data(kind, data)
    except ValueError as error:
        fault = str(error)
    except PqtlsError as error:
        raise PqtlsError(f"{path}: {error}") from error
    else:
        if not (fault := _contradiction(manifest, data)):
            return manifest
    raise PqtlsError(
        f"{path} is damaged: {fault}. Restore it from a copy: nothing can make it again."
    )


def first_fault(error: "ValidationError") -> str:
    first = error.errors()[0]
    key = ".".join(map(str, first["loc"]))
    if first["type"] == "missing":
        return f"it lacks `{key}`"
    if first["type"] == "unexpected_keyword_argument":
        return f"it has the unknown key `{key}`"
    return f"`{key}`: {first['msg'][0].lower()}{first['msg'][1:]}"


def _runs_within(folder: Path) -> str:
    """A remedy, if the user has named the folder that holds their runs."""
    runs = sorted(path.parent for path in folder.glob(f"*/{Manifest.file}"))
    if not (runs := runs or sorted(folder.glob("*.zip"))):
        return ""
    newest = shlex.quote(str(runs[-1]))
    if len(runs) == 1:
        return f"{folder} is no run, but holds one. Name that: {newest}"
    return (
        f"{folder} is no run, but holds {len(runs):,}. Name those that you mean, such as {newest}"
    )


def _read_json(path: Path) -> dict[str, Any]:
    remedy = "Name the folder that a run printed, such as results/<time>-<name>."
    try:
        data = json.loads(path.read_bytes())
    except OSError as error:
        remedy = _runs_within(path.parent) or remedy
        raise PqtlsError(f"Cannot read {path}: {error.strerror}. {remedy}") from error
    except (ValueError, RecursionError):
        data = None
    if not (
        isinstance(data, dict)
        and isinstance(data.get("format_version"), int)
        and data["format_version"] >= 1
        and data.get("tool") == "pqtls"
    ):
        raise PqtlsError(
            f"{path} is damaged, or is not from pqtls. Restore it from a copy, or "
            "name the folder that a run printed."
        )
    if data["format_version"] > FORMAT_VERSION:
        raise PqtlsError(
            f"{path.parent} has format version {data['format_version']}, and this pqtls reads up "
            f"to {FORMAT_VERSION}. Upgrade pqtls."
        )
    return data


def leave_out_private_names(data: dict[str, Any]) -> None:
    """Format 1 kept the SSH user in the hosts' names, and the path of a chain in a warning."""
    hosts = [data["hosts"][end] for end in ENDS]
    users = {host["name"].rpartition("@")[0] for host in hosts} - {""}

    def public(text: str) -> str:
        for user in sorted(users, key=len, reverse=True):
            text = text.replace(f"{user}@", "")
        return re.sub(r"^.*/(?=[^/]* comes without its root)", "", text)

    for host, name in zip(hosts, public_names(*(host["name"] for host in hosts)), strict=True):
        host.update({key: public(text) for key, text in host.items() if isinstance(text, str)})
        host["name"] = name
    data["warnings"][:] = map(public, data["warnings"])


def _leave_out_own_server(data: dict[str, Any]) -> None:
    """Drops its nulls. Format 1 did not record that it gives none of the optional proofs, nor
    that Docker Desktop is a proxy.
    """
    if data.get("server") or data["scenario"].get("server"):
        for key in _BY_END:
            data[key].pop("server", None)
        for cell in data["cells"]:
            cell.setdefault("proofs_not_made", list(PROOFS))
        if (system := data["hosts"]["client"]["os"]) == "Docker Desktop":
            data["server"].setdefault("proxy", system)


def _absent_keys(value: Any, data: Any, path: str = "") -> Iterator[str]:
    """Those whose defaults serve the code that makes a manifest, and must not fill a gap in one."""
    if isinstance(value, CellNote):
        yield from (path + key for key in ("mode", "chain") if key not in data)
    elif is_dataclass(value) or isinstance(value, dict | list):
        parts = vars(value) if is_dataclass(value) else value
        for key, part in parts.items() if isinstance(parts, dict) else enumerate(parts):
            if isinstance(key, int) or key in data:
                yield from _absent_keys(part, data[key], f"{path}{key}.")
            # Runs from before outages in time lack `burst_ms`, and its default is what they had.
            elif isinstance(value, Link | Direction | Sampling | Survey) and key != "burst_ms":
                yield path + key


def _contradiction(manifest: Manifest, data: dict[str, Any]) -> str:
    """What is wrong besides the types."""
    if absent_key := next(_absent_keys(manifest, data), None):
        return f"it lacks `{absent_key}`"
    if bool(manifest.server) != bool(manifest.scenario.server):
        return f"it lacks `{'scenario.' * bool(manifest.server)}server`"
    for key in _BY_END:
        for end in ENDS[: 1 if manifest.server else None]:
            if end not in getattr(manifest, key):
                return f"it lacks `{key}.{end}`"
    if absent := {cell.link for cell in manifest.cells} - manifest.scenario.links.keys():
        return f"`scenario.links` lacks {min(absent)}"
    if manifest.shard is not None and not _SHARD.fullmatch(manifest.shard):
        return "`shard` is not I/N"
    if not all(manifest.calibration.values()):
        return "`calibration` has a link with no record"
    return ""
