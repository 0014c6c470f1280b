"""Modes, chains, responses and flagged hosts in the findings, the terminal and the exports."""

import json
import re

from pqtls.analysis.report.model import build
from pqtls.analysis.tables.results import read_run
from tests.analysis.report.test_export import texts
from tests.conftest import ROOT
from tests.support.command import pqtls
from tests.support.dashboard.runs import around, cell, deployed, write_run
from tests.support.product import manifest


def findings_of(folder):
    report = build([read_run(folder)])
    return {
        view.label: {
            topic: "".join(w if isinstance(w, str) else report.cells[w]["pair"] for w in words)
            for topic, words in view.findings
        }
        for view in report.views
    }


def test_cells_are_ranked_only_among_those_with_the_same_settings(tmp_path):
    settings = [{}, {"cipher": "chacha20"}, {"response_bytes": 1000}, {"chain": "web"}]
    cells = [cell("mlkem768", "mldsa65", around(9 + i), **each) for i, each in enumerate(settings)]
    found = findings_of(write_run(tmp_path / "run", cells))
    assert list(found) == ["rtt=50ms", "rtt=50ms, chacha20", "rtt=50ms, 1kB", "rtt=50ms, web"]
    assert all("Result" in each for each in found.values())


def test_the_findings_give_each_settings_cost_and_call_an_estimate_one(tmp_path):
    found = findings_of(write_run(tmp_path / "run", deployed()))
    plain = found["rtt=50ms, 100kB"]
    assert "+9,000 bytes and +1 round trip; to the last byte, +52.0 ms" in plain["With mutual"]
    assert "-8,000 bytes; to the last byte, no clear difference" in plain["With early-data"]
    assert "(plain): +6,000 bytes" in found["rtt=50ms, web, 100kB"]["These settings"]
    assert "about 5,432 bytes: an estimate" in found["rtt=50ms, compressed, 100kB"]["Estimate"]
    assert "no extra round trip beyond" in found["rtt=50ms, hello-retry, 100kB"]["Round trips"]


def test_the_findings_say_what_is_left_at_the_last_byte(tmp_path):
    found = findings_of(write_run(tmp_path / "run", deployed()))["rtt=50ms, 100kB"]
    assert re.sub(r" \(.*?\)", "", found["Last byte"]) == (
        "It has all 100kB after 410.00 ms, of which connecting is 27 %. Against x25519 × "
        "ecdsap256, at connect: +10.0 ms, or 1.10000×; at the last byte: +10.0 ms, or 1.02500×."
    )


def test_a_mode_that_another_server_serves_says_so(tmp_path):
    cells = [cell("x25519", "rsa2048", around(9), mode=mode) for mode in ("full", "compressed")]
    found = findings_of(write_run(tmp_path / "run", cells))
    assert "(served by openssl s_server)" in found["rtt=50ms"]["With compressed"]


def test_without_a_plain_cell_the_plainest_is_the_reference(tmp_path):
    modes = {"full": 100, "mutual": 130}
    cells = [cell("x25519", "ed25519", around(t), mode=m, chain="web") for m, t in modes.items()]
    cells.append(cell("x25519", "ed25519", around(90), mode="resumed"))
    found = findings_of(write_run(tmp_path / "run", cells))
    assert (
        "(web): +0 bytes; to the first byte, +30.0 ms"
        in found["rtt=50ms, mutual, web"]["These settings"]
    )
    assert "These settings" not in found["rtt=50ms, resumed"]


