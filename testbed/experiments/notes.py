"""What the manifest says of a cell before it is measured."""

from collections.abc import Mapping

from pqtls.analysis.model.algorithms import AS_SHIPPED, Algorithm
from pqtls.analysis.model.axes import SETTINGS, Settings
from pqtls.analysis.model.cell import Cell
from pqtls.analysis.model.manifest import CellNote, End
from pqtls.testbed.stacks.algorithms.declared import OPENSSL
from pqtls.testbed.stacks.others.libraries import LIBRARIES
from pqtls.testbed.stacks.others.modules import stack_at
from pqtls.testbed.stacks.pairing import proofs_not_made, stack_obstacle, titled
from pqtls.testbed.stacks.provider import Providers
from pqtls.testbed.stacks.quic import quic_stacks
from pqtls.testbed.stacks.servers import server_for


def obstacle_of(cell: Cell, providers: Providers, versions: Mapping[str, str] = {}) -> str:
    if reason := cell.kem.unsupported or cell.sig.unsupported or stack_obstacle(cell, versions):
        return reason
    server, plain = server_for(cell), Settings(mode=cell.mode)
    for name in sorted(
        SETTINGS.keys() - server.axes - {"client_stack", "server_stack", "padded_to_bytes"}
    ):
        if getattr(cell, name) != getattr(plain, name):
            return f"{server.name}, which serves this cell, cannot set the {SETTINGS[name].noun}."
    if cell.refused_kem == cell.kem:
        return f"The client's first key share is {cell.kem.name} too, so there is nothing to retry."
    # An issuer signs only certificates, for which OpenSSL's SLH-DSA needs no provider.
    named = *cell.issuers, *cell.client_issuers
    issuers = [each for each in named if not each.key_type.startswith("SLH-DSA")]
    for algorithm in (*cell.tls_algorithms, *issuers):
        if algorithm != AS_SHIPPED and (reason := providers.obstacle(algorithm)):
            return reason
    return ""


def failure_of(cell: Cell, providers: Providers) -> str:
    """Why one of its algorithms did not pass its trial."""
    return next(filter(None, map(providers.failure, cell.algorithms)), "")


def note_cell(cell: Cell, providers: Providers, versions: Mapping[str, str]) -> CellNote:
    def code_point(algorithm: Algorithm | None) -> int | None:
        offer = algorithm and not algorithm.unsupported and providers.client.offer(algorithm)
        return offer.code_point if offer else None

    def implementation(end: End, algorithm: Algorithm) -> str:
        if (stack := stack_at(cell, end)) in LIBRARIES:
            return titled(stack, versions)
        provider = providers.client if end == "client" else providers.server
        if algorithm == AS_SHIPPED:
            return provider.declared.descriptions[OPENSSL]
        return "" if algorithm.unsupported else provider.implementation(algorithm)

    unsupported = obstacle_of(cell, providers, versions)
    return CellNote(
        cell_id=cell.id,
        kem=cell.kem.name,
        sig=cell.sig.name,
        link=cell.link.name,
        **cell.settings,
        server=server_for(cell).name,
        proofs_not_made=proofs_not_made(cell),
        client_signature_scheme=code_point(cell.client_sig),
        tickets=server_for(cell).tickets if cell.issued_tickets else None,
        unsupported=unsupported,
        failure="" if unsupported else failure_of(cell, providers),
        lossy=cell.link.lossy,
        initcwnd=None if cell.over_quic else cell.link.initcwnd,
        group=code_point(cell.kem),
        signature_scheme=code_point(cell.sig),
        client_kem_implementation=implementation("client", cell.kem),
        server_kem_implementation=implementation("server", cell.kem),
        client_sig_implementation=implementation("client", cell.sig),
        server_sig_implementation=implementation("server", cell.sig),
        **(quic_stacks(versions) if cell.over_quic and not unsupported else {}),
    )
