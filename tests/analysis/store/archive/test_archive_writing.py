"""`pqtls archive`: what the zip holds, and what it never holds."""

import errno
import gzip
import json
import os
import re
import shutil
import subprocess
from unittest.mock import Mock
from zipfile import ZipFile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from pqtls.analysis import load, load_bench
from pqtls.analysis.store.archive import layout, pack
from pqtls.analysis.store.archive.private_names import Censor
from pqtls.analysis.store.archive.public_copy import censor_for
from pqtls.testbed.engine.cache import cache_dir
from pqtls.testbed.experiments.folder import locked
from tests.support.archives import RUNS, contents, holding, said, unpacked
from tests.support.command import pqtls
from tests.support.product import manifest

pytestmark = pytest.mark.untimed

USER, SSH_USER = "zelda", "quincy"
KEY = "-----BEGIN PRIVATE KEY-----\nc2VjcmV0c2VjcmV0\n-----END PRIVATE KEY-----\n"


@pytest.fixture
def home(tmp_path, monkeypatch):
    folder = tmp_path / "people" / USER
    folder.mkdir(parents=True)
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache_dir().parent))
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("LOGNAME", USER)
    return folder


def copy_of(name, to, replacements=()):
    """As if the run had been made with other names."""
    folder = shutil.copytree(RUNS / name, to)
    for path in (path for path in folder.rglob("*.*") if path.suffix != ".pcapng"):
        with (opener := gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
            content = file.read()
        for old, new in dict(replacements).items():
            content = content.replace(old.encode(), new.encode())
        with opener(path, "wb") as file:  # gzip stores the file's name and the time.
            file.write(content)
    return folder


def with_warnings(folder, *texts):
    (folder / "run.json").write_text(json.dumps(manifest(folder) | {"warnings": texts}))


def figures(folder):
    return load(folder).summary.drop(columns="run")


def test_every_file_of_every_stored_run_is_taken():
    for folder in RUNS.iterdir():
        every = [str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()]
        assert layout.files_of(folder) == (sorted(every), [])


def test_it_holds_the_run_unchanged_with_checksums_that_sha256sum_verifies(study, tmp_path):
    files, run = contents(study), RUNS / "format-2"
    own = {str(path.relative_to(run)): path.read_bytes() for path in run.rglob("*.*")}
    assert {name: files[name] for name in own} == own
    added = {"README.md", "method.md", "method.tex", "scenario.yaml", "report.html", "SHA256SUMS"}
    assert files.keys() - own.keys() == added
    assert all(f"`{name}`".encode() in files["README.md"] for name in added - {"README.md"})
    folder = unpacked(study, tmp_path)
    checked = subprocess.check_output(["sha256sum", "--strict", "-c", "SHA256SUMS"], cwd=folder)
    assert checked.count(b": OK\n") == len(files) - 1
    assert re.search(rb'"folders":\{"[\w-]+":"\."\}', files["report.html"])
    plan = pqtls("run", folder / "scenario.yaml", "--dry-run")
    assert "6 cells" in plan.stdout + said(plan)


def test_the_same_run_gives_the_same_bytes_wherever_it_lies(study, tmp_path):
    folder = shutil.copytree(RUNS / "format-2", tmp_path / "v1.2", copy_function=shutil.copyfile)
    (folder / "run.json").chmod(0o600)
    pqtls("archive", ".", cwd=folder)
    assert (tmp_path / "v1.2.zip").read_bytes() == study.read_bytes()
    assert "archive already" in said(pqtls("archive", study, status=2))
    pqtls("archive", study, "--out", tmp_path / "v1.2.zip")
    assert (tmp_path / "v1.2.zip").read_bytes() == study.read_bytes()


def test_a_run_with_an_own_chain_loses_its_key_its_paths_and_its_users_name(home):
    run = copy_of("format-1-own-chain", home / f"{USER}-run", {"own:shop": f"own:{USER}"})
    with_warnings(
        run, f"{home}/My keys/{USER}.pem comes without its root, so the client trusts it."
    )
    with (run / "evidence/000001/server.log").open("a") as log:
        log.write(f'cannot load "/scratch/{USER}/provider.so", nor /Users/Jo Bloggs/x.so\n')
    leaf = next(run.glob("evidence/certificates/*-leaf.crt"))
    leaf.write_text(f"friendlyName: {USER}\n{leaf.read_text()}{KEY}")
    for name in ("key.pem", "evidence/certificates/key.crt", "report.html", "../secret"):
        (run / name).write_text(f"{KEY}{home}")
    (run / "evidence/000001/server.csv").symlink_to(home / "secret")
    (run / "bench").symlink_to(home)

    messages = said(pqtls("archive", run, "--out", out := home / "out.zip"))
    private = (USER, "people/", "My keys", "Bloggs", "PRIVATE KEY", "c2VjcmV0", "pqtls-archive-")
    assert holding(out, *private) == []
    assert "bench, evidence/000001/server.csv, evidence/certificates/key.crt, key.pem." in messages
    assert f"own:{USER} holds a user's name or a path, so it is published as own:user." in messages
    assert list(figures(out)["cell_id"]) == ["x25519-ecdsap256+own:user"]
    names = ["cell_id", "chain"]
    assert_frame_equal(figures(out).drop(columns=names), figures(run).drop(columns=names))


@pytest.mark.parametrize(
    ("name", "login", "replacements"),
    [
        ("format-2", "mlkem", {"rtt=20ms,loss=5%": "mlkem"}),  # A family.
        ("format-1-rate", "outcome", {"rtt=20ms,rate=1mbit": "outcome"}),  # A column.
        ("format-1-rate", "seed", {"rtt=20ms,rate=1mbit": "seed"}),  # A key.
        ("format-1-rate", "1414", {"rtt=20ms,rate=1mbit": "1414"}),  # The client's bytes.
        ("format-1-rate", "1mbit", {}),
        ("format-2-chip", "ram", {}),
    ],
)
def test_a_login_that_is_a_word_of_the_results_changes_none(home, name, login, replacements):
    assert censor_of(copy_of(name, home / "run", replacements), login).renamed == {}


def censor_of(run, login):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOGNAME", login)
        return censor_for(run, layout.files_of(run)[0], ())


@pytest.mark.parametrize(
    ("name", "old"),
    [
        ("format-2", "rtt=20ms,loss=5%"),
        ("format-1-two-hosts", "pi-client"),
        ("format-1-bench", "pi-client"),
        ("format-2-capacity", "local"),
    ],
)
def test_a_link_or_a_host_that_only_names_the_user_is_renamed(home, name, old):
    assert censor_of(copy_of(name, home / "run", {old: USER}), USER).renamed == {USER: "user"}


def test_the_readme_lists_no_captures_that_were_left_out(tmp_path):
    pqtls("archive", RUNS / "format-2", "--no-evidence", "--out", out := tmp_path / "x.zip")
    files = contents(out)
    assert any(name.startswith("evidence/certificates/") for name in files)
    assert b"| `evidence/` |" not in files["README.md"] and b"--rebuild" not in files["README.md"]


def test_two_hosts_lose_their_ssh_users_and_rebuild_to_the_same_figures(home, image):
    run = copy_of("format-1-two-hosts", home / "run", {"pi@": f"{SSH_USER}@"})
    with_warnings(run, "The server ingrid@pi-server dropped out. ingrid@pi-server: no route.")
    bench = copy_of("format-1-bench", home / "b", {"pi-client": f"{SSH_USER}@pi-client"})
    shutil.move(bench / "bench", run)
    pqtls("archive", run, "--out", out := home / "run.zip")
    assert holding(out, USER, SSH_USER, "ingrid", "samples.csv\0") == []
    with ZipFile(out) as zipped:
        assert {(x.date_time[0], x.extra, x.comment) for x in zipped.infolist()} == {
            (1980, b"", b"")
        }
    assert_frame_equal(load_bench(out).samples(), load_bench(run).samples())
    before = out.read_bytes()
    rebuilt = pqtls("report", out, "--rebuild", "--out", home / "table.csv")
    assert "run.zip stays as it is" in said(rebuilt) and out.read_bytes() == before
    pqtls("report", run, "--rebuild", "--out", home / "own.csv")
    tables = [(home / name).read_text() for name in ("table.csv", "own.csv")]
    assert tables[0].replace(",run.zip\n", ",run\n") == tables[1]


def test_an_own_servers_responses_stay_secret_and_no_figure_is_lost(tmp_path, image):
    run = shutil.copytree(RUNS / "format-1-own-server", tmp_path / "run")
    lines = (line.split() for log in run.rglob("keys.log") for line in log.read_text().splitlines())
    secrets = [secret for label, _, secret in lines if "HANDSHAKE" not in label]
    assert "your server's name, address" in said(pqtls("archive", run))
    assert len(secrets) == 27 and holding(tmp_path / "run.zip", *secrets) == []
    folder = unpacked(tmp_path / "run.zip", tmp_path / "unpacked")
    pqtls("report", folder, "--rebuild", "--out", tmp_path / "table.csv")
    columns = ["server_bytes", "connect_ms", "first_byte_ms", "ticket_bytes", "retransmissions"]
    assert_frame_equal(load(folder).handshakes[columns], load(run).handshakes[columns])


def test_a_certificate_that_names_the_user_is_pointed_out_and_can_be_left_out(home, monkeypatch):
    monkeypatch.setenv("LOGNAME", "issuer")  # The stored chain's intermediate is `pqtls issuer`.
    run, out = copy_of("format-1-own-chain", home / "run"), home / "run.zip"
    assert "A user's name is in evidence/certificates/" in said(pqtls("archive", run))
    assert "A user's name" not in said(pqtls("archive", run, "--no-evidence"))
    assert not [name for name in contents(out) if name.startswith("evidence/")]
    assert_frame_equal(figures(out)[["n", "server_bytes"]], figures(run)[["n", "server_bytes"]])


def test_what_cannot_be_archived_is_refused_and_nothing_is_lost(study, tmp_path, monkeypatch):
    run, out = shutil.copytree(RUNS / "format-1", tmp_path / "run"), tmp_path / "run.zip"

    def refusal(*words):
        return said(pqtls("archive", run, *words, status=2))

    with locked(run):
        assert "Another pqtls is using" in refusal()
    assert "is not a pqtls archive" in refusal("--out", run / "summary.csv")
    assert "is a folder" in refusal("--out", tmp_path)
    assert "ends in .tex" in refusal("--method", run / "summary.csv")
    shutil.copy(study, out)
    with monkeypatch.context() as patch:
        patch.setattr(pack, "_entry", Mock(side_effect=OSError(errno.ENOSPC, "No space left")))
        assert "No space left" in refusal()
    (run / "evidence/000001/server.log").write_text(KEY)
    assert "server.log holds a private key" in refusal()
    os.truncate(run / "evidence/000001/capture.pcapng", 1000)
    assert "not whole" in refusal() and "--no-evidence" in refusal()
    assert out.read_bytes() == study.read_bytes() and sorted(tmp_path.iterdir()) == [run, out]


CENSOR = Censor(
    {"max", "pi"},
    {"/srv/max"},
    {"own:max", "own:user", "max-laptop", "pi-a", 'max "2"', "own:of max", "own:a/home/b"},
)


@pytest.mark.parametrize(
    ("text", "public"),
    [
        ("-O3 -I/home/jo/include", "-O3 -I.../include"),
        ("in /srv/max, or /root/a/max.pem.", "in ..., or .../user.pem."),
        ("/mnt/c/Users/Jo Bloggs/a.so", ".../a.so"),
        ("in /mnt/c/Users/jo.", "in ..."),
        ('a+client-chain-own:max,"max ""2"""', 'a+client-chain-own:user2,"user ""2"""'),
        ("pi@pi-a,max@max-laptop,max_us", "pi-a,user-laptop,max_us"),
        ("x25519-rsa2048+own:max@4g", "x25519-rsa2048+own:user2@4g"),
        ("x25519-rsa2048+own:of max@4g", "x25519-rsa2048+own:of user@4g"),
        ("x25519-rsa2048+own:a/home/b@4g", "x25519-rsa2048+own:a...@4g"),
        *(
            (text, text)
            for text in (
                "x25519-rsa2048+own:pi@rtt=5ms,rate=1mbit/2mbit/s",
                "/sys/class/powercap/intel-rapl:0/energy_uj",
                "/host/devices/virtual/powercap/intel-rapl/intel-rapl:0/energy_uj",
                "GET / HTTP/1.1, https://example.org/a/b </b></script> 2026/12/29 1/2",
            )
        ),
    ],
)
def test_paths_and_users_go_and_all_else_stays(text, public):
    assert CENSOR.text(text) == public


WORDS = st.lists(st.text("abé_-.1", min_size=1, max_size=5), max_size=3)


@given(st.sampled_from(["/home/", "/Users/", "/var/home/", "/data/x/"]), WORDS, st.text(" ,=('\""))
def test_no_folder_of_a_path_is_left_and_a_second_pass_changes_nothing(top, parts, around):
    public = CENSOR.text(f"{around}{top}{'/'.join(('jo', *parts))}/f.pem{around}")
    assert public == f"{around}.../f.pem{around}" == CENSOR.text(public)


def test_two_commands_can_archive_one_run_at_once(tmp_path):
    run = RUNS / "format-1-rate"
    with locked(run, reading=True):
        pqtls("archive", run, "--out", tmp_path / "run.zip")
    assert (tmp_path / "run.zip").exists()
