"""Charts with a row for each cell. A row's name stands above it, so that any name fits a phone."""

from collections.abc import Mapping
from typing import NamedTuple

from pqtls.analysis.report.cells import LAST_BYTE, MEDIAN
from pqtls.analysis.report.charts.chart import (
    HEADING_LINES,
    Chart,
    frame,
    log_axis,
    markers,
    whiskers,
)
from pqtls.analysis.report.charts.labels import PAIR, as_count, text_of, time_tips, with_span
from pqtls.analysis.report.charts.style import (
    BLUE,
    BROWN,
    CAUSE_COLOURS,
    GREY,
    INK,
    MUTED,
    PINK,
    PURPLE,
    RED,
    SKY,
    TRACK,
)
from pqtls.analysis.report.charts.vega import Spec, calculate, expr, layer, name, number, where
from pqtls.analysis.report.charts.wrapping import LINE, lines_of
from pqtls.analysis.report.times import CAUSES, HEADINGS, UNTIL
from pqtls.analysis.report.wording import capital

ROWS = 12
FAMILIES = 2  # Each has a row for every setting.
PALE = "#b5dcf4"
STEP = {"step": 38}
BAR = {"height": 15, "yOffset": 6, "cursor": "pointer"}
TICKS = {"tickCount": expr("room / 110"), "format": ",~r", "grid": False}


class Part(NamedTuple):
    formula: str
    colour: str


_SHARE_UP, _SHARE_DOWN = "datum.client_key_share_bytes", "datum.server_key_share_bytes"
# Compressed, a certificate's key and signature have no size of their own.
_COMPRESSED = "indexof(datum.mode, 'compressed') >= 0"
_PACKED = f"({_COMPRESSED} ? datum.certificate_bytes : 0)"
_CLIENTS = "(datum.client_certificate_bytes || 0)"
_KEY, _SIGNED = (
    f"({_PACKED} ? 0 : datum.certificate_{part}_bytes || 0)" for part in ("key", "signature")
)
_REST = f"(datum.certificate_bytes - {_PACKED} - {_KEY} - {_SIGNED})"
_NAMED = {
    "ClientHello: key share": Part(_SHARE_UP, BLUE),
    "ClientHello: rest": Part(f"datum.client_hello_bytes - {_SHARE_UP}", PALE),
    "HelloRetryRequest": Part("(datum.hello_retry_bytes || 0)", INK),
    "ServerHello: key share": Part(_SHARE_DOWN, "#009e73"),
    "ServerHello: rest": Part(f"datum.server_hello_bytes - {_SHARE_DOWN}", "#b2e4d3"),
    "Certificate: public key": Part(_KEY, BROWN),
    "Certificate: signature": Part(_SIGNED, "#e69f00"),
    "Certificate: rest": Part(f"(datum.certificates > 1 ? 0 : {_REST})", "#f8e3ae"),
    "Intermediates, and rest": Part(f"(datum.certificates > 1 ? {_REST} : 0)", "#f3c969"),
    "CompressedCertificate": Part(_PACKED, RED),
    "CertificateVerify: signature": Part("datum.signature_bytes", PURPLE),
    "Client's Certificate": Part(f"({_COMPRESSED} ? 0 : {_CLIENTS})", PINK),
    "Client's CompressedCertificate": Part(f"({_COMPRESSED} ? {_CLIENTS} : 0)", PINK),
    "Client's CertificateVerify": Part("(datum.client_certificate_verify_bytes || 0)", "#ecd0e0"),
}
_OTHER = Part(f"datum.total_bytes - ({' + '.join(p.formula for p in _NAMED.values())})", GREY)
# By transport. QUIC has no records, and so no framing among its TLS bytes.
ANATOMY = {
    "tcp": _NAMED | {"Other messages, framing": _OTHER},
    "quic": _NAMED | {"Other messages": _OTHER},
}
STARTS = {"tcp": "the first SYN", "quic": "the client's start"}
ANATOMY_NEEDS = (
    *("total_bytes", "client_hello_bytes", "server_hello_bytes", "certificate_bytes"),
    *("client_key_share_bytes", "server_key_share_bytes", "signature_bytes"),
)
BEYOND = {
    "Not counted: session tickets": Part("(datum.ticket_bytes || 0)", GREY),
    "Whole connection, IP bytes": Part("(datum.connection_bytes || 0)", GREY),
}
ONLY_THE_HANDSHAKE = (
    "The bars are the handshake's TLS bytes. Session tickets, the request, the response and the "
    "packets' headers count only in the whole connection"
)
WHY = {
    capital(label): Part(f"(datum.{column} || 0)", colour)
    for (column, label), colour in zip(CAUSES.items(), CAUSE_COLOURS.values(), strict=True)
}
# As `times.part_text` rounds.
_LEAST, _FORM = "pow(10, datum.why_place)", "',.' + max(0, -datum.why_place) + 'f'"
_UNITS = f"round(datum.amount / {_LEAST})"
PART_TEXT = f"({_UNITS} ? format({_UNITS} * {_LEAST}, {_FORM}) : '<' + format({_LEAST}, {_FORM}))"


