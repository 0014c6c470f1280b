"""Every warning about a run's figures, each with its remedy."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from pqtls.analysis.model.algorithms import Algorithm, Catalogue
from pqtls.analysis.model.capacity import CapacityManifest
from pqtls.analysis.model.manifest import Manifest
from pqtls.analysis.store.device_facts import why_unproven
from pqtls.analysis.store.devices import Device, by_host, needs_watching, read_devices
from pqtls.analysis.store.evidence import Block, HostState, read_block
from pqtls.analysis.store.run_folder import block_folders
from pqtls.analysis.store.samples import Sample
from pqtls.analysis.tables.statistics.intervals import MIN_SPAN_S
from pqtls.analysis.tables.statistics.percentiles import MATERIAL, drift, two_humps

LOADS_ANOTHER = "--provider (PROVIDER= with make) loads another."
# CPU time is counted in hundredths of a second, so a shorter block proves nothing.
MIN_BLOCK_S = 0.1
# A server of its own is read outside the block, so its figure holds the cost of starting one.
MIN_SERVER_BLOCK_S = 5
# With a tenth of its CPU time stolen, a 50 ms link's p95 rose by 2 ms, and with a third by 5 ms.
STOLEN_SHARE = 0.1
MIN_STOLEN_S = 0.1
# The yardstick follows the software only roughly, so less than this may still be the host's doing.
MATERIAL_WITHOUT_HOST = 0.3
# The next run may meet a host that is twice as fast.
SUGGESTED_SPAN_S = 2.5 * MIN_SPAN_S
# Enough for a turn in every stretch, and a handshake takes no less than this.
MIN_SUGGESTED_N, MIN_ATTEMPT_S = 20, 0.001

ANOTHER_RUN = (
    "Another pqtls run was using this Docker host when this one began, which slows both. "
    "Bytes are not affected. For times that you will publish, run one at a time."
)
NO_RESPONSE = (
    "The server gave no response to `GET /`, so only handshakes are made, and first_byte_ms is "
    "empty."
)
NO_YARDSTICK = "It has no yardstick either, so a slower host can pass for a regression."
ALL_REFUSED = (
    "The server refuses every cell, so nothing was measured. Leave --kem and --sig out to see "
    "what it accepts."
)


def sample_warnings(time: str, times_ms: Sample, without_host_ms: Sample | None) -> Iterator[str]:
    """For a cell on a loss-free link; the samples are in the order of its attempts.

    A host's drift is in every cell, and in its interval. So where the host can be taken out of the
    times, only a shape that remains gets a warning.
    """

    def shown(find: Callable[[Sample, float], tuple[float, float] | None]) -> Sequence[float]:
        remains = without_host_ms is None or find(without_host_ms, MATERIAL_WITHOUT_HOST)
        return (remains and find(times_ms, MATERIAL)) or ()

    if halves := shown(drift):
        yield (
            f"Unstable: the median {time} went from {halves[0]:.4g} to {halves[1]:.4g} during "
            "the run. Quieten the host, fix its CPU frequency, and run again."
        )
    elif humps := shown(lambda sample, material: two_humps(np.sort(sample), material)):
        yield (
            f"Two-humped: {time} gathers near {humps[0]:.4g} and near {humps[1]:.4g}, so the "
            "median hides one of them. Plot handshakes.csv, or quieten the host and run again."
        )


def behind_proxy(engine: str) -> str:
    return (
        f"Behind a proxy: {engine} ends the client's TCP connections and makes its own, so the "
        "capture does not show the real path's packets. tcp_ms, wire_bytes, round_trips, "
        "retransmissions, server_segments, connection_bytes and the causes of the time are left "
        "empty. TLS bytes are true, and the other times include the proxy. For every figure, use "
        "Docker or Podman as root on Linux."
    )


CUT_CLOSES = (
    "The captures of format 1 could end before the last connections had closed, so "
    "connection_bytes may be slightly too low."
)
MERGED = (
    "An offload merged packets before the capture saw them, so connection_bytes lacks their "
    "headers and is a few percent too low. That does not happen behind a --link."
)


def refused_early_data(refused: int, n: int) -> str:
    return (
        f"Early data refused: in {refused:,} of {n:,} attempts the request was sent again after "
        "the handshake. They count in the times; `early_data_refused` marks them in handshakes.csv."
    )


def n_for_interval(n: int, span_s: float) -> int:
    """The `-n` that gives intervals to a cell whose `n` attempts lasted too short a time."""
    attempt_s = max(MIN_ATTEMPT_S, span_s / max(n, 1))
    needed = max(SUGGESTED_SPAN_S / attempt_s, 2 * n, MIN_SUGGESTED_N)
    step: int = 10 ** (math.floor(math.log10(needed)) - 1)
    return math.ceil(needed / step) * step


def older_intervals(folder: object) -> str:
    return (
        f"{folder} has format 1, whose intervals are the older kind: they take attempts as "
        "independent, so they are too narrow if the host's speed changed. Measure it again for "
        "intervals that allow for that."
    )


def other_cores(host: HostState, one_machine: bool = True) -> float:
    """How many cores' worth of work on the client's host was not the client's or nginx's."""
    server_cpu_s = (host.server_cpu_s or 0) if one_machine else 0
    return max(0.0, host.busy_s - host.client_cpu_s - server_cpu_s) / host.seconds


def _busy(what: str, others: Sequence[float], cpus: int, blocks: int) -> Iterator[str]:
    if busy := [cores for cores in others if cores > max(0.6, cpus / 4)]:
        yield (
            f"Busy {what}: other work used up to {max(busy):.1f} of its {cpus} cores during "
            f"{len(busy)} of {blocks} blocks, so times may be too long. Stop it and run again."
        )


def busy_host(blocks: Sequence[Block], one_machine: bool = True) -> Iterator[str]:
    if hosts := [block.host for block in blocks if block.host.seconds >= MIN_BLOCK_S]:
        others = [other_cores(host, one_machine) for host in hosts]
        yield from _busy("host" if one_machine else "client", others, hosts[0].cpus, len(blocks))
        stolen_s = sum(host.stolen_s or 0 for host in hosts)
        wanted_s = sum(host.busy_s for host in hosts)
        if stolen_s >= max(MIN_STOLEN_S, STOLEN_SHARE * wanted_s):
            yield (
                f"Busy hypervisor: other guests took {stolen_s / wanted_s * 100:.0f} % of the CPU "
                "time that this virtual machine wanted, so times may be too long, above all p95 "
                "and p99. Use dedicated cores or a physical machine."
            )


def _others_on_server(block: Block, server: Device) -> float:
    first, last = server.readings[0], server.readings[-1]
    if first.busy_s is None or last.busy_s is None or block.host.seconds < MIN_SERVER_BLOCK_S:
        return 0.0
    return (last.busy_s - first.busy_s - (block.host.server_cpu_s or 0)) / last.at_s


def _measured_again(causes: Sequence[str]) -> Iterator[str]:
    """`causes` has one for each block, which is empty unless the block was disturbed."""
    if given := list(filter(None, causes)):
        first = "" if len(given) == 1 else "The first cause: "
        yield (
            f"Disturbed: pqtls set aside {len(given)} of {len(causes)} blocks, to measure their "
            f"attempts again. They count in no figure. {first}{given[0]}"
        )


def host_warnings(run: Path, manifest: Manifest) -> Iterator[str]:
    """What the state of the hosts may have done to a run's times."""
    every = {folder: read_block(folder) for folder in block_folders(run)}
    yield from _measured_again([block.disturbed for block in every.values()])
    counted = {folder: block for folder, block in every.items() if not block.disturbed}
    blocks, devices = list(counted.values()), list(map(read_devices, counted))
    # Under load, each turn tells how much other work the server's cores did.
    loaded = isinstance(manifest, CapacityManifest)
    yield from () if loaded else busy_host(blocks, manifest.one_machine)
    if manifest.two_hosts and not loaded:
        pairs = zip(blocks, devices, strict=True)
        others = [
            _others_on_server(block, own["server"]) for block, own in pairs if "server" in own
        ]
        yield from _busy("server", others, manifest.hosts["server"].cpus, len(blocks))
    for end, own in by_host(devices).items():
        yield from _about_device(end, own)


