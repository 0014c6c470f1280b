"""What no folder holds, and what a repeat must therefore be given again."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import Catalogue
from pqtls.analysis.model.cell import ChainSpec
from pqtls.analysis.model.manifest import Manifest
from pqtls.analysis.store.run_folder import MANIFEST
from pqtls.testbed.experiments.repeat.original import Original
from pqtls.testbed.scenario.values.text import printable
from pqtls.testbed.stacks.algorithms.own import name_and_folder
from pqtls.testbed.stacks.algorithms.sources import read_sources

Needs = Mapping[str, str]  # What to say if a flag is missing, by that flag.


def listed(names: Iterable[str]) -> str:
    return ", ".join(map(printable, names))


def refuse_flags(original: Original, given: Iterable[str], taken: Collection[str]) -> None:
    if refused := [flag for flag in given if flag not in taken]:
        start = ", starting from the scenario.yaml in its archive" * (
            original.file.name == MANIFEST
        )
        raise PqtlsError(
            f"A repeat measures what {original.named} measured, so it does not take "
            f"{', '.join(refused)}. Leave that out, or write a scenario for another study"
            f"{start}. This repeat takes: {', '.join(taken)}."
        )


def ask_again(original: Original, needs: Needs, given: Collection[str]) -> None:
    if lines := [f"- {text}" for flag, text in needs.items() if flag not in given]:
        start = f"{original.named} does not hold all that a repeat needs. Add these flags:"
        raise PqtlsError("\n".join([start, *lines]))


def hosts_needs(names: Collection[str], here: str) -> Needs:
    """`here` is the value that means this machine."""
    text = (
        f"--hosts, because it ran on {listed(names)}. pqtls contacts only hosts that you name. "
        f"For this machine alone, give `--hosts {here}`."
    )
    return {"--hosts": text} if names else {}


def algorithm_needs(names: Collection[str]) -> Needs:
    text = f"--algorithm DIR for each of these, with its C sources: {listed(names)}."
    return {"--algorithm": text} if names else {}


def chain_needs(flag: str, names: Collection[str]) -> Needs:
    text = (
        f"{flag} FILE, with {flag}-key and {flag}-root as in the original, for each of these "
        f"chains: {listed(names)}."
    )
    return {flag: text} if names else {}


def provider_needs(manifest: Manifest) -> Needs:
    client = manifest.providers["client"]
    server = manifest.providers.get("server", client)
    needs = {}
    for flag, note, needed in (
        ("--provider", client, client.sha256),
        ("--server-provider", server, server.sha256 != client.sha256),
    ):
        if needed and note.sha256:
            needs[flag] = (
                f"{flag} FILE, for {printable(note.description)}, whose SHA-256 begins with "
                f"{printable(note.sha256[:12])}. To use the bundled one, give `{flag} bundled`."
            )
        elif needed:
            needs[flag] = f"`{flag} bundled`, because only the client had a module of its own."
    return needs


def _stored_hashes(manifest: Manifest, names: Collection[str]) -> dict[str, str]:
    """A shard knows only those of its own cells."""
    rows = (row for row in manifest.algorithms if row.plain_name in names)
    return {row.plain_name: row.sources_sha256 for row in rows}


def as_named_before(texts: Sequence[str], manifest: Manifest, names: Collection[str]) -> list[str]:
    """Each --algorithm, with the name that the original gave to those sources."""
    by_hash = {sha256: name for name, sha256 in _stored_hashes(manifest, names).items()}

    def named(text: str) -> str:
        given, folder = name_and_folder(text, Path())
        stored = None if given else by_hash.get(read_sources(folder).sha256)
        return f"{stored}={folder}" if stored else text

    return list(map(named, texts))


def check_sources(catalogue: Catalogue, manifest: Manifest, names: Collection[str]) -> None:
    """Other code is another algorithm, whose figures must not pass for a repeat."""
    given = {row.name: row.sources_sha256 for row in (*catalogue.own("kem"), *catalogue.own("sig"))}
    hashes = _stored_hashes(manifest, names)
    for name in names:
        if name not in given or given[name] != hashes.get(name, given[name]):
            stored = (
                f" Their hash begins with {printable(hashes[name][:12])}." if name in hashes else ""
            )
            raise PqtlsError(
                f"No --algorithm has the sources that {name} had in the original.{stored} Give "
                f"those, with their compile flags, as `--algorithm {name}=DIR`. To measure "
                "changed sources, write a scenario."
            )


def match_chains(
    flag: str, stored: Mapping[str, str], given: Sequence[ChainSpec]
) -> dict[str, ChainSpec]:
    """By their stored names. `stored` has fingerprints, which go before the files' names."""
    if profiles := [spec.name for spec in given if not spec.own]:
        raise PqtlsError(
            f"In a repeat, {flag} takes only the files of your own chains. Leave {profiles[0]} out."
        )
    by_fingerprint = {spec.own.chain.fingerprint: spec for spec in given if spec.own}
    found = {name: by_fingerprint[own] for name, own in stored.items() if own in by_fingerprint}
    others = [spec for own, spec in by_fingerprint.items() if own not in stored.values()]
    found = {spec.name: spec for spec in others if spec.name in stored} | found
    lacking = [name for name in stored if name not in found]
    spare = [spec for spec in others if spec not in found.values()]
    if len(lacking) == len(spare) == 1:
        found[lacking.pop()] = spare.pop()
    if lacking:
        raise PqtlsError(
            f"No {flag} has the certificates of {listed(lacking)}. Give one for each. If its "
            "certificates have changed, call its file as the chain: shop.pem for own:shop."
        )
    if spare:
        raise PqtlsError(f"The original has no place for {flag} {spare[0].name}. Leave it out.")
    return {name: replace(spec, name=name) for name, spec in found.items()}


def changed_chains(
    whose: str, stored: Mapping[str, str], found: Mapping[str, ChainSpec]
) -> Iterator[str]:
    """Certificates expire, so a renewed chain is allowed."""
    for name, spec in found.items():
        if spec.own and spec.own.chain.fingerprint != stored[name]:
            yield (
                f"The {whose}'s chain {printable(name)} has other certificates or another root, "
                "so its sizes may differ."
            )
