"""By how many bytes two runs of one cell may differ by chance. See docs/method/comparing.md.

A certificate is signed once, so its size is the same in all of a run's attempts, and may differ in
the next run. No interval from the attempts can show that.
"""

from pqtls.analysis.model.algorithms import Algorithm, Catalogue
from pqtls.analysis.model.manifest import CellNote, End
from pqtls.certs.profiles import PROFILES

# Between two signatures. DER drops the leading zeros of ECDSA's two numbers, and Falcon compresses.
ECDSA_BYTES, FALCON_BYTES = 4, 20
COMPRESSION_BYTES = 32  # Other keys compress otherwise.
# A ticket has whole blocks of AES, and holds a random number in DER and any client's certificate.
TICKET_BLOCK_BYTES = 16
TIMESTAMPS = 2
GREASE_BYTES = 96  # Chromium's dummy Encrypted ClientHello has one of four sizes, 32 bytes apart.


def _spread_bytes(sig: Algorithm) -> int:
    ecdsa = sig.family == "ecdsa" or sig.classical in ("p256", "p384", "p521")
    falcon = sig.family == "falcon" and "padded" not in sig.name
    return ECDSA_BYTES * ecdsa + FALCON_BYTES * falcon


def slack_bytes(
    cell: CellNote, catalogue: Catalogue, certificates: int, seen_bytes: float, *, in_lab: bool
) -> dict[End, float]:
    """`seen_bytes` is the range of the server's signatures, which tells of any other algorithm."""

    def spread(name: str) -> float:
        row = catalogue["sig"].get(name)
        return max(_spread_bytes(row) if row else 0, seen_bytes if name == cell.sig else 0)

    name, *issuers = cell.chain.split(":")
    profile = PROFILES.get(name)
    if profile and in_lab:
        signatures = certificates + TIMESTAMPS * profile.positions[-1].logged
        in_chain = signatures * max(map(spread, [cell.sig, *issuers]))
    else:  # A real chain's issuers and logs may well use ECDSA, whatever its leaf has.
        in_chain = (certificates + TIMESTAMPS) * max(spread(cell.sig), ECDSA_BYTES)
    own = spread(cell.mode.algorithm("mutual") or cell.sig) if "mutual" in cell.mode else 0
    client_profile, *client_issuers = cell.client_chain.split(":")
    if profile := PROFILES.get(client_profile):
        signatures = len(profile.positions) - 1 + TIMESTAMPS * profile.positions[-1].logged
        in_client_chain = signatures * max([own, *map(spread, client_issuers)])
    else:
        in_client_chain = ((cell.client_certificates or 1) + TIMESTAMPS) * max(own, ECDSA_BYTES)
    hellos = 1 + ("hello-retry" in cell.mode)
    grease = hellos * GREASE_BYTES * (cell.client_stack == "chromium")
    if cell.mode.resumes:
        ticket = 0 if cell.sessions == "cache" else in_client_chain + TICKET_BLOCK_BYTES
        return {"client": grease + hellos * ticket, "server": 0}
    compression = COMPRESSION_BYTES * ("compressed" in cell.mode)
    return {
        "client": grease + own + in_client_chain + compression * ("mutual" in cell.mode),
        "server": spread(cell.sig) + in_chain + compression,
    }
