"""The page gives the same answer as Python does, whatever its filters and its baseline."""

import math
import random
from itertools import product

import pytest

from pqtls.analysis.report import page_answers
from pqtls.analysis.report.answer.answer import answer
from pqtls.analysis.report.answer.sentence import as_text
from pqtls.analysis.report.model import build
from pqtls.analysis.tables.results import read_run
from tests.support.dashboard.browsing import chromium, go, opened, set_filters, write_page
from tests.support.dashboard.runs import around, cell, mixed, write_run

pytestmark = [pytest.mark.slow, pytest.mark.untimed]
browser = pytest.fixture(chromium, scope="module", name="browser")

# It joins the page's own script, whose names are hidden from outside.
ON_THE_PAGE = """window.answers = (cases) => cases.map(([view, shown, base]) => {
  state.view = view;
  const all = cells.filter((cell) => cell.view === view);
  const passing = shown.map((key) => cells[key]);
  const { sentences, rows } = answerOf(storedAnswers, passing, all, cells[base]);
  const text = (words) => element("p", {}, wordsOf(words)).textContent.replaceAll("\\u00a0", " ");
  return [sentences.map(text), rows.map((row) => [row.key, row.role, row.standing, row.place])];
});"""

TIMED_OUT = {"outcome": "failed", "failure": "timeout", "reason": "Timed out."}
TIMED_OUT |= dict.fromkeys(("connect_ms", "handshake_ms", "first_byte_ms", "last_byte_ms"))


def close_rivals(chance):
    """Their intervals overlap, the host drifts, and some fail, have no interval or have a tail."""
    kems = ("x25519", "mlkem768", "mlkem1024", "X25519MLKEM768", "hqc128")
    sigs = ("ecdsap256", "mldsa44", "mldsa87", "falcon512")
    for link, kem, sig in product(("none", "rtt=50ms,loss=5%"), kems, sigs):
        usual_ms, late = chance.uniform(100, 104), chance.choice((0, 3)) * (link != "none")
        times_ms = [
            usual_ms + math.sin(i) + chance.gauss(0, 1) + 900 * (i % 10 < late)
            for i in range(chance.choice((3, *[200] * 7)))
        ]
        fails = {"outcome": "failed", "failure": "proof", "reason": "No."}
        more = fails if kem != "x25519" and chance.random() < 0.1 else {}
        if late and chance.random() < 0.4:
            more = more | {"each": dict.fromkeys(range(1, 200, chance.choice((4, 12))), TIMED_OUT)}
        yield cell(kem, sig, times_ms, chance.randrange(2000, 9000, 1000), link, **more)


def test_any_set_of_pairs_and_any_baseline_get_pythons_answer(browser, tmp_path):
    chance = random.Random(1)
    folder = write_run(tmp_path / "run", list(close_rivals(chance)))
    report, cases, expected = build([read_run(folder)]), [], []
    for number in [0, 1] * 150:
        view = [each for each in report.cells if each["view"] == number]
        share, base = chance.random() * 1.2, chance.choice(report.views[number].baselines)
        shown = [each for each in view if chance.random() < share]
        found = answer(view, report.comparisons[0], shown=shown, base=report.cells[base])
        cases.append([number, [each["key"] for each in shown], base])
        texts = [as_text(each, dict(enumerate(report.cells)), "pair_name") for each in found[1]]
        rows = [[row[name] for name in ("key", "role", "standing", "place")] for row in found.rows]
        expected.append([texts, rows])
    assert max(len(texts) for texts, _ in expected) == 5
    for ground in ("the fastest", "not clearly slower", "worst cases", "too few", "No pair"):
        assert any(ground in " ".join(texts[:2]) for texts, _ in expected), ground
    path = write_page(folder)
    start = '<script type="module">'
    path.write_text(path.read_text().replace(start, start + ON_THE_PAGE))
    with opened(browser, path) as page:
        assert page.evaluate("cases => answers(cases)", cases) == expected


def test_the_menus_rule_the_answer_and_a_cost_that_is_not_held_is_not_made_up(
    browser, tmp_path, monkeypatch
):
    monkeypatch.setattr(page_answers, "MAX_OTHER_COSTS", 1)
    cells = [*mixed(), cell("mlkem1024", "mldsa87", around(160), 16_000)]
    cells.append(cell("X25519MLKEM768", "ecdsap256", around(101), 3000))
    with opened(browser, write_page(write_run(tmp_path / "run", cells))) as page:
        set_filters(page, baseline="X25519MLKEM768,ecdsap256")
        assert "P-256, it sends 8,000 more bytes" in page.text_content(".sentences")
        assert "Baseline: X25519MLKEM768" in page.text_content("[data-chart=answer] svg")
        set_filters(page, level="5")
        said = page.text_content(".sentences")
        assert said.startswith("Use ML-KEM-1024 × ML-DSA-87")
        assert "X25519 × ECDSA P-256, it sends 15,000 more" in said and "default baseline" in said
        go(page, "Size")
        assert "Level 5" in page.inner_text("#view") and "Level 3" not in page.inner_text("#view")
