"""File trees and a `vcgencmd` in the formats of real boards. See docs/guides/devices.md."""

import os

PI4_FEATURES = "fp asimd evtstrm crc32 cpuid"
PI5_FEATURES = (
    "fp asimd evtstrm aes pmull sha1 sha2 crc32 atomics fphp asimdhp cpuid asimdrdm lrcpc dcpop "
    "asimddp"
)
CPUFREQ = "sys/devices/system/cpu/cpufreq"
TEMPERATURE = "sys/class/thermal/thermal_zone0/temp"
ALARM = "sys/class/hwmon/hwmon1/in0_lcrit_alarm"
PI4_FLAGS = "sys/devices/platform/soc/soc:firmware/get_throttled"
PI5_FLAGS = "sys/devices/platform/soc@107c000000/soc@107c000000:firmware/get_throttled"
DEVICE_TREE = "sys/firmware/devicetree/base/model"


def _pi(model, features, part, kernel, khz):
    core = (
        f"BogoMIPS\t: 108.00\nFeatures\t: {features}\nCPU implementer\t: 0x41\n"
        f"CPU architecture: 8\nCPU variant\t: 0x0\nCPU part\t: {part}\nCPU revision\t: 3\n\n"
    )
    cores = "".join(f"processor\t: {number}\n{core}" for number in range(4))
    board = f"Revision\t: d03115\nSerial\t\t: 10000000c0ffee00\nModel\t\t: {model}\n"
    return {
        "proc/cpuinfo": cores + board,
        "proc/stat": "cpu  1000 20 300 90000 400 0 50 0 0 0\ncpu0 1 2 3 4 5 6 7 8 0 0\n",
        "proc/sys/kernel/osrelease": f"{kernel}\n",
        DEVICE_TREE: f"{model}\0",
        f"{CPUFREQ}/policy0/scaling_governor": "ondemand\n",
        f"{CPUFREQ}/policy0/scaling_cur_freq": f"{khz}\n",
        "sys/class/thermal/thermal_zone0/type": "cpu-thermal\n",
        TEMPERATURE: "48686\n",
        "sys/class/hwmon/hwmon0/name": "cpu_thermal\n",
        "sys/class/hwmon/hwmon0/temp1_input": "48686\n",
        "sys/class/hwmon/hwmon1/name": "rpi_volt\n",
        ALARM: "0\n",
    }


PI4 = _pi("Raspberry Pi 4 Model B Rev 1.5", PI4_FEATURES, "0xd08", "6.12.47+rpt-rpi-v8", 1800000)
PI4 |= {PI4_FLAGS: "0\n"}
PI5 = _pi("Raspberry Pi 5 Model B Rev 1.0", PI5_FEATURES, "0xd0b", "6.12.47+rpt-rpi-2712", 2400000)
PI5 |= {
    # Neither a turning fan nor the warmer I/O chip says anything of the CPU.
    "sys/class/thermal/cooling_device0/type": "pwm-fan\n",
    "sys/class/thermal/cooling_device0/cur_state": "2\n",
    "sys/class/hwmon/hwmon2/name": "rp1_adc\n",
    "sys/class/hwmon/hwmon2/temp1_input": "55472\n",
}
LAPTOP = {
    "proc/cpuinfo": "model\t\t: 142\nmodel name\t: Intel(R) Core(TM) i5-8250U CPU @ 1.60GHz\n"
    "flags\t\t: fpu pclmulqdq aes avx2\nvmx flags\t: vnmi\n",
    "sys/class/dmi/id/product_name": "XPS 13 9370\n",
    f"{CPUFREQ}/policy0/scaling_governor": "powersave\n",
    f"{CPUFREQ}/policy0/scaling_cur_freq": "799987\n",
    f"{CPUFREQ}/policy1/scaling_governor": "performance\n",
    f"{CPUFREQ}/policy1/scaling_cur_freq": "3400012\n",
    "sys/class/thermal/thermal_zone0/type": "iwlwifi_1\n",
    TEMPERATURE: "90000\n",
    "sys/class/thermal/thermal_zone1/type": "x86_pkg_temp\n",
    "sys/class/thermal/thermal_zone1/temp": "61000\n",
    "sys/devices/system/cpu/cpu0/thermal_throttle/core_throttle_count": "7\n",
    "sys/devices/system/cpu/cpu0/thermal_throttle/package_throttle_count": "30\n",
}


def plant(root, files):
    """Each file is replaced whole, as a reader may be at work. None removes it."""
    for name, text in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            path.unlink(missing_ok=True)
        else:
            (staged := root / "staged").write_text(text)
            staged.replace(path)
    return root


class Firmware:
    """A `vcgencmd` that gives its answers in turn, and then keeps to the last."""

    def __init__(self, folder):
        self._folder = folder
        self.path = f"{folder}:{os.environ['PATH']}"
        script = (
            f'#!/bin/sh\ncd "{folder}" && [ -f "$1" ] || exit 255\nhead -n 1 "$1"\n'
            '[ "$(wc -l <"$1")" -lt 2 ] || sed -i 1d "$1"\n'
        )
        plant(folder, {"vcgencmd": script, "measure_clock": "frequency(48)=1500345728\n"})
        (folder / "vcgencmd").chmod(0o755)
        self.flags(0)

    def flags(self, *values):
        plant(self._folder, {"get_throttled": "".join(f"throttled={v:#x}\n" for v in values)})

    def temperatures(self, *values):
        plant(self._folder, {"measure_temp": "".join(f"temp={v:.1f}'C\n" for v in values)})

    def deny(self):
        """As for a user outside the group `video`. It complains on standard output."""
        script = '#!/bin/sh\necho "Can\'t open device file: /dev/vcio"\nexit 255\n'
        (self._folder / "vcgencmd").write_text(script)
