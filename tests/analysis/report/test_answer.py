"""The first screen's five sentences, on runs whose figures the tests choose."""

import re
from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pqtls.analysis.report.answer.answer import answer, plain_answer
from pqtls.analysis.report.answer.choice import choose, todays_pairs
from pqtls.analysis.report.answer.cost import unlike_bars
from pqtls.analysis.report.answer.sentence import as_text
from pqtls.analysis.report.cells import cells_of
from pqtls.analysis.report.compared import Comparisons
from pqtls.analysis.report.model import build
from pqtls.analysis.tables.results import read_run, with_deadline
from tests.conftest import ROOT
from tests.support.dashboard.reading import findings_of, picture
from tests.support.dashboard.runs import around, cell, mixed, write_run

TODAY = cell("x25519", "ecdsap256", around(100), 1000)
KEMS = ("mlkem512", "mlkem1024")
LOSSY = "rtt=50ms,loss=5%"


@pytest.fixture
def view_of(tmp_path):
    numbers = count()

    def make(cells, deadline_s=None):
        run = read_run(write_run(tmp_path / str(next(numbers)), cells))
        runs = [with_deadline(run, deadline_s) if deadline_s else run]
        return cells_of(runs), Comparisons(runs)

    return make


def parts(link=100, transmission=0, server=0):
    return {"why_link_ms": link, "why_transmission_ms": transmission, "why_server_ms": server}


def test_the_answer_names_the_pair_its_cost_and_both_causes(view_of):
    pq = cell("mlkem768", "mldsa65", around(108), 11_000, **parts(transmission=7, server=1))
    slow = cell("mlkem768", "mldsa87", around(150), 15_000)
    falcon = cell("mlkem768", "falcon512", around(101), 5000)
    assert plain_answer(*view_of([TODAY | parts(), pq, slow, falcon]), name="pair_name") == [
        "Use ML-KEM-768 × ML-DSA-65 (NIST level 3).",
        "It is both the fastest and the smallest of the 2 standardised post-quantum pairs "
        "measured here.",
        "Against X25519 × ECDSA P-256, it sends 10,000 more bytes (11 times as many) and takes "
        "8.00 ms longer to connect (95 % interval: 8.00 to 8.00).",
        "The extra bytes are almost all certificates and signatures.",
        "The extra time is mostly transmitting the bytes; it needs no extra round trip.",
    ]


def test_the_cause_is_that_of_the_difference_and_not_of_the_whole_time(view_of):
    window = "the server's 11 segments exceed the initial window of 10"
    trip = parts(link=150, server=2) | {"round_trips": 2, "why": f"{window} (+1 round trip)"}
    for time_ms, more, cause in (
        (105, parts(server=5), "almost all computing; it needs no extra round trip"),
        (152, trip, f"mostly one more round trip, because {window}"),
    ):
        pq = cell("mlkem768", "mldsa87", around(time_ms), 15_000, **more)
        assert plain_answer(*view_of([TODAY | parts(), pq]))[-1] == f"The extra time is {cause}."


def test_a_round_trip_that_the_baseline_shares_is_not_the_cause(view_of):
    retry = "a HelloRetryRequest asks for another key share (+1 round trip)"
    both = f"{retry}; the flight is large (+1 round trip)"
    base = TODAY | parts() | {"round_trips": 2, "why": retry}
    pq = cell("mlkem768", "mldsa87", around(150), round_trips=3, why=both, **parts(link=150))
    said = plain_answer(*view_of([base, pq]))
    assert said[-1].endswith("one more round trip, because the flight is large.")


