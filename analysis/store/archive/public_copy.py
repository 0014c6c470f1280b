"""A run's folder as it may be published: no key, no user's name, no path of theirs.

A file that needs no change is a link to the original, so the copy takes little space.
"""

import getpass
import gzip
import json
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.capacity import CapacityManifest
from pqtls.analysis.store.archive.layout import is_raw
from pqtls.analysis.store.archive.private_names import Censor, users_named_in, with_texts
from pqtls.analysis.store.archive.result_words import strings_of, words_among
from pqtls.analysis.store.archive.session_secrets import capture_without, key_log_without
from pqtls.analysis.store.archive.unpack import CHUNK_BYTES
from pqtls.analysis.store.bench_results import BENCH_MANIFEST
from pqtls.analysis.store.capacity_results import read_capacity_manifest
from pqtls.analysis.store.evidence import CAPTURE, KEY_LOG, reading
from pqtls.analysis.store.manifest_file import leave_out_private_names, read_manifest
from pqtls.analysis.store.run_folder import BENCH, CAPACITY, MANIFEST, without_user
from pqtls.certs import pem

Pieces = Iterator[tuple[bytes, bytes]]  # Of a file: each as it is, and as it is published.

_OF_RUNS = (MANIFEST, f"{CAPACITY}/{CapacityManifest.file}")
_MANIFESTS = (*_OF_RUNS, f"{BENCH}/{BENCH_MANIFEST}")
_PRIVATE_KEY = b"PRIVATE KEY-----"
# Deflate, with no file name, comment or time (RFC 1952, 2.3).
_BARE_GZIP = b"\x1f\x8b\x08\x00\x00\x00\x00\x00"


def censor_for(folder: Path, names: Sequence[str], shipped_links: Collection[str]) -> Censor:
    """From the manifests among the run's files `names`, and from who runs this."""
    users, homes, chosen = set[str](), set[str](), set[str]()
    for find in (getpass.getuser, folder.owner, lambda: Path.home().name):
        with suppress(OSError, KeyError, RuntimeError):  # A container's user may have no name.
            users.add(find())
    with suppress(RuntimeError):
        homes |= {str(Path.home()), str(Path.home().resolve())}
    for name in set(_MANIFESTS) & set(names):
        data = json.loads((folder / name).read_bytes())
        logins = [host["name"] for host in data["hosts"].values()]
        users |= {login.rpartition("@")[0] for login in logins} | users_named_in(data["warnings"])
        chosen |= {*map(without_user, logins), *data.get("scenarios", ())}
        chosen |= {earlier["name"]} if (earlier := data.get("repeat_of")) else set()
        if scenario := data.get("scenario"):
            chosen |= {scenario["name"], *scenario.get("own_chains", ())}
            # The link `leo` is not named after Leo, nor `rtt=5ms,cc=reno` after Reno.
            starts = {link: link.partition(",")[0] for link in scenario["links"]}
            chosen |= {x for x, start in starts.items() if start not in shipped_links}
            chosen -= {x for x, start in starts.items() if "=" in start}
            chosen |= {*scenario.get("own_client_chains", ())}
            if server := scenario.get("server"):  # Its names are in every capture.
                chosen -= {server["name"], server["address"], server["address"].rpartition(":")[0]}
    censor = Censor(users - {""}, homes, chosen)
    return replace(censor, chosen=chosen - words_among(censor.renamed, folder, names))


def _json(path: Path, name: str, censor: Censor) -> Pieces:
    content = path.read_bytes()
    data: Any = json.loads(content)
    if name in _OF_RUNS:
        leave_out_private_names(data)
    data = with_texts(data, censor.text)
    if name in _MANIFESTS:
        data["warnings"] = list(map(censor.prose, data["warnings"]))
    same = data == json.loads(content)
    yield content, content if same else f"{json.dumps(data, indent=1)}\n".encode()


