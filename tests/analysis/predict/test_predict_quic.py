"""`pqtls predict` over QUIC, against measured cells (tests/fixtures/predict) and the RFCs."""

import csv
import io
import shutil
from dataclasses import replace

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pqtls.analysis.predict.measured import measure
from pqtls.analysis.predict.quic.replay import Replay
from pqtls.analysis.predict.quic.script import QuicScript, measure_quic, script_of
from pqtls.analysis.predict.table import predictions
from pqtls.analysis.predict.tcp import CannotPredict
from pqtls.analysis.tables.results import read_run
from pqtls.testbed.scenario.values.links import parse_link
from tests.support.command import pqtls
from tests.support.predict.chip import write_chip
from tests.support.predict.record_quic import FIXTURE, KEY, LINKS, RUNS, TIMES

MEASURED = pd.read_csv(FIXTURE / "measured.csv", index_col=KEY)
FAR = parse_link("rtt=100ms")


def predicted(name, *links):
    return predictions(read_run(FIXTURE / name), [parse_link(text) for text in links])


def rows_of(name, *flags):
    return list(csv.DictReader(io.StringIO(pqtls("predict", name, *flags, "--csv").stdout)))


def words(text):
    return " ".join(text.split())


def script(certificate_bytes=500, client_bytes=0, **changes):
    """With one datagram of hello, and no computing."""
    times = [name for name in QuicScript.__annotations__ if "_ms" in name]
    plain = QuicScript(
        hellos=(200,),
        answers=(("ServerHello", 90),),
        server_flight=(("Certificate", certificate_bytes), ("Finished", 52)),
        client_flight=(("Certificate", client_bytes),) * bool(client_bytes) + (("Finished", 52),),
        first_datagrams=1,
        retry=False,
        ticket_bytes=0,
        response_bytes=54,
        server_window_bytes=131_054,
        **dict.fromkeys(times, 0.0),
    )
    return replace(plain, **changes)


def test_every_cell_gets_its_measured_round_trips_datagrams_and_times():
    table = MEASURED.join(pd.concat([predicted(name, *LINKS) for name in RUNS]).set_index(KEY))
    assert len(table) == 39
    assert set(table["round_trips"]) == {1, 2, 3}
    assert list(table["predicted_round_trips"]) == list(table["round_trips"])
    assert list(table["predicted_server_segments"]) == list(table["server_segments"])
    for time in TIMES:
        assert list(table[f"predicted_{time}"]) == pytest.approx(
            list(table[f"{time}_min"]), rel=0.05
        )


@pytest.mark.parametrize(
    ("own", "round_trips"),
    [
        (script(3000), 1),  # RFC 9000, section 8.1: three times 1,200 bytes, with their framing.
        (script(3500), 2),
        (script(6000, first_datagrams=2), 1),
        (script(100_000), 2),
        (script(100_000, retry=True), 2),
        (script(140_000, retry=True), 3),
        # RFC 9002, section 7: 12,000 bytes, and then twice as much in each round trip.
        (script(11_000, retry=True, server_window_bytes=12_000), 2),
        (script(13_000, retry=True, server_window_bytes=12_000), 3),
        (script(40_000, retry=True, server_window_bytes=12_000), 4),
        (script(client_bytes=11_000), 1),
        (script(client_bytes=14_000), 2),
    ],
)
def test_each_limit_costs_a_round_trip_where_the_rfcs_put_it(own, round_trips):
    found = Replay(own, FAR).outcome
    assert found.round_trips == round_trips
    assert found.handshake_ms == pytest.approx(100 * round_trips, rel=0.02)


def test_connecting_holds_the_clients_key_and_no_round_trip_of_tcps():
    found = Replay(script(key_ms=30.0), FAR).outcome
    assert (found.handshake_ms, found.connect_ms) == pytest.approx((100, 130), abs=1.5)


def test_the_clients_first_probe_raises_the_amplification_limit():
    # It leaves after 999 ms (RFC 9002, section 6.2.2), before the answer to the hello is back.
    found = Replay(script(4000), parse_link("rtt=3000ms")).outcome
    assert found.handshake_ms < 2 * 3000 - 500


def test_the_padding_that_is_advised_was_measured_to_save_the_round_trip():
    table = predicted("limits", "rtt=200ms").set_index(KEY)
    plain, padded = (("x25519", "mldsa44", "full", size, "off", "rtt=200ms") for size in (0, 2400))
    assert [MEASURED.loc[key, "round_trips"] for key in (plain, padded)] == [2, 1]
    assert table["padding_to_save_bytes"].dropna().to_dict() == {plain: 2400}
    assert table.loc[plain, "predicted_connect_ms_at_that_padding"] == pytest.approx(
        MEASURED.loc[padded, "connect_ms_min"], rel=0.03
    )
    assert table.filter(like="initcwnd").isna().all(axis=None)


def test_the_links_tcp_settings_change_nothing():
    table = predicted("modes", "rtt=80ms", "rtt=80ms,initcwnd=2", "rtt=80ms,congestion=bbr")
    assert set(table["outcome"]) == {"predicted"}
    assert set(table.groupby("measured_cell_id")["predicted_connect_ms"].nunique()) == {1}


@pytest.mark.parametrize(
    ("link", "why"),
    [
        ("rtt=50ms,mtu=1227", "QUIC needs an MTU of 1,228 bytes"),
        ("rtt=50ms,rate=1mbit,queue=4", "queue of 4 packets may overflow"),
        ("rtt=4000ms", "token may expire"),
    ],
)
def test_a_handshake_that_leaves_the_model_is_not_predicted(link, why):
    row = predicted("modes", link).set_index(["mode", "retry"]).loc["full", "on"]
    assert row["outcome"] == "not predicted"
    assert why in row["reason"]
    assert pd.isna(row["predicted_connect_ms"])


