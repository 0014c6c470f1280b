"""The set-up of .venv, with real pip, on a project that needs only setuptools."""

import os
import shutil
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.conftest import ROOT

pytestmark = pytest.mark.slow

PROJECT = '[project]\nname = "tiny"\nversion = "1"\n[tool.setuptools]\npackages = []\n'


def pins(name):
    lines = (line.partition("#")[0].strip() for line in (ROOT / name).read_text().splitlines())
    return [Requirement(line) for line in lines if line]


def make_venv(folder, python=sys.executable):
    environment = {key: value for key, value in os.environ.items() if not key.startswith("MAKE")}
    argv = ("make", "venv", f"PYTHON={python}")
    return subprocess.run(argv, cwd=folder, env=environment, capture_output=True, text=True)


@pytest.fixture
def checkout(tmp_path):
    folder = tmp_path / "a checkout"
    shutil.copytree(ROOT / "tools", folder / "tools")
    shutil.copy(ROOT / "Makefile", folder)
    (folder / "pyproject.toml").write_text(PROJECT)
    (setuptools,) = (pin for pin in pins("requirements.txt") if pin.name == "setuptools")
    (folder / "requirements.txt").write_text(f"{setuptools}\n")
    return folder


def test_venv_is_made_once_and_again_after_a_change_or_a_broken_attempt(checkout):
    with ThreadPoolExecutor() as pool:
        both = list(pool.map(make_venv, [checkout, checkout]))
    assert [(done.returncode, done.stdout) for done in both] == [(0, ""), (0, "")], both
    assert sum("Setting up .venv from" in done.stderr for done in both) == 1

    requirements = checkout / "requirements.txt"
    good = requirements.read_text()
    requirements.write_text(f"{good}not a requirement\n")
    failed = make_venv(checkout)
    assert failed.returncode == 2
    assert "Run make again" in failed.stderr
    assert "Traceback" not in failed.stderr

    # The pins are those of the first stamp again, but pip has been at work since.
    requirements.write_text(good)
    (checkout / ".venv" / "half a package").touch()
    assert make_venv(checkout).returncode == 0
    assert not (checkout / ".venv" / "half a package").exists()
    assert list(checkout.glob(".venv/lib/*/site-packages/tiny-1.dist-info"))
    assert make_venv(checkout).stderr == ""


def test_an_unsuitable_python_is_refused(checkout):
    done = make_venv(checkout, python="false")
    assert "PYTHON=false is not Python 3.11 or later" in done.stderr
    assert not (checkout / ".venv").exists()


def test_every_requirement_is_an_exact_pin():
    for pin in pins("requirements.txt") + pins("requirements-dev.txt"):
        assert [specifier.operator for specifier in pin.specifier] == ["=="], pin


@pytest.mark.parametrize("python", ["3.11", "3.12", "3.13", "3.14", "3.15"])
def test_the_pins_satisfy_pyproject(python):
    pinned = {
        canonicalize_name(pin.name): next(iter(pin.specifier)).version
        for pin in pins("requirements.txt")
        if pin.marker is None or pin.marker.evaluate({"python_version": python})
    }
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    for text in project["project"]["dependencies"] + project["build-system"]["requires"]:
        wanted = Requirement(text)
        assert pinned[canonicalize_name(wanted.name)] in wanted.specifier