def test_no_extra_round_trip_is_said_only_if_the_counts_and_the_waits_agree(view_of):
    def why(time_ms, **more):
        pq = cell("mlkem768", "mldsa87", around(time_ms), 15_000, **more)
        return plain_answer(*view_of([TODAY | parts(), pq]))[-1]

    assert why(100, **parts()).endswith("waiting for the same number of round trips.")
    assert "same number" not in why(100, round_trips=None, **parts())
    # The count leaves out a round trip of the response.
    assert why(300, **parts(link=150, server=150)) == "The extra time is mostly computing."
    assert why(300, round_trips=2, **parts(link=150, server=150)).endswith(
        "mostly computing; it also needs one more round trip."
    )
    trip = {"round_trips": 2, "why": "the flight is large (+1 round trip)"}
    assert why(190, **trip, **parts(link=150, server=40)).endswith(
        "partly one more round trip, because the flight is large, and partly computing."
    )


def test_a_pair_is_the_smallest_only_if_it_is_and_a_smaller_one_slower_only_if_sure(view_of):
    def ground(*rivals):
        cells = [cell("mlkem768", "mldsa65", around(100), 9000)]
        cells += [cell(kem, "mldsa44", *rival) for kem, rival in zip(KEMS, rivals, strict=False)]
        return plain_answer(*view_of(cells))[1]

    assert ground((around(100), 9000)).startswith("It is as small as any of the 2")
    assert ground((around(150), 9000)).startswith("It is the fastest of the 2")
    assert "some had too few handshakes" in ground((around(101, n=3), 8000))
    assert "smallest that is not clearly slower" in ground((around(150), 8000), (around(100), 9500))


def test_the_page_explains_only_a_difference_that_is_not_that_of_the_bars(view_of):
    # Round by round it is 1 ms slower in all but two, which move its median by 30 ms.
    usual = [100] * 11 + [130] * 10
    for times_ms, unlike in (([101] * 9 + [131] * 12, True), ([t + 1 for t in usual], False)):
        cells = [TODAY | {"times_ms": usual}, cell("mlkem768", "mldsa65", times_ms)]
        (base, pq), compared = view_of(cells)
        assert unlike_bars(pq, base, compared) == unlike


def test_the_page_says_what_is_emulated_or_busy_and_advises_no_lone_pair(tmp_path):
    busy = parts() | {"why_cpu_wait_ms": 20}
    lone = write_run(tmp_path / "lone", [cell("mlkem768", "mldsa65", around(120), **busy)])
    assert not any("Advised" in text for text in picture(lone, "answer"))
    (view,) = build([read_run(lone)]).views
    assert view.about[0].startswith("Emulated link: 50 ms round trip, MTU")
    assert view.caveats[0].startswith("The host was busy")
    two = write_run(tmp_path / "two", mixed()[:2], link_name="far")
    said = " ".join(picture(two, "answer"))
    assert "Advised: ML-KEM-768" in said and "Emulated link “far”: 50" in said
    assert "busy" not in said


def test_large_key_shares_are_told_from_large_certificates(view_of):
    shares = {"client_key_share_bytes": 1216, "server_key_share_bytes": 1120}
    hybrid = cell("X25519MLKEM768", "ecdsap256", around(101), 3271, certificate_bytes=200, **shares)
    said = plain_answer(*view_of([TODAY, hybrid]))
    assert said[0].endswith("but note that only its key exchange is post-quantum.")
    assert said[3] == "The extra bytes are almost all key exchange."


def test_the_filters_and_the_baseline_rule_the_answer(view_of):
    view, compared = view_of([*mixed(), cell("mlkem1024", "mldsa87", around(160), 16_000)])
    high = [each for each in view if each["level"] == "5"]
    found = answer(view, compared, shown=high, base=view[3])
    text = " ".join(as_text(each, dict(enumerate(view)), "pair") for each in found.sentences)
    assert text.startswith("Use mlkem1024 × mldsa87 (NIST level 5). It is the only standardised")
    assert "× mldsa87, it sends 1,000 more bytes (1.1 times as many) and takes 7.00 ms lo" in text
    assert [row["role"] for row in found.rows] == ["advised", "baseline"]
    assert answer(view, compared, shown=[]).sentences == [["No pair passes the filters."]]


