"""`pqtls audit` against real servers and faulty proxies, which tests/support/audit/ sets up."""

import csv
import io
import re
import ssl
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate

import pytest

from pqtls.testbed.engine.toolbox import open_toolbox, pack
from pqtls.testbed.experiments.audit.checklist import checklist
from pqtls.testbed.experiments.audit.connection import open_connector
from pqtls.testbed.experiments.audit.quic.checklist import quic_checklist
from pqtls.testbed.experiments.audit.runner import ask_an_address
from pqtls.testbed.scenario.scenario import OwnServer
from tests.conftest import ROOT
from tests.support.audit.servers import NAME, PORTS, serve_with_module
from tests.support.audit.servers import servers as start_servers
from tests.support.product import pqtls
from tests.support.terminal import on_terminal, unfolded

pytestmark = [pytest.mark.slow, pytest.mark.untimed]

# These must pass every check.
SOUND = ("nginx", "go", "rustls", "sound", "client-order", "two-chains", "udp-silent")
# Over QUIC, a chain with ML-DSA is always over the amplification limit.
MLDSA_IS_OVER = {"quic_mldsa": "^Estimate.*mldsa44 makes .* in 2 round trips"}
# The checks that warn. None fails.
IMPERFECT = {
    "quic": MLDSA_IS_OVER,
    "udp-sound": MLDSA_IS_OVER,
    "quic-retry": {"quic_handshake": "sends a Retry", "quic_mldsa": "no limit after the Retry"},
    "quic-twin": {
        "quic_certificate": "another certificate than TCP.*verifies",
        "quic_mldsa": "pad their first flight: to 3,600 bytes for mldsa44",
    },
    "quic-long-chain": {
        "quic_flight": "limit for a one-datagram hello, which.*compression.*to 2,400 bytes",
        "quic_mldsa": "shorten the chain",
    },
    "forgetful": {"resumption": "did not take it back"},
    "mutual": {"resumption": "demands a client certificate"},
    "twin-on-split": dict.fromkeys(
        ("large_hello", "split_segments", "split_records", "split_pause"), "another certificate"
    ),
}
# All the checks that fail, each with the words that name the fault.
FAULTY = {
    "silent-split": {
        "large_hello": "no answer.*The cause is the split",
        "split_segments": "split over TCP segments got no answer",
        "split_pause": "Mend split_segments",
    },
    "silent": {"tls13": "Even a small hello got no answer"},
    "black-hole": {
        "large_hello": "The cause is the size of the packets",
        "path_mtu": "MTU black hole.*never acknowledged",
    },
    "black-hole-back": {
        "large_hello": "The cause is the size of the packets",
        "path_mtu": "MTU black hole.*on the way back",
    },
    "reset-large": {"large_hello": "TCP reset. The cause is the size of the hello"},
    "reset-hybrid": {"large_hello": "TCP reset. The cause is the group"},
    "default-on-split": {
        "large_hello": "wrong certificate, for 'default.test'.*The cause is the split",
        "split_segments": "wrong certificate, for 'default.test'",
        "split_pause": "wrong certificate",
    },
    "one-record": {"split_records": "two TLS records made the server hang up"},
    "impatient": {"split_pause": "pause of 1 s.*hang up.*wait several seconds"},
    "no-pq": {"pq_groups": "No post-quantum group", "browser_offer": "gets x25519, which is not"},
    "prefers-classical": {"browser_offer": "gets x25519, which is not post-quantum"},
    "pq-only": {"classical_client": "handshake failure", "browser_offer": "handshake failure"},
    "mldsa": {"classical_client": "handshake failure.*Serve an ECDSA or RSA chain"},
    "signed-by-mldsa": {"classical_client": "cannot verify the leaf"},
    "tls-1.2": {
        "tls13": "only TLS 1.2",
        "pq_groups": "No post-quantum group",
        "browser_offer": "not post-quantum",
    },
    "not-tls": {"tls13": "OpenSSL rejects.*speaks TLS"},
    "closed": {"tls13": "Connection refused"},
    "udp-first-initial": {"quic_large_hello": "in 2 datagrams got .* The cause is the split"},
    "quic-no-pq": {
        "quic_browser": "secp256r1.*HelloRetryRequest. Over TCP it gets X25519MLKEM768.*lacks"
    },
    "quic-prefers-classical": {"quic_browser": "gets x25519.*does not prefer it"},
    "quic-default": {"quic_certificate": "another certificate than TCP.*for 'default.test'"},
    "only-quic": {"tls13": "Connection refused"},
    "only-quic-mldsa": {
        "tls13": "Connection refused",
        "quic_handshake": "no post-quantum algorithm was refused",
    },
}
# These go through the command, the slowest first. The others share one container, in which the
# program is built with sanitizers.
BY_COMMAND = (
    *("silent-split", "black-hole", "reset-large", "default-on-split", "no-pq"),
    *("nginx", "go", "rustls", "sound", "twin-on-split", "quic", "only-quic"),
)
BUILD = "tar -x --no-overwrite-dir && make -C images SANITIZE=1 BUILD=/tmp/bin >&2"


