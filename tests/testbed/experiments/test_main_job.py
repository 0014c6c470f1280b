"""One real run of mlkem768 x falcon1024, looked at from every side."""

import base64
import json
import os
import re
import shutil
import statistics
import subprocess

import pytest

from pqtls.testbed.engine.docker import ensure_engine
from tests.conftest import ROOT
from tests.support.product import docker, manifest, measured, pqtls, rows, summary

CELL = "mlkem768-falcon1024"


@pytest.fixture(scope="module")
def run(image, tmp_path_factory):
    home = tmp_path_factory.mktemp("main")
    environment = os.environ | {"XDG_CACHE_HOME": str(home / "cache")}
    done = pqtls("run", "--kem", "ML-KEM-768", "--sig", "Falcon_1024", cwd=home, env=environment)
    (folder,) = (home / "results").iterdir()
    return folder, done, home


def test_sizes_are_those_of_upstream_oqs_provider(run):
    cell = summary(run[0])[CELL]
    assert (cell["outcome"], cell["n"], cell["failures"]) == ("ok", "100", "0")
    assert float(cell["server_bytes"]) == pytest.approx(5980, rel=0.03)
    assert cell["server_hello_bytes"] == "1178"
    assert {row["listed_groups"] for row in measured(run[0])} == {"0"}


def test_tables_begin_with_the_fixed_columns(run):
    for name in ("summary.csv", "handshakes.csv"):
        assert (
            (run[0] / name)
            .read_text()
            .startswith("cell_id,kem,sig,link,mode,chain,outcome,reason,")
        )


def test_warm_ups_are_marked_and_kept_out_of_the_statistics(run):
    attempts = rows(run[0] / "handshakes.csv")
    assert attempts[0]["warmup"] == "1"
    assert [int(row["attempt"]) for row in attempts] == list(range(1, len(attempts) + 1))
    for time in ("tcp_ms", "handshake_ms", "connect_ms", "first_byte_ms"):
        times = [float(row[time]) for row in measured(run[0])]
        assert len(times) == 100
        median = float(summary(run[0])[CELL][f"{time}_p50"])
        assert median == pytest.approx(statistics.median(times), abs=1e-4)


def test_phases_add_up_and_cpu_time_is_recorded(run):
    phases = ("tcp", "client_hello", "server_hello", "server_flight", "client_finish", "response")
    for row in measured(run[0]):
        total = sum(float(row[f"{phase}_ms"]) for phase in phases)
        assert total == pytest.approx(float(row["first_byte_ms"]), abs=0.004)
        assert float(row["client_cpu_ms"]) > 0


def test_results_go_to_standard_output_and_name_their_folder(run):
    folder, done, _ = run
    assert re.fullmatch(rf"\d{{8}}-\d{{6}}-{CELL}", folder.name)
    assert re.search(r"ServerHello +1,178", done.stdout)
    assert "OpenSSL 3.5" in done.stdout
    assert f"results/{folder.name}" in done.stdout


def test_the_run_records_what_ran_it(run, image):
    recorded, cell = manifest(run[0]), summary(run[0])[CELL]
    image_id = json.loads(docker("image", "inspect", image))[0]["Id"]
    assert recorded["images"]["server"]["id"] == image_id
    assert recorded["versions"]["liboqs"] == "0.13.0"
    assert recorded["calibration"]["none"][0]["server_tcp"]["congestion"] == "cubic"
    assert cell["client_kem_implementation"].startswith("OpenSSL 3.5")
    assert cell["server_sig_implementation"].startswith("pqtls bundled provider")


def test_the_capture_opens_decrypted_with_no_key_log(run, image):
    with (run[0] / "evidence/000001/capture.pcapng").open("rb") as capture:
        command = ["docker", "run", "--rm", "-i", "--network=none", image, "tshark", "-r", "-"]
        command += ["-d", "tcp.port==4433,tls", "-Y", "tls.handshake.type == 15"]
        shown = subprocess.run(command, stdin=capture, capture_output=True, check=True).stdout
    assert len(shown.splitlines()) == len(rows(run[0] / "handshakes.csv"))


