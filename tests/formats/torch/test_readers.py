import random
import shutil
from contextlib import suppress

import numpy as np
import onnx
import pytest

from mlagents_tf.core.errors import InputError
from mlagents_tf.formats.legacy.shapes import format_sensors
from mlagents_tf.formats.sources import describe_source, load_policy, read_source
from mlagents_tf.formats.torch.archive import read_pt
from tests.formats.torch.official import RELEASES, SENSORS, difference
from tests.formats.torch.pt_files import write_pt

TRUNK = "network_body._body_endoder.seq_layers"


def alone(name, tmp_path):
    """Without the model beside it, and under a name that does not tell its kind."""
    return shutil.copy(RELEASES / name, tmp_path / "policy.bin")


@pytest.mark.parametrize("ending", ["pt", "onnx"])
@pytest.mark.parametrize("name", SENSORS)
def test_a_file_of_each_release_acts_as_its_official_model(name, ending, tmp_path):
    policy = load_policy(alone(f"{name}.{ending}", tmp_path), sensors=SENSORS[name])

    assert difference(policy, RELEASES / f"{name}.onnx") < 2e-6


@pytest.mark.parametrize("name", [name for name in SENSORS if name >= "0.24"])
def test_the_model_beside_a_checkpoint_tells_its_sensors(name):
    assert format_sensors(load_policy(RELEASES / f"{name}.pt").spec.behavior.sensors) == SENSORS[name]


def test_normalisers_tell_the_sensors(tmp_path):
    assert describe_source(read_source(alone("1.1-sac-vectors.pt", tmp_path)))["sensors"] == "3,4"


def test_a_joined_vector_is_assumed_to_be_one_sensor_after_the_cameras(caplog):
    policy = load_policy(RELEASES / "0.23-ppo-camera.pt")

    assert "--sensors 20x28x1,7" in caplog.text
    assert difference(policy, RELEASES / "0.23-ppo-camera.onnx") < 2e-6


def test_the_only_sensors_of_the_goals_width_are_the_goal(tmp_path):
    policy = load_policy(alone("1.1-ppo-goal-lstm.pt", tmp_path), sensors="2,4,1")

    assert format_sensors(policy.spec.behavior.sensors) == "goal:2,4,goal:1"


@pytest.mark.parametrize(
    ("name", "sensors", "reason"),
    [
        ("0.23-ppo-camera.pt", None, "such as --sensors 7,84x84x1"),
        ("0.24-ppo-buffer.pt", None, "such as --sensors 3,20x4,2"),
        ("1.1-ppo-goal-lstm.pt", None, "such as --sensors goal:3,4"),
        ("1.1-ppo-goal.pt", "3,2,2", "Mark the sensors"),
        ("1.1-sac-vectors.pt", "4,3", "sensor 0 has 3 values, not 4"),
        ("0.23-ppo-camera.pt", "7,84x84x1", "84 x 84 image"),
        ("0.23-ppo-camera.onnx", "7,21x28x1", "cameras are 20x28x1"),
        ("0.24-ppo-buffer.pt", "5x4,3,2", "sensor 0 is a vector"),
        ("0.27-ppo-grid.pt", "26", r"1 camera\(s\), not 0"),
    ],
)
def test_sensors_that_are_unknown_or_do_not_fit_are_refused(name, sensors, reason, tmp_path):
    with pytest.raises(InputError, match=reason):
        load_policy(alone(name, tmp_path), sensors=sensors)


