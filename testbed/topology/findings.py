"""What a check finds, how it is printed, and the judgements that any machine gets."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePath
from typing import Literal

from rich.text import Text

from pqtls.analysis.store.device_facts import why_unproven
from pqtls.analysis.store.devices import THROTTLED, UNDER_VOLTAGE, Reading, needs_watching
from pqtls.testbed.console import output

GB = 10**9
# A handshake keeps one CPU at work, and the capture part of another.
BUSY_LOAD_PER_CPU = 0.5
# A Pi slows down from 80 °C, and handshakes warm it by more than the difference.
WARM_C = 70
COLOURS = {"ok": "green", "warning": "yellow", "problem": "bold red"}
MARGIN = 21

Level = Literal["ok", "warning", "problem"]


@dataclass(frozen=True)
class Finding:
    """A `problem` stops a run. After a `warning` it goes ahead, but slower or less well."""

    level: Level
    subject: str
    text: str


def print_findings(findings: Iterable[Finding], heading: str = "") -> bool:
    """Prints each as it comes. True if none is a problem."""
    if heading:
        output.print(heading, style="bold")
    healthy = True
    for finding in findings:
        text = " ".join(finding.text.split())
        level = (f"{finding.level:8} ", COLOURS[finding.level])
        output.print(Text.assemble(level, f"{finding.subject:11} ", text), hang=MARGIN)
        healthy &= finding.level != "problem"
    return healthy


def judge_disk(subject: str, folder: PurePath, free_bytes: int, needed_bytes: int) -> Finding:
    text = f"{free_bytes / GB:.1f} GB free in {folder}"
    if free_bytes >= needed_bytes:
        return Finding("ok", subject, text)
    level: Level = "problem" if free_bytes < needed_bytes / 4 else "warning"
    return Finding(level, subject, f"Only {text}. Make room for {needed_bytes // GB} GB.")


def judge_load(load: float, cpus: int) -> Finding:
    text = f"{load:.1f} on {cpus} CPUs over the last minute"
    if load <= BUSY_LOAD_PER_CPU * cpus:
        return Finding("ok", "Load", text)
    return Finding("warning", "Load", f"{text}. Timings will suffer: stop other work first.")


def judge_governor(governor: str | None, remedy: str) -> Finding:
    if governor in (None, "performance"):
        return Finding("ok", "Governor", governor or "none is exposed")
    text = f"{governor}: the clock varies with the load. For steady timings, {remedy}."
    return Finding("warning", "Governor", text)


def judge_sensors(reading: Reading) -> Finding:
    flags = (reading.firmware_flags or 0) | (reading.kernel_flags or 0)
    heat = "" if reading.temperature_c is None else f"{reading.temperature_c:.0f} °C"
    fan = "Fit a fan, or set `cool_to` in the hosts file."
    if flags & UNDER_VOLTAGE or reading.voltage_alarm:
        trouble = "Under-voltage now. Use the board's official power supply."
    elif flags & THROTTLED or reading.cooling_state:
        trouble = f"Throttled now. {fan}"
    elif needs_watching(reading):
        trouble = f"A run could miss a brief throttling or under-voltage. {why_unproven(reading)}"
    elif (reading.temperature_c or 0) >= WARM_C:
        trouble = f"It may throttle during a run. {fan}"
    else:
        clean = "" if reading.firmware_flags is None else "not throttled or under-volted since boot"
        return Finding("ok", "Sensors", ", ".join(filter(None, (heat, clean))) or "none is exposed")
    return Finding("warning", "Sensors", ". ".join(filter(None, (heat, trouble))))
