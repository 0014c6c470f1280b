"""Points a scenario at the user's own server, and refuses what only the lab can do."""

import ssl
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import Algorithm, Catalogue, Kind
from pqtls.analysis.model.axes import AXES
from pqtls.analysis.model.cell import Cell, ChainSpec
from pqtls.analysis.model.link import UNSHAPED, Link
from pqtls.analysis.model.mode import Mode
from pqtls.analysis.model.user_files import read_at_most, user_path
from pqtls.certs import formats, pem
from pqtls.testbed.scenario.scenario import OwnServer, Scenario
from pqtls.testbed.scenario.values.address import read_address, read_name
from pqtls.testbed.scenario.values.own_chain import read_client_chain, reworded
from pqtls.testbed.scenario.values.text import at

# Someone else pays for these handshakes too. The cap is for a precision or a budget.
MODEST_N, MODEST_CAP = 20, 100
MAX_CA_BYTES = 32 << 20
# The reader of chains words its remedies for the lab's server.
_FOR_A_CLIENT = {
    "--chain-key": "--client-key",
    "`key:`": "`client_key:`",
    "--chain-root": "--ca",
    "server's own certificate": "client's own certificate",
}
NO_LOAD = (
    "pqtls capacity loads only the lab's own server, because a load test can take a real one down. "
    "To measure single handshakes with your server, use `pqtls run --server`."
)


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
    remedy = "Name a PEM, DER or PKCS#7 file with the root certificate of the server's chain."
    content = read_at_most(path, MAX_CA_BYTES, "a CA file", remedy)
    try:
        ders = [der for block in formats.blocks(content) for der in formats.certificates(block)]
        for der in ders:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=der)
    except (ValueError, ssl.SSLError) as error:
        raise PqtlsError(f"The CA file {path} holds a damaged certificate. {remedy}") from error
    if not ders:
        raise PqtlsError(f"The CA file {path} holds no certificate. {remedy}")
    return b"".join(pem.encode(pem.CERTIFICATE, der) for der in ders)


@dataclass(frozen=True)
class ServerRequest:
    """None: not given."""

    address: tuple[str, int] | None = None
    name: str | None = None
    ca: Path | None = None
    client_cert: Path | None = None
    client_key: Path | None = None

    @classmethod
    def of_file(cls, keys: Mapping[str, Any], file: Path) -> Self:
        """From the keys under `server`. Their paths count from the scenario's folder."""
        named = ("ca", "client_cert", "client_key")
        paths = {key: file.parent / _path(keys[key]) for key in named if key in keys}
        return cls(keys.get("address"), keys.get("name"), **paths)

    def with_flags(
        self,
        address: str | None,
        name: str | None,
        ca: str | None,
        client_cert: str | None = None,
        client_key: str | None = None,
    ) -> Self:
        # The file's key belongs to the file's certificate.
        flags: dict[str, Any] = {} if client_cert is None else {"client_key": None}
        for field, flag, text, read in (
            ("address", "--server", address, read_address),
            ("name", "--server-name", name, read_name),
            ("ca", "--ca", ca, _path),
            ("client_cert", "--client-cert", client_cert, _path),
            ("client_key", "--client-key", client_key, _path),
        ):
            if text is not None:
                with at(flag):
                    flags[field] = read(text)
        return replace(self, **flags)

    def check_has_address(self) -> None:
        if self.address or self == ServerRequest():
            return
        in_lab = (
            " In the lab, the client's own certificate is --mode mutual --client-chain FILE, with "
            "--client-chain-key and --client-chain-root."
        )
        raise PqtlsError(
            "A server name, a CA file or a client certificate belongs to a server of your own, but "
            "no address is given. Add --server HOST:PORT, or `address:` under `server:`."
            + in_lab
            * bool(self.client_cert or self.client_key)
        )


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
    if asked.address is None:
        return scenario
    for cell in scenario.cells:
        _refuse_lab_settings(cell)
    for link in dict.fromkeys(cell.link for cell in scenario.cells):
        _refuse_tcp_settings(link)
    client = _read_client(asked, scenario.cells[0].catalogue)
    cells = _with_client(scenario.cells, client.sig)
    host, port = asked.address
    sampling = scenario.sampling
    if not n_given:
        adaptive = sampling.precision_percent or sampling.budget_s
        sampling = replace(sampling, n=max(sampling.min_n, MODEST_CAP if adaptive else MODEST_N))
    roots = read_roots(asked.ca)
    server = OwnServer(host, port, asked.name or host, roots, client.own, client.sig)
    return replace(scenario, cells=cells, sampling=sampling, server=server)


def _read_client(asked: ServerRequest, catalogue: Catalogue) -> ChainSpec:
    """It has no `sig` and no `own` if the client has no certificate."""
    if asked.client_cert is None:
        if asked.client_key:
            raise PqtlsError("A client key needs its certificate. Add --client-cert FILE.")
        return ChainSpec()
    with at("The client certificate"):
        try:
            return read_client_chain(catalogue, asked.client_cert, asked.client_key)
        except PqtlsError as error:
            raise reworded(error, _FOR_A_CLIENT) from error


def _with_client(cells: tuple[Cell, ...], sig: Algorithm | None) -> tuple[Cell, ...]:
    """A certificate makes every cell mutual, unless the modes already say which are."""
    modes = {cell.mode for cell in cells if "mutual" in cell.mode}
    if sig is None:
        if modes:
            raise PqtlsError(
                "The mode mutual needs a certificate that your server trusts. Give it as "
                "--client-cert, with its key as --client-key."
            )
        return cells
    if others := {mode.algorithm("mutual") for mode in modes} - {"", sig.name}:
        raise PqtlsError(
            f"The client's signature is {min(others)}, but its certificate has a key for "
            f"{sig.name}. Leave the client signature out: the certificate gives it."
        )
    mutual = Mode.of({"mutual": sig.name})
    changed = (replace(c, mode=mutual) if c.mode in modes or not modes else c for c in cells)
    return tuple({cell.id: cell for cell in changed}.values())


def _refuse_tcp_settings(link: Link) -> None:
    if (link.initcwnd, link.congestion) != (UNSHAPED.initcwnd, UNSHAPED.congestion):
        raise PqtlsError(
            f"The link {link.name} sets an initial window or a congestion control, but a server of "
            "your own keeps its own. Leave that out, and set it on the server."
        )


def _refuse_lab_settings(cell: Cell) -> None:
    if cell.as_shipped:
        raise PqtlsError(
            "The KEM `default` is for the lab's clients. To see which group a browser gets from "
            "your server, run `pqtls audit`; to measure it, name that group."
        )
    only_mutual = [name for name, _ in cell.mode.features] == ["mutual"]
    plain = Cell(cell.kem, cell.sig, mode=cell.mode if only_mutual else Mode())
    for name, axis in AXES.items():
        if axis.lab_only and getattr(cell, name) != getattr(plain, name):
            raise PqtlsError(
                f"A {axis.noun} cannot be set for a server of your own: {axis.lab_only}. "
                f"Leave the {axis.noun} out, or leave the server out to measure in the lab."
            )
