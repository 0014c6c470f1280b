"""What a new run.json keeps of the one that it replaces."""

from dataclasses import fields, replace

import pytest

from pqtls.analysis.model.algorithms import shipped_catalogue
from pqtls.analysis.model.manifest import Environment
from pqtls.analysis.store.manifest_file import write_manifest
from pqtls.testbed.experiments.manifest import new_manifest
from pqtls.testbed.scenario.resolver import resolve
from tests.support.manifests import typed


@pytest.mark.parametrize(("has_bench", "kept"), [(True, ["ourkem"]), (False, [])])
def test_a_bench_keeps_its_algorithms_and_a_run_that_never_began_does_not(
    has_bench, kept, tmp_path
):
    earlier = typed({})
    earlier.add_algorithms([replace(shipped_catalogue()["kem"]["mlkem768"], name="ourkem")])
    write_manifest(tmp_path, earlier)
    if has_bench:
        (tmp_path / "bench").mkdir()
    environment = Environment(**{f.name: getattr(earlier, f.name) for f in fields(Environment)})
    new = new_manifest(tmp_path, resolve(kem="x25519", sig="ed25519"), environment, seed=1)
    assert [row.name for row in new.algorithms] == kept
