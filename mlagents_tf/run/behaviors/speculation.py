"""Speculative updates: updating while the player simulates, with no change to what is computed."""

import time
from collections.abc import Callable
from typing import NamedTuple

from mlagents_tf.algorithms.trainer import Trainer
from mlagents_tf.core.errors import DivergedError
from mlagents_tf.core.types import State
from mlagents_tf.data.columns import Columns

_SMOOTHING = 1 / 16
"""The weight of the newest value in each moving average."""
_MOST_IN_A_ROW = 32
"""Then one step goes without speculation, since only such a step shows how long the player takes."""
_SNAPSHOT_SHARE = 0.1
"""The time to copy the variables, as a share of an update's."""


class _Pending(NamedTuple):
    """Updates that have been run early, and the trainer's variables and state from before them."""

    unfinished_steps: int
    results: list[Columns]
    variables: Columns
    state: State


class SpeculativeUpdates:
    """Runs the next step's updates early, in the hope that no trajectory will arrive in that step.

    `update` accepts them if nothing has touched `trainer` in between. Any use of `trainer` rolls them back.
    So the clock decides whether to speculate, but has no say in any result.
    """

    def __init__(self, trainer: Trainer, clock: Callable[[], float] = time.perf_counter) -> None:
        self._trainer, self._clock = trainer, clock
        self._pending: _Pending | None = None
        self._in_a_row = 0
        self._arrival_rate = self._update_seconds = self._player_seconds = 0.0

    @property
    def trainer(self) -> Trainer:
        self._roll_back()
        return self._trainer

    def speculate(self, unfinished_steps: int) -> None:
        """Call once the player has its actions."""
        trainer = self.trainer
        if not (self._is_worthwhile() and trainer.can_update_early(unfinished_steps)):
            self._in_a_row = 0
            return
        self._in_a_row += 1
        pending = self._pending = _Pending(unfinished_steps, [], trainer.session.snapshot(), trainer.state())
        try:
            pending.results.extend(self._timed_update(unfinished_steps))
        except DivergedError:  # If the update really is due, `update` raises it again.
            self._roll_back()

    def update(self, unfinished_steps: int) -> list[Columns]:
        """In place of `Trainer.update`."""
        if self._pending and self._pending.unfinished_steps == unfinished_steps:
            results, self._pending = self._pending.results, None
            return results
        self._roll_back()
        return self._timed_update(unfinished_steps)

    def note_wait(self, seconds: float) -> None:
        """How long the player's report was waited for."""
        if not self._in_a_row:
            self._player_seconds += _SMOOTHING * (seconds - self._player_seconds)

    def note_step(self, has_trajectories: bool) -> None:
        self._arrival_rate += _SMOOTHING * (has_trajectories - self._arrival_rate)

    def _roll_back(self) -> None:
        if pending := self._pending:
            self._pending = None
            self._trainer.session.restore(pending.variables)
            self._trainer.load_state(pending.state)

    def _timed_update(self, unfinished_steps: int) -> list[Columns]:
        started = self._clock()
        if results := self._trainer.update(unfinished_steps):
            # Bounded by twice the average, or the wait for the compiler would count for a hundred steps.
            seconds = min(self._clock() - started, 2 * self._update_seconds + self._player_seconds)
            self._update_seconds += _SMOOTHING * (seconds - self._update_seconds)
        return results

    def _is_worthwhile(self) -> bool:
        """Success saves the part of an update that fits into the wait. A rollback wastes the rest."""
        update, rollback_rate = self._update_seconds, self._arrival_rate
        hidden = min(update, self._player_seconds)
        loss = rollback_rate * (update - hidden) + _SNAPSHOT_SHARE * update
        return (1 - rollback_rate) * hidden > loss and self._in_a_row < _MOST_IN_A_ROW
