"""The Makefile, with a `pqtls` that prints its arguments."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.conftest import ROOT

ECHO = """#!/bin/sh
exec "$TEST_PYTHON" -IS -c 'import json, sys; print(json.dumps(sys.argv[1:]))' "$@"
"""


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    folder = tmp_path_factory.mktemp("make") / "a checkout"
    (folder / "tools").mkdir(parents=True)
    shutil.copy(ROOT / "Makefile", folder)
    (folder / "tools" / "python.sh").touch()
    install_echo(folder)
    return folder


def install_echo(folder):
    (folder / ".venv" / "bin").mkdir(parents=True)
    for name in ("pqtls", "python"):
        (folder / ".venv" / "bin" / name).write_text(ECHO)
        (folder / ".venv" / "bin" / name).chmod(0o755)


def make(folder, *arguments, **variables):
    environment = {"PATH": os.environ["PATH"], "TEST_PYTHON": sys.executable, **variables}
    argv = ("make", *arguments)
    return subprocess.run(argv, cwd=folder, env=environment, capture_output=True, text=True)


def arguments_of(done):
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_every_option_becomes_its_flag(checkout):
    options = (
        *("KEM=a,b", "SIG=c", "LINK=rtt=50 ms, loss=1%", "MODE=full", "CHAIN=leaf", "N=0"),
        *("OUT=o", "LANES=2", "SEED=0", "SHARD=1/4", "PROVIDER=p.so", "SERVER_PROVIDER=s.so"),
        *("DRY_RUN=1", "FILE=-f.yaml", "HOSTS=u@a,b", "CIPHER=x", "RESPONSE=1kB", "CLIENT_SIG=d"),
        *("CHAIN_KEY=e", "CHAIN_ROOT=f", "SERVER=h:443", "SERVER_NAME=n", "CA=r.crt"),
    )
    assert arguments_of(make(checkout, "scenario", *options)) == [
        *("run", "--kem=a,b", "--sig=c", "--link=rtt=50 ms, loss=1%", "--mode=full"),
        *("--chain=leaf", "--cipher=x", "--response=1kB", "-n", "0", "--out=o", "--lanes=2"),
        *("--seed=0", "--shard=1/4", "--provider=p.so", "--server-provider=s.so", "--hosts=u@a,b"),
        *("--client-sig=d", "--chain-key=e", "--chain-root=f"),
        *("--server=h:443", "--server-name=n", "--ca=r.crt", "--dry-run", "--", "-f.yaml"),
    ]


def test_bench_takes_its_options(checkout):
    options = {"kem": "a,b", "sig": "c", "aead": "d", "only": "profile", "budget": "2 s"}
    options |= {"meter": "rapl", "power": "1W", "radio": "1uJ/B", "out": "$(o)", "hosts": "u@a"}
    words = [f"{name.upper()}={value}" for name, value in options.items()]
    flags = [f"--{name}={value}" for name, value in options.items()]
    assert arguments_of(make(checkout, "bench", *words)) == ["bench", *flags]


def test_capacity_takes_its_options(checkout):
    options = {"kem": "a,b", "sig": "c", "link": "4g", "cores": "2", "p99": "1 s", "budget": "9s"}
    options |= {"rate": "500", "resumed": "60%", "out": "$(o)", "hosts": "u@a,b"}
    words = [f"{name.upper()}={value}" for name, value in options.items()]
    flags = [f"--{name}={value}" for name, value in options.items()]
    assert arguments_of(make(checkout, "capacity", *words)) == ["capacity", *flags]


def test_deploy_and_images_take_their_options(checkout):
    hosts = "-oProxyCommand=$(x) `y`,b"
    assert arguments_of(make(checkout, "deploy", f"HOSTS={hosts}")) == [
        "deploy",
        f"--hosts={hosts}",
    ]
    assert arguments_of(make(checkout, "images", "ARCH=arm64")) == ["images", "--arch=arm64"]
    assert arguments_of(make(checkout, "images", "IMAGE=bench")) == ["images", "--image=bench"]
    assert arguments_of(make(checkout, "images", ARCH="arm64")) == ["images"]


@settings(max_examples=40)
@given(st.text("ab $(){}'\"`;#\\%*,=:-~\né", min_size=1).filter(lambda text: text == text.strip()))
@example("$(shell touch marker)")
@example("`touch marker`; touch marker")
@example("$(error stop) $HOME")
@example("--help")
def test_text_stays_text(checkout, text):
    assert arguments_of(make(checkout, "scenario", f"OUT={text}")) == ["run", f"--out={text}"]
    assert not (checkout / "marker").exists()


def test_the_environment_sets_no_option(checkout):
    stray = {"MODE": "production", "N": "3", "ARCH": "x86", "SIG": "s", "MAKE_OPTION_OUT": "o"}
    done = make(checkout, "scenario", "KEM=k", **stray)
    assert arguments_of(done) == ["run", "--kem=k"]
    assert "Not taken from the environment: SIG" in done.stderr


def test_empty_options_and_dry_run_0_add_no_flag(checkout):
    assert arguments_of(make(checkout, "scenario", "LINK=", "HOSTS=", "DRY_RUN=0")) == ["run"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("scenario", "ARCH=arm64"), "ARCH is an option of: images"),
        (("images", "HOSTS=a,b"), "HOSTS is an option of: scenario capacity deploy"),
        (("scenario", "POWER=1W"), "POWER is an option of: bench"),
        (("bench", "LINK=4g"), "LINK is an option of: scenario"),
        (("scenario", "CORES=2"), "CORES is an option of: capacity"),
        (("capacity", "TRANSPORT=quic"), "TRANSPORT is an option of: scenario"),
        (("deploy",), "Name the hosts"),
        (("scenario", "LNIK=4g"), "Unknown option LNIK"),
        (("scenario", "DRY_RUN=perhaps"), "DRY_RUN takes 1 or 0"),
    ],
)
def test_an_option_that_would_be_ignored_is_refused(checkout, arguments, message):
    done = make(checkout, *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_benchmark_takes_several_names_and_expands_none(checkout):
    assert arguments_of(make(checkout, "benchmark", "ONLY=a *")) == ["-m", "benchmarks", "a", "*"]


def test_plain_make_prints_help(checkout):
    assert "make scenario KEM=mlkem768 SIG=falcon1024" in make(checkout).stdout


def test_clean_leaves_results_wherever_they_are(checkout, tmp_path):
    folder = shutil.copytree(checkout, tmp_path / "copy")
    for name in ("results/a", "build/run", "build/mypy"):
        (folder / name).mkdir(parents=True)
        (folder / name / "file").touch()
    done = make(folder, "clean")
    assert done.stdout.startswith('["clean"]')
    left = {str(path.parent.relative_to(folder)) for path in folder.rglob("file")}
    assert left == {"results/a", "build/run"}
    assert not (folder / ".venv").exists()


@pytest.fixture
def bare(tmp_path):
    """Runs `make doctor` where there is no Python, no engine, and only the programs given."""
    shutil.copytree(ROOT / "tools", tmp_path / "tools")
    shutil.copy(ROOT / "Makefile", tmp_path)
    (programs := tmp_path / "bin").mkdir()
    for name in ("make", "sh", "sed", "getconf"):
        (programs / name).symlink_to(shutil.which(name))

    def doctor(*arguments, **scripts):
        for name, script in scripts.items():
            (programs / name).write_text(f"#!/bin/sh\n{script}\n")
            (programs / name).chmod(0o755)
        return make(tmp_path, "doctor", *arguments, PATH=str(programs))

    return doctor


def test_the_doctor_names_a_command_for_each_lack_without_python(bare):
    done = bare(dnf="exit 1")
    python, engine, _ = done.stdout.splitlines()
    assert done.returncode == 2
    assert python.startswith("problem  Python") and python.endswith("`sudo dnf install python3`.")
    assert engine.startswith("problem  Engine") and engine.endswith("`sudo dnf install podman`.")


def test_the_doctor_names_an_old_python_and_an_engine_that_is_down(bare):
    old = '[ "$1" = --version ] && echo Python 3.9.2'
    said = bare(python3=old, docker="echo no daemon >&2; exit 1").stdout
    assert "Python 3.9.2 is older than 3.11" in said
    assert "`docker info` fails: no daemon" in said


def test_the_doctor_goes_on_where_the_venv_cannot_be_made(bare, tmp_path):
    (tmp_path / "build").touch()  # In the way of the lock's folder.
    done = bare(f"PYTHON={sys.executable}", podman="echo podman version 5.4.2")
    assert "Cannot set up .venv" in done.stderr
    assert "problem  .venv" in done.stdout
    assert "ok       Engine      podman version 5.4.2" in done.stdout


def test_the_doctor_hands_over_to_pqtls(checkout):
    shutil.copy(ROOT / "tools/doctor.sh", checkout / "tools")
    assert arguments_of(make(checkout, "doctor", "HOSTS=a,b")) == ["doctor", "--hosts=a,b"]


def test_rules_reach_pqtls_and_not_the_shell(checkout):
    rules = "round_trips<=1, n>2"
    assert arguments_of(make(checkout, "scenario", f"EXPECT={rules}")) == [
        "run",
        f"--expect={rules}",
    ]
