"""The page of a bench. Expected figures are worked out from those in dashboard/benches.py."""

import json
import re
import shutil

import pytest

from tests.conftest import ROOT
from tests.support.dashboard.benches import add_chip, host, usual, write_bench
from tests.support.dashboard.browsing import (
    go,
    opened,
    parts,
    set_filters,
    settle,
    views,
    write_page,
)
from tests.support.dashboard.runs import FORMULA, MARKUP, around, cell
from tests.support.product import rows

pytestmark = [pytest.mark.slow, pytest.mark.untimed]

PI = "Raspberry Pi 5 Model B Rev 1.0"


def texts(page, chart):
    return page.locator(f"[data-chart={chart}] svg text").all_text_contents()


def doubt(page, chart):
    return page.inner_text(f"[data-chart={chart}] .doubt")


def every_part(page):
    for title in parts(page):
        go(page, title)
        yield title


def choose(page, chart, menu, value):
    page.select_option(f"[data-chart={chart}] [name={menu}]", value)
    settle(page)


def saved(page, chart):
    with page.expect_download() as download:
        page.locator(f"[data-chart={chart}]").get_by_role("button", name="Save SVG").click()
    return download.value.path().read_text()


def column(page, name):
    return page.locator(f"#device-table td[data-column={name}]").all_inner_texts()


def ranks(page):
    return {text for text in texts(page, "ranking-kem") if " · " in text}


@pytest.fixture(scope="module")
def two_hosts(tmp_path_factory):
    hosts = {"local": host(), "pi": host(8, watts=2, radio=0.5, model=PI, cpu="Another CPU")}
    cells = [
        cell("mlkem768", "mldsa65", around(52), client_cpu_ms=3),
        cell("mlkem768", "mldsa65", around(2), link="none", client_cpu_ms=1.25),
    ]
    return write_page(write_bench(tmp_path_factory.mktemp("two") / "run", None, hosts, cells))


def test_the_charts_hold_the_benchs_figures(browser, two_hosts):
    with opened(browser, two_hosts) as page:
        go(page, "Devices", "Speed")
        # OpenSSL's 90 µs and 10 for the import cannot be told from Kyber's 99.
        assert ranks(page) == {
            *("1. Kyber768 · liboqs", "1. ML-KEM-768 · openssl", "3. HQC-192 · liboqs (disturbed)"),
            "Unranked: Classic McEliece 460896 · liboqs (n = 3)",
        }
        assert "100 µs" in texts(page, "ranking-kem")
        assert doubt(page, "ranking-kem") == "Host was disturbed: times are in doubt"
        choose(page, "ranking-kem", "pick", "the fastest")
        assert {"1. ML-KEM-768 · liboqs", "2. Kyber768 · liboqs"} <= ranks(page)
        assert "32 B – 524 kB" in texts(page, "radar-kem")
        go(page, "Causes")
        assert texts(page, "messages-sig").count("Falcon-512") == 1
        assert {"25.0 µs · 1.00×", "75.0 µs · 3.00×", "100 µs · 4.00×"} <= {
            *texts(page, "implementations-kem")
        }
        twins = page.locator("[data-chart=implementations-sig]").text_content()
        assert "24.0 ms · 3.00×" in twins and "not the same standard" in twins
        assert {"800 µs · p95 4.67×", "150 µs · p95 1.01×"} <= {*texts(page, "signing")}
        go(page, "Handshakes")
        assert "Not TLS" in saved(page, "suites")
        assert {"700 µs of 1.00 ms", "lab: 1.25 ms"} <= {*texts(page, "primitives")}
        assert "60.0 kB + 240 kB" in texts(page, "handshake-memory")
        go(page, "Memory")
        choose(page, "memory-kem", "measure", "encaps")
        assert "3.08 kB + 14.0 kB" in texts(page, "memory-kem")  # Its own heap, and the key's.
        go(page, "Comparisons")
        assert texts(page, "hosts-kem").count("0.125×") == 5
        assert page.locator("#device-published").is_hidden() and "Energy" not in parts(page)
        go(page, "Environment")
        assert "It has no RAPL." in page.locator("#device-facts").inner_text()

        go(page, "Devices", "Every figure")
        set_filters(page, kem_family="mlkem")
        page.select_option("#device-table [name=operation]", "encaps")
        page.locator("#device-table").get_by_role("button", name="Median").click()
        assert column(page, "median_us") == ["8.00 µs", "20.0 µs", "25.0 µs"]


