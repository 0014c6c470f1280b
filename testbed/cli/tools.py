"""The commands that use the image without a lab: `list`, `certs`, `openssl` and `clean`."""

import csv
import os
import shutil
import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import Algorithm, Catalogue
from pqtls.analysis.model.axes import AXES, SETTINGS
from pqtls.certs.profiles import PROFILES
from pqtls.certs.store import FILES, files_of, write_chain
from pqtls.testbed.console import output, print_table, say, warn
from pqtls.testbed.engine.cache import cache_dir, forget_answers
from pqtls.testbed.engine.command import engine_command
from pqtls.testbed.engine.containers import clear_leftovers
from pqtls.testbed.engine.docker import NoDockerError, docker_info
from pqtls.testbed.engine.images.image import ensure_image, remove_images
from pqtls.testbed.engine.toolbox import CONFINED, open_toolbox
from pqtls.testbed.experiments.notes import failure_of, obstacle_of
from pqtls.testbed.scenario.resolver import resolve
from pqtls.testbed.scenario.values.chains import read_profile
from pqtls.testbed.scenario.values.links import named_links
from pqtls.testbed.scenario.values.names import find_algorithm
from pqtls.testbed.scenario.values.shipped import shipped_scenarios
from pqtls.testbed.scenario.values.targets import shipped_targets
from pqtls.testbed.stacks.algorithms.supplies import Supplies
from pqtls.testbed.stacks.chains import fresh_chain, recipe_of
from pqtls.testbed.stacks.provider import Providers

LIST_COLUMNS = (
    "kind",
    "name",
    "family",
    "nist_level",
    "status",
    "code_point",
    "implementation",
    "note",
    "half_status",
    "public_key_bytes",
    "output_bytes",
)


def _listed(row: Algorithm, catalogue: Catalogue, providers: Providers) -> dict[str, str]:
    offer = providers.client.offer(row)
    assert offer
    values = vars(row) | {
        "code_point": f"0x{offer.code_point:04x}",
        "implementation": providers.client.implementation(row),
        "note": row.caveat,
        "half_status": catalogue.status_of_half(row) if row.status == "hybrid" else "",
    }
    return {column: str(values[column] or "") for column in LIST_COLUMNS}


def list_algorithms(as_csv: bool, provider: Path | None, folders: Sequence[str]) -> None:
    supplies = Supplies(provider)
    catalogue = supplies.catalogue(folders)
    with open_toolbox(ensure_image().tag) as toolbox:
        providers = Providers.load(toolbox.node, supplies.provider, None)
        providers = providers.tried(list(catalogue), supplies.own)
    rows, left_out = [], []
    for row in map(providers.sized, catalogue):
        if not (reason := providers.failure(row) or providers.obstacle(row)):
            rows.append(_listed(row, catalogue, providers))
        elif providers.client.trial(row):
            left_out.append(reason)
    if as_csv:
        from pqtls.analysis.store.csv_text import guarded  # It loads pandas.

        lines = [LIST_COLUMNS, *(map(guarded, row.values()) for row in rows)]
        csv.writer(sys.stdout, lineterminator="\n").writerows(lines)
    else:
        _print_list(rows)
    for reason in dict.fromkeys(left_out):
        warn(reason)


