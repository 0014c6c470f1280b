"""What the findings say of the client's chain and of tickets."""

from tests.support.dashboard.reading import findings_of
from tests.support.dashboard.runs import around, cell, write_run


def found(tmp_path, *settings):
    cells = [cell("mlkem768", "mldsa44", around(9), **each) for each in settings]
    return list(findings_of(write_run(tmp_path / "run", cells)).values())


def test_a_bare_leaf_beside_a_servers_longer_chain_is_pointed_out(tmp_path):
    plain, mutual = found(tmp_path, {}, {"mode": "mutual", "chain": "intermediate"})
    assert not {"Client's chain", "Tickets"} & plain.keys()
    said = mutual["Client's chain"]
    assert "a bare leaf" in said and "The server's chain is intermediate" in said
    assert "--client-chain intermediate" in said
    assert "issued no session ticket" in mutual["Tickets"] and "--sessions" in mutual["Tickets"]


def test_a_stateless_ticket_is_set_against_the_cache_both_ways(tmp_path):
    resumed = {"mode": "mutual+resumed", "client_chain": "intermediate"}
    stateless, cached = found(
        tmp_path,
        resumed | {"sessions": "tickets", "ticket_bytes": 665, "client_bytes": 1008},
        resumed | {"sessions": "cache", "ticket_bytes": 57, "client_bytes": 400},
    )
    said = stateless["Tickets"]
    assert "665 bytes, against 57 with a cache, and sends 608 bytes more" in said
    assert "--sessions cache" in said and "ssl_session_tickets off" in said
    assert "builtin" not in said and "Tickets" not in cached
    assert "an intermediate" in cached["Client's chain"]


def test_a_resumed_cell_is_set_against_the_full_one_with_its_sessions(tmp_path):
    ways = [{"mode": m, "sessions": s} for m in ("resumed", "full") for s in ("tickets", "cache")]
    stateless, cached, *_ = found(tmp_path, *ways)
    assert "“tickets”" in stateless["These settings"] and "“cache”" in cached["These settings"]
