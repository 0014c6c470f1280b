"""What `pqtls budget` prints. No line is wider than a terminal's 80 columns."""

import math
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from rich.text import Text

from pqtls.analysis.budget.device import Device
from pqtls.analysis.budget.plan import LONGEST_TICKET_S, Plan
from pqtls.analysis.budget.table import LIMITS, NO, UNKNOWN, UNSETTLED, YES, Row
from pqtls.analysis.budget.verdict import verdict_of
from pqtls.analysis.model.axes import size_name
from pqtls.analysis.model.link import Link
from pqtls.analysis.model.plural import counted
from pqtls.analysis.report.cells import grouped
from pqtls.analysis.report.links import describe
from pqtls.analysis.tables.bench.precision import significant
from pqtls.analysis.tables.statistics.percentiles import CONFIDENCE
from pqtls.testbed.cli.views.device import about_host
from pqtls.testbed.cli.views.figures import by_text, count_text
from pqtls.testbed.console import messages, output, print_table
from pqtls.testbed.scenario.values.budget import LONGEST_S

Columns = Mapping[str, Callable[[Row], str]]  # By their heading.

WIDTH = 80
MAX_ROWS = 60
MAX_LISTED = 8
LEAST_NAME_WIDTH = 12
NGINX_SESSION_S = 300  # The default of ssl_session_timeout.
# Where the figures are huge, these columns make room, in this order.
_DISPENSABLE = ("Over\nbase", "Resumed\nbytes", "Full\nbytes", "Computing\nJ", "Radio\nJ")
_MARKS = {YES: "yes", NO: "no", UNSETTLED: "maybe", UNKNOWN: "–"}
_UNTIL = {
    "connect_ms": "until the client's Finished",
    "first_byte_ms": "until the response's first byte",
    "last_byte_ms": "until the response's last byte",
}
_KIND = {"wholly": "wholly post-quantum", "partly": "partly post-quantum", "no": "classical"}


def _filled(text: str, indent: str = "", later: str | None = None) -> str:
    rest = indent if later is None else later
    return textwrap.fill(
        text, WIDTH, initial_indent=indent, subsequent_indent=rest, break_on_hyphens=False
    )


def _print(text: str, indent: str = "", style: str = "") -> None:
    output.print(_filled(text, indent), style=style)


