"""A budget for one link and device, and what it assumes."""

from collections.abc import Iterable, Iterator, Sequence

from pqtls.analysis.budget.device import Device
from pqtls.analysis.budget.plan import Plan
from pqtls.analysis.budget.table import Row
from pqtls.analysis.budget.verdict import verdict_of
from pqtls.analysis.model.axes import size_name
from pqtls.analysis.model.link import Link
from pqtls.analysis.report.cells import grouped
from pqtls.analysis.report.links import describe
from pqtls.testbed.cli.views.budget.tables import show_tables
from pqtls.testbed.cli.views.budget.texts import interval_text, name_of
from pqtls.testbed.cli.views.budget.verdict import list_choices, show_verdict
from pqtls.testbed.cli.views.device import about_host
from pqtls.testbed.cli.views.figures import print_remarks
from pqtls.testbed.console import messages, output

NGINX_SESSION_S = 300  # The default of ssl_session_timeout.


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


def _remarks(label: str, remarks: Iterable[tuple[str, Row]], common: Sequence[str]) -> None:
    named = ({"text": text, "name": name_of(row, common)} for text, row in remarks)
    print_remarks(label, named, "text", "in --csv", "name")


def _common(rows: Sequence[Row]) -> list[str]:
    return [label for label in rows[0]["labels"] if all(label in row["labels"] for row in rows)]


def show_budget(rows: Sequence[Row], link: Link, device: Device | None, plan: Plan) -> None:
    """`rows` are those of this link and this device."""
    common = _common(rows)
    output.print()
    output.print(
        f"Budget{f' for {device.name}' if device else ''} on link {link.name}", style="bold"
    )
    about = [about_host(device.host)] if device else []
    about.append(describe(link, tcp=any(row["transport"] == "tcp" for row in rows)))
    about += [f"Every choice has: {', '.join(common)}."] * bool(common)
    for text in about:
        output.print(text, style="dim")
    for text in _about_plan(plan):
        output.print(text)
    if good := [row for row in rows if row["outcome"] == "ok"]:
        show_tables(good, plan, device, common)
    for (outcome,), own in grouped((row for row in rows if row["reason"]), "outcome").items():
        label = "memory" if outcome == "ok" else outcome
        _remarks(label, ((row["reason"], row) for row in own), common)
    _remarks("note", ((note, row) for row in good for note in row["notes"]), common)
    if plan.has_limits:
        show_verdict(rows, plan, common)


def show_every_link(rows: Sequence[Row], plan: Plan) -> None:
    """`rows` are those of one device."""
    links = grouped(rows, "link")
    if len(links) < 2 or not plan.has_limits:
        return
    fitting = grouped(verdict_of(rows).fitting, "name").values()
    everywhere, common = [own[0] for own in fitting if len(own) == len(links)], _common(rows)
    output.print()
    if everywhere:
        output.print(f"On all {len(links)} links, these fit:", style="bold green")
        list_choices(everywhere, lambda row: name_of(row, common))
    else:
        output.print(f"No one choice is shown to fit on all {len(links)} links.", style="bold red")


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
    messages.print(f"\n{' '.join(texts)}")
