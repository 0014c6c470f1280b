"""The C client, the meter and the pulse under ASan and UBSan, against s_server and nginx."""

import csv
import io
import json
import subprocess
from collections import Counter

import pytest

from pqtls.testbed.engine.toolbox import unpack
from tests.conftest import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.untimed]

BODY_BYTES = 40_000  # As in exercise.sh.
SETUP = {"group": "mlkem768", "sigalg": "mldsa44", "root": "root.crt", "host_name": "server"}
SETUP |= {"port": 4433, "path": "/body", "body_bytes": BODY_BYTES}
TURN = {"warmups": 1, "count": 4, "timeout_us": 10**7}
CELLS = [
    ({}, [{}]),
    ({}, [{"count": 40, "lanes": 8, "gap_us": 2000, "patience_us": 3000, "seed": 7}]),
    ({"port": 4434}, [{"count": 1}, {}, {}]),
    ({"port": 4434}, [{"failures": 2}]),
    ({"port": 4435, "group": "nosuchgroup"}, [{}, {}]),
    ({"host_name": "elsewhere"}, [{}]),
    ({"resumed": 1}, [{"count": 2}, {"warmups": 0, "count": 6, "lanes": 4, "gap_us": 2000}]),
    ({"identity": "identity.pem", "client_sigalg": "mldsa44", "port": 4436}, [{}]),
    ({"group": "x25519:mlkem768", "suite": "TLS_AES_128_GCM_SHA256", "compressed": 1}, [{}]),
    ({"resumed": 1, "early_data": 1}, [{}]),
    ({"body_bytes": BODY_BYTES + 1}, [{}]),
    ({"body_bytes": 1}, [{}]),
    ({"resumed": 1, "port": 4434}, [{}]),
    ({"reply": 1}, [{}]),
    ({}, [{"needed": 2, "limit_us": 1}, {"warmups": 0, "limit_us": 1}]),
]
QUIC = {"quic": 1, "port": 4437}
# Each with the stage at which it fails, and why.
OVER_QUIC = [
    ({}, {"count": 20, "lanes": 8, "gap_us": 2000}, "", ""),
    ({"padding_bytes": 12_000}, {"lossy": 1}, "", ""),
    ({"port": 4438, "padding_bytes": 3600}, {}, "", ""),
    ({"resumed": 1}, {}, "", ""),
    ({"reply": 1, "group": "x25519:mlkem768"}, {}, "", ""),
    ({"port": 4434}, {}, "udp", "Connection refused"),
    ({"host_name": "elsewhere"}, {}, "verify", "hostname mismatch"),
    ({"group": "x25519"}, {}, "handshake", "alert handshake failure"),
    ({"path": "/absent"}, {}, "http", "HTTP/3 404"),
    ({"body_bytes": 1}, {}, "body", "the response is not of the size that was asked"),
]
FIRST_OVER_QUIC = len(CELLS)
CELLS += [(QUIC | setup, [turn]) for setup, turn, _, _ in OVER_QUIC]


def order(word, fields):
    return "\t".join([word, *(f"{name}={value}" for name, value in fields.items())]) + "\n"


@pytest.fixture(scope="module")
def files(checks_image):
    orders = [order("setup", SETUP | setup) for setup, _ in CELLS]
    for number, (_, turns) in enumerate(CELLS):
        orders += [order("turn", TURN | {"setup": number, "cell": number} | own) for own in turns]
        orders.append(order("go", {"interface": "lo", "limit_us": 10**9}))
    command = ["docker", "run", "--rm", "-i", "--network=none", "-v", f"{ROOT}:/project:ro"]
    command += [checks_image, "bash", "/project/tests/support/client/exercise.sh"]
    plan = "".join([*orders, "end\n"]).encode()
    done = subprocess.run(command, input=plan, capture_output=True, timeout=300)
    assert done.returncode == 0, done.stderr.decode()
    return {name: file.read().decode() for name, file in unpack(io.BytesIO(done.stdout))}


