"""A throwaway container without a network, for the provider's tests."""

import io
import secrets
import subprocess
import tarfile
from contextlib import contextmanager
from dataclasses import dataclass

from pqtls.analysis.model.algorithms import shipped_catalogue

TIMEOUT_S = 900


def bundled(kind):
    """The rows that the bundled provider implements."""
    return [
        a
        for a in shipped_catalogue()[kind].values()
        if a.source == "provider" and not a.unsupported
    ]


@dataclass(frozen=True)
class Container:
    id: str

    def attempt(self, *argv, stdin=b""):
        command = ["docker", "exec", "-i", self.id, *argv]
        return subprocess.run(
            command, input=stdin, capture_output=True, timeout=TIMEOUT_S, check=False
        )

    def run(self, *argv, stdin=b""):
        result = self.attempt(*argv, stdin=stdin)
        assert result.returncode == 0, (result.stdout[-500:] + result.stderr).decode("latin-1")
        return result.stdout

    def script(self, text, *arguments, stdin=b""):
        return self.run("bash", "-euo", "pipefail", "-c", text, "-", *arguments, stdin=stdin)

    def copy_in(self, root, *paths):
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w") as tar:
            for path in paths:
                tar.add(root / path, arcname=path)
        self.run("tar", "--extract", "--touch", "--no-same-owner", stdin=archive.getvalue())


@contextmanager
def container(image, *options, network="none"):
    # It ends with its standard input, so it does not outlive even a killed test run.
    name = f"test-{secrets.token_hex(6)}"
    options = (f"--name={name}", f"--network={network}", "--workdir=/tmp", *options)
    command = ["docker", "run", "-i", "--rm", *options, image, "sh", "-c", "echo; exec cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline(), "the container did not start"
        yield Container(name)
