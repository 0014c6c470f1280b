"""The `pqtls` command. Exit status: 0 done, 1 a cell failed, 2 bad input or a missing prerequisite.

Each command imports its own code, so that `--help` and bad input answer at once.
"""

import gc
import os
import signal
import sys
from collections.abc import Callable
from contextlib import closing
from inspect import Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.axes import AXES
from pqtls.testbed.console import messages, outlive_streams, output

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

Text = str | None
Command = Callable[..., None]
Texts = list[str] | None  # Of a flag that may be repeated.


def _flag(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help)


RESULTS = Path("results")
PROVIDER_HELP = "An oqsprovider.so or .deb to use instead of the bundled provider."
CHAIN_HELP = "leaf, intermediate or web. Algorithms may follow, root first: web:rsa2048:mldsa44."
HOSTS_HELP = "A hosts file, or CLIENT,SERVER, where each is an SSH destination or `local`."
Provider = Annotated[Path | None, _flag("FILE", PROVIDER_HELP)]
ALGORITHM_HELP = (
    "Your own KEM or signature: a folder of C sources with api.h, or NAME=DIR. Repeatable."
)
Algorithms = Annotated[Texts, _flag("DIR", ALGORITHM_HELP)]
Hosts = Annotated[Text, _flag("H", HOSTS_HELP)]
RULE_HELP = 'What every cell must meet, such as "round_trips<=1" or "outcome=ok". Repeatable.'
Rules = Annotated[Texts, _flag("RULE", RULE_HELP)]
ScenarioFile = Annotated[
    Path | None, Argument(metavar="[FILE]", help="A scenario file, or the name of a shipped one.")
]
ClientSigs = Annotated[Texts, _flag("A,B", "The client's signature algorithms in mutual TLS.")]
ChainKey = Annotated[Text, _flag("FILE", "The private key of your own --chain.")]
ChainRoot = Annotated[Text, _flag("FILE", "The root certificate of your own --chain.")]
ClientChainKey = Annotated[Text, _flag("FILE", "The private key of your own --client-chain.")]
ClientChainRoot = Annotated[Text, _flag("FILE", "The root certificate of your own --client-chain.")]
Deadline = Annotated[
    Text, _flag("TIME", "Give the share of connections that take longer than this, such as 2s.")
]


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        output.print(f"pqtls {version('pqtls')}")
        raise typer.Exit


