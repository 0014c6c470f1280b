"""Reads `--hosts`: a YAML file, or CLIENT,SERVER. Every error names the file and the line."""

import ipaddress
import os
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.user_files import user_path
from pqtls.analysis.store.run_folder import public_names
from pqtls.testbed.engine.images.arch import MACHINES
from pqtls.testbed.scenario.files.document import LineError, YamlNode, parse, read_text
from pqtls.testbed.scenario.values.hosts import SERVER_PORTS, Host, Hosts, parse_destination
from pqtls.testbed.scenario.values.text import choose, fold, shown
from pqtls.testbed.scenario.values.units import amount, duration_ms, whole

ROLES = ("client", "server")
ARCHITECTURES = {name: arch for arch, machine in MACHINES.items() for name in (arch, machine)}
# From here up, Linux gives ports to outgoing connections, SSH's among them.
FIRST_EPHEMERAL_PORT = 32768
MAX_CORE = 4095
_EXAMPLE = "`client: pi@pi-a.local` and `server: pi@pi-b.local`"


def _address(text: str) -> str:
    try:
        address = ipaddress.IPv4Address(text.strip())
    except ValueError:
        raise PqtlsError(
            f"{shown(text)} is not an IPv4 address. Write one such as 10.0.0.2, with no mask."
        ) from None
    if address.is_loopback or address.is_unspecified or address.is_multicast:
        raise PqtlsError(f"The other host cannot reach {address}. Give the measured interface's.")
    return str(address)


def _governor(text: str) -> str:
    if not re.fullmatch(r"[a-z_]{1,15}", name := text.strip().lower()):
        raise PqtlsError(f"{shown(text)} is not a governor. Write one such as performance.")
    return name


def _cores(text: str) -> tuple[int, ...]:
    cores: set[int] = set()
    for part in text.split(","):
        found = re.fullmatch(r"\s*([0-9]{1,4})\s*(?:[-–]\s*([0-9]{1,4})\s*)?", part)
        if not found or not int(found[1]) <= int(found[2] or found[1]) <= MAX_CORE:
            raise PqtlsError(f"{shown(text)} is not a list of cores. Write 3, or 2,3, or 1-3.")
        cores.update(range(int(found[1]), int(found[2] or found[1]) + 1))
    return tuple(sorted(cores))


def _celsius(text: str) -> float:
    degrees = float(amount(text.replace("°", ""), ("c",)))
    if not 20 <= degrees <= 100:
        raise PqtlsError(f"{shown(text)} is not from 20 to 100 °C. Write one such as 60C.")
    return degrees


def _seconds(text: str) -> float:
    return duration_ms(text) / 1000


# Each key's field, and its reader.
Keys = Mapping[str, tuple[str, Callable[[str], Any]]]
_EITHER_LEVEL: Keys = {
    "governor": ("governor", _governor),
    "cores": ("cores", _cores),
    "cool_to": ("cool_to_c", _celsius),
}
_OF_A_HOST: Keys = {
    "ssh": ("ssh", parse_destination),
    "address": ("address", _address),
    "arch": ("arch", lambda text: ARCHITECTURES[choose("architecture", text, ARCHITECTURES)]),
    **_EITHER_LEVEL,
}
_OF_BOTH: Keys = {
    "port": ("port", lambda text: whole(text, 1024, FIRST_EPHEMERAL_PORT - SERVER_PORTS - 1)),
    "retry": ("retry_s", _seconds),
    "cool_for": ("cool_for_s", _seconds),
}


def read_hosts(text: str) -> Hosts:
    path = user_path(text)
    if "," in text and not os.path.exists(path):  # noqa: PTH110 (nor does this)
        names = text.split(",")
        if len(names) != len(ROLES):
            raise PqtlsError(f"HOSTS names {len(names)} hosts. Write two: CLIENT,SERVER.")
        client, server = map(Host, ROLES, map(parse_destination, names))
        return _checked(Hosts(client, server))
    if not text or not os.path.exists(path):  # noqa: PTH110
        raise PqtlsError(
            f"HOSTS is {shown(text)}, and there is no such file. Name a hosts file, or two hosts "
            "with a comma between: pi@pi-a.local,pi@pi-b.local."
        )
    try:
        return _checked(parse_hosts(read_text(path)))
    except LineError as error:
        raise PqtlsError(f"{path}, line {error.line}: {error}") from None


