"""QUIC beside TCP in the findings, the terminal, the ladders and the exports."""

import re

import pytest

from pqtls.analysis.report.export.tables import table_text
from pqtls.analysis.report.ladders import rungs
from pqtls.analysis.report.model import build
from pqtls.analysis.tables.results import read_run
from pqtls.analysis.why.ladder import Arrow, Cause, Ladder, Wait
from tests.support.command import WIDE, pqtls
from tests.support.dashboard.reading import findings_of, picture
from tests.support.dashboard.runs import around, both_transports, cell, quic_cell, write_run

SMALL, MEDIUM, LARGE = "x25519 × ed25519", "x25519 × mldsa44", "x25519 × sphincssha2128fsimple"
OF_TCP = "SYN|TCP|segment|framing"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return write_run(tmp_path_factory.mktemp("transports") / "run", both_transports())


@pytest.fixture(scope="module")
def found(run):
    return findings_of(run)


@pytest.mark.parametrize("view", ["rtt=50ms", "rtt=50ms, quic"])
def test_either_transports_findings_say_which_is_faster_and_why_not(found, view):
    wins, draw = found[view]["QUIC wins"], found[view]["No winner"]
    assert SMALL in wins and LARGE in wins and MEDIUM not in wins and "50.0 ms less" in wins
    assert "2 round trips over QUIC and 2 over TCP" in draw and MEDIUM in draw
    assert "loses its lead because the server stopped at QUIC's amplification limit" in draw
    assert "TCP wins" not in found[view]


def test_the_findings_give_the_padding_to_try_and_what_it_saved(found):
    advice, padded = (found["rtt=50ms"][topic] for topic in ("Padding", "Padded to 2,400"))
    assert "estimate" in advice and f"--padding 2400 for {MEDIUM}." in advice
    assert f"No padding is enough to avoid QUIC's amplification limit for {LARGE}." in advice
    assert f"saved 1 round trip for {MEDIUM}" in padded
    assert "50.0 ms less" in padded and "1,200 more bytes on the wire" in padded
    assert found["rtt=50ms, quic, padding-2400B"]["Padded to 2,400"] == padded


def test_a_retry_is_held_against_plain_quic(found):
    costly, free = found["rtt=50ms"]["Retry"].split(" It ")
    assert f"cost 1 round trip for {SMALL}" in costly and "51.0 ms longer" in costly
    assert "cost no more round trips" in free and MEDIUM in free
    assert "TCP is faster than QUIC with a Retry" in found["rtt=50ms, quic, retry-on"]["TCP wins"]


def test_with_no_round_trip_to_blame_the_reason_is_a_part_of_the_time(tmp_path):
    pair, unknown = ("x25519", "ed25519"), {"link": "none", "round_trips": None, "why_link_ms": 0}
    cells = [cell(*pair, around(4), why_server_ms=4, **unknown)]
    cells.append(quic_cell(*pair, 6, 5000, why_server_ms=6, **unknown))
    text = findings_of(write_run(tmp_path / "run", cells))["none"]["TCP wins"]
    assert "about 2.0 ms more on the part “server CPU”" in text and "round trip" not in text


def test_a_pair_that_quic_cannot_run_is_named_with_the_reason(tmp_path):
    cells = [cell("x25519", "ed25519", around(9), mode="early-data")]
    cells.append(cells[0] | {"times_ms": (), "transport": "quic", "unsupported": "No 0-RTT."})
    found = findings_of(write_run(tmp_path / "run", cells))["rtt=50ms, early-data"]
    assert found["Only TCP"] == f"Only TCP has a result for {SMALL}. No 0-RTT."


def test_a_flattering_window_is_told_wherever_the_time_goes(run, found):
    text = found["rtt=50ms"]["Flattered"]
    assert "131,054 bytes" in text and f"an estimated 1 more round trip for {LARGE}." in text
    assert "nginx 1.26.3 flatters 1 cell" in table_text("md", [read_run(run)])
    drawn = " ".join(picture(run, "transports_rtt-50ms-quic"))
    assert "flatters 1 cell" in drawn and re.search(r"160\.0+ · 3 round trips", drawn)


def test_the_terminal_warns_once_of_all_flattered_cells(tmp_path):
    kems = ("x25519", "x448", "mlkem512", "mlkem768", "mlkem1024", "secp256r1")
    cells = [quic_cell(kem, "sphincssha2128fsimple", 110, 35_000) for kem in kems]
    said = pqtls("report", write_run(tmp_path / "run", cells)).stderr
    assert said.count("Flattered") == 1 and "and 4 more" in said and "more cells" not in said


def test_the_terminal_counts_tcps_own_round_trip_beside_quic(run):
    said = pqtls("report", run, columns=WIDE).stdout
    matrix, twins, settings = re.split("QUIC against TCP|What the settings cost", said)
    assert re.search(r"tcp:\n +x25519 +ed25519 .* +2 +400 +600 ", matrix) and "plain" not in matrix
    assert re.search(r"mldsa44 +– +unclear \(.*\) +2 / 2\n", twins)
    assert '"unclear" means no clear difference' in twins
    assert settings.startswith(" · Link rtt=50ms · quic · against quic\n")
    assert re.search(r"padding-2400B:\n +x25519 +mldsa44 .* -1 +\+0 +\+1,200\n", settings)
    assert "--padding 2400 for x25519-mldsa44+quic@rtt=50ms" in settings


def test_one_quic_cell_is_shown_in_quics_own_words(tmp_path):
    folder = write_run(tmp_path / "run", [both_transports()[4]])
    said = pqtls("report", folder).stdout
    for words in (
        "3 from the client, 5 from the server",
        "1,900 bytes of padding, and 830 of QUIC's overhead",
        "The server stopped at QUIC's amplification limit.",
        "nginx 1.26.3, with an initial window of 131,054 bytes",
    ):
        assert words in said
    assert not re.search(OF_TCP, said)
    assert not re.search(OF_TCP, " ".join(picture(folder, "anatomy")))


def test_tcps_initial_window_is_given_for_tcp_alone(run):
    tcp, quic, *_ = build([read_run(run)]).views
    assert "initial window 10" in tcp.link and "initial window" not in quic.link


def test_a_quic_ladder_starts_at_time_0_and_joins_a_burst_of_retries():
    hello = Arrow(0.2, 0.3, True, False, 2, 1381, ("ClientHello",))
    retries = [Arrow(at_ms, at_ms, False, False, 1, 0, ("Retry",)) for at_ms in (100.4, 100.5)]
    waits = Wait(0, 0.3, Cause.CLIENT_HELLO), Wait(0.3, 100.4, Cause.RETRY)
    ladder = Ladder(1, 100.4, 100, "", (hello, *retries), waits)
    assert [rung.text for rung in rungs(ladder, quic=True)] == [
        "0 to 0.30 ms: the client makes its key share",
        "ClientHello\n2 datagrams, 1,381 bytes of data",
        "100.1 ms: a Retry checks the client's address",
        "Retry × 2",
    ]
