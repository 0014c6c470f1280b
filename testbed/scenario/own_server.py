"""Points a scenario at the user's own server, and refuses what only the lab can do."""

import ssl
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import Algorithm, Catalogue, Kind
from pqtls.analysis.model.axes import AXES
from pqtls.analysis.model.cell import Cell
from pqtls.analysis.model.user_files import read_at_most, user_path
from pqtls.certs import pem
from pqtls.testbed.scenario.scenario import OwnServer, Scenario
from pqtls.testbed.scenario.values.address import read_address, read_name
from pqtls.testbed.scenario.values.text import at

# Someone else pays for these handshakes too. The cap is for a precision or a budget.
MODEST_N, MODEST_CAP = 20, 100
MAX_CA_BYTES = 32 << 20


def read_roots(path: Path | None) -> bytes:
    """The file's certificates and nothing else: it may hold a key, and a run keeps a copy."""
    if path is None:
        system = ssl.get_default_verify_paths().cafile
        if not system:
            raise PqtlsError(
                "This machine has no bundle of trusted roots that Python can find. "
                "Name the server's root certificate with --ca."
            )
        path = Path(system)
    remedy = "Name a PEM or DER file with the root certificate of the server's chain."
    content = read_at_most(path, MAX_CA_BYTES, "a CA file", remedy)
    try:
        ders = pem.certificates(content) or [content]
        for der in ders:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=der)
    except (ValueError, ssl.SSLError) as error:
        fault = "a damaged certificate" if b"BEGIN CERTIFICATE" in content else "no certificate"
        raise PqtlsError(f"The CA file {path} holds {fault}. {remedy}") from error
    return b"".join(pem.encode(pem.CERTIFICATE, der) for der in ders)


@dataclass(frozen=True)
class ServerRequest:
    """None: not given."""

    address: tuple[str, int] | None = None
    name: str | None = None
    ca: Path | None = None

    @classmethod
    def of_file(cls, keys: Mapping[str, Any], file: Path) -> Self:
        """From the keys under `server`. The CA file's path counts from the scenario's folder."""
        ca = file.parent / _path(keys["ca"]) if "ca" in keys else None
        return cls(keys.get("address"), keys.get("name"), ca)

    def with_flags(self, address: str | None, name: str | None, ca: str | None) -> Self:
        flags: dict[str, Any] = {}
        for field, flag, text, read in (
            ("address", "--server", address, read_address),
            ("name", "--server-name", name, read_name),
            ("ca", "--ca", ca, _path),
        ):
            if text is not None:
                with at(flag):
                    flags[field] = read(text)
        return replace(self, **flags)


def _path(text: str) -> Path:
    if not text.strip():
        raise PqtlsError("The value is empty. Give one, or leave it out.")
    return user_path(text)


def usual_algorithms(catalogue: Catalogue, kind: Kind) -> tuple[Algorithm, ...]:
    """What a server is asked about if the user names nothing: all that OpenSSL has for TLS."""
    rows = catalogue[kind].values()
    return tuple(row for row in rows if row.source == "openssl" and row.family != "slhdsa")


def refuse_lab_flags(scenario: Scenario, hosts: object, server_provider: object) -> None:
    for flag, value in (("--hosts", hosts), ("--server-provider", server_provider)):
        if scenario.server and value is not None:
            raise PqtlsError(
                f"{flag} sets up the lab's server, and {scenario.server.address} takes its place. "
                "Leave one of them out."
            )


def with_own_server(scenario: Scenario, asked: ServerRequest, *, n_given: bool) -> Scenario:
    """The scenario as it is, unless a server was asked for."""
    if asked == ServerRequest():
        return scenario
    if asked.address is None:
        raise PqtlsError(
            "A server name or a CA file belongs to a server of your own, but no address is given. "
            "Add --server HOST:PORT, or `address:` under `server:`."
        )
    for cell in scenario.cells:
        _refuse_lab_settings(cell)
    host, port = asked.address
    sampling = scenario.sampling
    if not n_given:
        adaptive = sampling.precision_percent or sampling.budget_s
        sampling = replace(sampling, n=max(sampling.min_n, MODEST_CAP if adaptive else MODEST_N))
    server = OwnServer(host, port, asked.name or host, read_roots(asked.ca))
    return replace(scenario, sampling=sampling, server=server)


def _refuse_lab_settings(cell: Cell) -> None:
    if cell.as_shipped:
        raise PqtlsError(
            "The KEM `default` is for the lab's clients. To see which group a browser gets from "
            "your server, run `pqtls audit`; to measure it, name that group."
        )
    plain = Cell(cell.kem, cell.sig)
    for name, axis in AXES.items():
        if axis.lab_only and getattr(cell, name) != getattr(plain, name):
            raise PqtlsError(
                f"A {axis.noun} cannot be set for a server of your own: {axis.lab_only}. "
                f"Leave the {axis.noun} out, or leave the server out to measure in the lab."
            )
