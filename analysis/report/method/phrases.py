"""Lists, ranges and names, as a paper writes them."""

from collections.abc import Iterable, Mapping
from datetime import datetime

from pqtls.analysis.model.manifest import HostNote, Manifest
from pqtls.analysis.model.plural import counted
from pqtls.analysis.model.published_names import published

MAX_LISTED = 8
_TITLES = {"openssl": "OpenSSL", "go": "Go", "chromium": "Chromium", "gcc": "GCC"}
_TITLES |= {"mbedtls": "Mbed TLS", "unicorn": "Unicorn", "pqclean": "PQClean"}
_TITLES |= {"openssl s_server": "OpenSSL's s_server"}
_MONTHS = (  # `strftime` would follow the locale.
    *("January", "February", "March", "April", "May", "June", "July", "August"),
    *("September", "October", "November", "December"),
)


def joined(items: Iterable[str], word: str = "and") -> str:
    """`A, B and C`, each once."""
    *first, last = dict.fromkeys(items)
    return f"{', '.join(first)} {word} {last}" if first else last


def algorithms(names: Iterable[str], noun: str) -> str:
    """`the signature ML-DSA-65`, or only their number if they are many."""
    titles = list(dict.fromkeys(map(published, names)))
    if len(titles) > MAX_LISTED:
        return counted(len(titles), noun)
    return f"the {noun}{'s' * (len(titles) > 1)} {joined(titles)}"


def span(values: Iterable[float], unit: str = "") -> str:
    """`10 to 200 ms`, or `10 ms` if all are equal."""
    ordered = sorted(values)
    ends = (f"{value:,.9f}".rstrip("0").rstrip(".") for value in (ordered[0], ordered[-1]))
    return f"{' to '.join(dict.fromkeys(ends))} {unit}".rstrip()


def some_of(count: int, total: int, noun: str) -> str:
    if count < total:
        return f"{count:,} of the {counted(total, noun)}"
    return f"the {noun}" if total == 1 else f"all {counted(total, noun)}"


def day(moment: str) -> str:
    date = datetime.fromisoformat(moment)
    return f"{date.day} {_MONTHS[date.month - 1]} {date.year}"


def period(started: str, finished: str | None) -> str:
    """`on 1 May 2027`. A run may also pass midnight, or be resumed days later."""
    first, last = day(started), day(finished or started)
    return f"on {first}" if first == last else f"between {first} and {last}"


def title(program: str) -> str:
    return _TITLES.get(program, program)


def with_version(program: str, versions: Mapping[str, str]) -> str:
    """Without Debian's revision: `OpenSSL 3.5.10`."""
    version = versions.get(program.partition(" ")[0], "").partition("-")[0]
    return f"{title(program)} {version}".rstrip()


def tool(manifest: Manifest) -> str:
    """`pqtls 0.1.0 (commit 17575e4)`."""
    commit, dirty, _ = (manifest.commit or "").partition("-dirty")
    source = f" (commit {commit[:12]}{', with changes' * bool(dirty)})" if commit else ""
    return with_version("pqtls", manifest.versions) + source


def machine(host: HostNote) -> str:
    facts = [host.cpu, counted(host.cpus, "logical CPU"), host.architecture, f"Linux {host.kernel}"]
    if host.governor:
        facts.append(f"the governor {host.governor}")
    return f"({', '.join(filter(None, facts))})"
