"""Holding a loaded policy still while new critics learn, so that their first errors do not undo it."""

from dataclasses import dataclass

import numpy as np


@dataclass
class CriticWarmup:
    """The policy stands still for `length` updates, and its learning rate then rises over as many more."""

    length: int = 0
    done: int = 0
    """Updates so far."""

    def policy_shares(self, count: int) -> np.ndarray:
        """[count] the policy's share of the learning rate in each of the next updates."""
        if self.done >= 2 * self.length:
            return np.ones(count, np.float32)
        return np.clip((self.done + 1 + np.arange(count, dtype=np.float32)) / self.length - 1, 0, 1)
