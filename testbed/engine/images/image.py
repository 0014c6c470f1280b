"""The images, each named for its sources and built when it is first needed."""

import contextlib
import fcntl
import json
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.manifest import Image
from pqtls.testbed.console import say
from pqtls.testbed.engine.cache import cache_dir
from pqtls.testbed.engine.images.arch import engine_arch, parse_arch
from pqtls.testbed.engine.images.build import build, stage_tag
from pqtls.testbed.engine.images.stages import SOURCE_ROOT, read_stages, short_hash
from pqtls.testbed.engine.node import HOST, CommandError, Node

PREFIX = "pqtls"
LAB, BENCH = "lab", "bench"
MB = 10**6
ANSWER_S = 60


@dataclass(frozen=True)
class Kind:
    """What a user is told before a build. docs/guides/install.md says how it was measured."""

    title: str
    size_mb: int
    minutes: int  # Of the first build on two cores. An extra image takes these after the lab's.


# To add an image, add a row here and a stage of the same name to images/Dockerfile.
IMAGES = {
    LAB: Kind("the lab's image", 270, 3),
    BENCH: Kind("the bench's image", 280, 1),
    "compiler": Kind("the image that compiles your algorithm", 440, 1),
    "cross-compiler": Kind("the image that compiles it for the other architecture", 720, 1),
    "microcontroller": Kind("the image that emulates a microcontroller", 820, 1),
    "go": Kind("the image with Go's TLS library", 90, 1),
    "rustls": Kind("the image with rustls", 90, 3),
    "chromium": Kind("the lab's image with Chromium", 1000, 2),
    "checks": Kind("the image that checks the C programs", 1000, 1),
}


def ensure_image(name: str = LAB, arch: str | None = None) -> Image:
    """The image of today's sources, built first if the daemon lacks it.

    The lab's is `pqtls:HASH`, and an extra one is `pqtls-NAME:HASH`. For another architecture than
    the engine's own, the tag ends in `-ARCH`.
    """
    digest = hash_sources(name)
    arch = engine_arch() if arch is None else parse_arch(arch)
    is_native = arch == engine_arch()
    tag_with_arch = f"{_repository(name)}:{digest}-{arch}"
    tag = tag_with_arch.removesuffix(f"-{arch}") if is_native else tag_with_arch
    while (found := inspect_image(tag)) is None:
        with _build_lock(arch):
            if inspect_image(tag_with_arch):  # Another machine has built it and sent it here.
                HOST.run("docker", "tag", tag_with_arch, tag)
            elif inspect_image(tag) is None:
                _build(name, tag, arch)
    if found["Architecture"] != arch:
        raise PqtlsError(
            f"{tag} is an image for {found['Architecture']}, not for {arch}. Remove it with "
            "`pqtls clean`, unset DOCKER_DEFAULT_PLATFORM, and try again."
        )
    if name == LAB and is_native and f"{PREFIX}:latest" not in map(_short, found["RepoTags"]):
        HOST.run("docker", "tag", tag, f"{PREFIX}:latest")
    return Image(tag, found["Id"], digest, arch)


def find_image(name: str = LAB) -> Image | None:
    """The engine's own image of today's sources, if it is built. Changes nothing."""
    digest = hash_sources(name)
    found = inspect_image(tag := f"{_repository(name)}:{digest}")
    return Image(tag, found["Id"], digest, found["Architecture"]) if found else None


def hash_sources(name: str) -> str:
    """One hash for both architectures, so that two hosts can tell that their images match."""
    if name not in IMAGES:
        raise PqtlsError(f"There is no image named {name!r}. Choose from {', '.join(IMAGES)}.")
    stages = (read_stages(SOURCE_ROOT, cross=cross)[name] for cross in (False, True))
    return short_hash("".join(stage.digest for stage in stages))


def inspect_image(tag: str, docker: Node | None = None) -> dict[str, Any] | None:
    """What a daemon says of an image, if it holds it. `docker` is another host's client."""
    docker = docker or Node(HOST.name, ("docker",))
    try:
        found: list[dict[str, Any]] = json.loads(
            docker.run("image", "inspect", tag, timeout_s=ANSWER_S)
        )
    except CommandError as error:
        if re.search("no such image|image not known", error.stderr, re.IGNORECASE):
            return None
        raise
    return found[0]


def measure_bytes(tag: str) -> int:
    return int(HOST.run("docker", "image", "inspect", "--format={{.Size}}", tag))


def remove_images(prefix: str = PREFIX) -> list[str]:
    """Remove the images named `pqtls` or `pqtls-…`, and return their tags."""
    listing = HOST.run("docker", "images", "--format", "{{.Repository}}:{{.Tag}}").decode()
    ours = (f"{prefix}:", f"{prefix}-")
    tags = [t for t in listing.split() if _short(t).startswith(ours) and "<none>" not in t]
    if tags:
        try:
            # By tag and without --force: an image that has another name, or is in use, stays.
            HOST.run("docker", "rmi", *tags)
        except CommandError as error:
            raise PqtlsError(
                f"Some images stay. Stop the containers that use them, and try again.\n{error}"
            ) from None
    return tags


def _short(tag: str) -> str:
    """Without what Podman puts before the name of an image that it has built, or has loaded."""
    return re.sub(r"^(localhost|docker\.\w+/library)/", "", tag)


def _repository(name: str) -> str:
    return PREFIX if name == LAB else f"{PREFIX}-{name}"


def _build(name: str, tag: str, arch: str) -> None:
    kind, cross, start = IMAGES[name], arch != engine_arch(), time.monotonic()
    stages, minutes = read_stages(SOURCE_ROOT, cross=cross), kind.minutes
    # Even a machine that was sent the lab's image lacks the stages on which the others build.
    if name != LAB and not inspect_image(stage_tag(PREFIX, stages[LAB])):
        minutes += IMAGES[LAB].minutes
    say(
        f"Building {tag}, {kind.title} (about {kind.size_mb:,} MB). The first build takes about "
        f"{minutes} min on two cores{', plus the time of emulation' * cross}."
    )
    HOST.run("docker", "tag", build(stages[name], PREFIX, arch), tag)
    say(f"Built {tag} ({measure_bytes(tag) / MB:,.0f} MB) in {time.monotonic() - start:.0f} s.")


@contextlib.contextmanager
def _build_lock(arch: str) -> Iterator[None]:
    """One lock for an architecture's images, as they share stages. It ends with its process."""
    with (cache_dir() / f"build-{arch}.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say("Another pqtls is building an image. Waiting for it.")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield
