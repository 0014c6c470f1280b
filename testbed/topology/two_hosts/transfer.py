"""Sends an image to a host that lacks it: `docker save` into `docker load`, with no registry."""

import time
from contextlib import suppress

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.manifest import Image
from pqtls.testbed.console import say
from pqtls.testbed.engine.images.image import MB, inspect_image, measure_bytes
from pqtls.testbed.engine.node import HOST
from pqtls.testbed.progress import Progress
from pqtls.testbed.topology.two_hosts.ssh import Connection

CHUNK_BYTES = 1 << 20
DRAW_EVERY_S = 0.2


def holds(connection: Connection, image: Image) -> bool:
    """By its layers: Docker's two image stores give one image different ids."""
    if not connection.host.ssh:
        return True
    here, there = inspect_image(image.tag), inspect_image(image.tag, connection.docker)
    return bool(here and there and here["RootFS"]["Layers"] == there["RootFS"]["Layers"])


def send(connection: Connection, image: Image) -> None:
    title = connection.host.title
    size_bytes = measure_bytes(image.tag)
    say(f"Sending {image.tag} ({size_bytes / MB:,.0f} MB) to the {title}.")
    start = drawn = time.monotonic()
    sent_bytes = 0
    with (
        HOST.spawn("docker", "save", image.tag) as save,
        connection.docker.spawn("load", "--quiet") as load,
        Progress(size_bytes, 0) as progress,
    ):
        assert save.stdout and save.stderr and load.stdin
        try:
            with suppress(BrokenPipeError):  # Then `load` says why.
                while chunk := save.stdout.read(CHUNK_BYTES):
                    load.stdin.write(chunk)
                    sent_bytes += len(chunk)
                    if (now := time.monotonic()) - drawn >= DRAW_EVERY_S:
                        drawn, share = now, min(1, sent_bytes / size_bytes)
                        rate = sent_bytes / MB / (now - start)
                        text = f"{share:4.0%} · {sent_bytes / MB:,.0f} MB · {rate:.1f} MB/s"
                        progress.draw("Sending", share, text)
                if save.wait() != 0:
                    raise HOST.failure("docker save", save.returncode, save.stderr.read())
                progress.draw("Unpacking", 1, "which takes minutes on an SD card")
            said = load.communicate()[1].decode(errors="replace").strip()
        finally:
            save.kill()
            load.kill()
            with suppress(BrokenPipeError):
                load.stdin.close()
    if load.returncode != 0 or not holds(connection, image):
        full = "no space left" in said.lower()
        remedy = "Free some space there" if full else "Check the host with `pqtls doctor --hosts`"
        raise PqtlsError(
            f"The {title} did not take the image. {remedy}, and try again.\nDocker said: {said}"
        )
    say(f"Sent in {time.monotonic() - start:.0f} s.")
