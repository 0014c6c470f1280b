"""The kernel's backend: a netem qdisc for each link state and direction, on the link's interface.

    1: prio, by sender     1:1 the link's own ARP, 1:2 up, 1:3 down, 1:4 ICMP (dropped)
      prio, by the state's highest bit
        prio, by its next four bits
          prio, by its low four bits
            netem          loss, delay and jitter
              netem        rate and queue, if there is a rate

prio holds 16 bands at most, hence its levels. Unlike htb and drr, it lets a child hold packets.
"""

import json
import random
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.link import LINK_STATES, Direction, Link
from pqtls.testbed.engine.node import CommandError
from pqtls.testbed.engine.process import NetworkNode, Shell
from pqtls.testbed.link.loss import loss_chain

BANDS = 16
GROUPS = LINK_STATES // BANDS
SECTIONS = GROUPS // BANDS
ETHERNET_HEADER_BYTES = 14
# netem's limit counts packets in flight too. The delay stage gets one that memory cannot reach.
NO_LIMIT_PACKETS = 2**31 - 1
# netem keeps packets in order only if it has a rate. This one takes no time.
NO_RATE = "100tbit"
# Under its old handle a qdisc would be changed and not replaced, and keep its backlog. So each
# state's handles alternate between two ranges.
FIRST_HANDLE, OTHER_RANGE = 0x1000, 0x3000
RATE_STAGE = 0x800  # Added to the handle of the stage above it.
# netem's own uniform jitter is 32 random bits modulo its range in nanoseconds, which favours short
# delays. So it draws from a table of ours, whose entries count 8192ths of the jitter that it is
# given (NETEM_DIST_SCALE). They have 16 bits, and so span four times that jitter.
TABLE_FOLDER, TABLE_NAME, TABLE_ENTRIES, TABLE_SPAN = "/tmp", "uniform", 1024, 4
MAX_JITTER_MS = TABLE_SPAN * (2**31 - 1) / 1e6  # netem silently caps what it is given.
# Asks the kernel for every feature that a link can need.
_TRIAL = Direction(delay_ms=2, jitter_ms=1, loss_percent=1, burst_packets=2, rate_kbit=1000)


def _sort(device: str, handle: int, match: str, band: int, priority: int = 2) -> str:
    where = f"dev {device} parent {handle:x}: protocol ip prio {priority}"
    return f"filter add {where} u32 match ip {match} flowid {handle:x}:{band + 1:x}"


def tree(device: str, client: NetworkNode, server: NetworkNode) -> Iterator[str]:
    """The `tc` commands that sort packets into states."""

    def prio(parent: str, handle: int, bands: int) -> str:
        where = f"dev {device} {parent} handle {handle:x}:"
        return f"qdisc add {where} prio bands {bands} priomap{' 0' * 16}"

    sort = partial(_sort, device)
    yield prio("root", 1, 4)
    # Forwarding out of the way in draws ICMP redirects, which would lead the ends around the link.
    yield f"qdisc add dev {device} parent 1:4 pfifo limit 0"
    yield sort(1, "protocol 1 0xff", 3)
    for way, (sender, port) in enumerate(((client, "sport"), (server, "dport"))):
        yield prio(f"parent 1:{way + 2}", way + 2, SECTIONS)
        yield sort(1, f"src {sender.address}/32", way + 1)
        for section in range(SECTIONS):
            yield prio(f"parent {way + 2:x}:{section + 1:x}", _section_handle(way, section), BANDS)
            yield sort(way + 2, f"{port} {section * BANDS**2} {LINK_STATES - BANDS**2:#x}", section)
        for group in range(GROUPS):
            section, place = divmod(group, BANDS)
            above, handle = _section_handle(way, section), _group_handle(way, group)
            yield prio(f"parent {above:x}:{place + 1:x}", handle, BANDS)
            yield sort(above, f"{port} {place * BANDS} {BANDS**2 - BANDS:#x}", place)
            for band in range(BANDS):
                yield sort(handle, f"{port} {band} {BANDS - 1:#x}", band)


def leaves(device: str, link: Link, seed: int, handles: Mapping[int, int]) -> Iterator[str]:
    """The `tc` commands that make fresh states. `handles` has those, with their handles for up."""
    stream = random.Random(seed)
    for way, direction in enumerate((link.up, link.down)):
        for state in range(LINK_STATES):
            stage = _delay_stage(direction, stream)  # Even if unused, so that no other draw moves.
            if state not in handles:
                continue
            group, band = divmod(state, BANDS)
            parent = f"{_group_handle(way, group):x}:{band + 1:x}"
            handle = handles[state] + way * LINK_STATES
            yield f"qdisc replace dev {device} parent {parent} handle {handle:x}: netem {stage}"
            if direction.rate_kbit is not None:
                # The limit counts the packet that is being sent, which no longer waits.
                yield (
                    f"qdisc add dev {device} parent {handle:x}:1 handle {handle + RATE_STAGE:x}: "
                    f"netem limit {direction.queue_packets + 1} "
                    f"rate {direction.rate_kbit * 1000:.0f}bit -{ETHERNET_HEADER_BYTES}"
                )


def _section_handle(way: int, section: int) -> int:
    return 4 + way * SECTIONS + section


def _group_handle(way: int, group: int) -> int:
    return 0x10 + way * GROUPS + group


