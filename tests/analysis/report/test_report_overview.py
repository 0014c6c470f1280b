"""The heatmap, averages, energy and chip of a bench, from the figures in dashboard/benches.py."""

import io

import pytest

from pqtls.analysis.report.export.figures import figures, pictures
from pqtls.analysis.report.model import build
from pqtls.analysis.tables.results import read_run
from tests.support.command import WIDE, pqtls
from tests.support.dashboard.benches import add_chip, algorithm, exchange, host, usual, write_bench
from tests.support.dashboard.reading import texts
from tests.support.dashboard.runs import mixed, write_run


class Exports:
    def __init__(self, folder):
        self.report = build([read_run(folder)])
        self.figures = {each.name.removeprefix("bench-"): each for each in figures(self.report)}

    def __getitem__(self, name):
        return texts(io.BytesIO(dict(pictures(self.figures[name], ["svg"]))["svg"]))

    def places(self, name):
        return [text for text in self[name] if text[0].isdigit() and " · " in text]


@pytest.fixture(scope="module")
def metered_run(tmp_path_factory):
    """It idles at 8 W. Kyber draws 1 W more, and everything else 2 W."""
    rows = usual()["operations"]
    rows += algorithm("kem", "X25519MLKEM768", "openssl", (70, 80, 60), reading_us=11)
    rows += algorithm("kem", "rsa2048", "openssl", (50_000, 20, 600), reading_us=2)
    rows += algorithm("sig", "rsa2048", "openssl", (60_000, 700, 30), reading_us=3)
    for row in rows:
        if (row["algorithm"], row["message_bytes"]) == ("falcon512", 32_000):
            row |= {name: 9 * row[name] for name in row if name.endswith("_us")}
        if row["algorithm"] == "kyber768":
            row |= {name: 1.5 * row[name] for name in row if name.endswith("_us")}
        watts = 1 if row["algorithm"] == "kyber768" else 2
        row |= {"energy_uj": watts * row["mean_us"], "power_w": watts, "energy_basis": "measured"}
        row["energy_with_idle_uj"] = (8 + watts) * row["mean_us"]
    suites = [
        row
        for size, time_us in ((1000, 300), (32_000, 400))
        for row in exchange("mlkem768", "mldsa65", time_us, 8500, aead="ascon", message_bytes=size)
    ]
    hosts = {"local": host(messages=[32_000], turbo=False, smt=True)}
    tables = {"operations": rows, "suites": suites}
    return write_bench(tmp_path_factory.mktemp("metered") / "run", tables, hosts)


@pytest.fixture(scope="module")
def metered(metered_run):
    return Exports(metered_run)


def test_idle_power_can_reverse_a_ranking_by_energy(metered):
    # Their mean times are 1.1 × 49.5 and 1.1 × 30 µs.
    above, whole = (f"energy-ranking-kem_decaps{end}" for end in ("", "_with-idle-power"))
    assert metered.places(above)[0] == "1. Kyber768 · liboqs"
    assert metered.places(whole)[2] == "3. Kyber768 · liboqs"
    assert {"54.5 µJ, measured", "66.0 µJ, measured"} <= {*metered[above]}
    assert {"490 µJ, measured", "330 µJ, measured"} <= {*metered[whole]}
    assert "estimate" not in " ".join(metered[above] + metered["energy-time-kem"])


def test_mean_power_is_given_above_idle_and_with_it(metered):
    assert {"1.00 · 9.00 W", "2.00 · 10.0 W"} <= {*metered["power-kem_keygen"]}


def test_a_chosen_message_has_its_own_rankings_and_energy(metered):
    assert metered.places("ranking-sig_level-1")[0] == "1. Falcon-512 · liboqs"
    assert {"240 µs"} <= {*metered["ranking-sig_level-1"]}
    assert {"2.74 ms"} <= {*metered["ranking-sig_level-1_32-000-B"]}  # 9 × (232 + 72) µs.
    assert "4.59 mJ, measured" in metered["energy-ranking-sig_sign_32-000-B"]
    assert "400 µs · 8.50 kB" in metered["suites_client_32-000-B"]
    assert not [name for name in metered.figures if "1-000-000" in name]


