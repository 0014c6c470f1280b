"""Where and how a run was measured, as text for the page."""

from collections.abc import Iterator, Mapping
from typing import Any

from pqtls.analysis.report.links import WAYS, describe
from pqtls.analysis.results import Run

ENDS = ("client", "server")


def _both_ends(label: str, texts: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    if len(set(texts.values())) == 1:
        yield label, texts["client"]
    else:
        yield from ((f"{label}, {end}", text) for end, text in texts.items())


def _host(host: Mapping[str, Any]) -> str:
    return (
        f"{host['name']}: {host['cpu'] or 'unknown CPU'}, {host['cpus']} cores, "
        f"{host['architecture']}, {host['memory_bytes'] / 2**30:.1f} GiB, {host['os']}, "
        f"Linux {host['kernel']}, Docker {host['docker']}"
    )


def facts(run: Run) -> list[tuple[str, str]]:
    manifest = run.manifest
    shard = f", shard {manifest['shard']}" if manifest["shard"] else ""
    return [
        ("Scenario", f"{manifest['scenario']['name']}{shard}, seed {manifest['seed']}"),
        ("Measured", f"{manifest['started']} to {manifest['finished'] or '(unfinished)'}"),
        *_both_ends("Host", {end: _host(manifest["hosts"][end]) for end in ENDS}),
        ("Software", ", ".join(f"{name} {v}" for name, v in manifest["versions"].items())),
        *_both_ends("Provider", {end: manifest["providers"][end]["description"] for end in ENDS}),
        *_both_ends("Image", {end: manifest["images"][end]["id"] for end in ENDS}),
    ]


def _measured(record: Mapping[str, Any]) -> str:
    def ways(parameter: str, label: str, unit: str, scale: float = 1) -> Iterator[str]:
        known = [(way, record[way][parameter]) for way in WAYS]
        if texts := [f"{v * scale:,.2f} {unit} {way}" for way, v in known if v is not None]:
            yield f"{label} {' and '.join(texts)}"

    parts = [f"{record['rtt_ms']:,.2f} ms round trip"]
    parts += [*ways("jitter_ms", "jitter", "ms"), *ways("loss_percent", "loss", "%")]
    parts += ways("rate_kbit", "rate", "Mbit/s", 1e-3)
    parts += [f"shaped by {record['backend']}"] if record["backend"] else []
    return " ".join((f"{'; '.join(parts)}.", *record["notes"]))


def calibrations(run: Run) -> list[tuple[str, str, str]]:
    """The link, what was asked, and what the probes found."""
    return [
        (name, describe(record["asked"]), _measured(record))
        for name, records in run.manifest["calibration"].items()
        for record in records
    ]
