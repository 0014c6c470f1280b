"""Modes as sets of features, as users type them."""

from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.mode import Mode
from pqtls.testbed.scenario.resolver import resolve
from pqtls.testbed.stacks.servers import server_for

FEATURES = ("mutual", "resumed", "early-data", "hello-retry", "compressed")
# RFC 8446: a resumed handshake has no Certificate (2.2), and a retry ends early data (4.2.10).
RULED_OUT = [("resumed", "compressed"), ("early-data", "compressed"), ("early-data", "hello-retry")]
SETS = [each for size in range(1, 6) for each in combinations(FEATURES, size)]
ALLOWED = [each for each in SETS if not any(set(pair) <= set(each) for pair in RULED_OUT)]


def cells(mode, **flags):
    return resolve(kem="x25519", sig="ed25519", mode=mode, **flags).cells


@given(st.sampled_from(ALLOWED).flatmap(st.permutations))
def test_the_order_of_features_does_not_matter(features):
    (cell,) = cells(["+".join(features), " + ".join(sorted(features)).upper()])
    assert Mode.named(str(cell.mode)) == cell.mode
    assert cell.mode.resumes == bool({"resumed", "early-data"} & set(features))
    for name in ("mutual", "early-data", "hello-retry", "compressed"):
        assert (name in cell.mode) == (name in features)
    assert dict(cell.mode.features).keys() <= server_for(cell).features


@pytest.mark.parametrize("features", [each for each in SETS if each not in ALLOWED], ids="+".join)
def test_a_combination_that_tls_rules_out_is_refused_by_name(features):
    with pytest.raises(PqtlsError, match="--mode: TLS rules out") as refusal:
        cells("+".join(reversed(features)))
    named = tuple(str(refusal.value).split()[4].rstrip(":").split("+"))
    assert named in RULED_OUT and set(named) <= set(features)


@pytest.mark.parametrize(
    ("typed", "flags", "names"),
    [
        ("hrr+mTLS", {}, ["mutual+hello-retry"]),
        ("resumed+early-data", {}, ["early-data"]),
        ("full+mutual,mutual+mutual", {}, ["mutual"]),
        ("resumed+mutual:SPHINCS+-SHA2-128f-simple", {}, ["mutual:sphincssha2128fsimple+resumed"]),
        ("hello-retry:x448+mutual:ed448", {}, ["mutual:ed448+hello-retry:x448"]),
        ("resumed+mutual,resumed", {"client_sig": "ed448"}, ["mutual:ed448+resumed", "resumed"]),
    ],
)
def test_each_spelling_gives_its_mode(typed, flags, names):
    assert [cell.id for cell in cells(typed, **flags)] == [f"x25519-ed25519+{n}" for n in names]


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("full+resumed", r"TLS rules out full\+resumed"),
        ("mutual:ed448+mutual", "has mutual twice"),
        ("mutual+resumd", "Did you mean resumed"),
        ("mutual+", "Unknown mode ''"),
    ],
)
def test_a_mistake_is_named(typed, words):
    with pytest.raises(PqtlsError, match=words):
        cells(typed)


@pytest.mark.parametrize(
    ("mode", "response", "time"),
    [
        ("resumed+hello-retry", "0", "connect_ms"),
        ("mutual+resumed", "0", "first_byte_ms"),
        ("mutual+compressed", "1kB", "last_byte_ms"),
    ],
)
def test_the_latest_time_that_applies_is_the_primary_one(mode, response, time):
    assert cells(mode, response=response)[0].primary_time == time
