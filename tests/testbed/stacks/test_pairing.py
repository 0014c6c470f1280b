"""The rules for clients and servers that need no lab."""

import pytest

from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.scenario.resolver import resolve
from pqtls.testbed.stacks.pairing import overlaps, stack_obstacle

VERSIONS = {"go": "1.27.5", "rustls": "0.23.49", "chromium": "156.0.1-1", "openssl": "3.5.9-1"}
PLAIN = {"kem": "X25519MLKEM768", "sig": "mldsa44"}


def cell(**flags):
    (only,) = resolve(**PLAIN | flags).cells
    return only


def test_an_id_names_the_axis_and_leaves_the_defaults_out():
    cells = resolve(**PLAIN, client="OpenSSL,golang", server_stack="nginx,go").cells
    assert [each.id.removeprefix("X25519MLKEM768-mldsa44") for each in cells] == [
        *("", "+server-stack-go", "+client-go", "+client-go+server-stack-go")
    ]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({"client": "go", "kem": "mlkem768"}, "The client, Go 1.27.5, has no mlkem768"),
        ({"server_stack": "rustls", "sig": "falcon512"}, "server, rustls 0.23.49, has no falcon"),
        ({"client": "chromium", "sig": "ed25519"}, "Chromium 156.0.1, has no ed25519"),
        ({"client": "go", "chain": "leaf:falcon512"}, "has no falcon512"),
        ({"server_stack": "go", "mode": "mutual:ed448"}, "has no ed448"),
        ({"server_stack": "go", "cipher": "aes128ccm"}, "has no aes128ccm"),
        ({"server_stack": "go", "mode": "compressed"}, "the mode compressed"),
        ({"client": "go", "mode": "hello-retry"}, "always prefers X25519MLKEM768 to x25519"),
        ({"client": "rustls", "kem": "x25519", "mode": "hrr:X25519MLKEM768"}, "along with"),
        ({"client": "chromium", "mode": "hello-retry"}, "nothing to retry"),
        ({"client": "chromium", "kem": "secp384r1"}, "Use the mode hello-retry"),
        ({"kem": "default", "sig": "falcon512"}, "OpenSSL 3.5.9, as it ships, offers no falcon"),
        ({"kem": "default", "sig": "slhdsasha2128f"}, "offers no slhdsasha2128f"),
        ({"kem": "default", "chain": "leaf:falcon512"}, "offers no falcon512"),
        ({"kem": "default", "mode": "hello-retry"}, "changes the client's offer"),
    ],
)
def test_what_a_stack_lacks_is_named_with_its_version(flags, words):
    assert words in stack_obstacle(cell(**flags), VERSIONS)


@pytest.mark.parametrize(
    "flags",
    [
        {"server_stack": "go", "chain": "leaf:falcon512"},
        {"server_stack": "rustls", "mode": "hello-retry:frodo640aes"},
        {"client": "chromium", "kem": "default", "mode": "resumed"},
        {"kem": "default", "chain": "leaf:slhdsasha2128f"},
    ],
)
def test_a_stack_need_not_know_what_only_its_peer_uses(flags):
    assert stack_obstacle(cell(**flags), VERSIONS) == ""


def test_a_client_that_spends_its_ticket_or_its_socket_has_one_lane():
    assert overlaps(cell(client="go", mode="resumed")) and overlaps(cell(client="rustls"))
    assert not overlaps(cell(client="rustls", mode="resumed"))
    assert not overlaps(cell(client="chromium"))


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({"client": "firefox"}, "chromium"),
        ({"client": "go", "server": "localhost"}, "cannot be set for a server of your own"),
        ({"kem": "default", "server": "localhost"}, "pqtls audit"),
        ({"sig": "default"}, "Unknown signature"),
    ],
)
def test_bad_input_is_refused_with_a_remedy(flags, words):
    with pytest.raises(PqtlsError, match=words):
        cell(**flags)
