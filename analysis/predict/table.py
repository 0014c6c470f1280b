"""A row for each unshaped cell of a run on each link asked for."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from pqtls.analysis.capture import ip_bytes
from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.axes import DEFAULTS, settings_label, settings_of
from pqtls.analysis.model.link import Link
from pqtls.analysis.model.quic import mtu_obstacle
from pqtls.analysis.predict.measured import Measured, Row, leaves, measure
from pqtls.analysis.predict.merkle import DRAFT, SizeProfile, message_bytes
from pqtls.analysis.predict.quic.replay import Replay
from pqtls.analysis.predict.quic.script import MeasuredQuic, measure_quic
from pqtls.analysis.predict.replay import Whole, replay, replay_whole, smallest_window
from pqtls.analysis.predict.resized import with_certificate
from pqtls.analysis.predict.tcp import CannotPredict
from pqtls.analysis.tables.results import Run

SLOW_START = ("cubic", "reno")
_BYTES = tuple(f"predicted_{name}" for name in ip_bytes.COLUMNS)
COUNTS = (
    *("predicted_round_trips", "predicted_server_segments"),
    *("initcwnd_to_save_one", "initcwnd_to_save_all", "certificate_bytes"),
    *("padding_to_save_bytes", *_BYTES),
)
# Programs may read the columns by their place, so a later axis goes to the end.
_FIRST_SETTINGS = ("mode", "chain", "cipher", "response_bytes")
COLUMNS = (
    *("basis", "measured_cell_id", "kem", "sig", "link", *_FIRST_SETTINGS, "outcome", "reason"),
    *("predicted_round_trips", "predicted_handshake_ms", "predicted_connect_ms"),
    *("predicted_server_segments", "initcwnd_to_save_one", "initcwnd_to_save_all"),
    *("predicted_connect_ms_at_that_initcwnd", "ignores", "warnings"),
    *("primary_time", "predicted_first_byte_ms", "predicted_last_byte_ms"),
    *("certificate", "certificate_bytes", "assumes"),
    *(name for name in DEFAULTS if name not in _FIRST_SETTINGS),
    *("padding_to_save_bytes", "predicted_connect_ms_at_that_padding"),
    *_BYTES,
)
COUNTABLE_RTT_MS = 1  # On a shorter link, QUIC's measured `round_trips` is empty too.
AS_MEASURED = "measured"
PREDICTED, NOT_PREDICTED = "predicted", "not predicted"
NOT_CAPTURED = "Its median handshake lost a segment, or is not in the capture."
WAITED = "It was measured on a path with a delay, whose waits may pass as computing."


def ignored(link: Link) -> list[str]:
    """What the link has and the model lacks."""
    return ["loss"] * link.lossy + ["jitter"] * bool(link.up.jitter_ms or link.down.jitter_ms)


def check_link(link: Link) -> None:
    if link.congestion not in SLOW_START:
        raise PqtlsError(
            f"The model is of the slow start of {' and '.join(SLOW_START)}, and the link "
            f"{link.name} has {link.congestion}. Measure it with `pqtls run --link`."
        )


def predictions(
    run: Run, links: Sequence[Link], profiles: Sequence[SizeProfile] = ()
) -> pd.DataFrame:
    """The columns are `COLUMNS`. After a cell's row comes an estimate for each of `profiles`."""
    cells = unshaped_cells(run)
    if not all(settings_of(cell).over_quic for cell in cells):
        for link in links:
            check_link(link)
    good = [cell for cell in cells if cell["outcome"] == "ok"]
    measured: dict[str, Measured | MeasuredQuic] = {
        **measure(run.folder, good),
        **measure_quic(run, [cell for cell in good if settings_of(cell).over_quic]),
    }
    attempts = {name: own.attempt for name, own in measured.items()}
    leaf_of = leaves(run.folder, cells, attempts) if profiles else {}
    rows = []
    for link in links:
        for cell in cells:
            own, leaf = measured.get(cell["cell_id"]), leaf_of.get(cell["cell_id"])
            rows.append(_row(cell, own, link))
            if own and own.attempt["certificate_bytes"]:
                rows += [_estimate(cell, own, link, leaf, profile) for profile in profiles]
    table = pd.DataFrame(rows, columns=list(COLUMNS))
    times = [name for name in COLUMNS if "_ms" in name]
    table[times] = table[times].astype(float).round(3)
    return table.astype(dict.fromkeys(COUNTS, "Int64"))


def unshaped_cells(run: Run) -> list[Row]:
    """One for each pair and settings, where the run has several unshaped links."""
    if run.manifest.server:
        raise PqtlsError(
            f"{run.folder} was measured against your own server: its times hold a real path, and "
            "the server's initial window is unknown. Run its chain in the lab, with --chain."
        )
    bare = [name for name, link in run.manifest.scenario.links.items() if is_bare(link)]
    cells: dict[tuple[str, ...], Row] = {}
    for cell in run.summary[run.summary["link"].isin(bare)].to_dict("records"):
        key = cell["kem"], cell["sig"], settings_label(cell)
        if key not in cells or cells[key]["outcome"] != "ok":
            cells[key] = cell
    if not cells:
        raise PqtlsError(
            f"{run.folder} has no cell on an unshaped link, which a prediction starts from. "
            "Run the same cells with --link none."
        )
    return list(cells.values())


