"""Whatever reads a run reads its archive, and refuses a zip that it cannot trust."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from pqtls.analysis import load, load_bench, load_capacity
from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.store.archive import layout
from pqtls.analysis.store.archive.opening import closing_archives, opened
from pqtls.analysis.store.archive.pack import pack
from pqtls.testbed.cli import dashboard
from tests.support.archives import RUNS, contents, said, unpacked, zip_of
from tests.support.command import pqtls

RUN = RUNS / "format-2"


def same_tables(one, other):
    for a, b in zip(load(one), load(other), strict=True):
        assert_frame_equal(a.drop(columns="run"), b.drop(columns="run"))


def test_python_gets_the_folders_frames_and_leaves_nothing(study, temporary, tmp_path):
    same_tables(study, RUN)
    assert set(load(study).summary["run"]) == {str(study)}
    assert list(temporary.iterdir()) == []
    assert_frame_equal(load_bench(study).samples(), load_bench(RUN).samples())
    loaded = RUNS / "format-2-capacity"
    pack(loaded, layout.files_of(loaded)[0], tmp_path / "c.zip")
    assert_frame_equal(load_capacity(tmp_path / "c.zip").turns, load_capacity(loaded).turns)


@pytest.mark.parametrize(
    "words",
    [
        ("check", "{}", "--expect", "server_bytes<=8000"),
        ("table", "{}", "--rows", "mode", "--columns", "link", "--value", "server_bytes"),
        ("compare", "{}", RUN, "--csv"),
        ("predict", "{}", "--link", "4g", "--device", "{}", "--csv"),
        ("budget", "{}", "--every", "1h", "--device", "{}", "--csv"),
    ],
    ids=lambda words: words[0],
)
def test_a_command_prints_the_same_for_the_archive(study, words, temporary):
    def run(path):
        done = pqtls(*(str(word).format(path) for word in words))
        return done.stdout, said(done)

    table, messages = run(study)
    assert table.replace("study.zip", "format-2") == run(RUN)[0]
    assert (table or "Met by all 6" in messages) and temporary.name not in table + messages


def test_the_page_lands_beside_the_archive_and_messages_name_it(study, tmp_path):
    (tmp_path / "data").mkdir()
    shutil.copy(study, tmp_path / "data")
    assert "Wrote data/study.html." in said(pqtls("report", "data/study.zip", cwd=tmp_path))
    assert "pqtls-archive-" not in (tmp_path / "data/study.html").read_text()
    refusal = said(pqtls("check", "data/study.zip", cwd=tmp_path, status=2))
    assert "Error: data/study.zip was run with no rules" in refusal
    (tmp_path / "data/study.html").write_text("mine")
    assert "another program's" in said(pqtls("report", "data/study.zip", cwd=tmp_path, status=2))


def test_the_dashboard_shows_each_run_once_and_keeps_no_old_copy(
    study, tmp_path, temporary, monkeypatch
):
    shown = []
    monkeypatch.setattr(dashboard, "build", lambda runs, _: shown.append(runs) or BlankReport)
    monkeypatch.setattr(dashboard, "page", lambda *_: "")

    def labels(root):
        dashboard._page(root, dashboard._stamps(root))
        return [run.folder.name for run in shown[-1]]

    shutil.copy(study, tmp_path)
    zip_of(tmp_path / "holiday.zip", {"beach.jpg": b""})
    assert labels(tmp_path) == labels(tmp_path / "study.zip") == ["study.zip"]
    shutil.copytree(RUN, tmp_path / "original")
    assert labels(tmp_path) == ["original"]
    (tmp_path / "study.zip").unlink()
    assert labels(tmp_path) == ["original"] and list(temporary.iterdir()) == []


class BlankReport:
    warnings = []  # noqa: RUF012


def test_it_opens_unpacked_and_zipped_again_by_a_desktop(study, tmp_path):
    files = {f"My study/{name}": content for name, content in contents(study).items()}
    files |= {"__MACOSX/My study/._run.json": b"x", "My study/.DS_Store": b"x", "My study/": b""}
    again = zip_of(tmp_path / "again.ZIP", files)
    for path in (again, unpacked(again, tmp_path / "again"), unpacked(study, tmp_path / "flat")):
        assert list(load(path).summary["n"]) == [4] * 6


def test_a_replaced_archive_is_read_anew(study, tmp_path, temporary):
    path = Path(shutil.copy(study, tmp_path))
    assert (opened(path) / "bench").exists() and opened(path) == opened(path)
    pack(RUNS / "format-1", layout.files_of(RUNS / "format-1")[0], path)
    assert not (opened(path) / "bench").exists() and len(list(temporary.iterdir())) == 1


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"summary.csv": b"cell_id\n"}, "altered: summary.csv has another checksum"),
        ({"evidence/000001/keys.log": None}, "altered: it lacks 'evidence/000001/keys.log'"),
        ({"evidence/000002/block.json": b"{}"}, "evidence/000002/block.json has no checksum"),
        ({"SHA256SUMS": b""}, "has no checksum"),
        ({"SHA256SUMS": None}, "is not from `pqtls archive`"),
        ({"../outside.txt": b""}, "leads out of its folder"),
        ({"/outside.txt": b""}, "leads out of its folder"),
        ({"a\\..\\..\\outside.txt": b""}, "leads out of its folder"),
    ],
)
def test_an_altered_archive_is_refused(study, tmp_path, temporary, change, words):
    files = {name: each for name, each in (contents(study) | change).items() if each is not None}
    with pytest.raises(PqtlsError, match=words) as refusal:
        opened(zip_of(tmp_path / "x.zip", files))
    assert str(refusal.value).startswith(f"{tmp_path}/x.zip ")
    assert list(temporary.iterdir()) == []


@pytest.mark.parametrize(("limit", "value"), [("MAX_BYTES", 100_000), ("MAX_FILES", 5)])
def test_an_archive_past_a_limit_is_neither_read_nor_written(study, monkeypatch, limit, value):
    monkeypatch.setattr(layout, limit, value)
    assert "an archive's limits" in said(pqtls("check", study, status=2))
    out = study.with_name("large.zip")
    assert "an archive's limits" in said(pqtls("archive", RUN, "--out", out, status=2))
    assert not out.exists()


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.floats(0, 1, exclude_max=True), st.none() | st.integers(1, 255))
def test_damage_is_refused_or_changes_no_file(tmp_path, place, flipped):
    path, names = tmp_path / "x.zip", ["run.json", "bench/samples.csv.gz"]
    (tmp_path / "bench").mkdir(exist_ok=True)
    for name in names:
        (tmp_path / name).write_text(name * 3)
    pack(tmp_path, names, path)
    whole = bytearray(path.read_bytes())
    whole[at := int(place * len(whole))] ^= flipped or 0
    path.write_bytes(whole if flipped else whole[:at])
    with closing_archives():
        try:
            folder = opened(path)
        except PqtlsError as error:
            assert str(path) in str(error)
        else:
            assert flipped and [(folder / x).read_text() for x in names] == [x * 3 for x in names]


def test_a_process_leaves_no_copy_and_removes_that_of_a_killed_one(study, temporary):
    def open_it(then):
        code = "from pqtls.analysis.store.archive.opening import *; import os, sys; "
        code += f"opened(Path(sys.argv[1])); assert 'pandas' not in sys.modules; {then}"
        subprocess.run([sys.executable, "-c", code, study], check=True)

    in_use = opened(study).parent
    open_it("os._exit(0)")
    assert len(list(temporary.iterdir())) == 2
    for folder in temporary.iterdir():
        os.utime(folder, (0, 0))
    open_it("")
    assert list(temporary.iterdir()) == [in_use]


@pytest.mark.parametrize("words", [("budget", "--every", "1h"), ("report",), ("archive",)])
def test_a_folder_of_runs_gets_a_hint_at_them(words):
    refusal = said(pqtls(words[0], "runs", *words[1:], status=2, cwd=RUNS.parent))
    assert "runs is no run, but holds" in refusal and "such as runs/format-2" in refusal
