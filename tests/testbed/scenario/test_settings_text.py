"""Modes, chains, cipher suites and response sizes as users write them, rightly and wrongly."""

import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import shipped_catalogue
from pqtls.analysis.model.axes import size_name
from pqtls.testbed.scenario.resolver import resolve
from pqtls.testbed.scenario.values.settings import read_setting
from tests.conftest import ROOT


def suffixes(file=None, **flags):
    cells = resolve(file, **{"kem": "x25519", "sig": "ed25519"} | flags).cells
    return [cell.id.removeprefix("x25519-") for cell in cells]


def test_axes_at_their_default_leave_the_id_as_it_was():
    flags = {"mode": ["Full"], "chain": ["leaf"], "cipher": "AES-256-GCM", "response": "none"}
    assert suffixes(**flags) == ["ed25519"]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ({"mode": ["mTLS:Falcon-512", "0-RTT, hrr"]}, "mutual:falcon512 early-data hello-retry"),
        ({"mode": ["mutual"], "client_sig": "ed448,ML-DSA-44"}, "mutual:ed448 mutual:mldsa44"),
        ({"chain": ["Web:RSA-2048,intermediate"]}, "web:rsa2048 intermediate"),
        ({"cipher": "TLS_AES_128_GCM_SHA256,chacha20-poly1305"}, "aes128gcm chacha20"),
        ({"response": "1.5 MB, 64KiB,500, 100kB, 100000"}, "1500kB 64KiB 500B 100kB"),
        ({"mode": ["resumed"], "chain": ["web"], "response": "1kB"}, "resumed+web+1kB"),
    ],
)
def test_each_spelling_gives_its_cell(flags, expected):
    assert suffixes(**flags) == [f"ed25519+{name}" for name in expected.split()]


def test_a_chain_that_names_its_leaf_gives_the_signature():
    chain = "leaf:rsa2048:falcon512"
    assert suffixes(sig=None, chain=[chain]) == ["falcon512+leaf:rsa2048"]
    assert suffixes(Path("quick"), sig=None, chain=[chain]) == ["falcon512+leaf:rsa2048"]
    assert suffixes(sig="ed448,ed25519", chain=[chain, "leaf"]) == [
        *("falcon512+leaf:rsa2048", "ed448", "ed25519")
    ]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({"mode": ["resumed:ed448"]}, "takes no algorithm"),
        ({"mode": ["mutual:mlkem768"]}, "is a KEM"),
        ({"mode": ["mutual:CROSSrsdp256fast"]}, "cannot run"),
        ({"client_sig": "ed448"}, "for the mode `mutual`"),
        ({"chain": ["intermedate"]}, "Did you mean intermediate"),
        ({"chain": ["leaf:ed448:ed448:ed448"]}, "has only: root, leaf"),
        ({"chain": ["leaf:ed448:ed448"]}, "the chain's leaf is ed448"),
        ({"chain": ["absent.pem"]}, "Cannot read absent.pem"),
        ({"chain_key": "key.pem"}, "exactly one --chain FILE"),
        ({"cipher": "rc4"}, "Unknown cipher suite"),
        ({"response": "1Mb"}, "not a size in bytes"),
        ({"response": "1,500"}, "comma"),
        ({"response": "17MiB"}, "over the limit"),
        ({"response": "-1"}, "--response"),
    ],
)
def test_a_mistake_is_named(flags, words):
    with pytest.raises(PqtlsError, match=re.escape(words)):
        suffixes(**flags)


def test_a_space_after_a_modes_colon_is_named_with_its_line(tmp_path):
    (tmp_path / "s.yaml").write_text("modes:\n  - full\n  - mutual: ed448\n")
    with pytest.raises(PqtlsError, match=r"line 3: .*Write 'mutual:ed448'"):
        suffixes(tmp_path / "s.yaml")


def test_the_manuals_example_has_its_cells(tmp_path):
    (example,) = re.findall(
        r"```yaml\n(.*?)```", (ROOT / "docs/guides/modes.md").read_text(), re.DOTALL
    )
    (tmp_path / "s.yaml").write_text(example)
    found = suffixes(tmp_path / "s.yaml")
    assert (len(found), found[7]) == (12, "ed25519+mutual:falcon512+chacha20+100kB")


@given(st.integers(0, 16_000).flatmap(lambda n: st.sampled_from([n, n * 1000, n * 1024])))
def test_a_sizes_name_reads_back_as_that_size(size_bytes):
    assert read_setting("response_bytes", shipped_catalogue(), size_name(size_bytes)) == (
        size_bytes,
    )


@given(
    st.sampled_from(["mode", "chain", "cipher", "response", "client_sig"]),
    st.lists(
        st.sampled_from(["web", "mutual", "ed448", *":,+./~ 1\0", "kB", "e9", "all"]), max_size=6
    ),
)
def test_any_text_gives_cells_or_a_message(flag, pieces):
    text = "".join(pieces)
    try:
        found = suffixes(**{flag: text})
    except PqtlsError:
        return
    assert len(set(found)) == len(found) > 0
