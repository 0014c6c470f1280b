"""The part of `run.json` that says where a run took place: hosts, images and providers."""

import re
from collections.abc import Sequence
from importlib.metadata import version

from pqtls.analysis.model.manifest import ENDS, Environment, HostNote, Image, ProviderNote
from pqtls.testbed.engine.cache import ask_once
from pqtls.testbed.engine.containers import Containers
from pqtls.testbed.engine.docker import Engine, ensure_engine
from pqtls.testbed.engine.node import Node
from pqtls.testbed.scenario.values.hosts import LOCAL
from pqtls.testbed.sensors.monitor import engine_host
from pqtls.testbed.stacks.provider import Providers

_LIST_PACKAGES = """dpkg-query --show --showformat='${Package}\\t${Version}\\n'
for name in liboqs ngtcp2 nghttp3; do
    printf '%s\\t%s\\n' $name "$(cat /usr/local/share/doc/$name/VERSION)"
done
ls /usr/local/share/doc/ascon 2>/dev/null | sed -n 's/^ascon-aead-/ascon-aead\\t/p'
"""
_MAIN_PACKAGES = ("openssl", "nginx", "liboqs", "ngtcp2", "nghttp3", "tshark", "iproute2")


def packages_and_cpuinfo(container: Node) -> tuple[dict[str, str], str]:
    """The image's packages with their versions, and the text of /proc/cpuinfo."""
    said = container.run("sh", "-c", f"{_LIST_PACKAGES}echo; cat /proc/cpuinfo")
    listing, _, cpuinfo = said.decode().partition("\n\n")
    return _packages(listing), cpuinfo


def _packages(listing: str) -> dict[str, str]:
    return dict(line.split("\t") for line in listing.splitlines())


def describe_host(name: str, engine: Engine, cpuinfo: str) -> HostNote:
    model = re.search(r"^(?:model name|Model)\s*: (.*)$", cpuinfo, re.MULTILINE)
    return HostNote(
        name=name,
        cpu=model[1] if model else "",
        cpus=engine.cpus,
        memory_bytes=engine.memory_bytes,
        architecture=engine.architecture,
        kernel=engine.kernel,
        os=engine.os,
        docker=f"{engine.product} {engine.version}" if engine.is_podman else engine.version,
        compose=engine.compose_version or None,
    )


def describe_environment(
    hosts: Sequence[HostNote],
    images: Sequence[Image],
    providers: Providers,
    packages: dict[str, str],
) -> Environment:
    """`hosts` and `images` have the client's first. `packages` are those of its image."""
    loaded = (providers.client, providers.server)
    return Environment(
        versions={"pqtls": version("pqtls"), **{name: packages[name] for name in _MAIN_PACKAGES}},
        images=dict(zip(ENDS, images, strict=True)),
        providers={
            end: ProviderNote(provider.description, provider.sha256 or None)
            for end, provider in zip(ENDS, loaded, strict=True)
        },
        hosts=dict(zip(ENDS, hosts, strict=True)),
        packages=packages,
    )


def describe_this_machine(containers: Containers, providers: Providers) -> Environment:
    engine, image, toolbox = ensure_engine(), containers.image, containers.toolbox().node
    packages = _packages(ask_once(toolbox, image.id, "sh", "-c", _LIST_PACKAGES).decode())
    cpuinfo = engine_host(engine, toolbox).run("cat", "/proc/cpuinfo").decode()
    host = describe_host(LOCAL, engine, cpuinfo)
    return describe_environment((host, host), (image, image), providers, packages)
