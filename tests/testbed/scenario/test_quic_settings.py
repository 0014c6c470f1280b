"""The transport, the padding and Retry, as people type them."""

import pytest

from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.scenario.resolver import resolve
from pqtls.testbed.stacks.quic import quic_obstacle

PAIR = {"kem": "x25519", "sig": "ed25519"}


def endings(scenario):
    return [cell.id.removeprefix("x25519-ed25519") for cell in scenario.cells]


@pytest.mark.parametrize(
    ("lines", "wanted"),
    [
        ("transport: QUIC", ["+quic"]),
        ("transports: tcp, quic", ["", "+quic"]),
        ("transports: [quic]\nretries: [off, on]", ["+quic", "+quic+retry-on"]),
        ("transports: [quic]\nretry: On", ["+quic+retry-on"]),
        ("transports: [quic]\nretry: true", ["+quic+retry-on"]),
        ("transports: [quic]\nretry: no", ["+quic"]),
        ("transports: [tcp, quic]\npadding: 3600", ["", "+quic+padding-3600B"]),
        ("transports: [quic]\npaddings: [0, 3.6kB]", ["+quic", "+quic+padding-3600B"]),
    ],
)
def test_a_file_gives_these_cells(tmp_path, lines, wanted):
    (tmp_path / "s.yaml").write_text(f"kems: [x25519]\nsigs: [ed25519]\n{lines}\n")
    assert endings(resolve(tmp_path / "s.yaml")) == wanted


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({"retry": "on"}, "Add --transport quic"),
        ({"padding": "2400B"}, "Add --transport quic"),
        ({"transport": "quic", "padding": "13kB"}, "12"),
        ({"transport": "udp"}, "quic"),
    ],
)
def test_what_cannot_be_meant_is_refused_with_the_remedy(flags, words):
    with pytest.raises(PqtlsError, match=words):
        resolve(**PAIR, **flags)


@pytest.mark.parametrize(("mtu", "runs"), [(1227, False), (1228, True)])
def test_quic_needs_room_for_a_datagram_of_1200_bytes(mtu, runs):
    (cell,) = resolve(**PAIR, transport="quic", link=[f"rtt=10ms,mtu={mtu}"]).cells
    assert (quic_obstacle(cell) == "") == runs
