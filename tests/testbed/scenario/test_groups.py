"""Groups of pairs with values of their own."""

import json
from itertools import product

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.axes import AXES
from pqtls.certs import pem
from pqtls.testbed.experiments.capacity.plan import for_load
from pqtls.testbed.experiments.latency.schedule import shard_of
from pqtls.testbed.scenario.resolver import resolve
from tests.conftest import ROOT

A, B = "kem: x25519, sig: ed25519", "kem: x448, sig: ed448"
HUNDRED = "{from: 1ms, to: 100ms, step: 1ms}"


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("groups") / "paper.yaml"

    def write_and_resolve(text, *command, **flags):
        path.write_text(text.replace("$A", A).replace("$B", B), encoding="utf-8")
        return resolve(path, *command, **flags)

    return write_and_resolve


def ids(scenario):
    """With `A` and `B` for the two pairs."""
    short = (c.id.replace("x25519-ed25519", "A").replace("x448-ed448", "B") for c in scenario.cells)
    return " ".join(short)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("link: 4g\npairs: [{$A}, {$B, links: [geo, none]}]", "A@4g B@geo B"),
        (
            "mode: resumed\ngroups: [{$A, chain: web}, {$B, mode: full}]",
            "A+resumed+web B",
        ),
        ("pairs: [{$A, links: [4g, geo]}, {$A, links: [geo, leo]}]", "A@4g A@geo A@leo"),
        ("kem: x448\npairs: [{sig: ed448, link: 4g}, {$A}]", "A B@4g"),
        ("kem: x448\nsig: ed448\npairs: {link: 4g}", "B B@4g"),
        (
            "pairs:\n- {pairs: &two [{$A}, {$B}], link: 4g}\n- {pairs: *two, mode: resumed}",
            "A@4g B@4g A+resumed B+resumed",
        ),
        (
            "sweep: {loss: 1%}\npairs:\n- {$A, link: 4g}\n- {$B, sweep: none}\n"
            "- {$B, sweep: {rtt: 5ms}}",
            "A@4g,loss=1% B B@rtt=5ms",
        ),
        ("exclude: {kem: x448}\npairs: [{$A, link: 4g}, {$B, link: geo}]", "A@4g"),
        (
            "client_sig: ed448\nclient_chain: web\npairs: [{$A, mode: mutual}, {$B}]",
            "B A+mutual:ed448+client-chain-web",
        ),
        ("retry: on\npairs: [{$A, transport: quic}, {$B}]", "B A+quic+retry-on"),
        (
            "kem: x448\nsig: ed448\npairs: {chain: 'leaf:ed448:ed25519'}",
            "B x448-ed25519+leaf:ed448",
        ),
        # Pairs with no value of their own keep the order that they have always had.
        ("links: [4g, geo]\npairs: [{$A}, {$B}]", "A@4g B@4g A@geo B@geo"),
    ],
)
def test_a_group_has_its_own_values_or_else_those_of_the_top_level(load, text, expected):
    assert ids(load(text)) == expected


@pytest.mark.parametrize("fibre", ["{name: fibre, rtt: 5ms}", "'rtt=5ms,name=fibre'"])
def test_a_link_that_one_group_names_is_known_to_the_others(load, fibre):
    cells = load(f"pairs: [{{$A, links: [4g, fibre]}}, {{$B, link: {fibre}}}]").cells
    assert [(cell.link.name, cell.link.rtt_ms) for cell in cells[1:]] == [("fibre", 5)] * 2


def test_a_chain_that_one_group_names_is_known_to_the_others(load, tmp_path):
    kept = ROOT / "tests/fixtures/runs/format-1-response/evidence/certificates"
    leaf, root = (min(kept.glob(f"*-{position}.crt")) for position in ("leaf", "root"))
    (tmp_path / "key").write_bytes(pem.encode("PRIVATE KEY", b"unused"))
    files = f"file: '{leaf}', root: '{root}', key: '{tmp_path / 'key'}'"
    text = f"pairs: [{{$A, chain: {{name: NAME, {files}}}}}, {{$A, chain: NAME, link: 4g}}]"
    assert ids(load(text.replace("NAME", "shop"))) == "A+own:shop A+own:shop@4g"
    assert ids(load(text.replace("NAME", "web"))) == "A+own:web A+web@4g"


