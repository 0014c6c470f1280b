"""How a device connects, and the limits that it must keep."""

from dataclasses import dataclass

from pqtls.analysis.predict.device.radio import Radio

DAY_S = 86_400
MONTH_S = 30 * DAY_S
LONGEST_TICKET_S = 7 * DAY_S  # RFC 8446, 4.6.1.
# A deadline is then one for p95, which a run's usual 100 attempts can settle.
USUAL_MAX_MISSED = 0.05


@dataclass(frozen=True)
class Plan:
    every_s: float
    resumed: float = 0.0  # A share of the connections, from 0 to 1.
    cap_bytes: int | None = None  # For a month, as is the energy.
    max_energy_j: float | None = None
    deadline_s: float | None = None  # None: that of the runs. 0: none.
    allowed_share: float | None = None  # Of connections that miss it, if the user gave one.
    radio: Radio | None = None  # The user's, in place of a bench's or a named link's.
    power_w: float | None = None  # While the device computes, in place of a bench's energy.

    @property
    def connections(self) -> float:
        """In a month."""
        return MONTH_S / self.every_s

    @property
    def max_missed(self) -> float:
        return USUAL_MAX_MISSED if self.allowed_share is None else self.allowed_share

    @property
    def has_limits(self) -> bool:
        return bool(self.cap_bytes or self.max_energy_j or self.deadline_s)
