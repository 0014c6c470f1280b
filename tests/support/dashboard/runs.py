"""Run folders with invented figures, so that a test knows what the report must find in them."""

import json
from dataclasses import asdict, replace

import pandas as pd

from pqtls.analysis.model.algorithms import shipped_catalogue
from pqtls.analysis.model.axes import DEFAULTS, setting_labels
from pqtls.analysis.model.manifest import FORMAT_VERSION
from pqtls.analysis.store.csv_text import to_csv
from pqtls.analysis.store.run_folder import FIRST_COLUMNS
from pqtls.analysis.tables.latency.attempts import COLUMNS
from pqtls.analysis.tables.latency.summary import summarize
from pqtls.testbed.scenario.resolver import resolve
from pqtls.testbed.stacks.quic import quic_stacks
from tests.support.manifests import cell_note, filled

MARKUP = "</script><img src=x onerror=alert(1)>"
FORMULA = "=1+1"
QUIC_VERSIONS = {"ngtcp2": "1.22.1", "nginx": "1.26.3"}


def around(time_ms, spread_ms=0.1, n=21):
    """Evenly spaced times whose median is `time_ms`."""
    return [time_ms + spread_ms * (2 * i / (n - 1) - 1) for i in range(n)]


def cell(kem, sig, times_ms=(), size=5000, link="rtt=50ms", **more):
    """`size` is that of both ways. `more` has settings, or else goes into each attempt."""
    return {"kem": kem, "sig": sig, "times_ms": times_ms, "size": size, "link": link, **more}


def _attempts(note, times_ms, size, first_ms=50, last_ms=300, round_s=1, each=None, **more):
    """The first and the last byte come so long after connecting. A round has one attempt a cell.

    `each` has columns of single attempts, by their number from 1.
    """
    sizes = {
        **{"client_bytes": 400, "client_hello_bytes": 300, "client_key_share_bytes": 32},
        **{"server_bytes": size - 400, "server_hello_bytes": 122, "server_key_share_bytes": 33},
        **{"certificate_bytes": size - 800, "certificate_key_bytes": 65},
        **{"certificate_signature_bytes": 70, "signature_bytes": 71, "round_trips": 1},
        **{"encrypted_extensions_bytes": 10, "certificate_verify_bytes": 79},
        **{"server_finished_bytes": 52, "client_finished_bytes": 52},
    }
    for number, time_ms in enumerate(times_ms, 1):
        parts = dict.fromkeys((name for name in COLUMNS if name.startswith("why_")), 0)
        times = {"first_byte_ms": time_ms + first_ms, "last_byte_ms": time_ms + last_ms}
        times |= {"connect_ms": time_ms, "handshake_ms": time_ms / 2}
        total_ms = times[note.primary_time]
        parts |= {"why_link_ms": 0.75 * total_ms, "why_server_ms": 0.25 * total_ms}
        yield {
            **{axis: note.columns[axis] for axis in FIRST_COLUMNS},
            **{"outcome": "ok", "reason": "", "failure": "", "why": "", "warmup": 0, "lanes": 1},
            **{"block": 1, "attempt": number, "client_port": number, "server_port": 443},
            **{"round": number, "start_s": 1_700_000_000.12345 + number * round_s},
            **{**times, **sizes, **parts, **more, **(each or {}).get(number, {})},
        }


def write_run(
    folder, cells, name="invented", host="local", link_name=None, shard=None, emulated=False
):
    links, notes, attempts = {}, [], []
    for each in map(dict, cells):
        kem, sig, text = each.pop("kem"), each.pop("sig"), each.pop("link")
        link = resolve(kem="x25519", sig="ed25519", link=[text]).cells[0].link
        called = link_name or link.name
        links[called] = replace(link, name=called)
        own = {axis: each.pop(axis, default) for axis, default in DEFAULTS.items()}
        cell_id = f"{'+'.join([f'{kem}-{sig}', *setting_labels(own)])}@{called}"
        own |= {"unsupported": each.pop("unsupported", ""), "lossy": link.lossy}
        for key, kind, algorithm in (("group", "kem", kem), ("signature_scheme", "sig", sig)):
            row = shipped_catalogue()[kind].get(algorithm)
            own[key] = each.pop(key, row.code_point if row else 1)
        own |= {"compressed_estimate_bytes": each.pop("estimate", None)}
        own |= {"server": "openssl s_server"} if "compressed" in own["mode"] else {}
        own |= quic_stacks(QUIC_VERSIONS) if own["transport"] == "quic" else {}
        notes.append(note := cell_note(cell_id=cell_id, kem=kem, sig=sig, link=called, **own))
        attempts += _attempts(note, **each)
    machine = {"name": host, "cpu": "A CPU", "cpus": 2, "memory_bytes": 2**32, "emulated": emulated}
    machine |= dict.fromkeys(("architecture", "kernel", "os", "docker"), "some")
    ends = ("client", "server")
    manifest = {
        **{"format_version": FORMAT_VERSION, "tool": "pqtls", "seed": 1, "shard": shard},
        **dict.fromkeys(("started", "finished"), "2025-01-01T00:00:00+00:00"),
        **{"link_backend": None, "calibration": {}, "warnings": []},
        "scenario": {"name": name, "cells": [] if shard else [n.cell_id for n in notes]}
        | {"links": {called: asdict(link) for called, link in links.items()}},
        "versions": dict.fromkeys(("openssl", "nginx", "liboqs", "tshark"), "1"),
        "images": dict.fromkeys(ends, {"id": "sha256:0"}),  # noqa: RUF024
        "providers": dict.fromkeys(ends, {"description": "A provider"}),  # noqa: RUF024
        "hosts": dict.fromkeys(ends, machine),
        "cells": [note.columns for note in notes],
    }
    columns = dict.fromkeys((*COLUMNS, *(name for attempt in attempts for name in attempt)))
    handshakes = pd.DataFrame(attempts, columns=list(columns))
    summary = summarize(notes, handshakes, links=links)
    if len(summary) < len(notes):  # A cell has had no turn yet.
        manifest["finished"] = None
    folder.mkdir(parents=True)
    (folder / "run.json").write_text(json.dumps(filled(manifest)))
    (folder / "handshakes.csv").write_text(to_csv(handshakes))
    (folder / "summary.csv").write_text(to_csv(summary))
    return folder


