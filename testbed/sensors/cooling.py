"""Waits between blocks until a host is cool."""

import math
import time
from dataclasses import dataclass

from pqtls.testbed.console import warn
from pqtls.testbed.progress import Progress, duration
from pqtls.testbed.sensors.readings import Sensors

LOOK_EVERY_S = 1.0


@dataclass(frozen=True)
class Cooling:
    to_c: float
    limit_s: float  # For one wait.


class Cooler:
    def __init__(self, name: str, cooling: Cooling, sensors: Sensors) -> None:
        self._name = name
        self._cooling = cooling
        self._sensors = sensors
        self._goal_c = cooling.to_c

    def wait(self, progress: Progress) -> tuple[float, bool]:
        """Returns the seconds that it waited, and whether the host is still above `to_c`."""
        start, waited_s = time.monotonic(), 0.0
        first_c = now_c = self._sensors.read().temperature_c
        if first_c is None:
            warn(f"{self._name} shows no CPU temperature, so the run cannot wait for it to cool.")
            return 0.0, False
        while now_c is not None and now_c > self._goal_c:
            if (left_s := self._cooling.limit_s - waited_s) <= 0:
                self._give_up(now_c)
                break
            progress.draw(
                "Cooling",
                max(0.0, (first_c - now_c) / (first_c - self._goal_c)),
                f"{self._name} is at {now_c:.1f} °C · waiting for {self._goal_c:g} °C · "
                f"at most {duration(left_s)} more",
            )
            time.sleep(min(LOOK_EVERY_S, left_s))
            now_c, waited_s = self._sensors.read().temperature_c, time.monotonic() - start
        return round(waited_s, 1), now_c is not None and now_c > self._cooling.to_c

    def _give_up(self, now_c: float) -> None:
        # A goal below the idle temperature would cost the whole limit before every block.
        missed_c, self._goal_c = self._goal_c, math.ceil(now_c) + 1
        warn(
            f"{self._name} did not cool to {missed_c:g} °C in {duration(self._cooling.limit_s)}. "
            f"The run goes on, and from now on waits for {self._goal_c:g} °C."
        )
