"""Every axis of the list reaches each place that shows or takes one."""

import json
from dataclasses import replace
from types import SimpleNamespace

import pytest

from pqtls.analysis.model.axes import AXES, SETTINGS, Axis
from pqtls.analysis.tables.latency import attempts, summary
from pqtls.certs.profiles import PROFILES
from pqtls.testbed.experiments import notes
from pqtls.testbed.scenario.resolver import resolve
from pqtls.testbed.stacks.config import config_of
from pqtls.testbed.stacks.nginx import NGINX
from tests.conftest import ROOT
from tests.support.product import pqtls

PLAIN = {"kem": "x25519", "sig": "ed25519"}
each_axis = pytest.mark.parametrize(("column", "axis"), AXES.items(), ids=AXES)


@pytest.fixture(scope="module")
def usage():
    return pqtls("run", "--help").stdout


def plain_for(axis):
    if axis.option == "client-chain":
        return PLAIN | {"mode": "mutual"}
    return PLAIN | {"transport": "quic"} if axis.quic_only else PLAIN


def other_value(axis):
    """An example may list the default first."""
    return axis.example.split(",")[-1] if axis.choices else axis.example


@each_axis
def test_an_axis_has_a_flag_a_key_a_make_option_and_columns(column, axis, usage, tmp_path):
    plain = plain_for(axis)
    (by_flag,) = resolve(**plain | {axis.identifier: other_value(axis)}).cells
    keys = {f"{name}s": text for name, text in plain.items()} | {axis.key: other_value(axis)}
    (tmp_path / "s.yaml").write_text(json.dumps(keys))
    assert resolve(tmp_path / "s.yaml").cells == (by_flag,)
    assert by_flag.id != resolve(**plain).cells[0].id
    assert f"--{axis.option} " in usage
    assert f"{axis.identifier.upper()},--{axis.option}=" in (ROOT / "Makefile").read_text()
    schema = json.loads((ROOT / "scenarios/scenario.schema.json").read_text())
    assert axis.key in schema["properties"]
    assert column in attempts.COLUMNS and column in summary.COLUMNS


class OneChain:
    """Stands in for `Chains`, so that no certificate tells two cells apart."""

    def of_server(self, _):
        return SimpleChain

    def of_client(self, _):
        return None


class SimpleChain:
    sent = key = b""
    root, host_name, message_bytes = b"", "server", 1


@each_axis
def test_cells_that_differ_in_anything_but_their_link_share_no_setup(column, axis):
    (plain,), (other,) = (
        resolve(**plain_for(axis)).cells,
        resolve(**plain_for(axis) | {axis.identifier: other_value(axis)}).cells,
    )
    assert (plain.setup == other.setup) == (column == "link")
    if column in SETTINGS:
        assert config_of(plain, OneChain()).server != config_of(other, OneChain()).server


def test_no_two_axes_can_give_an_id_the_same_word():
    bare = [axis for axis in SETTINGS.values() if axis.bare]
    words = [*PROFILES, *(choice for axis in bare for choice in axis.choices)]
    assert len(set(words)) == len(words)
    assert sum(axis.size_range is not None for axis in bare) == 1
    assert Axis("client", "", "", "").in_id("go") == "client-go"


def test_a_setting_that_the_server_does_not_honour_makes_its_cell_unsupported(monkeypatch):
    without = replace(NGINX, axes=NGINX.axes - {"cipher"})
    monkeypatch.setattr(notes, "server_for", lambda _: without)
    has_everything = SimpleNamespace(obstacle=lambda _: "")
    cells = resolve(**PLAIN, cipher="aes256gcm,chacha20").cells
    assert [notes.obstacle_of(cell, has_everything) for cell in cells] == [
        "",
        "nginx, which serves this cell, cannot set the cipher suite.",
    ]
