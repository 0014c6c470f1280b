"""What a report makes of a bench, and its exports."""

import json

import pytest

from pqtls.analysis.report.device.advice.handshakes import extra_calls
from pqtls.analysis.report.model import build
from pqtls.analysis.report.page import page
from pqtls.analysis.tables.results import read_run
from pqtls.testbed.cli.report import library_cache
from tests.support.command import pqtls
from tests.support.dashboard.benches import algorithm, host, usual, write_bench
from tests.support.dashboard.reading import texts
from tests.support.dashboard.runs import MARKUP, around, cell, mixed, write_run


def tables_of(*folders):
    return build([read_run(folder) for folder in folders]).devices[0].tables


def ranks(folder, *algorithms):
    rows = tables_of(write_bench(folder, {"operations": [r for a in algorithms for r in a]}))
    wanted = ("level 3", "encaps", "the default")
    return [r["label"] for r in rows["rankings"] if (r["among"], r["measure"], r["pick"]) == wanted]


@pytest.mark.parametrize(("moved", "second"), [(0.01, "2."), (0.5, "1.")])
def test_a_median_that_moved_between_turns_is_not_told_apart(tmp_path, moved, second):
    kyber = algorithm("kem", "kyber768", "liboqs", (1, 100, 1))
    bike = algorithm("kem", "bikel3", "liboqs", (1, 115, 1), turn_spread=moved)
    assert ranks(tmp_path / "run", kyber, bike) == [
        "1. Kyber768 · liboqs",
        f"{second} BIKE-L3 · liboqs",
    ]


def test_openssl_is_not_ranked_without_the_time_of_its_import(tmp_path):
    without = algorithm("kem", "mlkem768", "openssl", (1, 1, 1))
    with_import = algorithm("kem", "kyber768", "openssl", (1, 1, 1), reading_us=1)
    assert ranks(tmp_path / "run", without, with_import) == ["1. Kyber768 · openssl"]


def test_a_radars_axes_are_logarithmic_from_the_inner_ring_to_the_outer(tmp_path):
    keys = {"kyber512": 10, "kyber768": 100, "kyber1024": 1000}
    rows = [
        r for k, size in keys.items() for r in algorithm("kem", k, "liboqs", (1, 2, 3), (size, 9))
    ]
    corners = tables_of(write_bench(tmp_path / "run", {"operations": rows}))["radar"]
    radii = [corner["radius"] for corner in corners if corner["spoke"] == "public key"]
    assert radii == pytest.approx([0.15, 0.575, 1])


def test_thinning_keeps_the_tail_of_signing(tmp_path):
    rows = tables_of(write_bench(tmp_path / "run"))["signing"]
    sign, verify = (row["sample"] for row in rows if row["label"] == "ML-DSA-65 · openssl")
    assert (len(sign), sign[49], sign[-1], verify[-1]) == (99, 1, 5, 1.01)


@pytest.mark.parametrize(
    ("facts", "settings", "lab_us"),
    [
        ({}, {}, 3000),
        ({"cpu": "Another CPU"}, {}, None),
        ({"emulated": True}, {}, None),
        ({}, {"mode": "mutual"}, None),
    ],
)
def test_the_labs_figure_is_of_a_plain_handshake_on_the_same_cpu(tmp_path, facts, settings, lab_us):
    cells = [cell("mlkem768", "mldsa65", around(52), client_cpu_ms=3, **settings)]
    bench = write_bench(tmp_path / "bench", hosts={"local": host(**facts)})
    rows = tables_of(bench, write_run(tmp_path / "lab", cells))["handshakes"]
    assert [row["lab_us"] for row in rows if row["ids"] == "mlkem768 × mldsa65"] == [
        *(lab_us, None, None)
    ]


