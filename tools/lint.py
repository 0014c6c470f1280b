"""`make lint`: runs every check, and fails at the end if one did."""

import io
import os
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.engine.command import engine_command
from pqtls.testbed.engine.images.image import ensure_image

PACKAGES = ("analysis", "certs", "testbed")
SCRIPT_FOLDERS = ("benchmarks", "tools")
SHELL_FOLDERS = (".ci", "images", "testbed", "tests", *SCRIPT_FOLDERS)
C_INPUTS = ("images", "scenarios", "tests", ".clang-format", ".clang-tidy")
MYPY_PATH = Path("build/mypy")


def passes(program: str, *arguments: str) -> bool:
    found = shutil.which(program, path=Path(sys.executable).parent) or shutil.which(program)
    if found is None:
        print(f"{program} is missing. Install it from your distribution.", file=sys.stderr)
        return False
    argv = (found, *arguments)
    environment = {**os.environ, "MYPYPATH": str(MYPY_PATH)}
    return subprocess.run(argv, env=environment, check=False).returncode == 0


def types_pass() -> bool:
    # mypy does not follow setuptools' package-dir, so show it the folders under their import name.
    (MYPY_PATH / "pqtls").mkdir(parents=True, exist_ok=True)
    for package in PACKAGES:
        if not (link := MYPY_PATH / "pqtls" / package).is_symlink():
            link.symlink_to(f"../../../{package}")
    folders = ("pqtls", *(name for name in SCRIPT_FOLDERS if Path(name).is_dir()))
    return passes("mypy", *(f"--package={name}" for name in folders))


def shell_scripts() -> list[str]:
    files = (path for name in SHELL_FOLDERS for path in Path(name).rglob("*") if path.is_file())
    shebang = re.compile(rb"#!.*\b(ba|da)?sh\b")
    return sorted(str(p) for p in files if p.suffix == ".sh" or shebang.match(p.read_bytes()))


def c_passes() -> bool:
    try:
        image = ensure_image("checks").tag
    except PqtlsError as error:
        print(error, file=sys.stderr)
        return False
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name in C_INPUTS:
            tar.add(name)
    script = "tar -x --no-same-owner && make --no-print-directory -C images lint"
    docker = (
        engine_command(),
        "run",
        "--rm",
        "--init",
        "-i",
        "--network=none",
        "--workdir=/checkout",
    )
    argv = (*docker, image, "sh", "-c", script)
    return subprocess.run(argv, input=archive.getvalue(), check=False).returncode == 0


def main() -> None:
    results = {
        "ruff check": passes("ruff", "check", "."),
        "ruff format": passes("ruff", "format", "--check", "."),
        "mypy": types_pass(),
        "import-linter": passes("lint-imports", "--cache-dir=build/imports"),
        "shellcheck": passes("shellcheck", *shell_scripts()),
        "clang-format and clang-tidy": c_passes(),
    }
    if failed := [name for name, passed in results.items() if not passed]:
        sys.exit(f"Failed: {', '.join(failed)}.")
    print("Every check passed.")


if __name__ == "__main__":
    main()