def test_the_schema_gives_a_group_every_axis_and_no_key_of_the_run():
    schema = json.loads((ROOT / "scenarios/scenario.schema.json").read_text(encoding="utf-8"))
    group = {axis.key: axis.example for axis in AXES.values()}
    group |= {"sweep": "none", "pairs": [{"kem": "x448", "sig": "ed448"}]}
    jsonschema.validate({"groups": [group]}, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"groups": [group | {"n": 5}]}, schema)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ({"link": "leo"}, "A+mutual:ed448@leo B@leo"),
        ({"mode": "resumed"}, "A+resumed@4g B+resumed@geo"),
        ({"client_chain": "web"}, "A+mutual:ed448+client-chain-web@4g B@geo"),
        ({"kem": "x448", "sig": "ed448", "link": "none", "mode": "full"}, "B"),
    ],
)
def test_a_flag_replaces_its_key_in_every_group(load, flags, expected):
    text = "pairs: [{$A, link: 4g, mode: mutual, client_sig: ed448}, {$B, link: geo}]"
    assert ids(load(text, **flags)) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("pairs:\n- {$A}\n- {kem: x448, link: 4g}", "line 3: The group names no signature"),
        ("pairs:\n- {$A, n: 5}", "line 2: .*Move it to the top level"),
        ("pairs:\n- {$A, loss: 1%}", "line 2: .*under `links:`"),
        ("pairs:\n- pairs: {$A, link: 4g}", "line 2: .*belongs to the group"),
        ("pairs:\n- pairs:\n  - kem: x448", "line 3: .*both keys"),
        ("pairs:\n- kem: x448\n  pairs: {$A}", "line 2: `kems` has no `sigs`"),
        ("pairs:\n- {$A}\n- {$B,\n   link: 5g}", "line 4: .*Unknown link"),
        ("pairs:\n- {$A}\n- {$B, client_chain: web}", "line 3: A client chain is for the mode"),
        ("retry: on\npairs: [{$A, link: 4g}, {$B}]", "is for QUIC"),
        ("sweep: {loss: 1%}\npairs: {$A, link: loss=2%}", "line 2: .*`sweep: none`"),
        (
            "pairs:\n- {$A, link: {name: a, rtt: 5ms}}\n- {$B, link: {name: a, rtt: 6ms}}",
            "line 3: Two different links are named 'a'",
        ),
        (
            "pairs:\n" + f"- {{$A, sweep: {{rtt: {HUNDRED}, delay_up: {HUNDRED}}}}}\n" * 2,
            "20,000 links",
        ),
        (
            f"kem: all\nsweep: {{rtt: {HUNDRED}}}\npairs:\n" + "- {sig: all, mode: full}\n" * 400,
            "cells, and the limit is 1,000,000",
        ),
    ],
)
def test_a_mistake_in_a_group_is_named_with_its_line(load, text, message):
    with pytest.raises(PqtlsError, match=message):
        load(text)


def test_capacity_takes_the_groups_and_shards_split_them(load):
    text = "pairs: [{$A, modes: [full, resumed]}, {$B, links: [4g, geo]}]"
    scenario = for_load(load(text, "capacity"), None, resumed=True)
    assert ids(scenario) == "A A+resumed B@4g B+resumed@4g B@geo B+resumed@geo"
    dealt = [cell.id for i in (1, 2, 3) for cell in shard_of(scenario.cells, i, 3)]
    assert sorted(dealt) == sorted(cell.id for cell in scenario.cells)


VALUES = {
    "kems": ["x25519", "mlkem768"],
    "sigs": ["ed25519", "mldsa44"],
    "links": ["none", "4g", "geo"],
    "modes": ["full", "mutual", "resumed"],
    "chains": ["leaf", "web"],
}
SOME = {
    key: st.lists(st.sampled_from(all_), min_size=1, max_size=2) for key, all_ in VALUES.items()
}


@settings(max_examples=60)
@given(st.fixed_dictionaries(SOME), st.lists(st.fixed_dictionaries({}, optional=SOME), max_size=3))
def test_the_cells_are_the_union_of_the_groups_products_each_once(load, top, groups):
    cells = load(json.dumps(top | ({"pairs": groups} if groups else {}))).cells
    found = [(c.kem.name, c.sig.name, c.link.name, str(c.mode), c.chain) for c in cells]
    products = (product(*((top | own)[key] for key in VALUES)) for own in ({}, *groups))
    assert sorted(found) == sorted({cell for each in products for cell in each})
