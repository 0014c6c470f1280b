"""Users' files become the text that was typed, however they were saved."""

import io
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.inspect.key_log import Secrets
from pqtls.analysis.model.user_files import read_at_most, to_text

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
WESTERN = ["é", "Zürich", "São Paulo", "50 µs ± 2 °C", "– “x” …", "€", "ÅÄÖ", "\u00a0", "=" * 60]
OTHER = ["Łódź", "Ελλάδα", "Проверка связи", "東京の試験", "🚀🚀", "→ ≤ ×", "coding: latin-1"]
BODIES = ["kem: x25519", '{"n": 1}', "client: a\nserver: b\n", "CLIENT_RANDOM " + "5f" * 32]


@st.composite
def files(draw, words):
    line = st.builds("{}{}".format, st.sampled_from(["#", "# ", "name: "]), st.sampled_from(words))
    lines = draw(
        st.permutations([draw(st.sampled_from(BODIES)), *draw(st.lists(line, max_size=3))])
    )
    return draw(st.sampled_from(["\n", "\r\n"])).join(lines)


@settings(max_examples=500)
@given(files(WESTERN + OTHER), st.sampled_from(UNICODE))
def test_unicode_is_never_misread(text, encoding):
    assert to_text(text.encode(encoding)) == text


@settings(max_examples=200)
@given(files(WESTERN))
def test_the_western_code_page_of_windows_is_read(text):
    assert to_text(text.encode("cp1252")) == text


@pytest.mark.parametrize(
    ("comment", "encoding"), [("Łódź", "cp1250"), ("Проверка", "cp1251"), ("東京の試験", "cp932")]
)
def test_a_comment_in_another_code_page_harms_no_other_line(comment, encoding):
    assert to_text(f"# {comment}\nkem: x25519".encode(encoding)).endswith("\nkem: x25519")


def test_text_among_binary_bytes_survives():
    assert "\nkem: x25519\n" in to_text(random.Random(1).randbytes(500) + b"\nkem: x25519\n\0\0\0")


def test_a_file_is_read_up_to_its_limit_and_no_further(tmp_path):
    (path := tmp_path / "file").write_bytes(bytes(2048))
    assert read_at_most(path, 2048, "a list", "Shorten it.") == bytes(2048)
    with path.open("r+b") as file:
        file.truncate(1 << 40)  # Sparse, and more than memory holds.
    with pytest.raises(PqtlsError, match=r"over the limit of 2 KiB for a list\. Shorten it\."):
        read_at_most(path, 2048, "a list", "Shorten it.")


@pytest.mark.parametrize("first", [*UNICODE, "utf-32-le"])
@pytest.mark.parametrize("appended", ["ascii", "utf-16"])
def test_a_key_log_keeps_every_secret_whatever_appended_to_it(first, appended):
    one, other = (f"CLIENT_RANDOM {byte * 32} {'a0' * 48}\n" for byte in ("5f", "6e"))
    content = one.encode(first) + other.encode(appended) + bytes(4000)
    secrets = Secrets({"5f" * 32, "6e" * 32})
    secrets.read(io.BytesIO(content), "The key log")
    assert secrets.for_tshark().decode() == one + other
