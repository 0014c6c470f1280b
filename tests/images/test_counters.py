"""Cycle counters on a CPU with two kinds of core. See tests/support/bench/hybrid.c."""

import json

import pytest

from pqtls.testbed.engine.docker import ensure_engine, is_older
from pqtls.testbed.experiments.bench.linux_host import PERFMON_SINCE
from tests.conftest import ROOT
from tests.support.bench.invented import write_rounds
from tests.support.provider.container import container

pytestmark = [pytest.mark.slow, pytest.mark.untimed]

# The folders of Linux's drivers, with the event numbers of Intel's and Arm's manuals.
CPUS = {
    "intel": (("cpu_core", "cpu_atom"), {"cpu-cycles": "0x3c", "instructions": "0xc0"}),
    "arm": (
        ("armv8_cortex_a55", "armv8_cortex_a76"),
        {"cpu_cycles": "0x0011", "inst_retired": "0x0008"},
    ),
}


@pytest.fixture(scope="module")
def box(checks_image):
    # As the bench's own container gets its counters.
    old = is_older(ensure_engine().version, (PERFMON_SINCE, 0))
    option = "--security-opt=seccomp=unconfined" if old else "--cap-add=PERFMON"
    with container(checks_image, option) as box:
        box.copy_in(ROOT, "images/bench", "tests/support/bench")
        box.script(
            "gcc -D_GNU_SOURCE -DPMUS='\"pmus\"' -fsanitize=address,undefined "
            "-Wl,--wrap=syscall -o hybrid tests/support/bench/hybrid.c images/bench/counters.c"
        )
        yield box


def counted(box, kinds, events):
    """The events that were opened, and the program's three figures for each piece of work."""
    script = "rm -rf pmus; mkdir -p pmus/software; "
    for cpu, kind in enumerate(kinds):
        script += f"mkdir -p pmus/{kind}/events; cd pmus/{kind}; echo {cpu} >cpus; "
        script += "".join(f"echo event={code} >events/{name}; " for name, code in events.items())
        script += f"echo {100 + cpu} >type; cd /tmp; "
    opened, *lines = box.script(f"{script}./hybrid").decode().splitlines()
    return set(opened.split()), [tuple(map(int, line.split())) for line in lines]


@pytest.mark.parametrize("maker", CPUS)
def test_work_is_counted_on_either_kind_of_core_and_across_a_move(box, maker):
    kinds, events = CPUS[maker]
    opened, pieces = counted(box, kinds, events)
    assert opened == {
        f"{kind}:{int(code, 0):#x}" for kind in (100, 101) for code in events.values()
    }
    assert len(pieces) == 4
    for cycles, spent_ns, uncounted_ns in pieces:
        # The task clock, unlike the CPU time, goes on while a hypervisor has the core.
        assert (cycles > 0.95 * spent_ns, uncounted_ns) == (True, 0)


def test_time_on_a_core_without_counters_shows_as_uncounted(box):
    _, pieces = counted(box, ("cpu",), {})
    assert [uncounted_ns > 0 for _, _, uncounted_ns in pieces] == [False, True, True, True]


def test_counters_that_never_move_are_given_as_the_reason(tmp_path):
    folder = write_rounds(tmp_path / "run", {"mlkem768": 20}, [1, 1])  # No call has cycles.
    host = json.loads((folder / "bench/bench.json").read_text())["hosts"]["local"]
    assert "its counters stood still" in host["counters_note"]
