"""What the official trainers accept is accepted, with a warning where it is probably a mistake."""

import operator

import pytest

from mlagents_tf.config.fields import FOREVER
from mlagents_tf.core.errors import ConfigError


@pytest.fixture
def section(load):
    return lambda text, *overrides: load(f"behaviors:\n  A: {{{text}}}", *overrides).for_behavior("A")


@pytest.mark.parametrize(
    "text",
    [
        "network_settings: {%s}",
        "network_settings: {memory: {memory_size: 8, %s}}",
        "behavioral_cloning: {demo_path: a.demo, %s}",
        "self_play: {window: 3, %s}",
        "reward_signals: {curiosity: {network_settings: {%s}}}",
    ],
)
def test_an_unknown_key_in_an_inner_block_is_ignored(section, caplog, text):
    assert section(text % "stray: 1") == section(text % "")
    assert "stray: is not a setting, and is ignored" in caplog.text


@pytest.mark.parametrize(
    ("text", "path", "value"),
    [
        ("trainer_type: sac, hyperparameters: {init_entcoef: 0}", "hyperparameters.init_entcoef", 0),
        ("trainer_type: sac, hyperparameters: {tau: 2}", "hyperparameters.tau", 2),
        ("hyperparameters: {lambd: 1.5}", "hyperparameters.lambd", 1.5),
        ("hyperparameters: {learning_rate: -1}", "hyperparameters.learning_rate", -1),
        ("network_settings: {num_layers: -1}", "network_settings.num_layers", 1),
        ("network_settings: {normalize: flase}", "network_settings.normalize", True),
        ("time_horizon: 0", "time_horizon", 1),
        ("summary_freq: 100.7", "summary_freq", 100),
        ("keep_checkpoints: 0", "keep_checkpoints", FOREVER),
    ],
)
def test_a_suspect_value_is_accepted_with_a_warning(section, caplog, text, path, value):
    assert operator.attrgetter(path)(section(text)) == value
    assert f"behaviors.A.{path}: " in caplog.text


@pytest.mark.parametrize("override", ["network_settings.hiden_units=8", "max_steps=1.5", "normalize=flase"])
def test_a_typo_in_a_flag_is_an_error(section, override):
    with pytest.raises(ConfigError, match="--set"):
        section("max_steps: 1e6", override)


def test_a_batch_shorter_than_a_sequence_is_one_sequence(load, caplog):
    config = load("A: {trainer: ppo, batch_size: 32, use_recurrent: true, sequence_length: 48}")

    assert config.for_behavior("A").hyperparameters.batch_size == 32
    assert "A.batch_size: is 32, below sequence_length, so each batch is one sequence of 48" in caplog.text


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("hyperparameters: {batch_size: 2048, buffer_size: 256}", "batch_size"),
        ("max_steps: 1000", "buffer_size"),
        ("hyperparameters: {num_epoch: 0}", "num_epoch"),
        ("trainer_type: sac, hyperparameters: {buffer_size: 64}", "batch_size"),
        ("trainer_type: sac, hyperparameters: {buffer_init_steps: 1e6}", "buffer_init_steps"),
    ],
)
def test_settings_that_never_update_get_a_warning(section, caplog, text, key):
    section(text)

    (message,) = caplog.messages
    assert f"hyperparameters.{key}: " in message
    assert "never update" in message


def test_a_batch_that_fills_the_buffer_is_no_mistake(section, caplog):
    section("hyperparameters: {batch_size: 256, buffer_size: 256}")

    assert not caplog.text
