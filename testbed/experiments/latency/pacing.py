"""How many handshakes of a cell overlap, and when each starts, so that none queues for a CPU."""

import math
from dataclasses import replace

from pqtls.analysis.model.algorithms import Cost
from pqtls.analysis.model.link import Link
from pqtls.testbed.scenario.scenario import MAX_LANES
from pqtls.testbed.stacks.turns import Pace

# Starts are at least this many CPU costs apart. The cost is measured back to back, and the same
# work takes up to twice as long on a core that has been idle.
COSTS_APART = 4
MIN_GAP_MS = 2.0
# What the link spends on a full segment and its ACK; the pilot's path has no link.
LINK_MS_PER_SEGMENT = 0.03
WAVE_BYTES = 64 << 20  # A block's capture is held in memory, and a block has a whole wave.
PATIENCE = 1.5  # Times the length of an attempt that loses nothing.
# A straggler computes while other cells are timed. Up to this cost, a tenth of TCP's shortest
# retransmission timer, the few attempts that it meets change no percentile of a lossy link.
STRAGGLER_CPU_MS = 20.0
# A dearer handshake becomes a straggler only when so many times its cost have passed. Few do, and
# one cost is then little of their time.
COSTS_OF_PATIENCE = 20


def transmission_ms(link: Link, cost: Cost) -> float:
    ways = ((link.up, cost.client_bytes), (link.down, cost.server_bytes))
    return sum(size * 8 / way.rate_kbit for way, size in ways if way.rate_kbit)


def attempt_ms(link: Link, cost: Cost) -> float:
    """A round trip each for TCP, TLS and HTTP; and those of slow start, which doubles a window."""
    ways = ((link.up, cost.client_bytes), (link.down, cost.server_bytes))
    windows = [size / way.mtu_bytes / link.initcwnd for way, size in ways]
    trips = 3 + sum(max(0, math.ceil(math.log2(count + 1)) - 1) for count in windows)
    return trips * link.rtt_ms + transmission_ms(link, cost) + cost.cpu_ms


def _gap_ms(link: Link, cost: Cost) -> float:
    segments = (cost.client_bytes + cost.server_bytes) / min(link.up.mtu_bytes, link.down.mtu_bytes)
    least_ms = max(MIN_GAP_MS, COSTS_APART * (cost.cpu_ms + segments * LINK_MS_PER_SEGMENT))
    # An attempt computes in three bursts, half a round trip apart: key generation, the server's
    # flight, verification. If half a round trip is a whole number of gaps and one or two thirds,
    # the bursts of all attempts fall in different thirds of a gap, and so never meet.
    thirds = math.floor(3 * link.rtt_ms / 2 / least_ms)
    thirds -= thirds % 3 == 0
    return 3 * link.rtt_ms / 2 / thirds if thirds > 0 else least_ms


def _timeout_s(link: Link, cost: Cost | None) -> float:
    # Under loss, TCP's timers double: five lost SYNs in a row take 31 s.
    patience_s = 120 if link.lossy else 30
    # Slow start needs a dozen round trips for the largest certificate; loss adds more.
    trips = 40.0
    if cost is None:
        return patience_s + trips * link.rtt_ms / 1e3
    # A lossy link carries about 1 / sqrt(loss) segments in a round trip, however long the flight.
    trips += 2 * cost.server_bytes / link.down.mtu_bytes * math.sqrt(link.down.loss_percent / 100)
    return patience_s + (trips * link.rtt_ms + 4 * transmission_ms(link, cost)) / 1e3


def pace_for(link: Link, cost: Cost | None, lanes: int | None, timeout_s: float | None) -> Pace:
    """`lanes` and `timeout_s` are the user's, if given. `cost` is None where it is unknown."""
    timeout_s = timeout_s or _timeout_s(link, cost)
    if cost is None:
        return Pace(lanes or 1, 0.0, timeout_s)
    gap_ms, duration_ms = _gap_ms(link, cost), attempt_ms(link, cost)
    one_by_one = lanes == 1
    if lanes is None:
        room = max(1, WAVE_BYTES // (cost.client_bytes + cost.server_bytes))
        lanes = min(MAX_LANES, room, math.ceil(duration_ms / gap_ms))
    elif lanes > math.ceil(duration_ms / gap_ms):
        gap_ms = duration_ms / lanes
    pace = Pace(lanes, gap_ms * (lanes > 1), timeout_s)
    if one_by_one or not link.lossy:
        return pace
    # Within a class, no handshake costs more than the gap between another's starts.
    cost_class = max(0, math.ceil(math.log(cost.cpu_ms / STRAGGLER_CPU_MS or 1, COSTS_APART)))
    wave_ms = PATIENCE * duration_ms
    patience_ms = max(wave_ms, COSTS_OF_PATIENCE * cost.cpu_ms * bool(cost_class))
    return replace(pace, patience_ms=patience_ms, cost_class=cost_class, wave_ms=wave_ms)
