"""Scenario files as people write them, rightly and wrongly."""

import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.link import Direction
from pqtls.analysis.model.manifest import Sampling
from pqtls.testbed.scenario.resolver import resolve
from tests.conftest import ROOT

SAMPLE = ROOT / "tests" / "fixtures" / "scenarios" / "every-key.yaml"
TEXT = SAMPLE.read_text(encoding="utf-8")
PAIR = "kem: mlkem768\nsig: falcon512\n"


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("scenario") / "mine.yaml"

    def write_and_resolve(content, **flags):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return resolve(path, **flags)

    return write_and_resolve


def link_names(scenario):
    return list(dict.fromkeys(cell.link.name for cell in scenario.cells))


def test_every_key_has_its_effect():
    scenario = resolve(SAMPLE)
    assert [f"{cell.kem.name} {cell.sig.name}" for cell in scenario.cells] == 4 * [
        "mlkem768 falcon512",
        "mlkem768 mldsa65",
        "hqc128 falcon512",
        "hqc128 mldsa65",
        "hqc192 falcon512",
        "x25519 ecdsap256",
    ]
    assert link_names(scenario) == [
        "rtt=50ms,rate=10mbit",
        "rtt=50ms,loss=2.5%,rate=10mbit",
        "rural",
        "rural,loss=2.5%",
    ]
    assert scenario.cells[-1].link.up == Direction(60, 5, 2.5, rate_kbit=1500, mtu_bytes=1280)
    assert scenario.sampling == Sampling(n=2000, min_n=20, precision_percent=2, budget_s=5)
    assert (scenario.lanes, scenario.seed, scenario.timeout_s) == (4, 12345, 30)
    assert scenario.name == "Field trial"


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", " \t\n\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_encodings_and_line_endings_do_not_matter(load, encoding, ending):
    assert load(TEXT.replace("\n", ending).encode(encoding)) == resolve(SAMPLE)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "cp1252"])
def test_a_single_accented_letter_is_kept(load, encoding):
    assert load(f"{PAIR}name: Zürich".encode(encoding)).name == "Zürich"


def test_no_break_spaces_from_a_web_page_are_spaces(load):
    assert load(TEXT.replace(" ", "\u00a0")) == resolve(SAMPLE)


@pytest.mark.parametrize(
    "text",
    [
        "KEMS: [ML-KEM-768]\nSignature: Falcon-512\nLink: {RTT: 50 ms, Loss: 1 %}\nN: 010",
        "---\nkems: mlkem768, mlkem768\nsigs: falcon512\nlinks: rtt=0.05s, loss=1%\nn: 1e1\n---\n",
        PAIR + "links: ['rtt=50ms,loss=1%']\nn: '10'\nseed: null\nlanes: auto\nexclude: []",
        PAIR + "links:\n- &a {rtt: 50ms, loss: 1%}\n- {<<: *a, rtt: 0.05 s}\nn: 10.0\nMode: FULL",
        '{"pair": {"kem": "mlkem768", "sig": "falcon512"}, "link": "rtt=50ms,loss=1%", "n": 10}',
    ],
)
def test_spellings_give_the_same_scenario(load, text):
    scenario = load(text)
    assert [cell.id for cell in scenario.cells] == ["mlkem768-falcon512@rtt=50ms,loss=1%"]
    assert (scenario.name, scenario.sampling) == ("mine", Sampling(n=10))


