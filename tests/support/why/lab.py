"""Real runs, with 20 ms put into one part of the lab."""

import subprocess
import sys
from pathlib import Path

PQTLS = Path(sys.executable).with_name("pqtls")
SOURCE = Path(__file__).with_name("slow_provider.c")
DELAY_MS = 20
# The server's answer is one write that fits its window, so nothing runs beside the delay.
CELL = ("--kem", "kyber512", "--sig", "ecdsap256", "--lanes", "1")
# connect_ms holds two round trips, so 10 ms more in each make 20.
LINK, LONGER_LINK = "rtt=20ms", "rtt=30ms"


def pqtls(*arguments: object, status: int = 0) -> subprocess.CompletedProcess[str]:
    done = subprocess.run([PQTLS, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done


def quick_runs(folder: Path, **rtts_ms: int) -> list[Path]:
    for name, rtt_ms in rtts_ms.items():
        pqtls("run", "quick", "--link", f"rtt={rtt_ms}ms", "--out", folder / name)
    return [folder / name for name in rtts_ms]


def slow_provider(checks_image: str, end: str, path: Path) -> Path:
    build = f"gcc -Wall -Wextra -Werror -O2 -shared -fPIC -DSLOW_{end.upper()} -x c - -o /tmp/m.so"
    command = ["docker", "run", "--rm", "-i", "--network=none", checks_image]
    command += ["sh", "-c", f"{build} && cat /tmp/m.so"]
    module = subprocess.run(command, input=SOURCE.read_bytes(), stdout=subprocess.PIPE, check=True)
    path.write_bytes(module.stdout)
    return path


def delayed_runs(checks_image: str, folder: Path, n: int) -> dict[str, Path]:
    """The folders of a plain run, and of one for each part that holds the delay."""
    flags: dict[str, tuple[object, ...]]
    flags = {"plain": ("--link", LINK), "link": ("--link", LONGER_LINK)}
    for end, flag in (("server", "--server-provider"), ("client", "--provider")):
        flags[end] = ("--link", LINK, flag, slow_provider(checks_image, end, folder / f"{end}.so"))
    for name, own in flags.items():
        pqtls("run", *CELL, *own, "-n", n, "--out", folder / name)
    return {name: folder / name for name in flags}
