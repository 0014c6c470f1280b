"""Starts the lab's containers from docker-compose.yml, and removes them."""

import json
from collections.abc import Collection, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.engine import Engine
from pqtls.testbed.nginx import FIRST_PORT
from pqtls.testbed.node import HOST, CommandError, Node
from pqtls.testbed.shaping import Station
from pqtls.testbed.toolbox import LEASE_LABEL, in_container

COMPOSE_FILE = Path(__file__).with_name("docker-compose.yml")
RUN_LABEL = "pqtls.run"
DEMO = "demo"  # The label of a plain `docker compose up`, which is the user's to remove.


@dataclass(frozen=True)
class Stations:
    """The lab's machines. A station's node is root there; `nginx` is the server, unprivileged."""

    client: Station
    server: Station
    link: Station | None
    nginx: Node
    first_server_port: int = FIRST_PORT  # The server listens on up to MAX_SITES from here.


def _start(engine: Engine, image: str, run_id: str, shaped: bool) -> Stations:
    services = ["client", "server", *(["link"] if shaped else [])]
    settings = {"RUN": run_id, "IMAGE": image, "COMMAND": "sleep infinity", "USER": "root"}
    variables = [f"PQTLS_{name}={value}" for name, value in settings.items()]
    try:
        Node("host", ("env", *variables)).run(
            *(*engine.compose, "--file", str(COMPOSE_FILE), "--project-name", f"pqtls-{run_id}"),
            *("--profile", "shaped", "up", "--detach", *services),
        )
    except CommandError as error:
        said = "\n".join(error.stderr.splitlines()[-5:])
        raise PqtlsError(
            f"Compose could not start the lab:\n{said}\n`pqtls doctor` checks the usual causes."
        ) from error
    names = {service: f"pqtls-{run_id}-{service}" for service in services}
    stations = {}
    for service, state in zip(
        services, json.loads(HOST.run("docker", "inspect", *names.values())), strict=True
    ):
        (network,) = state["NetworkSettings"]["Networks"].values()
        node = in_container(service, names[service])
        stations[service] = Station(node, network["IPAddress"])
    nginx = in_container("server", names["server"], "--user=nobody")
    return Stations(stations["client"], stations["server"], stations.get("link"), nginx)


def _labelled(label: str, *listing: str) -> dict[str, str]:
    """The label's value for each object that carries it, by the object's id."""
    form = f'{{{{.ID}}}} {{{{.Label "{label}"}}}}'
    lines = HOST.run("docker", *listing, "--filter", f"label={label}", "--format", form)
    return {line.split(" ")[0]: line.partition(" ")[2] for line in lines.decode().splitlines()}


def _remove(run_ids: Collection[str]) -> None:
    for listing, removal in (
        (("ps", "--all"), ("rm", "--force")),
        (("network", "ls"), ("network", "rm")),
    ):
        ids = [key for key, run in _labelled(RUN_LABEL, *listing).items() if run in run_ids]
        if ids:
            # Another run may be clearing the same leftovers. What stays, the next one clears.
            with suppress(CommandError):
                HOST.run("docker", *removal, *ids)


def clear_leftovers() -> tuple[set[str], set[str]]:
    """Removes the labs of runs that were killed. Returns their ids, and those of live runs."""
    # A lab's network is made first and removed last. Labs are listed before leases, so that a run
    # that starts between the two looks is not taken for dead.
    labs = set(_labelled(RUN_LABEL, "network", "ls").values()) - {DEMO}
    alive = set(_labelled(LEASE_LABEL, "ps").values())
    if dead := labs - alive:
        _remove(dead)
    return dead, alive


@contextmanager
def lab_containers(
    engine: Engine, image: str, run_id: str, background: Executor, *, shaped: bool
) -> Iterator[Future[Stations]]:
    """Starts the lab, and later removes it, without waiting for either.

    `background` must have one thread. Then the removal comes after the start, however early an
    error or Ctrl-C asks for it, and neither can be interrupted half way.
    """
    try:
        yield background.submit(_start, engine, image, run_id, shaped)
    finally:
        background.submit(_remove, {run_id})