def _print_list(rows: Sequence[dict[str, str]]) -> None:
    caveats = dict.fromkeys(row["note"] for row in rows if row["note"])
    notes = {note: number for number, note in enumerate(caveats, 1)}
    for kind, title, made in (("kem", "KEM", "Ciphertext"), ("sig", "Signature", "Signature")):
        groups = defaultdict(list)
        for row in (row for row in rows if row["kind"] == kind):
            status = ", ".join(filter(None, (row["status"], row["half_status"])))
            code = row["implementation"].partition(" (")[0]
            groups[f"{row['family']} · {status} · {code}"].append(
                (
                    *(row["name"], row["nist_level"], row["code_point"]),
                    *(row["public_key_bytes"], row["output_bytes"]),
                    f"[{notes[row['note']]}]" if row["note"] else "",
                )
            )
        print_table(
            (title, ">Level", "Code\npoint", ">Key\nbytes", f">{made}\nbytes", ""),
            [line for lines in groups.values() for line in lines],
            sections=[label for label, lines in groups.items() for _ in lines],
        )
        output.print()
    for note, number in notes.items():
        output.print(f"  [{number}] {note}", hang=6)
    choices = {name: axis.choices for name, axis in AXES.items()} | {
        "chain": {name: profile.about for name, profile in PROFILES.items()},
        "link": {name: text for name, (_, text) in named_links().items()},
    }
    for name in (*SETTINGS, "link"):
        if choices[name]:
            output.print()
            print_table((AXES[name].title, "~"), list(choices[name].items()))
    output.print(f"\n  Scenarios: {', '.join(shipped_scenarios())}", hang=4)
    output.print(f"  Scenarios of `pqtls bench`: {', '.join(shipped_scenarios('bench'))}", hang=4)
    output.print(f"  Targets of `pqtls bench`: {', '.join(shipped_targets())}", hang=4)


def write_certs(
    sig: str, chain: str, out: Path, provider: Path | None, folders: Sequence[str]
) -> None:
    supplies = Supplies(provider)
    catalogue = supplies.catalogue(folders)
    algorithm = find_algorithm(catalogue, "sig", sig)
    if algorithm.unsupported:
        raise PqtlsError(algorithm.unsupported)
    read_profile(catalogue, chain)  # One profile, and no file.
    (cell,) = resolve(
        kem="x25519", sig=algorithm.name, chain=chain, catalogue_with=lambda *_: catalogue
    ).cells
    if out.exists() and not out.is_dir():
        raise PqtlsError(f"{out} is a file. Give a folder for --out.")
    if taken := [name for name in FILES if os.path.lexists(out / name)]:
        raise PqtlsError(f"{out / taken[0]} exists, and is left alone. Give another --out.")
    with open_toolbox(ensure_image().tag) as toolbox:
        providers = Providers.load(toolbox.node, supplies.provider, None)
        providers = providers.tried(cell.algorithms, supplies.own)
        if reason := obstacle_of(cell, providers) or failure_of(cell, providers):
            raise PqtlsError(reason)
        made = fresh_chain(recipe_of(cell), toolbox.node, providers.server)
    out.mkdir(parents=True, exist_ok=True)
    write_chain(made, out)
    say(f"Wrote the {algorithm.name} chain for the host name '{made.host_name}':")
    for name in files_of(made):
        output.print_as_is(str(out / name))


def openssl(arguments: list[str]) -> NoReturn:
    """Becomes the container, so that its streams, signals and exit status are the user's."""
    tag = ensure_image().tag
    # Under a rootless engine, root in the container is the user.
    rootless = any("rootless" in option for option in docker_info().get("SecurityOptions") or [])
    folder = str(Path.cwd()).replace('"', '""')
    command = [
        *(engine_command(), "run", "--rm", "--init", "-i", "--network=host", *CONFINED),
        *(["-t"] if all(stream.isatty() for stream in (sys.stdin, sys.stdout)) else []),
        f"--user={'0:0' if rootless else f'{os.getuid()}:{os.getgid()}'}",
        # Root's way into other users' folders is a capability, and all were dropped.
        *(["--cap-add=DAC_OVERRIDE"] if os.getuid() == 0 else []),
        *("--mount", f'type=bind,"source={folder}",target=/here', "--workdir=/here"),
        "--security-opt=label=disable",  # SELinux would refuse the mount.
        *("--tmpfs=/tmp", tag, "openssl", *arguments),
    ]
    os.execvp(command[0], command)


def clean() -> None:
    try:
        docker_info()
    except NoDockerError:
        pass
    else:
        if clear_leftovers()[1]:
            raise PqtlsError("A pqtls run is using the image. Clean when it has ended.")
        for tag in remove_images():
            say(f"Removed the image {tag}.")
    shutil.rmtree(cache_dir() / "certs", ignore_errors=True)
    forget_answers()
    say("Removed the cached certificates. Results are left alone.")
