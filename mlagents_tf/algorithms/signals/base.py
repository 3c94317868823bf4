"""What every reward signal offers its optimizer."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from mlagents_tf.config.numerics import Numerics
from mlagents_tf.config.schema import LearnedSignalSettings, RewardSignalSettings
from mlagents_tf.core.errors import InputError
from mlagents_tf.core.types import BehaviorSpec
from mlagents_tf.data.columns import Columns, observation_columns
from mlagents_tf.data.demonstrations import demonstration_rows
from mlagents_tf.data.trajectories import Trajectories
from mlagents_tf.engine.adam import require_finite
from mlagents_tf.engine.inputs import Batch
from mlagents_tf.engine.parameters import filled
from mlagents_tf.engine.program import Engine, Program
from mlagents_tf.engine.runtime import Runtime
from mlagents_tf.envs.unity.demos.reader import read_demonstrations
from mlagents_tf.formats.legacy.names import LegacyNames
from mlagents_tf.networks.convolutions import SMALLEST_SIDE
from mlagents_tf.networks.distributions import one_hot
from mlagents_tf.networks.encoders import join
from mlagents_tf.networks.policy import PolicyNetwork

logger = logging.getLogger(__name__)


class Workbench(NamedTuple):
    """What an optimizer lends to the parts that it builds."""

    runtime: Runtime
    names: LegacyNames
    policy: PolicyNetwork
    numerics: Numerics
    sequence_length: int
    engine: Engine
    warned_of: set[str]
    """Paths of demonstrations, so that one that both GAIL and cloning read is warned of once."""

    @property
    def behavior(self) -> BehaviorSpec:
        return self.policy.spec.behavior

    def camera_encoder(self, shape: tuple[int, ...], settings: LearnedSignalSettings) -> str:
        """`simple`, as in the TensorFlow trainers. For a grid too small, the signal's own or the policy's."""
        kinds = ("simple", settings.network_settings.vis_encode_type, self.policy.spec.vis_encode_type)
        return next(kind for kind in kinds if min(shape[:2]) >= SMALLEST_SIDE[kind])

    def load_demonstrations(
        self, path: str, *, needs_actions: bool, masks_lost_actions: bool = False
    ) -> Columns:
        """Padded training rows.

        Args:
            needs_actions: the caller reads the expert's actions, so they must be valid.
            masks_lost_actions: mask the steps whose action the recorder lost, rather than let the one before
                stand in. GAIL keeps them, or it would learn that only the policy ever ends an episode.
        """
        files = read_demonstrations(path, self.behavior, needs_actions=needs_actions)
        aligns = self.numerics.align_demonstration_actions
        if aligns:
            files = [each.aligned() for each in files]
        if needs_actions and any(each.late_actions for each in files) and path not in self.warned_of:
            self.warned_of.add(path)
            logger.warning(
                "%s holds each action one record late, and legacy numerics learn from it so, as the official "
                "trainers do (D21). Set corrections.align_demonstration_actions=true to correct that.",
                path,
            )
        recordings = []
        for each in files:
            masks = np.ones(len(each.done), np.float32)
            if aligns and masks_lost_actions and each.lost_last_actions:
                masks[:-1] = ~each.done[1:]
            actions = {"continuous_action": each.continuous, "discrete_action": each.discrete}
            recordings.append(
                observation_columns(each.vector, each.cameras)
                | {name: column for name, column in actions.items() if column.shape[1]}
                | {"rewards": each.reward, "done": each.done, "masks": masks}
            )
        rows = demonstration_rows(recordings, self.sequence_length, self.numerics)
        if not rows["masks"].any():
            raise InputError(f"{path} holds no step to learn from. Record a longer demonstration.")
        return rows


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
    """A reward from a network that takes Adam steps of its own. It is 0 until the first of them."""

    program: Program

    def __init__(self, bench: Workbench, settings: RewardSignalSettings) -> None:
        super().__init__(settings)
        self._bench = bench
        self.updated_name = f"mlagents_tf/{self.label.lower()}_updated"
        self._updated = bench.runtime.variables.get(self.updated_name, (), filled(0), "extra")

    def scale(self, unscaled: tf.Tensor) -> tf.Tensor:
        return self._updated * super().scale(unscaled)

    def observe(self, trajectories: Trajectories) -> None:
        """See new experience before its rewards are evaluated."""

    def draw(self, rows: int, rng: np.random.Generator) -> Columns:
        """The randomness that `update` needs beside a batch of this many rows."""
        return {}

    def update(self, batch: Mapping[str, np.ndarray]) -> Columns:
        """One step. Returns its statistics by tag."""
        return require_finite(self.program(batch), self.label)

    def _prepare_updates(self, placeholders: Batch) -> None:
        def step(batch: Batch) -> Batch:
            results = self._step(batch)
            self._updated.assign(tf.where(results["finite"], 1.0, self._updated), read_value=False)
            return results

        self.program = Program(self._bench.runtime, step, placeholders, self._bench.engine)

    @abstractmethod
    def _step(self, batch: Batch) -> Batch: ...