def is_bare(link: Link) -> bool:
    shaped = link.rtt_ms or link.up.rate_kbit or link.down.rate_kbit or ignored(link)
    return not shaped and link.congestion in SLOW_START


def _unpredicted(cell: Row, link: Link) -> dict[str, Any]:
    row = {"basis": "prediction", "link": link.name, "ignores": " and ".join(ignored(link))}
    row |= {"measured_cell_id": cell["cell_id"], "kem": cell["kem"], "sig": cell["sig"]}
    row |= {axis: cell[axis] for axis in DEFAULTS}
    row |= {"outcome": NOT_PREDICTED, "reason": "", "warnings": ""}
    row |= {"certificate": AS_MEASURED, "assumes": ""}
    return row | {"primary_time": settings_of(cell).primary_time}


def _row(cell: Row, own: Measured | MeasuredQuic | None, link: Link) -> Row:
    row = _unpredicted(cell, link)
    if cell["outcome"] != "ok":
        return row | {"reason": f"The measured cell is {cell['outcome']}. {cell['reason']}"}
    if not own:
        return row | {"reason": NOT_CAPTURED}
    row["certificate_bytes"] = own.attempt["certificate_bytes"]
    return row | _figures(own, link, row["primary_time"])


def assumptions(profile: SizeProfile) -> str:
    return (
        f"An estimate by {DRAFT}: the measured leaf alone, without timestamps, with "
        f"{profile.about}. The computing is that of the measured chain."
    )


def _estimate(
    cell: Row, own: Measured | MeasuredQuic, link: Link, leaf: bytes | None, profile: SizeProfile
) -> Row:
    row = _unpredicted(cell, link)
    row |= {"basis": "estimate", "certificate": profile.name, "assumes": assumptions(profile)}
    if (obstacle := _obstacle(cell)) or not leaf:
        obstacle = obstacle or "the run's evidence/certificates lacks its leaf"
        return row | {"reason": f"No Merkle Tree Certificate is estimated: {obstacle}."}
    row["certificate_bytes"] = size_bytes = message_bytes(leaf, profile)
    if isinstance(own, MeasuredQuic):
        own = own._replace(script=own.script.with_certificate(size_bytes))
    else:
        own = own._replace(script=with_certificate(own.script, own.attempt, size_bytes))
    return row | _figures(own, link, row["primary_time"])


def _obstacle(cell: Row) -> str:
    if "compressed" in settings_of(cell).mode:
        return "how well one compresses is not known"
    if cell["server_stack"] != "nginx":
        return "the model knows only how nginx cuts its flight into writes"
    return ""


def _no_time(time: str, error: CannotPredict) -> list[str]:
    text = f"Its primary time, {time}, is not predicted: {error}. Measure it."
    return [text] * (time != "connect_ms")


def _whole_columns(whole: Whole) -> dict[str, float]:
    times = {"first_byte_ms": whole.first_byte_ms, "last_byte_ms": whole.last_byte_ms}
    return {f"predicted_{name}": value for name, value in (times | whole.ip_bytes.columns).items()}


def _figures(measured: Measured | MeasuredQuic, link: Link, time: str) -> dict[str, Any]:
    if isinstance(measured, MeasuredQuic):
        return _quic_figures(measured, link, time)
    script = measured.script
    try:
        found = replay(script, link, link.initcwnd)
    except CannotPredict as error:
        return {"reason": f"On this link, {error}. Measure it."}
    row: dict[str, Any] = {f"predicted_{name}": value for name, value in found._asdict().items()}
    warnings = [WAITED] * measured.waited
    try:
        row |= _whole_columns(replay_whole(script, link, link.initcwnd))
    except CannotPredict as error:
        warnings += _no_time(time, error)
    try:
        if found.round_trips > script.least_round_trips:
            window, then = smallest_window(script, link, found.round_trips - 1)
            row["initcwnd_to_save_one"] = window
            if then.round_trips > script.least_round_trips:
                window, then = smallest_window(script, link, script.least_round_trips)
            row["initcwnd_to_save_all"] = window
            row["predicted_connect_ms_at_that_initcwnd"] = then.connect_ms
    except CannotPredict as error:
        warnings.append(f"With a larger initial window, {error}.")
    return row | {"outcome": PREDICTED, "warnings": " ".join(warnings)}


def _quic_figures(measured: MeasuredQuic, link: Link, time: str) -> dict[str, Any]:
    if reason := mtu_obstacle(link):
        return {"reason": reason}
    try:
        played = Replay(measured.script, link)
    except CannotPredict as error:
        return {"reason": f"On this link, {error}. Measure it."}
    row = {f"predicted_{name}": value for name, value in played.outcome._asdict().items()}
    warnings = [WAITED] * measured.waited
    try:
        row |= _whole_columns(played.whole())
    except CannotPredict as error:
        warnings += _no_time(time, error)
    try:
        if link.rtt_ms < COUNTABLE_RTT_MS:
            row["predicted_round_trips"] = None
        elif remedy := played.padding_to_save():
            row["padding_to_save_bytes"], row["predicted_connect_ms_at_that_padding"] = remedy
    except CannotPredict as error:
        warnings.append(f"With more padding, {error}.")
    return row | {"outcome": PREDICTED, "warnings": " ".join(warnings)}
