"""The link language and the named links."""

import re
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.link import UNSHAPED, Direction, Link
from pqtls.testbed.scenario.resolver import resolve
from pqtls.testbed.scenario.values.links import named_links, parse_link
from tests.conftest import ROOT


def test_rtt_is_halved_and_the_rest_applies_to_each_direction():
    text = "rtt=50ms,jitter=2ms,loss=1%,burst=3,rate=10mbit,queue=20,mtu=1280"
    text += ",initcwnd=4,congestion=bbr"
    way = Direction(25, 2, 1, 3, 10_000, 20, 1280)
    assert parse_link(text) == Link(text, way, way, 4, "bbr")


@pytest.mark.parametrize(
    ("text", "up", "down"),
    [
        ("rate_down=1mbit", Direction(), Direction(rate_kbit=1000)),
        ("loss_up=2%,loss=1%", Direction(loss_percent=2), Direction(loss_percent=1)),
        ("rtt=31.2ms,delay_up=10.1ms", Direction(10.1), Direction(21.1)),
        ("rtt=30ms,delay_down=10ms", Direction(20), Direction(10)),
        ("burst=0.05 s,loss_down=1%", Direction(), Direction(loss_percent=1, burst_ms=50)),
        (
            "loss=1%,burst=3 packets,burst_down=3ms",
            Direction(loss_percent=1, burst_packets=3),
            Direction(loss_percent=1, burst_ms=3),
        ),
        ("burst=3,loss_down=1%", Direction(), Direction(loss_percent=1, burst_packets=3)),
    ],
)
def test_each_direction_can_differ(text, up, down):
    link = parse_link(text)
    assert (link.up, link.down) == (up, down)


@pytest.mark.parametrize(
    ("name", "spellings"),
    [
        (
            "rtt=50ms",
            ["rtt=0.05s", "RTT = 50 ms", "delay=25ms", "rtt=50000\u00b5s,loss=0%,mtu=1500"],
        ),
        ("rtt=50ms", ["none,rtt=50\u00a0MS,", "delay-up=25ms, Delay_Down=25ms", "rtt=5e1ms"]),
        ("rtt=70ms,loss=1%", ["loss=1 %,rtt=0.07s", "rtt=070ms,loss=1.0%"]),
        ("rate=10mbit", ["rate=10 Mbit/s", "rate=10Mbps", "rate=10 Mb/s", "rate=10000kbit"]),
        ("4g,loss=1%", ["4G, loss=1%", "loss=1%,4g", "4g,loss=1%,rtt=70ms"]),
        ("4g,mtu=1280", ["mtu=1280,4g"]),
        ("lte-m", ["LTE_M", "ltem,loss=0%"]),
    ],
)
def test_every_spelling_of_a_link_has_one_name(name, spellings):
    assert parse_link(name).name == name
    assert {parse_link(text) for text in spellings} == {parse_link(name)}


@pytest.mark.parametrize("text", ["none", "None", "rtt=0ms", "loss=0", "rate=unlimited"])
def test_a_link_that_changes_nothing_is_the_unshaped_one(text):
    assert parse_link(text) == UNSHAPED


def test_an_override_keeps_the_rest_of_a_named_link():
    leo, _ = named_links()["leo"]
    clean = parse_link("leo,loss=0%")
    assert clean.down == replace(leo.down, loss_percent=0, burst_ms=None)
    assert parse_link("leo,delay_up=30ms").rtt_ms == 30 + leo.down.delay_ms


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("rtt=50", "no unit. Write 50ms"),
        ("30ms", "write rtt=30ms"),
        ("loss=1", "no unit. Write 1%"),
        ("loss=0.01", "0.01%, or 1% if it is a fraction"),
        ("rate=10", "no unit"),
        ("rtt=50ms,jitter=26ms", "above the one-way delay of 25ms"),
        ("delay_down=50ms,jitter=5ms", "jitter_up=5ms is above"),
        ("burst=3", "without a loss"),
        ("loss=0%,burst=3", "without a loss"),
        ("loss_down=1%,burst_up=3", "burst_up does nothing"),
        ("burst=50ms", "without a loss"),
        *(
            (f"loss=1%,burst={value}", "1 to 10000 packets, or a time from 1ms to 60s")
            for value in ("0ms", "999us", "61s", "3%", "3kB", "long")
        ),
        ("loss=1%,burst=0.5", "1 to 10000"),
        ("loss=75%,burst=2.9", "burst=3 or more"),
        ("queue=10", "without a rate"),
        ("loss=100%", "no packet through"),
        ("rate=0mbit", "For no limit"),
        ("rtt=nanms", "not a valid number"),
        ("rate=inf", "not a valid number"),
        ("rtt=1e99s", "limit"),
        ("rtt=-5ms", "negative"),
        ("rate=10mb", "10mbit, or 80mbit if you mean bytes"),
        ("rate=10 MB/s", "80mbit"),
        ("rate=10MBps", "80mbit"),
        ("loss=1,5 %", "comma inside a number"),
        ("mtu=575", "576 to 9000"),
        ("mtu=9001", "576 to 9000"),
        ("initcwnd=0", "1 to 1000"),
        ("congestion=qubic", "Did you mean cubic"),
        ("los=1%", "Did you mean loss"),
        ("latency=5ms", "rtt for the round trip"),
        ("rtt=5ms,RTT=6ms", "twice"),
        ("rtt=50ms loss=1%", "comma between"),
        ("rtt=50ms,delay=50ms", "do not add up"),
        ("rtt=50ms,delay_up=60ms", "do not add up"),
        ("wify", "Did you mean wifi"),
        ("4g,geo", "its own --link"),
        ("name=geo,rtt=5ms", "shipped link"),
        ("name=a\x1bb", "control character"),
        ("", "empty"),
    ],
)
def test_nonsense_is_refused_with_the_fix(text, expected):
    with pytest.raises(PqtlsError, match=re.escape(expected)):
        parse_link(text)


