"""The folders under legacy/ were written by the official releases in their names, through record.py."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from mlagents_tf.core.errors import InputError
from mlagents_tf.export.onnx.exporter import export_onnx
from mlagents_tf.formats.legacy.frozen import write_frozen_graph
from mlagents_tf.formats.legacy.shapes import format_sensors, parse_sensors
from mlagents_tf.formats.policy_file import write_policy_file
from mlagents_tf.formats.saver import write_checkpoint_list, write_tensors
from mlagents_tf.formats.sources import load_policy
from tests.export.policies import SENSORS, Runner, random_policy

LEGACY = Path(__file__).parent / "legacy"
CASES = sorted(path.name for path in LEGACY.glob("0.*"))
FROZEN = "frozen_graph_def.pb"


def copy_case(name, folder):
    return Path(shutil.copytree(LEGACY / name, folder))


def save_checkpoint(policy, prefix):
    prefix.parent.mkdir(parents=True, exist_ok=True)
    write_tensors(prefix, policy.weights)


def recorded_steps(case):
    with np.load(LEGACY / case / "answers.npz") as answers:
        return [{name: values[step] for name, values in answers.items()} for step in range(3)]


@pytest.mark.parametrize("case", CASES)
def test_our_frozen_graph_answers_as_the_old_release_did(tmp_path, case):
    policy = load_policy(LEGACY / case)
    write_frozen_graph(policy, tmp_path / FROZEN)
    size = policy.spec.memory_size  # The rest of an old memory was the critic's.

    with tf.Graph().as_default() as graph, tf.compat.v1.Session() as session:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString((tmp_path / FROZEN).read_bytes()), name="")
        names = {op.name for op in graph.get_operations()}
        for step in recorded_steps(case):
            step |= {name: step[name][:, :size] for name in ("recurrent_in", "recurrent_out") if size}
            expected = {name: step.pop(name) for name in ("action", "recurrent_out") if name in step}
            feed = {f"{name}:0": value for name, value in step.items() if name in names}
            for name, value in expected.items():
                assert session.run(f"{name}:0", feed) == pytest.approx(value, abs=1e-5)
    assert (policy.step, policy.spec.trainer) == (7, case.split("-")[1])


@pytest.mark.parametrize("case", [case for case in CASES if "ppo-continuous" not in case])  # Those had noise.
@pytest.mark.parametrize(("source", "unity"), [("", "1.0"), (FROZEN, "3.0")])
def test_an_old_policy_exports_with_the_answers_of_its_release(tmp_path, case, source, unity):
    policy = load_policy(LEGACY / case / source)
    export_onnx(policy, tmp_path / "model.onnx", unity=unity, deterministic=True)
    model, size = Runner(tmp_path / "model.onnx"), policy.spec.memory_size

    for step in recorded_steps(case):
        sensors = [
            step[name] for kind in ("visual", "vector") for name in sorted(step) if name.startswith(kind)
        ]
        actual = model(sensors, step.get("action_masks"), step.get("recurrent_in"), step.get("prev_action"))
        if "discrete_actions" in actual:
            best = [branch.argmax() for branch in np.split(step["action"][0], [3])]
            assert actual["discrete_actions"].tolist() == [best]
        else:
            assert actual.get("action", actual.get("continuous_actions")) == pytest.approx(
                step["action"], abs=1e-5
            )
        if size:
            assert actual["recurrent_out"].reshape(1, -1)[:, :size] == pytest.approx(
                step["recurrent_out"], abs=1e-5
            )


def test_an_old_shared_lstm_becomes_a_policys_and_a_critics():
    weights = load_policy(LEGACY / "0.14-ppo-discrete-lstm-curiosity").weights
    policy, critic = (
        weights[f"{s}/rnn/basic_lstm_cell/kernel"] for s in ("lstm_policy", "optimizer//lstm_value")
    )

    assert np.array_equal(
        critic, np.vstack([policy[:4], policy[4 + 5 :]])
    )  # Less the previous action's rows.
    assert weights["optimizer//extrinsic_value/kernel"].shape == (12, 1)


@pytest.mark.parametrize("encoder", SENSORS)
def test_our_frozen_graph_reads_back(tmp_path, encoder):
    policy = random_policy("sac", "hybrid", "gru", encoder)
    write_frozen_graph(policy, tmp_path / FROZEN)

    read = load_policy(tmp_path / FROZEN, sensors=policy.spec.behavior.sensors)

    assert (read.spec, read.step) == (policy.spec, 12)
    assert all(np.array_equal(read.weights[name], value) for name, value in policy.weights.items())
    assert load_policy(tmp_path).spec.behavior.cameras == policy.spec.behavior.cameras


def test_policy_json_gives_the_sensors_unless_it_is_of_another_network(tmp_path, caplog):
    policy = random_policy("sac")
    save_checkpoint(policy, tmp_path / "model-5.ckpt")
    write_policy_file(tmp_path, policy.spec, "1.0.8")

    read = load_policy(tmp_path)
    assert (read.spec, read.unity_package, caplog.text) == (policy.spec, "1.0.8", "")

    write_policy_file(tmp_path, random_policy(encoder="simple").spec, "1.0.8")
    assert format_sensors(load_policy(tmp_path).spec.behavior.sensors) == "5"
    assert "another network" in caplog.text and "one vector sensor of 5" in caplog.text


def test_the_checkpoint_file_decides_and_a_missing_checkpoint_gives_way(tmp_path, caplog):
    for step in (30, 4, 200):
        save_checkpoint(random_policy(), tmp_path / f"model-{step}.ckpt")
    write_checkpoint_list(tmp_path, [tmp_path / "model-4.ckpt", tmp_path / "model-30.ckpt"])

    assert load_policy(tmp_path).step == load_policy(tmp_path / "checkpoint").step == 4
    assert (
        load_policy(tmp_path / "model-200.ckpt").step
        == load_policy(tmp_path / "model-200.ckpt.index").step
        == 200
    )
    (tmp_path / "model-4.ckpt.index").unlink()
    assert load_policy(tmp_path).step == 30
    assert "model-4.ckpt is incomplete" in caplog.text
    (tmp_path / "checkpoint").unlink()
    assert load_policy(tmp_path).step == 200


def test_a_run_with_several_behaviors_needs_a_name(tmp_path):
    copy_case("0.10-sac-discrete-lstm", tmp_path / "Striker [α]")
    copy_case("0.14-ppo-continuous-curiosity", tmp_path / "Goalie")

    with pytest.raises(InputError, match=r"Goalie, Striker.*--behavior"):
        load_policy(tmp_path)
    with pytest.raises(InputError, match="no behavior Keeper"):
        load_policy(tmp_path, behavior="Keeper")
    assert load_policy(tmp_path, behavior="Striker [α]?team=1").spec.trainer == "sac"


@pytest.mark.parametrize("content", [None, b"", b"version https://git-lfs"])
def test_a_lost_data_file_is_named_and_the_frozen_graph_used(tmp_path, caplog, content):
    folder = copy_case("0.10-sac-discrete-lstm", tmp_path / "run")
    data = folder / "model-7.cptk.data-00000-of-00001"
    data.unlink() if content is None else data.write_bytes(content)

    assert load_policy(folder).step == 7
    assert "model-7.cptk" in caplog.text and f"Using the weights in {FROZEN}" in caplog.text
    (folder / FROZEN).unlink()
    with pytest.raises(InputError, match=r"model-7\.cptk"):
        load_policy(folder)


@pytest.mark.parametrize(
    ("case", "right", "wrong"),
    [
        (
            "0.15-ppo-discrete-lstm-simple-two",
            "2,20x28x1,3,28x20x3",
            ["5", "20x28x1,28x20x3,4", "20x28x3,28x20x3,5"],
        ),
        ("0.14-sac-discrete-simple-blind", "20x28x1", ["84x84x1", "20x28x1,3", "2x2x1"]),
    ],
)
def test_without_a_graph_a_cameras_size_is_asked_for_and_checked(tmp_path, case, right, wrong):
    folder = copy_case(case, tmp_path / "run")
    (folder / FROZEN).unlink()

    with pytest.raises(InputError, match="--sensors 84x84x1"):
        load_policy(folder)
    assert format_sensors(load_policy(folder, sensors=right).spec.behavior.sensors) == right
    for sensors in wrong:
        with pytest.raises(InputError, match="do not fit"):
            load_policy(folder, sensors=sensors)


@pytest.mark.parametrize("name", ["absent", "", "notes.txt", "empty.pb", "cut.pb"])
def test_what_is_not_a_policy_is_refused_by_name(tmp_path, name):
    (tmp_path / "notes.txt").write_text("notes")
    (tmp_path / "empty.pb").touch()
    (tmp_path / "cut.pb").write_bytes((LEGACY / CASES[0] / FROZEN).read_bytes()[:5000])

    with pytest.raises(InputError) as refusal:
        load_policy(tmp_path / name)
    assert str(tmp_path / name) in str(refusal.value)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text("0123xX, -²", max_size=12))
def test_sensors_parse_to_positive_shapes_or_are_refused(text):
    try:
        sensors = parse_sensors(text)
    except InputError:
        return
    assert all(len(sensor.shape) in (1, 2, 3) and min(sensor.shape) > 0 for sensor in sensors)
    assert parse_sensors(format_sensors(sensors)) == sensors
