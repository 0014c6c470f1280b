"""pqtls-client and pqtls-server under ASan and UBSan, with the real modules and the real browser.

ASan cannot be preloaded into Chromium, so browser.so has UBSan alone, which traps.
"""

import subprocess
from contextlib import closing

import pytest

from pqtls.analysis.model.manifest import ENDS
from pqtls.analysis.store.evidence import read_records, read_served
from pqtls.testbed.engine.images.image import ensure_image
from pqtls.testbed.engine.toolbox import open_toolbox
from pqtls.testbed.scenario.resolver import resolve
from pqtls.testbed.stacks.chains import Chains
from pqtls.testbed.stacks.client_program import ClientProgram
from pqtls.testbed.stacks.config import config_of
from pqtls.testbed.stacks.others.modules import files_at
from pqtls.testbed.stacks.pairing import overlaps
from pqtls.testbed.stacks.provider import Providers
from pqtls.testbed.stacks.servers import Servers, write_reports
from pqtls.testbed.stacks.turns import Order, Pace, Turn
from tests.conftest import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.untimed]

BUILD = """
cd /project/images
make -s SANITIZE=1 CFLAGS='-O1 -static-libasan -static-libubsan' BUILD=/out /out/pqtls-client /out/pqtls-server
make -s CFLAGS='-O1 -fsanitize=undefined -fsanitize-trap' BUILD=/out /out/browser.so
"""  # noqa: E501
ATTEMPTS = 12
CAPTURES = ("--user=root", "--cap-add=NET_RAW", "--init")


def test_no_sanitizer_finds_a_fault(stack_images, checks_image, tmp_path):
    mounts = ["-v", f"{ROOT}:/project:ro", "-v", f"{tmp_path}:/out"]
    build = ["docker", "run", "--rm", "--network=none", *mounts, checks_image, "sh", "-ec", BUILD]
    subprocess.run(build, check=True)
    places = {"pqtls-client": "bin", "pqtls-server": "bin", "browser.so": "lib/pqtls"}
    options = [f"-v={tmp_path / name}:/usr/local/{at}/{name}:ro" for name, at in places.items()]
    stacks = {"client": "go,rustls,chromium", "server_stack": "go,rustls"}
    cells = resolve(
        kem="x25519", sig="mldsa44", mode="full,resumed", response="70kB", **stacks
    ).cells
    images = dict.fromkeys(ENDS, ensure_image("chromium"))
    tag = stack_images["chromium"]
    with (
        open_toolbox(tag, options=("--network=none", *options)) as beside,
        open_toolbox(
            tag, options=(f"--network=container:{beside.node.prefix[-1]}", *CAPTURES, *options)
        ) as box,
    ):
        chains = Chains(cells, box.node, Providers.load(box.node, None, None))
        configs = [config_of(cell, chains) for cell in cells]
        at_client, at_server = (files_at(end, cells, images) for end in ENDS)
        with (
            closing(Servers(beside.node, "127.0.0.1", 4433, at_server)) as servers,
            closing(ClientProgram(box.node, "127.0.0.1", modules=at_client)) as client,
        ):
            servers.place([config.server for config in configs])
            servers.start()
            setups = [(config.client, servers.ports[config.server]) for config in configs]
            setups += [(config, 4432) for config, _ in setups]  # Nothing listens there.
            client.start(setups, 65535)
            paces = [Pace(8 if overlaps(cell) else 1, 0, 60) for cell in cells]
            turns = [Turn(cell, pace, ATTEMPTS) for cell, pace in zip(cells, paces, strict=True)]
            orders = [Order(turn, number, number) for number, turn in enumerate(turns * 2)]
            assert client.run("lo", orders, 600, lambda _: None).taken == len(orders)
            client.end_block()
            client.report(tmp_path)
            write_reports(tmp_path, [servers.report()], range(2**16))
    records = read_records(tmp_path)
    served = [record for record in records if record.batch < len(cells)]
    assert [record.error for record in served] == [""] * ATTEMPTS * len(cells)
    assert all("refused" in record.error.lower() for record in records if record not in served)
    logged = (tmp_path / "server.log").read_text().splitlines()
    assert [line for line in logged if "[notice]" not in line] == []  # Those are the idle nginx's.
    assert {record.client_port for record in served} <= read_served(tmp_path).keys()
