"""`export` of every model under a folder."""

import json
import shutil

import pytest

from mlagents_tf import load_policy
from mlagents_tf.cli.main import main
from tests.export.test_sources import LEGACY
from tests.formats.models import CONTINUOUS, RECURRENT
from tests.run.runs import contents


@pytest.fixture
def assets(tmp_path):
    models = tmp_path / "Assets" / "TF Models"
    shutil.copytree(LEGACY / "0.10-sac-discrete-lstm", models / "Run")
    shutil.copy(CONTINUOUS / "Tiny.nn", models / "Ball.nn")
    shutil.copy(RECURRENT / "Tiny.onnx", models / "Ball.onnx")
    (models / "A cut.nn").write_bytes((CONTINUOUS / "Tiny.nn").read_bytes()[:900])
    (models / "Ball.nn.meta").write_text("guid: 1")
    (models / "Level.bytes").write_bytes(b"not a model")
    return models.parent


def test_each_model_is_converted_or_gets_its_reason(assets, capsys):
    before, out = contents(assets), assets.parent / "out"

    assert main(["export", str(assets), "--out", str(out)]) == 1

    rows = capsys.readouterr().out.splitlines()
    assert "A cut.nn" in rows[-2] and "cut short" in rows[-2] and rows[-1] == "Converted 3 of 4."
    memories = {path.name: load_policy(path).spec.memory_size for path in (out / "TF Models").iterdir()}
    assert memories == {"Ball.onnx": 0, "Ball-onnx.onnx": 24, "Run.onnx": 6}
    assert contents(assets) == before


def test_results_inside_the_folder_are_not_converted_again_and_an_old_package_gets_nn(assets, capsys):
    (assets / "TF Models" / "A cut.nn").unlink()
    command = ["export", str(assets), "--out", str(assets / "New"), "--unity", "0.13", "--json"]

    reports = [(main(command), json.loads(capsys.readouterr().out)) for _ in range(2)]

    assert reports[0] == reports[1] and reports[0][0] == 0
    assert sorted(path.name for path in assets.glob("New/*/*")) == ["Ball-onnx.nn", "Ball.nn", "Run.nn"]


@pytest.mark.parametrize("name", ["", "TF Models/Ball.onnx"])
def test_a_source_is_never_its_own_target(assets, capsys, name):
    before = contents(assets)

    assert main(["export", str(assets / name), "--out", str(assets / name)]) == 2

    assert "Give another" in capsys.readouterr().err and contents(assets) == before