def rows(order: str, field: str = "key") -> Spec:
    return {"y": name(field, sort={"field": order, "op": "min"}, axis=None)}


def heading(text: str, *transforms: Spec, dy: int = -9, **more: object) -> Spec:
    """A chart has one. Its last line is at `dy`, and `frame` makes room for those above that."""
    place = {"align": "left", "dy": expr(f"{dy + LINE} - {LINE} * datum.line_count")}
    return layer(
        "text",
        {**place, "lineHeight": LINE, "text": expr("datum.lines"), **more},
        *transforms,
        *calculate(heading=text, lines=lines_of("datum.heading", "room - 10", 12)),
        *calculate(line_count="length(datum.lines)"),
        {"extent": "line_count", "param": HEADING_LINES},
        x={"value": 0},
    )


def at_end(field: str, text: str, *transforms: Spec, dy: int | Spec = 7) -> Spec:
    style = {"align": "left", "dx": 5, "dy": dy, "fontSize": 11, "color": MUTED, "text": expr(text)}
    return layer("text", style, *transforms, x=number(field))


def _folded(parts: Mapping[str, Part]) -> list[Spec]:
    """A row for each part that is there."""
    fields = {f"part{place}": part.formula for place, part in enumerate(parts.values())}
    colours = [part.colour for part in parts.values()]
    return [
        *calculate(**fields),
        {"fold": list(fields), "as": ["field", "amount"]},
        where("datum.amount != 0"),
        *calculate(
            place="toNumber(slice(datum.field, 4))",
            part=f"{list(parts)}[datum.place]",
            colour=f"{colours}[datum.place]",
        ),
    ]


def _colours(legend: Spec | None) -> Spec:
    """By place, not by name: Vega-Lite puts such a range in the order of the field's values."""
    return name("place", scale={"range": {"field": "colour"}}, legend=legend)


def _stacked(
    parts: Mapping[str, Part], total: str, text: str, part_text: str, unit: str, below: str = "''"
) -> Spec:
    """Each bar ends with `text`, and under it with `below` where that is not empty."""
    legend = {"title": None, "columns": expr("room < 480 ? 2 : 3"), "symbolType": "square"}
    legend["labelExpr"] = f"{list(parts)}[datum.value]"
    # A part below zero is drawn to the left, so the bar's end is not always the total.
    end = " + ".join(f"max(0, {part.formula})" for part in parts.values())
    return frame(
        "room - 90",
        STEP,
        layer(
            "bar",
            BAR | {"stroke": "white", "strokeWidth": 0.5},
            *_folded(parts),
            *calculate(figure=part_text),
            x=number("amount", title=unit, axis=TICKS, scale={"nice": False}),
            color=_colours(legend),
            order={"field": "place", "type": "ordinal"},
            tooltip=[PAIR, name("part"), name("figure", title=unit)],
        ),
        heading("datum.pair_name"),
        at_end("end", text, dy=expr("datum.below ? 3 : 7")),
        at_end("end", "datum.below", where("datum.below"), dy=15),
        transform=calculate(end=end, below=below),
        encoding=rows(total),
    )


