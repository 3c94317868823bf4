"""Reading and writing Barracuda's `.nn`."""

import struct
from dataclasses import replace

import numpy as np
import pytest

from mlagents_tf import InputError, export_nn, load_policy
from mlagents_tf.export.nn.graph import build_nn
from mlagents_tf.export.unity.checker import check_nn, describe_nn
from mlagents_tf.formats.barracuda.interpreter import run_nn
from mlagents_tf.formats.barracuda.records import Activation, Layer, Op, read_nn, to_bytes
from tests.export.policies import random_policy
from tests.formats.models import CAMERA, CONTINUOUS, RECURRENT, assert_same_weights

NETWORKS = [
    ("ppo", "continuous", None, "vector"),
    ("sac", "continuous", "lstm", "simple"),
    ("ppo", "discrete", "lstm", "resnet"),
    ("ppo", "discrete", "gru", "vector"),
    ("ppo", "continuous", "gru", "nature_cnn"),
    ("ppo", "discrete", None, "match3"),
    ("sac", "continuous", None, "fully_connected"),
]


def policy_of(network):
    return random_policy(*network, **({"memory_size": 6} if network[2] else {}))


def rewired(model, change):
    return replace(model, layers=tuple(filter(None, map(change, model.layers))))


def written(model, folder):
    (folder / "model.nn").write_bytes(to_bytes(model))
    return folder / "model.nn"


@pytest.mark.parametrize("folder", [CONTINUOUS, RECURRENT, CAMERA], ids=lambda path: path.name)
def test_an_official_file_gives_its_weights_and_is_rewritten_byte_for_byte(folder):
    path = folder / "Tiny.nn"

    assert_same_weights(load_policy(path).weights, np.load(folder / "weights.npz"))
    assert to_bytes(read_nn(path)) == path.read_bytes()


@pytest.mark.parametrize("network", NETWORKS, ids=str)
def test_what_we_write_reads_back_as_the_same_policy(tmp_path, network):
    policy = policy_of(network)
    export_nn(policy, tmp_path / "A.nn")

    read = load_policy(tmp_path / "A.nn", sensors=policy.spec.behavior.sensors)

    assert read.spec == policy.spec
    assert_same_weights(read.weights, policy.weights)


@pytest.mark.parametrize("network", NETWORKS, ids=str)
def test_what_we_write_obeys_unitys_rules(tmp_path, network):
    policy = policy_of(network)
    path = written(build_nn(policy, deterministic=False), tmp_path)
    model, behavior = read_nn(path), policy.spec.behavior
    ops, memories = {layer.name: layer.op for layer in model.layers}, [m.input for m in model.memories]

    assert struct.unpack_from("<q", path.read_bytes()) == (16,)
    known = {*model.inputs, *memories, *model.constants}
    for layer in model.layers:
        assert layer.op in set(Op) and known >= set(layer.inputs)
        assert layer.op != Op.CONCATENATE or layer.inputs[0] not in memories
        known.add(layer.name)
    assert "action" in ops and "action" in model.outputs
    names = "version_number", "memory_size", "is_continuous_control", "action_output_shape"
    sizes = [2, policy.spec.memory_size, int(not behavior.branches), behavior.continuous or 5]
    assert [model.integer(name) for name in names] == sizes
    fed = {"vector_observation", "action_masks", "prev_action", "epsilon"}
    assert set(model.inputs) <= fed | {f"visual_observation_{i}" for i in range(len(behavior.cameras))}
    halves = [((1, 1, 1, 3), ending, ending) for ending in ("_c", "_h") if policy.spec.memory_size]
    assert [(m.shape, m.input[-2:], m.output[-2:]) for m in model.memories] == halves
    assert not {Op.FLATTEN, Op.SUM} & set(ops.values())  # Barracuda 1.0 and 0.6 get these wrong.
    later = [] if policy.spec.memory_size else ["2.0", "2.3"]
    assert describe_nn(model)["runs_on"] == ["0.15", "1.0", "1.9", *later]


def test_several_agents_get_their_own_masks():
    model, rng = build_nn(random_policy(), deterministic=False), np.random.default_rng(0)
    masks = np.array([[1, 0, 1, 0, 1], [0, 1, 0, 1, 1]])

    action = run_nn(model, {"vector_observation": rng.random((2, 5)), "action_masks": masks}, masks)["action"]

    probabilities = np.exp(action[:, 0, 0])
    np.testing.assert_allclose(probabilities[masks == 0], 0, atol=1e-6)
    np.testing.assert_allclose(np.add.reduceat(probabilities, [0, 3], axis=1), 1, atol=1e-5)


