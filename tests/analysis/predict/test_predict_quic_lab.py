"""A prediction over QUIC, against the lab's own stacks: a new version of either may change it."""

import csv
import io

import pytest

from tests.support.command import pqtls as here
from tests.support.product import measured, pqtls, summary

pytestmark = [pytest.mark.slow, pytest.mark.untimed]

CELL = ("--transport", "quic", "--kem", "x25519", "--sig", "mldsa65", "-n", 3)
LINK = ("--link", "rtt=200ms")


def test_the_advised_padding_is_the_least_that_saves_the_round_trip(image, tmp_path):
    pqtls("run", *CELL, "--out", tmp_path / "unshaped")
    (row,) = csv.DictReader(
        io.StringIO(here("predict", tmp_path / "unshaped", *LINK, "--csv").stdout)
    )
    enough = int(row["padding_to_save_bytes"])
    paddings = f"0,{enough - 1200},{enough}"
    pqtls("run", *CELL, *LINK, "--padding", paddings, "--out", tmp_path / "real")
    real = list(summary(tmp_path / "real").values())
    assert [each["round_trips"] for each in real] == ["2", "2", "1"]
    assert row["predicted_round_trips"] == real[0]["round_trips"]
    assert row["predicted_server_segments"] == real[0]["server_segments"]
    sizes = [
        int(r["connection_bytes"])
        for r in measured(tmp_path / "real")
        if r["cell_id"] == real[0]["cell_id"]
    ]
    assert 0.9 * min(sizes) <= int(row["predicted_connection_bytes"]) <= 1.1 * max(sizes)