def test_the_ratio_of_the_bytes_is_given_unless_it_rounds_to_one(view_of):
    for size, words in (
        (998, "2 fewer bytes and"),
        (1030, "30 more bytes and"),
        (1_200_000, "(1,200 t"),
    ):
        pq = cell("mlkem768", "mldsa44", around(100), size)
        assert words in plain_answer(*view_of([TODAY, pq]))[2]


def test_a_cheaper_pair_than_the_baseline_is_said_to_save(view_of):
    rsa = cell("x25519", "rsa4096", around(110), 6000, **parts(server=10))
    said = plain_answer(*view_of([rsa, cell("mlkem512", "falcon512", around(100), **parts())]))
    assert "sends 1,000 fewer bytes (0.83 times as many) and takes 10.0 ms less" in said[2]
    assert said[4] == "The saved time is almost all computing."


@pytest.mark.parametrize(
    ("pairs", "first", "last"),
    [
        (["mlkem768 mldsa65"], "is the only pair measured here.", "add the KEM x25519"),
        (["X25519MLKEM768 ecdsap256"], "key exchange is post-quantum.", "add the KEM x25519"),
        (["x25519 ecdsap256", "x448 rsa2048"], "it is not post-quantum.", "KEM X25519MLKEM768"),
        (["kyber768 falcon512", "mlkem768 falcon512"], "signature is not a standard.", "x25519"),
        (["x25519 mldsa44", "mlkem768 ed25519"], "only its key exchange is post-quantum.", "add"),
    ],
)
def test_without_a_comparison_it_says_the_cost_and_how_to_get_one(view_of, pairs, first, last):
    cells = [cell(*pair.split(), around(100 + 9 * i)) for i, pair in enumerate(pairs)]
    said = plain_answer(*view_of(cells))
    assert said[0].endswith(first) and last in said[-1] and len(said) <= 5
    assert said[-3].startswith("A handshake costs 5,000 bytes and takes 10")
    assert said[-2].endswith("its time is mostly waiting for round trips.")


def test_pairs_without_a_result_are_counted_and_never_advised(view_of):
    failed = {"outcome": "failed", "failure": "proof", "reason": "The wire shows another group."}
    broken = cell("mlkem768", "mldsa44", [1], 900, **failed)
    said = plain_answer(*view_of([TODAY | failed, broken, mixed()[2]]))
    assert "falcon1024" in said[0] and said[1].endswith("(1 more failed or could not run).")
    assert said[-1].startswith("No classical pair has a result here")
    assert plain_answer(*view_of([broken])) == [
        "No pair measured here has a result, so none is advised.",
        "mlkem768 × mldsa44 failed: The wire shows another group.",
    ]


def test_your_own_server_is_not_told_to_add_what_it_refused():
    said = findings_of(ROOT / "tests/fixtures/runs/format-1-own-server")["none"]["Answer"]
    assert "Your server accepted no post-quantum pair" in said and "run again" not in said


def test_on_a_lossy_link_a_pair_with_a_clearly_worse_tail_is_not_advised(view_of):
    def lossy(kem, sig, usual_ms, late, size):
        times_ms = [usual_ms + i * 37 % 200 / 300 + 1000 * (i % 10 < late) for i in range(200)]
        return cell(kem, sig, times_ms, size, LOSSY)

    cells = [lossy("x25519", "ecdsap256", 100, 0, 1000), lossy("mlkem768", "mldsa44", 101, 3, 9000)]
    cells.append(lossy("mlkem768", "mldsa65", 110, 0, 11_000))
    said = plain_answer(*view_of(cells))
    assert "mldsa65" in said[0] and "slower worst cases" in said[1] and len(said) == 5
    assert re.search(r"1 connection in 20 takes 110\.6\d* ms or more, against 100\.6", said[4])
    said = plain_answer(*view_of(cells, deadline_s=1))
    assert "mldsa65" in said[0] and "miss the deadline" in said[1]
    said = plain_answer(*view_of(cells[:2], deadline_s=1))
    assert said[4] == (
        "It missed the deadline of 1 s in 30 % of connections, against 0 % for the baseline."
    )


