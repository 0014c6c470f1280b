"""The `pqtls` command. Exit status: 0 done, 1 a cell failed, 2 bad input or a missing prerequisite.

Each command imports its own code, so that `--help` and bad input answer at once.
"""

import gc
import os
import signal
import sys
from collections.abc import Callable
from inspect import Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.axes import AXES
from pqtls.testbed.console import messages, outlive_streams, output

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

Provider = Annotated[
    Path | None,
    Option(metavar="FILE", help="A prebuilt oqsprovider.so or .deb, instead of the bundled one."),
]
CHAIN_HELP = "leaf, intermediate or web; algorithms may follow, root first: web:rsa2048:mldsa44."
HOSTS_HELP = "A hosts file, or CLIENT,SERVER: each an SSH destination or `local`."
Hosts = Annotated[str | None, Option(metavar="H", help=HOSTS_HELP)]


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        output.print(f"pqtls {version('pqtls')}")
        raise typer.Exit


@app.callback()
def pqtls(
    _: Annotated[bool, Option("--version", callback=_print_version, help="Print it.")] = False,
) -> None:
    """Measure what post-quantum TLS 1.3 handshakes cost, from real captures."""


def _with_axes(command: Callable[..., None]) -> Callable[..., None]:
    """Shows typer a flag for each axis in place of `**axes`, after the command's first argument."""
    first, *others, _ = signature(command).parameters.values()
    flags = []
    for axis in AXES.values():
        option = Option(
            metavar=axis.option.upper(), help=f"{axis.help} For example: {axis.example}"
        )
        annotation: Any = Annotated[list[str] | None, option]
        flags.append(first.replace(name=axis.identifier, annotation=annotation))
    command.__dict__["__signature__"] = Signature([first, *flags, *others])
    return command


@app.command()
@_with_axes
def run(
    file: Annotated[
        Path | None, Argument(metavar="[FILE]", help="A scenario file, or a shipped one's name.")
    ] = None,
    client_sig: Annotated[
        list[str] | None, Option(metavar="A,B", help="The client's signatures in mutual TLS.")
    ] = None,
    chain_key: Annotated[
        str | None, Option(metavar="FILE", help="The private key of your own --chain.")
    ] = None,
    chain_root: Annotated[
        str | None, Option(metavar="FILE", help="The root of your own --chain.")
    ] = None,
    server: Annotated[
        str | None,
        Option(metavar="HOST:PORT", help="Your own server, in place of the lab's nginx."),
    ] = None,
    server_name: Annotated[
        str | None, Option(metavar="NAME", help="The name in its certificate, if not HOST.")
    ] = None,
    ca: Annotated[
        str | None,
        Option(metavar="FILE", help="The roots to trust for it; the system's by default."),
    ] = None,
    n: Annotated[
        str | None, Option("-n", metavar="N", help="Handshakes a cell; 100 by default.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The run's folder. An unfinished run resumes.")
    ] = None,
    lanes: Annotated[
        str | None, Option(metavar="N", help="Handshakes at once; 1 is strictly sequential.")
    ] = None,
    seed: Annotated[str | None, Option(metavar="N", help="Fixes the order and the loss.")] = None,
    shard: Annotated[str | None, Option(metavar="I/N", help="Run part I of N, from 1.")] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Print the cells and an estimate of the time.")
    ] = False,
    hosts: Hosts = None,
    provider: Provider = None,
    server_provider: Annotated[
        Path | None, Option(metavar="FILE", help="The same, for the server alone.")
    ] = None,
    **axes: list[str] | None,
) -> None:
    """Measure handshakes: pqtls run --kem mlkem768 --sig falcon1024

    Each axis takes a comma list, or its flag several times. Every combination is measured.
    """
    from pqtls.testbed.cli import run as command
    from pqtls.testbed.scenario.own_server import refuse_lab_flags
    from pqtls.testbed.scenario.resolver import resolve

    scenario = resolve(
        file,
        None,
        **axes,
        client_sig=client_sig,
        chain_key=chain_key,
        chain_root=chain_root,
        server=server,
        server_name=server_name,
        ca=ca,
        n=n,
        lanes=lanes,
        seed=seed,
    )
    refuse_lab_flags(scenario, hosts, server_provider)
    shard, cells = command.select_shard(scenario, shard)
    if dry_run:
        command.dry_run(scenario, cells, shard)
    elif not command.measure(scenario, cells, shard, out, provider, server_provider, hosts):
        raise typer.Exit(1)


