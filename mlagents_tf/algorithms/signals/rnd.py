"""Random network distillation (Burda et al. 2018): the reward is the error of predicting a fixed network."""

import dataclasses

import numpy as np
import tensorflow as tf

from mlagents_tf.algorithms.normalization import update_normalizer
from mlagents_tf.algorithms.reductions import mean_over_valid
from mlagents_tf.algorithms.signals.base import LearnedSignal, Workbench
from mlagents_tf.config.schema import RNDSettings
from mlagents_tf.data.columns import observation_names
from mlagents_tf.data.trajectories import Trajectories
from mlagents_tf.engine.adam import Adam, minimize
from mlagents_tf.engine.inputs import Batch, column_placeholders
from mlagents_tf.networks.encoders import Encoder
from mlagents_tf.networks.normalizer import Normalizer


class RND(LearnedSignal):
    label = "Rnd"

    def __init__(self, bench: Workbench, settings: RNDSettings) -> None:
        super().__init__(bench, settings)
        store, network, behavior = bench.runtime.variables, settings.network_settings, bench.behavior
        spec = dataclasses.replace(
            bench.policy.spec, hidden_units=network.hidden_units, vis_encode_type=network.vis_encode_type
        )
        self._normalizer = (
            Normalizer(store, "rnd/", behavior.vector_size, np.int64) if network.normalize else None
        )
        self._target = Encoder(store, "rnd/target/", spec, network.num_layers, self._normalizer)
        self._predictor = Encoder(store, "rnd/predictor/", spec, network.num_layers, self._normalizer)
        self._adam = Adam(store, bench.names, store.weights("rnd/predictor/"))
        self._learning_rate = settings.learning_rate
        self.reward_inputs = observation_names(behavior)
        self._prepare_updates(column_placeholders(behavior, (*self.reward_inputs, "masks")))

    def observe(self, trajectories: Trajectories) -> None:
        if self._normalizer:
            update_normalizer(self._bench.runtime, self._normalizer, trajectories, self._bench.numerics)

    def unscaled(self, batch: Batch) -> tf.Tensor:
        return tf.reduce_sum(tf.square(self._predictor(batch) - self._target(batch)), axis=1)

    def _step(self, batch: Batch) -> Batch:
        loss = mean_over_valid(self.unscaled(batch), batch["masks"])
        return {"finite": minimize([(self._adam, loss)], self._learning_rate), "Losses/RND Loss": loss}
