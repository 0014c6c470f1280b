"""`pqtls compare`: its intervals by simulation, and its verdicts on made-up runs."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pqtls.analysis.compare.change import (
    attempts_needed,
    change_in_median,
    change_without_loss,
    independent_median,
)
from pqtls.analysis.compare.differences import differences
from pqtls.analysis.compare.runs import Threshold, compare_runs
from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.manifest import ServerIdentity
from tests.support.command import pqtls
from tests.support.manifests import typed
from tests.support.repeat.runs import note, write_run


def lossy(share):
    """The quantile function of 100 to 101 ms, and a second more for a share of the attempts."""
    return lambda p: 100 + p + 1000 * (p > 1 - share)


SHAPES = {
    "bell": (stats.norm(100, 1).ppf, stats.norm(100, 1).ppf),
    "long tail": (stats.lognorm(1).ppf, stats.lognorm(1, 3).ppf),
    "unlike": (stats.norm(100, 0.01).ppf, stats.expon(100, 5).ppf),
    "loss": (lossy(0.1), lossy(0.4)),
    "time-outs": (lossy(0.2), lambda p: np.where(p > 0.8, np.inf, 100 + p)),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("cells", "sizes"), [(1, (7, 9)), (1, (100, 100)), (6, (30, 30)), (20, (15, 100))]
)
def test_all_intervals_hold_together_in_95_percent_of_comparisons(shape, cells, sizes):
    draw, trials = np.random.default_rng(1), 1000
    old, new = (
        np.sort(quantile(draw.random((trials * cells, n))))
        for quantile, n in zip(SHAPES[shape], sizes, strict=True)
    )
    truth = SHAPES[shape][1](0.5) - SHAPES[shape][0](0.5)
    changes = (change_in_median(a, b, cells) for a, b in zip(old, new, strict=True))
    held = np.array([change.low <= truth <= change.high for change in changes])
    assert held.reshape(trials, cells).all(axis=1).sum() >= 0.95 * trials


@pytest.mark.parametrize("shape", ["bell", "long tail", "unlike"])
@pytest.mark.parametrize(("cells", "n"), [(1, 9), (1, 100), (20, 30)])
def test_without_loss_the_tighter_intervals_hold_together_too(shape, cells, n):
    draw, trials = np.random.default_rng(1), 1000
    samples = (np.sort(quantile(draw.random((trials * cells, n)))) for quantile in SHAPES[shape])
    old, new = ([independent_median(each, cells) for each in run] for run in samples)
    truth = SHAPES[shape][1](0.5) - SHAPES[shape][0](0.5)
    held = np.array([c.low <= truth <= c.high for c in map(change_without_loss, old, new)])
    assert held.reshape(trials, cells).all(axis=1).sum() >= 0.95 * trials


@pytest.mark.parametrize("cells", [1, 6, 100, 5700])
def test_the_attempts_that_are_asked_for_are_just_enough(cells):
    n = attempts_needed(cells)
    enough, short = (change_in_median(*[np.arange(float(k))] * 2, cells) for k in (n, n - 1))
    assert np.isfinite([enough.low, enough.high]).all()
    assert np.isinf([short.low, short.high]).all()


def around(median_ms, n=21):
    return list(median_ms * np.linspace(0.999, 1.001, n))


def hosts(cpu):
    return {end: {"name": "local", "cpu": cpu} for end in ("client", "server")}


def make_run(folder, cells, links=("none",), **changes):
    """`cells` gives each KEM's times, with None for a time-out; or else its outcome."""
    made = []
    for link in links:
        for kem, times in cells.items():
            if isinstance(times, str):
                why = {"failure" if times == "failed" else "unsupported": "Because."}
                made.append((note(kem, link, **why), pd.DataFrame()))
            else:
                rows = pd.DataFrame({"connect_ms": [9999, *times]})
                rows["warmup"] = (rows.index == 0).astype(int)
                rows["failure"] = np.where(rows["connect_ms"].isna(), "timeout", "")
                rows["server_bytes"] = 1000 + len(folder.name)
                made.append((note(kem, link, lossy=True), rows))
    usual = {"hosts": hosts("A"), "versions": {"openssl": "3.5"}}
    return write_run(folder, made, **usual | changes)


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        (around(100), around(106), "regression"),
        (around(100), around(104), "unchanged"),  # Past 0.5 ms, but not past 5 %.
        (around(2), around(2.4), "unchanged"),  # Past 5 %, but not past 0.5 ms.
        (around(100), around(90), "improvement"),
        (around(100), list(np.linspace(60, 160, 21)), "uncertain"),
        (around(100), around(100, 2) + [None] * 19, "regression"),
        (around(100), around(100) + [None] * 3, "unchanged"),
        (around(100, 2) + [None] * 19, around(100), "improvement"),
        (around(100, 2) + [None] * 19, around(100, 2) + [None] * 19, "uncertain"),
        (around(100), around(200, 5), "too few attempts"),
        (around(100), "failed", "now fails"),
        (around(100), "unsupported", "now unsupported"),
        ("failed", around(100), "now ok"),
        ("failed", "failed", "ok in neither"),
    ],
)
def test_a_cell_gets_its_verdict(tmp_path, old, new, verdict):
    runs = make_run(tmp_path / "a", {"k": old}), make_run(tmp_path / "b", {"k": new})
    found = compare_runs(*runs, Threshold())
    assert [cell.verdict for cell in found.cells] == [verdict]
    assert found.passed == (verdict not in ("regression", "now fails"))
    assert not found.warnings


