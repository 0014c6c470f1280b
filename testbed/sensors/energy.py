"""Finds a host's energy meter in sysfs: RAPL under powercap, or an INA2xx under hwmon."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.bench import Channel
from pqtls.testbed.engine.node import Node

POWERCAP, HWMON = "devices/virtual/powercap", "class/hwmon"
MOUNTS = "/host"
# RAPL's counters move every millisecond, so a loop's two ends blur it by under a hundredth.
RAPL_LOOP_MS, RAPL_EVERY_MS = 200, 10
SENSOR_LOOP_MS, SENSOR_READINGS = 1000, 20
# The most that a chip can read over its shunt, by its data sheet and as Linux's driver sets it up.
SHUNT_RANGES_MV: dict[str, float] = {"ina219": 320, "ina220": 320}
SHUNT_RANGES_MV |= dict.fromkeys(("ina226", "ina230", "ina231"), 81.92)
SHUNT_RANGES_MV |= dict.fromkeys(("ina237", "ina238"), 163.84)

# Prints PATH:TEXT, or PATH:? for a file that is there and cannot be read.
_LIST = r"""show() {
    for file; do
        [ -e "$file" ] || continue
        text=$(cat "$file" 2>/dev/null) || text='?'
        printf '%s:%s\n' "$file" "$text"
    done
}
for zone in "$1"/intel-rapl/intel-rapl:* "$1"/intel-rapl/intel-rapl:*/intel-rapl:*; do
    show "$zone/name" "$zone/energy_uj" "$zone/max_energy_range_uj"
done
for chip in "$2"/hwmon*; do
    grep -qs ^ina2 "$chip/name" &&
        show "$chip/name" "$chip/power1_input" "$chip/in0_input" "$chip/update_interval"
done
true
"""

Folders = Mapping[str, Mapping[str, str]]  # The text of each file, by its folder and its name.


@dataclass(frozen=True)
class Meter:
    name: str
    channels: tuple[Channel, ...]
    loop_ms: int
    every_ms: int


@dataclass(frozen=True)
class Sysfs:
    """How a container gets to see a host's meters."""

    mounts: tuple[str, ...]
    hwmon: str


def sysfs_of(host: Node) -> Sysfs:
    """Docker hides powercap from containers, so that folder alone is mounted, read-only."""
    root = Path(os.environ.get("PQTLS_SYSFS") or "/sys").absolute()
    elsewhere = root != Path("/sys")
    script = 'for folder; do [ ! -d "$0/$folder" ] || echo "$folder"; done'
    wanted = (POWERCAP, HWMON) if elsewhere else (POWERCAP,)
    found = host.run("sh", "-c", script, str(root), *wanted).decode().split()
    # The option is read as CSV.
    sources = {name: str(root / name).replace('"', '""') for name in found}
    mounts = (f'--mount=type=bind,"src={sources[n]}",dst={MOUNTS}/{n},readonly' for n in found)
    return Sysfs(tuple(mounts), f"{MOUNTS if elsewhere else '/sys'}/{HWMON}")


def list_meters(container: Node, sysfs: Sysfs) -> Folders:
    listing = container.run("sh", "-c", _LIST, "sh", f"{MOUNTS}/{POWERCAP}", sysfs.hwmon)
    folders: dict[str, dict[str, str]] = {}
    for folder, name, text in re.findall(r"(?m)^(/.+)/(\w+):(.*)$", listing.decode("latin-1")):
        folders.setdefault(folder, {})[name] = text
    return folders


def _number(files: Mapping[str, str], name: str) -> int | None:
    return int(files[name]) if re.fullmatch(r"[0-9]{1,19}", files.get(name, "")) else None


def _rapl(folders: Folders) -> Meter | str | None:
    """Cores and graphics are within a package, and psys is around it. DRAM is not."""
    channels = []
    for folder, files in folders.items():
        if re.fullmatch(r"package-[\w-]+|dram", name := files.get("name", "")):
            range_uj = _number(files, "max_energy_range_uj")
            if _number(files, "energy_uj") is not None and range_uj:
                channels.append(Channel(name, f"{folder}/energy_uj", range_uj))
            else:
                return (
                    f"RAPL's {name} cannot be read. Only root may read it, so Docker must not be "
                    "rootless or remap users."
                )
    if all(channel.is_dram for channel in channels):
        return None
    dram = " and DRAM" * any(channel.is_dram for channel in channels)
    return Meter(f"RAPL package{dram}", tuple(channels), RAPL_LOOP_MS, RAPL_EVERY_MS)


def _sensor(folder: str, files: Mapping[str, str]) -> Meter | str:
    name = f"{files['name'].upper()} at {folder.rpartition('/')[2]}"
    if _number(files, "power1_input") is None:
        return f"The {name} gives no power1_input. Check its wiring and its address."
    # An INA226 that averages many conversions has a new value only so often.
    every_ms = max(SENSOR_LOOP_MS // SENSOR_READINGS, _number(files, "update_interval") or 0)
    channels = [Channel(files["name"], f"{folder}/power1_input")]
    if "in0_input" in files and (range_mv := SHUNT_RANGES_MV.get(files["name"])):
        channels.append(Channel("shunt", f"{folder}/in0_input", range_mv=range_mv))
    return Meter(name, tuple(channels), every_ms * SENSOR_READINGS, every_ms)


def choose_meter(folders: Folders, wanted: str, who: str) -> tuple[Meter | None, str]:
    """The meter, or else why there is none. One that was asked for by name must work."""
    found = {"rapl": rapl} if (rapl := _rapl(folders)) else {}
    for folder, files in folders.items():
        if re.fullmatch(r"ina2\d\d", files.get("name", "")):
            found[folder.rpartition("/")[2]] = _sensor(folder, files)
    if wanted == "none":
        return None, "--meter none was given."
    if wanted != "auto":
        names = ", ".join(found)
        choices = f"Choose from {names}" if found else "It has none, so leave --meter out"
        meter = found.get(wanted, f"There is no such meter. {choices}.")
        if isinstance(meter, str):
            raise PqtlsError(f"--meter {wanted}, on the {who}: {meter}")
        return meter, ""
    working = {name: meter for name, meter in found.items() if isinstance(meter, Meter)}
    if len(working) == 1:
        return next(iter(working.values())), ""
    if working:
        return None, f"It has several meters. Choose one with --meter: {', '.join(working)}."
    return None, " ".join(map(str, found.values())) or "It has no RAPL and no INA2xx sensor."
