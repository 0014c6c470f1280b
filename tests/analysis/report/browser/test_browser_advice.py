"""The advice, for the handshakes of dashboard/benches.py."""

import re

import pytest

from tests.conftest import ROOT
from tests.support.dashboard.benches import algorithm, host, usual, write_bench
from tests.support.dashboard.browsing import go, opened, set_filters, write_page
from tests.support.dashboard.runs import MARKUP, around, cell
from tests.support.predict.chip import write_chip

pytestmark = pytest.mark.slow

FALCON, MLDSA = "ML-KEM-768 × Falcon-512", "ML-KEM-768 × ML-DSA-65"
KYBER, HQC = "Kyber768 × Dilithium3", "HQC-192 × ML-DSA-65"


def group(page, name):
    """The text of each row, by its pair or algorithm."""
    rows = page.locator(f"#verdict [data-group={name}] tbody tr").all_inner_texts()
    parted = (re.split(r"[\t\n]", text, maxsplit=1) for text in rows)
    return {name: " ".join(rest.split()) for name, rest in parted}


def give(page, **budgets):
    for name, value in budgets.items():
        field = page.locator(f"#advice [name={name}]")
        is_menu = field.evaluate("node => node.tagName") == "SELECT"
        (field.select_option if is_menu else field.fill)(str(value))


def with_tails(rows):
    """Each handshake's p99 is its median."""
    return [row | {"p99_us": row["median_us"]} if "n" in row else row for row in rows]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    mceliece = algorithm("kem", "mceliece348864", "liboqs", (1, 1, 1), (261_120, 96))
    tables = {"handshakes": with_tails(usual()["handshakes"]), "operations": list(mceliece)}
    hosts = {"local": host(), "metered": host(watts=2)}
    return write_page(write_bench(tmp_path_factory.mktemp("advice") / "run", tables, hosts))


def test_each_pair_that_does_not_fit_has_its_reasons_with_figures(browser, path):
    with opened(browser, path) as page:
        give(page, level=3, bytes=11_500, time_us=1)
        assert group(page, "fit").keys() == {MLDSA, KYBER}  # Each is exactly at one budget.
        assert "a later standard replaces Kyber768 and Dilithium3" in group(page, "fit")[KYBER]
        assert "too close" in group(page, "fit")[MLDSA]
        assert group(page, "over") == {
            "X25519 × ECDSA P-256": "X25519 and ECDSA P-256 are classical and have no NIST level",
            "X25519MLKEM768 × ECDSA P-256": "ECDSA P-256 is classical and has no NIST level",
            FALCON: "not standardised NIST level 1 is below 3",
            "BIKE-L3 × ML-DSA-65": "not standardised its handshake failed: No.",
            HQC: "not standardised; caveat below: HQC-192 "
            "traffic 23,000 bytes is over the budget of 11,500 bytes "
            "median time 17.0 ms is over the budget of 1.00 ms",
        }
        everything = page.locator("#verdict").text_content()
        assert "IND-CCA2" in everything and "261120 bytes cannot fit" in everything

        give(page, memory_bytes=299.999)
        assert not group(page, "fit")
        assert "300,000 bytes is over the budget of 299,999 bytes" in group(page, "over")[MLDSA]
        assert "memory was not measured" in group(page, "unknown")[KYBER]
        give(page, side="server", level=0, memory_bytes=200, time_us=0.25)
        assert group(page, "fit").keys() == {"X25519 × ECDSA P-256", "X25519MLKEM768 × ECDSA P-256"}
        give(page, bytes=-1)
        assert not group(page, "fit") and "from 0 up" in page.locator("#verdict").inner_text()


