"""Finds what a server accepts, with one connection for each algorithm and none for each pair.

A server sends the same alert for any algorithm that it rejects. So the survey first finds a broad
offer that the server takes, and then narrows one of its lists at a time to one algorithm.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

from pqtls.analysis.model.algorithms import Algorithm, Catalogue
from pqtls.analysis.model.axes import CIPHERS
from pqtls.analysis.model.cell import Cell
from pqtls.analysis.model.manifest import Answer, Asked, Survey
from pqtls.analysis.store.evidence import Record
from pqtls.analysis.tables.latency.own_server.attempts import other_rsa_bits
from pqtls.analysis.tables.latency.own_server.reasons import (
    INTERNAL_ERROR,
    UNEXPECTED_MESSAGE,
    UNREACHED,
    refusal,
    servers_alert,
)
from pqtls.analysis.tables.latency.own_server.wire import Wire
from pqtls.certs.pss import PSS_SCHEMES

# libssl takes no longer list of signature schemes than twice its own table.
MAX_SCHEMES = 48
# A small first hello: some firewalls drop one that needs two segments.
USUAL_GROUPS = ("x25519", "secp256r1", "secp384r1", "X25519MLKEM768")
# Beyond the handshake's own time: how long a server may take to show that it answers a request.
RESPONSE_S = 2.0
# For each axis: what TLS calls it, and the column that shows the server's choice.
ASKED: dict[Asked, tuple[str, str]] = {
    "kem": ("group", "group"),
    "sig": ("signature", "signature_scheme"),
    "cipher": ("cipher suite", "cipher_suite"),
}
# Uncompressed points: RFC 5480, section 2.2.
ECDSA_BY_KEY_BYTES = {65: "ecdsap256", 97: "ecdsap384", 133: "ecdsap521"}
NO_COMMON_GROUND = (
    "The server refused every group and signature that this client has. It may speak only "
    "TLS 1.2, need another --server-name, or use the code points of another oqs-provider version."
)


@dataclass(frozen=True)
class Offer:
    """A ClientHello's lists, in OpenSSL's names."""

    kem: tuple[str, ...]
    sig: tuple[str, ...]
    cipher: tuple[str, ...]
    request: bool = False
    patience_s: float = math.inf  # If shorter than the run's time limit.
    anonymous: bool = False  # The client keeps its certificate back, if it has one.
    quic: bool = False
    padding_bytes: int = 0


@dataclass(frozen=True)
class Reply:
    record: Record
    wire: Wire
    trouble: str  # Empty if all went well.


Ask = Callable[[Sequence[Offer]], list[Reply]]


def verdict_on(survey: Survey, cell: Cell) -> Answer:
    """A refusal outranks a failure: that cell could not have run anyway."""
    if survey.failure:
        return Answer("failed", survey.failure)
    own = [survey.answers[axis][name] for axis, (name, _) in _choices(cell).items()]
    return min(own, key=lambda answer: ("refused", "failed", "accepted").index(answer.verdict))


def _choices(cell: Cell) -> dict[Asked, tuple[str, str]]:
    """By axis: our name, and OpenSSL's."""
    return {
        "kem": (cell.kem.name, cell.kem.tls_name),
        "sig": (cell.sig.name, cell.sig.tls_name),
        "cipher": (cell.cipher, CIPHERS[cell.cipher][0]),
    }


def pss_scheme(survey: Survey, cell: Cell) -> str:
    """That of the cell's signature, if the server's key for it is of the type RSA-PSS."""
    answer = survey.answers.get("sig", {}).get(cell.sig.name)
    return answer.scheme if answer else ""


def offer_of(cell: Cell, survey: Survey | None = None) -> Offer:
    kem, sig, cipher = (tls_name for _, tls_name in _choices(cell).values())
    return Offer(
        (kem,), ((survey and pss_scheme(survey, cell)) or sig,), (cipher,), quic=cell.over_quic
    )


def _schemes(sig: Algorithm) -> tuple[str, ...]:
    return (sig.tls_name, *PSS_SCHEMES) if sig.family == "rsa" else (sig.tls_name,)


def broad_offers(cells: Sequence[Cell], can_run: Callable[[Algorithm], bool]) -> list[Offer]:
    """Together they hold all that the client has. The likeliest comes first.

    The cells have one transport.
    """
    wanted, catalogue = {cell.sig for cell in cells}, cells[0].catalogue
    sigs = sorted(
        filter(can_run, catalogue["sig"].values()),
        key=lambda sig: (sig.source != "openssl", sig not in wanted),
    )
    schemes = tuple(dict.fromkeys(scheme for sig in sigs for scheme in _schemes(sig)))
    groups = tuple(kem.tls_name for kem in catalogue["kem"].values() if can_run(kem))
    suites = tuple(name for name, _ in CIPHERS.values())
    starts = range(0, len(schemes), MAX_SCHEMES)
    return [
        Offer(kems, schemes[start : start + MAX_SCHEMES], suites, quic=cells[0].over_quic)
        for start, kems in product(starts, (USUAL_GROUPS, groups))
    ]


