"""Which settings, sensors and folders a resume goes by."""

import dataclasses
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import yaml

import mlagents_tf
from mlagents_tf.cli.main import main
from mlagents_tf.config.schema import EnvSettings
from mlagents_tf.core.errors import InputError
from mlagents_tf.core.types import SensorSpec
from tests.envs.unity import grid
from tests.envs.unity.players import free_ports, make_player
from tests.run.runs import RECALL, as_version_1, contents, saved_step, section, train, tree

RESUME = ["train", "--run-id=run", "--resume", "--engine=feed"]


def recorded(run):
    return yaml.safe_load((run / "configuration.yaml").read_text())


def changes(caplog):
    start = "This resume changes "
    return {message.removeprefix(start) for message in caplog.messages if message.startswith(start)}


@pytest.mark.parametrize("way", ["command", "library"])
def test_without_a_config_a_resume_takes_the_runs_own_under_the_overrides(run, caplog, way):
    expected = recorded(run)

    if way == "command":
        assert main([*RESUME, "--set=max_steps=140", "--keep-checkpoints=2", "--env", RECALL]) == 0
    else:
        config = mlagents_tf.load_config(overrides=["max_steps=140", "keep_checkpoints=2"])
        mlagents_tf.train(config, run_dir=run, resume=True, engine="feed")

    expected["behaviors"]["Recall"] |= {"max_steps": 140, "keep_checkpoints": 2}
    assert all(recorded(run)[key] == block for key, block in expected.items())
    assert saved_step(run / "Recall") == 144 and "WARNING" not in caplog.text
    assert changes(caplog) == {
        "behaviors.Recall.max_steps from 100 to 140.",
        "behaviors.Recall.keep_checkpoints from 5 to 2.",
    }


def test_an_override_need_only_fit_the_runs_own_settings():
    run = Path("results/run")
    train(run, "max_steps=1", "buffer_size=50000")

    assert main([*RESUME, "--set=batch_size=20000", "--time-scale=3"]) == 0

    assert recorded(run)["behaviors"]["Recall"]["hyperparameters"]["batch_size"] == 20000
    assert recorded(run)["engine_settings"]["time_scale"] == 3


def test_a_resume_with_a_config_names_every_change(run, caplog):
    train(run, "extrinsic.gamma=0.5", "time_scale=2", "environment_parameters.delay=3", resume=True, seed=2)

    assert changes(caplog) == {
        "behaviors.Recall.reward_signals.extrinsic.gamma from 0.99 to 0.5.",
        "behaviors.Recall.checkpoint_interval from 40 to 500000.",
        "environment_parameters.delay from null to 3.0.",
        "env_settings.seed from 1 to 2.",
        "engine_settings.time_scale from 20.0 to 2.0.",
    }


def test_a_behavior_that_has_not_appeared_again_keeps_its_section(run):
    document = recorded(run)
    document["behaviors"]["Late"] = section() | {"max_steps": 77}
    (run / "configuration.yaml").write_text(yaml.safe_dump(document))

    train(run, resume=True)

    assert recorded(run)["behaviors"]["Late"]["max_steps"] == 77


def test_a_damaged_configuration_stops_only_a_resume_that_needs_it(run, caplog):
    (run / "configuration.yaml").write_text("behaviors: [")
    before = contents(run)

    assert main(RESUME) == 2 and contents(run) == before
    train(run, resume=True)

    assert "Cannot tell which settings" in caplog.text and "Recall" in recorded(run)["behaviors"]


def with_sensors(task, *sensors_by_team):
    env = mlagents_tf.make_env(task, seed=1)
    for (name, spec), sensors in zip(list(env.specs.items()), sensors_by_team, strict=True):
        env.specs[name] = dataclasses.replace(spec, sensors=tuple(SensorSpec((n,), s) for s, n in sensors))

    def split(report):
        for name, steps in report.steps.items():
            ends = np.cumsum([sensor.shape[0] for sensor in env.specs[name].sensors])[:-1]
            report.steps[name] = steps._replace(observations=tuple(np.hsplit(steps.observations[0], ends)))
        return report

    reset, receive = env.reset, env.receive
    env.reset, env.receive = lambda: split(reset()), lambda: split(receive())
    return env


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        ((6, 30), r"sizes was \[6, 30\] and is now \[30, 6\]"),
        ((18, 18), r"was \['a', 'b'\] and is now \['b'"),
    ],
)
def test_sensors_may_be_renamed_but_not_swapped(tmp_path, version, sizes, message):
    run, sensors = tmp_path / "run", list(zip("ab", sizes))
    train(run, "max_steps=1", env=with_sensors(RECALL, sensors))
    if version == 1:
        as_version_1(run)
    before = contents(run)

    with pytest.raises(InputError, match=message):
        train(run, env=with_sensors(RECALL, sensors[::-1]), resume=True)

    assert contents(run) == before
    assert (
        train(run, "max_steps=20", env=with_sensors(RECALL, zip("cd", sizes)), resume=True).steps["Recall"]
        == 32
    )


