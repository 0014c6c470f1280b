"""The manifest of a bench, `bench/bench.json`. `store.bench_results` validates it."""

from dataclasses import dataclass, field
from typing import ClassVar

from pqtls.analysis.model.manifest import HostNote, Image, RepeatNote


@dataclass(frozen=True)
class Channel:
    """One file of a meter: a counter of microjoules that wraps at `range_uj`, or microwatts.

    With `range_mv` it is neither, but the voltage over a sensor's shunt, which clips at that value.
    """

    name: str
    path: str
    range_uj: int | None = None
    range_mv: float | None = None

    @property
    def is_dram(self) -> bool:
        return self.name == "dram"


@dataclass(frozen=True)
class Chip:
    """An emulated microcontroller. docs/guides/microcontrollers.md describes each field."""

    core: str
    clock_hz: int
    ram_bytes: int
    flash_bytes: int
    power_w: float  # Of the whole chip, while it computes.
    flags: str  # For the compiler.
    multiplier_cycles: int


@dataclass(frozen=True, kw_only=True)
class BenchHost(HostNote):
    # A bench always knows these three, so they have no default.
    emulated: bool = field()
    governor: str | None = field()
    cores: tuple[int, ...] = field()
    model: str | None  # Of the board.
    image: Image
    versions: dict[str, str]
    meter: str | None
    meter_note: str  # Why there is none.
    channels: tuple[Channel, ...]
    power_w: float | None  # The user's figures, for estimates.
    radio_uj_per_byte: float | None
    turbo: bool | None = None  # None: the host does not say.
    smt: bool | None = None
    messages: tuple[int, ...] = ()  # The sizes that --message has asked for, in bytes.
    chip: Chip | None = None  # None: a Linux host.
    # The rest is found in the evidence.
    counters_note: str = ""  # Why there are no cycles.
    rounds: int | None = None  # None: format 1, which has the older intervals. 0: a chip.
    paused_turns: int = 0  # Those that were measured again.
    throttled_turns: int = 0

    def __post_init__(self) -> None:
        if not self.image.arch:
            raise ValueError("its image lacks `arch`")


@dataclass(frozen=True)
class BenchManifest:
    file: ClassVar[str] = "bench.json"

    started: str
    finished: str | None
    hosts: dict[str, BenchHost]  # By name.
    warnings: list[str]
    # What the tables were made from, and how long each is. Format 1 has neither.
    evidence_lines: int = 0
    rows: dict[str, int] = field(default_factory=dict)
    scenarios: tuple[str, ...] = ()  # The names of the files that were measured into it.
    repeat_of: RepeatNote | None = None
