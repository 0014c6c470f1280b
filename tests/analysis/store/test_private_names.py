"""What is made to be passed on names neither the SSH user nor a folder's path."""

import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pqtls.analysis import load
from pqtls.analysis.store.manifest_file import read_manifest
from pqtls.analysis.tables import results
from pqtls.testbed.scenario.files.hosts_file import read_hosts
from tests.conftest import ROOT
from tests.support.product import manifest, pqtls

RUNS = ROOT / "tests/fixtures/runs"
HOME = "home/alice-private"


def stored(name, to, **changes):
    folder = shutil.copytree(RUNS / name, to)
    (folder / "run.json").write_text(json.dumps(manifest(folder) | changes))
    return folder


def test_no_export_or_page_holds_a_folders_path(tmp_path):
    rootless = f"/{HOME}/shop/chain.pem comes without its root, so the client trusts its last."
    old = stored("format-1-own-chain", tmp_path / HOME / "old/run", warnings=[rootless])
    new = stored("format-1-own-chain", tmp_path / HOME / "new/run", finished=None)
    out = tmp_path / "out"
    pqtls("report", old, new, "--out", out / "page.html", "--export", out, "--format", "csv,md,tex")
    texts = {path.name: path.read_text() for path in out.iterdir()}
    assert [name for name, text in texts.items() if "alice-private" in text] == []
    assert all("run (2)" in texts[f"table.{kind}"] for kind in ("csv", "md", "tex"))
    assert "unfinished" in texts["page.html"] and "chain.pem comes without" in texts["page.html"]
    assert list(load(old, new).summary["run"]) == [str(old), str(new)]


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from(["r", "s", "r (1)", "r (2)"]))))
def test_labels_tell_folders_apart_by_their_own_names_alone(parts):
    folders = {Path("/nonexistent", *each) for each in parts}
    labels = results.run_labels(sorted(folders))
    assert len(set(labels.values())) == len(folders)
    assert all(labels[each].startswith(each.name) and "/" not in labels[each] for each in folders)


def test_an_old_runs_page_loses_the_ssh_user(tmp_path):
    lost = "The server pi@pi-server dropped out."
    run = stored("format-1-two-hosts", tmp_path / "run", warnings=[lost])
    assert manifest(run)["hosts"]["client"]["name"] == "pi@pi-client"
    done = pqtls("report", run)
    page = (run / "report.html").read_text()
    assert "pi@pi-" not in page + done.stdout + done.stderr
    assert "The server pi-server dropped out." in page


@pytest.mark.parametrize(
    ("logins", "names"),
    [
        (("alice@a", "bob@b:2222"), ("a", "b:2222")),
        (("alice@a:2201", "alice@a:2202"), ("a:2201", "a:2202")),
        (("alice@a", "bob@a"), ("a (client)", "a (server)")),
        (("local", "bob@local"), ("local (client)", "local (server)")),
        (("local", "local"), ("local", "local")),
    ],
)
def test_two_hosts_are_told_apart_without_their_users(tmp_path, logins, names):
    hosts = read_hosts(",".join(logins))
    assert (hosts.client.name, hosts.server.name) == names
    assert "@" not in hosts.client.title + hosts.server.title

    old = manifest(RUNS / "format-1-two-hosts")
    old["hosts"]["client"]["name"], old["hosts"]["server"]["name"] = logins
    (tmp_path / "run.json").write_text(json.dumps(old))
    assert tuple(host.name for host in read_manifest(tmp_path).hosts.values()) == names
