"""The part of `run.json` that says where a run took place: hosts, images and providers."""

import re
from dataclasses import asdict
from importlib.metadata import version

from pqtls.analysis.run_folder import Manifest
from pqtls.testbed.engine import Engine
from pqtls.testbed.image import Image
from pqtls.testbed.node import Node
from pqtls.testbed.provider import Providers

_DESCRIBE = """dpkg-query --show --showformat='${Package}\\t${Version}\\n'
printf 'liboqs\\t%s\\n\\n' "$(cat /usr/local/share/doc/liboqs/VERSION)"
cat /proc/cpuinfo
"""
_MAIN_PACKAGES = ("openssl", "nginx", "liboqs", "tshark", "iproute2")


def describe_setup(engine: Engine, image: Image, toolbox: Node, providers: Providers) -> Manifest:
    listing, _, cpuinfo = toolbox.run("sh", "-c", _DESCRIBE).decode().partition("\n\n")
    packages = dict(line.split("\t") for line in listing.splitlines())
    model = re.search(r"^(?:model name|Model)\s*: (.*)$", cpuinfo, re.MULTILINE)
    host = {
        "name": "local",
        "cpu": model[1] if model else "",
        "cpus": engine.cpus,
        "memory_bytes": engine.memory_bytes,
        "architecture": engine.architecture,
        "kernel": engine.kernel,
        "os": engine.os,
        "docker": engine.version,
        "compose": engine.compose_version,
    }
    ends = {"client": providers.client, "server": providers.server}
    return {
        "versions": {"pqtls": version("pqtls"), **{n: packages[n] for n in _MAIN_PACKAGES}},
        "images": dict.fromkeys(ends, asdict(image)),
        "providers": {
            end: {"description": provider.description, "sha256": provider.sha256 or None}
            for end, provider in ends.items()
        },
        "hosts": dict.fromkeys(ends, host),
        "packages": packages,
    }
