"""The arm64 image runs on a Raspberry Pi's CPU, and talks to the x86-64 one."""

import itertools
import json
import shutil
import statistics
from dataclasses import dataclass
from pathlib import Path

import pytest

from pqtls.analysis.model.algorithms import shipped_catalogue
from pqtls.analysis.model.cell import Cell
from pqtls.testbed.engine.images.arch import ensure_runs
from pqtls.testbed.engine.images.image import ensure_image
from pqtls.testbed.link import Network
from tests.conftest import ROOT, cannot_run
from tests.support.arm64 import binaries, pi4
from tests.support.link.behaviour import both_ways
from tests.support.link.handshakes import handshaker
from tests.support.product import docker, pqtls, rows
from tests.support.provider.container import Container, container
from tests.support.vm.machine import machine

pytestmark = [pytest.mark.slow, pytest.mark.untimed]

TABLE = [row for row in rows(ROOT / "scenarios/algorithms.csv") if not row["unsupported"]]
PI5_PAGE_BYTES = 16384
LARGEST_PAGE_BYTES = 65536  # Of any arm64 kernel.
PI4 = ("/tmp/pi4", "-cpu", "cortex-a72")


def one_of_each_family(kind):
    """The first row of each family, for each library that runs it, alone and in a hybrid."""
    chosen = {}
    for row in TABLE:
        if row["kind"] == kind:
            chosen.setdefault((row["family"], row["source"]), row)
    if kind == "sig":  # UOV's plain keys make larger certificates than s_client takes.
        chosen["uov", "provider"] = next(row for row in TABLE if row["name"] == "OV_Is_pkc")
    hybrid = next(row for row in TABLE if row["kind"] == kind and row["classical"])
    return list({row["name"]: row for row in (*chosen.values(), hybrid)}.values())


KEMS, SIGS = one_of_each_family("kem"), one_of_each_family("sig")
PAIRS = list(
    itertools.islice(
        zip(itertools.cycle(KEMS), itertools.cycle(SIGS), strict=False), max(len(KEMS), len(SIGS))
    )
)


@dataclass(frozen=True)
class End:
    box: Container
    cpu: tuple[str, ...] = ()

    def openssl(self, *arguments, stdin=b""):
        return self.box.run(*self.cpu, "/usr/bin/openssl", *arguments, stdin=stdin)

    def write(self, name, content):
        self.box.run("dd", f"of={name}", "status=none", stdin=content)


@pytest.fixture(scope="module")
def arm64_bench(arm64_image):
    """The bench's image: the lab's, with more programs and all of liboqs."""
    return ensure_image("bench", "arm64").tag


@pytest.fixture(scope="module")
def ends(arm64_image):
    """An x86-64 container and an arm64 one on a Pi 4's CPU, which share a loopback interface."""
    if not (qemu := shutil.which("qemu-aarch64-static")):
        cannot_run("qemu-user-static is not installed")
    ensure_runs(amd64_image := ensure_image(arch="amd64").tag, "amd64")
    with (
        container(amd64_image, "--platform=linux/amd64") as x86,
        container(arm64_image, "--platform=linux/arm64", network=f"container:{x86.id}") as arm,
    ):
        End(arm).write(PI4[0], pi4.without_crypto(Path(qemu)))
        arm.run("chmod", "+x", PI4[0])
        yield {"amd64": End(x86), "arm64": End(arm, PI4)}


@pytest.fixture
def binutils():
    if not shutil.which(binaries.OBJDUMP):
        cannot_run("binutils-aarch64-linux-gnu is not installed")


@pytest.fixture(scope="module")
def elves(arm64_bench):
    return dict(binaries.elf_files(arm64_bench))


def test_both_images_have_the_same_sources_and_their_own_architecture(arm64_image, ends):
    assert pqtls("images", "--arch", "aarch64").stdout.split() == [arm64_image]
    arm64, amd64 = ensure_image(arch="arm64"), ensure_image(arch="x86_64")
    assert arm64.sources == amd64.sources
    for image, arch in ((arm64, "arm64"), (amd64, "amd64")):
        assert json.loads(docker("image", "inspect", image.id))[0]["Architecture"] == arch


def test_every_program_is_for_arm64_and_loads_with_any_page_size(elves):
    assert {"/usr/sbin/nginx", "/usr/local/lib/pqtls/bundled.so"} <= set(elves)
    assert {binaries.machine_of(elf) for elf in elves.values()} == {binaries.EM_AARCH64}
    limits = {path: binaries.largest_page_bytes(elf) for path, elf in elves.items()}
    assert [path for path, limit in limits.items() if limit < LARGEST_PAGE_BYTES] == []


@pytest.mark.usefixtures("binutils")
def test_what_we_compile_holds_no_instruction_that_a_pi_4_lacks(elves, tmp_path):
    ours = [path for path in elves if path.startswith("/usr/local/")]
    assert any("liboqs" in path for path in ours)
    found = {path: binaries.instructions_missing_on_pi4(elves[path], tmp_path) for path in ours}
    assert not any(found.values()), found
    # The search does find them where they are: in OpenSSL, which asks the CPU first.
    libcrypto = elves["/usr/lib/aarch64-linux-gnu/libcrypto.so.3"]
    in_openssl = binaries.instructions_missing_on_pi4(libcrypto, tmp_path)
    assert {"aese", "sha256h", "pmull", "eor3"} <= set(in_openssl)


