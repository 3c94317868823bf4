import json
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from mlagents_tf.cli.main import main
from mlagents_tf.config.load import load_config
from tests.config.samples import CURRICULUM, FLAT, NESTED, SAMPLER


def meaning(config):
    behaviors = [config.for_behavior(name) for name in (*config.sections, "Other")]
    signal_orders = [list(behavior.reward_signals) for behavior in behaviors]
    return behaviors, signal_orders, config.environment_parameters, config.env_settings


@pytest.mark.parametrize("text", [FLAT, NESTED], ids=["flat", "nested"])
@pytest.mark.parametrize("form", [[], ["--json"]], ids=["yaml", "json"])
def test_the_output_loads_again_with_the_same_meaning(write, capsys, text, form):
    write(CURRICULUM, "lessons/Copycat.json")
    folder = write(CURRICULUM.replace("0.25", "Infinity"), "lessons/Maze.json").parent
    path, sampler = write(text), write(SAMPLER, "s.yaml")
    overrides = ["num_envs=3", "corrections.D8=true", "self_play.window=3"]
    flags = [f"--curriculum={folder}", f"--sampler={sampler}", *(f"--set={each}" for each in overrides)]

    assert main(["config", str(path), *flags, *form]) == 0

    again = load_config(write(capsys.readouterr().out, "again.yaml"))
    assert meaning(again) == meaning(
        load_config(path, curriculum=folder, sampler=sampler, overrides=overrides)
    )


def test_json_of_one_behavior(write, capsys):
    assert main(["config", str(write(FLAT + "Bad: 1")), "--behavior", "Maze?team=0", "--json"]) == 0

    document = json.loads(capsys.readouterr().out)
    assert (list(document), list(document["behaviors"])) == (["behaviors"], ["Maze"])
    maze = document["behaviors"]["Maze"]
    assert (maze["numerics"], maze["hyperparameters"]["num_update"], maze["hyperparameters"]["tau"]) == (
        "0.15",
        3,
        0.005,
    )


def test_an_upgrade_replaces_no_file_unless_forced(write, tmp_path):
    path, out = write(FLAT), tmp_path / "new.yaml"

    assert main(["config", str(path), "--out", str(path)]) == 2
    assert path.read_text() == FLAT
    assert main(["config", str(path), "--out", str(out)]) == 0
    assert meaning(load_config(out)) == meaning(load_config(path))
    assert main(["config", str(path), "--out", str(path), "--force"]) == 0
    assert path.read_text() == out.read_text()


def test_an_upgrade_never_drops_a_broken_section(write, tmp_path, capsys):
    out = tmp_path / "new.yaml"

    assert main(["config", str(write(FLAT + "Old: {trainer: offline_bc}")), "--out", str(out)]) == 2
    assert not out.exists()
    assert "Old.trainer: offline_bc" in capsys.readouterr().err


def test_the_command_imports_nothing_slow(write):
    script = "import sys; from mlagents_tf.cli.main import main; main(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", script, "config", str(write(NESTED))]

    modules = set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())

    assert modules & {"pydantic", "tensorflow", "numpy", "grpc"} == {"pydantic"}


def test_the_settings_page_is_current():
    generator = runpy.run_path(str(Path(__file__).parents[2] / "docs/make_settings.py"))

    assert generator["PAGE"].read_text("utf-8") == generator["page"](), "Run: python docs/make_settings.py"
