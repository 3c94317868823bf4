"""A run chooses its family from the config, the scene and the weights that it continues."""

import dataclasses
import logging

import pytest
import yaml

import mlagents_tf
from mlagents_tf.core.errors import InputError
from mlagents_tf.core.types import BehaviorSpec, SensorSpec
from mlagents_tf.run.behaviors.family import choose_settings
from tests.run.runs import RECALL, config, train


def recorded(folder):
    (section,) = yaml.safe_load((folder / "configuration.yaml").read_text())["behaviors"].values()
    return section["numerics"], section.get("family")


def with_goal():
    env = mlagents_tf.make_env(RECALL, seed=1)
    for name, spec in env.specs.items():
        goals = tuple(dataclasses.replace(sensor, is_goal=True) for sensor in spec.sensors)
        env.specs[name] = dataclasses.replace(spec, sensors=goals)
    return env


@pytest.fixture
def log(caplog):
    caplog.set_level(logging.INFO, "mlagents_tf")
    return caplog


GOAL, BUFFER = SensorSpec((2,), is_goal=True), SensorSpec((3, 2))


@pytest.mark.parametrize(
    ("sensor", "overrides", "chosen", "line"),
    [
        (BUFFER, [], ("torch", "torch"), "Using `numerics: torch`, because A has a buffer sensor."),
        (BUFFER, ["numerics=corrected"], ("corrected", "torch"), "Using `family: torch`"),
        (GOAL, [], ("0.23", "tensorflow"), "Set `numerics: torch`"),
        (GOAL, ["numerics=corrected"], ("corrected", "torch"), "because A has a goal sensor"),
        (GOAL, ["numerics=corrected", "family=tensorflow"], ("corrected", "tensorflow"), "`family: torch`"),
        (GOAL, ["numerics=corrected", "goal_conditioning_type=none"], ("corrected", "tensorflow"), None),
        (GOAL, ["numerics=torch"], ("torch", "torch"), None),
    ],
)
def test_what_a_scene_selects(sensor, overrides, chosen, line, log):
    settings = choose_settings(config(*overrides), "A", BehaviorSpec((sensor,), 1))

    assert (settings.numerics, settings.switches.family) == chosen
    assert [line in message for message in log.messages] == ([True] if line else [])


def test_a_buffer_sensor_refuses_legacy_numerics():
    with pytest.raises(InputError, match=r"buffer sensor. But --set numerics is legacy.* `numerics: torch`"):
        choose_settings(config("numerics=legacy"), "A", BehaviorSpec((BUFFER,), 1))


@pytest.mark.parametrize("numerics", ["null", "corrected"])
@pytest.mark.slow
def test_a_run_from_before_shared_critics_keeps_its_own_critic(tmp_path, numerics, log):
    train(tmp_path, f"numerics={numerics}", "shared_critic=true", "family=tensorflow")
    train(tmp_path, f"numerics={numerics}", "shared_critic=true", "max_steps=200", resume=True)

    assert recorded(tmp_path) == (("0.23", None) if numerics == "null" else ("corrected", "tensorflow"))
    assert "resuming from" in log.text
    assert ": torch`, because" not in log.text
    assert log.text.count("This resume changes") == 1


@pytest.mark.slow
def test_a_goal_selects_the_torch_family_only_for_a_new_run(tmp_path):
    train(tmp_path / "new", "numerics=corrected", env=with_goal())
    train(tmp_path / "old", "numerics=corrected", "family=tensorflow", env=with_goal())
    train(tmp_path / "old", "numerics=corrected", "max_steps=200", env=with_goal(), resume=True)

    assert (recorded(tmp_path / "new"), recorded(tmp_path / "old")) == (
        ("corrected", "torch"),
        ("corrected", None),
    )
    with pytest.raises(InputError, match="goal_conditioning_type was hyper and is now none"):
        train(
            tmp_path / "new",
            "numerics=corrected",
            "goal_conditioning_type=none",
            env=with_goal(),
            resume=True,
        )


def test_weights_keep_their_family(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    train(first, "numerics=torch")
    train(first, "max_steps=200", resume=True)
    train(second, f"initialize_from={first}")

    assert recorded(first) == recorded(second) == ("torch", None)
    with pytest.raises(InputError, match=r"torch family .* resumes from .* numerics is legacy"):
        train(first, "numerics=legacy", resume=True)
    with pytest.raises(InputError, match="shared_critic was False and is now True"):
        train(first, "shared_critic=true", resume=True)
