"""What differs between the environment of an original and that of its repeat.

The sentences go into the repeat's manifest, so they name no host, address or path.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from pqtls.analysis.model.bench import BenchHost
from pqtls.analysis.model.manifest import (
    ENDS,
    FORMAT_VERSION,
    Environment,
    HostNote,
    Image,
    Manifest,
    ProviderNote,
    RepeatNote,
)
from pqtls.analysis.model.plural import counted
from pqtls.analysis.store.run_folder import CERTIFICATES, EVIDENCE
from pqtls.testbed.console import say
from pqtls.testbed.experiments.manifest import own_commit
from pqtls.testbed.experiments.repeat.original import Original
from pqtls.testbed.scenario.values.text import printable

Facts = Mapping[str, object]  # By what a sentence calls each. None: unknown.

_TITLES = {"openssl": "OpenSSL", "go": "Go", "chromium": "Chromium"}
_COMMIT_DIGITS = 12
_KEPT = f"{EVIDENCE}/{CERTIFICATES}"


def _changes(old: Facts, new: Facts) -> Iterator[str]:
    """What only one of them knows is not known to differ."""
    for what, was in old.items():
        if None not in (was, now := new.get(what)) and was != now:
            yield f"{what} was {printable(str(was))}, and is {printable(str(now))}."


def _host_facts(host: HostNote, whose: str) -> Facts:
    """`whose` begins each sentence: `The`, or `The client's`."""
    facts = {
        "CPU": host.cpu or None,
        "number of cores": host.cpus,
        "choice of cores": ",".join(map(str, host.cores)) or None,
        "architecture": host.architecture + " (emulated)" * bool(host.emulated),
        "memory": f"{host.memory_bytes / 2**30:.1f} GiB",
        "governor": host.governor,
        "kernel": host.kernel,
        "system": host.os,
        "container engine": host.engine,
    }
    return {f"{whose} {what}": value for what, value in facts.items()}


def _software_facts(versions: Mapping[str, str], image: Image) -> Facts:
    titled = {_TITLES.get(name, name): version for name, version in versions.items()}
    return {**titled, "The hash of the image's sources": image.sources}


def _of_pqtls(original: Original) -> Iterator[str]:
    def short(commit: str | None) -> Facts:
        digits, dash, state = (commit or "").partition("-")
        return {"The commit of pqtls": digits[:_COMMIT_DIGITS] + dash + state or None}

    yield from _changes(short(original.note.commit), short(own_commit()))
    if (format_version := original.manifest.format_version) < FORMAT_VERSION:
        yield (
            f"The original has format {format_version}, from an older pqtls whose intervals are "
            "narrower."
        )


def _provider(note: ProviderNote) -> str:
    return note.description + (f" (SHA-256 {note.sha256[:12]})" if note.sha256 else "")


def _facts(environment: Environment, *, by_end: bool) -> Facts:
    ends = [end for end in ENDS if end in environment.hosts]
    facts: dict[str, object] = {
        "The run": "between two hosts" if environment.two_hosts else "on one machine",
        **_software_facts(environment.versions, environment.images["client"]),
    }
    for end in ends:
        facts[f"The {end}'s provider"] = _provider(environment.providers[end])
        facts |= _host_facts(environment.hosts[end], f"The {end}'s" if by_end else "The")
    return facts


def of_environment(repeated: Original, now: Environment) -> list[str]:
    original = repeated.manifest
    by_end = original.two_hosts or now.two_hosts
    found = [
        *_of_pqtls(repeated),
        *_for_both_ends(_changes(_facts(original, by_end=by_end), _facts(now, by_end=by_end))),
    ]
    # The main versions are named above, and Debian's other packages are too many to list.
    named = {(old, now.versions.get(name)) for name, old in original.versions.items()}
    versions = ((old, now.packages.get(name, old)) for name, old in original.packages.items())
    if count := sum(old != new and (old, new) not in named for old, new in versions):
        found.append(f"The image has another version of {counted(count, 'other package')}.")
    if original.finished and not original.server and not (repeated.file.parent / _KEPT).is_dir():
        found.append(
            "The original lacks its certificates, so a chain with ECDSA or Falcon, or a "
            "compressed one, may differ by some bytes."
        )
    return found


def of_bench_hosts(original: Original, hosts: Sequence[BenchHost]) -> list[str]:
    """A host is held against that of its name, or else against the one in its place."""
    assert original.bench
    stored, found = original.bench.hosts, [*_of_pqtls(original)]
    linux = [host for host in stored.values() if not host.chip]
    for place, new in enumerate(hosts):
        old = stored.get(new.name) or linux[min(place, len(linux) - 1)]
        whose = "The" if len(hosts) == 1 or new.chip else f"Host {place + 1}'s"
        found += _changes(
            *(
                {
                    **_software_facts(each.versions, each.image),
                    f"{whose} meter": each.meter or "none",
                }
                # A chip's cycles are counted, so the machine that emulates it changes nothing.
                | ({} if each.chip else {**_host_facts(each, whose)})
                for each in (old, new)
            )
        )
    if not hosts[0].chip:
        found += _changes({"The number of hosts": len(linux)}, {"The number of hosts": len(hosts)})
    return found


def _for_both_ends(sentences: Iterable[str]) -> list[str]:
    """Two that differ only in the end become one."""
    found = list(sentences)
    for text in list(found):
        rest = text.removeprefix("The client's ")
        with suppress(ValueError):
            found.remove(f"The server's {rest}")
            found[found.index(text)] = f"The {rest}"
    return found


def with_differences(note: RepeatNote, found: Iterable[str]) -> RepeatNote:
    return replace(note, differences=tuple(dict.fromkeys((*note.differences, *found))))


def say_differences(found: Sequence[str]) -> None:
    if found:
        say("\n".join(["This differs from the original:", *(f"- {text}" for text in found)]))
    else:
        say("Nothing differs from the original's software and machines.")


def note_backend(original: Manifest, manifest: Manifest) -> None:
    """It is known only once the link has started."""
    old, new = ({"The link's backend": each.link_backend} for each in (original, manifest))
    if manifest.repeat_of and (found := [*_changes(old, new)]):
        say(f"The link differs from the original's. {found[0]}")
        manifest.repeat_of = with_differences(manifest.repeat_of, found)
