"""Takes users' names and the paths on their machines out of a run's text."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any

CUT = "..."  # Stands for the folders of a path.
# Accounts that images and boards come with. They name nobody, and are words that results use.
_NOBODY = {
    *("root", "user", "admin", "pi", "ubuntu", "debian", "ec2-user", "vagrant", "docker"),
    *("runner", "test", "tester", "dev", "lab", "client", "server", "local", "none", "nobody"),
    *("pqtls", "home", "work", "tmp"),
}
_MIN_NAME_CHARACTERS = 3
_PART = r"""[^/\s,;:'"`<>()\\]+"""
# A home's own name may have spaces, if more of the path follows.
_OF_A_USER = rf"""(?:home|Users)/(?:[^/\n\t,;:"]{{1,40}}(?=/)|{_PART})"""
_HOME = rf"/(?:{_OF_A_USER}|root(?![\w.-]))"
# Any other absolute path, unless it is the system's: meters are named by their files in /sys,
# parts of which the bench's container has under /host.
_SYSTEM = "sys|proc|dev|usr|etc|lib|host/devices|host/class"
_ELSEWHERE = rf"/(?<![\w./:~<*-]/)(?!(?:{_SYSTEM})/){_PART}(?=/{_PART})"
# As messages name the two hosts: `the server alice@pi-b`.
_LOGIN = re.compile(r"\b(?:client|server) ([\w.-]+)@")


def users_named_in(texts: Iterable[str]) -> set[str]:
    return {user for text in texts for user in _LOGIN.findall(text)}


def _any_of(texts: Iterable[str]) -> str:
    """The longest first. With none, the pattern matches nothing."""
    return "|".join(map(re.escape, sorted(texts, key=lambda text: (-len(text), text)))) or "(?!)"


def name_pattern(names: Iterable[str]) -> str:
    """A hyphen stands before a name only in a cell's id: `client-chain-own:alice`."""
    return rf"(?:(?<![\w-])|(?=own:))(?:{_any_of(names)})(?![\w-])"


@dataclass(frozen=True)
class Censor:
    users: Collection[str]  # On this machine, and on those that the run logged in to.
    homes: Collection[str]
    chosen: Collection[str]  # The names that the user gave: of chains, links, hosts, scenarios.

    @cached_property
    def person(self) -> re.Pattern[str]:
        """Finds a user's name as a word of its own, but not as a setting such as `ram=48KiB`."""
        names = {name for name in self.users if name.lower() not in _NOBODY}
        names = {name for name in names if len(name) >= _MIN_NAME_CHARACTERS}
        return re.compile(rf"(?<![^\W_])(?:{_any_of(names)})(?![^\W_]|=)", re.IGNORECASE)

    @cached_property
    def renamed(self) -> dict[str, str]:
        """`own:alice` becomes `own:user`, unless that is taken. A path in a name is cut."""
        found: dict[str, str] = {}
        for name in sorted(self.chosen):
            public = self.person.sub("user", self._paths.sub(self._file_name, name))
            if public != name:
                others = (f"{public}{n if n > 1 else ''}" for n in count(1))
                found[name] = next(x for x in others if x not in (*self.chosen, *found.values()))
        return found

    @cached_property
    def _paths(self) -> re.Pattern[str]:
        homes = _any_of(home for home in self.homes if home.count("/") > 1)
        start = rf"(?:(?:{homes})(?![\w.-])|{_HOME}|{_ELSEWHERE})"
        return re.compile(rf"(?=/){start}(?:/+{_OF_A_USER}()|/+({_PART}))*")

    @cached_property
    def _logins(self) -> re.Pattern[str]:
        """Not the end of a cell's id before its link, as in `own:pi@4g`."""
        return re.compile(rf"(?<![\w.:+-])(?:{_any_of(self.users)})@")

    @cached_property
    def _names(self) -> re.Pattern[str]:
        return re.compile(name_pattern(self._spellings))

    @cached_property
    def _spellings(self) -> dict[str, str]:
        """`renamed`, also as a CSV file has it."""
        quoted = {
            old.replace('"', '""'): new.replace('"', '""') for old, new in self.renamed.items()
        }
        return quoted | self.renamed

    def _file_name(self, path: re.Match[str]) -> str:
        """A path that ends at a home has none."""
        name = path[path.lastindex] if path.lastindex else ""
        return f"{CUT}/{self.person.sub('user', name)}" if name else CUT

    def text(self, text: str) -> str:
        """Each search is skipped where it cannot match, as a table may have a gigabyte.

        Names come first, or a path or a login in one would take the rest of a cell's id with it.
        """
        if any(name in text for name in self._spellings):
            text = self._names.sub(lambda found: self._spellings[found[0]], text)
        if "/" in text:
            text = self._paths.sub(self._file_name, text)
        if any(f"{user}@" in text for user in self.users):
            text = self._logins.sub("", text)
        return text

    def prose(self, text: str) -> str:
        """For a warning, in which no word is a key to anything."""
        return self.person.sub("user", self.text(text))


def with_texts(data: Any, change: Callable[[str], str]) -> Any:
    """JSON's data with each string changed, and each key too."""
    if isinstance(data, dict):
        return {change(key): with_texts(value, change) for key, value in data.items()}
    if isinstance(data, list):
        return [with_texts(each, change) for each in data]
    return change(data) if isinstance(data, str) else data
