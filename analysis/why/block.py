"""The accounts of a block's attempts, where the link and the client's CPU time are known."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from pqtls.analysis.capture import Handshake
from pqtls.analysis.why.explain import Account, explain
from pqtls.analysis.why.known import Known
from pqtls.analysis.why.ladder import PARTS

_SERVER = PARTS.index("server")


class Case(NamedTuple):
    handshake: Handshake
    round_trips: int | None
    known: Known


def explain_cell(cases: Sequence[Case]) -> list[Account]:
    """On a lossy link, the other attempts tell a slow server from one whose answer was lost."""
    accounts = [explain(*case) for case in cases]
    if not (cases and cases[0].known.link and cases[0].known.link.lossy):
        return accounts
    server_ms = [account.parts_ms()[_SERVER] for account in accounts]
    finished = sorted(ms for ms, each in zip(server_ms, accounts, strict=True) if each.waits)
    usual_ms = finished[(len(finished) - 1) // 2] if finished else 0
    return [
        explain(case.handshake, case.round_trips, replace(case.known, usual_server_ms=usual_ms))
        if own_ms > 2 * usual_ms
        else account
        for case, account, own_ms in zip(cases, accounts, server_ms, strict=True)
    ]
