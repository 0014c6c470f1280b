"""Zip files as any program reads and writes them."""

import gzip
from zipfile import ZipFile

from tests.conftest import ROOT

RUNS = ROOT / "tests/fixtures/runs"


def contents(archive):
    with ZipFile(archive) as zipped:
        return {name: zipped.read(name) for name in zipped.namelist()}


def zip_of(path, files):
    with ZipFile(path, "w") as zipped:
        for name, content in files.items():
            zipped.writestr(name, content)
    return path


def unpacked(archive, to):
    with ZipFile(archive) as zipped:
        zipped.extractall(to)
    return to


def holding(archive, *texts):
    """The files with any of the texts in their name or their bytes, also within gzip."""
    found = []
    for name, content in contents(archive).items():
        content += name.encode() + (gzip.decompress(content) if name.endswith(".gz") else b"")
        found += [name] * any(text.encode().lower() in content.lower() for text in texts)
    return found


def said(done):
    """The messages, however the terminal folded them."""
    return " ".join(done.stderr.split())
