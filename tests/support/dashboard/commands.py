"""A chart on the page, beside the picture that its `pqtls plot` command draws."""

import re
import subprocess
from xml.etree import ElementTree

from tests.support.command import pqtls

# A heatmap's tile has the word only where it is wide enough.
SIGNS = {"×": "failed", "–": "unsupported", "": "no figure"}
# Pixels, and a cell's number, which counts the cells of the report's other runs too.
PLACES = re.compile(r"\b(start|end|key): [^;]*")


def marks(svg):
    """What each mark says to a reader or a screen reader. Only ticks and lines depend on width."""
    groups = ElementTree.fromstring(svg).iter()
    drawn = (
        g for g in groups if {"role-mark", "role-legend-label"} & {*g.get("class", "").split()}
    )
    nodes = (node for group in drawn for node in group)
    texts = ((node.get("aria-label"), " ".join(node.itertext())) for node in nodes)
    return sorted((PLACES.sub("", label or ""), SIGNS.get(text, text)) for label, text in texts)


def command_of(figure):
    if not figure.locator(".command").is_visible():
        figure.get_by_role("button", name="Command").dispatch_event("click")
    return figure.locator(".command code").text_content()


def words_of(command):
    """As a real shell splits it."""
    script = f"pqtls() {{ printf '%s\\0' \"$@\"; }}; {command}"
    done = subprocess.run(["bash", "-c", script], capture_output=True, text=True, check=True)
    return done.stdout.split("\0")[:-1]


def check_command(figure, home):
    """Runs the figure's command in `home`, and returns it."""
    command = command_of(figure)
    *words, out = words_of(command)
    pqtls(*words, picture := home / out.replace(".pdf", ".svg"), "--width", "250mm", cwd=home)
    shown = marks(figure.locator("svg").evaluate("svg => svg.outerHTML").replace("&nbsp;", " "))
    drawn = marks(picture.read_text())
    assert shown and drawn == shown, (command, set(drawn) ^ set(shown))
    return command
