"""Rules as users write them: COLUMN OP VALUE, and several of those in one text."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import AS_SHIPPED, Catalogue, Kind
from pqtls.analysis.model.axes import PRIMARY_TIMES, SETTINGS
from pqtls.analysis.model.capacity import BOTTLENECKS
from pqtls.analysis.store import capacity_results
from pqtls.analysis.tables.latency import summary
from pqtls.analysis.tables.rules import OPERATORS, ORDERS, Rule, Unit, Value, unit_of
from pqtls.testbed.scenario.values import units
from pqtls.testbed.scenario.values.names import find_algorithm
from pqtls.testbed.scenario.values.parameters import PARAMETERS
from pqtls.testbed.scenario.values.settings import read_setting
from pqtls.testbed.scenario.values.text import choose, is_none, nearest, shown, split_list

MAX_CHARACTERS = 4000
EXAMPLE = '"server_bytes<=8000"'

Tables = Mapping[str, Sequence[str]]  # The columns that a rule may name, by their file.
OF_LATENCY: Tables = {"summary.csv": summary.COLUMNS}
OF_CAPACITY: Tables = {"capacity.csv": capacity_results.COLUMNS["capacity"]}

_SIGNS = "<>=!~\u2264\u2265\u2260"
_SPELLINGS = {"==": "=", "\u2264": "<=", "\u2265": ">=", "\u2260": "!="}
_RULE = re.compile(f"([^{_SIGNS}]*)([{_SIGNS}]+)(.*)")
_NEXT_RULE = re.compile(rf"(,|;|&&|(?<= )and )(?= ?[A-Za-z][\w -]*[{_SIGNS}])")
_QUOTED = re.compile("[\"'\u2018\u201c]([^\"']*)[\"'\u2019\u201d]")
_NUMBER = re.compile(r"[0-9]+(\.[0-9]+)?")
_CHOICES = {
    "outcome": ("ok", "failed", "unsupported"),
    "primary_time": PRIMARY_TIMES,
    "limited_by": BOTTLENECKS,
}
_ALGORITHMS: dict[str, Kind] = {"kem": "kem", "chosen_group": "kem", "sig": "sig"}
_WITH_A_LINK = ("link", "cell_id")


class Parts(NamedTuple):
    column: str
    operator: str
    value: str


def read_rules(
    catalogue: Catalogue, texts: Sequence[str], tables: Tables = OF_LATENCY
) -> tuple[Rule, ...]:
    """`none` gives no rule."""
    rules = []
    for column, operator, typed in split_rules(texts, tables):
        try:
            values = read_values(catalogue, column, typed, unit_of(column))
            rules.append(Rule(column, operator, values, typed))
        except PqtlsError as error:
            raise PqtlsError(f"In {shown(column + operator + typed)}: {error}") from None
    return tuple(dict.fromkeys(rules))


def split_rules(
    texts: Sequence[str], tables: Tables = OF_LATENCY, unit: Callable[[str], Unit] = unit_of
) -> list[Parts]:
    """It refuses all that can be refused without knowing a run's algorithms."""
    rules = (one for text in texts if not is_none(text) for one in _each_rule(text))
    return [_parts(one, tables, unit) for one in rules]


def _unquoted(text: str) -> str:
    quoted = _QUOTED.fullmatch(text.strip())
    return (quoted[1] if quoted else text).strip()


def _each_rule(text: str) -> Iterator[str]:
    if len(text) > MAX_CHARACTERS:
        raise PqtlsError(f"The rules are over the limit of {MAX_CHARACTERS:,} characters.")
    for line in [line for line in text.splitlines() if line.strip()] or [""]:
        rule, *rest = _NEXT_RULE.split(_unquoted(" ".join(line.split())))
        for separator, part in zip(rest[::2], rest[1::2], strict=True):
            # A link's own name has commas and equals signs: link=rtt=50ms,loss=1%.
            of_link = separator == "," and part.partition("=")[0] in PARAMETERS
            if of_link and rule.lower().lstrip().startswith(_WITH_A_LINK):
                rule += separator + part
            else:
                yield rule
                rule = part
        yield rule


