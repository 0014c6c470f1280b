"""The stored run that a command is to repeat."""

import hashlib
import os
import shlex
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.bench import BenchManifest
from pqtls.analysis.model.capacity import CapacityManifest
from pqtls.analysis.model.manifest import Manifest, RepeatNote
from pqtls.analysis.model.user_files import user_path
from pqtls.analysis.store.archive.opening import is_archive, opened
from pqtls.analysis.store.manifest_file import read_manifest, read_manifest_as
from pqtls.analysis.store.run_folder import BENCH, CAPACITY, MANIFEST
from pqtls.testbed.console import say
from pqtls.testbed.experiments.manifest import OtherRunError
from pqtls.testbed.scenario.values.shipped import locate
from pqtls.testbed.scenario.values.text import printable

RUN = "run"
# By the command that repeats it: an experiment's manifest within the folder, and its name.
_MANIFESTS = {
    RUN: Path(MANIFEST),
    CAPACITY: Path(CAPACITY, CapacityManifest.file),
    BENCH: Path(BENCH, BenchManifest.file),
}
_NOUNS = {RUN: "latency run", CAPACITY: "capacity run", BENCH: "bench"}


@dataclass(frozen=True)
class Original:
    named: Path  # The folder or the archive, as the user would type it.
    file: Path  # The manifest of the experiment that is repeated. Its evidence lies beside it.
    manifest: Manifest  # For a bench, that of its run's folder.
    note: RepeatNote  # What the repeat's manifest will say of it.
    bench: BenchManifest | None = None  # Of a bench that is repeated, once it has been read.

    def noting(self, flags: Iterable[str] = (), differences: Iterable[str] = ()) -> "Original":
        note = replace(
            self.note,
            flags=(*self.note.flags, *flags),
            differences=(*self.note.differences, *differences),
        )
        return replace(self, note=note)

    def refuse_another_run(self, earlier: RepeatNote | None) -> None:
        """`earlier` is of what the new folder holds. Only the same repeat may be resumed."""
        if not earlier or (earlier.name, earlier.started) != (self.note.name, self.note.started):
            raise OtherRunError(
                f"OUT holds results that are no repeat of {self.named}. Choose a new or empty "
                "folder for OUT; nothing has been changed."
            )

    def say_how_to_compare(self, folder: Path) -> None:
        command = shlex.join(["pqtls", "compare", f"{self.named}", f"{folder}"])
        say(f"To compare this repeat with the original, run:\n  {command}")


def find_original(file: Path | None, command: str, out: Path | None) -> Original | None:
    """None if `file` is no stored run, and so should be a scenario."""
    if file is None or not (named := _named_run(user_path(file), command)):
        return None
    folder = opened(named)
    if out and os.path.realpath(user_path(out)) in map(os.path.realpath, (named, folder)):
        raise PqtlsError(
            f"A repeat of {named} needs a folder of its own, so give another --out. To resume an "
            "unfinished run, give the command that began it."
        )
    manifest = read_manifest(folder)
    held = [name for name, path in _MANIFESTS.items() if (folder / path).exists()]
    others = [name for name in held if name != command and (name != RUN or manifest.scenario.cells)]
    hints = [
        f"{named} holds a {_NOUNS[name]}. To repeat that, run:\n"
        f"  {shlex.join(['pqtls', name, f'{named}', '--out', str(out or 'NEW')])}"
        for name in others
    ]
    if command not in held or (command == RUN and not manifest.scenario.cells):
        raise PqtlsError("\n".join([f"{named} has no {_NOUNS[command]} to repeat.", *hints]))
    for hint in hints:
        say(hint)
    if command == CAPACITY:
        manifest = read_manifest_as(CapacityManifest, folder / CAPACITY)
    file = folder / _MANIFESTS[command]
    sha256 = hashlib.sha256(file.read_bytes()).hexdigest()
    note = RepeatNote(manifest.scenario.name, manifest.started, sha256, manifest.commit)
    return Original(named, file, manifest, note)


def _named_run(path: Path, command: str) -> Path | None:
    """A run may also be named by one of its manifests, or by the folder that holds that."""
    if is_archive(path):
        return path
    # `pqtls run quick --out quick` resumes that scenario, although it has made such a folder.
    with suppress(PqtlsError):
        if os.path.isdir(path) and locate(path, BENCH if command == BENCH else RUN):  # noqa: PTH112
            if os.path.isfile(path / MANIFEST):  # noqa: PTH113
                say(f"{path} is a shipped scenario. To repeat the folder, name {path / MANIFEST}.")
            return None
    for manifest in _MANIFESTS.values():
        for file in (path, path / manifest.name):
            if file.parts[-len(manifest.parts) :] == manifest.parts and os.path.isfile(file):  # noqa: PTH113
                return file.parents[len(manifest.parts) - 1]
    return path if os.path.isfile(opened(path) / MANIFEST) else None  # noqa: PTH113


def say_what_is_repeated(original: Original, *, finished: bool) -> None:
    say(f"Repeating {original.named}, a study of {printable(original.note.started[:10])}.")
    if not finished:
        say("It is unfinished. The repeat measures all that it was to measure.")
