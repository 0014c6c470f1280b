"""Which CPUs the server and the load generator get, so that neither takes from the other."""

from collections.abc import Mapping
from dataclasses import dataclass

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.capacity import Placement
from pqtls.analysis.model.plural import counted
from pqtls.testbed.engine.node import Node

GENERATOR_CPUS_A_CORE = 4  # More would mostly idle.
SHARED_CORE = (
    "The host has too few physical cores, so one of the server's CPUs is a hyperthread beside "
    "another busy one. Such a CPU does less than a whole core."
)
_ASK = """cat /proc/sys/kernel/random/boot_id
sed -n 's/^Cpus_allowed_list:\\s*//p' /proc/self/status
cat /sys/devices/system/cpu/cpu*/topology/thread_siblings_list 2>/dev/null || true
"""


@dataclass(frozen=True)
class Cpus:
    """Those that a container may use."""

    kernel: str  # Two containers with the same one share their CPUs.
    cores: Mapping[int, int]  # For each CPU, the first of its physical core.


def _numbers(text: str) -> list[int]:
    """Of a list such as 0-3,8."""
    spans = [part.split("-") for part in text.split(",")]
    return [cpu for span in spans for cpu in range(int(span[0]), int(span[-1]) + 1)]


def read_cpus(node: Node) -> Cpus:
    kernel, allowed, *siblings = node.run("sh", "-c", _ASK).decode().split()
    cores = {cpu: min(core) for core in map(_numbers, siblings) for cpu in core}
    return Cpus(kernel, {cpu: cores.get(cpu, cpu) for cpu in _numbers(allowed)})


def _whole_cores_first(cpus: Mapping[int, int]) -> list[int]:
    def place_in_core(cpu: int) -> int:
        return sum(other < cpu and core == cpus[cpu] for other, core in cpus.items())

    return sorted(cpus, key=lambda cpu: (place_in_core(cpu), cpu))


def check_cores(cores: int, cpus: int, with_generator: bool) -> None:
    """`cpus` are those of the server's host."""
    if cores > (most := cpus - with_generator):
        fewer = f"Give --cores {most}{' or less' * (most > 1)}, or use" if most else "Use"
        raise PqtlsError(
            f"--cores {cores} is too many: the server's host has {counted(cpus, 'CPU')} for the "
            f"lab{', and the load generator needs one of its own' * with_generator}. {fewer} "
            "--hosts to put the server on another machine."
        )


def place(client: Cpus, server: Cpus, cores: int) -> tuple[Placement, bool]:
    """Also says whether any of the server's CPUs shares its physical core with a busy one."""
    together = client.kernel == server.kernel
    check_cores(cores, len(server.cores), together and client.cores.keys() <= server.cores.keys())
    own = _whole_cores_first(server.cores)[:cores]
    free = {cpu: core for cpu, core in client.cores.items() if not (together and cpu in own)}
    if not free:
        raise PqtlsError("The server takes all of the client's CPUs. Give the hosts other `cores`.")
    taken = {server.cores[cpu] for cpu in own}
    apart = {cpu: core for cpu, core in free.items() if not (together and core in taken)}
    generator = _whole_cores_first(apart or free)[: GENERATOR_CPUS_A_CORE * cores]
    return Placement(tuple(sorted(own)), tuple(sorted(generator))), len(taken) < cores or not apart
