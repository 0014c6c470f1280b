"""What decides the bytes of mutual TLS: the client's chain, and how the server keeps sessions."""

from collections.abc import Iterator, Sequence

from pqtls.analysis.model.axes import DEFAULTS, SETTINGS, settings_of
from pqtls.analysis.report.cells import Cell, grouped, measured, mode_of
from pqtls.analysis.report.wording import Finding, Words, size
from pqtls.certs.profiles import PROFILES

_ALL_BUT_SESSIONS = ("kem", "sig", "link", *(name for name in SETTINGS if name != "sessions"))
# NGX_SSL_MAX_SESSION_SIZE in nginx 1.26. A ticket's message is at most 89 bytes over its session.
SHARED_CACHE_BYTES, AROUND_A_SESSION_BYTES = 4096, 89


def _mutual(cells: Sequence[Cell]) -> list[Cell]:
    """Not those of the user's own server: pqtls sets neither there."""
    return [c for c in cells if c["in_lab"] and measured(c) and "mutual" in mode_of(c)]


def about_mutual_tls(cells: Sequence[Cell], run_cells: Sequence[Cell]) -> Iterator[Finding]:
    """`cells` are those to speak of, with the one to name first. `run_cells` have their twins."""
    if not (some := _mutual(cells)):
        return
    others = _mutual(run_cells)
    for group in grouped(some, "client_chain").values():
        yield Finding("Client's chain", _client_chain(group, others))
    if stateless := [c for c in some if c["sessions"] == "tickets" and c["ticket_bytes"]]:
        yield Finding("Tickets", _tickets(stateless, others))
    issued = (settings_of(cell).issued_tickets for cell in others)
    if all(cell["sessions"] == "none" for cell in some) and not any(issued):
        text = (
            "These full handshakes were issued no session ticket. A server as it ships issues "
            "them, and a stateless one holds the client's certificate. To count them, add "
            "--sessions tickets,cache."
        )
        yield Finding("Tickets", [text])


def _profile(chain: str) -> str:
    return chain.partition(":")[0]


def _client_chain(cells: Sequence[Cell], run_cells: Sequence[Cell]) -> Words:
    """Of cells that share it."""
    full = [cell for cell in cells if cell["client_certificate_bytes"]]
    chain = cells[0]["client_chain"]
    bare = _profile(chain) == DEFAULTS["client_chain"]
    if bare:
        what = "a bare leaf, with no intermediate"
    elif _profile(chain) in PROFILES:
        what = f"a leaf and an intermediate (the chain {chain})"
    else:
        what = f"your own chain, {chain}"
    words: Words = [f"The client sent {what}"]
    if full:
        words += [f": {size(full[0]['client_certificate_bytes'])} for ", full[0]["key"], "."]
    else:
        words += [", in the handshake that gave it the ticket" * mode_of(cells[0]).resumes, "."]
    if not bare:
        return words
    if longer := [cell["chain"] for cell in cells if _sends_issuers(cell)]:
        words += [f" The server's chain is {longer[0]}, but --chain does not set the client's."]
    if all(_profile(cell["client_chain"]) == _profile(chain) for cell in run_cells):
        words += [" If an intermediate issues your clients' certificates, add "]
        words += ["--client-chain intermediate, or give their own files."]
    return words


def _sends_issuers(cell: Cell) -> bool:
    profile = PROFILES.get(_profile(cell["chain"]))
    return len(profile.positions) > 2 if profile else (cell["certificates"] or 0) > 1


def _tickets(cells: Sequence[Cell], run_cells: Sequence[Cell]) -> Words:
    """Of cells with stateless tickets. It names a resumed and a full one, of the same pair."""
    first = cells[0]
    pair = [c for c in cells if (c["kem"], c["sig"]) == (first["kem"], first["sig"])]
    resumed = next((cell for cell in pair if mode_of(cell).resumes), None)
    full = next((cell for cell in pair if not mode_of(cell).resumes), None)
    cached = grouped((c for c in run_cells if c["sessions"] == "cache"), *_ALL_BUT_SESSIONS)

    def twin(cell: Cell) -> Cell | None:
        found = cached.get(tuple(cell[axis] for axis in _ALL_BUT_SESSIONS), [])
        return next((each for each in found if each["ticket_bytes"]), None)

    words: Words = ["A stateless ticket holds the client's certificate, and travels both ways."]
    if full:
        words += [" After a full handshake, ", full["key"]]
        words += [f" receives {size(full['ticket_bytes'])} of tickets"]
        if other := twin(full):
            words += [f", against {other['ticket_bytes']:,.0f} with a cache"]
        words += ["." if resumed else ". It sends one back whenever it resumes."]
    if resumed:
        words += [" Each time that it resumes, ", resumed["key"]]
        words += [f" receives a new one of {size(resumed['ticket_bytes'])}"]
        if other := twin(resumed):
            up_bytes = resumed["client_bytes"] - other["client_bytes"]
            words += [f", against {other['ticket_bytes']:,.0f} with a cache, and sends "]
            words += [f"{size(up_bytes)} more than with a cache."]
        else:
            words += [", and sends about as much back in its ClientHello."]
    if first["server"] != "nginx":
        return [*words, " The remedy is a cache on the server, which pqtls sets up only in nginx."]
    words += [" The remedy is a cache on the server (--sessions cache): in nginx, "]
    words += ["“ssl_session_tickets off” with “ssl_session_cache”."]
    # After a full handshake, nginx issues two.
    one_bytes = resumed["ticket_bytes"] if resumed else first["ticket_bytes"] / 2
    if one_bytes > SHARED_CACHE_BYTES + AROUND_A_SESSION_BYTES:
        words += [" That must be its “builtin” cache, which each worker has for itself: in nginx "]
        words += [f"1.26, a “shared” one drops any session of over {size(SHARED_CACHE_BYTES)}."]
    return words
