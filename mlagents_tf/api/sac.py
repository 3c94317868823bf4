"""`SACOptimizer`, for a script that builds SAC's graph and feeds it by itself."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np
import tensorflow as tf

from mlagents_tf.algorithms.sac import optimizer
from mlagents_tf.algorithms.sac.standalone import new_session
from mlagents_tf.config.schema import BehaviorSettings
from mlagents_tf.core import arguments
from mlagents_tf.core.errors import InputError
from mlagents_tf.core.seeds import generator
from mlagents_tf.core.types import BehaviorSpec
from mlagents_tf.data.columns import ACTIONS, Columns, observation_names
from mlagents_tf.engine.program import FeedDict
from mlagents_tf.envs.checked import as_array
from mlagents_tf.families.catalog import torch_if
from mlagents_tf.inference.actor import Actor

_ONES = ("masks", "action_mask", "warmup_action_mask")
_DERIVED = ("step", "count", "policy_share", "target_memory", "target_length")
"""Placeholders that no column feeds."""


class SACOptimizer(optimizer.SACOptimizer):
    """A policy, SAC's critics and their update, in a graph of their own. `close` it, or use `with`.

    Args:
        behavior: the agent's sensors and actions.
        settings: from `Config.for_behavior`, with `trainer_type: sac`.
        seed: of the first weights, and of the noise that `construct_feed_dict` draws.

    Attributes:
        graph: the `tf.Graph`.
        tf_session: its `tf.compat.v1.Session`, with every variable initialised.
        policy_network: a `SACPolicyNetwork`.
        target_network: a `SACTargetNetwork`.
        placeholders: the update's, by name.
        m_size: 3m, the width of the three critics' memories together.
    """

    def __init__(self, behavior: BehaviorSpec, settings: BehaviorSettings, seed: int = 0) -> None:
        session, spec = new_session(behavior, settings, seed)
        distributions = torch_if(settings.switches.torch_distributions).distributions
        super().__init__(Actor(session, spec, np.int64, distributions), settings, "feed")
        self.graph, self.tf_session = session.graph, session.tf_session
        for network in (self.policy_network, self.target_network):
            network.graph, network.tf_session = self.graph, self.tf_session
        self.placeholders = self.program.placeholders
        self._rng = generator(int(seed), "updates")

    @cached_property
    def update_dict(self) -> dict[str, tf.Tensor]:
        """The losses and other statistics, by tag. Fetching any or all of them runs one update."""
        with self.graph.as_default():
            return dict(tf.function(self.step, autograph=False)(self.placeholders))

    def construct_feed_dict(self, batch: Mapping[str, Any], step: int = 0, count: int = 1) -> FeedDict:
        """Fill the update's placeholders, with zeros for each memory that `initial_state` does not store.

        Args:
            batch: arrays with a row for each of N steps, which are B sequences laid end to end. It needs
                `obs_0` and `next_obs_0` (and so on for each sensor), `continuous_action` [N, A] and
                `discrete_action` [N, K] where there are such, `environment_rewards` [N] and `done` [N].
                If left out, `masks` [N] and `action_mask` [N, S] are ones, `noise` [N, A] is drawn, and
                the rest are zeros: `prev_action` [N, K], `memory` [B, m], and `critic_memory` and
                `next_critic_memory` [B, 3m].
            step: the step count, for the learning rate's schedule.
            count: of mini-batches, which must be 1.
        """
        if arguments.whole("count", count) != 1:
            raise arguments.wrong("count", count, "1")
        return super().construct_feed_dict(self._completed(batch), arguments.whole("step", step))

    def close(self) -> None:
        self.session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _completed(self, batch: Any) -> Columns:
        if not isinstance(batch, Mapping):
            raise arguments.wrong("batch", batch, "a dictionary of arrays")
        tensors = {name: each for name, each in self.placeholders.items() if name not in _DERIVED}
        if self.m_size:
            tensors["next_critic_memory"] = tensors["critic_memory"]
        sensors = observation_names(self.behavior)
        needed = [*sensors, *(f"next_{name}" for name in sensors), *ACTIONS, "environment_rewards", "done"]
        if missing := [name for name in needed if name in tensors and name not in batch]:
            raise InputError(f"`batch` lacks {', '.join(missing)}.")
        rows, length = (
            len(as_array("batch['done']", batch["done"], np.float32, (None,))),
            self.sequences.length,
        )
        if not rows or rows % length:
            raise InputError(f"`batch` has {rows} rows, but must hold whole sequences of {length} steps.")
        columns: Columns = {}
        for name, tensor in tensors.items():
            shape = (self._rows_of(name, rows), *tensor.shape[1:])
            dtype = tensor.dtype.as_numpy_dtype
            if name in batch:
                is_picture = len(shape) == 4 and getattr(batch[name], "dtype", None) == np.uint8
                columns[name] = as_array(
                    f"batch[{name!r}]", batch[name], np.uint8 if is_picture else dtype, shape
                )
            elif name == "noise":
                columns[name] = self._rng.standard_normal(shape, np.float32)
            else:
                columns[name] = np.full(shape, name in _ONES, dtype)
        return columns

    def _rows_of(self, name: str, steps: int) -> int:
        sequences = steps // self.sequences.length
        if name.endswith("memory") or name == "warmup_steps":
            return sequences
        return sequences * self.sequences.burn_in if name.startswith("warmup_") else steps
