"""Modes, chains, responses and flagged hosts in the findings, the terminal and the exports."""

import json
import re

import pytest

from pqtls.analysis.report.model import build
from pqtls.analysis.tables.results import read_run
from tests.conftest import ROOT
from tests.support.command import WIDE, pqtls
from tests.support.dashboard.reading import findings_of, picture
from tests.support.dashboard.runs import around, cell, deployed, write_run
from tests.support.product import manifest


def test_cells_are_ranked_only_among_those_with_the_same_settings(tmp_path):
    settings = [{}, {"cipher": "chacha20"}, {"response_bytes": 1000}, {"chain": "web"}]
    cells = [cell("mlkem768", "mldsa65", around(9 + i), **each) for i, each in enumerate(settings)]
    found = findings_of(write_run(tmp_path / "run", cells))
    assert list(found) == ["rtt=50ms", "rtt=50ms, chacha20", "rtt=50ms, 1kB", "rtt=50ms, web"]
    assert all("is the only pair measured" in each["Answer"] for each in found.values())


def test_the_findings_give_each_settings_cost_and_call_an_estimate_one(tmp_path):
    found = findings_of(write_run(tmp_path / "run", deployed()))
    plain = found["rtt=50ms, 100kB"]
    assert plain["With mutual"].startswith(
        "mlkem768 × mldsa65 then sends 9,000 more bytes and needs one more round trip. "
        "It takes 52.0 ms longer to the last byte"
    )
    assert "8,000 fewer bytes. It shows no clear difference" in plain["With early-data"]
    assert "sends 6,000 more bytes" in found["rtt=50ms, web, 100kB"]["These settings"]
    assert "about 5,432 bytes: an estimate" in found["rtt=50ms, compressed, 100kB"]["Estimate"]
    assert "no extra round trip beyond" in found["rtt=50ms, hello-retry, 100kB"]["Round trips"]


def test_the_findings_say_what_is_left_at_the_last_byte(tmp_path):
    found = findings_of(write_run(tmp_path / "run", deployed()))["rtt=50ms, 100kB"]
    assert re.sub(r" \(.*?\)", "", found["Last byte"]) == (
        "mlkem768 × mldsa65 has all 100kB after 410.00 ms, of which connecting is 27 %. Against "
        "x25519 × ecdsap256, it takes 10.0 ms longer to connect. It takes 10.0 ms longer to the "
        "last byte."
    )


def test_a_mode_that_another_server_serves_says_so(tmp_path):
    cells = [cell("x25519", "rsa2048", around(9), mode=mode) for mode in ("full", "compressed")]
    found = findings_of(write_run(tmp_path / "run", cells))
    assert "was served by openssl s_server" in found["rtt=50ms"]["With compressed"]


def test_the_findings_say_where_a_pairs_name_hides_the_offer(tmp_path):
    hybrid, cells = "X25519MLKEM768", []
    for client, kem, shares in (
        ("chromium", "x25519", f"{hybrid} x25519"),
        ("chromium", hybrid, f"{hybrid} x25519"),
        ("go", "x25519", "x25519"),
        ("go", "default", f"{hybrid} x25519"),
        ("openssl", hybrid, hybrid),
    ):
        offer = {"offered_key_shares": shares, "chosen_group": kem.replace("default", hybrid)}
        cells.append(cell(kem, "ecdsap256", around(9), client_stack=client, **offer))
    found = findings_of(write_run(tmp_path / "run", cells))
    browser, go = (found[f"rtt=50ms, client-{name}"]["The offer"] for name in ("chromium", "go"))
    assert f"for {hybrid} and X25519, whatever the KEM" in browser
    assert "from the wider offer" in go and f"the server chose {hybrid}." in go
    assert "The offer" not in found["rtt=50ms"]


def test_the_findings_name_the_client_that_the_advised_pair_shuts_out(tmp_path):
    cells = [cell("x25519", "mldsa44", around(9), client_stack=c) for c in ("openssl", "rustls")]
    cells.append(cell("x25519", "mldsa44", client_stack="go", unsupported="Go lacks it."))
    found = findings_of(write_run(tmp_path / "run", cells))["rtt=50ms"]
    assert found["No result"] == "x25519 × mldsa44 has no result with client-go (unsupported)."


def test_every_view_advises_the_n_of_the_whole_run(tmp_path):
    cells = [
        cell("x25519", "ed25519", [9, 9, 9], mode=mode, round_s=round_s)
        for mode, round_s in (("full", 0.01), ("resumed", 4))
    ]
    found = findings_of(write_run(tmp_path / "run", cells))
    assert ["with -n 20 " in view["No interval"] for view in found.values()] == [True, True]


def test_without_a_plain_cell_the_plainest_is_the_reference(tmp_path):
    modes = {"full": 100, "mutual": 130}
    cells = [cell("x25519", "ed25519", around(t), mode=m, chain="web") for m, t in modes.items()]
    cells.append(cell("x25519", "ed25519", around(90), mode="resumed"))
    found = findings_of(write_run(tmp_path / "run", cells))
    assert (
        "“web” handshake, x25519 × ed25519 sends as many bytes. It takes 30.0 ms longer"
        in found["rtt=50ms, mutual, web"]["These settings"]
    )
    assert "These settings" not in found["rtt=50ms, resumed"]