def test_teams_with_swapped_sensors_are_refused(tmp_path):
    env = with_sensors("task:duel?agents=2", [("", 1), ("", 3)], [("", 3), ("", 1)])

    with pytest.raises(InputError, match="teams of Duel differ"):
        train(tmp_path / "run", env=env)


def test_a_renamed_backup_supplies_nothing(tmp_path):
    run = tmp_path / "run"
    train(run, "max_steps=1")
    shutil.copytree(run / "Recall", tmp_path / "early")
    train(run, resume=True)
    (run / "Recall").rename(run / "Recall-backup")
    (tmp_path / "early").rename(run / "Recall")
    backup = contents(run / "Recall-backup")

    train(run, "max_steps=20", resume=True)

    train(tmp_path / "unbroken", "max_steps=20")
    state, expected = (tree(each / "Recall")["run"] for each in (run, tmp_path / "unbroken"))
    assert state["scene_steps"] == expected["scene_steps"]
    assert contents(run / "Recall-backup") == backup


@pytest.mark.parametrize("other", ["results/run/best", "models/run/Other", "models/run-0/Recall"])
def test_another_folders_broken_checkpoint_does_not_block_a_resume(run, other):
    Path(other).mkdir(parents=True)
    Path(other, "checkpoint").write_text('model_checkpoint_path: "model-5.ckpt"')

    assert train(run, "max_steps=120", resume=True).steps == {"Recall": 128}


def test_a_folder_that_was_renamed_with_its_behavior_resumes(run):
    (run / "Recall").rename(run / "Walker")

    assert train(run, "max_steps=120", env=f"{RECALL}&behavior=Walker", resume=True).steps == {"Walker": 128}
    assert len(list(run.glob("Walker/*.index"))) == 4


class TestImageOrder:
    @pytest.fixture
    def launch(self, tmp_path, caplog, monkeypatch):
        """Returns the order that the launch recorded, and whether it warned."""
        monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))

        def launch(*overrides, protocol="1.0.0", package="3.0.0", supplied=False, **options):
            caplog.clear()
            # Protocol 1.0.0 cannot compress four channels.
            switches = ("--protocol", protocol, "--package-version", package)
            env, port = (
                make_player(tmp_path / "player", f"gym:{grid.__name__}:Grid-v0", *switches),
                free_ports(),
            )
            settings = ("max_steps=1", "time_horizon=1", f"base_port={port}", *overrides)
            if supplied:
                with closing(mlagents_tf.make_env(env, settings=EnvSettings(base_port=port))) as made:
                    train(tmp_path / "run", *settings, env=made, **options)
            else:
                train(tmp_path / "run", *settings, env=env, **options)
            order = recorded(tmp_path / "run")["env_settings"]["uncompressed_order"]
            return order, "scrambled" in caplog.text

        return launch

    @pytest.mark.slow
    def test_an_old_run_keeps_its_reading_until_the_user_chooses(self, launch, tmp_path):
        assert launch() == ("auto", False)
        assert launch(resume=True) == ("auto", False)
        as_version_1(tmp_path / "run")

        assert launch(resume=True) == ("declared", True)
        assert launch(resume=True, supplied=True) == ("declared", True)
        assert launch("uncompressed_order=auto", resume=True) == ("auto", False)
        assert launch(resume=True) == ("auto", False)

    @pytest.mark.slow
    @pytest.mark.parametrize("player", [{"protocol": "1.5.0"}, {"package": "2.3.0"}])
    def test_nothing_is_said_where_the_order_cannot_matter(self, launch, tmp_path, player):
        launch(**player)
        as_version_1(tmp_path / "run")

        assert not launch(resume=True, **player)[1]
