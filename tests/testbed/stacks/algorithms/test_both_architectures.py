"""A user's algorithms and module between two hosts, of which the server is an emulated arm64."""

import pytest

from pqtls.analysis.model.algorithms import shipped_catalogue
from pqtls.testbed.stacks.algorithms.own import read_own
from tests.support.product import docker, pqtls, summary
from tests.support.toy.folders import toy

pytestmark = pytest.mark.untimed


def test_they_are_compiled_for_each_end(two_hosts, compiler_image, arm64_image, tmp_path):
    client, server = (host.measured_address for host in (two_hosts.client, two_hosts.server))
    (hosts := tmp_path / "hosts.yaml").write_text(
        f"client: {{ssh: pi@pi-client, address: {client}}}\n"
        f"server: {{ssh: pi@pi-server, address: {server}, arch: arm64}}\n"
    )
    # Any module will do, so long as the hosts are asked what it declares.
    legacy = ("--network=none", arm64_image, "sh", "-c", "cat /usr/lib/*/*/legacy.so")
    (module := tmp_path / "arm64.so").write_bytes(docker("run", "--rm", *legacy))
    kem, sig = toy(tmp_path / "kem"), toy(tmp_path / "sig", "-DSIGNATURE")
    own = ("--algorithm", kem, "--algorithm", sig)
    more = ("--server-provider", module, "--mode", "mutual", "-n", 2, "--hosts", hosts)
    pqtls("run", *own, *more, "--out", tmp_path / "out", env=two_hosts.env)
    (cell,) = summary(tmp_path / "out").values()
    assert (cell["kem"], cell["sig"], cell["outcome"]) == ("own_toykem", "own_toysig", "ok")
    assert (cell["emulated"], cell["certificate_verify_bytes"]) == ("1", str(8 + 203))


@pytest.mark.slow
def test_flags_may_be_for_a_pi_whatever_this_machine_is(compiler_image, tmp_path):
    toy(tmp_path / "pi", "-mcpu=cortex-a72", "-march=armv8-a+crc")
    (own,) = read_own(["pi"], tmp_path, shipped_catalogue())
    module = own.module("arm64")
    assert (module[:4], module[18]) == (b"\x7fELF", 183)  # The ELF header's EM_AARCH64.
