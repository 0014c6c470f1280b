"""A key log is read as a stream, and only the capture's own secrets are kept."""

import gzip
import io
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.inspect import key_log
from tests.support.decoding.captures import load

LINES = load("plain")[1].splitlines()
TEXT = b"\n".join(LINES) + b"\n"
RANDOM = LINES[0].split()[1].decode()


def lines_kept(path):
    (secrets := key_log.Secrets({RANDOM})).read_file(path)
    return sorted(secrets.for_tshark().splitlines())


def of_others(count):
    return b"".join(b"EXPORTER_SECRET %064x %096x\n" % (n, n + 1) for n in range(count))


@pytest.mark.parametrize("encoding", ["ascii", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("line_end", ["\r\n", "\r", " \n\n"])
def test_a_key_log_reads_alike_however_it_was_saved(encoding, line_end, tmp_path):
    content = TEXT.decode().replace("\n", line_end).encode(encoding)
    for saved in (content, gzip.compress(content)):
        (tmp_path / "keys").write_bytes(saved)
        assert lines_kept(tmp_path / "keys") == sorted(LINES)


@given(st.integers(250, 700), st.integers(0, 5), st.integers(0, 32))
def test_neither_a_chunks_end_nor_zeros_change_a_secret(chunk_bytes, others, zeros):
    content = of_others(others) + TEXT.replace(b"\n", b"00" * zeros + b"\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(key_log, "CHUNK_BYTES", chunk_bytes)
        (secrets := key_log.Secrets({RANDOM})).read(io.BytesIO(content), "It")
    assert secrets.for_tshark().splitlines() == LINES


@pytest.mark.parametrize(
    "change",
    [lambda s: s[:-5], lambda s: s + b"01", lambda s: b"# " + s, lambda s: s[:-96] + b"0" * 96],
    ids=["cut", "too long", "commented out", "only zeros"],
)
def test_what_is_no_secret_replaces_none(change, tmp_path):
    (tmp_path / "keys").write_bytes(TEXT + change(LINES[0][:-96] + b"a" * 96))
    assert lines_kept(tmp_path / "keys") == sorted(LINES)


def test_memory_does_not_grow_with_the_file(tmp_path):
    content = of_others(200_000) + TEXT
    (tmp_path / "keys").write_bytes(content)
    tracemalloc.start()
    try:
        assert lines_kept(tmp_path / "keys") == sorted(LINES)
        assert tracemalloc.get_traced_memory()[1] < len(content) / 2
    finally:
        tracemalloc.stop()


def test_a_file_past_the_limit_is_refused(tmp_path):
    with (tmp_path / "keys").open("wb") as file:
        file.truncate(2**30 + 1)
    with pytest.raises(PqtlsError, match="over the limit of 1 GiB"):
        lines_kept(tmp_path / "keys")


def test_the_limit_holds_for_what_is_unpacked_or_piped(tmp_path, monkeypatch):
    monkeypatch.setattr(key_log, "LIMIT_BYTES", 10_000)
    (tmp_path / "keys").write_bytes(gzip.compress(TEXT * 100))
    with pytest.raises(PqtlsError, match="over the limit"):
        lines_kept(tmp_path / "keys")
    with pytest.raises(PqtlsError, match="over the limit"):
        key_log.Secrets(()).read(io.BytesIO(TEXT * 100), "It")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"a" * (3 << 20), "a line of over 1 MiB"),
        (b"-----BEGIN CERTIFICATE-----\n", "holds no TLS secrets"),
        (gzip.compress(TEXT)[:-20], "Cannot read the key log"),
    ],
    ids=["one line", "another file", "cut gzip"],
)
def test_what_is_no_key_log_is_refused(content, words, tmp_path):
    (tmp_path / "keys").write_bytes(content)
    with pytest.raises(PqtlsError, match=words):
        lines_kept(tmp_path / "keys")
