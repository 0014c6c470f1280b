"""Decides whether a block must be measured again, from the instruments and not from its times."""

import time
from collections import Counter

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.store.devices import Devices
from pqtls.analysis.store.evidence import Block

MOST_IN_A_ROW = 8  # Paused blocks, or blocks with a drop. Then the run stops, and can be resumed.
THROTTLED_IN_A_ROW = 3
RECOVERY_S = 2.0  # A short block would otherwise meet the same moment of throttling again.


class Disturbances:
    """The whole block goes, since a long attempt is likelier than a short one to be disturbed.

    It must see every block of one sitting, in order.
    """

    def __init__(self) -> None:
        self._in_a_row: Counter[str] = Counter()
        self._throttled_less_clean = 0

    def judge(self, block: Block, devices: Devices) -> str:
        """Why this block does not count, or nothing."""
        throttled = any(each.throttled or each.under_voltage for each in devices.values())
        self._throttled_less_clean += 1 if throttled else -1
        seen = {"pause": block.paused_s, "drop": block.dropped, "throttling": throttled}
        self._in_a_row = Counter({name: self._in_a_row[name] + 1 for name in seen if seen[name]})
        if block.paused_s:
            cause = f"The lab was paused for {block.paused_s:.1f} s."
            return self._again("pause", cause, "Stop whatever freezes it or this machine.")
        if block.dropped:
            cause = f"The capture dropped {block.dropped:,} of the block's packets."
            return self._again("drop", cause, "Use fewer lanes, or a quieter host.")
        # A host that has throttled for most of the run, and still does, is itself the result.
        lasting = self._in_a_row["throttling"] >= THROTTLED_IN_A_ROW
        if throttled and not (lasting and self._throttled_less_clean >= 0):
            time.sleep(RECOVERY_S)
            return "A host was throttled, or short of power."
        return ""

    def _again(self, kind: str, cause: str, remedy: str) -> str:
        if self._in_a_row[kind] >= MOST_IN_A_ROW:
            raise PqtlsError(f"{cause} That has spoilt {MOST_IN_A_ROW} blocks in a row. {remedy}")
        return cause
