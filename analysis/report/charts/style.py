"""The charts' colours, fonts and spacing."""

FONT = "Helvetica, Arial, Liberation Sans, sans-serif"
INK, MUTED, FAINT = "#1b2430", "#566170", "#e3e7ec"
# Okabe and Ito's palette for colour-blind readers (Color Universal Design, 2008), less its yellow.
BLUE, ORANGE, GREEN, RED, PINK, SKY = PALETTE = (
    *("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9"),
)
GREY = "#b4bcc6"
CAUSE_COLOURS = {
    "link": BLUE,
    "transmission": SKY,
    "client": GREEN,
    "server": ORANGE,
    "cpu_wait": PINK,
    "loss": "#8c2d04",
    "unexplained": GREY,
}

CONFIG = {
    "font": FONT,
    "background": "white",
    "padding": 4,
    "view": {"stroke": None},
    "text": {"color": INK, "fontSize": 12},
    "title": {"anchor": "start", "fontSize": 13, "color": INK, "subtitleColor": MUTED},
    "axis": {
        "labelColor": MUTED,
        "labelFontSize": 11,
        "labelLimit": 0,
        "labelSeparation": 8,
        "titleColor": INK,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "titlePadding": 8,
        "gridColor": FAINT,
        "domainColor": GREY,
        "tickColor": GREY,
    },
    "legend": {
        "orient": "top",
        "labelColor": INK,
        "labelFontSize": 11,
        "labelLimit": 0,
        "titleFontWeight": "normal",
        "titleLimit": 0,
        "columnPadding": 14,
        "symbolLimit": 0,
        "offset": 12,
    },
}
