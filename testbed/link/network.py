"""The path between client and server."""

import contextlib
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from typing import Self

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.link import UNSHAPED, Calibration, Link
from pqtls.testbed.engine.node import CommandError
from pqtls.testbed.engine.process import NetworkNode, Shell
from pqtls.testbed.link import interfaces, probe
from pqtls.testbed.link.calibration import calibrate
from pqtls.testbed.link.emulator import Emulator
from pqtls.testbed.link.netem import Netem, can_shape

BACKENDS = (Netem.name, Emulator.name)


def backend_for(links: Iterable[Link]) -> str | None:
    """The backend that a run with these links must have, or None if either will do.

    One backend shapes all the links of a run, so that no difference between two is the backends'.
    """
    return None if all(map(can_shape, links)) else Emulator.name


class Network:
    """Shapes the path through `link`, which is None if no link will be shaped.

    `backend` None takes netem where the kernel has all that it needs, and else the emulator.
    Making a Network starts its programs; leaving its `with` block, or `close`, stops them.
    """

    real = False  # Whether the path has a delay of its own, to which a link is added.

    def __init__(
        self,
        client: NetworkNode,
        server: NetworkNode,
        link: NetworkNode | None,
        backend: str | None = None,
    ) -> None:
        if backend not in (None, *BACKENDS):
            raise PqtlsError(f"No link backend is called {backend!r}. Use netem or emulator.")
        self.capture_interface = client.interface
        self._via = link
        self._applied: tuple[Link, int] | None = None
        self._dropped = 0
        self._shared = False
        self._routes: dict[Shell, str] = {}
        self._shaper: Netem | Emulator | None = None
        with contextlib.ExitStack() as stack:
            self._shells = [
                stack.enter_context(contextlib.closing(Shell(node)))
                for node in (client, server, link)
                if node
            ]
            self._client, self._server = self._shells[:2]
            self._prepare()
            if link:
                self._shaper = self._start(self._shells[2], backend)
                stack.callback(_quietly, self._shaper.close)
            self._stack = stack.pop_all()
        self.backend = self._shaper.name if self._shaper else None
        self.seeded = self._shaper.seeded if self._shaper else None
        self.pauses()  # Starts the watching.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._stack.close()

    def apply(self, link: Link, seed: int, keep: Collection[int] = ()) -> None:
        """Make the path this link, with fresh states. Packets still on the old one are dropped.

        The states in `keep` stay on their old link, with their packets, until the next call.
        """
        self._applied = None
        if (mtu_bytes := max(link.up.mtu_bytes, link.down.mtu_bytes)) > self._mtu_bytes:
            raise PqtlsError(
                f"The link {link.name} has an MTU of {mtu_bytes} bytes, but the lab's network "
                f"carries only {self._mtu_bytes}. Ask for a smaller one."
            )
        if link.shaped:
            if not self._shaper:
                raise PqtlsError(f"The link {link.name} needs the lab's link container running.")
            self._shaper.apply(link, seed, keep)
        self._steer(link)
        self._applied = (link, seed)

    def share(self, cpus: Sequence[int]) -> None:
        """From the next `apply` on, all connections share one state, and so one rate and queue.

        The emulator then keeps to these CPUs. Packets that the host drops are no longer an error:
        the load overloads it on purpose, and they show in the latency.
        """
        self._shared = True
        if self._shaper:
            self._shaper.share(cpus)

    def check(self) -> None:
        """Raise if the link has failed, or has dropped packets that it was not asked to."""
        if not (self._shaper and self._applied and self._applied[0].shaped):
            return
        dropped = self._shaper.stray_drops()
        before, self._dropped = self._dropped, self._interface_drops()
        if (dropped := dropped + self._dropped - before) and not self._shared:
            raise PqtlsError(
                f"The host dropped {dropped} packets that the link {self._applied[0].name} was not "
                "asked to drop, because it could not keep up. Use fewer lanes, or a quieter host."
            )

    @property
    def takes_seeds(self) -> bool:
        """Whether the link as it stands draws each connection's losses from a seed of its own."""
        if not (self._applied and self.backend == Emulator.name):
            return False
        link = self._applied[0]
        return link.lossy or bool(link.up.jitter_ms or link.down.jitter_ms)

    def pauses(self) -> str:
        """What `pqtls-pulse` prints in the link's container. No pause of it holds netem up."""
        return self._shells[2].run("pqtls-pulse") if self.backend == Emulator.name else ""

    def calibrate(self, link: Link) -> Calibration:
        """Measure the link last applied, and raise unless it is `link`. Leaves its states fresh."""
        if not self._applied:
            raise PqtlsError(f"The link {link.name} must be applied before it is calibrated.")
        applied, seed = self._applied
        shaper = self._shaper if applied.shaped else None

        def reshape(attempt: int | None) -> None:
            if shaper:
                shaper.apply(UNSHAPED if attempt is None else applied, seed + (attempt or 0))

        try:
            result = calibrate(self._client, self._server, link, reshape, real=self.real)
        except PqtlsError:
            _quietly(lambda: reshape(0))
            raise
        reshape(0)
        if not shaper:
            return result
        # What the probe's own traffic overflowed is no fault of the next block.
        shaper.stray_drops()
        self._dropped = self._interface_drops()
        unseeded = "This kernel's netem takes no seed (Linux 6.6 does), so loss does not repeat."
        notes = result.notes if shaper.seeded else (*result.notes, unseeded)
        return replace(result, backend=shaper.name, seeded=shaper.seeded, notes=notes)

    def play(
        self, up: list[probe.Planned], down: list[probe.Planned], linger_s: float
    ) -> tuple[probe.Recording, probe.Recording]:
        """Send any plan of packets over the link as it stands."""
        return probe.play(self._client, self._server, up, down, linger_s)

    def _prepare(self) -> None:
        devices = {shell: shell.device(shell.place.interface) for shell in self._shells}
        self._mtu_bytes: int = min(device["mtu"] for device in devices.values())
        self._dropped = sum(d["stats64"]["tx"]["dropped"] for d in devices.values())
        for shell in self._shells:
            interfaces.switch_offloads_off(shell, shell.place.interface)
            # Permanent neighbours: no handshake ever waits for ARP.
            neighbours = (
                f"neigh replace {other.place.address} lladdr {device['address']} "
                f"dev {shell.place.interface} nud permanent"
                for other, device in devices.items()
                if other is not shell
            )
            shell.batch("ip", neighbours)

    def _steer(self, link: Link) -> None:
        via = f"via {self._via.address} " if self._via and link.shaped else ""
        for shell, peer, out, back in (
            (self._client, self._server, link.up, link.down),
            (self._server, self._client, link.down, link.up),
        ):
            hop = f"{via}dev {shell.place.interface}"
            self._set_route(shell, interfaces.route(link, out, back, peer.place.address, hop), link)

    def _set_route(self, shell: Shell, route: str, link: Link, prefix: Sequence[str] = ()) -> None:
        if self._routes.get(shell) != route:
            interfaces.set_route(shell, route, link.congestion, prefix)
            self._routes[shell] = route

    def _start(self, shell: Shell, backend: str | None) -> Netem | Emulator:
        if backend != Emulator.name:
            try:
                return Netem(shell, self._client.place, self._server.place)
            except CommandError as error:
                if backend == Netem.name:
                    raise PqtlsError(
                        f"This kernel cannot shape with netem ({error}). Load sch_netem, sch_prio "
                        "and cls_u32 on the host, or use the emulator."
                    ) from error
        return Emulator(shell, self._client.place, self._mtu_bytes)

    def _interface_drops(self) -> int:
        """A veth counts a packet as dropped when the kernel's backlog has no room for it."""
        devices = (shell.device(shell.place.interface) for shell in self._shells)
        return sum(device["stats64"]["tx"]["dropped"] for device in devices)


def _quietly(tidy: Callable[[], None]) -> None:
    """Tidy up where the container may be gone already, without hiding the error that led here."""
    with contextlib.suppress(PqtlsError):
        tidy()