def test_private_keys_are_in_the_cache_alone_and_for_the_user_alone(run):
    folder, _, home = run
    assert [key.stat().st_mode & 0o777 for key in home.rglob("*.key")] == [0o600]
    assert len(list(folder.glob("evidence/certificates/*.crt"))) == 2
    assert not any(b"PRIVATE KEY" in p.read_bytes() for p in folder.rglob("*") if p.is_file())


def test_rebuilding_from_the_evidence_gives_the_same_tables(run, tmp_path):
    copy = shutil.copytree(run[0], tmp_path / "copy")
    for table in [*list(copy.rglob("handshakes.csv")), copy / "summary.csv"]:
        table.unlink()
    assert "--rebuild" in pqtls("report", copy, status=2).stderr
    pqtls("report", copy, "--rebuild")
    for name in ("summary.csv", "handshakes.csv"):
        assert (copy / name).read_bytes() == (run[0] / name).read_bytes()


@pytest.mark.parametrize(
    ("file", "pattern", "replacement", "reason"),
    [
        ("evidence/000001/block.json", '"dropped": 0', '"dropped": 2', "dropped 2"),
        ("evidence/000001/client.csv", ",1414,", ",1415,", "client counted 1415"),
        ("run.json", '"mtu_bytes": 1500', '"mtu_bytes": 1400', "1500 bytes exceeds the MTU"),
        ("run.json", '"group": 513', '"group": 514', "group on the wire is mlkem768"),
        ("run.json", '"signature_scheme": 65242', '"signature_scheme": 1', "is falcon1024"),
    ],
)
def test_a_proof_that_fails_fails_the_cell_and_gives_no_figure(
    run, tmp_path, file, pattern, replacement, reason
):
    copy = shutil.copytree(run[0], tmp_path / "copy")
    text = (copy / file).read_text()
    assert pattern in text
    (copy / file).write_text(text.replace(pattern, replacement))
    assert reason in pqtls("report", copy, "--rebuild", status=1).stdout
    cell = summary(copy)[CELL]
    assert (cell["outcome"], cell["server_bytes"], cell["connect_ms_p50"]) == ("failed", "", "")


def test_plain_compose_up_makes_one_handshake_and_ends(image):
    compose = [*ensure_engine().compose, "--project-name", "pqtls-test-demo"]
    try:
        done = subprocess.run(
            [*compose, "up"], cwd=ROOT, capture_output=True, text=True, timeout=120
        )
        states = json.loads(docker("inspect", "pqtls-demo-client", "pqtls-demo-server"))
    finally:
        subprocess.run([*compose, "down"], cwd=ROOT, capture_output=True, check=True)
    for said in ("Signature type: falcon1024", "Verification: OK", "MLKEM768", "200 OK"):
        assert said.lower() in done.stdout.lower(), done.stdout
    for state in states:
        assert state["State"]["ExitCode"] == 0
        assert state["HostConfig"]["CapDrop"] == ["ALL"]
        assert not state["HostConfig"]["PortBindings"]
        assert not state["Mounts"]


def test_the_demo_takes_a_root_whose_base64_spells_end(image):
    # One root in 60 does by chance. These bytes do it at each of base64's three alignments.
    word = (base64.b64decode("END" * 8) + b"\0") * 3
    script = f"""
        openssl() {{
            [ "$1" != req ] || set -- "$@" -addext 1.2.3.4=DER:{word.hex()}
            command openssl "$@"
        }}
        export -f openssl
        pqtls-demo server & pqtls-demo client && grep ENDEND /tmp/pqtls-server/root.crt
    """
    alone = ("run", "--rm", "--network=none", "--add-host=server:127.0.0.1", "--user=nobody")
    said = docker(*alone, image, "bash", "-c", script).decode()
    assert "Verification: OK" in said
    assert "200 OK" in said


def test_the_image_has_no_compiler_and_nothing_of_the_host(image):
    script = "command -v cc gcc clang cargo rustc; find / -xdev -name 'host-ca*' 2>/dev/null; true"
    assert docker("run", "--rm", "--network=none", image, "sh", "-c", script) == b""
