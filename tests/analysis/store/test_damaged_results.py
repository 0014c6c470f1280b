"""Result files that were cut off, saved again or left behind: read rightly, or refused by name."""

import csv
import io
import json
import os
import shutil
import struct

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pqtls.analysis import load
from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.report.model import build
from pqtls.analysis.tables.results import read_run, run_warnings
from tests.conftest import ROOT
from tests.support.product import manifest, pqtls, rows

pytestmark = pytest.mark.untimed

RUNS = ROOT / "tests/fixtures/runs"
TABLES = ("summary.csv", "handshakes.csv")
# The command that made format-1-rate, which has two blocks.
RATE = ("run", "--kem", "mlkem768", "--sig", "mldsa44", "-n", 6, "--seed", 1)
RATE += ("--link", "none", "--link", "rtt=20ms,rate=1mbit")
LAST = "evidence/000002"


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(RUNS / "format-1-rate", tmp_path / "run")


def without_docker(*arguments, status):
    env = os.environ | {"DOCKER_HOST": "unix:///nonexistent/docker.sock"}
    return pqtls(*arguments, status=status, env=env)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def edit(path, change):
    path.write_bytes(change(path.read_bytes()))


def less_a_line(data):
    return b"".join(data.splitlines(keepends=True)[:-1])


def pcapng_blocks(data):
    while data:
        kind, length = struct.unpack_from("<II", data)
        yield kind, data[:length]
        data = data[length:]


def less_a_packet(data):
    blocks = list(pcapng_blocks(data))
    del blocks[max(i for i, (kind, _) in enumerate(blocks) if kind == 6)]
    return b"".join(block for _, block in blocks)


def less_the_secrets(data):
    return b"".join(block for kind, block in pcapng_blocks(data) if kind != 10)


def spoil(folder, name, change=None):
    path = folder / name
    if change:
        edit(path, change)
    else:
        (shutil.rmtree if path.is_dir() else os.remove)(path)


def saved_again(data, field=str, **dialect):
    text = io.StringIO()
    table = csv.reader(io.StringIO(data.decode()))
    csv.writer(text, **dialect).writerows([map(field, row) for row in table])
    return text.getvalue().encode()


def decimal_comma(text):
    return text.replace(".", ",") if text.replace(".", "", 1).isdigit() else text


def semicolons(data):
    return saved_again(data, decimal_comma, delimiter=";")


@pytest.mark.parametrize(
    "command", [("report", "--rebuild"), (*RATE, "--out")], ids=("rebuild", "resume")
)
@pytest.mark.parametrize("gone", ["evidence", LAST])
def test_no_command_replaces_the_tables_of_missing_evidence(image, run, command, gone):
    spoil(run, gone)
    before = contents(run)
    said = pqtls(*command, run, status=2).stderr
    assert "is not whole" in said and "restore" in said
    assert contents(run) == before


@pytest.mark.parametrize("also_gone", [(), ("handshakes.csv",)])
def test_a_new_run_does_not_take_an_unfinished_runs_tables(image, run, also_gone):
    (run / "run.json").write_text(json.dumps(manifest(run) | {"finished": None}))
    for name in ("evidence", *also_gone):
        spoil(run, name)
    before = contents(run)
    other = ("run", "--kem", "x25519", "--sig", "ed25519", "-n", 1)
    assert "Choose a new folder" in pqtls(*other, "--out", run, status=2).stderr
    assert contents(run) == before


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        ({"evidence/000001": None}, "block 000001 is missing"),
        ({"evidence/certificates": None}, "leaf.crt is missing"),
        *(
            ({f"{LAST}/{name}": None}, f"{name} is missing")
            for name in ("block.json", "client.csv", "capture.pcapng", "server.log", "devices.json")
        ),
        ({f"{LAST}/capture.pcapng": lambda data: data[:-50]}, "capture.pcapng is cut off"),
        ({f"{LAST}/capture.pcapng": less_a_packet}, "packets, not"),
        ({f"{LAST}/capture.pcapng": less_the_secrets}, "lost its secrets"),
        ({f"{LAST}/client.csv": less_a_line}, "client.csv has 6 of 7 attempts"),
        ({f"{LAST}/client.csv": lambda data: data[:-2]}, "client.csv is cut off"),
        ({f"{LAST}/client.csv": semicolons}, "client.csv is cut off or damaged"),
        ({LAST: None, "handshakes.csv": None}, "0 of the 6 attempts"),
        ({LAST: None, **dict.fromkeys(TABLES, semicolons)}, "no attempt of"),
    ],
)
def test_each_gap_in_the_evidence_is_named(run, damage, words):
    from pqtls.testbed.cli.report import report

    for name, change in damage.items():
        spoil(run, name, change)
    before = contents(run)
    with pytest.raises(PqtlsError, match=words):
        report([run], None, rebuild=True)
    assert contents(run) == before


