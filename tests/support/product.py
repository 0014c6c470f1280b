"""The product as users meet it: the command, and the files that it leaves."""

import csv
import json
import subprocess
import sys
import time
from pathlib import Path

COMMAND = str(Path(sys.executable).with_name("pqtls"))


def pqtls(*arguments, status=0, command=(COMMAND,), **options):
    done = subprocess.run(
        [*command, *map(str, arguments)], capture_output=True, text=True, timeout=1200, **options
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stdout + done.stderr
    return done


def start(*arguments):
    pipe = subprocess.PIPE
    command = [COMMAND, *map(str, arguments)]
    return subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True, start_new_session=True)


def rows(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def summary(folder):
    return {row["cell_id"]: row for row in rows(folder / "summary.csv")}


def measured(folder):
    return [row for row in rows(folder / "handshakes.csv") if row["warmup"] == "0"]


def manifest(folder):
    return json.loads((folder / "run.json").read_text())


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return result


def docker(*arguments):
    return subprocess.run(["docker", *arguments], capture_output=True, check=True).stdout


def run_id_of(process):
    """From the command line of the toolbox that this pqtls process has started."""
    listing = subprocess.run(["ps", "-Aww", "-o", "ppid=,args="], capture_output=True, text=True)
    for line in listing.stdout.splitlines():
        parent, *words = line.split()
        for word in words:
            if parent == str(process.pid) and word.startswith("pqtls.lease="):
                return word.partition("=")[2]
    return None


def remains_of(run_id):
    """The names of a run's containers and networks."""
    listing = docker("ps", "-a", "--format", "{{.Names}}")
    listing += docker("network", "ls", "--format", "{{.Name}}")
    return [name for name in listing.decode().split() if run_id in name]
