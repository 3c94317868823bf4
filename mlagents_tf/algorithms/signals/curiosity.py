"""Curiosity (Pathak et al. 2017): the reward is a forward model's error in a learned feature space."""

import tensorflow as tf

from mlagents_tf.algorithms.reductions import mean_over_valid
from mlagents_tf.algorithms.signals.base import LearnedSignal, action_features
from mlagents_tf.algorithms.signals.context import BuildContext
from mlagents_tf.config.schema import CuriositySettings
from mlagents_tf.data.columns import ACTIONS, observation_names, under
from mlagents_tf.engine.adam import minimize
from mlagents_tf.engine.inputs import Batch, column_placeholders
from mlagents_tf.networks.layers import Dense, join, swish

_HIDDEN_UNITS = 256
_FORWARD_WEIGHT, _INVERSE_WEIGHT = 2.0, 8.0


class Curiosity(LearnedSignal):
    label = "Curiosity"

    def __init__(self, context: BuildContext, settings: CuriositySettings) -> None:
        store, behavior = context.root / "curiosity", context.behavior
        self._body = context.family.curiosity(store, context.spec, settings.network_settings)
        features, actions = self._body.output_size, behavior.continuous + sum(behavior.branches)
        self._inverse_hidden = Dense(store / "inverse_hidden", 2 * features, _HIDDEN_UNITS, "model_hidden")
        self._continuous_head = (
            Dense(store / "continuous_head", _HIDDEN_UNITS, behavior.continuous)
            if behavior.continuous
            else None
        )
        self._branch_heads = [
            Dense(store / f"branch_head_{index}", _HIDDEN_UNITS, size)
            for index, size in enumerate(behavior.branches)
        ]
        self._forward_hidden = Dense(
            store / "forward_hidden", features + actions, _HIDDEN_UNITS, "model_hidden"
        )
        self._forward_output = Dense(store / "forward_output", _HIDDEN_UNITS, features)
        self._adam = context.adam("curiosity", store.prefix)

        observations = observation_names(behavior)
        inputs = (*observations, *(f"next_{name}" for name in observations), *ACTIONS)
        super().__init__(context, store, settings, inputs, column_placeholders(behavior, (*inputs, "masks")))

    def _forward_error(self, features: tf.Tensor, next_features: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
        predicted = self._forward_output(swish(self._forward_hidden(join([features, actions]))))
        return 0.5 * tf.reduce_sum(tf.square(predicted - next_features), axis=1)

    def _inverse_error(self, features: tf.Tensor, next_features: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
        hidden = swish(self._inverse_hidden(join([features, next_features])))
        continuous, errors = self._context.behavior.continuous, []
        if self._continuous_head:
            errors.append(tf.square(self._continuous_head(hidden) - actions[:, :continuous]))
        if self._branch_heads:
            predicted = join([tf.nn.softmax(head(hidden)) for head in self._branch_heads])
            errors.append(-actions[:, continuous:] * tf.math.log(predicted + 1e-10))
        return tf.reduce_sum(join(errors), axis=1)

    def _transition(self, batch: Batch) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        return (
            self._body(batch).outputs,
            self._body(under(batch, "next_")).outputs,
            action_features(batch, self._context.behavior),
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
