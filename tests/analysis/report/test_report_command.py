"""Where `pqtls report` writes, and what `pqtls dashboard` serves. Neither needs Docker."""

import http.client
import os
import signal
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from pqtls.analysis.report.page import chart_library
from tests.support.command import pqtls
from tests.support.dashboard.runs import mixed, write_run
from tests.support.product import pqtls as as_process
from tests.support.product import start

NO_DOCKER = {**os.environ, "PATH": str(Path(sys.executable).parent)}


@pytest.fixture
def two(tmp_path):
    return [write_run(tmp_path / "results" / name, mixed()[:4], name=name) for name in "ab"]


def test_one_runs_page_goes_into_its_folder_even_with_failed_cells(tmp_path):
    folder = write_run(tmp_path / "run", mixed())
    done = as_process("report", folder, status=1, cwd=tmp_path, env=NO_DOCKER)
    assert f"Wrote {folder / 'report.html'}." in done.stderr
    assert str(tmp_path) not in (folder / "report.html").read_text()


def test_the_page_of_several_runs_goes_into_the_current_folder(two, tmp_path):
    for _ in range(2):
        assert "Wrote report.html." in pqtls("report", *two, cwd=tmp_path).stderr
    assert list(tmp_path.rglob("*.html")) == [tmp_path / "report.html"]


def test_it_replaces_no_page_of_a_run_or_of_another_program(two, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    for folder in (tmp_path, two[0]):
        assert "--out" in pqtls("report", *two, status=2, cwd=folder).stderr
    assert (tmp_path / "report.html").read_text() == "mine"


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        (["--out", "chart.png"], "--export DIR"),
        (["--out", "results/a/summary.csv"], "another name"),
        (["--format", "svg"], "Add --export"),
        (["--export", "x", "--format", "gif"], "svg, pdf, png"),
        (["--export", "x", "--cells", "nothing"], "x25519-ecdsap256"),
    ],
)
def test_bad_options_name_the_remedy_and_write_nothing(two, tmp_path, arguments, remedy):
    before = sorted(tmp_path.rglob("*"))
    assert remedy in pqtls("report", two[0], *arguments, status=2, cwd=tmp_path).stderr
    assert sorted(tmp_path.rglob("*")) == before


def test_the_chart_library_is_bundled_once_and_cannot_end_its_script_element(tmp_path):
    script = chart_library(tmp_path)
    assert "vegaEmbed" in script and "</script" not in script.lower() and "<!--" not in script
    (kept,) = tmp_path.iterdir()
    kept.write_text("kept")
    assert chart_library(tmp_path) == "kept"


def test_a_dashboard_with_no_runs_says_how_to_make_one(tmp_path):
    assert "make scenario" in pqtls("dashboard", status=2, cwd=tmp_path).stderr


def test_the_dashboard_serves_its_page_on_loopback_and_no_file(two, tmp_path):
    (two[0] / "keys.log").write_text("SECRET")
    server = start("dashboard", tmp_path / "results", "--port", "0", "--no-browser")
    try:
        address = urlsplit(server.stdout.readline().strip())
        assert address.hostname == "127.0.0.1"

        def get(path, **headers):
            connection = http.client.HTTPConnection(address.netloc, timeout=120)
            connection.request("GET", path, headers=headers)
            response = connection.getresponse()
            return response.status, response.read().decode()

        assert "<h1>2 runs</h1>" in get("/")[1]
        for path in ("/a/keys.log", "/results/a/keys.log", "/a/", "/../results/a/run.json"):
            assert get(path) == (404, "The dashboard is at /.")
        assert get("/", Host="dashboard.example")[0] == 403

        write_run(tmp_path / "results" / "deeper" / "c", mixed(), name="c")
        (two[1] / "run.json").write_text("damaged")
        status, page = get("/")
        assert status == 200 and '"label":"c"' in page and "A run is left out" in page
        assert str(tmp_path) not in page
        assert "--port" in pqtls("dashboard", two[0], "--port", address.port, status=2).stderr
    finally:
        server.send_signal(signal.SIGTERM)
        errors = server.communicate(timeout=60)[1]
    assert server.returncode == 0 and "Traceback" not in errors
