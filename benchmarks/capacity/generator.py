"""The generator against `openssl s_time` and wrk: handshakes for each second of its CPU time."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from statistics import median

from benchmarks.support.timed_run import verdict
from pqtls.analysis.model.cell import Cell
from pqtls.testbed.engine.images.build import proxy_options
from pqtls.testbed.engine.images.image import ensure_image
from pqtls.testbed.engine.node import HOST, Node
from pqtls.testbed.scenario.resolver import resolve
from pqtls.testbed.stacks.generator import on_cpus
from pqtls.testbed.topology.placement import place, read_cpus
from tests.support.capacity.lab import parts_for, under_load
from tests.support.link.containers import containers

PAIRS = (("x25519", "ecdsap256"), ("X25519MLKEM768", "rsa2048"), ("X25519MLKEM768", "mldsa44"))
ROUNDS, LOAD_SHARE, LEAST = 7, 0.9, 1.0
# Neither tool has a flag for its groups, and both would else make a key share too many.
_CONFIG = """.include /usr/local/etc/pqtls/openssl.cnf
[init]
ssl_conf = tls
[tls]
system_default = offer
[offer]
Groups = {group}
"""
_TIMED = 'TIMEFORMAT="cpu %U %S"; { time "$@"; } 2>&1'


def _image_with_wrk() -> str:
    lab = ensure_image().tag
    tag = lab.replace(":", "-wrk:")
    options = (
        "--network=host",
        f"--build-arg=LAB={lab}",
        f"--tag={tag}",
        *proxy_options(os.environ),
    )
    HOST.run("docker", "build", *options, str(Path(__file__).parent))
    return tag


def _per_cpu_s(client: Node, count: str, *command: str) -> float:
    """`count` finds the number of handshakes in what the tool prints."""
    said = client.run(
        "env", "OPENSSL_CONF=/tmp/tool.cnf", "bash", "-c", _TIMED, "", *command
    ).decode()
    made, cpu = re.search(count, said), re.search(r"cpu (\S+) (\S+)", said)
    assert made and cpu and "rror" not in said, said
    return int(made[1]) / (float(cpu[1]) + float(cpu[2]))


def _compare(image: str, cell: Cell) -> list[bool]:
    with containers(image) as nodes:
        parts = parts_for(image, nodes, [cell])
        cpus, _ = place(read_cpus(parts.client), read_cpus(parts.server), 1)
        client, site = on_cpus(parts.client, cpus.generator), f"{parts.address}:{parts.first_port}"
        client.run("tee", "/tmp/tool.cnf", stdin=_CONFIG.format(group=cell.kem.tls_name).encode())
        with under_load(parts, nodes, [cell], cpus) as offer:
            first = offer(cell, 500, 1).note
            rate = LOAD_SHARE * first.n / first.server_cpu_s

            def ours() -> float:
                note = offer(cell, rate, 1).note
                return float(note.n / note.client_cpu_s)

            s_time = ("openssl", "s_time", "-connect", site, "-new", "-time", "1")
            wrk = ("wrk", "-t1", "-c32", "-d1s", "-HConnection: close", f"https://{site}/")
            tools: dict[str, Callable[[], float]] = {
                "ours": ours,
                "openssl s_time -new": lambda: _per_cpu_s(client, r"(\d+) connections in", *s_time),
                "wrk": lambda: _per_cpu_s(client, r"(\d+) requests in", *wrk),
            }
            rounds = [
                {name: tools[name]() for name in sorted(tools, reverse=bool(number % 2))}
                for number in range(ROUNDS)
            ]
    results = []
    for name in list(tools)[1:]:
        ratio = median(each["ours"] / each[name] for each in rounds)
        own, other = (median(each[tool] for each in rounds) for tool in ("ours", name))
        what, figure = f"{cell.id}, ours / {name}", f"{own:,.0f} and {other:,.0f}: {ratio:.2f}"
        results.append(verdict(what, figure, ratio >= LEAST, f"at least {LEAST:g}"))
    return results


def main() -> bool:
    image, cells = _image_with_wrk(), (resolve(kem=kem, sig=sig).cells[0] for kem, sig in PAIRS)
    held = [each for cell in cells for each in _compare(image, cell)]
    return all(held)
