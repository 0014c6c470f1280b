"""Why a handshake took as long as it did, and its ladder. See docs/method/why.md.

handshakes.csv and summary.csv hold `PART_COLUMNS`, which add up to the cell's primary time and its
median, and `why`, the words. For the anatomy, both also hold `client_key_share_bytes`,
`server_key_share_bytes`, `signature_bytes`, `certificate_key_bytes` and
`certificate_signature_bytes`, each a part of its message's bytes.
"""

from pqtls.analysis.why.explain import ladder_of
from pqtls.analysis.why.known import Known
from pqtls.analysis.why.ladder import PART_COLUMNS, PARTS, Arrow, Cause, Ladder, Wait
from pqtls.analysis.why.store import ladders

__all__ = [
    "PARTS",
    "PART_COLUMNS",
    "Arrow",
    "Cause",
    "Known",
    "Ladder",
    "Wait",
    "ladder_of",
    "ladders",
]