@pytest.mark.parametrize(
    ("policy", "unity", "message"),
    [
        ({"actions": "hybrid"}, None, "both continuous and discrete"),
        ({"cell": "gru"}, None, "equal halves"),
        ({"family": "torch"}, None, "PyTorch build's network"),
        ({"cell": "lstm"}, "2.0", "cannot load a .nn file with a memory"),
        ({}, "3.0", "cannot load a .nn file"),
    ],
)
def test_what_no_nn_file_can_do_is_refused(tmp_path, policy, unity, message):
    with pytest.raises(InputError, match=message):
        export_nn(random_policy(**policy), tmp_path / "A.nn", unity=unity)

    assert not list(tmp_path.iterdir())


def test_lost_additions_are_put_back_and_reported(tmp_path, caplog):
    policy = random_policy(actions="continuous")
    model = build_nn(policy, deterministic=False)
    sums = {layer.name: layer.inputs for layer in model.layers if layer.op == Op.ADD}

    def without_additions(layer):
        inputs = tuple(part for name in layer.inputs for part in sums.get(name, [name]))
        return None if layer.op == Op.ADD else replace(layer, inputs=inputs)

    path = written(rewired(model, without_additions), tmp_path)

    assert_same_weights(load_policy(path).weights, policy.weights)
    assert "acted differently from the policy that was trained" in caplog.text
    assert "additions" in describe_nn(read_nn(path))["silent_failures"][-1]


def test_lost_slices_are_put_back_and_reported(tmp_path, caplog):
    policy = random_policy()
    model = build_nn(policy, deterministic=False)
    kept = [layer for layer in model.layers if layer.name != "action"]
    logits = tuple(layer.inputs[0] for layer in kept if layer.activation == Activation.SOFTMAX)
    ending = [
        Layer("all", Op.CONCATENATE, logits),
        Layer("softmax", Op.ACTIVATION, ("all",), activation=Activation.SOFTMAX),
        Layer("log", Op.ACTIVATION, ("softmax",), activation=Activation.LOG),
        Layer("action", Op.CONCATENATE, ("log", "log")),
    ]

    read = load_policy(written(replace(model, layers=(*kept, *ending)), tmp_path))

    assert read.spec.behavior.branches == (3, 2) and "left out the slices" in caplog.text
    assert_same_weights(read.weights, policy.weights)


@pytest.mark.parametrize("activation", [Activation.RELU, Activation.TANH, 7])
def test_a_network_that_is_not_stock_is_refused_by_its_layer(tmp_path, activation):
    model = read_nn(CONTINUOUS / "Tiny.nn")
    swishes = [layer for layer in model.layers if layer.activation == Activation.SWISH]
    forked = rewired(model, lambda each: replace(each, activation=activation) if each in swishes else each)

    with pytest.raises(InputError, match=f"not a stock ML-Agents policy: its layer {swishes[-1].name} is"):
        load_policy(written(forked, tmp_path))


def changed_layer(op, **changes):
    return lambda model: rewired(model, lambda each: replace(each, **changes) if each.op == op else each)


@pytest.mark.parametrize(
    ("change", "package", "reason"),
    [
        (lambda model: replace(model, outputs=()), "1.0", "no output named action"),
        (lambda model: replace(model, layers=model.layers[::-1]), "1.0", "nothing before it gives"),
        (lambda model: replace(model, layers=model.layers[1:]), "1.0", "version_number is missing"),
        (lambda model: replace(model, inputs=model.inputs | {"x": (1,)}), "1.0", "no source for the input x"),
        (lambda model: replace(model, memories=model.memories[:1]), "1.9", "end in _c and _h"),
        (changed_layer(Op.CONCATENATE, inputs=("recurrent_in_h",)), "1.0", "starts with a memory"),
        (lambda model: model, "2.0", "with memory"),
        (lambda model: model, "3.0", "Sentis cannot import"),
    ],
)
def test_the_checker_names_what_breaks_a_rule(change, package, reason):
    model = change(build_nn(random_policy(cell="lstm"), deterministic=False))

    assert any(reason in found.reason and package in found.packages for found in check_nn(model))


def test_the_checker_knows_that_barracuda_0_6_spoils_the_official_masks():
    assert "divides by a sum" in describe_nn(read_nn(RECURRENT / "Tiny.nn"))["fails_on"]["0.15"][0]
