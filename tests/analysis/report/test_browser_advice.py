"""The advice, for the handshakes of dashboard/benches.py."""

import pytest

from tests.support.dashboard.benches import algorithm, host, usual, write_bench
from tests.support.dashboard.browsing import chromium, opened, settle, write_page
from tests.support.dashboard.runs import around, cell

pytestmark = pytest.mark.slow

browser = pytest.fixture(chromium, scope="module", name="browser")

FALCON, MLDSA = "mlkem768 × falcon512", "mlkem768 × mldsa65"
KYBER, HQC = "kyber768 × dilithium3", "hqc192 × mldsa65"


def group(page, name):
    """The text of each row, by its pair."""
    rows = page.locator(f"#verdict [data-group={name}] tbody tr").all_inner_texts()
    return {" ".join(text.split()[:3]): " ".join(text.split()[3:]) for text in rows}


def give(page, **budgets):
    for name, value in budgets.items():
        field = page.locator(f"#advice [name={name}]")
        (field.select_option if name in ("side", "level", "class") else field.fill)(str(value))


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    mceliece = algorithm("kem", "mceliece348864", "liboqs", (1, 1, 1), (261_120, 96))
    tables = {"handshakes": usual()["handshakes"], "operations": list(mceliece)}
    hosts = {"local": host(), "metered": host(watts=2)}
    return write_page(write_bench(tmp_path_factory.mktemp("advice") / "run", tables, hosts))


def test_each_pair_that_does_not_fit_has_its_reasons_with_figures(browser, path):
    with opened(browser, path) as page:
        give(page, level=3, bytes=11_500, time_us=1)
        assert group(page, "fit").keys() == {MLDSA, KYBER}  # Each is exactly at one budget.
        assert "superseded: kyber768, dilithium3" in group(page, "fit")[KYBER]
        assert "too close" in group(page, "fit")[MLDSA]
        assert group(page, "over") == {
            "x25519 × ecdsap256": "x25519 and ecdsap256 are classical and have no NIST level",
            "X25519MLKEM768 × ecdsap256": "ecdsap256 is classical and has no NIST level",
            FALCON: "not standardised NIST level 1 is below 3",
            "bikel3 × mldsa65": "not standardised its handshake failed: No.",
            HQC: "not standardised; caveat below: hqc192 "
            "traffic 23,000 bytes is over the budget of 11,500 bytes "
            "time 17.0 ms is over the budget of 1.00 ms",
        }
        everything = page.locator("#verdict").text_content()
        assert "IND-CCA2" in everything and "261120 bytes cannot fit" in everything

        give(page, memory_bytes=299.999)
        assert not group(page, "fit")
        assert "300,000 bytes is over the budget of 299,999 bytes" in group(page, "over")[MLDSA]
        assert "memory was not measured" in group(page, "unknown")[KYBER]
        give(page, side="server", level=0, memory_bytes=200, time_us=0.25)
        assert group(page, "fit").keys() == {"x25519 × ecdsap256", "X25519MLKEM768 × ecdsap256"}
        give(page, bytes=-1)
        assert not group(page, "fit") and "from 0 up" in page.locator("#verdict").inner_text()


def test_an_unknown_energy_never_passes(browser, path):
    with opened(browser, path) as page:
        give(page, **{"class": "wearable"})
        basis = page.locator("#advice-basis").inner_text()
        assert "not of a wearable" in basis and "own assumptions" in basis
        assert not group(page, "fit") and group(page, "unknown").keys() == {FALCON}
        assert "1 of 7 measured pairs may fit" in page.locator("#verdict").inner_text()
        page.fill("[name=power_w]", "2")
        assert "energy of its radio is unknown" in group(page, "unknown")[FALCON]
        page.fill("[name=radio_uj_per_byte]", "1")
        assert "6.32 mJ (estimate)" in group(page, "fit")[FALCON]  # 2 W × 660 µs + 5,000 µJ.
        give(page, energy_uj=6)
        assert "6.32 mJ (estimate) is over the budget of 6.00 mJ" in group(page, "over")[FALCON]

        page.select_option("[name=host]", label="metered")
        settle(page)
        assert "at least 1.32 mJ (measured)" in group(page, "unknown")[FALCON]
        page.uncheck("#advice [name=radio]")
        assert "1.32 mJ (measured)" in group(page, "fit")[FALCON]
        page.fill("[name=radio_uj_per_byte]", "0.1")
        page.check("#advice [name=radio]")
        assert "1.82 mJ (estimate)" in group(page, "fit")[FALCON]


def test_advice_and_energy_are_about_the_handshake_of_the_findings(browser, tmp_path):
    cells = [
        cell("mlkem768", "mldsa65", around(52), 19_778, mode="mutual", chain="intermediate"),
        cell("mlkem768", "mldsa65", around(52), 11_000),
    ]
    run = write_bench(tmp_path / "run", hosts={"local": host(watts=2)}, cells=cells)
    with opened(browser, write_page(run)) as page:
        page.fill("[name=radio_uj_per_byte]", "1")
        assert "19,778" in page.locator("#findings").inner_text()
        assert "19,778 2.00 ms" in group(page, "fit")[MLDSA]
        assert "computation 4.40 mJ (estimate), radio 19.8 mJ" in group(page, "fit")[MLDSA]
        assert "“mutual, intermediate”" in page.locator("#advice-basis").inner_text()
        page.get_by_text("radio 19.8 mJ, estimate").wait_for()

        page.select_option("#views [name=mode]", "full")
        assert "11,000 1.00 ms" in group(page, "fit")[MLDSA]
        assert "the plain handshake" in page.locator("#advice-basis").inner_text()
        page.get_by_text("radio 11.0 mJ, estimate").wait_for()
