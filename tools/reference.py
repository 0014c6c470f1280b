"""docs/reference.md: the code's own lists, with the prose of reference.yaml around them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from string import Template
from typing import Any

import typer.main
import yaml
from typer.testing import CliRunner

from pqtls.analysis.budget.table import COLUMNS as BUDGET_COLUMNS
from pqtls.analysis.inspect.inspect import COLUMNS as INSPECT_COLUMNS
from pqtls.analysis.model.axes import AXES, DEFAULTS
from pqtls.analysis.predict.device.table import COLUMNS as DEVICE_COLUMNS
from pqtls.analysis.predict.table import COLUMNS as PREDICT_COLUMNS
from pqtls.analysis.store import bench_results, capacity_results
from pqtls.analysis.tables.latency import attempts, summary
from pqtls.testbed.cli.main import app
from pqtls.testbed.cli.tools import LIST_COLUMNS
from pqtls.testbed.experiments.audit.checklist import COLUMNS as AUDIT_COLUMNS
from pqtls.testbed.scenario.files.model import OTHER_SPELLINGS, SCENARIO

ROOT = Path(__file__).resolve().parent.parent
PROSE = ROOT / "tools/reference.yaml"


def _code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Nothing, if there are no rows."""
    lines = [f"| {' | '.join(row)} |\n" for row in (header, *rows)]
    return "".join([lines[0], "|---" * len(header) + "|\n", *lines[1:]]) if lines[1:] else ""


def _paragraphs(parts: Iterable[str]) -> str:
    return "\n\n".join(part.strip() for part in parts if part)


def _help(text: str) -> str:
    """A help text is plain, so Markdown must not take its stars for emphasis."""
    return text.replace("*", r"\*")


def commands() -> dict[str, Any]:
    group: Any = typer.main.get_command(app)
    return dict(group.commands)


def _parameter(parameter: Any) -> tuple[str, str]:
    names = " / ".join(parameter.opts + parameter.secondary_opts)
    if names.startswith("-"):
        usage = f"{names} {parameter.metavar or ''}"
    else:
        usage = parameter.metavar + ".." * (parameter.nargs != 1)
        usage = usage if parameter.required else f"[{usage}]"
    meaning = _help(parameter.help)
    if parameter.required:
        meaning += " Required."
    elif parameter.default is not None and not isinstance(parameter.default, bool):
        meaning += f" The default is `{parameter.default}`."
    return f"`{usage.strip()}`", meaning


def _commands() -> Iterator[str]:
    for name, command in commands().items():
        yield f"### pqtls {name}"
        yield _help(command.help)
        yield _table(
            ("Argument", "Meaning"),
            (_parameter(each) for each in command.params if not each.hidden),
        )


def _make_targets(makefile: str) -> Iterator[str]:
    variables = dict(re.findall(r"(?m)^(AXIS_\w+) :?= (.*)", makefile))
    makefile = re.sub(r"\$\((AXIS_\w+)\)", lambda used: variables[used[1]], makefile)
    recipes = dict(re.findall(r"(?m)^([a-z-]+):.*\n((?:\t.*\n)+)", makefile))
    shown = re.findall(r"'(.*?)'", recipes["help"].replace(r"'%s\n'", ""))
    yield "\n".join(["```console", "$ make help", *shown, "```"])
    targets = defaultdict[tuple[str, str], list[str]](list)
    of_capacity = {each.opts[0] for each in commands()["capacity"].params if not each.hidden}
    for target, recipe in recipes.items():
        for option, flag in re.findall(r"\$\(call flag,(\w+),(-[\w-]*)", recipe):
            if target == "capacity" and flag != "--" and flag not in of_capacity:
                continue
            targets[option, "The argument" if flag == "--" else f"`{flag}`"].append(target)
    rows = [(f"`{option}=`", flag, _code(names)) for (option, flag), names in targets.items()]
    yield _table(("Option", "Its flag", "Targets that take it"), rows)


