"""What the manifest says of a cell before it is measured."""

from pqtls.analysis.model.algorithms import Algorithm
from pqtls.analysis.model.axes import SETTINGS, Settings
from pqtls.analysis.model.cell import Cell
from pqtls.analysis.model.manifest import PROOFS, CellNote
from pqtls.testbed.stacks.openssl_client import OPENSSL_CLIENT
from pqtls.testbed.stacks.provider import Provider, Providers
from pqtls.testbed.stacks.servers import server_for


def obstacle_of(cell: Cell, providers: Providers) -> str:
    server = server_for(cell)
    for name in sorted(SETTINGS.keys() - server.axes - OPENSSL_CLIENT.axes):
        if getattr(cell, name) != getattr(Settings(), name):
            return f"{server.name}, which serves this cell, cannot set the {SETTINGS[name].noun}."
    if cell.refused_kem == cell.kem:
        return f"The client's first key share is {cell.kem.name} too, so there is nothing to retry."
    # An issuer signs only certificates, for which OpenSSL's SLH-DSA needs no provider.
    issuers = [each for each in cell.issuers if not each.key_type.startswith("SLH-DSA")]
    for algorithm in (*cell.tls_algorithms, *issuers):
        if reason := providers.obstacle(algorithm):
            return reason
    return ""


def failure_of(cell: Cell, providers: Providers) -> str:
    """Why one of its algorithms did not pass its trial."""
    return next(filter(None, map(providers.failure, cell.algorithms)), "")


def note_cell(cell: Cell, providers: Providers) -> CellNote:
    def offered(provider: Provider, algorithm: Algorithm) -> tuple[int | None, str]:
        offer = None if algorithm.unsupported else provider.offer(algorithm)
        return (offer.code_point, provider.implementation(algorithm)) if offer else (None, "")

    group, client_kem = offered(providers.client, cell.kem)
    signature_scheme, client_sig = offered(providers.client, cell.sig)
    client_scheme = offered(providers.client, cell.client_sig)[0] if cell.client_sig else None
    server, unsupported = server_for(cell), obstacle_of(cell, providers)
    proofs = server.proofs & OPENSSL_CLIENT.proofs
    return CellNote(
        cell_id=cell.id,
        kem=cell.kem.name,
        sig=cell.sig.name,
        link=cell.link.name,
        **cell.settings,
        server=server.name,
        proofs_not_made=tuple(name for name in PROOFS if name not in proofs),
        client_signature_scheme=client_scheme,
        unsupported=unsupported,
        failure="" if unsupported else failure_of(cell, providers),
        lossy=cell.link.lossy,
        initcwnd=cell.link.initcwnd,
        group=group,
        signature_scheme=signature_scheme,
        client_kem_implementation=client_kem,
        server_kem_implementation=offered(providers.server, cell.kem)[1],
        client_sig_implementation=client_sig,
        server_sig_implementation=offered(providers.server, cell.sig)[1],
    )
