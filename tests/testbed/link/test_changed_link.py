"""A stored run whose `leo` had bursts of packets is never taken for one of today's `leo`."""

import json
import shutil
from dataclasses import asdict, replace
from types import SimpleNamespace

import pytest

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.store.manifest_file import read_manifest
from pqtls.testbed.experiments.manifest import to_resume
from pqtls.testbed.scenario.values.links import parse_link
from tests.conftest import ROOT
from tests.support.product import pqtls

# As release 17575e4 stored it.
WAY = {"delay_ms": 20.0, "jitter_ms": 5.0, "loss_percent": 0.5, "burst_packets": 3.0}
WAY |= {"queue_packets": 1000, "mtu_bytes": 1500}
OLD = {"up": WAY | {"rate_kbit": 10_000.0}, "down": WAY | {"rate_kbit": 100_000.0}}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("leo")
    for name, ways in (("old", OLD), ("new", asdict(parse_link("leo")))):
        path = shutil.copytree(ROOT / "tests/fixtures/runs/format-1-loss", folder / name)
        data = json.loads((path / "run.json").read_text())
        data["scenario"]["links"]["leo"] = {"name": "leo", "initcwnd": 10, "congestion": "cubic"}
        data["scenario"]["links"]["leo"] |= ways
        (path / "run.json").write_text(json.dumps(data))
    return folder / "old", folder / "new"


def test_the_inline_form_restores_the_old_link(runs):
    stored = read_manifest(runs[0]).scenario.links["leo"]
    assert replace(parse_link("leo,burst=3"), name="leo") == stored != parse_link("leo")


def test_it_is_not_resumed(runs):
    old, new = map(read_manifest, runs)
    scenario = SimpleNamespace(note=new.scenario, seed=None, server=None)
    with pytest.raises(PqtlsError, match=r"leo: up: burst_packets: 3\.0 there, none here"):
        to_resume(old, runs[0], scenario, None)


def test_compare_and_report_say_that_the_links_differ(runs, tmp_path):
    compared = pqtls("compare", *runs)
    assert "though both are called leo" in " ".join((compared.stdout + compared.stderr).split())
    reported = pqtls("report", *runs, "--out", tmp_path / "report.html")
    assert "name leo to different links" in " ".join((reported.stdout + reported.stderr).split())
