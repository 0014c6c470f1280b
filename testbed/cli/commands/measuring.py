"""The commands that measure."""

from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.axes import AXES
from pqtls.testbed.cli.commands.flags import (
    CERTIFICATE_FLAGS,
    HOSTS_HELP,
    Algorithms,
    AllRows,
    Deadline,
    Hosts,
    Provider,
    Rules,
    ScenarioFile,
    Text,
    Texts,
    flag,
    with_axes,
)


@with_axes(*AXES, **CERTIFICATE_FLAGS)
def run(
    file: ScenarioFile = None,
    server: Annotated[
        Text, flag("HOST:PORT", "Measure your own server instead of the lab's.")
    ] = None,
    server_name: Annotated[
        Text, flag("NAME", "The name in that server's certificate, if not HOST.")
    ] = None,
    ca: Annotated[
        Text, flag("FILE", "The roots to trust for that server, if not the system's.")
    ] = None,
    client_cert: Annotated[
        Text, flag("FILE", "A client certificate for that server, with its intermediates.")
    ] = None,
    client_key: Annotated[
        Text, flag("FILE", "That certificate's private key. The results never hold it.")
    ] = None,
    n: Annotated[
        Text, Option("-n", metavar="N", help="Attempts for each cell; 100 by default.")
    ] = None,
    out: Annotated[
        Path | None, flag("DIR", "The run's folder. An unfinished run in it is resumed.")
    ] = None,
    lanes: Annotated[Text, flag("N", "How many handshakes may overlap. With 1, none do.")] = None,
    seed: Annotated[Text, flag("N", "Fixes the order of turns and the packet losses.")] = None,
    deadline: Deadline = None,
    timeout: Annotated[
        Text, flag("TIME", "End an attempt after this time. The default depends on the link.")
    ] = None,
    shard: Annotated[
        Text, flag("I/N", "Split the cells into N parts, and measure part I, from 1.")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Only print the cells and an estimate of the time.")
    ] = False,
    all_rows: AllRows = False,
    hosts: Hosts = None,
    provider: Provider = None,
    server_provider: Annotated[
        Path | None, flag("FILE", "Like --provider, but for the server alone; or `bundled`.")
    ] = None,
    algorithm: Algorithms = None,
    expect: Rules = None,
    **axes: Texts,
) -> None:
    """Measure handshakes, as in `pqtls run --kem mlkem768 --sig falcon1024`.

    Give an axis several values with commas, or repeat its flag. Every combination is measured.
    To repeat a run, name its folder or archive: `pqtls run results/old --out results/new`.
    """
    from pqtls.testbed.cli import run as command
    from pqtls.testbed.experiments.repeat.original import find_original
    from pqtls.testbed.scenario.own_server import refuse_lab_flags
    from pqtls.testbed.scenario.resolver import resolve
    from pqtls.testbed.stacks.algorithms.supplies import Supplies

    flags: dict[str, Any] = axes | {
        "algorithm": algorithm,
        "server": server,
        "server_name": server_name,
        "ca": ca,
        "client_cert": client_cert,
        "client_key": client_key,
        "n": n,
        "lanes": lanes,
        "seed": seed,
        "deadline": deadline,
        "timeout": timeout,
        "expect": expect,
    }
    original = find_original(file, "run", out)
    with closing(command.Ends(hosts)) as ends:
        supplies = Supplies(provider, server_provider, ends.place if hosts else None, dry=dry_run)
        if original:
            from pqtls.testbed.experiments.repeat.scenario import repeated_scenario

            flags |= {"shard": shard, "hosts": hosts}
            flags |= {"provider": provider, "server_provider": server_provider}
            scenario, original = repeated_scenario(original, supplies.catalogue, flags)
            shard = original.manifest.shard if shard is None else shard
        else:
            scenario = resolve(file, catalogue_with=supplies.catalogue, **flags)
        refuse_lab_flags(scenario, hosts, server_provider)
        shard, cells = command.select_shard(scenario, shard)
        if dry_run:
            command.dry_run(scenario, cells, shard, all_rows)
            if original:
                command.preview_repeat(original, scenario, supplies, ends)
        elif not command.measure(scenario, cells, shard, out, supplies, ends, all_rows, original):
            raise typer.Exit(1)


