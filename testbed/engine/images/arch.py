"""The two architectures, by Docker's and Debian's names, and running the other one under QEMU."""

import shutil
from pathlib import Path

from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.engine import install
from pqtls.testbed.engine.docker import ensure_engine
from pqtls.testbed.engine.node import HOST, CommandError

# What the kernel, GCC and QEMU call each.
MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}
# QEMU's default arm64 CPU authenticates pointers, as Debian's programs ask it to on every call.
# That makes it several times slower than this one, which is also a Raspberry Pi 4's.
EMULATED_CPUS = {"amd64": "max", "arm64": "cortex-a72"}
BINFMT = Path("/proc/sys/fs/binfmt_misc")
RULES = Path("/usr/lib/binfmt.d")


def parse_arch(text: str) -> str:
    """`amd64` or `arm64`, from any of their usual spellings."""
    name = text.strip().lower().removeprefix("linux/").removesuffix("/v8").replace("-", "_")
    for arch, machine in MACHINES.items():
        if name in (arch, machine):
            return arch
    raise PqtlsError(
        f"There is no image for the architecture {text!r}. Choose amd64 or arm64; a Raspberry Pi "
        "needs a 64-bit system."
    )


def engine_arch() -> str:
    return parse_arch(ensure_engine().architecture)


def ensure_runs(image: str, arch: str) -> None:
    """Set up emulation unless the engine already runs this image, as Docker Desktop does."""
    if _complaint(image, arch) is None:
        return
    ensure_emulation(arch)
    if (said := _complaint(image, arch)) is not None:
        raise PqtlsError(
            f"Docker cannot run {arch} programs. {emulation_advice(arch)}\nDocker said: {said}"
        )


def ensure_emulation(arch: str) -> None:
    """Register QEMU with this machine's kernel, if the user agrees."""
    if is_registered(arch):
        return
    problem = f"This machine cannot run {arch} programs, and installing {arch} packages needs that."
    if install.apt_release() is None:
        raise PqtlsError(f"{problem} {emulation_advice(arch)}")
    install.run_as_root(problem, setup_commands(arch))
    if not is_registered(arch):
        raise PqtlsError(f"{problem} {emulation_advice(arch)}")


def is_registered(arch: str, binfmt: Path = BINFMT) -> bool:
    """Without the flag F the kernel would look for QEMU inside the container."""
    try:
        state, *lines = (binfmt / f"qemu-{MACHINES[arch]}").read_text().splitlines()
    except OSError:
        return False
    return state == "enabled" and any(line.startswith("flags:") and "F" in line for line in lines)


def setup_commands(arch: str) -> list[install.Command]:
    name = f"qemu-{MACHINES[arch]}"
    rule = RULES / f"{name}.conf"
    is_installed = rule.exists() and shutil.which(f"{name}-static")
    # systemd registers the package's rule, now and at each boot. This is for where there is none.
    register = (
        f"[ -e {BINFMT}/register ] || mount -t binfmt_misc binfmt_misc {BINFMT}; "
        f"[ -e {BINFMT}/{name} ] || cat {rule} >{BINFMT}/register"
    )
    packages = [] if is_installed else install.apt_commands(["qemu-user-static"])
    return [*packages, ("sh", "-c", register)]


def emulation_advice(arch: str) -> str:
    return (
        f"On the engine's machine, register a static qemu-{MACHINES[arch]} with binfmt_misc and "
        "its flag F: most distributions' package qemu-user-static does, and Docker Desktop has it "
        f"built in. Or run `make images` on an {arch} machine."
    )


def _complaint(image: str, arch: str) -> str | None:
    options = ("--rm", "--network=none", "--pull=never", f"--platform=linux/{arch}")
    try:
        HOST.run("docker", "run", *options, image, "true")
    except CommandError as error:
        return error.stderr
    return None