def _lines(path: Path, change: Callable[[bytes], bytes]) -> Pieces:
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
        while piece := file.read(CHUNK_BYTES) + file.readline():
            yield piece, change(piece)


def _text(censor: Censor, piece: bytes) -> bytes:
    return censor.text(piece.decode(errors="surrogateescape")).encode(errors="surrogateescape")


def _json_lines(censor: Censor, piece: bytes) -> bytes:
    """JSON may escape a name's letters, so each string is read, and written again if it changes."""

    def string(found: re.Match[bytes]) -> bytes:
        text = json.loads(found[0])
        return found[0] if censor.text(text) == text else json.dumps(censor.text(text)).encode()

    return re.sub(rb'"(?:[^"\\\n]|\\.)*"', string, piece)


def _certificates(path: Path) -> Pieces:
    content = path.read_bytes()
    yield content, b"".join(pem.encode(pem.CERTIFICATE, der) for der in pem.certificates(content))


def _pieces(path: Path, name: str, censor: Censor, withhold_secrets: bool) -> Pieces:
    if path.name == CAPTURE:
        return capture_without(path) if withhold_secrets else iter(())
    if path.name == KEY_LOG:
        return _lines(path, key_log_without if withhold_secrets else bytes)
    if path.suffix == ".json":
        return _json(path, name, censor)
    if path.suffix == ".crt":
        return _certificates(path)
    return _lines(path, partial(_json_lines if path.suffix == ".jsonl" else _text, censor))


def _must_change(path: Path, pieces: Pieces) -> bool:
    changed = False
    for old, new in pieces:
        changed |= old != new
        if _PRIVATE_KEY in new:
            raise PqtlsError(
                f"{path} holds a private key, which pqtls never writes there. Restore the file."
            )
    if path.suffix == ".gz":
        with path.open("rb") as file:
            changed |= file.read(len(_BARE_GZIP)) != _BARE_GZIP
    return changed


def make_public_copy(
    folder: Path, names: Sequence[str], copy: Path, censor: Censor, withhold_secrets: bool
) -> None:
    """With `withhold_secrets`, only the TLS secrets of the handshakes themselves are kept."""
    for name in names:
        path, target = folder / name, copy / name
        target.parent.mkdir(parents=True, exist_ok=True)
        pieces = partial(_pieces, path, name, censor, withhold_secrets)
        with reading(path):
            changed = _must_change(path, pieces())
        if not changed:
            target.symlink_to(path.resolve())
            continue
        with (
            target.open("wb") as file,
            gzip.GzipFile("", "wb", 6, file, mtime=0) if path.suffix == ".gz" else file as sink,
        ):
            sink.writelines(new for _, new in pieces())


def still_naming(copy: Path, names: Sequence[str], censor: Censor) -> list[str]:
    """The files in which a user's name cannot be changed, as in a certificate's subject."""
    found = []
    for name in names:
        if name.endswith(".crt") and "trusted-roots" not in name:
            text = b"".join(pem.certificates((copy / name).read_bytes())).decode("latin-1")
            # DER puts a text's length just before it, and that byte may be a letter.
            text = re.sub(r"([\x0c\x13\x16\x81\x82]).", r"\1 ", text, flags=re.DOTALL)
        elif name in _MANIFESTS:
            strings = strings_of(json.loads((copy / name).read_bytes()))
            text = "\n".join(each for key, each in strings if key)  # `min_n` does not name Min.
        else:
            continue
        found += [name] * bool(censor.person.search(text))
    return found


def without_evidence(folder: Path, names: Sequence[str]) -> list[str]:
    """The certificates that pqtls made stay, because they give a repeat its exact sizes."""
    manifests = filter(None, (read_manifest(folder), read_capacity_manifest(folder)))
    own = {
        f"-{fingerprint}-"
        for scenario in (each.scenario for each in manifests)
        for fingerprint in (*scenario.own_chains.values(), *scenario.own_client_chains.values())
    }
    return [name for name in names if not (is_raw(name) or any(x in name for x in own))]
