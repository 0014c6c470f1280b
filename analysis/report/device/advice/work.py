"""Work that is no handshake: one operation of one algorithm, with a key that the device keeps."""

from collections.abc import Iterator, Sequence
from math import ceil

from pqtls.analysis.model.bench import BenchHost, Chip
from pqtls.analysis.predict.device.operations import tail_of
from pqtls.analysis.predict.device.radio import frame_counts
from pqtls.analysis.predict.device.steps import misfit_text
from pqtls.analysis.report.cells import grouped, is_standard
from pqtls.analysis.report.device.costs import SENT, operations_of, summed, summed_time
from pqtls.analysis.report.device.names import Names
from pqtls.analysis.report.device.rows import Row, margin, sound, state_of

# Each operation, and whether the device sends its signature or ciphertext, or else receives it.
SENDS = {"verify": False, "sign": True, "decaps": False, "encaps": True}


def other_work(operations: Sequence[Row], host: BenchHost, names: Names) -> Iterator[Row]:
    """With the default code, at each size of message that was measured."""
    rows = [row for row in sound(operations) if row["kind"] in SENT and row["in_tls"]]
    for (kind, name), group in grouped(rows, "kind", "algorithm").items():
        sizes = {
            column: next((row[column] for row in group if row[column]), None)
            for column in ("public_key_bytes", SENT[kind])
        }
        reading = [row for row in group if row["operation"] == "import"]
        for row in (row for row in group if row["operation"] in SENDS):
            parts = [row]
            if "import" in operations_of(row["operation"], row["implementation"]):
                if not reading:
                    continue
                parts += reading
            yield {
                **_about(kind, name, names),
                **{"work": row["operation"], "key_bytes": sizes["public_key_bytes"]},
                **{column: row[column] for column in ("outcome", "message_bytes", "code")},
                **_traffic(row[SENT[kind]] or sizes[SENT[kind]], SENDS[row["operation"]], host),
                **_costs([part | margin(part) for part in parts], host),
            }


def _about(kind: str, name: str, names: Names) -> Row:
    """As `exchanges.about_halves` has it for a pair."""
    found = names.find(kind, name)
    status = found and names.catalogue.status_of_half(found)
    return names.about(kind, name) | {
        "standard": bool(found and is_standard(found)),
        **{word: [names.shown(name)] * (status == word) for word in ("classical", "superseded")},
        "caveats": [(names.shown(name), found.caveat)] if found and found.caveat else [],
    }


def _traffic(size_bytes: float | None, sends: bool, host: BenchHost) -> Row:
    radio = host.radio_uj_per_byte
    size_bytes = size_bytes and ceil(size_bytes)  # The median of sizes that vary may end in .5.
    return frame_counts(size_bytes) | {
        "size_bytes": size_bytes,
        "sent_bytes": size_bytes if sends else 0,
        "received_bytes": 0 if sends else size_bytes,
        "radio_estimate_uj": size_bytes and radio and radio * size_bytes,
    }


def _costs(parts: Sequence[Row], host: BenchHost) -> Row:
    """The operation comes first, and then the reading of its key, which stays on the heap."""
    own, once = parts[0], [(part, 1) for part in parts]
    tails = [tail_of(part, bool(host.chip)) for part in parts]
    tails_us = [tail.time_us for tail in tails if tail.time_us]
    stacks, heap = [part["stack_bytes"] for part in parts], summed(once, "heap_bytes")
    memory = None if None in stacks or heap is None else max(stacks) + heap
    bases = {part["energy_basis"] for part in parts}
    return {
        **summed_time(once),
        **state_of(parts),
        "tail_us": round(sum(tails_us), 4) if len(tails_us) == len(tails) else None,
        "tail_basis": tails[0].basis,
        "tail_sure": all(tail.sure for tail in tails),
        **{column: summed(once, column) for column in ("mean_us", "energy_uj")},
        "energy_basis": bases.pop() if len(bases) == 1 else "estimate",
        **(_room(own, host.chip) if host.chip else {"memory_bytes": memory}),
    }


def _room(row: Row, chip: Chip) -> Row:
    """A sensor's readings lie in RAM, but a firmware update is verified where it lies in flash."""
    held_bytes = row["message_bytes"] if row["operation"] == "sign" else 0
    ram_bytes = row["ram_bytes"] + held_bytes
    misfit = misfit_text(ram_bytes - chip.ram_bytes, row["flash_over_bytes"])
    if held_bytes and ram_bytes > chip.ram_bytes:
        misfit += f", with the message of {held_bytes:,.0f} bytes in RAM"
    return {
        **{"memory_bytes": ram_bytes, "flash_bytes": row["flash_bytes"]},
        **{"misfit": misfit, "holds_message": bool(held_bytes)},
    }
