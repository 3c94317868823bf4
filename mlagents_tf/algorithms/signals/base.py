"""What every reward signal offers its optimizer."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from mlagents_tf.algorithms.normalization import update_normalizer
from mlagents_tf.algorithms.signals.context import BuildContext
from mlagents_tf.config.schema import LearnedSignalSettings, RewardSignalSettings
from mlagents_tf.core.types import BehaviorSpec
from mlagents_tf.data.columns import Columns, joined_vectors
from mlagents_tf.data.trajectories import Trajectories
from mlagents_tf.engine.adam import require_finite
from mlagents_tf.engine.initializers import filled
from mlagents_tf.engine.inputs import Batch
from mlagents_tf.engine.parameters import Store
from mlagents_tf.engine.program import Program
from mlagents_tf.networks.distributions import one_hot
from mlagents_tf.networks.layers import join
from mlagents_tf.networks.normalizer import Normalizer


def action_features(batch: Batch, behavior: BehaviorSpec) -> tf.Tensor:
    """[N, A + S]: the continuous actions, then each discrete branch one-hot."""
    parts = [batch["continuous_action"]] if behavior.continuous else []
    if behavior.branches:
        parts.append(one_hot(batch["discrete_action"], behavior.branches))
    return join(parts)


class RewardSignal:
    """The environment's own reward, and the base of the others."""

    label = "Extrinsic"
    """As in the statistics' tags."""
    is_episodic = True
    """Its return ends with the episode."""

    def __init__(self, settings: RewardSignalSettings) -> None:
        self.gamma, self.strength = settings.gamma, settings.strength
        self.reward_inputs: tuple[str, ...] = ("environment_rewards",)
        """The columns that `unscaled` reads."""

    def unscaled(self, batch: Batch) -> tf.Tensor:
        """[N]."""
        return batch["environment_rewards"]

    def scale(self, unscaled: tf.Tensor) -> tf.Tensor:
        """[N] rewards to train on."""
        return self.strength * unscaled


class LearnedSignal(RewardSignal, ABC):
    """A reward from a network that takes Adam steps of its own. It is usually 0 until the first of them."""

    is_episodic = False
    changes_with_use = False
    """`note_use` changes its next reward."""
    moves_policy = False
    """`update` changes a normaliser that the policy reads too."""

    def __init__(
        self,
        context: BuildContext,
        store: Store,
        settings: LearnedSignalSettings,
        reward_inputs: tuple[str, ...],
        placeholders: Batch,
        rewards_at_once: bool = False,
    ) -> None:
        """`placeholders` are those of `_step`."""
        super().__init__(settings)
        self._context, self._learning_rate, self.reward_inputs = (
            context,
            settings.learning_rate,
            reward_inputs,
        )
        self.updated_path = f"{store.prefix}updated"
        self._updated = store.get("updated", (), filled(rewards_at_once), "flag")
        self.program = Program(context.session, self._step_and_mark, placeholders, context.engine)

    def scale(self, unscaled: tf.Tensor) -> tf.Tensor:
        return self._updated * super().scale(unscaled)

    def observe(self, trajectories: Trajectories) -> None:
        """See new experience before its rewards are evaluated."""

    def note_use(self, batch: Mapping[str, np.ndarray]) -> None:
        """Its reward or its loss has been evaluated on these rows."""

    def draw(self, rows: int, rng: np.random.Generator) -> Columns:
        """The randomness that `update` needs beside a batch of this many rows."""
        return {}

    def update(self, batch: Mapping[str, np.ndarray]) -> Columns:
        """One step. Returns its statistics by tag."""
        results = require_finite(self.program(batch), self.label)
        self.note_use(batch)
        return results

    def _normalize(
        self, normalizer: Normalizer, batch: Mapping[str, np.ndarray], lengths: np.ndarray | None = None
    ) -> None:
        """Add the batch to a normaliser of the signal's own: as trajectories of `lengths`, or as one."""
        context = self._context
        vectors = joined_vectors(context.behavior, batch)
        lengths = np.array([len(vectors)]) if lengths is None else lengths
        update_normalizer(context.session, normalizer, vectors, lengths, context.numerics)

    def _step_and_mark(self, batch: Batch) -> Batch:
        results = self._step(batch)
        self._updated.assign(tf.where(results["finite"], 1.0, self._updated), read_value=False)
        return results

    @abstractmethod
    def _step(self, batch: Batch) -> Batch: ...