@with_axes(
    *("kem", "sig", "link", "mode", "chain", "cipher", "response_bytes", "server_stack"),
    *("client_chain", "sessions"),
    **CERTIFICATE_FLAGS,
)
def capacity(
    file: ScenarioFile = None,
    cores: Annotated[Text, flag("N", "The server's cores; 1 by default.")] = None,
    p99: Annotated[
        Text, flag("TIME", "The limit on p99 latency: by default 100ms, and more on a link.")
    ] = None,
    budget: Annotated[Text, flag("TIME", "How long to load each cell; 20s by default.")] = None,
    rate: Annotated[
        Text, flag("N", "Give the cores for so many handshakes a second; 10000 by default.")
    ] = None,
    resumed: Annotated[
        Text,
        flag("SHARE", "Also measure each cell resumed, and give the gain at this share: 60%."),
    ] = None,
    out: Annotated[
        Path | None, flag("DIR", "A new folder, one to resume, or that of a run to add to.")
    ] = None,
    seed: Annotated[Text, flag("N", "Fixes the order of turns and the arrivals.")] = None,
    hosts: Hosts = None,
    provider: Provider = None,
    algorithm: Algorithms = None,
    expect: Annotated[
        Texts, flag("RULE", 'What every cell must meet: "handshakes_per_s>=1000". Repeatable.')
    ] = None,
    server: Annotated[Text, Option(hidden=True)] = None,  # Only to say why it is refused.
    **axes: Any,
) -> None:
    """Find how many handshakes a second the lab's server sustains, and how many cores a load needs.

    Give an axis several values with commas, or repeat its flag. Every combination is measured.
    """
    from pqtls.analysis.model.capacity import Fleet
    from pqtls.testbed.cli.capacity import capacity
    from pqtls.testbed.cli.run import Ends
    from pqtls.testbed.experiments.capacity import plan
    from pqtls.testbed.experiments.repeat.original import find_original
    from pqtls.testbed.scenario.own_server import NO_LOAD
    from pqtls.testbed.scenario.resolver import resolve
    from pqtls.testbed.stacks.algorithms.supplies import Supplies

    if server is not None:
        raise PqtlsError(NO_LOAD)
    settings = plan.read_settings(cores, p99, budget)
    plan.read_fleet(rate, resumed, Fleet())
    flags: dict[str, Any] = axes | {"algorithm": algorithm, "seed": seed}
    original = find_original(file, "capacity", out)
    with closing(Ends(hosts)) as ends:
        supplies = Supplies(provider, None, ends.place if hosts else None)
        if original:
            from pqtls.testbed.experiments.repeat.scenario import repeated_scenario

            flags |= {"cores": cores, "p99": p99, "budget": budget, "rate": rate}
            flags |= {"resumed": resumed, "expect": expect, "hosts": hosts, "provider": provider}
            scenario, original = repeated_scenario(original, supplies.catalogue, flags)
            scenario, settings, (rate, resumed) = plan.as_before(original, scenario, flags)
        else:
            scenario = resolve(file, "capacity", catalogue_with=supplies.catalogue, **flags)
            scenario = plan.for_load(scenario, expect, resumed=resumed is not None)
        if not capacity(scenario, settings, (rate, resumed), out, supplies, ends, original):
            raise typer.Exit(1)


def bench(
    file: Annotated[
        Text,
        Argument(
            metavar="FILE",
            help="A bench's scenario file, a shipped one's name, or a folder or archive to repeat.",
        ),
    ] = None,
    kem: Annotated[Texts, flag("A,B", "The KEMs: names, families or all.")] = None,
    sig: Annotated[Texts, flag("A,B", "The signatures: names, families or all.")] = None,
    aead: Annotated[Texts, flag("A,B", "The ciphers: aes256gcm, chacha20 or ascon.")] = None,
    only: Annotated[
        Texts, flag("A,B", "The parts: operations, profile, handshakes or suites.")
    ] = None,
    budget: Annotated[
        Text, flag("TIME", "The time for each job, such as 2s. On a chip, for each operation.")
    ] = None,
    message: Annotated[
        Texts, flag("SIZE", "Also sign and seal messages of these sizes, up to 1MB.")
    ] = None,
    target: Annotated[
        Texts,
        flag("T", "Emulated microcontrollers: rp2040,cortex-m4, or rp2040,clock=48MHz,ram=64KiB."),
    ] = None,
    meter: Annotated[
        Text, flag("M", "The energy meter: auto (the default), none, rapl or hwmonN.")
    ] = None,
    power: Annotated[
        Text, flag("W", "With no meter, estimate energy from this power above idle: 1.2W.")
    ] = None,
    radio: Annotated[Text, flag("E", "A radio's energy for each byte, such as 0.8uJ/B.")] = None,
    out: Annotated[
        Path | None, flag("DIR", "A new folder, or that of a run or bench to add to.")
    ] = None,
    hosts: Annotated[Text, flag("H", f"{HOSTS_HELP} One host is enough.")] = None,
    algorithm: Algorithms = None,
) -> None:
    """Measure the time, cycles, memory and energy that algorithms cost; by default, all of them."""
    from pqtls.testbed.cli.bench import bench
    from pqtls.testbed.scenario.bench_flags import BenchFlags

    chosen = (kem or (), sig or (), aead or (), only or (), message or (), target or ())
    flags = BenchFlags(*chosen, algorithm or (), budget, meter, power, radio)
    if not bench(file, flags, out, hosts):
        raise typer.Exit(1)


def audit(
    address: Annotated[
        str, Argument(metavar="HOST[:PORT]", help="A server that you are allowed to test.")
    ],
    server_name: Annotated[Text, flag("NAME", "The name in its certificate, if not HOST.")] = None,
    ca: Annotated[Text, flag("FILE", "The roots to trust, if not the system's.")] = None,
    csv: Annotated[bool, Option("--csv", help="Print each check as CSV.")] = False,
) -> None:
    """Check that a server is ready for post-quantum clients. A failed check gives exit status 1."""
    from pqtls.testbed.cli.audit import audit_server

    if not audit_server(address, server_name, ca, csv):
        raise typer.Exit(1)
