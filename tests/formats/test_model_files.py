"""ONNX models and frozen graphs as sources, and what holds for every kind of model file."""

import json
import shutil

import numpy as np
import onnx
import pytest
import tensorflow as tf

from mlagents_tf import InputError, export_onnx, load_policy
from mlagents_tf.cli.main import main
from tests.export.policies import Runner, random_policy
from tests.export.test_sources import LEGACY
from tests.formats.models import CAMERA, CONTINUOUS, RECURRENT, assert_same_weights
from tests.formats.torch.official import RELEASES

KINDS = {
    "Barracuda .nn": CONTINUOUS / "Tiny.nn",
    "ONNX": CONTINUOUS / "Tiny.onnx",
    "frozen graph": LEGACY / "0.14-ppo-continuous-curiosity" / "frozen_graph_def.pb",
    "PyTorch checkpoint": RELEASES / "1.1-sac-vectors.pt",
}


@pytest.mark.parametrize("folder", [CONTINUOUS, RECURRENT, CAMERA], ids=lambda path: path.name)
def test_an_official_onnx_file_gives_its_weights(folder):
    assert_same_weights(load_policy(folder / "Tiny.onnx").weights, np.load(folder / "weights.npz"))


@pytest.mark.parametrize(
    ("network", "unity"),
    [
        (("ppo", "discrete", "lstm", "simple"), "1.0"),
        (("ppo", "discrete", "lstm", "simple"), "3.0"),
        (("sac", "continuous", "lstm", "vector"), "1.0"),
        (("sac", "hybrid", "gru", "resnet"), "3.0"),
        (("ppo", "continuous", None, "fully_connected"), "2.0"),
    ],
    ids=str,
)
def test_our_own_onnx_file_reads_back(tmp_path, network, unity):
    policy = random_policy(*network)
    export_onnx(policy, tmp_path / "A.onnx", unity=unity)

    read = load_policy(tmp_path / "A.onnx", sensors=policy.spec.behavior.sensors)

    assert read.spec == policy.spec
    assert_same_weights(read.weights, policy.weights)


def test_a_model_that_acts_otherwise_than_its_weights_say_is_refused(tmp_path):
    """The tracer does not look at Gemm's factor, so only running the file shows it."""
    proto = export_onnx(random_policy(actions="continuous"), tmp_path / "A.onnx").proto
    next(n for n in proto.graph.node if n.op_type == "Gemm").attribute.append(
        onnx.helper.make_attribute("alpha", 2.0)
    )
    onnx.save(proto, tmp_path / "A.onnx")

    with pytest.raises(InputError, match="continuous actions differ"):
        load_policy(tmp_path / "A.onnx")


def early_graph(path, brains, activation):
    """As ML-Agents 0.2 froze them: no biases, and no clip. Returns each brain's kernels."""
    rng, kernels = np.random.default_rng(0), {}
    with tf.Graph().as_default() as graph:
        for brain in brains:
            with tf.name_scope(brain):
                own = kernels[brain] = [rng.normal(size=shape).astype("f") for shape in ((3, 4), (4, 2))]
                hidden = tf.compat.v1.placeholder(tf.float32, (None, 3), "state")
                hidden = activation(hidden @ tf.constant(own[0], name="dense/kernel"))
                mean = hidden @ tf.constant(own[1], name="dense_1/kernel")
                spread = tf.sqrt(tf.exp(tf.constant([-1.0, 0.5], name="log_sigma_squared")))
                noise = tf.compat.v1.placeholder(tf.float32, (None, 2), "epsilon")
                tf.identity(mean + spread * noise, "action")
    path.write_bytes(graph.as_graph_def().SerializeToString())
    return kernels


def test_a_bytes_file_of_0_2_with_two_brains_is_exported(tmp_path):
    kernels = early_graph(tmp_path / "Soccer.bytes", ["Goalie", "Striker"], tf.tanh)["Striker"]
    observations = np.random.default_rng(1).normal(size=(6, 3))

    with pytest.raises(InputError, match=r"Goalie, Striker\. Choose one with --behavior"):
        load_policy(tmp_path / "Soccer.bytes")
    export_onnx(load_policy(tmp_path / "Soccer.bytes", behavior="Striker"), tmp_path / "A.onnx")

    expected = np.tanh(observations @ kernels[0]) @ kernels[1]
    actual = Runner(tmp_path / "A.onnx")([observations])["deterministic_continuous_actions"]
    assert np.abs(expected).max() > 1
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_a_frozen_graph_that_is_not_stock_is_refused_by_its_layer(tmp_path):
    early_graph(tmp_path / "Fork.bytes", ["Brain"], tf.nn.softplus)

    with pytest.raises(InputError, match="its layer Brain/Softplus is `softplus`"):
        load_policy(tmp_path / "Fork.bytes")


@pytest.mark.parametrize("kind", KINDS)
def test_the_content_tells_the_kind_whatever_the_name(tmp_path, capsys, kind):
    misnamed = shutil.copy(KINDS[kind], tmp_path / ("model.nn" if kind == "ONNX" else "model.onnx"))

    assert main(["inspect", str(misnamed), "--json"]) == 0

    description = json.loads(capsys.readouterr().out)
    assert description.get("format", "ONNX") == kind and description["continuous"] > 0
    assert main(["export", str(misnamed), "--out", str(tmp_path / "A.onnx")]) == 0


@pytest.mark.parametrize("kind", KINDS)
def test_a_damaged_file_is_read_or_refused_in_one_line(tmp_path, kind):
    whole, rng, refusals = KINDS[kind].read_bytes(), np.random.default_rng(0), []
    for _ in range(60):
        content, place = bytearray(whole), int(rng.integers(len(whole) - 4))
        match rng.integers(3):
            case 0:
                del content[place:]
            case 1:
                content[place] ^= 1 << rng.integers(8)
            case 2:
                content[place : place + 4] = [b"\xff\xff\xff\x7f", b"\xff" * 4, bytes(4)][rng.integers(3)]
        (tmp_path / "damaged").write_bytes(content)
        try:
            load_policy(tmp_path / "damaged")
        except InputError as error:
            refusals.append(str(error))

    assert len(refusals) > 15
    assert all("damaged" in reason and "\n" not in reason for reason in refusals)