def lacks(link: Link) -> str:
    """What the link has and netem cannot give, if anything."""
    if link.up.burst_ms or link.down.burst_ms:
        return "outages in time"
    too_wide = max(link.up.jitter_ms, link.down.jitter_ms) > MAX_JITTER_MS
    return f"more than {MAX_JITTER_MS:.0f} ms of jitter" if too_wide else ""


def can_shape(link: Link) -> bool:
    return not lacks(link)


def _uniform_table() -> Iterator[str]:
    """The midpoints of equal steps, so that their mean is exactly 0."""
    step = 2**16 // TABLE_ENTRIES
    return map(str, range(-(2**15) + step // 2, 2**15, step))


def _delay_stage(way: Direction, stream: random.Random) -> str:
    jitter_ns = round(way.jitter_ms * 1e6 / TABLE_SPAN)
    jitter = f" {jitter_ns}ns distribution {TABLE_NAME}" if jitter_ns else ""
    return (
        f"limit {NO_LIMIT_PACKETS} delay {way.delay_ms * 1e6:.0f}ns{jitter} "
        f"rate {NO_RATE} seed {stream.getrandbits(63)}{_loss(way, stream)}"
    )


def _loss(way: Direction, stream: random.Random) -> str:
    chain = loss_chain(way)
    if chain.first == 0:
        return ""
    if chain.after_kept == chain.after_lost:
        return f" loss random {chain.first:.8%}"
    onset, recovery = f"{chain.after_kept:.8%}", f"{1 - chain.after_lost:.8%}"
    # netem always starts in its good state, so it would never lose a state's first packet, a SYN.
    # The model is symmetric: a state that should start in a burst gets the two roles swapped.
    if stream.random() < chain.first:
        return f" loss gemodel {recovery} {onset} 0% 100%"
    return f" loss gemodel {onset} {recovery} 100% 0%"


class Netem:
    """Raises `CommandError` where the kernel lacks netem, prio or u32."""

    name = "netem"

    def __init__(self, shell: Shell, client: NetworkNode, server: NetworkNode) -> None:
        self._shell = shell
        self._device = shell.place.interface
        # Each of these is by state.
        self._handles = {state: FIRST_HANDLE + state for state in range(LINK_STATES)}
        self._links: dict[int, Link] = {}
        self._dropped: dict[int, int] = {}
        # One qdisc answers the question sooner than the whole tree.
        root = f"dev {self._device} root"
        shell.batch("tc", [f"qdisc replace {root} netem", f"qdisc del {root}"])
        shell.run("tee", f"{TABLE_FOLDER}/{TABLE_NAME}.dist", lines=_uniform_table())
        try:
            shell.batch("tc", tree(self._device, client, server))
            self.apply(Link("trial", _TRIAL, _TRIAL), 0)
        except CommandError:
            shell.batch("tc", [f"qdisc replace {root} pfifo", f"qdisc del {root}"])
            raise
        # Before Linux 6.6 the seed is ignored, and none is shown.
        self.seeded = " seed " in shell.run("tc", "qdisc", "show", "dev", self._device)

    def apply(self, link: Link, seed: int, keep: Collection[int] = ()) -> None:
        if lacking := lacks(link):
            raise PqtlsError(f"netem cannot give the link {link.name} {lacking}. Use the emulator.")
        fresh = {state: self._handles[state] ^ OTHER_RANGE for state in self._handles.keys() - keep}
        commands = leaves(self._device, link, seed, fresh)
        self._shell.run("env", f"TC_LIB_DIR={TABLE_FOLDER}", "tc", "-batch", "-", lines=commands)
        self._handles |= fresh
        self._links |= dict.fromkeys(fresh, link)
        self._dropped |= dict.fromkeys(fresh, 0)

    def share(self, _cpus: Sequence[int]) -> None:
        """netem works on whichever CPU a packet or a timer comes to."""
        handles = (
            handle
            for way in (0, 1)
            for handle in (way + 2, _section_handle(way, 0), _group_handle(way, 0))
        )
        self._shell.batch("tc", (_sort(self._device, h, "src 0.0.0.0/0", 0, 1) for h in handles))

    def stray_drops(self) -> int:
        """Packets dropped since the last call that the link's parameters do not account for."""
        shown = self._shell.run("tc", "-j", "-s", "qdisc", "show", "dev", self._device)
        qdiscs = {int(qdisc["handle"][:-1] or "0", 16): qdisc for qdisc in json.loads(shown)}
        dropped = dict.fromkeys(self._links, 0)
        for state, link in self._links.items():
            for way, direction in enumerate((link.up, link.down)):
                handle = self._handles[state] + way * LINK_STATES
                if handle not in qdiscs:
                    raise PqtlsError(
                        "The link's netem qdiscs are gone. Stop whatever else manages its "
                        "interface, and run the same command again."
                    )
                # netem has one counter for loss and overflow, and adds its child's to it.
                if direction.loss_percent == 0:
                    full_queue = qdiscs.get(handle + RATE_STAGE, {}).get("drops", 0)
                    dropped[state] += max(0, qdiscs[handle]["drops"] - full_queue)
        before, self._dropped = self._dropped, dropped
        return sum(dropped.values()) - sum(before.values())

    def close(self) -> None:
        self._shell.run("tc", "qdisc", "del", "dev", self._device, "root")
