"""`pqtls archive`."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, chdir, contextmanager
from dataclasses import replace
from pathlib import Path

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.manifest import Manifest
from pqtls.analysis.model.plural import counted
from pqtls.analysis.report.method.paragraph import method_paragraph, method_text
from pqtls.analysis.report.method.readme import Contents, readme_text
from pqtls.analysis.store.archive import layout
from pqtls.analysis.store.archive.opening import SUFFIX, archive_of
from pqtls.analysis.store.archive.pack import pack
from pqtls.analysis.store.archive.private_names import Censor
from pqtls.analysis.store.archive.public_copy import (
    censor_for,
    make_public_copy,
    still_naming,
    without_evidence,
)
from pqtls.analysis.store.archive.scratch import Scratch
from pqtls.analysis.store.archive.session_secrets import add_to_record, opens_responses
from pqtls.analysis.store.archive.unpack import check_size, holds_a_run
from pqtls.analysis.store.bench_results import read_bench, read_bench_manifest
from pqtls.analysis.store.capacity_results import read_capacity, read_capacity_manifest
from pqtls.analysis.store.manifest_file import read_manifest
from pqtls.analysis.store.run_folder import EVIDENCE, block_folders, replacing
from pqtls.analysis.tables import warnings
from pqtls.analysis.tables.capacity.tables import check_blocks
from pqtls.analysis.tables.latency.evidence_check import check_evidence
from pqtls.analysis.tables.latency.own_server.wire import after_the_handshake
from pqtls.analysis.tables.results import Run, read_run, run_folder_of
from pqtls.testbed.cli.report import write_report
from pqtls.testbed.console import say, warn
from pqtls.testbed.engine.tshark import any_tshark
from pqtls.testbed.experiments.folder import locked
from pqtls.testbed.scenario.stored.text import scenario_text
from pqtls.testbed.scenario.values.links import named_links

METHOD_KINDS = (".tex", ".md", ".txt")
MAX_NAMED = 10
_NO_EVIDENCE = (
    "The packet captures and logs were left out of this archive. `evidence/certificates/`, where "
    "there is one, gives a repeat its exact sizes."
)
_WITHHELD = (
    "The TLS secrets that open the server's responses were taken out. What the tables need of "
    "those responses, their start and the tickets' size, was added to each `client.csv`."
)


def _default_out(folder: Path) -> Path:
    if source := archive_of(folder):
        raise PqtlsError(f"{source} is an archive already. To make it anew, give --out FILE.")
    named = folder if folder.name not in ("", "..") else folder.resolve()
    return named.parent / f"{named.name}{SUFFIX}"


def _check_outputs(out: Path | None, method: Path | None) -> None:
    if method and (method.suffix.lower() not in METHOD_KINDS or method.is_dir() or method == out):
        raise PqtlsError(
            f"--method takes a file's name that ends in .tex, .md or .txt, not {method}."
        )
    if out and out.is_dir():
        raise PqtlsError(f"{out} is a folder. --out takes a file's name, such as study{SUFFIX}.")
    if (
        out
        and out.exists()
        and not (out.is_file() and (not out.stat().st_size or holds_a_run(out)))
    ):
        raise PqtlsError(f"{out} exists, and is not a pqtls archive. Give another name with --out.")


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise PqtlsError(f"Cannot write {path}: {error.strerror}. The run is unharmed.") from error


def _read_whole(folder: Path, *, with_evidence: bool) -> Run:
    """Damage is found now, while the author can still mend it."""
    run, capacity = read_run(folder), read_capacity(folder)
    bench = read_bench(folder)
    remedy = "To archive the tables alone, give --no-evidence"
    if with_evidence and block_folders(folder):
        check_evidence(folder, run.manifest, remedy=remedy)
    if with_evidence and capacity and block_folders(capacity.folder):
        check_blocks(capacity.folder, remedy)
    if not all(part.manifest.finished for part in (run, capacity, bench) if part):
        warn(warnings.unfinished(folder))
    return run


def _some(names: Sequence[str]) -> str:
    shown = (name if name.isprintable() else ascii(name) for name in names[:MAX_NAMED])
    return ", ".join(shown) + f" and {len(names) - MAX_NAMED:,} more" * (len(names) > MAX_NAMED)


def _describe(run: Run, names: list[str], notes: list[str]) -> list[str]:
    """Adds the generated files to the public copy, and returns their names."""
    paragraph, repeats = method_paragraph(run), []
    texts = {
        name: method_text(paragraph, Path(name).suffix)
        for name in (layout.METHOD_TEXT, layout.METHOD_LATEX)
    }
    if run.manifest.scenario.cells:
        texts[layout.SCENARIO] = scenario_text(run.manifest)
        repeats.append("pqtls run . --out ../repeat")
    if loaded := read_capacity_manifest(run.folder):
        texts[layout.CAPACITY_SCENARIO] = scenario_text(loaded)
        repeats.append("pqtls capacity . --out ../repeat")
    if read_bench_manifest(run.folder):
        repeats.append("pqtls bench . --out ../repeat")
    added = [layout.README, *texts, layout.PAGE]
    contents = Contents(run.manifest, [*added, *names], paragraph, repeats, notes)
    for name, text in (texts | {layout.README: readme_text(contents)}).items():
        (run.folder / name).write_text(text, encoding="utf-8")
    with chdir(run.folder):  # The page's commands then name `.`, as the README's do.
        write_report([replace(run, folder=Path())], Path(layout.PAGE))
    return added


def _say_what_is_public(manifest: Manifest, names: Sequence[str]) -> None:
    captures = any(map(layout.is_raw, names))
    scenario = manifest.scenario
    if manifest.server:
        shown = "name, address and certificates" if captures else "name and address"
        client = ", and your client's certificate" * bool(
            captures and manifest.server.client_cert_sha256
        )
        say(f"The archive shows your server's {shown}{client}.")
    elif captures and (scenario.own_chains or scenario.own_client_chains):
        say("The archive has the certificates of your own chains, but not their keys.")
    if manifest.two_hosts:
        say("The archive shows the two hosts' names and addresses.")


def _label(manifest: Manifest) -> str:
    """Of the run in the archive's page. The folder's own name may be private, or may change."""
    slug = re.sub(r"[^\w.+-]+", "-", manifest.scenario.name, flags=re.ASCII)
    return slug.strip("-.")[:80] or "run"


def _public_run(
    folder: Path, names: Sequence[str], censor: Censor, withhold_secrets: bool, scratch: Path
) -> Run:
    copy = scratch / ".copy"  # No label begins with a dot.
    make_public_copy(folder, names, copy, censor, withhold_secrets)
    for old, new in censor.renamed.items():
        warn(f"{old} holds a user's name or a path, so it is published as {new}.")
    return read_run(copy.rename(scratch / _label(read_manifest(copy))))


def _keep_what_the_secrets_showed(run: Run, public: Run) -> None:
    with any_tshark() as tshark:
        for block in filter(opens_responses, block_folders(run.folder)):
            try:
                found = after_the_handshake(block, tshark, run.manifest.catalogue)
            except PqtlsError as error:
                raise PqtlsError(
                    f"{run.folder} has secrets to take out, and pqtls must first read its "
                    f"captures, as `inspect` does. {error} Or give --no-evidence."
                ) from error
            add_to_record(public.folder / EVIDENCE / block.name, found)


def _write_archive(
    public: Run, names: list[str], censor: Censor, out: Path, notes: list[str]
) -> None:
    added = _describe(public, names, notes)
    with _writing(out):
        pack(public.folder, [*added, *names], out)
    if naming := still_naming(public.folder, names, censor):
        warn(
            f"A user's name is in {_some(naming)}, where pqtls cannot change it. Look before you "
            "publish. --no-evidence leaves out your certificates and the captures."
        )
    _say_what_is_public(public.manifest, names)
    say(f"Wrote {out} ({out.stat().st_size / 1e6:,.1f} MB).")


def _write(run: Run, out: Path | None, method: Path | None, evidence: bool, scratch: Path) -> None:
    names, strays = layout.files_of(run.folder)
    if needed := [name for name in strays if layout.belongs_to_a_run(name) and "/" not in name]:
        raise PqtlsError(
            f"{run.folder / needed[0]} is a link, and an archive follows none. Archive a copy "
            "that `cp -rL` has made."
        )
    packed = names if evidence else without_evidence(run.folder, names)
    if out:
        size_bytes = sum((run.folder / name).stat().st_size for name in packed)
        check_size(run.folder, len(packed), size_bytes, "Give --no-evidence.")
        if strays:
            warn(f"Left out, because they are links or no part of a run: {_some(strays)}.")
        say(f"Packing {counted(len(packed), 'file')} of {size_bytes / 1e6:,.1f} MB.")
    withheld = bool(out and run.manifest.server and any(map(layout.is_raw, packed)))
    censor = censor_for(run.folder, names, named_links())
    # With all the evidence, which also tells the page and the paragraph what disturbed the hosts.
    public = _public_run(run.folder, names, censor, withheld, scratch)
    if out:
        notes = [_NO_EVIDENCE] * (packed != names)
        if withheld and run.manifest.format_version == 1:
            _keep_what_the_secrets_showed(run, public)
            say(_WITHHELD)
            notes.append(_WITHHELD)
        _write_archive(public, packed, censor, out, notes)
    if method:
        with _writing(method), replacing(method) as file:
            file.write(method_text(method_paragraph(public), method.suffix.lower()))
        say(f"Wrote {method}.")


def archive(given: Path, out: Path | None, method: Path | None, evidence: bool) -> None:
    folder = run_folder_of(given)
    read_manifest(folder)  # It says what is wrong with a folder that holds no run.
    out = out if out or method else _default_out(folder)
    _check_outputs(out, method)
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(folder, reading=True))
        except PqtlsError:
            raise PqtlsError(
                f"Another pqtls is using {folder}. Archive the run when that has ended."
            ) from None
        run = _read_whole(folder, with_evidence=bool(evidence and out))
        if out and out.suffix.lower() != SUFFIX:
            warn(f"{out} will be a zip file. Repositories preview it only if it is named {SUFFIX}.")
        scratch = Scratch()
        stack.callback(scratch.remove)
        _write(run, out, method, evidence, scratch.path)