@app.callback()
def pqtls(
    _: Annotated[
        bool, Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Measure what post-quantum TLS 1.3 handshakes cost, from real captures."""


def _with_axes(*names: str) -> Callable[[Command], Command]:
    """Shows typer a flag for each of these axes in place of `**axes`, after the first argument."""

    def with_flags(command: Command) -> Command:
        first, *others, _ = signature(command).parameters.values()
        flags = []
        for axis in map(AXES.__getitem__, names):
            option = _flag(axis.option.upper(), f"{axis.help} For example, `{axis.example}`.")
            annotation: Any = Annotated[Texts, option]
            flags.append(first.replace(name=axis.identifier, annotation=annotation))
        command.__dict__["__signature__"] = Signature([first, *flags, *others])
        return command

    return with_flags


@app.command()
@_with_axes(*AXES)
def run(
    file: ScenarioFile = None,
    client_sig: ClientSigs = None,
    chain_key: ChainKey = None,
    chain_root: ChainRoot = None,
    client_chain_key: ClientChainKey = None,
    client_chain_root: ClientChainRoot = None,
    server: Annotated[
        Text, _flag("HOST:PORT", "Measure your own server instead of the lab's.")
    ] = None,
    server_name: Annotated[
        Text, _flag("NAME", "The name in that server's certificate, if not HOST.")
    ] = None,
    ca: Annotated[
        Text, _flag("FILE", "The roots to trust for that server, if not the system's.")
    ] = None,
    client_cert: Annotated[
        Text, _flag("FILE", "A client certificate for that server, with its intermediates.")
    ] = None,
    client_key: Annotated[
        Text, _flag("FILE", "That certificate's private key. The results never hold it.")
    ] = None,
    n: Annotated[
        Text, Option("-n", metavar="N", help="Attempts for each cell; 100 by default.")
    ] = None,
    out: Annotated[
        Path | None, _flag("DIR", "The run's folder. An unfinished run in it is resumed.")
    ] = None,
    lanes: Annotated[Text, _flag("N", "How many handshakes may overlap. With 1, none do.")] = None,
    seed: Annotated[Text, _flag("N", "Fixes the order of turns and the packet losses.")] = None,
    deadline: Deadline = None,
    timeout: Annotated[
        Text, _flag("TIME", "End an attempt after this time. The default depends on the link.")
    ] = None,
    shard: Annotated[
        Text, _flag("I/N", "Split the cells into N parts, and measure part I, from 1.")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Only print the cells and an estimate of the time.")
    ] = False,
    hosts: Hosts = None,
    provider: Provider = None,
    server_provider: Annotated[
        Path | None, _flag("FILE", "Like --provider, but for the server alone; or `bundled`.")
    ] = None,
    algorithm: Algorithms = None,
    expect: Rules = None,
    **axes: Texts,
) -> None:
    """Measure handshakes, as in `pqtls run --kem mlkem768 --sig falcon1024`.

    Give an axis several values with commas, or repeat its flag. Every combination is measured.
    """
    from pqtls.testbed.cli import run as command
    from pqtls.testbed.scenario.own_server import refuse_lab_flags
    from pqtls.testbed.scenario.resolver import resolve
    from pqtls.testbed.stacks.algorithms.supplies import Supplies

    with closing(command.Ends(hosts)) as ends:
        supplies = Supplies(provider, server_provider, ends.place if hosts else None, dry=dry_run)
        scenario = resolve(
            file,
            **axes,
            catalogue_with=supplies.catalogue,
            algorithm=algorithm,
            client_sig=client_sig,
            chain_key=chain_key,
            chain_root=chain_root,
            client_chain_key=client_chain_key,
            client_chain_root=client_chain_root,
            server=server,
            server_name=server_name,
            ca=ca,
            client_cert=client_cert,
            client_key=client_key,
            n=n,
            lanes=lanes,
            seed=seed,
            deadline=deadline,
            timeout=timeout,
            expect=expect,
        )
        refuse_lab_flags(scenario, hosts, server_provider)
        shard, cells = command.select_shard(scenario, shard)
        if dry_run:
            command.dry_run(scenario, cells, shard)
        elif not command.measure(scenario, cells, shard, out, supplies, ends):
            raise typer.Exit(1)


@app.command()
@_with_axes(
    *("kem", "sig", "link", "mode", "chain", "cipher", "response_bytes", "server_stack"),
    *("client_chain", "sessions"),
)
def capacity(
    file: ScenarioFile = None,
    cores: Annotated[Text, _flag("N", "The server's cores; 1 by default.")] = None,
    p99: Annotated[
        Text, _flag("TIME", "The limit on p99 latency: by default 100ms, and more on a link.")
    ] = None,
    budget: Annotated[Text, _flag("TIME", "How long to load each cell; 20s by default.")] = None,
    rate: Annotated[
        Text, _flag("N", "Give the cores for so many handshakes a second; 10000 by default.")
    ] = None,
    resumed: Annotated[
        Text,
        _flag("SHARE", "Also measure each cell resumed, and give the gain at this share: 60%."),
    ] = None,
    client_sig: ClientSigs = None,
    chain_key: ChainKey = None,
    chain_root: ChainRoot = None,
    client_chain_key: ClientChainKey = None,
    client_chain_root: ClientChainRoot = None,
    out: Annotated[
        Path | None, _flag("DIR", "A new folder, one to resume, or that of a run to add to.")
    ] = None,
    seed: Annotated[Text, _flag("N", "Fixes the order of turns and the arrivals.")] = None,
    hosts: Hosts = None,
    provider: Provider = None,
    algorithm: Algorithms = None,
    expect: Annotated[
        Texts, _flag("RULE", 'What every cell must meet: "handshakes_per_s>=1000". Repeatable.')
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
    from pqtls.testbed.scenario.own_server import NO_LOAD
    from pqtls.testbed.scenario.resolver import resolve
    from pqtls.testbed.stacks.algorithms.supplies import Supplies

    if server is not None:
        raise PqtlsError(NO_LOAD)
    settings = plan.read_settings(cores, p99, budget)
    plan.read_fleet(rate, resumed, Fleet())
    with closing(Ends(hosts)) as ends:
        supplies = Supplies(provider, None, ends.place if hosts else None)
        scenario = resolve(
            file,
            "capacity",
            **axes,
            catalogue_with=supplies.catalogue,
            algorithm=algorithm,
            client_sig=client_sig,
            chain_key=chain_key,
            chain_root=chain_root,
            client_chain_key=client_chain_key,
            client_chain_root=client_chain_root,
            seed=seed,
        )
        scenario = plan.for_load(scenario, expect, resumed=resumed is not None)
        if not capacity(scenario, settings, (rate, resumed), out, supplies, ends):
            raise typer.Exit(1)


@app.command()
def bench(
    file: Annotated[
        Text, Argument(metavar="[FILE]", help="A bench's scenario file, or a shipped one's name.")
    ] = None,
    kem: Annotated[Texts, _flag("A,B", "The KEMs: names, families or all.")] = None,
    sig: Annotated[Texts, _flag("A,B", "The signatures: names, families or all.")] = None,
    aead: Annotated[Texts, _flag("A,B", "The ciphers: aes256gcm, chacha20 or ascon.")] = None,
    only: Annotated[
        Texts, _flag("A,B", "The parts: operations, profile, handshakes or suites.")
    ] = None,
    budget: Annotated[
        Text, _flag("TIME", "The time for each job, such as 2s. On a chip, for each operation.")
    ] = None,
    message: Annotated[
        Texts, _flag("SIZE", "Also sign and seal messages of these sizes, up to 1MB.")
    ] = None,
    target: Annotated[
        Texts,
        _flag("T", "Emulated microcontrollers: rp2040,cortex-m4, or rp2040,clock=48MHz,ram=64KiB."),
    ] = None,
    meter: Annotated[
        Text, _flag("M", "The energy meter: auto (the default), none, rapl or hwmonN.")
    ] = None,
    power: Annotated[
        Text, _flag("W", "With no meter, estimate energy from this power above idle: 1.2W.")
    ] = None,
    radio: Annotated[Text, _flag("E", "A radio's energy for each byte, such as 0.8uJ/B.")] = None,
    out: Annotated[
        Path | None, _flag("DIR", "A new folder, or that of a run or bench to add to.")
    ] = None,
    hosts: Annotated[Text, _flag("H", f"{HOSTS_HELP} One host is enough.")] = None,
    algorithm: Algorithms = None,
) -> None:
    """Measure the time, cycles, memory and energy that algorithms cost; by default, all of them."""
    from pqtls.testbed.cli.bench import bench
    from pqtls.testbed.scenario.bench_flags import BenchFlags

    chosen = (kem or (), sig or (), aead or (), only or (), message or (), target or ())
    flags = BenchFlags(*chosen, algorithm or (), budget, meter, power, radio)
    if not bench(file, flags, out, hosts):
        raise typer.Exit(1)


@app.command()
def report(
    folders: Annotated[
        list[Path], Argument(metavar="DIR..", help="The folders of runs, or of a run's shards.")
    ],
    out: Annotated[
        Path | None,
        _flag(
            "FILE",
            "Where to write the page (.html) or the table (.csv, .md, .tex). The default is "
            "DIR/report.html, or ./report.html for several runs.",
        ),
    ] = None,
    export: Annotated[
        Path | None, _flag("DIR", "Write every chart, and the table, to this folder.")
    ] = None,
    formats: Annotated[
        Texts,
        Option(
            "--format",
            metavar="A,B",
            help="Export only these formats: svg, pdf, png, csv, md, tex.",
        ),
    ] = None,
    cells: Annotated[
        Texts, _flag("ID", "Export only these cells, such as 'mlkem768-*'. Repeatable.")
    ] = None,
    rebuild: Annotated[
        bool, Option("--rebuild", help="First make the tables again from the evidence.")
    ] = False,
    deadline: Deadline = None,
) -> None:
    """Show the results of runs, taken together, and write their dashboard."""
    from pqtls.testbed.cli.report import read_export, report

    exported = read_export(export, formats or (), cells or ())
    if not report(folders, out, rebuild, exported, deadline):
        raise typer.Exit(1)


@app.command()
def dashboard(
    folder: Annotated[Path, Argument(metavar="[DIR]", help="The folder of all runs.")] = RESULTS,
    port: Annotated[
        int | None,
        Option(
            metavar="N", min=0, max=65535, help="By default 8765, or a free port if that is taken."
        ),
    ] = None,
    browser: Annotated[
        bool, Option(help="Whether to open it in a browser. By default, it does.")
    ] = True,
) -> None:
    """Serve the dashboard of all runs, on loopback only."""
    from pqtls.testbed.cli.dashboard import dashboard

    dashboard(folder, port, browser)


@app.command()
def check(
    folders: Annotated[
        list[Path], Argument(metavar="DIR..", help="A run's folder, or those of all its shards.")
    ],
    expect: Rules = None,
) -> None:
    """Hold a stored run against rules; by default, its own. A miss gives exit status 1."""
    from pqtls.testbed.cli.check import check

    if not check(folders, expect or ()):
        raise typer.Exit(1)


@app.command()
def compare(
    old: Annotated[Path, Argument(metavar="OLD", help="The earlier run's folder.")],
    new: Annotated[Path, Argument(metavar="NEW", help="The later run's folder.")],
    threshold_percent: Annotated[
        float, _flag("P", "A change counts only if it exceeds this percentage.")
    ] = 5.0,
    threshold_ms: Annotated[
        float, _flag("MS", "In a run, it must also exceed this many milliseconds.")
    ] = 0.5,
    metric: Annotated[
        Text, _flag("TIME", "The time to compare, if not each cell's primary time.")
    ] = None,
    fail_on: Annotated[
        Texts,
        _flag("A,B", "Also exit with 1 on any of: bytes, round-trips, unsupported, failures."),
    ] = None,
    csv: Annotated[bool, Option("--csv", help="Print every row as CSV.")] = False,
) -> None:
    """Show what changed between two runs, benches or capacity runs.

    A regression gives exit status 1.
    """
    from pqtls.testbed.cli.compare import compare

    if not compare(old, new, threshold_percent, threshold_ms, csv, metric, fail_on or ()):
        raise typer.Exit(1)


@app.command()
def inspect(
    capture: Annotated[
        Path, Argument(metavar="CAPTURE", help="A pcap or pcapng file, gzipped or not.")
    ],
    keylog: Annotated[
        Path | None, _flag("FILE", "The TLS secrets, in the format of SSLKEYLOGFILE.")
    ] = None,
    connection: Annotated[
        int | None, Option(metavar="N", min=1, help="Show only this connection, in full.")
    ] = None,
    csv: Annotated[bool, Option("--csv", help="Print each connection as CSV.")] = False,
) -> None:
    """Analyse the TLS handshakes in a capture made elsewhere."""
    from pqtls.testbed.cli.inspect import inspect_capture

    inspect_capture(capture, keylog, connection, csv)


@app.command()
def audit(
    address: Annotated[
        str, Argument(metavar="HOST[:PORT]", help="A server that you are allowed to test.")
    ],
    server_name: Annotated[Text, _flag("NAME", "The name in its certificate, if not HOST.")] = None,
    ca: Annotated[Text, _flag("FILE", "The roots to trust, if not the system's.")] = None,
    csv: Annotated[bool, Option("--csv", help="Print each check as CSV.")] = False,
) -> None:
    """Check that a server is ready for post-quantum clients. A failed check gives exit status 1."""
    from pqtls.testbed.cli.audit import audit_server

    if not audit_server(address, server_name, ca, csv):
        raise typer.Exit(1)


@app.command()
def predict(
    folder: Annotated[Path, Argument(metavar="DIR", help="The folder of an unshaped run.")],
    link: Annotated[list[str], _flag("L", "A named link, or rtt=50ms,rate=10mbit. Repeatable.")],
    csv: Annotated[bool, Option("--csv", help="Print every row as CSV.")] = False,
    device: Annotated[
        Path | None,
        _flag("BENCH", "A bench's folder: give time, RAM and energy with its hosts as the client."),
    ] = None,
    radio: Annotated[
        Text, _flag("E", "With --device, the radio's energy for each byte, such as 0.8uJ/B.")
    ] = None,
    mtc: Annotated[
        bool, Option("--mtc", help="Also estimate each cell with Merkle Tree Certificates.")
    ] = False,
    cosigners: Annotated[
        Texts, _flag("N:SIG", "A standalone one's cosigners, if not 3:mldsa44. It implies --mtc.")
    ] = None,
) -> None:
    """Predict each cell's round trips and loss-free time on other links."""
    from pqtls.testbed.cli.predict import predict

    predict(folder, link, csv, device, radio, mtc, cosigners or ())


@app.command()
def budget(
    folders: Annotated[
        list[Path], Argument(metavar="DIR..", help="The folders of runs, and of a device's bench.")
    ],
    every: Annotated[str, _flag("TIME", "How often the device connects, such as 15min or 1d.")],
    resumed: Annotated[
        Text, _flag("SHARE", "The share of connections that resume, such as 90%; none by default.")
    ] = None,
    cap: Annotated[Text, _flag("BYTES", "The most bytes in 30 days, such as 5MB.")] = None,
    deadline: Annotated[
        Text, _flag("TIME", "The time that a connection may take. The default is the run's own.")
    ] = None,
    max_missed: Annotated[
        Text, _flag("SHARE", "The share of connections that may miss it; 5% by default.")
    ] = None,
    energy: Annotated[
        Text, _flag("E", "The most energy in 30 days, such as 900J or 250mWh.")
    ] = None,
    device: Annotated[
        Text, _flag("BENCH", "A bench's folder, one host of the benches, or none.")
    ] = None,
    radio: Annotated[
        Text, _flag("E", "The radio's energy for each byte, such as 0.8uJ/B, or its power: 170mW.")
    ] = None,
    power: Annotated[
        Text, _flag("W", "The device's power while it computes, if not the bench's: 80mW.")
    ] = None,
    baseline: Annotated[
        Text, _flag("CHOICE", "The choice to compare all with, if not each one's classical twin.")
    ] = None,
    csv: Annotated[bool, Option("--csv", help="Print every figure as CSV.")] = False,
) -> None:
    """Give each choice's bytes, energy and missed deadlines a month, and say what fits.

    The exit status is 1 if no choice is shown to fit the limits, or if a cell failed.
    """
    from pqtls.testbed.cli.budget import budget, read_plan

    plan = read_plan(every, resumed, cap, deadline, max_missed, energy, radio, power)
    if not budget(folders, plan, device, baseline, csv):
        raise typer.Exit(1)


@app.command("list")
def list_(
    csv: Annotated[bool, Option("--csv", help="Print only the algorithms, as CSV.")] = False,
    provider: Provider = None,
    algorithm: Algorithms = None,
) -> None:
    """List the algorithms, modes, chains, cipher suites, links and scenarios that can run."""
    from pqtls.testbed.cli.tools import list_algorithms

    list_algorithms(csv, provider, algorithm or ())


@app.command()
def certs(
    sig: Annotated[str, _flag("A", "The leaf's signature algorithm.")],
    out: Annotated[Path, _flag("DIR", "The folder for the certificates and key.")],
    chain: Annotated[str, _flag("C", CHAIN_HELP)] = "leaf",
    provider: Provider = None,
    algorithm: Algorithms = None,
) -> None:
    """Write a new certificate chain, for use elsewhere."""
    from pqtls.testbed.cli.tools import write_certs

    write_certs(sig, chain, out, provider, algorithm or ())


@app.command(
    add_help_option=False,
    context_settings={
        "allow_extra_args": True,
        "allow_interspersed_args": False,
        "ignore_unknown_options": True,
    },
)
def openssl(context: typer.Context) -> None:
    """Run the image's openssl, with the provider, in this folder. All arguments go to it."""
    from pqtls.testbed.cli.tools import openssl

    openssl(context.args)


@app.command()
def deploy(hosts: Annotated[str, _flag("H", HOSTS_HELP)]) -> None:
    """Set two hosts up, and make one handshake between them."""
    from pqtls.testbed.cli.deploy import deploy

    if not deploy(hosts):
        raise typer.Exit(1)


@app.command()
def doctor(hosts: Hosts = None) -> None:
    """Check this machine, or two hosts, and say how to mend what is wrong."""
    from pqtls.testbed.cli.doctor import doctor

    if not doctor(hosts):
        raise typer.Exit(2)


@app.command()
def images(
    arch: Annotated[Text, _flag("A", "amd64 or arm64. The default is Docker's own.")] = None,
    image: Annotated[
        str, _flag("NAMES", "The images' names, with commas, such as lab,bench,go,rustls,chromium.")
    ] = "lab",
) -> None:
    """Build the images whose sources have changed."""
    from pqtls.testbed.engine.images.image import ensure_image

    for name in image.split(","):
        output.print(ensure_image(name.strip(), arch).tag)


@app.command()
def clean() -> None:
    """Remove the images, leftover containers and cached certificates. Results are kept."""
    from pqtls.testbed.cli.tools import clean

    clean()


def _stop(number: int, _frame: object) -> None:
    """A scheduler's SIGTERM, or a closed terminal, tidies up as Ctrl-C does."""
    raise KeyboardInterrupt


def _load_compose_ahead(words: list[str]) -> None:
    """If a lab is likely to start here. It loads while typer and the scenario do."""
    flags = {word.partition("=")[0] for word in words}
    if words[:1] == ["run"] and not flags & {"--dry-run", "--help", "--hosts", "--server"}:
        from pqtls.testbed.engine.compose import load_ahead

        load_ahead()


def main() -> None:
    outlive_streams()
    # We multiply no large matrices, and OpenBLAS's idle threads spin on the cores that we time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Decoding makes millions of tuples and no cycles; looking for some takes a sixth of its time.
    gc.set_threshold(200_000)
    # A script's `&` leaves SIGINT ignored, yet its `kill -INT` means what it says.
    signal.signal(signal.SIGINT, _stop)
    signal.signal(signal.SIGTERM, _stop)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As `nohup` leaves it.
        signal.signal(signal.SIGHUP, _stop)
    _load_compose_ahead(sys.argv[1:])
    try:
        app()
    except PqtlsError as error:
        messages.print(f"Error: {error}", style="red")
        sys.exit(2)
    except OSError as error:
        about = f"{error.filename}: " if error.filename else ""
        messages.print(f"Error: {about}{error.strerror or error}.", style="red")
        sys.exit(2)
    finally:
        gc.freeze()  # Or Python would search all of pandas for cycles on its way out.