def _one_cell(parts: Mapping[str, Part], text: str, beyond: Mapping[str, Part]) -> Spec:
    """What lies `beyond` the whole has no bar, since a response's would dwarf the rest."""
    listed, inside = {**parts, **beyond}, where(f"datum.place < {len(parts)}")
    axis = {"title": None, "domain": False, "ticks": False, "labelColor": INK, "labelPadding": 6}
    return frame(
        "room - 220",
        {"step": 22},
        layer("bar", {"height": 14}, inside, x=number("amount", axis=None), color=_colours(None)),
        layer("text", {"align": "left", "dx": 5, "text": expr(text)}, x=number("end")),
        transform=[
            *_folded(listed),
            *calculate(end=f"{inside['filter']} ? max(0, datum.amount) : 0"),
        ],
        encoding={"y": name("part", sort=list(listed), axis=axis)},
    )


def _distributions(time: str) -> Spec:
    median, p95 = f"{time}_p50", f"{time}_p95"
    marks = {"Handshake": (SKY, "circle"), "Median": (INK, "diamond"), "p95": (RED, "triangle-up")}
    title = f"'Time {UNTIL[time]} (ms, logarithmic)'"
    limit = "(deadline[1] < 1000 ? deadline[1] + ' ms' : deadline[1] / 1000 + ' s')"
    titles = f"deadline[1] ? [{title}, 'The dashed line is the deadline of ' + {limit}] : {title}"
    look = {
        **markers("mark", marks, title=None),
        "x": number(
            "time",
            scale={"type": "log", "nice": False, "padding": 8},
            axis=log_axis("x") | {"grid": False, "title": expr(titles)},
        ),
    }
    scatter = {"filled": True, "size": 16, "opacity": 0.7, "yOffset": expr("datum.jitter")}
    # In pieces, because one line would cross the headings.
    dashed = {"color": INK, "strokeWidth": 1.5, "strokeDash": [3, 2], "yOffset": -2, "y2Offset": 17}
    failures = "(datum.failures ? ' (and ' + datum.failures + ' failed)' : '')"
    return frame(
        "room - 30",
        STEP,
        layer("bar", BAR | {"yOffset": 7, "color": TRACK, "x2": expr("width")}, x={"value": 0}),
        layer(
            "point",
            scatter,
            {"flatten": ["sample"], "as": ["time"]},
            {"window": [{"op": "row_number", "as": "number"}]},
            *calculate(mark="'Handshake'", jitter="1 + datum.number * 0.618 % 1 * 12"),
            **look,
        ),
        layer(
            "point",
            {"filled": True, "size": 80, "opacity": 1, "yOffset": 7, "cursor": "pointer"},
            *calculate(Median=f"datum.{median}", p95=f"datum.{p95}"),
            {"fold": ["Median", "p95"], "as": ["mark", "time"]},
            where("isValid(datum.time)"),
            *calculate(text=f"datum.mark == 'p95' ? {text_of(p95)} : {text_of(median)}"),
            tooltip=[PAIR, name("mark", title="figure"), name("text", title="ms")],
            **look,
        ),
        layer(
            "rule", dashed, where("datum.deadline_ms"), x=number("deadline_ms"), y2={"field": "key"}
        ),
        heading(f"datum.pair_name + {failures}"),
        transform=[{"extent": "deadline_ms", "param": "deadline"}],
        encoding=rows("total_bytes"),
    )


def _runs(time: str) -> Spec:
    first, median = "datum.key == datum.twin", f"{time}_p50"
    reference = "datum.pair_name + ' · ' + datum.run_label"
    other = "datum.run_label + ': ' + datum.versus"
    line = {"yOffset": 6, "y2Offset": 6, "color": INK, "strokeWidth": 1.5}
    return frame(
        "room - 70",
        STEP,
        layer(
            "bar",
            BAR | {"color": expr(f"{first} ? '{GREY}' : '{BLUE}'")},
            *with_span(median),
            x=number(median, title=f"Median time {UNTIL[time]} (ms)", axis=TICKS),
            tooltip=[PAIR, name("run_label", title="run"), *time_tips(median)],
        ),
        whiskers("x", f"{median}_low", f"{median}_high", line),
        heading(f"{first} ? {reference} : {other}", fontSize=11),
        at_end("end", text_of(median), *calculate(end=f"max(datum.{median}, datum.{median}_high)")),
        transform=calculate(order="datum.twin * 1e7 + datum.key"),
        encoding=rows("order"),
    )


