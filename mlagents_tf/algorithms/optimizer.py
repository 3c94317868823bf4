"""The base of every optimizer: an update's program and feed dict, and the critic's pass over trajectories."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import ClassVar, NamedTuple

import numpy as np
import tensorflow as tf

from mlagents_tf.algorithms.normalization import update_normalizer
from mlagents_tf.algorithms.placement import updates_per_call
from mlagents_tf.algorithms.sequences import Sequences
from mlagents_tf.algorithms.signals.cloning import Cloning
from mlagents_tf.algorithms.signals.context import BuildContext
from mlagents_tf.algorithms.signals.rewards import RewardSignals
from mlagents_tf.algorithms.values import TrajectoryValues, ValueEstimates
from mlagents_tf.algorithms.warmup import CriticWarmup
from mlagents_tf.config.schema import BehaviorSettings
from mlagents_tf.data.columns import Columns, joined_vectors, observation_names
from mlagents_tf.data.moments import Moments
from mlagents_tf.data.trajectories import Trajectories
from mlagents_tf.engine.adam import require_finite
from mlagents_tf.engine.inputs import Batch, column_placeholders, placeholder
from mlagents_tf.engine.program import Engine, FeedDict
from mlagents_tf.engine.repeated import RepeatedProgram
from mlagents_tf.engine.schedules import Schedule
from mlagents_tf.formats.checkpoint import checkpoint_names
from mlagents_tf.inference.actor import Actor
from mlagents_tf.networks.critics import Estimates
from mlagents_tf.networks.normalizer import Normalizer
from mlagents_tf.networks.policy import PolicyOutput
from mlagents_tf.networks.recurrent import Length

_FINAL_LEARNING_RATE = 1e-10


class UpdateInputs(NamedTuple):
    """What an algorithm reads beyond the policy's own columns."""

    placeholders: Mapping[str, tf.Tensor | None]
    """Of an update. None for a memory that is not there."""
    critic_memory_size: int
    """The width of the memories of all its critics together."""
    critic_pass: Batch = MappingProxyType({})
    """The placeholders, beyond observations, of `_critic_pass`."""
    burn_in: Sequence[str] = ()
    """The columns that burn-in needs."""
    normalizers: Sequence[Normalizer | None] = ()
    """Those that follow each trajectory after the policy's has."""


