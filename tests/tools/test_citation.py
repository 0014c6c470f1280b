"""CITATION.cff describes the package that pyproject.toml builds."""

import tomllib

import yaml

from tests.conftest import ROOT


def test_the_citation_has_the_packages_name_version_and_licence():
    cited = yaml.safe_load((ROOT / "CITATION.cff").read_text())
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert [cited[key] for key in ("title", "version", "license")] == [
        project[key] for key in ("name", "version", "license")
    ]
