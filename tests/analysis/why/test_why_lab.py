"""The parts of `why`, the ladders and the anatomy, in real runs."""

import pandas as pd
import pytest

from pqtls.analysis import load
from pqtls.analysis.why import PART_COLUMNS, PARTS, ladders
from tests.support.why.lab import DELAY_MS, delayed_runs, pqtls

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("image")]


@pytest.fixture(scope="module")
def runs(image, checks_image, tmp_path_factory):
    return delayed_runs(checks_image, tmp_path_factory.mktemp("delayed"), 30)


@pytest.fixture(scope="module")
def links(image, tmp_path_factory):
    folder = tmp_path_factory.mktemp("links") / "run"
    names = ("none", "rtt=20ms,rate=2mbit", "rtt=30ms,jitter=2ms", "rtt=20ms,loss=3%")
    flags = [word for name in names for word in ("--link", name)]
    pqtls("run", "--kem", "mlkem768", "--sig", "mldsa87", *flags, "-n", 11, "--out", folder)
    return folder


@pytest.mark.parametrize("slowed", ["server", "client", "link"])
def test_20_ms_put_into_one_part_move_that_part_alone(runs, slowed):
    # A busy host adds time to many attempts, and in a few it moves some between parts. So the
    # lower quartile is what a quiet one would show.
    # Its own delays are rightly waits for a CPU or unexplained, so benchmarks/why.py checks those.
    parts = [part for part in PARTS if part not in ("cpu_wait", "unexplained")]
    plain, delayed = (
        pd.read_csv(runs[name] / "handshakes.csv")[[f"why_{p}_ms" for p in parts]].quantile(0.25)
        for name in ("plain", slowed)
    )
    expected = [DELAY_MS * (part == slowed) for part in parts]
    assert list(delayed - plain) == pytest.approx(expected, abs=2)


def test_each_attempts_parts_add_up_to_its_time_on_every_kind_of_link(links):
    table = pd.read_csv(links / "handshakes.csv").dropna(subset="connect_ms")
    assert table["link"].nunique() == 4
    parts = table[list(PART_COLUMNS)]
    assert (parts >= 0).all(axis=None)
    assert list(parts.sum(axis=1)) == pytest.approx(list(table["connect_ms"]), abs=1e-6)


def test_a_cells_parts_are_those_of_its_three_middle_attempts(links):
    """The summary scales them to the median, by a twentieth at most."""
    attempts = pd.read_csv(links / "handshakes.csv").query("warmup == 0")
    for cell_id, cell in pd.read_csv(links / "summary.csv", index_col="cell_id").iterrows():
        middle = attempts[attempts["cell_id"] == cell_id].sort_values("connect_ms").iloc[4:7]
        for part in PART_COLUMNS:
            assert middle[part].min() * 0.94 <= cell[part] <= middle[part].max() * 1.06 + 0.001


def test_no_attempt_is_given_more_waiting_for_a_cpu_than_its_ends_measured(links):
    table = pd.read_csv(links / "handshakes.csv").query("outcome == 'ok'")
    assert (
        table["why_cpu_wait_ms"] <= table["client_wait_ms"] + table["server_wait_ms"] + 0.01
    ).all()


def test_what_was_sent_again_is_counted(links):
    table = pd.read_csv(links / "handshakes.csv")
    assert (table[table["why"].str.contains("sent again", na=False)]["retransmissions"] > 0).all()


def test_only_a_lossy_link_is_blamed_for_loss(links):
    table = pd.read_csv(links / "handshakes.csv")
    assert (
        table[table["retransmissions"] == 0].query("~link.str.contains('loss')")["why_loss_ms"] == 0
    ).all()


def test_a_rate_limit_shows_as_the_time_that_the_bytes_need(links):
    rows = pd.read_csv(links / "handshakes.csv").query("link == 'rtt=20ms,rate=2mbit'")
    # Each way in turn, at 250 bytes a millisecond; headers add 4 %.
    needed_ms = (rows["client_bytes"] + rows["server_bytes"]).median() * 1.04 / 250
    assert rows["why_transmission_ms"].max() == pytest.approx(needed_ms, rel=0.1)


def test_the_summary_names_the_window(links):
    why = pd.read_csv(links / "summary.csv").set_index("link")["why"]
    assert "the server's 11 segments exceed the initial window of 10" in why["rtt=30ms,jitter=2ms"]


def test_keys_and_signatures_have_the_sizes_of_their_standards(links):
    sizes = {
        "client_key_share_bytes": 1184,  # FIPS 203, table 3
        "server_key_share_bytes": 1088,
        "signature_bytes": 4627,  # FIPS 204, table 2
        "certificate_key_bytes": 2592,
        "certificate_signature_bytes": 4627,
    }
    for name in ("handshakes.csv", "summary.csv"):
        rows = pd.read_csv(links / name).query("link == 'none'")
        assert rows[list(sizes)].drop_duplicates().to_dict("records") == [sizes]


def test_the_ladders_are_those_of_the_median_and_the_slowest_attempt(links):
    found = ladders(links)
    table = pd.read_csv(links / "handshakes.csv").query(
        "warmup == 0 and link != 'rtt=20ms,loss=3%'"
    )
    assert len(found) == 4
    for cell_id, rows in table.groupby("cell_id"):
        assert found[cell_id]["median"].connect_ms == rows["connect_ms"].median()
        assert found[cell_id]["slowest"].connect_ms == rows["connect_ms"].max()
        arrows = found[cell_id]["median"].arrows
        assert sum(arrow.data_bytes for arrow in arrows if not arrow.retransmission) >= 14_000


def test_a_slow_signature_behind_a_large_certificate_is_no_wait_for_the_window(image, tmp_path):
    """Unshaped, the client acknowledges the certificate within one tick of TCP's timestamps."""
    pqtls("run", "--kem", "x25519", "--sig", "sphincssha2128fsimple", "-n", 30, "--out", tmp_path)
    attempts = load(tmp_path).handshakes
    assert (attempts["why_server_ms"] > attempts["why_link_ms"]).all()
