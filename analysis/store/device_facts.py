"""A run's devices in a few words, for the dashboard, the doctor and comparisons."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from pqtls.analysis.store.devices import Device, Identity, Reading, run_devices

# Those by which OpenSSL and liboqs choose their code, as /proc/cpuinfo spells them.
CRYPTO_FEATURES = (
    *("aes", "asimd", "pmull", "sha2", "sha3", "sha512"),
    *("avx2", "avx512f", "bmi2", "pclmulqdq", "sha_ni", "vaes"),
)


def crypto_features(identity: Identity) -> str | None:
    if identity.features is None:
        return None
    present = identity.features.split()
    return " ".join(name for name in CRYPTO_FEATURES if name in present) or "none"


def governors(blocks: Iterable[Device]) -> str | None:
    seen = {reading.governor for device in blocks for reading in device.readings}
    return ", ".join(sorted(filter(None, seen))) or None


def describe(identity: Identity) -> str:
    names = ", ".join(filter(None, (identity.model, identity.cpu))) or "unknown model"
    if identity.emulated:
        return f"emulated on {names}"
    features = crypto_features(identity)
    return f"{names} ({features})" if features else names


def why_unproven(reading: Reading) -> str:
    if reading.firmware_flags is None:
        return (
            "`vcgencmd get_throttled` does not work there. Install it, and let the user run it: "
            "`sudo usermod -aG video $USER`."
        )
    return (
        f"Its flags already tell of one since boot ({reading.firmware_flags:#x}). Check its power "
        "supply and cooling, then reboot it to clear them."
    )


def _span(values: Iterable[float | None], unit: str) -> str:
    if not (known := [value for value in values if value is not None]):
        return ""
    return " to ".join(dict.fromkeys(f"{pick(known):,.0f}" for pick in (min, max))) + f" {unit}"


def _count(verdicts: Sequence[bool | None], what: str) -> str:
    if flagged := verdicts.count(True):
        return f"{what} in {flagged} of {len(verdicts)} blocks"
    return "" if None in verdicts else f"never {what}"


def _state(blocks: Sequence[Device]) -> str:
    readings = [reading for device in blocks for reading in device.readings]
    governor, cooled_s = governors(blocks), sum(device.cooled_s for device in blocks)
    parts = (
        f"governor {governor}" if governor else "",
        _span((each.firmware_mhz or each.frequency_mhz for each in readings), "MHz"),
        _span((each.temperature_c for each in readings), "°C"),
        _count([device.throttled for device in blocks], "throttled") or "throttling unknown",
        _count([device.under_voltage for device in blocks], "under-volted"),
        f"{cooled_s:,.0f} s spent cooling" if cooled_s else "",
    )
    return ", ".join(filter(None, parts))


def device_facts(run: Path) -> list[tuple[str, str]]:
    """A label and a text for each host. Nothing for a run without readings."""
    return [
        (
            "Device" if end == "host" else f"Device, {end}",
            f"{describe(blocks[-1].identity)}; {_state(blocks)}",
        )
        for end, blocks in run_devices(run).items()
    ]
