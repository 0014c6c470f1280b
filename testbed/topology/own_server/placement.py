"""Where an engine can put a client that captures, and whether a proxy then stands in its way."""

from dataclasses import dataclass

from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.engine.docker import Engine, is_older
from pqtls.testbed.scenario.values.address import as_ip

# Root, as only root gets an added capability. It can capture, and cannot change the network.
CAPTURING = ("--user=root", "--cap-add=NET_RAW", "--init")
HOST_NETWORK = ("--network=host",)
# From this version, rootless Docker's `host` is the real host's network, as Podman's always is. A
# container that only the user owns may not capture there.
REAL_HOST_NETWORK_SINCE = (29, 5)


@dataclass(frozen=True)
class Placement:
    options: tuple[str, ...]  # Of `docker run`.
    proxy: str = ""
    loopback_is_direct: bool = False
    # For when nothing answers on the container's loopback, which is then not this machine's.
    loopback_advice: str = ""

    def proxy_on(self, interface: str) -> str:
        """The name of what ends the TCP connections that leave by this interface, or nothing."""
        return "" if self.loopback_is_direct and interface == "lo" else self.proxy


def place_client(engine: Engine, host: str, port: int) -> Placement:
    advice = (
        f"Under {engine.proxy}, a container does not reach this machine at {host}. Give --server "
        "another address of this machine, and --server-name the certificate's name."
    )
    if not engine.rootless:
        return Placement((*HOST_NETWORK, *CAPTURING), engine.proxy, False, engine.proxy and advice)
    if not engine.is_podman and is_older(engine.version, REAL_HOST_NETWORK_SINCE):
        return Placement((*HOST_NETWORK, *CAPTURING), engine.proxy, True, advice)
    ip = as_ip(host)
    if not (ip.is_loopback if ip else host == "localhost"):
        # Podman gives the container this machine's own address.
        advice = f"Under {engine.proxy}, name a server on this machine as `localhost`."
        return Placement(CAPTURING, engine.proxy, False, advice)
    if engine.is_podman:  # pasta passes this port of the container's loopback to the machine's.
        return Placement((f"--network=pasta:-T,{port},-U,{port}", *CAPTURING), engine.proxy)
    raise PqtlsError(advice)
