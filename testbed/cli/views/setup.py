"""In the terminal: what the runs were measured on."""

from collections.abc import Iterator, Sequence

from pqtls.analysis.model.manifest import Manifest
from pqtls.analysis.report.environment import machine
from pqtls.analysis.store.own_server import proof_facts, server_facts
from pqtls.analysis.tables.results import Run
from pqtls.testbed.console import output

SOFTWARE = ("OpenSSL", "nginx", "liboqs", "tshark")


def show_setup(runs: Sequence[Run]) -> None:
    for run in runs:
        folder = [f"{run.folder}:"] * (len(runs) > 1)
        output.print("", *folder, *_lines(run.manifest), sep="\n", style="dim")


def _lines(manifest: Manifest) -> Iterator[str]:
    yield from (
        f"{label}: {text}" for label, text in server_facts(manifest) + proof_facts(manifest)
    )
    versions = {name: manifest.versions.get(name.lower()) for name in SOFTWARE}
    yield " · ".join(
        f"{name} {text.partition('-')[0].rpartition(':')[2]}"
        for name, text in versions.items()
        if text
    )
    providers = {end: provider.description for end, provider in manifest.providers.items()}
    if len(set(providers.values())) == 1:
        yield providers["client"]
    else:
        yield " · ".join(f"{end}: {text}" for end, text in providers.items())
    backend = f" · link by {manifest.link_backend}" if manifest.link_backend else ""
    yield f"{machine(manifest)}{backend} · seed {manifest.seed}"
