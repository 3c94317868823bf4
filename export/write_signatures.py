"""Export an example policy for each target and record its signature: python export/write_signatures.py"""

import json
from contextlib import closing
from pathlib import Path

from mlagents_tf.core.files import write_text
from mlagents_tf.core.types import BehaviorSpec, PolicySpec, SavedPolicy, SensorSpec
from mlagents_tf.engine.session import GraphSession
from mlagents_tf.export.onnx.exporter import checked_model
from mlagents_tf.export.unity.checker import describe_model
from mlagents_tf.export.unity.targets import target_for
from mlagents_tf.families.catalog import family_of
from mlagents_tf.formats.legacy.shapes import format_sensors
from mlagents_tf.inference.actor import Actor

FOLDER = Path(__file__).parent / "signatures"
VECTORS = (SensorSpec((105,)), SensorSpec((3,)))
CONTINUOUS = PolicySpec(BehaviorSpec(VECTORS, continuous=2), "ppo", 16, 2, normalize=True, squashed=False)
LSTM = PolicySpec(BehaviorSpec(VECTORS, branches=(5, 3)), "sac", 16, 2, memory_size=32, squashed=True)
HYBRID = BehaviorSpec((SensorSpec((84, 84, 3)), SensorSpec((8,))), continuous=2, branches=(3,))
ENTITIES = BehaviorSpec(
    (SensorSpec((20, 23)), SensorSpec((10,)), SensorSpec((2,), is_goal=True)), branches=(3,)
)
ATTENTION = PolicySpec(ENTITIES, "ppo", 16, 2, squashed=False, family="torch")
EXAMPLES = {
    "version-3-continuous": (CONTINUOUS, "3.0"),
    "version-3-discrete-lstm": (LSTM, "3.0"),
    "version-3-hybrid-camera-gru": (
        PolicySpec(HYBRID, "sac", 16, 2, memory_size=32, cell="gru", squashed=True),
        "3.0",
    ),
    "version-3-buffer-goal-sentis": (ATTENTION, "3.0"),
    "version-3-buffer-goal-barracuda": (ATTENTION, "2.3"),
    "version-2-continuous": (CONTINUOUS, "1.0"),
    "version-2-discrete-lstm": (LSTM, "1.0"),
    "version-2-hybrid-camera": (PolicySpec(HYBRID, "ppo", 16, 2, squashed=False), "1.9"),
}


def signature_text(spec: PolicySpec, unity: str) -> str:
    with closing(GraphSession(initializers=family_of(spec).initializers)) as session:
        policy = SavedPolicy(spec, Actor(session, spec).weights())
    description = describe_model(checked_model(policy, target_for(spec, unity), deterministic=False))
    signature = {"sensors": format_sensors(spec.behavior.sensors), "cell_memory_size": spec.memory_size}
    signature |= {
        key: description[key] for key in ("runs_on", "opset", "ops", "constants", "inputs", "outputs")
    }
    entries = []
    for key, value in signature.items():  # A line for each tensor.
        text = json.dumps(value)
        if isinstance(value, dict):
            text = "{\n" + ",\n".join(f'    "{k}": {json.dumps(v)}' for k, v in value.items()) + "\n  }"
        entries.append(f'  "{key}": {text}')
    return "{\n" + ",\n".join(entries) + "\n}\n"


if __name__ == "__main__":
    for name, example in EXAMPLES.items():
        write_text(FOLDER / f"{name}.json", signature_text(*example))
