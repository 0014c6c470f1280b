"""Three containers on a closed bridge, confined as the lab's are."""

import contextlib
import secrets

from pqtls.testbed.engine.node import HOST, Node
from pqtls.testbed.engine.process import NetworkNode
from pqtls.testbed.link import END_SYSCTLS, LINK_SYSCTLS
from pqtls.testbed.topology.lab_topology import LabNodes


@contextlib.contextmanager
def containers(image, mtu_bytes=9000):
    network = f"shaping-test-{secrets.token_hex(4)}"
    with contextlib.ExitStack() as stack:
        mtu = f"com.docker.network.driver.mtu={mtu_bytes}"
        HOST.run("docker", "network", "create", "--internal", "--opt", mtu, network)
        stack.callback(HOST.run, "docker", "network", "rm", network)
        nodes = []
        for role in ("client", "server", "link"):
            name = f"{network}-{role}"
            sysctls = LINK_SYSCTLS if role == "link" else END_SYSCTLS
            HOST.run(
                *("docker", "run", "--detach", "--init", "--name", name, "--network", network),
                *("--user=root", "--cap-drop=ALL", "--cap-add=NET_ADMIN", "--read-only"),
                *(f"--sysctl={key}={value}" for key, value in sysctls.items()),
                *(["--device=/dev/net/tun"] if role == "link" else []),
                *(["--cap-add=NET_RAW"] if role == "client" else []),
                *("--tmpfs=/tmp:exec,mode=1777", image, "sleep", "infinity"),
            )
            stack.callback(HOST.run, "docker", "rm", "--force", name)
            field = "{{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}"
            address = HOST.run("docker", "inspect", "--format", field, name).decode().strip()
            nodes.append(NetworkNode(Node(role, ("docker", "exec", "-i", name)), address))
        nginx = Node("server", ("docker", "exec", "-i", "--user=nobody", f"{network}-server"))
        yield LabNodes(*nodes, nginx)
