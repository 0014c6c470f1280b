"""The folder that any experiment writes to: a new one, an empty one, or one to resume.

However the work ends, what was measured stays readable, and the user is told how to go on.
"""

import errno
import fcntl
import os
import re
import shlex
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import count
from pathlib import Path

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.manifest import Manifest
from pqtls.analysis.model.user_files import user_path
from pqtls.analysis.store.manifest_file import read_manifest
from pqtls.analysis.store.run_folder import HANDSHAKES, MANIFEST, PARTIAL, SUMMARY, block_folders
from pqtls.testbed.console import say
from pqtls.testbed.engine.node import ContainerGoneError
from pqtls.testbed.experiments.manifest import OtherRunError
from pqtls.testbed.topology.two_hosts.ssh import DroppedOutError

REMEDY = "Choose a new or empty folder for OUT; nothing has been changed."
_HEADER_BYTES = 1 << 16  # More than any table's first line has.


def _default_folder(name: str) -> Path:
    slug = re.sub(r"[^A-Za-z0-9_]+", "-", name).strip("-")[:80] or "run"
    stem = f"{datetime.now():%Y%m%d-%H%M%S}-{slug}"
    for number in count(1):
        folder = Path("results", stem if number == 1 else f"{stem}-{number}")
        folder.parent.mkdir(exist_ok=True)
        with suppress(FileExistsError):
            folder.mkdir()
            return folder
    raise AssertionError


def _earlier_run(folder: Path) -> Manifest | None:
    # A run killed while it wrote its first file leaves only that file's draft.
    names = {path.name for path in folder.iterdir()} - {f".{MANIFEST}{PARTIAL}", "lost+found"}
    if not names:
        return None
    if MANIFEST not in names:
        raise PqtlsError(f"{folder} holds other data ({min(names)}). {REMEDY}")
    try:
        manifest = read_manifest(folder)
    except PqtlsError as error:
        cause = str(error).partition(". ")[0]
        raise PqtlsError(f"{folder} holds other data: {cause}. {REMEDY}") from error
    # A run that stopped before its first block has nothing to lose, and binds no later one. Nor
    # does the run with no cells that `pqtls bench` and `pqtls capacity` make.
    finished = manifest.finished and manifest.scenario.cells
    return manifest if block_folders(folder) or finished or _has_attempts(folder) else None


def _has_attempts(folder: Path) -> bool:
    """Whether the tables hold any. A run may be passed on with its summary alone."""
    try:
        with (folder / HANDSHAKES).open("rb") as file:
            return len(file.read(_HEADER_BYTES).splitlines()) > 1
    except FileNotFoundError:
        return (folder / SUMMARY).exists()


def _how_to_resume(folder: Path, out: Path | None) -> str:
    """With this process's own command, ready to paste. `out` is the folder that it named."""
    program, *words = sys.argv
    if shutil.which(Path(program).name) == program:
        program = Path(program).name
    if out is None:  # After a `--` it would be no flag.
        at = words.index("--") if "--" in words else len(words)
        words[at:at] = ["--out", str(folder)]
    return f"What was measured is in {folder}. To resume, run:\n  {shlex.join([program, *words])}"


@contextmanager
def locked(folder: Path, *, reading: bool = False) -> Iterator[None]:
    """Readers keep out only writers. The kernel lets go of the lock however this process ends."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        try:
            fcntl.flock(descriptor, (fcntl.LOCK_SH if reading else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            raise PqtlsError(
                f"Another pqtls is writing to {folder}. Wait for it, or choose another folder."
            ) from None
        except OSError:
            pass  # Some cluster file systems have no locks, which is no reason not to run.
        yield
    finally:
        os.close(descriptor)


@contextmanager
def claim(out: Path | None, name: str) -> Iterator[tuple[Path, Manifest | None]]:
    """The folder, and the `run.json` that it already has."""
    try:
        folder = user_path(out) if out else _default_folder(name)
        made = not out or not folder.exists()
        folder.mkdir(parents=True, exist_ok=True)
    except FileExistsError as error:
        raise PqtlsError(f"{error.filename} is a file, not a folder. {REMEDY}") from error
    except OSError as error:
        raise PqtlsError(f"Cannot make {error.filename}: {error.strerror}. {REMEDY}") from error
    if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
        raise PqtlsError(f"You may not write to {folder}. {REMEDY}")
    with locked(folder):
        try:
            yield folder, _earlier_run(folder)
        finally:
            if made:
                with suppress(OSError):
                    folder.rmdir()  # Succeeds only if the run never began.


def _first_cause(error: PqtlsError) -> PqtlsError:
    """A container's end, if that is behind the error, which would blame what ran in it."""
    earlier: BaseException | None = error
    while earlier and not isinstance(error, DroppedOutError):
        if isinstance(earlier, ContainerGoneError):
            return earlier
        earlier = earlier.__cause__ or earlier.__context__
    return error


@contextmanager
def saying_how_to_resume(folder: Path, out: Path | None) -> Iterator[None]:
    def resume() -> str:
        return f"\n{_how_to_resume(folder, out)}" if (folder / MANIFEST).exists() else ""

    try:
        yield
    except OtherRunError:
        raise
    except PqtlsError as error:
        raise PqtlsError(f"{_first_cause(error)}{resume()}") from error
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        raise PqtlsError(
            f"Cannot write {error.filename or folder}: {error.strerror}."
            f"{' Free some space.' * full}{resume() or ' Then run again.'}"
        ) from error
    except KeyboardInterrupt:
        if text := resume():
            say(text.lstrip())
        raise


@contextmanager
def tables_kept(write_tables: Callable[[], object]) -> Iterator[None]:
    """Writes the tables if the work stops early, without hiding why it did."""
    try:
        yield
    except (KeyboardInterrupt, PqtlsError):
        with suppress(PqtlsError, OSError):
            write_tables()
        raise