def mixed(link="rtt=50ms", slower=1):
    """Every outcome and every kind of pair."""
    window = "the server's 11 segments exceed the initial window of 10"
    return [
        cell("x25519", "ecdsap256", around(100 * slower), 1000, link),
        cell("mlkem768", "mldsa65", around(102 * slower), 11000, link),
        cell("mlkem768", "falcon1024", around(104 * slower), 7000, link),
        cell("mlkem768", "mldsa87", around(153 * slower), 15000, link, round_trips=2, why=window),
        cell("bikel3", "mldsa65", [1], 9000, link, outcome="failed", failure="proof", reason="No."),
        cell("mceliece348864", "mldsa65", link=link, unsupported="Its key is too large."),
    ]


def quic_cell(kem, sig, time_ms, size, **more):
    usual = {"first_flight_bytes": 1200, "retry_bytes": 0, "application_bytes": 54}
    usual |= {"client_datagrams": 3, "server_datagrams": 5, "wire_bytes": size + 2000}
    usual |= {"padding_bytes": 1900, "quic_overhead_bytes": 830}
    return cell(kem, sig, around(time_ms), size, transport="quic", **usual | more)


def both_transports():
    """QUIC wins, draws at the amplification limit, and wins with the help of nginx's window."""
    limit = {"round_trips": 2, "why": "the server stopped at QUIC's amplification limit"}
    retry = {"retry": "on", "round_trips": 2, "retry_bytes": 100, "why": "a Retry checks"}
    small, medium, large = (("x25519", s) for s in ("ed25519", "mldsa44", "sphincssha2128fsimple"))
    return [
        cell(*small, around(100), 1000),
        quic_cell(*small, 50, 1000),
        quic_cell(*small, 101, 1000, **retry),
        cell(*medium, around(102), 7000),
        quic_cell(*medium, 102, 7000, padding_to_save_bytes=2400, **limit),
        quic_cell(*medium, 52, 7000, padded_to_bytes=2400, wire_bytes=10_200),
        quic_cell(*medium, 102, 7000, **retry),
        cell(*large, around(160), 35_000, round_trips=2),
        quic_cell(*large, 110, 35_000, **limit),
    ]


def deployed():
    """Two pairs that fetch 100 kB, and one of them in every mode and with a longer chain."""

    def pq(time_ms, size, **more):
        return cell("mlkem768", "mldsa65", around(time_ms), size, response_bytes=10**5, **more)

    own = {"client_certificate_bytes": 5600, "client_certificate_verify_bytes": 3300}
    none = dict.fromkeys(("certificate_bytes", "certificate_verify_bytes", "signature_bytes"), 0)
    none |= dict.fromkeys(("certificate_key_bytes", "certificate_signature_bytes"))
    packed = cell("mlkem768", "mldsa65", mode="compressed", response_bytes=10**5, estimate=5432)
    return [
        cell("x25519", "ecdsap256", around(100), 1000, response_bytes=10**5),
        pq(110, 11_000),
        pq(162, 20_000, mode="mutual", round_trips=2, certificate_bytes=10_200, **own),
        pq(110, 3000, mode="early-data", first_ms=0, **none),
        pq(160, 11_400, mode="hello-retry", round_trips=2, hello_retry_bytes=88),
        pq(161, 17_000, chain="web", certificates=2, round_trips=2),
        packed | {"unsupported": "OpenSSL cannot compress it."},
    ]
