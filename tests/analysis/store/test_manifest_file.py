"""`run.json` as typed classes: nothing is lost on the way, and no proof is dropped silently."""

import json
import shutil
from dataclasses import replace

import pytest

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import shipped_catalogue
from pqtls.analysis.store.evidence import BatchNote
from pqtls.analysis.store.manifest_file import read_manifest, write_manifest
from pqtls.analysis.tables.latency.proofs import claim_of
from pqtls.analysis.tables.results import read_run, run_warnings
from tests.conftest import ROOT
from tests.support.manifests import cell_note
from tests.support.product import manifest, pqtls

RUNS = ROOT / "tests/fixtures/runs"
BATCH = BatchNote("", 4433, "x25519", "", "", "server", 1, 0, 30, "", 700, 500)


def lost(old, new, path=()):
    if isinstance(old, dict) and isinstance(new, dict):
        return [gap for key in old for gap in lost(old[key], new.get(key, ...), (*path, key))]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [gap for pair in zip(old, new, strict=True) for gap in lost(*pair, path)]
    return [] if old == new else [path]


@pytest.mark.parametrize(
    "name",
    ["format-1-modes", "format-1-own-chain", "format-1-own-server", "format-1-rate", "format-2"],
)
def test_a_resumed_run_writes_back_every_key_that_it_read(name, tmp_path):
    write_manifest(tmp_path, read_manifest(RUNS / name))
    old, new = manifest(RUNS / name), manifest(tmp_path)
    assert lost(old, new) == []
    assert ("server" in new) == ("server" in old)


@pytest.mark.parametrize("server", ["nginx", "openssl s_server", "a server of the future"])
def test_the_proofs_of_a_mode_are_demanded_whatever_the_server_is_called(server):
    claim = claim_of(
        cell_note(mode="mutual+hello-retry", server=server), BATCH, shipped_catalogue()
    )
    assert {("hello_retry_bytes", True), ("certificate_request_bytes", True)} <= set(claim.marks)
    assert ("client_certificate_bytes", 500) in claim.exact


def test_proofs_that_the_users_server_cannot_give_are_recorded_and_shown(tmp_path):
    copy = shutil.copytree(RUNS / "format-1-own-server", tmp_path / "run")
    assert {cell.proofs_not_made for cell in read_manifest(copy).cells} == {
        ("mode", "chain", "response", "size")
    }
    assert "Not proved: that the handshake has its mode's messages" in pqtls("report", copy).stdout
    assert "Not proved" in (copy / "report.html").read_text()


def test_a_cell_with_an_unknown_key_is_refused_since_that_may_be_an_axis(tmp_path):
    data = manifest(RUNS / "format-2")
    data["cells"][0]["carrier"] = "pigeon"
    (tmp_path / "run.json").write_text(json.dumps(data))
    with pytest.raises(PqtlsError, match=r"unknown key `cells\.0\.carrier`"):
        read_manifest(tmp_path)


def test_a_run_is_read_with_its_own_algorithms_and_not_with_todays_table(tmp_path):
    copy = shutil.copytree(RUNS / "format-2", tmp_path / "run")
    run = read_manifest(copy)
    run.add_algorithms([replace(run.catalogue["kem"]["mlkem768"], caveat="As it was known then.")])
    write_manifest(copy, run)
    assert "mlkem768: As it was known then." in run_warnings([read_run(copy)])


@pytest.mark.parametrize(
    ("run", "key"),
    [
        ("format-2", "scenario.links.none.down"),
        ("format-2", "scenario.links.none.up.delay_ms"),
        ("format-2", "scenario.links.none.initcwnd"),
        ("format-2", "calibration.none.0.asked.congestion"),
        ("format-2", "scenario.sampling.n"),
        ("format-2", "cells.0.mode"),
        ("format-1-own-server", "server.survey.responds"),
    ],
)
def test_a_lost_key_is_not_replaced_by_a_default(run, key, tmp_path):
    node = data = manifest(RUNS / run)
    *parents, last = key.split(".")
    for parent in parents:
        node = node[int(parent) if parent.isdigit() else parent]
    del node[last]
    (tmp_path / "run.json").write_text(json.dumps(data))
    with pytest.raises(PqtlsError, match=f"it lacks `{key}`"):
        read_manifest(tmp_path)
