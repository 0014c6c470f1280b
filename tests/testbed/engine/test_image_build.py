"""Real builds of tiny Dockerfiles, under names that are not the project's."""

import re
import shutil
import signal
import subprocess
import sys
import time
import uuid

import pytest

from pqtls.testbed.engine.docker import ensure_engine
from pqtls.testbed.engine.images.arch import engine_arch
from pqtls.testbed.engine.images.base import ensure_base
from pqtls.testbed.engine.images.image import remove_images
from tests.conftest import cannot_run

pytestmark = pytest.mark.slow

DRIVER = """
import pathlib, signal, sys
from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.engine.images import image
signal.signal(signal.SIGINT, signal.default_int_handler)  # As the command does.
image.PREFIX, image.SOURCE_ROOT = sys.argv[1], pathlib.Path(sys.argv[2])
try:
    print(image.ensure_image(sys.argv[3]).id)
except (PqtlsError, KeyboardInterrupt) as error:
    sys.exit(str(error))
"""


def docker(*arguments):
    return subprocess.check_output(("docker", *arguments), text=True).strip()


def log_of(stage, cache):
    return cache / "pqtls" / f"build-{stage}-{engine_arch()}.log"


@pytest.fixture
def name(tmp_path, monkeypatch):
    ensure_engine()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    name = f"imagetest{uuid.uuid4().hex[:8]}"
    yield name
    remove_images(name)


@pytest.fixture
def start_build(name, tmp_path_factory):
    """The lab's image has two stages, which run these commands. The bench's adds one step."""

    def start(command, beside="true", image="lab"):
        root = tmp_path_factory.mktemp("checkout")
        (root / "images").mkdir()
        (root / "images/Dockerfile").write_text(
            f"ARG BASE\nFROM ${{BASE}} AS first\nRUN : {name}; {command}\n"
            f"FROM ${{BASE}} AS second\nRUN : {name}; {beside}\n"
            "FROM second AS lab\nCOPY --from=first /made /made\n"
            "FROM lab AS bench\nRUN cp /made /copy\n"
        )
        argv = (sys.executable, "-c", DRIVER, name, root, image)
        return subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    return start


def test_two_commands_build_once_and_latest_follows_the_sources(name, start_build):
    builds = [start_build("echo 1 > /made") for _ in range(2)]
    (first, said), (second, said_too) = (build.communicate() for build in builds)
    assert first == second != ""
    assert (said + said_too).count("Built ") == 1

    assert start_build("echo 2 > /made").communicate()[0] != first
    assert docker("run", "--rm", f"{name}:latest", "cat", "/made") == "2"
    assert start_build("echo 1 > /made").communicate() == (first, "")
    assert docker("run", "--rm", f"{name}:latest", "cat", "/made") == "1"


def test_an_extra_image_is_built_on_first_use_and_reuses_the_labs_stages(name, start_build):
    command = "cat /proc/sys/kernel/random/uuid > /made"
    start_build(command).communicate()
    assert docker("images", "--quiet", f"{name}-bench") == ""

    bench, said = start_build(command, image="bench").communicate()
    before, *_, after = said.splitlines()
    assert re.match(rf"Building {name}-bench:\w+, the bench's image \(about \d+ MB\).* min", before)
    size_mb = int(docker("inspect", "--format={{.Size}}", bench.strip())) / 1e6
    assert re.fullmatch(rf"Built {name}-bench:\w+ \({size_mb:.0f} MB\) in \d+ s\.", after)
    made = docker("run", "--rm", f"{name}:latest", "cat", "/made")
    assert docker("run", "--rm", bench.strip(), "cat", "/copy") == made


def test_a_failed_stage_stops_the_others(name, start_build):
    _, said = start_build("sleep 600", beside="false").communicate(timeout=120)
    assert "build-second-" in said
    assert name not in docker("ps", "--all", "--no-trunc")


def test_a_failed_build_shows_the_end_of_its_log_and_where_the_rest_is(start_build, tmp_path):
    _, said = start_build("seq 1000 1100; echo No space left on device; false").communicate()
    assert re.search(r"\b1099\n", said)
    assert not re.search(r"\b1001\n", said)
    assert "disk is full" in said
    assert "1001\n" in (log := log_of("first", tmp_path)).read_text()
    assert str(log) in said


def test_ctrl_c_leaves_no_container(name, start_build, tmp_path):
    """Neither stage would ever end, so that both begin also shows that they run side by side."""
    build = start_build(*["echo began$((1 + 1)); sleep 600"] * 2)
    logs = [log_of(stage, tmp_path) for stage in ("first", "second")]
    while not all(log.exists() and "began2" in log.read_text() for log in logs):
        assert build.poll() is None, build.communicate()
        time.sleep(0.1)
    build.send_signal(signal.SIGINT)
    assert "Traceback" not in build.communicate(timeout=120)[1]
    assert name not in docker("ps", "--all", "--no-trunc")


def test_only_images_of_that_name_are_removed(name):
    base = ensure_base()
    for tag in (f"{name}:a", f"{name}-checks:a", f"{name}x:a"):
        docker("tag", base, tag)
    try:
        assert sorted(remove_images(name)) == [f"{name}-checks:a", f"{name}:a"]
        assert docker("images", "--format", "{{.Repository}}", f"{name}*") == f"{name}x"
    finally:
        docker("rmi", f"{name}x:a")


def test_a_base_that_cannot_be_pulled_is_bootstrapped(name):
    if not shutil.which("mmdebstrap"):
        cannot_run("mmdebstrap is not installed")
    # Docker refuses a name in capitals by itself, without asking any registry.
    assert ensure_base("NONE", f"{name}:base") == f"{name}:base"
    assert docker("run", "--rm", f"{name}:base", "cat", "/etc/debian_version").startswith("13.")
