"""The two architectures that the image is built for, by Docker's and Debian's names."""

from pqtls.analysis.errors import PqtlsError

# What the kernel, GCC and QEMU call each.
MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}
# QEMU's default arm64 CPU authenticates pointers, as Debian's programs ask it to on every call.
# That makes it several times slower than this one, which is also a Raspberry Pi 4's.
EMULATED_CPUS = {"amd64": "max", "arm64": "cortex-a72"}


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
