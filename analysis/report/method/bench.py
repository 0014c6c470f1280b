"""The sentences on a bench: each of its hosts, real or emulated."""

from collections.abc import Iterator

import pandas as pd

from pqtls.analysis.model.algorithms import OWN
from pqtls.analysis.model.bench import BenchHost, Chip
from pqtls.analysis.model.chip import LEFT_OUT
from pqtls.analysis.model.plural import counted
from pqtls.analysis.report.method.phrases import (
    algorithms,
    joined,
    machine,
    period,
    some_of,
    span,
    title,
    with_version,
)
from pqtls.analysis.store.bench_results import ESTIMATE, MEASURED, Bench
from pqtls.analysis.tables.bench.warnings import was_busy

_NOUNS = {"kem": "key exchange", "sig": "signature", "aead": "cipher"}
_OWN_SOURCES = "our own sources"


def _subjects(operations: pd.DataFrame, handshakes: pd.DataFrame, suites: pd.DataFrame) -> str:
    names = {kind: operations["algorithm"][operations["kind"] == kind] for kind in _NOUNS}
    each = [algorithms(own, _NOUNS[kind]) for kind, own in names.items() if len(own)]
    parts = [f"the operations of {joined(each)}"] if each else []
    if count := len(handshakes[["kem", "sig"]].drop_duplicates()):
        parts.append(f"the TLS 1.3 handshake of {counted(count, 'pair')} in memory")
    if count := len(suites[["kem", "sig", "aead"]].drop_duplicates()):
        parts.append(f"{counted(count, 'suite')} of key exchange, signature and encryption")
    return ", and ".join(parts)


def _on_a_chip(host: BenchHost, chip: Chip, rows: pd.DataFrame) -> Iterator[str]:
    yield (
        f"No such chip was measured: {with_version('unicorn', host.versions)} ran the code, and "
        f"cycles were counted by Arm's instruction timings, which leave out {LEFT_OUT}."
    )
    sources = {part for name in rows["implementation"] for part in name.split("+")}
    titles = {"pqclean": title("pqclean"), OWN: _OWN_SOURCES}
    named = (titles.get(x) or with_version(x, host.versions) for x in sorted(sources))
    yield (
        f"The code, from {joined(named)}, was compiled by {with_version('gcc', host.versions)} "
        f"with {chip.flags}, and each operation ran on {span(rows['n'])} inputs."
    )
    if too_large := int((rows["fits"] == 0).sum()):
        which = some_of(too_large, len(rows), "operation")
        yield f"The chip's memory is too small for {which}, which ran with more."


def _libraries(host: BenchHost, rows: pd.DataFrame) -> str:
    """Those that ran, of all that the image has."""
    columns = rows.reindex(columns=["code", "kem_code", "sig_code"])
    codes = " ".join(columns.melt()["value"].dropna().unique())
    codes += " OpenSSL" * ("side" in rows)  # It runs the handshakes, whatever their algorithms.
    used = [with_version(name, host.versions) for name in host.versions if title(name) in codes]
    return joined(used + [_OWN_SOURCES] * ("sources" in codes))


def _on_linux(host: BenchHost, rows: pd.DataFrame) -> Iterator[str]:
    if host.emulated:
        yield f"It emulated an {host.image.arch} CPU, so the times are not those of hardware."
    yield f"The code came from {_libraries(host, rows)}."
    yield (
        f"Each call was timed by itself, with {span(rows['n'])} calls for each figure"
        f"{', in interleaved rounds' * bool(host.rounds)}, and no outlier was dropped."
    )
    known = int(rows["median_us_low"].notna().sum())
    if not known:
        yield "The bench was too brief for confidence intervals."
    else:
        which = "Medians" if known == len(rows) else f"Of {len(rows):,} medians, {known:,}"
        yield f"{which} have 95 % confidence intervals " + (
            "that take the calls as independent, and so are too narrow if the host's speed drifted."
            if host.rounds is None
            else "that allow for drift in the host's speed."
        )
    if (rows["throttled"] == 1).any() or (rows["under_voltage"] == 1).any():
        yield "At times the CPU was throttled or short of power."
    if was_busy(rows):
        yield "At times other work took the core, which may have slowed the calls."


def _energy(host: BenchHost, rows: pd.DataFrame) -> Iterator[str]:
    bases = set(rows["energy_basis"].dropna())
    if MEASURED in bases:
        metered = int((rows["energy_basis"] == MEASURED).sum())
        yield (
            f"For {some_of(metered, len(rows), 'figure')}, energy is the mean time multiplied by "
            f"the power above idle, which a meter ({host.meter}) showed while the call was "
            "repeated."
        )
    if ESTIMATE in bases:
        which = "Otherwise, energy" if MEASURED in bases else "Energy"
        power = f" of {host.power_w:g} W" if host.power_w else ""
        power += " above idle" * (not host.chip)
        yield f"{which} is an estimate: the mean time multiplied by an assumed power{power}."
    if "radio_estimate_uj" in rows and rows["radio_estimate_uj"].notna().any():
        yield f"The radio's energy is an estimate, at {host.radio_uj_per_byte:g} µJ a byte."


def _place(host: BenchHost) -> str:
    if chip := host.chip:
        return (
            f"an emulated {host.cpu} at {chip.clock_hz / 1e6:g} MHz with "
            f"{chip.ram_bytes / 1024:g} KiB of RAM"
        )
    return f"{f'a {host.model}' if host.model else 'a host'} {machine(host)}"


def bench_sentences(bench: Bench, tool: str) -> Iterator[str]:
    """`tool` is pqtls with its version, or empty if that is not known."""
    when = period(bench.manifest.started, bench.manifest.finished)
    made_with = f", with {tool} {when}" if tool else f", {when}"
    for name, host in bench.manifest.hosts.items():
        tables = [t[t["host"] == name] for t in (bench.operations, bench.handshakes, bench.suites)]
        good = [table[table["outcome"] == "ok"] for table in tables]
        if not any(map(len, good)):
            yield f"A benchmark on {_place(host)} gave no result."
            continue
        rows = pd.concat([table for table in good if len(table)])
        yield f"On {_place(host)}, we benchmarked {_subjects(*good)}{made_with}."
        made_with = ""
        yield from _on_a_chip(host, host.chip, rows) if host.chip else _on_linux(host, rows)
        yield from _energy(host, rows)
        if failed := sum(int((table["outcome"] == "failed").sum()) for table in tables):
            yield f"Another {counted(failed, 'measurement')} failed."
    if not bench.manifest.finished:
        yield "The benchmark was stopped before its end."