def test_an_unknown_energy_never_passes(browser, path):
    with opened(browser, path) as page:
        give(page, **{"class": "phone"})
        basis = page.locator("#advice-basis").inner_text()
        assert "not of another device" in basis and "own assumptions" in basis
        give(page, level=1, bytes=10_000)
        assert not group(page, "fit") and group(page, "unknown").keys() == {FALCON}
        assert "1 of 7 measured pairs may fit" in page.locator("#verdict").inner_text()
        page.fill("[name=power_w]", "2")
        assert "energy of its radio is unknown" in group(page, "unknown")[FALCON]
        page.fill("[name=radio_uj_per_byte]", "1")
        assert "6.32 mJ (estimate)" in group(page, "fit")[FALCON]  # 2 W × 660 µs + 5,000 µJ.
        give(page, energy_uj=6)
        assert "6.32 mJ (estimate) is over the budget of 6.00 mJ" in group(page, "over")[FALCON]

        set_filters(page, host="metered")
        assert "at least 1.32 mJ (measured)" in group(page, "unknown")[FALCON]
        page.uncheck("#advice [name=radio]")
        assert "1.32 mJ (measured)" in group(page, "fit")[FALCON]
        page.fill("[name=radio_uj_per_byte]", "0.1")
        page.check("#advice [name=radio]")
        assert "1.82 mJ (estimate)" in group(page, "fit")[FALCON]


def test_advice_and_energy_are_about_the_handshake_of_the_answer(browser, tmp_path):
    cells = [
        cell("mlkem768", "mldsa65", around(52), 19_778, mode="mutual", chain="intermediate"),
        cell("mlkem768", "mldsa65", around(52), 11_000),
    ]
    run = write_bench(tmp_path / "run", hosts={"local": host(watts=2)}, cells=cells)
    with opened(browser, write_page(run)) as page:
        assert "19,778" in page.inner_text("#answer")
        go(page, "Devices")
        page.fill("[name=radio_uj_per_byte]", "1")
        assert "19,778 2.00 ms" in group(page, "fit")[MLDSA]
        assert "computation 4.40 mJ (estimate), radio 19.8 mJ" in group(page, "fit")[MLDSA]
        assert "“mutual, intermediate”" in page.locator("#advice-basis").inner_text()
        go(page, "Energy")
        page.get_by_text("radio 19.8 mJ, estimate").wait_for()

        go(page, "Answer")
        set_filters(page, mode="full")
        go(page, "Devices")
        assert "11,000 1.00 ms" in group(page, "fit")[MLDSA]
        assert "the plain handshake" in page.locator("#advice-basis").inner_text()
        go(page, "Energy")
        page.get_by_text("radio 11.0 mJ, estimate").wait_for()

        set_filters(page, handshake="mutual, intermediate")
        go(page, "Answer")
        assert "19,778" in page.inner_text("#answer")


def test_a_pcs_figures_are_not_held_against_a_microcontrollers_budgets(browser, path):
    with opened(browser, path) as page:
        give(page, **{"class": "wearable"})
        assert "pqtls bench --target" in page.locator("#advice-basis").inner_text()
        assert not group(page, "fit") and group(page, "unknown").keys() == {FALCON}
        assert "600 µs" not in page.locator("#verdict").inner_text()
        assert "over the budget of 10,000 bytes" in group(page, "over")[MLDSA]


