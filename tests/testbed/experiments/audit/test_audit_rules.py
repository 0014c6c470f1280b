"""The audit's judgement of replies that no test server gives at will, and its limits."""

import ssl
from dataclasses import replace
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pqtls.testbed.experiments.audit import connection
from pqtls.testbed.experiments.audit.chain import chain_today, chain_with_mldsa, round_trips
from pqtls.testbed.experiments.audit.check import fate
from pqtls.testbed.experiments.audit.checklist import checklist
from pqtls.testbed.experiments.audit.connection import Connector, Reply, read_reply
from pqtls.testbed.experiments.audit.plan import CLASSICAL, ask_server
from pqtls.testbed.scenario.scenario import OwnServer
from tests.conftest import ROOT
from tests.support.product import pqtls

CERTIFICATES = ROOT / "tests/fixtures/reference/certificates"
ECDSA_LEAVES = "tests/fixtures/runs/format-2/evidence/certificates/ecdsap256-*-leaf.crt"
LEAF = ssl.PEM_cert_to_DER_cert((CERTIFICATES / "mldsa44-leaf.crt").read_text())
DONE = Reply(
    "done",
    version="TLSv1.3",
    chain=(LEAF,),
    server_bytes=7855,
    certificate_bytes=3999,
    signature_bytes=2420,
    segment_bytes=1448,
)
# The same, with a chain that a classical client can verify.
CLASSICAL_LEAF = ssl.PEM_cert_to_DER_cert(min(ROOT.glob(ECDSA_LEAVES)).read_text())
USUAL = replace(DONE, chain=(CLASSICAL_LEAF,), signature_bytes=72)
TROUBLES = [
    *map(Reply, ("silence", "reset", "closed", "error", "unreached", "skipped")),
    Reply("alert", alert=40),
    Reply("alert", alert=80),
    replace(DONE, group="x25519", chain=(b"other",), distrust="hostname mismatch"),
    replace(DONE, group="x25519", version="TLSv1.2"),
]


def sound(hello):
    group = hello.groups[0].lstrip("*")
    return replace(USUAL, group=group, ticket=True, resumed=hello.session == "resume")


def audit(answer, proxy=""):
    hellos = []

    def connect(hello):
        hellos.append(hello)
        return answer(hello, len(hellos))

    return checklist(ask_server(connect(CLASSICAL), connect), "shop.test", proxy), hellos


def with_verdict(results, verdict):
    return {check for check, result in results.items() if result.verdict == verdict}


@given(st.lists(st.none() | st.sampled_from(TROUBLES), min_size=20, max_size=20))
def test_whatever_the_replies_no_unmade_check_passes_and_the_limit_is_enough(troubles):
    results, hellos = audit(lambda hello, number: troubles[number - 1] or sound(hello))
    assert len(hellos) < connection.MAX_CONNECTIONS  # One is kept for a second address.
    for result in results.values():
        assert bool(result.remedy) == (result.verdict != "pass")
        assert not (result.verdict == "pass" and "ot checked" in result.finding)
    if any(each and not each.sent for each in troubles[: len(hellos)]):
        assert with_verdict(results, "fail")


@pytest.mark.parametrize("ending", ["skipped", "unreached"])
@pytest.mark.parametrize("last", range(15))
def test_an_audit_that_is_cut_short_fails(ending, last):
    results, _ = audit(lambda hello, number: sound(hello) if number <= last else Reply(ending))
    assert with_verdict(results, "fail")


def test_a_server_that_hangs_is_not_said_to_fail_on_a_split():
    results, _ = audit(lambda hello, number: sound(hello) if number == 1 else Reply("silence"))
    assert "No later hello" in results["large_hello"].finding
    assert results["split_segments"].finding.startswith("Not checked")


def test_openjdks_alert_for_a_group_that_it_lacks_is_a_refusal():
    def answer(hello, _):
        known = [name for name in hello.groups if name.lstrip("*") in ("x25519", "X25519MLKEM768")]
        return sound(replace(hello, groups=known)) if known else Reply("alert", alert=10)

    results, _ = audit(answer)
    assert with_verdict(results, "pass") == set(results)
    assert "Refuses mlkem512, mlkem768," in results["pq_groups"].finding


@pytest.mark.parametrize("alert", [10, 40, 47])
def test_an_alert_for_every_large_hello_does_not_count_against_the_groups(alert):
    def answer(hello, _):
        large = hello.size_bytes or hello.groups != CLASSICAL.groups
        return Reply("alert", alert=alert) if large else sound(hello)

    results, _ = audit(answer)
    assert with_verdict(results, "fail") == {"large_hello"}
    assert "Refuses" not in results["pq_groups"].finding


def test_behind_an_engines_proxy_the_segments_are_not_vouched_for():
    results, _ = audit(lambda hello, _: sound(hello), proxy="Docker Desktop")
    assert with_verdict(results, "warn") == {"path_mtu", "split_segments"}
    assert not with_verdict(results, "fail")


