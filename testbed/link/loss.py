"""Random and burst loss as one chain of two states, which both backends and calibration use."""

from dataclasses import dataclass

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.link import Direction


@dataclass(frozen=True)
class LossChain:
    """The chance that a packet is lost."""

    first: float  # The long-run share: a state starts as if it had always been running.
    after_kept: float
    after_lost: float


def loss_chain(way: Direction) -> LossChain:
    """Gilbert-Elliott, in which the bad state loses every packet and the good state none."""
    share = way.loss_percent / 100
    if way.burst_packets is None or share in (0, 1):
        return LossChain(share, share, share)
    recovery = 1 / way.burst_packets
    onset = recovery * share / (1 - share)
    if max(onset, recovery) > 1 + 1e-9:
        raise PqtlsError(
            f"Bursts of {way.burst_packets:g} packets cannot add up to {way.loss_percent:g} % "
            f"loss. Ask for bursts of at least {max(1, share / (1 - share)):.3g}."
        )
    return LossChain(share, min(onset, 1), max(1 - recovery, 0))