def interval_text(seconds: float, *, rounded_up: bool = False) -> str:
    """As --every takes it."""
    if rounded_up:
        step = 1 if seconds <= 120 else 60 if seconds <= 10 * 3600 else 3600
        seconds = math.ceil(seconds / step) * step
    if seconds % 60:
        return f"{seconds:.10g}s"
    days, minutes = divmod(int(seconds) // 60, 24 * 60)
    parts = zip((days, *divmod(minutes, 60)), ("d", "h", "min"), strict=True)
    return "".join(f"{count}{unit}" for count, unit in parts if count)


def _every(column: str) -> Callable[[Row], str]:
    return lambda row: interval_text(row[column], rounded_up=True) if row[column] else "–"


def _figure(column: str, unit: float = 1) -> Callable[[Row], str]:
    return lambda row: "–" if row[column] is None else significant(row[column] / unit)


def _count(column: str) -> Callable[[Row], str]:
    return lambda row: count_text(row[column])


def _mark(column: str) -> Callable[[Row], str]:
    return lambda row: _MARKS[row[column]]


def _ratio(column: str) -> Callable[[Row], str]:
    def text(row: Row) -> str:
        if row["baseline"] == row["choice"]:
            return "base"
        return "–" if row[column] is None else f"{significant(row[column])}×"

    return text


def _extra_missed(row: Row) -> str:
    extra = row["extra_monthly_missed"]
    return (
        "base" if row["baseline"] == row["choice"] else "–" if extra is None else f"{extra:+z,.0f}"
    )


def _percent(share: float | None) -> str:
    if share is None:
        return "–"
    return f"{100 * share:.0f}" if share in (0, 1) else f"{100 * share:.{1 + (share < 0.001)}f}"


def _missed_interval(row: Row) -> str:
    low, high = row["missed_share_low"], row["missed_share_high"]
    return "–" if low is None else f"{_percent(low)} to {_percent(high)}"


def _size(size_bytes: float) -> str:
    unit, factor = _unit_for(size_bytes)
    return f"{significant(size_bytes / factor)} {unit}"


def _unit_for(size_bytes: float) -> tuple[str, int]:
    return (
        ("GB", 10**9) if size_bytes >= 1e9 else ("MB", 10**6) if size_bytes >= 1e6 else ("kB", 1000)
    )


def _wrapped(name: str, width: int) -> list[str]:
    return textwrap.wrap(name, width, subsequent_indent=" ")


def _room(texts: Mapping[str, Sequence[str]]) -> int:
    """What these columns leave for the names."""
    widths = (max(map(len, (*heading.split("\n"), *own))) for heading, own in texts.items())
    return WIDTH - 2 - sum(2 + width for width in widths)


def _table(title: str, rows: Sequence[Row], columns: Columns, common: Sequence[str]) -> None:
    """The rows stand under the settings that they share. A long name takes several lines."""
    texts = {heading: [text(row) for row in rows] for heading, text in columns.items()}
    texts = {heading: own for heading, own in texts.items() if set(own) != {"–"}}
    for heading in _DISPENSABLE:
        if _room(texts) < LEAST_NAME_WIDTH:
            texts.pop(heading, None)
    room = max(_room(texts), LEAST_NAME_WIDTH)
    lines: list[list[str | Text]] = []
    blank, above = [""] * len(texts), None
    varied = any(row["labels"] != rows[0]["labels"] for row in rows)
    for number, row in enumerate(rows):
        if varied and row["labels"] != above:
            above = row["labels"]
            label = ", ".join(each for each in above if each not in common) or "plain"
            lines += [[Text(part, style="bold"), *blank] for part in _wrapped(f"{label}:", room)]
        *first, last = _wrapped(f"{row['kem']} × {row['sig']}", room)
        lines += [[part, *blank] for part in first]
        lines.append([last, *(own[number] for own in texts.values())])
    if texts:
        output.print()
        print_table([title, *(f">{heading}" for heading in texts)], lines)


def _bytes_columns(rows: Sequence[Row], plan: Plan) -> Columns:
    sizes = [row["monthly_bytes"] for row in rows if row["monthly_bytes"]]
    unit, factor = _unit_for(plan.cap_bytes or min(sizes, default=0))
    columns = {
        "Full\nbytes": _count("full_bytes"),
        "Resumed\nbytes": _count("resumed_bytes"),
        f"{unit} a\nmonth": _figure("monthly_bytes", factor),
        "At\nmost": _figure("monthly_bytes_high", factor),
        "Over\nbase": _ratio("bytes_over_baseline"),
    }
    if plan.cap_bytes:
        columns |= {"In\ncap": _mark("within_cap"), "In cap\nevery": _every("cap_every_s")}
    return columns


def _deadline_columns(device: Device | None) -> Columns:
    return {
        **({"Device\nms": _device_ms} if device else {}),
        "Missed\n%": lambda row: _percent(row["missed_share"]),
        "95 %\ninterval": _missed_interval,
        "A\nmonth": _count("monthly_missed"),
        "Over\nbase": _extra_missed,
        "In\ntime": _mark("within_deadline"),
    }


def _device_ms(row: Row) -> str:
    """Of the dearer of its two handshakes."""
    return _figure("full_computing_ms" if row["full_cell_id"] else "resumed_computing_ms")(row)


def _energy_columns(rows: Sequence[Row], plan: Plan) -> Columns:
    parts = ("monthly_computing_j", "monthly_radio_j")
    unit, factor = (
        ("J", 1) if any((row[p] or 0) >= 1 for row in rows for p in parts) else ("mJ", 1e-3)
    )
    columns = {
        f"Computing\n{unit}": _figure(parts[0], factor),
        f"Radio\n{unit}": _figure(parts[1], factor),
        f"{unit} a\nmonth": _figure("monthly_energy_j", factor),
    }
    if any(row["energy_over_baseline"] for row in rows):
        columns["Over\nbase"] = _ratio("energy_over_baseline")
    if plan.max_energy_j:
        columns |= {
            "In\nlimit": _mark("within_energy"),
            "In limit\nevery": _every("energy_every_s"),
        }
    return columns


def _about_plan(plan: Plan) -> Iterator[str]:
    resumed = f"{100 * plan.resumed:g} %" if plan.resumed else "none"
    count = f"{plan.connections:,.{2 * (plan.connections < 100)}f}".removesuffix(".00")
    yield (
        f"A connection every {interval_text(plan.every_s)}: {count} in a month of 30 days, "
        f"{resumed} of them resumed."
    )
    limits = []
    if plan.cap_bytes:
        limits.append(f"{size_name(plan.cap_bytes)} a month")
    if plan.max_energy_j:
        limits.append(f"{plan.max_energy_j:,g} J a month")
    if plan.deadline_s:
        limits.append(f"{plan.deadline_s:g} s, which {100 * plan.max_missed:g} % may miss")
    if limits:
        yield f"Limits: {'; '.join(limits)}."


def _about_deadline(rows: Sequence[Row], device: Device | None) -> str:
    until = _UNTIL[rows[0]["full_time"] or rows[0]["resumed_time"]]
    if device:
        which = "full" if rows[0]["full_cell_id"] else "resumed"
        return (
            f"A connection is timed {until}, with the device's computing in place of the run's "
            f'client. "Device ms" is its mean for a {which} handshake.'
        )
    return (
        f"A connection is timed {until}, with the run's own client. For a slower device, add the "
        "folder of its bench."
    )


def _about_energy(row: Row, device: Device | None) -> str:
    how = "Give --power, such as 80mW" + ", or add the folder of a bench" * (not device)
    computing = row["computing_basis"] or f"unknown. {how}"
    radio = row["radio_basis"] or "unknown on this link. Give --radio, such as 0.8uJ/B or 170mW"
    return f"Energy is an estimate. Computing: {computing}. Radio: {radio}."


def _about_baselines(rows: Sequence[Row], common: Sequence[str]) -> str:
    bases = {row["baseline"] for row in rows} - {None}
    if not bases:
        return (
            "No classical pair has these settings, so there is no baseline. --baseline names one."
        )
    if len(bases) > 1:
        return '"Over base" compares with the classical pair that has the same settings.'
    base = next((row for row in rows if row["choice"] in bases), None)
    return f"The baseline is {_name(base, common)}." if base else "The baseline has no figures."


def _name(row: Row, common: Sequence[str]) -> str:
    own = [label for label in row["labels"] if label not in common]
    return f"{row['kem']} × {row['sig']}" + f" ({', '.join(own)})" * bool(own)


def _list(rows: Sequence[Row], text: Callable[[Row], str]) -> None:
    for row in rows[:MAX_LISTED]:
        output.print(_filled(text(row), "  ", "    "))
    if len(rows) > MAX_LISTED:
        output.print(f"  … and {len(rows) - MAX_LISTED:,} more, which --csv gives.")


def _attempts_for(max_missed: float) -> int:
    """With which a cell that is never late is shown to keep to this share."""
    if max_missed == 1:
        return 1
    return math.ceil(math.log((1 - CONFIDENCE) / 2) / math.log1p(-max_missed))


def _shortfall(row: Row, plan: Plan) -> Iterator[str]:
    """Sentences about a choice that is not shown to fit."""
    if row["within_cap"] in (NO, UNSETTLED):
        word = "over" if row["within_cap"] == NO else "which this sample cannot tell from"
        yield f"It takes {_size(row['monthly_bytes'])} a month, {word} the cap."
    if row["within_energy"] == NO:
        known_j = row["monthly_energy_j"] or row["monthly_computing_j"] or row["monthly_radio_j"]
        least = "at least " * (not row["monthly_energy_j"])
        yield f"It takes {least}{significant(known_j)} J a month, over the limit."
    if row["within_chip"] == NO:
        yield f"{row['reason']} No interval cures that."
    if row["within_deadline"] == NO:
        share = row["missed_share"] or row["missed_share_low"]
        least = "at least " * (not row["missed_share"])
        yield (
            f"It misses the deadline in {least}{_percent(share)} % of its connections. A longer "
            "interval cures a cap, but never a missed deadline."
        )
    elif row["within_deadline"] == UNSETTLED:
        yield f"This sample cannot tell whether at most {100 * plan.max_missed:g} % are late."
    if (row["fits_every_s"] or 0) > LONGEST_S:
        yield "It would not fit even with one connection a year."
    elif (row["fits_every_s"] or 0) > plan.every_s:
        also = " the monthly limits" * (row["within_deadline"] == UNSETTLED)
        yield f"It would fit{also} with --every {_every('fits_every_s')(row)}."
        if plan.resumed and row["fits_every_s"] > LONGEST_TICKET_S:
            yield "No ticket lasts that long, so ask again without --resumed."


def _show_verdict(rows: Sequence[Row], plan: Plan, common: Sequence[str]) -> None:
    fitting, unsettled, nearest = verdict_of(rows)
    output.print()
    if fitting:
        count = f"{len(fitting):,} of {counted(len(rows), 'choice')} fit{'s' * (len(fitting) == 1)}"
        _print(
            count + ", the most post-quantum first" * (len(fitting) > 1) + ":", style="bold green"
        )
        _list(fitting, lambda row: ", ".join(_about_fitting(row, common)))
    else:
        sure = all(row["fits"] == NO or row["outcome"] == "unsupported" for row in rows)
        _print("No choice fits." if sure else "No choice is shown to fit.", style="bold red")
    for number, row in enumerate(nearest):
        kind = f"{_KIND[row['post_quantum']]} " if fitting or number else ""
        output.print()
        _print(
            " ".join([f"The nearest {kind}choice is {_name(row, common)}.", *_shortfall(row, plan)])
        )
    if unsettled:
        output.print()
        _print(
            f"The sample cannot settle {counted(len(unsettled), 'choice')}:", style="bold yellow"
        )
        _list(unsettled, lambda row: f"{_name(row, common)}: {_limits_that(row, UNSETTLED)}")
        _print(" ".join(_to_settle(unsettled, plan)))
    if unknown := [row for row in rows if row["fits"] == UNKNOWN]:
        output.print()
        _print(f"A figure is unknown for {counted(len(unknown), 'choice')}:", style="bold yellow")
        _list(unknown, lambda row: f"{_name(row, common)}: {_limits_that(row, UNKNOWN)}")


def _about_fitting(row: Row, common: Sequence[str]) -> Iterator[str]:
    yield _name(row, common)
    if row["post_quantum"]:
        yield _KIND[row["post_quantum"]]
    if row["monthly_bytes"]:
        yield _size(row["monthly_bytes"])


def _limits_that(row: Row, verdict: str) -> str:
    return " and ".join(
        f"the {name.removeprefix('within_')}" for name in LIMITS if row[name] == verdict
    )


def _to_settle(rows: Sequence[Row], plan: Plan) -> Iterator[str]:
    yield "Run again with a larger -n."
    late = [row for row in rows if row["within_deadline"] == UNSETTLED]
    least = _attempts_for(plan.max_missed)
    if any(min(filter(None, (row["full_n"], row["resumed_n"]))) < least for row in late):
        yield f"Even with no miss, {100 * plan.max_missed:g} % takes up to -n {least}."
    if any(row["missed_share"] for row in late):
        yield "The nearer a share lies to the limit, the more attempts it takes."
    if any(row["missed_share"] is None for row in late):
        yield "Some attempts timed out before the deadline, so raise --timeout too."


def _remarks(label: str, remarks: Iterable[tuple[str, Row]], common: Sequence[str]) -> None:
    named = ({"text": text, "name": _name(row, common)} for text, row in remarks)
    for text, names in by_text(named, "text", "name"):
        heading = Text(_filled(f"{label} {names}", later="  "))
        heading.stylize("bold red" if label == "failed" else "bold yellow", 0, len(label))
        output.print(Text.assemble("\n", heading))
        _print(text, "  ")


def _show_tables(
    rows: Sequence[Row], plan: Plan, device: Device | None, common: Sequence[str]
) -> None:
    def size(row: Row) -> float:
        return float(row["monthly_bytes"] or math.inf)

    shown = sorted(rows, key=size)[:MAX_ROWS]
    places = {tuple(row["labels"]): place for place, row in reversed(list(enumerate(rows)))}
    shown.sort(key=lambda row: places[tuple(row["labels"])])
    _table("Bytes", shown, _bytes_columns(shown, plan), common)
    if len(rows) > MAX_ROWS:
        output.print(f"  … and {len(rows) - MAX_ROWS:,} larger choices, which --csv gives.")
    at_most = '"At most" is the upper end of the 95 % interval.'
    _print(f"{at_most} {_about_baselines(rows, common)}", "  ", "dim")
    if any(row["missed_share"] is not None or row["missed_share_low"] is not None for row in shown):
        _table("Deadline", shown, _deadline_columns(device), common)
        _print(_about_deadline(rows, device), "  ", "dim")
    if any(row["energy_basis"] for row in shown):
        _table("Energy", shown, _energy_columns(shown, plan), common)
    else:
        output.print()
    _print(_about_energy(rows[0], device), "  ", "dim")


def _common(rows: Sequence[Row]) -> list[str]:
    return [label for label in rows[0]["labels"] if all(label in row["labels"] for row in rows)]


def show_budget(rows: Sequence[Row], link: Link, device: Device | None, plan: Plan) -> None:
    """`rows` are those of this link and this device."""
    common = _common(rows)
    output.print()
    _print(f"Budget{f' for {device.name}' if device else ''} on link {link.name}", style="bold")
    about = [about_host(device.host)] if device else []
    about.append(describe(link, tcp=any(row["transport"] == "tcp" for row in rows)))
    about += [f"Every choice has: {', '.join(common)}."] * bool(common)
    for text in about:
        _print(text, style="dim")
    for text in _about_plan(plan):
        _print(text)
    if good := [row for row in rows if row["outcome"] == "ok"]:
        _show_tables(good, plan, device, common)
    for (outcome,), own in grouped((row for row in rows if row["reason"]), "outcome").items():
        label = "memory" if outcome == "ok" else outcome
        _remarks(label, ((row["reason"], row) for row in own), common)
    _remarks("note", ((note, row) for row in good for note in row["notes"]), common)
    if plan.has_limits:
        _show_verdict(rows, plan, common)


def show_every_link(rows: Sequence[Row], plan: Plan) -> None:
    """`rows` are those of one device."""
    links = grouped(rows, "link")
    if len(links) < 2 or not plan.has_limits:
        return
    fitting = grouped(verdict_of(rows).fitting, "name").values()
    everywhere, common = [own[0] for own in fitting if len(own) == len(links)], _common(rows)
    output.print()
    if everywhere:
        _print(f"On all {len(links)} links, these fit:", style="bold green")
        _list(everywhere, lambda row: _name(row, common))
    else:
        _print(f"No one choice is shown to fit on all {len(links)} links.", style="bold red")


def say_assumptions(plan: Plan, with_device: bool) -> None:
    texts = [
        "The bytes are measured IP bytes of whole connections, with one request and its response. "
        "DNS, attaching to the network and a carrier's rounding are left out, and so is the "
        "energy of the radio's tail and of sleep."
    ]
    if with_device:
        texts.append("The device's time and energy are a model's, from the bench's operations.")
    if plan.resumed and plan.every_s >= NGINX_SESSION_S:
        texts.append(
            "To resume, a session must outlast the interval. nginx keeps one for 5 minutes, unless "
            "you raise ssl_session_timeout."
        )
    if not plan.has_limits:
        texts.append("To learn what fits, give --cap, --deadline or --energy.")
    messages.print(f"\n{_filled(' '.join(texts))}")
