"""Small random policies, and a hand-written way to feed their models."""

import numpy as np
import onnxruntime
import tensorflow as tf

from mlagents_tf.core.types import BehaviorSpec, PolicySpec, SavedPolicy, SensorSpec
from mlagents_tf.engine.parameters import Store
from mlagents_tf.families.catalog import family_of
from mlagents_tf.formats.checkpoint import checkpoint_names

ACTIONS = {"continuous": (2, ()), "discrete": (0, (3, 2)), "hybrid": (2, (4,))}
SENSORS = {
    "vector": [(3,), (2,)],
    "simple": [(3,), (20, 28, 3), (2,), (28, 20, 1)],
    "nature_cnn": [(44, 36, 1)],
    "resnet": [(26, 17, 3), (4,)],
    "match3": [(5, 7, 2)],
    "fully_connected": [(2, 3, 4), (2,)],
}
# Only the torch family reads these.
SETS_AND_GOALS = {
    "buffer": (SensorSpec((5, 3)), SensorSpec((4,))),
    "only buffers": (SensorSpec((3, 4)), SensorSpec((1, 2))),
    "goal": (SensorSpec((3,)), SensorSpec((2,), is_goal=True)),
    "everything": (
        SensorSpec((2,), is_goal=True),
        SensorSpec((4, 3)),
        SensorSpec((20, 24, 1), is_goal=True),
        SensorSpec((5,)),
        SensorSpec((2, 6)),
    ),
}


class RandomWeights:
    uses_onednn = False

    def __init__(self, spec, scale):
        self.spec = spec
        self.rng, self.scale, self.weights = np.random.default_rng(0), scale, {}

    def get(self, path, shape, initializer, role):
        name = checkpoint_names(self.spec, [path])[path]
        value = self.scale * self.rng.normal(size=shape) / np.sqrt(max(np.prod(shape[:-1]), 4))
        leaf = path.rpartition("/")[2]
        value = {"count": 40, "squares": 1 + 30 * np.abs(value)}.get(leaf, value)
        self.weights[name] = np.asarray(value, np.int32 if leaf == "count" else np.float32)
        return tf.constant(self.weights[name])


def random_policy(trainer="ppo", actions="discrete", cell=None, encoder="vector", scale=1.0, **changes):
    sensors = SETS_AND_GOALS.get(encoder) or tuple(map(SensorSpec, SENSORS[encoder]))
    behavior = BehaviorSpec(sensors, *ACTIONS[actions])
    settings = {
        "hidden_units": 8,
        "num_layers": 2,
        "normalize": behavior.vector_size > 0,
        "vis_encode_type": "simple" if encoder in ("vector", *SETS_AND_GOALS) else encoder,
        "memory_size": {None: 0, "lstm": 6, "gru": 5}[cell],
        "cell": cell or "lstm",
    }
    spec = PolicySpec(behavior, trainer, squashed=trainer == "sac", **settings | changes)
    store = RandomWeights(spec, scale)
    with tf.Graph().as_default():
        family_of(spec).policy(Store(store) / "policy", spec, np.int32)
    return SavedPolicy(spec, store.weights, step=12)


class Runner:
    """onnxruntime alone, so that these tests share no feeding code with the package."""

    def __init__(self, path, scrambles=False):
        """With `scrambles`, buffer sensors arrive as on Barracuda."""
        self.scrambles = scrambles
        onnxruntime.set_seed(1)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(str(path), options)
        self.inputs = {port.name: port.shape for port in self.session.get_inputs()}

    def __call__(self, sensors, masks=None, memory=None, previous=None):
        """`sensors` are in the agent's order, channels last. `memory` [n, m] is the cell's alone."""
        sensors = [s.transpose(0, 3, 1, 2) if s.ndim == 4 else s for s in sensors]
        if self.scrambles:
            sensors = [
                s.reshape(len(s), s.shape[2], -1).swapaxes(1, 2) if s.ndim == 3 else s for s in sensors
            ]
        values = {f"obs_{index}": sensor for index, sensor in enumerate(sensors)}
        values |= {f"visual_observation_{i}": s for i, s in enumerate(s for s in sensors if s.ndim == 4)}
        values |= {"action_masks": masks, "prev_action": previous, "recurrent_in": memory}
        if "vector_observation" in self.inputs:
            values["vector_observation"] = np.hstack([s for s in sensors if s.ndim == 2])
        if len(self.inputs.get("recurrent_in", ())) == 3:
            values["recurrent_in"] = np.hstack([memory] if previous is None else [memory, previous])[:, None]
        results = self.session.run(None, {name: np.asarray(values[name], np.float32) for name in self.inputs})
        return dict(zip((port.name for port in self.session.get_outputs()), results))
