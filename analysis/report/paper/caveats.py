"""What a figure or a table must say of its numbers, and why some are missing."""

import re
from collections.abc import Collection, Iterator

from pqtls.analysis.model.plural import counted
from pqtls.analysis.report.paper.quantities import COSTS, Row, is_exact, is_good, quantity, reading
from pqtls.analysis.report.transports import spared_round_trips

_HOST = {
    "throttled": "The host was throttled.",
    "under_voltage": "The host was short of power.",
    "_busy": "The host was busy, so times may be too long.",
    "_slowed": "Another program disturbed the measurement.",
}
_RATES = ("handshakes_per_s", "up_bytes_per_s", "down_bytes_per_s")
_TLS_BYTES = ("client_bytes", "server_bytes", "total_bytes")
_NOT_PREDICTED = (*_TLS_BYTES, "certificate_bytes")  # Though they are in a prediction's row.


def _of_speed(row: Row, column: str) -> Iterator[str]:
    if row.get("_chip"):
        yield "Emulated chip: modelled, not measured."
    elif row.get("emulated"):
        yield "Emulated host: not the speed of real hardware."
    yield from (text for flag, text in _HOST.items() if row.get(flag))
    if row.get("_older") and row.get(f"{column}_low") is not None:
        yield "The intervals take the attempts as independent, and may be too narrow."


def _of_prediction(row: Row, column: str) -> Iterator[str]:
    if column not in _NOT_PREDICTED:
        yield "Predicted, not measured."
        if ignored := re.findall("loss|jitter", row.get("ignores") or ""):
            yield f"The prediction ignores the link's {' and '.join(ignored)}."
    if row["basis"] == "estimate":
        yield "The certificate's size is an estimate."


def _of_meaning(row: Row, column: str) -> Iterator[str]:
    """Where a figure is not quite what its title says."""
    if column in COSTS and (baseline := row.get("_baseline")):
        time = f", in the {quantity(row['_time']).words}" * (column != "extra_bytes")
        yield f"Against {baseline}{time}."
    if column in (*_TLS_BYTES, "extra_bytes") and row.get("transport") == "quic":
        yield "Over QUIC, these are the bytes of its CRYPTO frames."
    if column == "server_cpu_ms" and "server_cpu_ms_p50" in row:
        yield "Each attempt has the mean of its turn."
    if column.startswith("latency_ms_p") and "turns" in row:
        yield "Each figure is the median of its turns' own."
    if column in ("energy_uj", "power_w") and row.get("energy_basis") == "measured":
        yield "Idle power is not included."


def caveats(row: Row, column: str) -> Iterator[str]:
    """Each is a short sentence, which travels with the figure."""
    unit = quantity(column).unit
    yield from _of_meaning(row, column)
    if not is_exact(column):
        yield from _of_speed(row, column)
    if unit in ("µJ", "J", "W") and row.get("energy_basis") == "estimate":
        yield "Energy is estimated, not measured."
    if row.get("basis"):
        yield from _of_prediction(row, column)
    if column.startswith("monthly_") and unit != "J":
        yield "Expected in 30 days, from measured connections."
    if column in ("share_over_deadline", "missed_share") and row.get("deadline_ms"):
        yield f"The deadline is {row['deadline_ms']:,.12g} ms."
    if column in _RATES and row.get("p99_limit_ms"):
        cores = counted(int(row["cores"]), "core")
        yield f"On {cores}, with a p99 within {row['p99_limit_ms']:,.12g} ms."
    if column in _RATES and row.get("limited_by") in ("client", "link"):
        yield f"A lower bound: the {row['limited_by']} gave out before the server."
    if row.get("fits") == 0:
        yield "Does not fit the chip's memory."
    timed = unit == "ms" and "cpu" not in column and not is_exact(column)
    if timed or "round_trips" in column or column == "over_classical":
        flattered = row.get("warnings") and spared_round_trips(row)
        yield from ["The server's large initial QUIC window saves a round trip."] * bool(flattered)
    if column.startswith("connection_bytes") and (row.get("_cut_closes") or row.get("_merged")):
        yield "The capture may lack some of these bytes."
    sides = (row.get(f"{s}_bytes_min") != row.get(f"{s}_bytes_max") for s in ("client", "server"))
    if column == "total_bytes" and all(sides):
        yield "The range is the sum of the two sides' ranges."


def short_notes(spans: Collection[str]) -> list[str]:
    """A figure with no interval must not pass for an exact one."""
    if "interval" in spans and "no interval" in spans:
        return ["Where there is no interval, the sample could not give one."]
    return ["The sample could give no interval."] * ("no interval" in spans)


def why_missing(row: Row, column: str) -> str:
    """A word or two, or nothing if the row has this figure."""
    if not is_good(row) and reading(row, column) is None:
        return str(row["outcome"])
    if row.get(column) is not None:
        return ""
    if column in COSTS and "_baseline" not in row:
        return "no baseline"
    percentile = quantity(column).statistic.removesuffix("th percentile")
    percent = int(percentile) if percentile.isdecimal() else 50
    if percent > 50 and (row.get("n") or 0) * (100 - percent) < 100:
        return "too few"
    if "offered_per_s" in row and "_ms_p" in column:  # A step of the load goes by its turns.
        return "unanswered" if row.get("failures") else "too few"
    hidden = "_ms_p" in column and (row.get("failure_rate") or 0) * 100 >= 100 - percent
    return "timed out" if hidden else "empty"