def test_the_work_changes_the_winner_and_a_deadline_is_held_against_the_tail(browser, tmp_path):
    operations = [
        *algorithm("sig", "mldsa65", "openssl", (150, 100, 150), (1952, 3309), reading_us=50),
        *algorithm("sig", "falcon512", "liboqs", (5000, 200, 240), (897, 655)),
        *algorithm("sig", "mayo1", "liboqs", (1, 1, 1), (1420, 454), n=3, max_us=2),
        *algorithm("sig", "mldsa44", "liboqs", (1, 100, 400), (1312, 2420), disturbed=1),
        *algorithm("kem", "mceliece460896", "liboqs", (900_000, 60, 70), (524_160, 156)),
    ]
    with opened(
        browser, write_page(write_bench(tmp_path / "run", {"operations": operations}))
    ) as page:
        give(page, work="sign", time_us=0.3)
        assert group(page, "fit").keys() == {"Falcon-512"}
        # Its median of 100 µs is the shorter.
        assert "tail (p99) 500 µs is over the budget of 300 µs" in group(page, "over")["ML-DSA-65"]
        assert "may be that of other work" in group(page, "unknown")["ML-DSA-44"]
        assert "too few times" in group(page, "unknown")["MAYO-1"]
        assert group(page, "fit")["Falcon-512"].endswith("3 3 13")  # 655 bytes in frames.
        give(page, work="verify")
        assert list(group(page, "fit")) == ["ML-DSA-65", "Falcon-512"]
        assert "3,309 200 µs" in group(page, "fit")["ML-DSA-65"]  # With the reading of its key.
        give(page, message_bytes=1_000_000)
        assert "median time 1.24 ms" in group(page, "over")["Falcon-512"]
        give(page, work="decaps")
        assert "156 70.0 µs" in group(page, "fit")["Classic McEliece 460896"]


def test_a_chip_without_a_run_has_the_command_and_advice_for_other_work(browser, tmp_path):
    with opened(browser, write_page(write_chip(tmp_path / "my chip", ram_bytes=70_000))) as page:
        said = page.locator("#linked").inner_text()
        assert "pqtls run --kem x25519," in said and "report results/bytes './my chip'" in said
        give(page, **{"class": "RFC 7228 class 1"})
        assert list(group(page, "fit")) == ["Falcon-512", "ECDSA P-256"]
        assert "memory 63.4 kB is over the budget of 10.2 kB" in group(page, "over")["ML-DSA-65"]
        assert "taken to lie in flash" in page.locator("#advice-basis").inner_text()
        give(page, work="sign", memory_bytes="")
        # The operation needs 85,441 bytes, and the message that it signs has 32.
        why = "15,473 bytes more RAM than the chip has, with the message of 32 bytes in RAM"
        assert why in group(page, "over")["ML-DSA-65"]
        give(page, memory_bytes=80)
        assert "memory 85.5 kB (with the message)" in group(page, "over")["ML-DSA-65"]
        give(page, work="handshake")
        assert "pqtls run --kem" in page.locator("#verdict").inner_text()


def test_a_chips_handshake_stands_beside_a_linux_hosts_on_each_link(browser, tmp_path):
    run = ROOT / "tests/fixtures/runs/format-1-modes"
    chip, linux = write_chip(tmp_path / "chip", name=MARKUP), write_bench(tmp_path / "linux")
    pair = "ML-KEM-768 × ECDSA P-256"
    with opened(browser, write_page(chip, linux, run), address="#view=devices") as page:
        set_filters(page, handshake="plain", link="geo")
        on_chip, on_linux, own = page.locator("#linked tbody tr").all_inner_texts()
        # Three round trips of 600 ms, 850 ms of computing, and a little to send.
        assert f"{pair} {MARKUP}, in chip emulated 2.66 s 850 ms 1.81 s" in " ".join(
            on_chip.split()
        )
        assert "local, in linux 1.81 s 199 µs" in " ".join(on_linux.split())
        assert "libssl, the client of the run “format-1-modes” 1.81 s" in " ".join(own.split())
        page.locator("[data-chart=link-time]").get_by_text("2.66 s").wait_for()
        assert "over 85.0 mJ" in page.locator("[data-chart=link-energy]").inner_text()

        page.fill("[name=radio_uj_per_byte]", "10")
        page.locator("#linked").get_by_text("34.7 mJ").first.wait_for()  # For 3,471 bytes.

        give(page, level=0, time_us=1000, on_link="")
        assert "850 ms" in group(page, "fit")[pair] and "emulated" in group(page, "fit")[pair]
        give(page, on_link="link")
        assert "median time 2.66 s is over the budget of 1.00 s" in group(page, "over")[pair]


