"""What a repeat takes from a stored run, what it asks for, and what it refuses. No Docker."""

import json
import shutil
from dataclasses import replace
from functools import reduce
from operator import getitem

import pytest

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import Algorithm, shipped_catalogue
from pqtls.analysis.store.manifest_file import read_manifest
from pqtls.certs import pem
from pqtls.testbed.cli import capacity as capacity_command
from pqtls.testbed.cli import run as run_command
from pqtls.testbed.experiments.bench.repeat import repeated_bench
from pqtls.testbed.experiments.repeat import differences, needs
from pqtls.testbed.experiments.repeat.original import find_original
from pqtls.testbed.scenario.bench_flags import BenchFlags
from pqtls.testbed.stacks.algorithms.sources import read_sources
from tests.conftest import ROOT
from tests.support.command import pqtls
from tests.support.product import manifest, rows
from tests.support.toy.folders import toy

RUNS = ROOT / "tests/fixtures/runs"
LINK = "rtt=20ms,loss=2%"  # That of `format-1`.


@pytest.fixture
def asked(monkeypatch):
    """Runs a command up to where it would measure, and gives what it would measure with."""
    calls = []
    monkeypatch.setattr(run_command, "measure", lambda *given: calls.append(given) or True)
    monkeypatch.setattr(capacity_command, "capacity", lambda *given: calls.append(given) or True)

    def ask(*arguments, **options):
        pqtls(*arguments, **options)
        return calls.pop()

    return ask


def edited(tmp_path, run, changes, file="run.json"):
    """A copy of a stored run. Each key of `changes` is a path into its manifest."""
    folder = shutil.copytree(RUNS / run, tmp_path / "stored", ignore=shutil.ignore_patterns("0*"))
    data = json.loads((folder / file).read_text())
    for (*path, key), value in changes.items():
        reduce(getitem, path, data)[key] = value
    (folder / file).write_text(json.dumps(data))
    return folder


@pytest.mark.parametrize(
    "run", ["format-1", "format-1-modes", "format-1-response", "format-1-shard-1", "format-2"]
)
def test_a_repeat_has_the_stored_scenario_seed_and_shard(asked, run):
    scenario, cells, shard, *_ = asked("run", RUNS / run)
    stored = read_manifest(RUNS / run)
    assert (scenario.note, scenario.seed, shard) == (stored.scenario, stored.seed, stored.shard)
    assert [cell.id for cell in cells] == [r["cell_id"] for r in rows(RUNS / run / "summary.csv")]


def test_a_link_is_as_stored_though_its_name_now_means_another(asked, tmp_path):
    folder = edited(tmp_path, "format-1", {})
    (folder / "run.json").write_text((folder / "run.json").read_text().replace(LINK, "leo"))
    link = asked("run", folder)[1][0].link
    assert (link.name, link.rtt_ms, link.up.loss_percent, link.up.burst_ms) == ("leo", 20, 2, None)


def test_the_runs_own_values_hold_unless_a_flag_replaces_them(asked, tmp_path):
    changes = {("scenario", "lanes"): 2, ("scenario", "timeout_s"): 9.5, ("deadline_s",): 0.25}
    changes |= {("expect",): ["server_bytes<=8kB"], ("finished",): None}
    folder = edited(tmp_path, "format-1-shard-1", changes)
    kept = asked("run", folder / "run.json")[0]
    assert (kept.lanes, kept.timeout_s, kept.deadline_s) == (2, 9.5, 0.25)
    assert kept.expect == ("server_bytes<=8kB",)
    flags = ("-n", 50, "--seed", 9, "--shard", "1/1", "--expect", "none")
    changed, cells, *_, original = asked("run", folder, *flags)
    assert (changed.sampling.n, changed.seed, changed.expect, len(cells)) == (50, 9, (), 4)
    assert set(original.note.flags) == set(flags[::2])
    assert "only its own cells' certificates" in original.note.differences[0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("run", "format-1", "--link", "4g", "--kem", "x448"), "does not take --kem, --link."),
        (("run", "format-1", "--server", "localhost"), "does not take --server."),
        (("run", "format-1", "--out", "format-2/../format-1"), "needs a folder of its own"),
        (("run", "format-1-bench"), "pqtls bench format-1-bench --out NEW"),
        (("capacity", "format-1"), "has no capacity run to repeat"),
        (("capacity", "format-2-capacity", "--resumed", "5%"), "does not take --resumed."),
        (("bench", "format-2-chip", "--kem", "x25519"), "does not take --kem."),
        (("run", "format-1-two-hosts"), "--hosts, because it ran on pi-client, pi-server."),
        (("bench", "format-1-bench"), "--hosts, because it ran on pi-client"),
        (("run", "--loss", "1%", "--rtt=50ms"), "Write `--link loss=1%,rtt=50ms`"),
    ],
)
def test_what_is_no_repeat_is_refused_with_its_remedy(arguments, message):
    assert message in pqtls(*arguments, cwd=RUNS, status=2).stderr


