"""Where a run's time went."""

import time
from collections.abc import Callable
from typing import Literal, get_args

Phase = Literal["environment", "acting", "updating", "other"]


class Timing:
    """A stopwatch with laps: call `lap(phase)` after each piece of work."""

    def __init__(self, clock: Callable[[], float] = time.perf_counter) -> None:
        self.seconds: dict[Phase, float] = dict.fromkeys(get_args(Phase), 0.0)
        self._clock = clock
        self._last = clock()

    def lap(self, phase: Phase) -> None:
        """Charge the time since the last lap to `phase`."""
        now = self._clock()
        self.seconds[phase] += now - self._last
        self._last = now

    def describe(self) -> str:
        total = sum(self.seconds.values())
        shares = (f"{phase} {seconds / (total or 1):.0%}" for phase, seconds in self.seconds.items())
        return f"Time: {total:.1f} s ({', '.join(shares)})"
