"""Random network distillation (Burda et al. 2018): the reward is the error of predicting a fixed network."""

import tensorflow as tf

from mlagents_tf.algorithms.normalization import update_normalizer
from mlagents_tf.algorithms.reductions import mean_over_valid
from mlagents_tf.algorithms.signals.base import LearnedSignal
from mlagents_tf.algorithms.signals.context import BuildContext
from mlagents_tf.config.schema import RNDSettings
from mlagents_tf.data.columns import joined_vectors, observation_names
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
        super().__init__(
            context, store, settings, inputs, column_placeholders(context.behavior, (*inputs, "masks"))
        )

    def observe(self, trajectories: Trajectories) -> None:
        context = self._context
        if normalizer := self._predictor.encoder.normalizer:
            vectors = joined_vectors(context.behavior, trajectories.columns)
            update_normalizer(context.session, normalizer, vectors, trajectories.lengths, context.numerics)

    def unscaled(self, batch: Batch) -> tf.Tensor:
        return tf.reduce_sum(tf.square(self._predictor(batch).outputs - self._target(batch).outputs), axis=1)

    def _step(self, batch: Batch) -> Batch:
        loss = mean_over_valid(self.unscaled(batch), batch["masks"])
        return {"finite": minimize([(self._adam, loss)], self._learning_rate), "Losses/RND Loss": loss}
