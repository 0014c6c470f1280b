"""What latency and capacity runs share: the cells' settings, the software, hosts and links."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from pqtls.analysis.model.algorithms import AS_SHIPPED, BUNDLED, OWN
from pqtls.analysis.model.axes import CIPHERS
from pqtls.analysis.model.link import Link
from pqtls.analysis.model.manifest import ENDS, CellNote, Manifest
from pqtls.analysis.model.mode import Mode
from pqtls.analysis.model.plural import counted
from pqtls.analysis.model.published_names import published
from pqtls.analysis.report.links import describe
from pqtls.analysis.report.method.phrases import (
    MAX_LISTED,
    algorithms,
    joined,
    machine,
    span,
    with_version,
)
from pqtls.analysis.tables.warnings import host_warnings

Cells = Sequence[CellNote]

MAX_DESCRIBED_LINKS = 4
_FEATURES = {
    "mutual": "mutually authenticated",
    "resumed": "resumed",
    "early-data": "resumed with early data",
    "hello-retry": "with a HelloRetryRequest",
    "compressed": "with compressed certificates",
}
_CHAINS = {
    "leaf": "a leaf certificate alone",
    "intermediate": "a leaf with one intermediate",
    "web": "a leaf with one intermediate, both shaped like those of the public web",
}
_SESSIONS = {"tickets": "stateless tickets", "cache": "a cache on the server"}
_BACKENDS = {"netem": "Linux's netem", "emulator": "pqtls's own link emulator"}
# By how a run's warning begins.
_DISTURBANCES = {
    ("Busy ", "Another pqtls run"): "other work shared the hardware",
    ("Throttled:",): "a CPU was throttled",
    ("Under-voltage:",): "a board was short of power",
}


def pairs(cells: Cells) -> str:
    """The algorithms, as the object of a sentence."""
    kems, sigs = ({getattr(cell, axis): 0 for cell in cells} for axis in ("kem", "sig"))
    chosen = [kem for kem in kems if kem != AS_SHIPPED.name]
    parts = [algorithms(chosen, "key exchange")] if chosen else []
    if AS_SHIPPED.name in kems:
        parts.append("the key exchange that client and server chose by default,")
    count = len({(cell.kem, cell.sig) for cell in cells})
    return f"{' and '.join(parts)} with {algorithms(sigs, 'signature')}" + (
        f", in {counted(count, 'pair')}" * (len(kems) > 1 and len(sigs) > 1)
    )


def mode_words(mode: Mode) -> str:
    parts = [_FEATURES[name] + f" ({published(own)})" * bool(own) for name, own in mode.features]
    text = ", ".join(parts).replace(", with", " with")
    return f"full {text}".strip() if not text or text.startswith("with") else text


def _chain(chain: str) -> str:
    profile, *sigs = chain.split(":")
    if profile == OWN:
        return "a chain of our own"
    issuers = f" ({', '.join(map(published, sigs))}, from the root down)" if sigs else ""
    return _CHAINS.get(profile, profile) + issuers


def either(texts: Iterable[str]) -> str:
    """Semicolons part the choices that have commas of their own."""
    choices = list(dict.fromkeys(texts))
    return "; or ".join(choices) if any("," in each for each in choices) else joined(choices, "or")


def settings(manifest: Manifest, cells: Cells) -> Iterator[str]:
    suites = joined((CIPHERS[cell.cipher][0] for cell in cells), "or")
    if any(cell.mode.features for cell in cells):
        yield f"A handshake was {either(mode_words(cell.mode) for cell in cells)}."
        yield f"The cipher suite was {suites}."
    else:
        yield f"All were full handshakes, with the cipher suite {suites}."
    if not manifest.server and (sent := [cell for cell in cells if not cell.mode.resumes]):
        yield f"The server sent {either(_chain(cell.chain) for cell in sent)}."
    if not manifest.server and (mutual := [cell for cell in cells if "mutual" in cell.mode]):
        yield f"The client's chain was {either(_chain(cell.client_chain) for cell in mutual)}."
    if kept := [_SESSIONS[cell.sessions] for cell in cells if cell.sessions in _SESSIONS]:
        yield f"Sessions were kept in {joined(kept, 'or')}."
    if any(sizes := [cell.response_bytes for cell in cells]):
        yield f"The response's body had {span(sizes, 'bytes')}."


def _quic(cells: Cells) -> Iterator[str]:
    if not (over := [cell for cell in cells if cell.over_quic]):
        return
    ends = {end: {getattr(cell, f"{end}_quic_stack") for cell in over} - {""} for end in ENDS}
    stacks = [f"{joined(sorted(names))} at the {end}" for end, names in ends.items() if names]
    which = "Connections ran over" if len(over) == len(cells) else "Besides TCP, we used"
    yield f"{which} QUIC and HTTP/3{f', with {joined(stacks)}' if stacks else ''}."
    if padded := [cell.padded_to_bytes for cell in over if cell.padded_to_bytes]:
        where = "In some configurations, the" if len(padded) < len(over) else "The"
        yield f"{where} QUIC client padded its first flight to {span(padded, 'bytes')}."
    if retried := sum(cell.retry == "on" for cell in over):
        where = "In some configurations, the" if retried < len(over) else "The"
        yield f"{where} QUIC server validated the client's address with a Retry."


def _sources(manifest: Manifest, cells: Cells) -> Iterator[str]:
    """Of the algorithms that the TLS libraries do not bring themselves."""
    libraries = {with_version(name, manifest.versions) for name in manifest.versions}
    names: dict[tuple[str, str], list[str]] = defaultdict(list)  # By the source, and its end.
    for cell in cells:
        for kind in ("kem", "sig"):
            by_end = {end: getattr(cell, f"{end}_{kind}_implementation") for end in ENDS}
            for end, source in by_end.items():
                if source and source not in libraries:
                    where = f"At the {end}, " * (len(set(by_end.values())) > 1)
                    names[source, where].append(published(getattr(cell, kind)))
    for (source, where), own in names.items():
        count = len(set(own))
        subject = joined(own) if count <= MAX_LISTED else f"{count:,} of the algorithms"
        if source.startswith(BUNDLED):
            source = re.sub(f"^{BUNDLED}", "pqtls's bundled OpenSSL provider", source)
            source += ", which is not oqs-provider"
        yield f"{where}{subject} came from {source}."


def software(manifest: Manifest, cells: Cells) -> Iterator[str]:
    clients = joined((with_version(cell.client_stack, manifest.versions) for cell in cells), "or")
    if manifest.server:
        yield f"The client used {clients}."
    else:
        library = {"nginx": f" (with {with_version('openssl', manifest.versions)})"}
        servers = (
            with_version(cell.server, manifest.versions) + library.get(cell.server, "")
            for cell in cells
        )
        yield f"The client used {clients}, and the server {joined(servers, 'or')}."
    yield from _sources(manifest, cells)
    yield from _quic(cells)


def hosts(manifest: Manifest) -> Iterator[str]:
    client = machine(manifest.hosts["client"])
    if server := manifest.server:
        yield (
            f"The client ran in a container on one host {client}, and reached an existing server, "
            f"{server.name}, whose software, hardware and load were not recorded."
        )
        if server.proxy:
            yield f"{server.proxy} relayed the client's TCP connections, so times include it."
    elif not manifest.two_hosts:
        yield f"Client and server ran in containers on one host {client}."
    elif (other := machine(manifest.hosts["server"])) == client:
        yield f"Client and server ran in containers on two hosts of one kind {client}."
    else:
        yield f"The client ran on one host {client}, and the server on another {other}."
    if ends := [end for end, host in manifest.hosts.items() if host.emulated]:
        yield f"The CPU of the {joined(ends)} was emulated, so the times are not those of hardware."


def _ranges(shaped: Sequence[Link]) -> str:
    ways = [way for link in shaped for way in link.ways.values()]
    parts = [f"round-trip times of {span((link.rtt_ms for link in shaped), 'ms')}"]
    if any(jitters := [way.jitter_ms for way in ways]):
        parts.append(f"jitter of up to {max(jitters):g} ms")
    if any(losses := [way.loss_percent for way in ways]):
        bursts = any(way.burst_packets or way.burst_ms for way in ways)
        parts.append(f"a loss of {span(losses, '%')} in a direction{' (some in bursts)' * bursts}")
    if rates := [way.rate_kbit / 1e3 for way in ways if way.rate_kbit]:
        parts.append(f"rates of {span(rates, 'Mbit/s')}{' or no limit' * (len(rates) < len(ways))}")
    return joined(parts)


def _link(link: Link) -> str:
    text = re.sub(r",? ?MTU \d+( up| down)?", "", describe(link, tcp=False))
    text = re.sub(r" (up|down)(?=,|$)", r" \1stream", text)
    text = re.sub(r"% loss(?=,|$)", "% loss each way", text)
    return text if "=" in link.name else f"{link.name} ({text})"


def named_links(shaped: Sequence[Link]) -> str:
    described = "; ".join(map(_link, shaped))
    if all("=" in link.name for link in shaped):  # Their names are their parameters.
        return f"{'a link' if len(shaped) == 1 else f'{len(shaped)} links'} ({described})"
    if not any("=" in link.name for link in shaped):  # Each one's commas stand in parentheses.
        described = joined(map(_link, shaped))
    return f"the link{'s' * (len(shaped) > 1)} {described}"


def links(manifest: Manifest, cells: Cells) -> Iterator[str]:
    used = [manifest.scenario.links[name] for name in dict.fromkeys(cell.link for cell in cells)]
    path = "the containers' virtual network" if manifest.one_machine else "the real network path"
    if shaped := [link for link in used if link.shaped]:
        many = len(shaped) > MAX_DESCRIBED_LINKS
        which = f"{len(shaped):,} links, with {_ranges(shaped)}" if many else named_links(shaped)
        backend = _BACKENDS.get(manifest.link_backend or "", "pqtls")
        on_top = "" if manifest.one_machine else f", on top of {path}"
        yield f"With {backend}{on_top}, we emulated {which}."
        if all(link.name in manifest.calibration for link in shaped):
            yield "Probes checked each emulated link before it was used."
    if len(shaped) < len(used):
        which = "Other connections" if shaped else "Connections"
        yield f"{which} took {path}, with no added delay or loss."
    if manifest.server:
        return  # Its own TCP settings, and the path's MTU, are not known.
    mtu = span((way.mtu_bytes for link in used for way in link.ways.values()), "bytes")
    tcp = [manifest.scenario.links[cell.link] for cell in cells if not cell.over_quic]
    if tcp:
        names = (re.sub("^(cubic|bbr)", lambda found: found[0].upper(), x.congestion) for x in tcp)
        windows = span((link.initcwnd for link in tcp), "segments")
        mtu += f", and TCP used {joined(names, 'or')} with an initial window of {windows}"
    yield f"The MTU was {mtu}."


def by_subject(manifest: Manifest, cells: Cells) -> dict[str, list[str]]:
    return {
        "settings": list(settings(manifest, cells)),
        "software": list(software(manifest, cells)),
        "hosts": list(hosts(manifest)),
        "links": list(links(manifest, cells)),
    }


def disturbances(folder: Path, manifest: Manifest, of_cells: Iterable[str] = ()) -> Iterator[str]:
    """`of_cells` are the warnings in the cells' own rows."""
    texts = [*manifest.warnings, *host_warnings(folder, manifest)]
    texts += (sentence for text in of_cells for sentence in text.split(". "))
    found = [
        words for starts, words in _DISTURBANCES.items() if any(t.startswith(starts) for t in texts)
    ]
    if found:
        yield f"For some or all of the time, {joined(found)}, which may have slowed the handshakes."
