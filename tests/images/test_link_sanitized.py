"""The emulator and the probe under ASan and UBSan."""

from dataclasses import replace

import pytest

from pqtls.testbed.engine.node import HOST, CommandError, Node
from pqtls.testbed.engine.toolbox import pack
from pqtls.testbed.link import Network
from tests.conftest import ROOT
from tests.support.link.behaviour import both_ways
from tests.support.link.containers import containers

pytestmark = pytest.mark.slow

BUILD = """tar -x -C /tmp && cd /tmp/images &&
make -f Makefile -f ../tests/support/link/harness.mk SANITIZE=1 BUILD=/tmp/bin harness >&2 &&
tar -c -C /tmp bin"""
# A report ends the program that makes it, but the emulator's last one has no reader.
ENVIRONMENT = ("PATH=/tmp/bin:/usr/sbin:/usr/bin", "ASAN_OPTIONS=log_path=/tmp/report")


@pytest.fixture(scope="module")
def nodes(image, checks_image):
    patterns = ("images/Makefile", "images/link/*", "images/meter/*", "tests/support/link/*.*")
    paths = [path for pattern in patterns for path in ROOT.glob(pattern)]
    sources = pack({str(path.relative_to(ROOT)): path.read_bytes() for path in paths})
    builder = ("docker", "run", "-i", "--rm", "--network=none", checks_image)
    programs = HOST.run(*builder, "sh", "-c", BUILD, stdin=sources)
    with containers(image) as lab:
        nodes = []
        for place in (lab.client, lab.server, lab.link):
            place.node.run("tar", "-x", "-C", "/tmp", stdin=programs)
            node = Node(place.node.name, (*place.node.prefix, "env", *ENVIRONMENT))
            nodes.append(replace(place, node=node))
        yield nodes


@pytest.mark.parametrize(
    "case",
    ["rate", "traffic", "jitter", "bursts", "classify", "seeds", "retries", "outages", "handovers"],
)
def test_the_model_does_what_the_parameters_say(nodes, case):
    assert nodes[2].node.run("model_test", case) == b""


def test_a_whole_calibration_trips_no_sanitizer(nodes):
    link = both_ways(delay_ms=20, jitter_ms=5, loss_percent=5, rate_kbit=200, mtu_bytes=9000)
    link = replace(link, down=replace(link.down, burst_ms=50))
    with Network(*nodes, "emulator") as network:
        network.apply(link, 1)
        assert network.calibrate(link).up.mtu_bytes == 9000
    for place in nodes:
        assert place.node.run("find", "/tmp", "-name", "report*") == b""


@pytest.mark.parametrize(
    "plan",
    ["", "1 999999999\n", "1 1\n0 512 40\n", "1 1\n0 0 35\n", "1 1\n0 0 1e9\n", "1 2\n0 0 40\n"],
)
def test_the_probe_refuses_a_malformed_plan(nodes, plan):
    with pytest.raises(CommandError, match=r"status 2.*(expected|out of range)"):
        nodes[0].node.run("pqtls-probe", "client", nodes[1].address, stdin=plan.encode())