# OPENSSL_armcap overrides what OpenSSL has learnt of the CPU: 1 is NEON, 4 AES and 16 SHA-256.
@pytest.mark.parametrize(
    ("armcap", "command"),
    [(1 + 4, f"enc -aes-128-ecb -K {'0' * 32}"), (1 + 16, "dgst -sha256")],
    ids=["aes", "sha"],
)
def test_the_emulated_pi_4_really_lacks_the_instructions(ends, armcap, command):
    arm = ends["arm64"]
    argv = ("/usr/bin/openssl", *command.split())
    forced = ("env", f"OPENSSL_armcap={armcap}")
    expected = ends["amd64"].box.run(*argv, stdin=b"text")
    assert arm.box.run(*PI4, *argv, stdin=b"text") == expected
    assert arm.box.run(*forced, *argv, stdin=b"text") == expected  # QEMU's own Cortex-A72.
    assert b"Illegal instruction" in arm.box.attempt(*forced, *PI4, *argv, stdin=b"text").stderr


@pytest.mark.usefixtures("binutils")
def test_the_neon_code_runs_only_where_the_cpu_announces_neon(ends, tmp_path):
    arm = ends["arm64"]
    arm.write("featureless.so", binaries.library_that_hides_cpu_features(tmp_path))

    def executed(*options):
        trace = ("-d", "in_asm", "-D", "trace", *options)
        End(arm.box, (*PI4, *trace)).openssl("genpkey", "-algorithm", "falcon512")
        return binaries.vector_instructions_in(arm.box.run("cat", "trace").decode(), tmp_path)

    # Only Falcon's NEON code has this vector instruction.
    assert "fmla" in executed()
    assert "fmla" not in executed("-E", "LD_PRELOAD=/tmp/featureless.so")


def serve(end, first_port):
    """Starts nginx with a port and a new key for each pair, and returns the certificates."""
    sites, certificates = [], []
    for port, (kem, sig) in enumerate(PAIRS, first_port):
        option = ("-pkeyopt", sig["key_option"]) if sig["key_option"] else ()
        new_key = ("-newkey", sig["key_type"] or sig["name"], *option, "-keyout", f"{port}.key")
        request = ("req", "-x509", "-quiet", "-noenc", "-subj", "/CN=server", *new_key)
        certificates.append(end.openssl(*request))
        end.write(f"{port}.crt", certificates[-1])
        sites.append(
            f"server {{ listen {port} ssl; ssl_ecdh_curve {kem['tls_name'] or kem['name']}; "
            f"ssl_certificate {port}.crt; ssl_certificate_key {port}.key; return 200; }}\n"
        )
    end.write("sites.conf", "".join(sites).encode())
    nginx = (*end.cpu, "/usr/sbin/nginx", "-p", "/tmp", "-c", "nginx.conf", "-e", "stderr")
    end.box.script('cp /usr/local/etc/pqtls/nginx.conf .; "$@" &>log || ! cat log', *nginx)
    return dict(enumerate(certificates, first_port))


@pytest.mark.parametrize(
    ("client", "server", "first_port"), [("arm64", "amd64", 4000), ("amd64", "arm64", 5000)]
)
def test_every_family_completes_between_a_pi_4_and_x86(ends, client, server, first_port):
    assert {row["family"] for pair in PAIRS for row in pair} == {row["family"] for row in TABLE}
    certificates = serve(ends[server], first_port)
    # Each port has one group and one key, so an answer proves both algorithms.
    for (port, certificate), (kem, sig) in zip(certificates.items(), PAIRS, strict=True):
        ends[client].write("root.crt", certificate)
        answer = ends[client].openssl(
            *("s_client", "-connect", f"127.0.0.1:{port}", "-quiet"),
            *("-groups", kem["tls_name"] or kem["name"]),
            *("-sigalgs", sig["tls_name"] or sig["name"]),
            *("-CAfile", "root.crt", "-check_ss_sig", "-verify_return_error"),
            stdin=b"GET / HTTP/1.0\r\n\r\n",
        )
        assert answer.startswith(b"HTTP/1.1 200"), (kem["name"], sig["name"])


@pytest.fixture(scope="module")
def nodes(arm64_bench):
    with machine(arm64_bench) as booted:
        yield booted


def test_the_whole_lab_runs_on_a_kernel_with_a_pi_5s_pages(image, nodes):
    """User-mode emulation has neither such pages nor what capture and shaping ask of a kernel."""
    kem, sig = shipped_catalogue()["kem"]["mlkem768"], shipped_catalogue()["sig"]["falcon1024"]
    cell = Cell(kem, sig, both_ways(delay_ms=50))
    with (
        handshaker(image, nodes, [cell]) as measure,
        Network(nodes.client, nodes.server, nodes.link, "emulator") as network,
    ):
        assert int(nodes.client.node.run("getconf", "PAGESIZE")) == PI5_PAGE_BYTES
        # As in a capture made with upstream oqs-provider.
        assert measure(network, cell, 1)["round_trips"].item() == 1


def test_the_benchmark_reads_cycles_and_instructions_from_the_kernel(nodes):
    """This machine's emulated counters and its clock all advance by one for each instruction."""
    job = ("kind=kem", "kem_liboqs=ML-KEM-768", "budget_ms=10")
    result = json.loads(nodes.client.node.run("pqtls-bench", *job))
    assert result["counters_error"] == ""
    assert result["extensions"]["ARM_NEON"]["granted"]
    for step in result["steps"]:
        (side,) = step["sides"]
        for column in ("cycles", "instructions"):
            shares = [count / ns for count, ns in zip(side[column], side["ns"], strict=True)]
            # The kernel's instructions take time too, and are not counted.
            assert 0.97 < statistics.median(shares) <= 1.001


def test_the_profiler_survives_a_long_profile(arm64_bench):
    job = ("kind=sig", "sig_liboqs=ML-DSA-87", "profile=1", "loop_ms=4000")
    with container(arm64_bench, "--platform=linux/arm64") as box:
        steps = json.loads(box.run("pqtls-bench", *job))["steps"]
    assert [step["loops"] > 0 for step in steps] == [True] * 3