@pytest.fixture(scope="module")
def servers(image, tmp_path_factory):
    with start_servers(image, tmp_path_factory.mktemp("audit")) as started:
        yield started


@pytest.fixture(scope="module")
def addresses(servers, stack_images):
    ports = enumerate(("go", "rustls"), max(PORTS.values()) + 1)
    others = {stack: serve_with_module(servers, stack, port) for port, stack in ports}
    return others | {name: servers.address(name) for name in PORTS}


def audit(servers, address, *more, name=NAME, status=0):
    trust = ("--server-name", name, "--ca", servers.files / "roots.pem")
    return pqtls("audit", address, *trust, *more, status=status)


def by_command(servers, address, status):
    """Each check with its verdict and its detail, and what the command said beside them."""
    done = audit(servers, address, "--csv", status=status)
    heading, *lines = csv.reader(io.StringIO(done.stdout))
    assert heading == ["check", "verdict", "detail"]
    return lines, done.stderr


def with_sanitizers(servers, node, name):
    """A sanitizer's report ends the program with a status that `connect` raises."""
    node.run("mkdir", name)
    node = node.behind("env", "-C", name, "PATH=/tmp/bin:/usr/bin")
    server = OwnServer(servers.ip, PORTS[name], NAME, (servers.files / "roots.pem").read_bytes())
    with open_connector(node, server) as connector:
        _, replies, over_quic = ask_an_address(connector, [servers.ip])
    results = checklist(replies, NAME) | quic_checklist(over_quic, replies, NAME)
    return [(check, each.verdict, each.detail) for check, each in results.items()], ""


@pytest.fixture(scope="module")
def audits(servers, addresses, checks_image):
    """Several at a time, since a silent server costs time-outs."""
    paths = [ROOT / "images/Makefile", ROOT / "images/meter/clock.h", *ROOT.glob("images/audit/*")]
    paths += ROOT.glob("images/quic/*")
    sources = pack({str(path.relative_to(ROOT)): path.read_bytes() for path in paths})
    options = (f"--network={servers.network}", "--workdir=/tmp")
    with (
        open_toolbox(checks_image, options=options) as toolbox,
        ThreadPoolExecutor(4) as commands,
        ThreadPoolExecutor(4) as others,
    ):
        started = {
            name: commands.submit(by_command, servers, addresses[name], int(name in FAULTY))
            for name in BY_COMMAND
        }
        toolbox.node.run("sh", "-c", BUILD, stdin=sources)
        yield started | {
            name: others.submit(with_sanitizers, servers, toolbox.node, name)
            for name in (*FAULTY, *SOUND, *IMPERFECT)
            if name not in started
        }


def details(audits, name, verdict=None):
    lines, _ = audits[name].result()
    return {check: detail for check, given, detail in lines if verdict in (None, given)}


def assert_named(found, expected):
    assert set(found) == set(expected), found
    for check, words in expected.items():
        assert re.search(words, found[check]), found[check]


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_server_passes_every_check(audits, name):
    assert details(audits, name, "pass") == details(audits, name)
    assert "gets X25519MLKEM768, with no retry" in details(audits, name)["browser_offer"]


@pytest.mark.parametrize("name", FAULTY)
def test_each_fault_is_named_and_no_other(audits, name):
    assert_named(details(audits, name, "fail"), FAULTY[name])


@pytest.mark.parametrize("name", IMPERFECT)
def test_a_doubt_is_a_warning_with_exit_status_0(audits, name):
    assert_named(details(audits, name, "warn"), IMPERFECT[name])
    assert not details(audits, name, "fail")


def test_every_audit_has_the_documented_checks_and_a_remedy_wherever_one_is_due(audits):
    documented = re.findall(r"(?m)^\| `(\w{5,})` \|", (ROOT / "docs/guides/audit.md").read_text())
    for name, done in audits.items():
        assert list(details(audits, name)) == documented
        for _, verdict, detail in done.result()[0]:
            assert ("Remedy: " in detail) == (verdict != "pass")


@pytest.mark.parametrize("name", ["silent", "closed", "not-tls"])
def test_nothing_passes_without_a_handshake(audits, name):
    assert details(audits, name, "pass") == {}


def test_a_split_is_not_passed_on_the_word_of_a_small_hello(audits):
    unsure = {"split_segments", "split_records", "split_pause", "path_mtu", "browser_offer"}
    assert unsure <= set(details(audits, "reset-large", "warn"))


def test_the_groups_are_those_that_the_server_was_given(audits):
    found = details(audits, "client-order")
    assert found["pq_groups"] == (
        "Takes X25519MLKEM768, SecP256r1MLKEM768. "
        "Refuses mlkem512, mlkem768, mlkem1024, SecP384r1MLKEM1024."
    )
    assert "the one that the client lists first" in found["preference"]
    assert "prefers X25519MLKEM768 in either order" in details(audits, "nginx")["preference"]
    assert "prefers x25519" in details(audits, "prefers-classical", "warn")["preference"]
    assert details(audits, "pq-only", "pass")["pq_groups"].startswith("Takes mlkem1024. ")
    assert "no session ticket" in details(audits, "pq-only", "warn")["resumption"]


