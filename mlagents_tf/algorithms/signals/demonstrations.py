"""Demonstrations as the rows that GAIL and cloning train on."""

import logging

import numpy as np

from mlagents_tf.config.numerics import Numerics
from mlagents_tf.core.errors import InputError
from mlagents_tf.core.types import BehaviorSpec
from mlagents_tf.data.columns import Columns, observation_columns
from mlagents_tf.data.demonstrations import demonstration_rows
from mlagents_tf.envs.unity.demos.reader import read_demonstrations

logger = logging.getLogger(__name__)


class DemonstrationLoader:
    def __init__(self, behavior: BehaviorSpec, numerics: Numerics) -> None:
        self._behavior, self._numerics = behavior, numerics
        self._warned_of: set[str] = set()  # A file that both GAIL and cloning read is warned of once.

    def load(
        self, path: str, sequence_length: int, *, needs_actions: bool, masks_lost_actions: bool = False
    ) -> Columns:
        """Padded training rows.

        Args:
            needs_actions: the caller reads the expert's actions, so they must be valid.
            masks_lost_actions: mask the steps whose action the recorder lost, rather than let the one before
                stand in. GAIL keeps them, or it would learn that only the policy ever ends an episode.
        """
        files = read_demonstrations(path, self._behavior, needs_actions=needs_actions)
        aligns = self._numerics.align_demonstration_actions
        if aligns:
            files = [each.aligned() for each in files]
        if needs_actions and any(each.late_actions for each in files) and path not in self._warned_of:
            self._warned_of.add(path)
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
                observation_columns(self._behavior.arrange(each.observations))
                | {name: column for name, column in actions.items() if column.shape[1]}
                | {"rewards": each.reward, "done": each.done, "masks": masks}
            )
        rows = demonstration_rows(recordings, sequence_length, self._numerics)
        if not rows["masks"].any():
            raise InputError(f"{path} holds no step to learn from. Record a longer demonstration.")
        return rows
