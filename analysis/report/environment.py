"""Where and how a run was measured, as text for the page."""

from collections.abc import Iterator, Mapping, Sequence
from typing import get_args

from pqtls.analysis.model.link import Calibration, Link
from pqtls.analysis.model.manifest import (
    ENDS,
    PROOFS,
    End,
    HostNote,
    Manifest,
    Survey,
    Verdict,
    endpoint,
)
from pqtls.analysis.report.links import describe, tcp_settings
from pqtls.analysis.store.device_facts import device_facts
from pqtls.analysis.tables.results import Run
from pqtls.analysis.tables.warnings import emulated, host_warnings

# The warnings that put a run's times in question, by their first word.
GRAVE = ("Emulated:", "Throttled:", "Under-voltage:")
NOUNS = {"kem": "Groups", "sig": "Signatures", "cipher": "Cipher suites"}


def _name(host: HostNote) -> str:
    return f"{host.name}{', emulated' * bool(host.emulated)}"


def path_label(manifest: Manifest) -> str:
    """Such as `pi-a to pi-b`. Empty for the lab on this machine."""
    if manifest.server:
        return f"to {manifest.server.address}"
    names = list(dict.fromkeys(_name(manifest.hosts[end]) for end in ENDS))
    return "" if names == ["local"] else " to ".join(names)


def _cpu(host: HostNote) -> str:
    cpu = host.cpu or host.architecture
    return f"{'EMULATED on ' * bool(host.emulated)}{cpu}, {host.cpus} cores"


def machine(manifest: Manifest) -> str:
    if manifest.two_hosts:
        return "; ".join(f"{end} {host.name}: {_cpu(host)}" for end, host in manifest.hosts.items())
    own = f", to your server {manifest.server.address}" if manifest.server else ""
    return _cpu(manifest.hosts["client"]) + own


def part_of_run(shards: Sequence[Run]) -> str:
    """Such as `only shard 1 of 2`. Empty for a whole run."""
    parts = []
    if shard := shards[0].manifest.shard:
        total = shards[0].manifest.shards
        if len(shards) < total:
            one = f"shard {shard.partition('/')[0]} of {total}"
            parts.append(f"only {one if len(shards) == 1 else f'{len(shards)} of {total} shards'}")
    if not all(run.manifest.finished for run in shards):
        parts.append("unfinished")
    return ", ".join(parts)


def what_is_missing(shards: Sequence[Run]) -> str:
    """`part_of_run` as sentences."""
    if not (part := part_of_run(shards)):
        return ""
    here, planned = sum(len(run.summary) for run in shards), shards[0].manifest.scenario.cells
    count = f", with {here:,} of the scenario's {len(planned):,} cells" * (here < len(planned))
    return f"This run is not whole ({part}){count}. Rankings and costs cover only what is here."


def doubts(run: Run) -> list[str]:
    found = [text for text in host_warnings(run.folder, run.manifest) if text.startswith(GRAVE)]
    if any(text.startswith(GRAVE[0]) for text in found):
        return found
    # The readings are with the evidence, which a run may be passed on without.
    hosts, apart = run.manifest.hosts.items(), run.manifest.two_hosts
    named = {end if apart else "host": host for end, host in hosts}
    return [emulated(end, host.name) for end, host in named.items() if host.emulated] + found


def _each_end(label: str, texts: Mapping[End, str]) -> Iterator[tuple[str, str]]:
    if len(texts) == len(ENDS) and len(set(texts.values())) == 1:
        yield label, texts["client"]
    else:
        yield from ((f"{label}, {end}", text) for end, text in texts.items())


def _host(host: HostNote) -> str:
    return (
        f"{_name(host)}: {host.cpu or 'unknown CPU'}, {host.cpus} cores, "
        f"{host.architecture}, {host.memory_bytes / 2**30:.1f} GiB, {host.os}, "
        f"Linux {host.kernel}, {host.engine}"
    )


def server_facts(manifest: Manifest) -> list[tuple[str, str]]:
    """Labels with their texts; none for a run in the lab."""
    if not (server := manifest.server):
        return []
    reached = endpoint(server.ip, server.port)
    where = server.address + f" ({reached})" * (reached != server.address)
    facts = [
        ("Server", f"your own, at {where}, as {server.name}, through {server.interface}"),
        ("Not known", "its software, CPU, initial window and congestion control"),
    ]
    if manifest.link_backend:
        facts.append(("Links", "emulated on this machine; their delay adds to the real path's"))
    for transport, survey in server.surveys.items():
        over = " over QUIC" if transport == "quic" else ""
        facts += [(label + over, text) for label, text in _survey_facts(survey)]
    return facts