def test_with_several_links_cells_are_matched_within_each(tmp_path):
    old = make_run(tmp_path / "a", {"k": around(1)}, ("x", "y"))
    found = compare_runs(old, make_run(tmp_path / "b", {"k": around(1)}, ("y", "z")), Threshold())
    assert [cell.verdict for cell in found.cells] == ["only in old", "unchanged", "only in new"]
    assert "x; z" in found.warnings[0]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"hosts": hosts("B")}, "cpu was A and is B"),
        ({"versions": {"openssl": "3.6"}}, "openssl was 3.5 and is 3.6"),
        ({"scenario": {"links": {"none": {"up": {"rate_kbit": 64}}}}}, "rate_kbit was none and"),
        ({"scenario": {"links": {"none": {"initcwnd": 20}}}}, "both are called none"),
        ({"finished": None}, "unfinished"),
        ({"format_version": 1}, "intervals are the older kind"),
    ],
)
def test_a_difference_in_the_set_up_is_a_warning(tmp_path, changes, words):
    cells = {"k": around(1)}
    runs = make_run(tmp_path / "a", cells), make_run(tmp_path / "b", cells, **changes)
    (warning,) = compare_runs(*runs, Threshold()).warnings
    assert words in warning


def test_another_server_is_a_warning():
    own = replace(typed({}), server=ServerIdentity("b:1", "a.test", ""))
    (warning,) = differences(typed({}), own, across_links=False)
    assert "lab's is compared with a.test at b:1" in warning


def test_runs_with_nothing_in_common_do_not_pass(tmp_path):
    runs = make_run(tmp_path / "a", {"k": around(1)}), make_run(tmp_path / "b", {"j": around(1)})
    with pytest.raises(PqtlsError, match="no cell in common"):
        compare_runs(*runs, Threshold())


def test_the_command_exits_by_its_thresholds_and_keeps_names_as_text(tmp_path):
    old = make_run(tmp_path / "old", {"k": around(100), "j": around(1)}, ("=1+1",))
    new = make_run(tmp_path / "newer", {"k": around(110)}, ("=2+2",))
    table = pd.read_csv(io.StringIO(pqtls("compare", old, new, "--csv", status=1).stdout))
    shown = table.loc[0, ["old_link", "link", "change_ms", "change_percent", "change_bytes"]]
    assert list(shown) == ["'=1+1", "'=2+2", 10, 10, 2]
    assert "only in old" in pqtls("compare", old, new, "--threshold-ms", 11).stdout
    assert "1 unchanged" in pqtls("compare", old, new, "--threshold-percent", 11).stderr
    assert "threshold" in pqtls("compare", old, new, "--threshold-ms", "nan", status=2).stderr
    (new / "handshakes.csv").write_text("cell_id\n")
    assert "--rebuild" in pqtls("compare", old, new, status=2).stderr
