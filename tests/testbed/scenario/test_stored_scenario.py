"""A stored run's scenario, as a file's text and as cells to measure again."""

import json

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import shipped_catalogue
from pqtls.analysis.store.manifest_file import read_manifest, to_data
from pqtls.testbed.scenario.resolver import resolve
from pqtls.testbed.scenario.stored.groups import products_of
from pqtls.testbed.scenario.stored.request import stored_cells, stored_request
from pqtls.testbed.scenario.stored.text import scenario_text
from tests.conftest import ROOT
from tests.support.manifests import typed

RUNS = ROOT / "tests/fixtures/runs"
NAMES = [r"a_b & 50% \input{x}", "=1+1", "a@b+web", "</script>", 'it\'s "x", y', "010", "# no"]
VALUES = {
    "kems": ["x25519", "X25519MLKEM768", "default"],
    "sigs": ["ed25519", "p256_falcon512"],
    "links": ["none", "4g", "loss=1%", "leo,burst=3", "rtt=0.3ms,delay_up=0.1ms,initcwnd=4"]
    + [{"name": name, "rtt": f"{len(name)}ms", "rate_up": "1.5mbit"} for name in NAMES],
    "modes": ["full", "mutual:ed448+resumed", "early-data", "hello-retry:x448", "mutual"],
    "chains": ["leaf", "web:rsa2048", "intermediate"],
    "client_chains": ["leaf", "web:rsa2048"],
    "ciphers": ["aes256gcm", "chacha20"],
    "responses": ["0B", "1500B", "4KiB"],
    "clients": ["openssl", "go"],
    "server_stacks": ["nginx", "go"],
    "transports": ["tcp", "quic"],
    "paddings": ["0B", "3600B"],
    "retries": ["off", "on"],
    "sessions": ["none", "tickets", "cache"],
}
SOME = {
    key: st.lists(st.sampled_from(all_), min_size=1, max_size=2) for key, all_ in VALUES.items()
}
NEEDED = {key: SOME.pop(key) for key in ("kems", "sigs", "links", "modes")}
GROUP = st.tuples(st.fixed_dictionaries(NEEDED), st.fixed_dictionaries({}, optional=SOME)).map(
    lambda both: both[0] | dict([*both[1].items()][-3:])
)


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("stored") / "scenario.yaml"

    def write_and_resolve(text):
        path.write_text(text, encoding="utf-8")
        return resolve(path)

    return write_and_resolve


@settings(max_examples=40)
@given(st.lists(GROUP, min_size=1, max_size=3), st.sampled_from(NAMES))
def test_the_ids_of_a_shard_give_back_the_whole_scenario(load, groups, name):
    try:
        first = load(json.dumps({"name": name, "groups": groups, "precision": "2.5%", "seed": 7}))
    except PqtlsError:
        assume(False)
    manifest = typed({"scenario": to_data(first.note), "seed": 7, "shard": "9/9"})
    from_text = load(scenario_text(manifest))
    assert set(from_text.cells) == set(first.cells)
    assert (from_text.name, from_text.sampling, from_text.seed) == (name, first.sampling, 7)
    catalogue = shipped_catalogue()
    request = stored_request(manifest, products_of(manifest), catalogue, {})
    assert stored_cells(manifest, request, catalogue) == first.cells


@pytest.mark.parametrize("run", ["format-1", "format-1-modes", "format-1-shard-2", "format-2"])
def test_a_stored_runs_text_has_its_cells(load, run):
    stored = json.loads((RUNS / run / "run.json").read_text())["scenario"]
    scenario = load(scenario_text(read_manifest(RUNS / run)))
    assert sorted(cell.id for cell in scenario.cells) == sorted(stored["cells"])
    assert vars(scenario.sampling) == stored["sampling"]


def test_the_text_of_a_run_against_a_server_runs_nowhere_until_one_is_named(load):
    with pytest.raises(PqtlsError, match="Add --server"):
        load(scenario_text(read_manifest(RUNS / "format-1-own-server")))
