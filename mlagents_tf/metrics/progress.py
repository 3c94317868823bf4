"""How far each behavior has come: bars on a terminal, and plain lines anywhere else."""

import logging
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

from rich.cells import cell_len, set_cell_size
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from mlagents_tf.config.fields import FOREVER
from mlagents_tf.core.names import printable
from mlagents_tf.metrics.summaries import REWARD_TAG, Summary

logger = logging.getLogger(__name__)

_COLUMNS = 80
_BAR_COLUMNS = 16
_LEAST_NAME_COLUMNS = 8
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

    @property
    def count(self) -> str:
        """A run ends with the trajectory that passes `max_steps`, and the excess is not shown."""
        if self.max_steps >= FOREVER:
            return f"step {self.step:,}"
        return f"step {min(self.step, self.max_steps):,} of {self.max_steps:,}"

    def figures(self, separator: str, columns: int) -> str:
        """The score, the rate and the time left. Where they do not fit, the rate goes first."""
        rate, left = [], []
        if self.rate > 0:
            rate = [f"{self.rate:,.0f} steps/s"]
            if self.max_steps < FOREVER:
                left = [f"{_duration(max(self.max_steps - self.step, 0) / self.rate)} left"]
        choices = (separator.join([self.score, *more]) for more in (rate + left, left))
        return next((text for text in choices if len(text) <= columns), self.score)

    def line(self) -> str:
        figures = self.figures(", ", _COLUMNS - cell_len(f"{self.label}: {self.count}, "))
        rest = f": {self.count}, {figures}"
        return _shortened(self.label, _COLUMNS - len(rest)) + rest

    def rows(self, columns: int) -> RenderableType:
        label = _shortened(self.label, columns - _BAR_COLUMNS - len(self.count) - 4)
        bar = ProgressBar(self.max_steps, min(self.step, self.max_steps), width=_BAR_COLUMNS)
        first = Table.grid(padding=(0, 2))
        first.add_row(Text(label, style="bold"), bar, Text(self.count))
        return Group(first, Text(f"  {self.figures('  ', columns - 2)}"))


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
            behavior.score = f"reward {_reward(reward)}"
        if now - behavior.readings[-1][0] >= _READING_SECONDS and step < behavior.max_steps:
            behavior.measure(now)

    def summary(self, name: str, summary: Summary) -> None:
        behavior = self._by_name[name]
        behavior.step = summary.step
        if REWARD_TAG in summary.scalars:
            score = f"reward {_reward(summary.scalars[REWARD_TAG])}"
            if (spread := summary.reward_spread) is not None:
                score += f" {'+/-' if self._console.options.ascii_only else '±'} {_reward(spread)}"
            if summary.elo is not None:
                score += f", Elo {summary.elo:.0f}"
            behavior.score, behavior.has_summary = score, True
        if len(behavior.readings) == 1:
            behavior.measure(self._clock())
        if self._live is None:
            logger.info("%s", behavior.line())

    def _bars(self) -> Group:
        columns = min(self._console.width, _COLUMNS)
        return Group(*(behavior.rows(columns) for behavior in list(self._by_name.values())))


def _shortened(name: str, columns: int) -> str:
    columns = max(columns, _LEAST_NAME_COLUMNS)
    return name if cell_len(name) <= columns else set_cell_size(name, columns - 3) + "..."


def _reward(value: float) -> str:
    return f"{value:.3f}" if abs(value) < 100 else f"{value:.1f}" if abs(value) < 1e5 else f"{value:.2e}"


def _duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