def _who(end: str, name: str) -> str:
    return "this host" if end == "host" else f"the {end} ({name})"


def emulated(end: str, name: str) -> str:
    return (
        f"Emulated: {_who(end, name)} ran under CPU emulation. Bytes are true, but the times say "
        "nothing of real hardware."
    )


def _about_device(end: str, blocks: Sequence[Device]) -> Iterator[str]:
    def during(some: Sequence[Device]) -> str:
        return f"{len(some)} of {len(blocks)} block{'s' * (len(blocks) != 1)}"

    who = _who(end, blocks[-1].identity.name)
    if any(device.identity.emulated for device in blocks):
        yield emulated(end, blocks[-1].identity.name)
    if starved := [device for device in blocks if device.under_voltage]:
        yield (
            f"Under-voltage: {who} was short of power during {during(starved)}, so times may be "
            "too long; `under_voltage` marks them in both tables. Use the board's official power "
            "supply, and run again."
        )
    # Under-voltage throttles a Pi too, and no fan helps against that.
    if hot := [device for device in blocks if device.throttled and not device.under_voltage]:
        peak_c = max((value for device in hot for value in device.temperatures_c), default=None)
        heat = "" if peak_c is None else f", at up to {peak_c:.0f} °C"
        yield (
            f"Throttled: {who} slowed its CPU during {during(hot)}{heat}, so times may be too "
            "long; `throttled` marks them in both tables. Fit a fan, or set `cool_to` in the "
            "hosts file, and run again."
        )
    doubtful = [
        device
        for device in blocks
        if needs_watching(device.readings[0]) and not (device.throttled or device.under_voltage)
    ]
    if doubtful and not (starved or hot):
        yield (
            f"Not proven clean: {who} showed no throttling or under-voltage, but a brief one "
            f"could have been missed in {during(doubtful)}. {why_unproven(doubtful[0].readings[0])}"
        )
    if warm := [device for device in blocks if device.too_hot]:
        yield (
            f"Not cooled: {who} began {during(warm)} above `cool_to`. Raise that or "
            "`cool_for`, or fit a fan."
        )


