"""The charts' colours, fonts and spacing."""

FONT = "Helvetica, Arial, Liberation Sans, sans-serif"
INK, MUTED, FAINT = "#1b2430", "#566170", "#e3e7ec"
# Okabe and Ito's palette for colour-blind readers (Color Universal Design, 2008), less its yellow.
BLUE, ORANGE, GREEN, RED, PINK, SKY = PALETTE = (
    *("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9"),
)
GREY = "#b4bcc6"
TRACK, WHOLE = "#f1f4f7", "#d5dae1"  # Behind a row's dots; a bar behind its parts.
BROWN, PURPLE, NAVY = "#8c2d04", "#6a3d7c", "#14255e"
ALARM, FAILED, NO_FIGURE = "#a33f00", "#f6c9ae", "#f8f9fa"  # Text; and two tiles of a heatmap.
# On a dark page, each of these takes the place of the other. A colour that must stay as it is,
# such as that of the text on a heatmap's tile, is spelt in another way: "#fff".
DARK = {
    **{"white": "#1b222c", INK: "#e6eaf0", MUTED: "#aab4c2", FAINT: "#333d4a", GREY: "#6f7b8a"},
    **{ALARM: "#ffb185", TRACK: "#27303c", WHOLE: "#4d5866"},
    **{NO_FIGURE: "#222a35", FAILED: "#5c2c12"},
    **{BLUE: "#2b8fd6", SKY: "#8fd0f5", BROWN: "#b8532a", PURPLE: "#9b6bb0", NAVY: "#2c3f8f"},
}
CAUSE_COLOURS = {
    "link": BLUE,
    "transmission": SKY,
    "client": GREEN,
    "server": ORANGE,
    "cpu_wait": PINK,
    "loss": BROWN,
    "unexplained": GREY,
}

CONFIG = {
    "font": FONT,
    "background": "white",
    "padding": 4,
    "view": {"stroke": None},
    "text": {"color": INK, "fontSize": 12},
    "title": {
        **{"anchor": "start", "frame": "bounds", "offset": 12, "fontSize": 13, "color": INK},
        **{"subtitleColor": MUTED, "subtitleFontSize": 11},
    },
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
        "titleColor": INK,
        "titleFontWeight": "normal",
        "titleLimit": 0,
        "columnPadding": 14,
        "symbolLimit": 0,
        "symbolBaseStrokeColor": MUTED,
        "offset": 12,
    },
}
