"""Each cell over QUIC against its twin over TCP, and where a server's window flatters QUIC."""

import re
from collections.abc import Sequence

from pqtls.analysis.report.cells import Cell, grouped, measured, over_quic
from pqtls.analysis.report.compared import Comparisons
from pqtls.analysis.report.times import CAUSES, rough

# As tables/latency/quic_warnings.py words it.
_FLATTERED = re.compile(r"Flattered: .*? an estimated (\d+) more round trips?\.")


def add_transport_twins(cells: Sequence[Cell], compared: Comparisons) -> None:
    """Of one run's cells. Twins differ only in the transport and in QUIC's own settings.

    Each gets the other's key as `beside`. A TCP cell with several twins gets the plainest.
    """
    for group in grouped(cells, "kem", "sig", "link", "shared_settings").values():
        tcp = next((cell for cell in group if not over_quic(cell)), None)
        if tcp and (twins := list(filter(over_quic, group))):
            tcp["beside"] = min(twins, key=plainness)["key"]
            for quic in twins:
                quic["beside"] = tcp["key"]
                if measured(quic) and measured(tcp):
                    quic |= _against_tcp(quic, tcp, compared)


def plainness(cell: Cell) -> tuple[bool, int]:
    """Sorts QUIC with no Retry and no padding first."""
    return cell["retry"] == "on", cell["padded_to_bytes"]


def _against_tcp(quic: Cell, tcp: Cell, compared: Comparisons) -> Cell:
    """`faster` is `quic`, `tcp` or `neither`, or `unsure` where their ratio has no interval."""
    ratio = compared.ratio(quic, tcp, quic["time"])
    if ratio.high is not None and ratio.high < 1:
        faster = "quic"
    elif ratio.low is not None and ratio.low > 1:
        faster = "tcp"
    else:
        faster = "unsure" if ratio.low is None and ratio.high is None else "neither"
    return {
        "faster": faster,
        "over_tcp": compared.extra_text(quic, tcp, quic["time"]),
        "lead_lost": "" if faster == "quic" else _why_no_lead(quic, tcp, faster),
    }


def _why_no_lead(quic: Cell, tcp: Cell, faster: str) -> str:
    """The round trips that QUIC adds, or else the part of its time that exceeds TCP's most."""
    own, theirs = quic["all_round_trips"], tcp["all_round_trips"]
    if quic["why"] and None not in (own, theirs) and own >= theirs:
        return str(quic["why"])
    # With fewer round trips, an interval that includes a tie may just be wide.
    if faster == "unsure" or (faster == "neither" and None not in (own, theirs) and own < theirs):
        return ""
    extra_ms, part = max(((quic[c] or 0) - (tcp[c] or 0), name) for c, name in CAUSES.items())
    found = [f"it spends about {rough(extra_ms)} ms more on the part “{part}”"] * (extra_ms > 0)
    return "; ".join(filter(None, (*found, quic["why"])))


def spared_round_trips(cell: Cell) -> int:
    """An estimate of those that a server with the usual initial window would add."""
    found = _FLATTERED.search(cell["warnings"] or "")
    return int(found[1]) if found else 0


def other_warnings(cell: Cell) -> str:
    """All but the one that `spared_round_trips` reads."""
    return " ".join(_FLATTERED.sub("", cell["warnings"] or "").split())