def test_the_smallest_mtu_is_enough():
    assert set(predicted("limits", "rtt=50ms,mtu=1228")["outcome"]) == {"predicted"}


def test_a_response_that_overflows_the_queue_costs_only_its_own_times():
    (row,) = predicted("response", "rtt=50ms,rate=2mbit,queue=10").to_dict("records")
    assert row["predicted_round_trips"] == 2
    assert pd.isna(row["predicted_last_byte_ms"])
    assert "last_byte_ms, is not predicted" in row["warnings"]


def test_a_link_without_delay_has_times_and_no_count_as_when_it_is_measured():
    table = predicted("limits", "rate=1mbit")
    assert table["predicted_round_trips"].isna().all()
    assert (table["predicted_connect_ms"] > 8 * 7000 / 1000).all()


def test_a_real_paths_round_trips_are_not_taken_for_computing():
    run = read_run(FIXTURE / "modes")
    cells = run.summary.query("mode == 'hello-retry' and retry == 'on'").to_dict("records")
    ((_, _, usual),) = measure_quic(run, cells).values()
    later = {"server_hello_ms": usual["server_hello_ms"] + 3 * 40}
    later["response_ms"] = usual["response_ms"] + 40
    near, far = script_of(cells[0], usual), script_of(cells[0], usual | later, 40)
    assert far.answer_ms == pytest.approx(near.answer_ms)
    assert far.response_ms == pytest.approx(near.response_ms)


def test_a_merkle_tree_certificate_shortens_the_flight_and_the_padding_it_needs():
    flags = ("--link", "rtt=200ms", "--mtc")
    rows = rows_of(FIXTURE / "modes", *flags)
    own = [row for row in rows if (row["mode"], row["retry"]) == ("full", "off")]
    assert [row["certificate"] for row in own] == ["measured", "mtc-landmark", "mtc-standalone"]
    # The hello's two datagrams allow 7,200 bytes. With the leaf's key, the proof, the signature of
    # 3,309 bytes and the ServerHello, the landmark's flight needs a third.
    assert [row["predicted_round_trips"] for row in own] == ["2", "2", "2"]
    assert own[1]["padding_to_save_bytes"] == "3600"
    datagrams = [int(row["predicted_server_segments"]) for row in own]
    assert datagrams[1] < datagrams[2] < datagrams[0]


def test_each_transport_has_its_own_round_trips_and_its_own_words():
    rows = {row["transport"]: row for row in rows_of(FIXTURE / "both", "--link", "rtt=500ms")}
    connect_ms = {name: float(row["predicted_connect_ms"]) for name, row in rows.items()}
    assert connect_ms == pytest.approx({"tcp": 1000, "quic": 500}, rel=0.03)
    assert list(rows["quic"])[-5:] == [
        "padding_to_save_bytes",
        "predicted_connect_ms_at_that_padding",
        *(f"predicted_connection_bytes{way}" for way in ("", "_up", "_down")),
    ]
    both, alone = (pqtls("predict", FIXTURE / name, "--link", "geo") for name in ("both", "limits"))
    assert "Linux's slow start for TCP, and the amplification limit" in words(both.stderr)
    assert "Linux" not in alone.stderr
    assert "initial window" not in alone.stdout
    assert "2,400" in alone.stdout


def test_a_device_gets_no_tcp_figure_for_a_quic_cell(tmp_path):
    flags = ("--link", "geo", "--device", write_chip(tmp_path / "chip"))
    rows = {row["transport"]: row for row in rows_of(FIXTURE / "both", *flags)}
    assert rows["tcp"]["outcome"] == "predicted"
    assert (rows["quic"]["outcome"], rows["quic"]["time_ms"]) == ("not predicted", "")
    assert "not over QUIC" in rows["quic"]["reason"]
    assert "not over QUIC" in words(pqtls("predict", FIXTURE / "limits", *flags).stdout)
    run = read_run(FIXTURE / "both")
    assert list(measure(run.folder, run.summary.to_dict("records"))) == ["mlkem768-ecdsap256"]


def test_a_damaged_table_is_refused_with_its_remedy(tmp_path):
    path = shutil.copytree(FIXTURE / "limits", tmp_path / "run") / "handshakes.csv"
    path.write_text(path.read_text().replace("first_flight_bytes", "other"))
    assert "--rebuild" in pqtls("predict", path.parent, "--link", "geo", status=2).stderr


@settings(max_examples=60)
@given(
    sizes=st.tuples(st.integers(1, 60_000), st.integers(0, 40_000), st.integers(1, 100_000)),
    datagrams=st.integers(1, 10),
    retry=st.booleans(),
    answer_ms=st.floats(0, 2000),
    rtt_ms=st.integers(1, 2500),
    rate_kbit=st.sampled_from([16, 100, 2000, 100_000]),
)
def test_no_handshake_is_quicker_than_its_link(
    sizes, datagrams, retry, answer_ms, rtt_ms, rate_kbit
):
    own = script(*sizes[:2], response_bytes=sizes[2], first_datagrams=datagrams, retry=retry)
    link = parse_link(f"rtt={rtt_ms}ms,rate={rate_kbit}kbit")
    try:
        played = Replay(replace(own, answer_ms=answer_ms), link)
        first_ms, last_ms = played.response_times()
    except CannotPredict as error:
        assert retry and "token" in str(error)
        return
    found = played.outcome
    assert found.round_trips >= 1 + retry
    assert found.connect_ms >= (1 + retry) * rtt_ms + answer_ms + 8 * sizes[0] / rate_kbit
    assert found.connect_ms + rtt_ms <= first_ms <= last_ms
    assert last_ms >= 8 * (sizes[0] + sizes[2]) / rate_kbit
