"""Runs stored by every released format version must open, whole, in this one."""

import os
import re
import shutil

import pytest
from conftest import ROOT
from product import manifest, pqtls, rows

from pqtls.analysis import attempts, load, summary
from pqtls.analysis.run_folder import FORMAT_VERSION

STORED = sorted((ROOT / "tests/fixtures/runs").iterdir())


def test_every_format_version_has_a_stored_run():
    versions = {manifest(folder)["format_version"] for folder in STORED}
    assert versions == set(range(1, FORMAT_VERSION + 1))


@pytest.mark.parametrize("stored", STORED, ids=lambda folder: folder.name)
def test_a_stored_run_opens_without_docker(stored, tmp_path):
    copy = shutil.copytree(stored, tmp_path / "run")
    shown = pqtls("report", copy, env=os.environ | {"DOCKER_HOST": f"unix://{tmp_path}/no.sock"})
    assert "mldsa87" in shown.stdout
    assert (copy / "report.html").exists()
    assert len(load(copy).handshakes) == len(rows(stored / "handshakes.csv"))


@pytest.mark.parametrize("stored", STORED, ids=lambda folder: folder.name)
def test_a_stored_runs_evidence_gives_its_stored_figures_again(image, stored, tmp_path):
    copy = shutil.copytree(stored, tmp_path / "run")
    pqtls("report", copy, "--rebuild")
    tables = (stored / "handshakes.csv", stored / "summary.csv", *stored.glob("bench/*.csv"))
    for table in (path.relative_to(stored) for path in tables):
        for old, new in zip(rows(stored / table), rows(copy / table), strict=True):
            assert {column: new[column] for column in old} == old


def test_the_manual_describes_every_column():
    described = set(re.findall(r"`(\w+)`", (ROOT / "docs/results.md").read_text()))
    columns = {re.sub(r"_p\d\d(_low|_high)?$", "", name) for name in summary.COLUMNS}
    assert (columns | set(attempts.COLUMNS)) - described == set()