def test_a_pair_whose_code_may_overflow_the_chip_only_may_fit(browser, tmp_path):
    run, chip = (
        ROOT / "tests/fixtures/predict/modes",
        write_chip(tmp_path / "c", flash_bytes=20_000),
    )
    with opened(browser, write_page(chip, run), address="#view=devices") as page:
        set_filters(page, handshake="web")
        assert not group(page, "fit")
        assert "the chip has 20,000" in group(page, "unknown")["X25519MLKEM768 × ML-DSA-65"]


def test_an_algorithm_that_failed_does_not_pass_for_one_that_was_not_measured(browser, tmp_path):
    with opened(browser, write_page(write_chip(tmp_path / "chip", failed=["mldsa65"]))) as page:
        assert "The bench failed on ML-DSA-65." in page.locator("#verdict").inner_text()


@pytest.fixture(scope="module")
def linked(tmp_path_factory):
    chip = write_chip(tmp_path_factory.mktemp("linked") / "chip")
    return write_page(chip, ROOT / "tests/fixtures/runs/format-1-modes")


def test_a_typed_radio_takes_the_modems_place_everywhere(browser, linked):
    with opened(browser, linked, address="#view=devices") as page:
        set_filters(page, handshake="plain", link="lte-m")
        give(page, on_link="link", level=0)
        assert "on lte-m or nb-iot counts a modem's power" in page.inner_text("#assumed")
        assert "166.5 mW" in page.inner_text("#advice-basis")
        page.fill("[name=radio_uj_per_byte]", "2")
        # The handshake has 3,234 bytes, and the request and the response 237.
        assert "radio 6.94 mJ" in group(page, "fit")["ML-KEM-768 × ECDSA P-256"]
        page.locator("[data-chart=link-energy]").get_by_text("91.9 mJ").wait_for()
        assert page.inner_text("#linked").count("6.94 mJ") == 2  # The run's client too.
        for basis in ("#advice-basis", "#link-basis"):
            assert "2 µJ, as typed" in page.inner_text(basis)
            assert "166.5 mW" not in page.inner_text(basis)
        go(page, "Energy")
        page.locator("[data-chart=energy]").get_by_text("radio 6.47 mJ").wait_for()


def test_the_filters_link_is_that_of_the_advice_and_of_a_class(browser, linked):
    link = "#filters [name=link]"
    with opened(browser, linked, address="#view=devices&link=geo") as page:
        give(page, on_link="link")
        assert page.inner_text("#link-basis").startswith("geo")
        assert "on the link geo" in page.inner_text("#advice-basis")
        give(page, **{"class": "cellular sensor"})
        assert page.input_value(link) == "lte-m"
        assert page.input_value("#advice [name=class]") == "cellular sensor"
        set_filters(page, link="nb-iot")
        assert "on the link nb-iot" in page.inner_text("#advice-basis")
        assert page.input_value("#advice [name=class]") == ""
        give(page, on_link="")
        assert "computing alone" in page.inner_text("#advice-basis")
        assert page.input_value(link) == "nb-iot"


def test_an_unknown_radio_comes_with_both_remedies(browser, linked):
    with opened(browser, linked, address="#view=devices") as page:
        give(page, work="verify", **{"class": "cellular sensor"})
        said = page.inner_text("#verdict")
        assert "fill in “Radio, µJ a byte”" in said and "untick “Count the radio”" in said
        page.uncheck("#advice [name=radio]")
        assert "Falcon-512" in group(page, "fit") and "untick" not in page.inner_text("#verdict")


def test_the_advice_opens_on_the_largest_message_that_was_asked_for(browser, tmp_path):
    operations = algorithm("sig", "falcon512", "liboqs", (5000, 200, 240), (897, 654.5))
    hosts = {"local": host(messages=[32, 1_000_000])}
    run = write_bench(tmp_path / "run", {"operations": list(operations)}, hosts)
    with opened(browser, write_page(run)) as page:
        assert page.input_value("#advice [name=message_bytes]") == "1000000"
        assert "with 655 bytes" in page.inner_text("#verdict")