def test_a_flag_may_list_named_links():
    cells = resolve(kem="x25519", sig="ed25519", link=["none, 4g", "geo,loss=1%"]).cells
    assert [cell.link.name for cell in cells] == ["none", "4g", "geo,loss=1%"]


def test_two_different_links_cannot_share_a_name():
    with pytest.raises(PqtlsError, match="Two different links are named 'x'"):
        resolve(kem="x25519", sig="ed25519", link=["name=x,rtt=5ms", "name=x,rtt=6ms"])


def _values(unit, high):
    return st.decimals(0, high, places=3).map(lambda number: f"{number}{unit}")


PER_WAY = {
    "delay": _values("s", 2),
    "jitter": _values("ms", 3),
    "loss": _values("%", 60),
    "burst": _values("", 9) | _values("ms", 9) | st.just("none"),
    "rate": _values("kbit", 10**7) | st.just("unlimited"),
    "queue": st.integers(1, 2000),
    "mtu": st.integers(576, 9000),
}
SETTING = st.one_of(
    _values("ms", 2000).map("rtt={}".format),
    *(
        value.map(f"{key}{way}={{}}".format)
        for key, value in PER_WAY.items()
        for way in ("", "_up", "_down")
    ),
)


@settings(max_examples=400)
@given(st.sampled_from(["none", *named_links()]), st.lists(SETTING, max_size=4))
def test_a_canonical_name_reads_back_as_the_same_link(base, parts):
    try:
        link = parse_link(",".join([base, *parts]))
    except PqtlsError:
        return
    assert parse_link(link.name) == link
    assert parse_link(",".join([*reversed(parts), base])) == link


@given(
    st.sampled_from(["", "rtt=", "name=", *(f"{key}=" for key in PER_WAY)]), st.text(max_size=12)
)
def test_any_text_gives_a_link_or_a_printable_message(start, rest):
    try:
        assert parse_link(start + rest).name
    except PqtlsError as error:
        assert str(error).isprintable()


def test_the_docs_give_every_named_link_as_it_is():
    page = (ROOT / "docs/guides/links.md").read_text(encoding="utf-8")
    documented = dict(re.findall(r"^\| `([\w-]+)` \| `(rtt=[^`]+)` \|", page, re.MULTILINE))
    assert list(documented) == list(named_links())
    assert len(documented) == 9
    for name, (link, description) in named_links().items():
        assert replace(parse_link(documented[name]), name=name) == link == parse_link(name)
        assert description


def test_a_burst_in_packets_replaces_one_in_time_and_has_another_name():
    before = parse_link("leo,burst=3")
    assert (before.name, before.up.burst_packets, before.up.burst_ms) == ("leo,burst=3", 3, None)
    names = [parse_link(f"leo,burst={value}").name for value in ("75", "0.075s", "none")]
    assert names == ["leo,burst=75", "leo", "leo,burst=none"]


def test_a_burst_that_may_lack_its_unit_is_taken_as_packets_with_a_warning(capsys):
    assert parse_link("loss=2%,burst=231").up.burst_packets == 231
    assert "write burst=231ms" in " ".join(capsys.readouterr().err.split())
    parse_link("loss=2%,burst=232packets")
    assert not capsys.readouterr().err
