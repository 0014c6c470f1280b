"""A folder of C sources with NIST's api.h: which of its files count, and which are compiled."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.user_files import to_text

API, FLAGS = "api.h", "compile_flags.txt"
UNITS = (".c", ".S", ".s")
MAX_FILES, MAX_BYTES = 5000, 64 << 20
_INCLUDE = re.compile(rb"""^[ \t]*[#.][ \t]*include[ \t]*["<]([^">\n]+)""", re.MULTILINE)
_BINARY = re.compile(rb"""\.incbin[ \t]*\\?"([^"\\\n]+)""")
_COMMENT = re.compile(rb"/\*.*?\*/|//[^\n]*", re.DOTALL)
_MAIN = re.compile(rb"^\s*(?:(?:int|void)\s+)?main\s*\(", re.MULTILINE)
_CONDITIONAL = re.compile(rb"^[ \t]*#[ \t]*(if|endif)", re.MULTILINE)
_LEVEL = re.compile(r"(?:^|[\r\n])[ \t]*claimed-nist-level[ \t]*:([^#\r\n]*)")


@dataclass(frozen=True, eq=False)
class Sources:
    folder: Path
    files: dict[str, bytes] = field(repr=False)  # By their paths within the folder.
    api: str  # One of those paths.
    flags: str  # For the compiler.
    nist_level: int | None

    @cached_property
    def sha256(self) -> str:
        """The same wherever the folder lies, and whichever line ends its files have."""
        digests = {name: hashlib.sha256(text).hexdigest() for name, text in self.files.items()}
        # The level counts, since it chooses the hash in a hybrid signature.
        whole = (sorted(digests.items()), self.flags, self.nist_level)
        return hashlib.sha256(ascii(whole).encode()).hexdigest()

    @property
    def units(self) -> list[str]:
        """Test programs are left out, and so is a file that another one includes."""
        library = {name: text for name, text in self.files.items() if not _is_program(text)}
        included = _named(_INCLUDE, library.values())
        return [
            name
            for name in sorted(library)
            if name.endswith(UNITS) and PurePosixPath(name).name not in included
        ]

    @property
    def header_folders(self) -> list[str]:
        """That of api.h comes first."""
        names = (self.api, *sorted(self.files))
        return list(dict.fromkeys(str(PurePosixPath(name).parent) for name in names))


def _is_program(text: bytes) -> bool:
    """A `main` inside `#if` is a library's self-test."""
    text = _COMMENT.sub(b" ", text)
    for main in _MAIN.finditer(text):
        before = _CONDITIONAL.findall(text, 0, main.start())
        if before.count(b"if") == before.count(b"endif"):
            return True
    return False


def _named(pattern: re.Pattern[bytes], texts: Iterable[bytes]) -> set[str]:
    found = (name for text in texts for name in pattern.findall(_COMMENT.sub(b" ", text)))
    return {PurePosixPath(os.fsdecode(name)).name for name in found}


def _walk(folder: Path) -> Iterator[Path]:
    count = 0
    for place, folders, names in os.walk(folder, onerror=_raise, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        count += len(folders) + len(names)
        if count > MAX_FILES:
            raise PqtlsError(
                f"{folder} holds over {MAX_FILES:,} files. Name the folder of one implementation "
                f"of one parameter set, which has its {API}."
            )
        yield from (Path(place, name) for name in names if not name.startswith("."))


def _raise(error: OSError) -> None:
    raise error


def _api_of(folder: Path, paths: list[Path]) -> Path:
    found = sorted(path for path in paths if path.name == API)
    if folder / API in found:
        return folder / API
    if not found:
        raise PqtlsError(f"{folder} has no {API}. Name the folder that holds the C sources.")
    if len(found) > 1:
        choices = ", ".join(str(path.parent) for path in found[:4]) + " …" * (len(found) > 4)
        raise PqtlsError(f"{folder} holds {len(found)} implementations. Name one: {choices}")
    return found[0]


def _read(folder: Path, paths: list[Path], *, binary: bool = False) -> dict[str, bytes]:
    paths = [path for path in paths if path.is_file()]
    if sum(path.stat().st_size for path in paths) > MAX_BYTES:
        raise PqtlsError(
            f"The sources in {folder} exceed {MAX_BYTES >> 20} MB. Move out those that the "
            "algorithm does not need."
        )
    files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
    return files if binary else {name: _plain(text) for name, text in files.items()}


def _plain(text: bytes) -> bytes:
    return text.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")


def _flags(path: Path) -> str:
    if not path.exists() and (misnamed := path.with_name(f"{FLAGS}.txt")).exists():
        raise PqtlsError(f"{misnamed} has its ending twice. Rename it to {FLAGS}.")
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines() if path.exists() else []
    except UnicodeError:
        raise PqtlsError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    return " ".join(word for line in lines for word in line.partition("#")[0].split())


def _level(folder: Path) -> int | None:
    """PQClean keeps it in META.yml, beside the folders of the implementations."""
    for path in (folder / "META.yml", folder.resolve().parent / "META.yml"):
        if path.is_file() and (found := _LEVEL.search(to_text(path.read_bytes()))):
            if not re.fullmatch("[1-5]", level := found[1].strip().strip("\"'")):
                raise PqtlsError(
                    f"{path} claims the NIST level {level[:20]!r}. Give a number from 1 to 5, "
                    "or remove that line."
                )
            return int(level)
    return None


def read_sources(folder: Path) -> Sources:
    """Test vectors, documents and what an earlier build has left are passed over."""
    if not folder.is_dir():
        problem = (
            "is a file. If it is an archive, unpack it" if folder.exists() else "does not exist"
        )
        raise PqtlsError(f"{folder} {problem}. Name a folder of C sources with an {API}.")
    paths = list(_walk(folder))
    api = _api_of(folder, paths)
    others = {path.parent for path in paths if path.name == API and path != api}
    paths = [path for path in paths if others.isdisjoint(path.parents)]
    files = _read(folder, [path for path in paths if path.suffix in (*UNITS, ".h")])
    rest = [path for path in paths if path.suffix not in (*UNITS, ".h")]
    for pattern in (_INCLUDE, _BINARY):
        while more := [
            path
            for wanted in [_named(pattern, files.values())]
            for path in rest
            if path.name in wanted
        ]:
            files |= _read(folder, more, binary=pattern is _BINARY)
            rest = [path for path in rest if path not in more]
    name = api.relative_to(folder).as_posix()
    if name not in files:
        raise PqtlsError(f"{api} is not a file, or is a link to none. Restore it.")
    flags = (_flags(place / FLAGS) for place in dict.fromkeys((folder, api.parent)))
    return Sources(folder, files, name, " ".join(filter(None, flags)), _level(api.parent))
