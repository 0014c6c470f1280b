"""Folders for --algorithm: the toy beside this file, and PQClean's from its crate."""

import io
import shutil
import subprocess
import tarfile
from pathlib import Path

HERE = Path(__file__).parent


def toy(folder, *flags):
    folder.mkdir(parents=True)
    for name in ("api.h", "toy.c"):
        shutil.copy(HERE / name, folder)
    (folder / "compile_flags.txt").write_text("\n".join(("-D_GNU_SOURCE", *flags)))
    return folder


def pqclean(compiler_image, folder, *schemes):
    """The folder of each scheme, such as `crypto_kem/ml-kem-768`."""
    command = ["docker", "run", "--rm", "--network=none", compiler_image]
    command += ["cat", "/src/pqcrypto-mlkem.crate"]
    crate = subprocess.run(command, capture_output=True, check=True).stdout
    with tarfile.open(fileobj=io.BytesIO(crate)) as archive:
        for member in archive:
            name = member.name.partition("/pqclean/")[2]
            if member.isfile() and name.startswith(tuple(f"{each}/" for each in schemes)):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(archive.extractfile(member).read())
    return [folder / scheme for scheme in schemes]
