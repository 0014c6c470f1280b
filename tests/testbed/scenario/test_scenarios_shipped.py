"""The shipped scenarios, their schema, and the studies that they reproduce."""

import csv
import json
import re
from pathlib import Path

import jsonschema
import pytest
import yaml

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.link import Direction
from pqtls.analysis.model.manifest import Sampling
from pqtls.testbed.scenario.resolver import resolve
from pqtls.testbed.scenario.values.shipped import shipped_scenarios
from tests.conftest import ROOT

FOLDER = ROOT / "scenarios"
SCHEMA = json.loads((FOLDER / "scenario.schema.json").read_text(encoding="utf-8"))
SAMPLE = ROOT / "tests" / "fixtures" / "scenarios" / "every-key.yaml"


def published(name):
    with (FOLDER / "published" / name).open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def cells(name):
    return {(c.kem.name, c.sig.name, c.link.up, c.link.down) for c in resolve(Path(name)).cells}


@pytest.mark.parametrize("path", [*shipped_scenarios().values(), SAMPLE], ids=lambda p: p.stem)
def test_every_shipped_scenario_loads_and_fits_the_schema(path):
    scenario = resolve(path)
    assert len({cell.id for cell in scenario.cells}) == len(scenario.cells) > 1
    assert not any(cell.kem.unsupported or cell.sig.unsupported for cell in scenario.cells)
    jsonschema.validate(yaml.safe_load(path.read_bytes()), SCHEMA)


@pytest.mark.parametrize("text", ["kms: all", "link: {jiter: 5ms}", "kem: {famly: hqc}", "n: [1]"])
def test_the_schema_shows_an_editor_a_mistake(text):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(yaml.safe_load(text), SCHEMA)


def test_shipped_scenarios_are_found_outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "quick").mkdir()
    for spelling in ("quick", "Quick", "scenarios/quick.yaml"):
        assert resolve(Path(spelling)) == resolve(FOLDER / "quick.yaml")
    for own in ("mine/quick.yaml", "quick.yaml"):
        with pytest.raises(PqtlsError, match="does not exist"):
            resolve(Path(own))


def test_a_users_own_file_comes_before_a_shipped_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("scenarios").mkdir()
    Path("scenarios/quick.yaml").write_text("kem: x448\nsig: ed448")
    assert [cell.id for cell in resolve(Path("scenarios/quick.yaml")).cells] == ["x448-ed448"]


def test_fitzgibbon_has_the_papers_cells():
    rows = published("fitzgibbon-2024-handshake-bytes.csv")
    assert cells("fitzgibbon-2024") == {
        (r["kem"], r["sig"], Direction(), Direction()) for r in rows
    }


def test_tum_has_the_papers_pairs_on_its_three_links():
    clear, far = Direction(), Direction(delay_ms=500)
    links = [(clear, clear), (clear, Direction(rate_kbit=1000)), (far, far)]
    rows = published("tum-2023-latency.csv")
    assert cells("tum-2023") == {(r["kem"], r["sig"], *link) for r in rows for link in links}


def test_paquin_has_the_papers_cells():
    expected = set()
    for row in published("paquin-2020-loss.csv"):
        way = Direction(float(row["rtt_ms"]) / 2, loss_percent=float(row["loss_percent"]))
        expected.add((row["kem"], row["sig"], way, way))
    assert cells("paquin-2020") == expected
    assert resolve(Path("paquin-2020")).sampling == Sampling(n=2000)


def test_montenegro_has_the_papers_cells_over_both_transports():
    rows, scenario = published("montenegro-quic-latency.csv"), resolve(Path("montenegro-2025"))
    assert {(c.transport, c.kem.name, c.sig.name, c.link.rtt_ms) for c in scenario.cells} == {
        (r["transport"], r["kem"], r["sig"], float(r["rtt_ms"])) for r in rows
    }
    assert scenario.sampling == Sampling(n=500)


def test_full_matrix_is_all_by_all_on_a_budget():
    scenario = resolve(Path("full-matrix"))
    assert scenario.cells == resolve(kem="all", sig="all").cells
    assert scenario.sampling == Sampling(n=100, min_n=3, budget_s=0.05)


def test_the_docs_list_every_scenario_and_their_examples_load(tmp_path):
    page = (ROOT / "docs/guides/scenarios.md").read_text(encoding="utf-8")
    assert all(f"| `{name}` |" in page for name in shipped_scenarios())
    page = re.sub(r"(?s)## A bench's scenario.*?\n(?=## )", "", page)  # See test_bench_file.py.
    page += (ROOT / "docs/guides/links.md").read_text(encoding="utf-8")
    examples = re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)
    assert examples
    for example in examples:
        (tmp_path / "example.yaml").write_text(example, encoding="utf-8")
        assert resolve(tmp_path / "example.yaml", kem="x25519", sig="ed25519").cells
