"""The hosts file, and the pure parts of a run between hosts."""

import re
import shlex
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.why.known import known_links
from pqtls.testbed.scenario.files.document import LineError
from pqtls.testbed.scenario.files.hosts_file import parse_hosts, read_hosts
from pqtls.testbed.scenario.values.hosts import Destination, Host, Hosts, parse_destination
from pqtls.testbed.topology.two_hosts.addresses import address_beside
from pqtls.testbed.topology.two_hosts.changes import merging_offloads
from pqtls.testbed.topology.two_hosts.reroute import port_masks
from tests.conftest import ROOT
from tests.support.manifests import typed
from tests.support.product import pqtls

FULL = """\
client: pi@pi-a.local
server:
  ssh: pi@192.168.1.7:2222
  address: 10.0.0.2
  cores: [1, 2-3]
  cool_to: 55 °C
governor: Performance
cool_to: 60C
port: 9000
retry: 5min
"""


def read(folder, text):
    (folder / "hosts.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_hosts(str(folder / "hosts.yaml"))


@pytest.mark.parametrize("saved", [FULL, FULL.replace("\n", "\r\n").encode("utf-16")])
def test_a_hosts_own_setting_outranks_that_of_both(tmp_path, saved):
    server = Destination("192.168.1.7", "pi", 2222)
    assert read(tmp_path, saved) == Hosts(
        Host("client", Destination("pi-a.local", "pi"), governor="performance", cool_to_c=60),
        Host("server", server, "10.0.0.2", None, "performance", (1, 2, 3), 55),
        port=9000,
        retry_s=300,
    )


def test_the_short_form_means_the_same_as_a_file(tmp_path):
    hosts = read_hosts("local, pi@[fe80::1]:22")
    assert hosts == read(tmp_path, "client: local\nserver: ssh://pi@[fe80::1]:22\n")
    assert hosts.server.ssh.ssh_arguments == ("-p", "22", "--", "pi@fe80::1")


def test_the_manuals_files_are_valid(tmp_path):
    pages = "".join(
        (ROOT / "docs/guides" / name).read_text() for name in ("two-hosts.md", "devices.md")
    )
    examples = re.findall(r"```yaml\n(.*?)```", pages, re.DOTALL)
    assert {read(tmp_path, text).one_machine for text in examples} == {False, True}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "line 1: The file names no hosts"),
        ("client: a\n", "`server` is missing"),
        ("client:a\nserver:b\n", "a space after each colon"),
        ("client: a\nsever: b\n", "line 2: .*server"),
        ("client: a\nserver: b\naddress: 10.0.0.2\n", "line 3: `address` belongs under"),
        ("client: a\nserver: {address: 10.0.0.2}\n", "needs `ssh:`"),
        ("client: a\nserver: {ssh: b, address: 10.0.0.2/24}\n", "with no mask"),
        ("client: a\nserver: {ssh: b, address: 127.0.0.1}\n", "cannot reach 127.0.0.1"),
        ("client: a\nserver: b\nclient: c\n", "line 3: `client` is repeated"),
        ("client: a\nserver: a\n", "both a. Name two hosts"),
        ("client: a\nserver: b\nport: 22\n", "from 1024 to"),
        ("client: a\nserver: b\nretry: 60\n", "has no unit"),
        ("client: a\nserver: b\ncores: 3-1\n", "not a list of cores"),
        ("client: a\nserver: b\ngovernor: $(id)\n", "not a governor"),
        ("client: local\nserver: local\ncores: 1\n", "one-machine lab"),
    ],
)
def test_a_bad_file_gets_its_cause(tmp_path, text, words):
    with pytest.raises(PqtlsError, match=words):
        read(tmp_path, text)


@pytest.mark.parametrize(
    "name", ["-v", "-oPort=1", "pi@-v", "-l@pi", "a b", "a;true", "$(true)", "`true`", "%h", "a:0"]
)
def test_a_name_that_is_an_option_or_a_command_is_refused(name):
    with pytest.raises(PqtlsError, match="is not an SSH destination"):
        read_hosts(f"local,{name}")


@pytest.mark.parametrize("command", [("deploy",), ("doctor",), ("run", "quick")])
def test_each_command_refuses_such_a_name_before_it_does_anything(tmp_path, command):
    # With nothing on PATH, not even a mistake here could start ssh.
    said = pqtls(*command, "--hosts=local,-v", status=2, cwd=tmp_path, env={"PATH": ""}).stderr
    assert "is not an SSH destination" in said
    assert list(tmp_path.iterdir()) == []


@given(st.text(alphabet="ab1@:.-_[]/ ;$%'\"\n=é", max_size=12))
def test_whatever_is_taken_for_a_destination_is_a_plain_word(text):
    try:
        destination = parse_destination(text)
    except PqtlsError:
        return
    word = destination.ssh_arguments[-1]
    assert shlex.quote(word) == word
    assert not re.search(r"(^|@)-|%", word)
    assert parse_destination(str(destination)) == destination


@given(st.lists(st.sampled_from([*FULL.splitlines(), "client:", "  - x", "server: [a]", "retry:"])))
def test_any_file_is_read_or_refused_by_its_line(lines):
    try:
        assert parse_hosts("\n".join(lines)).client.role == "client"
    except LineError as error:
        assert 1 <= error.line <= len(lines) + 1


@given(first=st.integers(1024, 32000), count=st.integers(1, 300))
def test_the_filters_match_the_tests_ports_and_no_other(first, count):
    ports = range(first, first + count)
    matched = [
        port for value, mask in port_masks(ports) for port in range(value, value + 0x10000 - mask)
    ]
    assert matched == list(ports)
    assert all(value & mask == value for value, mask in port_masks(ports))


def test_only_offloads_that_are_on_and_can_be_changed_are_switched():
    listing = """Features for eth0:
tx-checksumming: on
tcp-segmentation-offload: on
\ttx-tcp-segmentation: on
\ttx-tcp-mangleid-segmentation: off
\ttx-tcp6-segmentation: off [requested on]
generic-segmentation-offload: on
generic-receive-offload: on
large-receive-offload: off [fixed]
rx-gro-hw: on [fixed]
"""
    assert merging_offloads(listing) == ["tx-tcp-segmentation", "gso", "gro"]


def test_ssh_over_ipv6_leads_to_the_same_interfaces_ipv4_address():
    def interface(kind, *addresses):
        families = ({"local": a, "family": "inet6" if ":" in a else "inet"} for a in addresses)
        return {"link_type": kind, "addr_info": list(families)}

    interfaces = [interface("loopback", "127.0.0.1"), interface("ether", "10.0.0.2", "fe80::1")]
    assert address_beside(interfaces, "fe80::1%eth0") == "10.0.0.2"
    assert address_beside(interfaces, "127.0.0.1") is None  # Through a tunnel.


@pytest.mark.parametrize(("server", "path_ms"), [("local", 0), ("pi-b", 30)])
def test_explanations_know_the_real_paths_round_trip(server, path_ms):
    manifest = typed({"hosts": {"server": {"name": server}}, "scenario": {"links": {"none": {}}}})
    manifest.calibration["none"] = [SimpleNamespace(bare_rtt_ms=30)]
    assert known_links(manifest)["none"].path_ms == path_ms
