"""Which files of a user's folder count, and which names and numbers an algorithm gets."""

import csv
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import shipped_catalogue
from pqtls.testbed.stacks.algorithms import own, sources
from pqtls.testbed.stacks.algorithms.declared import read_declared, with_declared
from pqtls.testbed.stacks.algorithms.sources import read_sources

FILES = {
    "api.h": '#include "tables.inc"\n',
    "tables.inc": '#include "more.data"\n',
    "more.data": "1\n",
    "kem.c": '#include "noise.c"\n/* int\nmain() is in the test. */\n',
    "noise.c": "",
    "sha3/keccak.S": "",
    "aes.c": "#ifdef SELF_TEST\nint main(void) {}\n#endif\n",
    "test/speed.c": "#ifndef N\n#endif\nint\nmain(int argc, char **argv) {}\n",
    "compile_flags.txt": "# From the Makefile\n-DK=3\n\n-mavx2  -O2\n",
}


def folder_of(folder, files, encode=str.encode):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(encode(text))
    return folder


def test_programs_and_included_files_are_not_compiled(tmp_path):
    found = read_sources(folder_of(tmp_path, FILES))
    assert found.units == ["aes.c", "kem.c", "sha3/keccak.S"]
    assert found.files.keys() == FILES.keys() - {"compile_flags.txt"}
    assert found.flags == "-DK=3 -mavx2 -O2"


def test_the_hash_is_that_of_the_sources_alone(tmp_path):
    def digest(name, files, *encode):
        return read_sources(folder_of(tmp_path / name, files, *encode)).sha256

    clean = digest("clean", FILES)
    assert digest("windows", FILES, lambda t: t.replace("\n", "\r\n").encode("utf-8-sig")) == clean
    litter = {"kem.o": "x", "KAT.rsp": "x", "._kem.c": "x", ".git/a.c": "x", "avx2/api.h": "x"}
    assert digest("built", FILES | litter) == clean
    for name in ("more.data", "kem.c", "compile_flags.txt"):
        assert digest(name, FILES | {name: FILES[name] + "-g"}) != clean
    assert digest("rated", FILES | {"META.yml": "claimed-nist-level: 5\n"}) != clean


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"kem.c": ""}, "has no api.h"),
        ({"avx2/api.h": "", "clean/api.h": ""}, "holds 2 implementations. Name one: "),
        ({"api.h/x": ""}, "has no api.h"),
        ({"api.h": "", "compile_flags.txt.txt": "-DK=3"}, "Rename it to compile_flags.txt."),
    ],
)
def test_a_folder_that_leaves_in_doubt_what_to_compile_is_refused(tmp_path, files, words):
    with pytest.raises(PqtlsError, match=words):
        read_sources(folder_of(tmp_path, files))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("level", [" 3", ' "3" # Á peu près', "\t'3' "])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_the_level_is_read_however_it_was_typed_and_saved(tmp_path, level, encoding, end):
    text = end.join(("name: Toy", f"claimed-nist-level:{level}", "length-public-key: 5"))
    (folder_of(tmp_path, {"api.h": ""}) / "META.yml").write_bytes(text.encode(encoding))
    assert read_sources(tmp_path).nist_level == 3


@pytest.mark.parametrize("level", ["9", "three", "3.5", ""])
def test_a_level_that_nist_does_not_have_is_refused(tmp_path, level):
    folder_of(tmp_path, {"api.h": "", "META.yml": f"claimed-nist-level: {level}\n"})
    with pytest.raises(PqtlsError, match=f"claims the NIST level '{level}'"):
        read_sources(tmp_path)


def test_a_folder_past_the_limits_is_refused(tmp_path, monkeypatch):
    folder_of(tmp_path, FILES)
    with (tmp_path / "big.h").open("wb") as file:
        file.truncate(sources.MAX_BYTES)
    with pytest.raises(PqtlsError, match="exceed 64 MB"):
        read_sources(tmp_path)
    monkeypatch.setattr(sources, "MAX_FILES", 5)
    with pytest.raises(PqtlsError, match="over 5 files"):
        read_sources(tmp_path)