class Optimizer(ABC):
    """Adds critics, reward signals and cloning to an actor's graph, and initialises them."""

    usual_warmup_updates: ClassVar[int]
    """The default of `critic_warmup_updates`."""

    def __init__(self, actor: Actor, settings: BehaviorSettings, engine: Engine = "compiled") -> None:
        self.actor, self.settings, self.numerics = actor, settings, settings.switches
        self.session, self.policy, self.behavior = actor.session, actor.network, actor.spec.behavior
        self.sequences, self.critic_warmup = Sequences(settings), CriticWarmup()
        self._context = context = BuildContext(actor, self.numerics, self.sequences.length, engine)
        with self.session.graph.as_default():
            self.signals = RewardSignals(context, settings.reward_signals)
            self.cloning = Cloning(context, settings) if settings.behavioral_cloning else None
            inputs = self._build_networks()
            self._normalizers = [each for each in inputs.normalizers if each]
            self.m_size = inputs.critic_memory_size
            """The width of the critics' memory: 0 without one."""
            capacity = updates_per_call(actor.spec, settings, self._most_due()) if engine == "compiled" else 1
            self.program = RepeatedProgram(
                self.session, self.step, self._placeholders(inputs), engine, capacity
            )
            """The update."""
            columns = {
                **column_placeholders(self.behavior, observation_names(self.behavior)),
                **inputs.critic_pass,
            }
            self._values = TrajectoryValues(
                self.session, self._critic_pass, columns, self.m_size, self.signals.episodic
            )
        self.session.initialize(checkpoint_names(actor.spec, self.session.parameters.places))

    @abstractmethod
    def _build_networks(self) -> UpdateInputs:
        """Make the algorithm's critics, schedules and Adams."""

    @abstractmethod
    def step(self, batch: Batch) -> Batch:
        """The one definition of an update: losses, gradients and assignments. Returns statistics by tag."""

    @abstractmethod
    def _critic_pass(self, batch: Batch, memory: tf.Tensor | None, length: Length) -> Estimates:
        """[N, 1] values by signal, and the [N, m_size] critic memories, from [B, m_size] `memory`."""

    @abstractmethod
    def _critic_memories(self, batch: Mapping[str, np.ndarray], sequences: int) -> Columns:
        """What each of the critics' memory placeholders is fed, by `initial_state`."""

    def _most_due(self) -> int | None:
        """How many updates usually fall due together, if that is few."""
        return None

    def _placeholders(self, inputs: UpdateInputs) -> Batch:
        policy_inputs = self.policy.input_names
        placeholders = column_placeholders(self.behavior, (*policy_inputs, "action_mask", "masks"))
        placeholders |= {"step": placeholder("step"), "memory": self.actor.memory_in, **inputs.placeholders}
        placeholders["policy_share"] = placeholder("policy_share", None)
        if self.sequences.burn_in:
            placeholders |= column_placeholders(self.behavior, (*policy_inputs, *inputs.burn_in), "warmup_")
            placeholders["warmup_steps"] = placeholder("warmup_steps", None, dtype=tf.int32)
        return {name: tensor for name, tensor in placeholders.items() if tensor is not None}

    def _schedule(self, name: str, initial: float, final: float, kind: str) -> Schedule:
        steps = self.settings.max_steps if kind == "linear" else 0
        return Schedule(self.session.parameters, name, initial, final, steps)

    def _learning_rate_schedule(self) -> Schedule:
        rate, kind = (
            self.settings.hyperparameters.learning_rate,
            self.settings.hyperparameters.learning_rate_schedule,
        )
        return self._schedule("learning_rate", rate, _FINAL_LEARNING_RATE, kind)

    def _run_policy(self, batch: Batch) -> PolicyOutput:
        memory = self.sequences.start(batch, "memory", self.policy.features)
        return self.policy(batch, memory, self.sequences.length)

    def observe(self, trajectories: Trajectories) -> None:
        """Update the normalisers with new experience."""
        if normalizer := self.policy.normalizer:
            vectors = joined_vectors(self.behavior, trajectories.columns)
            self._follow_normalizer(
                *update_normalizer(self.session, normalizer, vectors, trajectories.lengths, self.numerics)
            )
            for other in self._normalizers:
                update_normalizer(self.session, other, vectors, trajectories.lengths, self.numerics)
        self.signals.observe(trajectories)

    def _follow_normalizer(self, before: Moments, after: Moments) -> None:
        """The policy's normaliser has changed; `before` is from before the last trajectory."""

    def follow_loaded(self, paths: Sequence[str]) -> None:
        """These parameters have been given saved values, and the others are new."""

    def warm_up_critics(self) -> None:
        """Call when the policy is a trained one and the critics are new."""
        length = self.settings.critic_warmup_updates
        self.critic_warmup = CriticWarmup(self.usual_warmup_updates if length is None else length)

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
        columns["policy_share"] = self.critic_warmup.policy_shares(count)
        columns["masks"] = self.sequences.without_untrained_rows(batch["masks"])
        if self.m_size:
            sequences = len(batch["masks"]) // self.sequences.length
            stored = None if self.sequences.initial_state == "zero" else batch["memory"]
            columns["memory"] = self._stored_or_zero(stored, sequences, self.actor.spec.memory_size)
            columns |= self._critic_memories(batch, sequences)
        return self.program.feed_dict(columns)

    def update(self, batch: Mapping[str, np.ndarray], step: int = 0) -> Columns:
        """One mini-batch update. Returns its statistics, from before the step, by tag."""
        return self.update_each(batch, step, 1)[0]

    def update_each(self, batch: Mapping[str, np.ndarray], step: int, count: int) -> list[Columns]:
        """`update` on each of `count` mini-batches laid end to end: at most `program.capacity`."""
        results = self.program.run_each(self.construct_feed_dict(batch, step, count))
        self.critic_warmup.done += count
        return [require_finite(each, self.settings.trainer_type.upper()) for each in results]

    def get_trajectory_value_estimates(
        self,
        batch: Mapping[str, np.ndarray],
        next_obs: Mapping[str, np.ndarray],
        done: np.ndarray | bool,
        lengths: np.ndarray | None = None,
        memory: np.ndarray | None = None,
        clears_memory: np.ndarray | None = None,
    ) -> ValueEstimates:
        """Run the critic over each trajectory as one sequence, and one step on for its bootstrap value.

        Args:
            batch: [N, ...] the steps of one trajectory, or of J laid end to end.
            next_obs: [J, ...] the observation after each.
            done: [J] where the bootstrap value is 0.
            lengths: [J], if there is more than one trajectory.
            memory: [J, m_size] the critic's memory at each one's start; zeros by default.
            clears_memory: [J], if the trajectories share one memory in turn, from the [1, m_size] `memory`.
        """
        if lengths is None:
            lengths = np.array([len(batch[next(iter(next_obs))])])
        memory = self._stored_or_zero(memory, len(lengths), self.m_size)
        if clears_memory is not None:
            return self._values.estimate_in_turn(batch, next_obs, done, lengths, memory[0], clears_memory)
        return self._values.estimate(batch, next_obs, done, lengths, memory)
