"""The part of `run.json` that says where a run took place: hosts, images and providers."""

import re
from collections.abc import Mapping
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

from pqtls.analysis.store.run_folder import Manifest
from pqtls.testbed.engine.docker import Engine
from pqtls.testbed.engine.images.answers import ask_once
from pqtls.testbed.engine.images.image import Image
from pqtls.testbed.engine.node import Node
from pqtls.testbed.sensors.monitor import nearest
from pqtls.testbed.stacks.provider import Providers

_LIST_PACKAGES = """dpkg-query --show --showformat='${Package}\\t${Version}\\n'
printf 'liboqs\\t%s\\n' "$(cat /usr/local/share/doc/liboqs/VERSION)"
ls /usr/local/share/doc/ascon 2>/dev/null | sed -n 's/^ascon-aead-/ascon-aead\\t/p'
"""
_MAIN_PACKAGES = ("openssl", "nginx", "liboqs", "tshark", "iproute2")


def look_inside(container: Node) -> tuple[dict[str, str], str]:
    """The image's packages with their versions, and the text of /proc/cpuinfo."""
    said = container.run("sh", "-c", f"{_LIST_PACKAGES}echo; cat /proc/cpuinfo")
    listing, _, cpuinfo = said.decode().partition("\n\n")
    return _packages(listing), cpuinfo


def _packages(listing: str) -> dict[str, str]:
    return dict(line.split("\t") for line in listing.splitlines())


def describe_host(name: str, engine: Engine, cpuinfo: str) -> dict[str, Any]:
    model = re.search(r"^(?:model name|Model)\s*: (.*)$", cpuinfo, re.MULTILINE)
    return {
        "name": name,
        "cpu": model[1] if model else "",
        "cpus": engine.cpus,
        "memory_bytes": engine.memory_bytes,
        "architecture": engine.architecture,
        "kernel": engine.kernel,
        "os": engine.os,
        "docker": engine.version,
        "compose": engine.compose_version or None,
    }


def describe_ends(
    hosts: Mapping[str, Mapping[str, Any]],
    images: Mapping[str, Image],
    providers: Providers,
    packages: Mapping[str, str],
) -> Manifest:
    """`packages` are those of the client's image."""
    ends = {"client": providers.client, "server": providers.server}
    return {
        "versions": {"pqtls": version("pqtls"), **{n: packages[n] for n in _MAIN_PACKAGES}},
        "images": {end: asdict(images[end]) for end in ends},
        "providers": {
            end: {"description": provider.description, "sha256": provider.sha256 or None}
            for end, provider in ends.items()
        },
        "hosts": hosts,
        "packages": packages,
    }


def describe_setup(engine: Engine, image: Image, toolbox: Node, providers: Providers) -> Manifest:
    """Of a run on one machine."""
    packages = _packages(ask_once(toolbox, image.id, "sh", "-c", _LIST_PACKAGES).decode())
    cpuinfo = nearest(engine, toolbox).run("cat", "/proc/cpuinfo").decode()
    ends = ("client", "server")
    hosts = dict.fromkeys(ends, describe_host("local", engine, cpuinfo))
    return describe_ends(hosts, dict.fromkeys(ends, image), providers, packages)
