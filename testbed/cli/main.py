"""The `pqtls` command.

Exit status: 0 done, 1 a cell failed, 2 bad input or a missing prerequisite.
"""

import gc
import os
import signal
import sys
from typing import Annotated

import typer
from typer import Option

from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.cli.commands import measuring, paper, results, setup
from pqtls.testbed.cli.commands.link_hint import WithLinkHint
from pqtls.testbed.console import messages, outlive_streams, output

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

# In the order of `--help`.
app.command(cls=WithLinkHint)(measuring.run)
app.command(cls=WithLinkHint)(measuring.capacity)
app.command()(measuring.bench)
app.command()(results.report)
app.command()(results.dashboard)
app.command()(paper.plot)
app.command()(paper.table)
app.command()(results.archive)
app.command()(results.check)
app.command()(results.compare)
app.command()(results.inspect)
app.command()(measuring.audit)
app.command()(results.predict)
app.command()(results.budget)
app.command("list")(setup.list_)
app.command()(setup.certs)
app.command(
    add_help_option=False,
    context_settings={
        "allow_extra_args": True,
        "allow_interspersed_args": False,
        "ignore_unknown_options": True,
    },
)(setup.openssl)
app.command()(setup.deploy)
app.command()(setup.doctor)
app.command()(setup.images)
app.command()(setup.clean)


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


def _stop(number: int, _frame: object) -> None:
    """A scheduler's SIGTERM, or a closed terminal, tidies up as Ctrl-C does."""
    raise KeyboardInterrupt


def _load_compose_ahead(words: list[str]) -> None:
    """If a lab is likely to start here. It loads while typer and the scenario do."""
    flags = {word.partition("=")[0] for word in words}
    if words[:1] == ["run"] and not flags & {"--dry-run", "--help", "--hosts", "--server"}:
        from pqtls.testbed.engine.compose import load_ahead

        load_ahead()


def _say_error(text: str) -> None:
    from pqtls.analysis.store.archive.opening import as_given

    messages.print(f"Error: {as_given(text)}", style="red")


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
        _say_error(str(error))
        sys.exit(2)
    except OSError as error:
        about = f"{error.filename}: " if error.filename else ""
        _say_error(f"{about}{error.strerror or error}.")
        sys.exit(2)
    finally:
        gc.freeze()  # Or Python would search all of pandas for cycles on its way out.
