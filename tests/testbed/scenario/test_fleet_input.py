"""How the client's chain and the server's sessions are crossed with the modes, and refused."""

import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.axes import settings_of
from pqtls.testbed.experiments.capacity.plan import for_load, load_obstacle
from pqtls.testbed.scenario.resolver import resolve
from pqtls.testbed.stacks.pairing import stack_obstacle

PAIR = {"kem": "x25519", "sig": "ed25519"}


def ids(**flags):
    return [c.id.removeprefix("x25519-ed25519") for c in resolve(**PAIR, **flags).cells]


def test_full_and_resumed_cells_pair_up_by_their_sessions():
    cells = resolve(**PAIR, mode="mutual,mutual+resumed", sessions="tickets,cache").cells
    assert [(c.id.removeprefix("x25519-ed25519+"), c.sessions) for c in cells] == [
        ("mutual+tickets", "tickets"),
        ("mutual+cache", "cache"),
        ("mutual+resumed", "tickets"),
        ("mutual+resumed+cache", "cache"),
    ]
    full, resumed = resolve(**PAIR, mode="mutual,mutual+resumed").cells
    assert (full.id, full.sessions, resumed) == ("x25519-ed25519+mutual", "none", cells[2])


def test_only_mutual_modes_get_the_clients_chains():
    assert ids(mode="full,mutual", client_chain="leaf,web:RSA2048,leaf:ed448:mldsa44") == [
        *("", "+mutual", "+mutual+client-chain-web:rsa2048"),
        "+mutual:mldsa44+client-chain-leaf:ed448",
    ]


def some(*names):
    return st.lists(st.sampled_from(names), min_size=1, max_size=4).map(",".join)


@given(
    some("full", "resumed", "mutual:ed448+early-data", "mutual+resumed", "hello-retry"),
    some("none", "tickets", "cache"),
    some("leaf", "web", "intermediate:ed448", "leaf:ed448:ed448"),
)
def test_a_cell_has_one_id_and_true_columns(modes, sessions, chains):
    flags = {"mode": f"mutual,{modes}", "sessions": f"{sessions},cache", "client_chain": chains}
    cells = resolve(**PAIR, **flags).cells
    assert len({cell.id for cell in cells}) == len(set(cells)) == len(cells)
    for cell in cells:
        assert cell.sessions in flags["sessions"] and cell.client_chain.split(":")[0] in (
            chains if "mutual" in cell.mode else "leaf"
        )
        assert not (cell.mode.resumes and cell.sessions == "none")
        assert settings_of(cell.setting_columns).settings == cell.settings


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("meter")
    for name, issuer in (("root", ""), ("meter", "root"), ("other", "root")):
        words = f"openssl req -x509 -nodes -newkey ed25519 -keyout {name}.key -out {name}.crt"
        words += f" -subj /CN={name}" + f" -CA {issuer}.crt -CAkey {issuer}.key" * bool(issuer)
        subprocess.run(words.split(), cwd=folder, check=True, capture_output=True)
    return folder


OWN = {"mode": "mutual", "client_chain": "meter.crt", "client_chain_root": "root.crt"}
REFUSED = [
    ({"client_chain": "web"}, "Add --mode mutual"),
    ({"mode": "mutual", "client_chain": "wbe"}, "--client-chain: Unknown chain"),
    ({"mode": "mutual:ed448", "client_chain": "leaf:ed448:mldsa44"}, "the chain gives it"),
    ({"mode": "mutual", "client_chain_key": "meter.key"}, "exactly one --client-chain FILE"),
    (OWN, "Give it as --client-chain-key"),
    (
        {"mode": "mutual", "client_chain": "meter.crt", "client_key": "meter.key"},
        "client-chain-root",
    ),
    ({"mode": "mutual", "client_cert": "meter.crt"}, "--client-chain FILE"),
    ({"mode": "mutual", "client_chain": "web", "server": "localhost"}, "as --client-cert"),
    ({"sessions": "cache", "server": "localhost"}, "the server's own setting"),
    ({"mode": "full,resumed", "sessions": "none"}, "leave --sessions out"),
    ({"sessions": "cash"}, "cache"),
]


@pytest.mark.parametrize(("flags", "remedy"), REFUSED)
def test_bad_input_names_its_remedy(flags, remedy, files, monkeypatch):
    monkeypatch.chdir(files)
    with pytest.raises(PqtlsError, match=remedy):
        resolve(**PAIR, **flags)


def test_the_key_may_be_given_as_for_an_own_server(files, monkeypatch):
    monkeypatch.chdir(files)
    scenario = resolve(**PAIR, **OWN, client_chain_key="meter.key")
    assert resolve(**PAIR, **OWN, client_key="meter.key") == scenario
    assert [c.id for c in scenario.cells] == [
        "x25519-ed25519+mutual:ed25519+client-chain-own:meter"
    ]


def test_another_certificate_under_the_same_name_is_another_scenario(files):
    def note(name):
        chain = f"{{name: a, file: {name}.crt, key: {name}.key, root: root.crt}}"
        (files / "s.yaml").write_text(f"mode: mutual\nclient_chain: {chain}\n")
        return resolve(files / "s.yaml", **PAIR).note

    assert note("meter").cells == note("other").cells and note("meter") != note("other")


def test_a_flags_modes_drop_a_files_client_chains(tmp_path):
    (tmp_path / "s.yaml").write_text("mode: mutual\nclient_chains: [leaf, web]\n")
    assert len(resolve(tmp_path / "s.yaml", **PAIR).cells) == 2
    assert len(resolve(tmp_path / "s.yaml", **PAIR, mode="full").cells) == 1


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ({"sessions": "cache", "server_stack": "go"}, "no session cache"),
        ({"sessions": "cache", "server_stack": "rustls"}, "only once"),
        ({"sessions": "tickets", "client": "chromium"}, "resumes whenever"),
        ({"mode": "mutual", "client_chain": "leaf:falcon512", "server_stack": "go"}, "falcon512"),
    ],
)
def test_what_a_stack_cannot_do_is_unsupported(flags, said):
    assert said in stack_obstacle(resolve(kem="x25519", sig="rsa2048", **flags).cells[0], {})


def test_under_load_a_cache_resumes_on_one_core_alone():
    full, resumed = for_load(resolve(**PAIR, sessions="cache"), None, resumed=True).cells
    assert not (load_obstacle(full, 2) or load_obstacle(resumed, 1))
    assert "--cores 1" in load_obstacle(resumed, 2)