@app.command()
def bench(
    kem: Annotated[
        list[str] | None, Option(metavar="A,B", help="KEMs: names, families or all.")
    ] = None,
    sig: Annotated[list[str] | None, Option(metavar="A,B", help="Signatures, likewise.")] = None,
    aead: Annotated[
        list[str] | None, Option(metavar="A,B", help="aes256gcm, chacha20, ascon.")
    ] = None,
    only: Annotated[
        list[str] | None, Option(metavar="A,B", help="operations, profile, handshakes, suites.")
    ] = None,
    budget: Annotated[
        str | None, Option(metavar="TIME", help="For each algorithm or pair, such as 2s.")
    ] = None,
    meter: Annotated[str, Option(metavar="M", help="auto, none, rapl or hwmonN.")] = "auto",
    power: Annotated[
        str | None, Option(metavar="W", help="Above idle, to estimate energy with no meter: 1.2W.")
    ] = None,
    radio: Annotated[
        str | None, Option(metavar="E", help="A radio's energy for a byte, such as 0.8uJ/B.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="A new folder, or a run's, to add to it.")
    ] = None,
    hosts: Annotated[str | None, Option(metavar="H", help=f"{HOSTS_HELP} Or one alone.")] = None,
) -> None:
    """Measure what a device pays: time, cycles, memory and energy. By default, of everything."""
    from pqtls.testbed.cli.bench import bench
    from pqtls.testbed.experiments.bench.request import read_request

    lists = (kem or (), sig or (), aead or (), only or ())
    if not bench(read_request(*lists, budget, meter, power, radio), out, hosts):
        raise typer.Exit(1)


@app.command()
def report(
    folders: Annotated[list[Path], Argument(metavar="DIR..", help="Runs, or shards of one.")],
    out: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="The page (.html) or the table (.csv, .md, .tex). By default DIR/report.html, "
            "or ./report.html for several runs.",
        ),
    ] = None,
    export: Annotated[
        Path | None, Option(metavar="DIR", help="Write every chart, and the table, to this folder.")
    ] = None,
    formats: Annotated[
        list[str] | None,
        Option("--format", metavar="A,B", help="Export only these: svg, pdf, png, csv, md, tex."),
    ] = None,
    cells: Annotated[
        list[str] | None,
        Option(metavar="ID", help="Export only these cells, such as 'mlkem768-*'. Repeatable."),
    ] = None,
    rebuild: Annotated[
        bool, Option("--rebuild", help="First make the tables again from the evidence.")
    ] = False,
) -> None:
    """Show the results of runs, taken together, and write their dashboard."""
    from pqtls.testbed.cli.report import read_export, report

    if not report(folders, out, rebuild, read_export(export, formats or (), cells or ())):
        raise typer.Exit(1)


@app.command()
def dashboard(
    folder: Annotated[Path, Argument(metavar="[DIR]", help="Holds the runs.")] = Path("results"),
    port: Annotated[
        int | None, Option(metavar="N", min=0, max=65535, help="8765 by default, or a free one.")
    ] = None,
    browser: Annotated[bool, Option(help="Open it in a browser.")] = True,
) -> None:
    """Serve the dashboard of all runs, on loopback only."""
    from pqtls.testbed.cli.dashboard import dashboard

    dashboard(folder, port, browser)


