"""How many updates SAC owes after a step of the environment."""

import math
from typing import NamedTuple

from mlagents_tf.config.schema import SACSettings
from mlagents_tf.core.types import State


class Due(NamedTuple):
    updates: int
    signal_updates: int


class Cadence:
    """ML-Agents 0.15 updates once per step of the scene; later releases, once per so many agent steps.

    Both read a step count that moves only when a trajectory arrives, so updates come in bursts (D6). With
    `even`, the same number is spread over the steps of the scene.
    """

    def __init__(self, settings: SACSettings, even: bool) -> None:
        self._settings, self._even = settings, even
        self._scene_steps = 0
        self._periods = (settings.steps_per_update or 0.0, settings.reward_signal_steps_per_update or 0.0)
        self._counts = [1, 1]  # Of updates and of signal updates. Legacy starts from 1 to divide by it.

    def take_due(self, step: int, unfinished_steps: int) -> Due | None:
        """Call once per step of the scene while the buffer can fill a batch. None if it is not yet time."""
        settings = self._settings
        if self._even:
            step += unfinished_steps
        if step < settings.buffer_init_steps:
            return None
        if settings.train_interval is not None:
            self._scene_steps += 1
            if (self._scene_steps if self._even else step) % settings.train_interval:
                return None
            return Due(settings.num_update or 0, settings.reward_signal_num_update or 0)
        earned = [math.ceil((step - settings.buffer_init_steps) / period) for period in self._periods]
        due = [max(total - count, 0) for total, count in zip(earned, self._counts)]
        self._counts = [count + more for count, more in zip(self._counts, due)]
        return Due(*due)

    def continue_from(self, step: int) -> None:
        """Count `step` steps as paid for. Paying for all, as 0.23 does, pauses for `buffer_init_steps`."""
        self._counts = [max(1, int(step / period)) if period else 1 for period in self._periods]

    def state(self) -> State:
        return {"scene_steps": self._scene_steps, "counts": self._counts, "rule": self._rule()}

    def load_state(self, state: State, step: int) -> None:
        self._scene_steps, self._counts = state["scene_steps"], state["counts"]
        if state["rule"] != self._rule():
            self.continue_from(step - self._settings.buffer_init_steps)

    def _rule(self) -> list[float]:
        return [*self._periods, self._settings.buffer_init_steps]
