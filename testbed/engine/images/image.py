"""The lab's images, named for their sources and built when those change."""

import contextlib
import fcntl
import json
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.console import say
from pqtls.testbed.engine.cache import cache_dir
from pqtls.testbed.engine.docker import ensure_engine
from pqtls.testbed.engine.images.arch import parse_arch
from pqtls.testbed.engine.images.build import build
from pqtls.testbed.engine.images.context import hash_sources, read_sources
from pqtls.testbed.engine.node import HOST, CommandError

REPOSITORIES = {"runtime": "pqtls", "checks": "pqtls-checks"}
LATEST = "pqtls:latest"


@dataclass(frozen=True)
class Image:
    """`id` is Docker's; `sources` is the hash of what it was built from, whatever its `arch`."""

    tag: str
    id: str
    sources: str
    arch: str


def ensure_image(target: str = "runtime", arch: str | None = None) -> Image:
    """The image of today's sources, built first if the daemon lacks it.

    It is `pqtls:HASH` for the engine's own architecture, and `pqtls:HASH-ARCH` for the other.
    """
    wanted = None if arch is None else parse_arch(arch)
    own = parse_arch(ensure_engine().architecture)
    foreign_arch = None if wanted == own else wanted
    sources = read_sources(target)
    digest = hash_sources(sources)
    tag = _tag(target, digest, foreign_arch)
    if (found := _inspect(tag)) is None:
        with _build_lock(foreign_arch):
            if not foreign_arch and _inspect(sent := _tag(target, digest, own)):
                # Another machine has cross-compiled it and sent it here.
                HOST.run("docker", "tag", sent, tag)
            if _inspect(tag) is None:
                start = time.monotonic()
                say(f"Building {tag}. The first build compiles liboqs, which takes some minutes.")
                build(sources, target, tag, foreign_arch)
                say(f"Built {tag} in {time.monotonic() - start:.0f} s.")
        if (found := _inspect(tag)) is None:
            raise PqtlsError(
                f"{tag} was built, but the daemon does not hold it. Choose Docker's own builder: "
                "unset BUILDX_BUILDER and run `docker buildx use default`."
            )
    if found["Architecture"] != (wanted or own):
        raise PqtlsError(
            f"{tag} is an image for {found['Architecture']}, not for {wanted or own}. Remove it "
            f"with `docker rmi {tag}`, unset DOCKER_DEFAULT_PLATFORM, and try again."
        )
    if target == "runtime" and not foreign_arch and LATEST not in found["RepoTags"]:
        HOST.run("docker", "tag", tag, LATEST)
    return Image(tag, found["Id"], digest, found["Architecture"])


def find_image(target: str = "runtime", arch: str | None = None) -> Image | None:
    """The image of today's sources, if it is built. Changes nothing."""
    wanted = None if arch is None else parse_arch(arch)
    digest = hash_sources(read_sources(target))
    for tag in dict.fromkeys((_tag(target, digest, None), _tag(target, digest, wanted))):
        if (found := _inspect(tag)) and wanted in (None, found["Architecture"]):
            return Image(tag, found["Id"], digest, found["Architecture"])
    return None


def remove_images(prefix: str = "pqtls") -> list[str]:
    """Remove the images named `pqtls` or `pqtls-…`, and return their tags."""
    listing = HOST.run("docker", "images", "--format", "{{.Repository}}:{{.Tag}}").decode()
    ours = (f"{prefix}:", f"{prefix}-")
    tags = [tag for tag in listing.split() if tag.startswith(ours) and "<none>" not in tag]
    if tags:
        try:
            # By tag and without --force: an image that has another name, or is in use, stays.
            HOST.run("docker", "rmi", *tags)
        except CommandError as error:
            raise PqtlsError(
                f"Some images stay. Stop the containers that use them, and try again.\n{error}"
            ) from None
    return tags


def _tag(target: str, digest: str, arch: str | None) -> str:
    return f"{REPOSITORIES[target]}:{digest}" + (f"-{arch}" if arch else "")


def _inspect(tag: str) -> dict[str, Any] | None:
    try:
        image: dict[str, Any] = json.loads(HOST.run("docker", "image", "inspect", tag))[0]
    except CommandError as error:
        if "no such image" in error.stderr.lower():
            return None
        raise
    return image


@contextlib.contextmanager
def _build_lock(foreign_arch: str | None) -> Iterator[None]:
    """One lock for an architecture's targets, as they share liboqs. It ends with its process."""
    name = f"build-{foreign_arch}.lock" if foreign_arch else "build.lock"
    with (cache_dir() / name).open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say("Another pqtls is building an image. Waiting for it.")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield
