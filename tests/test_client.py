"""The C client under ASan and UBSan, against OpenSSL's own server."""

import csv
import json
import subprocess

import pytest
from conftest import ROOT


def batch(group="mlkem768", host="server", port=4433, count=4, lanes=1, gap_us=0, timeout_us=10**7):
    fields = (group, "mldsa44", "root.crt", host, port, 1, count, 1, 10**8, lanes, gap_us)
    return "\t".join(map(str, (*fields, timeout_us, 0))) + "\n"


@pytest.fixture(scope="module")
def result(checks_image):
    plan = [
        batch(),
        batch(count=40, lanes=8, gap_us=2000),
        batch(port=4434),
        batch(port=4434),
        batch(port=4435, group="nosuchgroup"),
        batch(host="elsewhere"),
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
