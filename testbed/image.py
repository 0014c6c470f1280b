"""The lab's images, named for their sources and built when those change."""

import contextlib
import fcntl
import json
import time
from collections.abc import Iterator
from dataclasses import dataclass

from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.base_image import ensure_base
from pqtls.testbed.console import say
from pqtls.testbed.engine import ensure_engine
from pqtls.testbed.image_build import build
from pqtls.testbed.image_context import hash_sources, read_sources
from pqtls.testbed.node import HOST, CommandError
from pqtls.testbed.paths import cache_dir

REPOSITORIES = {"runtime": "pqtls", "checks": "pqtls-checks"}
LATEST = "pqtls:latest"


@dataclass(frozen=True)
class Image:
    """`id` is Docker's; `sources` is the hash of what the image was built from."""

    tag: str
    id: str
    sources: str


def ensure_image(target: str = "runtime") -> Image:
    """The image of today's sources, built first if the daemon lacks it."""
    ensure_engine()
    sources = read_sources(target)
    digest = hash_sources(sources)
    tag = f"{REPOSITORIES[target]}:{digest}"
    if (found := _inspect(tag)) is None:
        with _build_lock():
            if _inspect(tag) is None:
                start = time.monotonic()
                say(f"Building {tag}. The first build compiles liboqs, which takes some minutes.")
                build(sources, target, ensure_base(), tag)
                say(f"Built {tag} in {time.monotonic() - start:.0f} s.")
        if (found := _inspect(tag)) is None:
            raise PqtlsError(
                f"{tag} was built, but the daemon does not hold it. Choose Docker's own builder: "
                "unset BUILDX_BUILDER and run `docker buildx use default`."
            )
    image_id, tags = found
    if target == "runtime" and LATEST not in tags:
        HOST.run("docker", "tag", tag, LATEST)
    return Image(tag, image_id, digest)


def find_image(target: str = "runtime") -> Image | None:
    """The image of today's sources, if it is built. Changes nothing."""
    digest = hash_sources(read_sources(target))
    tag = f"{REPOSITORIES[target]}:{digest}"
    found = _inspect(tag)
    return Image(tag, found[0], digest) if found else None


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


def _inspect(tag: str) -> tuple[str, list[str]] | None:
    try:
        (image,) = json.loads(HOST.run("docker", "image", "inspect", tag))
    except CommandError as error:
        if "no such image" in error.stderr.lower():
            return None
        raise
    return image["Id"], image["RepoTags"]


@contextlib.contextmanager
def _build_lock() -> Iterator[None]:
    """One lock for all targets, as they share liboqs. It ends when its process does."""
    with (cache_dir() / "build.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say("Another pqtls is building an image. Waiting for it.")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield
