import dataclasses
import json
import runpy
from pathlib import Path

import numpy as np
import pytest
from onnx import numpy_helper

from mlagents_tf.core.errors import ExportError, InputError
from mlagents_tf.export.onnx import exporter
from mlagents_tf.export.onnx.exporter import export_onnx, try_export
from mlagents_tf.export.onnx.graph import build_model
from mlagents_tf.export.onnx.verify import verify
from mlagents_tf.export.unity.packages import find_package
from mlagents_tf.formats.onnx.model import Model, read_model
from tests.export.policies import Runner, random_policy

HAND_OFF = Path(__file__).parents[2] / "export"


@pytest.mark.parametrize(
    ("version", "group"),
    [("0.15.0-preview", "0.15"), ("1", "1.0"), ("1.6", "1.0"), ("1.7.2-preview", "1.9"), ("2.x", "2.0"),
     ("2.3.0-exp.3", "2.3"), ("3.0.0", "3.0"), ("4.1", "4.0")],
)  # fmt: skip
def test_package_versions_fall_into_groups(version, group):
    assert find_package(version).name == group


@pytest.mark.parametrize("version", ["", "latest", "2022.3", "0.14", "22"])
def test_what_is_not_a_supported_package_is_refused(version):
    with pytest.raises(InputError):
        find_package(version)


@pytest.mark.parametrize(
    ("actions", "cell", "unity", "remedy"),
    [("discrete", "gru", "1.9", "--unity 2.0"), ("hybrid", None, "1.0", "--unity 1.7")],
)
def test_an_impossible_pair_is_refused_with_the_nearest_that_works(tmp_path, actions, cell, unity, remedy):
    with pytest.raises(InputError, match=remedy):
        export_onnx(random_policy("ppo", actions, cell), tmp_path / "model.onnx", unity=unity)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("announced", "cell", "version", "warns"),
    [(None, "lstm", 3, False), ("1.0.8", "lstm", 2, False), ("1.0.8", "gru", 3, True), ("?", None, 3, True)],
)
def test_the_default_target_is_the_players_package(tmp_path, caplog, announced, cell, version, warns):
    policy = dataclasses.replace(random_policy(cell=cell), unity_package=announced)

    try_export(policy)
    assert not caplog.text
    export_onnx(policy, tmp_path / "model.onnx")

    assert read_model(tmp_path / "model.onnx").version == version
    assert ("2.0 and later" in caplog.text) == warns


def test_a_model_of_other_weights_never_replaces_a_good_one(tmp_path, monkeypatch):
    path = tmp_path / "model.onnx"
    path.write_bytes(b"good")
    monkeypatch.setattr(
        exporter, "build_model", lambda _, *rest: build_model(random_policy(scale=1.01), *rest)
    )

    with pytest.raises(ExportError, match="differs from the policy"):
        export_onnx(random_policy(), path)

    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == b"good"


def test_a_model_that_the_checker_fails_is_not_written(tmp_path, monkeypatch):
    def build(*arguments):
        model = build_model(*arguments)
        model.producer_name = "tf2onnx"
        return model

    monkeypatch.setattr(exporter, "build_model", build)
    with pytest.raises(ExportError, match="old importer"):
        export_onnx(random_policy(cell="lstm"), tmp_path / "model.onnx")


def test_diverged_weights_are_refused_by_name(tmp_path):
    policy = random_policy()
    policy.weights["policy/dense/kernel"][0, 0] = np.nan
    with pytest.raises(ExportError, match="policy/dense/kernel is not finite"):
        export_onnx(policy, tmp_path / "model.onnx")


@pytest.mark.parametrize("version", [2, 3])
def test_verification_notices_a_small_fault_in_any_weight(version):
    policy = random_policy("sac", "hybrid", "lstm")
    proto = build_model(policy, version, deterministic=False)
    weights = [t for t in proto.graph.initializer if t.data_type == t.FLOAT and len(t.dims) > 1]
    assert len(weights) >= 6
    for tensor in weights:
        right = numpy_helper.to_array(tensor)
        tensor.CopyFrom(numpy_helper.from_array(right * np.float32(1.02), tensor.name))
        with pytest.raises(ExportError):
            verify(Model(proto), policy)
        tensor.CopyFrom(numpy_helper.from_array(right, tensor.name))
    verify(Model(proto), policy)


@pytest.mark.parametrize("unity", ["1.9", "3.0"])
@pytest.mark.parametrize("hardship", ["large weights", "ties", "constant sensor"])
def test_verification_passes_policies_that_magnify_rounding(tmp_path, hardship, unity):
    cell, scale = ("lstm", 20) if hardship == "large weights" else (None, 1)
    policy = random_policy("sac", "hybrid", cell, scale=scale, hidden_units=256, num_layers=3)
    if hardship == "ties":
        kernel = policy.weights["policy/dense/kernel"]
        kernel[:] = kernel[:, :1] * np.float32([1, 1, 1 + 1e-7, 1 - 1e-7])
    if hardship == "constant sensor":
        policy.weights["running_mean"][:] = 1e4
        policy.weights["running_variance"][:] = 1
        policy.weights["normalization_steps"] = np.int64(3e9)

    export_onnx(policy, tmp_path / "model.onnx", unity=unity)

    assert (tmp_path / "model.onnx").is_file()


def test_the_recorded_signatures_are_those_of_fresh_exports():
    script = runpy.run_path(str(HAND_OFF / "write_signatures.py"))
    recorded = {path.stem: json.loads(path.read_text()) for path in (HAND_OFF / "signatures").glob("*.json")}
    fresh = {name: json.loads(script["signature_text"](*case)) for name, case in script["EXAMPLES"].items()}
    assert recorded == fresh, "Run: python export/write_signatures.py"


def test_the_example_loop_feeds_the_memory_back(tmp_path):
    path = tmp_path / "model.onnx"
    export_onnx(random_policy("sac", "continuous", "gru"), path)
    script = runpy.run_path(str(HAND_OFF / "run_onnx.py"))

    first, second = script["decide"](str(path), steps=2)

    sensors = [script["observe"]((2, size), 1) for size in (3, 2)]
    expected = Runner(path)(sensors, memory=first["recurrent_out"][:, 0])["recurrent_out"]
    assert second["recurrent_out"] == pytest.approx(expected, abs=1e-6)