def test_a_run_folder_gives_checkpoint_pt_or_else_the_highest_step(tmp_path):
    root = read_pt(RELEASES / "1.1-sac-vectors.pt")
    for name, step in [("Reach-90.pt", 90), ("Reach-100.pt", 100), ("checkpoint.pt", 95)]:
        step = {"_GlobalSteps__global_step": np.array([step])}
        write_pt(tmp_path / "Reach" / name, root | {"global_step": step})

    assert load_policy(tmp_path).step == 95
    (tmp_path / "Reach" / "checkpoint.pt").unlink()
    assert load_policy(tmp_path).step == 100


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"network_body.dropout.scale": np.ones(8, np.float32)}, "extra layer 'network_body.dropout.scale'"),
        ({f"{TRUNK}.2.weight": np.ones((8, 9), np.float32)}, rf"{TRUNK}.2.weight has the shape \[8, 9\]"),
        ({f"{TRUNK}.2.weight": None}, f"has no {TRUNK}.2.weight"),
        ({f"{TRUNK}.0.bias": None}, f"has no stock {TRUNK}.0.bias"),
        ({f"{TRUNK}.2.bias": np.full(8, np.nan, np.float32)}, "not all finite"),
    ],
)
def test_a_checkpoint_of_another_network_is_refused_by_its_layer(change, reason, tmp_path):
    root = read_pt(RELEASES / "1.1-sac-vectors.pt")
    policy = {key: value for key, value in (root["Policy"] | change).items() if value is not None}

    with pytest.raises(InputError, match=reason):
        load_policy(write_pt(tmp_path / "a.pt", root | {"Policy": policy}))


@pytest.mark.parametrize(
    ("op", "reason"),
    [("Elu", "layer '.*Sigmoid' is a Elu"), ("Tanh", "layer '.*seq_layers.0/Gemm' is followed by Tanh")],
)
def test_a_model_of_another_network_is_refused_by_its_layer(op, reason, tmp_path):
    proto = onnx.load(RELEASES / "1.1-sac-vectors.onnx")
    next(node for node in proto.graph.node if node.op_type == "Sigmoid").op_type = op
    onnx.save(proto, tmp_path / "a.onnx")

    with pytest.raises(InputError, match=reason):
        load_policy(tmp_path / "a.onnx")


def changed_checkpoint(name, path, rng):
    root = read_pt(RELEASES / f"{name}.pt")
    holder = root if rng.random() < 0.1 else root["Policy"]
    key, other = rng.choice(list(holder)), rng.choice(list(root["Policy"]))
    shape = [rng.choice([0, 1, 2, 8, 35]) for _ in range(rng.randrange(4))]
    values = [np.ones(shape, np.float32), np.ones(shape, np.int64), root["Policy"][other], 3, {}]
    value = holder.pop(key) if rng.random() < 0.3 else rng.choice(values)
    holder[rng.choice([key, key, other, key.replace("0", "7"), key[1:]])] = value
    write_pt(path, root)


def changed_model(name, path, rng):
    proto = onnx.load(RELEASES / f"{name}.onnx")
    graph = proto.graph
    node, other = rng.choice([node for node in graph.node if node.input]), rng.choice(graph.node)
    match rng.randrange(7):
        case 0:
            graph.node.remove(node)
        case 1:
            node.op_type = other.op_type
        case 2:
            node.input[rng.randrange(len(node.input))] = rng.choice([*other.output, *other.input])
        case 3:
            node.ClearField(rng.choice(["attribute", "input", "output"]))
        case 4:
            rng.choice(graph.initializer).dims[:] = rng.choices([0, 1, 2, 8, 2**40], k=rng.randrange(4))
        case 5:
            rng.choice(graph.input).type.tensor_type.shape.dim[-1].dim_value = rng.choice([0, 1, 9, 2**40])
        case 6:
            rng.choice(graph.initializer).data_type = rng.randrange(12)
    path.write_bytes(proto.SerializeToString())


@pytest.mark.parametrize("change", [changed_checkpoint, changed_model])
def test_a_changed_file_is_read_or_refused(change, tmp_path, rounds=120):
    rng, path, read = random.Random(0), tmp_path / "policy", 0
    for _ in range(rounds):
        name = rng.choice(list(SENSORS))
        change(name, path, rng)
        with suppress(InputError):
            describe_source(read_source(path))
            load_policy(path, sensors=rng.choice([None, SENSORS[name]]))
            read += 1
    assert 0 < read < rounds
