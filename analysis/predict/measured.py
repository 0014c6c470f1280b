"""The script of each unshaped cell of a run, from its median handshake."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pqtls.analysis.axes import settings_label
from pqtls.analysis.capture.tcp import Packet
from pqtls.analysis.csv_text import read_csv
from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.evidence import CAPTURE
from pqtls.analysis.predict.client_work import answering_ms, with_early_work
from pqtls.analysis.predict.excerpt import SAME_TIME_NS, Wanted, read_packets
from pqtls.analysis.predict.script import Script, flights_of
from pqtls.analysis.run_folder import HANDSHAKES, block_folders

Row = Mapping[Any, Any]

# An unshaped run keeps its cores warm. This is the model's one fitted figure: docs/predict.md.
WAKE_MS = 0.5

_NEEDED = (
    *("cell_id", "outcome", "warmup", "block", *Wanted._fields),
    *("client_hello_ms", "client_finish_ms", "client_cpu_ms"),
    *("hello_retry_bytes", "server_hello_bytes"),
    *("certificate_bytes", "certificate_verify_bytes", "server_finished_bytes"),
    *("client_certificate_bytes", "round_trips"),
)
# Older runs lack it, and have one certificate.
_OPTIONAL = ("certificates",)


class Measured(NamedTuple):
    script: Script
    # Whether it waited for acknowledgements on a real path, which then pass as computing.
    waited: bool


def measure(folder: Path, cells: Sequence[Row]) -> dict[str, Measured]:
    """By id, for these rows of the summary. One whose handshake had a hole is left out."""
    attempts = _median_attempts(folder, {cell["cell_id"] for cell in cells})
    scripts = dict(_scripts(folder, attempts))
    cells = [cell for cell in cells if cell["cell_id"] in scripts]
    alike = {cell["cell_id"]: (cell["sig"], settings_label(cell)) for cell in cells}
    least_ms: dict[tuple[str, str], float] = {}
    for cell_id, script in scripts.items():
        own_ms = answering_ms(script, attempts[cell_id])
        least_ms[alike[cell_id]] = min(own_ms, least_ms.get(alike[cell_id], own_ms))
    return {
        cell_id: Measured(
            with_early_work(script, attempts[cell_id], least_ms[alike[cell_id]]),
            attempts[cell_id]["round_trips"] > script.least_round_trips,
        )
        for cell_id, script in scripts.items()
    }


def _median_attempts(folder: Path, cell_ids: set[str]) -> dict[str, Row]:
    table = read_csv(folder / HANDSHAKES, {*_NEEDED, *_OPTIONAL}.__contains__)
    try:
        figures = table.drop(columns=["cell_id", "outcome"]).astype(float)
        timed = (figures["warmup"] == 0) & (table["outcome"] == "ok")
        timed &= table["cell_id"].isin(cell_ids)
        figures = figures[[*_NEEDED[2:], *figures.columns.intersection([*_OPTIONAL])]]
    except (KeyError, ValueError) as error:
        raise PqtlsError(
            f"{folder / HANDSHAKES} is damaged ({error}). `pqtls report --rebuild` makes it again "
            "from the evidence."
        ) from error
    ordered = figures.assign(cell_id=table["cell_id"])[timed].sort_values("connect_ms")
    # Of all attempts: one that lost its core during its hello would seem to have had no other work.
    after_hello = ordered["client_cpu_ms"] - ordered["client_hello_ms"]
    ordered["cpu_after_hello_ms"] = after_hello.groupby(ordered["cell_id"]).transform("median")
    groups = ordered.groupby("cell_id")["connect_ms"]
    middle = ordered[groups.cumcount() == (groups.transform("size") - 1) // 2]
    return {row["cell_id"]: row for row in middle.fillna(0).to_dict("records")}


def _scripts(folder: Path, attempts: Mapping[str, Row]) -> Iterator[tuple[str, Script]]:
    by_block = defaultdict(list)
    for attempt in attempts.values():
        by_block[int(attempt["block"])].append(attempt)
    blocks = {int(path.name): path for path in block_folders(folder)}
    for number, own in by_block.items():
        if number not in blocks:
            raise PqtlsError(
                f"{folder} lacks the evidence of block {number}, and a prediction needs its "
                "capture. Use the run's whole folder, or measure again."
            )
        wanted = [Wanted(*(attempt[name] for name in Wanted._fields)) for attempt in own]
        found = read_packets(blocks[number] / CAPTURE, wanted)
        for attempt, packets in zip(own, found, strict=True):
            if not packets or any(packet.in_order < packet.end for packet in packets):
                continue
            if finished := _server_finished(packets, attempt["client_finish_ms"]):
                retry = attempt["hello_retry_bytes"] > 0
                yield (
                    attempt["cell_id"],
                    Script(flights_of(packets, finished, retry), wake_ms=WAKE_MS),
                )


def _server_finished(packets: Sequence[Packet], client_finish_ms: float) -> int | None:
    """The table has its time, so the capture need not be decrypted again."""
    time_ns = packets[-1].time_ns - round(client_finish_ms * 1e6)
    off_ns, index = min(
        (abs(packet.time_ns - time_ns), index)
        for index, packet in enumerate(packets)
        if packet.new_bytes and not packet.from_client
    )
    return index if off_ns <= SAME_TIME_NS else None
