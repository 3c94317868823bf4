from operator import attrgetter

import pytest

from mlagents_tf.core.errors import ConfigError
from tests.config.samples import FLAT, NESTED

either_era = pytest.mark.parametrize("text", [FLAT, NESTED], ids=["flat", "nested"])


@either_era
@pytest.mark.parametrize(
    ("override", "path", "value"),
    [
        ("max_steps=1e3", "max_steps", 1000),
        ("hyperparameters.batch_size=32", "hyperparameters.batch_size", 32),
        ("batch_size=32", "hyperparameters.batch_size", 32),
        ("network_settings.memory.initial_state=zero", "network_settings.memory.initial_state", "zero"),
        ("initial_state=zero", "network_settings.memory.initial_state", "zero"),
        ("memory_cell=gru", "network_settings.memory.cell", "gru"),
        ("use_recurrent=false", "network_settings.memory", None),
        ("network_settings.memory=null", "network_settings.memory", None),
        ("numerics=corrected", "network_settings.memory.initial_state", "all"),
        ("numerics=0.15", "numerics", "0.15"),
        ("corrections.D4=true", "switches.pad_at_end", True),
        ("trainer=ppo", "hyperparameters.num_epoch", 3),
        ("steps_per_update=4", "hyperparameters.train_interval", None),
        ("train_interval=4", "hyperparameters.steps_per_update", None),
        ("init_path=a #1: b", "init_path", "a #1: b"),
    ],
)
def test_an_override_reaches_its_setting(load, text, override, path, value):
    assert attrgetter(path)(load(text, override).for_behavior("Maze")) == value


@either_era
def test_a_named_behavior_beats_all_behaviors(load, text):
    config = load(text, "behaviors.Maze.max_steps=5", "behaviors.v1.2.max_steps=6", "max_steps=7")

    assert [config.for_behavior(name).max_steps for name in ("Maze", "v1.2", "Other")] == [5, 6, 7]


@either_era
def test_settings_of_the_run(load, text):
    config = load(text, "env_settings.num_envs=2", "time_scale=1", "environment_parameters.height=4")

    assert (config.env_settings.num_envs, config.engine_settings.time_scale) == (2, 1)
    assert [lesson.value.value for lesson in config.environment_parameters["height"].curriculum] == [4]


@either_era
def test_only_a_size_by_its_full_path_or_use_recurrent_adds_memory(load, text, caplog):
    def memory(override):
        return load(text, override).for_behavior("Other").network_settings.memory

    assert memory("initial_state=zero") is None
    assert "does nothing for a behavior that has no memory" in caplog.text
    assert memory("network_settings.memory.memory_size=8").memory_size == 8
    assert memory("use_recurrent=true").cell == "lstm"


def test_signals_are_added_beside_the_extrinsic_one_and_removed_by_null(load):
    def signals(*overrides):
        return list(load("behaviors: {A: {}}", *overrides).for_behavior("A").reward_signals)

    assert signals("curiosity.strength=0.1") == ["extrinsic", "curiosity"]
    assert signals("curiosity.strength=0.1", "reward_signals.extrinsic=null") == ["curiosity"]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("max_steps", "should be KEY=VALUE"),
        ("max_step=1", "Did you mean max_steps"),
        ("gamma=0.9", "could mean several .*reward_signals.extrinsic.gamma"),
        ("batch_size=many", "--set batch_size: 'many' should be a number"),
        ("num_envs=0", "--set num_envs"),
        ("corrections.D99=true", "--set corrections.D99"),
        ("behaviors.Mase.max_steps=1", "Did you mean Maze"),
        ("behaviors.Maze.num_envs=2", "belongs to the whole run"),
    ],
)
def test_a_bad_override_stops_the_load(load, override, message):
    with pytest.raises(ConfigError, match=message):
        load("Maze: {trainer: ppo}", override)