@pytest.mark.parametrize(
    "name", ["</script><img src=x onerror=alert(1)>", "=1+1", "no", "010", "1:30", "null", "Zürich"]
)
def test_names_stay_text(load, name):
    scenario = load(f"{PAIR}name: {name}\nlink:\n  name: {name}\n  rtt: 5ms")
    assert scenario.name == scenario.cells[0].link.name == name


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("links: [none, null, ~, 4g]", ["none", "4g"]),
        ("links: [none, rtt=5ms, rtt=6ms]", ["none", "rtt=5ms", "rtt=6ms"]),
        ("sweep: {loss: {from: 0%, to: .2%, step: .1%}}", ["none", "loss=0.1%", "loss=0.2%"]),
        ("sweep: {mtu: {from: 600, to: 750, step: 100}}", ["mtu=600", "mtu=700"]),
        (
            "link: loss=1%\nsweep:\n  burst: 3, 3ms, none",
            ["loss=1%,burst=3", "loss=1%,burst=3ms", "loss=1%"],
        ),
        (
            "link: loss=1%\nsweep:\n  burst_up: {from: 0.5s, to: 1s, step: 500ms}",
            ["loss=1%,burst_up=500ms", "loss=1%,burst_up=1000ms"],
        ),
        ("link: burst=3\nsweep:\n  loss: 0%, 1%", ["none", "loss=1%,burst=3"]),
        (
            "sweep: {rtt: [5ms, 1s], initcwnd: [10, 20]}",
            ["rtt=5ms", "rtt=5ms,initcwnd=20", "rtt=1000ms", "rtt=1000ms,initcwnd=20"],
        ),
    ],
)
def test_lists_and_sweeps_give_their_links(load, text, expected):
    assert link_names(load(PAIR + text)) == expected


def test_an_exclusion_with_one_side_covers_every_partner(load):
    text = (
        "kems: [x25519, bikel1]\nsigs: [ed25519, mayo1]\nexclude: [sig: family=mayo, kem: bikel1]"
    )
    assert [cell.id for cell in load(text).cells] == ["x25519-ed25519"]


def test_precision_and_budget_get_a_cap_and_a_minimum(load):
    assert load(PAIR + "precision: ±2 %").sampling == Sampling(30_000, 10, 2, None)
    assert load(PAIR + "budget: 1.5 min\nn: 2").sampling == Sampling(2, 2, None, 90)


def test_flags_replace_their_keys():
    scenario = resolve(SAMPLE, kem="bikel1", sig="ed448", link=["geo"], n="7", lanes="1", seed="0")
    assert [cell.id for cell in scenario.cells] == [
        "bikel1-ed448@geo",
        "bikel1-ed448@geo,loss=2.5%",
    ]
    assert (scenario.sampling, scenario.lanes, scenario.seed) == (Sampling(n=7), 1, 0)


def test_a_flag_completes_a_file(load):
    assert load("kem: x25519", sig="ed448").cells[0].id == "x25519-ed448"
    with pytest.raises(PqtlsError, match=r"mine\.yaml names no signature"):
        load("kem: x25519")


