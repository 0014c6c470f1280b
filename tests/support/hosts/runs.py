"""What the tests of runs between the two hosts share."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

from tests.support.product import wait_for


def hosts_file(rig, folder, server="", both=""):
    path = folder / "hosts.yaml"
    path.write_text(
        f"client: {{ssh: pi@pi-client, address: {rig.client.measured_address}}}\n"
        f"server: {{ssh: pi@pi-server, address: {rig.server.measured_address}, {server}}}\n{both}"
    )
    return path


def states(rig):
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(lambda host: host.snapshot(), (rig.client, rig.server)))


def idle(host):
    """It has no container, and no command that waits for one."""
    return not host.run("sh", "-c", "docker ps --all --quiet; pgrep -f '^docker exec'; true")


@contextlib.contextmanager
def left_as_found(rig):
    before = states(rig)
    yield
    wait_for(lambda: idle(rig.client) and idle(rig.server))
    assert states(rig) == before
