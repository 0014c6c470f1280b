"""Where and how a run was measured, as text for the page."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pqtls.analysis.report.links import WAYS, describe
from pqtls.analysis.store.device_facts import device_facts
from pqtls.analysis.store.own_server import server_facts
from pqtls.analysis.store.run_folder import Manifest
from pqtls.analysis.tables.results import Run
from pqtls.analysis.tables.warnings import emulated, host_warnings

ENDS = ("client", "server")
# The warnings that put a run's times in question, by their first word.
GRAVE = ("Emulated:", "Throttled:", "Under-voltage:")

Host = Mapping[str, Any]


def known_ends(manifest: Manifest) -> tuple[str, ...]:
    """Of the user's own server, only the address is known."""
    return ("client",) if "server" in manifest else ENDS


def two_hosts(manifest: Manifest) -> bool:
    return len({manifest["hosts"][end]["name"] for end in known_ends(manifest)}) > 1


def _name(host: Host) -> str:
    return f"{host['name']}{', emulated' * bool(host.get('emulated'))}"


def ends(manifest: Manifest) -> str:
    """Such as `pi-a to pi-b`. Empty for the lab on this machine."""
    names = list(dict.fromkeys(_name(manifest["hosts"][end]) for end in ENDS))
    if "server" in manifest:
        return f"to {manifest['server']['address']}"
    return "" if names == ["local"] else " to ".join(names)


def _cpu(host: Host) -> str:
    cpu = host["cpu"] or host["architecture"]
    return f"{'EMULATED on ' * bool(host.get('emulated'))}{cpu}, {host['cpus']} cores"


def machine(manifest: Manifest) -> str:
    client, server = (manifest["hosts"][end] for end in ENDS)
    if "server" in manifest:
        return f"{_cpu(client)}, to your server {manifest['server']['address']}"
    if not two_hosts(manifest):
        return _cpu(client)
    return f"client {client['name']}: {_cpu(client)}; server {server['name']}: {_cpu(server)}"


def part_of_run(shards: Sequence[Run]) -> str:
    """Such as `only shard 1 of 2`. Empty for a whole run."""
    parts = []
    if shard := shards[0].manifest["shard"]:
        total = int(shard.partition("/")[2])
        if len(shards) < total:
            one = f"shard {shard.partition('/')[0]} of {total}"
            parts.append(f"only {one if len(shards) == 1 else f'{len(shards)} of {total} shards'}")
    if not all(run.manifest["finished"] for run in shards):
        parts.append("unfinished")
    return ", ".join(parts)


def what_is_missing(shards: Sequence[Run]) -> str:
    """`part_of_run` as sentences."""
    if not (part := part_of_run(shards)):
        return ""
    here, planned = sum(len(run.summary) for run in shards), shards[0].manifest["scenario"]["cells"]
    count = f", with {here:,} of the scenario's {len(planned):,} cells" * (here < len(planned))
    return f"This run is not whole ({part}){count}. Rankings and costs cover only what is here."


def doubts(run: Run) -> list[str]:
    found = [text for text in host_warnings(run.folder, run.manifest) if text.startswith(GRAVE)]
    if any(text.startswith(GRAVE[0]) for text in found):
        return found
    # The readings are with the evidence, which a run may be passed on without.
    hosts = (
        run.manifest["hosts"]
        if two_hosts(run.manifest)
        else {"host": run.manifest["hosts"]["client"]}
    )
    return [emulated(end, h["name"]) for end, h in hosts.items() if h.get("emulated")] + found


def _each_end(label: str, texts: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    if len(texts) == len(ENDS) and len(set(texts.values())) == 1:
        yield label, texts["client"]
    else:
        yield from ((f"{label}, {end}", text) for end, text in texts.items())


def _host(host: Host) -> str:
    return (
        f"{_name(host)}: {host['cpu'] or 'unknown CPU'}, {host['cpus']} cores, "
        f"{host['architecture']}, {host['memory_bytes'] / 2**30:.1f} GiB, {host['os']}, "
        f"Linux {host['kernel']}, Docker {host['docker']}"
    )


def facts(run: Run) -> list[tuple[str, str]]:
    manifest, known = run.manifest, known_ends(run.manifest)
    shard = f", shard {manifest['shard']}" if manifest["shard"] else ""
    return [
        ("Scenario", f"{manifest['scenario']['name']}{shard}, seed {manifest['seed']}"),
        ("Measured", f"{manifest['started']} to {manifest['finished'] or '(unfinished)'}"),
        *server_facts(manifest),
        *_each_end("Host", {end: _host(manifest["hosts"][end]) for end in known}),
        *device_facts(run.folder),
        ("Software", ", ".join(f"{name} {v}" for name, v in manifest["versions"].items())),
        *_each_end("Provider", {end: manifest["providers"][end]["description"] for end in known}),
        *_each_end("Image", {end: manifest["images"][end]["id"] for end in known}),
    ]


def _measured(record: Mapping[str, Any], real_path: bool) -> str:
    def ways(parameter: str, label: str, unit: str, scale: float = 1) -> Iterator[str]:
        known = [(way, record[way][parameter]) for way in WAYS]
        if texts := [f"{v * scale:,.2f} {unit} {way}" for way, v in known if v is not None]:
            yield f"{label} {' and '.join(texts)}"

    parts = [f"{record['rtt_ms']:,.2f} ms round trip"]
    if real_path:
        parts[0] += f", of which {record['bare_rtt_ms']:,.2f} ms is the real path"
    parts += [*ways("jitter_ms", "jitter", "ms"), *ways("loss_percent", "loss", "%")]
    parts += ways("rate_kbit", "rate", "Mbit/s", 1e-3)
    parts += [f"shaped by {record['backend']}"] if record["backend"] else []
    return " ".join((f"{'; '.join(parts)}.", *record["notes"]))


def calibrations(run: Run) -> list[tuple[str, str, str]]:
    """The link, what was asked, and what the probes found."""
    return [
        (name, describe(record["asked"]), _measured(record, two_hosts(run.manifest)))
        for name, records in run.manifest["calibration"].items()
        for record in records
    ]
