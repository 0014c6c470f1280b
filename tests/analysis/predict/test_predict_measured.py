"""The model against 112 cells that the lab measured: tests/fixtures/predict/README.md."""

import pandas as pd
import pytest

from pqtls.analysis.capture.tcp import slow_start
from pqtls.analysis.predict import tcp
from pqtls.analysis.predict.table import predictions
from pqtls.analysis.tables.results import read_run
from pqtls.testbed.scenario.values.links import parse_link
from tests.support.predict.record import FIXTURE, KEY, LINKS, RUNS, TIMES

MEASURED = pd.read_csv(FIXTURE / "measured.csv", index_col=KEY)
# Of a cell's least time, and of its median, to which the busy host has added.
WITHIN = {"min": 0.025, "p50": 0.04}


@pytest.fixture(scope="module")
def runs():
    return [read_run(FIXTURE / name) for name in RUNS]


def compared(runs):
    links = [parse_link(text) for text in LINKS]
    return MEASURED.join(pd.concat([predictions(run, links) for run in runs]).set_index(KEY))


def wrong_times(table):
    close = [
        (table[f"predicted_{time}"] / table[f"{time}_{which}"] - 1).abs() <= share
        for time in TIMES
        for which, share in WITHIN.items()
    ]
    return list(table.index[~pd.concat(close, axis=1).all(axis=1)])


def test_every_cell_gets_its_measured_round_trips_segments_and_times(runs):
    table = compared(runs)
    assert len(table) == 112
    assert set(table["round_trips"]) >= {1, 2, 3, 4, 5}
    assert wrong_times(table) == []
    assert list(table["predicted_round_trips"]) == list(table["round_trips"])
    counted = table["server_segments_min"], table["server_segments_max"]
    assert table["predicted_server_segments"].astype(int).between(*counted).all()


def after_init(cls, change):
    original = cls.__init__

    def init(self, *arguments, **named):
        original(self, *arguments, **named)
        change(self)

    return cls, "__init__", init


def window_by(segments):
    return after_init(tcp.Sender, lambda own: setattr(own, "window", max(own.window + segments, 1)))


def rate_by(factor):
    return after_init(tcp.Wire, lambda own: setattr(own, "_ms_per_byte", own._ms_per_byte / factor))


WRONG_MODELS = {
    "one more in the initial window": window_by(1),
    "one less in the initial window": window_by(-1),
    "the window never grows": (slow_start, "grown", lambda window, acked, used: window),
    "it grows by the acknowledgement": (slow_start, "grown", lambda window, *_: window + 1),
    "it grows twice as fast": (slow_start, "grown", lambda window, acked, _: window + 2 * acked),
    "it grows while it is unused": (slow_start, "grown", lambda window, acked, _: window + acked),
    "no acknowledgement is delayed": (tcp, "DELAYED_ACK_MS", 0),
    "acknowledgements are delayed for longer": (tcp, "DELAYED_ACK_MS", 80),
    "none is quick at first": (tcp, "QUICK_ACKS", 0),
    "the link is 5 % faster": rate_by(1.05),
    "the link is 5 % slower": rate_by(0.95),
    "headers take no time": (tcp, "HEADER_BYTES", 0),
}


@pytest.mark.parametrize("name", WRONG_MODELS)
def test_a_wrong_model_breaks_the_bound_on_times(name, runs, monkeypatch):
    monkeypatch.setattr(*WRONG_MODELS[name])
    assert wrong_times(compared(runs))
