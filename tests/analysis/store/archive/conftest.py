import tempfile

import pytest

from pqtls.analysis.store.archive.opening import closing_archives
from tests.support.archives import RUNS
from tests.support.command import pqtls


@pytest.fixture(autouse=True)
def temporary(tmp_path_factory, monkeypatch):
    """The temporary folder of this test alone."""
    folder = tmp_path_factory.mktemp("temporary")
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setenv("TMPDIR", str(folder))
    with closing_archives():
        yield folder


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """The archive of a run with a bench."""
    out = tmp_path_factory.mktemp("archive") / "study.zip"
    pqtls("archive", RUNS / "format-2", "--out", out)
    return out
