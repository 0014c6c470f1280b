"""The C client under ASan and UBSan, against OpenSSL's own server."""

import csv
import json
import subprocess

import pytest
from conftest import ROOT

BODY_BYTES = 40_000  # As in exercise.sh.


def batch(group="mlkem768", host="server", port=4433, count=4, lanes=1, gap_us=0, **options):
    fields = (group, "mldsa44", "root.crt", host, port, 1, count, 1, 10**8, lanes, gap_us, 10**7, 0)
    options = {"path": "/body", "body_bytes": BODY_BYTES} | options
    return "\t".join([*map(str, fields), *(f"{k}={v}" for k, v in options.items())]) + "\n"


@pytest.fixture(scope="module")
def result(checks_image):
    plan = [
        batch(),
        batch(count=40, lanes=8, gap_us=2000),
        batch(port=4434),
        batch(port=4434),
        batch(port=4435, group="nosuchgroup"),
        batch(host="elsewhere", cell=1),
        batch(resumed=1, count=8, lanes=4, gap_us=2000),
        batch(identity="identity.pem", client_sigalg="mldsa44", port=4436),
        batch(group="x25519:mlkem768", suite="TLS_AES_128_GCM_SHA256", compressed=1),
        batch(resumed=1, early_data=1, cell=2),
        batch(body_bytes=BODY_BYTES + 1, cell=3),
        batch(body_bytes=1, cell=4),
        batch(resumed=1, port=4434, cell=5),
    ]
    command = ["docker", "run", "--rm", "-i", "--network=none", "-v", f"{ROOT}:/project:ro"]
    command += [checks_image, "bash", "/project/tests/client/exercise.sh"]
    done = subprocess.run(command, input="".join(plan), capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    *table, totals = done.stdout.splitlines()
    return list(csv.DictReader(table)), json.loads(totals)


def of_batch(result, number):
    return [row for row in result[0] if row["batch"] == str(number)]


def test_every_attempt_is_recorded_and_captured(result):
    assert [row["warmup"] for row in of_batch(result, 0)] == ["1", "0", "0", "0", "0"]
    good = of_batch(result, 0) + of_batch(result, 1)
    assert [row["error"] for row in good] == [""] * 46
    # FIPS 203 and 204: a ciphertext, a public key and two signatures.
    assert all(int(row["received_bytes"]) > 1088 + 1312 + 2 * 2420 for row in good)
    assert result[1]["packets"] > 46 * 6
    assert result[1]["dropped"] == 0


def test_ports_wrap_round_and_none_is_used_twice(result):
    ports = [int(row["client_port"]) for row in result[0] if row["client_port"]]
    assert (min(ports), max(ports), len(set(ports))) == (10240, 30719, len(ports))


def test_failures_say_their_stage_and_end_their_cell(result):
    def failures(number):
        return [(row["stage"], row["error"]) for row in of_batch(result, number)]

    assert failures(2) == [("tcp", "Connection refused")] * 3
    assert failures(3) == []
    assert [stage for stage, _ in failures(4)] == ["setup"]
    assert failures(5) == [("verify", "hostname mismatch")] * 3
    assert failures(9) == [("ticket", "the server's ticket allows no early data")]
    assert failures(10) == [("body", "the server closed the connection")] * 3
    assert failures(11) == [("body", "the response is longer than was asked")] * 3
    assert failures(12) == [("ticket", "Connection refused")]


def test_each_mode_moves_its_own_bytes(result):
    full, resumed, mutual, retried = (of_batch(result, number) for number in (0, 6, 7, 8))
    assert [row["error"] for row in resumed + mutual + retried] == [""] * (9 + 5 + 5)
    assert all(int(row["received_bytes"]) < 1088 + 1312 for row in resumed)
    assert all(int(row["sent_bytes"]) > 1184 + 1312 + 2 * 2420 for row in mutual)
    assert int(retried[0]["sent_bytes"]) > int(full[0]["sent_bytes"]) + 100
    assert 0 < int(full[0]["response_bytes"]) - BODY_BYTES < 100
