"""What an image is built from, and how a build's log is read."""

import io
import os
import tarfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.engine.images.arch import parse_arch
from pqtls.testbed.engine.images.build import likely_remedy, proxy_options
from pqtls.testbed.engine.images.context import hash_sources, make_context, read_sources, stages_for
from pqtls.testbed.engine.images.emulation import is_registered
from pqtls.testbed.engine.images.logged import Progress
from tests.conftest import ROOT

SOURCES = st.dictionaries(st.text("ab/", min_size=1, max_size=3), st.binary(max_size=3), max_size=3)


def write(root, *names, text="x"):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


@pytest.fixture
def root(tmp_path):
    write(tmp_path, "images/Dockerfile", "images/a/b.c", "scenarios/algorithms.csv")
    return tmp_path


def hashes(root):
    return tuple(hash_sources(read_sources(target, root)) for target in ("runtime", "checks"))


def test_times_modes_and_litter_change_no_hash(root):
    before = hashes(root)
    (root / "images/a/b.c").chmod(0o755)
    os.utime(root / "images/a/b.c", (1, 1))
    write(root, "images/a/.b.c.swp", "images/a/b.c~", "images/__pycache__/x.pyc", "scenarios/x")
    assert hashes(root) == before


@pytest.mark.parametrize(
    ("name", "changes_checks"),
    [("images/a/b.c", False), ("scenarios/algorithms.csv", False), ("images/Dockerfile", True)],
)
def test_an_edit_changes_the_hash_of_what_uses_it(root, name, changes_checks):
    runtime, checks = hashes(root)
    write(root, name, text="y")
    assert hashes(root)[0] != runtime
    assert (hashes(root)[1] != checks) == changes_checks


@given(SOURCES, SOURCES)
def test_hashes_are_equal_only_for_equal_sources(one, other):
    assert (hash_sources(one) == hash_sources(other)) == (one == other)
    assert hash_sources(dict(reversed(one.items()))) == hash_sources(one)


def test_a_missing_source_is_named(root):
    (root / "scenarios/algorithms.csv").unlink()
    with pytest.raises(PqtlsError, match=r"algorithms\.csv"):
        read_sources("runtime", root)


def stages(target, **arguments):
    kept = stages_for((ROOT / "images/Dockerfile").read_text(), target, arguments)
    return [line.split()[-1] for line in kept.splitlines() if line.startswith("FROM ")]


def test_the_checks_image_needs_none_of_the_projects_programs():
    assert stages("checks") == ["native-tools", "source", "liboqs", "checks"]


def test_a_native_build_has_no_cross_stage():
    assert [name for name in stages("runtime") if "cross" in name] == []


def test_a_cross_build_compiles_nothing_on_the_emulated_base():
    compiled = ["native-tools", "source", "cross-tools", "liboqs", "programs"]
    assert stages("programs", BUILD="cross") == compiled
    assert stages("packages", BUILD="cross") == ["cross-base", "packages"]
    joined = stages("runtime", BUILD="cross", RUNTIME_BASE="cross-base")
    assert joined == [*compiled, "cross-base", "runtime"]


@pytest.mark.parametrize(
    ("arch", "spellings"),
    [("arm64", "arm64 aarch64 ARM64 linux/arm64/v8"), ("amd64", "amd64 x86_64 x86-64 linux/amd64")],
)
def test_an_architecture_has_several_spellings(arch, spellings):
    assert {parse_arch(text) for text in spellings.split()} == {arch}


@pytest.mark.parametrize("text", ["", "arm", "armv7l", "armhf", "i686", "arm64 --push"])
def test_other_architectures_are_refused(text):
    with pytest.raises(PqtlsError, match="Choose amd64 or arm64"):
        parse_arch(text)


@pytest.mark.parametrize(
    ("state", "flags", "works"),
    [("enabled", "POCF", True), ("enabled", "OC", False), ("disabled", "F", False)],
)
def test_emulation_counts_only_if_containers_can_use_it(tmp_path, state, flags, works):
    # The kernel's Documentation/admin-guide/binfmt-misc.rst.
    write(tmp_path, "qemu-aarch64", text=f"{state}\ninterpreter /F\nflags: {flags}\noffset 0\n")
    assert is_registered("arm64", tmp_path) == works
    assert not is_registered("amd64", tmp_path)


def test_the_context_holds_the_hosts_bundle_and_makes_scripts_executable(tmp_path, monkeypatch):
    write(tmp_path, "bundle", text="PEM")
    monkeypatch.setenv("CARGO_HTTP_CAINFO", str(tmp_path / "bundle"))
    context = make_context({"images/Dockerfile": b"", "images/bin/x": b"#!/bin/sh"}, "runtime")
    with tarfile.open(fileobj=io.BytesIO(context)) as tar:
        bundle = tar.getmember("host-ca.crt")
        assert (bundle.mode, bundle.uid, bundle.gid) == (0o644, 0, 0)
        assert tar.extractfile(bundle).read() == b"PEM"
        assert tar.getmember("images/bin/x").mode == 0o755


def test_a_proxys_password_is_in_no_argument():
    environment = {"HTTPS_PROXY": "http://user:secret@proxy", "http_proxy": "", "HOME": "/"}
    assert proxy_options(environment) == ["--build-arg=HTTPS_PROXY"]


@pytest.mark.parametrize(
    ("lines", "step"),
    [
        (["Step 9/21 : RUN cmake", "[966/1460] Building C object"], "9/21"),
        (["#12 [liboqs 4/4] RUN cmake", "#12 81.25 [966/1460] Building C object"], "liboqs 4/4"),
    ],
)
def test_progress_shows_the_step_the_count_and_the_time(lines, step):
    progress = Progress().after(lines[0]).after(lines[1]).after("noise")
    assert progress.describe("B", 125) == f"B (2:05), step {step}, compiling liboqs [966/1460]"


@pytest.mark.parametrize(
    ("log", "remedy"),
    [
        ("write /x: no space left on device", "disk is full"),
        ("Temporary failure resolving 'mirror'", "http_proxy"),
        ("failed to download: [60] SSL peer certificate or SSH remote key", "SSL_CERT_FILE"),
        ("cc: fatal error: Killed signal terminated program cc1", "memory"),
        ("a.c:1:2: error: x\nfailed to solve: process", "Correct the sources"),
    ],
)
def test_a_failed_build_gets_the_likely_remedy(log, remedy):
    assert remedy in likely_remedy(log)