@pytest.mark.parametrize("one_in", [4, 8])
def test_a_tail_that_time_outs_hide_counts_as_the_worst(view_of, one_in):
    lost = {"outcome": "failed", "failure": "timeout", "reason": "Timed out."}
    lost |= dict.fromkeys(("connect_ms", "handshake_ms", "first_byte_ms", "last_byte_ms"))
    times_ms = [100 + i * 37 % 200 / 300 for i in range(200)]
    each = dict.fromkeys(range(1, 200, one_in), lost)
    cells = [cell("mlkem768", "mldsa44", times_ms, 9000, LOSSY, each=each)]
    cells.append(cell("mlkem768", "mldsa65", [t + 10 for t in times_ms], 11_000, LOSSY))
    said = plain_answer(*view_of(cells))
    assert "mldsa65" in said[0] and "slower worst cases" in said[1]


def test_a_smaller_pair_is_not_passed_over_for_lacking_an_interval(view_of):
    few = cell("mlkem768", "mldsa44", around(100.01, n=3), 9000)
    said = plain_answer(*view_of([few, cell("mlkem768", "mldsa65", around(100), 11_000)]))
    assert "mldsa44" in said[0] and "too few handshakes" in said[1]


def test_without_intervals_a_pair_that_is_many_times_slower_is_not_advised(view_of):
    figures = {"slhdsasha2128s": (180, 17_000), "slhdsasha2128f": (13, 35_000)}
    figures["slhdsasha2192f"] = (12, 72_000)
    cells = [cell("mlkem768", sig, around(t, n=3), size) for sig, (t, size) in figures.items()]
    said = plain_answer(*view_of(cells))
    assert "slhdsasha2128f" in said[0] and "too few handshakes to rank" in said[1]


def test_todays_pairs_are_the_baselines_with_the_usual_one_first(view_of):
    pairs = ["x448 rsa2048", "X25519MLKEM768 ecdsap256", "x25519 ecdsap256", "x25519 mldsa44"]
    view, _ = view_of([cell(*pair.split(), around(9)) for pair in pairs])
    assert [each["key"] for each in todays_pairs(view)] == [2, 1, 0]
    assert todays_pairs(view[1::2]) == [view[1]]


def test_the_findings_say_on_which_links_the_advice_changes(tmp_path):
    times_ms = {"rtt=10ms": (20, 21), "rtt=20ms": (40, 41), "rtt=90ms": (270, 180)}
    cells = [
        cell(kem, "mldsa65", around(time_ms), link=link)
        for link, times in times_ms.items()
        for kem, time_ms in zip(("mlkem768", "mlkem1024"), times, strict=True)
    ]
    assert findings_of(write_run(tmp_path / "run", cells))["rtt=10ms"]["Other links"] == (
        "mlkem768 × mldsa65 is also advised on “rtt=20ms”. "
        "mlkem1024 × mldsa65 is advised on “rtt=90ms”."
    )


@given(st.lists(st.tuples(*[st.integers(1, 12)] * 3), min_size=2, max_size=9))
def test_no_pair_is_surely_faster_than_the_advised_one_or_smaller_and_as_fast(figures):
    usual = {"outcome": "ok", "time": "connect_ms", "stretches": None, "deadline_ms": None}
    usual |= {"lossy": False, "quantum_halves": 2, "standard_kem": True, "standard_sig": True}
    cells = [
        usual
        | {"key": key, "cell_id": str(key), "total_bytes": size, "connect_ms_p50": low + width / 2}
        | {"connect_ms_p50_low": low, "connect_ms_p50_high": low + width}
        for key, (low, width, size) in enumerate(figures)
    ]
    first_end = min(low + width for low, width, _ in figures)
    sizes = {key: size for key, (low, _, size) in enumerate(figures) if low <= first_end}
    choice = choose(cells, Comparisons().surely_slower)
    assert sizes[choice.cell["key"]] == min(sizes.values())
    assert (choice.ground in ("best", "fastest")) == (len(sizes) == 1)
