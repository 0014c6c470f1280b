"""Brings .venv up to date with the requirements files named. Uses the standard library alone."""

import fcntl
import hashlib
import importlib.util
import shutil
import subprocess
import sys
import tempfile
import textwrap
import venv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

VENV = Path(".venv")
PYTHON = VENV / "bin" / "python"
PACKAGES = ("analysis", "certs", "testbed")
LOCK = Path("build/venv.lock")
# Exists while pip is at work. An interrupted pip leaves half a package that it takes for whole.
UNFINISHED = VENV / "unfinished"
# A virtual environment survives neither a move, nor a copy, nor an upgrade of its Python.
ORIGIN = VENV / "origin"


class SetupError(Exception):
    pass


def main(requirements: list[Path]) -> None:
    LOCK.parent.mkdir(exist_ok=True)
    with LOCK.open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say("Another make is setting up .venv. Waiting for it.")
            fcntl.flock(lock, fcntl.LOCK_EX)
        is_sound = PYTHON.exists() and not UNFINISHED.exists() and not has_moved()
        if is_sound and all(read(stamp(file)) == digest(file) for file in requirements):
            return
        say(f"Setting up .venv from {' and '.join(map(str, requirements))}.")
        if not is_sound:
            create()
        install(requirements)


def has_moved() -> bool:
    return ORIGIN.exists() and ORIGIN.read_bytes() != origin()


def origin() -> bytes:
    return b"%s\n%s\n" % (bytes(Path.cwd()), bytes(PYTHON.resolve()))


def create() -> None:
    if VENV.exists():
        shutil.rmtree(VENV)
    VENV.mkdir()
    UNFINISHED.touch()
    venv.create(VENV, symlinks=True)
    # Debian and Ubuntu ship ensurepip in a package of its own, which is seldom installed.
    if importlib.util.find_spec("ensurepip") and succeeds(
        PYTHON, "-Im", "ensurepip", "--default-pip"
    ):
        return
    with tempfile.TemporaryDirectory() as folder:
        wheel = pip_wheel_from_apt(Path(folder))
        run(PYTHON, "-I", wheel / "pip", "install", "--quiet", "--no-index", wheel)


def pip_wheel_from_apt(folder: Path) -> Path:
    """Unpack the distribution's pip into a folder. That needs no root, and installs nothing."""
    if shutil.which("apt-get"):
        (folder / "lists" / "partial").mkdir(parents=True)
        download = ("download", "python3-pip-whl")
        if not succeeds("apt-get", *download, cwd=folder):
            # The system's package lists are missing or stale, and only root may renew them.
            private = ("-o", f"Dir::State::Lists={folder}/lists", "-o", f"Dir::Cache={folder}")
            succeeds("apt-get", *private, "update", cwd=folder)
            succeeds("apt-get", *private, *download, cwd=folder)
        for package in folder.glob("*.deb"):
            run("dpkg-deb", "--extract", package, folder / "files")
        for wheel in folder.rglob("pip-*.whl"):
            return wheel
    raise SetupError(
        f"{sys.executable} has no ensurepip, and pip could not be fetched. Install its venv "
        "package, then try again. On Debian and Ubuntu:\n  sudo apt-get install python3-venv"
    )


def install(requirements: list[Path]) -> None:
    UNFINISHED.touch()
    pip = (PYTHON, "-Im", "pip", "install", "-q", "--disable-pip-version-check", "--no-compile")
    # Without a wheel pip would compile SciPy, for an hour on a Raspberry Pi.
    run(*pip, "--only-binary=:all:", *(f"--requirement={file}" for file in requirements))
    # Without bytecode, and under PYTHONDONTWRITEBYTECODE, every start would compile. pip would use
    # one core, spend half its time on the libraries' own tests, and pass over an editable package.
    compileall = (PYTHON, "-Im", "compileall", "-q", "-j0", "-x", "/tests/", VENV / "lib")
    with ThreadPoolExecutor() as pool:
        pool.submit(succeeds, *compileall, *PACKAGES)
        run(*pip, "--no-deps", "--no-build-isolation", "--editable", ".")
    for file in requirements:
        stamp(file).write_text(digest(file))
    ORIGIN.write_bytes(origin())
    UNFINISHED.unlink()


def stamp(requirements: Path) -> Path:
    return VENV / f"{requirements.stem}.sha256"


def digest(requirements: Path) -> str:
    inputs = requirements.read_bytes() + Path("pyproject.toml").read_bytes()
    return hashlib.sha256(inputs).hexdigest()


def read(path: Path) -> str:
    return path.read_text() if path.exists() else ""


def run(*argv: str | Path) -> None:
    if subprocess.run(argv, stdin=subprocess.DEVNULL, stdout=sys.stderr, check=False).returncode:
        raise SetupError(
            "Setting up .venv failed, for the reason above. It needs a network (behind a proxy, "
            "set https_proxy) and a 64-bit system. Run make again to retry."
        )


def succeeds(*argv: str | Path, cwd: Path | None = None) -> bool:
    return subprocess.run(argv, cwd=cwd, capture_output=True, check=False).returncode == 0


def say(text: str) -> None:
    if sys.stderr.isatty():
        width = shutil.get_terminal_size().columns
        parts = (
            textwrap.fill(line, width, break_long_words=False, break_on_hyphens=False)
            for line in text.split("\n")
        )
        text = "\n".join(parts)
    print(text, file=sys.stderr)


if __name__ == "__main__":
    try:
        main([Path(name) for name in sys.argv[1:]])
    except KeyboardInterrupt:
        sys.exit(130)
    except SetupError as error:
        say(str(error))
        sys.exit(2)
    except (OSError, ValueError) as error:
        say(f"Cannot set up .venv: {error}")
        sys.exit(2)