def _survey_facts(survey: Survey) -> list[tuple[str, str]]:
    facts = [("Offered many, it chose", " × ".join(survey.chose))] if survey.chose else []
    for axis, answers in survey.answers.items():
        told = {f"{n} ({each.scheme})" if each.scheme else n: each for n, each in answers.items()}
        for verdict in get_args(Verdict):
            if names := [name for name, answer in told.items() if answer.verdict == verdict]:
                facts.append((f"{NOUNS[axis]} {verdict}", ", ".join(names)))
    return facts


def proof_facts(manifest: Manifest) -> list[tuple[str, str]]:
    """What the wire was not asked to show, because a stack cannot give that proof."""
    cells = [cell for cell in manifest.cells if cell.proofs_not_made]
    skipped = dict.fromkeys(proof for cell in cells for proof in cell.proofs_not_made)
    label = "Not proved"
    if len(cells) < len(manifest.cells):
        label += f" for {' and '.join(dict.fromkeys(cell.client_stack for cell in cells))}"
    return [(label, "; ".join(PROOFS[proof] for proof in skipped))] if skipped else []


def quic_facts(manifest: Manifest) -> list[tuple[str, str]]:
    """Each end's QUIC stack. That of the user's own server is not known."""
    found = {}
    for cell in manifest.cells:
        for end, stack, window_bytes in (
            ("client", cell.client_quic_stack, cell.client_window_bytes),
            ("server", cell.server_quic_stack, cell.server_window_bytes),
        ):
            if stack and window_bytes:
                found[f"QUIC, {end}"] = f"{stack}, with an initial window of {window_bytes:,} bytes"
    return list(found.items())


def _facts(run: Run) -> list[tuple[str, str]]:
    manifest = run.manifest
    shard = f", shard {manifest.shard}" if manifest.shard else ""
    return [
        ("Scenario", f"{manifest.scenario.name}{shard}, seed {manifest.seed}"),
        ("Measured", f"{manifest.started} to {manifest.finished or '(unfinished)'}"),
        *server_facts(manifest),
        *proof_facts(manifest),
        *_each_end("Host", {end: _host(host) for end, host in manifest.hosts.items()}),
        *device_facts(run.folder),
        ("Software", ", ".join(f"{name} {v}" for name, v in manifest.versions.items())),
        *quic_facts(manifest),
        *_each_end("Provider", {end: p.description for end, p in manifest.providers.items()}),
        *_each_end("Image", {end: image.id for end, image in manifest.images.items()}),
    ]


def _asked(link: Link, manifest: Manifest) -> str:
    transports = {cell.transport for cell in manifest.cells}
    if manifest.server or transports == {"quic"}:
        return describe(link, tcp=False)
    if "quic" in transports:
        return f"{describe(link, tcp=False)}; for TCP alone, {tcp_settings(link)}"
    return describe(link)


def _measured(record: Calibration, real_path: bool) -> str:
    def ways(parameter: str, label: str, unit: str, scale: float = 1) -> Iterator[str]:
        known = [(way, getattr(getattr(record, way), parameter)) for way in ("up", "down")]
        if texts := [f"{v * scale:,.2f} {unit} {way}" for way, v in known if v is not None]:
            yield f"{label} {' and '.join(texts)}"

    parts = [f"{record.rtt_ms:,.2f} ms round trip"]
    if real_path:
        parts[0] += f", of which {record.bare_rtt_ms:,.2f} ms is the real path"
    parts += [*ways("jitter_ms", "jitter", "ms"), *ways("loss_percent", "loss", "%")]
    parts += ways("burst_ms", "outages of", "ms")
    parts += ways("rate_kbit", "rate", "Mbit/s", 1e-3)
    parts += [f"shaped by {record.backend}"] if record.backend else []
    return " ".join((f"{'; '.join(parts)}.", *record.notes))


def about_run(shards: Sequence[Run]) -> dict[str, object]:
    manifests = [run.manifest for run in shards]
    return {
        "machine": machine(manifests[0]),
        "date": manifests[0].started[:10],
        "doubts": list(dict.fromkeys(text for run in shards for text in doubts(run))),
        "facts": list(map(_facts, shards)),
        # The link, what was asked, and what the probes found.
        "calibrations": [
            (name, _asked(each.asked, manifest), _measured(each, manifest.two_hosts))
            for manifest in manifests
            for name, records in manifest.calibration.items()
            for each in records
        ],
    }
