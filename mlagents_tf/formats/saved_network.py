"""A saved policy as the layers that training uses, over constants."""

import numpy as np

from mlagents_tf.core.types import PolicySpec, SavedPolicy
from mlagents_tf.engine.inputs import Batch
from mlagents_tf.engine.parameters import Constants, Store
from mlagents_tf.families.catalog import family_of
from mlagents_tf.families.tensorflow import policy_on
from mlagents_tf.formats.checkpoint import checkpoint_names
from mlagents_tf.formats.legacy.layouts import JOINT_ENCODER
from mlagents_tf.networks.body import Encoded
from mlagents_tf.networks.encoders import ParallelEncoder
from mlagents_tf.networks.layers import DenseStack
from mlagents_tf.networks.normalizer import Normalizer
from mlagents_tf.networks.policy import POLICY, PolicyNetwork


class JointEncoder(ParallelEncoder):
    """SAC's encoder up to 0.14: one dense stack over every camera's feature map and the vector."""

    def __init__(self, store: Store, spec: PolicySpec, normalizer: Normalizer | None) -> None:
        behavior, width = spec.behavior, spec.hidden_units
        kinds = [spec.vis_encode_type] * len(behavior.cameras)
        super().__init__(store, behavior, kinds, width, camera_depth=0, vector_depth=0, normalizer=normalizer)
        self.stack = DenseStack(store / "joint", self.output_size, width, spec.num_layers)
        self.input_size, self.output_size = self.output_size, self.stack.output_size

    def __call__(self, batch: Batch) -> Encoded:
        return Encoded(self.stack(super().__call__(batch).features))


def build_network(policy: SavedPolicy, keeps_names: bool = False) -> PolicyNetwork:
    """Build in the default graph. With `keeps_names`, each constant is named as in `policy.weights`."""
    spec = policy.spec
    constants = Constants(policy.weights, lambda path: checkpoint_names(spec, [path])[path], keeps_names)
    store = constants.root / POLICY
    if f"{JOINT_ENCODER}/hidden_0/kernel" not in policy.weights:
        return family_of(spec).policy(store, spec, np.int64)
    normalizer = Normalizer(store, spec.behavior.vector_size, np.int64) if spec.normalize else None
    return policy_on(store, spec, JointEncoder(store / "encoder", spec, normalizer))
