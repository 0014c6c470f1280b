"""What the client's first ClientHello offered, and what the server chose."""

from functools import lru_cache

from pqtls.analysis.capture import Trace
from pqtls.analysis.model.algorithms import Catalogue

TEXTS = ("offered_groups", "offered_key_shares", "chosen_group")
COLUMNS = (*TEXTS, "client_hello_segments")


@lru_cache(1024)
def _names(catalogue: Catalogue, numbers: tuple[int, ...]) -> str:
    return " ".join(catalogue.name_of("kem", number) for number in numbers)


def _without_grease(numbers: tuple[int, ...]) -> tuple[int, ...]:
    """A browser offers a random one of these values, which mean nothing: RFC 8701, section 2."""
    return tuple([n for n in numbers if n & 0x0F0F != 0x0A0A or n >> 8 != n & 0xFF])


def offer_columns(trace: Trace, catalogue: Catalogue) -> dict[str, str | int]:
    if not (end := trace.end_of(True, "ClientHello")):
        return {}
    chosen = () if trace.group is None else (trace.group,)
    lists = (trace.offered_groups, trace.offered_key_shares, chosen)
    segments = sum([p.new_bytes and p.from_client and p.start < end for p in trace.packets])
    names = (_names(catalogue, _without_grease(numbers)) for numbers in lists)
    return dict(zip(COLUMNS, (*names, segments), strict=True))
