"""`pqtls predict`."""

import re
import shlex
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import Algorithm, Catalogue
from pqtls.analysis.model.link import Link
from pqtls.analysis.predict.device.table import (
    BYTES_FOLDER,
    LEFT_OUT,
    device_predictions,
    failures_of,
    operations_of,
    run_command,
    what_a_bench_lacks,
)
from pqtls.analysis.predict.merkle import DRAFT, USUAL_COSIGNATURE, SizeProfile, size_profiles
from pqtls.analysis.predict.table import AS_MEASURED, PREDICTED, ignored, predictions
from pqtls.analysis.report.environment import doubts, machine
from pqtls.analysis.store.archive.opening import archive_of
from pqtls.analysis.store.bench_results import Bench, read_bench, read_bench_manifest
from pqtls.analysis.store.csv_text import to_csv
from pqtls.analysis.store.manifest_file import read_manifest
from pqtls.analysis.tables.results import Run, read_run, run_folder_of, run_labels, run_warnings
from pqtls.analysis.tables.warnings import unfinished
from pqtls.testbed.cli.views.device import show_device
from pqtls.testbed.cli.views.predict import show_link
from pqtls.testbed.console import say, warn
from pqtls.testbed.scenario.values.links import read_specs
from pqtls.testbed.scenario.values.names import find_algorithm
from pqtls.testbed.scenario.values.text import at, shown, split_list
from pqtls.testbed.scenario.values.units import microjoules_per_byte, whole

MAX_COSIGNERS = 100


def predict(
    folder: Path,
    links: Sequence[str],
    as_csv: bool,
    device: Path | None,
    radio: str | None,
    mtc: bool = False,
    cosigners: Sequence[str] = (),
) -> None:
    built = (spec.build() for text in links for spec in read_specs(text))
    asked = list(dict.fromkeys(built))
    if not asked or len({link.name for link in asked}) < len(asked):
        raise PqtlsError("Give at least one link, such as --link 4g, and each a name of its own.")
    if radio is not None and device is None:
        raise PqtlsError("--radio prices a device's handshake. Add --device with a bench's folder.")
    if device and (mtc or cosigners):
        raise PqtlsError(
            "--device prices the checks of a measured chain, and --mtc and --cosigners estimate "
            "only sizes. Ask for one at a time."
        )
    folder, device = run_folder_of(folder), device and run_folder_of(device)
    run = read_run(folder)
    with at("--cosigners"):
        signers = _cosigners(run.manifest.catalogue, cosigners)
        profiles = size_profiles(signers) if mtc or signers else ()
    bench = _bench(device, radio) if device else None
    if not run.manifest.scenario.cells:
        _ask_for_a_run(run, device or folder, asked)
    table = device_predictions(run, bench, asked) if bench else predictions(run, asked, profiles)
    if as_csv:
        # A file is passed on without the terminal's words, so each row carries them.
        common = doubts(run)
        warnings = [" ".join([*common, own]).strip() for own in table["warnings"]]
        sys.stdout.write(to_csv(table.assign(warnings=warnings)))
    else:
        for link in asked:
            rows = table[table["link"] == link.name]
            if bench:
                for name, host in bench.manifest.hosts.items():
                    show_device(rows[rows["host"] == name], host, link)
            else:
                show_link(rows, link, with_estimates=bool(profiles))
    say(
        f"\nThese are predictions, not measurements: {run_labels([folder])[folder]} "
        f"({machine(run.manifest)}), replayed under {_rules(table, bool(bench))} with no loss and "
        "no jitter."
    )
    if profiles:
        _say_assumptions(profiles, table)
    if bench:
        say(
            "The device's operations take the place of the run's client. The time runs from its "
            f"SYN to the end of the response, and every energy is an estimate. {LEFT_OUT}"
        )
        if not (table["outcome"] == PREDICTED).any():
            say(f"No cell could be predicted. {_how_to_run(bench)}")
    elif _has_a_chip(folder):
        say(f"For the microcontroller in this folder, add --device {shlex.quote(f'{folder}')}.")
    for link in asked:
        if lacking := ignored(link):
            warn(
                f"The link {link.name} has {' and '.join(lacking)}, which a prediction ignores. "
                "Measure it for the real median and the tail."
            )
    # A bench in the run's own folder would have its warnings twice.
    of_bench = _bench_warnings(bench, device) if bench and device else []
    for text in dict.fromkeys((*of_bench, *doubts(run), *run_warnings([run]))):
        warn(text)


