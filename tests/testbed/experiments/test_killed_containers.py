"""A run whose container is killed says so, and gives a command that resumes it."""

import shlex
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from pqtls.testbed.engine.node import CommandError
from pqtls.testbed.engine.toolbox import open_toolbox
from tests.support.product import COMMAND, docker, manifest, measured, pqtls, run_id_of, wait_for

pytestmark = pytest.mark.slow

N = 30
RUN = ("run", "--kem", "x25519", "--sig", "ed25519", "-n", str(N), "--lanes", "1", "--seed", "1")


def killed(role, folder):
    """What a run says whose container is killed in its first block. Its link needs quoting."""
    (folder / "my study.yaml").write_text("links: ['rtt=20ms']\ntimeout: 300ms\n")
    command = (COMMAND, *RUN, "--", "my study.yaml")
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as process:
        try:
            run_id = wait_for(lambda: run_id_of(process))
            wait_for(lambda: process.poll() or list(folder.glob("results/*/evidence/.partial")))
            docker("kill", f"pqtls-{run_id}-{role}")
            said = process.communicate(timeout=300)[1]
        finally:
            process.terminate()
    assert process.returncode == 2, said
    return said


@pytest.mark.parametrize("role", ["client", "server", "link", "toolbox"])
def test_a_killed_container_is_named_with_the_command_that_resumes(image, tmp_path, role):
    said = killed(role, tmp_path)
    assert f"The container of the {role} was killed" in said, said
    (folder,) = tmp_path.glob("results/*")
    _, *words = shlex.split(said.splitlines()[-1])
    assert words == [*RUN, "--out", f"results/{folder.name}", "--", "my study.yaml"]
    if role == "link":  # The one whose loss the client takes for time-outs.
        pqtls(*words, cwd=tmp_path)
        assert manifest(folder)["finished"]
        assert Counter(row["outcome"] for row in measured(folder))["ok"] == N


def test_a_command_that_is_killed_alone_is_not_blamed_on_its_container(image):
    with open_toolbox(image) as toolbox, pytest.raises(CommandError, match=r"sh failed .* 137"):
        toolbox.node.run("sh", "-c", "kill -KILL $$")


def test_a_paused_container_is_waited_for(image, capsys):
    with open_toolbox(image) as toolbox, ThreadPoolExecutor(1) as pool:
        docker("pause", name := f"pqtls-{toolbox.id}-toolbox")
        try:
            answer = pool.submit(toolbox.node.run, "echo", "here")
            wait_for(lambda: answer.done() or "is paused" in capsys.readouterr().err)
        finally:
            docker("unpause", name)
        assert answer.result() == b"here\n"
