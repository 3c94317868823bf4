import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from mlagents_tf.cli.main import main
from mlagents_tf.core.types import BehaviorSpec, SensorSpec
from mlagents_tf.envs.unity.demos.reader import Demonstration
from mlagents_tf.envs.unity.demos.writer import write_demonstration
from mlagents_tf.export.onnx.exporter import export_onnx
from tests.export.test_evaluation import recalling_policy
from tests.export.test_sources import LEGACY

OLD_SAC = LEGACY / "0.10-sac-discrete-lstm"


def run_json(capsys, *arguments):
    assert main([*map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_export_then_inspect(tmp_path, capsys):
    out = tmp_path / "new folder" / "Tiny.onnx"
    assert main(["export", str(OLD_SAC), "--out", str(out), "--unity", "2.3", "--sensors", "2,3"]) == 0
    assert "model version 3" in capsys.readouterr().out

    model = run_json(capsys, "inspect", out)
    assert model["inputs"]["obs_1"] == {"type": "float32", "shape": ["batch", 3]}
    assert (model["memory_size"], model["branches"]) == (6 + 2, [3, 2])
    assert main(["inspect", str(out)]) == 0
    assert "1.0 to 1.6 (Barracuda 1.0): no\n    Model version 3 needs" in capsys.readouterr().out


def test_inspect_describes_a_run_of_one_behavior_or_of_several(tmp_path, capsys):
    shutil.copytree(OLD_SAC, tmp_path / "A")
    expected = {"step": 7, "trainer": "sac", "memory_size": 6, "continuous": 0, "branches": [3, 2]}
    assert run_json(capsys, "inspect", tmp_path).items() >= expected.items()

    shutil.copytree(LEGACY / "0.14-ppo-continuous-curiosity", tmp_path / "B")
    behaviors = run_json(capsys, "inspect", tmp_path)["behaviors"]
    assert (behaviors["A"]["trainer"], behaviors["B"]["continuous"]) == ("sac", 2)


def test_inspect_describes_a_demonstration_or_a_folder_of_them(tmp_path, capsys):
    spec, ones = BehaviorSpec((SensorSpec((2,)),), continuous=2), np.ones((3, 2), np.float32)
    done = np.array([False, False, True])
    write_demonstration(
        tmp_path / "a.demo", Demonstration(spec, (ones,), ones, ones[:, :0], ones[:, 0], done)
    )

    for path in (tmp_path, tmp_path / "a.demo"):
        assert run_json(capsys, "inspect", path).items() >= {"records": 3, "done": 1, "reward_sum": 3}.items()


def test_a_model_is_inspected_and_evaluated_without_tensorflow(tmp_path):
    export_onnx(recalling_policy(), path := tmp_path / "Recall.onnx")
    script = (
        "import sys; from mlagents_tf.cli.main import main; main(['inspect', sys.argv[1]]);"
        "main(['evaluate', sys.argv[1], '--env', 'task:recall', '--episodes', '5', '--json']);"
        "sys.exit('tensorflow' in sys.modules)"
    )

    output = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True, check=True)

    assert json.loads(output.stdout.splitlines()[-1]).items() >= {"episodes": 5, "mean_return": 1}.items()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["export", OLD_SAC / "frozen_graph_def.pb", "--out", "checkpoint"], "ends in .onnx"),
        (["export", OLD_SAC, "--out", "a.onnx", "--unity", "0.13"], "if --out ends in .nn"),
        (["export", OLD_SAC, "--out", "a.onnx", "--unity", "2022.3"], "not the editor's"),
        (["export", OLD_SAC, "--out", "a.onnx", "--sensors", "84x84"], "HEIGHTxWIDTHxCHANNELS"),
        (["inspect", "absent.onnx"], "absent.onnx"),
        (["inspect", "a.nn"], "a.nn does not exist"),
        (["evaluate", OLD_SAC, "--env", "task:recall", "--episodes", "0"], "--episodes"),
        (["evaluate", OLD_SAC, "--env", "task:recall", "--num-envs", "0"], "--num-envs: 0"),
        (["evaluate", OLD_SAC, "--env", "task:recall"], "5 vector values in all, not 36"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)

    assert main(list(map(str, arguments))) == 2

    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_export_prints_no_notice_of_tensorflows(tmp_path):
    command = ["export", OLD_SAC, "--sensors", "5", "--out", tmp_path / "A.onnx"]
    result = subprocess.run([sys.executable, "-m", "mlagents_tf", *command], capture_output=True, text=True)

    assert (result.returncode, result.stderr) == (0, "")