def read_any_hosts(text: str | None) -> tuple[tuple[Host, ...], float]:
    """For work that needs no second host: the distinct hosts, and `cool_for`. One is enough."""
    if text is None:
        return (Host("host"),), Hosts.cool_for_s
    if text and not (re.search(r",|(?<![:/])/(?!/)|\.ya?ml$", text) or os.path.exists(text)):  # noqa: PTH110
        return (Host("host", parse_destination(text)),), Hosts.cool_for_s
    hosts = read_hosts(text)
    return (hosts.client, hosts.server)[: 1 if hosts.one_machine else 2], hosts.cool_for_s


def parse_hosts(text: str) -> Hosts:
    if not re.search(r"^\s*[^\s#.-]", text, re.MULTILINE):
        raise LineError(1, f"The file names no hosts. It needs lines such as {_EXAMPLE}.")
    root = parse(text)
    entries = _entries(root, (*ROLES, *_OF_BOTH, *_EITHER_LEVEL))
    shared = _fields(entries, _EITHER_LEVEL)
    hosts = []
    for role in ROLES:
        if role not in entries:
            raise LineError(root.line, f"`{role}` is missing. Write lines such as {_EXAMPLE}.")
        node = entries[role]
        own = {"ssh": node} if node.entries is None else _entries(node, _OF_A_HOST)
        if "ssh" not in own:
            raise LineError(node.line, f"`{role}` needs `ssh:`, with a destination or `local`.")
        hosts.append(Host(role, **shared | _fields(own, _OF_A_HOST)))
    return Hosts(hosts[0], hosts[1], **_fields(entries, _OF_BOTH))


def _entries(node: YamlNode, known: Collection[str]) -> dict[str, YamlNode]:
    if node.entries is None:
        raise LineError(
            node.line, f"Keys belong here, such as {_EXAMPLE}, with a space after each colon."
        )
    entries: dict[str, YamlNode] = {}
    for word, value in node.entries:
        try:
            key = choose("key", word.text, known)
        except PqtlsError as error:
            misplaced = fold(word.text) in map(fold, _OF_A_HOST)
            fix = f"`{word.text}` belongs under `client:` or `server:`, indented, beside `ssh:`."
            raise LineError(word.line, fix if misplaced else str(error)) from None
        if key in entries:
            raise LineError(word.line, f"`{key}` is repeated. Keep one.")
        entries[key] = value
    return entries


def _fields(entries: Mapping[str, YamlNode], keys: Keys) -> dict[str, Any]:
    fields = {}
    for key, node in entries.items():
        if key not in keys:
            continue
        text = ",".join(item.text for item in node.items or ()) if key == "cores" else ""
        if not (text := text or node.text.strip()):
            raise LineError(node.line, f"`{key}` needs one value.")
        field, read = keys[key]
        try:
            fields[field] = read(text)
        except PqtlsError as error:
            raise LineError(node.line, f"{key}: {error}") from None
    return fields


def _checked(hosts: Hosts) -> Hosts:
    client, server = (Host(role, cool_to_c=hosts.client.cool_to_c) for role in ROLES)
    if hosts.one_machine and hosts != Hosts(client, server, cool_for_s=hosts.cool_for_s):
        raise PqtlsError(
            "With `local` at both ends the run takes the one-machine lab, whose only settings are "
            "one `cool_to` and `cool_for`. Remove the others, or name another host."
        )
    if hosts.client.ssh and hosts.client.ssh == hosts.server.ssh:
        raise PqtlsError(
            f"Client and server are both {hosts.client.login}. Name two hosts, or run pqtls on "
            "that one without HOSTS."
        )
    if hosts.one_machine or hosts.client.name != hosts.server.name:
        return hosts
    first, second = public_names(hosts.client.login, hosts.server.login)
    client, server = replace(hosts.client, alias=first), replace(hosts.server, alias=second)
    return replace(hosts, client=client, server=server)
