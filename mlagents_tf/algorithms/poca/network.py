"""MA-POCA's critic, which gives both a group's value and each agent's counterfactual baseline."""

from collections.abc import Iterable

import tensorflow as tf

from mlagents_tf.algorithms.signals.base import action_features
from mlagents_tf.core.types import BehaviorSpec, PolicySpec
from mlagents_tf.data.columns import observation_names, row_shapes
from mlagents_tf.engine.inputs import Batch, placeholder
from mlagents_tf.engine.parameters import Store
from mlagents_tf.families.catalog import family_of
from mlagents_tf.networks.attention import Attention, Embedding
from mlagents_tf.networks.body import Encoded
from mlagents_tf.networks.critics import Estimates, Heads
from mlagents_tf.networks.layers import join
from mlagents_tf.networks.recurrent import Length

BASELINE = "_baseline"
"""Follows a signal's name in `Estimates.by_signal`."""


def team_placeholders(behavior: BehaviorSpec, prefix: str = "") -> dict[str, tf.Tensor]:
    """`teammates`, [N], and each of their observations and actions, [N, G, ...]. G may grow during a run."""
    shapes = row_shapes(behavior)
    inputs = {f"{prefix}teammates": placeholder(f"{prefix}teammates", None)}
    for name in (*observation_names(behavior), "pre_action", "discrete_action"):
        if name in shapes:
            key, (shape, dtype) = f"{prefix}teammate_{name}", shapes[name]
            inputs[key] = placeholder(key, None, None, *shape, dtype=tf.as_dtype(dtype))
    return inputs


class TeamCritic:
    """Attention over a set: the agent's observation, and a member for each teammate.

    For the value a member is the teammate's observation. For the baseline it is its observation and action,
    so the baseline knows all that the group did except the agent's own action.
    """

    def __init__(self, store: Store, spec: PolicySpec, signals: Iterable[str], memory_size: int) -> None:
        self._behavior, width = spec.behavior, spec.hidden_units
        self.encoder, self._trunk = family_of(spec).set_body(store, spec, memory_size)
        size, actions = self.encoder.output_size, spec.behavior.continuous + sum(spec.behavior.branches)
        self._observed = Embedding(store / "observation_embedding", size, width)
        self._acted = Embedding(store / "action_embedding", size + actions, width)
        self._attention = Attention(store / "attention", width)
        self._heads = Heads(store, signals, self._trunk.output_size + 1)

    def __call__(self, batch: Batch, memory: tf.Tensor | None, length: Length) -> Estimates:
        """[N, 1] values and baselines. `memory` is [B, 2m]: the value's, then the baseline's.

        `max_agents`, the largest group so far, scales the group's size. Burn-in does without it.
        """
        encoded = self._encode_team(batch)
        agents = tf.shape(encoded)[1]
        observed = self._observed(encoded)
        acted = self._acted(tf.concat([encoded[:, 1:], self._teammate_actions(batch, agents - 1)], axis=2))
        size = batch["teammates"] + 1
        present = tf.cast(tf.cast(tf.range(agents), tf.float32) < size[:, None], tf.float32)
        share = 2 * size / tf.maximum(batch.get("max_agents", 1.0), 1.0) - 1

        # Both sets go through the same weights, so they run as one batch of 2N rows.
        sets = tf.concat([observed, tf.concat([observed[:, :1], acted], axis=1)], axis=0)
        pooled = self._attention(sets, tf.tile(present, [2, 1]))
        stacked = None if memory is None else tf.concat(tf.split(memory, 2, axis=1), axis=0)
        features, memories = self._trunk(Encoded(pooled), stacked, length)
        estimates = {}
        for name, both in self._heads(join([features, tf.tile(share, [2])[:, None]])).items():
            estimates[name], estimates[name + BASELINE] = tf.split(both, 2)
        return Estimates(estimates, None if memories is None else join(tf.split(memories, 2)))

    def _encode_team(self, batch: Batch) -> tf.Tensor:
        """[N, 1 + G, the encoder's width], with the agent itself first."""
        team = {
            name: tf.concat([batch[name][:, None], batch[f"teammate_{name}"]], axis=1)
            for name in observation_names(self._behavior)
        }
        rows = {name: tf.reshape(column, [-1, *column.shape[2:]]) for name, column in team.items()}
        agents = tf.shape(next(iter(team.values())))[1]
        return tf.reshape(self.encoder(rows).features, [-1, agents, self.encoder.output_size])

    def _teammate_actions(self, batch: Batch, places: tf.Tensor) -> tf.Tensor:
        """[N, G, A + S]."""
        columns = {"continuous_action": "teammate_pre_action", "discrete_action": "teammate_discrete_action"}
        rows = {
            name: tf.reshape(batch[key], [-1, batch[key].shape[2]])
            for name, key in columns.items()
            if key in batch
        }
        actions = action_features(rows, self._behavior)
        return tf.reshape(actions, [-1, places, actions.shape[1]])
