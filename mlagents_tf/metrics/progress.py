"""How far each behavior has come: bars on a terminal, and plain lines anywhere else."""

import logging
import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Self

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from mlagents_tf.core.names import printable
from mlagents_tf.metrics.summaries import REWARD_TAG

logger = logging.getLogger(__name__)

_ELO_TAGS = ("Self-play/ELO", "ELO")
_READING_SECONDS = 0.5
_READINGS = 20
"""The rate is taken over ten seconds or more, to span the pauses of updates."""


@dataclass
class _Bar:
    label: str
    step: int
    max_steps: int
    score: str = "no episode yet"
    has_summary: bool = False
    rate: float = 0.0
    readings: deque[tuple[float, int]] = field(default_factory=lambda: deque(maxlen=_READINGS))
    """(time, step), oldest first."""

    def measure(self, now: float) -> None:
        self.readings.append((now, self.step))
        then, step_then = self.readings[0]
        if now > then:
            self.rate = (self.step - step_then) / (now - then)

    def figures(self) -> list[str]:
        figures = [f"step {self.step:,} of {self.max_steps:,}", self.score]
        if self.rate > 0:
            left = max(self.max_steps - self.step, 0) / self.rate
            figures += [f"{self.rate:,.0f} steps/s", f"{_duration(left)} left"]
        return figures


class Progress:
    """Use it as a context manager. The bars are drawn by a thread of their own, so `advance` is cheap."""

    def __init__(self, console: Console | None = None, clock: Callable[[], float] = time.monotonic) -> None:
        self._console = console or Console(stderr=True)
        self._clock = clock
        self._by_name: dict[str, _Bar] = {}
        self._live: Live | None = None

    def __enter__(self) -> Self:
        if self._console.is_interactive and self._console.file.isatty():
            self._live = Live(
                console=self._console, get_renderable=self._bars, refresh_per_second=2, redirect_stdout=False
            )
            self._live.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._live is not None:
            self._live.stop()
            self._live = None

    def add(self, name: str, max_steps: int, step: int = 0) -> None:
        self._by_name[name] = _Bar(printable(name), step, max_steps)
        self._by_name[name].measure(self._clock())

    def advance(self, name: str, step: int, reward: float | None = None) -> None:
        """The behavior has now taken `step` steps in all. `reward` is shown until a summary has one."""
        behavior, now = self._by_name[name], self._clock()
        behavior.step = step
        if reward is not None and not behavior.has_summary:
            behavior.score = f"reward {reward:.3f}"
        if now - behavior.readings[-1][0] >= _READING_SECONDS and step < behavior.max_steps:
            behavior.measure(now)

    def summary(self, name: str, step: int, results: Mapping[str, float]) -> None:
        """Show the scalars of a summary."""
        behavior = self._by_name[name]
        behavior.step = step
        if REWARD_TAG in results:
            elo = "".join(f", Elo {results[tag]:.0f}" for tag in _ELO_TAGS if tag in results)
            behavior.score, behavior.has_summary = f"reward {results[REWARD_TAG]:.3f}{elo}", True
        if len(behavior.readings) == 1:
            behavior.measure(self._clock())
        if self._live is None:
            logger.info("%s: %s", behavior.label, ", ".join(behavior.figures()))

    def _bars(self) -> Table:
        table = Table.grid(padding=(0, 2))
        for behavior in list(self._by_name.values()):
            bar = ProgressBar(total=behavior.max_steps, completed=behavior.step, width=16)
            table.add_row(Text(behavior.label, style="bold"), bar, Text("  ".join(behavior.figures())))
        return table


def _duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