def take_survey(cells: Sequence[Cell], broad: Sequence[Offer], ask: Ask) -> Survey:
    for control in broad:
        (first,) = ask([control])
        if not refusal(first.record, first.wire):
            break
    else:
        return Survey(failure=NO_COMMON_GROUND)
    # A certificate that does not verify may be one of several, so that question stays open.
    if first.trouble and first.record.stage != "verify":
        return Survey(failure=first.trouble, reached=first.record.stage not in UNREACHED)

    questions = {
        (axis, name): replace(control, **{axis: (tls_name,)})  # type: ignore[arg-type]
        for cell in cells
        for axis, (name, tls_name) in _choices(cell).items()
    }
    offers = list(dict.fromkeys(questions.values()))  # RSA keys of all sizes share one scheme.
    replies = dict(zip(offers, ask(offers), strict=True))
    answers: dict[Asked, dict[str, Answer]] = {axis: {} for axis in ASKED}
    for (axis, name), offer in questions.items():
        answers[axis][name] = _answer(axis, name, replies[offer], cells[0].catalogue)
    answers["sig"] |= _with_pss_key(answers["sig"], control, ask, cells[0].catalogue)
    chose = tuple(first.wire[axis] for axis in ("kem", "sig") if axis in first.wire)
    survey = Survey(answers, chose=chose)
    for cell in cells:
        if verdict_on(survey, cell).verdict == "accepted":
            slowest_s = max(reply.record.connect_us or 0 for reply in replies.values()) / 1e6
            patience_s = RESPONSE_S + 2 * slowest_s
            (reply,) = ask([replace(offer_of(cell, survey), request=True, patience_s=patience_s)])
            return replace(survey, responds=not reply.trouble and "first_byte_ms" in reply.wire)
    return survey


def _with_pss_key(
    answers: Mapping[str, Answer], control: Offer, ask: Ask, catalogue: Catalogue
) -> dict[str, Answer]:
    """Asks again for the RSA sizes that were refused. Returns the answers that this changes."""
    rsa = (name for name in answers if catalogue["sig"][name].family == "rsa")
    if not (refused := [name for name in rsa if answers[name].verdict == "refused"]):
        return {}
    (reply,) = ask([replace(control, sig=tuple(PSS_SCHEMES))])
    if refusal(reply.record, reply.wire):
        return {}
    names = {code_point: name for name, code_point in PSS_SCHEMES.items()}
    scheme = names.get(reply.wire.get("signature_scheme", 0), "")
    again = {name: _answer("sig", name, reply, catalogue) for name in refused}
    return {
        name: replace(answer, scheme=scheme) if answer.verdict == "accepted" else answer
        for name, answer in again.items()
    }


def _javas_refusal(axis: Asked, name: str, reply: Reply) -> str:
    """OpenJDK's alerts. They mean this only because the offer was taken with a longer list."""
    alert = servers_alert(reply.record, reply.wire)
    if axis == "kem" and alert == UNEXPECTED_MESSAGE and "server_hello_bytes" not in reply.wire:
        return "The server refuses this group (unexpected_message)."
    # It sends its certificate first, and only then finds that it cannot sign with that curve.
    sent = ECDSA_BY_KEY_BYTES.get(reply.wire.get("certificate_key_bytes", 0), name)
    if alert == INTERNAL_ERROR and name in ECDSA_BY_KEY_BYTES.values() and sent != name:
        return f"The server's ECDSA key is on another curve: it is for {sent}."
    return ""


def _answer(axis: Asked, name: str, reply: Reply, catalogue: Catalogue) -> Answer:
    noun, column = ASKED[axis]
    if alert := refusal(reply.record, reply.wire):
        remedy = " Try --cipher aes128gcm." * (axis == "cipher" and name != "aes128gcm")
        return Answer("refused", f"The server refuses this {noun} ({alert}).{remedy}")
    if reason := _javas_refusal(axis, name, reply):
        return Answer("refused", reason)
    if axis == "sig" and (bits := other_rsa_bits(catalogue["sig"][name], reply.wire)):
        return Answer("refused", f"The server's RSA key has another size: {bits} bits.")
    # The certificate is the signature's affair: a group is accepted whichever one comes with it.
    if reply.trouble and (axis == "sig" or reply.record.stage != "verify"):
        return Answer("failed", reply.trouble)
    if column not in reply.wire:
        return Answer("failed", f"The capture does not show which {noun} the server chose.")
    return Answer("accepted")
