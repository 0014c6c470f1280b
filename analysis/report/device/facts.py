"""A bench's host, as text for the page."""

from collections.abc import Sequence

from pqtls.analysis.model.bench import BenchHost, BenchManifest
from pqtls.analysis.model.plural import counted
from pqtls.analysis.report.device.rows import Row
from pqtls.analysis.tables.bench.warnings import repeats

_SLOWED = {
    "throttled": "Throttled: the host was throttled during {}.",
    "under_voltage": "Under-voltage: the host's supply was too low during {}.",
}


def machine(host: BenchHost) -> str:
    """An emulated host may show the name of a board that it is not."""
    if host.emulated:
        return f"{host.image.arch}, EMULATED on {host.cpu or 'an unknown CPU'}"
    return ", ".join(filter(None, (host.model, host.cpu))) or "unknown CPU"


def doubts(host: BenchHost, rows: Sequence[Row]) -> list[str]:
    """What puts the host's times in question as a whole."""
    found = []
    if host.emulated:
        found.append(
            f"Emulated: {host.name} ran under CPU emulation. Bytes are true, but the times, and "
            "any energy or advice that rests on them, say nothing of real hardware."
        )
    for column, text in _SLOWED.items():
        if flagged := sum(bool(row[column]) for row in rows):
            during = f"{flagged:,} of {counted(len(rows), 'measurement')}"
            found.append(f"{text.format(during)} Each of them is marked.")
    return found


def estimates(host: BenchHost) -> str:
    figures = {"W of computation": host.power_w, "µJ for each byte": host.radio_uj_per_byte}
    given = " and ".join(f"{value:g} {unit}" for unit, value in figures.items() if value)
    return given and f"The bench assumed {given}."


def facts(host: BenchHost, manifest: BenchManifest, rows: Sequence[Row]) -> list[tuple[str, str]]:
    hardware = (
        machine(host),
        counted(host.cpus, "core"),
        None if host.emulated else host.architecture,
        f"{host.memory_bytes / 2**30:.1f} GiB",
    )
    system = (host.os, host.kernel and f"Linux {host.kernel}", host.docker and host.engine)
    disturbed = sum(bool(row["disturbed"]) for row in rows)
    found = {
        "Measured": f"{manifest.started} to {manifest.finished or '(unfinished)'}",
        "Hardware": ", ".join(filter(None, hardware)),
        "System": ", ".join(filter(None, system)),
        "Governor": host.governor,
        "Cores used": ", ".join(map(str, host.cores)),
        "Software": ", ".join(map(" ".join, host.versions.items())),
        "Image": host.image.id,
        "Energy meter": f"{host.meter or 'None'}. {host.meter_note}".strip(),
        "Estimates": estimates(host),
        "Cycle counters": host.counters_note and f"None: {host.counters_note}.",
        "Rounds": f"{host.rounds:,}" if host.rounds else "",
        "Measured again": repeats(host),
        "Disturbed": f"{disturbed:,} of {counted(len(rows), 'measurement')}" * bool(disturbed),
    }
    return [(label, text) for label, text in found.items() if text]
