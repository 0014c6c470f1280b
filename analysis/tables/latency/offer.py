"""What the client's first ClientHello offered, and what the server chose."""

from functools import lru_cache

from pqtls.analysis.capture import Trace
from pqtls.analysis.capture.code_points import GREASE
from pqtls.analysis.model.algorithms import Catalogue

TEXTS = ("offered_groups", "offered_key_shares", "chosen_group")
COLUMNS = (*TEXTS, "client_hello_segments")


@lru_cache(1024)
def _names(catalogue: Catalogue, numbers: tuple[int, ...]) -> str:
    return " ".join(catalogue.name_of("kem", number) for number in numbers)


def offer_columns(trace: Trace, catalogue: Catalogue) -> dict[str, str | int]:
    if not (end := trace.end_of(True, "ClientHello")):
        return {}
    chosen = () if trace.group is None else (trace.group,)
    lists = (trace.offered_groups, trace.offered_key_shares, chosen)
    segments = trace.segments_until(True, end)
    names = (_names(catalogue, tuple([n for n in numbers if n not in GREASE])) for numbers in lists)
    return dict(zip(COLUMNS, (*names, segments), strict=True))
