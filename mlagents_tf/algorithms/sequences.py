"""How a recurrent network starts a training sequence: from a stored memory or zeros, then any burn-in."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from mlagents_tf.config.schema import BehaviorSettings, MemorySettings
from mlagents_tf.data.columns import under
from mlagents_tf.data.trajectories import spread
from mlagents_tf.engine.inputs import Batch
from mlagents_tf.networks.recurrent import memory_after

_FEED_FORWARD = MemorySettings(sequence_length=1, initial_state="zero")


class Sequences:
    """A feed-forward network has sequences of one step, and no memory."""

    def __init__(self, settings: BehaviorSettings) -> None:
        memory = settings.network_settings.memory
        self.critic_memory_size = (memory.critic_memory_size or memory.memory_size) if memory else 0
        """Of one critic."""
        memory = memory or _FEED_FORWARD
        self.length, self.burn_in, self.initial_state = (
            memory.sequence_length,
            memory.burn_in,
            memory.initial_state,
        )
        self.stores_critic_memory = self.initial_state in ("value", "all")
        self.has_coarse_memory = (
            settings.switches.coarse_critic_memory and self.stores_critic_memory and not self.burn_in
        )
        """Every row stores the critic's memory at the start of its sequence."""
        self.untrained_rows = int(memory.burn_in_ratio * self.length)
        """At the start of each sequence."""
        self._trains_through_burn_in = settings.switches.gradient_through_burn_in

    def start(self, batch: Batch, name: str, run: Callable[[Batch, tf.Tensor, int], Any]) -> tf.Tensor | None:
        """The [B, m] memory `name` at each sequence's start: as fed, or after `run` on the burn-in steps.

        `run` takes columns, a memory and a length, and returns something with `memories`.
        """
        memory, steps = batch.get(name), self.burn_in
        if not steps:
            return memory
        memories = run(under(batch, "warmup_"), memory, steps).memories
        warmed = memory_after(memory, memories, steps, batch["warmup_steps"])
        return warmed if self._trains_through_burn_in else tf.stop_gradient(warmed)

    def to_store(self, memories: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Of the critic's [N + J, m] memories along J trajectories and their next observations."""
        if not self.has_coarse_memory:
            return memories
        positions = spread(lengths + 1, np.zeros_like(lengths))
        return memories[np.arange(len(memories)) - positions % self.length]

    def without_untrained_rows(self, masks: np.ndarray) -> np.ndarray:
        """[N] to [N]."""
        if not self.untrained_rows:
            return masks
        masks = masks.copy()
        masks.reshape(-1, self.length)[:, : self.untrained_rows] = 0
        return masks
