"""Starts a run's containers, the lab's from docker-compose.yml, and removes them.

This module loads no pandas, so that the engine can be at work while the rest of pqtls loads.
"""

import json
import re
from collections.abc import Collection, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Self

from pqtls.testbed.console import say
from pqtls.testbed.engine.compose import waiting_compose
from pqtls.testbed.engine.images.image import LAB, ensure_image
from pqtls.testbed.engine.node import HOST, CommandError, Node
from pqtls.testbed.engine.process import NetworkNode
from pqtls.testbed.engine.toolbox import (
    LEASE_LABEL,
    Toolbox,
    in_container,
    new_run_id,
    open_toolbox,
)

RUN_LABEL = "pqtls.run"
DEMO = "demo"  # The label of a plain `docker compose up`, which is the user's to remove.


@dataclass(frozen=True)
class DockerKind:
    """Docker's commands for one kind of object."""

    listing: tuple[str, ...]
    removal: tuple[str, ...]


CONTAINERS = DockerKind(("ps", "--all"), ("rm", "--force"))
NETWORKS = DockerKind(("network", "ls"), ("network", "rm"))
_LIVING = tuple(f"--filter=status={status}" for status in ("created", "running", "paused"))


def lab_services(*, shaped: bool) -> tuple[str, ...]:
    return ("client", "server", "link") if shaped else ("client", "server")


class Containers:
    """A toolbox, and these services of the lab. They start and end in the background.

    One thread makes every change. So a removal comes after the start, however early an error or
    Ctrl-C asks for it, and neither can be interrupted half way. Leaving the `with` block waits
    until all is gone.
    """

    def __init__(
        self, services: Sequence[str], image_name: str = LAB, files: int | None = None
    ) -> None:
        self._files = files
        self.image = ensure_image(image_name)
        self._compose = waiting_compose() if services else None
        self._run_id = self._compose.run_id if self._compose else new_run_id()
        self._services = services
        self._thread = ThreadPoolExecutor(1)
        self._opened = ExitStack()
        if self._compose:
            self._opened.callback(self._compose.close)
        self._to_remove: set[DockerKind] = set()
        self._emptied: Future[None] | None = None  # Done when the lab's containers are gone.

    def __enter__(self) -> Self:
        try:
            self._toolbox = self._thread.submit(self._start_toolbox)
            self._nodes = self._thread.submit(self._start_lab)
        except KeyboardInterrupt:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        with self._thread:
            self._thread.submit(self._close)

    def toolbox(self) -> Toolbox:
        return self._toolbox.result()

    def nodes(self) -> dict[str, NetworkNode]:
        """By service, as root."""
        self.toolbox()  # If that has failed, the lab was perhaps not begun.
        return self._nodes.result()

    def as_user(self, service: str, user: str) -> Node:
        return in_container(service, self._name(service), f"--user={user}")

    def clear_killed_runs(self) -> bool:
        """Removes what killed runs have left. Returns whether another run is at work."""
        cleared, alive = clear_leftovers()
        if cleared:
            say("Removed the containers that a killed run had left.")
        return bool(alive - {self._run_id})

    def stop_lab(self) -> None:
        """Begins to remove the lab, while the toolbox goes on decoding."""
        if not self._emptied:
            self._emptied = self._thread.submit(self._remove_once, CONTAINERS)
            self._thread.submit(self._remove_once, NETWORKS)

    def stop(self) -> None:
        """Begins to remove whatever is left. The toolbox is the lease, and outlasts the others."""
        self.stop_lab()
        assert self._emptied
        self._emptied.add_done_callback(self._stop_toolbox)

    def _start_toolbox(self) -> Toolbox:
        # Without its lease, another run would take the lab for a leftover.
        begin = self._begin_lab if self._compose else None
        toolbox = open_toolbox(self.image.tag, for_run=True, run_id=self._run_id, once_made=begin)
        return self._opened.enter_context(toolbox)

    def _stop_toolbox(self, _: object) -> None:
        if not self._toolbox.exception():
            self.toolbox().stop()

    def _begin_lab(self) -> None:
        assert self._compose
        self._compose.up(self.image.tag, self._services, self._files)
        self._to_remove = {CONTAINERS, NETWORKS}

    def _name(self, service: str) -> str:
        return f"pqtls-{self._run_id}-{service}"

    def _start_lab(self) -> dict[str, NetworkNode]:
        if not (self._compose and self._to_remove):
            return {}
        self._compose.wait()
        states = json.loads(HOST.run("docker", "inspect", *map(self._name, self._services)))
        nodes = {}
        for service, state in zip(self._services, states, strict=True):
            (network,) = state["NetworkSettings"]["Networks"].values()
            node = in_container(service, self._name(service))
            nodes[service] = NetworkNode(node, network["IPAddress"])
        return nodes

    def _remove_once(self, kind: DockerKind) -> None:
        if kind in self._to_remove:
            self._to_remove.remove(kind)
            _remove(kind, {self._run_id})

    def _close(self) -> None:
        with self._opened:
            self._remove_once(CONTAINERS)
            self._remove_once(NETWORKS)


def _labelled(label: str, *listing: str) -> dict[str, str]:
    """The label's value for each object that carries it, by the object's id."""
    form = "{{.ID}} {{.Labels}}"
    lines = HOST.run("docker", *listing, "--filter", f"label={label}", "--format", form)
    # Docker prints `a=1,b=2`. Podman prints `map[a:1 b:2]`, and has no `.Label` for a network.
    return dict(re.findall(rf"(?m)^(\w+).*[ ,\[]{re.escape(label)}[=:]([^\s,\]]*)", lines.decode()))


def labelled_runs() -> set[str]:
    """The ids of all runs that have a container or a network, living or not."""
    kinds = (CONTAINERS, NETWORKS)
    return {run for kind in kinds for run in _labelled(RUN_LABEL, *kind.listing).values()}


def _remove(kind: DockerKind, run_ids: Collection[str]) -> set[str]:
    """Returns the runs that had any."""
    runs = {key: run for key, run in _labelled(RUN_LABEL, *kind.listing).items() if run in run_ids}
    if runs:
        # Another run may be clearing the same leftovers. What stays, the next one clears.
        with suppress(CommandError):
            HOST.run("docker", *kind.removal, *runs)
    return set(runs.values())


def clear_leftovers() -> tuple[set[str], set[str]]:
    """Removes the labs of runs that were killed. Returns their ids, and those of live runs."""
    # A lab's network is made first and removed last. Labs are listed before leases, so that a run
    # that starts between the two looks is not taken for dead.
    labs = set(_labelled(RUN_LABEL, *NETWORKS.listing).values()) - {DEMO}
    alive = set(_labelled(LEASE_LABEL, "ps", "--all", *_LIVING).values())
    cleared: set[str] = set()
    if dead := labs - alive:
        # A network alone may be that of a run which is just ending.
        cleared = _remove(CONTAINERS, dead)
        _remove(NETWORKS, dead)
    return cleared, alive