@pytest.mark.parametrize(
    ("text", "line", "fix"),
    [
        ("link:\n  rtt: 5ms\n  loss: 1", 5, "Write 1%"),
        ("links:\n- 4g\n- rtt: 5ms\n  loss: 1", 6, "Write 1%"),
        ("loss: 1", 3, "under `links:`"),
        ("link:\n  rtt: 5ms\n  n: 5", 5, "top level"),
        ("lnks: 4g", 3, "Did you mean links?"),
        ("link:\n  jiter: 5ms", 4, "Did you mean jitter?"),
        ("n: 5\nKEMs: x25519", 4, "also stands on line 1"),
        ("link:\n  rtt: 5ms\n  rtt: 6ms", 5, "also stands on line 4"),
        ("link:\n\trtt: 5ms", 4, "Replace the tab"),
        ("n:\t5", 3, "Replace the tab"),
        ("```", 3, "code fence"),
        ("links:\n- 4g\n- rtt=5ms,jitter=9ms", 5, "Lower the jitter"),
        ("link: [rtt=50ms,loss=1%]", 3, "one link or two"),
        ("link: [4g, loss=1%]", 3, "one link or two"),
        ("link: {loss: 1,5 %}", 3, "with a point"),
        ("sweep: {loss: [0,5%, 1%]}", 3, "with a point"),
        ("sweep:\n  loss: 0,5%", 4, "with a point"),
        ("sweep:\n  loss:\n  - 1%\n  - 2", 6, "Write 2%"),
        ("sweep:\n  loss: {from: 0%, to: 5%, step: 0%}", 4, "above 0"),
        ("sweep:\n  loss: {from: 0%, to: 5%}", 4, "`step`"),
        ("sweep: [1%, 2%]", 3, "such as `loss:"),
        ("link: loss=1%\nsweep: {loss: 2%}", 3, "so does `sweep`"),
        ("link: {name: 4g, loss: 1%}", 3, "base: 4g"),
        ("links:\n- {name: a, rtt: 5ms}\n- {name: a, rtt: 6ms}", 5, "Rename one"),
        ("link: no", 3, "Unknown link 'no'"),
        ("link:", 3, "has no value"),
        ("links: []", 3, "list is empty"),
        ("timeout: 1:30", 3, "such as 50ms or 2s"),
        ("n: [1, 2]", 3, "One value"),
        ("n: 0", 3, "from 1 to"),
        ("min_n: 5", 3, "needs `precision` or `budget`"),
        ("budget: 1s\nn: 4\nmin_n: 5", 5, "raise n"),
        ("mode: resumd", 3, "Unknown mode 'resumd'"),
        ("pairs:\n- kem: x25519\n  sig: [ed448,\n    falcon521]", 6, "Did you mean falcon512"),
        ("exclude: [[x25519, ed448]]", 3, "{kem: mlkem768, sig: falcon512}"),
        ('name: "a\\nb"', 3, "control character"),
        ("name: " + "x" * 201, 3, "1 to 200"),
        ("name: !!python/name:int x", 3, "Remove it"),
        ("name: \x07", 3, "control character"),
        ("link: &a [*a]", 3, "No complete &a"),
        ("---\nn: 5", 4, "second document"),
        ("n:5\nseed: 1", 4, "from line 3"),
    ],
)
def test_a_mistake_gets_the_file_the_line_and_the_fix(load, text, line, fix):
    with pytest.raises(PqtlsError, match=rf"mine\.yaml, line {line}: .*{re.escape(fix)}"):
        load(PAIR + text)


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(15))
HUNDRED = "{from: 1ms, to: 100ms, step: 1ms}"


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        pytest.param("#" * 300_000, "limit of 256 KiB", id="size"),
        pytest.param(PAIR + "link: rtt=1" + " " * 200_000 + "1", "not a valid number", id="spaces"),
        pytest.param(BOMB, "limit of 50,000 values", id="aliases"),
        pytest.param("kem: " + "[" * 100_000, "limit of 20 levels", id="depth"),
        (PAIR + "sweep: {rtt: {from: 0s, to: 60s, step: 1e-9s}}", "limit is 10,000"),
        (PAIR + f"sweep: {{rtt: &h {HUNDRED}, jitter: *h, delay_up: *h}}", "1,000,000 links"),
        (f"kem: all\nsig: all\nlinks: [4g, geo, leo]\nsweep: {{rtt: {HUNDRED}}}", "cells, and the"),
        (PAIR + "sweep: {burst: {from: 3, to: 50ms, step: 1}}", "cannot mix packets and times"),
        (PAIR + "exclude: {kem: all}", "removes every pair"),
        ("kem: x25519\npairs: {kem: x448, sig: ed448}", "line 1: `kems` has no `sigs`"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\xff\xfe", "line 2: .*check that this is a text file"),
        ("# Nothing yet.", "is empty"),
        ("kem:x25519", "such as `kems: mlkem768`"),
    ],
)
def test_a_file_that_cannot_be_a_scenario_is_refused(load, content, expected):
    with pytest.raises(PqtlsError, match=expected):
        load(content)


def test_a_folder_or_a_missing_file_is_named(tmp_path):
    with pytest.raises(PqtlsError, match="is a folder"):
        resolve(tmp_path)
    with pytest.raises(PqtlsError, match=r"does not exist\. Did you mean quick\?"):
        resolve(Path("quik"))


@settings(max_examples=300)
@given(
    st.integers(0, len(TEXT)),
    st.integers(0, 25),
    st.text(max_size=3) | st.sampled_from([*"[]{}:,-&*!|>#'\"\t\n ", "[]", "{}", "<<: ", "\n  "]),
)
def test_a_damaged_file_gives_a_scenario_or_a_message(load, start, cut, patch):
    try:
        assert load(TEXT[:start] + patch + TEXT[start + cut :]).cells
    except PqtlsError as error:
        assert "mine.yaml" in str(error) or "exclude" in str(error)