def test_a_new_runs_evidence_is_whole_until_the_servers_record_is_cut(image, tmp_path):
    pqtls("run", "--kem", "x25519", "--sig", "ed25519", "-n", 3, "--out", tmp_path)
    before = [(tmp_path / name).read_bytes() for name in TABLES]
    pqtls("report", tmp_path, "--rebuild")
    assert [(tmp_path / name).read_bytes() for name in TABLES] == before
    spoil(max(tmp_path.glob("evidence/0*")), "server.csv", less_a_line)
    said = without_docker("report", tmp_path, "--rebuild", status=2).stderr
    assert "server.csv is missing or cut off" in said


def test_a_blocks_own_rows_that_are_cut_off_do_not_reach_a_resumed_run(run):
    edit(run / LAST / "handshakes.csv", less_a_line)
    assert "--rebuild" in without_docker(*RATE, "--out", run, status=2).stderr


def test_a_run_that_was_passed_on_without_its_large_files_is_still_reported(run):
    for name in ("evidence", "handshakes.csv"):
        spoil(run, name)
    assert "mldsa44" in without_docker("report", run, status=0).stdout


def test_a_rebuild_mends_tables_that_a_spreadsheet_has_saved(image, run):
    expected = [row["connect_ms"] for row in rows(run / "handshakes.csv")]
    for name in TABLES:
        edit(run / name, semicolons)
    pqtls("report", run, "--rebuild")
    assert [row["connect_ms"] for row in rows(run / "handshakes.csv")] == expected


@pytest.mark.parametrize("name", TABLES)
def test_a_table_that_is_cut_off_anywhere_is_refused(run, name):
    whole = (run / name).read_bytes()
    ends = [at + 1 for at, byte in enumerate(whole[:-1]) if byte == ord("\n")]

    def refused(size):
        (run / name).write_bytes(whole[:size])
        with pytest.raises(PqtlsError, match=f"{name} .*--rebuild"):
            load(run)

    for size in (0, *ends, len(whole) - 2):
        refused(size)
    settings(max_examples=25)(given(st.integers(0, len(whole) - 1))(refused))()


@pytest.mark.parametrize("command", ["report", "compare", "predict"])
def test_every_command_refuses_a_table_that_lacks_its_last_line(run, command):
    edit(run / "handshakes.csv", less_a_line)
    more = {"compare": [RUNS / "format-1-rate"], "predict": ["--link", "rtt=5ms"]}.get(command, [])
    assert "handshakes.csv is cut off" in without_docker(command, run, *more, status=2).stderr


