"""The `train` command: its flags, and what a user sees of a real process."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
import yaml

from mlagents_tf.cli.main import COMMANDS, main
from mlagents_tf.run import training
from mlagents_tf.run.options import RunResult
from tests.marks import posix_only
from tests.programs import started
from tests.run.runs import RECALL, saved_step, section

TRAIN = ["train", "config.yaml", "--env", RECALL, "--engine", "feed", "--run-id", "run"]


@pytest.fixture(autouse=True)
def beside_a_config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("config.yaml").write_text(yaml.safe_dump({"behaviors": {"Recall": section()}}))


@pytest.fixture
def given(monkeypatch):
    """What `train` is called with for these flags."""

    def given(*flags):
        calls = []

        def record(config, **options):
            calls.append((config, options))
            return RunResult(Path(), 0, {}, {}, False)

        monkeypatch.setattr(training, "train", record)
        assert main(["train", "config.yaml", *flags]) == 0
        return calls[0]

    return given


def test_each_flag_reaches_its_setting(given):
    numbers = {
        "env_settings": "seed base_port num_envs num_areas timeout_wait max_lifetime_restarts "
        "restarts_rate_limit_n restarts_rate_limit_period_s",
        "engine_settings": "width height quality_level time_scale target_frame_rate capture_frame_rate",
    }
    keys = [(block, name) for block, names in numbers.items() for name in names.split()]
    flags = [f"--{name.replace('_', '-')}=0{value}" for value, (_, name) in enumerate(keys, 10)]
    switches = "--no-graphics --inference --deterministic --keep-checkpoints 2 --set max_steps=7"

    config, _ = given(*flags, *switches.split())

    assert [getattr(getattr(config, block), name) for block, name in keys] == list(range(10, 10 + len(keys)))
    behavior = config.for_behavior("Recall")
    assert config.engine_settings.no_graphics and config.checkpoint_settings.inference
    assert behavior.network_settings.deterministic and (behavior.keep_checkpoints, behavior.max_steps) == (
        2,
        7,
    )


def test_the_flags_of_0_15_are_taken(given):
    lessons = {"measure": "progress", "thresholds": [0.5], "min_lesson_length": 1, "signal_smoothing": False}
    Path("Recall.json").write_text(json.dumps(lessons | {"parameters": {"delay": [2, 4]}}))
    Path("s.yaml").write_text(
        "resampling-interval: 9\njitter: {sampler-type: uniform, min_value: 0, max_value: 2}"
    )
    flags = "--train --load --cpu --lesson 1 --save-freq 50 --curriculum Recall.json --sampler s.yaml"

    config, options = given(*flags.split())

    assert config.environment_parameters.keys() == {"delay", "jitter"}
    assert options == {
        "eval_env": None,
        "resume": True,
        "force": False,
        "engine": "compiled",
        "cpu": True,
        "lesson": 1,
        "save_freq": 50,
    }


@pytest.mark.parametrize(
    "text", ["007", "true", "null", "1e3", "~", "a #b: c", "'q\" [x]", " pad ", "跳=\x85\U0001f600"]
)
def test_names_and_paths_stay_as_typed(given, text):
    flags = [f"{flag}={text}" for flag in ("--run-id", "--results-dir", "--initialize-from", "--env")]

    config, _ = given(*flags, "--env-args", "--seed", text)

    place, players = config.checkpoint_settings, config.env_settings
    assert (place.run_id, place.results_dir, place.initialize_from, players.env_path) == (text,) * 4
    assert (players.env_args, players.seed) == (("--seed", text), -1)


def test_flags_that_are_not_given_leave_the_configs_settings(given):
    own = {"env_settings": {"num_envs": 3, "env_args": ["-x"]}, "checkpoint_settings": {"run_id": "mine"}}
    Path("config.yaml").write_text(yaml.safe_dump({"behaviors": {"Recall": section()}, **own}))

    config, _ = given("--seed", "4")

    players = config.env_settings
    assert (players.num_envs, players.env_args, config.checkpoint_settings.run_id) == (3, ("-x",), "mine")


@pytest.mark.parametrize(
    "flags",
    [
        "--num-envs 0",
        "--seed -2",
        "--save-freq 0",
        "--lesson -1",
        "--run-id ../up",
        "--resume",
    ],
)
def test_a_bad_value_is_refused_under_its_flags_name(capsys, flags):
    assert main([*TRAIN, *flags.split()]) == 2

    message = capsys.readouterr().err
    assert flags.split()[0] in message and "--set" not in message and not Path("results").exists()


def test_help_and_refusals_import_no_tensorflow():
    Path("bad.yaml").write_text("behaviors: {Recall: {max_stepz: 1}}")
    Path("results/run").mkdir(parents=True)
    Path("results/run/configuration.yaml").touch()
    commands = [["--help"], *([name, "--help"] for name in COMMANDS), ["train", "bad.yaml"], TRAIN]
    program = f"""
import sys
from mlagents_tf.cli.main import main
statuses = []
for command in {commands}:
    try:
        statuses.append(main(command))
    except SystemExit as stop:
        statuses.append(stop.code)
print(statuses, "tensorflow" in sys.modules)
"""

    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)

    assert result.stdout.splitlines()[-1] == f"{[0] * (1 + len(COMMANDS)) + [2, 2]} False"
    assert "Did you mean max_steps?" in result.stderr and "already holds a run" in result.stderr


@contextmanager
def trainer(until):
    """A run without an end, once the file `until` is there."""
    command = [
        sys.executable,
        "-m",
        "mlagents_tf",
        *TRAIN,
        "--set=max_steps=1e9",
        "--set=checkpoint_interval=500",
    ]
    with started(command) as process:
        while not Path(until).exists():
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.01)
        yield process


def test_a_second_trainer_is_refused_and_ctrl_c_saves_and_exports(capsys):
    with trainer(until="results/run/Recall/checkpoint") as process:
        for flags in ([], ["--resume"], ["--force"]):
            assert main([*TRAIN, *flags]) == 2
            assert "Another trainer is using" in capsys.readouterr().err
        process.interrupt()
        output, errors = process.communicate()

    step = saved_step(Path("results/run/Recall"))
    assert process.returncode == 0 and "Traceback" not in errors
    assert f"Saved Recall at step {step:,}" in errors and "Continue with --resume" in errors
    assert output == f"The model of Recall is {Path('results/run/Recall.onnx')}\n"
    assert main(["inspect", "results/run/Recall.onnx", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["runs_on"]


@pytest.mark.slow
@posix_only("SIGTERM from another process")
def test_sigterm_saves_even_after_the_reader_of_its_messages_has_gone():
    with trainer(until="results/run/Recall/checkpoint") as process:
        process.stderr.close()
        process.terminate()
        process.wait()

    assert process.returncode == 0 and Path("results/run/Recall.onnx").exists()


@pytest.mark.slow
def test_ctrl_c_while_tensorflow_loads_leaves_nothing():
    with trainer(until="results/run/run_logs") as process:
        process.interrupt()
        _, errors = process.communicate()

    assert process.returncode == 0 and errors.endswith("Stopped on request.\n")
    assert not Path("results/run").exists()