@pytest.mark.parametrize(
    ("text", "words"),
    [("none", "does not exist"), ("a;b=x", "cannot name an algorithm"), ("", "empty")],
)
def test_a_bad_folder_or_name_is_refused_before_any_container(tmp_path, text, words):
    with pytest.raises(PqtlsError, match=words):
        own.read_own([text], tmp_path, shipped_catalogue())


NAMES = st.lists(
    st.text("abc012", min_size=1, max_size=27).map("own_".__add__), max_size=16, unique=True
)


@given(NAMES, st.sampled_from(["kem", "sig"]))
def test_sixteen_algorithms_get_private_numbers_that_nobody_else_has(reference, names, kind):
    with (reference / "code-points.csv").open() as file:
        taken = {int(r["code_point"], 16) for r in csv.DictReader(file) if r["kind"] == kind}
    taken |= {row.code_point for row in shipped_catalogue()[kind].values()}
    numbers = []
    for name in names:
        rows = own._rows(name, kind, sources.Sources(Path(), {}, "api.h", "", None), numbers)
        numbers += [row.code_point for row in rows]
        assert max(len(row.tls_name) for row in rows) < 40  # libssl's TLS_MAX_SIGSTRING_LEN.
    assert len(set(numbers)) == len(numbers)
    assert taken.isdisjoint(numbers)
    assert all(0xFE00 <= number <= 0xFEFF for number in numbers)  # RFC 8446, 4.2.3 and 4.2.7.


def test_every_name_of_every_oqs_provider_has_a_family_and_a_level(reference):
    with (reference / "code-points.csv").open() as file:
        upstream = list(csv.DictReader(file))
    lines = [f"{r['kind']}\t{r['name']}\t{int(r['code_point'], 16)}\tT\t" for r in upstream]
    listing = "\n".join(["provider\tslot\tOQS\t1\t", "a stray line", *lines]).encode()
    known = with_declared(shipped_catalogue(), [read_declared(listing)])
    found = [known[row["kind"]][row["name"]] for row in upstream]
    assert [row.name for row in found if row.family == "unknown" or not row.nist_level] == []
    assert known["sig"]["p384_snova2455"].nist_level == 3
    assert known.status_of_half(known["sig"]["p256_dilithium2"]) == "superseded"


def test_flags_count_beside_an_api_h_in_a_folder_below(tmp_path):
    files = {"ref/api.h": "", "ref/compile_flags.txt": "-DK=4", "compile_flags.txt": "-O2"}
    assert read_sources(folder_of(tmp_path, files)).flags == "-O2 -DK=4"


def test_a_file_that_only_a_test_or_a_comment_includes_is_compiled(tmp_path):
    files = {"api.h": "", "ntt.c": "", "poly.c": '/*\n#include "ntt.c"\n*/\n'}
    files["test/t.c"] = '#include "../ntt.c"\nint main(void) {}\n'
    assert read_sources(folder_of(tmp_path, files)).units == ["ntt.c", "poly.c"]


def test_a_binary_table_keeps_its_bytes(tmp_path):
    files = {"api.h": "", "table.S": '.incbin "table.bin"\n', "table.bin": "\1\r\n\2"}
    assert read_sources(folder_of(tmp_path, files)).files["table.bin"] == b"\1\r\n\2"


@pytest.mark.parametrize(
    ("text", "words"),
    [("~nouser/x", "does not exist"), ("n=~nouser", "not exist"), ("n=", "empty")],
)
def test_a_folder_that_is_none_is_bad_input(tmp_path, text, words):
    with pytest.raises(PqtlsError, match=words):
        own.read_own([text], tmp_path, shipped_catalogue())


def test_a_name_that_openssl_has_under_another_number_is_not_passed_over_silently(capsys):
    listing = (
        b"provider\tdefault\t\t3.5\t\nkem\tX25519MLKEM768\t4588\tX25519MLKEM768\t\n"
        b"provider\tslot\tOld\t1\t\nkem\tx25519_mlkem768\t12214\tx25519_mlkem768\t\n"
    )
    with_declared(shipped_catalogue(), [read_declared(listing)])
    assert "(0x2fb6) is left out" in " ".join(capsys.readouterr().err.split())