def test_another_run_in_the_new_folder_is_not_taken_for_the_repeat(tmp_path):
    copy = shutil.copytree(RUNS / "format-2", tmp_path / "copy")
    said = pqtls("run", RUNS / "format-2", "--out", copy, status=2).stderr
    assert "are no repeat of" in said
    assert manifest(copy) == manifest(RUNS / "format-2")


def test_a_shipped_scenario_goes_before_a_folder_of_its_name(asked, tmp_path):
    edited(tmp_path, "format-1", {}).rename(tmp_path / "quick")
    assert asked("run", "quick", "--out", "quick", cwd=tmp_path)[0].name == "quick"
    assert asked("run", "quick/run.json", cwd=tmp_path)[0].name == "stored"


def test_all_that_a_folder_cannot_hold_is_asked_for_at_once(tmp_path):
    ids = ["own_toy-ecdsap256+own:shop", "x25519-ed448+mutual:ed448+client-chain-own:a+b@c"]
    changes = {("scenario", "cells"): ids, ("scenario", "own_client_chains"): {"own:a+b@c": "0"}}
    changes |= {("providers", "client", "sha256"): "ab" * 32, ("hosts", "server", "name"): "far"}
    said = pqtls("run", edited(tmp_path, "format-1-own-chain", changes), status=2).stderr
    flags = [line.split()[1].strip("`,") for line in said.splitlines()[1:]]
    assert flags == [
        *("--hosts", "--provider", "--server-provider"),
        *("--algorithm", "--chain", "--client-chain"),
    ]
    assert "own_toy" in said
    assert "own:a+b@c" in said


def test_a_server_is_measured_only_where_the_user_names_it_again(asked):
    run = RUNS / "format-1-own-server"
    said = pqtls("run", run, status=2).stderr
    assert "- --server HOST:PORT" in said
    assert "- --ca FILE" in said
    roots = run / "evidence/trusted-roots.crt"
    scenario, *_, original = asked("run", run, "--server", "localhost:4430", "--ca", roots)
    assert (scenario.server.address, scenario.server.name) == ("localhost:4430", "shop.test")
    assert scenario.sampling.n == 3
    assert original.note.differences == ("The server has another address.",)


def test_an_own_chain_is_known_by_its_certificates(asked, tmp_path):
    def chain_of(run, name, *positions):
        kept = RUNS / run / "evidence/certificates"
        parts = (min(kept.glob(f"*-{position}.crt")).read_bytes() for position in positions)
        (tmp_path / name).write_bytes(b"".join(parts) + pem.encode("PRIVATE KEY", b"unused"))
        return "--chain", tmp_path / name, "--chain-root", min(kept.glob("*-root.crt"))

    run = RUNS / "format-1-own-chain"
    same = chain_of(run.name, "renamed.pem", "leaf", "intermediate")
    scenario, *_, original = asked("run", run, *same)
    assert (scenario.note, original.note.differences) == (read_manifest(run).scenario, ())
    renewed = chain_of("format-1-two-hosts", "new.pem", "leaf")
    _, cells, *_, original = asked("run", run, *renewed)
    assert [cell.id for cell in cells] == ["x25519-ecdsap256+own:shop"]
    assert "own:shop has other certificates" in original.note.differences[0]
    assert "no place for --chain own:new" in pqtls("run", run, *renewed, *same, status=2).stderr
    other = chain_of("format-1-response", "shop.pem", "leaf")
    assert "has a leaf for ed25519" in pqtls("run", run, *other, status=2).stderr


def test_own_sources_are_known_by_their_hash(tmp_path):
    same, changed = toy(tmp_path / "same"), toy(tmp_path / "changed", "-O1")
    row = Algorithm("kem", "own_mine", source="own", sources_sha256=read_sources(same).sha256)
    stored = replace(read_manifest(RUNS / "format-2"), algorithms=[row])
    named = needs.as_named_before([str(same), str(changed)], stored, ["own_mine"])
    assert named == [f"own_mine={same}", str(changed)]
    needs.check_sources(shipped_catalogue().with_rows([row]), stored, ["own_mine"])
    other = replace(row, sources_sha256=read_sources(changed).sha256)
    with pytest.raises(PqtlsError, match="No --algorithm has the sources that own_mine had"):
        needs.check_sources(shipped_catalogue().with_rows([other]), stored, ["own_mine"])


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (("scenario", "sampling", "n"), 10**8, "400,000,000 handshakes"),
        (("scenario", "sampling", "budget_s"), -1, "budget: '-1s' is negative"),
        (("scenario", "lanes"), 65, "lanes: '65' is not a whole number from 1 to 64"),
        (("scenario", "timeout_s"), 1e9, "from 1ms to 24h"),
        (("scenario", "name"), "a\x1bb", "control character"),
        (("seed",), -1, "seed: '-1' is negative"),
        (("shard",), "3/2", "I from 1 to N"),
        (("expect",), ["colour=red"], "has no column 'colour'"),
        (("scenario", "links", LINK, "congestion"), "no such", "Unknown congestion control"),
        (("scenario", "links", LINK, "up", "loss_percent"), 100, "lets no packet through"),
        (("scenario", "links", LINK, "up", "mtu_bytes"), 20, "from 576 to 9000"),
        (("scenario", "links", LINK, "name"), "other", "contradict"),
        (("cells", 0, "chain"), "./chain.pem", "Unknown chain"),
        (("cells", 0, "chain"), "own:x", "no fingerprint of the chain"),
        (("cells", 0, "kem"), "all", "Unknown KEM 'all'"),
        (("cells", 0, "cipher"), "all", "cannot be made again"),
        (("cells", 0, "response_bytes"), 10**9, "over the limit of 16MiB"),
        (("scenario", "cells", 0), "x25519-ed25519@gone", "lacks the link"),
        (("scenario", "cells", 0), "", "is no cell's id"),
    ],
)
def test_a_stored_value_passes_the_checks_of_a_typed_one(tmp_path, path, value, message):
    folder = edited(tmp_path, "format-1", {path: value})
    assert message in pqtls("run", folder, "--out", tmp_path / "new", status=2).stderr
    assert not (tmp_path / "new").exists()


