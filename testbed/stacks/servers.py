"""Chooses a cell's server stack, and runs the stacks in the server's container."""

import json
from collections.abc import Collection, Container, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import count
from pathlib import Path

from pqtls.analysis.model.axes import Settings
from pqtls.analysis.model.mode import Mode
from pqtls.analysis.store.evidence import SERVER_COLUMNS, SERVER_LOG, SERVER_RECORD, Served
from pqtls.testbed.engine.node import CommandError, Node
from pqtls.testbed.engine.process import Program
from pqtls.testbed.engine.toolbox import pack
from pqtls.testbed.stacks.nginx import NGINX
from pqtls.testbed.stacks.others.modules import MODULES
from pqtls.testbed.stacks.others.server import module_server
from pqtls.testbed.stacks.s_server import S_SERVER
from pqtls.testbed.stacks.server import ServerConfig, ServerStack

ON_OPENSSL = (NGINX, S_SERVER)
ON_MODULES = {stack: module_server(stack) for stack in MODULES}
SERVERS = (*ON_OPENSSL, *ON_MODULES.values())


@cache
def _first_with(mode: Mode) -> ServerStack:
    return next(each for each in ON_OPENSSL if dict(mode.features).keys() <= each.features)


def server_for(settings: Settings) -> ServerStack:
    return ON_MODULES.get(settings.server_stack) or _first_with(settings.mode)


@dataclass(frozen=True)
class Usage:
    """Of all servers so far, as images/meter/from_outside.c reads it."""

    at_us: int
    idle_us: int  # These three are their cores'.
    interrupts_us: int
    stolen_us: int
    cpu_ns: int
    memory_bytes: int
    yardstick_ns: int


@dataclass(frozen=True)
class ServerReport:
    log: str
    served: Sequence[Served]
    pauses: str  # What `pqtls-pulse` printed.

    @property
    def cpu_s(self) -> float:
        return sum({each.client_port: each.cpu_ns for each in self.served}.values()) / 1e9


def write_reports(folder: Path, reports: Sequence[ServerReport], ports: Container[int]) -> None:
    """Leaves the servers' evidence of the connections from these ports in a block's folder."""
    rows = (row for report in reports for row in report.served if row.client_port in ports)
    record = "".join(",".join(map(str, row)) + "\n" for row in (SERVER_COLUMNS, *rows))
    for name, text in (
        (SERVER_LOG, "".join(each.log for each in reports)),
        (SERVER_RECORD, record),
    ):
        (folder / name).write_text(text, encoding="utf-8")


class Servers:
    def __init__(
        self,
        node: Node,
        address: str,
        first_port: int,
        modules: Mapping[str, bytes] = {},
        cpus: Sequence[int] = (),
    ) -> None:
        """`modules` are by their files' names. With `cpus`, they are set up for load on those."""
        self._cpus = ",".join(map(str, cpus))
        self._usage: Program | None = None
        self._modules = modules
        self.ports: dict[ServerConfig, int] = {}
        self.refused: dict[ServerConfig, str] = {}  # With what the server said as it did not start.
        self._node = node
        self._address = address
        self._first_port = first_port
        self._sent: set[str] = set()
        self._half_line = ""  # Of the meter, if a server was writing it during the last report.
        self._reporter: Program | None = None

    def place(self, configs: Collection[ServerConfig]) -> None:
        """Gives these their ports, for the next start."""
        self.ports = dict(zip(dict.fromkeys(configs), count(self._first_port)))

    def start(self) -> None:
        """It must then be closed."""
        try:
            self._start(list(self.ports))
        except CommandError as error:
            if "Address already in use" in error.stderr:  # The host's fault, and no config's.
                raise
            self._start([])  # If this fails too, no config is to blame.
            self._find_refused(list(self.ports))
            self._start(list(self.ports))

    def report(self) -> ServerReport:
        """Of the time since the last one."""
        assert self._reporter
        files = self._reporter.ask_for_files("\n")
        texts = {name: content.decode(errors="replace") for name, content in files.items()}
        log = "".join(server.read_log(texts) for server in SERVERS)
        *lines, self._half_line = (self._half_line + texts[SERVER_RECORD]).split("\n")
        served = [Served(*map(int, line.split(","))) for line in lines]
        return ServerReport(log, served, texts["pauses.txt"])

    def usage(self, *, memory: bool = False) -> Usage:
        """Under load."""
        command = ("taskset", "--cpu-list", self._cpus, "pqtls-usage")
        self._usage = self._usage or Program(self._node, *command, title="The server's meter")
        return Usage(**json.loads(self._usage.ask("memory\n" if memory else "\n")))

    def close(self) -> None:
        """The servers themselves end with their container."""
        self._end_reporter()
        usage, self._usage = self._usage, None
        if usage:
            usage.kill()

    def _end_reporter(self) -> None:
        reporter, self._reporter = self._reporter, None
        if reporter:
            reporter.kill()

    def _start(self, configs: Sequence[ServerConfig]) -> None:
        texts = {server.config_file: "" for server in SERVERS}
        pems = dict(self._modules)
        for config in (each for each in configs if each not in self.refused):
            server, address = server_for(config.settings), f"{self._address}:{self.ports[config]}"
            texts[server.config_file] += server.config(config, address)
            pems |= config.files
        sizes = {config.settings.response_bytes for config in configs}
        texts["sizes"] = "".join(f"{size}\n" for size in sizes)
        texts["cores"] = self._cpus and f"{self._cpus}\n"
        files = {name: pem for name, pem in pems.items() if name not in self._sent}
        files |= {name: text.encode() for name, text in texts.items()}
        archive = pack(files)
        self._end_reporter()
        self._reporter = Program(
            self._node,
            "pqtls-serve",
            "stay",
            str(len(archive)),
            title="The server",
            patience_s=None,
        )
        self._reporter.ask(archive)
        self._sent |= pems.keys()
        self._half_line = ""

    def _find_refused(self, configs: Sequence[ServerConfig]) -> None:
        """One bad port stops a server from starting. Halving finds it, so the others can run."""
        try:
            self._start(configs)
        except CommandError as error:
            if len(configs) == 1:
                self.refused[configs[0]] = error.stderr
            else:
                self._find_refused(configs[: len(configs) // 2])
                self._find_refused(configs[len(configs) // 2 :])
