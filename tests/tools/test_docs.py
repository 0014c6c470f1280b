"""Every link in the manual, and every page that the source names, leads somewhere."""

import re
from collections import Counter
from functools import cache
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from tests.conftest import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("scenarios/**/*.md")])
SOURCE_FOLDERS = (
    *(".ci", "analysis", "benchmarks", "certs", "images"),
    *("scenarios", "testbed", "tests", "tools"),
)


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


@cache
def anchors(page):
    """As GitHub makes them: a heading that repeats gets `-1`, `-2` and so on."""
    found, seen = set(), Counter()
    for opening, heading in zip(tokens(page), tokens(page)[1:], strict=False):
        if opening.type == "heading_open":
            text = "".join(child.content for child in heading.children)
            name = re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-")
            found.add(f"{name}-{seen[name]}" if seen[name] else name)
            seen[name] += 1
    return found


def resolves(path, anchor):
    return path.exists() and (not anchor or (path.suffix == ".md" and anchor in anchors(path)))


def broken_links(page):
    inline = (child for token in tokens(page) for child in token.children or ())
    targets = filter(None, (each.attrGet("href") or each.attrGet("src") for each in inline))
    return [
        url.geturl()
        for url in map(urlsplit, targets)
        if not url.scheme
        and not resolves(page.parent / unquote(url.path or page.name), unquote(url.fragment))
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_pages_links_and_anchors_resolve(page):
    assert broken_links(page) == []


def test_a_broken_link_is_found_wherever_it_stands(tmp_path):
    (tmp_path / "b.md").write_text("# A bench's `turns`\n\n```sh\n# comment\n```\n")
    (tmp_path / "a.md").write_text(
        "# Top\n\n[a](#top) [b](b.md#a-benchs-turns) [c](https://example.org/#x) `[d](code.md)`\n"
        "[e\nf](#gone) ![g](gone.png) [h][far]\n\n| T |\n|---|\n| [i](b.md#comment) |\n\n"
        "[far]: gone.md\n"
    )
    assert broken_links(tmp_path / "a.md") == ["#gone", "gone.png", "gone.md", "b.md#comment"]


def test_every_page_that_the_source_names_exists():
    files = [
        *ROOT.iterdir(),
        *(path for name in SOURCE_FOLDERS for path in (ROOT / name).rglob("*")),
    ]
    named = {
        (str(path.relative_to(ROOT)), page.decode(), anchor.decode())
        for path in files
        if path.is_file() and not {"__pycache__", "fixtures"} & set(path.relative_to(ROOT).parts)
        for page, anchor in re.findall(rb"\b(docs/[\w/-]+\.md)(?:#([\w-]+))?", path.read_bytes())
    }
    assert named
    assert sorted(each for each in named if not resolves(ROOT / each[1], each[2])) == []
