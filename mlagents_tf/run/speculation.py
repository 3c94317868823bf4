"""Updating while the player simulates, with no change to what is computed."""

import time
from collections.abc import Callable
from typing import NamedTuple

from mlagents_tf.algorithms.trainer import Trainer
from mlagents_tf.core.errors import DivergedError
from mlagents_tf.core.types import State
from mlagents_tf.data.columns import Columns

_SMOOTHING = 1 / 16
_GUESSES_IN_A_ROW = 32
"""Then a step goes without one, since only such a step shows how long the player takes."""
_SNAPSHOT_SHARE = 0.1
"""Of an update's time."""


class _Guess(NamedTuple):
    unfinished_steps: int
    results: list[Columns]
    variables: Columns
    state: State


class Foresight:
    """Runs the next step's updates early, on the guess that no trajectory will arrive in that step.

    A wrong guess is taken back. So the clock decides whether to guess, but has no say in any result.
    Call `take_back` before anything else changes the trainer or reads its variables.
    """

    def __init__(self, trainer: Trainer, clock: Callable[[], float] = time.perf_counter) -> None:
        self._trainer, self._clock = trainer, clock
        self._guess: _Guess | None = None
        self._guesses_in_a_row = 0
        self._arrival_rate = self._update_seconds = self._player_seconds = 0.0

    def guess(self, unfinished_steps: int) -> None:
        """Call once the player has its actions."""
        trainer = self._trainer
        if not (self._is_worthwhile() and trainer.can_update_early(unfinished_steps)):
            self._guesses_in_a_row = 0
            return
        self._guesses_in_a_row += 1
        guess = self._guess = _Guess(unfinished_steps, [], trainer.session.snapshot(), trainer.state())
        try:
            guess.results.extend(self._timed_update(unfinished_steps))
        except DivergedError:  # If the guess was right, `update` meets it again.
            self.take_back()

    def note_wait(self, seconds: float) -> None:
        """How long the player's report was waited for."""
        if not self._guesses_in_a_row:
            self._player_seconds += _SMOOTHING * (seconds - self._player_seconds)

    def note_arrivals(self, any_arrived: bool) -> None:
        """Call once per step, before the trajectories are processed."""
        self._arrival_rate += _SMOOTHING * (any_arrived - self._arrival_rate)
        if any_arrived:
            self.take_back()

    def update(self, unfinished_steps: int) -> list[Columns]:
        """In place of `Trainer.update`."""
        if self._guess and self._guess.unfinished_steps == unfinished_steps:
            results, self._guess = self._guess.results, None
            return results
        self.take_back()
        return self._timed_update(unfinished_steps)

    def take_back(self) -> None:
        if guess := self._guess:
            self._guess = None
            self._trainer.session.restore(guess.variables)
            self._trainer.load_state(guess.state)

    def _timed_update(self, unfinished_steps: int) -> list[Columns]:
        started = self._clock()
        if results := self._trainer.update(unfinished_steps):
            # Bounded by twice the average, or the wait for the compiler would count for a hundred steps.
            seconds = min(self._clock() - started, 2 * self._update_seconds + self._player_seconds)
            self._update_seconds += _SMOOTHING * (seconds - self._update_seconds)
        return results

    def _is_worthwhile(self) -> bool:
        update, wrong = self._update_seconds, self._arrival_rate
        hidden = min(update, self._player_seconds)
        loss = wrong * (update - hidden) + _SNAPSHOT_SHARE * update
        return (1 - wrong) * hidden > loss and self._guesses_in_a_row < _GUESSES_IN_A_ROW