@pytest.mark.parametrize(
    ("group", "sources", "joined"),
    [(0x0201, "a", True), (0xFE74, "a", False), (0x0201, "b", False)],
)
def test_a_bench_prices_no_other_algorithm_of_the_same_name(tmp_path, group, sources, joined):
    def with_sources(folder, sha256):
        row = {"kind": "sig", "name": "mldsa65", "source": "own", "sources_sha256": sha256}
        known = json.loads((folder / "run.json").read_text()) | {"algorithms": [row]}
        (folder / "run.json").write_text(json.dumps(known))
        return folder

    cells = [
        cell("mlkem768", "mldsa65", around(52), client_cpu_ms=3, group=group, chain=chain)
        for chain in ("leaf", "web")
    ]
    run = with_sources(write_run(tmp_path / "lab", cells), sources)
    tables = tables_of(with_sources(write_bench(tmp_path / "bench"), "a"), run)
    assert any(row["handshake"] == "web" for row in tables["priced"]) == joined
    assert any(row["lab_us"] for row in tables["handshakes"]) == joined


def test_a_page_without_a_bench_carries_nothing_of_one(tmp_path):
    text = page(build([read_run(write_run(tmp_path / "run", mixed()))]), library_cache())
    assert not any(part in text for part in ('id="device"', "showAdvice", '"panels":'))


def test_a_benchs_charts_are_exported_with_what_they_must_not_travel_without(tmp_path):
    hosts = {MARKUP: host(watts=2, basis="estimate", emulated=True)}
    run, out = write_bench(tmp_path / "run", hosts=hosts), tmp_path / "out"
    pqtls("report", run, "--export", out, "--format", "svg,csv", status=1)
    shown = {path.stem.removeprefix("bench-"): texts(path) for path in out.iterdir()}
    of_both = ("ranking", "families", "size-time", "memory", "radar", "implementations")
    of_both += ("heatmap", "averages", "energy-ranking", "energy-time", "energy-averages")
    assert {name.partition("_")[0] for name in shown} == {
        *(f"{chart}-{kind}" for chart in of_both for kind in ("kem", "sig")),
        *("messages-sig", "messages-aead", "signing", "profile-kem", "primitives", "energy"),
        *("handshake-memory", "suites", "suite-sizes", "suite-energy"),
    }
    for name, lines in shown.items():
        assert any(MARKUP in line and "EMULATED" in line for line in lines)
        assert ("Not TLS" in " ".join(lines)) == name.startswith("suite")
    assert {"1. ML-KEM-768 · openssl", "100 µs"} <= set(shown["ranking-kem_level-3"])
    assert {"CPU 1.10 mJ, estimate", "radio unknown", "estimate"} <= set(shown["energy_server"])
    assert "Computation, measured" not in shown["energy_server"]
    assert "That is no finding" in " ".join(shown["energy-time-kem"])


@pytest.mark.parametrize("options", [("--format", "csv"), ("--cells", "*")])
def test_an_export_that_would_hold_nothing_of_a_bench_is_refused(tmp_path, options):
    run = write_bench(tmp_path / "run", {"operations": usual()["operations"]})
    done = pqtls("report", run, "--export", tmp_path / "out", *options, status=2)
    assert "A bench has no cells" in done.stderr


@pytest.mark.parametrize("name", ["table.csv", "table.tex"])
def test_a_table_that_would_be_empty_is_refused_with_the_way_to_the_benchs_own(tmp_path, name):
    run = write_bench(tmp_path / "run", {"operations": usual()["operations"]})
    done = pqtls("report", run, "--out", tmp_path / name, status=2)
    assert str(run / "bench") in done.stderr
    assert not (tmp_path / name).exists()


def priced(tmp_path, kem, sig, **settings):
    """The advice's row of each side, for a cell of 19,778 bytes, of which the client sends 400."""
    cells = [cell(kem, sig, around(52), 19_778, **settings)]
    run = write_bench(tmp_path / "run", hosts={"local": host(watts=2)}, cells=cells)
    return {r["side"]: r for r in tables_of(run)["priced"] if r["handshake"] != "plain"}