def _rules(table: pd.DataFrame, of_device: bool) -> str:
    over_quic = table["transport"] == "quic"
    if of_device or not over_quic.any():
        return "Linux's slow start"
    quic = "the amplification limit and the slow start of ngtcp2 and nginx"
    return f"{quic}," if over_quic.all() else f"Linux's slow start for TCP, and {quic} for QUIC,"


def _cosigners(catalogue: Catalogue, texts: Sequence[str]) -> list[Algorithm]:
    """A comma list of `COUNT`, `SIG` or `COUNT:SIG`."""
    found = []
    for item in (item for text in texts for item in split_list(text)):
        if not (parts := re.fullmatch(r"(?:([-+.0-9]+) ?[:x*\u00d7]? ?)?([A-Za-z].*)?", item)):
            raise PqtlsError(f"{shown(item)} is not a count, a signature, or both: 2:mldsa65.")
        sig = find_algorithm(catalogue, "sig", parts[2] or USUAL_COSIGNATURE)
        found += [sig] * whole(parts[1] or "1", 1, MAX_COSIGNERS)
    return found


def _say_assumptions(profiles: Sequence[SizeProfile], table: pd.DataFrame) -> None:
    if (table["certificate"] == AS_MEASURED).all():
        warn("No predicted cell sends a certificate, so --mtc has nothing to estimate.")
        return
    say(f"The Merkle Tree Certificates are estimates of size, by {DRAFT}. None was sent.")
    for profile in profiles:
        say(f"  {profile.name} has {profile.about}.")
    say("Each is the measured leaf alone, without timestamps. The computing is left as measured.")


def _bench(folder: Path, radio: str | None) -> Bench:
    """With `radio` in place of each host's own figure."""
    read_manifest(folder)  # It says what is wrong with a folder that holds no results.
    bench = read_bench(folder)
    if bench is None or bench.operations.empty:
        out = "results/bench" if archive_of(folder) else str(folder)
        raise PqtlsError(
            f"{folder} has no bench of operations, which --device needs. Make one with "
            f"`pqtls bench --target rp2040 --out {shlex.quote(out)}`."
        )
    if radio is None:
        return bench
    with at("--radio"):
        uj_per_byte = microjoules_per_byte(radio)
    hosts = bench.manifest.hosts
    hosts = {name: replace(host, radio_uj_per_byte=uj_per_byte) for name, host in hosts.items()}
    return replace(bench, manifest=replace(bench.manifest, hosts=hosts))


def _bench_warnings(bench: Bench, folder: Path) -> list[str]:
    stopped = [] if bench.manifest.finished else [unfinished(run_labels([folder])[folder])]
    return [*stopped, *bench.manifest.warnings]


def _has_a_chip(folder: Path) -> bool:
    with suppress(PqtlsError):  # A damaged bench must not stop the prediction of a sound run.
        if manifest := read_bench_manifest(folder):
            return any(host.chip for host in manifest.hosts.values())
    return False


def _how_to_run(bench: Bench) -> str:
    if not bench.manifest.finished:  # What it lacks may only be what it did not reach.
        return "The bench is unfinished. Repeat its command to resume it, and then this one."
    calls = {call for host in bench.manifest.hosts for call in operations_of(bench, host)}
    failed = {each for host in bench.manifest.hosts for each in failures_of(bench, host)}
    run = f"This run has the bench's algorithms:\n  {run_command(calls, bench.catalogue, failed)}"
    return f"{what_a_bench_lacks(calls, bench.catalogue, failed)} {run}".lstrip()


def _ask_for_a_run(run: Run, device: Path, links: Sequence[Link]) -> None:
    """If the folder that should hold a run holds only a bench."""
    if read_bench_manifest(run.folder) and (bench := read_bench(device)):
        flags = (word for link in links for word in ("--link", link.name))
        again = shlex.join(["pqtls", "predict", BYTES_FOLDER, *flags, "--device", f"{device}"])
        then = f"\nThen predict from it:\n  {again}" if bench.manifest.finished else ""
        raise PqtlsError(
            f"{run.folder} holds a bench, but no run on an unshaped link, which gives a "
            f"handshake's bytes. {_how_to_run(bench)}{then}"
        )