def _scenario_keys(introductions: Mapping[str, str]) -> Iterator[str]:
    schema = SCENARIO.json_schema()
    sections = {"Scenario": schema, **schema["$defs"]}
    if odd := sections.keys() ^ introductions.keys():
        raise ValueError(f"{PROSE.name} and the scenario's model differ in {sorted(odd)}.")
    flags = {parameter.name: parameter.opts for parameter in commands()["run"].params}
    described = set()
    for name, introduction in introductions.items():
        meanings = {key: each["description"] for key, each in sections[name]["properties"].items()}
        keys = defaultdict[str, list[str]](list)  # `loss` and `loss_up` share a row.
        for key, meaning in meanings.items():
            if (key, meaning) not in described:
                keys[meaning].append(key)
        described |= set(meanings.items())
        rows = []
        for meaning, own in keys.items():
            others = OTHER_SPELLINGS.get(own[0], ())
            notes = [f"Also spelt {_code(others)}."] if others else []
            if name == "Scenario":
                notes += [f"Flag: {_code(flags[key])}." for key in (*own, *others) if key in flags]
            rows.append((_code(own), " ".join([_help(meaning), *notes])))
        yield introduction
        yield _table(("Key", "Meaning"), rows)


def _compared(run: str) -> list[str]:
    """`compare` holds no list of its columns, so ask it to compare a stored run with itself."""
    folder = str(ROOT / "tests/fixtures/runs" / run)
    done = CliRunner().invoke(app, ["compare", folder, folder, "--csv"], catch_exceptions=False)
    return done.stdout.partition("\n")[0].split(",")


def tables() -> dict[str, Sequence[str]]:
    """The columns of every table that pqtls writes."""
    return {
        "summary.csv": summary.COLUMNS,
        "handshakes.csv": attempts.COLUMNS,
        **{f"bench/{name}.csv": columns for name, columns in bench_results.COLUMNS.items()},
        "bench/samples.csv.gz": bench_results.SAMPLE_COLUMNS,
        **{f"capacity/{name}.csv": columns for name, columns in capacity_results.COLUMNS.items()},
        "compare --csv": _compared("format-2"),
        "compare --csv of benches": _compared("format-1-bench"),
        "compare --csv of capacity runs": _compared("format-2-capacity"),
        "predict --csv": PREDICT_COLUMNS,
        "predict --device --csv": DEVICE_COLUMNS,
        "budget --csv": BUDGET_COLUMNS,
        "inspect --csv": INSPECT_COLUMNS,
        "audit --csv": AUDIT_COLUMNS,
        "list --csv": LIST_COLUMNS,
    }


def _axis_meanings() -> dict[str, str]:
    meanings = {}
    for column, axis in AXES.items():
        unit = " in bytes" if axis.size_range else ""
        default = f" The default is `{DEFAULTS[column]}`." if column in DEFAULTS else ""
        meanings[column] = f"The cell's {axis.noun}{unit}, which `--{axis.option}` sets.{default}"
    return meanings


def _columns(groups: Sequence[Any], known: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """Refuses a column without a description, and a description without a column."""
    left = {(table, column) for table, columns in known.items() for column in columns}
    for group in groups:
        rows = []
        meanings = _axis_meanings() if group["columns"] == "axes" else group["columns"]
        for names, meaning in meanings.items():
            stems: list[str] = []
            for table in group["tables"]:
                for name in names.split():
                    pattern = re.compile(name.replace("*", "(.+)"))
                    found = [each for each in map(pattern.fullmatch, known[table]) if each]
                    if not found:
                        raise ValueError(f"{PROSE.name} describes {name}, which {table} lacks.")
                    left -= {(table, each[0]) for each in found}
                    stems += [stem for each in found for stem in each.groups()]
            family = f" `*` stands for {_code(dict.fromkeys(stems))}." if stems else ""
            rows.append((_code(names.split()), meaning + family))
        yield f"### {group['title']}"
        yield f"In {_code(group['tables'])}. {group.get('about', '')}"
        yield _table(("Column", "Meaning"), rows)
    if left:
        raise ValueError(f"Describe these columns in {PROSE.name}: {sorted(left)}")


def reference(makefile: str) -> str:
    prose = yaml.safe_load(PROSE.read_text(encoding="utf-8"))
    return Template(prose["page"]).substitute(
        commands=_paragraphs(_commands()),
        make_targets=_paragraphs(_make_targets(makefile)),
        scenario_keys=_paragraphs(_scenario_keys(prose["scenario"])),
        columns=_paragraphs(_columns(prose["columns"], tables())),
    )