def test_the_server_sees_the_stated_connections_and_a_browsers_hello(audits, servers):
    _, said = audits["sound"].result()
    hellos = servers.hellos("sound")
    assert "at most 18 TCP and 4 QUIC connections" in said
    assert f"from {len(hellos)} TCP and 1 QUIC connection." in said
    assert len(hellos) == 15
    # Chromium's 1,973 bytes in two segments: whole, cut, in two records, and with a pause.
    assert hellos[1:5] == [(1973, 1, 2), (1973, 1, 2), (1978, 2, 2), (1973, 1, 2)]


def number(pattern, text):
    return float(re.search(pattern, text)[1].replace(",", ""))


def test_the_chain_has_its_files_size_and_the_estimate_that_of_a_real_mldsa_chain(audits, servers):
    ends = "-----END CERTIFICATE-----\n"
    today, real = (details(audits, name)["chain"] for name in ("nginx", "mldsa"))
    for text, file in ((today, "shop-chain.crt"), (real, "mldsa-chain.crt")):
        blocks = (servers.files / file).read_text().split(ends)[:-1]
        # RFC 8446, 4.4.2: 8 bytes of header, and 5 around each certificate.
        size = 8 + sum(5 + len(ssl.PEM_cert_to_DER_cert(block + ends)) for block in blocks)
        assert text.startswith(f"Measured: 2 certificates in {size:,} bytes.")
    estimate = details(audits, "nginx")["chain_mldsa"]
    assert estimate.startswith("Estimate")
    for estimated, measured in (
        (r"chain of (\S+) kB", r"in (\S+) bytes"),
        (r"and (\S+) kB", r"sends (\S+)"),
    ):
        assert 1000 * number(estimated, estimate) == pytest.approx(number(measured, real), abs=100)


def test_of_two_chains_the_one_that_a_browser_gets_is_measured(audits):
    alone, both = (details(audits, name)["chain"] for name in ("nginx", "two-chains"))
    assert both.partition(" With")[0] == alone.partition(" With")[0]


def test_a_server_without_quic_is_told_so(audits):
    assert "the UDP port is closed" in details(audits, "nginx")["quic_handshake"]
    assert "the UDP port was silent" in details(audits, "udp-silent")["quic_handshake"]


def test_a_silent_udp_port_gets_one_connection(audits, servers):
    audits["udp-silent"].result()
    assert len(servers.datagrams("udp-silent")) == 1


def test_quic_is_compared_with_tcp_or_else_judged_alone(audits):
    both, alone = (details(audits, name, "pass") for name in ("quic", "only-quic"))
    assert "gets X25519MLKEM768, as over TCP, with no" in both["quic_browser"]
    assert "gets X25519MLKEM768, with no" in alone["quic_browser"]
    assert set(alone) == {check for check in both if check.startswith("quic_")}
    assert "from 1 TCP and 2 QUIC connections" in audits["only-quic"].result()[1]


def test_the_flights_and_their_limits_are_those_that_a_proxy_saw(audits, servers):
    line = details(audits, "udp-sound")["quic_flight"].replace(",", "")
    said = [
        tuple(map(int, pair)) for pair in re.findall(r"(\d+) bytes with a limit of (\d+)", line)
    ]
    assert [limit for _, limit in said] == [3 * 1200, 3 * 2400]
    for (size, limit), datagrams in zip(said, servers.datagrams("udp-sound"), strict=True):
        hello = [each for sender, each in datagrams if sender == "client"]
        answer = [each for sender, each in datagrams if sender == "server"]
        assert limit // 3 in accumulate(hello)
        # A session ticket may follow the flight.
        assert size in [pytest.approx(total, abs=60) for total in accumulate(answer)]


def test_the_estimate_over_quic_is_the_flight_of_a_real_mldsa_chain(audits):
    real = details(audits, "only-quic-mldsa", "warn")["quic_flight"]
    estimate = number(r"mldsa44 makes (\S+) kB", details(audits, "quic")["quic_mldsa"])
    assert 1000 * estimate == pytest.approx(number(r"datagrams: (\S+)", real), abs=150)
    assert "over the amplification limit for a browser's hello" in real


def test_an_audit_fits_a_terminal(servers):
    trust = ("--server-name", NAME, "--ca", servers.files / "roots.pem")
    shown = on_terminal("audit", servers.address("quic-long-chain"), *trust)
    assert re.search(r"warn quic_mldsa Estimate.* shorten the chain", unfolded(shown))


def test_a_wrong_name_fails_one_line_of_the_table(servers):
    done = audit(servers, f"https://{servers.address('nginx')}/", name="other.test", status=1)
    (failed,) = (line for line in done.stdout.splitlines() if not line.startswith("pass"))
    assert re.match(r"fail +certificate +The certificate for 'shop.test' .*--server-name", failed)