# The plain handshake takes 1,000 µs at the client and 500 at the server. For mldsa65, sign takes
# 800, verify 150 and import 50; for ecdsap256, 20, 60 and 9; x25519's keygen takes 30.
@pytest.mark.parametrize(
    ("settings", "client_us", "server_us"),
    [
        ({"chain": "intermediate"}, 1000 + 50 + 150, 500),
        ({"chain": "web:ecdsap256"}, 1000 + 60 + 50, 500),
        ({"chain": "web:ecdsap256:ecdsap256"}, 1000 - 150 + 9 + 2 * 60, 500),
        ({"mode": "mutual", "chain": "intermediate"}, 1000 + 200 + 800, 500 + 50 + 2 * 150),
        ({"mode": "mutual:falcon512"}, 1000 + 200, 500 + 2 * 40),
        ({"mode": "hello-retry"}, 1000 + 30, 500),
        ({"mode": "resumed", "chain": "web"}, 1000 - 50 - 2 * 150, None),  # 500 less 800.
        ({"chain": "own:shop"}, None, 500),
        ({"client_stack": "chromium"}, None, 500),
        ({"server_stack": "go"}, 1000, None),
        ({"mode": "mutual:ed25519"}, None, None),  # The bench has no ed25519.
    ],
)
def test_the_advice_has_the_bytes_and_the_operations_of_the_runs_handshake(
    tmp_path, settings, client_us, server_us
):
    rows = priced(tmp_path, "mlkem768", "mldsa65", **settings)
    for row, time_us in ((rows["client"], client_us), (rows["server"], server_us)):
        assert (row["size_bytes"], row["time_us"], row["memory_bytes"]) == (19_778, time_us, None)
        assert row["energy_uj"] == (time_us and pytest.approx(2 * 1.1 * time_us))
        assert ("unpriced" in row) == (time_us is None)


# This pair's plain handshake takes 500 µs at the client and 250 at the server. The keygen of
# mlkem768 takes 40, and the other operations are as above.
@pytest.mark.parametrize(
    ("mode", "client_us", "server_us"),
    [
        ("mutual+resumed", 500 - 9 - 2 * 60, 250 - 20),
        ("mutual:mldsa65+early-data", 500 - 9 - 2 * 60, 250 - 20),
        ("resumed+hello-retry", 500 - 9 - 2 * 60 + 30, 250 - 20),
        ("mutual+hello-retry", 500 + 20 + 30, 250 + 9 + 2 * 60),
        ("mutual:mldsa65+hello-retry:mlkem768", 500 + 800 + 40, 250 + 50 + 2 * 150),
        ("mutual+resumed+hello-retry", 500 - 9 - 2 * 60 + 30, 250 - 20),
        ("mutual+compressed", 500 + 20, 250 + 9 + 2 * 60),
    ],
)
def test_a_combined_mode_is_priced_by_the_operations_of_its_parts(
    tmp_path, mode, client_us, server_us
):
    rows = priced(tmp_path, "X25519MLKEM768", "ecdsap256", mode=mode)
    times_us = {side: row["time_us"] for side, row in rows.items()}
    assert times_us == {"client": client_us, "server": server_us, "both": client_us + server_us}


def test_a_server_checks_every_certificate_of_the_clients_chain():
    mutual = {"kem": "x25519", "sig": "ed25519", "mode": "mutual:mldsa44", "chain": "leaf"}
    calls = extra_calls(mutual | {"client_chain": "intermediate:rsa2048:mldsa65"}, "server")
    # The root's key is already read. The leaf's checks CertificateVerify.
    assert {f"{call.algorithm} {call.operation}": n for call, n in calls.items()} == dict.fromkeys(
        ("rsa2048 verify", "mldsa65 import", "mldsa65 verify", "mldsa44 import", "mldsa44 verify"),
        1,
    )