@pytest.fixture(scope="module")
def result(files):
    return list(csv.DictReader(files["client.csv"].splitlines())), json.loads(files["client.json"])


def test_only_another_servers_http_status_is_recorded(result):
    assert {row["http_status"] for row in of_batch(result, 13)} == {"200"}
    assert {row["http_status"] for row in of_batch(result, 0)} == {""}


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
    assert failures(3) == [("tcp", "Connection refused")]
    assert [row["gave_up"] for row in of_batch(result, 2) + of_batch(result, 3)] == list("0011")
    assert [stage for stage, _ in failures(4)] == ["setup"]
    assert failures(5) == [("verify", "hostname mismatch")] * 3
    assert failures(9) == [("ticket", "the server's ticket allows no early data")]
    assert failures(10) == [("body", "the server closed the connection")] * 3
    assert failures(11) == [("body", "the response is longer than was asked")] * 3
    assert failures(12) == [("ticket", "Connection refused")]
    assert of_batch(result, 12)[0]["warmup"] == "1"


def test_over_quic_each_case_ends_as_it_must_and_the_meter_books_it(result, files):
    served = {row[0]: int(row[1]) for row in csv.reader(files["server.csv"].split())}
    for number, (_, _, stage, error) in enumerate(OVER_QUIC, FIRST_OVER_QUIC):
        rows = of_batch(result, number)
        assert {(row["stage"], row["error"]) for row in rows} == {(stage, error)}
        assert stage or all(served[row["client_port"]] > 0 for row in rows)


def test_each_mode_moves_its_own_bytes(result):
    full, resumed, mutual, retried = (of_batch(result, number) for number in (0, 6, 7, 8))
    assert [row["error"] for row in resumed + mutual + retried] == [""] * (9 + 5 + 5)
    assert all(int(row["received_bytes"]) < 1088 + 1312 for row in resumed)
    assert all(int(row["sent_bytes"]) > 1184 + 1312 + 2 * 2420 for row in mutual)
    assert int(retried[0]["sent_bytes"]) > int(full[0]["sent_bytes"]) + 100
    assert 0 < int(full[0]["response_bytes"]) - BODY_BYTES < 100


def test_a_cell_whose_time_is_up_makes_only_the_attempts_that_it_needs(result):
    assert [row["warmup"] for row in of_batch(result, 14)] == ["1", "0", "0"]


def test_of_a_foreign_server_only_the_handshakes_secrets_are_logged(result, files):
    foreign = of_batch(result, 13)
    labels = Counter(line.split()[0] for line in files["keys.log"].splitlines())
    hidden = labels["SERVER_HANDSHAKE_TRAFFIC_SECRET"] - labels["SERVER_TRAFFIC_SECRET_0"]
    # Those to the wrong host never finish.
    others = (5, FIRST_OVER_QUIC + 4, FIRST_OVER_QUIC + 6)
    assert hidden == len(foreign) + sum(len(of_batch(result, number)) for number in others)
    for row in foreign:
        # Two tickets come first, each in a record that adds 22 bytes: RFC 8446, section 5.2.
        tickets_bytes = int(row["ticket_bytes"]) + 2 * 22
        assert int(row["response_from"]) == int(row["received_bytes"]) + tickets_bytes


def test_the_meter_books_each_connections_cpu_time(result, files):
    served = {row[0]: list(map(int, row[1:])) for row in csv.reader(files["server.csv"].split())}
    for row in of_batch(result, 0)[1:]:
        cpu_ns, flight_ns, response_ns, *_, yardstick_ns = served[row["client_port"]]
        assert 0 < flight_ns < response_ns < cpu_ns
        assert min(yardstick_ns, int(row["yardstick_ns"])) > 0


def test_the_pulse_reports_a_pause_with_its_length(files):
    assert max(float(line.split()[1]) for line in files["pauses.txt"].splitlines()) > 0.85