def test_a_pi_has_the_papers_beside_it(browser, two_hosts):
    with opened(browser, two_hosts, address="#view=devices") as page:
        set_filters(page, host="pi")
        go(page, "Comparisons")
        papers = page.locator("#device-published")
        for words in (
            "not the papers' Raspberry Pi 4",
            "Fitzgibbon",
            "liboqs 0.7.1",
            "liboqs 0.14",
        ):
            assert words in papers.inner_text()
        lines = [text.split()[:5] for text in papers.locator("tbody tr").all_inner_texts()]
        assert ["Kyber768", "keygen", "0.11", "0.290", "2.64×"] in lines  # A mean: 8 × 33 × 1.1.
        assert ["ML-KEM-768", "keygen", "0.107", "0.064", "0.60×"] in lines  # liboqs's median.
        go(page, "Handshakes")
        assert not any(text.startswith("lab:") for text in texts(page, "primitives"))
        go(page, "Energy")
        assert {"CPU 17.6 mJ, measured", "radio 5.50 mJ, estimate"} <= {*texts(page, "energy")}
        assert "measured and estimate" in saved(page, "energy")
        assert page.locator("#assumed").is_hidden()


def test_a_real_bench_of_two_hosts_fills_its_charts(browser, tmp_path):
    run = shutil.copytree(ROOT / "tests/fixtures/runs/format-1-bench", tmp_path / "run")
    charts = {"Speed": "ranking-kem", "Causes": "profile-kem", "Comparisons": "hosts-kem"}
    charts |= {"Handshakes": "primitives", "Energy": "energy"}
    stored = rows(run / "bench/operations.csv")
    with opened(browser, write_page(run), address="#view=devices") as page:
        for name in ("pi-client", "pi-server (arm64)"):
            set_filters(page, host=name)
            go(page, "Every figure")
            cells = page.locator("#device-table td[data-column=median_us]")
            shown = set(cells.evaluate_all("all => all.map((td) => Number(td.dataset.value))"))
            assert shown and shown <= {float(r["median_us"]) for r in stored if r["host"] == name}
            for title, chart in charts.items():
                go(page, title)
                assert any("ML-KEM-768" in text for text in texts(page, chart)), chart
        assert "assumed 1.2 W" in saved(page, "energy")
        go(page, "Environment")
        assert "arm64, EMULATED on AMD EPYC" in page.locator("#device-facts").inner_text()


def test_a_run_with_another_provider_is_not_set_beside_the_bench(browser, tmp_path):
    cells = [cell("mlkem768", "mldsa65", around(2), link="none", client_cpu_ms=1.25)]
    run = write_bench(tmp_path / "run", {"handshakes": usual()["handshakes"]}, None, cells)
    manifest = json.loads((run / "run.json").read_text())
    manifest["providers"]["client"]["sha256"] = "0" * 64
    (run / "run.json").write_text(json.dumps(manifest))
    with opened(browser, write_page(run)) as page:
        go(page, "Devices", "Handshakes")
        shown = texts(page, "primitives")
        assert "700 µs of 1.00 ms" in shown and "lab: 1.25 ms" not in shown


