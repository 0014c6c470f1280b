"""The running lab: turns a plan into a block of evidence."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from pqtls.analysis.evidence import SERVER_LOG, BatchNote, Block
from pqtls.testbed.client import Client
from pqtls.testbed.console import warn
from pqtls.testbed.ends import Ends, Setup, setup_of
from pqtls.testbed.manifest import now
from pqtls.testbed.nginx import MAX_SITES, Nginx
from pqtls.testbed.node import CRASHES, CommandError
from pqtls.testbed.schedule import Batch
from pqtls.testbed.shaping import Network


class Lab:
    def __init__(
        self, client: Client, network: Network, server: Nginx, ends: Mapping[Setup, Ends]
    ) -> None:
        self.network = network
        self._client = client
        self._server = server
        self._ends = ends
        sites = list(dict.fromkeys(pair.server for pair in ends.values()))
        if len(sites) <= MAX_SITES:
            server.serve(sites)

    def measure(
        self,
        plan: Sequence[Batch],
        seed: int,
        folder: Path,
        progress: Callable[[int], None] = lambda _: None,
    ) -> Block:
        """Runs the plan's first batches, as many as fill a block, and writes their evidence."""
        link = plan[0].cell.link
        ends = [self._ends[setup_of(batch.cell)] for batch in plan]
        self._server.serve([pair.server for pair in ends])
        self.network.apply(link, seed)
        ports = [self._server.ports[pair.server] for pair in ends]
        started, crash = now(), ""
        entries = list(zip(plan, (pair.client for pair in ends), ports, strict=True))
        way = self.network.capture_interface, max(link.up.mtu_bytes, link.down.mtu_bytes)
        try:
            totals = self._client.run(*way, entries, folder, progress)
        except CommandError as error:
            if not (crash := CRASHES.get(error.status, "")):
                raise
            warn(f"The client crashed ({crash}). Its block is measured again, in parts.")
            if len(plan) > 1:
                return self.measure(plan[: len(plan) // 2], seed, folder, progress)
            # With a group that it must refuse, the client leaves the evidence of one failure.
            refused = (plan[0], replace(ends[0].client, group="none"), ports[0])
            totals = self._client.run(*way, [refused], folder, progress)
        with ThreadPoolExecutor(1) as pool:
            checked = pool.submit(self.network.check)
            server_cpu_s, log = self._server.report()
            checked.result()
        (folder / SERVER_LOG).write_text(log, encoding="utf-8")
        notes = [
            BatchNote(
                cell_id=batch.cell.id,
                server_port=port,
                server_group=pair.server.group,
                server_refusal=self._server.refused.get(pair.server, ""),
                certificate=pair.server.chain.fingerprint,
                host_name=pair.client.host_name,
                lanes=batch.pace.lanes,
                gap_ms=round(batch.pace.gap_ms, 3),
                timeout_s=round(batch.pace.timeout_s, 3),
                client_crash=crash,
                certificate_bytes=pair.certificate_bytes,
                client_certificate_bytes=pair.client_certificate_bytes,
            )
            for batch, pair, port in zip(plan[: totals.batches], ends, ports, strict=False)
        ]
        return totals.block(link.name, seed, started, server_cpu_s, notes)