@pytest.mark.parametrize(
    "change",
    [
        lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"),
        lambda data: saved_again(data, quoting=csv.QUOTE_ALL),
        lambda data: data + b"\r\n\r\n",
    ],
    ids=("notepad", "quoted", "blank-lines"),
)
def test_what_a_windows_editor_changes_changes_no_figure(run, change):
    expected = load(run)
    for name in TABLES:
        edit(run / name, change)
    edit(run / "run.json", lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"))
    for table, unchanged in zip(load(run), expected, strict=True):
        pd.testing.assert_frame_equal(table, unchanged)


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize(
    ("change", "words"),
    [
        (semicolons, "commas between fields"),
        (lambda data: saved_again(data, delimiter="\t"), "commas between fields"),
        (lambda data: saved_again(data, decimal_comma), "for a number.*decimal points"),
        (lambda data: data.decode().encode("utf-16"), "not UTF-8"),
        (lambda data: b"My results\n" + data, "columns' names"),
        (lambda data: data.replace(b",ok,", b",ok,,", 1), "fields in row 2"),
        (lambda data: data.replace(b",ok,,", b",ok,", 1), "fields in row 2"),
        (lambda data: data.replace(b",ok,", b",OK,", 1), "unknown outcome 'OK' in row 2"),
        (lambda data: data.replace(b",wire_bytes,", b",mine,"), "lacks the column `wire_bytes`"),
        (lambda data: data.replace(b",last_byte_ms", b",mine", 1), "lacks the column `last_byte"),
        (lambda data: data + data.splitlines(keepends=True)[-1], "a row twice"),
    ],
)
def test_what_could_be_misread_is_refused_with_the_files_name(run, name, change, words):
    edit(run / name, change)
    with pytest.raises(PqtlsError, match=f"{name} .*{words}.*--rebuild"):
        load(run)


def test_times_that_a_spreadsheet_has_rounded_are_refused(run):
    def ten_digits(text):
        return f"{float(text):.10g}" if text.replace(".", "", 1).isdigit() else text

    edit(run / "handshakes.csv", lambda data: saved_again(data, ten_digits))
    with pytest.raises(PqtlsError, match="lost the decimals of `start_s`"):
        load(run)


def places(node, path=()):
    """The path to every value. Of a list, and of the packages, the first will do."""
    if isinstance(node, dict | list):
        keys = list(node) if isinstance(node, dict) else list(range(len(node)))
        for key in keys[: 1 if isinstance(node, list) or path == ("packages",) else None]:
            yield (*path, key)
            yield from places(node[key], (*path, key))


@pytest.mark.parametrize("name", ["format-1-two-hosts", "format-1-own-server"])
@pytest.mark.parametrize("wrong", ["absent", [[]]], ids=("absent", "mistyped"))
def test_no_key_of_run_json_is_missed_without_a_clear_error(tmp_path, name, wrong):
    run = shutil.copytree(RUNS / name, tmp_path / "run")
    text, refused = (run / "run.json").read_text(), set()
    for *parents, key in places(json.loads(text)):
        node = damaged = json.loads(text)
        for parent in parents:
            node = node[parent]
        if wrong == "absent":
            del node[key]
        else:
            node[key] = wrong
        (run / "run.json").write_text(json.dumps(damaged))
        try:
            opened = read_run(run)
        except PqtlsError as error:
            assert "run.json" in str(error) or "cell_id" in str(error)
            refused.add((*parents, key))
        else:  # Then the report can do without it.
            run_warnings([opened])
            build([opened])
    assert {(key,) for key in ("finished", "hosts", "cells", "shard", "warnings")} < refused


def test_a_missing_key_is_named(run):
    damaged = manifest(run)
    del damaged["hosts"]["server"]["cpu"]
    (run / "run.json").write_text(json.dumps(damaged))
    said = without_docker("report", run, status=2).stderr
    assert "run.json is damaged: it lacks `hosts.server.cpu`. Restore" in said


def test_one_shard_of_two_says_that_the_other_is_missing():
    one, two = (read_run(RUNS / f"format-1-shard-{number}") for number in (1, 2))
    assert any("shard 2/2" in text and "missing" in text for text in run_warnings([one]))
    assert not any("shard" in text and "missing" in text for text in run_warnings([one, two]))
