"""pqtls works outside its checkout, from a wheel and from a git URL."""

import csv
import shutil
import subprocess
import sys
import zipfile

import pytest

from pqtls.testbed.engine.images.stages import read_stages
from tests.conftest import ROOT, cannot_run

pytestmark = [pytest.mark.slow, pytest.mark.untimed]

# What upstream oqs-provider sends for mlkem768 × falcon1024.
SERVER_BYTES = 5980


def run(*argv, cwd):
    done = subprocess.run(argv, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a repository of its own: with its edits, without what git ignores."""
    if not shutil.which("git") or not (ROOT / ".git").exists():
        cannot_run("this is not a git checkout")
    folder = tmp_path_factory.mktemp("repository")
    listing = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listing.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name, follow_symlinks=False)
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@localhost")
    for command in (("init",), ("add", "."), ("commit", "--no-gpg-sign", "-nm", "Test")):
        run(*git, *command, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    """Built by way of the source distribution, so that both are tested."""
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, repository, cwd=folder)
    (built,) = folder.glob("*.whl")
    return built


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    run(sys.executable, "-m", "venv", "--without-pip", folder, cwd=folder)
    return folder


def test_the_wheel_has_one_import_name_and_carries_the_lab(wheel, repository, tmp_path):
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path)
    assert [path.name for path in tmp_path.iterdir() if path.suffix != ".dist-info"] == ["pqtls"]
    package = tmp_path / "pqtls"
    compose = (package / "testbed/engine/docker-compose.yml").read_bytes()
    assert compose == (repository / "docker-compose.yml").read_bytes()
    for scenario in (repository / "scenarios").rglob("*"):
        assert (package / scenario.relative_to(repository)).exists()
    in_wheel, in_checkout = (read_stages(root).values() for root in (package, repository))
    assert [stage.digest for stage in in_wheel] == [stage.digest for stage in in_checkout]


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_elsewhere_it_measures_handshakes(
    source, wheel, repository, venv, image, tmp_path
):
    pip = (sys.executable, "-m", "pip", "--python", venv / "bin" / "python")
    run(*pip, "uninstall", "--yes", "pqtls", cwd=tmp_path)
    # The pins only constrain: what is installed is what the package itself declares.
    package = wheel if source == "wheel" else f"git+{repository.as_uri()}"
    run(*pip, "install", "--no-compile", "-c", ROOT / "requirements.txt", package, cwd=tmp_path)

    run(venv / "bin" / "pqtls", "run", "--kem", "mlkem768", "--sig", "falcon1024", cwd=tmp_path)

    (summary,) = tmp_path.glob("results/*/summary.csv")
    (cell,) = csv.DictReader(summary.read_text().splitlines())
    assert (cell["outcome"], cell["n"], cell["failures"]) == ("ok", "100", "0")
    assert float(cell["server_bytes"]) == pytest.approx(SERVER_BYTES, rel=0.03)