def _parts(text: str, tables: Tables, unit: Callable[[str], Unit]) -> Parts:
    text = text.strip()
    if not text.isprintable():
        raise PqtlsError(f"{shown(text)} holds a control character. Remove it.")
    if not (found := _RULE.fullmatch(text)):
        raise PqtlsError(
            f"{shown(text)} is not a rule. Write COLUMN OP VALUE in quotes, as in {EXAMPLE}: "
            "without them, the shell takes < or > and what follows for a file."
        )
    name, operator, value = found[1].strip(), _SPELLINGS.get(found[2], found[2]), found[3]
    if not (name and (value := _unquoted(value))):
        lacking = "value" if name else "column"
        raise PqtlsError(f"{shown(text)} has no {lacking}. Write a rule such as {EXAMPLE}.")
    if operator not in OPERATORS:
        raise PqtlsError(f"{shown(text)} has an unknown operator. Use {', '.join(OPERATORS)}.")
    column = read_column(name, tables)
    if operator in ORDERS and unit(column) == "text":
        raise PqtlsError(f"In {shown(text)}: {column} holds text, which has no order. Use = or !=.")
    if unit(column) != "text" and re.search(f"[{_SIGNS}]", value):
        raise PqtlsError(f"{shown(text)} has two operators. Put a comma between two rules.")
    return Parts(column, operator, value)


def read_column(text: str, tables: Tables) -> str:
    columns = [column for own in tables.values() for column in own]
    name = re.sub("[ -]", "_", text.lower())
    if name in columns:
        return name
    if _NUMBER.match(name):
        raise PqtlsError(f"A rule begins with its column, as in {EXAMPLE}, not {shown(text)}.")
    # `connect_ms` is a column of attempts, of which the summary has percentiles.
    stems = (f"{name}_p50", f"{name}_p95", f"{name}_ms_p50", f"{name}_ms_p95")
    guesses = [each for each in stems if each in columns] or nearest(name, columns, 2)
    guess = f" Did you mean {' or '.join(guesses)}?" if guesses else ""
    lack = f"{' and '.join(tables)} {'has' if len(tables) == 1 else 'have'} no column {shown(text)}"
    raise PqtlsError(f"{lack}.{guess} docs/reference.md#columns lists them.")


def read_values(catalogue: Catalogue, column: str, text: str, unit: Unit) -> tuple[Value, ...]:
    if unit != "text":
        return (float(_READERS[unit](text)),)
    if kind := _ALGORITHMS.get(column):
        catalogue = catalogue.with_rows([AS_SHIPPED] * (column == "kem"))
        return tuple(find_algorithm(catalogue, kind, name).name for name in split_list(text))
    if column in _CHOICES:
        return tuple(choose(column, name, _CHOICES[column]) for name in split_list(text))
    if column in SETTINGS and SETTINGS[column].choices:
        return tuple(map(str, read_setting(column, catalogue, text)))
    return tuple(split_list(text)) if column in ("chain", "client_chain") else (text,)


def _bytes(text: str) -> float:
    """A median may end in a half. With three decimals, the point may mark the thousands."""
    return float(text) if re.fullmatch(r"[0-9]+\.[0-9]{1,2}", text) else units.size_bytes(text)


def _share(text: str) -> Decimal:
    plain = _NUMBER.fullmatch(text)
    share = Decimal(text) if plain else Decimal(str(units.percent(text))) / 100
    if share > 1:
        remedy = f"Write {text}% for a percentage." if plain else "Write at most 100%."
        raise PqtlsError(f"This column is a share from 0 to 1. {remedy}")
    return share


def _plain_or(read: Callable[[str], float]) -> Callable[[str], float]:
    """A number alone has the unit in its column's name. A phase can be negative."""
    return lambda text: float(text) if _NUMBER.fullmatch(text.removeprefix("-")) else read(text)


_READERS: dict[Unit, Callable[[str], float | Decimal]] = {
    "bytes": _bytes,
    "ms": _plain_or(units.duration_ms),
    "s": _plain_or(lambda text: units.duration_ms(text) / 1000),
    "kbit": _plain_or(units.rate_kbit),
    "share": _share,
    "count": units.amount,
}