@app.command()
def compare(
    old: Annotated[Path, Argument(metavar="OLD", help="The earlier run's folder.")],
    new: Annotated[Path, Argument(metavar="NEW", help="The later run's folder.")],
    threshold_percent: Annotated[
        float, Option(metavar="P", help="A regression is slower by more than this share..")
    ] = 5.0,
    threshold_ms: Annotated[float, Option(metavar="MS", help="..and by more than this.")] = 0.5,
    metric: Annotated[
        str | None,
        Option(metavar="TIME", help="Such as handshake_ms. By default, each cell's primary time."),
    ] = None,
    csv: Annotated[bool, Option("--csv", help="Every cell, as CSV.")] = False,
) -> None:
    """Show what changed between two runs, or two benches. Exits 1 on a regression."""
    from pqtls.testbed.cli.compare import compare

    if not compare(old, new, threshold_percent, threshold_ms, csv, metric):
        raise typer.Exit(1)


@app.command()
def inspect(
    capture: Annotated[Path, Argument(metavar="CAPTURE", help="pcap or pcapng, gzipped or not.")],
    keylog: Annotated[
        Path | None, Option(metavar="FILE", help="Its secrets, as SSLKEYLOGFILE holds them.")
    ] = None,
    connection: Annotated[
        int | None, Option(metavar="N", min=1, help="Only this connection, in full.")
    ] = None,
    csv: Annotated[bool, Option("--csv", help="A row for each connection, as CSV.")] = False,
) -> None:
    """Analyse the TLS handshakes in a capture made elsewhere."""
    from pqtls.testbed.cli.inspect import inspect_capture

    inspect_capture(capture, keylog, connection, csv)


@app.command()
def predict(
    folder: Annotated[Path, Argument(metavar="DIR", help="A run with unshaped cells.")],
    link: Annotated[
        list[str], Option(metavar="L", help="A named link, or rtt=50ms,rate=10mbit. Repeatable.")
    ],
    csv: Annotated[bool, Option("--csv", help="Every cell, as CSV.")] = False,
) -> None:
    """Predict each cell's round trips and loss-free time on other links."""
    from pqtls.testbed.cli.predict import predict

    predict(folder, link, csv)


@app.command("list")
def list_(
    csv: Annotated[bool, Option("--csv", help="The algorithms alone, as CSV.")] = False,
    provider: Provider = None,
) -> None:
    """Show what this image can run."""
    from pqtls.testbed.cli.tools import list_algorithms

    list_algorithms(csv, provider)


@app.command()
def certs(
    sig: Annotated[str, Option(metavar="A", help="The leaf's signature algorithm.")],
    out: Annotated[Path, Option(metavar="DIR", help="Gets the certificates and leaf.key.")],
    chain: Annotated[str, Option(metavar="C", help=CHAIN_HELP)] = "leaf",
    provider: Provider = None,
) -> None:
    """Write a new certificate chain, for use elsewhere."""
    from pqtls.testbed.cli.tools import write_certs

    write_certs(sig, chain, out, provider)


@app.command(
    add_help_option=False,
    context_settings={
        "allow_extra_args": True,
        "allow_interspersed_args": False,
        "ignore_unknown_options": True,
    },
)
def openssl(context: typer.Context) -> None:
    """Run the image's openssl, with the provider, in this folder."""
    from pqtls.testbed.cli.tools import openssl

    openssl(context.args)


@app.command()
def deploy(hosts: Annotated[str, Option(metavar="H", help=HOSTS_HELP)]) -> None:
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
    arch: Annotated[
        str | None, Option(metavar="A", help="amd64 or arm64; the engine's own by default.")
    ] = None,
    image: Annotated[
        str, Option(metavar="NAMES", help="lab, or the extra images bench and checks; a list.")
    ] = "lab",
) -> None:
    """Build the image, if its sources have changed."""
    from pqtls.testbed.engine.images.image import ensure_image

    for name in image.split(","):
        output.print(ensure_image(name.strip(), arch).tag)


@app.command()
def clean() -> None:
    """Remove images, leftover containers and cached certificates; never results."""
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
