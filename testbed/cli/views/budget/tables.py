"""A budget's tables of bytes, missed deadlines and energy."""

import math
from collections.abc import Callable, Sequence

from pqtls.analysis.budget.device import Device
from pqtls.analysis.budget.plan import Plan
from pqtls.analysis.budget.table import NO, UNKNOWN, UNSETTLED, YES, Row
from pqtls.analysis.tables.bench.precision import significant
from pqtls.testbed.cli.views.budget.texts import interval_text, name_of, percent, unit_for
from pqtls.testbed.cli.views.cells import MAX_ROWS, PLAIN, Columns, pair_of
from pqtls.testbed.cli.views.figures import count_text
from pqtls.testbed.console import output, print_table

_MARKS = {YES: "yes", NO: "no", UNSETTLED: "maybe", UNKNOWN: "–"}
_UNTIL = {
    "connect_ms": "until the client's Finished",
    "first_byte_ms": "until the response's first byte",
    "last_byte_ms": "until the response's last byte",
}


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


def _missed_interval(row: Row) -> str:
    low, high = row["missed_share_low"], row["missed_share_high"]
    return "–" if low is None else f"{percent(low)} to {percent(high)}"


def _table(title: str, rows: Sequence[Row], columns: Columns, common: Sequence[str]) -> None:
    """The rows stand under the settings that they share."""
    if not (filled := {h: text for h, text in columns.items() if set(map(text, rows)) != {"–"}}):
        return
    labels = [", ".join(x for x in row["labels"] if x not in common) or PLAIN for row in rows]
    by_settings = 1 < len(set(labels)) < len(rows)
    lines = [
        [pair_of(row) if by_settings else name_of(row, common), *(f(row) for f in filled.values())]
        for row in rows
    ]
    output.print()
    print_table([title, *filled], lines, sections=labels if by_settings else ())


def _bytes_columns(rows: Sequence[Row], plan: Plan) -> Columns:
    sizes = [row["monthly_bytes"] for row in rows if row["monthly_bytes"]]
    unit, factor = unit_for(plan.cap_bytes or min(sizes, default=0))
    columns = {
        ">Full\nbytes": _count("full_bytes"),
        "+>Resumed\nbytes": _count("resumed_bytes"),
        f">{unit} a\nmonth": _figure("monthly_bytes", factor),
        "+>At\nmost": _figure("monthly_bytes_high", factor),
        ">Over\nbase": _ratio("bytes_over_baseline"),
    }
    if plan.cap_bytes:
        columns |= {">In\ncap": _mark("within_cap"), "+>In cap\nevery": _every("cap_every_s")}
    return columns


def _deadline_columns(device: Device | None) -> Columns:
    return {
        **({">Device\nms": _device_ms} if device else {}),
        ">Missed\n%": lambda row: percent(row["missed_share"]),
        "+>95 %\ninterval": _missed_interval,
        ">A\nmonth": _count("monthly_missed"),
        ">Over\nbase": _extra_missed,
        ">In\ntime": _mark("within_deadline"),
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
        f">Computing\n{unit}": _figure(parts[0], factor),
        f">Radio\n{unit}": _figure(parts[1], factor),
        f">{unit} a\nmonth": _figure("monthly_energy_j", factor),
    }
    if any(row["energy_over_baseline"] for row in rows):
        columns[">Over\nbase"] = _ratio("energy_over_baseline")
    if plan.max_energy_j:
        columns |= {
            ">In\nlimit": _mark("within_energy"),
            "+>In limit\nevery": _every("energy_every_s"),
        }
    return columns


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
    return f"The baseline is {name_of(base, common)}." if base else "The baseline has no figures."


def _note(text: str) -> None:
    output.print(f"  {text}", style="dim")


def show_tables(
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
    _note(f"{at_most} {_about_baselines(rows, common)}")
    if any(row["missed_share"] is not None or row["missed_share_low"] is not None for row in shown):
        _table("Deadline", shown, _deadline_columns(device), common)
        _note(_about_deadline(rows, device))
    if any(row["energy_basis"] for row in shown):
        _table("Energy", shown, _energy_columns(shown, plan), common)
    else:
        output.print()
    _note(_about_energy(rows[0], device))