def test_the_terminal_and_the_exports_name_the_settings(tmp_path):
    folder = write_run(tmp_path / "run", deployed())
    shown = pqtls("report", folder, "--export", tmp_path, "--format", "md", columns=WIDE).stdout
    lines = [" ".join(line.split()) for line in shown.splitlines()]
    for start in (
        "What the settings cost · mlkem768 × mldsa65 · Link rtt=50ms · 100kB · against plain",
        "Time to the last byte Round TLS",
        "mutual +52.0 ms (+52.0 to +52.0) +1 +9,000",
        "plain 110.00 410.00 27% +10.0 ms (+10.0 to +10.0) +10.0 ms",
    ):
        assert any(line.startswith(start) for line in lines)
    heading = (tmp_path / "table.md").read_text().splitlines()[0]
    assert all(word in heading for word in ("Mode", "Chain", "Last byte", "chain (estimate)"))
    assert {"mutual", "162.00 · 462.00"} <= set(picture(folder, "settings_rtt-50ms-100kB"))


def parts_of(folder, name):
    """The bytes by message in one cell's chart."""
    shown = picture(folder, f"cell-anatomy_mlkem768_mldsa65_rtt-50ms-{name}")
    sizes = [int(text.replace(",", "")) for text in shown if re.fullmatch("-?[0-9,]+", text)]
    return dict(zip(shown, sizes, strict=False))


HELLOS = {"ClientHello: key share": 32, "ClientHello: rest": 268}
HELLOS |= {"ServerHello: key share": 33, "ServerHello: rest": 89}
SIGNED = {"CertificateVerify: signature": 71}
LEAF = {"Certificate: public key": 65, "Certificate: signature": 70} | SIGNED
VERIFY, OTHER = {"Client's CertificateVerify": 3300}, "Other messages, framing"


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        (
            "mutual",
            LEAF | VERIFY | {"Certificate: rest": 10_065, "Client's Certificate": 5600, OTHER: 407},
        ),
        ("web", LEAF | {"Intermediates, and rest": 16_065, OTHER: 307}),
        ("early-data", {OTHER: 2578}),
    ],
)
def test_the_bytes_of_a_mode_go_to_its_own_messages(tmp_path, name, parts):
    assert parts_of(write_run(tmp_path / "run", deployed()), f"{name}-100kB") == HELLOS | parts


@pytest.fixture(scope="module")
def combined(tmp_path_factory):
    def pq(mode, time_ms, size, **more):
        return cell("mlkem768", "mldsa65", around(time_ms), size, mode=mode, **more)

    own = {"certificate_bytes": 10_200, "client_certificate_bytes": 5600}
    own["client_certificate_verify_bytes"] = 3300
    packed = own | {"certificate_bytes": 9000, "client_certificate_bytes": 5000}
    cells = [
        pq("full", 110, 11_000),
        pq("mutual+compressed", 120, 18_200, **packed),
        pq("mutual+hello-retry", 170, 20_400, round_trips=2, **own),
        pq("mutual+resumed", 100, 9000, certificate_bytes=0, signature_bytes=0),
        pq("mutual", 130, 20_000, **own),
    ]
    return write_run(tmp_path_factory.mktemp("combined") / "run", cells)


def test_a_combined_mode_is_priced_against_the_plain_handshake_at_the_first_byte(combined):
    found = findings_of(combined)
    costs = [topic for topic in found["rtt=50ms"] if topic.startswith("With ")]
    assert costs[0] == "With mutual" and len(costs) == 4  # The simplest comes first.
    assert found["rtt=50ms, mutual+resumed"]["These settings"].startswith(
        "Against its own “plain” handshake, mlkem768 × mldsa65 sends 2,000 fewer bytes. "
        "It takes 10.0 ms less to the first byte"
    )
    assert "no extra round trip beyond" in found["rtt=50ms, mutual+hello-retry"]["Round trips"]
    shown = " ".join(pqtls("report", combined, "--out", combined.parent / "t.md").stdout.split())
    assert re.search("What the settings cost.* · against plain", shown)
    assert "Time to the first byte" in shown
    assert "mutual+hello-retry +60.0 ms (+60.0 to +60.0) +1 +9,400" in shown
    assert "The mode mutual+compressed is served by openssl s_server" in shown


def test_a_combined_mode_is_described_by_each_of_its_features(combined):
    about = {view.axes["mode"]: " ".join(view.about) for view in build([read_run(combined)]).views}
    assert "certificate too; the server refuses the first key share." in about["mutual+hello-retry"]
    assert [mode for mode, text in about.items() if "gave the ticket" in text] == ["mutual+resumed"]


def test_both_certificates_of_mutual_compressed_are_called_compressed(combined, tmp_path):
    both = {"CompressedCertificate": 9000, "Client's CompressedCertificate": 5000, OTHER: 407}
    assert parts_of(combined, "mutual-compressed") == HELLOS | SIGNED | VERIFY | both
    sizes = {"certificate_bytes": 900, "client_certificate_bytes": 500}
    alone = [cell("x25519", "ed25519", around(9), mode="mutual+compressed", **sizes)]
    shown = pqtls("report", write_run(tmp_path / "run", alone), "--out", tmp_path / "t.md").stdout
    assert re.findall(r"CompressedCertificate +(\d+)", shown) == ["900", "500"]


def test_an_emulated_or_throttled_host_is_marked_wherever_its_times_go(tmp_path):
    cells = [cell("x25519", "ed25519", around(9), emulated=1), cell("x448", "ed25519", around(8))]
    cells[1] |= {"throttled": 1}
    folder = write_run(tmp_path / "run", cells, emulated=True)
    shown = pqtls("report", folder, "--export", tmp_path, "--format", "md").stdout
    for text in (shown, (tmp_path / "table.md").read_text()):
        assert all(word in text for word in ("Host was", "emulated", "throttled"))
    assert any("emulated and throttled" in text for text in picture(folder, "median"))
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
        "Of those tried, it exchanges keys by X25519, and signs by Ed25519. "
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
