"""Every name that release 17575e4 offered its users still exists."""

import json
import pkgutil
import re

import pytest
import typer.main
import yaml

from pqtls.testbed.cli.main import app
from tests.conftest import ROOT
from tools.reference import tables

RELEASE = yaml.safe_load((ROOT / "tests/fixtures/release-17575e4.yaml").read_text())


def test_every_make_target_and_option_remains():
    makefile = (ROOT / "Makefile").read_text()
    targets = re.findall(r"(?m)^([a-z-]+):", makefile)
    options = " ".join(re.findall(r"(?m)^\w*OPTIONS [:+]= (.*)", makefile)).split()
    assert set(RELEASE["make"]["targets"]) - set(targets) == set()
    assert set(RELEASE["make"]["options"]) - set(options) == set()


@pytest.mark.parametrize("name", RELEASE["flags"])
def test_every_command_remains_with_its_flags(name):
    group = typer.main.get_command(app)
    command = ({"pqtls": group} | group.commands)[name]
    flags = {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)}
    assert set(RELEASE["flags"][name]) - flags == set()


@pytest.mark.parametrize("name", RELEASE["keys"])
def test_every_scenario_key_remains(name):
    """test_generate.py holds the schema to the model."""
    schema = json.loads((ROOT / "scenarios/scenario.schema.json").read_text())
    section = ({"Scenario": schema} | schema["$defs"])[name]
    assert set(RELEASE["keys"][name]) - section["properties"].keys() == set()


def test_every_column_remains():
    now = tables()
    lost = {name: set(columns) - set(now[name]) for name, columns in RELEASE["columns"].items()}
    assert not any(lost.values()), lost


@pytest.mark.parametrize(
    "name",
    [
        *("analysis.load", "analysis.load_bench", "analysis.errors.PqtlsError"),
        *("analysis.capture.decode", "analysis.capture.read_handshakes"),
        *("analysis.why.ladders", "analysis.why.ladder_of"),
    ],
)
def test_every_python_name_of_its_manual_remains(name):
    assert callable(pkgutil.resolve_name(f"pqtls.{name}"))
