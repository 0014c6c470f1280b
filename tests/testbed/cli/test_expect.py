"""`pqtls run --expect` in the lab, and `pqtls check` on what it stored."""

import re

import pytest

from tests.support.command import pqtls as here
from tests.support.product import manifest, pqtls, summary

pytestmark = pytest.mark.untimed

RULE = "round_trips<=1"


def command(sig, out):
    cells = ("--kem", "X25519MLKEM768", "--sig", sig, "--chain", "leaf", "--link", "rtt=50ms")
    return "run", *cells, "-n", 5, "--out", out


def test_one_round_trip_is_enough_for_mldsa44(image, tmp_path):
    met = f"Met by 1 cell: {RULE}."
    assert met in pqtls(*command("mldsa44", tmp_path), "--expect", RULE).stderr
    assert met in here("check", tmp_path, "--expect", RULE).stderr
    assert met in here("check", tmp_path).stderr


def test_mldsa87_misses_it_until_the_rule_is_changed(image, tmp_path):
    miss = re.compile(rf"X25519MLKEM768-mldsa87@rtt=50ms +{RULE} +2\n")
    run = command("mldsa87", tmp_path)
    assert miss.search(pqtls(*run, "--expect", RULE, status=1).stdout)
    assert miss.search(here("check", tmp_path, "--expect", RULE, status=1).stdout)
    assert miss.search(here("check", tmp_path, status=1).stdout)
    measured = summary(tmp_path)
    # A command that only resumes must not drop the gate.
    assert miss.search(pqtls(*run, status=1).stdout)
    pqtls(*run, "--expect", "round_trips<=2")
    assert manifest(tmp_path)["expect"] == ["round_trips<=2"]
    assert summary(tmp_path) == measured
    here("check", tmp_path)
