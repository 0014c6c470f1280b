"""Rules as people type them, on the command line and in a scenario file."""

import csv
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import shipped_catalogue
from pqtls.analysis.tables.latency.summary import COLUMNS
from pqtls.analysis.tables.rules import unit_of
from pqtls.testbed.scenario.resolver import resolve
from pqtls.testbed.scenario.values.rules import read_rules
from tests.conftest import ROOT
from tests.support.command import pqtls

PAIR = ("--kem", "x25519", "--sig", "ed25519")


def read(*texts):
    return read_rules(shipped_catalogue(), texts)


def meaning(*texts):
    return [(rule.column, rule.operator, *rule.values) for rule in read(*texts)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("round_trips<=1", ("round_trips", "<=", 1)),
        ("  Round-Trips \u2264\u00a01 ", ("round_trips", "<=", 1)),
        ("\u201cround trips < 2\u201d", ("round_trips", "<", 2)),
        ("server_bytes <= 8 kB", ("server_bytes", "<=", 8000)),
        ("server_bytes<14KiB", ("server_bytes", "<", 14336)),
        ("server_bytes=1819.5", ("server_bytes", "=", 1819.5)),
        ("connect_ms_p95<150", ("connect_ms_p95", "<", 150)),
        ("connect_ms_p50_high<=50ms", ("connect_ms_p50_high", "<=", 50)),
        ("connect_ms_p99<1.5s", ("connect_ms_p99", "<", 1500)),
        ("span_s>=2min", ("span_s", ">=", 120)),
        ("failure_rate<=0.7%", ("failure_rate", "<=", 0.007)),
        ("share_over_1s<0.05", ("share_over_1s", "<", 0.05)),
        ("outcome == 'OK'", ("outcome", "=", "ok")),
        ("outcome=ok,unsupported", ("outcome", "=", "ok", "unsupported")),
        ("kem=ML-KEM-768", ("kem", "=", "mlkem768")),
        ("kem=default", ("kem", "=", "default")),
        ("chosen_group!=X25519,ML-KEM-768", ("chosen_group", "!=", "x25519", "mlkem768")),
        ("client_stack=Chrome,go", ("client_stack", "=", "chromium", "go")),
        ("client_hello_segments<=1", ("client_hello_segments", "<=", 1)),
        ("http_status<400", ("http_status", "<", 400)),
        ("mode!=resumed+mtls", ("mode", "!=", "mutual+resumed")),
        ("link=rtt=50ms,loss=1%", ("link", "=", "rtt=50ms,loss=1%")),
        ("link= =1+1", ("link", "=", "=1+1")),
    ],
)
def test_a_rule_means_what_was_typed_and_is_stored_so(text, expected):
    assert meaning(text) == [expected]
    assert meaning(*map(str, read(text))) == [expected]


@pytest.mark.parametrize("between", [",", ", ", "; ", " and ", " && ", "\r\n", "\n\n"])
def test_one_text_holds_several_rules(between):
    assert meaning(between.join(["link=rtt=5ms,mtu=1280", "n>3", "outcome=ok"])) == [
        *(("link", "=", "rtt=5ms,mtu=1280"), ("n", ">", 3), ("outcome", "=", "ok"))
    ]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("round_trip<=1", "Did you mean round_trips"),
        ("server_byte<=8000", "Did you mean server_bytes"),
        ("connect_ms<=100", "Did you mean connect_ms_p50 or connect_ms_p95?"),
        ("round_trips", "the shell takes < or >"),
        ("", "is not a rule"),
        (" '' ", "is not a rule"),
        ("server_bytes<=", "has no value"),
        ("<=1", "has no column"),
        ("8000>=server_bytes", "begins with its column"),
        ("round_trips=<1", "unknown operator"),
        ("round_trips<=1 outcome=ok", "Put a comma between"),
        ("round_trips<=one", "not a valid number"),
        ("round_trips<=nan", "not a valid number"),
        ("round_trips<=50ms", "not a plain number"),
        ("server_bytes<=50ms", "not a size"),
        ("server_bytes<=8,000", "comma inside a number"),
        ("server_bytes<=8.000", "two readings"),
        ("connect_ms_p50<8kB", "not a time"),
        ("failure_rate<=5", "Write 5%"),
        ("outcome<=ok", "has no order"),
        ("outcome!=fail", "Did you mean failed?"),
        ("sig!=mldsa78", "Did you mean mldsa87"),
        ("chosen_group!=x25591", "Did you mean x25519"),
        ("chain=\x1b[2J", "control character"),
        ("n>1," * 2000, "over the limit"),
    ],
)
def test_a_wrong_rule_is_refused_before_anything_is_measured(tmp_path, text, words):
    said = pqtls("run", *PAIR, "--expect", text, "--out", tmp_path / "out", status=2).stderr
    assert "--expect: " in said and words in said
    assert not (tmp_path / "out").exists()


@given(st.lists(st.sampled_from([*COLUMNS[:16], *"<>=!,;%.'\n 018", "ms", "kB", "ok"]), max_size=7))
def test_any_text_is_refused_or_gives_rules_that_read_back(parts):
    rules = None
    with suppress(PqtlsError):
        rules = read("".join(parts))
    assert rules is None or (rules and read(*map(str, rules)) == rules)


@given(st.integers(0, 10**7), st.integers(0, 10**7), st.sampled_from(["<", "<=", ">", ">=", "!="]))
def test_a_rule_agrees_with_python(value, bound, operator):
    (rule,) = read(f"wire_bytes {operator} {bound}")
    assert rule.holds({"wire_bytes": float(value)}) == eval(f"{value} {operator} {bound}")
    assert not rule.holds({"wire_bytes": float("nan")})
    assert not rule.holds({})


def test_every_figure_of_a_real_summary_meets_a_rule_that_repeats_it():
    with (ROOT / "tests/fixtures/runs/format-2/summary.csv").open() as file:
        row = list(csv.DictReader(file))[-1]
    for column, text in row.items():
        if text and column not in ("why", "warnings"):
            (rule,) = read(f"{column}={text}")
            number = text.replace(".", "").removeprefix("-").isdigit()
            assert (unit_of(column) != "text") == number, column
            assert rule.holds({"n": 1, column: float(text) if number else text}), column


@pytest.mark.parametrize(
    "key",
    [
        "expect: round_trips<=1, outcome=ok",
        "expect: [round_trips <= 1, outcome == ok]",
        "expect:\n  - round_trips<=1\n  - 'outcome=ok'",
        "expectations: |\n  round_trips<=1\n  outcome=ok",
    ],
)
def test_a_file_has_rules_and_the_flag_replaces_them(tmp_path, key):
    file = tmp_path / "s.yaml"
    file.write_text(f"kem: x25519\nsig: ed25519\n{key}\n")
    assert resolve(file).expect == ("round_trips<=1", "outcome=ok")
    assert resolve(file, expect=["n>1"]).expect == ("n>1",)
    assert resolve(file, expect=["none"]).expect == ()
    assert "must meet: round_trips<=1, outcome=ok." in pqtls("run", file, "--dry-run").stderr


def test_a_files_wrong_rule_is_named_with_its_line(tmp_path):
    file = tmp_path / "s.yaml"
    file.write_text("kem: x25519\nsig: ed25519\nexpect:\n  - n>1\n  - roundtrips<=1\n")
    said = pqtls("run", file, "--dry-run", status=2).stderr
    assert "line 5" in said and "Did you mean round_trips" in said
