"""Reads the programs and libraries of an image."""

import re
import struct
import subprocess
import tarfile
from collections import Counter

from tests.support.product import docker

BINUTILS = "aarch64-linux-gnu"
OBJDUMP = f"{BINUTILS}-objdump"
EM_AARCH64 = 183
PT_LOAD = 1
# What a Pi 4's Cortex-A72 lacks of the instructions that cryptographic code reaches for, and the
# cycle counter, which its kernel does not let programs read.
MISSING_ON_PI4 = re.compile(
    r"\t(aes(?:e|d|mc|imc)|sha(?:1|256|512)\w+|sm[34]\w+|eor3|bcax|rax1|xar|[su]dot|sqrdml[as]h"
    r"|pmull2?(?=\tv\d+\.1q)|mrs(?=\tx\d+, pm))\t"
)


def elf_files(image):
    """The path and content of each executable and shared library."""
    container = docker("create", image, "true").decode().strip()
    try:
        with (
            subprocess.Popen(("docker", "export", container), stdout=subprocess.PIPE) as export,
            tarfile.open(fileobj=export.stdout, mode="r|", bufsize=1 << 16) as tar,
        ):
            for member in filter(tarfile.TarInfo.isfile, tar):
                content = tar.extractfile(member).read()
                if content.startswith(b"\x7fELF") and content[16] in (2, 3):
                    yield f"/{member.name}", content
    finally:
        docker("rm", container)


def machine_of(elf):
    return struct.unpack_from("<H", elf, 18)[0]


def largest_page_bytes(elf):
    """The largest page size with which the file loads. See elf(5): e_phoff, p_type and p_align."""
    offset, size, count = struct.unpack_from("<Q14xHH", elf, 32)
    headers = (struct.unpack_from("<I44xQ", elf, offset + i * size) for i in range(count))
    return min(align for kind, align in headers if kind == PT_LOAD)


def instructions_missing_on_pi4(elf, folder):
    (path := folder / "elf").write_bytes(elf)
    listing = subprocess.check_output((OBJDUMP, "-d", "--no-show-raw-insn", path), text=True)
    assert "\tret" in listing
    return Counter(MISSING_ON_PI4.findall(listing))


def vector_instructions_in(trace, folder):
    """From QEMU's `-d in_asm`, which shows mnemonics or bytes, as it was built."""
    words = [int(word, 16) for word in re.findall(r"(?m)^0x\w+: +([0-9a-f]{8}) ", trace)]
    code = struct.pack(f"<{len(words)}I", *words)
    code += bytes.fromhex("".join(re.findall(r"(?m)^OBJD-T: (\w+)", trace)))
    (path := folder / "code").write_bytes(code)
    listing = subprocess.check_output((OBJDUMP, "-D", "-bbinary", "-maarch64", path), text=True)
    assert "\tret" in listing
    return set(re.findall(r"\t(\w+)\tv\d+\.", listing))


def library_that_hides_cpu_features(folder):
    """Preloaded, it answers 0 to getauxval(3), by which programs ask what the CPU has."""
    source = b".global getauxval; .type getauxval, %function; getauxval: mov x0, 0; ret\n"
    subprocess.run((f"{BINUTILS}-as", "-o", "hide.o"), input=source, cwd=folder, check=True)
    subprocess.run((f"{BINUTILS}-ld", "-shared", "-o", "hide.so", "hide.o"), cwd=folder, check=True)
    return (folder / "hide.so").read_bytes()