def test_the_terminal_and_the_exports_name_the_settings(tmp_path):
    folder = write_run(tmp_path / "run", deployed())
    shown = pqtls("report", folder, "--export", tmp_path, "--format", "svg,md").stdout
    lines = [" ".join(line.split()) for line in shown.splitlines()]
    for start in (
        "mlkem768 mldsa65 mutual (100kB) plain +9,000 +1 Last byte +52.0 ms",
        "mlkem768 mldsa65 100kB 110.00 410.00 27% +10.0 ms (+10.0 to +10.0) +10.0 ms",
    ):
        assert any(line.startswith(start) for line in lines)
    heading = (tmp_path / "table.md").read_text().splitlines()[0]
    assert all(word in heading for word in ("Mode", "Chain", "Last byte", "chain (estimate)"))
    assert {"mutual", "162.00 · 462.00"} <= set(texts(tmp_path / "settings_rtt-50ms-100kB.svg"))
    for settings, part, size, total in (
        ("mutual", "Client's Certificate", "5,600", 20_000),
        ("web", "Intermediates, and rest", "16,065", 17_000),
        ("early-data", "ClientHello: rest", "268", 3000),
    ):
        name = f"cell-anatomy_mlkem768_mldsa65_rtt-50ms-{settings}-100kB.svg"
        labels = texts(tmp_path / name)
        assert {part, size} <= set(labels)
        figures = [text.replace(",", "") for text in labels]
        assert sum(int(figure) for figure in figures if figure.isdecimal()) == total


def test_an_emulated_or_throttled_host_is_marked_wherever_its_times_go(tmp_path):
    cells = [cell("x25519", "ed25519", around(9), emulated=1), cell("x448", "ed25519", around(8))]
    cells[1] |= {"throttled": 1}
    folder = write_run(tmp_path / "run", cells, emulated=True)
    shown = pqtls("report", folder, "--export", tmp_path, "--format", "svg,md").stdout
    for text in (shown, (tmp_path / "table.md").read_text()):
        assert all(word in text for word in ("Host was", "emulated", "throttled"))
    assert any("emulated and throttled" in text for text in texts(tmp_path / "median.svg"))
    assert "x448 × ed25519" in findings_of(folder)["rtt=50ms"]["Flagged"]


def amend(folder, **changes):
    before = manifest(folder)
    (folder / "run.json").write_text(json.dumps(before | changes))
    return before


def test_your_own_server_says_what_it_accepts_and_is_no_twin_of_the_labs(tmp_path):
    cells = [cell("x25519", "ed25519", around(9), link="none")]
    cells.append(cell("mlkem768", "ed25519", link="none", unsupported="It refuses this group."))
    lab, own = (write_run(tmp_path / name, cells) for name in ("lab", "own"))
    real = manifest(ROOT / "tests/fixtures/runs/format-1-own-server")
    amend(
        own,
        server=real["server"] | {"address": "a.test:443"},
        scenario=manifest(own)["scenario"] | {"server": real["scenario"]["server"]},
        **{key: real[key] for key in ("hosts", "images", "providers")},
    )
    assert findings_of(own)["none"]["Your server"] == (
        "Of those tried, it exchanges keys by x25519, and signs by ed25519. "
        "None of these key exchanges is post-quantum."
    )
    report = build([read_run(lab), read_run(own)])
    assert [run["label"] for run in report.runs] == ["lab", "own (to a.test:443)"]
    assert not any(each["versus"] for each in report.cells)


def test_two_hosts_are_named_with_the_real_path_between_them(tmp_path):
    folder = write_run(tmp_path / "run", [cell("x25519", "ed25519", around(9))])
    host = amend(folder)["hosts"]["client"]
    board = host | {"name": "pi", "emulated": True}
    amend(folder, hosts={"client": host, "server": board})
    report = build([read_run(folder)])
    assert report.runs[0]["label"] == "run (local to pi, emulated)"
    assert [text[:27] for text in report.runs[0]["doubts"]] == ["Emulated: the server (pi) r"]
    assert "on top of the real path" in report.views[0].about[0]


def test_compare_matches_only_cells_with_the_same_settings(tmp_path):
    def run(name, *cells):
        return write_run(tmp_path / name, [cell("x25519", "ed25519", **each) for each in cells])

    plain, large = {"times_ms": around(100)}, {"times_ms": around(200), "response_bytes": 1000}
    chacha = {"times_ms": around(300), "cipher": "chacha20"}
    done = pqtls("compare", run("a", plain, large), run("b", large, plain, chacha))
    assert "2 unchanged, 1 only in new" in done.stderr
    assert (
        "no cell in common" in pqtls("compare", tmp_path / "a", run("c", chacha), status=2).stderr
    )
