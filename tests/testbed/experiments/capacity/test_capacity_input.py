"""What `pqtls capacity` refuses before it starts anything, and where it puts the two ends."""

import pytest

from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.experiments.capacity.plan import for_load, load_obstacle, read_settings
from pqtls.testbed.scenario.resolver import resolve
from pqtls.testbed.topology.placement import Cpus, place
from tests.support.command import pqtls

PAIR = ("--kem", "x25519", "--sig", "ecdsap256")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--server", "localhost:443"), "only the lab's own server"),
        (("--cores", "0"), "--cores: '0' is not a whole number from 1"),
        (("--p99", "100"), "Write 100ms or 100s"),
        (("--p99", "2h"), "from 1ms to 60s"),
        (("--rate", "10.000"), "two readings"),
        (("--resumed", "0.6"), "60% if it is a fraction"),
        (("--resumed", "140%"), "at most 100%"),
        (("--expect", "connect_ms_p50<5"), "capacity.csv has no column"),
        (("--expect", "limited_by=sever"), "server"),
    ],
)
def test_bad_input_is_refused_with_its_remedy(flags, message, tmp_path):
    assert message in pqtls("capacity", *PAIR, *flags, status=2, cwd=tmp_path).stderr
    assert not any(tmp_path.iterdir())


def test_a_scenario_file_cannot_point_the_load_at_a_server(tmp_path):
    (file := tmp_path / "own.yaml").write_text("server: localhost:443\n")
    assert "only the lab's own server" in pqtls("capacity", file, status=2).stderr


def test_the_settings_take_their_units():
    settings = read_settings("2 cores", "0.5s", "1min")
    assert (settings.cores, settings.p99_ms, settings.budget_s) == (2, 500, 60)


def test_a_resumed_share_adds_each_cells_twin_once():
    scenario = resolve(kem="x25519", sig="ed25519", mode="full,mutual,resumed,early-data")
    modes = [str(cell.mode) for cell in for_load(scenario, None, resumed=True).cells]
    assert modes == ["full", "resumed", "mutual", "mutual+resumed", "early-data"]


@pytest.mark.parametrize(
    "axis", [{"transport": "quic"}, {"client": "go"}, {"mode": "compressed"}, {"response": "5MB"}]
)
def test_what_the_generator_cannot_do_is_unsupported(axis):
    assert load_obstacle(resolve(kem="x25519", sig="ed25519", **axis).cells[0])
    assert not load_obstacle(resolve(kem="x25519", sig="ed25519").cells[0])


PLAIN = Cpus("a", {cpu: cpu for cpu in range(4)})
NEIGHBOURS = Cpus("a", {cpu: cpu // 2 * 2 for cpu in range(8)})  # 0 and 1 are one core.
HALVES = Cpus("a", {cpu: cpu % 4 for cpu in range(8)})  # 0 and 4 are.


@pytest.mark.parametrize(
    ("client", "server", "cores", "expected"),
    [
        (PLAIN, PLAIN, 1, ((0,), (1, 2, 3), False)),
        (PLAIN, PLAIN, 3, ((0, 1, 2), (3,), False)),
        (NEIGHBOURS, NEIGHBOURS, 2, ((0, 2), (4, 5, 6, 7), False)),
        (HALVES, HALVES, 2, ((0, 1), (2, 3, 6, 7), False)),
        (HALVES, HALVES, 4, ((0, 1, 2, 3), (4, 5, 6, 7), True)),
        (Cpus("b", PLAIN.cores), PLAIN, 4, ((0, 1, 2, 3), (0, 1, 2, 3), False)),
    ],
)
def test_the_ends_get_whole_cores_of_their_own_where_there_are_enough(
    client, server, cores, expected
):
    cpus, shared = place(client, server, cores)
    assert (cpus.server, cpus.generator, shared) == expected


def test_one_machine_must_leave_the_generator_a_cpu():
    with pytest.raises(PqtlsError, match="Give --cores 3 or less, or use --hosts"):
        place(PLAIN, PLAIN, 4)