def test_each_difference_of_the_environment_is_named_once():
    original = find_original(RUNS / "format-2", "run", None)
    old = original.manifest
    assert differences.of_environment(original, old) == []
    host = replace(old.hosts["client"], cpu="Another CPU", cpus=64)
    new = replace(
        old,
        versions=old.versions | {"openssl": "4.0", "go": "1.25"},
        packages=old.packages | {"openssl": "4.0", "libc6": "9"},
        hosts={"client": host, "server": host},
    )
    assert differences.of_environment(original, new) == [
        "OpenSSL was 3.5.10-1~deb13u1, and is 4.0.",
        f"The CPU was {old.hosts['client'].cpu}, and is Another CPU.",
        "The number of cores was 2, and is 64.",
        "The image has another version of 1 other package.",
    ]
    far = replace(old, hosts=old.hosts | {"server": replace(host, name="far", cpu="")})
    assert differences.of_environment(original, far) == [
        "The run was on one machine, and is between two hosts.",
        "The server's number of cores was 2, and is 64.",
    ]


def test_a_capacity_run_keeps_its_cells_and_settings(asked, tmp_path):
    changes = {("capacity", "p99_ms"): 70.5, ("fleet", "resumed_share"): 0.07}
    changes[("expect",)] = ["handshakes_per_s>=10"]
    folder = edited(tmp_path, "format-2-capacity", changes, "capacity/capacity.json")
    stored = json.loads((folder / "capacity/capacity.json").read_text())
    scenario, settings, fleet, *_ = asked("capacity", folder / "capacity", "--budget", "3s")
    assert [cell.id for cell in scenario.cells] == stored["scenario"]["cells"]
    assert vars(settings) == stored["capacity"] | {"budget_s": 3}
    assert (scenario.seed, scenario.expect) == (stored["seed"], ("handshakes_per_s>=10",))
    assert fleet[1] == "7%"


@pytest.mark.parametrize("run", ["format-2", "format-2-chip", "format-1-bench"])
def test_a_bench_gets_the_jobs_of_its_evidence(run):
    hosts = None if run == "format-2-chip" else "local"
    parts = repeated_bench(find_original(RUNS / run, "bench", None), BenchFlags(), hosts)
    lines = map(json.loads, (RUNS / run / "bench/evidence.jsonl").read_text().splitlines())
    keys = ("kind", "kem", "sig", "aead", "implementation", "profiled")
    stored = {(*map(line["subject"].get, keys), line["budget_s"]) for line in lines}
    tasks = [task for part in parts for task in part.plan.tasks]
    planned = {(*map(vars(task.subject).get, keys), task.budget_s) for task in tasks}
    assert planned == {job for job in stored if job[0] != "idle"}
    notes = json.loads((RUNS / run / "bench/bench.json").read_text())["hosts"]
    chips = {name: vars(chip) for part in parts for name, chip in part.chips.items()}
    assert chips == {name: host["chip"] for name, host in notes.items() if host.get("chip")}


def test_a_stored_chip_and_job_pass_the_checks_of_typed_ones(tmp_path):
    changes = {("hosts", "rp2040,ram=48KiB", "chip", "flags"): "-O2 --version"}
    folder = edited(tmp_path, "format-2-chip", changes, "bench/bench.json")
    assert "no option for GCC's code generation" in pqtls("bench", folder, status=2).stderr
    shutil.copy(RUNS / "format-2-chip/bench/bench.json", folder / "bench")
    evidence = folder / "bench/evidence.jsonl"
    evidence.write_text(evidence.read_text().replace('"pqclean"', '"other"'))
    assert "cannot measure its job" in pqtls("bench", folder, status=2).stderr
