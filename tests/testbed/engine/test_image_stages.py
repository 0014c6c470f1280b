"""What an image is built from, and how a build's log is read."""

import io
import os
import shutil
import tarfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.engine.images.arch import is_registered, parse_arch
from pqtls.testbed.engine.images.build import likely_remedy, proxy_options
from pqtls.testbed.engine.images.image import IMAGES, hash_sources
from pqtls.testbed.engine.images.logged import progress_in, tail
from pqtls.testbed.engine.images.stages import Stage, make_context, read_stages
from tests.conftest import ROOT

SOURCES = st.dictionaries(st.text("ab/", min_size=1, max_size=3), st.binary(max_size=3), max_size=3)


def write(root, *names, text="x"):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


@pytest.fixture
def root(tmp_path, monkeypatch):
    """A copy of the images' sources."""
    for folder in ("images", "scenarios"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.setattr("pqtls.testbed.engine.images.image.SOURCE_ROOT", tmp_path)
    return tmp_path


def changed_by(change):
    before = {name: hash_sources(name) for name in IMAGES}
    change()
    return " ".join(name for name in IMAGES if hash_sources(name) != before[name])


def test_times_modes_litter_and_comments_change_no_hash(root):
    def change():
        (root / "images/client/main.c").chmod(0o755)
        os.utime(root / "images/client/main.c", (1, 1))
        write(root, "images/.a.swp", "images/a.c~", "images/__pycache__/x.pyc", "scenarios/x")
        with (root / "images/Dockerfile").open("a") as dockerfile:
            dockerfile.write("\n# A comment.\n")

    assert changed_by(change) == ""


@pytest.mark.parametrize(
    ("name", "images"),
    [
        ("images/client/main.c", "lab bench chromium"),
        ("images/new/main.c", "lab bench chromium"),
        ("scenarios/algorithms.csv", "lab bench chromium"),
        ("images/bench/main.c", "bench"),
        ("images/ascon/lib.rs", "bench checks"),
        ("images/liboqs/compile.sh", "lab bench compiler cross-compiler chromium checks"),
        ("images/provider/kem.c", "lab bench compiler cross-compiler chromium"),
        ("images/algorithm/kem.c", "compiler cross-compiler microcontroller"),
        ("images/emulator/timing.c", "microcontroller"),
        ("images/go/socket.go", "go"),
        ("images/rustls/lib.rs", "rustls"),
        ("images/modules/module.h", "lab bench go chromium"),
    ],
)
def test_an_edit_changes_the_hash_of_the_images_that_use_the_file(root, name, images):
    assert changed_by(lambda: write(root, name)) == images


@pytest.mark.parametrize(
    ("word", "images"),
    [
        ("nginx", "lab bench chromium checks"),
        ("valgrind", "checks"),
        ("CMAKE_SYSTEM_NAME", "lab bench compiler cross-compiler go rustls chromium checks"),
    ],
)
def test_an_edit_of_a_stage_changes_the_hash_of_the_images_that_use_it(root, word, images):
    text = (root / "images/Dockerfile").read_text().replace(word, "other")
    assert changed_by(lambda: write(root, "images/Dockerfile", text=text)) == images


@given(SOURCES, SOURCES)
def test_hashes_are_equal_only_for_equal_sources(one, other):
    def digest(files):
        return Stage("", "", "", files, (), False).digest

    assert (digest(one) == digest(other)) == (one == other)
    assert digest(dict(reversed(one.items()))) == digest(one)


def test_a_missing_source_is_named(root):
    (root / "scenarios/algorithms.csv").unlink()
    with pytest.raises(PqtlsError, match=r"algorithms\.csv"):
        hash_sources("lab")


def test_an_unknown_image_is_refused_with_the_choices():
    with pytest.raises(PqtlsError, match=r"'liboqs'\. Choose from lab, bench, compiler"):
        hash_sources("liboqs")


def stages_of(image, cross=False):
    def ancestry(stage):
        return {stage}.union(*map(ancestry, stage.needs))

    return ancestry(read_stages(ROOT, cross=cross)[image])


def test_a_native_build_has_no_cross_stage():
    names = {stage.name for image in IMAGES for stage in stages_of(image)}
    assert {name for name in names if "cross" in name} == {"cross-compiler"}  # It runs natively.


def test_a_cross_build_compiles_nothing_under_emulation():
    emulated = {stage.name for stage in stages_of("bench", cross=True) if stage.is_emulated}
    assert emulated == {"cross-base", "packages", "bench-packages", "bench"}


def test_the_architectures_share_their_downloads_and_no_compiled_stage():
    native, cross = ({s.digest: s.name for s in stages_of("bench", c)} for c in (False, True))
    shared = {native[digest] for digest in native.keys() & cross.keys()}
    assert shared == {"native-tools", "liboqs-source", "ascon"}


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
    context = make_context("", {"images/bin/x": b"#!/bin/sh"})
    with tarfile.open(fileobj=io.BytesIO(context)) as tar:
        bundle = tar.getmember("host-ca.crt")
        assert (bundle.mode, bundle.uid, bundle.gid) == (0o644, 0, 0)
        assert tar.extractfile(bundle).read() == b"PEM"
        assert tar.getmember("images/bin/x").mode == 0o755


def test_a_proxys_password_is_in_no_argument():
    environment = {"HTTPS_PROXY": "http://user:secret@proxy", "http_proxy": "", "HOME": "/"}
    assert proxy_options(environment) == ["--build-arg=HTTPS_PROXY"]


@pytest.mark.parametrize(
    ("log", "progress"),
    [
        ("Step 9/21 : RUN cmake\n[965/1460] Building\n[966/1460] Building\nnoise", "[966/1460]"),
        ("#12 [liboqs 4/4] RUN cmake\n#12 81.25 [966/1460] Building C object", "[966/1460]"),
        ("I: running apt-get update...\nI: extracting archives...\n", "extracting archives"),
        ("Step 9/21 : RUN cmake", ""),
    ],
)
def test_progress_is_read_from_either_builders_log_and_from_mmdebstraps(tmp_path, log, progress):
    write(tmp_path, "log", text=log)
    assert progress_in(tmp_path / "log") == progress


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


@pytest.mark.parametrize(
    "ending",
    [
        "The command '/bin/sh -c {step}' returned a non-zero code: 137",
        '#5 ERROR: process "/bin/sh -c {step}" did not complete successfully: exit code: 137\n'
        + "------\nDockerfile:3\n"
        + "   4 | >>>  && true\n" * 30,
        'Error: building at STEP "RUN {step}": while running runtime: exit status 137',
    ],
    ids=["classic", "BuildKit", "Podman"],
)
def test_a_long_instruction_hides_neither_the_cause_nor_the_status(tmp_path, ending):
    step = "check 'no space left'" + " && true" * 60
    write(tmp_path, "log", text=f"the last words\n{ending.format(step=step)}")
    assert "the last words" in (end := tail(tmp_path / "log"))
    assert "out of memory" in likely_remedy(end)
