"""`pqtls predict` on stored runs, which needs no Docker."""

import csv
import io
import re
from dataclasses import replace

import pytest

from pqtls.analysis.predict.table import predictions
from pqtls.analysis.tables.results import read_run
from pqtls.testbed.scenario.values.links import parse_link
from tests.conftest import ROOT
from tests.support.product import pqtls, summary

RUNS = ROOT / "tests/fixtures/runs"
RELEASED = (
    "basis,measured_cell_id,kem,sig,link,mode,chain,cipher,response_bytes,outcome,reason,"
    "predicted_round_trips,predicted_handshake_ms,predicted_connect_ms,predicted_server_segments,"
    "initcwnd_to_save_one,initcwnd_to_save_all,predicted_connect_ms_at_that_initcwnd,ignores,warnings"
)


def predicted(name, link):
    return predictions(read_run(RUNS / name), [parse_link(link)]).set_index("mode")


@pytest.mark.parametrize("name", ["format-1-shard-1", "format-1-shard-2"])
def test_a_cells_prediction_does_not_depend_on_the_other_cells_of_its_run(name):
    run, links = read_run(RUNS / name), [parse_link("rtt=20ms,rate=200kbit,mtu=576")]
    together = list(predictions(run, links)["predicted_connect_ms"])
    alone = [predictions(replace(run, summary=run.summary.iloc[[at]]), links) for at in (0, 1)]
    assert [table["predicted_connect_ms"].item() for table in alone] == together


def test_each_mode_names_its_time_and_gets_its_round_trips_to_the_first_byte():
    table = predicted("format-1-modes", "rtt=1000ms")
    trips = {
        "full": 3,
        "mutual": 3,
        "resumed": 3,
        "early-data": 2,
        "hello-retry": 4,
        "compressed": 3,
    }
    assert (table["predicted_first_byte_ms"] / 1000).round(1).to_dict() == trips
    assert list(table.index[table["primary_time"] == "first_byte_ms"]) == ["mutual", "early-data"]
    assert set(table["primary_time"]) == {"connect_ms", "first_byte_ms"}


def test_mutual_tls_costs_the_time_that_the_clients_certificate_takes_to_send():
    cells = {row["mode"]: row for row in summary(RUNS / "format-1-modes").values()}
    more_bytes = sum(
        float(cells["mutual"][name]) - float(cells["full"][name])
        for name in ("client_bytes", "server_bytes")
    )
    first_byte_ms = predicted("format-1-modes", "rtt=600ms,rate=40kbit")["predicted_first_byte_ms"]
    # 5 bytes a millisecond.
    assert first_byte_ms["mutual"] - first_byte_ms["full"] == pytest.approx(
        more_bytes / 5, rel=0.15
    )


def test_a_response_takes_the_round_trips_that_were_measured_for_it():
    (row,) = predicted("format-1-response", "rtt=1000ms").to_dict("records")
    # 20 kB are 14 segments, and the window holds 10.
    assert row["primary_time"] == "last_byte_ms"
    assert row["predicted_first_byte_ms"] == pytest.approx(3000, rel=0.01)
    assert row["predicted_last_byte_ms"] == pytest.approx(4000, rel=0.01)


def test_a_response_that_leaves_the_model_costs_the_row_only_its_own_times():
    table = predicted("format-1-response", "rtt=50ms,rate=2mbit,queue=4")
    assert table["predicted_connect_ms"].notna().all()
    assert table["predicted_last_byte_ms"].isna().all()
    assert "last_byte_ms, is not predicted" in table["warnings"].item()


def test_the_released_columns_come_first():
    said = pqtls("predict", RUNS / "format-1-modes", "--link", "geo", "--csv").stdout
    assert said.startswith(f"{RELEASED},primary_time,")
    assert len(list(csv.DictReader(io.StringIO(said)))) == 6


def test_the_output_holds_no_path_and_no_digit_beyond_the_models_error():
    done = pqtls("predict", RUNS / "format-1-modes", "--link", "geo")
    assert "format-1-modes" in done.stderr
    assert str(RUNS) not in "".join((done.stdout + done.stderr).split())
    # Connecting takes 1.2 s there, and the model keeps to 5 %.
    long_ms = re.findall(r" 1,\d{3}\S*", done.stdout)
    assert len(long_ms) >= 6
    assert all(re.fullmatch(r" 1,\d\d0", text) for text in long_ms)
