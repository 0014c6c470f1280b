"""`pqtls.analysis.load`, and the worked example in docs/guides/analysis.md."""

import re
import subprocess
import sys

import pytest

from pqtls.analysis import load
from pqtls.analysis.errors import PqtlsError
from tests.conftest import ROOT
from tests.support.dashboard.runs import FORMULA, around, cell, mixed, write_run


def test_importing_the_package_loads_no_library():
    code = "import sys, pqtls.analysis; print({'pandas', 'numpy', 'vl_convert'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_names_come_back_as_written_and_empty_figures_as_missing(tmp_path):
    cells = [cell("x25519", "ed25519", [3, 1, 2])]
    folders = [write_run(tmp_path / name, cells, link_name=name) for name in (FORMULA, "NA")]
    summary, handshakes = load(*map(str, folders))
    assert list(summary["link"]) == [FORMULA, "NA"]
    assert list(summary["connect_ms_p50"]) == [2, 2] and summary["connect_ms_p95"].isna().all()
    assert list(handshakes["connect_ms"]) == [3, 1, 2] * 2
    assert list(handshakes["run"].unique()) == list(map(str, folders))


def test_a_folder_that_is_no_run_is_named(tmp_path):
    with pytest.raises(PqtlsError, match=r"run\.json"):
        load(tmp_path)


def test_the_worked_example_runs(tmp_path, monkeypatch):
    cells = [*mixed()[:2], cell("x25519", "mldsa65", around(101), 9000)]
    write_run(tmp_path / "results" / "quick", cells)
    monkeypatch.chdir(tmp_path)
    names = {}
    for code in re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/guides/analysis.md").read_text(), re.S
    ):
        exec(code, names)
    assert list(names["cost"].loc[("mlkem768", "mldsa65")]) == [10000, 2]
    assert names["p90"].loc[("x25519", "ecdsap256")] == pytest.approx(100.08)