def test_a_typed_power_gives_energies_that_are_all_called_estimates(browser, tmp_path):
    tables = {"handshakes": usual()["handshakes"]}
    tables["operations"] = [row for row in usual()["operations"] if row["algorithm"] == "kyber768"]
    with opened(browser, write_page(write_bench(tmp_path / "run", tables))) as page:
        page.fill("[name=power_w]", "2")
        page.fill("[name=radio_uj_per_byte]", "0.5")
        go(page, "Energy")
        page.wait_for_selector("[data-chart=energy] text:text-is('radio 5.50 mJ, estimate')")
        settle(page)
        assert "218 µJ, estimate" in texts(page, "energy-ranking-kem")  # 2 W for 1.1 × 99 µs.
        assert "only that of the mean times. The reader assumed 2 W" in " ".join(
            page.locator("[data-chart=energy-ranking-kem] footer").inner_text().split()
        )
        picture = saved(page, "energy")
        assert "CPU 2.20 mJ, estimate" in picture  # 2 W for a mean of 1.1 ms.
        assert "assumed 2 W" in picture
        assert not re.search(", measured|>measured", picture)
        page.locator("[data-chart=energy] .mark-symbol.role-mark path").first.hover(force=True)
        assert "estimate" in page.locator("#vg-tooltip-element").inner_text()
        go(page, "Every figure")
        page.select_option("#device-table [name=name]", "handshakes")
        for title, place in (("Advice", "#verdict"), ("Every figure", "#device-table")):
            go(page, title)
            after = re.findall(r"\d [µm]?J\b(.{0,11})", page.locator(place).inner_text())
            assert len(after) > 9 and set(after) == {" (estimate)"}
        # Both sides' radios move each of the 1,000 bytes.
        assert column(page, "radio_estimate_uj")[:3] == [
            f"{figure} (estimate)" for figure in ("500 µJ", "500 µJ", "1.00 mJ")
        ]


@pytest.mark.parametrize("kinds", [("kem",), ()])
def test_a_small_bench_alone_has_no_empty_section(browser, tmp_path, kinds):
    operations = [row for row in usual()["operations"] if row["algorithm"] == "kyber768" and kinds]
    run = write_bench(tmp_path / "run", {"operations": operations})
    (run / "bench" / "samples.csv.gz").unlink()
    with opened(browser, write_page(run)) as page:
        assert views(page) == ["Devices", "Environment"]
        headings, text = {}, page.inner_text("body")
        for title in every_part(page):
            headings[title] = page.locator("h2").filter(visible=True).all_inner_texts()
            text += page.inner_text("body")
        own = {
            "Advice": ["What fits the device?"],
            "Speed": ["Rankings", "Every operation", "Averages", "Families", "Time against size"],
            "Memory": ["Memory"],
            "Every figure": ["Every figure"],
        }
        assert headings == (own if kinds else {})
        go(page, "Environment")
        shown = page.locator("h2").filter(visible=True).all_inner_texts()
        assert shown == ["Warnings", "The host of the bench"]
        words = set(re.findall(r"\w+", text + page.inner_text("body")))
        assert not {"NaN", "null", "undefined", "false"} & words


def test_names_stay_text_and_an_emulated_pi_is_no_pi(browser, tmp_path):
    hosts = {MARKUP: host(emulated=True, model=PI, meter_note=MARKUP), FORMULA: host(2)}
    tables = {"operations": [row for row in usual()["operations"] if row["kind"] == "kem"]}
    failed = {"outcome": "failed", "reason": MARKUP, "message_bytes": None}
    tables["operations"] += [failed | {"kind": "kem", "algorithm": "bikel3", "in_tls": 1}]
    tables["suites"] = [failed | {"kem": "hqc128", "sig": "mayo1", "aead": "aes256gcm"}]
    runs = [write_bench(tmp_path / name, tables, hosts) for name in ("<img src=x>", "{{device}}")]
    with opened(browser, write_page(*runs)) as page:
        assert page.locator("[name=host] option").all_inner_texts() == [
            f"{name}, in {run.name}" for run in runs for name in hosts
        ]
        assert f"Emulated: {MARKUP} ran" in page.locator("#doubts .grave").inner_text()
        assert page.locator("#device-head li").all_text_contents() == [
            f"{name}: {MARKUP}" for name in ("BIKE-L3", "HQC-128 × MAYO-1 × AES-256-GCM")
        ]
        go(page, "Environment")
        assert MARKUP in page.locator("#device-facts").inner_text()
        go(page, "Devices", "Comparisons")
        assert page.locator("#device-published").is_hidden()
        assert "Raspberry" not in page.inner_text("#outline")
        page.locator("[data-chart=hosts-kem] .mark-symbol.role-mark path").first.hover(force=True)
        assert f"{FORMULA}, in <img src=x>" in page.locator("#vg-tooltip-element").inner_text()
        picture = saved(page, "hosts-kem")
        assert "Host was emulated" in picture and "&lt;img" in picture and "<img" not in picture
        assert page.locator("img").count() == 0


