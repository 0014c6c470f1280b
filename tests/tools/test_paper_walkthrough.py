"""The manual's way from a scenario file to a paper, with its commands as the page gives them."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.conftest import ROOT, cannot_run
from tests.support.product import COMMAND, summary

pytestmark = [pytest.mark.slow, pytest.mark.untimed]

PAGE = (ROOT / "docs/walkthroughs/paper.md").read_text(encoding="utf-8")
SCENARIO = (ROOT / "scenarios/paper.yaml").read_text(encoding="utf-8")
LINK = r"a_b & 50% \input{x}"


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.fixture(scope="module")
def article(image, tmp_path_factory):
    """With fewer attempts, and with the link `lossy` under a name that LaTeX would obey."""
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        cannot_run("pdflatex or pdftotext is not installed")
    clone = tmp_path_factory.mktemp("clone")
    shutil.copytree(ROOT / "docs/walkthroughs", clone / "docs/walkthroughs")
    (clone / "scenarios").mkdir()
    scenario = SCENARIO.replace("name: lossy", f"name: '{LINK}'").replace("n: 100", "n: 12")
    (clone / "scenarios/paper.yaml").write_text(scenario, encoding="utf-8")
    script = "".join(re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL))
    done = subprocess.run(
        ["bash", "-ec", script.replace("lossy", shlex.quote(LINK))],
        cwd=clone,
        env=os.environ | {"PATH": f"{Path(COMMAND).parent}:{os.environ['PATH']}"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return clone / "results/article"


def test_the_page_shows_the_shipped_scenario():
    [shown] = re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)
    assert SCENARIO.endswith(shown)


def test_the_paper_has_two_pages_with_three_figures_and_two_tables(article):
    assert re.search(r"Pages:\s+2\n", output_of("pdfinfo", article / "paper.pdf"))
    text = output_of("pdftotext", article / "paper.pdf", "-")
    captions = sorted(re.findall(r"(?:Figure|Table) \d(?=:)", text))
    assert captions == ["Figure 1", "Figure 2", "Figure 3", "Table 1", "Table 2"]
    assert "Round-trip time (ms)" in text
    log = (article / "paper.log").read_text(errors="replace")
    assert not re.findall(r"Overfull \\hbox.*|.*Warning.*|Missing character.*", log)


def test_a_links_name_is_plain_text_in_the_paper(article):
    assert LINK in output_of("pdftotext", "-layout", article / "paper.pdf", "-")


def test_the_paper_has_the_runs_sizes_under_published_names(article):
    cell = summary(article.parent / "paper")["X25519MLKEM768-mldsa65+intermediate@nearby"]
    sizes = (f"{int(cell[f'{end}_bytes']):,}" for end in ("client", "server"))
    row = r"\s+".join(("ML-DSA-65", *sizes))
    assert re.search(row, output_of("pdftotext", "-layout", article / "paper.pdf", "-"))


def test_every_font_is_embedded_as_outlines(article):
    fonts = output_of("pdffonts", article / "paper.pdf").splitlines()[2:]
    assert fonts
    assert [font for font in fonts if "Type 3" in font or font.split()[-5] != "yes"] == []
