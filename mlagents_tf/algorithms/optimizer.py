"""The base of both optimizers: reward signals, feed dicts, and the critic's pass over trajectories."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from mlagents_tf.algorithms.normalization import update_normalizer
from mlagents_tf.algorithms.placement import updates_per_call
from mlagents_tf.algorithms.signals.base import LearnedSignal, RewardSignal, Workbench
from mlagents_tf.algorithms.signals.cloning import Cloning
from mlagents_tf.algorithms.signals.curiosity import Curiosity
from mlagents_tf.algorithms.signals.gail import GAIL
from mlagents_tf.algorithms.signals.rnd import RND
from mlagents_tf.algorithms.values import TrajectoryValues, ValueEstimates
from mlagents_tf.config.schema import BehaviorSettings, MemorySettings
from mlagents_tf.data.columns import Columns, observation_names, under
from mlagents_tf.data.moments import Moments
from mlagents_tf.data.trajectories import Trajectories
from mlagents_tf.engine.adam import require_finite
from mlagents_tf.engine.inputs import Batch, column_placeholders, placeholder
from mlagents_tf.engine.program import Engine, FeedDict, Query
from mlagents_tf.engine.repeated import RepeatedProgram
from mlagents_tf.engine.schedules import Schedule
from mlagents_tf.formats.legacy.names import LegacyNames
from mlagents_tf.inference.actor import Actor
from mlagents_tf.networks.critics import Estimates
from mlagents_tf.networks.policy import PolicyOutput
from mlagents_tf.networks.recurrent import Length, memory_after

_LEARNED_SIGNALS: dict[str, Callable[[Workbench, Any], LearnedSignal]] = {
    "curiosity": Curiosity,
    "gail": GAIL,
    "rnd": RND,
}
_FEED_FORWARD = MemorySettings(sequence_length=1, initial_state="zero")
_FINAL_LEARNING_RATE = 1e-10


class Rewards(NamedTuple):
    """By signal, each [N]."""

    scaled: Columns
    unscaled: Columns


class Optimizer(ABC):
    """Build inside the runtime's graph. A subclass makes its networks, then calls `_prepare`."""

    m_size: int
    """The width of the critics' memory: 0 without one."""
    program: RepeatedProgram
    """The update."""

    def __init__(self, actor: Actor, settings: BehaviorSettings, engine: Engine) -> None:
        self.actor, self.settings, self.numerics = actor, settings, settings.switches
        self.runtime, self.policy, self.behavior = actor.runtime, actor.network, actor.spec.behavior
        self.memory = settings.network_settings.memory or _FEED_FORWARD
        self.sequence_length = self.memory.sequence_length
        self.stores_critic_memory = self.memory.initial_state in ("value", "all")
        self._critic_memory_size = self.memory.critic_memory_size or actor.spec.memory_size
        self._burnt_rows = int(self.memory.burn_in_ratio * self.sequence_length)
        self._names = LegacyNames(settings.trainer_type)

        bench = self._bench = Workbench(
            self.runtime, self._names, self.policy, self.numerics, self.sequence_length, engine, set()
        )
        self.signals: dict[str, RewardSignal] = {
            name: _LEARNED_SIGNALS[name](bench, signal) if name in _LEARNED_SIGNALS else RewardSignal(signal)
            for name, signal in settings.reward_signals.items()
        }
        self.learned_signals = {n: s for n, s in self.signals.items() if isinstance(s, LearnedSignal)}
        cloning = settings.behavioral_cloning
        self.cloning = Cloning(bench, cloning, settings.hyperparameters) if cloning else None
        reward_inputs = dict.fromkeys(
            name for signal in self.signals.values() for name in signal.reward_inputs
        )
        inputs = column_placeholders(self.behavior, reward_inputs)
        self._reward_program = Query(self.runtime, self._rewards, inputs)

    def _schedule(self, initial: float, final: float, kind: str) -> Schedule:
        steps = self.settings.max_steps if kind == "linear" else 0
        return Schedule(self.runtime.variables, self._names, initial, final, steps)

    def _learning_rate_schedule(self) -> Schedule:
        hyperparameters = self.settings.hyperparameters
        return self._schedule(
            hyperparameters.learning_rate, _FINAL_LEARNING_RATE, hyperparameters.learning_rate_schedule
        )

    def _prepare(
        self,
        inputs: Mapping[str, tf.Tensor | None],
        critic_inputs: Iterable[str],
        warmup_inputs: Iterable[str],
    ) -> None:
        """Make the update and the trajectory pass.

        Args:
            inputs: the update's placeholders beyond the policy's own; None for a memory that is not there.
            critic_inputs: the columns, beyond observations, that `_critic_pass` reads.
            warmup_inputs: the columns, beyond the policy's, that burn-in needs.
        """
        policy_inputs = self.policy.input_names
        placeholders = column_placeholders(self.behavior, (*policy_inputs, "action_mask", "masks"))
        placeholders |= {"step": placeholder("step"), "memory": self.actor.memory_in, **inputs}
        if self.memory.burn_in:
            placeholders |= column_placeholders(self.behavior, (*policy_inputs, *warmup_inputs), "warmup_")
            placeholders["warmup_steps"] = placeholder("warmup_steps", None, dtype=tf.int32)
        placeholders = {name: tensor for name, tensor in placeholders.items() if tensor is not None}
        engine = self._bench.engine
        capacity = updates_per_call(self.actor.spec, self.settings) if engine == "compiled" else 1
        self.program = RepeatedProgram(self.runtime, self.step, placeholders, engine, capacity)
        columns = column_placeholders(self.behavior, (*observation_names(self.behavior), *critic_inputs))
        self._values = TrajectoryValues(self.runtime, self._critic_pass, columns, self.m_size)

    @abstractmethod
    def step(self, batch: Batch) -> Batch:
        """The one definition of an update: losses, gradients and assignments. Returns statistics by tag."""

    @abstractmethod
    def _critic_pass(self, batch: Batch, memory: tf.Tensor | None, length: Length) -> Estimates:
        """[N, 1] values by signal, and the [N, m_size] critic memories, from [B, m_size] `memory`."""

    @abstractmethod
    def _critic_memories(self, batch: Mapping[str, np.ndarray], sequences: int) -> Columns:
        """What each of the critics' memory placeholders is fed, by `initial_state`."""

    def start(self) -> None:
        """Called once the variables hold their initial values."""

    def observe(self, trajectories: Trajectories) -> None:
        """Update the normalisers with new experience."""
        if self.policy.normalizer:
            self._normalized(
                *update_normalizer(self.runtime, self.policy.normalizer, trajectories, self.numerics)
            )
        for signal in self.learned_signals.values():
            signal.observe(trajectories)

    def _normalized(self, before: Moments, after: Moments) -> None:
        """The policy's normaliser has changed; `before` is from before the last trajectory."""

    def _warm_up(
        self, batch: Batch, name: str, run: Callable[[Batch, tf.Tensor, int], Any]
    ) -> tf.Tensor | None:
        """The memory `name` at each sequence's start: as fed, or after `run` on the burn-in steps.

        `run` takes columns, a memory and a length, and returns something with `memories`.
        """
        memory, steps = batch.get(name), self.memory.burn_in
        if not steps:
            return memory
        memories = run(under(batch, "warmup_"), memory, steps).memories
        warmed = memory_after(memory, memories, steps, batch["warmup_steps"])
        return warmed if self.numerics.gradient_through_burn_in else tf.stop_gradient(warmed)

    def _run_policy(self, batch: Batch) -> PolicyOutput:
        memory = self._warm_up(batch, "memory", self.policy.features)
        return self.policy(batch, memory, self.sequence_length)

    def _rewards(self, batch: Batch) -> Batch:
        outputs = {}
        for name, signal in self.signals.items():
            outputs[f"unscaled/{name}"] = unscaled = signal.unscaled(batch)
            outputs[f"scaled/{name}"] = signal.scale(unscaled)
        return outputs

    @staticmethod
    def _make_zero_mem(sequences: int, size: int) -> np.ndarray:
        return np.zeros((sequences, size), np.float32)

    def _stored_or_zero(self, stored: np.ndarray | None, sequences: int, size: int) -> np.ndarray:
        """A buffer from before a change of `initial_state` may lack a memory that is now wanted."""
        return self._make_zero_mem(sequences, size) if stored is None else stored

    def construct_feed_dict(self, batch: Mapping[str, np.ndarray], step: int = 0, count: int = 1) -> FeedDict:
        """Fill the update's placeholders, with zeros for each memory that `initial_state` does not store.

        Args:
            batch: columns as `Buffer.batch` returns them, and any noise.
            step: the step count, for the schedules.
            count: how many mini-batches `batch` holds, end to end.
        """
        columns = {**batch, "step": np.array(step, np.float32), "count": np.array(count, np.int32)}
        if self.m_size:
            sequences = len(batch["masks"]) // self.sequence_length
            stored = None if self.memory.initial_state == "zero" else batch["memory"]
            columns["memory"] = self._stored_or_zero(stored, sequences, self.actor.spec.memory_size)
            columns |= self._critic_memories(batch, sequences)
        if self._burnt_rows:
            columns["masks"] = batch["masks"].copy()
            columns["masks"].reshape(-1, self.sequence_length)[:, : self._burnt_rows] = 0
        return self.program.feed_dict(columns)

    def update(self, batch: Mapping[str, np.ndarray], step: int = 0) -> Columns:
        """One mini-batch update. Returns its statistics, from before the step, by tag."""
        return self.update_each(batch, step, 1)[0]

    def update_each(self, batch: Mapping[str, np.ndarray], step: int, count: int) -> list[Columns]:
        """`update` on each of `count` mini-batches laid end to end: at most `program.capacity`."""
        results = self.program.run_each(self.construct_feed_dict(batch, step, count))
        return [require_finite(each, self.settings.trainer_type.upper()) for each in results]

    def get_trajectory_value_estimates(
        self,
        batch: Mapping[str, np.ndarray],
        next_obs: Mapping[str, np.ndarray],
        done: np.ndarray | bool,
        lengths: np.ndarray | None = None,
        memory: np.ndarray | None = None,
    ) -> ValueEstimates:
        """Run the critic over each trajectory as one sequence, and one step on for its bootstrap value.

        Args:
            batch: [N, ...] the steps of one trajectory, or of J laid end to end.
            next_obs: [J, ...] the observation after each.
            done: [J] where the bootstrap value is 0.
            lengths: [J], if there is more than one trajectory.
            memory: [J, m_size] the critic's memory at each one's start; zeros by default.
        """
        if lengths is None:
            lengths = np.array([len(batch[next(iter(next_obs))])])
        memory = self._stored_or_zero(memory, len(lengths), self.m_size)
        return self._values.estimate(batch, next_obs, done, lengths, memory)

    def trajectory_rewards(self, trajectories: Trajectories) -> Rewards:
        columns = trajectories.columns
        if not self.learned_signals:  # Spares the usual case a call into the session.
            rewards = columns["environment_rewards"]
            return Rewards({"extrinsic": self.signals["extrinsic"].scale(rewards)}, {"extrinsic": rewards})
        following = {f"next_{name}": column for name, column in trajectories.next_observations().items()}
        results = self._reward_program.in_chunks({**columns, **following})
        return Rewards(under(results, "scaled/"), under(results, "unscaled/"))
