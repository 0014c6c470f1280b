"""Go and rustls as modules, which the lab's own client and server programs load.

Each is built in an image of its own, and is sent to the containers as a file. So one run can mix
them, and builds only those that it names. images/modules/module.h is their interface.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache

from pqtls.analysis.model.axes import Settings
from pqtls.analysis.model.manifest import ENDS, End, Environment, Image
from pqtls.testbed.engine.cache import ask_once
from pqtls.testbed.engine.images.image import LAB, ensure_image
from pqtls.testbed.engine.node import HOST
from pqtls.testbed.engine.toolbox import CONFINED

MODULES = ("go", "rustls")
BROWSER = "chromium"  # No module, but an image that has the lab's inside it.


@dataclass(frozen=True)
class Module:
    versions: Mapping[str, str]  # Of its libraries, by name.
    sources: str  # The hash of our own code in it.
    content: bytes = field(repr=False)


def file_name(stack: str) -> str:
    return f"{stack}.so"


def stack_at(settings: Settings, end: End) -> str:
    return settings.client_stack if end == "client" else settings.server_stack


def client_image(cells: Iterable[Settings]) -> str:
    return BROWSER if any(cell.client_stack == BROWSER for cell in cells) else LAB


@cache
def _module(stack: str, arch: str) -> Module:
    image = ensure_image(stack, arch)
    container = HOST.behind("docker", "run", "--rm", "--network=none", *CONFINED, image.tag)
    versions, content = (
        ask_once(container, image.id, "cat", f"/module/{name}")
        for name in ("versions", "module.so")
    )
    return Module(dict(map(str.split, versions.decode().splitlines())), image.sources, content)


def modules_at(
    end: End, cells: Iterable[Settings], images: Mapping[End, Image]
) -> dict[str, Module]:
    """Those that this end needs, for its architecture. A missing image is built."""
    named = {stack_at(cell, end) for cell in cells}
    return {stack: _module(stack, images[end].arch) for stack in MODULES if stack in named}


def files_at(end: End, cells: Iterable[Settings], images: Mapping[End, Image]) -> dict[str, bytes]:
    modules = modules_at(end, cells, images)
    return {file_name(stack): module.content for stack, module in modules.items()}


def with_versions(environment: Environment, cells: Iterable[Settings]) -> Environment:
    """They count as packages, so that a run is resumed only with the same."""
    cells = list(cells)
    versions, sources = dict[str, str](), dict[str, str]()
    for end in ENDS:
        for stack, module in modules_at(end, cells, environment.images).items():
            versions |= module.versions
            sources[f"pqtls-{stack}-module"] = module.sources
    browser = {BROWSER: found} if (found := environment.packages.get(BROWSER)) else {}
    return replace(
        environment,
        versions=environment.versions | versions | browser,
        packages=environment.packages | versions | sources,
    )