def test_a_chip_stands_beside_a_linux_host_and_nothing_untrue_is_said_of_it(browser, tmp_path):
    run = add_chip(write_bench(tmp_path / "run", {"operations": usual()["operations"][:8]}))
    with opened(browser, write_page(run), 1440) as page:
        go(page, "Comparisons")
        assert "leaves out flash wait states" in saved(page, "hosts-kem")
        set_filters(page, host="rp2040")
        figures, marked, shown = 0, 0, ""
        for _ in every_part(page):
            figures += page.locator("main figure").count()
            marked += page.locator("main figure .emulated").count()
            shown += page.inner_text("main")
        assert figures == marked > 10
        go(page, "Speed")
        assert {"1. ML-KEM-512 · pqclean", "4. HQC-192 · pqclean (does not fit)"} <= ranks(page)
        go(page, "Memory")
        assert {"130 kB", "30.0 kB too much", "fits, 17 %"} <= {*texts(page, "ram-kem")}
        picture = saved(page, "ram-kem")
        assert "leaves out flash wait states" in picture and "in doubt" not in picture
        go(page, "Comparisons")
        assert "570×" in texts(page, "hosts-kem")  # 57 ms, against OpenSSL's 100 µs.
        go(page, "Every figure")
        assert "no, by 30,000 bytes of RAM" in column(page, "fits")
        assert {"RSA-2048 (KEM)", "RSA-2048 (signature)"} <= {*column(page, "name")}
        go(page, "Environment")
        shown += page.inner_text("#device-facts")
        assert "125 MHz" in page.locator("#device-facts").inner_text()
        for words in ("say nothing", "round by round", "idle host", "Turbo", "liboqs keeps"):
            assert words not in shown


def test_a_chips_page_opens_on_what_tells_its_algorithms_apart(browser, tmp_path):
    operations = [row | {"disturbed": 1} for row in usual()["operations"][:8]]
    run = add_chip(write_bench(tmp_path / "run", {"operations": operations}))
    with opened(browser, write_page(run), 1440) as page:
        set_filters(page, host="rp2040")
        go(page, "Speed")
        for chart in ("ranking-kem", "radar-kem"):
            assert page.input_value(f"[data-chart={chart}] [name=among]") == "all"
        go(page, "Energy")
        assert page.locator("[data-chart=energy-time-kem]").count() == 0
        go(page, "Memory")
        assert "Flash, of the chip's 2,000 kB" in texts(page, "flash-kem")
        go(page, "Causes")
        assert {"20%", "50%", "100%"} <= {*texts(page, "signing-tail")}
        go(page, "Comparisons")
        assert "ML-KEM-768 · pqclean (disturbed on local)" in texts(page, "hosts-kem")
        assert doubt(page, "hosts-kem") == "Host local was disturbed: times are in doubt"

        go(page, "Every figure")
        assert not column(page, "flags") and not column(page, "power_w")
        flash = page.locator("#device-table td[data-column=flash_bytes]").first.bounding_box()
        frame = page.locator("#device-table .scroll").bounding_box()
        assert flash["x"] + flash["width"] <= frame["x"] + frame["width"]
        caption = page.inner_text("#device-table > .note")
        assert all(words in caption for words in ("emulated", "0.08 W", "not count the message"))