def test_an_average_leaves_out_hybrids_and_gives_both_means(metered):
    # Level 3 has 100 µs, 148.5 µs, 24 ms and 940.06 ms.
    shown = metered["averages-kem_NIST-level"]
    assert {"level 3 · 4 algorithms", "mean 241 ms", "geom. 4.28 ms"} <= {*shown}
    assert "ML-KEM · 1 algorithm" in metered["averages-kem_family"]
    assert {"ML-KEM · 1 algorithm, measured", "mean 220 µJ"} <= {
        *metered["energy-averages-kem_family"]
    }


def test_the_heatmaps_keep_rsa_as_a_kem_apart_from_the_signature(metered):
    kem, sig = ({*metered[f"heatmap-{kind}"]} for kind in ("kem", "sig"))
    assert {"RSA-2048", "50.0 ms", "22.0 µs", "600 µs"} <= kem - {"60.0 ms", "700 µs"}
    assert {"RSA-2048", "60.0 ms", "700 µs", "33.0 µs"} <= sig
    assert "50.0 ms" not in sig and "700 µs" not in kem


def test_the_terminal_and_the_facts_have_messages_power_turbo_and_smt(metered, metered_run):
    assert {("Turbo", "Off"), ("SMT", "On")} <= {*metered.report.devices[0].facts}
    shown = pqtls("report", metered_run, columns=WIDE).stdout
    assert "Turbo was off. SMT was on." in shown and "With idle" in shown
    larger = shown.partition("Signatures, for a message of 32,000 bytes")[2].partition("AEADs")[0]
    rows = map(str.split, larger.partition("  falcon512 · ")[2].splitlines()[1:3])
    assert [(row[1], row[6]) for row in rows] == [("2,088", "200"), ("648.0", "200")]


def test_every_export_of_a_chip_says_what_its_model_leaves_out(tmp_path):
    tables = {"operations": usual()["operations"][:8]}
    exports = Exports(add_chip(write_bench(tmp_path / "run", tables)))
    for name, figure in exports.figures.items():
        about = " ".join(figure.spec["title"]["subtitle"])
        assert ("leaves out flash wait states" in about) == ("rp2040" in name), name
        assert "in doubt" not in about
    assert exports.places("ranking-kem_level-3_rp2040") == [
        *("1. ML-KEM-768 · pqclean", "2. Kyber768 · pqclean", "3. HQC-192 · pqclean (does not fit)")
    ]
    assert "20.0 kB" in exports["flash-sig_rp2040"]
    # The 200 calls have 197 rejections, and a try takes 50 ms.
    assert "ML-DSA-65: mean 0.98, most 9, in 200 calls" in exports["rejections_rp2040"]
    (row,) = exports.report.devices[1].tables["rejections"]
    assert row["shares"][:3] == [0.5, 0.25, 0.125]
    assert (row["times_us"][-1], row["beyond"][-1], row["beyond"][0]) == (500_000, 1 / 200, 1)
    assert "0.00175×" in exports["hosts-kem_rp2040_local"]  # 100 µs over 57 ms.


def test_a_ratio_between_hosts_names_the_host_that_was_disturbed(tmp_path):
    operations = [row | {"disturbed": 1} for row in usual()["operations"][:8]]
    exports = Exports(add_chip(write_bench(tmp_path / "run", {"operations": operations})))
    assert "ML-KEM-768 · pqclean (disturbed on local)" in exports["hosts-kem_local_rp2040"]
    about = exports.figures["hosts-kem_local_rp2040"].spec["title"]["subtitle"]
    assert "Host local was disturbed: times are in doubt" in about
    assert "ML-KEM-768 · openssl (disturbed)" in exports["hosts-kem_rp2040_local"]


@pytest.mark.parametrize(
    ("runs", "benches", "title"),
    [(1, 1, "study and a bench"), (2, 2, "2 runs and 2 benches"), (0, 2, "2 benches")],
)
def test_a_title_does_not_count_a_bench_as_a_run(tmp_path, runs, benches, title):
    names = ("study", "other")[:runs]
    folders = [write_run(tmp_path / name, mixed()[:1], name=name) for name in names]
    folders += [write_bench(tmp_path / str(number), {}) for number in range(benches)]
    assert build([read_run(folder) for folder in folders]).title == title
