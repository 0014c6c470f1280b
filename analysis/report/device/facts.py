"""A bench's host, as text for the page."""

from collections.abc import Mapping, Sequence
from typing import Any

from pqtls.analysis.report.device.rows import Row
from pqtls.analysis.report.wording import counted
from pqtls.analysis.tables.bench.warnings import repeats

Host = Mapping[str, Any]

_SLOWED = {
    "throttled": "Throttled: the host was throttled during {}.",
    "under_voltage": "Under-voltage: the host's supply was too low during {}.",
}


def machine(host: Host) -> str:
    """An emulated host may show the name of a board that it is not."""
    if host.get("emulated"):
        return f"{host['image']['arch']}, EMULATED on {host.get('cpu') or 'an unknown CPU'}"
    return ", ".join(filter(None, (host.get("model"), host.get("cpu")))) or "unknown CPU"


def doubts(name: str, host: Host, rows: Sequence[Row]) -> list[str]:
    """What puts the host's times in question as a whole."""
    found = []
    if host.get("emulated"):
        found.append(
            f"Emulated: {name} ran under CPU emulation. Bytes are true, but the times, and any "
            "energy or advice that rests on them, say nothing of real hardware."
        )
    for column, text in _SLOWED.items():
        if flagged := sum(bool(row[column]) for row in rows):
            during = f"{flagged:,} of {counted(len(rows), 'measurement')}"
            found.append(f"{text.format(during)} Each of them is marked.")
    return found


def _listed(value: object) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{name} {_listed(each)}" for name, each in value.items())
    if isinstance(value, list):
        return ", ".join(map(_listed, value))
    return "" if value is None else str(value)


def _meter(host: Host) -> str:
    if host.get("meter"):
        return " ".join(filter(None, (f"{host['meter']}.", host.get("meter_note"))))
    return f"None. {host.get('meter_note') or ''}".strip()


def estimates(host: Host) -> str:
    power, radio = host.get("power_w"), host.get("radio_uj_per_byte")
    given = (power and f"{power:g} W of computation", radio and f"{radio:g} µJ for each byte")
    return f"The bench assumed {' and '.join(filter(None, given))}." if any(given) else ""


def facts(host: Host, setup: Mapping[str, Any], rows: Sequence[Row]) -> list[tuple[str, str]]:
    memory = host.get("memory_bytes")
    hardware = (
        machine(host),
        host.get("cpus") and counted(host["cpus"], "core"),
        None if host.get("emulated") else host.get("architecture"),
        memory and f"{memory / 2**30:.1f} GiB",
    )
    system = {"": host.get("os"), "Linux ": host.get("kernel"), "Docker ": host.get("docker")}
    disturbed = sum(bool(row["disturbed"]) for row in rows)
    found = {
        "Measured": f"{setup.get('started')} to {setup.get('finished') or '(unfinished)'}",
        "Hardware": ", ".join(filter(None, hardware)),
        "System": ", ".join(f"{name}{value}" for name, value in system.items() if value),
        "Governor": _listed(host.get("governor")),
        "Cores used": _listed(host.get("cores")),
        "Software": _listed(host.get("versions")),
        "Image": _listed((host.get("image") or {}).get("id")),
        "Energy meter": _meter(host),
        "Estimates": estimates(host),
        "Cycle counters": f"None: {why}." if (why := host.get("counters_note")) else "",
        "Rounds": f"{host['rounds']:,}" if host["rounds"] else "",
        "Measured again": repeats(host),
        "Disturbed": f"{disturbed:,} of {counted(len(rows), 'measurement')}" * bool(disturbed),
    }
    return [(label, text) for label, text in found.items() if text]
