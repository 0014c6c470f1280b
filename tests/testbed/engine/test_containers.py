"""A run's containers: they start in the background, and nothing of them stays."""

import subprocess
import sys
from dataclasses import replace

import pytest

from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.engine import compose
from pqtls.testbed.engine.containers import RUN_LABEL, Containers, clear_leftovers
from pqtls.testbed.engine.toolbox import new_run_id
from tests.support.product import docker, remains_of

ENDS = ("client", "server")


@pytest.fixture
def run_id(image, monkeypatch):
    """That of the next Containers."""
    chosen = new_run_id()
    monkeypatch.setattr(compose, "new_run_id", lambda: chosen)
    return chosen


def test_containers_can_start_before_the_slow_libraries_load():
    script = (
        "import sys, pqtls.testbed.cli.main, pqtls.testbed.cli.run, "
        "pqtls.testbed.engine.containers; "
        "print(*{'numpy', 'pandas', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).split() == []


def test_the_lab_goes_first_and_the_toolbox_works_on(run_id):
    compose.load_ahead()
    with Containers(ENDS) as started:
        for node in (started.nodes()["client"].node, started.as_user("server", "nobody")):
            assert int(node.run("sh", "-c", "ulimit -n")) == 4096
        assert len(remains_of(run_id)) == 4  # The toolbox, two ends and their network.
        started.stop_lab()
        assert started.toolbox().node.run("echo", "decoded") == b"decoded\n"
    assert remains_of(run_id) == []


def test_leaving_at_once_leaves_nothing(run_id):
    with Containers(ENDS):
        pass
    assert remains_of(run_id) == []


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("init: true", "inid: true", r"Compose could not start the lab:[\s\S]*inid"),
        ("  server:", "  sever:", "does not describe the lab.*server.*Restore it"),
        ("services:", "services: [", "does not describe the lab"),
    ],
)
def test_a_damaged_compose_file_is_named(run_id, old, new, words, tmp_path, monkeypatch):
    damaged = tmp_path / "docker-compose.yml"
    damaged.write_text(compose.COMPOSE_FILE.read_text().replace(old, new))
    monkeypatch.setattr(compose, "COMPOSE_FILE", damaged)
    with pytest.raises(PqtlsError, match=words), Containers(ENDS) as started:
        started.nodes()
    assert remains_of(run_id) == []


def test_loading_ahead_leaves_a_missing_engine_for_the_run_to_name(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")
    monkeypatch.setattr(compose, "ensure_engine", compose.ensure_engine.__wrapped__)
    compose.load_ahead()
    with pytest.raises(PqtlsError, match="No Docker daemon answers"):
        compose.waiting_compose()


def test_no_lab_is_made_without_the_toolbox_that_is_its_lease(run_id):
    started = Containers(ENDS)
    started.image = replace(started.image, tag="Not A Tag")
    with pytest.raises(PqtlsError, match="docker run failed"), started:
        started.nodes()
    assert remains_of(run_id) == []


def test_a_network_alone_is_cleared_but_is_no_killed_run(run_id):
    docker("network", "create", "--internal", f"--label={RUN_LABEL}={run_id}", f"pqtls-{run_id}")
    assert run_id not in clear_leftovers()[0]
    assert remains_of(run_id) == []


def test_a_run_between_two_hosts_has_only_a_toolbox_here(image):
    with Containers(()) as started:
        run_id = started.toolbox().id
        assert remains_of(run_id) == [f"pqtls-{run_id}-toolbox"]
        started.stop()
    assert remains_of(run_id) == []
