"""A second `make deploy`, between the two test hosts. It needs root."""

import statistics
import subprocess
import time
from pathlib import Path

from benchmarks.support.timed_run import verdict
from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.engine.images.arch import ensure_runs
from pqtls.testbed.engine.images.image import ensure_image
from tests.support.hosts import rig

ROOT = Path(__file__).resolve().parent.parent
TARGET_S = 10
REPEATS = 3


def _deploy(hosts: rig.Rig, file: Path) -> tuple[float, bool]:
    """Its seconds, and whether it sent an image."""
    start = time.monotonic()
    command = ("make", "-C", str(ROOT), "deploy", f"HOSTS={file}")
    # A parent make would hand its own options down.
    environment = {name: text for name, text in hosts.env.items() if not name.startswith("MAKE")}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise PqtlsError(done.stdout + done.stderr)
    return time.monotonic() - start, "Sending" in done.stderr


def main() -> bool:
    if reason := rig.obstacle():
        raise PqtlsError(f"Cannot measure: {reason}.")
    ensure_runs(ensure_image(arch="arm64").tag, "arm64")
    with rig.two_hosts() as hosts:
        file = hosts.folder / "hosts.yaml"
        file.write_text("client: pi-client\nserver: {ssh: pi-server, arch: arm64}\n")
        first_s, _ = _deploy(hosts, file)
        later = [_deploy(hosts, file) for _ in range(REPEATS)]
    print(f"  the first deploy, which sends the images: {first_s:.1f} s")
    seconds, sent = statistics.median(s for s, _ in later), any(sent for _, sent in later)
    return verdict(
        f"a later deploy / {TARGET_S} s, with an emulated server",
        f"{seconds:.1f} s = {seconds / TARGET_S:.2f}{', sent again' * sent}",
        seconds < TARGET_S and not sent,
        "under 1, no image sent",
    )
