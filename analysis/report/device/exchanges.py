"""Whole handshakes and suites, with what the advice needs to know of them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pqtls.analysis.model.link import Link
from pqtls.analysis.model.manifest import CellNote, HostNote, Manifest
from pqtls.analysis.model.published_names import published_family
from pqtls.analysis.predict.measured import Measured
from pqtls.analysis.report.cells import Cell, about_pair
from pqtls.analysis.report.device.names import KINDS, LAST, Names
from pqtls.analysis.report.device.rows import (
    Row,
    amount,
    doubts,
    duration,
    margin,
    sound,
    spans,
    state_of,
    time_of,
)
from pqtls.analysis.tables.results import Run

LAB_CPU = "client_cpu_ms_p50"
USUAL_PAIRS = ("x25519 × ecdsap256", "X25519MLKEM768 × ecdsap256", "mlkem768 × mldsa65")


class Replay(NamedTuple):
    measured: Measured
    links: Sequence[Link]  # Those that the page offers.


class LabCell(NamedTuple):
    run: Run
    note: CellNote
    cell: Cell
    replay: Replay | None = None

    @property
    def manifest(self) -> Manifest:
        return self.run.manifest


def about_halves(row: Row, names: Names) -> Row:
    halves = [half for kind in KINDS if (half := names.find(kind, row[kind]))]
    places = [names.prominence(kind, row[kind]) for kind in KINDS]
    shown, status_of = names.shown, names.catalogue.status_of_half
    return about_pair(names.catalogue, row["kem"], row["sig"]) | {
        **names.together(*filter(None, (row["kem"], row["sig"], row.get("aead")))),
        "classical": [shown(half.name) for half in halves if half.status == "classical"],
        "superseded": [shown(half.name) for half in halves if status_of(half) == "superseded"],
        "caveats": [(shown(half.name), half.caveat) for half in halves if half.caveat],
        "prominence": sum(places),
    }


def _exchange(row: Row, names: Names) -> Row:
    about = about_halves(row, names)
    sent, received = row["sent_bytes"], row["received_bytes"]
    stack, heap = row["stack_bytes"], row["heap_bytes"]
    # In a row of both sides, each column is already the total.
    moved = None if None in (sent, received) else sent + received * (row["side"] != "both")
    return {
        **row,
        **about,
        **state_of([row]),
        **{"label": about["name"] + (doubts(row) if row["n"] else ""), "size_bytes": moved},
        **{"time_us": row["median_us"], "order": row["median_us"]},
        **margin(row),
        **spans(row),
        "memory_bytes": None if None in (stack, heap) else stack + heap,
    }


def _spread_out(rows: list[Row]) -> list[Row]:
    """A small chart takes the usual pairs, then those that bring a new family, then a new name."""
    seen, turns = set[str](), dict[str, int]()
    for row in sorted(rows, key=lambda row: row["prominence"]):
        families = {f"{kind} family {row[f'{kind}_family']}" for kind in KINDS}
        names = {row["kem"], row["sig"], row.get("aead", "")}
        turn = (
            0 if row["ids"] in USUAL_PAIRS else 1 if families - seen else 2 if names - seen else 3
        )
        turns.setdefault(row["name"], turn)
        seen |= families | names
    return [row | {"prominence": turns[row["name"]] * 2 * LAST + row["prominence"]} for row in rows]


def _lab_cells(host: HostNote, lab: Sequence[LabCell]) -> dict[str, Cell]:
    """By pair: the plain handshake of a client with this CPU, unshaped and unflagged if it can."""

    def processor(each: HostNote) -> tuple[object, ...]:
        return each.cpu, each.architecture, bool(each.emulated)

    cells = [
        cell
        for manifest, cell in ((each.manifest, each.cell) for each in lab)
        # A bench uses the bundled provider. Only another one has a checksum.
        if not manifest.providers["client"].sha256
        if cell["in_lab"] and host.cpu and processor(manifest.hosts["client"]) == processor(host)
        if cell["outcome"] == "ok" and cell["variant"] == "plain" and cell.get(LAB_CPU)
    ]
    cells.sort(key=lambda cell: (bool(cell["flags"]), cell["link"] != "none"))
    return {cell["pair"]: cell for cell in reversed(cells)}


def handshakes(
    rows: Sequence[Row], host: HostNote, lab: Sequence[LabCell], names: Names
) -> list[Row]:
    cells, found = _lab_cells(host, lab), []
    for row in rows:
        exchange = _exchange(row, names)
        parts = (row["kem_us"], row["sig_us"])
        more: Row = {"primitives_us": None if None in parts else sum(parts)}
        more |= dict.fromkeys(("lab_us", "lab"))
        if row["side"] == "client" and (cell := cells.get(exchange["ids"])):
            more["lab_us"] = 1000 * cell[LAB_CPU]
            source = (f"run {cell['run_label']}", f"link {cell['link']}", cell["flags"])
            more["lab"] = ", ".join(filter(None, source))
        found.append(exchange | more)
    return _spread_out(found)


def primitives(all_handshakes: Sequence[Row]) -> Iterator[Row]:
    for row in sound(all_handshakes):
        if row["primitives_us"] is not None:
            text = f"{duration(row['primitives_us'], row['digits'])} of {time_of(row)}"
            lab = row["lab_us"] and f"lab: {duration(row['lab_us'])}"
            yield row | {"text": text, "lab_text": lab}


def suites(rows: Sequence[Row], names: Names) -> list[Row]:
    found = [_exchange(row, names) for row in rows]
    for row in sound(found):
        size = [amount(row["size_bytes"])] if row["size_bytes"] else []
        row["kem_family_name"] = published_family(row["kem_family"])
        row["text"] = " · ".join([time_of(row), *size])
    return _spread_out(found)
