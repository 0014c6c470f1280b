"""The expected names are those of FIPS 203 to 205, the RFCs and the submissions."""

import pytest

from pqtls.analysis.model.algorithms import shipped_catalogue
from pqtls.analysis.model.published_names import published, published_family
from pqtls.testbed.scenario.values.names import find_algorithm


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("mlkem768", "ML-KEM-768"),
        ("mldsa44", "ML-DSA-44"),
        ("slhdsashake192s", "SLH-DSA-SHAKE-192s"),
        ("falcon1024", "Falcon-1024"),
        ("x25519", "X25519"),
        ("ed448", "Ed448"),
        ("ecdsap256", "ECDSA P-256"),
        ("X25519MLKEM768", "X25519MLKEM768"),
        ("p384_mlkem768", "P-384 + ML-KEM-768"),
        ("rsa3072_falcon512", "RSA-3072 + Falcon-512"),
        ("mceliece348864f", "Classic McEliece 348864f"),
        ("my_kem", "my_kem"),
    ],
)
def test_an_algorithm_has_its_published_name(name, expected):
    assert published(name) == expected


def test_every_published_name_can_be_typed_and_means_its_algorithm():
    catalogue = shipped_catalogue()
    for row in catalogue:
        assert find_algorithm(catalogue, row.kind, published(row.name)) == row


def test_a_family_goes_by_its_published_name_and_a_users_own_stays():
    names = {"mlkem": "ML-KEM", "ntruprime": "NTRU Prime", "sphincs": "SPHINCS+", "mine": "mine"}
    assert {family: published_family(family) for family in names} == names
    assert all(published_family(row.family) != row.family for row in shipped_catalogue())
