"""The action heads, with their sampling."""

import numpy as np
import onnx
import tensorflow as tf

from mlagents_tf.export.onnx.conversion import ModelBuilder
from mlagents_tf.export.onnx.layers.dense import PartwiseDense, gemm
from mlagents_tf.networks.distributions import FORBIDDEN_LOGIT, MASK_EPSILON, TorchCategorical
from mlagents_tf.networks.layers import Dense, join
from mlagents_tf.networks.policy import PolicyNetwork


def continuous_actions(
    builder: ModelBuilder, network: PolicyNetwork, features: tf.Tensor, deterministic: bool, spare_noise: bool
) -> tuple[tf.Tensor, tf.Tensor]:
    """The [B, A] action to take, and the likeliest."""
    network.mean = PartwiseDense(network.mean)
    if isinstance(network.log_std, Dense):
        network.log_std = PartwiseDense(network.log_std)
    gaussian = network.gaussian(features)
    likeliest = network.deterministic_action(gaussian.mean)
    if deterministic:
        return likeliest, likeliest
    return network.finish(gaussian.sample(_noise(builder, gaussian.mean, spare_noise))), likeliest


def _noise(builder: ModelBuilder, like: tf.Tensor, spare: bool) -> tf.Tensor:
    """Standard normal values shaped as `like`, [B, A].

    Barracuda 3.0 biases the first value of every draw. With `spare`, an extra first column takes that value
    and is dropped.
    """
    if not spare:
        return builder.add_node("RandomNormalLike", [like], like.shape)
    wider = join([like[:, 0:1], like])
    return builder.add_node("RandomNormalLike", [wider], wider.shape)[:, 1 : wider.shape[1]]


def _logits(network: PolicyNetwork, features: tf.Tensor) -> list[tf.Tensor]:
    return [PartwiseDense(head)(features) for head in network.logits]


def _probabilities(builder: ModelBuilder, logits: tf.Tensor) -> tf.Tensor:
    """The [B, size] probabilities of one branch, plus the epsilon that training adds."""
    return builder.add_node("Softmax", [logits], logits.shape, axis=1) + MASK_EPSILON


def _masked(scores: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    return scores * mask + (mask - 1.0) * -FORBIDDEN_LOGIT


def _masks_logits(network: PolicyNetwork) -> bool:
    """Else it masks the probabilities."""
    return network.distributions.categorical is TorchCategorical


def log_probs(
    builder: ModelBuilder, network: PolicyNetwork, features: tf.Tensor, masks: list[tf.Tensor]
) -> tf.Tensor:
    """[B, S], masked: model version 2 leaves the sampling to Unity."""
    branches = zip(_logits(network, features), masks)
    if _masks_logits(network):
        return join([tf.math.log(_probabilities(builder, _masked(*pair))) for pair in branches])
    return join([_renormalized_log_probs(builder, *pair) for pair in branches])


def _renormalized_log_probs(builder: ModelBuilder, logits: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    allowed = _probabilities(builder, logits) * mask
    # The sum goes into every column: Barracuda 0.6 broadcasts a [B, 1] tensor wrongly when B is above 1.
    total = gemm(allowed, np.ones((logits.shape[1], logits.shape[1]), np.float32))
    return tf.math.log(allowed / total + MASK_EPSILON)


def discrete_actions(
    builder: ModelBuilder,
    network: PolicyNetwork,
    features: tf.Tensor,
    masks: list[tf.Tensor],
    deterministic: bool,
) -> tuple[tf.Tensor, tf.Tensor]:
    """The [B, branches] choices to take, and the likeliest."""

    def choose(op: str, scores: list[tf.Tensor], **attributes: int) -> tf.Tensor:
        masked = [_masked(score, mask) for score, mask in zip(scores, masks)]
        indices = [builder.add_node(op, [score], (None, 1), tf.int64, **attributes) for score in masked]
        if len(indices) == 1:  # Sentis cannot import two outputs that share a Concat of one input.
            return indices[0]
        return builder.add_node("Concat", indices, (None, len(indices)), tf.int64, axis=1)

    logits = _logits(network, features)
    likeliest = choose("ArgMax", logits, axis=1, keepdims=1)
    if deterministic:
        return likeliest, likeliest
    if not _masks_logits(network):
        logits = [tf.math.log(_probabilities(builder, branch)) for branch in logits]
    return choose("Multinomial", logits, dtype=onnx.TensorProto.INT64, sample_size=1), likeliest
