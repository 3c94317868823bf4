"""Random network distillation (Burda et al. 2018): the reward is the error of predicting a fixed network."""

from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from mlagents_tf.algorithms.reductions import mean_of_all, mean_over_valid
from mlagents_tf.algorithms.signals.base import LearnedSignal
from mlagents_tf.algorithms.signals.context import BuildContext
from mlagents_tf.config.schema import RNDSettings
from mlagents_tf.data.columns import observation_names
from mlagents_tf.data.trajectories import Trajectories
from mlagents_tf.engine.adam import minimize
from mlagents_tf.engine.inputs import Batch, column_placeholders


class RND(LearnedSignal):
    label = "Rnd"

    def __init__(self, context: BuildContext, settings: RNDSettings) -> None:
        store, inputs = context.root / "rnd", observation_names(context.behavior)
        self._target, self._predictor = context.family.distillation(
            store, context.spec, settings.network_settings
        )
        self._adam = context.adam("rnd", (store / "predictor").prefix)
        normalizers = dict.fromkeys(body.encoder.normalizer for body in (self._target, self._predictor))
        self._normalizers = [each for each in normalizers if each]
        self.changes_with_use = bool(self._normalizers) and context.numerics.signals_normalize_batches
        placeholders = column_placeholders(context.behavior, (*inputs, "masks"))
        super().__init__(
            context, store, settings, inputs, placeholders, context.numerics.rewards_before_first_update
        )

    def observe(self, trajectories: Trajectories) -> None:
        for normalizer in () if self.changes_with_use else self._normalizers:
            self._normalize(normalizer, trajectories.columns, trajectories.lengths)

    def note_use(self, batch: Mapping[str, np.ndarray]) -> None:
        for normalizer in self._normalizers if self.changes_with_use else ():
            self._normalize(normalizer, batch)

    def unscaled(self, batch: Batch) -> tf.Tensor:
        return tf.reduce_sum(tf.square(self._predictor(batch).outputs - self._target(batch).outputs), axis=1)

    def _step(self, batch: Batch) -> Batch:
        # The PyTorch build's RND learns from padding too, as its GAIL and cloning do (D20).
        numerics = self._context.numerics
        mean = (
            mean_of_all
            if numerics.release == "1.1" and not numerics.clean_demonstrations
            else mean_over_valid
        )
        loss = mean(self.unscaled(batch), batch["masks"])
        return {"finite": minimize([(self._adam, loss)], self._learning_rate), "Losses/RND Loss": loss}
