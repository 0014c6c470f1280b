"""The commands about the tools and the machines."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from pqtls.testbed.cli.commands.flags import (
    CHAIN_HELP,
    HOSTS_HELP,
    Algorithms,
    Hosts,
    Provider,
    Text,
    flag,
)
from pqtls.testbed.console import output


def list_(
    csv: Annotated[bool, Option("--csv", help="Print only the algorithms, as CSV.")] = False,
    provider: Provider = None,
    algorithm: Algorithms = None,
) -> None:
    """List the algorithms, modes, chains, cipher suites, links and scenarios that can run."""
    from pqtls.testbed.cli.tools import list_algorithms

    list_algorithms(csv, provider, algorithm or ())


def certs(
    sig: Annotated[str, flag("A", "The leaf's signature algorithm.")],
    out: Annotated[Path, flag("DIR", "The folder for the certificates and key.")],
    chain: Annotated[str, flag("C", CHAIN_HELP)] = "leaf",
    provider: Provider = None,
    algorithm: Algorithms = None,
) -> None:
    """Write a new certificate chain, for use elsewhere."""
    from pqtls.testbed.cli.tools import write_certs

    write_certs(sig, chain, out, provider, algorithm or ())


def openssl(context: typer.Context) -> None:
    """Run the image's openssl, with the provider, in this folder. All arguments go to it."""
    from pqtls.testbed.cli.tools import openssl

    openssl(context.args)


def deploy(hosts: Annotated[str, flag("H", HOSTS_HELP)]) -> None:
    """Set two hosts up, and make one handshake between them."""
    from pqtls.testbed.cli.deploy import deploy

    if not deploy(hosts):
        raise typer.Exit(1)


def doctor(hosts: Hosts = None) -> None:
    """Check this machine, or two hosts, and say how to mend what is wrong."""
    from pqtls.testbed.cli.doctor import doctor

    if not doctor(hosts):
        raise typer.Exit(2)


def images(
    arch: Annotated[Text, flag("A", "amd64 or arm64. The default is Docker's own.")] = None,
    image: Annotated[
        str, flag("NAMES", "The images' names, with commas, such as lab,bench,go,rustls,chromium.")
    ] = "lab",
) -> None:
    """Build the images whose sources have changed."""
    from pqtls.testbed.engine.images.image import ensure_image

    for name in image.split(","):
        output.print(ensure_image(name.strip(), arch).tag)


def clean() -> None:
    """Remove the images, leftover containers and cached certificates. Results are kept."""
    from pqtls.testbed.cli.tools import clean

    clean()
