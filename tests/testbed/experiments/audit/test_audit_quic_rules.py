"""The audit's judgement of replies over QUIC that no test server gives at will, and its limits."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pqtls.testbed.experiments.audit import connection
from pqtls.testbed.experiments.audit.connection import Connector, Reply, read_reply
from pqtls.testbed.experiments.audit.plan import CLASSICAL
from pqtls.testbed.experiments.audit.quic import plan
from pqtls.testbed.experiments.audit.quic.checklist import quic_checklist
from pqtls.testbed.experiments.audit.runner import ask_an_address
from pqtls.testbed.scenario.scenario import OwnServer
from tests.testbed.experiments.audit.test_audit_rules import USUAL, sound, with_verdict

ANSWERED = replace(USUAL, first_flight_bytes=1200, received_bytes=1300, server_bytes=1150)
MISROUTED = replace(ANSWERED, group="x25519", chain=(b"other",), distrust="hostname mismatch")
TROUBLES = [
    *map(Reply, ("silence", "error", "unreached")),
    *(Reply(ending, received_bytes=51) for ending in ("silence", "error")),
    *(Reply("alert", alert=alert, received_bytes=51) for alert in (40, 80, 120)),
    replace(ANSWERED, group="x25519"),
    replace(ANSWERED, group="x25519", retry_packet=True, retried=True, server_bytes=20_000),
    MISROUTED,
]


def sound_over_quic(hello):
    small = hello == plan.CLASSICAL
    return replace(ANSWERED, group=sound(hello).group, first_flight_bytes=1200 if small else 2400)


def audit(answer, over_tcp=sound, proxy=""):
    hellos = []

    def connect(_, hello):
        if hello.transport == "tcp":
            return over_tcp(hello)
        hellos.append(hello)
        return answer(hello, len(hellos))

    _, tcp, replies = ask_an_address(SimpleNamespace(connect=connect), ["192.0.2.7", "2001:db8::7"])
    return quic_checklist(replies, tcp, "shop.test", proxy), hellos


def with_browser(reply):
    return audit(lambda hello, _: reply if hello == plan.BROWSER else sound_over_quic(hello))[0]


@given(st.lists(st.none() | st.sampled_from(TROUBLES), min_size=5, max_size=5), st.booleans())
def test_whatever_the_replies_no_unmade_check_passes_and_the_limit_holds(troubles, has_tcp):
    results, hellos = audit(
        lambda hello, number: troubles[number - 1] or sound_over_quic(hello),
        sound if has_tcp else lambda _: Reply("unreached"),
    )
    assert len(hellos) <= connection.MAX_QUIC_CONNECTIONS
    for result in results.values():
        assert bool(result.remedy) == (result.verdict != "pass")
        assert not (result.verdict == "pass" and "ot checked" in result.finding)


def test_a_server_with_only_quic_is_found_at_its_second_address():
    results, _ = audit(
        lambda hello, number: Reply("silence") if number == 1 else sound_over_quic(hello),
        lambda _: Reply("unreached"),
    )
    assert results["quic_browser"].verdict == "pass"


def test_a_slow_tcp_side_leaves_quic_its_time(monkeypatch):
    clock = SimpleNamespace(s=0.0)
    monkeypatch.setattr(connection, "time", SimpleNamespace(monotonic=lambda: clock.s))
    connector = Connector(lambda _: "ending done\n", OwnServer("shop.test", 443, "shop.test", b""))
    clock.s = 45
    endings = [connector.connect("192.0.2.7", each).ending for each in (CLASSICAL, plan.CLASSICAL)]
    assert endings == ["skipped", "done"]


@pytest.mark.parametrize("ending", ["silence", "unreached"])
def test_behind_an_engines_proxy_a_lack_of_quic_is_one_warning(ending):
    results, _ = audit(lambda *_: Reply(ending), proxy="Docker Desktop")
    assert with_verdict(results, "pass") == set(results) - {"quic_handshake"}
    assert "Docker Desktop" in results["quic_handshake"].finding


def test_quic_for_another_protocol_is_no_fault():
    results, hellos = audit(lambda *_: Reply("alert", alert=120, received_bytes=51))
    assert (with_verdict(results, "pass"), len(hellos)) == (set(results), 1)
    assert "QUIC, but not HTTP/3" in results["quic_handshake"].finding


def test_a_hello_that_fails_only_with_the_hybrid_is_not_blamed_on_the_split():
    results = with_browser(Reply("silence", first_flight_bytes=2400))
    assert with_verdict(results, "fail") == {"quic_large_hello"}
    assert "no answer in 3 s. The cause is its size or" in results["quic_large_hello"].finding


def test_a_default_backend_for_two_datagrams_is_blamed_on_the_split():
    results, _ = audit(lambda hello, number: sound_over_quic(hello) if number == 1 else MISROUTED)
    assert with_verdict(results, "fail") == {"quic_large_hello"}
    assert "wrong certificate" in results["quic_large_hello"].finding
    assert "The cause is the split" in results["quic_large_hello"].finding


def test_the_hybrid_after_a_hello_retry_is_a_warning():
    result = with_browser(replace(sound_over_quic(plan.BROWSER), retried=True))["quic_browser"]
    assert (result.verdict, "only after a HelloRetryRequest" in result.finding) == ("warn", True)


@pytest.mark.parametrize(
    ("change", "verdict"),
    [  # RFC 9000, section 8.1: three times two datagrams of 1,200 bytes, less the packets' headers.
        ({"server_bytes": 6700}, "pass"),
        ({"server_bytes": 7000}, "warn"),
        ({"server_bytes": 7000, "retried": True}, "pass"),
        ({"server_bytes": 11_000, "retry_packet": True}, "pass"),
        ({"received_bytes": 14_400}, "pass"),  # Datagrams that the server repeated.
    ],
)
def test_the_limit_is_three_times_the_hellos_until_a_retry(change, verdict):
    results = with_browser(replace(sound_over_quic(plan.BROWSER), **change))
    assert results["quic_flight"].verdict == verdict


def test_a_servers_reason_for_closing_stays_text():
    reason = b"\x1b[2J\n\nending done\xff"
    reply = read_reply(f"ending error\nerror_hex {reason.hex(':')}\nreceived_bytes 70\n")
    said = audit(lambda *_: reply)[0]["quic_handshake"].finding
    assert said.isprintable()
    assert r"\x1b[2J\n\nending done" in said
