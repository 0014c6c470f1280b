"""Tables and prose fit any width, and lose nothing."""

import re
import shlex
from collections import Counter
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len
from rich.text import Text

from pqtls.testbed.console.folding import fold
from pqtls.testbed.console.table import table_lines

WIDTHS = st.integers(40, 140)
WORDS = st.text("abc-+@,=×·%1 量子é😀", max_size=300)


def folded(text, width, hang=None):
    return [line.plain for line in fold(Text(text), width, hang)]


def laid_out(headings, rows, width, **options):
    return [line.plain for line in table_lines(headings, rows, width, **options)]


@st.composite
def tables(draw):
    """Each name and figure holds a number of its own, by which a test can find it again."""
    numbers = count(1000)
    names, figures = draw(st.integers(1, 3)), draw(st.integers(0, 9))
    marks = [""] * names + [draw(st.sampled_from([">", "+>", "", "~"])) for _ in range(figures)]
    headings = [
        f"{mark}H{next(numbers)}{draw(st.sampled_from(['', chr(10) + 'ms']))}" for mark in marks
    ]
    longest = [draw(st.sampled_from([0, 4, 12])) for _ in marks]
    rows = [
        [
            f"{'N' if place < names else 'F'}{next(numbers)}" + draw(st.text("x量", max_size=most))
            for place, most in enumerate(longest)
        ]
        for _ in range(draw(st.integers(1, 5)))
    ]
    sections = sorted(draw(st.sampled_from(["Link 4g", "Link " + "l" * 90])) for _ in rows)
    return headings, rows, {"names": names, "sections": draw(st.sampled_from([(), sections]))}


@settings(max_examples=60)
@given(tables(), WIDTHS)
def test_a_table_fits_and_has_each_figure_once_under_its_heading_and_its_rows_names(table, width):
    headings, rows, options = table
    lines = laid_out(headings, rows, width, **options)
    assert max(map(cell_len, lines)) <= width
    names, text = options["names"], "\n".join(lines)
    words = Counter(word.removesuffix(":") for word in text.split())
    for row in rows:
        assert all(words[name] for name in row[:names])
        for heading, figure in zip(headings[names:], row[names:], strict=True):
            assert words[figure] == 1
            (part,) = (part for part in text.split("\n\n") if figure in part)
            assert re.findall(r"N\d+\w*", part.partition(figure)[0])[-names:] == row[:names]
            title = re.search(r"H\d+", heading)[0]
            if heading.endswith(title):
                assert edge(part, title, ">" in heading) == edge(part, figure, ">" in heading)


def edge(text, word, right):
    before = text.partition(word)[0].rpartition("\n")[2]
    return cell_len(before + word * right)


HEADINGS = ("KEM", "Signature", ">Connect\nms", "+>95 %\ninterval", ">Server\nbytes", "?>Range")
ROWS = [
    ("x25519", "ed25519", "101", "99 to 104", "1,200", "1,190 to 1,210"),
    ("mlkem768", "falcon1024", "103", "100 to 108", "–", ""),
]


def test_a_wider_terminal_gets_more_columns_and_a_narrow_one_a_second_table():
    assert laid_out(HEADINGS, ROWS, 80, names=2)[1:3] == [
        "  KEM       Signature        ms    interval   bytes           Range",
        "  x25519    ed25519         101   99 to 104   1,200  1,190 to 1,210",
    ]
    assert laid_out(HEADINGS, ROWS, 55, names=2)[2].endswith("99 to 104   1,200")
    assert laid_out(HEADINGS[:-1], [row[:-1] for row in ROWS[:1] * 2], 40, names=2)[1:4] == [
        "  Signature       ms   interval   bytes",
        "  x25519:",
        "  ed25519        101  99 to 104   1,200",
    ]


def test_one_long_name_gets_a_line_and_leaves_the_other_rows_alone():
    long = "x25519_frodo640shake-rsa3072_sphincsshake128fsimple+mutual@rtt=50ms"
    rows = [(name, "regression", "105 to 121") for name in ("a-b", long, "c-d")]
    assert laid_out(("Cell", "Verdict", ">ms"), rows, 80)[1:] == [
        "  a-b   regression  105 to 121",
        f"  {long}",
        "        regression  105 to 121",
        "  c-d   regression  105 to 121",
    ]


@given(WORDS, WIDTHS, st.none() | st.integers(0, 24))
def test_prose_fits_and_keeps_every_character(text, width, hang):
    lines = folded(text, width, hang)
    assert all(cell_len(line) <= width for line in lines)
    assert "".join(lines).replace(" ", "") == text.replace(" ", "")
    if all(cell_len(word) <= width // 2 for word in text.split()):
        assert " ".join(lines).split() == text.split()


@given(st.lists(st.text("ab -'\"/$量", min_size=1, max_size=30), max_size=12), WIDTHS)
def test_a_folded_command_means_the_same_to_a_shell(arguments, width):
    words = ["pqtls", "run", *arguments]
    lines = folded(f"  {shlex.join(words)}", width)
    assert all(line.endswith(" \\") for line in lines[:-1])
    assert shlex.split("\n".join(lines).replace(" \\\n", " ")) == words


@pytest.mark.parametrize(
    "whole",
    [
        "`pqtls bench --target rp2040 --out chip`",
        "mlkem768 × mldsa65",
        "--every 56min",
        "12.5 ms",
        "results/" + "deep-folder/" * 8 + "report.html",
    ],
)
def test_what_is_read_or_copied_as_one_stays_on_one_line(whole):
    for before in range(25):
        assert any(whole in line for line in folded(f"{'so ' * before}{whole} and so on.", 50))


def test_a_folded_line_keeps_its_styles_and_its_indent():
    first, second = fold(Text.assemble("  ", ("red " * 12, "red"), "plain"), 40)
    assert second.plain == "  red red red plain"
    assert [(s.start, s.end, s.style) for s in second.spans] == [(2, 14, "red")]
    assert first.plain.startswith("  red")
    assert folded("- " + "item " * 8, 40) == ["- " + " ".join(["item"] * 7), "  item"]
