"""A repeat in the real lab, by a user who has none of the original's keys."""

import signal
import subprocess
import threading
from dataclasses import replace
from functools import partial

import pytest

from pqtls.certs import likeness, pem, x509
from pqtls.certs.builder import KeyType, build_chain
from pqtls.certs.profiles import PROFILES
from pqtls.certs.store import files_of
from pqtls.testbed.engine.toolbox import open_toolbox, openssl_on
from pqtls.testbed.scenario.resolver import resolve
from pqtls.testbed.stacks.chains import Chains, fresh_chain, recipe_of
from pqtls.testbed.stacks.provider import Providers
from tests.conftest import ROOT
from tests.support import command
from tests.support.product import manifest, pqtls, summary

pytestmark = pytest.mark.untimed

ORIGINAL = ROOT / "tests/fixtures/runs/format-1-modes"
EXACT = (
    *("client_hello_bytes", "server_hello_bytes", "certificate_request_bytes"),
    *("certificate_bytes", "certificate_signature_bytes", "client_certificate_bytes"),
)


@pytest.fixture(autouse=True)
def empty_cache(image, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def usr1_as_ctrl_c():
    """A job in the background ignores SIGINT."""
    before = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    yield
    signal.signal(signal.SIGUSR1, before)


def test_an_archive_of_format_1_is_repeated_with_its_cells_and_exact_sizes(tmp_path):
    command.pqtls("archive", ORIGINAL, "--out", tmp_path / "study.zip")
    said = pqtls("run", "study.zip", "--out", "again", cwd=tmp_path).stderr
    old, new = summary(ORIGINAL), summary(tmp_path / "again")
    assert list(new) == list(old)
    for cell, row in old.items():
        # A ticket, which the hello carries, has a random length.
        exact = EXACT[1:] if row["mode"] in ("resumed", "early-data") else EXACT
        assert [new[cell][column] for column in exact] == [row[column] for column in exact], cell
    assert "pqtls compare study.zip again" in said
    again, before = manifest(tmp_path / "again"), manifest(ORIGINAL)
    assert (again["seed"], again["repeat_of"]["started"]) == (before["seed"], before["started"])
    assert any("provider 1.0.0" in text for text in again["repeat_of"]["differences"])
    assert "provider 1.0.0" in " ".join(said.split())
    head = subprocess.run(["git", "rev-parse", "HEAD"], cwd=ROOT, capture_output=True, text=True)
    assert (again["commit"] or "").removesuffix("-dirty") == head.stdout.strip()


@pytest.mark.usefixtures("usr1_as_ctrl_c")
def test_a_chain_gets_the_sizes_of_a_kept_one_or_a_warning(image, tmp_path, monkeypatch):
    def keep(chain, number=0):
        for name, content in files_of(chain).items():
            (tmp_path / f"sig-{number}-{name}").write_bytes(content)
        return [tmp_path / f"sig-{number}-leaf.crt"]

    def interrupted_search(*given, search=likeness.build_like):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
        given[-1].wait(30)
        return search(*given)

    def lengths(chain):
        return [(len(der), len(x509.parse(der).signature)) for der in pem.certificates(chain.sent)]

    cells = resolve(kem="x25519", sig="ed25519", chain="web:ecdsap256:ecdsap384").cells
    with open_toolbox(image) as toolbox:
        providers = Providers.load(toolbox.node, None, None)
        usual = Chains(cells, toolbox.node, providers).of_server(cells[0])
        model = usual
        while model.message_bytes == usual.message_bytes:
            model = fresh_chain(recipe_of(cells[0]), toolbox.node, providers.server)
        with monkeypatch.context() as hurried:
            hurried.setattr(likeness, "PATIENCE_S", 0)
            missed = Chains(cells, toolbox.node, providers, keep(model))
        with monkeypatch.context() as interrupted, pytest.raises(KeyboardInterrupt):
            interrupted.setattr(likeness, "build_like", interrupted_search)
            Chains(cells, toolbox.node, providers, keep(model))
        assert len([*(tmp_path / "cache/pqtls/certs").iterdir()]) == 1, "The search went on."
        made = Chains(cells, toolbox.node, providers, keep(model))
        two = Chains(cells, toolbox.node, providers, keep(usual, 1) + keep(model))
        cut = Chains(cells, toolbox.node, providers, keep(replace(model, leaf=model.leaf[:-40])))
    assert "sig-0-leaf.crt is damaged" in cut.misfits[0]
    assert missed.of_server(cells[0]) == two.of_server(cells[0]) == usual
    assert f"{usual.message_bytes:,} and {model.message_bytes:,} bytes" in two.misfits[0]
    assert f"had {model.message_bytes:,} bytes" in missed.misfits[0]
    assert (lengths(made.of_server(cells[0])), made.misfits) == (lengths(model), [])
    assert made.of_server(cells[0]).key not in (model.key, usual.key)


def test_an_intermediate_under_which_no_leaf_fits_is_given_up(image, monkeypatch):
    monkeypatch.setattr(likeness, "MEASURED_LEAVES", 2)
    recipe = PROFILES["intermediate"], [KeyType("ED25519")] * 3
    issuers = []

    def measure(chain):
        """Wrong under the first intermediate that follows the model's."""
        issuers.append(chain.intermediates)
        return [*dict.fromkeys(issuers)].index(chain.intermediates) == 1

    with open_toolbox(image) as toolbox:
        openssl = partial(openssl_on, toolbox.node)
        model = build_chain(*recipe, openssl)
        made = likeness.build_like(model, model, measure, *recipe, openssl, threading.Event())
    assert issuers == [model.intermediates, *[issuers[1]] * 2, made.intermediates]
    assert len(set(issuers)) == 3
