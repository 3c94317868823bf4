"""Curiosity (Pathak et al. 2017): the reward is a forward model's error in a learned feature space."""

import itertools

import tensorflow as tf

from mlagents_tf.algorithms.reductions import mean_over_valid
from mlagents_tf.algorithms.signals.base import LearnedSignal, Workbench, action_features
from mlagents_tf.config.schema import CuriositySettings
from mlagents_tf.data.columns import ACTIONS, observation_names, under
from mlagents_tf.engine.adam import Adam, minimize
from mlagents_tf.engine.inputs import Batch, column_placeholders
from mlagents_tf.formats.legacy.names import numbered
from mlagents_tf.networks.encoders import CameraEncoder, join
from mlagents_tf.networks.layers import Dense, DenseStack, swish

_HIDDEN_UNITS = 256
_FORWARD_WEIGHT, _INVERSE_WEIGHT = 2.0, 8.0


class Curiosity(LearnedSignal):
    label = "Curiosity"

    def __init__(self, bench: Workbench, settings: CuriositySettings) -> None:
        super().__init__(bench, settings)
        store, scope, behavior = bench.runtime.variables, bench.names.scope, bench.behavior
        width = settings.encoding_size
        self._cameras = [
            CameraEncoder(
                store,
                scope,
                f"curiosity_stream_{i}_visual_obs_encoder",
                shape,
                bench.camera_encoder(shape, settings),
                width,
                1,
            )
            for i, shape in enumerate(behavior.cameras)
        ]
        self._vector = None
        if behavior.vector_size:
            self._vector = DenseStack(
                store, f"{scope}curiosity_vector_obs_encoder", behavior.vector_size, width, 2
            )
        observations = observation_names(behavior)
        features = width * len(observations)

        numbers = itertools.count()

        def dense(input_size: int, output_size: int) -> Dense:
            return Dense(store, scope + numbered("dense", next(numbers)), input_size, output_size)

        self._inverse_hidden = dense(2 * features, _HIDDEN_UNITS)
        self._continuous_head = dense(_HIDDEN_UNITS, behavior.continuous) if behavior.continuous else None
        self._branch_heads = [dense(_HIDDEN_UNITS, size) for size in behavior.branches]
        self._forward_hidden = dense(features + behavior.continuous + sum(behavior.branches), _HIDDEN_UNITS)
        self._forward_output = dense(_HIDDEN_UNITS, features)

        self._adam = Adam(store, bench.names, store.weights(f"{scope}curiosity_", f"{scope}dense"))
        self._learning_rate = settings.learning_rate
        self.reward_inputs = (*observations, *(f"next_{name}" for name in observations), *ACTIONS)
        self._prepare_updates(column_placeholders(behavior, (*self.reward_inputs, "masks")))

    def _encode(self, batch: Batch) -> tf.Tensor:
        parts = [camera(batch[f"visual_obs{i}"]) for i, camera in enumerate(self._cameras)]
        return join([*parts, self._vector(batch["vector_obs"])] if self._vector else parts)

    def _forward_error(self, features: tf.Tensor, next_features: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
        predicted = self._forward_output(swish(self._forward_hidden(join([features, actions]))))
        return 0.5 * tf.reduce_sum(tf.square(predicted - next_features), axis=1)

    def _inverse_error(self, features: tf.Tensor, next_features: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
        hidden = swish(self._inverse_hidden(join([features, next_features])))
        continuous, errors = self._bench.behavior.continuous, []
        if self._continuous_head:
            errors.append(tf.square(self._continuous_head(hidden) - actions[:, :continuous]))
        if self._branch_heads:
            predicted = join([tf.nn.softmax(head(hidden)) for head in self._branch_heads])
            errors.append(-actions[:, continuous:] * tf.math.log(predicted + 1e-10))
        return tf.reduce_sum(join(errors), axis=1)

    def _transition(self, batch: Batch) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        return (
            self._encode(batch),
            self._encode(under(batch, "next_")),
            action_features(batch, self._bench.behavior),
        )

    def unscaled(self, batch: Batch) -> tf.Tensor:
        return self._forward_error(*self._transition(batch))

    def scale(self, unscaled: tf.Tensor) -> tf.Tensor:
        return tf.clip_by_value(super().scale(unscaled), 0.0, 1.0)

    def _step(self, batch: Batch) -> Batch:
        transition = self._transition(batch)
        forward = mean_over_valid(self._forward_error(*transition), batch["masks"])
        inverse = mean_over_valid(self._inverse_error(*transition), batch["masks"])
        loss = _FORWARD_WEIGHT * forward + _INVERSE_WEIGHT * inverse
        return {
            "finite": minimize([(self._adam, loss)], self._learning_rate),
            "Losses/Curiosity Forward Loss": forward,
            "Losses/Curiosity Inverse Loss": inverse,
        }
