"""Networks that estimate a return for each reward signal."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import tensorflow as tf

from mlagents_tf.engine.inputs import Batch
from mlagents_tf.engine.parameters import Store
from mlagents_tf.networks.body import Body, Encoded
from mlagents_tf.networks.layers import Dense
from mlagents_tf.networks.recurrent import Length, Unrolled, run_together


class Estimates(NamedTuple):
    by_signal: dict[str, tf.Tensor]
    """Each [N, width]."""
    memories: tf.Tensor | None
    """[N, m] after each step."""


class Heads:
    """A dense layer for each reward signal."""

    def __init__(self, store: Store, signals: Iterable[str], input_size: int, width: int = 1) -> None:
        self._layers = {
            name: Dense(store / "heads" / name, input_size, width, "value_head") for name in signals
        }

    def __call__(self, features: tf.Tensor) -> dict[str, tf.Tensor]:
        return {name: layer(features) for name, layer in self._layers.items()}


class Critic:
    def __init__(self, store: Store, body: Body, signals: Iterable[str], width: int = 1) -> None:
        self.encoder, self.trunk = body
        self.heads = Heads(store, signals, body.output_size, width)

    def __call__(self, batch: Batch, memory: tf.Tensor | None, length: Length) -> Estimates:
        """From observations, and the [B, m] memory of each sequence."""
        return estimate_together([self], [self.encoder(batch)], [memory], length)[0]


def estimate_together(
    critics: Sequence[Critic], inputs: Sequence[Encoded], memories: Sequence[tf.Tensor | None], length: Length
) -> list[Estimates]:
    """Of critics with one kind of trunk, each from its own input and its own [B, m] memory."""
    features = [critic.trunk.before_cell(encoded) for critic, encoded in zip(critics, inputs)]
    if cells := [critic.trunk.cell for critic in critics if critic.trunk.cell]:
        results = run_together(cells, features, memories, length)
    else:
        results = [Unrolled(each, None) for each in features]
    return [Estimates(critic.heads(each.outputs), each.memories) for critic, each in zip(critics, results)]
