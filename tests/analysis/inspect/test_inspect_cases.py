"""Captures of real programs and real faults, each with a value that is known from elsewhere."""

import pytest

from pqtls.analysis.capture import decode
from pqtls.testbed.engine.tshark import tshark_on
from tests.support.decoding.captures import FIXTURES
from tests.support.inspect import fixtures

pytestmark = pytest.mark.untimed

bench, node = fixtures.bench, fixtures.node

CASES = FIXTURES.parent / "cases"


def test_a_server_that_pads_its_records_has_the_bytes_of_the_clients_socket(bench):
    (finding,) = bench.inspect(
        CASES / "padded-server.pcap", CASES / "padded-server.keylog"
    ).findings
    row = finding.row
    assert (row["outcome"], row["server_bytes"], row["wire_bytes"]) == ("ok", 1232, 3708)
    assert "application_bytes" not in row  # It would count the padding.
    sent = [arrow.messages for arrow in finding.ladder.arrows if not arrow.from_client]
    assert sent[-1] == ("Finished",)


def test_the_handshakes_two_secrets_are_enough_for_padded_records(node, tmp_path):
    lines = (CASES / "padded-server.keylog").read_text().splitlines(keepends=True)
    (keylog := tmp_path / "keys").write_text("".join(s for s in lines if "_HANDSHAKE_" in s))
    row = decode(CASES / "padded-server.pcap", tshark_on(node), keylog).iloc[0]
    assert (row["complete"], row["server_bytes"], row["wire_bytes"]) == (True, 1232, 3708)