def _moments(moments: Mapping[str, str], label: str, figure: str, order: str, start: str) -> Spec:
    """Both bars begin at `start`. The second is thinner, so that neither hides the other."""
    scale = {"domain": list(moments), "range": [PALE, BLUE]}
    legend = {"title": None, "symbolType": "square"}
    bars = [
        layer(
            "bar",
            BAR | {"height": height},
            where(f"isValid(datum.{column})"),
            *calculate(moment=repr(moment)),
            *with_span(column),
            x=number(column, title=f"Median time from {start} (ms)", axis=TICKS),
            color=name("moment", scale=scale, legend=legend),
            tooltip=[
                PAIR,
                name("variant_name", title="settings"),
                name("moment"),
                *time_tips(column),
            ],
        )
        for (moment, column), height in zip(moments.items(), (15, 7), strict=True)
    ]
    end = calculate(end=f"max({', '.join(f'datum.{column}' for column in moments.values())})")
    return frame(
        "room - 125",
        STEP,
        *bars,
        heading(label),
        at_end("end", figure, *end),
        transform=calculate(order=order),
        encoding=rows("order"),
    )


def _settings(time: str, start: str) -> Spec:
    # Without a response, the modes that a cell is set against may end at the first byte.
    end = time if time == "last_byte_ms" else "first_byte_ms"
    later = text_of(f"{end}_p50")
    return _moments(
        {HEADINGS[end]: f"{end}_p50", "Connect": MEDIAN},
        "(datum.key == datum.family ? datum.pair_name + ' · ' : '') + datum.variant_name",
        f"{text_of(MEDIAN)} + ({later} ? ' · ' + {later} : '')",
        "datum.family * 1e7 + (datum.key == datum.family ? 0 : datum.key + 1)",
        start,
    )


def charts(time: str, why_time: str, transport: str) -> dict[str, Chart]:
    anatomy, start = ANATOMY[transport], STARTS[transport]
    total, until, count = f"{why_time}_p50", UNTIL[why_time], as_count("datum.amount")
    bytes_text, why_needs = as_count("datum.total_bytes"), (total, "why_link_ms")
    in_all = f"datum.connection_bytes ? {as_count('datum.connection_bytes')} + ' in all' : ''"
    sizes = _stacked(anatomy, "total_bytes", bytes_text, count, "TLS bytes, both ways", in_all)
    times = _stacked(WHY, total, text_of(total), PART_TEXT, f"Median time {until} (ms)")
    spread, family = _distributions(time), ("family", MEDIAN)
    transfer = _moments(
        {"Last byte": LAST_BYTE, "Connect": MEDIAN},
        "datum.pair_name",
        f"{text_of(LAST_BYTE)} + ' · ' + format(100 * datum.connect_share, '.0f') + ' %'",
        f"datum.{LAST_BYTE}",
        start,
    )
    return {
        "anatomy": Chart(
            "Where the bytes go",
            sizes,
            needs=ANATOMY_NEEDS,
            limit=ROWS,
            note=f"{ONLY_THE_HANDSHAKE} (“in all”).",
        ),
        "why": Chart("Why it took that long", times, needs=why_needs, limit=ROWS),
        "distributions": Chart("How times spread", spread, needs=("sample",), limit=ROWS),
        "runs": Chart("Runs side by side", _runs(time), "twins", ("twin",), 8, "twin", "cell"),
        "settings": Chart(
            "What each setting costs",
            _settings(time, start),
            "family",
            family,
            FAMILIES,
            "family",
            "reference handshake",
        ),
        "transfer": Chart(
            "Connecting, within a transfer", transfer, needs=("connect_share",), limit=ROWS
        ),
        "cell-anatomy": Chart(
            "Where the bytes go",
            _one_cell(anatomy, count, BEYOND),
            "cell",
            ANATOMY_NEEDS,
            note=f"{ONLY_THE_HANDSHAKE}.",
        ),
        "cell-why": Chart(
            f"Why it took that long {until} (ms)", _one_cell(WHY, PART_TEXT, {}), "cell", why_needs
        ),
    }
