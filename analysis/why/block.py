"""The accounts of a block's attempts, where the link and the client's CPU time are known."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import median_low
from typing import NamedTuple

from pqtls.analysis.capture import Handshake
from pqtls.analysis.why.explain import Account, explain
from pqtls.analysis.why.known import Known
from pqtls.analysis.why.ladder import PARTS

_SERVER, _LOSS = PARTS.index("server"), PARTS.index("loss")


class Case(NamedTuple):
    handshake: Handshake
    round_trips: int | None
    known: Known


def explain_cell(cases: Sequence[Case]) -> list[Account]:
    """On a lossy link, a slow server must be told from one whose answer was lost.

    An attempt that has the server's CPU time needs no others for that.
    """
    accounts = [explain(*case) for case in cases]
    if not (cases and cases[0].known.link and cases[0].known.link.lossy):
        return accounts
    parts_ms = [account.parts_ms() for account in accounts]
    server_ms = [(parts[_SERVER] or 0, bool(parts[_LOSS])) for parts in parts_ms]
    finished = [own for own, each in zip(server_ms, accounts, strict=True) if each.waits]
    usual_ms = median_low([ms for ms, lost in finished if not lost] or [0])
    return [
        explain(case.handshake, case.round_trips, replace(case.known, usual_server_ms=usual_ms))
        if case.known.server_cpu_ms is None and (lost or own_ms > 2 * usual_ms > 0)
        else account
        for case, account, (own_ms, lost) in zip(cases, accounts, server_ms, strict=True)
    ]
