"""A server as a plain queue, which gives turns whose right verdict is known."""

import numpy as np

from pqtls.analysis.model.capacity import CapacitySettings
from pqtls.analysis.store.capacity_evidence import LoadTurn, TurnNote
from pqtls.analysis.tables.capacity.turns import turn_row
from pqtls.testbed.experiments.capacity.search import Search


def queue_ms(due_ms, service_ms):
    """Each arrival's time in a queue that serves them in order."""
    free_ms, times_ms = 0.0, []
    for due in due_ms:
        free_ms = max(free_ms, due) + service_ms
        times_ms.append(free_ms - due)
    return np.array(times_ms)


def arrivals_ms(count, span_ms, seed):
    return np.sort(np.random.default_rng(seed).uniform(0, span_ms, count))


def turn_of(cell, kind, order, at_s, service_ms, client_ms=0.01, stolen=0.0, network_ms=0.0):
    if order.in_series:
        count = max(3, min(order.count, int(order.span_us / 1e3 / service_ms)))
        due_ms = np.arange(count) * (service_ms + client_ms + network_ms)
    else:
        due_ms = arrivals_ms(order.count, order.span_us / 1e3, order.seed)
    begun_ms = queue_ms(due_ms, client_ms)
    latency_ms = begun_ms + queue_ms(due_ms + begun_ms, service_ms / (1 - stolen))
    latency_ms += queue_ms(due_ms + latency_ms, network_ms)
    latency_ms += 2 * cell.link.bare.rtt_ms if kind == "cost" else 2 * cell.link.rtt_ms
    columns = np.array([due_ms, begun_ms - client_ms, latency_ms, latency_ms, 0 * due_ms]).T
    rows = "".join(",".join(str(round(1e3 * x)) for x in row) + "\n" for row in columns)
    n, span_s = len(due_ms), order.span_us / 1e6
    note = TurnNote(
        *(cell.id, kind, at_s, span_s, n, False, 1, n * client_ms / 1e3, n * service_ms / 1e3),
        *(n * service_ms / 1e3 + stolen * span_s, 0, stolen * span_s, 0, 0.05, 300, 800),
        60_000 * n if kind == "memory" else None,
    )
    return LoadTurn(note, rows.encode())


def searched(cell, settings=CapacitySettings(), seed=1, **server):  # noqa: B008
    """The rows of all its turns. A server's figure may be a function of the time."""
    rows, at_s = [], 0.0
    while not (search := Search(cell, settings, 1, seed, rows)).done:
        kind, order = search.next_turn()
        now = {name: x(at_s) if callable(x) else x for name, x in server.items()}
        turn = turn_of(cell, kind, order, at_s, **now)
        rows = [*rows, turn_row(turn, cell, cell.link, settings.limit_ms(cell.link), 1)]
        at_s += turn.note.span_s
        assert len(rows) < 300, "the search does not end"
    return rows
