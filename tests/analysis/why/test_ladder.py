"""Ladders: their size, their stored form, and which attempts' the report gets."""

import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.why import Ladder, ladders
from pqtls.analysis.why.explain import ladder_of
from pqtls.analysis.why.known import Known
from pqtls.analysis.why.store import LADDERS, ladder_line
from tests.support.why.synthetic import connect_ms, simulate, with_exchange


@given(st.integers(500, 100_000), st.sampled_from([None, 300, 20_000]), st.floats(0, 10))
def test_arrows_carry_every_byte_and_survive_json(server_bytes, kbit, jitter_ms):
    ladder = ladder_of(simulate(server_bytes=server_bytes, kbit=kbit, jitter_ms=jitter_ms))
    assert sum(arrow.data_bytes for arrow in ladder.arrows if not arrow.from_client) == server_bytes
    assert Ladder.from_json(json.loads(json.dumps(ladder.to_json()))) == ladder


@pytest.mark.parametrize("link", [{}, {"jitter_ms": 10}, {"kbit": 1000}])
def test_a_certificate_of_3_mb_makes_a_small_ladder(link):
    handshake = simulate(server_bytes=3_000_000, **link)
    ladder = ladder_of(handshake)
    assert len(json.dumps(ladder.to_json(), separators=(",", ":"))) < 2000
    assert ladder.connect_ms == pytest.approx(connect_ms(handshake), abs=0.001)


def run_of(folder, attempts):
    """Each attempt is its block, whether it is a warm-up, its failure and its time."""
    ladder = ladder_of(simulate())
    rows = ["cell_id,block,warmup,failure,connect_ms,client_port,server_port"]
    for number, (block, warmup, failure, time_ms) in enumerate(attempts, 1):
        port = 10_000 + number % 3  # Another block uses the same ports.
        rows.append(f"a-b,{block},{warmup},{failure},{time_ms},{port},443")
        path = folder / "evidence" / f"{block:06d}" / LADDERS
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a") as file:
            file.write(ladder_line(port, 443, replace(ladder, attempt=number).to_json()))
    (folder / "handshakes.csv").write_text("\n".join(rows) + "\n")
    return folder


@pytest.mark.parametrize(
    ("last", "median", "slowest"),
    [((2, 0, "", 5), 3, 2), ((2, 0, "timeout", ""), 5, 6), ((2, 0, "error", ""), 5, 2)],
)
def test_warm_ups_are_passed_over_and_a_time_out_is_slowest(tmp_path, last, median, slowest):
    attempts = [(1, 1, "", 99), (1, 0, "", 30), (1, 0, "", 10), (2, 0, "proof", ""), (2, 0, "", 20)]
    found = ladders(run_of(tmp_path, [*attempts, last]))["a-b"]
    assert (found["median"].attempt, found["slowest"].attempt) == (median, slowest)


def test_a_ladder_to_the_last_byte_survives_json_and_draws_the_exchange():
    ladder = ladder_of(with_exchange(simulate(), segments=30), Known(until="last_byte_ms"))
    assert Ladder.from_json(json.loads(json.dumps(ladder.to_json()))) == ladder
    assert (ladder.until, ladder.connect_ms, ladder.total_ms) == ("last_byte_ms", 106, 211.05)
    assert {"request", "response"} <= {name for arrow in ladder.arrows for name in arrow.messages}


def test_a_ladder_of_format_1_covers_the_connect_time():
    ladder = Ladder.from_json([3, 20_000, "", [[0, 0, 1, 1, 0, "s"]], [0, 20_000, 9, 1500]])
    assert (ladder.until, ladder.connect_ms, ladder.total_ms) == ("connect_ms", 21.5, 21.5)


@pytest.mark.parametrize(
    ("mode", "size", "newer", "median", "slowest"),
    [
        ("full", 0, True, 2, 1),
        ("mutual", 0, True, 1, 2),
        ("full", 9000, True, 2, 3),
        ("mutual", 9000, False, 2, 1),  # Its stored ladders end at the client's Finished.
    ],
)
def test_attempts_are_ranked_by_the_primary_time_as_far_as_they_reached_it(
    tmp_path, mode, size, newer, median, slowest
):
    attempts = [("", "30,50,60"), ("", "20,70,80"), ("timeout", "10,40,"), ("disturbed", ",,")]
    ladder, path = ladder_of(simulate()), tmp_path / "evidence" / "000001" / LADDERS
    head = "cell_id,block,warmup,client_port,server_port,mode,response_bytes,failure"
    rows = [
        f"{head},connect_ms,first_byte_ms,last_byte_ms,why_{'cpu_wait' if newer else 'loss'}_ms"
    ]
    lines = []
    for number, (failure, times) in enumerate(attempts, 1):
        rows.append(f"a-b,1,0,{number},443,{mode},{size},{failure},{times},0")
        lines.append(ladder_line(number, 443, replace(ladder, attempt=number).to_json()))
    path.parent.mkdir(parents=True)
    path.write_text("".join(lines))
    (tmp_path / "handshakes.csv").write_text("\n".join(rows) + "\n")
    found = ladders(tmp_path)["a-b"]
    assert (found["median"].attempt, found["slowest"].attempt) == (median, slowest)


def test_a_run_without_its_evidence_has_no_ladders(tmp_path):
    run_of(tmp_path, [(1, 0, "", 1)])
    (tmp_path / "evidence" / "000001" / LADDERS).unlink()
    assert ladders(tmp_path) == {}


def test_a_damaged_ladder_names_the_remedy(tmp_path):
    path = run_of(tmp_path, [(1, 0, "", 1)]) / "evidence" / "000001" / LADDERS
    path.write_text(path.read_text()[:40])
    with pytest.raises(PqtlsError, match="--rebuild"):
        ladders(tmp_path)