def caveats(manifest: Manifest) -> list[str]:
    ran, catalogue = [cell for cell in manifest.cells if not cell.unsupported], manifest.catalogue
    return algorithm_caveats([cell.kem for cell in ran], [cell.sig for cell in ran], catalogue)


def shared_link_names(manifests: Sequence[Manifest]) -> Iterator[str]:
    """A named link can change between releases, and a user's own between runs."""
    meanings = defaultdict(set)
    for manifest in manifests:
        for name, link in manifest.scenario.links.items():
            meanings[name].add(link)
    for name, links in meanings.items():
        if len(links) > 1:
            yield (
                f"These runs give the name {name} to different links, whose parameters are in "
                "each run.json. Compare its cells only within a run."
            )


def shared_names(manifests: Sequence[Manifest]) -> Iterator[str]:
    """The names that do not mean one algorithm in all of these runs."""
    numbers: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for manifest in manifests:
        for cell in manifest.cells:
            for (_, name), number in manifest.identities(cell).items():
                numbers[name][f"0x{number:04x}"] = None
    if names := [f"{name} ({' and '.join(own)})" for name, own in numbers.items() if len(own) > 1]:
        yield (
            f"The runs' providers give one name different code points: {', '.join(names)}. These "
            "count as different algorithms, and are not compared."
        )
    yield from other_sources(row for manifest in manifests for row in manifest.algorithms)


def other_sources(rows: Iterable[Algorithm]) -> Iterator[str]:
    sources: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for row in rows:
        sources[row.plain_name][row.sources_sha256[:12]] = None
    for name, hashes in sources.items():
        if len(hashes) > 1:
            what = "different sources, flags or NIST levels"
            yield f"{name} was compiled from {what}: {' and '.join(hashes)}."


def bundled_provider(algorithms: Iterable[str], remedy: str = LOADS_ANOTHER) -> str:
    """Says that these algorithms ran in it, if there are any."""
    if not (names := dict.fromkeys(algorithms)):
        return ""
    some = " and ".join(names) if len(names) <= 2 else f"{len(names):,} of these algorithms"
    return (
        f"{some} ran in pqtls's bundled provider, not in oqs-provider, whose times differ. {remedy}"
    )


def algorithm_caveats(kems: Iterable[str], sigs: Iterable[str], catalogue: Catalogue) -> list[str]:
    """What the catalogue says that users of these algorithms should know."""
    rows = [*map(catalogue["kem"].get, kems), *map(catalogue["sig"].get, sigs)]
    names: dict[str, list[str]] = {}
    for row in dict.fromkeys(rows):
        if row and row.caveat:
            names.setdefault(row.caveat, []).append(row.name)
    return [f"{', '.join(some)}: {caveat}" for caveat, some in names.items()]


def forced_lanes(lanes: int) -> str:
    return (
        f"{lanes} lanes are more than the CPU cost of some cells allows on their link. Their "
        "handshakes may queue for a CPU and look slower. Leave the lanes out to have them chosen."
    )


def dropped_out(what: str) -> str:
    return f"{what} The block in flight was discarded, to be measured again."


def unfinished(folder: object) -> str:
    return f"{folder} is unfinished. Its command, with this folder as OUT, resumes it."


def missing_shards(shards: Sequence[str]) -> str:
    more = f" and {len(shards) - 8} more" if len(shards) > 8 else ""
    return (
        f"This is only part of a run: the cells of shard {', '.join(shards[:8])}{more} are "
        "missing. Give `pqtls report` the folders of all shards."
    )


def mixed_runs(what: str) -> str:
    return f"These runs differ in their {what}. Compare times only within a run."
