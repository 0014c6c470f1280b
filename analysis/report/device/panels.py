"""Every chart of a host."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

from pqtls.analysis.report.cells import grouped
from pqtls.analysis.report.charts.chart import Chart
from pqtls.analysis.report.charts.plots import COLOURS
from pqtls.analysis.report.charts.vega import Spec
from pqtls.analysis.report.device import advice
from pqtls.analysis.report.device.charts import chip, overview, plots
from pqtls.analysis.report.device.charts import rows as by_row
from pqtls.analysis.report.device.charts.parts import ENERGY, TIME
from pqtls.analysis.report.device.model import Device
from pqtls.analysis.report.device.panel import OPTIONAL_MENUS, Panel
from pqtls.analysis.report.device.rankings import ALL
from pqtls.analysis.report.device.rows import Row
from pqtls.analysis.report.wording import capital

ROWS = 12
MEASURE = {"measure": "Operation"}
PICK = MEASURE | {"pick": "Code"}
MESSAGE = {"message": "Message"}
WIDEST = (ALL, "level 3")
SIDE = {"side": "Side"}
HOLLOW = "A hollow mark has no interval."
NOT_TLS = "Not TLS: a KEM, a signature and an AEAD as one exchange."
NO_HYBRIDS = (
    "A grey tick is one algorithm. Hybrids are left out. A mean depends on which were measured."
)
BY_SUM = "In order of their sum. A gap is an operation that has no figure."
POWER_TIMES_TIME = "An estimate is one assumed power times the mean time, so "
SLH_DSA = " SLH-DSA stands beside SPHINCS+: the same sizes and structure, not the same standard."


def _chart(title: str, spec: Spec, limit: int | None = None, unit: str = "name") -> Chart:
    return Chart(title, spec, "device", limit=limit, unit=unit)


def _of_kind(kind: str, plural: str, sent: str) -> dict[str, Panel]:
    title, panel = capital(plural), partial(Panel, kind=kind)
    message = MESSAGE if kind == "sig" else {}
    panels = {
        "ranking": panel(
            _chart(f"{title}, ranked", by_row.ranking(), ROWS),
            section="rankings",
            table="rankings",
            menus={"among": "Among"} | PICK | message,
            each="among",
            defaults=WIDEST,
            also_each=tuple(message),
            whole=True,
            note=f"Those with no clear difference share a rank. {HOLLOW}",
        ),
        "families": panel(
            _chart(f"{title}, by family", by_row.families()),
            "families",
            "points",
            menus=PICK,
            note=HOLLOW,
        ),
        "size-time": panel(
            _chart(f"{title}: time against size", plots.size_and_time(sent)),
            section="sizes",
            table="points",
            any_of=("size_bytes",),
            menus=PICK,
            note=HOLLOW,
        ),
        "memory": panel(
            _chart(f"{title}: peak memory", by_row.memory(), ROWS),
            section="memory",
            table="memory",
            menus=PICK,
            note="Stack + heap. Of several operations, the largest of each. liboqs keeps keys in "
            "its caller's buffers, which are not counted.",
        ),
        "radar": panel(
            _chart(f"{title}: every cost", plots.radar(), 5),
            section="radar",
            table="radar",
            can_grow=False,
            menus={"among": "Among"},
            each="among",
            defaults=WIDEST,
            note="Outward is costlier. Each axis is logarithmic, from the least (inner ring) to "
            f"the most (outer ring) of all {plural} on this host, with the default code. An area "
            "means nothing.",
        ),
        "implementations": panel(
            _chart(f"{title}: implementations", by_row.implementations(), 5, "twin"),
            section="implementations",
            table="implementations",
            menus=MEASURE,
            note="Reading the public key is counted for every library." + SLH_DSA * (kind == "sig"),
        ),
        "hosts": panel(
            _chart(f"{title}: against another host", by_row.host_ratios(), ROWS),
            section="hosts",
            table="hosts",
            menus={"reference": "Against"} | MEASURE,
            each="reference",
        ),
        "profile": _profile(kind, title),
        "heatmap": panel(
            _chart(f"{title}, by operation", overview.heatmap(), 2 * ROWS),
            section="heatmaps",
            table="tiles",
            menus={"pick": "Code"},
            whole=True,
            note=f"{BY_SUM} Reading the public key is counted for every library.",
            chip_note=BY_SUM,
        ),
        "averages": panel(
            _chart(
                f"{title}: average time",
                overview.averages("time_us", "Median time (logarithmic)", TIME),
            ),
            section="averages",
            table="members",
            menus={"by": "By"} | PICK,
            each="by",
            note=NO_HYBRIDS,
        ),
        **_of_energy(kind, title, message),
        **_of_room(kind, title),
    }
    return {f"{name}-{kind}": each for name, each in panels.items()}


def _of_energy(kind: str, title: str, message: dict[str, str]) -> dict[str, Panel]:
    panel = partial(Panel, section="operation-energy", kind=kind, any_of=("energy_uj",))
    average = overview.averages("energy_uj", "Energy (logarithmic)", ENERGY)
    return {
        "energy-ranking": panel(
            _chart(f"{title}, ranked by energy", overview.energy_ranking(), ROWS),
            table="energies",
            menus={"among": "Among"} | PICK | message | {"idle": "Energy"},
            each="measure",
            also_each=(*message, "idle"),
            defaults=(ALL,),
            whole=True,
            note="An energy has no interval, so close neighbours may change places.",
            estimate_note=POWER_TIMES_TIME + "its order is only that of the mean times.",
        ),
        "energy-time": panel(
            _chart(f"{title}: energy against time", overview.energy_and_time()),
            table="energy-times",
            menus=message,
            also_each=tuple(message),
            note="A mark for each operation, above idle, with the default code. A filled mark is "
            "measured.",
            estimate_note=POWER_TIMES_TIME + "the hollow marks lie on a straight line by "
            "construction. That is no finding.",
        ),
        "power": panel(
            _chart(f"{title}: mean power", overview.power(), ROWS),
            table="powers",
            menus=PICK | message,
            each="measure",
            also_each=tuple(message),
            note="While the operation runs in a loop, above idle and with it.",
        ),
        "energy-averages": panel(
            _chart(f"{title}: average energy", average),
            table="members",
            menus={"by": "By"} | PICK,
            each="by",
            note=f"Above idle. {NO_HYBRIDS}",
            chip_note=f"Of the whole chip. {NO_HYBRIDS}",
            estimate_note=POWER_TIMES_TIME + "these averages of estimates only repeat the times.",
        ),
    }


def _of_room(kind: str, title: str) -> dict[str, Panel]:
    panel = partial(Panel, section="room", kind=kind, menus={"operation": "Operation"}, whole=True)
    alone = (
        "An upright mark is the chip's limit. The application, a TLS library and a network stack "
        "need room too."
    )
    return {
        "ram": panel(
            _chart(f"{title}: RAM against the chip's", chip.ram(), ROWS),
            table="ram",
            note=f"“All” is the largest of the operations. {alone}",
        ),
        "flash": panel(
            _chart(f"{title}: flash against the chip's", chip.flash(), ROWS),
            table="flash",
            note=f"The code and constants of the operation, with its hashing. {alone}",
        ),
    }


def _of_rejections() -> dict[str, Panel]:
    charts = {
        "signing-tail": ("The tail of signing", chip.signing_tail()),
        "rejections": ("Rejections in signing", chip.rejections()),
    }
    return {
        name: Panel(_chart(title, spec, len(COLOURS)), "signing", "rejections", can_grow=False)
        for name, (title, spec) in charts.items()
    }


def _profile(kind: str, title: str) -> Panel:
    chart = _chart(f"{title}: where the time goes", by_row.profile(), 3)
    return Panel(chart, "profiles", "profiles", kind)


def _by_message(kind: str, title: str) -> Panel:
    chart = _chart(f"{title}: time against message size", plots.by_message(), len(COLOURS))
    panel = partial(Panel, menus={"operation": "Operation"}, each="operation", can_grow=False)
    return panel(chart, "messages", "messages", kind, note=HOLLOW)


def _of_exchanges() -> dict[str, Panel]:
    energies, beside = ("energy_uj", "radio_estimate_uj"), "computation beside communication"
    pairs = partial(Panel, menus=SIDE, each="side", noun="pair")
    suites = partial(
        Panel,
        table="suites",
        menus=SIDE | MESSAGE,
        each="side",
        also_each=("message",),
        defaults=("client", "1,000 B"),
        note=NOT_TLS,
        noun="suite",
    )
    return {
        "primitives": pairs(
            _chart("A handshake beside the sum of its primitives", by_row.primitives(), ROWS),
            section="exchanges",
            table="primitives",
            note="The primitives were timed by themselves, so their sum may pass the handshake. "
            "A diamond, where there is one, is the lab's client on the same CPU.",
        ),
        "handshake-memory": pairs(
            _chart("A handshake's peak memory", by_row.memory(), ROWS),
            section="exchanges",
            table="handshake-memory",
            note="Stack + heap.",
        ),
        "energy": pairs(
            _chart(f"Handshakes: {beside}", by_row.energy(""), ROWS),
            section="energy",
            table="priced",
            menus={"handshake": "Handshake"} | SIDE,
            any_of=energies,
            note="A meter's figure is split between the two sides by their time. Plain is a new "
            "session with a leaf alone; any other handshake has a run's bytes, and the plain one's "
            "energy adjusted by the operations that differ.",
            chip_note="The chip's operations for that handshake, with a run's bytes. The TLS "
            "library's own work is left out.",
        ),
        "suite-energy": suites(
            _chart(f"Suites (not TLS): {beside}", by_row.energy("Not TLS. "), ROWS),
            section="energy",
            any_of=energies,
        ),
        "suites": suites(
            _chart("Suites (not TLS): time", by_row.suites(), ROWS), "suites", any_of=("time_us",)
        ),
        "suite-sizes": suites(
            _chart("Suites (not TLS): time against bytes", plots.suites()),
            section="suites",
            any_of=("size_bytes",),
        ),
    }


def all_panels() -> dict[str, Panel]:
    signing = Panel(
        _chart("Signing beside verification", by_row.signing(), 6),
        section="signing",
        table="signing",
        note="A dot for each percentile from 1 to 99, or for each call if there are fewer.",
    )
    kinds = _of_kind("kem", "KEMs", "ciphertext"), _of_kind("sig", "signatures", "signature")
    return {
        # A section shows each chart of the KEMs beside that of the signatures.
        **dict(chain.from_iterable(zip(*(kind.items() for kind in kinds), strict=True))),
        "messages-sig": _by_message("sig", "Signatures"),
        "messages-aead": _by_message("aead", "AEADs"),
        "profile-aead": _profile("aead", "AEADs"),
        "signing": signing,
        **_of_rejections(),
        **_of_exchanges(),
        **advice.panels(),
    }


class Choice(NamedTuple):
    name: str
    panel: Panel
    chosen: dict[str, str]  # By the menu's field.
    rows: list[Row]
    differs: list[str]  # The choices that tell it from the panel's other drawings.


def _choices(
    panel: Panel, rows: list[Row], fields: Sequence[str]
) -> Iterator[tuple[dict[str, str], list[Row], list[str]]]:
    """Each menu at its default, as in web/device/panels.js, but for those that are drawn whole."""
    if not fields:
        yield {}, rows, []
        return
    field, *rest = fields
    groups = {value: group for (value,), group in grouped(rows, field).items()}
    default = panel.default(list(groups))
    shown = len(groups) > 1 or field not in OPTIONAL_MENUS
    for value in groups if field in (panel.each, *panel.also_each) else [default]:
        named = field == panel.each or value != default
        for chosen, some, differs in _choices(panel, groups[value], rest):
            yield ({field: value} if shown else {}) | chosen, some, [value] * named + differs


def choices(device: Device) -> Iterator[Choice]:
    """The panels that the page would show of a host, for `pqtls report --export`."""
    for name, panel in all_panels().items():
        if rows := [row for row in device.tables[panel.table] if panel.takes(row)]:
            for choice in _choices(panel, rows, list(panel.menus)):
                yield Choice(name, panel, *choice)
