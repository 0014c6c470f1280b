"""A capacity run against limits that are known from elsewhere: RSA's speed, and a link's rate."""

import re
import signal
import subprocess
import tempfile
import time
from statistics import median

from benchmarks.support.timed_run import COMMAND, timed_capacity, verdict
from pqtls.analysis import load_capacity
from pqtls.testbed.engine.images.image import ensure_image
from pqtls.testbed.engine.toolbox import open_toolbox

RSA = ("--kem", "x25519", "--sig", "rsa4096", "--p99", "500ms")
SHARE = (0.7, 1.05)
BETWEEN_S, TURN_S = 1.5, 1.5
# It signs first, and would then spend ten seconds on other operations.
SPEED = "timeout 1.2 taskset -c 0 openssl speed -mr -elapsed -seconds 1 rsa4096 2>&1 || true"


def _against_openssl_speed() -> bool:
    """pqtls is stopped every few seconds. Once its turn has run out, OpenSSL has the same core."""
    signatures = []
    with open_toolbox(ensure_image().tag) as toolbox, tempfile.TemporaryDirectory() as folder:
        command = [COMMAND, "capacity", *RSA, "--budget", "40s", "--out", folder]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
            while run.poll() is None:
                time.sleep(BETWEEN_S)
                run.send_signal(signal.SIGSTOP)
                try:
                    time.sleep(TURN_S)
                    said = toolbox.node.run("sh", "-c", SPEED).decode()
                finally:
                    run.send_signal(signal.SIGCONT)
                for count, seconds in re.findall(r"\+R1:(\d+):4096:([\d.]+)", said):
                    signatures.append(int(count) / float(seconds))
        row = load_capacity(folder).capacity.iloc[0]
    ratio = row["handshakes_per_s"] / median(signatures)
    return verdict(
        f"RSA-4096 on one core / openssl speed, limited by the {row['limited_by']}",
        f"{row['handshakes_per_s']:,.0f} / {median(signatures):,.0f} = {ratio:.2f}",
        SHARE[0] <= ratio <= SHARE[1] and row["limited_by"] == "server",
        "{} to {}".format(*SHARE),
    )


def _against_a_link() -> bool:
    row = timed_capacity(*RSA, "--link", "rate=1mbit")[0].capacity.iloc[0]
    share = row["down_bytes_per_s"] * 8 / 1e6
    return verdict(
        f"its traffic / a link of 1 Mbit/s, limited by the {row['limited_by']}",
        f"{share:.2f}",
        SHARE[0] <= share <= SHARE[1] and row["limited_by"] == "link",
        "{} to {}".format(*SHARE),
    )


def main() -> bool:
    held = [_against_openssl_speed(), _against_a_link()]
    return all(held)
