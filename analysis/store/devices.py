"""What the hosts' sensors said around a block, and what follows. See docs/guides/devices.md."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.manifest import ENDS
from pqtls.analysis.store.run_folder import block_folders, without_user

DEVICES = "devices.json"

# A Raspberry Pi's `get_throttled`. Bit 0 is under-voltage; 1 to 3 are a capped frequency,
# throttling and the soft temperature limit. The same bits, 16 higher, say that it has happened.
UNDER_VOLTAGE = 0b0001
THROTTLED = 0b1110
PAST = 16
# The kernel fetches and clears its copy every 2 s, so a reading can tell of the last 4 s.
KERNEL_MEMORY_S = 4.5

_FLAGS = ("throttled", "under_voltage", "emulated")
_TEMPERATURES = tuple(f"{end}_temperature_c" for end in ENDS)
COLUMNS = (*_FLAGS, *_TEMPERATURES)
SUMMARY_COLUMNS = (*COLUMNS, "flagged_share")


@dataclass(frozen=True)
class Identity:
    name: str
    emulated: bool
    model: str | None
    cpu: str | None
    features: str | None
    kernel: str | None


@dataclass(frozen=True)
class Reading:
    """None is unknown."""

    at_s: float = 0.0  # From the block's start, by the controller's clock.
    temperature_c: float | None = None
    governor: str | None = None
    frequency_mhz: int | None = None  # What the kernel asked for. Throttling does not show here.
    firmware_mhz: int | None = None
    firmware_flags: int | None = None  # Its past is the time since boot.
    kernel_flags: int | None = None  # Its past is `KERNEL_MEMORY_S`.
    voltage_alarm: int | None = None  # Bit 16 of the same.
    throttle_count: int | None = None
    cooling_state: int | None = None
    busy_s: float | None = None  # CPU time of all cores since boot.


@dataclass(frozen=True)
class Device:
    """One host over one block. The first reading is from before it, and the last from after."""

    identity: Identity
    readings: tuple[Reading, ...]
    cooled_s: float = 0.0
    too_hot: bool = False  # The block began above the temperature that it was to wait for.

    @property
    def emulated(self) -> bool:
        return self.identity.emulated

    @property
    def under_voltage(self) -> bool | None:
        return _pi_verdict(self.readings, UNDER_VOLTAGE)

    @property
    def throttled(self) -> bool | None:
        first, last = self.readings[0].throttle_count, self.readings[-1].throttle_count
        if any(reading.cooling_state for reading in self.readings):
            return True
        if first is not None and last is not None:
            return last != first
        return _pi_verdict(self.readings, THROTTLED)

    @property
    def temperatures_c(self) -> list[float]:
        return [each.temperature_c for each in self.readings if each.temperature_c is not None]


Devices = Mapping[str, Device]  # By end. An end that was not read is left out.


def _recent(reading: Reading) -> int | None:
    """What the kernel saw in its last interval."""
    if reading.kernel_flags is None and reading.voltage_alarm is None:
        return None
    return (reading.kernel_flags or 0) >> PAST | (UNDER_VOLTAGE if reading.voltage_alarm else 0)


def _rose(series: Iterable[int | None], bits: int) -> bool:
    known = (value for value in series if value is not None)
    return any(later & ~earlier & bits for earlier, later in pairwise(known))


def _pi_verdict(readings: Sequence[Reading], bits: int) -> bool | None:
    """A bit that was set before the block says nothing of it, one way or the other."""
    since_boot = [reading.firmware_flags for reading in readings]
    if (
        any(((each.firmware_flags or 0) | (each.kernel_flags or 0)) & bits for each in readings)
        or _rose(since_boot, bits << PAST)
        or _rose(map(_recent, readings), bits)
        or any((_recent(each) or 0) & bits for each in readings if each.at_s > KERNEL_MEMORY_S)
    ):
        return True
    unproven = since_boot[-1] is None or any((flags or 0) >> PAST & bits for flags in since_boot)
    return None if unproven else False


def needs_watching(reading: Reading) -> bool:
    """Whether this is a Pi on which readings before and after a block could miss an event."""
    if reading.firmware_flags is None:
        return _recent(reading) is not None
    return bool(reading.firmware_flags >> PAST & (UNDER_VOLTAGE | THROTTLED))


def write_devices(block: Path, devices: Devices) -> None:
    data = {end: asdict(device) for end, device in devices.items()}
    (block / DEVICES).write_text(json.dumps(data, indent=1) + "\n", encoding="utf-8")


def read_devices(block: Path) -> Devices:
    path = block / DEVICES
    try:
        data, devices = json.loads(path.read_bytes()), {}
        for end in ENDS if "server" in data else ("client",):
            before, *others = (Reading(**each) for each in data[end]["readings"])
            known = data[end]["identity"]
            identity = Identity(**known | {"name": without_user(known["name"])})
            parts = {"identity": identity, "readings": (before, *others)}
            devices[end] = Device(**data[end] | parts)
        _columns(devices)  # Finds text where a number belongs, while the file can still be named.
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise PqtlsError(
            f"{path} is damaged ({error}). Restore it, or remove it to do without its readings."
        ) from error
    return devices


def run_devices(run: Path) -> dict[str, list[Device]]:
    return by_host([read_devices(block) for block in block_folders(run)])


def by_host(blocks: Sequence[Devices]) -> dict[str, list[Device]]:
    """The blocks' readings under `client` and `server`, or under `host` if those are one."""
    client, server = ([devices[end] for devices in blocks if end in devices] for end in ENDS)
    found = {"host": client} if client == server else {"client": client, "server": server}
    return {end: own for end, own in found.items() if own}


def any_flag(values: Sequence[bool | None]) -> int | None:
    """1 if any is set. It is 0 only if all are known."""
    return 1 if any(values) else None if None in values else 0


def _columns(devices: Devices) -> dict[str, float | None]:
    row: dict[str, float | None] = {}
    for flag in _FLAGS:
        row[flag] = any_flag([getattr(devices.get(end), flag, None) for end in ENDS])
    for end, device in devices.items():
        row[f"{end}_temperature_c"] = max(map(float, device.temperatures_c), default=None)
    return row


def block_columns(block: Path) -> dict[str, float | None]:
    """`COLUMNS` for every attempt of a block."""
    return _columns(read_devices(block))


def cell_columns(attempts: Mapping[str, NDArray[np.float64]]) -> dict[str, float]:
    """`SUMMARY_COLUMNS`, from `COLUMNS` of a cell's attempts, less its warm-ups."""
    if not len(attempts["throttled"]):
        return {}
    # `max` passes an unknown on, so a cell is 0 only if every attempt is.
    row = {name: 1.0 if (attempts[name] == 1).any() else attempts[name].max() for name in _FLAGS}
    row |= {name: np.fmax.reduce(attempts[name]) for name in _TEMPERATURES}
    flagged = (attempts["throttled"] == 1) | (attempts["under_voltage"] == 1)
    if flagged.any() or row["throttled"] == 0:
        row["flagged_share"] = round(float(flagged.mean()), 6)
    return row