@pytest.mark.parametrize(
    ("change", "check"),
    [
        ({"retried": True}, "browser_offer"),
        ({"resumed": False}, "resumption"),
        ({"segment_bytes": 1012, "answer_us": 3_100_000}, "path_mtu"),
    ],
)
def test_what_works_at_a_cost_is_a_warning(change, check):
    results, _ = audit(
        lambda hello, number: replace(sound(hello), **(change if number > 1 else {}))
    )
    assert with_verdict(results, "warn") == {check}


def test_a_resumed_session_that_loses_the_hybrid_is_a_warning():
    def answer(hello, _):
        return replace(sound(hello), group="x25519") if hello.session == "resume" else sound(hello)

    assert with_verdict(audit(answer)[0], "warn") == {"resumption"}


def test_a_weak_certificate_is_not_blamed_on_the_root():
    results, _ = audit(
        lambda hello, _: replace(sound(hello), distrust="EE certificate key too weak")
    )
    assert "issued again" in results["certificate"].remedy


def test_a_server_that_is_always_silent_is_left_within_the_minute(monkeypatch):
    clock = SimpleNamespace(s=0.0)

    def program(arguments):
        clock.s += arguments[-1] / 1000
        return "ending silence\n"

    monkeypatch.setattr(connection, "time", SimpleNamespace(monotonic=lambda: clock.s))
    connector = Connector(program, OwnServer("shop.test", 443, "shop.test", b""))
    endings = [connector.connect("192.0.2.7", CLASSICAL).ending for _ in range(30)]
    assert endings == ["silence"] * 9 + ["skipped"] * 21
    assert clock.s == 45


@pytest.mark.parametrize(
    ("server_bytes", "signature_bytes", "measured"),
    # From the captures under tests/fixtures/reference, and the lab's mldsa65.
    [(5982, 1277, 1), (10222, 3309, 1), (13498, 4627, 2), (37917, 17088, 2)],
)
def test_the_estimate_holds_the_round_trips_of_real_captures(
    server_bytes, signature_bytes, measured
):
    assert measured in round_trips(server_bytes, signature_bytes)


@given(st.integers(300, 100_000))
def test_the_fewest_round_trips_are_those_of_slow_start(server_bytes):
    # RFC 6928 and RFC 5681: 10 segments of 1,448 bytes, then 20, then 40.
    expected = 1 + sum(server_bytes > segments * 1448 for segments in (10, 30))
    assert round_trips(server_bytes, 64)[0] == expected


def test_one_round_trip_is_called_measured_only_if_the_clock_proves_it():
    large = replace(DONE, server_bytes=20_000, rtt_us=50_000)
    proved = chain_today(replace(large, answer_us=55_000), proxy="")
    assert (proved.verdict, "Estimate" in proved.finding) == ("pass", False)
    for answer_us, proxy in ((101_000, ""), (55_000, "Docker Desktop")):
        result = chain_today(replace(large, answer_us=answer_us), proxy)
        assert (result.verdict, "Estimate: 2 round trips" in result.finding) == ("warn", True)


def test_the_estimate_for_mldsa87_is_the_reference_captures():
    # mlkem768-mldsa87.pcap has a Certificate of 7,486 bytes.
    assert "mldsa87 makes a chain of 7.5 kB" in chain_with_mldsa(DONE).finding


def test_a_long_chain_is_warned_of_before_it_has_mldsa():
    result = chain_with_mldsa(replace(DONE, chain=(LEAF,) * 3, server_bytes=15_800))
    assert result.verdict == "warn"
    assert "initcwnd" in result.remedy


def test_a_servers_name_cannot_act_on_the_terminal():
    leaf = LEAF.replace(b"server", b"\x1b[2J\n=")
    said = fate(replace(DONE, chain=(leaf,), distrust="hostname mismatch"))
    assert said.isprintable()
    assert r"\x1b[2J\n=" in said


@given(st.lists(st.binary(min_size=1), max_size=3), st.integers(0, 2**24))
def test_the_programs_lines_are_read_back(chain, size):
    lines = ["ending done", "error ", "distrust hostname mismatch", f"server_bytes {size}"]
    lines += [f"certificate {der.hex(':').upper()}" for der in chain]
    expected = Reply("done", distrust="hostname mismatch", server_bytes=size, chain=tuple(chain))
    assert read_reply("\n".join(lines)) == expected


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["localhost:99999"], "not a number from 1 to 65535"),
        (["http://localhost/a"], "is not a host"),
        (["localhost:1", "--server-name", "a b"], "--server-name"),
        (["localhost:1", "--ca", __file__], "holds no certificate"),
    ],
)
def test_bad_input_is_refused_before_any_connection(arguments, words):
    done = pqtls("audit", *arguments, status=2)
    assert words in done.stderr
    assert not done.stdout
